"""Top elements, sums by index, counts, quantiles and signals, against NumPy, on strided views and empty arrays."""

import numpy as np
import pytest
from checks import counting, same

import sateen as st

DTYPES = ["bool", "int8", "uint16", "int32", "uint64", "float16", "float32", "float64"]


def view(values, device):
    """The same values, with every axis reversed in memory and with gaps."""
    values = np.asarray(values)
    wide = np.stack([np.flip(values)] * 2, axis=-1)
    return st.flip(st.asarray(wide, device=device, copy=True)[..., 1])


def sample(shape, dtype="float64", seed=0):
    values = np.random.default_rng(seed).uniform(0, 40, shape)
    return values > 20 if dtype == "bool" else values.astype(dtype)


def close(got, expected, rtol=1e-12):
    assert isinstance(got, st.Array)
    np.testing.assert_allclose(np.asarray(got), np.asarray(expected), rtol, rtol, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_top_k_is_the_start_of_a_stable_sort(device, dtype):
    for shape, axis, k in [((700,), 0, 9), ((5, 40, 3), 1, 40), ((4, 6), -1, 0), ((0, 3), 1, 2), ((3, 300), 1, 1)]:
        x = sample(shape, dtype)
        for mode, sign in [("largest", -1), ("smallest", 1)]:
            order = np.take(np.argsort(sign * x.astype(float), axis, stable=True), range(k), axis)
            found = st.top_k(view(x, device), k, axis=axis, mode=mode)
            same(found.indices, order)
            same(found.values, np.take_along_axis(x, order, axis))


def test_top_k_puts_nan_above_all_and_the_two_zeros_in_their_order(device):
    values, indices = st.top_k(st.asarray([-0.0, np.inf, np.nan, 0.0, -1], device=device), 4)
    same(values, [np.nan, np.inf, -0.0, 0.0])
    same(indices, [2, 1, 0, 3])


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_a_complex_number_with_nan_in_either_part_sorts_last(device, dtype):
    z = np.random.default_rng(0).choice([-1, 0, 2, np.inf, np.nan], (3, 200, 2)).view(complex)[..., 0].astype(dtype)
    x, order = view(z, device), np.argsort(z, stable=True)
    same(st.argsort(x), order)
    same(st.argsort(x, descending=True), 199 - np.argsort(z[:, ::-1], stable=True)[:, ::-1])
    same(st.top_k(x, 150, mode="smallest").indices, order[:, :150])
    for side in ("left", "right"):
        same(st.searchsorted(st.sort(x[0]), x[1], side=side), np.searchsorted(np.sort(z[0]), z[1], side))


@pytest.mark.parametrize("dtype", [*DTYPES, "complex64"])
@pytest.mark.parametrize("row", [(), (3,), (2, 20)])
def test_each_segment_has_the_bits_of_the_sum_of_its_values(device, dtype, row):
    values, segments = sample((300, *row), dtype), np.minimum(sample(300, "int16", 1) // 4, 5) * 2
    got = st.segment_sum(view(values, device), view(segments, device), 12)
    same(got, st.stack([st.sum(st.asarray(values[segments == each]), 0) for each in range(12)]))


def test_segments_may_have_any_rank_or_no_elements(device):
    values = st.asarray([[1.0, 2], [4, -0.0]], device=device)
    same(st.segment_sum(values, [[0, -1], [0, 1]], 4), [5.0, -0.0, 0, 2])
    same(st.segment_sum(values, 1, 2), [[[0.0, 0], [0, 0]], [[1, 2], [4, -0.0]]])
    same(st.segment_sum(values, [-7, 9], 2, mode="clip"), values)
    same(st.segment_sum(values, [-7, 9], 2, mode="wrap"), [[0.0, 0], [5, 2]])
    same(st.segment_sum(values[:0], [], 3), np.zeros((3, 2)))
    same(st.segment_sum(values[:0], [], 0), np.zeros((0, 2)))


INDICES = [
    [3, 0, 3, -1],
    ([[0], [0], [2]], [1, 1]),
    (slice(None), [4, 4, 0]),
    (slice(1, None, 2), ..., [2, 2]),
    ([1, 1], slice(None), [0, 0]),
    (2, [1, 1], None),
    np.array([True, False, True, True]),
    (..., np.array([True, False, True])),
    sample((4, 5), "bool"),
    (slice(1, 3), 0),
    (1, 2, 0),
    [],
]


@pytest.mark.parametrize("name", ["add", "minimum", "maximum"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float16", "float32"])
def test_writes_by_index_take_any_index_as_numpy_s_at_does(device, name, dtype):
    old, write = sample((4, 5, 3), "int8").astype(dtype), getattr(st, f"{name}_at")
    for index in INDICES:
        for values in (sample(old[index].shape, "int8", 1).astype(dtype), old[0, 0, 1]):
            expected = old.copy()
            getattr(np, name).at(expected, index, values)
            for x in (view(old, device), st.asarray(old, device=device, copy=True)):
                assert write(x, index, values) is None
                same(x, expected)


def test_destinations_that_differ_only_in_dtype_share_no_plan(device):
    stream = st.Device(device).new_stream()
    for dtype in (st.float16, st.bfloat16, st.float32, st.int8, st.uint8, st.int32):
        x = st.full(4, 3, dtype=dtype, device=stream)
        st.add_at(x, [1, 1], 60)
        st.minimum_at(x, [1], 7)
        st.add_at(x, [2], 4)
        assert x.tolist() == [3, 7, 7, 3], dtype


@pytest.mark.parametrize("fused", [False, True])
def test_add_at_adds_each_sum_once_and_may_read_its_own_destination(device, fused):
    def work(x, at):
        st.add_at(x, at, x)
        rows = st.zeros((7, 2), x.dtype, device=device)
        st.add_at(rows[1:], at, x[:, None])
        st.maximum_at(st.reshape(st.reshape(rows, -1)[1:13], (6, 2)), [5, 5], [[1], [2]])
        return rows

    x = st.asarray([2.0**24, 1, 1, -0.0], st.float32, device=device)
    rows = (st.fuse(work) if fused else work)(x, st.asarray([1, 0, 0, 2], device=device))
    same(x, np.float32([2**24 + 2, 2**24, 1, -0.0]))
    same(rows, np.float32([[0, 0], [2**24] * 2, [2**24 + 2] * 2, [0, 0], [0, 0], [0, 2], [2, 0]]))


def test_values_that_lie_between_the_rows_of_the_destination_are_added(device):
    x = st.reshape(st.arange(9.0, device=device), (3, 3))
    st.add_at(x[::2], [1, 1], x[1])
    st.add_at(x[::2], [0], x[1:2])
    same(x, [[3.0, 5, 7], [3, 4, 5], [12, 15, 18]])


@pytest.mark.parametrize("write", [st.add_at, st.minimum_at, st.maximum_at])
def test_a_bad_index_or_value_raises_before_any_write(device, write):
    x = st.arange(4, device=device)
    for index, values, error in [([0, 4], 1, IndexError), ([0, -5], 1, IndexError), ([0.5], 1, IndexError)]:
        pytest.raises(error, write, x, index, values)
    pytest.raises(TypeError, write, x, [0], 0.5)
    pytest.raises(ValueError, write, x, [0, 1], [1, 2, 3])
    pytest.raises(ValueError, write, st.broadcast_to(x, (2, 4)), [0], 1)
    same(x, np.arange(4))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("st.top_k(x, 4)", ValueError, "top_k: 4 is more"),
        ("st.top_k(x, -1)", ValueError, "top_k: -1 is negative"),
        ("st.top_k(x, 1, mode='most')", ValueError, "top_k: the mode"),
        ("st.segment_sum(x, [0, 1, 2], 2)", IndexError, "index 2 is out of range"),
        ("st.segment_sum(x, [0, 0, 0], 0)", IndexError, "segment_sum"),
        ("st.segment_sum(x, [0, 1], 2)", ValueError, "segment_sum: values of shape"),
        ("st.segment_sum(x, x, 9)", IndexError, "must be integers"),
        ("st.maximum_at(x + 0j, [0], 1)", TypeError, "maximum_at: not defined"),
        ("st.bincount([1, -2])", ValueError, "bincount: -2 is negative"),
        ("st.bincount(x)", TypeError, "bincount"),
        ("st.bincount([1], x)", ValueError, "bincount: weights"),
        ("st.bincount([1 << 62])", ValueError, "bincount"),
        ("st.histogram(x, 0)", ValueError, "at least one bin"),
        ("st.histogram(x, [2, 1])", ValueError, "do not rise"),
        ("st.histogram(x, 3, (0, np.inf))", ValueError, "not finite"),
        ("st.quantile(x, [0.5, 1.5])", ValueError, "1.5 is not within"),
        ("st.quantile(x, np.nan)", ValueError, "not within"),
        ("st.median(x, 1)", (ValueError, IndexError), "median"),
        ("st.pad(x, -1)", ValueError, "negative"),
        ("st.pad(x, [(1, 1), (1, 1)])", ValueError, "2 pairs"),
        ("st.pad(x[:0], 1, 'edge')", ValueError, "no elements"),
        ("st.pad(x, 1 << 62)", ValueError, "pad"),
        ("st.convolve(x, [])", ValueError, "no elements"),
        ("st.interp(x, [1, 2], [1])", ValueError, "interp"),
        ("st.interp(x, x, x, period=0)", ValueError, "period"),
    ],
)
def test_bad_arguments_get_a_clear_error(device, call, error, message):
    with pytest.raises(error, match=message):
        eval(call, {"st": st, "np": np, "x": st.arange(3.0, device=device)})


def test_bincount_counts_and_weighs(device):
    for x in (sample(500, "uint8"), sample(9, "bool"), sample(0, "int32")):
        weights = sample(x.shape, "int8").astype("float32")
        for length in (0, 50):
            same(st.bincount(view(x, device), minlength=length), np.bincount(x, minlength=length))
            close(st.bincount(view(x, device), weights, length), np.bincount(x, weights, length).astype(float))


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_histogram_has_numpy_s_edges_and_counts(device, dtype):
    for x in (sample((30, 20), dtype), np.full(3, 7, dtype), sample(0, dtype)):
        weights = sample(x.shape, seed=1)
        for options in ({}, {"bins": 7, "range": (5, 30.5)}, {"bins": [0, 7, 7, 20, 33]}, {"bins": 1}):
            for got, expected in zip(st.histogram(view(x, device), **options), np.histogram(x, **options), strict=True):
                same(got, expected)
            weighed = np.histogram(x, weights=weights, **options)[0].astype(float)
            close(st.histogram(view(x, device), weights=weights, **options)[0], weighed, 1e-9)
    x = sample(100, dtype)
    close(st.histogram(view(x, device), density=True)[0], np.histogram(x, density=True)[0])


def test_histogram_leaves_out_nan_and_holds_the_last_edge(device):
    x = st.asarray([np.nan, 0, 2, np.inf, -0.0, -1], device=device)
    same(st.histogram(x, 2, (0, 2))[0], [2, 1])
    counts, edges = st.histogram(x, 2)
    assert counts.tolist() == [0, 0] and st.all(st.isnan(edges))


@pytest.mark.parametrize("dtype", DTYPES)
def test_median_over_any_axes(device, dtype):
    x = sample((4, 5, 6), dtype)
    for axis in (None, 1, -1, (2, 0), ()):
        for keepdims in (False, True):
            same(st.median(view(x, device), axis, keepdims=keepdims), np.median(x, axis, keepdims=keepdims))


METHODS = """linear lower higher nearest midpoint inverted_cdf averaged_inverted_cdf closest_observation
interpolated_inverted_cdf hazen weibull median_unbiased normal_unbiased"""


@pytest.mark.parametrize("method", METHODS.split())
def test_quantile_by_each_method(device, method):
    shares = [[0, 0.1, 0.125, 0.25], [0.375, 0.5, 0.99, 1]]
    for x in (sample((4, 3, 5)), sample((1, 2, 8), "int32")):
        for q, axis, keepdims in [
            (0.3, None, False),
            (shares, 0, False),
            (shares[1], (1, 2), True),
            (shares, -1, False),
        ]:
            options = {"method": method, "keepdims": keepdims}
            close(st.quantile(view(x, device), q, axis, **options), np.quantile(x, q, axis, **options))


def test_quantiles_of_special_values_and_of_none(device):
    x = st.asarray([[1, np.nan, 2], [np.inf, 3, np.inf], [-3e38, 3e38, 3e38]], st.float32, device=device)
    same(st.median(x, 1), np.float32([np.nan, np.inf, 3e38]))
    same(st.quantile(x, 0.25, 1), np.float32([np.nan, np.inf, 0]))
    same(st.quantile(x, 0, 1), np.float32([np.nan, 3, -3e38]))
    same(st.median(x[:0], 0), np.full(3, np.nan, "float32"))
    same(st.quantile(x[:0], [0.5], 0), np.full((1, 3), np.nan))
    same(st.quantile(x[:0], 0.5, 1), np.zeros(0, "float32"))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_pad_by_any_widths(device, mode):
    for shape, widths in [((4,), 3), ((4,), (4, 11)), ((3, 1), 5), ((2, 3, 4), [(0, 1), (2, 0), (9, 4)]), ((), 2)]:
        x = sample(shape, "int16")
        same(st.pad(view(x, device), widths, mode), np.pad(x, widths, mode) if shape else x)
    same(st.pad(st.zeros((0, 2), device=device), [(0, 0), (1, 3)], mode), np.zeros((0, 6)))


def test_pad_with_constants_for_each_side(device):
    x = sample((2, 3), "float32")
    for values in (-1.5, (1, 2), [(1, 2), (3, 4)]):
        same(st.pad(view(x, device), (1, 2), constant_values=values), np.pad(x, (1, 2), constant_values=values))
    same(st.pad(st.zeros(0, device=device), 1, constant_values=7), [7.0, 7])
    same(st.pad(view(x, device), {-1: (0, 1)}), np.pad(x, [(0, 0), (0, 1)]))


def test_a_padded_stencil_is_one_launch(device):
    @st.fuse
    def blur(x):
        wide = st.pad(x, 1, "reflect")
        return wide[2:, 1:-1] + wide[:-2, 1:-1] + wide[1:-1, 2:] + wide[1:-1, :-2]

    x = st.ones((40, 50), device=device)
    with counting(device) as counts:
        blurred = blur(x)
    assert counts.launches == 1 and st.all(blurred == 4)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "float64", "complex128"])
