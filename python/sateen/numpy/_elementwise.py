"""NumPy's ufuncs, and its other elementwise functions."""

from __future__ import annotations

import functools
import inspect
import math
import operator
from collections.abc import Callable
from typing import Any

from .. import _native as st
from .._fuse import fuse
from .._inspection import finfo
from .._native import Array
from ._arguments import ArrayLike, deliver, plain, together
from ._ufunc import ufunc

__all__ = [
    "abs", "absolute", "acos", "acosh", "add", "allclose", "angle", "arccos", "arccosh", "arcsin", "arcsinh", "arctan",
    "arctan2", "arctanh", "around", "array_equal", "array_equiv", "asin", "asinh", "atan", "atan2", "atanh",
    "bitwise_and", "bitwise_count", "bitwise_invert", "bitwise_left_shift", "bitwise_not", "bitwise_or",
    "bitwise_right_shift", "bitwise_xor", "cbrt", "ceil", "clip", "conj", "conjugate", "copysign", "cos", "cosh",
    "deg2rad", "degrees", "divide", "divmod", "equal", "exp", "exp2", "expm1", "fabs", "fix", "float_power", "floor",
    "floor_divide", "fmax", "fmin", "fmod", "frexp", "gcd", "greater", "greater_equal", "heaviside", "hypot", "imag",
    "invert", "isclose", "iscomplex", "isfinite", "isinf", "isnan", "isneginf", "isposinf", "isreal", "lcm", "ldexp",
    "left_shift", "less", "less_equal", "log", "log10", "log1p", "log2", "logaddexp", "logaddexp2", "logical_and",
    "logical_not", "logical_or", "logical_xor", "maximum", "minimum", "mod", "modf", "multiply", "nan_to_num",
    "negative", "nextafter", "not_equal", "packbits", "positive", "pow", "power", "rad2deg", "radians", "real",
    "real_if_close", "reciprocal", "remainder", "right_shift", "rint", "round", "sign", "signbit", "sin", "sinc",
    "sinh", "spacing", "sqrt", "square", "subtract", "tan", "tanh", "true_divide", "trunc", "unpackbits",
]  # fmt: skip


def _composed(function: Callable[..., Any]) -> ufunc:
    """Makes a ufunc of a function that is written with the core's."""

    @functools.wraps(function)
    def on_one_device(*operands: Any) -> Any:
        # A step that saw only a number or a list would give an array on the CPU, and in a dtype of its own.
        arrays = [each for each in operands if type(each) is Array]
        if not arrays and any(type(each) in (list, tuple) for each in operands):
            # A list may hold numbers that lie on a GPU.
            operands = tuple(st.asarray(each) if type(each) in (list, tuple) else each for each in operands)
            arrays = [each for each in operands if type(each) is Array]
        elif len(arrays) in (0, len(operands)):
            return function(*operands)
        dtypes = [st.result_type(*operands) if type(each) in (int, float, complex) else None for each in operands]
        device = arrays[0].device
        return function(*(st.asarray(x, dtype, device=device) for x, dtype in zip(operands, dtypes, strict=True)))

    count = inspect.unwrap(function).__code__.co_argcount
    return ufunc(function.__name__, on_one_device if count > 1 else function, count)


def _fused_if_long(function: Callable[..., Any]) -> Callable[..., Any]:
    """Fuses a function of several steps when its operands are large. Numbers and small arrays are quicker unfused."""
    fused = fuse(function)

    @functools.wraps(function)
    def either(*operands: Any) -> Any:
        for each in operands:
            if type(each) is Array and each.size >= 1024:
                return fused(*operands)
        return function(*operands)

    return either


def _real(x: ArrayLike) -> Any:
    """An operand in the float dtype that a maths function takes it in."""
    if type(x) in (int, float):
        return st.multiply(x, 1.0)
    array = st.asarray(x)
    if array.dtype.kind == "c":
        raise TypeError(f"a function of real numbers does not take {array.dtype}")
    return array if array.dtype.kind == "f" else array.astype(st.result_type(array.dtype, st.float16))


