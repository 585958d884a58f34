"""The assertions of `numpy.testing` that scripts check their results with."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from unittest import TestCase

from .. import _native as st
from .._native import Array
from ._arguments import ArrayLike, together
from ._elementwise import isclose
from ._missing import missing

__all__ = [
    "TestCase", "assert_", "assert_allclose", "assert_almost_equal", "assert_approx_equal", "assert_array_almost_equal",
    "assert_array_equal", "assert_array_less", "assert_equal", "assert_raises", "assert_raises_regex", "assert_warns",
]  # fmt: skip
__dir__ = __all__.copy


def _require(
    relation: str, holds: Callable[[Array, Array], Array], x: ArrayLike, y: ArrayLike, message: str, strict: bool
) -> None:
    a, b = together((x, y))
    if (strict or (a.ndim and b.ndim)) and a.shape != b.shape:
        raise AssertionError(f"shapes {a.shape} and {b.shape} differ\n{message}")
    if strict and a.dtype != b.dtype:
        raise AssertionError(f"dtypes {a.dtype} and {b.dtype} differ\n{message}")
    wrong = ~holds(a, b)
    if wrong.any():
        raise AssertionError(f"{wrong.sum()} of {wrong.size} elements are not {relation}\n{a!r}\n{b!r}\n{message}")


def _are_nans(a: Array, b: Array) -> Array:
    return st.isnan(a) & st.isnan(b)


def assert_(val: object, msg: Any = "") -> None:
    if not val:
        raise AssertionError(msg() if callable(msg) else msg)


def assert_allclose(
    actual: ArrayLike,
    desired: ArrayLike,
    rtol: float = 1e-7,
    atol: float = 0,
    equal_nan: bool = True,
    err_msg: str = "",
    verbose: bool = True,
    *,
    strict: bool = False,
) -> None:
    _require("close", lambda a, b: isclose(a, b, rtol, atol, equal_nan), actual, desired, err_msg, strict)


def assert_array_equal(
    actual: ArrayLike, desired: ArrayLike, err_msg: str = "", verbose: bool = True, *, strict: bool = False
) -> None:
    try:
        _require("equal", lambda a, b: (a == b) | _are_nans(a, b), actual, desired, err_msg, strict)
    except TypeError:
        assert_(actual == desired, f"{actual!r} is not {desired!r}\n{err_msg}")


def assert_equal(actual: Any, desired: Any, err_msg: str = "", verbose: bool = True, *, strict: bool = False) -> None:
    """Compares dicts, lists and tuples item by item."""
    if isinstance(actual, dict) and isinstance(desired, dict):
        assert_(actual.keys() == desired.keys(), f"keys {list(actual)} and {list(desired)} differ\n{err_msg}")
        actual, desired = [actual[key] for key in desired], list(desired.values())
    if not (isinstance(actual, list | tuple) and isinstance(desired, list | tuple)):
        return assert_array_equal(actual, desired, err_msg, strict=strict)
    assert_(len(actual) == len(desired), f"lengths {len(actual)} and {len(desired)} differ\n{err_msg}")
    for pair in zip(actual, desired, strict=True):
        assert_equal(*pair, err_msg=err_msg)


def assert_array_almost_equal(
    actual: ArrayLike, desired: ArrayLike, decimal: int = 6, err_msg: str = "", verbose: bool = True
) -> None:
    assert_allclose(actual, desired, 0, 1.5 * 10.0**-decimal, err_msg=err_msg)


def assert_almost_equal(
    actual: ArrayLike, desired: ArrayLike, decimal: int = 7, err_msg: str = "", verbose: bool = True
) -> None:
    assert_array_almost_equal(actual, desired, decimal, err_msg)


def assert_approx_equal(
    actual: float, desired: float, significant: int = 7, err_msg: str = "", verbose: bool = True
) -> None:
    scale = (abs(actual) + abs(desired)) / 2
    digit = math.floor(math.log10(scale)) + 1 - significant if 0 < scale < math.inf else 0
    assert_allclose(actual, desired, 0, 10.0**digit, err_msg=err_msg)


def assert_array_less(
    x: ArrayLike, y: ArrayLike, err_msg: str = "", verbose: bool = True, *, strict: bool = False
) -> None:
    _require("less", lambda a, b: (a < b) | _are_nans(a, b), x, y, err_msg, strict)


assert_raises, assert_raises_regex, assert_warns = (
    getattr(TestCase(), name) for name in ("assertRaises", "assertRaisesRegex", "assertWarns")
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        raise missing(__name__, name)
