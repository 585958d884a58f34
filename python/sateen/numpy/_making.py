"""New arrays: from data, from shapes, from ranges and from functions."""

from __future__ import annotations

import itertools
import math
import numbers
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, SupportsIndex

from .. import _native as st
from .._methods import device_of
from .._native import Array, Device
from ._arguments import ArrayLike, DTypeLike, Ints, floats, integers, is_sequence, together

__all__ = [
    "arange", "array", "asanyarray", "asarray", "ascontiguousarray", "asfortranarray", "c_", "copy", "diag", "diagflat",
    "empty", "empty_like", "eye", "frombuffer", "fromfunction", "fromiter", "full", "full_like", "geomspace",
    "identity", "indices", "ix_", "linspace", "logspace", "meshgrid", "mgrid", "ogrid", "ones", "ones_like", "r_", "s_",
    "tri", "vander", "zeros", "zeros_like",
]  # fmt: skip

_Device = Device | str | None


def _in_order(a: Array, order: str | None) -> Array:
    """The array, or a copy of it unless it is dense in that order."""
    order = order and order.upper()
    if order not in ("C", "F", "A", "K", None):
        raise ValueError(f'the order is "C", "F", "A" or "K", not {order!r}')
    return a.copy(order) if order in ("C", "F") and not a.flags[f"{order}_CONTIGUOUS"] else a


def _parsed(nest: Any, dtype: st.DType) -> Any:
    """Nested lists with text, fractions and the like read as numbers, as in `array(line.split(), float)`."""
    if nest is None and dtype.kind in "fc":
        return math.nan
    if isinstance(nest, str | numbers.Number) and not hasattr(nest, "dtype") and dtype.kind != "b":
        return {"f": float, "c": complex}.get(dtype.kind, int)(nest)
    return [_parsed(each, dtype) for each in nest] if isinstance(nest, list | tuple) else nest


