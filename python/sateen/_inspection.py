"""What the library, its dtypes and its devices can do."""

from __future__ import annotations

import builtins
import math
from dataclasses import dataclass
from typing import Any

from . import _native
from ._native import Array, Device, DType

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}

_STANDARD = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float32", "float64", "complex64", "complex128"),
)

#: The bits after the point, and the greatest exponent.
_FORMATS = {"bfloat16": (7, 127), "float16": (10, 15), "float32": (23, 127), "float64": (52, 1023)}


@dataclass(frozen=True)
class FloatInfo:
    """The limits of a floating-point dtype, or of each part of a complex one."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    smallest_subnormal: float
    dtype: DType

    @property
    def tiny(self) -> float:
        """NumPy's other name for `smallest_normal`."""
        return self.smallest_normal

    @property
    def precision(self) -> int:
        """The decimal digits that are always kept."""
        return int(-math.log10(self.eps))

    @property
    def resolution(self) -> float:
        """Ten to the power of minus `precision`."""
        return 10.0**-self.precision


@dataclass(frozen=True)
class IntegerInfo:
    """The limits of an integer dtype."""

    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(given: object) -> DType:
    return given.dtype if isinstance(given, Array) else DType(given)


def finfo(type: object, /) -> FloatInfo:
    """Give the limits of a floating-point dtype, or of an array's."""
    dtype = _dtype_of(type)
    if dtype.kind not in "fc":
        raise ValueError(f"finfo: {dtype} is not a floating-point dtype")
    part = DType(f"float{4 * dtype.itemsize}") if dtype.kind == "c" else dtype
    digits, exponent = _FORMATS[part.name]
    eps, normal = 2.0**-digits, 2.0 ** (1 - exponent)
    greatest = (2 - eps) * 2.0**exponent
    return FloatInfo(8 * part.itemsize, eps, greatest, -greatest, normal, normal * eps, part)


def iinfo(type: object, /) -> IntegerInfo:
    """Give the limits of an integer dtype, or of an array's."""
    dtype = _dtype_of(type)
    if dtype.kind not in "iu":
        raise ValueError(f"iinfo: {dtype} is not an integer dtype")
    bits = 8 * dtype.itemsize
    least = -(1 << bits - 1) if dtype.kind == "i" else 0
    return IntegerInfo(bits, least + (1 << bits) - 1, least, dtype)


def isdtype(dtype: object, kind: object) -> builtins.bool:
    """Tell whether a dtype is of a kind, such as `"integral"`, or is another dtype, or matches any of a tuple."""
    if isinstance(kind, tuple):
        return any([isdtype(dtype, each) for each in kind])
    if not isinstance(kind, str):
        return DType(dtype) == DType(kind)
    if kind not in _KINDS:
        raise ValueError(f"isdtype: {kind!r} is not one of the kinds {', '.join(map(repr, _KINDS))}")
    return DType(dtype).kind in _KINDS[kind]


class __array_namespace_info__:
    """The inspection API of the Array API standard. Every device has the same dtypes."""

    def capabilities(self) -> dict[str, Any]:
        """Say which of the standard's optional features there are."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 32}

    def default_device(self) -> Device:
        """Give the CPU."""
        return Device("cpu")

    def default_dtypes(self, *, device: Device | str | None = None) -> dict[str, DType]:
        """Give the dtypes that are used where none is named."""
        Device(device or "cpu")
        return {
            "real floating": _native.float64,
            "complex floating": _native.complex128,
            "integral": _native.int64,
            "indexing": _native.int64,
        }

    def dtypes(
        self, *, device: Device | str | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """Give the standard's dtypes by name, or those of a kind."""
        Device(device or "cpu")
        return {name: DType(name) for name in _STANDARD if kind is None or isdtype(name, kind)}

    def devices(self) -> tuple[Device, ...]:
        """Give the CPU, then every GPU that can be used."""
        return tuple(Device.all())
