"""Binomial, Poisson and hypergeometric draws, from uniform and gamma ones."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from typing import Any, NamedTuple

from .. import _native as st
from .. import random
from .._native import Array

#: Arrays of draws whose parameters are numbers invert a table of the distribution, if its variance is at most this.
_MAX_VARIANCE = 1e6
#: Other draws invert the distribution term by term below this mean, and are by rejection from there on.
_SMALL_MEAN = 10.0
#: Beyond this mean or number of trials, the logarithms of factorials are too coarse for rejection.
_MAX_COUNT = 2**33
#: Up to this many draws are quicker one by one.
_FEW = 20

_Size = Any


@functools.lru_cache(maxsize=32)
def _table(trials: int | None, rate: float) -> tuple[int, list[float]]:
    """The least count worth listing and the distribution from there on: of successes in `trials`, each with the
    probability `rate`, or with `None` of events with that mean. Less than 2^−60 lies outside."""
    mean, variance = (rate, rate) if trials is None else (trials * rate, trials * rate * (1 - rate))
    if variance == 0:
        return round(mean), [1.0]
    reach = 10 * math.sqrt(variance) + 20
    first, last = max(0, int(mean - reach)), int(min(mean + reach, math.inf if trials is None else trials))
    # The logarithm of each probability over the one before.
    odds = math.log(rate) - (0 if trials is None else math.log1p(-rate))
    steps = (odds + math.log((1 if trials is None else trials - k) / (k + 1)) for k in range(first, last))
    logarithms = list(itertools.accumulate(steps, initial=0.0))
    peak = max(logarithms)
    totals = list(itertools.accumulate(math.exp(each - peak) for each in logarithms))
    return first, [total / totals[-1] for total in totals]


def _inverted(rng: random.Generator, trials: int | None, rate: float, size: _Size) -> Any:
    (first, shares), draws = _table(trials, rate), random.Generator.random(rng, size)
    return first + (bisect.bisect(shares, float(draws)) if size is None else st.searchsorted(shares, draws, "right"))


def _by_halving(rng: random.Generator, trials: Array, p: Array) -> Array:
    """Each round draws the middle one of the trials' uniform values, which settles those on one side of it."""
    count = st.zeros_like(trials)
    while trials.any():
        rank = (trials + 1) // 2
        below, above = (random.Generator.gamma(rng, st.maximum(k, 1)) for k in (rank, trials + 1 - rank))
        middle = below / (below + above)
        succeeds = middle <= p
        count = count + rank * succeeds
        trials, p = (
            st.where(succeeds, trials - rank, st.maximum(rank - 1, 0)),
            st.where(succeeds, (p - middle) / (1 - middle), p / middle),
        )
    return count


def _spread(size: _Size, *parameters: Array) -> tuple[Array, ...]:
    return (
        st.broadcast_arrays(*parameters) if size is None else tuple(st.broadcast_to(each, size) for each in parameters)
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) or getattr(value, "ndim", None) == 0


def uniform(rng: random.Generator) -> float:
    number = rng._rng.standard(False)
    return float(random.Generator.random(rng)) if number is None else number


class _Counts(NamedTuple):
    """Successes in `trials`, each with a probability `rate` of at most a half, or with `None` events with that mean.

    The fields are numbers and `maths` is `math`, or they are vectors and it is the core.
    """

    maths: Any
    trials: Any
    rate: Any

    @property
    def mean(self) -> Any:
        return self.rate if self.trials is None else self.trials * self.rate

    def part(self, kept: Array) -> _Counts:
        return _Counts(st, None if self.trials is None else self.trials[kept], self.rate[kept])

    def invert(self, rest: Any) -> Any:
        """Takes the probability of one count after another from a uniform draw, until that is used up."""
        maths, n, p = self
        term, odds = (maths.exp(-p), p) if n is None else (maths.exp(n * maths.log1p(-p)), p / (1 - p))
        count, k, is_left = 0, 0, bool if maths is math else Array.any
        while True:
            rest, term, k = rest - term, term * (odds if n is None else odds * (n - k)) / (k + 1), k + 1
            goes_on = (rest >= 0) & (term > 0)
            count = count + goes_on
            if not is_left(goes_on):
                return count

    def propose(self, u: Any, v: Any) -> tuple[Any, Any]:
        """A count from two uniform draws, and whether to keep it: Hörmann's transformed rejection, PTRS and BTRS."""
        maths, n, p = self
        if n is None:
            b = 0.931 + 2.53 * maths.sqrt(p)
            a, centre, height = 0.02483 * b - 0.059, p + 0.43, 1.1239 + 1.1328 / (b - 3.4)
        else:
            deviation = maths.sqrt(n * p * (1 - p))
            b = 1.15 + 2.53 * deviation
            a, centre, height = 0.0248 * b + 0.01 * p - 0.0873, n * p + 0.5, (2.83 + 5.1 / b) * deviation
        margin = 0.5 - abs(u - 0.5) + 2.0**-54
        k = maths.floor((2 * a / margin + b) * (u - 0.5) + centre)
        # The core's `lgamma` is infinite for such a count, which refuses it too.
        if maths is math and not 0 <= k <= (k if n is None else n):
            return k, False
        if n is None:
            share = k * maths.log(p) - p - maths.lgamma(k + 1)
        else:
            mode = maths.floor((n + 1) * p)
            share = (k - mode) * maths.log(p / (1 - p)) + maths.lgamma(mode + 1) - maths.lgamma(k + 1)
            share += maths.lgamma(n - mode + 1) - maths.lgamma(n - k + 1)
        return k, v * height < (a / (margin * margin) + b) * maths.exp(share)


