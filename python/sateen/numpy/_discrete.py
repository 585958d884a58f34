"""Binomial and Poisson draws, from uniform and gamma ones."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from typing import Any

from .. import _native as st
from .. import random
from .._native import Array

#: Draws whose parameters are numbers invert a table of the distribution, if its variance is at most this.
_MAX_VARIANCE = 1e6
#: Poisson draws with arrays of means count uniform draws once the means are below this.
_SMALL_MEAN = 10.0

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


def binomial(rng: random.Generator, n: Any, p: Any, size: _Size) -> Any:
    if _is_number(n) and _is_number(p) and n >= 0 and 0 <= p <= 1 and n * p * (1 - p) <= _MAX_VARIANCE:
        return _inverted(rng, int(n), float(p), size)
    n, p = _spread(size, st.asarray(n, st.int64), st.asarray(p, st.float64))
    if not ((n >= 0) & (p >= 0) & (p <= 1)).all():
        raise ValueError("binomial: n is negative, or p is not from 0 to 1")
    count = _by_halving(rng, n, p)
    return count if count.ndim or size is not None else int(count)


def poisson(rng: random.Generator, lam: Any, size: _Size) -> Any:
    if _is_number(lam) and 0 <= lam <= _MAX_VARIANCE:
        return _inverted(rng, None, float(lam), size)
    (mean,) = _spread(size, st.asarray(lam, st.float64))
    if not ((mean >= 0) & (mean < 2.0**62)).all():
        raise ValueError("poisson: the mean is negative, NaN or too large")
    count = st.zeros_like(mean, st.int64)
    # The time of a late event is a gamma draw. If it is past the end, the earlier events lie evenly before it.
    while (is_large := mean >= _SMALL_MEAN).any():
        events = st.where(is_large, mean * 0.875, 1).astype(st.int64)
        time = random.Generator.gamma(rng, events)
        is_within, is_past = is_large & (time < mean), is_large & (time >= mean)
        count = count + events * is_within + _by_halving(rng, (events - 1) * is_past, mean / time)
        mean = st.where(is_within, mean - time, mean * ~is_past)
    rest, term, k = random.Generator.random(rng, mean.shape, device=mean.device), st.exp(-mean), 0
    while (goes_on := (rest >= term) & (term > 0)).any():
        count, rest, k = count + goes_on, st.where(goes_on, rest - term, -1.0), k + 1
        term = term * mean / k
    return count if count.ndim or size is not None else int(count)
