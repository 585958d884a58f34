"""NumPy's dispatch protocols, through which NumPy's functions, and so Dask, compute on arrays with Sateen's kernels.

A call that Sateen has no counterpart for, or with an argument that the counterpart does not take, runs in NumPy, on the
host, and gives NumPy's arrays: a result that is Sateen's has Sateen's bits.
NumPy is imported only within the protocols' methods, whose caller it is.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import math
import operator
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


def _in_floats(reduce: Function) -> Function:
    """Refuse an integer `dtype=`, to which NumPy truncates a mean and Sateen does not."""

    def checked(a: Any, axis: Any, *, dtype: Any, **options: Any) -> Any:
        if dtype is not None and st.DType(dtype).kind not in "fc":
            raise TypeError(f"{reduce.__name__}: the result is a float, not {dtype}")
        return reduce(a, axis, dtype=dtype, **options)

    return checked


def _full_like(a: Array, fill_value: Any, dtype: Any = None, order: str = "K", *, shape: Any = None) -> Array:
    shape, dtype = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    return st.full(shape, fill_value, dtype, device=a.device, order="F" if order == "F" else "C")


def _filled_with(value: int) -> Function:
    return lambda a, dtype=None, order="K", *, shape=None: _full_like(a, value, dtype, order, shape=shape)


def _dot(a: Any, b: Any) -> Array:
    """Sum the products along the last axis of `a` and the last but one of `b`, or its only one, by `tensordot`."""
    ranks = [x.ndim if isinstance(x, Array) else st.asarray(x).ndim for x in (a, b)]
    return st.tensordot(a, b, ((-1,), (max(ranks[1] - 2, 0),))) if all(ranks) else st.multiply(a, b)


def _pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = None) -> Array:
    """Refuse NumPy's other modes in the way that leaves them to NumPy."""
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise TypeError(f"pad: Sateen has no mode {mode!r}")
    return st.pad(array, pad_width, mode, constant_values=constant_values)


#: NumPy's functions, each with those of its parameters that Sateen honours, under NumPy's names and in NumPy's order.
_FUNCTIONS: dict[str, Function] = {
    **{name: _total(getattr(st, name)) for name in ("sum", "prod")},
    "mean": _total(_in_floats(st.mean)),
    **{name: _choice(getattr(st, name)) for name in ("all", "any", "argmax", "argmin", "max", "min")},
    "amax": _choice(st.max),
    "amin": _choice(st.min),
    "nansum": _total(lambda a, *axis, **options: st.sum(st.where(st.isnan(a), False, a), *axis, **options)),
    "std": _spread(_in_floats(st.std)),
    "var": _spread(_in_floats(st.var)),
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
    "einsum": lambda subscripts, /, *operands, out=None, optimize=False: st.einsum(subscripts, *operands, out=out),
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
    "bincount": lambda x, /, weights=None, minlength=0: st.bincount(x, weights, minlength),
    "histogram": lambda a, bins=10, range=None, density=None, weights=None: st.histogram(
        a, bins, range, density, weights
    ),
    "median": lambda a, axis=None, out=None, overwrite_input=False, keepdims=False: st.median(
        a, axis, out, keepdims=keepdims
    ),
    "quantile": lambda a, q, axis=None, out=None, overwrite_input=False, method="linear", keepdims=False: st.quantile(
        a, q, axis, out, method=method, keepdims=keepdims
    ),
    "pad": _pad,
    "interp": lambda x, xp, fp, left=None, right=None, period=None: st.interp(x, xp, fp, left, right, period),
    "convolve": lambda a, v, mode="full": st.convolve(a, v, mode),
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
    """Tell whether Sateen owns the destination, and no operand is of a subclass of NumPy's array.

    Such a one, as a masked array or a matrix, means more than its elements.
    """
    import numpy as np

    return isinstance(options.get("out"), Array | None) and all(
        type(each) in (np.ndarray, np.memmap) for each in _leaves(operands) if isinstance(each, np.ndarray)
    )


def _lowers_kind(operands: Iterable[Any], dtype: Any) -> bool:
    """Tell whether a ufunc's `dtype=` would cast an operand to a lower kind, which Sateen allows and NumPy does not."""
    kinds = ["u" if type(each) is int else st.result_type(each).kind for each in operands]
    return max(map("buifc".index, kinds)) > "buifc".index(st.DType(dtype).kind)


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


def _counterpart(ufunc: Any, method: str, options: dict[str, Any]) -> Function | None:
    """Find the function that does what a ufunc's method does with these options."""
    import numpy as np

    name = ufunc.__name__
    if getattr(np, name, None) is not ufunc:
        return None
    if method == "__call__" and name in _UFUNCS:
        known = {"out", "dtype"} if name in _ARITHMETIC else {"out"}
        return getattr(st, _UFUNCS[name]) if options.keys() <= known else None
    if method == "at" and name in ("add", "minimum", "maximum"):
        return getattr(st, f"{name}_at")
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
    if function and _can_take(inputs, ours) and (method != "at" or isinstance(inputs[0], Array)):
        with contextlib.suppress(*_REFUSALS):
            if method != "__call__" or ours.get("dtype") is None or not _lowers_kind(inputs, ours["dtype"]):
                # `self` may be the destination, which alone would not draw the operands to its device.
                moved = [st.asarray(x, device=self.device) if isinstance(x, np.ndarray) else x for x in inputs]
                return function(*moved, **ours)
    operands = _on_host(inputs)
    # NumPy's `at` ignores the flag in some of its loops.
    if method == "at" and isinstance(inputs[0], Array) and not operands[0].flags.writeable:
        raise ValueError(f"{ufunc.__name__}.at: the array is read-only, or lies on a GPU")
    result = getattr(ufunc, method)(*operands, **_on_host(options))
    if len(outs) > 1:
        return tuple(new if given is None else given for given, new in zip(outs, result, strict=True))
    return outs[0] if outs else result


def _array_function(self: Array, function: Any, types: Iterable[type], args: Any, kwargs: dict[str, Any]) -> Any:
    import numpy as np

    if not all(issubclass(each, Array | np.ndarray) for each in types):
        return NotImplemented
    name = function.__name__ if function.__module__ == "numpy" else None
    given: dict[str, Any] = {}
    if name in _FUNCTIONS:
        with contextlib.suppress(*_REFUSALS):
            given = _signature(_FUNCTIONS[name]).bind(*args, **kwargs).arguments
            if _can_take(given.values(), given):
                return _FUNCTIONS[name](*args, **kwargs)
    # Dask learns from this error that there are no records, and then does without them.
    if name == "empty_like" and np.dtype(given.get("dtype")).names:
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
    """Give the array class the protocols' methods, NumPy's `dot`, and `to_numpy`."""
    methods = {"__array_ufunc__": _array_ufunc, "__array_function__": _array_function, "__sizeof__": _sizeof}
    for name, method in (methods | {"dot": _dot, "to_numpy": _to_numpy}).items():
        setattr(Array, name, method)
