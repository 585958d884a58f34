"""Reductions and running totals, and their forms that pass over NaNs."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .. import _native as st
from .._fuse import fuse
from .._native import Array
from ._arguments import ArrayLike, Axes, DTypeLike, deliver, floats, unsupported
from ._elementwise import add, logical_and, logical_or, maximum, minimum, multiply

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "count_nonzero", "cumprod", "cumsum", "max", "mean", "min",
    "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax", "nanmean", "nanmin", "nanprod", "nanstd", "nansum",
    "nanvar", "prod", "ptp", "std", "sum", "var",
]  # fmt: skip


def sum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    if out is initial is None and where is True:
        return st.sum(a, axis, dtype=dtype, keepdims=bool(keepdims)) if dtype or keepdims else st.sum(a, axis)
    return add.reduce(a, axis, dtype, out, keepdims, initial, where)


def prod(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    if out is initial is None and where is True:
        return st.prod(a, axis, dtype=dtype, keepdims=bool(keepdims))
    return multiply.reduce(a, axis, dtype, out, keepdims, initial, where)


def max(
    a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Array:
    if out is initial is None and where is True:
        return st.max(a, axis, keepdims=True) if keepdims else st.max(a, axis)
    return maximum.reduce(a, axis, None, out, keepdims, initial, where)


def min(
    a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Array:
    if out is initial is None and where is True:
        return st.min(a, axis, keepdims=True) if keepdims else st.min(a, axis)
    return minimum.reduce(a, axis, None, out, keepdims, initial, where)


amax, amin = max, min


def any(a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True) -> Array:
    if out is None and where is True:
        return st.any(a, axis, keepdims=bool(keepdims))
    return logical_or.reduce(a, axis, None, out, keepdims, None, where)


def all(a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True) -> Array:
    if out is None and where is True:
        return st.all(a, axis, keepdims=bool(keepdims))
    return logical_and.reduce(a, axis, None, out, keepdims, None, where)


def ptp(a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Array:
    return deliver(max(a, axis, None, keepdims) - min(a, axis, None, keepdims), out)


def argmax(a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Array:
    return deliver(st.argmax(a, axis, keepdims=True) if keepdims else st.argmax(a, axis), out)


def argmin(a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Array:
    return deliver(st.argmin(a, axis, keepdims=True) if keepdims else st.argmin(a, axis), out)


def count_nonzero(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return st.count_nonzero(a, axis, keepdims=bool(keepdims))


def cumsum(a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None) -> Array:
    return deliver(st.cumsum(a, axis, dtype=dtype), out)


def cumprod(a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None) -> Array:
    return deliver(st.cumprod(a, axis, dtype=dtype), out)


def _in_floats(name: str, a: ArrayLike, dtype: DTypeLike) -> Any:
    """The operand of a statistic. NumPy truncates that to an integer `dtype`, which Sateen does not."""
    if dtype is not None and st.DType(dtype).kind not in "fc":
        raise unsupported(name, f"way to give {dtype}; the result is a float")
    return a if dtype is None else st.asarray(a, dtype)


def _counted(a: Array, axis: Axes, keepdims: bool, where: ArrayLike) -> Array:
    return st.sum(st.broadcast_to(st.asarray(where, device=a.device), a.shape), axis, keepdims=keepdims)


def mean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Array:
    a = a if dtype is None else _in_floats("mean", a, dtype)
    if where is True:
        return deliver(st.mean(a, axis, keepdims=True) if keepdims else st.mean(a, axis), out)
    a = floats(a)
    total = st.sum(st.where(where, a, 0), axis, dtype=st.result_type(a, st.float32), keepdims=bool(keepdims))
    return deliver((total / _counted(a, axis, bool(keepdims), where)).astype(a.dtype), out)


def var(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    correction: float | None = None,
) -> Array:
    a, ddof = _in_floats("var", a, dtype), ddof if correction is None else correction
    if where is True:
        return deliver(st.var(a, axis, ddof=ddof, keepdims=bool(keepdims)), out)
    a = floats(a)
    deviations = st.where(where, a - mean(a, axis, keepdims=True, where=where), 0)
    squares, freedom = (
        st.sum_squares(deviations, axis, keepdims=bool(keepdims)),
        _counted(a, axis, bool(keepdims), where) - ddof,
    )
    return deliver(st.where(freedom > 0, squares / freedom, math.nan).astype(squares.dtype), out)


def std(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    correction: float | None = None,
) -> Array:
    return deliver(st.sqrt(var(a, axis, dtype, None, ddof, keepdims, where=where, correction=correction)), out)


def _without_nans(a: ArrayLike, value: float) -> Array:
    a = st.asarray(a)
    return st.where(st.isnan(a), value, a) if a.dtype.kind in "fc" else a


def nansum(a: ArrayLike, axis: Axes = None, dtype: DTypeLike = None, out: Any = None, keepdims: bool = False) -> Array:
    return sum(_without_nans(a, 0), axis, dtype, out, keepdims)


def nanprod(a: ArrayLike, axis: Axes = None, dtype: DTypeLike = None, out: Any = None, keepdims: bool = False) -> Array:
    return prod(_without_nans(a, 1), axis, dtype, out, keepdims)


def nancumsum(a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None) -> Array:
    return cumsum(_without_nans(a, 0), axis, dtype, out)


def nancumprod(a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None) -> Array:
    return cumprod(_without_nans(a, 1), axis, dtype, out)


def nanmean(a: ArrayLike, axis: Axes = None, dtype: DTypeLike = None, out: Any = None, keepdims: bool = False) -> Array:
    return mean(a, axis, dtype, out, keepdims, where=~st.isnan(a))


def nanvar(
    a: ArrayLike, axis: Axes = None, dtype: DTypeLike = None, out: Any = None, ddof: float = 0, keepdims: bool = False
) -> Array:
    return var(a, axis, dtype, out, ddof, keepdims, where=~st.isnan(a))


def nanstd(
    a: ArrayLike, axis: Axes = None, dtype: DTypeLike = None, out: Any = None, ddof: float = 0, keepdims: bool = False
) -> Array:
    return std(a, axis, dtype, out, ddof, keepdims, where=~st.isnan(a))


@fuse
def _nan_extreme(extreme: Callable[..., Array], end: float, a: ArrayLike, axis: Axes, keepdims: bool) -> Array:
    found = extreme(_without_nans(a, end), axis, None, keepdims)
    return st.where(all(st.isnan(a), axis, None, keepdims), math.nan, found) if found.dtype.kind == "f" else found


def nanmax(a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Array:
    return deliver(_nan_extreme(max, -math.inf, a, axis, keepdims), out)


def nanmin(a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Array:
    return deliver(_nan_extreme(min, math.inf, a, axis, keepdims), out)


def _with_some_number(name: str, a: ArrayLike, axis: int | None, end: float) -> Array:
    if st.isnan(a).all(axis).any():
        raise ValueError(f"{name}: a slice has only NaNs")
    return _without_nans(a, end)


def nanargmax(a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Array:
    return argmax(_with_some_number("nanargmax", a, axis, -math.inf), axis, out, keepdims=keepdims)


def nanargmin(a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Array:
    return argmin(_with_some_number("nanargmin", a, axis, math.inf), axis, out, keepdims=keepdims)
