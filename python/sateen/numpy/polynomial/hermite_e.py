"""Hermite's polynomials, as probabilists scale them."""

import math

from ._basis import Basis
from ._series import Series

__all__ = [
    "HermiteE", "hermeadd", "hermeder", "hermefit", "hermefromroots", "hermegauss", "hermeint", "hermemul",
    "hermeroots", "hermesub", "hermeval", "hermevander",
]  # fmt: skip
__dir__ = __all__.copy

_P = Basis(lambda n: (1, 0, n), lambda n: (n + 1, 0, 0), math.sqrt(math.tau))
hermeval, hermevander, hermefit, hermeroots, hermefromroots = _P.val, _P.vander, _P.fit, _P.roots, _P.fromroots
hermeadd, hermesub, hermemul, hermeder, hermeint = _P.add, _P.sub, _P.mul, _P.der, _P.integral
hermegauss = _P.gauss


class HermiteE(Series):
    _basis = _P
