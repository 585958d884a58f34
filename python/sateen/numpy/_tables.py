"""Tables of numbers as text: `loadtxt`, `genfromtxt` and `savetxt`."""

from __future__ import annotations

import contextlib
import csv
import importlib
import io
import itertools
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import _native as st
from .._native import Array
from ._arguments import ArrayLike, DTypeLike, Ints, integers, is_sequence, unsupported

__all__ = ["genfromtxt", "loadtxt", "savetxt"]

#: The module that opens a file with this extension.
_PACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
#: Numbers with commas, semicolons, tabs or quotes among them. Such a field is no missing value: it was split wrongly.
_MISREAD = re.compile(r'(?=.*[,;\t"])[\s,;"]*(?:[-+]?\d[\d.]*(?:[eE][-+]?\d+)?(?:[\s,;"]+|$))+')
#: A number as typesetters and accountants write it, with another minus sign or point. That is no missing value either.
_RESPELLED = re.compile(r"[\u2212\u2013][\d.]+|\([\d.]+\)|[\d.]+-|[-+]?\d+\uff0e\d+")
#: The `#` of a spreadsheet's error, such as `#DIV/0!`. Taken for a comment, it would hide the rest of the row.
_ERROR_MARK = re.compile(r"#(?=(?:N/A|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE)!)(?! *(?!nan\b|inf\b)[a-z]))")

#: The number of a line, from 1, and its fields.
_Row = tuple[int, list[str]]


def _truth(field: Any) -> bool:
    word = str(field).strip().lower()
    return word == "true" if word in ("true", "false") else bool(float(field))


def _complex(field: Any) -> complex:
    """Older versions of `savetxt` wrote `1+-2j`."""
    return complex(field.replace("+-", "-") if isinstance(field, str) else field)


_PARSERS: dict[str, Callable[[Any], Any]] = {"f": float, "c": _complex, "b": _truth}


def _open(path: str | os.PathLike[str], mode: str, encoding: str | None = None) -> Any:
    return importlib.import_module(_PACKERS.get(Path(path).suffix, "io")).open(path, mode, encoding=encoding)


def _splitter(delimiter: str | Ints | None, quotechar: str | None = None) -> Callable[[str], list[str]]:
    if not isinstance(delimiter, str | None):
        if not is_sequence(delimiter):
            width = integers(delimiter)[0]
            return lambda text: [text[start : start + width] for start in range(0, len(text), width)]
        spans = list(itertools.pairwise(itertools.accumulate(integers(delimiter), initial=0)))
        return lambda text: [text[start:stop] for start, stop in spans]
    if quotechar is None:
        return lambda text: text.strip(" ").split(delimiter)
    form: dict[str, Any] = {"delimiter": delimiter or " ", "quotechar": quotechar, "skipinitialspace": True}
    return lambda text: next(csv.reader([text if delimiter else " ".join(text.split())], **form))


def _rows(
    file: Any,
    encoding: str | None,
    skipped: int,
    comments: str | Sequence[str] | None,
    split: Callable[[str], list[str]],
) -> Iterator[_Row]:
    """The lines after the first `skipped` that hold more than a comment."""
    marks, encoding = [comments] if isinstance(comments, str) else comments or (), encoding or "utf-8-sig"
    with _open(file, "rt", encoding) if isinstance(file, str | os.PathLike) else contextlib.nullcontext(file) as lines:
        for number, line in itertools.islice(enumerate(lines, 1), skipped, None):
            text = line.decode(encoding) if isinstance(line, bytes) else line
            for mark in marks:
                if mark in text:
                    text = _ERROR_MARK.sub("", text).partition(mark)[0]
            if text.strip(" \r\n") and (fields := split(text.rstrip("\r\n"))):
                yield number, fields


def _of_column(given: Any, column: int, count: int) -> Any:
    """What an argument that is one value, or a dict of values by column, has for one of `count` columns."""
    return given.get(column % count, given.get(column % count - count)) if isinstance(given, Mapping) else given


def _check_converters(name: str, converters: Mapping[Any, Any], count: int) -> None:
    for column in converters:
        if column not in range(-count, count):
            raise ValueError(f"{name}: there is a converter for column {column!r}, but the table has {count} columns")


