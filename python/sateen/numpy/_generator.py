"""NumPy's `Generator`: the core's, with more distributions, and Python's numbers for single draws."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Callable, MutableSequence, Sequence
from typing import Any

from .. import _native as st
from .. import linalg, random
from .._native import Array, float64
from . import _discrete
from ._arguments import ArrayLike, DTypeLike, deliver, integers, is_sequence, unsupported

_Size = Any
_Core = random.Generator


def _single(drawn: Any, size: _Size) -> Any:
    """A draw with no size and no axes, as Python's number."""
    return drawn.item() if size is None and type(drawn) is Array and drawn.ndim == 0 else drawn


def _shape(size: _Size, *parameters: ArrayLike) -> _Size:
    """The shape of a draw: `size`, or that of its parameters, or `None` if those are numbers."""
    if size is not None or all(isinstance(each, int | float) for each in parameters):
        return size
    return st.broadcast_shapes(*(st.asarray(each).shape for each in parameters)) or None


def _positive(name: str, parameter: ArrayLike) -> Any:
    value = parameter if isinstance(parameter, int | float) else st.asarray(parameter)
    if not (value > 0 if isinstance(value, int | float) else (value > 0).all()):
        raise ValueError(f"{name}: a parameter is not above 0")
    return value


def _not_negative(name: str, parameter: ArrayLike) -> Array:
    value = st.asarray(parameter, float64)
    if (value < 0).any():
        raise ValueError(f"{name}: a parameter is negative")
    return value


def _by_rejection(propose: Callable[[], tuple[Array, Array]]) -> Array:
    """For each element, the first of its proposals that is kept. `propose` gives values, and which of them to keep."""
    values, is_kept = propose()
    while not is_kept.all():
        others, is_good = propose()
        values, is_kept = st.where(is_kept, values, others), is_kept | is_good
    return values


def _are_within(least: float, *parameters: ArrayLike) -> bool:
    """Whether they are all finite numbers from `least` on, for which one draw is quicker without arrays."""
    for each in parameters:
        if not ((isinstance(each, int | float) or st._is_number(each)) and least <= float(each) < math.inf):
            return False
    return True


def _is_numbers(items: Sequence[Any]) -> bool:
    """Whether they are numbers, arrays, or lists and tuples of those."""
    return all(
        _is_numbers(each)
        if isinstance(each, list | tuple)
        else isinstance(each, int | float | complex) or hasattr(each, "dtype")
        for each in items
    )


