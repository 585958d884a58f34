"""Derivatives of functions whose arguments and results are nests of arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from . import _native
from ._native import Array
from ._nests import leaves, leaves_like, outline, position, rebuild, require_function

Function = Callable[..., Any]


class _Call:
    """One call of `f`, of which derivatives by the arguments at `argnums` can be asked. Make it in a fused call."""

    def __init__(
        self,
        name: str,
        f: Function,
        argnums: Any,
        has_aux: bool,
        args: Sequence[Any],
        kwargs: dict[str, Any],
    ) -> None:
        self.is_single = not isinstance(argnums, (tuple, list, range))
        numbers = [
            position(f"{name}: argnums", number, len(args)) for number in ([argnums] if self.is_single else argnums)
        ]
        if len(set(numbers)) < len(numbers):
            raise ValueError(f"{name}: argnums={argnums!r} names an argument twice")
        chosen = tuple([args[number] for number in numbers])
        self.arguments, self.aux = outline(chosen), None

        def flat(arrays: list[Array]) -> list[Any]:
            given = list(args)
            for number, argument in zip(numbers, rebuild(self.arguments, iter(arrays)), strict=True):
                given[number] = argument
            result, aux = f(*given, **kwargs), None
            if has_aux:
                if not isinstance(result, tuple | list) or len(result) != 2:
                    raise TypeError(f"{name}: with has_aux=True the function must return a pair (result, aux)")
                result, aux = result
            if type(result) is not Array and name.endswith("grad") and outline(result) is not Array:
                hint = "" if has_aux else "; has_aux=True lets it return (number, aux)"
                raise TypeError(f"{name}: the function must return one number, not a {type(result).__name__}{hint}")
            # Arrays that were kept would be computed on their own, beside the derivative that computes them too.
            self.result = outline(result)
            if aux is None:
                return leaves(result)
            self.aux = _without_arrays(aux)
            return leaves(result) + [leaf for leaf in leaves(aux) if type(leaf) is Array]

        self.native = _native._Linearized(name, flat, leaves(chosen))

    def results(self, arrays: list[Array]) -> tuple[Any, Any]:
        """The function's result and its aux."""
        each = iter(arrays)
        result = rebuild(self.result, each)
        if self.aux is None:
            return result, None
        return result, rebuild(self.aux, iter([next(each) if leaf is Array else leaf for leaf in leaves(self.aux)]))

    def gradients(self, arrays: Any) -> Any:
        """The next of `arrays`, as a nest like each argument."""
        gradients = rebuild(self.arguments, iter(arrays))
        return gradients[0] if self.is_single else gradients


def _without_arrays(nest: Any) -> Any:
    return rebuild(nest, iter([Array if type(leaf) is Array else leaf for leaf in leaves(nest)]))


def _derivative(name: str, f: Function, body: Function) -> Function:
    """`body` as a function named after `f`. Its operations are deferred, so that only what it returns is computed."""
    require_function(name, f)
    fused = _native._Fused(body)

    @functools.wraps(f, updated=())
    def derivative(*args: Any, **kwargs: Any) -> Any:
        return fused(args, kwargs)

    return derivative


def grad(f: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False) -> Function:
    """The function that gives the gradient of `f`, which returns one real number, by the arguments at `argnums`.

    Each of those is a nest of float arrays, and its gradient is a nest like it. For a complex `z`, `z - rate * grad`
    descends. With `has_aux`, `f` returns `(number, aux)`, and the result is `(gradient, aux)`.

    `f` runs at every call, on copies of those arguments, and may branch on values. A value that carries a gradient
    cannot become a Python number or a NumPy array: pass it through `stop_gradient` first.
    """

    def body(args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        call = _Call("grad", f, argnums, has_aux, args, kwargs)
        results, gradients = call.native.gradient()
        return (call.gradients(gradients), call.results(results)[1]) if has_aux else call.gradients(gradients)

    return _derivative("grad", f, body)


def value_and_grad(f: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False) -> Function:
    """As `grad`, but the function gives `(f(...), gradient)`, which share their work."""

    def body(args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        call = _Call("value_and_grad", f, argnums, has_aux, args, kwargs)
        results, gradients = call.native.gradient()
        both = call.results(results)
        return both if has_aux else both[0], call.gradients(gradients)

    return _derivative("value_and_grad", f, body)


def vjp(f: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`(f(*primals), pullback)`, and with `has_aux` the aux too.

    `pullback` takes a cotangent like the result, and gives a tuple with a cotangent like each primal. It keeps copies
    of the arrays that `f` read, and computes from those again at each call.
    """

    def body(args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        call = _Call("vjp", f, range(len(args)), has_aux, args, kwargs)
        result, aux = call.results(call.native.results())

        def pullback(cotangent: Any) -> Any:
            given = leaves_like("vjp: the cotangent must be a nest like the result", call.result, cotangent)
            return call.gradients(_native._Fused(call.native.pull_back)(given))

        return (result, pullback, aux) if has_aux else (result, pullback)

    return tuple(_derivative("vjp", f, body)(*primals))


def jvp(f: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False) -> tuple[Any, ...]:
    """`f(*primals)` and its derivative along `tangents`, which are like the primals; and with `has_aux` the aux too."""
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp: the primals and the tangents must each be a tuple or a list, with one for each argument")
    given = leaves_like("jvp: the tangents must be a nest like the primals", primals, tangents)

    def body(args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        call = _Call("jvp", f, range(len(args)), has_aux, args, kwargs)
        results, pushed = call.native.push_forward(given)
        (result, aux), tangent = call.results(results), rebuild(call.result, iter(pushed))
        return (result, tangent, aux) if has_aux else (result, tangent)

    return tuple(_derivative("jvp", f, body)(*primals))


def jacobian(
    f: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """The function that gives each derivative of `f`: for each array in its result, a nest like the arguments.

    Each array there has the axes of the result, and then those of the argument. A complex function of a complex
    argument must be said to be `holomorphic`.
    """

    def body(args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        call = _Call("jacobian", f, argnums, has_aux, args, kwargs)
        count = len(leaves(call.result))
        results, blocks = call.native.jacobian(count, bool(holomorphic))
        each = iter(blocks)
        nest = rebuild(call.result, iter([call.gradients(each) for _ in range(count)]))
        return (nest, call.results(results)[1]) if has_aux else nest

    return _derivative("jacobian", f, body)


def hessian(
    f: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """The function that gives each second derivative of `f`: the `jacobian` of its `jacobian`."""
    require_function("hessian", f)
    return jacobian(jacobian(f, argnums, has_aux, holomorphic), argnums, has_aux, holomorphic)
