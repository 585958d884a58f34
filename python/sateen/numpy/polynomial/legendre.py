"""Legendre's polynomials."""

from ._basis import Basis
from ._series import Series

__all__ = [
    "Legendre", "legadd", "legder", "legfit", "legfromroots", "leggauss", "legint", "legmul", "legroots", "legsub",
    "legval", "legvander",
]  # fmt: skip
__dir__ = __all__.copy

_P = Basis(lambda n: ((n + 1) / (2 * n + 1), 0, n / (2 * n + 1)), lambda n: (2 * n + 1, 0, -1 / (2 * n + 1)), 2)
legval, legvander, legfit, legroots, legfromroots = _P.val, _P.vander, _P.fit, _P.roots, _P.fromroots
legadd, legsub, legmul, legder, legint = _P.add, _P.sub, _P.mul, _P.der, _P.integral
leggauss = _P.gauss


class Legendre(Series):
    _basis = _P
