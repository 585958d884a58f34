"""NumPy's dispatch protocols, through which NumPy's functions, and so Dask, compute on arrays with Sateen's kernels.

A call goes to the function of the same name in `sateen.numpy`. One that has no such function, or an argument that it
does not take, runs in NumPy, on the host, and gives NumPy's arrays: a result that is Sateen's has Sateen's bits.
NumPy is imported only within the protocols' methods, whose caller it is.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import _native as st
from ._native import Array
from .linalg import LinAlgError

Function = Callable[..., Any]

#: The modules of NumPy that `sateen.numpy` has, by what their functions give as their `__module__`.
_MODULES = {name: f"sateen.{name}" for name in ("numpy", "numpy.fft", "numpy.linalg", "numpy.lib.stride_tricks")}

#: The functions that write files or text, for which NumPy's own settings and formats hold.
_LEFT_TO_NUMPY = frozenset(("array2string", "array_str", "save", "savetxt", "savez", "savez_compressed"))

#: NumPy's functions that dispatch on `like=`, whose array gives only the device.
_MAKERS = frozenset(("arange", "array", "asanyarray", "asarray", "empty", "eye", "full", "ones", "zeros"))

#: Python's operators, by the names of Sateen's functions.
_OPERATORS: dict[str, Function] = {
    **{"add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv},
    **{"floor_divide": operator.floordiv, "remainder": operator.mod, "pow": operator.pow, "matmul": operator.matmul},
    **{"bitwise_and": operator.and_, "bitwise_or": operator.or_, "bitwise_xor": operator.xor},
    **{"bitwise_left_shift": operator.lshift, "bitwise_right_shift": operator.rshift},
    **{"equal": operator.eq, "not_equal": operator.ne, "less": operator.lt, "less_equal": operator.le},
    **{"greater": operator.gt, "greater_equal": operator.ge},
}

#: What Sateen raises for an argument that NumPy may yet take: text, `None`, a time, or truth values as indices. Nothing
#: has been written then, so the call can start again in NumPy.
_REFUSALS = (TypeError, IndexError)


@functools.cache
def _counterpart(module: str, name: str) -> Function | None:
    """Find the function of `sateen.numpy` that has the name of one of NumPy's."""
    is_ours = module in _MODULES and name not in _LEFT_TO_NUMPY and name not in _MAKERS
    return getattr(importlib.import_module(_MODULES[module]), name, None) if is_ours else None


@functools.cache
def _place_of_out(function: Function) -> int | None:
    """Find where a function takes `out` among its positional arguments."""
    parameters = inspect.signature(function).parameters.values()
    return next(
        (at for at, each in enumerate(parameters) if (each.name, each.kind) == ("out", each.POSITIONAL_OR_KEYWORD)),
        None,
    )


