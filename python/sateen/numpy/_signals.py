"""Differences, integrals, convolutions and windows of sampled functions."""

from __future__ import annotations

import math
from typing import Any

from .. import _native as st
from .._native import Array
from ._arguments import ArrayLike, Axes, along, conjugated, floats, position, positions, together
from ._making import asarray

__all__ = [
    "bartlett", "blackman", "convolve", "correlate", "diff", "ediff1d", "gradient", "hamming", "hanning", "i0",
    "interp", "kaiser", "trapezoid", "unwrap",
]  # fmt: skip


def _cut(a: Array, axis: int, start: int | None, stop: int | None) -> Array:
    return a[along(axis, slice(start, stop))]


def diff(a: ArrayLike, n: int = 1, axis: int = -1, prepend: ArrayLike = None, append: ArrayLike = None) -> Array:
    if prepend is append is None or not n:
        return st.diff(a, n, axis) if n else asarray(a)
    # Python's numbers count as arrays here, so `prepend=0` makes the steps of unsigned integers signed.
    a = asarray(a)
    before, after = (None if end is None else st.asarray(end, device=a.device) for end in (prepend, append))
    return st.diff(a, n, axis, prepend=before, append=after)


def ediff1d(ary: ArrayLike, to_end: ArrayLike = None, to_begin: ArrayLike = None) -> Array:
    steps = st.diff(asarray(ary).ravel())
    pieces = [each for each in (to_begin, steps, to_end) if each is not None]
    if steps.dtype.kind in "biu" and any(each.size and each.dtype.kind in "fc" for each in map(st.asarray, pieces)):
        raise TypeError(f"ediff1d: cannot join floats to differences of {steps.dtype}; cast the array first")
    return st.concat([st.asarray(each, steps.dtype, device=steps.device) for each in pieces], None)


def _slope(f: Array, x: ArrayLike, edge_order: int) -> Array:
    """The derivative along the first axis, for a spacing or the coordinates `x`."""
    if len(f) <= edge_order:
        raise ValueError(f"gradient: an axis of extent {len(f)} is too short for differences of order {edge_order}")
    x, result = floats(st.asarray(x, device=f.device)), st.empty_like(f)
    if x.ndim and x.shape != f.shape[:1]:
        raise ValueError(f"gradient: coordinates of shape {list(x.shape)} do not fit an axis of extent {len(f)}")
    steps = st.broadcast_to(st.diff(x) if x.ndim else x, len(f) - 1).reshape((-1,) + (1,) * (f.ndim - 1))
    if x.ndim == 0 or (steps == steps[0]).all():
        result[1:-1] = (f[2:] - f[:-2]) / (2.0 * steps[:1])
    else:
        g, h = steps[:-1], steps[1:]
        result[1:-1] = -h / (g * (g + h)) * f[:-2] + (h - g) / (g * h) * f[1:-1] + g / (h * (g + h)) * f[2:]
    # The far end is the near end of the mirror image.
    for end, y, d in ((0, f, steps), (-1, f[::-1], -steps[::-1])):
        if edge_order == 1:
            result[end] = (y[1] - y[0]) / d[0]
        else:
            g, h = d[0], d[1]
            result[end] = -(2 * g + h) / (g * (g + h)) * y[0] + (g + h) / (g * h) * y[1] - g / (h * (g + h)) * y[2]
    return result


def gradient(f: ArrayLike, *varargs: ArrayLike, axis: Axes = None, edge_order: int = 1) -> Any:
    f = floats(f)
    axes = positions("gradient", axis, f.ndim)
    spacings = varargs if len(varargs) == len(axes) else (varargs or (1.0,)) * len(axes)
    if len(spacings) != len(axes):
        raise TypeError(f"gradient: {len(varargs)} spacings do not fit {len(axes)} axes")
    if edge_order not in (1, 2):
        raise ValueError(f"gradient: the order at the edges is 1 or 2, not {edge_order}")
    pairs = zip(axes, spacings, strict=True)
    slopes = tuple(st.moveaxis(_slope(st.moveaxis(f, each, 0), x, edge_order), 0, each) for each, x in pairs)
    return slopes[0] if len(slopes) == 1 else slopes


def trapezoid(y: ArrayLike, x: ArrayLike = None, dx: ArrayLike = 1.0, axis: int = -1) -> Array:
    y = asarray(y)
    axis = position("trapezoid", axis, y.ndim)
    if x is not None:
        x = st.asarray(x, device=y.device)
        dx = st.diff(x).reshape((-1,) + (1,) * (y.ndim - 1 - axis)) if x.ndim == 1 else st.diff(x, 1, axis - y.ndim)
    return (st.multiply(dx, _cut(y, axis, 1, None) + _cut(y, axis, None, -1)) / 2.0).sum(axis)


def unwrap(p: ArrayLike, discont: float | None = None, axis: int = -1, *, period: float = 2 * math.pi) -> Array:
    result = st.asarray(p, st.result_type(asarray(p), period), copy=True)
    steps, half = st.diff(result, 1, axis), period // 2 if result.dtype.kind in "iu" else period / 2
    wrapped = (steps + half) % period - half
    if 2 * half == period:
        wrapped = st.where((wrapped == -half) & (steps > 0), half, wrapped)
    jumps = st.where(abs(steps) < (period / 2 if discont is None else discont), 0, wrapped - steps)
    _cut(result, axis, 1, None)[...] += jumps.cumsum(axis)
    return result


def interp(
    x: ArrayLike, xp: ArrayLike, fp: ArrayLike, left: Any = None, right: Any = None, period: Any = None
) -> Array:
    return st.interp(x, xp, fp, left, right, period)


def convolve(a: ArrayLike, v: ArrayLike, mode: Any = "full") -> Array:
    a, v = (each if each.ndim else each[None] for each in together((a, v)))
    return st.convolve(a, v, mode)


def correlate(a: ArrayLike, v: ArrayLike, mode: Any = "valid") -> Array:
    a, v = together((a, v))
    if len(a) < len(v):
        return conjugated(correlate(v, a, mode))[::-1]
    return convolve(a, conjugated(v)[::-1], mode)


def _window(M: int) -> Array:
    """Positions from −1 to 1, or a single 0."""
    last = float(M) - 1
    return st.arange(-last, last + 1, 2) / max(last, 1)


def hanning(M: int) -> Array:
    return 0.5 + 0.5 * st.cos(math.pi * _window(M))


def hamming(M: int) -> Array:
    return 0.54 + 0.46 * st.cos(math.pi * _window(M))


def blackman(M: int) -> Array:
    return 0.42 + 0.5 * st.cos(math.pi * _window(M)) + 0.08 * st.cos(2 * math.pi * _window(M))


def bartlett(M: int) -> Array:
    return 1 - abs(_window(M))


def i0(x: ArrayLike) -> Array:
    """The modified Bessel function of order 0, by its power series, whose terms are all positive."""
    given = floats(x)
    quarter = st.square(given, dtype=st.float64) / 4
    total = term = st.ones_like(quarter) + 0 * st.sign(quarter)
    for k in range(1, 600):
        term = term * (quarter / k**2)
        total = total + term
        if k % 8 == 0 and not (term > total * 2.0**-60).any():
            break
    return total.astype(given.dtype)


def kaiser(M: int, beta: float) -> Array:
    return i0(beta * st.sqrt(1 - _window(M) ** 2)) / i0(st.asarray(beta, st.float64))
