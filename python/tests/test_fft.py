"""Fourier transforms: their errors, their arguments, and what their bits do not depend on."""

import itertools

import numpy as np
import pytest
from checks import counting, same

import sateen as st

ONE_AXIS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
# One stage and several, each radix, a convolution in one row and in many passes, and two sections and three.
LENGTHS = [1, 2, 3, 4, 6, 8, 31, 37, 74, 360, 1000, 1001, 1009, 1024, 2053, 8198, 8192, 19683, 24576, 1 << 19]


def noise(shape, dtype, seed=0):
    parts = np.random.default_rng(seed).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def operand(name, shape, part):
    """Noise of the kind that a transform takes."""
    return noise(shape, part if name.startswith(("rfft", "ihfft")) else np.result_type(part, np.complex64))


def extent(name, length):
    return length // 2 + 1 if name in ("irfft", "hfft") else length


def assert_within_bound(got, exact, length):
    """Assert the bound on the error by norm, for each row."""
    got = np.asarray(got)
    assert got.shape == exact.shape and got.dtype.kind == exact.dtype.kind
    errors, norms = (np.sqrt((np.abs(it) ** 2).sum(-1)) for it in (got - exact, exact))
    assert np.all(errors <= 2 * np.finfo(got.dtype).eps * np.sqrt(1 + np.log2(length)) * norms), length


def widened(x):
    return x.astype(np.result_type(x, np.longdouble if x.real.dtype == np.float64 else np.float64))


@pytest.mark.parametrize("part", ["float32", "float64"])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_the_error_is_within_its_bound(device, name, part):
    if part == "float64" and np.finfo(np.longdouble).eps == np.finfo(np.float64).eps:
        pytest.skip("there is no wider float to compare with")
    # A GPU compiles a kernel for each length.
    lengths = [*range(1, 70), *LENGTHS[8:-1]] if device == "cpu" else LENGTHS[2::3]
    for length in lengths + LENGTHS[-1:] * (name == "ifft"):
        x = operand(name, (1 if length > 1 << 16 else 3, extent(name, length)), part)
        x[1:] = 1
        x[2:, :-1] = 0
        got = getattr(st.fft, name)(st.asarray(x, device=device), length)
        assert got.device == st.Device(device) and np.finfo(np.asarray(got).dtype).dtype == part
        assert_within_bound(got, getattr(np.fft, name)(widened(x), length), length)


@pytest.mark.parametrize("length", [5, 24, 74, 500, 8198, 12288])
@pytest.mark.parametrize("name", ["ifft", "rfft", "irfft"])
def test_a_row_has_the_same_bits_in_any_batch_and_layout_on_any_device(device, name, length):
    x = operand(name, (11, extent(name, length)), "float32" if length % 3 else "float64")
    transform, there = getattr(st.fft, name), st.asarray(x, device=device)
    expected = np.stack([np.asarray(transform(st.asarray(row), length)) for row in x])
    same(transform(there, length), expected)
    same(transform(there[1:4], length), expected[1:4])
    same(transform(st.asarray(x.T.copy(), device=device), length, axis=0), expected.T)
    same(transform(there.T, length, axis=0), expected.T)
    backwards = st.asarray(np.repeat(x[::-1, ::-1], 2, axis=1), device=device)[::-1, ::-2]
    same(transform(backwards, length), expected)
    stretched = st.broadcast_to(there[:2, :, None], (3, 2, x.shape[1], 2))
    same(transform(stretched, length, axis=2), np.broadcast_to(expected[:2, :, None], (3, 2, expected.shape[1], 2)))


@pytest.mark.parametrize("name", ONE_AXIS)
def test_lengths_axes_and_norms_are_numpys(name):
    x = operand(name, (6, 5, 4), "float64")
    for n, axis, norm in itertools.product([None, 1, 3, 12], [0, -2, 2], [None, "ortho", "forward"]):
        got, expected = (getattr(module, name)(x, n, axis, norm) for module in (st.fft, np.fft))
        np.testing.assert_allclose(np.asarray(got), expected, atol=1e-14, strict=True)


@pytest.mark.parametrize("name", [stem + end for stem in ONE_AXIS[:4] for end in "n2"])
def test_several_axes_are_numpys(device, name):
    x = operand(name, (6, 5, 4), "float64")
    choices = [{}, {"axes": (2, 0)}, {"s": (3, 7), "axes": (0, 1), "norm": "ortho"}, {"s": (9, -1), "axes": (1, 2)}]
    for options in choices:
        got = getattr(st.fft, name)(st.asarray(x, device=device), **options)
        np.testing.assert_allclose(np.asarray(got), getattr(np.fft, name)(x, **options), atol=1e-13, strict=True)


def test_integers_and_narrow_floats_are_widened(device):
    x = st.arange(6, device=device)
    for dtype, wide in [("bool", "complex128"), ("int8", "complex128"), ("float16", "complex64"), ("float32",) * 2]:
        cast = st.astype(x, dtype)
        same(st.fft.ifft(cast), st.fft.ifft(st.astype(cast, st.result_type(wide, st.complex64))))


def test_empty_arrays_give_empty_results_or_zeros(device):
    assert st.fft.rfft(st.zeros((0, 8), device=device)).shape == (0, 5)
    assert st.fft.irfftn(st.zeros((3, 0, 4), device=device), axes=(0, 2)).shape == (3, 0, 6)
    same(st.fft.fft(st.zeros((2, 0), device=device), 4), np.zeros((2, 4), complex))