def array(
    object: ArrayLike,
    dtype: DTypeLike = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Array:
    try:
        a = st.asarray(object, dtype, copy=copy)
    except TypeError:
        if dtype is None or copy is False:
            raise
        a = st.asarray(_parsed(object, st.DType(dtype)), dtype)
    if ndmin and ndmin > a.ndim:
        a = a.reshape((1,) * (ndmin - a.ndim) + a.shape)
    return a if order == "K" else _in_order(a, order)


def asarray(
    a: ArrayLike, dtype: DTypeLike = None, order: str | None = None, *, device: _Device = None, copy: bool | None = None
) -> Array:
    if type(a) is Array and dtype is None and order is None and device is None and copy is None:
        return a
    return array(a if device is None else st.asarray(a, dtype, device=device), dtype, copy=copy, order=order or "K")


asanyarray = asarray


def ascontiguousarray(a: ArrayLike, dtype: DTypeLike = None) -> Array:
    return array(a, dtype, copy=None, order="C", ndmin=1)


def asfortranarray(a: ArrayLike, dtype: DTypeLike = None) -> Array:
    return array(a, dtype, copy=None, order="F", ndmin=1)


def copy(a: ArrayLike, order: str = "K", subok: bool = False) -> Array:
    return array(a, order=order)


def fromiter(iter: Iterable[Any], dtype: DTypeLike, count: int = -1) -> Array:
    items = list(itertools.islice(iter, None if count < 0 else count))
    if len(items) < count:
        raise ValueError(f"fromiter: the iterator has {len(items)} items, not {count}")
    return st.asarray(items, dtype)


def natural_order(dtype: DTypeLike) -> tuple[st.DType, bool]:
    """The dtype in the machine's byte order, and whether it was named in the other."""
    is_swapped = isinstance(dtype, str) and dtype.startswith(">")
    return st.DType(dtype[1:] if is_swapped else dtype), is_swapped


def frombuffer(buffer: Any, dtype: DTypeLike = float, count: int = -1, offset: int = 0) -> Array:
    """Big-endian elements, as of `">u4"`, are copied to the machine's order."""
    dtype, is_swapped = natural_order(dtype)
    raw, size = memoryview(buffer).cast("B")[offset:], dtype.itemsize
    if count * size > len(raw):
        raise ValueError(f"frombuffer: {len(raw)} bytes are too few for {count} elements")
    octets = st.asarray(raw if count < 0 else raw[: count * size])
    part = st.DType(f"f{size // 2}") if dtype.kind == "c" else dtype
    parts = (octets.reshape(-1, part.itemsize)[:, ::-1].flatten() if is_swapped else octets).view(part)
    if dtype.kind != "c":
        return parts
    result = st.empty(len(parts) // 2, dtype)
    result.real[...], result.imag[...] = parts[::2], parts[1::2]
    return result


zeros, ones, empty = st.zeros, st.ones, st.empty


def full(
    shape: Ints, fill_value: ArrayLike, dtype: DTypeLike = None, order: Any = "C", *, device: _Device = None
) -> Array:
    return st.full(shape, fill_value, dtype, device=device, order=order)


def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "K",
    subok: bool = True,
    shape: Ints | None = None,
    *,
    device: _Device = None,
) -> Array:
    a = asarray(a)
    shape, dtype = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    return st.full(shape, fill_value, dtype, device=device or a.device, order="F" if order == "F" else "C")


def zeros_like(
    a: ArrayLike, dtype: DTypeLike = None, order: str = "K", subok: bool = True, shape: Ints | None = None
) -> Array:
    return (
        st.zeros_like(a, dtype) if shape is None and order != "F" else full_like(a, False, dtype, order, subok, shape)
    )


def ones_like(
    a: ArrayLike, dtype: DTypeLike = None, order: str = "K", subok: bool = True, shape: Ints | None = None
) -> Array:
    return st.ones_like(a, dtype) if shape is None and order != "F" else full_like(a, True, dtype, order, subok, shape)


empty_like = zeros_like


def eye(
    N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float, order: str = "C", *, device: _Device = None
) -> Array:
    matrix = st.eye(N, M, k, dtype=dtype, device=device)
    return matrix if order == "C" else _in_order(matrix, order)


def identity(n: int, dtype: DTypeLike = None) -> Array:
    return st.eye(n, dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float) -> Array:
    return st.tril(st.ones((N, N if M is None else M), dtype), k)


def diag(v: ArrayLike, k: int = 0) -> Array:
    v = asarray(v)
    if v.ndim == 2:
        return st.diagonal(v, k)
    if v.ndim != 1:
        raise ValueError(f"diag: shape {list(v.shape)} is neither a vector's nor a matrix's")
    square = st.zeros((len(v) + abs(operator.index(k)),) * 2, v.dtype, device=v.device)
    st.diagonal(square, k)[...] = v
    return square


def diagflat(v: ArrayLike, k: int = 0) -> Array:
    return diag(asarray(v).ravel(), k)


def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Array:
    points = asarray(x)
    if points.ndim != 1:
        raise ValueError(f"vander: shape {list(points.shape)} is not a vector's")
    count = len(points) if N is None else operator.index(N)
    exponents = (
        st.arange(count, device=points.device) if increasing else st.arange(count - 1, -1, -1, device=points.device)
    )
    return points[:, None] ** exponents


def arange(
    start: Any = None, stop: Any = None, step: Any = 1, dtype: DTypeLike = None, *, device: _Device = None
) -> Array:
    return st.arange(0 if start is None else start, stop, 1 if step is None else step, dtype=dtype, device=device)


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: int = 0,
    *,
    device: _Device = None,
) -> Any:
    intervals = operator.index(num) - bool(endpoint)
    if isinstance(start, int | float | complex) and isinstance(stop, int | float | complex):
        line = st.linspace(start, stop, num, dtype=dtype, device=device, endpoint=bool(endpoint))
    else:
        natural = st.result_type(start, stop, 1.0)
        start, stop = st.broadcast_arrays(*(end.astype(natural) for end in together((start, stop))))
        steps = st.arange(operator.index(num), dtype=start.real.dtype, device=start.device)
        line = steps.reshape((-1,) + (1,) * start.ndim) * ((stop - start) / max(intervals, 1)) + start
        if endpoint and intervals > 0:
            line[-1] = stop
        if dtype is not None:
            line = (st.floor(line) if st.DType(dtype).kind in "iu" else line).astype(dtype)
        line = st.moveaxis(line, 0, axis)
    if not retstep:
        return line
    return line, st.divide(stop - start, intervals) if intervals > 0 else float("nan")


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> Array:
    if is_sequence(base):
        start, stop, base = st.broadcast_arrays(*together((start, stop, base)))
        base = st.expand_dims(base, axis)
    powers = st.pow(base, linspace(start, stop, num, endpoint, axis=axis, device=device_of(base)))
    return powers if dtype is None else powers.astype(dtype)


