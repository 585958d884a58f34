"""Reading and writing by index, arrays of indices, and loops over indices."""

from __future__ import annotations

import functools
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import _native as st
from .._native import Array
from ._arguments import ArrayLike, DTypeLike, Ints, deliver, integers, plain, position, together
from ._making import asarray, tri
from ._shaping import resize

__all__ = [
    "apply_along_axis", "choose", "compress", "copyto", "diag_indices", "diag_indices_from", "extract", "fill_diagonal",
    "ndenumerate", "ndindex", "piecewise", "place", "put", "put_along_axis", "putmask", "ravel_multi_index", "take",
    "take_along_axis", "tril_indices", "tril_indices_from", "triu_indices", "triu_indices_from", "unravel_index",
    "vectorize",
]  # fmt: skip


def take(a: ArrayLike, indices: ArrayLike, axis: int | None = None, out: Any = None, mode: Any = "raise") -> Array:
    a = a if type(a) is Array else together([a], beside=[indices])[0]
    return deliver(st.take(a, indices, axis, mode=mode), out)


def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: int | None = -1) -> Array:
    arr, indices = together((arr, indices))
    return st.take(arr, indices) if axis is None else st.take_along_axis(arr, indices, axis)


def put(a: Array, ind: ArrayLike, v: ArrayLike, mode: Any = "raise") -> None:
    a = st.asarray(a, copy=False)
    where = st.asarray(ind, device=a.device).ravel()
    if where.size and (values := st.asarray(v, a.dtype, device=a.device)).size:
        st.put(a, where, resize(values, where.size), mode=mode)


def put_along_axis(arr: Array, indices: ArrayLike, values: ArrayLike, axis: int | None) -> None:
    arr = st.asarray(arr, copy=False)
    if axis is None:
        return st.put(arr, indices, values)
    index: list[Any] = [
        st.arange(n, device=arr.device).reshape((n,) + (1,) * (arr.ndim - 1 - i)) for i, n in enumerate(arr.shape)
    ]
    index[position("put_along_axis", axis, arr.ndim)] = indices
    arr[tuple(index)] = values


def copyto(dst: Array, src: ArrayLike, casting: str = "same_kind", where: ArrayLike = True) -> None:
    dtype = st.DType(dst.dtype)
    is_cast, device = casting == "unsafe" or st.result_type(dtype, src) == dtype, asarray(dst).device
    values = st.asarray(src, dtype if is_cast else None, device=device)
    deliver(values if where is True else st.where(st.asarray(where, device=device), values, dst), dst)


def putmask(a: Array, mask: ArrayLike, values: ArrayLike) -> None:
    mask, values = asarray(mask).reshape(a.shape), asarray(values)
    if values.size:
        copyto(a, resize(values, a.shape), "unsafe", mask)


def place(arr: Array, mask: ArrayLike, vals: ArrayLike) -> None:
    mask = asarray(mask).ravel()
    if mask.size != arr.size:
        raise ValueError(f"place: a mask of {mask.size} elements does not fit an array of {arr.size}")
    if not asarray(vals).size and mask.any():
        raise ValueError("place: there are no values to place")
    put(arr, mask.nonzero()[0], vals)


def fill_diagonal(a: Array, val: ArrayLike, wrap: bool = False) -> None:
    a = st.asarray(a, copy=False)
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ValueError(f"fill_diagonal: shape {list(a.shape)} has no diagonal")
    if wrap and a.ndim == 2 and len(a) > a.shape[1]:
        return put(a, st.arange(0, a.size, a.shape[1] + 1), val)
    while a.ndim > 1:
        a = a.diagonal()
    if type(val) in (int, float):
        a[...] = val
    elif (values := st.asarray(val, a.dtype, device=a.device)).size:
        a[...] = resize(values, a.size)


def compress(condition: ArrayLike, a: ArrayLike, axis: int | None = None, out: Any = None) -> Array:
    condition, a = together((condition, a))
    return take(a, condition.nonzero()[0], axis, out)


