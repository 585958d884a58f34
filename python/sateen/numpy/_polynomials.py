"""Polynomials as vectors of coefficients, with the highest power first."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Iterator
from typing import Any

from .. import _native as st
from .. import linalg
from .._inspection import finfo
from .._native import Array
from ._arguments import ArrayLike, floats, together
from ._making import diag, vander
from ._shaping import atleast_1d, trim_zeros
from .linalg import lstsq

__all__ = [
    "poly", "poly1d", "polyadd", "polyder", "polydiv", "polyfit", "polyint", "polymul", "polysub", "polyval", "roots",
]  # fmt: skip


def _unwrapped(p: ArrayLike) -> ArrayLike:
    return p.coeffs if isinstance(p, poly1d) else p


def _coefficients(p: ArrayLike) -> Array:
    return atleast_1d(_unwrapped(p))  # type: ignore[no-any-return]


def _pair(p: ArrayLike, q: ArrayLike) -> list[Array]:
    """The coefficients of two polynomials, on one device."""
    return [*atleast_1d(_unwrapped(p), _unwrapped(q))]


def _like(given: tuple[Any, ...], coefficients: Array) -> Any:
    return poly1d(coefficients) if any(isinstance(each, poly1d) for each in given) else coefficients


def polyval(p: ArrayLike, x: ArrayLike) -> Any:
    if isinstance(x, poly1d):
        return functools.reduce(lambda total, c: total * x + c, _coefficients(p), poly1d(0))
    coefficients, x = together((_unwrapped(p), x))
    return functools.reduce(lambda total, c: total * x + c, atleast_1d(coefficients), st.zeros_like(x))


def _aligned(a1: ArrayLike, a2: ArrayLike) -> list[Array]:
    both = _pair(a1, a2)
    return [st.pad(each, (max(map(len, both)) - len(each), 0)) for each in both]


def polyadd(a1: ArrayLike, a2: ArrayLike) -> Any:
    return _like((a1, a2), st.add(*_aligned(a1, a2)))


def polysub(a1: ArrayLike, a2: ArrayLike) -> Any:
    return _like((a1, a2), st.subtract(*_aligned(a1, a2)))


def polymul(a1: ArrayLike, a2: ArrayLike) -> Any:
    p, q = map(poly1d, _pair(a1, a2))
    return _like((a1, a2), st.convolve(p.coeffs, q.coeffs))


def polydiv(u: ArrayLike, v: ArrayLike) -> tuple[Any, Any]:
    rest, divisor = map(floats, _pair(u, v))
    rest = rest.astype(st.result_type(rest, divisor))
    quotient = st.zeros(max(len(rest) - len(divisor) + 1, 1), rest.dtype, device=rest.device)
    for k in range(len(rest) - len(divisor) + 1):
        quotient[k] = rest[k] / divisor[0]
        rest[k : k + len(divisor)] -= quotient[k] * divisor
    while len(rest) > 1 and abs(rest[0]) <= 1e-8:
        rest = rest[1:]
    return _like((u, v), quotient), _like((u, v), rest)


def polyder(p: ArrayLike, m: int = 1) -> Any:
    c = _coefficients(p)
    for _ in range(m):
        c = c[:-1] * st.arange(len(c) - 1, 0, -1, device=c.device)
    return _like((p,), c)


def polyint(p: ArrayLike, m: int = 1, k: ArrayLike = None) -> Any:
    c = _coefficients(p)
    for constant in st.broadcast_to(st.asarray(0.0 if k is None else k, device=c.device), m):
        c = st.concat([c / st.arange(len(c), 0, -1, device=c.device), constant[None]])
    return _like((p,), c)


def poly(seq_of_zeros: ArrayLike) -> Array:
    zeros = floats(atleast_1d(seq_of_zeros))
    zeros = linalg.eigvals(zeros) if zeros.ndim == 2 else zeros
    product = st.ones(1, zeros.dtype, device=zeros.device)
    for zero in zeros:
        product = st.pad(product, (0, 1)) - zero * st.pad(product, (1, 0))
    are_pairs = zeros.dtype.kind == "c" and (st.sort(zeros) == st.sort(st.conj(zeros))).all()
    return product.real.copy() if are_pairs else product


def roots(p: ArrayLike) -> Array:
    leading = floats(trim_zeros(_coefficients(p), "f"))
    c = trim_zeros(leading, "b")
    found = c[:0]
    if len(c) > 1:
        companion = diag(st.ones(len(c) - 2, c.dtype, device=c.device), -1)
        companion[0] = -c[1:] / c[0]
        found = linalg.eigvals(companion)
        found = found if c.dtype.kind == "c" or found.imag.any() else found.real
    return st.pad(found, (0, len(leading) - len(c)))


def least_squares(
    basis: Callable[[Array, int], Array], x: ArrayLike, y: ArrayLike, deg: int, rcond: float | None, w: ArrayLike
) -> tuple[Array, list[Any], Array, Array]:
    """Fits the columns of `basis(x, deg)` to `y`.

    Gives the factors, what `full=True` adds to them, the scaled columns, and their scales.
    """
    x, y = map(floats, together((x, y)))
    if deg < 0 or x.ndim != 1 or y.ndim not in (1, 2) or not len(x) == len(y) > 0:
        raise TypeError(f"polyfit: no polynomial of degree {deg} fits shapes {list(x.shape)} and {list(y.shape)}")
    rcond, columns = len(x) * finfo(x).eps if rcond is None else rcond, basis(x, deg)
    if w is not None:
        w = st.asarray(w, device=x.device)
        columns, y = columns * w[:, None], y * (w[:, None] if y.ndim == 2 else w)
    # Columns of one length make the problem better conditioned.
    scale = st.sqrt(st.sum_squares(columns, 0))
    scale = st.where(scale == 0, 1, scale)
    columns = columns / scale
    scaled, *details = lstsq(columns, y, rcond)
    return (scaled.T / scale).T, [*details, rcond], columns, scale


def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: Any = None,
    cov: Any = False,
) -> Any:
    c, details, powers, scale = least_squares(lambda x, deg: vander(x, deg + 1), x, y, deg, rcond, w)
    if full:
        return c, *details
    if not cov:
        return c
    if cov != "unscaled" and len(powers) <= deg + 1:
        raise ValueError("polyfit: a covariance needs more points than coefficients")
    spread = linalg.inv(powers.T @ powers) / (scale[:, None] * scale)
    factor = 1 if cov == "unscaled" else details[0] / (len(powers) - deg - 1)
    return c, (spread if c.ndim == 1 else spread[..., None]) * factor


class poly1d:
    """A polynomial that can be called, and computed with."""

    __array_ufunc__ = None

    def __init__(self, c_or_r: ArrayLike, r: bool = False, variable: str | None = None) -> None:
        given = poly(c_or_r) if r else _coefficients(c_or_r)
        trimmed = trim_zeros(given, "f")
        self.coeffs: Array = trimmed if trimmed.size else st.zeros(1, given.dtype, device=given.device)
        self.variable = variable or "x"

    c = coef = coefficients = property(lambda self: self.coeffs)
    o = order = property(lambda self: len(self.coeffs) - 1)
    r = roots = property(lambda self: roots(self.coeffs))

    def __call__(self, val: ArrayLike) -> Any:
        return polyval(self.coeffs, val)

    def __len__(self) -> int:
        return len(self.coeffs) - 1

    def __iter__(self) -> Iterator[Array]:
        return iter(self.coeffs)

    def __getitem__(self, power: int) -> Array:
        return self.coeffs[-1 - power] if 0 <= power <= len(self) else self.coeffs.dtype(0)

    def __repr__(self) -> str:
        return f"poly1d({st._text(self.coeffs, ', ')})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, poly1d) and self.coeffs.tolist() == other.coeffs.tolist()

    def __neg__(self) -> poly1d:
        return poly1d(-self.coeffs)

    def __add__(self, other: ArrayLike) -> Any:
        return polyadd(self, other)

    def __sub__(self, other: ArrayLike) -> Any:
        return polysub(self, other)

    def __rsub__(self, other: ArrayLike) -> Any:
        return polysub(other, self)

    def __mul__(self, other: ArrayLike) -> Any:
        return polymul(self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: ArrayLike) -> Any:
        is_number = isinstance(other, numbers.Number) or st._is_number(other)
        return poly1d(self.coeffs / other) if is_number else polydiv(self, other)

    def __pow__(self, power: int) -> Any:
        if power < 0:
            raise ValueError("poly1d: the power is negative")
        return functools.reduce(polymul, [self] * power, poly1d(1))

    def deriv(self, m: int = 1) -> Any:
        return polyder(self, m)

    def integ(self, m: int = 1, k: ArrayLike = 0) -> Any:
        return polyint(self, m, k)
