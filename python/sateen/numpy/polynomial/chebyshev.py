"""Chebyshev's polynomials of the first kind."""

import math

from ..._native import Array
from ._basis import Basis
from ._series import Series

__all__ = [
    "Chebyshev", "chebadd", "chebder", "chebfit", "chebfromroots", "chebgauss", "chebint", "chebmul", "chebroots",
    "chebsub", "chebval", "chebvander",
]  # fmt: skip
__dir__ = __all__.copy

_P = Basis(
    lambda n: (0.5 if n else 1, 0, 0.5), lambda n: (2 * n + 2 if n else 1, 0, 0.5 / (1 - n) if n > 1 else 0), math.pi
)
chebval, chebvander, chebfit, chebroots, chebfromroots = _P.val, _P.vander, _P.fit, _P.roots, _P.fromroots
chebadd, chebsub, chebmul, chebder, chebint = _P.add, _P.sub, _P.mul, _P.der, _P.integral


def chebgauss(deg: int) -> tuple[Array, Array]:
    """The points fall, unlike those of the other bases."""
    x, weights = _P.gauss(deg)
    return -x, weights


class Chebyshev(Series):
    _basis = _P
