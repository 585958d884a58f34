"""Seeded random numbers, with the same values on every device, fused or not.

The values are Philox4x32-10 of the seed, the number of the draw and the element's position. They are not NumPy's.
Parameters that are arrays or lists are not checked, since that would wait for the device: where a range of integers is
empty, the result is `low`. The probabilities of `choice` are checked, unless they lie on a GPU.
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


def _key(seed: int | Sequence[int]) -> int:
    """Give the 64 bits that a seed stands for: itself if it fits, or else a hash."""
    given = seed.tolist() if hasattr(seed, "tolist") else seed
    words = [operator.index(word) for word in (given if isinstance(given, Sequence) else [given])]
    if any(word < 0 for word in words):
        raise ValueError("default_rng: a seed cannot be negative")
    if len(words) == 1 and words[0] < 1 << 64:
        return words[0]
    from hashlib import blake2b

    return int.from_bytes(blake2b(",".join(map(hex, words)).encode(), digest_size=8).digest())


def _bound(bound: Any) -> Any:
    """Give a bound of a range in a form from which 1 can be taken: NumPy's `uint8(0) - 1` would be 255."""
    if isinstance(bound, list | tuple):
        return _native.asarray(bound)
    return int(bound) if isinstance(bound, numbers.Integral) and not isinstance(bound, int) else bound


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
        low, high = (0, _bound(low)) if high is None else (_bound(low), _bound(high))
        return self._rng.draw("integers", (low, high if endpoint else high - 1), size, dtype, device)

    def exponential(
        self,
        scale: Any = 1.0,
        size: _Size = None,
        *,
        dtype: object = _native.float64,
        device: Device | str | None = None,
    ) -> Array:
        """Draw exponential values with the mean `scale`."""
        return self._rng.draw("exponential", (scale,), size, dtype, device)

    def gamma(
        self,
        shape: Any,
        scale: Any = 1.0,
        size: _Size = None,
        *,
        dtype: object = _native.float64,
        device: Device | str | None = None,
    ) -> Array:
        """Draw gamma values with the mean `shape * scale`."""
        return self._rng.draw("gamma", (shape, scale), size, dtype, device)

    def choice(
        self,
        a: Any,
        size: _Size = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
        *,
        device: Device | str | None = None,
    ) -> Array:
        """Draw integers below `a`, or an array's slices along an axis, each with its probability in `p`.

        Without `replace` all differ, and come in the order of their drawing, whatever `shuffle` is.
        """
        size = () if size is None else size
        if isinstance(a, numbers.Integral):
            return self._rng.choice(int(a), size, replace, p, device)
        if device is None and isinstance(p, Array) and not isinstance(a, Array):
            device = p.device
        array = _native.asarray(a, device=device)
        if array.ndim == 0:
            return self._rng.choice(operator.index(array), size, replace, p, array.device)
        chosen = self._rng.choice(_native.moveaxis(array, axis, 0).shape[0], size, replace, p, array.device)
        return _native.take(array, chosen, axis, mode="clip")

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


def __dir__() -> list[str]:
    return __all__
