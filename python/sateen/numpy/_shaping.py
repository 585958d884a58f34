"""Views, joins, splits and other rearrangements."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

from .. import _native as st
from .._native import Array
from ._arguments import (
    ArrayLike,
    Axes,
    DTypeLike,
    Ints,
    along,
    deliver,
    is_sequence,
    position,
    positions,
    together,
    unsupported,
)
from ._making import asarray, linspace

__all__ = [
    "append", "array_split", "atleast_1d", "atleast_2d", "atleast_3d", "block", "broadcast_to", "column_stack",
    "concat", "concatenate", "delete", "diagonal", "dsplit", "dstack", "expand_dims", "flip", "fliplr", "flipud",
    "hsplit", "hstack", "insert", "moveaxis", "ndim", "pad", "permute_dims", "ravel", "repeat", "reshape", "resize",
    "roll", "rollaxis", "rot90", "shape", "size", "split", "squeeze", "stack", "swapaxes", "tile", "transpose", "tril",
    "trim_zeros", "triu", "vsplit", "vstack",
]  # fmt: skip


def shape(a: ArrayLike) -> tuple[int, ...]:
    """Anything has a shape, as programs ask for it to tell one thing from several."""
    if hasattr(a, "shape"):
        return tuple(a.shape)
    try:
        return st.asarray(a).shape
    except TypeError:
        if not isinstance(a, list | tuple):
            return ()
    inner, *others = set(map(shape, a))
    if others:
        raise ValueError(f"shape: the items have different shapes, such as {list(inner)} and {list(others[0])}")
    return (len(a), *inner)


def ndim(a: ArrayLike) -> int:
    return len(shape(a))


def size(a: ArrayLike, axis: Axes = None) -> int:
    extents = shape(a)
    return math.prod(extents[each] for each in positions("size", axis, len(extents)))


def reshape(a: ArrayLike, /, shape: Ints, order: Any = "C", *, copy: bool | None = None) -> Array:
    return asarray(a).reshape(shape, order=order, copy=copy)


def ravel(a: ArrayLike, order: Any = "C") -> Array:
    return asarray(a).ravel(order)


def transpose(a: ArrayLike, axes: Axes = None) -> Array:
    return asarray(a).transpose(axes)


permute_dims = transpose


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    return st.swapaxes(a, axis1, axis2)


def moveaxis(a: ArrayLike, source: Ints, destination: Ints) -> Array:
    return st.moveaxis(a, source, destination)


def rollaxis(a: ArrayLike, axis: int, start: int = 0) -> Array:
    a = asarray(a)
    axis, start = position("rollaxis", axis, a.ndim), operator.index(start) + (a.ndim if start < 0 else 0)
    return st.moveaxis(a, axis, position("rollaxis", start, a.ndim + 1) - (axis < start))


def squeeze(a: ArrayLike, axis: Axes = None) -> Array:
    return st.squeeze(a, axis)


def expand_dims(a: ArrayLike, axis: Ints) -> Array:
    return st.expand_dims(a, axis)


def broadcast_to(array: ArrayLike, shape: Ints, subok: bool = False) -> Array:
    return st.broadcast_to(array, shape)


def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    return st.diagonal(a, offset, axis1, axis2)


def tril(m: ArrayLike, k: int = 0) -> Array:
    m = asarray(m)
    return st.tril(st.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m, k)


def triu(m: ArrayLike, k: int = 0) -> Array:
    m = asarray(m)
    return st.triu(st.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m, k)


def _with_1_axis(a: Array) -> Array:
    return a if a.ndim else a[None]


def _with_2_axes(a: Array) -> Array:
    return a if a.ndim > 1 else _with_1_axis(a)[None]


def _with_3_axes(a: Array) -> Array:
    return a if a.ndim > 2 else _with_2_axes(a)[..., None]


def _one_or_all(arrays: Iterable[Array]) -> Any:
    given = tuple(arrays)
    return given[0] if len(given) == 1 else given


def atleast_1d(*arys: ArrayLike) -> Any:
    return _one_or_all(map(_with_1_axis, together(arys)))


def atleast_2d(*arys: ArrayLike) -> Any:
    return _one_or_all(map(_with_2_axes, together(arys)))


def atleast_3d(*arys: ArrayLike) -> Any:
    return _one_or_all(map(_with_3_axes, together(arys)))


def concatenate(arrays: Any, /, axis: SupportsIndex | None = 0, out: Any = None, *, dtype: DTypeLike = None) -> Array:
    joined = st.concat(arrays if dtype is None else [each.astype(dtype) for each in together(arrays)], axis)
    return joined if out is None else deliver(joined, out)


concat = concatenate


def stack(arrays: Any, axis: int = 0, out: Any = None, *, dtype: DTypeLike = None) -> Array:
    joined = st.stack(arrays if dtype is None else [each.astype(dtype) for each in together(arrays)], axis)
    return joined if out is None else deliver(joined, out)


def vstack(tup: Iterable[ArrayLike], *, dtype: DTypeLike = None) -> Array:
    return concatenate([_with_2_axes(each) for each in together(tup)], 0, dtype=dtype)


def hstack(tup: Iterable[ArrayLike], *, dtype: DTypeLike = None) -> Array:
    pieces = [_with_1_axis(each) for each in together(tup)]
    return concatenate(pieces, 1 if pieces and pieces[0].ndim > 1 else 0, dtype=dtype)


def dstack(tup: Iterable[ArrayLike]) -> Array:
    return st.concat([_with_3_axes(each) for each in together(tup)], 2)


def column_stack(tup: Iterable[ArrayLike]) -> Array:
    return st.concat([each if each.ndim > 1 else each.reshape(each.size, 1) for each in together(tup)], 1)


def block(arrays: Any) -> Array:
    def depth(nest: Any) -> int:
        return 1 + depth(nest[0]) if isinstance(nest, list) else 0

    def rank(nest: Any) -> int:
        return max(map(rank, nest)) if isinstance(nest, list) else ndim(nest)

    def join(nest: Any, levels: int) -> Array:
        if isinstance(nest, list) != (levels > 0):
            raise ValueError("block: the lists are not all nested to one depth")
        if levels:
            return st.concat(together(join(each, levels - 1) for each in nest), -levels)
        piece = asarray(nest)
        return piece.reshape((1,) * (axes - piece.ndim) + piece.shape)

    axes = max(depth(arrays), rank(arrays))
    return join(arrays, depth(arrays))


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Array:
    return st.concat(together((arr, values)), axis)


def insert(arr: ArrayLike, obj: Any, values: ArrayLike, axis: int | None = None) -> Array:
    arr = asarray(arr) if axis is not None else ravel(arr)
    axis = position("insert", axis or 0, arr.ndim)
    extent, values = arr.shape[axis], st.asarray(values, arr.dtype, device=arr.device)
    if type(obj) is int and -extent <= obj <= extent and values.ndim == 0:
        new = st.broadcast_to(values, (*arr.shape[:axis], 1, *arr.shape[axis + 1 :]))
        return st.concat([arr[along(axis, slice(obj))], new, arr[along(axis, slice(obj, None))]], axis=axis)
    where = st.asarray(range(*obj.indices(extent)) if isinstance(obj, slice) else obj, device=arr.device)
    where = where.nonzero()[0] if where.dtype == st.bool else where if where.size else where.astype(st.int64)
    if ((where < -extent) | (where > extent)).any():
        raise IndexError(f"insert: a position is out of range for an axis of extent {extent}")
    where = where.astype(st.int64) if where.dtype.kind in "iu" else where
    where = st.where(where < 0, where + extent, where)
    if where.size == 1:
        values = values.reshape((1,) * (arr.ndim - values.ndim) + values.shape)
        values = st.moveaxis(values, 0, axis) if where.ndim == 0 else values
        where = st.broadcast_to(where.ravel(), values.shape[axis])
    # Each new slice moves on by the number of those that go before it.
    where = where + st.argsort(st.argsort(where))
    result = st.empty((*arr.shape[:axis], extent + where.size, *arr.shape[axis + 1 :]), arr.dtype, device=arr.device)
    is_old = st.ones(extent + where.size, st.bool, device=arr.device)
    is_old[where] = False
    result[along(axis, where)] = values
    result[along(axis, is_old)] = arr
    return result


def delete(arr: ArrayLike, obj: Any, axis: int | None = None) -> Array:
    source = asarray(arr) if axis is not None else ravel(arr)
    axis = position("delete", axis or 0, source.ndim)
    if type(obj) is int and -source.shape[axis] <= obj < source.shape[axis]:
        at = obj % source.shape[axis]
        return st.concat([source[along(axis, slice(at))], source[along(axis, slice(at + 1, None))]], axis=axis)
    if not isinstance(obj, slice):
        obj = st.asarray(obj, device=source.device)
        if obj.dtype == st.bool and obj.shape != (source.shape[axis],):
            raise ValueError(
                f"delete: a mask of shape {list(obj.shape)} is not one for an axis of {source.shape[axis]}"
            )
    is_kept = st.ones(source.shape[axis], st.bool, device=source.device)
    is_kept[obj if isinstance(obj, slice) or obj.size else []] = False
    return source[along(axis, is_kept)]


def array_split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    ary, cuts = asarray(ary), indices_or_sections
    if not is_sequence(cuts):
        if (count := int(cuts)) <= 0:
            raise ValueError(f"array_split: {count} is no number of parts")
        each, extra = divmod(ary.shape[position("array_split", axis, ary.ndim)], count)
        cuts = list(itertools.accumulate(each + (part < extra) for part in range(count - 1)))
    return list(st.split(ary, cuts, axis))


def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    is_whole_float = isinstance(indices_or_sections, float) and indices_or_sections.is_integer()
    return list(st.split(ary, int(indices_or_sections) if is_whole_float else indices_or_sections, axis))


def hsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    return split(ary, indices_or_sections, min(ndim(ary) - 1, 1))


def vsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    if ndim(ary) < 2:
        raise ValueError("vsplit: the array has fewer than two axes")
    return split(ary, indices_or_sections, 0)


def dsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    return split(ary, indices_or_sections, 2)


def flip(m: ArrayLike, axis: Axes = None) -> Array:
    return st.flip(m, axis)


def fliplr(m: ArrayLike) -> Array:
    return st.flip(m, 1)


def flipud(m: ArrayLike) -> Array:
    return st.flip(m, 0)


def rot90(m: ArrayLike, k: int = 1, axes: Sequence[int] = (0, 1)) -> Array:
    m = asarray(m)
    first, second = positions("rot90", axes, m.ndim)
    if first == second:
        raise ValueError("rot90: the two axes are the same")
    flipped = st.flip(m, [[], [second], [first, second], [first]][k % 4])
    return flipped.swapaxes(first, second) if k % 2 else flipped


def roll(a: ArrayLike, shift: Ints, axis: Axes = None) -> Array:
    return st.roll(a, shift, axis)


def repeat(a: ArrayLike, repeats: ArrayLike, axis: int | None = None) -> Array:
    return st.repeat(a, repeats, axis)


def tile(A: ArrayLike, reps: Ints) -> Array:
    return st.tile(A, reps)


def resize(a: ArrayLike, new_shape: Ints) -> Array:
    flat, result = ravel(a), st.zeros(new_shape, asarray(a).dtype, device=asarray(a).device)
    return st.tile(flat, -(-result.size // flat.size))[: result.size].reshape(result.shape) if flat.size else result


def trim_zeros(filt: ArrayLike, trim: str = "fb", axis: Axes = None) -> Array:
    a, sides = asarray(filt), trim.lower()
    if sides not in ("f", "b", "fb", "bf"):
        raise ValueError(f'trim_zeros: the sides are "f", "b" or "fb", not {trim!r}')
    is_set = a != 0
    for each in positions("trim_zeros", axis, a.ndim):
        kept = is_set.any([other for other in range(a.ndim) if other != each]).nonzero()[0]
        cut = slice(kept[0] if "f" in sides else 0, kept[-1] + 1 if "b" in sides else None) if kept.size else slice(0)
        a = a[along(each, cut)]
    return a


_STATISTICS: dict[str, Any] = {"maximum": st.max, "minimum": st.min, "mean": st.mean, "median": st.median}


def _odd_margin(rows: Array, width: int, mode: str) -> Array:
    """What lies before the first axis when that is turned half round about its first row, again and again."""
    skipped, extent = int(mode == "reflect" and len(rows) > 1), len(rows)
    while (left := extent + width - len(rows)) > 0:
        rows = st.concat([2 * rows[0] - rows[skipped : skipped + left][::-1], rows])
    return rows[:width]


def pad(
    array: ArrayLike,
    pad_width: Any,
    mode: Any = "constant",
    *,
    constant_values: ArrayLike = None,
    end_values: ArrayLike = 0,
    stat_length: ArrayLike = None,
    reflect_type: str = "even",
) -> Array:
    if reflect_type not in ("even", "odd"):
        raise ValueError(f'pad: the reflect_type is "even" or "odd", not {reflect_type!r}')
    is_odd = reflect_type == "odd" and mode in ("reflect", "symmetric")
    if mode in ("constant", "edge", "reflect", "symmetric", "wrap", "empty") and not is_odd:
        return st.pad(array, pad_width, "constant" if mode == "empty" else mode, constant_values=constant_values)
    if not is_odd and mode != "linear_ramp" and mode not in _STATISTICS:
        raise unsupported("pad", f"mode {mode!r}")
    result = st.asarray(array, copy=True)
    given = (pad_width, end_values, max(result.shape, default=1) if stat_length is None else stat_length)
    pairs = (st.broadcast_to(each, (result.ndim, 2)).tolist() for each in given)
    for axis, sides in enumerate(zip(*pairs, strict=True)):
        rows, margins = st.moveaxis(result, axis, 0), []
        for inwards, width, end, length in zip((rows, rows[::-1]), *sides, strict=True):
            if width < 0 or (width and not len(rows)):
                raise ValueError(f"pad: cannot add {width} elements to an axis of extent {len(rows)} by {mode!r}")
            if not width:
                margin = rows[:0]
            elif is_odd:
                margin = _odd_margin(inwards, width, mode)
            elif mode == "linear_ramp":
                margin = linspace(end, inwards[0], width, False, dtype=rows.dtype)
            else:
                value = _STATISTICS[mode](inwards[:length], 0)
                margin = st.broadcast_to(value.round() if rows.dtype.kind in "iu" else value, (width, *rows.shape[1:]))
            margins.append(st.moveaxis(margin.astype(rows.dtype), 0, axis))
        result = st.concat([margins[0], result, st.flip(margins[1], axis)], axis)
    return result
