"""`numpy.linalg`: `sateen.linalg`, with NumPy's arguments and results where those differ."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import _native as st
from .. import linalg as _core
from .._native import Array
from ..linalg import (
    LinAlgError,
    cond,
    cross,
    diagonal,
    matmul,
    matrix_norm,
    matrix_transpose,
    outer,
    svdvals,
    tensordot,
    trace,
    vecdot,
    vector_norm,
)
from ._arguments import ArrayLike, Axes, together, unsupported
from ._missing import missing

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "inv", "lstsq",
    "matmul", "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "multi_dot", "norm", "outer", "pinv",
    "qr", "slogdet", "solve", "svd", "svdvals", "tensordot", "trace", "vecdot", "vector_norm",
]  # fmt: skip
__dir__ = __all__.copy


def _square(name: str, a: ArrayLike) -> Array:
    """An operand of square matrices. NumPy's error for any other is a `LinAlgError`."""
    matrices = st.asarray(a)
    if matrices.ndim < 2 or matrices.shape[-1] != matrices.shape[-2]:
        raise LinAlgError(f"{name}: shape {list(matrices.shape)} is not that of square matrices")
    return matrices


def solve(a: ArrayLike, b: ArrayLike) -> Array:
    a, b = together((a, b))
    return _core.solve(_square("solve", a), b)


def inv(a: ArrayLike) -> Array:
    return _core.inv(_square("inv", a))


def det(a: ArrayLike) -> Array:
    return _core.det(_square("det", a))


def slogdet(a: ArrayLike) -> _core.SlogdetResult:
    return _core.slogdet(_square("slogdet", a))


def cholesky(a: ArrayLike, /, *, upper: bool = False) -> Array:
    return _core.cholesky(_square("cholesky", a), upper=upper)


def matrix_power(a: ArrayLike, n: int) -> Array:
    return _core.matrix_power(_square("matrix_power", a), n)


def qr(a: ArrayLike, mode: Any = "reduced") -> Any:
    if mode == "raw":
        raise unsupported("qr", 'mode "raw"')
    return _core.qr(a, mode)


def eigh(a: ArrayLike, UPLO: Any = "L") -> _core.EighResult:
    return _core.eigh(_square("eigh", a), UPLO.upper())


def eigvalsh(a: ArrayLike, UPLO: Any = "L") -> Array:
    return _core.eigvalsh(_square("eigvalsh", a), UPLO.upper())


def eig(a: ArrayLike) -> _core.EigResult:
    """The results are real if the matrices and all their eigenvalues are."""
    a = _square("eig", a)
    values, vectors = both = _core.eig(a)
    return (
        both if a.dtype.kind == "c" or values.imag.any() else _core.EigResult(values.real.copy(), vectors.real.copy())
    )


def eigvals(a: ArrayLike) -> Array:
    """The result is real if the matrices and all their eigenvalues are."""
    a = _square("eigvals", a)
    values = _core.eigvals(a)
    return values if a.dtype.kind == "c" or values.imag.any() else values.real.copy()


def svd(a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    return _core.svd(a, full_matrices) if compute_uv else svdvals(a)


def pinv(a: ArrayLike, rcond: ArrayLike = 1e-15, hermitian: bool = False, *, rtol: ArrayLike = None) -> Array:
    return _core.pinv(a, rtol=rcond if rtol is None else rtol)


def matrix_rank(A: ArrayLike, tol: ArrayLike = None, hermitian: bool = False, *, rtol: ArrayLike = None) -> Array:
    a = st.asarray(A)
    if a.ndim < 2:
        return a.any().astype(st.int64)
    return (
        _core.matrix_rank(a, rtol=rtol)
        if tol is None
        else (svdvals(a) > st.asarray(tol, device=a.device)[..., None]).sum(-1)
    )


def lstsq(a: ArrayLike, b: ArrayLike, rcond: float | None = None) -> tuple[Array, Array, Array, Array]:
    """There are residuals only for a matrix of full rank with more rows than columns."""
    a, b = together((a, b))
    solution, residuals, rank, values = _core.lstsq(a, b, None if rcond is None or rcond < 0 else rcond)
    has_residuals = a.shape[-2] > a.shape[-1] == rank
    return solution, residuals.ravel()[: None if has_residuals else 0], rank.astype(st.int32), values


def norm(x: ArrayLike, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Array:
    """As in NumPy, a Euclidean norm is the root of a plain sum of squares. `sateen.linalg.norm` never overflows."""
    x = st.asarray(x)
    if x.dtype is st.float64 or x.dtype is st.float32:
        if axis is None and not keepdims and (ord is None or (ord == 2 and x.ndim == 1)):
            flat = x if x.ndim == 1 else x.ravel()
            return st.sqrt(flat @ flat)
        if type(axis) is int and ord in (None, 2):
            return st.sqrt(st.sum_squares(x, axis, keepdims=bool(keepdims)))
    return _core.norm(x, ord, axis, keepdims)


def multi_dot(arrays: Sequence[ArrayLike]) -> Array:
    factors = together(arrays)
    if len(factors) < 2:
        raise ValueError("multi_dot: it takes two arrays or more")
    if len(factors) > 25:
        return functools.reduce(st.matmul, factors)
    # `einsum` finds a good order. A vector at either end lacks the outer axis.
    pairs = [chr(97 + at) + chr(98 + at) for at in range(len(factors))]
    ends = pairs[0][: factors[0].ndim - 1] + pairs[-1][1:][: factors[-1].ndim - 1]
    pairs[0], pairs[-1] = pairs[0][-factors[0].ndim :], pairs[-1][: factors[-1].ndim]
    return st.einsum(f"{','.join(pairs)}->{ends}", *factors)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        raise missing(__name__, name)
