"""Small work on the CPU's default queue takes short ways with no plan. They have the bits and the errors of the planned
way, which any other stream takes."""

import itertools
import random
import threading

import numpy as np
import pytest
from checks import counting, same, split

import sateen as st

PLANNED = st.Device("cpu").new_stream()
DTYPES = [each for each in vars(st).values() if isinstance(each, st.DType)]
SPECIAL = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, np.inf, -np.inf, np.nan, 1e-310, 1e300, 3e38]
NUMBERS = [0, 1, 2, -3, 300, 2**63, True, 0.5, 2.0, -1e30, 1.5 - 2j]
EXTENTS = [1, 2, 3, 5, 31, 32, 33, 64, 127, 129, 257, 300, 1025, 2100, 5200]


def shape_of(rng, rank):
    shape = [rng.choice(EXTENTS[: 15 if rank == 1 else 11])] + [rng.choice(EXTENTS[:5]) for _ in range(rank - 1)]
    return tuple(rng.sample(shape, rank)) if rank and np.prod(shape) < 6000 else (2,) * rank


def twins(rng, shape, dtype):
    """One view of random values on the default queue, and one of a copy on the other stream."""
    order, steps = rng.sample(range(len(shape)), len(shape)), [rng.choice([1, -1, 2]) for _ in shape]
    if rng.random() < 0.6:
        order, steps = sorted(order), [1] * len(shape)
    values = np.random.default_rng(rng.getrandbits(32))
    parts = values.normal(0, rng.choice([1, 200]), (2, *(shape[axis] * abs(steps[axis]) for axis in order)))
    if rng.random() < 0.3:
        parts = np.where(values.random(parts.shape) < 0.1, values.choice(SPECIAL, parts.shape), parts)
    room = st.asarray(np.moveaxis(parts, 0, -1).copy().view(complex)[..., 0] if dtype.kind == "c" else parts[0, ...])
    room = (room > 0 if dtype == st.bool else room).astype(dtype)
    index = (*(slice(None, None, step) for step in steps), ...)
    return [st.permute_dims(each, np.argsort(order).tolist())[index] for each in (room.copy(), room.to_device(PLANNED))]


def outcome(code, names):
    try:
        exec(code, names)
    except (TypeError, ValueError, IndexError) as error:
        return type(error), names["x"].digest()
    results = names["r"] if isinstance(names.get("r"), tuple) else (names.get("r", names["x"]),)
    return [(each.dtype, each.shape, each.digest()) for each in (*results, names["x"])]


def compare(call, rounds, rank=None, more=lambda rng, shape: {}):
    code, rng = compile(call, call, "exec"), random.Random(call)
    for _ in range(rounds):
        shape = shape_of(rng, rng.choice([0, 1, 1, 2, 2, 3]) if rank is None else rng.choice(rank))
        dtype = rng.choice([*DTYPES, st.float64, st.float32, st.int64])
        other = shape if rng.random() < 0.6 else [rng.choice([n, 1]) for n in shape[rng.randint(0, len(shape)) :]]
        operands = {"x": twins(rng, shape, dtype), "y": twins(rng, other, rng.choice([dtype, rng.choice(DTYPES)]))}
        operands |= {"c": [each[()] for each in twins(rng, (), rng.choice([dtype, rng.choice(DTYPES)]))]}
        operands |= {"s": [np.asarray(twins(rng, (), st.DType(rng.choice("?bHilfdD")))[0])[()]] * 2}
        operands |= {"mask": twins(rng, shape, st.bool)} | more(rng, shape)
        common = {"st": st, "n": rng.choice(NUMBERS), "t": rng.choice(DTYPES), "k": rng.randrange(len(shape) or 1)}
        short, planned = (outcome(code, common | {k: v[side] for k, v in operands.items()}) for side in (0, 1))
        assert short == planned, {k: (v[0].dtype, v[0].shape, v[0].strides) for k, v in operands.items()} | common


