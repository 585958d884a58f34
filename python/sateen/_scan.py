"""Loops that run with no Python between their steps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, SupportsIndex

from . import _native
from ._nests import leaves, leaves_like, rebuild, require_function, tree_map

_NUMBERS = (bool, int, float, complex)
_KEEP_NEST = "scan: the step must keep the carry's nest"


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
    require_function("scan", f)
    first = leaves(init)
    if any(type(leaf) in _NUMBERS for leaf in first):
        first = _as_arrays(f, init, xs)
    traced: list[Any] = []

    def step(arguments: list[_native.Array]) -> list[Any]:
        each = iter(arguments)
        carry, y = _pair(f(rebuild(init, each), rebuild(xs, each)))
        traced.append(y)
        rows = leaves(y) if y is traced[0] else leaves_like("scan: y differed between two traces", traced[0], y)
        return leaves_like(_KEEP_NEST, init, carry) + rows

    results = iter(_native._scan(step, first + leaves(xs), len(first), length, bool(reverse)))
    return rebuild(init, results), rebuild(traced[0], results)


def _pair(result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError("scan: the step must return a pair (carry, y), in which y may be None")
    return result[0], result[1]


def _as_arrays(f: Callable[[Any, Any], tuple[Any, Any]], init: Any, xs: Any) -> list[Any]:
    """The leaves of `init`, with each Python number as an array like the one that the steps make of it.

    With `(a, b) = (b, a + x)`, one step leaves `a` a number, and only the second tells what it becomes.
    """
    first = leaves(init)
    numbers = [place for place, leaf in enumerate(first) if type(leaf) in _NUMBERS]
    no_rows = tree_map(lambda rows: rows[:0] if getattr(rows, "ndim", isinstance(rows, range)) else rows, xs)

    def probe(arrays: list[Any], x: Any) -> tuple[list[Any], list[Any]]:
        each = iter(arrays)
        carry = [leaf if place in numbers else next(each) for place, leaf in enumerate(first)]
        waiting = numbers
        while True:
            after = leaves_like(_KEEP_NEST, init, _pair(f(rebuild(init, iter(carry)), x))[0])
            still = [place for place in waiting if type(after[place]) in _NUMBERS]
            for place in waiting:
                carry[place] = after[place]
            if not still or still == waiting:
                return arrays, [carry[place] for place in numbers]
            waiting = still

    _, likes = scan(probe, [leaf for leaf in first if type(leaf) not in _NUMBERS], no_rows, 0)
    for place, like in zip(numbers, likes, strict=True):
        dtype = _native.result_type(like, first[place])
        first[place] = _native.full(like.shape[1:], first[place], dtype=dtype, device=like.device)
    return first


scan.__module__ = "sateen"