def _one(rng: random.Generator, counts: _Counts) -> int:
    if counts.mean < _SMALL_MEAN:
        return int(counts.invert(uniform(rng)))
    while not (proposal := counts.propose(uniform(rng), uniform(rng)))[1]:
        pass
    return int(proposal[0])


def _many(rng: random.Generator, counts: _Counts) -> Array:
    if counts.rate.size <= _FEW:
        rates = counts.rate.tolist()
        pairs = zip([None] * len(rates) if counts.trials is None else counts.trials.tolist(), rates, strict=True)
        return st.asarray([_one(rng, _Counts(math, n, p)) for n, p in pairs], st.int64, device=counts.rate.device)
    draw = functools.partial(random.Generator.random, rng, device=counts.rate.device)
    result, is_small = st.zeros_like(counts.rate, st.int64), counts.mean < _SMALL_MEAN
    small, left = is_small.nonzero()[0], (~is_small).nonzero()[0]
    if small.size:
        result[small] = counts.part(small).invert(draw(small.size))
    while left.size:
        result[left], is_kept = counts.part(left).propose(draw(left.size), draw(left.size))
        left = left[~is_kept]
    return result


def binomial(rng: random.Generator, n: Any, p: Any, size: _Size) -> Any:
    if _is_number(n) and _is_number(p):
        n, p = int(n), float(p)
        if size is None and 0 <= n <= _MAX_COUNT and 0 <= p <= 1:
            count = _one(rng, _Counts(math, n, min(p, 1 - p)))
            return n - count if p > 0.5 else count
        if n >= 0 and 0 <= p <= 1 and n * p * (1 - p) <= _MAX_VARIANCE:
            return _inverted(rng, n, p, size)
    n, p = _spread(size, st.asarray(n, st.int64), st.asarray(p, st.float64))
    if not ((n >= 0) & (p >= 0) & (p <= 1)).all():
        raise ValueError("binomial: n is negative, or p is not from 0 to 1")
    if (n > _MAX_COUNT).any():
        counts = _by_halving(rng, n, p)
        return counts if counts.ndim or size is not None else int(counts)
    counts = _many(rng, _Counts(st, n.astype(st.float64).ravel(), st.minimum(p, 1 - p).ravel())).reshape(n.shape)
    return st.where(p > 0.5, n - counts, counts)


def poisson(rng: random.Generator, lam: Any, size: _Size) -> Any:
    if _is_number(lam):
        lam = float(lam)
        if size is None and 0 <= lam <= _MAX_COUNT:
            return _one(rng, _Counts(math, None, lam))
        if 0 <= lam <= _MAX_VARIANCE:
            return _inverted(rng, None, lam, size)
    (mean,) = _spread(size, st.asarray(lam, st.float64))
    if not ((mean >= 0) & (mean < 2.0**62)).all():
        raise ValueError("poisson: the mean is negative, NaN or too large")
    count = st.zeros_like(mean, st.int64)
    # The time of a late event is a gamma draw. If it is past the end, the earlier events lie evenly before it.
    while (is_large := mean > _MAX_COUNT).any():
        events = st.where(is_large, mean * 0.875, 1).astype(st.int64)
        time = random.Generator.gamma(rng, events)
        is_within, is_past = is_large & (time < mean), is_large & (time >= mean)
        count = count + events * is_within + _by_halving(rng, (events - 1) * is_past, mean / time)
        mean = st.where(is_within, mean - time, mean * ~is_past)
    count = count + _many(rng, _Counts(st, None, mean.ravel())).reshape(mean.shape)
    return count if count.ndim or size is not None else int(count)


def hypergeometric(rng: random.Generator, ngood: Any, nbad: Any, nsample: Any, size: _Size) -> Any:
    """Each round deals the items to two heaps by tossing coins. The sample takes all of the first, or lies in it."""
    given: Any = (ngood, nbad, nsample)
    is_one = size is None and all(map(_is_number, given))
    given = map(int, given) if is_one else _spread(size, *(st.asarray(each, st.int64) for each in given))
    (good, bad, wanted), count, is_any = given, 0, bool if is_one else Array.any
    if is_any((good < 0) | (bad < 0) | (wanted < 0) | (wanted - good > bad)):
        raise ValueError("hypergeometric: a count is negative, or the sample is larger than the population")
    while is_any((wanted > 0) & (good > 0) & (bad > 0)):
        heads, others = (binomial(rng, each, 0.5, None if is_one else each.shape) for each in (good, bad))
        is_taken = heads <= wanted - others
        count, wanted = count + heads * is_taken, wanted - (heads + others) * is_taken
        good, bad = heads + (good - 2 * heads) * is_taken, others + (bad - 2 * others) * is_taken
    return count + wanted * (bad == 0)
