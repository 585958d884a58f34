"""Finds the arrays and numbers that a function reads besides its arguments.

A trace holds on to the objects that it met. If a variable or an attribute is later bound to another, the trace is
stale, and the function is traced again.
"""

from __future__ import annotations

import functools
import numbers
import types
from collections.abc import Iterator
from typing import Any

from . import _native
from ._numbers import Number

#: The most objects that are looked at for one trace.
_LIMIT = 10_000

#: The most items of a list whose numbers are watched.
_SHORT = 64

#: A container, a key in it (None for a closure's cell), and what is there.
Place = tuple[Any, Any, Any]

_MISSING = object()


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _read(container: Any, key: Any) -> Any:
    try:
        return container.cell_contents if key is None else container[key]
    except (LookupError, ValueError):
        return _MISSING


def _is_array(value: object) -> bool:
    return hasattr(type(value), "__dlpack__")


def _is_traced(value: object) -> bool:
    return type(value) is Number or _native._is_traced(value)


def refuse_hidden(returned: list[object]) -> None:
    """Refuse results that hold traced values where a call could not replace them."""
    for result in returned:
        attributes = getattr(result, "__dict__", {})
        if any(map(_is_traced, (result if isinstance(result, dict) else attributes).values())):
            raise TypeError(f"fuse: cannot return arrays in a {type(result).__name__}; use a tuple, list or plain dict")


class Watch:
    """The places that a function may read, found before it is traced."""

    def __init__(self, function: object, arguments: list[object]) -> None:
        self._places: list[Place] = []
        self._variables: set[int] = set()
        self._waiting = [function, *arguments]
        names: set[str] = set()
        seen: set[int] = set()
        # Each instance with its attributes that were looked at, as functions that are met later may name more.
        instances: list[tuple[object, set[str]]] = []
        while self._waiting and len(seen) < _LIMIT:
            value = self._waiting.pop()
            if id(value) not in seen:
                seen.add(id(value))
                if not self._look_into(value, names) and not isinstance(value, type | types.ModuleType):
                    instances.append((value, set()))
            if not self._waiting:
                for instance, done in instances:
                    self._look_at_attributes(instance, (names | {"__call__"}) - done)
                    done.update(names, {"__call__"})

    def _note(self, container: Any, key: Any, *, number_too: bool = True, variable: bool = False) -> None:
        value = _read(container, key)
        is_number = isinstance(value, numbers.Number)
        if value is _MISSING or (is_number and not number_too):
            return
        if variable:
            self._variables.add(len(self._places))
        self._places.append((container, key, value))
        if not is_number and not _is_array(value):
            self._waiting.append(value)

    def _look_into(self, value: object, names: set[str]) -> bool:
        """Follow a function or a container, and tell whether it was one."""
        if isinstance(value, types.FunctionType):
            if (value.__module__ or "").partition(".")[0] not in ("sateen", "numpy"):
                used = set(_names(value.__code__))
                names |= used
                for name in used & value.__globals__.keys():
                    self._note(value.__globals__, name, variable=True)
                for cell in value.__closure__ or ():
                    self._note(cell, None, variable=True)
        elif isinstance(value, types.MethodType):
            self._waiting += [value.__func__, value.__self__]
        elif isinstance(value, functools.partial):
            self._waiting += [value.func, value.args, value.keywords]
        elif isinstance(value, _native._Fused):
            self._waiting.append(vars(value)["__wrapped__"])
        elif type(value) is tuple:
            self._waiting += value[:_LIMIT]
        elif type(value) is list:
            for position in range(min(len(value), _LIMIT)):
                self._note(value, position, number_too=len(value) <= _SHORT, variable=True)
        elif type(value) is dict:
            for key in [key for key in value if key is not None][:_LIMIT]:
                self._note(value, key)
        else:
            return isinstance(value, str | bytes | numbers.Number | None) or _is_array(value)
        return True

    def _look_at_attributes(self, instance: object, names: set[str]) -> None:
        attributes = getattr(instance, "__dict__", None)
        for name in names:
            if type(attributes) is dict and name in attributes:
                self._note(attributes, name)
            member = getattr(type(instance), name, None)
            if isinstance(member, types.FunctionType | _native._Fused | property):
                self._waiting.append(member.fget if isinstance(member, property) else member)

    def finish(self) -> list[Place]:
        """Give the places whose objects the trace depends on, and refuse a traced value that was left in one."""
        guards, escaped = [], False
        for number, (container, key, old) in enumerate(self._places):
            new = _read(container, key)
            if _is_traced(new):
                escaped = True
                if key is None:
                    container.cell_contents = old
                else:
                    container[key] = old
            elif new is old or number not in self._variables:
                guards.append((container, key, old))
        if escaped:
            raise ValueError(
                "fuse: the function stored a traced value in a variable outside it; "
                "write into the old array with `[...] =`, or return the new one"
            )
        return [guard for guard in guards if not isinstance(guard[2], types.ModuleType | type)]