class Generator(_Core):
    """Make one with `default_rng`. Its values are not those of NumPy's generator."""

    __slots__ = ()

    def random(self, size: _Size = None, dtype: DTypeLike = float64, out: Any = None) -> Any:  # type: ignore[override]
        if out is not None:
            return deliver(self.random(out.shape, dtype), out)
        drawn = self._rng.draw("uniform", (0.0, 1.0), size, dtype, None)
        return float(drawn) if size is None else drawn

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: _Size = None) -> Any:  # type: ignore[override]
        return _single(self._rng.draw("uniform", (low, high), size, float64, None), size)

    def standard_normal(self, size: _Size = None, dtype: DTypeLike = float64, out: Any = None) -> Any:  # type: ignore[override]
        if out is not None:
            return deliver(self.standard_normal(out.shape, dtype), out)
        drawn = self._rng.draw("normal", (0.0, 1.0), size, dtype, None)
        return float(drawn) if size is None else drawn

    def normal(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: _Size = None) -> Any:  # type: ignore[override]
        return _single(self._rng.draw("normal", (loc, scale), size, float64, None), size)

    def exponential(self, scale: ArrayLike = 1.0, size: _Size = None) -> Any:  # type: ignore[override]
        if size is None and type(scale) is float and scale >= 0:
            return -scale * float(st.log1p(-self.random()))
        return _single(super().exponential(scale, size), size)

    def gamma(self, shape: ArrayLike, scale: ArrayLike = 1.0, size: _Size = None) -> Any:  # type: ignore[override]
        if size is None and _are_within(0.01, shape) and _are_within(0, scale):
            return self._gamma(float(shape)) * float(scale)
        return _single(super().gamma(shape, scale, size), size)

    def _gamma(self, shape: float) -> float:
        """One draw, by Marsaglia and Tsang's method."""
        if shape < 1:
            return self._gamma(shape + 1) * float(st.pow(1 - _discrete.uniform(self), 1 / shape))
        d = shape - 1 / 3
        while True:
            normal = self._rng.standard(True) or self.standard_normal()
            root = 1 + normal / math.sqrt(9 * d)
            cube = root * root * root
            if cube > 0 and _discrete.uniform(self) < math.exp(normal * normal / 2 + d * (1 - cube + math.log(cube))):
                return d * cube

    def standard_exponential(self, size: _Size = None) -> Any:
        return self.exponential(1.0, size)

    def standard_gamma(self, shape: ArrayLike, size: _Size = None) -> Any:
        return self.gamma(shape, 1.0, size)

    def chisquare(self, df: ArrayLike, size: _Size = None) -> Any:
        return self.gamma(_positive("chisquare", df) / 2, 2.0, size)

    def f(self, dfnum: ArrayLike, dfden: ArrayLike, size: _Size = None) -> Any:
        shape = _shape(size, dfnum, dfden)
        return _single(
            st.divide(self.chisquare(dfnum, shape), dfnum) / st.divide(self.chisquare(dfden, shape), dfden), size
        )

    def standard_t(self, df: ArrayLike, size: _Size = None) -> Any:
        return _single(self.standard_normal(_shape(size, df)) / st.sqrt(st.divide(self.chisquare(df, size), df)), size)

    def standard_cauchy(self, size: _Size = None) -> Any:
        return self.standard_normal(size) / self.standard_normal(size)

    def _log_gamma(self, name: str, shape: ArrayLike, size: _Size) -> Array:
        """The logarithm of a gamma draw, which for a small shape would itself underflow."""
        shape = _positive(name, shape)
        return st.log(self.gamma(shape + 1, 1.0, size)) - st.divide(self.standard_exponential(size), shape)

    def beta(self, a: ArrayLike, b: ArrayLike, size: _Size = None) -> Any:
        if size is None and _are_within(0.1, a, b):
            return (first := self._gamma(float(a))) / (first + self._gamma(float(b)))
        shape = _shape(size, a, b)
        return _single(st.sigmoid(self._log_gamma("beta", a, shape) - self._log_gamma("beta", b, shape)), size)

    def dirichlet(self, alpha: ArrayLike, size: _Size = None) -> Array:
        logarithms = self._log_gamma("dirichlet", alpha, (*integers(() if size is None else size), len(alpha)))
        weights = st.exp(logarithms - logarithms.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)

    def lognormal(self, mean: ArrayLike = 0.0, sigma: ArrayLike = 1.0, size: _Size = None) -> Any:
        return _single(st.exp(self.normal(mean, sigma, size)), size)

    def laplace(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: _Size = None) -> Any:
        shape, scale = _shape(size, loc, scale), _not_negative("laplace", scale)
        return _single(st.fma(self.standard_exponential(shape) - self.standard_exponential(shape), scale, loc), size)

    def logistic(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: _Size = None) -> Any:
        unit = self.uniform(2.0**-53, 1.0, _shape(size, loc, scale))
        return _single(st.fma(st.log(unit / (1 - unit)), _not_negative("logistic", scale), loc), size)

    def gumbel(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: _Size = None) -> Any:
        unit = self.uniform(2.0**-53, 1.0, _shape(size, loc, scale))
        return _single(st.fma(-st.log(-st.log(unit)), _not_negative("gumbel", scale), loc), size)

    def rayleigh(self, scale: ArrayLike = 1.0, size: _Size = None) -> Any:
        unit = st.sqrt(2 * self.standard_exponential(_shape(size, scale)))
        return _single(unit * _not_negative("rayleigh", scale), size)

    def wald(self, mean: ArrayLike, scale: ArrayLike, size: _Size = None) -> Any:
        """By Michael, Schucany and Haas's method: one of the two values that give a drawn chi-square."""
        shape, mean = _shape(size, mean, scale), _positive("wald", mean)
        half = mean * st.square(self.standard_normal(shape)) / (2.0 * _positive("wald", scale))
        ratio = 1 + half + st.sqrt(half * (half + 2))
        return _single(mean * st.where(self.random(shape) * (ratio + 1) <= ratio, 1 / ratio, ratio), size)

    def vonmises(self, mu: ArrayLike, kappa: ArrayLike, size: _Size = None) -> Any:
        """By Best and Fisher's rejection from a wrapped Cauchy distribution, in a form that cancels no digits."""
        shape, width = _shape(size, mu, kappa), 0.5 / _not_negative("vonmises", kappa).clip(1e-100, 1e300)
        excess = width + width * width / (st.hypot(width, 1) + 1)

        def propose() -> tuple[Array, Array]:
            half = self.uniform(-math.pi / 2, math.pi / 2, shape)
            ratio = (excess + 1) / (excess + 2 * st.square(st.cos(half)))
            is_refused = self.random(shape) > ratio * st.exp(1 - ratio)
            return 2 * st.atan(st.sqrt(excess / (excess + 2)) * st.tan(half)), ~is_refused

        return _single((_by_rejection(propose) + mu + math.pi) % math.tau - math.pi, size)

    def noncentral_chisquare(self, df: ArrayLike, nonc: ArrayLike, size: _Size = None) -> Any:
        more = self.poisson(_not_negative("noncentral_chisquare", nonc) / 2, _shape(size, df, nonc))
        return self.chisquare(_positive("noncentral_chisquare", df) + 2 * more, size)

    def weibull(self, a: ArrayLike, size: _Size = None) -> Any:
        return _single(st.pow(self.standard_exponential(_shape(size, a)), 1 / _positive("weibull", a)), size)

    def pareto(self, a: ArrayLike, size: _Size = None) -> Any:
        return _single(st.expm1(self.standard_exponential(_shape(size, a)) / _positive("pareto", a)), size)

    def power(self, a: ArrayLike, size: _Size = None) -> Any:
        return _single(st.pow(self.random(_shape(size, a)), 1 / _positive("power", a)), size)

    def triangular(self, left: ArrayLike, mode: ArrayLike, right: ArrayLike, size: _Size = None) -> Any:
        rise, fall = st.subtract(mode, left), st.subtract(right, mode)
        if not ((rise >= 0) & (fall >= 0) & (rise + fall > 0)).all():
            raise ValueError("triangular: left, mode and right do not rise")
        unit, width = self.random(_shape(size, rise, fall)), rise + fall
        lower, upper = left + st.sqrt(unit * width * rise), right - st.sqrt((1 - unit) * width * fall)
        return _single(st.where(unit * width <= rise, lower, upper), size)

    def multivariate_normal(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        size: _Size = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> Array:
        values, vectors = linalg.eigh(st.asarray(cov, float64))
        if check_valid != "ignore" and values[0] < -tol * max(1, float(values[-1])):
            message = "multivariate_normal: the covariance is not positive semidefinite"
            if check_valid != "warn":
                raise ValueError(message)
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        unit = self.standard_normal((*integers(() if size is None else size), len(values)))
        return st.add(mean, unit * st.sqrt(abs(values)) @ vectors.T)

    def binomial(self, n: ArrayLike, p: ArrayLike, size: _Size = None) -> Any:
        return _discrete.binomial(self, n, p, size)

    def poisson(self, lam: ArrayLike = 1.0, size: _Size = None) -> Any:
        return _discrete.poisson(self, lam, size)

    def geometric(self, p: ArrayLike, size: _Size = None) -> Any:
        rate = -st.log1p(-_positive("geometric", p))
        if st.isnan(rate).any():
            raise ValueError("geometric: p is above 1")
        return _single(st.maximum(st.ceil(self.standard_exponential(_shape(size, p)) / rate), 1).astype(st.int64), size)

    def hypergeometric(self, ngood: ArrayLike, nbad: ArrayLike, nsample: ArrayLike, size: _Size = None) -> Any:
        return _discrete.hypergeometric(self, ngood, nbad, nsample, size)

    def zipf(self, a: ArrayLike, size: _Size = None) -> Any:
        """By Devroye's rejection from a Pareto distribution. As in NumPy, it leaves out what does not fit `int64`."""
        shape, power = _shape(size, a), st.minimum(_positive("zipf", st.subtract(a, 1.0)), 1000)
        least, first = st.exp2(-63 * power), -st.expm1(-power * math.log(2))

        def propose() -> tuple[Array, Array]:
            rank = st.floor(st.pow(1 - self.random(shape) * (1 - least), -1 / power))
            share = -st.expm1(-power * st.log1p(1 / rank))
            return rank, (self.random(shape) * rank * share <= first) & (rank < 2.0**63)

        return _single(_by_rejection(propose).astype(st.int64), size)

    def negative_binomial(self, n: ArrayLike, p: ArrayLike, size: _Size = None) -> Any:
        return self.poisson(self.gamma(n, 1 / _positive("negative_binomial", p) - 1, size))

    def multinomial(self, n: ArrayLike, pvals: ArrayLike, size: _Size = None) -> Array:
        shares, counts = st.asarray(pvals, float64), []
        if shares.ndim != 1:
            raise unsupported("multinomial", "way to draw from several lists of probabilities at once")
        left = n = st.asarray(n, st.int64) if is_sequence(n) else int(n)
        bounds = shares[:-1].cumsum()
        if not (shares.min() >= 0 and shares.max() <= 1) or (bounds.size and bounds[-1] > 1 + 1e-8):
            raise ValueError("multinomial: the probabilities are not from 0 to 1, or sum to more than 1")
        rest, size = 1.0, _shape(size, n)
        if size is None and 0 <= n <= 50 * (len(shares) - 3):
            draws = _Core.random(self, int(n), device=shares.device)
            return st.bincount(st.searchsorted(bounds, draws, "right"), None, len(shares))
        for share in shares[:-1].tolist():
            counts.append(self.binomial(left, share / rest if share < rest else 1.0, size))
            left, rest = left - counts[-1], rest - share
        return st.stack([*counts, st.broadcast_to(left, () if size is None else size)], -1)

    def bytes(self, length: int) -> Any:
        return self.integers(256, size=length, dtype=st.uint8).tobytes()

    def choice(  # type: ignore[override]
        self, a: Any, size: _Size = None, replace: bool = True, p: Any = None, axis: int = 0, shuffle: bool = True
    ) -> Any:
        """Where `a` is a sequence of things other than numbers, such as text, several choices come as a list."""
        is_listed = isinstance(a, Sequence) and (size is None or not _is_numbers(a))
        if not is_listed and not (size is None and axis == 0 and type(a) is Array and a.ndim):
            if size is None and p is None and type(a) is int and a > 0:
                return int(self._rng.draw("integers", (0, a - 1), None, st.int64, None))
            chosen = super().choice(a, size, replace, p, axis)
            return _single(chosen, size) if isinstance(a, int) else chosen
        if size is not None:
            return [a[each] for each in self.choice(len(a), operator.index(size), replace, p)]
        chosen = a[self.choice(len(a), None, True, p)]
        return st.asarray(chosen, copy=True) if is_sequence(chosen) and _is_numbers([chosen]) else chosen

    def permutation(self, x: Any, axis: int = 0) -> Any:  # type: ignore[override]
        """A sequence of things other than numbers comes as a list."""
        if isinstance(x, Sequence) and not _is_numbers(x):
            return [x[each] for each in super().permutation(len(x)).tolist()]
        return super().permutation(x, axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if not isinstance(x, MutableSequence):
            return super().shuffle(x, axis)
        for place, item in enumerate([x[each] for each in super().permutation(len(x)).tolist()]):
            x[place] = item

    def permuted(self, x: ArrayLike, *, axis: int | None = None) -> Array:
        x = st.asarray(x)
        if axis is None:
            return super().permutation(x.ravel()).reshape(x.shape)
        return st.take_along_axis(x, st.argsort(_Core.random(self, x.shape, device=x.device), axis), axis)

    def split(self) -> Generator:
        child = Generator(0)
        child._rng = self._rng.split()
        return child

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (0,), self.__getstate__()
