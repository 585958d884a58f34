"""NumPy's files: `.npy`, `.npz`, and tables of numbers as text."""

from __future__ import annotations

import contextlib
import importlib
import io
import itertools
import math
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from .. import _native as st
from .._native import Array
from ._arguments import ArrayLike, DTypeLike, Ints, integers, unsupported
from ._making import array, frombuffer, natural_order

__all__ = [
    "fromfile", "fromstring", "genfromtxt", "load", "loadtxt", "save", "savetxt", "savez", "savez_compressed",
]  # fmt: skip


def _write(file: Any, extension: str, contents: Any, compress: bool = False) -> None:
    if isinstance(file, str | os.PathLike):
        return st.save(os.fspath(file).removesuffix(extension) + extension, contents, compress=compress)
    # The core writes only to paths.
    with tempfile.TemporaryDirectory() as folder:
        st.save(path := Path(folder, "array" + extension), contents, compress=compress)
        file.write(path.read_bytes())


def save(file: Any, arr: ArrayLike, allow_pickle: bool = True) -> None:
    _write(file, ".npy", st.asarray(arr))


def savez(file: Any, *args: ArrayLike, allow_pickle: bool = True, **kwds: ArrayLike) -> None:
    _write(file, ".npz", kwds | {f"arr_{number}": each for number, each in enumerate(args)})


def savez_compressed(file: Any, *args: ArrayLike, allow_pickle: bool = True, **kwds: ArrayLike) -> None:
    _write(file, ".npz", kwds | {f"arr_{number}": each for number, each in enumerate(args)}, compress=True)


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


def _next_record(file: Any) -> tuple[str, bytes]:
    """The extension and the bytes of what is next in an open file, where `.npy` arrays may follow one another."""
    start = file.read(8)
    if not start:
        raise EOFError("load: the file has no more arrays")
    if len(start) < 8 or not start.startswith(b"\x93NUMPY"):
        return ".npz", start + file.read()
    length = file.read(2 if start[6] == 1 else 4)
    header = file.read(int.from_bytes(length, "little"))
    # The core checks the header. Where it gives no length, all the rest goes there.
    found = re.search(rb"'descr': '.[biufc](\d+)'.*'shape': \((.*)\)", header)
    size = math.prod(map(int, re.findall(rb"\d+", b" ".join(found.groups())))) if found else -1
    return ".npy", start + length + header + file.read(size)


def load(file: Any, mmap_mode: str | None = None, allow_pickle: bool = False, *, encoding: str = "ASCII") -> Any:
    """Reads the whole of a file of numbers. Nothing is ever unpickled."""
    if mmap_mode not in (None, "r", "c"):
        raise unsupported("load", "array that writes to its file; change the array, and save it")
    if isinstance(file, str | os.PathLike):
        contents = st.load(file)
    else:
        extension, record = _next_record(file)
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "array" + extension)).write_bytes(record)
            contents = st.load(path)
    return _Archive(contents) if isinstance(contents, dict) else contents


_PACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def _opened(file: Any, mode: str, encoding: str | None = None) -> contextlib.AbstractContextManager[Any]:
    """An open file as it is, or that of a path, where text is compressed as the extension says."""
    if not isinstance(file, str | os.PathLike):
        return contextlib.nullcontext(file)
    packer = _PACKERS.get(Path(file).suffix, "io") if "t" in mode else "io"
    return importlib.import_module(packer).open(file, mode, encoding=encoding)  # type: ignore[no-any-return]


def fromstring(string: str | bytes, dtype: DTypeLike = float, count: int = -1, *, sep: str) -> Array:
    if not sep:
        raise ValueError("fromstring: it reads text with a separator; use frombuffer for bytes")
    text = string if isinstance(string, str) else string.decode()
    return array(text.replace(sep.strip() or " ", " ").split()[: None if count < 0 else count], dtype)


def fromfile(file: Any, dtype: DTypeLike = float, count: int = -1, sep: str = "", offset: int = 0) -> Array:
    with _opened(file, "rb") as opened:
        if sep:
            return fromstring(opened.read(), dtype, count, sep=sep)
        size = natural_order(dtype)[0].itemsize
        opened.read(offset)
        raw = bytearray(opened.read(max(count * size, -1)))
    return frombuffer(raw, dtype, len(raw) // size)


def _table(
    name: str,
    file: Any,
    dtype: DTypeLike,
    splitting: tuple[str | Sequence[str] | None, str | None],
    rows: tuple[int, int | None, int],
    usecols: Ints | None,
    converters: Any,
    missing: Any,
    encoding: str | None,
) -> Array:
    """Reads lines of numbers: after `rows[0]` lines, up to `rows[1]` that are not empty, less the last `rows[2]`. A
    field that is no number is `missing`, or if that is `None` an error."""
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
        return text.strip("\r\n").split(delimiter) if text.strip() else []

    with _opened(file, "rt", encoding) as lines:
        table = list(itertools.islice(filter(None, map(fields, itertools.islice(lines, rows[0], None))), rows[1]))
    del table[max(len(table) - rows[2], 0) :]
    if converters is not None:
        for row in table:
            for column in range(len(row)) if callable(converters) else converters:
                if usecols is None or column % len(row) in (each % len(row) for each in integers(usecols)):
                    row[column] = (converters if callable(converters) else converters[column])(row[column])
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
    converters: Any = None,
    skiprows: int = 0,
    usecols: Ints | None = None,
    unpack: bool = False,
    ndmin: int = 0,
    encoding: str | None = None,
    max_rows: int | None = None,
) -> Array:
    rows = (skiprows, max_rows, 0)
    table = _table("loadtxt", fname, dtype, (comments, delimiter), rows, usecols, converters, None, encoding)
    return _arranged(table, unpack, ndmin)


def genfromtxt(
    fname: Any,
    dtype: DTypeLike = float,
    comments: str | None = "#",
    delimiter: str | None = None,
    skip_header: int = 0,
    skip_footer: int = 0,
    converters: Any = None,
    *,
    filling_values: Any = None,
    usecols: Ints | None = None,
    unpack: bool = False,
    ndmin: int = 0,
    encoding: str | None = None,
    max_rows: int | None = None,
) -> Array:
    missing = filling_values if filling_values is not None else math.nan if st.DType(dtype).kind in "fc" else -1
    rows = (skip_header, max_rows, skip_footer)
    table = _table("genfromtxt", fname, dtype, (comments, delimiter), rows, usecols, converters, missing, encoding)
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
    with _opened(fname, "wt", encoding) as file:
        text = "".join(line + newline for line in lines)
        is_binary = isinstance(file, io.RawIOBase | io.BufferedIOBase) or "b" in str(getattr(file, "mode", ""))
        file.write(text.encode(encoding or "utf-8") if is_binary else text)