def extract(condition: ArrayLike, arr: ArrayLike) -> Array:
    condition, arr = together((condition, arr))
    return compress(condition.ravel(), arr)


def choose(a: ArrayLike, choices: ArrayLike, out: Any = None, mode: Any = "raise") -> Array:
    (index,), dtype = together([a], beside=choices), st.result_type(*choices)
    if index.dtype.kind not in "biu":
        raise TypeError(f"choose: indices must be integers, not {index.dtype}")
    index, *options = st.broadcast_arrays(index, *(st.asarray(each, dtype, device=index.device) for each in choices))
    if mode == "raise" and ((index < 0) | (index >= len(options))).any():
        raise ValueError(f"choose: an index is out of range for {len(options)} choices")
    chosen = st.take_along_axis(
        st.stack(options), index.astype(st.int64)[None], 0, mode="wrap" if mode == "wrap" else "clip"
    )
    return deliver(chosen[0], out)


def unravel_index(indices: ArrayLike, shape: Ints, order: str = "C") -> tuple[Array, ...]:
    rest, extents, found = plain(asarray(indices)), integers(shape), []
    if rest.dtype.kind not in "iu":
        raise TypeError(f"unravel_index: indices must be integers, not {rest.dtype}")
    if ((rest < 0) | (rest >= math.prod(extents))).any():
        raise ValueError(f"unravel_index: an index is out of range for shape {list(extents)}")
    rest = rest.astype(st.int64)
    for extent in extents if order == "F" else extents[::-1]:
        rest, on_axis = divmod(rest, extent)
        found.append(on_axis)
    return tuple(found if order == "F" else found[::-1])


def ravel_multi_index(multi_index: ArrayLike, dims: Ints, mode: Any = "raise", order: str = "C") -> Array:
    indices, extents, flat = together(multi_index), integers(dims), st.int64(0)
    if any(index.size and index.dtype.kind not in "biu" for index in indices):
        raise TypeError("ravel_multi_index: indices must be integers")
    if math.prod(extents) >= 2**63:
        raise ValueError(f"ravel_multi_index: shape {list(extents)} has too many elements")
    modes = [mode] * len(extents) if isinstance(mode, str) else mode
    axes = list(zip(indices, extents, modes, strict=True))
    for number, (index, extent, rule) in enumerate(axes[::-1] if order == "F" else axes):
        if (rule == "raise" or not extent) and ((index < 0) | (index >= extent)).any():
            raise ValueError(f"ravel_multi_index: an index is out of range for an axis of extent {extent}")
        within = index.astype(st.int64) % extent if rule == "wrap" else index.astype(st.int64).clip(0, extent - 1)
        flat = flat * extent + within if number else within
    return flat


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    return tri(n, m, k, st.bool).nonzero()


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    return (~tri(n, m, operator.index(k) - 1, st.bool)).nonzero()


def tril_indices_from(arr: Array, k: int = 0) -> tuple[Array, ...]:
    return st.tril(st.ones_like(arr, st.bool), k).nonzero()


def triu_indices_from(arr: Array, k: int = 0) -> tuple[Array, ...]:
    return st.triu(st.ones_like(arr, st.bool), k).nonzero()


def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    return (st.arange(n),) * ndim


def diag_indices_from(arr: Array) -> tuple[Array, ...]:
    if arr.ndim < 2 or len(set(arr.shape)) > 1:
        raise ValueError(f"diag_indices_from: shape {list(arr.shape)} has no diagonal")
    return (st.arange(len(arr), device=asarray(arr).device),) * arr.ndim


def ndindex(*shape: Any) -> Iterator[tuple[int, ...]]:
    return itertools.product(*map(range, integers(shape[0] if len(shape) == 1 else shape)))


def ndenumerate(arr: ArrayLike) -> Iterator[tuple[tuple[int, ...], Array]]:
    arr = asarray(arr)
    return ((index, arr[index]) for index in ndindex(arr.shape))


