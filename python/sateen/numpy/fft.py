"""`numpy.fft`, which is `sateen.fft`."""

from typing import Any

from .. import fft as _core
from .._native import Array
from ..fft import *

__all__ = _core.__all__
__dir__ = __all__.copy


def fftfreq(n: int, d: float = 1.0, device: Any = None) -> Array:  # type: ignore[no-redef]
    return _core.fftfreq(n, d, device=device)


def rfftfreq(n: int, d: float = 1.0, device: Any = None) -> Array:  # type: ignore[no-redef]
    return _core.rfftfreq(n, d, device=device)