@pytest.mark.parametrize(
    "call",
    split("""
        r = x + y; r = y * x; r = x / y; r = x // y; r = x ** y; r = x < y; r = x == y; r = x & y; r = x << y; r = -x
        r = x * n; r = n - x; r = x ** n; r = x >= n; r = x * c; r = c / x; r = x > c; r = abs(x); r = st.exp(x)
        r = c * n; r = n / c; r = c - n; r = n >= c; r = c / c; r = x[1:]; r = x[-40:4]; r = x[-2]
        r = c + n; r = c < n; r = c + x[(0,) * x.ndim]; r = c == x[(-1,) * x.ndim]; r = st.sqrt(c)
        r = x * s; r = s - x; r = s == x; x += s; x[(0,) * x.ndim] = s; x[...] = s; r = st.where(mask, s, x)
        r = st.fma(x, y, c); r = st.where(mask, x, y); r = st.where(mask, n, c); r = st.clip(x, y, c); r = x.astype(t)
        x += y; x *= n; x -= c; x[...] = y; x[...] = n; x[...] = c; x += st.flip(x); x[...] = st.flip(x); r = x.copy()
        x[(0,) * x.ndim] = n; x[(-1,) * x.ndim] = c; x[(2,) * x.ndim] += c; st.multiply(y, c, out=x); r = x.flatten()
        r = x.sum(); r = x.prod(); r = x.max(); r = x.min(); r = x.mean(); r = x.argmax(); r = x.argmin(); r = x.any()
        r = x.all(); r = x.sum(k); r = x.max(k, keepdims=True); r = x.argmin(k); r = x.mean(k); r = x.sum((0, -1))
        r = st.vecdot(x, y); r = st.concat([x, y, x], k); r = st.stack([x, x], k); r = st.asarray([x, x]); r = x[mask]
        r = st.asarray([c, c], t); r = st.roll(x, 2, k); r = st.nonzero(x); x[mask] = c; x[mask] = y[mask]; r = x.T @ x
        x[mask] = n; r = st.arange(x.size, dtype=t, device=x.device); r = st.zeros_like(x); x[mask] += 1; r = x @ y.T
    """),
)
def test_a_short_way_has_the_planned_bits(call):
    compare(call, 20)


@pytest.mark.parametrize("dtype", [each for each in DTYPES if each.kind in "fc"])
@pytest.mark.parametrize("size", [1, 8, 9, 31, 41])
def test_floats_with_a_number_and_costly_functions_of_few_have_the_planned_bits(dtype, size):
    rng = random.Random(size)
    calls = split("""
        r = x * n; r = n * x; r = x / n; r = n / x; r = x + n; r = n == x; r = x ** n; r = n ** x; r = x ** st.flip(x)
        x *= n; x /= n; x **= n; r = st.sqrt(x); r = st.exp(x); r = st.asin(x); r = x * st.real(x)
        r = st.flip(st.real(x)) * x; r = x / abs(x); r = abs(x) / x; x *= st.real(x); x /= abs(x)
    """)
    for call, n in itertools.product(calls, [*NUMBERS, -1, 2 + 0j, np.inf, np.float32(0.3), np.int8(3)]):
        short, planned = (outcome(call, {"st": st, "n": n, "x": x}) for x in twins(rng, (size,), dtype))
        assert short == planned, (call, n)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(64,), (1100,), (3, 70)])
def test_long_rows_of_every_dtype_have_the_planned_bits(dtype, shape):
    """These calls each have a vector loop of their own for some dtypes."""
    rng = random.Random(f"{dtype} {shape}")
    for call in split("""
        r = x + y; r = x - y; r = x * y; r = x ^ y; r = x < y; r = x >= y; r = x > 3; r = 3 >= x; x *= 3; x **= 2
        r = x.sum(-1); r = x.prod(-1); r = x.min(-1); r = x.argmax(-1); r = x.argmin(); r = x.copy(); x[...] = y
    """):
        x, y = twins(rng, shape, dtype), twins(rng, shape, dtype)
        assert outcome(call, {"x": x[0], "y": y[0]}) == outcome(call, {"x": x[1], "y": y[1]}), call


