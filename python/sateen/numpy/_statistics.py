"""Weighted means, covariances, quantiles and histograms."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import _native as st
from .._native import Array
from ._arguments import (
    ArrayLike,
    Axes,
    DTypeLike,
    deliver,
    floats,
    is_sequence,
    plain,
    positions,
    together,
    unsupported,
)
from ._shaping import atleast_2d

__all__ = [
    "average", "corrcoef", "cov", "digitize", "histogram", "histogram2d", "histogram_bin_edges", "histogramdd",
    "median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile",
]  # fmt: skip


def average(
    a: ArrayLike, axis: Axes = None, weights: ArrayLike = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    a = floats(a)
    if weights is None:
        mean = a.mean(axis, keepdims=keepdims)
        return (mean, plain(st.full_like(mean, a.size / mean.size))) if returned else mean
    weights = st.asarray(weights, device=a.device)
    weights = weights.astype(st.result_type(a, weights), copy=False)
    if weights.shape != a.shape:
        axes = () if axis is None else positions("average", axis, a.ndim)
        if axis is None or weights.shape != tuple(a.shape[each] for each in axes):
            raise TypeError(f"average: weights of shape {list(weights.shape)} do not fit {list(a.shape)} and its axis")
        weights = st.moveaxis(weights.reshape(weights.shape + (1,) * (a.ndim - len(axes))), range(len(axes)), axes)
    total = weights.sum(axis, keepdims=keepdims)
    if (total == 0).any():
        raise ZeroDivisionError("average: the weights sum to zero")
    mean = (a * weights).sum(axis, keepdims=keepdims) / total
    return (mean, plain(st.broadcast_to(total, mean.shape).copy())) if returned else mean


def cov(
    m: ArrayLike,
    y: ArrayLike = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike = None,
    aweights: ArrayLike = None,
    *,
    dtype: DTypeLike = None,
) -> Array:
    given = together([m] if y is None else [m, y])
    if any(each.ndim > 2 for each in given):
        raise ValueError("cov: the observations have more than two axes")
    x = st.concat([atleast_2d(each) if rowvar or each.ndim < 2 else each.T for each in given])
    x = x.astype(dtype or st.result_type(x, st.float64), copy=False)
    ddof = int(not bias) if ddof is None else ddof
    factors = [st.asarray(each, st.float64, device=x.device) for each in (fweights, aweights) if each is not None]
    if any(each.shape != x.shape[1:] or (each < 0).any() for each in factors):
        raise ValueError(f"cov: the weights must be {x.shape[1]} numbers, none of them negative")
    weights: Any = math.prod(factors) if factors else None
    x = x - average(x, 1, weights, keepdims=True)
    if weights is None:
        freedom: Any = x.shape[1] - ddof
    else:
        freedom = weights.sum() - ddof * (1 if aweights is None else (weights * factors[-1]).sum() / weights.sum())
    return st.squeeze(x @ st.conj(x if weights is None else x * weights).T / max(freedom, 0))


def corrcoef(x: ArrayLike, y: ArrayLike = None, rowvar: bool = True, *, dtype: DTypeLike = None) -> Array:
    covariance = cov(x, y, rowvar, dtype=dtype)
    if covariance.ndim == 0:
        return covariance / covariance
    deviations = st.sqrt(covariance.diagonal().real)
    ratios = covariance / deviations[:, None] / deviations
    for part in (ratios.real, ratios.imag) if ratios.dtype.kind == "c" else (ratios,):
        st.clip(part, -1, 1, out=part)
    return ratios


def median(
    a: ArrayLike, axis: Axes = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Array:
    return deliver(st.median(a, axis, keepdims=bool(keepdims)), out)


def quantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> Array:
    return deliver(st.quantile(a, q, axis, method=method, keepdims=bool(keepdims)), out)


def _share(q: ArrayLike) -> Any:
    return q / 100 if type(q) in (int, float) else st.divide(q, 100)


def percentile(a: ArrayLike, q: ArrayLike, axis: Axes = None, *args: Any, **kwargs: Any) -> Array:
    return quantile(a, _share(q), axis, *args, **kwargs)


def nanquantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> Array:
    a = st.asarray(a)
    axes = positions("nanquantile", axis, a.ndim)
    kept = [extent for each, extent in enumerate(a.shape) if each not in axes]
    rows = st.moveaxis(a, axes, range(len(kept), a.ndim)).reshape(math.prod(kept), math.prod(a.shape[i] for i in axes))
    # NaNs sort last, so the rows that have as many numbers can be done together.
    rows, counts = st.sort(rows), (~st.isnan(rows)).sum(1)
    empty = st.quantile(st.zeros((0, 1), a.dtype, device=a.device), q, 1, method=method)
    result = st.empty((*empty.shape[:-1], len(rows)), empty.dtype, device=a.device)
    for count in set(counts.tolist()):
        alike = counts == count
        result[..., alike] = st.quantile(rows[alike, :count], q, 1, method=method) if count else math.nan
    shape = [1 if each in axes else extent for each, extent in enumerate(a.shape)] if keepdims else kept
    return deliver(plain(result.reshape((*empty.shape[:-1], *shape))), out)


def nanpercentile(a: ArrayLike, q: ArrayLike, axis: Axes = None, *args: Any, **kwargs: Any) -> Array:
    return nanquantile(a, _share(q), axis, *args, **kwargs)


def nanmedian(
    a: ArrayLike, axis: Axes = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Array:
    a = floats(a)
    if axis is None and not keepdims:
        return median(a[~st.isnan(a)], None, out)
    return nanquantile(a, 0.5, axis, out, method="midpoint", keepdims=keepdims)


def _bin_count(a: Array, rule: str, range: Sequence[float] | None) -> int:
    """The number of bins that a rule asks for."""
    x = floats(a.ravel() if range is None else a[(range[0] <= a) & (a <= range[1])])
    if not x.size:
        return 1
    n, spread = x.size, float(x.max() - x.min())
    widths: dict[str, Callable[[], float]] = {
        "sqrt": lambda: spread / math.sqrt(n),
        "sturges": lambda: spread / (math.log2(n) + 1),
        "rice": lambda: spread / (2 * n ** (1 / 3)),
        "scott": lambda: (24 * math.sqrt(math.pi) / n) ** (1 / 3) * float(x.std()),
        "fd": lambda: 2 * float(st.diff(st.quantile(x, [0.25, 0.75]))[0]) * n ** (-1 / 3),
    }
    widths["auto"] = lambda: min(max(widths["fd"](), widths["sqrt"]() / 2), widths["sturges"]())
    if rule not in widths:
        raise unsupported("histogram", f"rule {rule!r}; give one of {', '.join(widths)}, a number of bins, or edges")
    width = widths[rule]()
    if not (width > 0 and math.isfinite(spread)):
        return 1
    return math.ceil((spread if range is None else range[1] - range[0]) / max(width, a.dtype.kind in "biu"))


def histogram(
    a: ArrayLike, bins: Any = 10, range: Sequence[float] | None = None, density: Any = None, weights: ArrayLike = None
) -> tuple[Array, Array]:
    if isinstance(bins, str):
        if weights is not None:
            raise TypeError("histogram: the rules for the number of bins take no weights")
        bins = _bin_count(st.asarray(a), bins, range)
    counts, edges = st.histogram(a, bins, None if range is None else tuple(map(float, range)), bool(density), weights)
    if range is None and not is_sequence(bins) and st.any_nan(edges):
        raise ValueError("histogram: the range of the elements is not finite; give `range`, or leave out NaN and inf")
    return counts, edges


def histogram_bin_edges(
    a: ArrayLike, bins: Any = 10, range: Sequence[float] | None = None, weights: Any = None
) -> Array:
    return histogram(a, bins, range)[1]


def histogramdd(
    sample: ArrayLike, bins: Any = 10, range: Any = None, density: Any = None, weights: ArrayLike = None
) -> tuple[Array, list[Array]]:
    is_table = getattr(sample, "ndim", 0) == 2
    columns = list(st.asarray(sample).T if is_table else atleast_2d(sample))
    each = bins if is_sequence(bins) else [bins] * len(columns)
    ranges = [None] * len(columns) if range is None else range
    edges = [histogram_bin_edges(*given) for given in zip(columns, each, ranges, strict=True)]
    cell, is_inside, shape = st.zeros_like(columns[0], st.int64), st.ones_like(columns[0], st.bool), []
    for column, edge in zip(columns, edges, strict=True):
        shape.append(len(edge) - 1)
        cell = cell * shape[-1] + st.minimum(st.searchsorted(edge, column, "right"), shape[-1]) - 1
        is_inside &= (edge[0] <= column) & (column <= edge[-1])
    weights = None if weights is None else st.asarray(weights, device=cell.device)[is_inside]
    counts = st.bincount(cell[is_inside], weights, math.prod(shape)).astype(st.float64).reshape(shape)
    if density:
        counts /= counts.sum() * math.prod(
            st.meshgrid(*(st.diff(edge.astype(st.float64)) for edge in edges), indexing="ij")
        )
    return counts, edges


def histogram2d(
    x: ArrayLike, y: ArrayLike, bins: Any = 10, range: Any = None, density: Any = None, weights: ArrayLike = None
) -> tuple[Array, Array, Array]:
    is_edges = is_sequence(bins) and len(bins) != 2
    counts, (across, down) = histogramdd(together((x, y)), [bins, bins] if is_edges else bins, range, density, weights)
    return counts, across, down


def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Array:
    x, bins = together((x, bins))
    steps, side = bins[1:] >= bins[:-1], "left" if right else "right"
    if steps.all():
        return st.searchsorted(bins, x, side)  # type: ignore[arg-type]
    if not (bins[1:] <= bins[:-1]).all():
        raise ValueError("digitize: the bins neither rise nor fall")
    return len(bins) - st.searchsorted(bins[::-1], x, side)  # type: ignore[arg-type]
