"""Nests: tuples, lists, dicts and dataclasses, within each other to any depth. `None` is an empty nest."""

from __future__ import annotations

import copy
import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ._native import Array, _leaves, _rebuild


@functools.lru_cache(256)
def _fields(kind: type) -> tuple[str, ...] | None:
    return tuple(field.name for field in dataclasses.fields(kind)) if dataclasses.is_dataclass(kind) else None


def _members(nest: Any) -> Sequence[Any] | None:
    """What a container holds, or `None` for a leaf."""
    if isinstance(nest, (tuple, list)):
        return nest
    if isinstance(nest, dict):
        return list(nest.values())
    if nest is None:
        return ()
    names = _fields(nest.__class__)
    # A field that was never set counts as an empty nest.
    return None if names is None else [getattr(nest, name, None) for name in names]


def _keys(container: Any) -> Sequence[Any]:
    """What tells the members apart."""
    if isinstance(container, (tuple, list)):
        return range(len(container))
    return list(container) if isinstance(container, dict) else _fields(container.__class__) or ()


def _like(container: Any, members: list[Any]) -> Any:
    """A container of the same kind, with other members."""
    kind = type(container)
    if isinstance(container, (tuple, list)):
        return getattr(kind, "_make", kind)(members)
    # A copy keeps a `defaultdict`'s factory, and does not run a dataclass's `__post_init__` on gradients.
    nest = copy.copy(container)
    store: Any = kind.__setitem__ if isinstance(container, dict) else object.__setattr__
    for key, member in zip(_keys(container), members, strict=True):
        store(nest, key, member)
    return nest


#: `leaves(nest)` gives the leaves, in order.
leaves: Callable[[Any], list[Any]] = functools.partial(_leaves, _members)
#: `rebuild(model, new)` gives a nest like `model`, with the next items of `new` as its leaves.
rebuild: Callable[[Any, Iterator[Any]], Any] = functools.partial(_rebuild, _members, _like)


def leaves_like(name: str, model: Any, nest: Any, *, spread: bool = False, path: tuple[Any, ...] = ()) -> list[Any]:
    """What `nest` has in the place of each leaf of `model`, with dicts matched by key. `name` starts any error.

    With `spread`, a leaf or a `None` in `nest` stands for all that `model` has below it.
    """
    members, others = _members(model), _members(nest)
    if spread and (others is None or nest is None):
        return [nest] * len(leaves(model))
    if members is None and others is None:
        return [nest]
    if isinstance(model, dict) and isinstance(nest, dict):
        others = [nest[key] for key in model] if model.keys() == nest.keys() else None
    elif type(model) is not type(nest) and not (isinstance(model, (tuple, list)) and isinstance(nest, (tuple, list))):
        others = None
    if members is None or others is None or len(members) != len(others):
        where = "".join(f"[{_keys(container)[number]!r}]" for container, number in path)
        raise ValueError(f"{name}: expected {_describe(model)}{where and ' at '}{where}, but found {_describe(nest)}")
    found = []
    for number, other in enumerate(others):
        if type(other) is Array is type(members[number]):
            found.append(other)
        else:
            found += leaves_like(name, members[number], other, spread=spread, path=(*path, (model, number)))
    return found


def _describe(nest: Any) -> str:
    kind = type(nest).__name__
    if nest is None or _members(nest) is None:
        return "None" if nest is None else "a single value"
    return f"a {kind} of {len(nest)}" if isinstance(nest, (tuple, list)) else f"a {kind} with {list(_keys(nest))}"


def outline(nest: Any) -> Any:
    """The nest with the class `Array` in place of each leaf. It keeps no array alive."""
    return rebuild(nest, itertools.repeat(Array))


def tree_map(function: Callable[..., Any], nest: Any, /, *others: Any) -> Any:
    """A nest like `nest`, whose leaves are `function` of the leaves at that place in it and in each of the others.

    A nest is tuples, lists, dicts and dataclasses within each other. `None` stays, and anything else is a leaf.
    """
    columns = [leaves(nest), *(leaves_like("tree_map", nest, other) for other in others)]
    # A list, since a `StopIteration` from the function must not look like the end of the leaves.
    return rebuild(nest, iter([function(*row) for row in zip(*columns, strict=True)]))


def require_function(name: str, function: object) -> None:
    """Refuse, for the transform `name`, what cannot be called."""
    if not callable(function):
        raise TypeError(f"{name}: a {type(function).__name__} is not a function")


def position(name: str, number: Any, count: int) -> int:
    """Which of `count` positional arguments `number` is, from the end if negative. `name` starts any error."""
    if type(number) is int and 0 <= number < count:
        return number
    if not hasattr(number, "__index__"):
        raise TypeError(f"{name} has a {type(number).__name__} where it needs an integer")
    if not -count <= operator.index(number) < count:
        raise TypeError(f"{name} names argument {number}, but the call has {count} positional arguments")
    return operator.index(number) % count