def test_convolve_whichever_is_longer(device, mode, dtype):
    for n, m in [(1, 1), (9, 1), (9, 4), (4, 9), (3, 8), (6, 6), (200, 33)]:
        a, v = sample(n, dtype), sample(m, dtype, 1)
        close(st.convolve(view(a, device), view(v, device), mode), np.convolve(a, v, mode))
    same(st.convolve(st.ones(3, device=device), [np.inf, 1]), [np.inf] * 3 + [1])


def test_interp_between_at_and_beyond_the_knots(device):
    knots, values = np.array([0, 3, 3, 10, 25.5, 31]), sample(6)
    x = np.concatenate([sample(30) - 4, knots, [np.nan, np.inf]]).reshape(2, -1)
    for options in ({}, {"left": -1}, {"right": 2}, {"left": 3, "right": 4}):
        for fp in (values, values * (1 + 2j), np.array([1, np.inf, np.inf, np.inf, 2, -np.inf])):
            close(st.interp(view(x, device), knots, fp, **options), np.interp(x, knots, fp, **options))
    x, knots = x[0], sample(6, seed=2)
    close(st.interp(view(x, device), knots, values, period=-7), np.interp(x, knots, values, period=-7))
    close(st.interp(view(x, device), [5], [2]), np.interp(x, [5], [2]))
    same(st.interp(view(x[:0], device), [0, 1], [0, 1]), x[:0])


