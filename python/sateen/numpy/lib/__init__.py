"""The part of `numpy.lib` that scripts use."""

from . import stride_tricks

__all__ = ["stride_tricks"]
