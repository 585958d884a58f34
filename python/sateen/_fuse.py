"""Fused functions."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar

from . import _native

P = ParamSpec("P")
R = TypeVar("R")


class Fused(_native._Fused, Generic[P, R]):
    """A function that runs as few kernels as possible: see `fuse`."""

    __wrapped__: Callable[P, R]

    def __init__(self, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function)

    if TYPE_CHECKING:

        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else _BoundFused(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        function = self.__wrapped__
        name = getattr(function, "__qualname__", "")
        # A decorated function's name leads to this object, so pickle needs the way on from there.
        module: object = sys.modules.get(getattr(function, "__module__", ""))
        if functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module) is self:
            function.__qualname__ = f"{name}.__wrapped__"
        return fuse, (function,)

    def __repr__(self) -> str:
        return f"fuse({self.__wrapped__!r})"


class _BoundFused(functools.partial[Any]):
    """A fused method with its instance."""

    def explain(self, *args: object, **kwargs: object) -> str:
        assert isinstance(self.func, Fused)
        return self.func.explain(*self.args, *args, **kwargs)


def fuse(function: Callable[P, R], /) -> Fused[P, R]:
    """Make a function run as few kernels as possible, and otherwise do just what it does. Also a decorator.

    The function runs at every call. Its operations on arrays are deferred, and run together when it returns or
    raises, or as soon as a value is needed, as for a branch. The arrays that are still referred to then are computed,
    and the others never take memory. `explain(*args)` calls it, and shows the kernels.
    """
    if not callable(function):
        raise TypeError(f"fuse: a {type(function).__name__} is not a function")
    return Fused(function)


# Pickles and signatures show the public names.
Fused.__module__ = fuse.__module__ = "sateen"