def test_numpy_s_functions_run_on_the_device(device):
    x, at = st.asarray([3.0, 1, 2, 2], device=device), st.asarray([0, 2, 2, 1], device=device)
    results = [np.median(x), np.quantile(x, 0.5), np.bincount(at), *np.histogram(x, 2), np.pad(x, 1, "edge")]
    results += [np.interp(x, [0, 4], [0, 1]), np.convolve(x, x)]
    assert all(isinstance(result, st.Array) and result.device == x.device for result in results)
    np.add.at(x, at, 1)
    np.maximum.at(x, [3, 3], [5, 4])
    same(x, [4.0, 2, 4, 5])
    np.testing.assert_array_equal(np.pad(x, 1, "mean"), [3.75, 4, 2, 4, 5, 3.75])
    np.testing.assert_array_equal(np.histogram(x, "sqrt")[0], [1, 3])


def unwaiting(x, at, rng):
    """Every operation that needs no wait."""
    totals = st.zeros(8, device=x.device)
    st.add_at(totals, at, x, mode="wrap")
    st.minimum_at(totals, at, x, mode="clip")
    results = [st.sort(x), st.argsort(x), *st.top_k(x, 3), st.isin(at, at[:5]), st.searchsorted(totals, x), totals]
    results += [st.segment_sum(x, at, 30, mode="clip"), *st.histogram(x), *st.histogram(x, [0, 9, 30]), st.median(x)]
    results += [st.quantile(x, [0.1, 0.7]), st.pad(x, 2, "wrap"), st.interp(x, [0, 50], [1, 2]), st.convolve(x, x[:3])]
    draws = [rng.permutation(x), rng.choice(x, 4, replace=False), rng.choice(x, 4, p=x / st.sum(x))]
    return [*results, *draws, rng.gamma(x), rng.exponential(x)]


