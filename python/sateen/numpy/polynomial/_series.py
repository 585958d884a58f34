"""A series in a basis of polynomials, as an object that can be called and computed with."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

from ... import _native as st
from ..._native import Array
from .._arguments import ArrayLike, Ints, floats
from .._elementwise import array_equal
from ._basis import Basis, coefficients


def _span(x: ArrayLike) -> Array:
    return st.stack([st.min(x), st.max(x)])


class Series:
    """The basis takes its argument in `window`, to which `domain` is mapped."""

    _basis: ClassVar[Basis]
    domain = window = st.asarray([-1.0, 1.0])
    __array_ufunc__ = None

    def __init__(self, coef: ArrayLike, domain: ArrayLike = None, window: ArrayLike = None) -> None:
        self.coef = coefficients(coef).copy()
        self.domain = floats(self.domain if domain is None else domain).copy()
        self.window = floats(self.window if window is None else window).copy()
        if self.coef.ndim != 1 or not self.domain.shape == self.window.shape == (2,):
            raise ValueError(f"{type(self).__name__}: it takes a vector of coefficients, and intervals of two ends")

    @classmethod
    def fit(
        cls,
        x: ArrayLike,
        y: ArrayLike,
        deg: Ints,
        domain: ArrayLike = None,
        rcond: float | None = None,
        full: bool = False,
        w: ArrayLike = None,
        window: ArrayLike = None,
    ) -> Any:
        frame = cls(0, _span(x) if domain is None else domain if len(domain) else None, window)
        c, details = cls._basis.fit(frame._mapped(st.asarray(x)), y, deg, rcond, True, w)
        return (frame._with(c), details) if full else frame._with(c)

    @classmethod
    def basis(cls, deg: int, domain: ArrayLike = None, window: ArrayLike = None) -> Self:
        return cls([0] * deg + [1], domain, window)

    @classmethod
    def fromroots(cls, roots: ArrayLike, domain: ArrayLike = (), window: ArrayLike = None) -> Self:
        frame = cls(0, _span(roots) if domain is None else domain if len(domain) else None, window)
        return frame._with(cls._basis.fromroots(frame._mapped(st.asarray(roots))) / frame.mapparms()[1] ** len(roots))

    def _with(self, coef: ArrayLike) -> Self:
        return type(self)(coef, self.domain, self.window)

    def mapparms(self) -> tuple[float, float]:
        (a, b), (c, d) = self.domain.tolist(), self.window.tolist()
        return (b * c - a * d) / (b - a), (d - c) / (b - a)

    def _mapped(self, x: Any) -> Any:
        offset, scale = self.mapparms()
        return offset + scale * x

    def __call__(self, arg: ArrayLike) -> Any:
        if isinstance(arg, Series):
            return self._basis.combine(self.coef.tolist(), self._mapped(arg).__mul__, arg * 0)
        return self._basis.val(self._mapped(st.asarray(arg)), self.coef)

    def convert(self, domain: ArrayLike = None, kind: type[Series] | None = None, window: ArrayLike = None) -> Any:
        kind = kind or type(self)
        inner = kind(kind._basis.fromroots([0]), domain, window)
        offset, scale = inner.mapparms()
        return self((inner - offset) / scale)

    def copy(self) -> Self:
        return self._with(self.coef)

    def degree(self) -> int:
        return len(self.coef) - 1

    def deriv(self, m: int = 1) -> Self:
        return self._with(self._basis.der(self.coef, m, self.mapparms()[1]))

    def integ(self, m: int = 1, k: ArrayLike = (), lbnd: ArrayLike = None) -> Self:
        start = 0 if lbnd is None else self._mapped(lbnd)
        return self._with(self._basis.integral(self.coef, m, k, start, 1 / self.mapparms()[1]))

    def roots(self) -> Array:
        offset, scale = self.mapparms()
        return (self._basis.roots(self.coef) - offset) / scale

    def linspace(self, n: int = 100, domain: ArrayLike = None) -> tuple[Array, Array]:
        start, stop = map(float, self.domain if domain is None else domain)
        x = st.linspace(start, stop, n)
        return x, self(x)

    def _is_like(self, other: Series) -> bool:
        intervals = array_equal(self.domain, other.domain) and array_equal(self.window, other.window)
        return type(other) is type(self) and intervals

    def _apply(self, function: Callable[[Array, Any], Array], other: Any) -> Self:
        if isinstance(other, Series) and not self._is_like(other):
            raise TypeError(f"{type(self).__name__}: the operands differ in basis, domain or window; use convert")
        return self._with(function(self.coef, other.coef if isinstance(other, Series) else other))

    def __add__(self, other: Any) -> Self:
        return self._apply(self._basis.add, other)

    def __sub__(self, other: Any) -> Self:
        return self._apply(self._basis.sub, other)

    def __rsub__(self, other: Any) -> Self:
        return -self + other  # type: ignore[no-any-return]

    def __mul__(self, other: Any) -> Self:
        return self._apply(self._basis.mul, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: complex) -> Self:
        return self._with(self.coef / st.asarray(other).item())

    def __neg__(self) -> Self:
        return self._with(-self.coef)

    def __pow__(self, power: int) -> Self:
        if power < 0:
            raise ValueError(f"{type(self).__name__}: the power is negative")
        return functools.reduce(operator.mul, [self] * power, self._with(1))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Series) and self._is_like(other) and array_equal(self.coef, other.coef)

    def __len__(self) -> int:
        return len(self.coef)

    def __iter__(self) -> Iterator[Array]:
        return iter(self.coef)

    def __repr__(self) -> str:
        coef, domain, window = (st._text(each, ", ") for each in (self.coef, self.domain, self.window))
        return f"{type(self).__name__}({coef}, domain={domain}, window={window})"
