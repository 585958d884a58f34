"""The arithmetic of series in a basis of polynomials, all of which follows from two rules of three terms."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ... import _native as st
from ... import linalg
from ..._native import Array
from .._arguments import ArrayLike, Ints, floats, integers, is_sequence, together
from .._polynomials import least_squares
from .._shaping import atleast_1d, trim_zeros
from ..linalg import eigvals

_Rule = Callable[[int], tuple[float, float, float]]


def coefficients(c: ArrayLike) -> Array:
    series = floats(atleast_1d(c))
    if not len(series):
        raise ValueError("a series needs a coefficient")
    return series


def trimmed(c: ArrayLike) -> Array:
    series = coefficients(c)
    return series[: max(len(trim_zeros(series, "b")), 1)]


def _listed(rule: _Rule, count: int, like: Array) -> Array:
    """Three rows of what a rule gives for the degrees below `count`."""
    return st.asarray([*map(rule, range(count))], like.real.dtype, device=like.device).T


def _gathered(up: Array, same: Array, down: Array) -> Array:
    """A series one term longer: each degree gives `up` to the next, `same` to itself and `down` to the one before."""
    series = st.zeros((*up.shape[:-1], up.shape[-1] + 1), up.dtype, device=up.device)
    series[..., 1:] = up
    series[..., :-1] += same
    series[..., :-2] += down[..., 1:]
    return series


@dataclass(frozen=True)
class Basis:
    """Polynomials `P` with `P[0] = 1`. A series is its coefficients, with the lowest degree first."""

    #: For a degree `n`, the factors of `P[n + 1]`, `P[n]` and `P[n - 1]` in `x * P[n]`.
    recurrence: _Rule
    #: For a degree `n`, the divisor of `P[n + 1]` and the factors of `P[n]` and `P[n - 1]` in an integral of `P[n]`.
    antiderivative: _Rule
    #: The integral of the weight under which they are orthogonal.
    mass: float = math.nan

    def combine(self, c: Any, times_x: Callable[[Any], Any], zero: Any) -> Any:
        """Clenshaw's sum of `c[n] * P[n]`, where `x` is whatever `times_x` multiplies by."""
        total, earlier = c[-1] + zero, zero
        for n in range(len(c) - 2, -1, -1):
            (up, same, _), (next_up, _, down) = self.recurrence(n), self.recurrence(n + 1)
            step = times_x(total) - total * same if same else times_x(total)
            step = step if up == 1 else step / up
            total, earlier = (c[n] + step - earlier * (down / next_up) if down else c[n] + step), total
        return total

    def _shift(self, count: int, like: Array) -> Array:
        """The matrix that multiplies a series of `count` terms by `x`, and drops the new term."""
        up, same, down = _listed(self.recurrence, count, like)
        matrix = st.zeros((count, count), like.dtype, device=like.device)
        for offset, line in ((-1, up[:-1]), (0, same), (1, down[1:])):
            st.diagonal(matrix, offset)[...] = line
        return matrix

    def val(self, x: ArrayLike, c: ArrayLike, tensor: bool = True) -> Any:
        x, c = together((x, c))
        c = coefficients(c)
        return self.combine(c.reshape(c.shape + (1,) * x.ndim) if tensor else c, x.__mul__, x * 0)

    def vander(self, x: ArrayLike, deg: int) -> Array:
        if deg < 0:
            raise ValueError("a degree is negative")
        x = floats(atleast_1d(x))
        columns = [st.zeros_like(x), st.ones_like(x)]
        for up, same, down in map(self.recurrence, range(deg)):
            columns.append(((x - same) * columns[-1] - down * columns[-2]) / up)
        return st.stack(columns[1:], -1)

    def fit(
        self, x: ArrayLike, y: ArrayLike, deg: Ints, rcond: float | None = None, full: bool = False, w: Any = None
    ) -> Any:
        """Fits all the terms up to a degree, or only those whose degrees are listed."""
        degrees = sorted(integers(deg))
        if not degrees or degrees[0] < 0:
            raise ValueError("a fit needs a degree, and none that is negative")
        used = degrees if is_sequence(deg) else slice(None)
        found, details, _, _ = least_squares(lambda x, n: self.vander(x, n)[:, used], x, y, degrees[-1], rcond, w)
        c = st.zeros((degrees[-1] + 1, *found.shape[1:]), found.dtype, device=found.device)
        c[used] = found
        return (c, details) if full else c

    def add(self, c1: ArrayLike, c2: ArrayLike) -> Array:
        a, b = map(coefficients, together((c1, c2)))
        return trimmed(st.pad(a, (0, len(b))) + st.pad(b, (0, len(a))))

    def sub(self, c1: ArrayLike, c2: ArrayLike) -> Array:
        a, b = together((c1, c2))
        return self.add(a, -coefficients(b))

    def mul(self, c1: ArrayLike, c2: ArrayLike) -> Array:
        a, b = map(trimmed, together((c1, c2)))
        a, b = sorted((a, b), key=len)
        padded, factors = st.pad(b, (0, len(a) - 1)), _listed(self.recurrence, len(a) + len(b) - 1, b)
        return trimmed(self.combine(a[:, None] * padded, lambda series: _gathered(*(factors * series))[:-1], 0))

    def der(self, c: ArrayLike, m: int = 1, scl: ArrayLike = 1, axis: int = 0) -> Array:
        """Undoes an integration, from the highest degree down."""
        if m < 0:
            raise ValueError("the order of a derivative is negative")
        series = st.moveaxis(coefficients(c), axis, 0).copy()
        for _ in range(m):
            rest = series * scl
            series = st.zeros_like(rest[: max(len(rest) - 1, 1)])
            for n in range(len(rest) - 2, -1, -1):
                divisor, same, down = self.antiderivative(n)
                series[n] = term = rest[n + 1] * divisor
                for degree, factor in ((n, same), (n - 1, down)):
                    if factor and degree > 0:
                        rest[degree] -= term * factor
        return st.moveaxis(series, 0, axis)

    def integral(
        self, c: ArrayLike, m: int = 1, k: ArrayLike = (), lbnd: ArrayLike = 0, scl: ArrayLike = 1, axis: int = 0
    ) -> Array:
        series, constants = st.moveaxis(coefficients(c), axis, -1).copy(), atleast_1d(k).tolist()
        if len(constants) > m:
            raise ValueError(f"{len(constants)} constants are too many for {m} integrations")
        for constant in constants + [0] * (m - len(constants)):
            (divisor, same, down), series = _listed(self.antiderivative, series.shape[-1], series), series * scl
            series = _gathered(series / divisor, series * same, series * down)
            series[..., 0] += constant - self.val(lbnd, st.moveaxis(series, -1, 0))
        return st.moveaxis(series, -1, axis)

    def roots(self, c: ArrayLike) -> Array:
        series = trimmed(c)
        if len(series) == 1:
            return series[:0]
        companion = self._shift(len(series) - 1, series)
        companion[:, -1] -= series[:-1] / series[-1] * self.recurrence(len(series) - 2)[0]
        return st.sort(eigvals(companion[::-1, ::-1]))

    def fromroots(self, roots: ArrayLike) -> Array:
        (up, same, _), zeros = self.recurrence(0), floats(roots)
        product = st.ones(1, zeros.dtype, device=zeros.device)
        for zero in zeros:
            product = self.mul(st.stack([same - zero, st.full_like(zero, up)]), product)
        return product

    def gauss(self, deg: int) -> tuple[Array, Array]:
        """The points, rising, and the weights of Gaussian quadrature."""
        if deg < 1:
            raise ValueError("a quadrature needs a point")
        up, same, down = zip(*map(self.recurrence, range(deg + 1)), strict=True)
        beside = [0.0, *(math.sqrt(a * b) for a, b in zip(up[:-1], down[1:], strict=True))]
        unit = replace(self, recurrence=lambda n: (beside[n + 1], same[n], beside[n]))
        x = linalg.eigvalsh(unit._shift(deg, st.zeros(())))
        # A step of Newton's method. At a root, Christoffel and Darboux's formula gives the slope.
        values = unit.vander(x, deg)
        x -= values[:, -1] * values[:, -2] * beside[deg] / st.sum_squares(values, 1)
        x = x if any(same) else (x - x[::-1]) / 2
        weights = 1 / st.sum_squares(unit.vander(x, deg - 1), 1)
        return x, weights * (self.mass / weights.sum())