def test_fusing_and_replaying_give_the_bits_of_plain_calls(device):
    x, at = st.asarray(sample(60), device=device), st.asarray(sample(60, "int32", 1), device=device)
    plain, fused, recorded = (st.random.default_rng(5) for _ in range(3))
    recording, replayed = st.record(lambda: unwaiting(x, at, recorded), x.device)
    for _ in range(2):
        for expected, *others in zip(unwaiting(x, at, plain), st.fuse(unwaiting)(x, at, fused), replayed, strict=True):
            for got in others:
                same(got, expected)
        x[...] = st.flip(x) + 1
        recording.replay()


@pytest.mark.parametrize("name", ["nonzero", "unique", "bincount", "repeat", "index"])
def test_a_shape_that_depends_on_values_is_refused_by_name_in_a_recording(device, name):
    x = st.arange(4, device=device)
    call = {"unique": st.unique_values, "repeat": lambda x: st.repeat(x, x), "index": lambda x: x[x > 1]}
    with pytest.raises(ValueError, match=f"{name}: the result's shape depends on values"):
        st.record(lambda: (call.get(name) or getattr(st, name))(x), x.device)


def test_the_gradient_of_convolutions_stores_nothing_for_each_product(device):
    rows, taps = np.arange(6000.0).reshape(2, -1) % 7, np.arange(1000.0) % 5
    gradient = st.grad(lambda rows, taps: (st.vmap(st.convolve, (0, None))(rows, taps) ** 2).sum(), (0, 1))
    with counting(device) as counts:
        by_rows, by_taps = gradient(st.asarray(rows, device=device), st.asarray(taps, device=device))
    assert counts.allocated_bytes < 8 * taps.size**2 / 2
    twice = [2 * np.convolve(row, taps) for row in rows]
    same(by_rows, [np.correlate(row, taps) for row in twice])
    same(by_taps, sum(map(np.correlate, twice, rows)))


