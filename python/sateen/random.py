"""Seeded random numbers, with the same values on every device, fused or not.

The values are Philox4x32-10 of the seed, the number of the draw and the element's position. They are not NumPy's.
Parameters that are arrays or lists are not checked, since that would wait for the device: where a range of integers is
empty, the result is `low`.
"""

from __future__ import annotations

import numbers
import operator
import os
from collections.abc import Sequence
from typing import Any

from . import _native
from ._native import Array, Device

__all__ = ["Generator", "default_rng"]

_Size = int | Sequence[int] | None


def _require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _key(seed: int | Sequence[int]) -> int:
    """Give the 64 bits that a seed stands for: itself if it fits, or else a hash."""
    given = seed.tolist() if hasattr(seed, "tolist") else seed
    words = [operator.index(word) for word in (given if isinstance(given, Sequence) else [given])]
    _require(all(word >= 0 for word in words), "default_rng: a seed cannot be negative")
    if len(words) == 1 and words[0] < 1 << 64:
        return words[0]
    from hashlib import blake2b

    return int.from_bytes(blake2b(",".join(map(hex, words)).encode(), digest_size=8).digest())


def _operand(parameter: Any) -> Any:
    return _native.asarray(parameter) if isinstance(parameter, list | tuple) else parameter


class Generator:
    """A seed and a count of draws. Make one with `default_rng`; pickle or copy it to save its state."""

    __slots__ = ("_rng",)

    def __init__(self, seed: int | Sequence[int] | None = None) -> None:
        self._rng = _native._Rng(int.from_bytes(os.urandom(8)) if seed is None else _key(seed))

    def uniform(
        self,
        low: Any = 0.0,
        high: Any = 1.0,
        size: _Size = None,
        *,
        dtype: object = _native.float64,
        device: Device | str | None = None,
    ) -> Array:
        """Draw values from `low` up to but not including `high`."""
        low, high = _operand(low), _operand(high)
        if isinstance(low, int | float) and isinstance(high, int | float):
            _require(abs(high - low) < float("inf"), "uniform: the range is not finite")
        return self._rng.draw("uniform", (low, high), size, dtype, device)

    def random(
        self, size: _Size = None, dtype: object = _native.float64, *, device: Device | str | None = None
    ) -> Array:
        """Draw values from 0 up to but not including 1."""
        return self._rng.draw("uniform", (0.0, 1.0), size, dtype, device)

    def normal(
        self,
        loc: Any = 0.0,
        scale: Any = 1.0,
        size: _Size = None,
        *,
        dtype: object = _native.float64,
        device: Device | str | None = None,
    ) -> Array:
        """Draw normal values with the mean `loc` and the standard deviation `scale`."""
        if isinstance(scale, int | float):
            _require(not scale < 0, "normal: the scale is negative")
        return self._rng.draw("normal", (loc, scale), size, dtype, device)

    def standard_normal(
        self, size: _Size = None, dtype: object = _native.float64, *, device: Device | str | None = None
    ) -> Array:
        """Draw normal values with mean 0 and standard deviation 1."""
        return self._rng.draw("normal", (0.0, 1.0), size, dtype, device)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: _Size = None,
        dtype: object = _native.int64,
        endpoint: bool = False,
        *,
        device: Device | str | None = None,
    ) -> Array:
        """Draw integers from `low` up to `high`, which only `endpoint` includes. One bound alone is `high`."""
        low, high = (0, _operand(low)) if high is None else (_operand(low), _operand(high))
        last = high if endpoint else high - 1
        if isinstance(low, numbers.Real) and isinstance(high, numbers.Real):
            _require(not (high < low if endpoint else high <= low), "integers: the range is empty")
        return self._rng.draw("integers", (low, last), size, dtype, device)

    def permutation(self, x: Any, axis: int = 0, *, device: Device | str | None = None) -> Array:
        """Give the integers below `x` in a random order, or an array's slices along an axis."""
        if isinstance(x, numbers.Integral):
            return self._rng.permutation(int(x), device)
        array = _native.asarray(x, device=device)
        if array.ndim == 0:
            return self._rng.permutation(operator.index(array), array.device)
        order = self._rng.permutation(_native.moveaxis(array, axis, 0).shape[0], array.device)
        return _native.take(array, order, axis, mode="clip")

    def shuffle(self, x: Array, axis: int = 0) -> None:
        """Put an array's slices along an axis in a random order, in place."""
        if isinstance(x, Sequence):
            raise TypeError(f"shuffle: takes an array, not a {type(x).__name__}; use permutation")
        x[...] = self.permutation(x, axis)

    def split(self) -> Generator:
        """Give an independent generator, whose seed is this one's next draw."""
        child = Generator(0)
        child._rng = self._rng.split()
        return child

    def spawn(self, n_children: int) -> list[Generator]:
        """Give several independent generators."""
        return [self.split() for _ in range(n_children)]

    def __getstate__(self) -> bytes:
        return self._rng.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._rng = _native._Rng.from_bytes(state)

    def __reduce__(self) -> tuple[Any, ...]:
        return Generator, (0,), self.__getstate__()


def default_rng(seed: int | Sequence[int] | Generator | None = None) -> Generator:
    """Make a generator from a seed, or from the system's entropy. A generator is given back as it is."""
    return seed if isinstance(seed, Generator) else Generator(seed)
