"""`numpy.polynomial`: series in six bases, with the lowest degree first."""

from . import chebyshev, hermite, hermite_e, laguerre, legendre, polynomial
from .chebyshev import Chebyshev
from .hermite import Hermite
from .hermite_e import HermiteE
from .laguerre import Laguerre
from .legendre import Legendre
from .polynomial import Polynomial

__all__ = [
    "Chebyshev", "Hermite", "HermiteE", "Laguerre", "Legendre", "Polynomial",
    "chebyshev", "hermite", "hermite_e", "laguerre", "legendre", "polynomial",
]  # fmt: skip
