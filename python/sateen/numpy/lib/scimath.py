"""`numpy.emath`: functions whose results are complex if an operand is outside their real domain."""

from __future__ import annotations

from collections.abc import Callable

from ... import _native as st
from ..._native import Array
from .._arguments import ArrayLike

__all__ = ["arccos", "arcsin", "arctanh", "log", "log2", "log10", "logn", "power", "sqrt"]
__dir__ = __all__.copy


def _widened(x: ArrayLike, is_outside: Callable[[Array], Array] = lambda x: x < 0) -> Array:
    array = st.asarray(x)
    if array.dtype.kind == "c" or not is_outside(array).any():
        return array
    return array.astype(st.complex128 if array.dtype == st.float16 else st.result_type(array.dtype, st.complex64))


def _is_beyond_one(x: Array) -> Array:
    return abs(x) > 1


def sqrt(x: ArrayLike) -> Array:
    return st.sqrt(_widened(x))


def log(x: ArrayLike) -> Array:
    return st.log(_widened(x))


def log2(x: ArrayLike) -> Array:
    return st.log2(_widened(x))


def log10(x: ArrayLike) -> Array:
    return st.log10(_widened(x))


def logn(n: ArrayLike, x: ArrayLike) -> Array:
    return log(x) / log(n)


def power(x: ArrayLike, p: ArrayLike) -> Array:
    return st.pow(_widened(x), st.multiply(p, 1.0) if st.less(st.real(p), 0).any() else st.asarray(p))


def arccos(x: ArrayLike) -> Array:
    return st.acos(_widened(x, _is_beyond_one))


def arcsin(x: ArrayLike) -> Array:
    return st.asin(_widened(x, _is_beyond_one))


def arctanh(x: ArrayLike) -> Array:
    return st.atanh(_widened(x, _is_beyond_one))