@pytest.mark.parametrize("dtype", [st.float32, st.float64, st.complex64])
@pytest.mark.parametrize("shape", [(2048,), (5200,), (21_000,), (70_001,), (5, 32), (19, 45), (7, 6200)])
def test_products_of_two_vectors_have_the_bits_of_a_matrix_products_elements(device, dtype, shape):
    a, b = st.random.default_rng(len(shape)).normal(size=(2, *shape), device=device).astype(dtype)
    among_others = st.stack([a, b], -2) @ st.stack([b, a], -1)
    alone = a @ b if len(shape) == 1 else (a[:, None] @ b[..., None])[:, 0, 0]
    assert alone.digest() == among_others[..., 0, 0].digest()


@pytest.mark.parametrize("dtype", [st.float32, st.float64, st.complex64, st.complex128])
@pytest.mark.parametrize("shape", [(3,), (65,), (257,), (513,), (1025,), (9001,), (70_001,), (3, 5), (19, 1100)])
@pytest.mark.parametrize("odd", [1.0, -0.0, np.inf, np.nan, 1e300])
def test_a_vecdot_has_the_bits_of_the_sum_of_its_products(device, dtype, shape, odd):
    re, im = st.random.default_rng(len(shape)).normal(size=(2, 2, *shape), device=device)
    a, b = (re + 1j * im if dtype.kind == "c" else re).astype(dtype)
    a[..., -2:] *= odd
    b[..., -1] *= odd
    # The products of a transposed array are summed by other loops.
    columns = (st.conj(a) * b).T.copy()
    expected = st.stack([columns] * 40, -1).sum(0)[..., 0].digest()
    assert st.vecdot(a, b).digest() == st.fuse(st.vecdot)(a, b).digest() == expected
    assert (st.conj(a) * b).sum(-1).digest() == expected


EDGES = [0, 1, -1, 2, 7, 8, 31, 32, 63, 64, -128, 127, 255, 256, 2**15, 2**24 + 1, 2**31, -(2**31), 2**53 + 1, -(2**63)]


@pytest.mark.parametrize("sign", split("+; -; *; /; //; %; &; |; ^; <<; >>; <; <=; ==; !=; >; >="))
def test_arithmetic_on_two_numbers_has_the_planned_bits(sign):
    """Each side is a computed number, NumPy's scalar or Python's number, at the edges of each dtype."""
    code, rng = compile(f"r = a {sign} b", sign, "exec"), random.Random(sign)
    dtypes = [*"bBhHiIlLfd?e"]

    def number(dtype, kinds):
        value = rng.choice(EDGES if dtype not in "efd" else [*EDGES, *SPECIAL, 0.1, 1e-40])
        element, kind = st.asarray([value]).astype(np.dtype(dtype)), rng.choice(kinds)
        given = {"python": value, "numpy": np.asarray(element)[0]}.get(kind)
        return (element[0], element.to_device(PLANNED)[0]) if given is None else (given, given)

    for _ in range(1500):
        dtype = rng.choice(dtypes)
        sides = [number(dtype, ["ours"]), number(rng.choice([dtype, *dtypes[::3], "d"]), ["ours", "numpy", "python"])]
        x, (a, b) = sides[0], rng.sample(sides, 2)
        short, planned = (outcome(code, {"a": a[side], "b": b[side], "x": x[side]}) for side in (0, 1))
        assert short == planned, (a[0], b[0])


def positions(rng, shape):
    rows, dtype = [rng.randint(-shape[0], shape[0] - (rng.random() > 0.02)) for _ in range(4)], rng.choice(["i8", "i2"])
    given = {"i": st.asarray(rows, dtype), "j": st.asarray([[rng.randrange(shape[-1])] for _ in range(3)])}
    given["row"] = st.asarray([rng.random() < 0.5 for _ in range(shape[0])])
    return {name: (each, each.to_device(PLANNED)) for name, each in given.items()}


