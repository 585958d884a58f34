"""Functions of one row, applied to all rows at once."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, SupportsIndex

from . import _native
from ._nests import leaves, leaves_like, outline, rebuild, require_function


def vmap(f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """The function that applies `f` to each row of its arguments and stacks the results, with a loop's bits and draws.

    `in_axes` is the axis that has the rows, or `None` for an argument that all rows share. It is one for all, or a
    tuple with one for each positional argument, which may be a nest in its turn. Keyword arguments have their rows
    first. `out_axes` likewise says where the results get theirs.

    `f` is traced: it is called once, on arrays that have no values. It cannot branch on them, select by a mask, or
    write to an array that it did not make. What it takes from the host, such as a NumPy draw, all rows share.
    """
    require_function("vmap", f)

    @functools.wraps(f, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        given, traced = leaves((args, kwargs)), []
        axes = leaves_like("vmap: in_axes must fit the arguments", args, in_axes, spread=True)
        axes += [0] * (len(given) - len(axes))

        def one(rows: list[_native.Array]) -> tuple[list[Any], list[bool]]:
            each = iter(rows)
            row = [leaf if axis is None else next(each) for leaf, axis in zip(given, axes, strict=True)]
            positional, keywords = rebuild((args, kwargs), iter(row))
            # What all rows share is passed as the very object, not as a nest that was built again.
            if isinstance(in_axes, tuple | list):
                positional = [a if axis is None else b for a, b, axis in zip(args, positional, in_axes, strict=True)]
            result = f(*positional, **keywords)
            places = leaves_like("vmap: out_axes must fit the result", result, out_axes, spread=True)
            traced.extend([outline(result), places])
            return leaves(result), [place is not None for place in places]

        rows = [_moved("in_axes", leaf, axis, 0) for leaf, axis in zip(given, axes, strict=True) if axis is not None]
        results = _native._vmap(one, rows)
        shape, places = traced
        placed = [_moved("out_axes", y, 0, place or 0) for y, place in zip(results, places, strict=True)]
        return rebuild(shape, iter(placed))

    return mapped


def _moved(name: str, array: Any, source: Any, destination: Any) -> Any:
    """The array with an axis moved. One end is 0, and the argument `name` gave the other."""
    if source == destination == 0:
        return array
    array, axis = _native.asarray(array), source or destination
    if not isinstance(axis, SupportsIndex):
        raise TypeError(f"vmap: {name} has a {type(axis).__name__} where it needs an integer or None")
    if not -array.ndim <= int(axis) < array.ndim:
        raise IndexError(f"vmap: {name} names axis {axis} of an array of shape {array.shape}")
    return _native.moveaxis(array, source, destination)
