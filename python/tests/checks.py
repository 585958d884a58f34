"""Comparisons with NumPy arrays, and counts of a device's work."""

import contextlib
import ctypes
import types

import numpy as np

import sateen as st


def same(got, expected):
    """Assert equal shape, dtype and values, with all NaNs alike and the two zeros apart."""
    assert isinstance(got, st.Array)
    got, expected = np.asarray(got), np.asarray(expected)
    np.testing.assert_array_equal(got, expected, strict=True)
    if got.dtype.kind in "fc":
        for a, b in ((got.real, expected.real), (got.imag, expected.imag)):
            np.testing.assert_array_equal(np.signbit(a) & ~np.isnan(a), np.signbit(b) & ~np.isnan(b), "signs of zero")


def within(ulps, got, exact):
    """Assert that each part of each element is near that of `exact`, in units in the last place of `got`'s dtype."""
    got, exact = np.asarray(got), np.asarray(exact)
    assert got.shape == exact.shape
    for a, b in ((got.real, exact.real), (got.imag, exact.imag)):
        unit = np.spacing(np.abs(b).astype(a.dtype)).astype(np.float64)
        assert np.all(np.abs(a.astype(b.dtype) - b) <= ulps * unit), (a, b)


@contextlib.contextmanager
def counting(device):
    """Give an object that holds, once the block has ended, the counts of the device's work in it."""
    counts, before = types.SimpleNamespace(), st.Device(device).stats()
    yield counts
    done = st.Device(device).stats() - before
    for name in ("launches", "plans", "compilations", "allocations", "allocated_bytes"):
        setattr(counts, name, getattr(done, name))


def tensor_in(capsule):
    """The address of the `DLManagedTensorVersioned` in a DLPack capsule."""
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")


def split(calls):
    """The calls in a text, one after another on its lines with semicolons between them."""
    return [call.strip() for line in calls.strip().splitlines() for call in line.split(";")]
