"""The assertions of `numpy.testing` that scripts check their results with."""

from __future__ import annotations

from collections.abc import Callable

from .. import _native as st
from .._native import Array
from ._arguments import ArrayLike, together
from ._elementwise import isclose

__all__ = [
    "assert_allclose",
    "assert_almost_equal",
    "assert_array_almost_equal",
    "assert_array_equal",
    "assert_array_less",
    "assert_equal",
]


def _require(relation: str, holds: Callable[[Array, Array], Array], x: ArrayLike, y: ArrayLike, message: str) -> None:
    a, b = together((x, y))
    if a.ndim and b.ndim and a.shape != b.shape:
        raise AssertionError(f"shapes {a.shape} and {b.shape} differ\n{message}")
    wrong = ~holds(a, b)
    if wrong.any():
        raise AssertionError(f"{wrong.sum()} of {wrong.size} elements are not {relation}\n{a!r}\n{b!r}\n{message}")


def assert_allclose(
    actual: ArrayLike,
    desired: ArrayLike,
    rtol: float = 1e-7,
    atol: float = 0,
    equal_nan: bool = True,
    err_msg: str = "",
) -> None:
    _require("close", lambda a, b: isclose(a, b, rtol, atol, equal_nan), actual, desired, err_msg)


def assert_array_equal(actual: ArrayLike, desired: ArrayLike, err_msg: str = "") -> None:
    _require("equal", lambda a, b: (a == b) | (st.isnan(a) & st.isnan(b)), actual, desired, err_msg)


def assert_array_almost_equal(actual: ArrayLike, desired: ArrayLike, decimal: int = 6, err_msg: str = "") -> None:
    assert_allclose(actual, desired, 0, 1.5 * 10.0**-decimal, err_msg=err_msg)


def assert_almost_equal(actual: ArrayLike, desired: ArrayLike, decimal: int = 7, err_msg: str = "") -> None:
    assert_array_almost_equal(actual, desired, decimal, err_msg)


def assert_array_less(x: ArrayLike, y: ArrayLike, err_msg: str = "") -> None:
    _require("less", st.less, x, y, err_msg)


assert_equal = assert_array_equal
