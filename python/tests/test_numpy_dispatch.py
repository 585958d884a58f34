"""NumPy's own functions, called on Sateen's arrays."""

import subprocess
import sys

import numpy as np
import pytest
from checks import counting, same

import sateen as st
import sateen.numpy

#: Small whole numbers, whose sums and products are exact in any order.
A = np.array([[3, -1, 4, 1], [-5, 9, 2, 6], [5, 3, -5, 0]], np.float32)

CALLS = """
    np.sum(x); np.sum(x, 0, np.float64, None, True); np.prod(x, axis=1); np.mean(x, 1)
    np.var(x, axis=1, keepdims=True); np.std(x[:2], 0); np.var(x[:2], 0, None, None, 1)
    np.nansum(np.where(x > 3, np.nan, x), 0); np.nansum(x > 0); np.all(x, 1); np.any(x); np.argmax(x, 1); np.argmin(x)
    np.max(x, 0, None, True); np.min(x); np.amax(x); np.amin(x, 1); np.count_nonzero(x, 1); np.cumsum(x)
    np.cumprod(x, 1); np.diff(x, axis=0); np.where(x > 0, x, A.T.T); np.clip(x, 0, 4); np.round(x / 4, 1)
    np.real(x * 1j); np.imag(x * 1j); np.dot(x, A.T); np.dot(A, x[0]); np.dot(x[0, 0], x)
    np.dot(x, np.stack([x.T, -x.T])); np.outer(x, x[0]); np.tensordot(x, x, (0, 0)); np.broadcast_arrays(x[0], A)[0]
    np.einsum("ij,kj->ki", x, A); np.einsum("ij,kj,kl", A, x, x, optimize=True)
    np.broadcast_to(x, (2, 3, 4)); np.concatenate([A, x], 1); np.stack((x, x), axis=-1); np.expand_dims(x, 1)
    np.flip(x); np.moveaxis(x, 0, 1); np.ravel(x.T); np.repeat(x, 2, 0); np.reshape(x, (2, -1)); np.roll(x, 1)
    np.squeeze(x[:1]); np.swapaxes(x, 0, 1); np.tile(x, 2); np.transpose(x); np.tril(x); np.triu(x, 1)
    np.take(x, [2, 0], 1); np.take_along_axis(x, np.argsort(x[:2], 0), 0); np.nonzero(x)[1]; np.sort(x)
    np.searchsorted(np.sort(x[0]), x, "right"); np.copy(x); np.zeros_like(x, bool); np.ones_like(x, shape=2)
    np.full_like(x, 7, shape=(1, 2)); np.empty_like(x)[:0]; np.arange(3, like=x); np.asarray([1.5], like=x)
    np.ones((2, 1), "i2", like=x); np.eye(2, like=x); np.add.reduce(x); np.maximum.reduce(x, axis=None)
    np.logical_or.reduce(x, 1, keepdims=True); np.add.accumulate(x); np.multiply(x, 2, dtype="f8"); A + x
    np.float64(2) * x; A < x; A.T @ x; np.median(x, 0); np.linalg.norm(x, 1, 0); np.linalg.outer(x[0], x[1])
    np.sum(x, 0, where=x > 0); np.sum(x, 0, initial=5); np.reshape(x, -1, order="F"); np.where(x)[0]; np.fmod(x, 2)
    np.fmax(2, x); np.fmin(x, 2.5); np.heaviside(0, x)
    np.modf(x / 2)[0]; np.subtract.outer(x, x); np.hstack([x, A]); np.fft.fftshift(x); np.nanmax(x, 0)
"""


