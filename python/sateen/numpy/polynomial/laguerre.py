"""Laguerre's polynomials."""

from ... import _native as st
from ._basis import Basis
from ._series import Series

__all__ = [
    "Laguerre", "lagadd", "lagder", "lagfit", "lagfromroots", "laggauss", "lagint", "lagmul", "lagroots", "lagsub",
    "lagval", "lagvander",
]  # fmt: skip
__dir__ = __all__.copy

_P = Basis(lambda n: (-n - 1, 2 * n + 1, -n), lambda n: (-1, 1, 0), 1)
lagval, lagvander, lagfit, lagroots, lagfromroots = _P.val, _P.vander, _P.fit, _P.roots, _P.fromroots
lagadd, lagsub, lagmul, lagder, lagint = _P.add, _P.sub, _P.mul, _P.der, _P.integral
laggauss = _P.gauss


class Laguerre(Series):
    _basis = _P
    domain = window = st.asarray([0.0, 1.0])