@pytest.mark.parametrize(
    "index", split("i; row; i, ..., j; ..., j; i, ::-1; None, i, None; row, ..., 0; 0, ..., j; i, :, j")
)
@pytest.mark.parametrize("use", ["r = x[{}]", "x[{}] = c", "x[{0}] = st.flip(x[{0}])"])
def test_listed_positions_are_the_planned_ones(index, use):
    compare(use.format(index), 12, (1, 2, 3), positions)


@pytest.mark.parametrize("dtype", [st.complex64, st.complex128])
@pytest.mark.parametrize("exponent", [2, 3, 4, 7, 32, -1, -2, -5])
def test_whole_complex_powers_are_accurate_and_the_same_among_other_exponents(device, dtype, exponent):
    rng = st.random.default_rng(exponent % 50)
    z = (rng.normal(size=200, device=device) + 1j * rng.normal(size=200, device=device)).astype(dtype)
    exact = np.asarray(z).astype(np.clongdouble) ** exponent
    assert np.max(abs(np.asarray(z**exponent) - exact) / abs(exact)) <= 4 * st.finfo(dtype).eps
    z[::40] = st.asarray([0, 1e200, 1e-200j, np.inf, np.nan], dtype, device=device)
    mixed = st.where(st.arange(200, device=device) % 2 == 0, exponent, 0.3).astype(dtype)
    assert (z**exponent)[::2].digest() == (z**mixed)[::2].digest()


@pytest.mark.parametrize(
    "call", split("random(); uniform(-1, 2.5); normal(3, 2); integers(7); integers(-2**63, 2**63 - 1, endpoint=True)")
)
def test_a_small_draw_has_the_bits_of_a_kernels(call):
    short, planned = st.random.default_rng(1), st.random.default_rng(1)
    for size in [None] * 50 + [(), (2, 3), (3, 0), (4, 1, 8), *range(35)]:
        start = f"{call[:-1]}{',' * (call[-2] != '(')} size={size}"
        same(eval(f"short.{start})"), eval(f"planned.{start}, device=PLANNED)"))
    assert short.__getstate__() == planned.__getstate__()


def test_slices_whose_bounds_move_make_no_plans():
    x, m = st.linspace(0, 1, 300), st.ones((60, 60))
    with counting("cpu") as counts:
        for i in range(2, 60):
            x[i:] += x[:-i] * 0.5 if i % 2 else x[:i].sum() + x[:i] @ x[-i:] + x[x > i / 100].max()
            m[i:, i:] -= m[i:, i, None] * m[i, i:] / (m[:i, :i] @ x[:i]).mean()
    assert counts.plans == 0


@pytest.mark.parametrize("width", [16, 128, 139, 255, 256, 383, 384])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i4"])
def test_work_on_the_inside_of_a_grid_gives_numpys_values(width, dtype):
    def steps(u, v):
        v[1:-1, 1:-1] = u[2:, 2:]
        v[1:-1, 1:-1] += u[:1:-1, :-2]
        u[1:, 1:] = u[:-1, :-1]
        return u, v, u[2:, 1:-1] * 3, u[:-2, 2:] - v[1:-1, :-2], (u[:, 2:] - v[:, :-2]).max()

    grids = np.random.default_rng(width).integers(-99, 99, (2, 150, width + 2)).astype(dtype)
    ours = [st.asarray(grid, copy=True) for grid in grids]
    for got, expected in zip(steps(*ours), steps(*grids), strict=True):
        same(got, expected)


def test_no_thread_reads_an_element_in_the_middle_of_anothers_write():
    x, is_done = st.zeros(1 << 18), threading.Event()

    def write():
        while not is_done.is_set():
            x[...] += 1

    writer = threading.Thread(target=write)
    writer.start()
    try:
        assert all(x[0] <= x[-1] <= x[0] for _ in range(2000))
    finally:
        is_done.set()
        writer.join()


def test_a_long_stack_of_numbers_makes_no_plan():
    numbers = list(st.arange(40_000.0))
    plans = st.Device("cpu").stats().plans
    stacked = st.stack(numbers)
    assert st.Device("cpu").stats().plans == plans
    same(stacked, np.arange(40_000.0))
