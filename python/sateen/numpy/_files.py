"""NumPy's files: `.npy`, `.npz`, and bare numbers as bytes or text."""

from __future__ import annotations

import contextlib
import math
import os
import re
import tempfile
from pathlib import Path
from typing import Any, Self

from .. import _native as st
from .._native import Array
from ._arguments import ArrayLike, DTypeLike, unsupported
from ._making import array, frombuffer, natural_order

__all__ = ["fromfile", "fromstring", "load", "save", "savez", "savez_compressed"]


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


def fromstring(string: str | bytes, dtype: DTypeLike = float, count: int = -1, *, sep: str) -> Array:
    if not sep:
        raise ValueError("fromstring: it reads text with a separator; use frombuffer for bytes")
    text = string if isinstance(string, str) else string.decode("utf-8-sig")
    return array(text.replace(sep.strip() or " ", " ").split()[: None if count < 0 else count], dtype)


def fromfile(file: Any, dtype: DTypeLike = float, count: int = -1, sep: str = "", offset: int = 0) -> Array:
    with open(file, "rb") if isinstance(file, str | os.PathLike) else contextlib.nullcontext(file) as opened:
        if sep:
            return fromstring(opened.read(), dtype, count, sep=sep)
        size = natural_order(dtype)[0].itemsize
        opened.read(offset)
        raw = bytearray(opened.read(max(count * size, -1)))
    return frombuffer(raw, dtype, len(raw) // size)
