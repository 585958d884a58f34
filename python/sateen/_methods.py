"""The methods and attributes of NumPy's arrays that are written in Python."""

from __future__ import annotations

import importlib
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

from . import _native as st
from ._native import Array, DType

#: The letter by which a `memoryview` knows each dtype that it has.
_FORMATS = dict(zip(("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "b1"), "bBhHiIqQfd?", strict=True))


def device_of(*operands: Any) -> st.Device | None:
    """The device of the first operand that is Sateen's, if any is."""
    return next((each.device for each in operands if type(each) is Array), None)


def dot(a: Any, b: Any, out: Array | None = None) -> Array:
    """Sum the products along the last axis of `a` and the last but one of `b`, or its only one."""
    if out is not None:
        return _numpys("dot")(a, b, out)  # type: ignore[no-any-return]
    left = a.ndim if type(a) is Array else st.asarray(a).ndim
    right = b.ndim if type(b) is Array else st.asarray(b).ndim
    if not left or not right:
        # Python's numbers count as arrays here, and so may widen the result.
        return st.multiply(
            *(each if type(each) is Array else st.asarray(each, device=device_of(a, b)) for each in (a, b))
        )
    return st.matmul_exact(a, b) if right <= 2 else st.tensordot(a, b, ((-1,), (right - 2,)))


def _argsort(
    a: Array, axis: int | None = -1, kind: object = None, *, descending: bool = False, stable: Any = True
) -> Array:
    """The positions that sort the array along an axis. Every kind of sort is stable."""
    return st.argsort(a, axis, descending=descending)


def _sort(a: Array, axis: int = -1, kind: object = None, *, stable: Any = None) -> None:
    """Sort the array along an axis, in place."""
    a[...] = st.sort(a, operator.index(axis))


def _partition(a: Array, kth: Any, axis: int = -1) -> None:
    """Put the elements of these ranks in their sorted places, in place."""
    a[...] = _numpys("partition")(a, kth, operator.index(axis))


def _view(a: Array, dtype: Any = None) -> Array:
    """A view of the same elements, or of their bytes as another dtype, for which they must be dense and on the CPU."""
    if dtype is None or a.dtype == dtype:
        return a[...]
    dtype = DType(dtype)
    code, row = _FORMATS.get(f"{dtype.kind}{dtype.itemsize}"), (a.shape[-1] if a.ndim else 1) * a.itemsize
    if code is None or dtype == st.bfloat16:
        raise TypeError(f"view: no bytes can be viewed as {dtype}; use astype")
    if not a.flags.c_contiguous or row % dtype.itemsize:
        raise ValueError(f"view: rows of {row} bytes with strides {list(a.strides)} are no dense {dtype}")
    shape = (*a.shape[:-1], row // dtype.itemsize) if a.ndim else ()
    if a.size == 0:
        return st.empty(shape, dtype)
    return st.asarray(memoryview(a.ravel()).cast("B").cast(code)).reshape(shape)  # type: ignore[call-overload]


class Flags:
    """How an array lies in memory. Each flag is an attribute, and an item under its name in capitals."""

    __slots__ = ("_array",)

    def __init__(self, array: Array) -> None:
        self._array = array

    @staticmethod
    def _is_dense(a: Array) -> bool:
        dense = itertools.accumulate(a.shape[::-1], operator.mul, initial=a.itemsize)
        return a.size == 0 or all(
            n == 1 or own == step for n, own, step in zip(a.shape[::-1], a.strides[::-1], dense, strict=False)
        )

    c_contiguous = contiguous = property(lambda self: self._is_dense(self._array))
    f_contiguous = property(lambda self: self._is_dense(self._array.T))
    writeable = property(lambda self: self._array.writable)
    aligned = True

    def __getitem__(self, name: str) -> bool:
        return bool(getattr(self, {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable"}.get(name, name.lower())))


def _elements(a: Array) -> Iterator[Array]:
    """Reads each element only when its turn comes, so that it shows the writes until then."""
    if a.ndim > 1 and not a.flags.c_contiguous:
        for row in a:
            yield from _elements(row)
    else:
        yield from a if a.ndim == 1 else a.ravel()


class Flat:
    """An array's elements in row-major order, to iterate over, read and write."""

    __slots__ = ("_array", "_rest")

    def __init__(self, array: Array) -> None:
        self._array, self._rest = array, _elements(array)

    def __len__(self) -> int:
        return self._array.size

    def __iter__(self) -> Iterator[Array]:
        return self._rest

    def __next__(self) -> Array:
        return next(self._rest)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self._array.flatten().__array__(dtype)

    def _index(self, key: Any) -> Any:
        """The index of the array itself that picks the same elements."""
        a = self._array
        if isinstance(key, slice):
            key = st.arange(*key.indices(a.size), device=a.device)
        elif not isinstance(key, int):
            key = st.asarray(key, device=a.device)
            key = key.ravel().nonzero()[0] if key.dtype == st.bool else key
        inner = [math.prod(a.shape[axis + 1 :]) for axis in range(a.ndim)]
        return tuple(
            key // step % extent if axis else key // step
            for axis, (extent, step) in enumerate(zip(a.shape, inner, strict=True))
        )

    def __getitem__(self, key: Any) -> Array:
        return self._array[self._index(key)] if self._array.ndim and self._array.size else self._array.flatten()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        a = self._array if self._array.ndim else self._array[None]
        if a.size:
            index, values = Flat(a)._index(key), st.asarray(value, a.dtype, device=a.device)
            # Values that are too few repeat.
            if values.size:
                a[index] = values if values.ndim == 0 else _numpys("resize")(values, st.asarray(index[0]).shape)


def _numpys(name: str) -> Callable[..., Any]:
    """A function of `sateen.numpy`, which is imported only when it is called."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return getattr(importlib.import_module("sateen.numpy"), name)(*args, **kwargs)

    call.__name__, call.__doc__ = name, f"`sateen.numpy.{name}` of this array."
    return call


def _has_dtype(dtype: DType, value: Any) -> bool:
    return st._is_number(value) and value.dtype == dtype


def install() -> None:
    """Give the array class these, and let `isinstance(x, float32)` tell a computed number's dtype."""
    members = {
        **{name: _numpys(name) for name in ("argpartition", "choose", "trace")},
        **{"argsort": _argsort, "dot": dot, "partition": _partition, "sort": _sort, "view": _view},
        "compress": lambda a, condition, axis=None: _numpys("compress")(condition, a, axis),
        "is_integer": lambda a: float(a).is_integer(),
        "flags": property(Flags, doc=Flags.__doc__),
        "flat": property(Flat, lambda a, value: Flat(a).__setitem__(slice(None), value), doc=Flat.__doc__),
    }
    for name, member in members.items():
        setattr(Array, name, member)
    setattr(DType, "__instancecheck__", _has_dtype)  # noqa: B010
