"""Linear algebra on batches of matrices, which are the last two axes, with the same bits on every device.

It has the Array API standard's `linalg` extension, and `norm`, `cond`, `lstsq`, `lu`, `solve_triangular` and `expm`.
Decompositions take `float32`, `float64` and their complex dtypes. Integers count as `float64`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, SupportsIndex, overload

from . import _native
from ._native import Array, _factor, _norm, _solve, _truncated, matmul, matrix_transpose, tensordot, vecdot
from ._native import _LinAlgError as LinAlgError

__all__ = [
    "EigResult", "EighResult", "LUResult", "LinAlgError", "LstsqResult", "QRResult", "SVDResult", "SlogdetResult",
    "cholesky", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "expm", "inv", "lstsq", "lu",
    "matmul", "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "norm", "outer", "pinv", "qr",
    "slogdet", "solve", "solve_triangular", "svd", "svdvals", "tensordot", "trace", "vecdot", "vector_norm",
]  # fmt: skip

_Axes = SupportsIndex | Sequence[SupportsIndex] | None
_Order = float | Literal["fro", "nuc"] | None


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class LstsqResult(NamedTuple):
    solution: Array
    residuals: Array
    rank: Array
    singular_values: Array


class LUResult(NamedTuple):
    P: Array
    L: Array
    U: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def solve(x1: object, x2: object, /) -> Array:
    """Give the `x` for which `x1 @ x` is `x2`, one vector or matrices. A singular `x1` raises `LinAlgError`."""
    return _solve("solve", x1, x2, False, False)


def solve_triangular(a: object, b: object, /, *, lower: bool = False, unit_diagonal: bool = False) -> Array:
    """As `solve`, reading only the upper or the `lower` triangle of `a`."""
    return _solve("solve_triangular", a, b, not lower, bool(unit_diagonal))


def inv(x: object, /) -> Array:
    """Give the inverse of each matrix. A singular one raises `LinAlgError`."""
    return _factor("inv", x, False)[0]


def cholesky(x: object, /, *, upper: bool = False) -> Array:
    """Give the lower `L` for which `x` is `L Lᴴ`, or the `upper` `U` for which it is `Uᴴ U`, from that triangle of `x`.

    A matrix that is not positive definite raises `LinAlgError`.
    """
    return _factor("cholesky", x, bool(upper))[0]


def lu(x: object, /) -> LUResult:
    """Give a permutation matrix, a lower one with ones on its diagonal and an upper one, whose product is `x`."""
    return LUResult(*_factor("lu", x, False))


def det(x: object, /) -> Array:
    """Give the determinant of each matrix."""
    return _factor("det", x, False)[0]


def slogdet(x: object, /) -> SlogdetResult:
    """Give the sign or phase of each determinant, and the logarithm of its magnitude."""
    return SlogdetResult(*_factor("slogdet", x, False))


@overload
def qr(x: object, /, mode: Literal["reduced", "complete"] = "reduced") -> QRResult: ...
@overload
def qr(x: object, /, mode: Literal["r"]) -> Array: ...
def qr(x: object, /, mode: str = "reduced") -> QRResult | Array:
    """Give `Q` with orthonormal columns and the upper `R`, whose product is `x`.

    With the mode "complete" `Q` is square, and with "r" the result is the reduced `R` alone.
    """
    if mode == "r":
        return _factor("qr_upper", x, False)[0]
    if mode not in ("reduced", "complete"):
        raise ValueError(f"qr: mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    return QRResult(*_factor("qr", x, mode == "complete"))


def _with_lower(name: str, x: object, triangle: str) -> object:
    """Give matrices whose lower triangle stands for the same Hermitian ones as that `triangle` of `x`."""
    if triangle not in ("L", "U"):
        raise ValueError(f"{name}: UPLO must be 'L' or 'U', not {triangle!r}")
    return x if triangle == "L" else _native.conj(_native.asarray(x).mT)


def eigh(x: object, /, UPLO: Literal["L", "U"] = "L") -> EighResult:
    """Give the eigenvalues of Hermitian matrices in rising order, and the eigenvectors as columns.

    Only the lower triangle is read, or with `UPLO="U"` the upper one.
    """
    return EighResult(*_factor("eigh", _with_lower("eigh", x, UPLO), False))


def eigvalsh(x: object, /, UPLO: Literal["L", "U"] = "L") -> Array:
    """Give the eigenvalues of `eigh` alone."""
    return _factor("eigvalsh", _with_lower("eigvalsh", x, UPLO), False)[0]


def eig(x: object, /) -> EigResult:
    """Give the eigenvalues of any square matrices, and unit eigenvectors as columns. Both are always complex."""
    return EigResult(*_factor("eig", x, False))


def eigvals(x: object, /) -> Array:
    """Give the eigenvalues of `eig` alone."""
    return _factor("eigvals", x, False)[0]


@overload
def svd(x: object, /, full_matrices: bool = True, *, compute_uv: Literal[True] = True) -> SVDResult: ...
@overload
def svd(x: object, /, full_matrices: bool = True, *, compute_uv: Literal[False]) -> Array: ...
def svd(x: object, /, full_matrices: bool = True, *, compute_uv: bool = True) -> SVDResult | Array:
    """Give `U`, the singular values `S` in falling order and `Vh`, for which `x` is `U diag(S) Vh`.

    With `full_matrices`, `U` and `Vh` are square. Without `compute_uv`, the result is `S` alone.
    """
    return SVDResult(*_factor("svd", x, bool(full_matrices))) if compute_uv else svdvals(x)


def svdvals(x: object, /) -> Array:
    """Give the singular values in falling order."""
    return _factor("svdvals", x, False)[0]


def matrix_rank(x: object, /, *, rtol: object = None) -> Array:
    """Count the singular values above `rtol` times the greatest. By default that is epsilon times the longer side."""
    return _truncated("matrix_rank", x, x, rtol)[0]


def pinv(x: object, /, *, rtol: object = None) -> Array:
    """Give the pseudo-inverse, in which the singular values that `matrix_rank` does not count are 0."""
    return _truncated("pinv", x, x, rtol)[0]


def lstsq(a: object, b: object, /, rcond: object = None) -> LstsqResult:
    """Give the shortest `x` that makes `a @ x - b` shortest, that length squared, the rank and the singular values.

    `b` is one vector or matrices, and there is a residual for each column, whatever the rank. `rcond` is the `rtol` of
    `matrix_rank`.
    """
    return LstsqResult(*_truncated("lstsq", a, b, rcond))


def expm(x: object, /) -> Array:
    """Give the exponential of each matrix."""
    return _factor("expm", x, False)[0]


def matrix_power(x: object, n: SupportsIndex, /) -> Array:
    """Raise each matrix to a whole power. A negative one needs the inverse."""
    return _native._matrix_power(x, n)


def vector_norm(x: object, /, *, axis: _Axes = None, keepdims: bool = False, ord: float = 2) -> Array:
    """Give `sum(abs(x) ** ord) ** (1 / ord)` over some axes, with no overflow on the way. 0 counts what is not zero."""
    return _norm("vector_norm", x, ord, axis, bool(keepdims))


def matrix_norm(x: object, /, *, keepdims: bool = False, ord: _Order = "fro") -> Array:
    """Give a norm of each matrix: "fro", "nuc", ±1, ±2 or ±inf."""
    return _norm("matrix_norm", x, ord, None, bool(keepdims))


def norm(x: object, /, ord: _Order = None, axis: _Axes = None, keepdims: bool = False) -> Array:
    """Give `vector_norm` over one axis and `matrix_norm` over two. With no `ord`, it is Euclidean over any axes."""
    return _norm("norm", x, ord, axis, bool(keepdims))


def cond(x: object, /, p: _Order = None) -> Array:
    """Give the norm of each matrix times that of its inverse. `p` is as for `matrix_norm`, and 2 by default."""
    return _norm("cond", x, p, None, False)


def cross(x1: object, x2: object, /, *, axis: SupportsIndex = -1) -> Array:
    """Give the cross products of the vectors of 3 elements along one axis."""
    return _native._cross(x1, x2, axis)


def outer(x1: object, x2: object, /) -> Array:
    """Give the matrix of the products of two vectors' elements."""
    return _solve("outer", x1, x2, False, False)


def diagonal(x: Array, /, *, offset: SupportsIndex = 0) -> Array:
    """Give a view of each matrix's diagonal that lies `offset` places above the main one."""
    return _native.diagonal(x, offset, -2, -1)


def trace(x: object, /, *, offset: SupportsIndex = 0, dtype: object = None) -> Array:
    """Give the sum of each such diagonal, with dtypes as for `sum`."""
    return _native._trace(x, offset, dtype)


def __dir__() -> list[str]:
    return __all__
