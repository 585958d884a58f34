"""NumPy's dispatch protocols, through which NumPy's functions, and so Dask, compute on arrays with Sateen's kernels.

A call that Sateen has no counterpart for runs in NumPy, on the host, and gives NumPy's arrays: a result that is
Sateen's has Sateen's bits. NumPy is imported only within the protocols' methods, whose caller it is.
"""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import _native as st
from ._native import Array

Function = Callable[..., Any]

#: Sateen's names for the ufuncs whose `dtype=` is that of the computation, by NumPy's names.
_ARITHMETIC = {
    name: name
    for name in """add cbrt ceil copysign cos cosh divide exp exp2 expm1 floor floor_divide hypot log log10 log1p log2
    logaddexp matmul maximum minimum multiply negative nextafter positive remainder sign sin sinh sqrt square subtract
    tan tanh trunc bitwise_and bitwise_or bitwise_xor""".split()  # noqa: SIM905
} | {
    **{f"arc{name}": f"a{name}" for name in ("cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh")},
    **{name: f"bitwise_{name}" for name in ("invert", "left_shift", "right_shift")},
    "conjugate": "conj",
    "power": "pow",
}

#: The same for all ufuncs. The `dtype=` of the others is that of the result alone.
_UFUNCS = (
    _ARITHMETIC
    | {"absolute": "abs"}
    | {name: name for name in ("equal", "not_equal", "greater", "greater_equal", "less", "less_equal", "signbit")}
    | {name: name for name in ("isfinite", "isinf", "isnan", "logical_and", "logical_not", "logical_or", "logical_xor")}
)

#: What a ufunc's `reduce` and `accumulate` are.
_METHODS: dict[tuple[str, str], Function] = {
    ("add", "reduce"): st.sum,
    ("multiply", "reduce"): st.prod,
    ("minimum", "reduce"): st.min,
    ("maximum", "reduce"): st.max,
    ("logical_and", "reduce"): st.all,
    ("logical_or", "reduce"): st.any,
    ("add", "accumulate"): st.cumsum,
    ("multiply", "accumulate"): st.cumprod,
}


def _total(reduce: Function) -> Function:
    return lambda a, axis=None, dtype=None, out=None, keepdims=False: reduce(
        a, axis, dtype=dtype, out=out, keepdims=keepdims
    )


def _choice(reduce: Function) -> Function:
    return lambda a, axis=None, out=None, keepdims=False: reduce(a, axis, out=out, keepdims=keepdims)


def _spread(reduce: Function) -> Function:
    return lambda a, axis=None, dtype=None, out=None, ddof=0, keepdims=False: reduce(
        a, axis, dtype=dtype, out=out, ddof=ddof, keepdims=keepdims
    )


def _full_like(a: Array, fill_value: Any, dtype: Any = None, order: str = "K", *, shape: Any = None) -> Array:
    shape, dtype = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    return st.full(shape, fill_value, dtype, device=a.device, order="F" if order == "F" else "C")


def _filled_with(value: int) -> Function:
    return lambda a, dtype=None, order="K", *, shape=None: _full_like(a, value, dtype, order, shape=shape)


def _dot(a: Any, b: Any) -> Array:
    """Sum the products along the last axis of `a` and the last but one of `b`, or its only one, by `tensordot`."""
    ranks = [x.ndim if isinstance(x, Array) else st.asarray(x).ndim for x in (a, b)]
    return st.tensordot(a, b, ((-1,), (max(ranks[1] - 2, 0),))) if all(ranks) else st.multiply(a, b)


