"""The distinct values of an array, in rising order. Every NaN is distinct, and the two zeros are one value."""

from __future__ import annotations

from typing import NamedTuple

from ._native import Array, _unique


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_all(x: object, /) -> UniqueAll:
    """Give the distinct values, where each is first, each element's position among them, and their counts."""
    return UniqueAll(*_unique(x, True, True, True))


def unique_counts(x: object, /) -> UniqueCounts:
    """Give the distinct values and their counts."""
    return UniqueCounts(*_unique(x, False, False, True))


def unique_inverse(x: object, /) -> UniqueInverse:
    """Give the distinct values, and each element's position among them."""
    return UniqueInverse(*_unique(x, False, True, False))


def unique_values(x: object, /) -> Array:
    """Give the distinct values."""
    return _unique(x, False, False, False)[0]