absolute = ufunc("absolute", st.abs, 1)
arccos = ufunc("arccos", st.acos, 1)
arccosh = ufunc("arccosh", st.acosh, 1)
arcsin = ufunc("arcsin", st.asin, 1)
arcsinh = ufunc("arcsinh", st.asinh, 1)
arctan = ufunc("arctan", st.atan, 1)
arctanh = ufunc("arctanh", st.atanh, 1)
cbrt = ufunc("cbrt", st.cbrt, 1)
ceil = ufunc("ceil", st.ceil, 1)
conjugate = ufunc("conjugate", st.conj, 1)
cos = ufunc("cos", st.cos, 1)
cosh = ufunc("cosh", st.cosh, 1)
exp = ufunc("exp", st.exp, 1)
exp2 = ufunc("exp2", st.exp2, 1)
expm1 = ufunc("expm1", st.expm1, 1)
floor = ufunc("floor", st.floor, 1)
invert = ufunc("invert", st.bitwise_invert, 1)
isfinite = ufunc("isfinite", st.isfinite, 1)
isinf = ufunc("isinf", st.isinf, 1)
isnan = ufunc("isnan", st.isnan, 1)
log = ufunc("log", st.log, 1)
log10 = ufunc("log10", st.log10, 1)
log1p = ufunc("log1p", st.log1p, 1)
log2 = ufunc("log2", st.log2, 1)
logical_not = ufunc("logical_not", st.logical_not, 1)
negative = ufunc("negative", st.negative, 1)
positive = ufunc("positive", st.positive, 1)
sign = ufunc("sign", st.sign, 1)
signbit = ufunc("signbit", st.signbit, 1)
sin = ufunc("sin", st.sin, 1)
sinh = ufunc("sinh", st.sinh, 1)
sqrt = ufunc("sqrt", st.sqrt, 1)
square = ufunc("square", st.square, 1)
tan = ufunc("tan", st.tan, 1)
tanh = ufunc("tanh", st.tanh, 1)
trunc = ufunc("trunc", st.trunc, 1)

add = ufunc("add", st.add, 2)
arctan2 = ufunc("arctan2", st.atan2, 2)
bitwise_and = ufunc("bitwise_and", st.bitwise_and, 2)
bitwise_or = ufunc("bitwise_or", st.bitwise_or, 2)
bitwise_xor = ufunc("bitwise_xor", st.bitwise_xor, 2)
copysign = ufunc("copysign", st.copysign, 2)
divide = ufunc("divide", st.divide, 2)
equal = ufunc("equal", st.equal, 2)
floor_divide = ufunc("floor_divide", st.floor_divide, 2)
greater = ufunc("greater", st.greater, 2)
greater_equal = ufunc("greater_equal", st.greater_equal, 2)
hypot = ufunc("hypot", st.hypot, 2)
left_shift = ufunc("left_shift", st.bitwise_left_shift, 2)
less = ufunc("less", st.less, 2)
less_equal = ufunc("less_equal", st.less_equal, 2)
logaddexp = ufunc("logaddexp", st.logaddexp, 2)
logical_and = ufunc("logical_and", st.logical_and, 2)
logical_or = ufunc("logical_or", st.logical_or, 2)
logical_xor = ufunc("logical_xor", st.logical_xor, 2)
maximum = ufunc("maximum", st.maximum, 2)
minimum = ufunc("minimum", st.minimum, 2)
multiply = ufunc("multiply", st.multiply, 2)
nextafter = ufunc("nextafter", st.nextafter, 2)
not_equal = ufunc("not_equal", st.not_equal, 2)
power = ufunc("power", st.pow, 2)
remainder = ufunc("remainder", st.remainder, 2)
right_shift = ufunc("right_shift", st.bitwise_right_shift, 2)
subtract = ufunc("subtract", st.subtract, 2)

abs, mod, true_divide, conj, pow = absolute, remainder, divide, conjugate, power
acos, acosh, asin, asinh, atan, atan2, atanh = arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh
bitwise_not = bitwise_invert = invert
bitwise_left_shift, bitwise_right_shift = left_shift, right_shift


@_composed
def fabs(x: ArrayLike) -> Array:
    return st.abs(_real(x))


@_composed
def rint(x: ArrayLike) -> Array:
    return st.round(x if st.result_type(x).kind == "c" else _real(x))


@_composed
def reciprocal(x: ArrayLike) -> Array:
    dtype = st.result_type(x)
    return (
        st.reciprocal(x) if dtype.kind in "fc" else st.multiply(x, st.abs(x) == 1, dtype="i1" if dtype == "?" else None)
    )


@_composed
def deg2rad(x: ArrayLike) -> Array:
    return st.multiply(_real(x), math.pi / 180)


@_composed
def rad2deg(x: ArrayLike) -> Array:
    return st.multiply(_real(x), 180 / math.pi)


radians, degrees = deg2rad, rad2deg


@_composed
def float_power(x1: ArrayLike, x2: ArrayLike) -> Array:
    return st.pow(x1, x2, dtype=st.result_type(x1, x2, st.float64))


@_composed
@_fused_if_long
def fmax(x1: ArrayLike, x2: ArrayLike) -> Array:
    return st.where(st.isnan(x1), x2, st.where(st.isnan(x2), x1, st.maximum(x1, x2)))