def _table(
    name: str, rows: Iterable[_Row], dtype: st.DType, usecols: Ints | None, converters: Any, fillings: Any
) -> Array:
    """A field that is no number takes its column's value in `fillings`, or if that is `None` it is an error."""
    parse, columns = _PARSERS.get(dtype.kind, int), None if usecols is None else integers(usecols)

    def careful(number: int, fields: list[str], column: int) -> Any:
        convert, field = converters and _of_column(converters, column, len(fields)), fields[column]
        # Python's parsers read `2024_01` as a number. So does NumPy's `genfromtxt`, but not its `loadtxt`.
        text = field.replace("_", "?") if fillings is None else field
        try:
            return parse(convert(field) if convert else text)
        except ValueError as error:
            problem = f"{name}: line {number}, column {column % len(fields) + 1}: {field.strip()!r} is no {dtype}"
            if _MISREAD.fullmatch(field.strip()):
                advice = "give the file's delimiter, or converters for quotes and decimal commas"
                raise ValueError(f"{problem}; {advice}") from None
            if _RESPELLED.fullmatch(field.strip()):
                raise ValueError(f"{problem}; give converters for a sign or a point that is written so") from None
            if fillings is None:
                advice = "" if values else "; if the line is a header, skip it with skiprows"
                raise ValueError(problem + advice) from (error if convert else None)
        with contextlib.suppress(ValueError):
            if dtype.kind in "iu" and float(field).is_integer():
                return int(float(field))
        filling = _of_column(fillings, column, len(fields))
        return filling if filling is not None else math.nan if dtype.kind in "fc" else -1 if dtype.kind in "iu" else 0

    values: list[Any] = []
    width = 0 if columns is None else len(columns)
    for number, fields in rows:
        if columns is None and len(fields) != (width := width or len(fields)):
            raise ValueError(f"{name}: line {number} has {len(fields)} columns, where those before it have {width}")
        if not values and isinstance(converters, Mapping):
            _check_converters(name, converters, len(fields))
        try:
            chosen = fields if columns is None else [fields[column] for column in columns]
        except IndexError:
            raise ValueError(f"{name}: line {number} has {len(fields)} columns, too few for usecols") from None
        try:
            is_plain = not converters and (parse is float or "_" not in "".join(chosen))
            numbers = None if not is_plain else st._floats(chosen) if parse is float else [*map(parse, chosen)]
        except ValueError:
            numbers = None
        values += numbers or [careful(number, fields, column) for column in columns or range(width)]
    return st.asarray(values, dtype).reshape(len(values) // (width or 1), width or 1)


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
    *,
    quotechar: str | None = None,
) -> Array:
    rows = itertools.islice(_rows(fname, encoding, skiprows, comments, _splitter(delimiter, quotechar)), max_rows)
    return _arranged(_table("loadtxt", rows, st.DType(dtype), usecols, converters, None), unpack, ndmin)


def genfromtxt(
    fname: Any,
    dtype: DTypeLike = float,
    comments: str | None = "#",
    delimiter: str | Ints | None = None,
    skip_header: int = 0,
    skip_footer: int = 0,
    converters: Any = None,
    missing_values: Any = None,
    filling_values: Any = None,
    usecols: Ints | None = None,
    names: Any = None,
    *,
    autostrip: bool = False,
    unpack: bool = False,
    ndmin: int = 0,
    encoding: str | None = None,
    max_rows: int | None = None,
) -> Array:
    """Any field that is not meant as a number counts as missing, so `missing_values` and `autostrip` change nothing."""
    if names:
        raise unsupported("genfromtxt", "records to name the columns of; use skip_header=1 and unpack=True")
    rows: Iterable[_Row] = itertools.islice(
        _rows(fname, encoding, skip_header, comments, _splitter(delimiter)), max_rows
    )
    rows = list(rows)[:-skip_footer] if skip_footer else rows
    if is_sequence(filling_values):
        filling_values = dict(
            zip(itertools.count() if usecols is None else integers(usecols), filling_values, strict=False)
        )
    fillings = {} if filling_values is None else filling_values
    return _arranged(_table("genfromtxt", rows, st.DType(dtype), usecols, converters, fillings), unpack, ndmin)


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
    table, is_complex = table[:, None] if table.ndim == 1 else table, table.dtype.kind == "c"
    if isinstance(fmt, str) and fmt.count("%") == 1:
        fmt = [f" ({fmt}+{fmt}j)" if is_complex else fmt] * table.shape[1]
    form = fmt if isinstance(fmt, str) else delimiter.join(fmt)
    if is_complex:
        table = st.stack([table.real, table.imag], -1).reshape(len(table), 2 * table.shape[1])
    rows: Iterable[str] = (form % tuple(row) for row in table.tolist())
    rows = (row.replace("+-", "-") for row in rows) if is_complex else rows
    before, after = ([comments + line for line in text.splitlines()] for text in (header, footer))
    # All is formatted and encoded before the file is opened, so that a bad argument leaves it as it was.
    text = newline.join([*before, *rows, *after, ""])
    raw = text.encode(encoding or "utf-8")
    if isinstance(fname, str | os.PathLike):
        with _open(fname, "wb") as file:
            file.write(raw)
    else:
        is_binary = isinstance(fname, io.RawIOBase | io.BufferedIOBase) or "b" in str(getattr(fname, "mode", ""))
        fname.write(raw if is_binary else text)
