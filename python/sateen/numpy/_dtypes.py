"""NumPy's names for the dtypes and their families, and the questions that it answers about them."""

from __future__ import annotations

import builtins
import numbers
import sys
from typing import TYPE_CHECKING, Any, ClassVar, Union

from .. import _native as st
from .._native import Array, DType
from ._arguments import ArrayLike, DTypeLike, Ints

__all__ = [
    "bool", "bool_", "byte", "can_cast", "cdouble", "complex128", "complex64", "complexfloating", "csingle", "double",
    "dtype", "float16", "float32", "float64", "floating", "generic", "half", "inexact", "int16", "int32", "int64",
    "int8", "int_", "intc", "integer", "intp", "iscomplexobj", "isrealobj", "isscalar", "issubdtype", "iterable",
    "long", "longlong", "ndarray", "number", "promote_types", "short", "signedinteger", "single", "ubyte", "uint",
    "uint16", "uint32", "uint64", "uint8", "uintc", "uintp", "ulong", "ulonglong", "unsignedinteger", "ushort",
]  # fmt: skip

dtype = DType
bool = bool_ = st.bool
int8 = byte = st.int8
int16 = short = st.int16
int32 = intc = st.int32
int64 = int_ = intp = long = longlong = st.int64
uint8 = ubyte = st.uint8
uint16 = ushort = st.uint16
uint32 = uintc = st.uint32
uint64 = uint = uintp = ulong = ulonglong = st.uint64
float16 = half = st.float16
float32 = single = st.float32
float64 = double = st.float64
complex64 = csingle = st.complex64
complex128 = cdouble = st.complex128


def _is_numpys(value: object, name: str) -> builtins.bool:
    return isinstance(value, getattr(sys.modules.get("numpy"), name, ()))


def _kind(dtype: DTypeLike) -> str:
    """The kind of a dtype, or `"O"` for a class of other things than numbers."""
    try:
        return DType(dtype).kind
    except TypeError:
        if dtype is Array or not isinstance(dtype, type):
            raise
    return "O"


class _Family(type):
    """A class whose instances are the computed numbers of some kinds of dtype, and NumPy's scalars of those."""

    kinds: str

    def __instancecheck__(cls, value: Any) -> builtins.bool:
        return (st._is_number(value) or _is_numpys(value, "generic")) and value.dtype.kind in cls.kinds

    def __subclasscheck__(cls, other: Any) -> builtins.bool:
        # `x.dtype.type` is NumPy's class, and `float64` is a dtype.
        is_dtype = isinstance(other, DType) or (getattr(other, "__module__", "") == "numpy" and hasattr(other, "dtype"))
        return _kind(other) in cls.kinds if is_dtype else super().__subclasscheck__(other)

    def __getitem__(cls, precision: object) -> _Family:
        return cls


class generic(metaclass=_Family):
    kinds: ClassVar[str] = "buifc"


class number(generic):
    kinds = "uifc"


class integer(number):
    kinds = "ui"


class signedinteger(integer):
    kinds = "i"


class unsignedinteger(integer):
    kinds = "u"


class inexact(number):
    kinds = "fc"


class floating(inexact):
    kinds = "f"


class complexfloating(inexact):
    kinds = "c"


if TYPE_CHECKING:
    ndarray = Array
else:

    class _Arrays(type):
        def __instancecheck__(cls, value: object) -> builtins.bool:
            return not st._is_number(value) if type(value) is Array else _is_numpys(value, "ndarray")

        def __eq__(cls, other: object) -> builtins.bool:
            return other is cls or other is Array or other is getattr(sys.modules.get("numpy"), "ndarray", cls)

        __hash__ = type.__hash__

    class ndarray(metaclass=_Arrays):
        """Stands for `sateen.Array`, except that a computed number is no instance, as NumPy's scalars are not."""

        def __new__(cls, shape: Ints, dtype: DTypeLike = float, *, order: str | None = None) -> Array:
            return st.empty(shape, dtype, order=order or "C")

        def __class_getitem__(cls, parameters: object) -> type:
            return cls

        def __init_subclass__(cls) -> None:
            raise TypeError("ndarray: Sateen's arrays have no subclasses; keep one in an attribute")

    # Annotations such as `dtype[float64]` and `float64 | None` are evaluated when a function is defined.
    DType.__class_getitem__ = classmethod(lambda cls, scalar: cls)
    DType.__or__ = DType.__ror__ = lambda self, other: Union[self, other]  # noqa: UP007


def issubdtype(arg1: DTypeLike, arg2: DTypeLike) -> builtins.bool:
    if isinstance(arg2, _Family):
        return issubclass(arg1, arg2) if isinstance(arg1, _Family) else _kind(arg1) in arg2.kinds
    return not isinstance(arg1, _Family) and DType(arg1) == DType(arg2)


def promote_types(type1: DTypeLike, type2: DTypeLike, /) -> DType:
    return st.result_type(DType(type1), DType(type2))


def can_cast(from_: Any, to: DTypeLike, casting: str = "safe") -> builtins.bool:
    source, target = st.result_type(from_), DType(to)
    if casting in ("no", "equiv", "unsafe"):
        return casting == "unsafe" or source == target
    if casting not in ("safe", "same_kind"):
        raise ValueError(f"can_cast: {casting!r} is no rule for casting")
    is_higher = "buifc".index(source.kind) <= "buifc".index(target.kind)
    return st.can_cast(source, target) or (casting == "same_kind" and is_higher)


def isscalar(element: object) -> builtins.bool:
    if type(element) is Array:
        return st._is_number(element)
    return isinstance(element, (float, int, str, bytes, numbers.Number, generic))


def iscomplexobj(x: ArrayLike) -> builtins.bool:
    return st.asarray(x).dtype.kind == "c"


def isrealobj(x: ArrayLike) -> builtins.bool:
    return not iscomplexobj(x)


def iterable(y: Any) -> builtins.bool:
    try:
        iter(y)
    except TypeError:
        return False
    return True
