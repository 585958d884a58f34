"""Power series."""

from ... import _native as st
from ..._native import Array
from .._arguments import ArrayLike, together
from ._basis import Basis, trimmed
from ._series import Series

__all__ = [
    "Polynomial", "polyadd", "polyder", "polyfit", "polyfromroots", "polyint", "polymul", "polyroots", "polysub",
    "polyval", "polyvander",
]  # fmt: skip
__dir__ = __all__.copy


class _Powers(Basis):
    def mul(self, c1: ArrayLike, c2: ArrayLike) -> Array:
        a, b = map(trimmed, together((c1, c2)))
        return trimmed(st.convolve(a, b))


_P = _Powers(lambda n: (1, 0, 0), lambda n: (n + 1, 0, 0))
polyval, polyvander, polyfit, polyroots, polyfromroots = _P.val, _P.vander, _P.fit, _P.roots, _P.fromroots
polyadd, polysub, polymul, polyder, polyint = _P.add, _P.sub, _P.mul, _P.der, _P.integral


class Polynomial(Series):
    _basis = _P
