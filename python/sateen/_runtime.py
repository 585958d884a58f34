"""The package's ties to the process: NVIDIA's wheels, `fork`, exit, and the scope without allocation."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
from collections.abc import Iterator

from . import _native

#: Where NVIDIA's wheels for CUDA 13 and 12 keep their libraries, on Linux and on Windows.
_WHEEL_FOLDERS = ("cu13/lib", "cu13/bin/x86_64", "cuda_nvrtc/lib", "cuda_nvrtc/bin", "cublas/lib", "cublas/bin")


def install() -> None:
    """Tell the engine where NVIDIA's wheels are, and make `fork` and exit wait for the thread that releases memory."""
    roots = [os.path.join(entry, "nvidia") for entry in sys.path if os.path.isabs(entry)]
    for root in filter(os.path.isdir, roots):
        for folder in _WHEEL_FOLDERS:
            _native._search_cuda_libraries_in(os.path.join(root, folder))
    atexit.register(_native._pause_releasing)
    if sys.platform != "win32":
        os.register_at_fork(before=_native._pause_releasing, after_in_parent=_native._resume_releasing)


@contextlib.contextmanager
def no_allocation() -> Iterator[None]:
    """Make any allocation of an array or a temporary by this thread, on any device, raise `MemoryError`."""
    _native._flush()
    with contextlib.ExitStack() as leaving:
        leaving.callback(_native._forbid_allocation, _native._forbid_allocation(True))
        leaving.callback(_native._flush)
        yield