#: NumPy's functions, each with those of its parameters that Sateen honours, under NumPy's names and in NumPy's order.
_FUNCTIONS: dict[str, Function] = {
    **{name: _total(getattr(st, name)) for name in ("sum", "prod", "mean")},
    **{name: _choice(getattr(st, name)) for name in ("all", "any", "argmax", "argmin", "max", "min")},
    "amax": _choice(st.max),
    "amin": _choice(st.min),
    "nansum": _total(lambda a, *axis, **options: st.sum(st.where(st.isnan(a), False, a), *axis, **options)),
    "std": _spread(st.std),
    "var": _spread(st.var),
    "count_nonzero": lambda a, axis=None, *, keepdims=False: st.count_nonzero(a, axis, keepdims=keepdims),
    "cumsum": lambda a, axis=None, dtype=None, out=None: st.cumsum(a, axis, dtype=dtype, out=out),
    "cumprod": lambda a, axis=None, dtype=None, out=None: st.cumprod(a, axis, dtype=dtype, out=out),
    "diff": lambda a, n=1, axis=-1: st.diff(a, n, axis),
    "where": lambda condition, x, y, /: st.where(condition, x, y),
    "clip": lambda a, a_min, a_max, out=None: st.clip(a, a_min, a_max, out=out),
    "round": lambda a, decimals=0, out=None: st.round(a, decimals, out=out),
    "real": lambda val: st.real(val),
    "imag": lambda val: st.imag(val),
    "dot": _dot,
    "outer": lambda a, b: st.multiply(st.reshape(a, (-1, 1)), st.reshape(b, -1)),
    "tensordot": lambda a, b, axes=2: st.tensordot(a, b, axes),
    "broadcast_arrays": lambda *args: st.broadcast_arrays(*args),
    "broadcast_to": lambda array, shape: st.broadcast_to(array, shape),
    "concatenate": lambda arrays, /, axis=0: st.concat(arrays, axis),
    "stack": lambda arrays, axis=0: st.stack(arrays, axis),
    "expand_dims": lambda a, axis: st.expand_dims(a, axis),
    "flip": lambda m, axis=None: st.flip(m, axis),
    "moveaxis": lambda a, source, destination: st.moveaxis(a, source, destination),
    "ravel": lambda a: a.ravel(),
    "repeat": lambda a, repeats, axis=None: st.repeat(a, repeats, axis),
    "reshape": lambda a, /, shape, *, copy=None: st.reshape(a, shape, copy=copy),
    "roll": lambda a, shift, axis=None: st.roll(a, shift, axis),
    "squeeze": lambda a, axis=None: st.squeeze(a, axis),
    "swapaxes": lambda a, axis1, axis2: st.swapaxes(a, axis1, axis2),
    "tile": lambda A, reps: st.tile(A, reps),
    "transpose": lambda a, axes=None: a.transpose(axes),
    "tril": lambda m, k=0: st.tril(m, k),
    "triu": lambda m, k=0: st.triu(m, k),
    "take": lambda a, indices, axis=None: st.take(a, indices, axis),
    "take_along_axis": lambda arr, indices, axis=-1: st.take_along_axis(arr, indices, axis),
    "nonzero": lambda a: st.nonzero(a),
    "sort": lambda a, axis=-1: st.sort(a, axis),
    "argsort": lambda a, axis=-1: st.argsort(a, axis),
    "searchsorted": lambda a, v, side="left", sorter=None: st.searchsorted(a, v, side, sorter=sorter),
    "copy": lambda a: a.copy(),
    "empty_like": _filled_with(0),
    "zeros_like": _filled_with(0),
    "ones_like": _filled_with(1),
    "full_like": _full_like,
    "ndim": lambda a: a.ndim,
    "shape": lambda a: a.shape,
    "size": lambda a: a.size,
    "iscomplexobj": lambda x: x.dtype.kind == "c",
    "result_type": lambda *arrays_and_dtypes: st.result_type(*arrays_and_dtypes).dtype,
}

#: NumPy's functions that dispatch on `like=`, whose array gives only the device.
_MAKERS = frozenset(("arange", "array", "asanyarray", "asarray", "empty", "eye", "full", "ones", "zeros"))

