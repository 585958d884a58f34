"""Views whose elements overlap. They are always read-only."""

from __future__ import annotations

from ... import _native as st
from ..._native import Array
from .._arguments import ArrayLike, Axes, Ints, integers, positions, unsupported

__all__ = ["as_strided", "sliding_window_view"]
__dir__ = __all__.copy


def as_strided(
    x: ArrayLike, shape: Ints | None = None, strides: Ints | None = None, *, writeable: bool = True
) -> Array:
    """A view with any strides in bytes, which must keep to whole elements between the ends of `x`."""
    x = st.asarray(x)
    steps = x.strides if strides is None else integers(strides)
    if any(step % x.itemsize for step in steps):
        raise ValueError(f"as_strided: strides {list(steps)} are not whole elements of {x.dtype}")
    return st._restrided(x, x.shape if shape is None else shape, [step // x.itemsize for step in steps])


def sliding_window_view(x: ArrayLike, window_shape: Ints, axis: Axes = None, *, writeable: bool = False) -> Array:
    if writeable:
        raise unsupported("sliding_window_view", "writable view whose elements overlap")
    x, lengths = st.asarray(x), integers(window_shape)
    axes, shape = positions("sliding_window_view", axis, x.ndim), list(x.shape)
    if len(axes) != len(lengths):
        raise ValueError(f"sliding_window_view: a window of {len(lengths)} axes does not fit {len(axes)}")
    for each, length in zip(axes, lengths, strict=True):
        if not 0 <= length <= shape[each]:
            raise ValueError(f"sliding_window_view: a window of {length} does not fit an axis of extent {shape[each]}")
        shape[each] -= length - 1
    return as_strided(x, (*shape, *lengths), (*x.strides, *(x.strides[each] for each in axes)))
