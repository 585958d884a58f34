"""NumPy's settings for printing, and for floating-point errors."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from .. import _native as st
from ._arguments import ArrayLike, unsupported

__all__ = [
    "array2string", "array_str", "binary_repr", "errstate", "get_printoptions", "geterr", "printoptions",
    "set_printoptions", "seterr",
]  # fmt: skip

_printing: dict[str, Any] = {"precision": 8, "suppress": False, "threshold": 1000, "edgeitems": 3, "linewidth": 75}
_ERRORS = ("divide", "over", "under", "invalid")


def get_printoptions() -> dict[str, Any]:
    return dict(_printing)


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: float | None = None,
    suppress: bool | None = None,
) -> None:
    """Sets how all of Sateen's arrays are printed, by every thread."""
    counts = {"precision": precision, "threshold": threshold, "edgeitems": edgeitems, "linewidth": linewidth}
    options: dict[str, Any] = _printing | {
        name: int(min(count, sys.maxsize)) for name, count in counts.items() if count is not None
    }
    if min(options[name] for name in counts) < 0:
        raise ValueError("set_printoptions: a count is negative")
    options["suppress"] = options["suppress"] if suppress is None else bool(suppress)
    st._set_print_options(**options)
    _printing.update(options)


@contextlib.contextmanager
def printoptions(*args: Any, **kwargs: Any) -> Iterator[dict[str, Any]]:
    earlier = get_printoptions()
    try:
        set_printoptions(*args, **kwargs)
        yield get_printoptions()
    finally:
        set_printoptions(**earlier)


def array2string(
    a: ArrayLike,
    max_line_width: int | None = None,
    precision: int | None = None,
    suppress_small: bool | None = None,
    separator: str = " ",
    *,
    threshold: int | None = None,
    edgeitems: int | None = None,
) -> str:
    with printoptions(precision, threshold, edgeitems, max_line_width, suppress_small):
        return st._text(a, separator)


def array_str(
    a: ArrayLike, max_line_width: int | None = None, precision: int | None = None, suppress_small: bool | None = None
) -> str:
    return array2string(a, max_line_width, precision, suppress_small)


def geterr() -> dict[str, str]:
    return dict.fromkeys(_ERRORS, "ignore")


def seterr(
    all: str | None = None,
    divide: str | None = None,
    over: str | None = None,
    under: str | None = None,
    invalid: str | None = None,
) -> dict[str, str]:
    """Sateen gives infinities and NaNs in silence. So a program that counts on an exception for them is refused."""
    if not {all, divide, over, under, invalid} <= {None, "ignore", "warn", "print"}:
        raise unsupported("seterr", "floating-point exceptions; test the result with isfinite")
    return geterr()


@contextlib.contextmanager
def errstate(**kwargs: str | None) -> Iterator[None]:
    seterr(**kwargs)
    yield


def binary_repr(num: int, width: int | None = None) -> str:
    num = int(num)
    if width is not None and (~num if num < 0 else num).bit_length() + (num < 0) > width:
        raise ValueError(f"binary_repr: {num} does not fit {width} bits")
    return f"{num:b}" if width is None else f"{num % (1 << width):0{width}b}"
