"""What the functions of this package do with their arguments, and their common errors."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, TypeAlias

from .. import _native as st
from .._methods import device_of
from .._native import Array

#: An array of any library, a number, or nested sequences of those.
ArrayLike: TypeAlias = Any
#: Whatever names a dtype.
DTypeLike: TypeAlias = Any
Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Axes: TypeAlias = Ints | None


def unsupported(name: str, what: str) -> TypeError:
    """The error for an argument that only NumPy takes. Under NumPy's dispatch, it leaves the call to NumPy."""
    return TypeError(f"{name}: Sateen has no {what}")


def is_sequence(given: object) -> bool:
    """Whether it is a sequence, or an array with an axis."""
    return isinstance(given, Sequence) or bool(getattr(given, "ndim", None))


def integers(given: Ints) -> tuple[int, ...]:
    """One integer or a sequence of them, as a tuple."""
    items: Any = given if is_sequence(given) else (given,)
    return tuple(map(operator.index, items))


def position(name: str, axis: SupportsIndex, rank: int) -> int:
    """An axis, counted from the first."""
    axis = operator.index(axis)
    if not -rank <= axis < rank:
        raise IndexError(f"{name}: axis {axis} is out of range for rank {rank}")
    return axis % rank


def positions(name: str, axes: Axes, rank: int) -> tuple[int, ...]:
    """Some axes, or with `None` all."""
    return tuple(range(rank)) if axes is None else tuple(position(name, axis, rank) for axis in integers(axes))


def along(axis: int, entry: Any) -> tuple[Any, ...]:
    """The index that has `entry` on one axis, and takes the others whole."""
    return (*(slice(None),) * axis, entry) if axis >= 0 else (..., entry, *(slice(None),) * (-1 - axis))


def together(operands: Iterable[ArrayLike], beside: Iterable[ArrayLike] = ()) -> list[Array]:
    """Arrays of all the operands. Those that were not Sateen's go to the device of the first that was, among them
    and then among those `beside` them."""
    given = list(operands)
    if all(type(each) is Array for each in given):
        return given
    device = device_of(*given, *beside)
    return [each if type(each) is Array else st.asarray(each, device=device) for each in given]


def floats(a: ArrayLike) -> Array:
    """An array, in `float64` unless it is of floats already."""
    array = st.asarray(a)
    return array if array.dtype.kind in "fc" else array.astype(st.float64)


def conjugated(a: Array) -> Array:
    """The conjugates, in the same dtype. `conj` would make integers of a mask."""
    return st.conj(a) if a.dtype.kind == "c" else a


def plain(a: Array) -> Array:
    """A result with no axes as a computed number, as NumPy gives a scalar there."""
    return a[()] if a.ndim == 0 else a


def deliver(result: Array, out: Array | None) -> Array:
    """The result, or `out` once that has been written."""
    if out is None:
        return result
    destination = st.asarray(out, copy=False)
    if "buifc".index(result.dtype.kind) > "buifc".index(destination.dtype.kind):
        raise TypeError(f"cannot write a {result.dtype} result to an array of {destination.dtype}; cast it first")
    if result.ndim > destination.ndim:
        raise ValueError(f"cannot write a result of shape {list(result.shape)} to shape {list(destination.shape)}")
    destination[...] = result
    return out
