"""The ways to steer a derivative: stopping it, giving a rule for it, and trading its memory for time."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

from . import _native
from ._native import Array
from ._nests import leaves, leaves_like, outline, position, rebuild, require_function, tree_map

P = ParamSpec("P")
R = TypeVar("R")


def _arrays(nest: Any) -> list[Array]:
    return [leaf for leaf in leaves(nest) if type(leaf) is Array]


def stop_gradient(x: Any, /) -> Any:
    """A copy of an array, or of each array in a nest, through which no derivative passes."""
    return tree_map(lambda leaf: _native._stop_gradient(leaf) if type(leaf) is Array else leaf, x)


def checkpoint(f: Callable[P, R], /) -> Callable[P, R]:
    """A function that does what `f` does, with the same bits in its derivatives. Also a decorator.

    A gradient keeps only the arrays that `f` takes and returns, and computes what lies between them again.
    """
    require_function("checkpoint", f)

    @functools.wraps(f, updated=())
    def checkpointed(*args: P.args, **kwargs: P.kwargs) -> R:
        results: list[R] = []

        def call() -> list[Array]:
            results.append(f(*args, **kwargs))
            return _arrays(results)

        _native._checkpoint(call, _arrays((args, kwargs)))
        return results[0]

    return checkpointed


class custom_vjp:  # noqa: N801
    """A function whose derivative is a rule that `defvjp` gives. Also a decorator.

    The arguments at `nondiff_argnums` get no gradient, and the rule is handed them.
    """

    def __init__(self, f: Callable[..., Any], /, nondiff_argnums: Sequence[int] = ()) -> None:
        require_function("custom_vjp", f)
        functools.update_wrapper(self, f, updated=())
        self._function, self._fixed = f, tuple(nondiff_argnums)
        self._rule: tuple[Callable[..., Any], Callable[..., Any]] | None = None

    def defvjp(self, fwd: Callable[..., tuple[Any, Any]], bwd: Callable[..., Sequence[Any]]) -> None:
        """Give the rule. `fwd(*args)` returns `(result, residuals)`, and runs in the function's place for a derivative.

        `bwd(*nondiff_args, residuals, cotangent)` returns a tuple with a gradient for each other argument, where `None`
        stands for zeros. Under `grad` and `vjp` both may branch on values and use NumPy. Within `vmap` or `scan` they
        are traced, as `bwd` also is for `jvp` and `jacobian`. Those two need it to be linear in the cotangent.
        """
        require_function("defvjp", fwd)
        require_function("defvjp", bwd)
        self._rule = fwd, bwd

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs:
            bound = inspect.signature(self._function).bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        nondiff = sorted({position("custom_vjp: nondiff_argnums", number, len(args)) for number in self._fixed})
        free = [number for number in range(len(args)) if number not in nondiff]
        arguments, shapes = tuple(args[number] for number in free), []

        def forward(arrays: list[Array]) -> tuple[list[Any], Callable[[list[Array]], list[Any]]]:
            if self._rule is None:
                raise TypeError("custom_vjp: the function has no rule; give it one with defvjp")
            (fwd, bwd), each, given = self._rule, iter(arrays), list(args)
            for number in free:
                given[number] = tree_map(lambda leaf: next(each) if type(leaf) is Array else leaf, args[number])
            pair = fwd(*given, **kwargs)
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise TypeError("custom_vjp: the forward function must return a pair (result, residuals)")
            fixed, residuals = [args[number] for number in nondiff], pair[1]
            shape, is_array = outline(pair[0]), tree_map(lambda leaf: type(leaf) is Array, arguments)
            shapes.append(shape)

            def pullback(cotangents: list[Array]) -> list[Any]:
                gradients = bwd(*fixed, residuals, rebuild(shape, iter(cotangents)))
                if not isinstance(gradients, tuple | list):
                    raise TypeError("custom_vjp: the backward function must return a tuple, one for each argument")
                each = leaves_like(
                    "custom_vjp: the gradients must be like the arguments", is_array, gradients, spread=True
                )
                return [gradient for gradient, wanted in zip(each, leaves(is_array), strict=True) if wanted]

            return leaves(pair[0]), pullback

        results = _native._custom_vjp(forward, _arrays(arguments))
        return self._function(*args, **kwargs) if results is None else rebuild(shapes[0], iter(results))
