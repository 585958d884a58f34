"""Loops in Python over the elements of arrays that broadcast together."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

from .. import _native as st
from .._native import Array
from ._arguments import ArrayLike, together, unsupported

__all__ = ["broadcast", "nditer"]

#: The flags of `nditer` that change nothing, as every index is always kept and nothing is copied.
_FLAGS = frozenset(("multi_index", "c_index", "f_index", "refs_ok", "zerosize_ok"))


class broadcast:
    """The shape that some arrays broadcast to, and tuples of their elements."""

    def __init__(self, *arrays: ArrayLike) -> None:
        self._arrays = st.broadcast_arrays(*together(arrays))
        self.shape = self._arrays[0].shape if arrays else ()
        self.size, self.numiter = math.prod(self.shape), len(arrays)
        self.ndim = self.nd = len(self.shape)

    def __iter__(self) -> Iterator[tuple[Array, ...]]:
        return zip(*(each.ravel() for each in self._arrays), strict=True)


class nditer:
    """Gives a view of each element, which can be written to if its operand is not repeated."""

    def __init__(self, op: Any, flags: Sequence[str] | None = None, op_flags: Any = None, *, order: str = "K") -> None:
        given, flags = op if isinstance(op, list | tuple) else [op], flags or ()
        if not _FLAGS.issuperset(flags):
            raise unsupported("nditer", f"flag {min(set(flags) - _FLAGS)!r}; compute on whole arrays")
        if any(each is None for each in given):
            raise unsupported("nditer", "way to allocate an operand; make it with empty")
        self.operands = tuple(together(given))
        self.shape = st.broadcast_shapes(*(each.shape for each in self.operands))
        self.ndim, self.itersize, self.iterindex = len(self.shape), math.prod(self.shape), 0
        self._arrays = [x if x.shape == self.shape else st.broadcast_to(x, self.shape) for x in self.operands]
        self._is_started, self._has_f_index = False, "f_index" in flags
        # The axes from the quickest to the slowest. The default follows memory, where the operands agree on it.
        self._axes = list(range(self.ndim))[:: 1 if order == "F" else -1]
        if order in ("K", "A"):
            orders = {tuple(sorted(self._axes, key=[*map(abs, x.strides)].__getitem__)) for x in self._unrepeated()}
            self._axes = list(orders.pop()) if len(orders) == 1 else self._axes
        self._backwards = [
            order == "K" and min(steps) < 0 and max(steps) <= 0
            for steps in zip(*(x.strides for x in self._arrays), strict=True)
        ]

    def _unrepeated(self) -> list[Array]:
        return [each for each in self.operands if each.shape == self.shape]

    @property
    def finished(self) -> bool:
        return self.iterindex >= self.itersize

    @property
    def multi_index(self) -> tuple[int, ...]:
        if self.finished:
            raise ValueError("nditer: the iterator is past the end")
        index, rest = [0] * self.ndim, self.iterindex
        for axis in self._axes:
            rest, at = divmod(rest, self.shape[axis])
            index[axis] = self.shape[axis] - 1 - at if self._backwards[axis] else at
        return tuple(index)

    @property
    def index(self) -> int:
        flat = 0
        for at, extent in list(zip(self.multi_index, self.shape, strict=True))[:: -1 if self._has_f_index else 1]:
            flat = flat * extent + at
        return flat

    @property
    def value(self) -> Any:
        index = (*self.multi_index, ...)
        return self._arrays[0][index] if len(self._arrays) == 1 else tuple(each[index] for each in self._arrays)

    def iternext(self) -> bool:
        self.iterindex += 1
        return not self.finished

    def reset(self) -> None:
        self.iterindex, self._is_started = 0, False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        self.iterindex += self._is_started
        self._is_started = True
        if self.finished:
            raise StopIteration
        return self.value

    def __getitem__(self, operand: int) -> Array:
        return self._arrays[operand][(*self.multi_index, ...)]

    def __setitem__(self, operand: int, value: ArrayLike) -> None:
        self[operand][...] = value

    def close(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass
