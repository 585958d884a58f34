"""NumPy's files: `.npy`, `.npz`, and tables of numbers as text."""

from __future__ import annotations

import contextlib
import itertools
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any, Self

from .. import _native as st
from .._native import Array
from ._arguments import ArrayLike, DTypeLike, Ints, integers

__all__ = [
    "genfromtxt", "load", "loadtxt", "save", "savetxt", "savez", "savez_compressed",
]  # fmt: skip

_Path = str | os.PathLike[str]


def _ending_in(file: _Path, extension: str) -> str:
    return os.fspath(file).removesuffix(extension) + extension


def save(file: _Path, arr: ArrayLike, allow_pickle: bool = True) -> None:
    st.save(_ending_in(file, ".npy"), st.asarray(arr))


def savez(file: _Path, *args: ArrayLike, **kwds: ArrayLike) -> None:
    st.save(_ending_in(file, ".npz"), kwds | {f"arr_{number}": each for number, each in enumerate(args)})


def savez_compressed(file: _Path, *args: ArrayLike, **kwds: ArrayLike) -> None:
    st.save(_ending_in(file, ".npz"), kwds | {f"arr_{number}": each for number, each in enumerate(args)}, compress=True)


class _Archive(dict[str, Any]):
    """The members of a `.npz` file, which has been read whole and closed."""

    @property
    def files(self) -> list[str]:
        return list(self)

    def close(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass


def load(file: _Path, *, allow_pickle: bool = False) -> Any:
    """Reads a file of numbers. Nothing is ever unpickled."""
    contents = st.load(file)
    return _Archive(contents) if isinstance(contents, dict) else contents


@contextlib.contextmanager
def _opened(file: Any, mode: str, encoding: str | None) -> Iterator[Any]:
    with (
        open(file, mode, encoding=encoding)
        if isinstance(file, str | os.PathLike)
        else contextlib.nullcontext(file) as opened
    ):
        yield opened


def _table(
    name: str,
    file: Any,
    dtype: DTypeLike,
    splitting: tuple[str | Sequence[str] | None, str | None],
    rows: tuple[int, int | None],
    usecols: Ints | None,
    missing: Any,
    encoding: str | None,
) -> Array:
    """Reads lines of numbers: after `rows[0]` lines, up to `rows[1]` that are not empty. A field that is no number is
    `missing`, or if that is `None` an error."""
    (comments, delimiter), dtype = splitting, st.DType(dtype)
    parse = {"f": float, "c": complex}.get(dtype.kind, int)

    def number(field: str) -> Any:
        try:
            return parse(field)
        except ValueError:
            if missing is None:
                raise ValueError(f"{name}: {field.strip()!r} is no {dtype}") from None
            return missing

    def fields(line: str | bytes) -> list[str]:
        text = line.decode(encoding or "utf-8") if isinstance(line, bytes) else line
        for mark in [comments] if isinstance(comments, str) else comments or ():
            text = text.partition(mark)[0]
        return text.split(delimiter) if text.strip() else []

    with _opened(file, "r", encoding) as lines:
        table = list(itertools.islice(filter(None, map(fields, itertools.islice(lines, rows[0], None))), rows[1]))
    if usecols is not None:
        columns = integers(usecols)
        table = [[row[column] for column in columns] for row in table]
    if len(set(map(len, table))) > 1:
        raise ValueError(f"{name}: the rows do not all have {len(table[0])} columns")
    return st.asarray([list(map(number, row)) for row in table], dtype)


def _arranged(table: Array, unpack: bool, ndmin: int) -> Array:
    table = table if ndmin == 2 else table.squeeze()
    table = table.ravel() if table.ndim < ndmin else table
    return table.T if unpack else table


def loadtxt(
    fname: Any,
    dtype: DTypeLike = float,
    comments: str | Sequence[str] | None = "#",
    delimiter: str | None = None,
    *,
    skiprows: int = 0,
    usecols: Ints | None = None,
    unpack: bool = False,
    ndmin: int = 0,
    encoding: str | None = None,
    max_rows: int | None = None,
) -> Array:
    table = _table("loadtxt", fname, dtype, (comments, delimiter), (skiprows, max_rows), usecols, None, encoding)
    return _arranged(table, unpack, ndmin)


def genfromtxt(
    fname: Any,
    dtype: DTypeLike = float,
    comments: str | None = "#",
    delimiter: str | None = None,
    skip_header: int = 0,
    *,
    filling_values: Any = None,
    usecols: Ints | None = None,
    unpack: bool = False,
    ndmin: int = 0,
    encoding: str | None = None,
    max_rows: int | None = None,
) -> Array:
    missing = filling_values if filling_values is not None else math.nan if st.DType(dtype).kind in "fc" else -1
    table = _table(
        "genfromtxt", fname, dtype, (comments, delimiter), (skip_header, max_rows), usecols, missing, encoding
    )
    return _arranged(table, unpack, ndmin)


def savetxt(
    fname: Any,
    X: ArrayLike,
    fmt: str | Sequence[str] = "%.18e",
    delimiter: str = " ",
    newline: str = "\n",
    header: str = "",
    footer: str = "",
    comments: str = "# ",
    encoding: str | None = None,
) -> None:
    table = st.asarray(X)
    if table.ndim not in (1, 2):
        raise ValueError(f"savetxt: shape {list(table.shape)} is neither a vector's nor a matrix's")
    table = table[:, None] if table.ndim == 1 else table
    formats = fmt if not isinstance(fmt, str) else [fmt] * (table.shape[1] if fmt.count("%") == 1 else 1)
    before, after = ([comments + line for line in text.splitlines()] for text in (header, footer))
    # All is formatted before the file is opened, so that a bad format leaves it as it was.
    lines = [*before, *(delimiter.join(formats) % tuple(row) for row in table.tolist()), *after]
    with _opened(fname, "w", encoding) as file:
        text = "".join(line + newline for line in lines)
        file.write(text.encode(encoding or "utf-8") if "b" in getattr(file, "mode", "") else text)
