"""Discrete Fourier transforms, with the same bits on every device and in any batch.

This is the Array API's `fft` extension, and its arguments may also be given by position, as in NumPy. An axis is cut or
padded with zeros to its length in `n` or `s`. `norm` says what is divided by that: the inverse (`"backward"`), the
forward transform (`"forward"`), or each by its square root (`"ortho"`).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, SupportsIndex

from ._native import Array, _fourier, _fourier_shift, _frequencies

if TYPE_CHECKING:
    from ._native import _Device, _DType

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

_Norm = Literal["backward", "ortho", "forward"] | None
_Each = Sequence[SupportsIndex] | None


def fft(x: object, /, n: SupportsIndex | None = None, axis: SupportsIndex = -1, norm: _Norm = "backward") -> Array:
    """Give the spectrum along an axis: `y[k] = sum(x[j] * exp(-2j * pi * j * k / n))`."""
    return _fourier("fft", x, None if n is None else (n,), (axis,), norm)


def ifft(x: object, /, n: SupportsIndex | None = None, axis: SupportsIndex = -1, norm: _Norm = "backward") -> Array:
    """Give the signal whose `fft` is `x`."""
    return _fourier("ifft", x, None if n is None else (n,), (axis,), norm)


def rfft(x: object, /, n: SupportsIndex | None = None, axis: SupportsIndex = -1, norm: _Norm = "backward") -> Array:
    """Give the first `n // 2 + 1` elements of a real signal's spectrum. The others are their conjugates."""
    return _fourier("rfft", x, None if n is None else (n,), (axis,), norm)


def irfft(x: object, /, n: SupportsIndex | None = None, axis: SupportsIndex = -1, norm: _Norm = "backward") -> Array:
    """Give the real signal whose `rfft` is `x`. By default `n` is even: `m` elements give `2 * (m - 1)`."""
    return _fourier("irfft", x, None if n is None else (n,), (axis,), norm)


def hfft(x: object, /, n: SupportsIndex | None = None, axis: SupportsIndex = -1, norm: _Norm = "backward") -> Array:
    """Give the real spectrum of a Hermitian signal, from its first half. `n` is as for `irfft`."""
    return _fourier("hfft", x, None if n is None else (n,), (axis,), norm)


def ihfft(x: object, /, n: SupportsIndex | None = None, axis: SupportsIndex = -1, norm: _Norm = "backward") -> Array:
    """Give the first half of the Hermitian signal whose `hfft` is `x`."""
    return _fourier("ihfft", x, None if n is None else (n,), (axis,), norm)


def fftn(x: object, /, s: _Each = None, axes: _Each = None, norm: _Norm = "backward") -> Array:
    """Give the `fft` along several axes: by default all, or as many of the last as `s` has lengths."""
    return _fourier("fftn", x, s, axes, norm)


def ifftn(x: object, /, s: _Each = None, axes: _Each = None, norm: _Norm = "backward") -> Array:
    """Give the signal whose `fftn` is `x`."""
    return _fourier("ifftn", x, s, axes, norm)


def rfftn(x: object, /, s: _Each = None, axes: _Each = None, norm: _Norm = "backward") -> Array:
    """Give the `rfft` along the last of `axes`, and then the `fft` along the others."""
    return _fourier("rfftn", x, s, axes, norm)


def irfftn(x: object, /, s: _Each = None, axes: _Each = None, norm: _Norm = "backward") -> Array:
    """Give the real signal whose `rfftn` is `x`. The last length is as for `irfft`."""
    return _fourier("irfftn", x, s, axes, norm)


def fft2(x: object, /, s: _Each = None, axes: _Each = (-2, -1), norm: _Norm = "backward") -> Array:
    """Give `fftn`, by default along the last two axes."""
    return _fourier("fft2", x, s, axes, norm)


def ifft2(x: object, /, s: _Each = None, axes: _Each = (-2, -1), norm: _Norm = "backward") -> Array:
    """Give `ifftn`, by default along the last two axes."""
    return _fourier("ifft2", x, s, axes, norm)


def rfft2(x: object, /, s: _Each = None, axes: _Each = (-2, -1), norm: _Norm = "backward") -> Array:
    """Give `rfftn`, by default along the last two axes."""
    return _fourier("rfft2", x, s, axes, norm)


def irfft2(x: object, /, s: _Each = None, axes: _Each = (-2, -1), norm: _Norm = "backward") -> Array:
    """Give `irfftn`, by default along the last two axes."""
    return _fourier("irfft2", x, s, axes, norm)


def fftfreq(
    n: SupportsIndex, /, d: float = 1.0, *, dtype: _DType | None = None, device: _Device | None = None
) -> Array:
    """Give the frequency of each element of the `fft` of `n` samples that lie `d` apart."""
    return _frequencies(False, n, d, dtype, device)


def rfftfreq(
    n: SupportsIndex, /, d: float = 1.0, *, dtype: _DType | None = None, device: _Device | None = None
) -> Array:
    """Give the frequency of each element of the `rfft` of `n` samples that lie `d` apart."""
    return _frequencies(True, n, d, dtype, device)


def fftshift(x: object, /, axes: SupportsIndex | _Each = None) -> Array:
    """Roll a spectrum so that frequency 0 lies in the middle of each of `axes`, by default all."""
    return _fourier_shift(x, axes, False)


def ifftshift(x: object, /, axes: SupportsIndex | _Each = None) -> Array:
    """Undo `fftshift`."""
    return _fourier_shift(x, axes, True)


def __dir__() -> list[str]:
    return __all__
