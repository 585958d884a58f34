"""The largest or smallest elements along an axis."""

from __future__ import annotations

from typing import Literal, NamedTuple, SupportsIndex

from ._native import Array, _top_k


class TopK(NamedTuple):
    values: Array
    indices: Array


def top_k(
    x: object, /, k: SupportsIndex, *, axis: SupportsIndex = -1, mode: Literal["largest", "smallest"] = "largest"
) -> TopK:
    """Give the first `k` elements of a sort along an axis, and their positions.

    NaNs are greatest, and the first of equals comes first.
    """
    return TopK(*_top_k(x, k, axis, mode))
