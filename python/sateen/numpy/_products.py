"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import string
from typing import Any

from .. import _native as st
from .._methods import dot as _dot
from .._native import Array
from ._arguments import ArrayLike, DTypeLike, conjugated, deliver, together

__all__ = [
    "cross", "dot", "einsum", "inner", "kron", "matmul", "matvec", "outer", "tensordot", "trace", "vdot", "vecmat",
]  # fmt: skip


def dot(a: ArrayLike, b: ArrayLike, out: Any = None) -> Array:
    return _dot(a, b) if out is None else deliver(_dot(a, b), out)


def matmul(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, *, dtype: DTypeLike = None) -> Array:
    return deliver(st.matmul(x1, x2) if dtype is None else st.matmul(x1, x2, dtype=dtype), out)


def matvec(x1: ArrayLike, x2: ArrayLike, /, out: Any = None) -> Array:
    matrices, vectors = together((x1, x2))
    return deliver(st.matmul(matrices, vectors[..., None])[..., 0], out)


def vecmat(x1: ArrayLike, x2: ArrayLike, /, out: Any = None) -> Array:
    vectors, matrices = together((x1, x2))
    return deliver(st.matmul(conjugated(vectors)[..., None, :], matrices)[..., 0, :], out)


def vdot(a: ArrayLike, b: ArrayLike, /) -> Array:
    a, b = together((a, b))
    return st.vecdot(a.ravel(), b.ravel())


def inner(a: ArrayLike, b: ArrayLike, /) -> Array:
    a, b = together((a, b))
    return _dot(a, b if b.ndim < 2 or a.ndim == 0 else b.mT)


def outer(a: ArrayLike, b: ArrayLike, out: Any = None) -> Array:
    if not (type(a) is type(b) is Array and a.ndim == b.ndim == 1):
        a, b = (each.ravel() for each in together((a, b)))
    return deliver(a[:, None] * b, out)


def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2) -> Array:
    return st.tensordot(a, b, axes)


def _rearranged(a: Array, subscripts: str) -> Array | None:
    """The view that `einsum` gives of one operand, if it sums over no axis. Programs write to diagonals through it."""
    spread = string.digits[: max(a.ndim - len(subscripts.partition("->")[0]) + 3, 0)]
    labels, arrow, wanted = subscripts.replace("...", spread).partition("->")
    if not arrow or len(labels) != a.ndim or sorted(set(labels)) != sorted(wanted):
        return None
    for label in wanted:
        while (first := labels.index(label)) != (last := labels.rindex(label)):
            if a.shape[first] != a.shape[last]:
                return None
            a = st.diagonal(a, 0, first, last)
            labels = labels[:first] + labels[first + 1 : last] + labels[last + 1 :] + label
    return a.transpose([*map(labels.index, wanted)])


def _lettered(axes: Any) -> str:
    return "".join("..." if axis is ... else (string.ascii_uppercase + string.ascii_lowercase)[axis] for axis in axes)


def einsum(
    subscripts: Any, /, *operands: Any, out: Any = None, dtype: DTypeLike = None, optimize: Any = False
) -> Array:
    if not isinstance(subscripts, str):
        # Each operand is followed by the numbers of its axes, and those of the result may come last.
        given = (subscripts, *operands)
        subscripts = ",".join(map(_lettered, given[1::2])) + (f"->{_lettered(given[-1])}" if len(given) % 2 else "")
        operands = given[:-1:2]
    arrays = together(operands)
    view = _rearranged(arrays[0], subscripts.replace(" ", "")) if len(arrays) == 1 and dtype is None else None
    return deliver(st.einsum(subscripts, *arrays, dtype=dtype) if view is None else view, out)


def kron(a: ArrayLike, b: ArrayLike) -> Array:
    x, y = together((a, b))
    rank = max(x.ndim, y.ndim)
    left, right = ((1,) * (rank - each.ndim) + each.shape for each in (x, y))
    product = x.reshape([n for extent in left for n in (extent, 1)]) * y.reshape(
        [n for extent in right for n in (1, extent)]
    )
    return product.reshape([m * n for m, n in zip(left, right, strict=True)])


def cross(
    a: ArrayLike, b: ArrayLike, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Array:
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = together((a, b))
    u, v = [*st.moveaxis(x, axisa, 0)], [*st.moveaxis(y, axisb, 0)]
    if not {len(u), len(v)} <= {2, 3}:
        raise ValueError(f"cross: vectors of {len(u)} and {len(v)} elements have no cross product")
    across: Array = u[0] * v[1] - u[1] * v[0]
    if len(u) == len(v) == 2:
        return across
    p, q = (parts[2] if len(parts) == 3 else 0 for parts in (u, v))
    parts = [u[1] * q - p * v[1], p * v[0] - u[0] * q, across]
    return st.stack(parts, axisc) if across.ndim else st.asarray(parts)


def trace(
    a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike = None, out: Any = None
) -> Array:
    return deliver(st.diagonal(a, offset, axis1, axis2).sum(-1, dtype=dtype), out)