@pytest.mark.parametrize("length", [7, 8, 37, 74, 8198, 6561, 12288])
def test_the_ends_of_half_a_spectrum_are_real(device, length):
    ends = [0, -1][: 2 - length % 2]
    spectrum = np.array(st.fft.rfft(st.asarray(noise((length,), "float64"), device=device)))
    assert not spectrum.imag[ends].any()
    expected = st.fft.irfft(st.asarray(spectrum, device=device), length)
    spectrum.imag[ends] = np.inf
    same(st.fft.irfft(st.asarray(spectrum, device=device), length), expected)


def test_a_nan_stays_in_its_row(device):
    x = noise((5, 74), "complex64")
    expected = np.array(st.fft.fft(x))
    x[2, 9], expected[2] = np.nan, complex(np.nan, np.nan)
    same(st.fft.fft(st.asarray(x, device=device)), expected)


def test_frequencies_and_shifts_are_numpys(device):
    for n, name in itertools.product([1, 6, 7], ["fftfreq", "rfftfreq"]):
        same(getattr(st.fft, name)(n, d=0.3, device=device), getattr(np.fft, name)(n, 0.3))
    assert st.fft.fftfreq(3, dtype=st.float32).dtype == st.float32
    x = np.arange(30).reshape(5, 6)
    for axes, name in itertools.product([None, 0, (-1,)], ["fftshift", "ifftshift"]):
        same(getattr(st.fft, name)(st.asarray(x, device=device), axes=axes), getattr(np.fft, name)(x, axes))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: st.fft.fft(x, 0), ValueError, "fft: the length along axis 1 .* would be 0"),
        (lambda x: st.fft.fft(x, -1), ValueError, "fft: -1 is negative"),
        (lambda x: st.fft.ifft(x, 1 << 70), ValueError, "ifft: the length .* must be from 1 to"),
        (lambda x: st.fft.irfft(x[:, :1]), ValueError, "irfft: the length .* would be 0"),
        (lambda x: st.fft.fft(x, axis=2), IndexError, "fft: axis 2"),
        (lambda x: st.fft.fft(x[0, 0]), IndexError, "fft: axis -1"),
        (lambda x: st.fft.fftn(x, axes=(1, -1)), ValueError, "fftn: "),
        (lambda x: st.fft.fftn(x, s=(2,), axes=(0, 1)), ValueError, "fftn: 1 lengths do not match"),
        (lambda x: st.fft.fftn(x, s=(1 << 31,) * 2), (ValueError, MemoryError), "fftn: "),
        (lambda x: st.fft.rfftn(x, axes=()), ValueError, "rfftn: a real transform needs an axis"),
        (lambda x: st.fft.rfft(x * 1j), TypeError, "rfft: takes real numbers"),
        (lambda x: st.fft.hfft(x, norm="unit"), ValueError, 'hfft: the norm is "backward"'),
        (lambda x: st.fft.fftfreq(0), ValueError, "fftfreq: the length is 0"),
        (lambda x: st.fft.rfftfreq(4, dtype=st.int32), TypeError, "rfftfreq: frequencies are real floats"),
    ],
)
def test_bad_arguments_are_refused_by_name(call, error, message):
    with pytest.raises(error, match=f"^{message}"):
        call(st.ones((2, 3)))


def smooth(u, gain):
    return st.fft.irfft(st.fft.rfft(u * u) * gain, u.shape[-1])


@pytest.mark.parametrize("length", [48, 8198])
def test_fuse_vmap_scan_and_record_keep_the_bits(device, length):
    u = st.asarray(noise((3, length), "float64"), device=device)
    gain = st.exp(-st.fft.rfftfreq(length, device=device))
    once = smooth(u, gain)
    twice = smooth(once, gain)
    same(st.fuse(smooth)(u, gain), once)
    same(st.vmap(lambda row: smooth(row, gain), in_axes=1)(u.T), once)
    same(st.scan(lambda u, _: (smooth(u, gain), None), u, length=2)[0], twice)
    same(st.scan(lambda _, row: ((), smooth(row, gain)), (), u)[1], once)

    @st.fuse
    def step():
        u[...] = smooth(u, gain)

    recording, _ = st.record(step, device)
    recording.replay()
    same(u, twice)


def test_a_transform_can_overwrite_its_operand(device):
    x = st.asarray(noise((3, 16384), "complex64"), device=device)
    expected = st.fft.fft(x)
    st.fuse(lambda: x.__setitem__(..., st.fft.fft(x)))()
    same(x, expected)


@pytest.mark.parametrize("length", [8198, 6561, 12288])
@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_the_pullback_of_a_long_transform_is_its_adjoint(name, length):
    x = st.asarray(operand(name, (extent(name, length),), "float64"))
    y, pull_back = st.vjp(lambda x: getattr(st.fft, name)(x, length), x)
    cotangent = st.asarray(noise(y.shape, np.asarray(y).dtype, seed=1))
    assert np.vdot(np.asarray(cotangent), np.asarray(y)).real == pytest.approx(
        np.vdot(np.asarray(pull_back(cotangent)[0]), np.asarray(x)).real, rel=1e-11
    )


def test_a_view_or_a_real_operand_is_read_in_place(device):
    x = st.ones((40, 64), device=device)
    with counting(device) as counts:
        st.fft.fft(x.T[::2], 30)
    assert counts.launches == 1


def test_a_fused_loop_of_transforms_keeps_its_plans():
    """A table for each transform would fill the cache of plans several times over."""

    def filtered(rows):
        total = rows[0]
        for row in rows:
            total = st.fft.ifft(st.fft.fft(total) * st.fft.fft(row))
        return total

    rows, fused = st.random.default_rng(0).normal(size=(300, 2003)).astype(st.complex128) / 45, st.fuse(filtered)
    assert fused(rows).digest() == filtered(rows).digest()
    plans = rows.device.stats().plans
    fused(rows)
    assert rows.device.stats().plans == plans