def _leaves(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from _leaves(value)
        else:
            yield value


def _has_dtype(dtype: object) -> bool:
    try:
        st.DType(dtype)
    except TypeError:
        return False
    return True


def _can_take(operands: Iterable[Any], options: dict[str, Any]) -> bool:
    """Tell whether Sateen owns the destination, and no operand is of a subclass of NumPy's array.

    Such a one, as a masked array or a matrix, means more than its elements.
    """
    import numpy as np

    return isinstance(options.get("out"), Array | None) and all(
        type(each) in (np.ndarray, np.memmap) for each in _leaves(operands) if isinstance(each, np.ndarray)
    )


def _on_host(value: Any) -> Any:
    """Put NumPy's arrays in the place of Sateen's. The copy of one on a GPU is read-only, as a write would be lost."""
    import numpy as np

    if type(value) in (list, tuple):
        return type(value)(map(_on_host, value))
    if type(value) is dict:
        return {key: _on_host(each) for key, each in value.items()}
    if not isinstance(value, Array):
        return value
    host = np.asarray(value)
    if value.device != st.Device("cpu"):
        host.flags.writeable = False
    return host


def operate(name: str, a: Any, b: Any) -> Any:
    """Apply an operator in NumPy, for an operand such as a masked array, a time, a data frame or a sparse matrix."""
    return _OPERATORS[name](_on_host(a), _on_host(b))


#: For a ufunc and the classes of its operands, the core's function that an earlier call has found to take them.
_KNOWN: dict[tuple[Any, ...], Function] = {}


def _array_ufunc(self: Array, ufunc: Any, method: str, /, *inputs: Any, **options: Any) -> Any:
    # NumPy's number times an array comes this way too, so the usual call must be quick.
    is_usual = method == "__call__" and not options and len(inputs) <= 2
    key = (ufunc, type(inputs[0]), type(inputs[-1])) if is_usual else ()
    if (known := _KNOWN.get(key)) is not None:
        try:
            return known(*inputs)
        except _REFUSALS:
            pass

    import numpy as np

    outs = options.get("out", ())
    for each in (*inputs, *outs):
        if hasattr(type(each), "__array_ufunc__") and not isinstance(each, Array | np.ndarray):
            return NotImplemented
    name = ufunc.__name__
    function = _counterpart("numpy", name) if getattr(np, name, None) is ufunc else None
    function = function if method == "__call__" else getattr(function, method, None)
    ours = options | {"out": outs[0]} if outs else options
    if function and len(outs) <= 1 and _can_take(inputs, ours) and (method != "at" or isinstance(inputs[0], Array)):
        with contextlib.suppress(*_REFUSALS):
            # `self` may be the destination, which alone would not draw the operands to its device.
            moved = [st.asarray(x, device=self.device) if isinstance(x, np.ndarray) else x for x in inputs]
            result = function(*moved, **ours)
            core = getattr(function, "_function", function)
            if key and inspect.isbuiltin(core) and set(map(type, inputs)) <= {Array, np.ndarray, *np.ScalarType}:
                _KNOWN[key] = core
            return result
    operands = _on_host(inputs)
    # NumPy's `at` ignores the flag in some of its loops.
    if method == "at" and isinstance(inputs[0], Array) and not operands[0].flags.writeable:
        raise ValueError(f"{name}.at: the array is read-only, or lies on a GPU")
    result = getattr(ufunc, method)(*operands, **_on_host(options))
    if len(outs) > 1:
        return tuple(new if given is None else given for given, new in zip(outs, result, strict=True))
    return outs[0] if outs else result


def _array_function(self: Array, function: Any, types: Iterable[type], args: Any, kwargs: dict[str, Any]) -> Any:
    import numpy as np

    if not all(issubclass(each, Array | np.ndarray) for each in types):
        return NotImplemented
    name, ours = function.__name__, _counterpart(function.__module__, function.__name__)
    if ours is not None:
        place = _place_of_out(ours)
        given = kwargs | {"out": args[place]} if place is not None and place < len(args) else kwargs
        if _can_take((args, *kwargs.values()), given):
            try:
                result = ours(*args, **kwargs)
                return result.dtype if isinstance(result, st.DType) else result
            except _REFUSALS:
                pass
            except LinAlgError as error:
                raise np.linalg.LinAlgError(*error.args) from None
    # Dask learns from this error that there are no records, and then does without them.
    if name == "empty_like" and np.dtype(args[1] if len(args) > 1 else kwargs.get("dtype")).names:
        raise TypeError("empty_like: Sateen has no records")
    # The base class's method runs NumPy's own implementation, with no further dispatch.
    result = np.empty(0).__array_function__(function, (), _on_host(args), _on_host(kwargs))
    return st.asarray(result, device=self.device) if name in _MAKERS and _has_dtype(result.dtype) else result


def _to_numpy(self: Array) -> Any:
    """Give the elements as NumPy's array. Without this method, Matplotlib takes a matrix for a list of its rows."""
    return self.__array__()


def _sizeof(self: Array) -> int:
    """Count the elements too, as Dask's workers spill and balance their data by this size."""
    stored = math.prod(
        extent if stride else min(extent, 1) for extent, stride in zip(self.shape, self.strides, strict=True)
    )
    return object.__sizeof__(self) + stored * self.itemsize


def install() -> None:
    """Give the array class the protocols' methods, and `to_numpy`."""
    methods = {"__array_ufunc__": _array_ufunc, "__array_function__": _array_function, "__sizeof__": _sizeof}
    for name, method in (methods | {"to_numpy": _to_numpy}).items():
        setattr(Array, name, method)
