"""The class of NumPy's elementwise functions: `out=` and `where=`, and `reduce`, `accumulate`, `outer` and `at`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from types import BuiltinFunctionType
from typing import Any, Self

from .. import _native as st
from .._native import Array
from ._arguments import ArrayLike, Axes, DTypeLike, deliver, plain, position, positions, together, unsupported
from .lib.stride_tricks import sliding_window_view

_Function = Callable[..., Any]

#: The ufuncs whose `reduce`, `accumulate` or `at` the core has.
_REDUCE: dict[str, _Function] = {"add": st.sum, "multiply": st.prod, "minimum": st.min, "maximum": st.max}
_REDUCE |= {"logical_and": st.all, "logical_or": st.any}
_ACCUMULATE: dict[str, _Function] = {"add": st.cumsum, "multiply": st.cumprod}
_AT: dict[str, _Function] = {"add": st.add_at, "minimum": st.minimum_at, "maximum": st.maximum_at}

#: What each associative ufunc gives for no elements, if anything.
_IDENTITIES: dict[str, Any] = {
    **dict.fromkeys(("add", "bitwise_or", "bitwise_xor", "gcd", "hypot"), 0),
    **dict.fromkeys(("minimum", "maximum", "fmin", "fmax", "lcm")),
    **dict.fromkeys(("logaddexp", "logaddexp2"), -math.inf),
    **{"multiply": 1, "bitwise_and": -1, "logical_and": True, "logical_or": False, "logical_xor": False},
}


class ufunc(st._Ufunc):
    """An elementwise function with NumPy's arguments and methods."""

    __module__ = "sateen.numpy"
    __name__: str

    def __new__(cls, name: str, function: _Function, nin: int) -> Self:
        self = super().__new__(cls, function, nin)
        self.__name__, self.__doc__ = name, function.__doc__
        return self

    @property
    def identity(self) -> Any:
        return _IDENTITIES.get(self.__name__)

    def __repr__(self) -> str:
        return f"<ufunc {self.__name__!r}>"

    def __reduce__(self) -> str:
        return self.__name__

    def _call(
        self, *args: Any, out: Any = None, where: Any = True, dtype: DTypeLike = None, casting: str = "same_kind"
    ) -> Any:
        if len(args) == self.nin + 1 and out is None:
            args, out = args[:-1], args[-1]
        if len(args) != self.nin:
            raise TypeError(f"{self.__name__}: takes {self.nin} operands, not {len(args)}")
        out = out[0] if type(out) is tuple and len(out) == 1 else out
        if dtype is not None:
            args = self._cast(args, st.DType(dtype), casting)
        is_cores = type(self._function) is BuiltinFunctionType and type(out) is Array
        if is_cores and where is True and casting != "unsafe":
            return self._function(*args, out=out)
        result = self._function(*args)
        if dtype is not None and result.dtype != dtype:
            raise unsupported(self.__name__, f"way to give {dtype} for these operands")
        if out is not None and casting == "unsafe":
            result = result.astype(out.dtype)
        if where is not True:
            result = st.where(where, result, False if out is None else out)
        return deliver(result, out)

    def _cast(self, operands: tuple[Any, ...], dtype: st.DType, casting: str) -> tuple[Array, ...]:
        kinds = ["u" if type(each) is int else st.result_type(each).kind for each in operands]
        if casting != "unsafe" and max(map("buifc".index, kinds)) > "buifc".index(dtype.kind):
            raise TypeError(f"{self.__name__}: cannot cast the operands to {dtype} under the rule {casting!r}")
        return tuple(each.astype(dtype, copy=False) for each in together(operands))

    def _require_two(self, method: str) -> None:
        if self.nin != 2:
            raise ValueError(f"{self.__name__}.{method}: only a function of two operands has it")

    def reduce(
        self,
        array: ArrayLike,
        axis: Axes = 0,
        dtype: DTypeLike = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: ArrayLike = True,
    ) -> Array:
        self._require_two("reduce")
        name, array = self.__name__, st.asarray(array)
        start = self.identity if initial is None else initial
        axes = positions(name, axis, array.ndim) if array.ndim or axis not in (0, -1) else ()
        if len(axes) > 1 and name not in _IDENTITIES:
            raise ValueError(f"{name}.reduce: the order of the elements matters, so it takes one axis")
        is_empty = any(array.shape[each] == 0 for each in axes)
        if (is_empty or where is not True) and start is None:
            raise ValueError(f"{name}.reduce: it has no identity, so it needs `initial` here")
        if where is not True:
            neutral = start if self.identity is None else self.identity
            array = st.where(where, array, st.asarray(neutral, device=array.device).astype(array.dtype))
        if is_empty and name not in ("add", "multiply"):
            shape = [1 if each in axes else extent for each, extent in enumerate(array.shape)]
            array = st.broadcast_to(st.asarray(start, device=array.device).astype(array.dtype), shape)
            initial = None
        if name in _REDUCE:
            result = _REDUCE[name](array, axes, dtype=dtype, keepdims=bool(keepdims))
        else:
            result = array if dtype is None else array.astype(dtype)
            for each in axes:
                result = st.expand_dims(self._fold(st.moveaxis(result, each, 0), initial), each)
                initial = None
            result = plain(result if keepdims else st.squeeze(result, axes))
        return deliver(result if initial is None else self(initial, result).astype(result.dtype), out)

    def _fold(self, rows: Array, initial: Any) -> Array:
        """Reduces the first axis: in pairs if the function is associative, and else from the left."""
        if self.__name__.startswith("logical"):
            rows = rows.astype(st.bool)
        while self.__name__ in _IDENTITIES and len(rows) > 1:
            rows = st.concat([self(rows[:-1:2], rows[1::2]), rows[len(rows) // 2 * 2 :]])
        return functools.reduce(self, rows[1:], rows[0].copy() if initial is None else self(initial, rows[0]))

    def accumulate(self, array: ArrayLike, axis: int = 0, dtype: DTypeLike = None, out: Any = None) -> Array:
        self._require_two("accumulate")
        if self.__name__ in _ACCUMULATE:
            return deliver(_ACCUMULATE[self.__name__](array, axis, dtype=dtype), out)
        rows = st.moveaxis(st.asarray(array, dtype), axis, 0)
        rows = rows.astype(self(rows[:0], rows[:0]).dtype)
        if self.__name__ in _IDENTITIES:
            # After each round, a row stands for twice as many of those up to it.
            for reach in (1 << bit for bit in range(max(len(rows) - 1, 0).bit_length())):
                rows[reach:] = self(rows[:-reach], rows[reach:])
        else:
            for row in range(1, len(rows)):
                rows[row] = self(rows[row - 1], rows[row])
        return deliver(st.moveaxis(rows, 0, axis), out)

    def reduceat(self, array: ArrayLike, indices: ArrayLike, axis: int = 0, dtype: DTypeLike = None) -> Array:
        array, firsts = together((array, indices))
        rows = st.moveaxis(array, position("reduceat", axis, array.ndim), 0)
        if ((firsts < 0) | (firsts >= len(rows))).any():
            raise IndexError(f"{self.__name__}.reduceat: an index is out of range for an axis of extent {len(rows)}")
        lengths = st.diff(firsts.astype(st.int64), append=len(rows)).clip(1)
        if 0 < 4 * len(kinds := st._unique(lengths, False, False, False)[0]) < len(firsts):
            # The stretches of one length are reduced together.
            result = self.reduce(rows[firsts, None], 1, dtype)
            for length in kinds.tolist():
                alike = (lengths == length).nonzero()[0]
                windows = sliding_window_view(rows, length, 0)
                result[alike] = self.reduce(windows[firsts[alike]], -1, dtype)
            return st.moveaxis(result, 0, axis)
        if not firsts.size:
            return st.moveaxis(self.reduce(rows[:0, None], 1, dtype), 0, axis)
        starts = firsts.tolist()
        ends = zip(starts, [*starts[1:], len(rows)], strict=True)
        return st.stack([self.reduce(rows[start : max(stop, start + 1)], 0, dtype) for start, stop in ends], axis)

    def outer(self, A: ArrayLike, B: ArrayLike, /, **kwargs: Any) -> Array:
        self._require_two("outer")
        A, B = together((A, B))
        return self(A.reshape(A.shape + (1,) * B.ndim), B, **kwargs)

    def at(self, a: Any, indices: Any, b: ArrayLike = None, /) -> None:
        a, operands = st.asarray(a, copy=False), () if b is None else (b,)
        if 1 + len(operands) != self.nin:
            raise ValueError(f"{self.__name__}.at: it takes {self.nin - 1} operands besides the array")
        if self.__name__ in _AT:
            return _AT[self.__name__](a, indices, b)  # type: ignore[no-any-return]
        if self.__name__ == "subtract":
            return st.add_at(a, indices, st.negative(b, dtype=st.result_type(a, b)))
        where = st.arange(a.size, device=a.device).reshape(a.shape)[indices]
        values = [st.broadcast_to(st.asarray(each, device=a.device), where.shape).ravel() for each in operands]
        # Each round takes the earliest of the operands that are left for each element.
        order = st.argsort(where.ravel())
        where = where.ravel()[order]
        rounds = st.arange(where.size, device=a.device) - st.searchsorted(where, where)
        for number in range(int(rounds.max()) + 1 if where.size else 0):
            now = rounds == number
            st.put(a, where[now], self(st.take(a, where[now]), *(each[order[now]] for each in values)))