_signature = functools.cache(inspect.signature)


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
    """Tell whether Sateen has the operands' dtypes and the one asked for, and owns the destination.

    A subclass of NumPy's array, such as a masked one, means more than its elements.
    """
    import numpy as np

    dtype, out = options.get("dtype"), options.get("out")
    return (
        (dtype is None or _has_dtype(dtype))
        and (out is None or isinstance(out, Array))
        and all(
            type(each) in (np.ndarray, np.memmap) and _has_dtype(each.dtype)
            for each in _leaves(operands)
            if isinstance(each, np.ndarray)
        )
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


def _counterpart(ufunc: Any, method: str, options: dict[str, Any]) -> Function | None:
    """Find the function that does what a ufunc's method does with these options."""
    import numpy as np

    name = ufunc.__name__
    if getattr(np, name, None) is not ufunc:
        return None
    if method == "__call__" and name in _UFUNCS:
        known = {"out", "dtype"} if name in _ARITHMETIC else {"out"}
        return getattr(st, _UFUNCS[name]) if options.keys() <= known else None
    if (name, method) in _METHODS and options.keys() <= {"axis", "dtype", "keepdims", "out"}:
        return functools.partial(_METHODS[name, method], axis=0)
    return None


def _array_ufunc(self: Array, ufunc: Any, method: str, /, *inputs: Any, **options: Any) -> Any:
    import numpy as np

    outs = options.get("out", ())
    for each in (*inputs, *outs):
        if hasattr(type(each), "__array_ufunc__") and not isinstance(each, Array | np.ndarray):
            return NotImplemented
    function = _counterpart(ufunc, method, options)
    ours = options | {"out": outs[0]} if outs else options
    if function and _can_take(inputs, ours):
        # `self` may be the destination, which alone would not draw the operands to its device.
        moved = [st.asarray(each, device=self.device) if isinstance(each, np.ndarray) else each for each in inputs]
        return function(*moved, **ours)
    operands = _on_host(inputs)
    # NumPy's `at` ignores the flag in some of its loops.
    if method == "at" and isinstance(inputs[0], Array) and not operands[0].flags.writeable:
        raise ValueError(f"{ufunc.__name__}.at: the array is read-only, or lies on a GPU")
    result = getattr(ufunc, method)(*operands, **_on_host(options))
    return outs[0] if len(outs) == 1 else result


def _array_function(self: Array, function: Any, types: Iterable[type], args: Any, kwargs: dict[str, Any]) -> Any:
    import numpy as np

    if not all(issubclass(each, Array | np.ndarray) for each in types):
        return NotImplemented
    name = function.__name__ if function.__module__ == "numpy" else None
    if name in _FUNCTIONS:
        try:
            given = _signature(_FUNCTIONS[name]).bind(*args, **kwargs).arguments
        except TypeError:
            given = None
        # Dask learns from an error of `empty_like` that there are no records, and then does without them.
        if given is not None and (name == "empty_like" or _can_take(given.values(), given)):
            return _FUNCTIONS[name](*args, **kwargs)
    # The base class's method runs NumPy's own implementation, with no further dispatch.
    result = np.empty(0).__array_function__(function, (), _on_host(args), _on_host(kwargs))
    return st.asarray(result, device=self.device) if name in _MAKERS and _has_dtype(result.dtype) else result


def _sizeof(self: Array) -> int:
    """Count the elements too, as Dask's workers spill and balance their data by this size."""
    stored = math.prod(
        extent if stride else min(extent, 1) for extent, stride in zip(self.shape, self.strides, strict=True)
    )
    return object.__sizeof__(self) + stored * self.itemsize


def install() -> None:
    """Give the array class the protocols' methods, and NumPy's `dot`."""
    methods = {"__array_ufunc__": _array_ufunc, "__array_function__": _array_function, "__sizeof__": _sizeof}
    for name, method in (methods | {"dot": _dot}).items():
        setattr(Array, name, method)
