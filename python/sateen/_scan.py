"""Loops that run with no Python between their steps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, SupportsIndex

from . import _native
from ._nests import leaves, leaves_like, rebuild, tree_map

_NUMBERS = (bool, int, float, complex)


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: SupportsIndex | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` for each row `x` of `xs`, from `carry = init`. Give the last carry, and `y` stacked.

    The result has the bits and the draws of that Python loop. `init`, `xs` and `y` are nests of arrays, and the last
    two may be `None`. With no `xs`, `length` gives the number of steps. With `reverse`, the last row comes first, and
    each `y` lies in its own row. The carry keeps its nest, shapes and dtypes from step to step.

    `f` is traced: it is called twice, on arrays that have no values, and must do the same both times. It cannot branch
    on values, write to an array that it captures, or index by an array without a `mode`.
    """
    if not callable(f):
        raise TypeError(f"scan: a {type(f).__name__} is not a function")
    first = leaves(init)
    if any(type(leaf) in _NUMBERS for leaf in first):
        first = _as_arrays(f, init, xs)
    traced: list[Any] = []

    def step(arguments: list[_native.Array]) -> list[Any]:
        each = iter(arguments)
        carry, y = _pair(f(rebuild(init, each), rebuild(xs, each)))
        traced.append(y)
        rows = leaves(y) if y is traced[0] else leaves_like("scan: y differed between two traces", traced[0], y)
        return leaves_like("scan: the step must keep the carry's nest", init, carry) + rows

    results = iter(_native._scan(step, first + leaves(xs), len(first), length, bool(reverse)))
    return rebuild(init, results), rebuild(traced[0], results)


def _pair(result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError("scan: the step must return a pair (carry, y), in which y may be None")
    return result[0], result[1]


def _as_arrays(f: Callable[[Any, Any], tuple[Any, Any]], init: Any, xs: Any) -> list[Any]:
    """The leaves of `init`, with each Python number as an array like the one that a step makes of it."""

    def probe(arrays: list[Any], x: Any) -> tuple[list[Any], list[Any]]:
        each = iter(arrays)
        carry, _ = _pair(f(tree_map(lambda leaf: leaf if type(leaf) in _NUMBERS else next(each), init), x))
        return arrays, leaves_like("scan: the step must keep the carry's nest", init, carry)

    first = leaves(init)
    no_rows = tree_map(lambda rows: rows[:0] if getattr(rows, "ndim", 0) else rows, xs)
    _, likes = scan(probe, [leaf for leaf in first if type(leaf) not in _NUMBERS], no_rows, 0)
    return [
        _native.full(like.shape[1:], leaf, dtype=_native.result_type(like, leaf), device=like.device)
        if type(leaf) in _NUMBERS
        else leaf
        for leaf, like in zip(first, likes, strict=True)
    ]


scan.__module__ = "sateen"
