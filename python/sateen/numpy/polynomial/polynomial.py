"""Power series."""

from ._basis import Basis
from ._series import Series

_P = Basis(lambda n: (1, 0, 0))
polyval, polyvander, polyfit, polyroots, polyfromroots = _P.val, _P.vander, _P.fit, _P.roots, _P.fromroots
polyadd, polysub, polymul, polyder, polyint = _P.add, _P.sub, _P.mul, _P.der, _P.integral


class Polynomial(Series):
    _basis = _P
