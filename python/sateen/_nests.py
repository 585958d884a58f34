"""Nests: tuples, lists, dicts and dataclasses, within each other to any depth. `None` is an empty nest."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ._native import Array


def _parts(nest: Any) -> tuple[Sequence[Any], Sequence[Any]] | None:
    """The keys and the members of a container, or `None` for a leaf."""
    if type(nest) is Array:
        return None
    if isinstance(nest, tuple | list):
        return range(len(nest)), nest
    if isinstance(nest, dict):
        return list(nest), list(nest.values())
    if nest is None:
        return (), ()
    if dataclasses.is_dataclass(nest) and not isinstance(nest, type):
        names = [field.name for field in dataclasses.fields(nest) if hasattr(nest, field.name)]
        return names, [getattr(nest, name) for name in names]
    return None


def leaves(nest: Any) -> list[Any]:
    """The leaves, in order."""
    parts = _parts(nest)
    if parts is None:
        return [nest]
    found = []
    for member in parts[1]:
        if type(member) is Array:
            found.append(member)
        else:
            found += leaves(member)
    return found


def leaves_like(name: str, model: Any, nest: Any, *, spread: bool = False, where: str = "") -> list[Any]:
    """What `nest` has in the place of each leaf of `model`, with dicts matched by key. `name` starts an error's message.

    With `spread`, a leaf or a `None` in `nest` stands for all that `model` has below it.
    """
    parts, others = _parts(model), _parts(nest)
    if spread and (others is None or nest is None):
        return [nest] * len(leaves(model))
    if parts is None and others is None:
        return [nest]
    is_alike = type(model) is type(nest) or any(isinstance(model, kind) and isinstance(nest, kind) for kind in _KINDS)
    if parts is None or others is None or not is_alike or set(parts[0]) != set(others[0]):
        raise ValueError(f"{name}: expected {_describe(model)}{where and ' at '}{where}, but found {_describe(nest)}")
    members = dict(zip(*others, strict=True))
    return [
        leaf
        for key, member in zip(*parts, strict=True)
        for leaf in leaves_like(name, member, members[key], spread=spread, where=f"{where}[{key!r}]")
    ]


#: Containers of one kind match each other.
_KINDS = ((tuple, list), dict)


def _describe(nest: Any) -> str:
    parts, kind = _parts(nest), type(nest).__name__
    if nest is None or parts is None:
        return "None" if nest is None else f"a single {kind}"
    return f"a {kind} of {len(nest)}" if isinstance(nest, tuple | list) else f"a {kind} with {list(parts[0])}"


def rebuild(model: Any, new: Iterator[Any]) -> Any:
    """A nest like `model`, with the next items of `new` as its leaves."""
    parts = _parts(model)
    if parts is None:
        return next(new)
    members = [rebuild(member, new) for member in parts[1]]
    if isinstance(model, tuple | list):
        return getattr(type(model), "_make", type(model))(members)
    # A copy keeps a `defaultdict`'s factory, and does not run a dataclass's `__post_init__` on gradients.
    nest = copy.copy(model)
    store: Any = type(nest).__setitem__ if isinstance(nest, dict) else object.__setattr__
    for key, member in zip(parts[0], members, strict=True):
        store(nest, key, member)
    return nest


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