@_composed
@_fused_if_long
def fmin(x1: ArrayLike, x2: ArrayLike) -> Array:
    return st.where(st.isnan(x1), x2, st.where(st.isnan(x2), x1, st.minimum(x1, x2)))


@_composed
@_fused_if_long
def fmod(x1: ArrayLike, x2: ArrayLike) -> Array:
    floored = st.remainder(x1, x2)
    if floored.dtype.kind == "f":
        return st.copysign(st.remainder(st.abs(x1, dtype=floored.dtype), st.abs(x2, dtype=floored.dtype)), x1)
    return st.where((floored != 0) & (st.less(x1, 0) != st.less(x2, 0)), floored - x2, floored)


@_composed
@_fused_if_long
def heaviside(x1: ArrayLike, x2: ArrayLike) -> Array:
    x = _real(x1)
    return st.where(x == 0, x2, st.maximum(st.sign(x), 0))


@_composed
@_fused_if_long
def logaddexp2(x1: ArrayLike, x2: ArrayLike) -> Array:
    larger, smaller = _real(st.maximum(x1, x2)), _real(st.minimum(x1, x2))
    return st.add(larger, st.where(larger == smaller, 1, st.log1p(st.exp2(smaller - larger)) / math.log(2)))


@_composed
def gcd(x1: ArrayLike, x2: ArrayLike) -> Array:
    dtype = st.result_type(x1, x2)
    if dtype.kind not in "iu":
        raise TypeError(f"gcd: not defined for {dtype}")
    a, b = st.broadcast_arrays(*(st.abs(each, dtype=dtype) for each in together((x1, x2))))
    while b.any():
        a, b = st.where(b != 0, b, a), a % b
    return st.abs(a)


@_composed
def lcm(x1: ArrayLike, x2: ArrayLike) -> Array:
    return st.abs(st.floor_divide(x1, gcd(x1, x2)) * x2)


@_composed
@_fused_if_long
def ldexp(x1: ArrayLike, x2: ArrayLike) -> Array:
    x = _real(x1)
    # Three factors reach from the least `float64` to the greatest, and only the last can round.
    exponent = st.clip(st.asarray(x2, st.int64, device=x.device), -2200, 2200)
    last = st.clip(exponent, -1022, 1023)
    first = (exponent - last) // 2
    scaled = st.multiply(x, st.exp2(first)) * st.exp2(exponent - last - first) * st.exp2(last)
    return scaled.astype(x.dtype)


@_composed
@_fused_if_long
def spacing(x: ArrayLike) -> Array:
    x = _real(x)
    return st.nextafter(x, st.where(x < 0, -math.inf, math.inf).astype(x.dtype)) - x  # type: ignore[no-any-return]


