"""Searching, sorting and sets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .. import _native as st
from .._native import Array
from .._order import top_k
from ._arguments import ArrayLike, Ints, integers, position, together
from ._indexing import put_along_axis
from ._making import asarray

__all__ = [
    "argpartition", "argsort", "argwhere", "flatnonzero", "intersect1d", "isin", "lexsort", "nonzero", "partition",
    "searchsorted", "select", "setdiff1d", "setxor1d", "sort", "union1d", "unique", "where",
]  # fmt: skip


def where(condition: ArrayLike, /, *choices: ArrayLike) -> Any:
    if len(choices) not in (0, 2):
        raise ValueError("where: give both x and y, or neither")
    return st.where(condition, *choices) if choices else nonzero(condition)


def nonzero(a: ArrayLike) -> tuple[Array, ...]:
    return st.nonzero(a)


def flatnonzero(a: ArrayLike) -> Array:
    return st.nonzero(asarray(a).ravel())[0]


def argwhere(a: ArrayLike) -> Array:
    a = asarray(a)
    return st.stack(st.nonzero(a), 1) if a.ndim else argwhere(a[None])[:, :0]


def select(condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0) -> Array:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError(f"select: {len(condlist)} conditions and {len(choicelist)} choices do not make pairs")
    conditions = together(condlist, beside=choicelist)
    result = st.asarray(default, st.result_type(*choicelist, default), device=conditions[0].device)
    for condition, choice in zip(conditions[::-1], choicelist[::-1], strict=True):
        result = st.where(condition, choice, result)
    return result


def searchsorted(a: ArrayLike, v: ArrayLike, side: Any = "left", sorter: ArrayLike = None) -> Array:
    return st.searchsorted(a, v, side, sorter=sorter)


def sort(a: ArrayLike, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Array:
    return st.sort(a, axis)


def argsort(a: ArrayLike, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Array:
    return st.argsort(a, axis)


def lexsort(keys: ArrayLike, axis: int = -1) -> Array:
    first, *others = together(keys)
    order = st.argsort(first, axis)
    for key in others:
        order = st.take_along_axis(order, st.argsort(st.take_along_axis(key, order, axis), axis), axis)
    return order


def _bring_forward(rows: Array, chosen: Array) -> None:
    """Moves the elements at the `chosen` positions to the start of their rows, and those that lay there to the gaps."""
    count = chosen.shape[-1]
    is_chosen = st.zeros((*chosen.shape[:-1], count + 1), st.bool, device=rows.device)
    put_along_axis(is_chosen, st.minimum(chosen, count), True, -1)
    firsts, displaced = (st.take_along_axis(rows, each, -1) for each in (chosen, st.argsort(is_chosen[..., :count])))
    # Each list begins with the positions that matter. What its other entries write is then written over.
    put_along_axis(rows, st.sort(chosen, descending=True), displaced, -1)
    rows[..., :count] = firsts


def _partitioned(name: str, a: ArrayLike, kth: Ints, axis: int | None) -> Array:
    """Finds the first or the last few of long rows. Anything else it sorts, which is an order that NumPy allows."""
    array, wants_positions = asarray(a) if axis is not None else asarray(a).ravel(), name == "argpartition"
    axis = position(name, axis or 0, array.ndim)
    extent, given = array.shape[axis], integers(kth)
    if array.size and not all(-extent <= rank < extent for rank in given):
        raise ValueError(f"{name}: kth is out of range for an axis of extent {extent}")
    is_large = array.size >= 1 << 15 and extent >= 512 and array.dtype.kind in "iuf"
    ranks = [rank % extent for rank in given] if is_large else []
    leading, trailing = max(ranks, default=extent) + 1, extent - min(ranks, default=0)
    if not ranks or 32 * min(leading, trailing) > extent:
        return st.argsort(array, axis) if wants_positions else st.sort(array, axis)
    rows, is_last = st.moveaxis(array, axis, -1), trailing < leading
    chosen = top_k(rows, min(leading, trailing), mode="largest" if is_last else "smallest")[1]
    result = (st.broadcast_to(st.arange(extent, device=rows.device), rows.shape) if wants_positions else rows).copy()
    _bring_forward(result[..., ::-1] if is_last else result, extent - 1 - chosen if is_last else chosen)
    return st.moveaxis(result, -1, axis)


def partition(a: ArrayLike, kth: Ints, axis: int | None = -1, kind: str = "introselect") -> Array:
    return _partitioned("partition", a, kth, axis)


def argpartition(a: ArrayLike, kth: Ints, axis: int | None = -1, kind: str = "introselect") -> Array:
    return _partitioned("argpartition", a, kth, axis)


def _unique_slices(rows: Array, equal_nan: bool) -> tuple[Array, Array, Array]:
    """For the distinct slices along the first axis: where each is first, each slice's number, and their counts."""
    table = rows.reshape(len(rows), math.prod(rows.shape[1:]))
    order = lexsort(table.T[::-1]) if table.size else st.arange(len(rows), device=rows.device)
    table, begins = table[order], st.ones(len(rows), st.bool, device=rows.device)
    differs = table[1:] != table[:-1]
    begins[1:] = (differs & ~(st.isnan(table[1:]) & st.isnan(table[:-1])) if equal_nan else differs).any(1)
    starts, inverse = begins.nonzero()[0], st.empty_like(order)
    inverse[order] = begins.cumsum() - 1
    return order[starts], inverse, st.diff(starts, append=len(rows))


def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    ar, wanted = asarray(ar), (bool(return_index), bool(return_inverse), bool(return_counts))
    if axis is None and not (equal_nan and ar.dtype.kind in "fc" and st.any_nan(ar)):
        values, *extras = st._unique(ar, *wanted)
    else:
        rows = ar.ravel() if axis is None else st.moveaxis(ar, axis, 0)
        firsts, inverse, counts = _unique_slices(rows, equal_nan and rows.ndim == 1)
        values, inverse = st.moveaxis(rows[firsts], 0, axis or 0), inverse.reshape(ar.shape if axis is None else -1)
        extras = [each for each, is_wanted in zip((firsts, inverse, counts), wanted, strict=True) if is_wanted]
    return (values, *extras) if extras else values


def isin(
    element: ArrayLike, test_elements: ArrayLike, assume_unique: bool = False, invert: bool = False, *, kind: Any = None
) -> Array:
    return st.isin(*together((element, test_elements)), invert=invert)


def union1d(ar1: ArrayLike, ar2: ArrayLike) -> Array:
    return unique(st.concat(together((ar1, ar2)), None))  # type: ignore[no-any-return]


def intersect1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, return_indices: bool = False) -> Any:
    (a, in_first), (b, in_second) = (unique(each, return_index=True) for each in together((ar1, ar2)))
    shared = isin(a, b)
    common = a[shared].astype(st.result_type(a, b))
    return (common, in_first[shared], in_second[isin(b, a)]) if return_indices else common


def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    a, b = together((ar1, ar2))
    a = a.ravel() if assume_unique else unique(a)
    return a[isin(a, b, invert=True)]


def setxor1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    return st.sort(st.concat([setdiff1d(ar1, ar2), setdiff1d(ar2, ar1)]))
