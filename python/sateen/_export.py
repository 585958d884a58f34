"""Functions as source text for microcontrollers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from . import _native
from ._nests import leaves, rebuild, require_function
from .random import Generator


def export(f: Callable[..., Any], /, *examples: Any, name: str, language: Literal["c", "rust"] = "c") -> str:
    """Give one C header, or one `no_std` Rust module, with a function `name` that has the bits of `f`.

    That function takes the leaves of the `examples` in order, and then those of the results, each dense and row-major.
    An argument that `f` writes to is updated in place, and a generator is an argument that holds its state. Arrays and
    numbers that `f` captures become constants. The examples stay as they are.

    `f` is traced: it is called once, on arrays that have no values. It cannot branch on values, write to an array or
    draw from a generator that it captures, or index by an array without a `mode`.
    """
    require_function("export", f)

    def body(arguments: list[Any]) -> list[Any]:
        each = (_generator(it) if isinstance(it, _native._Rng) else it for it in arguments)
        return leaves(f(*rebuild(examples, each)))

    given = [leaf._rng if isinstance(leaf, Generator) else _native.asarray(leaf) for leaf in leaves(examples)]
    return _native._export(body, given, name, language)


def _generator(state: _native._Rng) -> Generator:
    generator = Generator(0)
    generator._rng = state
    return generator


export.__module__ = "sateen"