def apply_along_axis(func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any) -> Array:
    rows = st.moveaxis(arr, axis, -1)
    if 0 in rows.shape[:-1]:
        raise ValueError("apply_along_axis: there is no slice to apply the function to")
    results = st.asarray([func1d(rows[index], *args, **kwargs) for index in ndindex(rows.shape[:-1])])
    added, start = results.ndim - 1, position("apply_along_axis", axis, rows.ndim)
    results = results.reshape(rows.shape[:-1] + results.shape[1:])
    return st.moveaxis(results, range(-added, 0), range(start, start + added))


def piecewise(x: ArrayLike, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Array:
    x = asarray(x)
    conditions = st.asarray(condlist, st.bool, device=x.device)
    masks = list(conditions if conditions.ndim > x.ndim else conditions[None])
    if len(funclist) == len(masks) + 1:
        masks.append(~st.stack(masks).any(0))
    result = st.zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        if mask.any():
            result[mask] = piece(x[mask], *args, **kw) if callable(piece) else piece
    return result


def _is_operand(given: object) -> bool:
    """Anything else, such as text, a function or `self`, is the same in every call."""
    return isinstance(given, int | float | complex | list | tuple | range) or hasattr(given, "__array__")


def _slices(a: Array, outer: tuple[int, ...], rank: int) -> list[Any]:
    """The pieces that have the last `rank` axes, once the others are broadcast to `outer`."""
    inner = a.shape[a.ndim - rank :]
    rows = st.broadcast_to(a, outer + inner).reshape(math.prod(outer), *inner)
    return list(rows) if rank else rows.tolist()


def vectorize(
    pyfunc: Callable[..., Any] | None = None,
    otypes: Sequence[DTypeLike] | None = None,
    doc: str | None = None,
    excluded: Any = (),
    cache: bool = False,
    signature: str | None = None,
) -> Callable[..., Any]:
    """Makes a function of numbers take arrays, by a loop in Python. `sateen.vmap` has no such loop."""
    if pyfunc is None:
        return functools.partial(vectorize, otypes=otypes, doc=doc, excluded=excluded, signature=signature)
    inner_ranks = [len(re.findall(r"\w+", axes)) for axes in (signature or "").partition("->")[0].split(")")[:-1]]

    @functools.wraps(pyfunc)
    def looped(*args: Any, **kwargs: Any) -> Any:
        given: dict[Any, Any] = dict(enumerate(args)) | kwargs
        varying = [key for key in given if key not in (excluded or ()) and _is_operand(given[key])]
        arrays, ranks = together(given[key] for key in varying), inner_ranks or [0] * len(varying)
        if len(ranks) != len(arrays) or any(a.ndim < rank for a, rank in zip(arrays, ranks, strict=True)):
            raise ValueError(f"vectorize: shapes {[list(a.shape) for a in arrays]} do not fit {signature}")
        pairs = list(zip(arrays, ranks, strict=True))
        outer = st.broadcast_shapes(*(a.shape[: a.ndim - rank] for a, rank in pairs))
        results: list[Any] = []
        calls = zip(*(_slices(a, outer, rank) for a, rank in pairs), strict=True) if pairs else iter([()])
        if not kwargs and len(varying) == len(args):
            results.extend(itertools.starmap(pyfunc, calls))
        for values in calls:
            given.update(zip(varying, values, strict=True))
            results.append(pyfunc(*(given[i] for i in range(len(args))), **{key: given[key] for key in kwargs}))
        if not results and otypes is None:
            raise ValueError("vectorize: with no elements it needs otypes")
        several = isinstance(results[0], tuple) if results else len(otypes or ()) > 1
        columns = list(zip(*results, strict=True)) if several and results else [results] * len(otypes or "1")
        # As in NumPy, the first result gives the dtype.
        dtypes = otypes or [st.asarray(column[0]).dtype for column in columns]
        stacked = [st.asarray(column, dtype) for column, dtype in zip(columns, dtypes, strict=True)]
        outputs = [each.reshape(outer + each.shape[1:]) for each in stacked]
        return tuple(outputs) if several else outputs[0]

    looped.__doc__ = doc or looped.__doc__
    return looped