@pytest.mark.parametrize("call", [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")])
def test_numpys_functions_give_sateens_arrays_on_the_same_device(device, call):
    got = eval(call, globals(), {"x": st.asarray(A, device=device, copy=True)})
    same(got, eval(call, globals(), {"x": A.copy()}))
    assert got.device == st.Device(device)


@pytest.mark.parametrize(
    "name", [name for name in dir(np) if isinstance(getattr(sateen.numpy, name, None), sateen.numpy.ufunc)]
)
def test_each_ufunc_is_the_function_of_the_same_meaning(name):
    ufunc = getattr(np, name)
    a = np.array([[0.25, 0.75], [1.5, -2]]) if any("d" in loop for loop in ufunc.types) else np.array([[1, 6], [3, 2]])
    operands = [a, a.T.astype(int) if name == "ldexp" else a.T][: ufunc.nin]
    got = ufunc(*map(st.asarray, operands))
    assert isinstance(got, st.Array)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(np.asarray(got), ufunc(*operands), rtol=1e-14, strict=True)


def test_questions_about_an_array_read_no_values():
    answers = []
    st.fuse(lambda x: answers.extend([np.shape(x), np.ndim(x), np.size(x), np.iscomplexobj(x), np.result_type(x, 1j)]))(
        st.asarray(A)
    )
    assert answers == [(3, 4), 2, 12, False, np.complex64]


def test_numpys_functions_fuse(device):
    fused = st.fuse(lambda x, scale: np.sum(np.tanh(np.multiply(x, scale)), axis=1))
    x = st.asarray(A, device=device)
    fused(x, 2.0)
    with counting(device) as counts:
        got = fused(x, 0.5)
    assert (counts.launches, counts.compilations) == (1, 0)
    assert got.digest() == st.tanh(x * 0.5).sum(1).digest()


@pytest.mark.parametrize(
    "call",
    [
        "np.pad(x, 1, lambda *_: None)",
        "np.sort_complex(x)",
        "np.linalg.qr(x, 'raw')[0]",
        "np.reshape(x, -1, order='A')",
        "np.histogram(x, 'doane')[0]",
        "np.equal(x, 2 * x, dtype=bool)",
        "np.add(x, A.astype(object))",
        "np.full_like(x, 'a', 'U1')",
        "np.add(x, np.ma.masked_less(A, 0)).filled(7)",
    ],
)
def test_any_other_call_runs_in_numpy_and_gives_its_array(device, call):
    got = eval(call, globals(), {"x": st.asarray(A, device=device)})
    assert type(got) is np.ndarray
    np.testing.assert_array_equal(got, eval(call, globals(), {"x": A}), strict=True)


def test_a_destination_of_either_library_is_written_in_place(device):
    x, a = st.asarray(A, device=device, copy=True), A.copy()
    alias = a
    a += x
    assert a is alias and np.array_equal(a, 2 * A)
    assert np.negative(A, out=x) is x
    same(x, -A)


def test_numpy_writes_to_an_array_on_the_cpu():
    x = st.zeros((2, 2))
    np.fill_diagonal(x, 1)
    np.add.at(x, (0, [1, 1]), 2)
    assert np.fmod(x, 3, out=x) is x
    assert x.tolist() == [[1, 1], [0, 1]]


def test_numpys_own_error_comes_from_a_singular_matrix():
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        np.linalg.inv(st.zeros((2, 2)))


def test_a_write_by_numpy_to_an_array_on_a_gpu_is_refused_and_not_lost(gpu):
    x = st.zeros((2, 2), device=gpu)
    for write in (lambda: np.fill_diagonal(x, "1"), lambda: np.add(x, 3, out=x, order="F")):
        with pytest.raises((TypeError, ValueError), match="read-only"):
            write()


def test_another_librarys_array_gets_its_turn():
    class Other:
        def __array_ufunc__(self, *_):
            return "ufunc"

        def __array_function__(self, *_):
            return "function"

    assert np.add(st.ones(2), Other()) == "ufunc"
    assert np.concatenate([st.ones(2), Other()]) == "function"


def test_the_size_of_an_array_counts_each_stored_element_once():
    x = st.zeros(1000, st.float32)
    assert sys.getsizeof(x) - sys.getsizeof(x[:0]) == 4000
    assert sys.getsizeof(st.broadcast_to(x, (50, 1000))) == sys.getsizeof(x)


def test_importing_sateen_does_not_import_numpy():
    subprocess.run([sys.executable, "-c", "import sateen, sys; assert 'numpy' not in sys.modules"], check=True)
