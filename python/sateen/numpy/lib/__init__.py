"""The part of `numpy.lib` that scripts use."""

from . import scimath, stride_tricks

__all__ = ["scimath", "stride_tricks"]
