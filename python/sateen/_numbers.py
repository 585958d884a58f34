"""The plain numbers of a traced function.

Their arithmetic is noted on a tape, which each call replays with Python's own operators, so it has the results and the
errors that it has unfused. Where the function needs a number's value, as for a shape or a branch, the tape pins it: the
trace then serves only calls in which that number has that value.
"""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable
from typing import Any

from . import _native

#: A function and the positions of its operands, or a constant and none.
Step = tuple[Any, tuple[int, ...]]


class _Diverged(Exception):
    """A pinned number has another value."""


def _pin_to(expected: Any) -> Callable[[Any], None]:
    # The text tells the zeros apart, and makes NaN equal to itself.
    text = repr(expected) if expected == 0 or expected != expected else None

    def check(value: Any) -> None:
        if type(value) is not type(expected) or (value != expected if text is None else repr(value) != text):
            raise _Diverged

    return check


class Tape:
    """The numbers that a function was given, followed by one for each step."""

    def __init__(self, given: list[Any]) -> None:
        self.values = [value._pin() if type(value) is Number else value for value in given]
        self.steps: list[Step] = []
        self.operands: list[int] = []
        self.open = True

    def arguments(self) -> list[Number]:
        return [Number(self, position) for position in range(len(self.values))]

    def add(self, function: Callable[..., Any], *positions: int) -> int:
        self.values.append(function(*[self.values[position] for position in positions]))
        self.steps.append((function, positions))
        return len(self.values) - 1

    def position_of(self, number: Any) -> int:
        if type(number) is Number and number._tape is self:
            return number._position
        value = number._pin() if type(number) is Number else number
        self.values.append(value)
        self.steps.append((value, ()))
        return len(self.values) - 1

    def finish(self, returned: list[Number]) -> tuple[list[Any], list[Step], list[int], list[int]]:
        """Give the values, the steps, and the positions of the kernels' operands and of the results."""
        positions = [self.position_of(number) for number in returned]
        self.open = False
        return self.values, self.steps, self.operands, positions


class Number:
    """Stands for a number while a function is traced. Afterwards it acts as the value that it had then."""

    __slots__ = ("_pinned", "_position", "_stand_in", "_tape")

    def __init__(self, tape: Tape, position: int) -> None:
        self._tape, self._position, self._pinned = tape, position, False
        self._stand_in: _native.Array | None = None

    def _pin(self) -> Any:
        value = self._tape.values[self._position]
        if self._tape.open and not self._pinned:
            self._tape.add(_pin_to(value), self._position)
            self._pinned = True
        return value

    def _operand(self) -> Any:
        if self._tape.open and self._stand_in is None:
            self._stand_in = _native._add_number(self._tape.values[self._position])
            if self._stand_in is not None:
                self._tape.operands.append(self._position)
        return self._stand_in if self._tape.open and self._stand_in is not None else self._pin()

    def _apply(self, function: Callable[..., Any], *operands: Any) -> Any:
        tape = self._tape
        if not tape.open:
            return function(*[each._pin() if type(each) is Number else each for each in operands])
        return Number(tape, tape.add(function, *[tape.position_of(each) for each in operands]))

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Make `isinstance` answer as it does for the value."""
        return type(self._tape.values[self._position])

    def __bool__(self) -> bool:
        truth = self._apply(bool, self)
        return bool(truth._pin() if type(truth) is Number else truth)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._pin(), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy

        return numpy.asarray(self._pin(), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        if method == "__call__" and not keywords and ufunc.nout == 1 and all(map(_is_number, inputs)):
            return self._apply(ufunc, *inputs)
        return getattr(ufunc, method)(*[each._pin() if type(each) is Number else each for each in inputs], **keywords)

    def __divmod__(self, other: Any) -> Any:
        return operator.floordiv(self, other), operator.mod(self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return operator.floordiv(other, self), operator.mod(other, self)


def _is_number(value: object) -> bool:
    return type(value) is Number or isinstance(value, numbers.Number)


def _binary(function: Callable[[Any, Any], Any], reflected: bool) -> Callable[[Number, Any], Any]:
    def method(self: Number, other: Any) -> Any:
        if isinstance(other, _native.Array):
            return NotImplemented
        if not _is_number(other):
            return function(other, self._pin()) if reflected else function(self._pin(), other)
        return self._apply(function, other, self) if reflected else self._apply(function, self, other)

    return method


def _computed(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *rest: self._apply(function, self, *rest)


def _pinning(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *rest: function(self._pin(), *rest)


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"):
    setattr(Number, f"__{_name}__", _binary(getattr(operator, f"__{_name}__"), reflected=False))
    setattr(Number, f"__r{_name}__", _binary(getattr(operator, f"__{_name}__"), reflected=True))
for _name in ("lt", "le", "eq", "ne", "gt", "ge"):
    setattr(Number, f"__{_name}__", _binary(getattr(operator, _name), reflected=False))
for _function in (operator.neg, operator.pos, operator.invert, abs, round, math.floor, math.ceil, math.trunc):
    setattr(Number, f"__{_function.__name__}__", _computed(_function))
for _conversion in (operator.index, int, float, complex, hash, str, repr, format):
    setattr(Number, f"__{_conversion.__name__}__", _pinning(_conversion))
