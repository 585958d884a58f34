"""Values that array libraries often get wrong."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from checks import same, within

import sateen as st

REALS = ["float32", "float64"]
SIGNED = ["int8", "int16", "int32", "int64"]
INTEGERS = SIGNED + [f"u{name}" for name in SIGNED]


def test_sums_down_a_long_column_do_not_drift(device):
    count, row = 700_001, np.array([0.3, 1e-3, 77.7], np.float32)
    x = st.tile(st.asarray(row, device=device), (count, 1))
    within(8, x.mean(axis=0), row.astype(float))
    within(8, x.T.sum(axis=1), row.astype(float) * count)
    within(16, st.cumulative_sum(x[:, 0]), float(row[0]) * np.arange(1, count + 1))


@pytest.mark.parametrize(("dtype", "offset"), [("float32", 30_000.0), ("float64", 1e12)])
def test_variance_ignores_an_offset(device, dtype, offset):
    values = (offset + np.random.default_rng(5).normal(size=(9, 131))).astype(dtype)
    x, exact = st.asarray(values, device=device), (values.astype(float) - offset).var(axis=1)
    within(32, x.var(axis=1), exact)
    within(32, x.T.std(axis=0), np.sqrt(exact))


def test_reductions_of_nothing(device):
    x = st.ones((2, 0, 3), st.float16, device=device)
    for name, identity in [("sum", np.float16(0)), ("prod", np.float16(1)), ("all", True), ("any", False)]:
        same(getattr(st, name)(x, axis=1), np.full((2, 3), identity))
    same(st.max(x, axis=0), np.zeros((0, 3), np.float16))
    with pytest.raises(ValueError, match="no elements"):
        st.max(x, axis=1)


@pytest.mark.parametrize("dtype", ["float16", *REALS])
def test_the_first_nan_wins_every_search_for_an_extreme(device, dtype):
    values = np.tile(np.linspace(-1, 1, 41, dtype=dtype), (41, 1))
    values[:, :2] = np.inf, -np.inf
    values[np.triu_indices(41)] = np.nan
    for x, axis in [(st.asarray(values, device=device), 1), (st.asarray(values.T.copy(), device=device), 0)]:
        assert st.all(st.isnan(x.max(axis)) & st.isnan(x.min(axis)))
        assert x.argmax(axis).tolist() == x.argmin(axis).tolist() == list(range(41))


def test_sums_of_narrow_integers_widen(device):
    for dtype, value, wide in [("uint8", 255, "uint64"), ("int16", -30_000, "int64"), ("bool", True, "int64")]:
        x = st.full(80_003, value, dtype, device=device)
        same(x.sum(), np.asarray(80_003 * value, wide))
        same(st.cumulative_sum(x), np.arange(1, 80_004, dtype=wide) * int(value))


@pytest.mark.parametrize("dtype", REALS)
def test_a_power_of_one_half_keeps_the_special_cases_of_pow(device, dtype):
    x = st.asarray([-0.0, -math.inf, 4.0, -4.0], dtype, device=device)
    expected = np.array([0.0, math.inf, 2.0, math.nan], dtype)
    for result in (x**0.5, st.pow(x, st.full_like(x, 0.5)), x.__ipow__(0.5)):
        same(result, expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_division_floors_and_a_zero_divisor_gives_zero(device, dtype):
    info = st.iinfo(dtype)
    values = [value for value in (info.min + 1, -17, -3, 0, 3, 17, info.max) if value >= info.min]
    x = st.asarray(values, dtype, device=device)
    assert (x[:, None] // x).tolist() == [[a // b if b else 0 for b in values] for a in values]
    assert (x[:, None] % x).tolist() == [[a % b if b else 0 for b in values] for a in values]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_a_shift_by_the_width_or_more_leaves_no_bit(device, dtype):
    info = st.iinfo(dtype)
    x = st.asarray([[info.max], [info.min]], dtype, device=device)
    counts = st.asarray([info.bits, info.bits + 1, 64, 127], dtype, device=device)
    assert (x << counts).tolist() == [[0] * 4] * 2
    assert (x >> counts).tolist() == [[0] * 4, [-1 if info.min else 0] * 4]


@pytest.mark.parametrize("dtype", ["float16", *REALS])
def test_round_and_sign_at_their_edges(device, dtype):
    under, odd = np.nextafter(np.array(0.5, dtype), 0), 1 / np.finfo(dtype).eps + 1
    x = st.asarray(np.array([2.5, 3.5, -0.5, under, odd, -0.0, np.nan], dtype), device=device)
    same(st.round(x), np.array([2, 4, -0.0, 0, odd, -0.0, np.nan], dtype))
    same(st.sign(x), np.array([1, 1, -1, 1, 1, 0, np.nan], dtype))


@pytest.mark.parametrize("dtype", REALS)
def test_functions_are_accurate_at_huge_arguments_and_near_poles(device, dtype):
    huge = [11 * 2.0**power for power in range(10, np.finfo(dtype).maxexp - 4, 9)]
    steep = [sign * value for sign in (1, -1) for value in (1 - 2.0**-23, 1 - 5 * 2.0**-12, 2.0**-30)]
    for name, values in [("sin", huge), ("cos", huge), ("atanh", steep)]:
        got = getattr(st, name)(st.asarray(values, dtype, device=device))
        within(4, got, [getattr(math, name)(value) for value in values])


@pytest.mark.parametrize(("dtype", "power"), [("complex64", 110), ("complex128", 1000)])
def test_complex_functions_keep_extreme_scales(device, dtype, power):
    scale = st.asarray([2.0**power, 2.0**-power], dtype, device=device)
    within(4, scale * (-5 + 10j) / (scale * (1 + 2j)), [3 + 4j] * 2)
    re, im = Fraction(2) ** -66, Fraction(2) ** -32
    got = st.log1p(st.asarray(complex(re, im), dtype, device=device))
    within(8, got, complex(re + im * im / 2, im))


def test_casts_round_once_and_truncate(device):
    x = st.asarray([7.99, -7.99, -0.5, 1e30, math.nan], device=device)
    assert x.astype(st.int8).astype(st.float64).tolist() == [7, -7, 0, 127, 0]
    assert st.asarray(5 * 2.0**61, device=device).astype(st.uint64).item() == 5 * 2**61
    near_ties = [2049 + 2.0**-35, 2051 - 2.0**-35, 2049.0]
    assert st.asarray(near_ties, device=device).astype(st.float16).tolist() == [2050, 2050, 2048]
    assert st.asarray(near_ties, st.float16).tolist() == [2050, 2050, 2048]


def test_integers_of_either_sign_compare_by_value(device):
    unsigned, signed = [0, 2**53 + 1, 2**63, 2**64 - 1], [-(2**63), -1, 2**53, 2**63 - 1]
    x, y = st.asarray(unsigned, st.uint64, device=device), st.asarray(signed, device=device)
    assert (x[:, None] > y).tolist() == [[a > b for b in signed] for a in unsigned]
    assert not st.any(x[:, None] == y)
    assert st.all((x >= -5) & (y < 2**63) & (y.astype(st.int8) != 1000) & (x < 2**70) & (y > -(2**70)))


def test_any_byte_but_zero_is_true(device):
    x = st.asarray(np.array([0, 1, 4, 255], np.uint8).view(bool), device=device)
    assert (x.sum().item(), x.astype(st.int8).tolist(), (~x).tolist()) == (3, [0, 1, 1, 1], [True, False, False, False])
    assert (st.unique_counts(x).counts.tolist(), x.nonzero()[0].tolist()) == ([1, 3], [1, 2, 3])
    assert (x == x[1]).tolist() == x.tolist() == [False, True, True, True]


@pytest.mark.parametrize("dtype", [*"?bBhHiI"])
@pytest.mark.parametrize("shape", [(5,), (64,), (1025,), (7, 300), (300, 70), (700_001,)])
def test_sums_of_narrow_integers_widen_before_they_overflow(device, dtype, shape):
    raw = np.random.default_rng(shape).integers(0, 256, (*shape, np.dtype(dtype).itemsize), np.uint8)
    for filling in (raw, raw & 129, raw | 255, raw | 127):
        a = filling.view(dtype)[..., 0]
        x, a = st.asarray(a, device=device), a.view("B") != 0 if dtype == "?" else a
        for call in (
            lambda x: x.sum(),
            lambda x: x.sum(-1),
            lambda x: x.sum(0),
            lambda x: x[..., ::-2].sum(-1, dtype="uint64"),
            lambda x: (x > x[..., :1]).sum(-1),
        ):
            same(call(x), call(a))
            same(st.fuse(call)(x), call(a))


@pytest.mark.parametrize("dtype", REALS)
def test_bits_depend_on_neither_layout_nor_device(device, dtype):
    x = st.linspace(0.01, 9, 203, dtype=dtype, device=device)
    for function in (st.exp, st.log, st.tan, st.erf, st.lgamma):
        expected = function(x.to_device("cpu"))
        same(function(st.repeat(x, 2)[::2]), expected)
        same(function(st.flip(x))[::-1], expected)
        same(st.concat([function(part) for part in st.split(x, 29)]), expected)


def test_products_reuse_a_broadcast_matrix_and_keep_every_integer_bit(device):
    many = np.arange(4 * 17 * 17, dtype=np.float32).reshape(4, 17, 17) % 7
    x = st.asarray(many, device=device)
    one = st.broadcast_to(x[1], x.shape)
    same(one @ x, many[1] @ many)
    same(x @ one, many @ many[1])
    wide = st.asarray([2**62 + 3, 2**33 + 1], st.uint64, device=device)
    assert (wide @ wide).item() == ((2**62 + 3) ** 2 + (2**33 + 1) ** 2) % 2**64


@pytest.mark.parametrize("dtype", ["float16", *REALS])
def test_linspace_ends_where_it_is_told(device, dtype):
    for start, stop, count in [(-9.1, 0.7, 14), (6e4, 1e-3, 99), (0.1, 0.1, 2)]:
        same(st.linspace(start, stop, count, dtype=dtype, device=device)[[0, -1]], np.array([start, stop], dtype))


def test_linspace_floors_to_integers(device):
    assert st.linspace(-5, 5, 4, dtype=st.int64, device=device).tolist() == [-5, -2, 1, 5]


def test_unique_parts_nans_and_joins_zeros(device):
    values, counts = st.unique_counts(st.asarray([math.nan, -0.0, 2, 0.0, math.nan], device=device))
    same(values, [-0.0, 2, math.nan, math.nan])
    assert counts.tolist() == [2, 1, 1, 1]


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("length", [64, 65, 129, 1000, 4101])
def test_long_complex_rows_have_the_bits_of_their_parts(device, dtype, length):
    parts = np.random.default_rng(length).normal(size=(2, 5, length, 2))
    a, b = parts.view(complex)[..., 0].astype(dtype)
    a[1], b[1] = complex(-0.0, -0.0), 0
    a[2, 7], a[3, -1] = np.inf, np.finfo(dtype).max
    a, b = st.asarray(a, device=device), st.asarray(b, device=device)
    one_by_one = st.stack([st.vecdot(x, y) for x, y in zip(a, b, strict=True)])
    for total, terms in [(a.sum(axis=1), a), (st.vecdot(a, b), st.conj(a) * b), (one_by_one, st.conj(a) * b)]:
        for part in (st.real, st.imag):
            got, expected = np.asarray(part(total)), np.asarray(part(terms).sum(axis=1))
            same(st.asarray(got), expected)
            assert np.signbit(got[1]) == np.signbit(expected[1])
    for scale, part in itertools.product((st.multiply, st.divide), (st.real, st.imag)):
        for factor in (st.real(b), 0.3):
            same(part(scale(a, factor)), np.asarray(scale(part(a), factor)))


@pytest.mark.parametrize("name", ["less", "less_equal", "greater", "greater_equal"])
def test_narrow_integers_are_ordered_by_their_values(device, name):
    bits = np.random.default_rng(0).choice([0, 1, 0x7F, 0x80, 0xFF, 0x7FFF, 0x8000, 0xFFFF], size=(2, 50_001))
    for left, right in itertools.product([np.int8, np.uint8, np.int16, np.uint16], repeat=2):
        a, b = bits[0].astype(left), bits[1].astype(right)
        same(getattr(st, name)(st.asarray(a, device=device), st.asarray(b, device=device)), getattr(np, name)(a, b))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [63, 64, 65, 129, 1000, 8193, 300_001])
def test_real_dot_products_have_the_bits_of_the_tree(device, dtype, length):
    def tree(terms):
        while terms.shape[1] > 1:
            even = terms.shape[1] // 2 * 2
            terms = np.concatenate([terms[:, :even:2] + terms[:, 1::2], terms[:, even:]], axis=1)
        return terms[:, 0]

    a, b = np.random.default_rng(length).normal(size=(2, 19 if length < 10_000 else 3, length)).astype(dtype)
    a[1], b[1], a[2, -1] = -0.0, 1, np.inf
    x, y = st.asarray(a, device=device), st.asarray(b, device=device)
    same(st.vecdot(x, y), tree(a * b))
    same(st.stack([st.vecdot(*rows) for rows in zip(x, y, strict=True)]), tree(a * b))
    same(st.fuse(lambda: (x * y[0]).sum(axis=1))(), tree(a * b[0]))
    same(st.fuse(lambda: ((x - y) ** 2).sum(axis=1))(), tree((a - b) * (a - b)))


@pytest.mark.parametrize("dtype", ["bool", "int32", "uint64", "float32", "float64"])
@pytest.mark.parametrize("length", [64, 101, 9001])
def test_the_first_of_equal_extremes_wins_in_a_long_row(device, dtype, length):
    x = np.random.default_rng(length).integers(1, length, (40, length)).astype(dtype)
    x[0], x[1, -1], x[2, -1] = 0, 0, length
    if x.dtype.kind == "f":
        x[0, ::2], x[3, [40, -1]], x[4, -1] = -0.0, np.nan, np.nan
    same(st.argmax(st.asarray(x, device=device), axis=1), x.argmax(axis=1))
    same(st.argmin(st.asarray(x, device=device), axis=1), x.argmin(axis=1))


@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex128"])
def test_a_result_that_outgrows_the_cache_is_whole_though_its_rows_start_anywhere(dtype):
    size = np.dtype(dtype).itemsize
    x = (np.arange(5003 * 4001 // size) % 251).astype(dtype)[: 5003 // size * 4001].reshape(-1, 4001)
    ours = st.asarray(x, copy=True)
    same(st.fuse(lambda x: x[1:, 2:] + x[:-1, :-2] + x[1:, 1:-1])(ours), x[1:, 2:] + x[:-1, :-2] + x[1:, 1:-1])
    same(ours.reshape(-1)[1:] + 1, x.reshape(-1)[1:] + 1)


@pytest.mark.parametrize("dtype", [st.complex64, st.complex128])
def test_a_complex_power_of_one_half_is_the_square_root(device, dtype):
    parts = np.random.default_rng(0).normal(size=(2, 200)) * [[1], [1e-3]]
    z = st.asarray([*(parts[0] + 1j * parts[1]), 0, -4, complex(-4, -0.0), 3e38j], dtype, device=device)
    among_others = st.where(st.arange(z.size, device=device) == 7, 0.3, 0.5).astype(dtype)
    same(z**0.5, st.sqrt(z))
    same((z**among_others)[8:], st.sqrt(z)[8:])
    z[9] = complex(-np.inf, 1)
    same((z**0.5)[8:], (z**among_others)[8:])