def geomspace(
    start: ArrayLike, stop: ArrayLike, num: int = 50, endpoint: bool = True, dtype: DTypeLike = None, axis: int = 0
) -> Array:
    ends = [floats(end) for end in together((start, stop))]
    natural = st.result_type(*ends, 1.0 if dtype is None else dtype)
    start, stop = (end.astype(natural) for end in ends)
    if (start == 0).any() or (stop == 0).any():
        raise ValueError("geomspace: a geometric sequence cannot include zero")
    sign = st.sign(start)
    line = sign * logspace(st.log10(start / sign), st.log10(stop / sign), num, endpoint)
    line[:1] = start
    if endpoint and num > 1:
        line[-1] = stop
    return st.moveaxis(line if dtype is None else line.astype(dtype), 0, axis)


def _across(vectors: Sequence[Array]) -> tuple[Array, ...]:
    """Views of some vectors, each along an axis of its own."""
    return tuple(v.reshape((1,) * i + (v.size,) + (1,) * (len(vectors) - 1 - i)) for i, v in enumerate(vectors))


def meshgrid(
    *xi: ArrayLike, copy: bool = True, sparse: bool = False, indexing: Literal["xy", "ij"] = "xy"
) -> tuple[Array, ...]:
    vectors = [each.ravel() for each in together(xi)]
    if not sparse:
        return st.meshgrid(*vectors, indexing=indexing)
    lines = _across([each.copy() for each in vectors] if copy else vectors)
    return tuple(line.swapaxes(0, 1) for line in lines) if indexing == "xy" and len(lines) > 1 else lines


def indices(dimensions: Iterable[SupportsIndex], dtype: DTypeLike = int, sparse: bool = False) -> Any:
    lines = _across([st.arange(extent, dtype=dtype) for extent in integers(tuple(dimensions))])
    return lines if sparse else st.stack(st.broadcast_arrays(*lines))


def fromfunction(function: Callable[..., Any], shape: Ints, *, dtype: DTypeLike = float, **kwargs: Any) -> Any:
    return function(*indices(integers(shape), dtype), **kwargs)


def ix_(*args: ArrayLike) -> tuple[Array, ...]:
    vectors = together(args)
    if any(each.ndim != 1 for each in vectors):
        raise ValueError("ix_: each index must be a vector")
    return _across([v.nonzero()[0] if v.dtype == st.bool else v if v.size else v.astype(st.int64) for v in vectors])


def _line(cut: slice) -> Array:
    """The values of a slice: those of `arange`, or with an imaginary step that many of `linspace`."""
    start = 0 if cut.start is None else cut.start
    if cut.step is not None and st.result_type(cut.step).kind == "c":
        return st.linspace(start, cut.stop, int(abs(cut.step)))
    return arange(start, cut.stop, cut.step)


class _Grid:
    def __init__(self, sparse: bool) -> None:
        self.sparse = sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        if isinstance(key, slice):
            return _line(key)
        vectors = [_line(cut) for cut in key]
        lines = _across([each.astype(st.result_type(*vectors)) for each in vectors])
        return lines if self.sparse else st.stack(st.broadcast_arrays(*lines))


mgrid, ogrid = _Grid(sparse=False), _Grid(sparse=True)


class _Joiner:
    """Joins the entries of an index: along the first axis, or as columns."""

    def __init__(self, columns: bool) -> None:
        self.columns = columns

    def __getitem__(self, key: Any) -> Array:
        entries = [_line(each) if isinstance(each, slice) else each for each in (key if type(key) is tuple else (key,))]
        if any(isinstance(each, str) for each in entries):
            raise TypeError("r_: Sateen takes no directives; use concatenate")
        dtype = st.result_type(*entries)
        pieces = [array(each, dtype, copy=None, ndmin=1) for each in together(entries)]
        if self.columns:
            return st.concat([each[:, None] if each.ndim == 1 else each for each in pieces], -1)
        return st.concat(pieces)


r_, c_ = _Joiner(columns=False), _Joiner(columns=True)


class _Index:
    def __getitem__(self, key: Any) -> Any:
        return key


s_ = _Index()