@_composed
@_fused_if_long
def bitwise_count(x: ArrayLike) -> Array:
    bits = st.abs(x).astype(st.uint64) & ((1 << 8 * st.result_type(x).itemsize) - 1)
    bits = bits - (bits >> 1 & 0x5555555555555555)
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333)
    return (((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56).astype(st.uint8)


def _bit_places(bitorder: str, like: Array) -> Array:
    if bitorder not in ("big", "little"):
        raise ValueError(f'the order of bits is "big" or "little", not {bitorder!r}')
    return st.arange(8, dtype=st.uint8, device=like.device)[:: -1 if bitorder == "big" else 1]


def packbits(a: ArrayLike, /, axis: int | None = None, bitorder: str = "big") -> Array:
    bits = st.moveaxis(st.asarray(a).ravel() if axis is None else a, axis or 0, -1)
    if bits.dtype.kind not in "biu":
        raise TypeError(f"packbits: not defined for {bits.dtype}")
    bits = st.pad(bits != 0, [(0, 0)] * (bits.ndim - 1) + [(0, -bits.shape[-1] % 8)])
    octets = bits.reshape(*bits.shape[:-1], bits.shape[-1] // 8, 8) << _bit_places(bitorder, bits)
    return st.moveaxis(octets.sum(-1, dtype=st.uint8), -1, axis or 0)


def unpackbits(a: ArrayLike, /, axis: int | None = None, count: int | None = None, bitorder: str = "big") -> Array:
    octets = st.moveaxis(st.asarray(a).ravel() if axis is None else a, axis or 0, -1)
    if octets.dtype != st.uint8:
        raise TypeError(f"unpackbits: takes uint8, not {octets.dtype}")
    bits = (octets[..., None] >> _bit_places(bitorder, octets) & 1).reshape(*octets.shape[:-1], octets.shape[-1] * 8)
    if count is not None:
        more = max(operator.index(count) - bits.shape[-1], 0)
        bits = st.pad(bits, [(0, 0)] * (bits.ndim - 1) + [(0, more)])[..., :count]
    return st.moveaxis(bits, -1, axis or 0)


def divmod(x1: ArrayLike, x2: ArrayLike, /) -> tuple[Array, Array]:
    return st.floor_divide(x1, x2), st.remainder(x1, x2)


@_fused_if_long
def modf(x: ArrayLike, /) -> tuple[Array, Array]:
    x = _real(x)
    whole = st.trunc(x)
    return st.copysign(st.where(st.isinf(x), 0, x - whole), x), whole


@_fused_if_long
def frexp(x: ArrayLike, /) -> tuple[Array, Array]:
    x = _real(x)
    exponent = st.where(st.isfinite(x) & (x != 0), st.logb(x) + 1, 0).astype(st.int32)
    return ldexp(x, -exponent), exponent


def real(val: ArrayLike) -> Array:
    return plain(st.real(val))


def imag(val: ArrayLike) -> Array:
    return plain(st.imag(val))


def angle(z: ArrayLike, deg: bool = False) -> Array:
    turn = st.atan2(st.imag(z), st.real(z))
    return rad2deg(turn) if deg else turn


def isreal(x: ArrayLike) -> Array:
    return st.imag(x) == 0


def iscomplex(x: ArrayLike) -> Array:
    return st.imag(x) != 0


def real_if_close(a: ArrayLike, tol: float = 100) -> Array:
    z = st.asarray(a)
    is_close = z.dtype.kind == "c" and (st.abs(z.imag) < (finfo(z).eps * tol if tol > 1 else tol)).all()
    return z.real if is_close else z


def isposinf(x: ArrayLike) -> Array:
    return st.equal(x, math.inf)


def isneginf(x: ArrayLike) -> Array:
    return st.equal(x, -math.inf)


def round(a: ArrayLike, decimals: int = 0, out: Any = None) -> Array:
    return st.round(a, decimals) if out is None else deliver(st.round(a, decimals), out)


around = round


def fix(x: ArrayLike) -> Array:
    return st.trunc(x)


def clip(
    a: ArrayLike, a_min: ArrayLike = None, a_max: ArrayLike = None, out: Any = None, *, min: Any = None, max: Any = None
) -> Array:
    clipped = st.clip(a, min if a_min is None else a_min, max if a_max is None else a_max)
    return clipped if out is None else deliver(clipped, out)


def sinc(x: ArrayLike) -> Array:
    turn = st.multiply(x, math.pi)
    return st.where(turn == 0, 1, st.sin(turn) / turn)


@fuse
def _make_finite(x: Array, nan: float, most: float, least: float) -> None:
    x[...] = st.where(st.isnan(x), nan, st.where(x == math.inf, most, st.where(x == -math.inf, least, x)))


def nan_to_num(
    x: ArrayLike, copy: bool = True, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Array:
    result = st.asarray(x, copy=True if copy else None)
    if result.dtype.kind in "fc":
        most = finfo(result).max
        for part in (result.real, result.imag) if result.dtype.kind == "c" else (result,):
            _make_finite(part, nan, most if posinf is None else posinf, -most if neginf is None else neginf)
    return plain(result)


def isclose(
    a: ArrayLike, b: ArrayLike, rtol: ArrayLike = 1e-5, atol: ArrayLike = 1e-8, equal_nan: bool = False
) -> Array:
    close = st._isclose(a, b, rtol, atol)
    return close | (st.isnan(a) & st.isnan(b)) if equal_nan else close


def allclose(
    a: ArrayLike, b: ArrayLike, rtol: ArrayLike = 1e-5, atol: ArrayLike = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    if a1 is None or a2 is None:
        return a1 is a2
    try:
        a, b = together((a1, a2))
    except ValueError:
        return False
    except TypeError:
        if hasattr(a1, "dtype") or hasattr(a2, "dtype"):
            raise
        if isinstance(a1, list | tuple) and isinstance(a2, list | tuple):
            return len(a1) == len(a2) and all(map(array_equal, a1, a2))
        return (a1 == a2) is True
    return a.shape == b.shape and bool(((a == b) | (st.isnan(a) & st.isnan(b)) if equal_nan else a == b).all())


def array_equiv(a1: ArrayLike, a2: ArrayLike) -> bool:
    a, b = together((a1, a2))
    do_broadcast = all(m == n or 1 in (m, n) for m, n in zip(a.shape[::-1], b.shape[::-1], strict=False))
    return do_broadcast and bool((a == b).all())