@pytest.mark.parametrize(
    ("shape", "shifts", "dtype"),
    [
        ((151, 149, 153), (1, -1), "float32"),
        ((70, 64, 128), (1, -1), "float64"),
        ((1000, 512), (2, -3), "int32"),
        ((9000, 37), (1,), "complex64"),
        ((700, 640), (-1,), "float32"),
    ],
)
def test_a_large_periodic_stencil_writes_every_piece(device, shape, shifts, dtype):
    def spread(xp, u):
        total = sum(xp.roll(u, shift, axis) for axis in range(u.ndim) for shift in shifts)
        return total, total - u

    u = sample(shape, dtype)
    for got, expected in zip(st.fuse(spread)(st, st.asarray(u, device=device)), spread(np, u), strict=True):
        same(got, expected)


def test_indices_that_passed_a_check_are_checked_again_once_anything_differs(device):
    take = st.fuse(lambda x, at, shift: st.take(x, at + shift if shift else at))
    x, at = st.arange(4.0, device=device), st.asarray([0, 3, 9], device=device)

    def passes_twice():
        at[:2] = st.asarray([0, 3], device=device)
        for _ in range(2):
            same(take(x, at[:2], 0), [0.0, 3.0])

    def write_within():
        at[0] = 4
        return st.take(x, at[:2])

    def write_shared():
        st.from_dlpack(at)[0] = 4
        return take(x, at[:2], 0)

    for fault in [
        lambda: take(x, at[1:], 0),
        lambda: take(x, at[::2], 0),
        lambda: take(x[:3], at[:2], 0),
        lambda: take(x, at[:2], 1),
        lambda: (st.add_at(at, [0], 4), take(x, at[:2], 0)),
        st.fuse(write_within),
        write_shared,
        write_shared,
    ]:
        passes_twice()
        with pytest.raises(IndexError):
            fault()


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_few_values_are_searched_for_in_a_long_strided_vector(device, side):
    whole, values = np.arange(200_000.0) // 6, [-1, 0, 7, 7.5, 33_333, np.inf, np.nan]
    same(st.searchsorted(st.asarray(whole, device=device)[::2], values, side), whole[::2].searchsorted(values, side))


def test_a_density_has_the_width_of_a_bin_that_its_edges_dtype_cannot_hold(device):
    edges = st.asarray([-100, 100], st.int8, device=device)
    assert st.histogram(edges, edges, density=True)[0].tolist() == [1 / 200]
