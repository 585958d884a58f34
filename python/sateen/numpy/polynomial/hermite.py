"""Hermite's polynomials, as physicists scale them."""

import math

from ._basis import Basis
from ._series import Series

__all__ = [
    "Hermite", "hermadd", "hermder", "hermfit", "hermfromroots", "hermgauss", "hermint", "hermmul", "hermroots",
    "hermsub", "hermval", "hermvander",
]  # fmt: skip
__dir__ = __all__.copy

_P = Basis(lambda n: (0.5, 0, n), lambda n: (2 * n + 2, 0, 0), math.sqrt(math.pi))
hermval, hermvander, hermfit, hermroots, hermfromroots = _P.val, _P.vander, _P.fit, _P.roots, _P.fromroots
hermadd, hermsub, hermmul, hermder, hermint = _P.add, _P.sub, _P.mul, _P.der, _P.integral
hermgauss = _P.gauss


class Hermite(Series):
    _basis = _P
