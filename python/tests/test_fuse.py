"""The promises of `fuse`."""

import collections
import gc
import itertools
import math
import pickle
import weakref

import numpy as np
import pytest
from checks import counting, same
from hypothesis import given
from hypothesis import strategies as draws

import sateen as st


def noise(device, *shape, seed=0, dtype=st.float32):
    return st.random.default_rng(seed).normal(size=shape, dtype=dtype, device=device)


@st.fuse
def softmax(x):
    """Normalised exponentials."""
    e = st.exp(x - st.max(x, axis=-1, keepdims=True))
    return e / st.sum(e, axis=-1, keepdims=True)


def adam(weight, gradient, first, second, rate, step):
    first *= 0.9
    first += 0.1 * gradient
    second[...] = 0.999 * second + 0.001 * gradient * gradient
    weight -= rate / (1 - 0.9**step) * first / (st.sqrt(second / (1 - 0.999**step)) + 1e-8)


@pytest.mark.parametrize("dtype", [st.bfloat16, st.float16, st.float32, st.float64])
def test_softmax_is_one_kernel_with_the_unfused_bits(device, dtype):
    x = noise(device, 300, 70, dtype=dtype)
    with counting(device) as work:
        y = softmax(x)
    assert (work.launches, work.allocations) == (1, 1)
    assert y.digest() == softmax.__wrapped__(x).digest() == softmax(x.to_device("cpu")).digest()
    assert softmax.explain(x).startswith("1 kernel on")


def test_new_data_and_numbers_are_neither_planned_nor_compiled_again(device):
    step = st.fuse(adam)
    fused, plain = ([abs(noise(device, 100, seed=seed)) for seed in range(4)] for _ in range(2))
    step(*fused, 0.5, 1)
    with counting(device) as work, st.no_allocation():
        for count in range(2, 50):
            step(*fused, 0.5 / count, count)
    assert (work.launches, work.plans, work.compilations) == (48, 0, 0)
    for count in range(1, 50):
        adam(*plain, 0.5 / count, count)
    assert [x.digest() for x in fused] == [x.digest() for x in plain]


def test_arithmetic_among_numbers_is_pythons(device):
    def scale(x, a, n):
        return x * (a / 3 + 2**n) + (n // 2) ** 70 % 7, -a * n, divmod(n, 3), isinstance(a, float)

    x, fused = noise(device, 5), st.fuse(scale)
    for a, n in [(0.1, 3), (1e-30, -2), (2.5, 70), (7, 1), (np.float64(0.3), 1), (-0.0, 0)]:
        got, expected = fused(x, a, n), scale(x, a, n)
        same(got[0], expected[0])
        assert repr(got[1:]) == repr(expected[1:])
    divide = st.fuse(lambda x, divisor: x * (1 / divisor))
    same(divide(x, 1.0), x)
    with pytest.raises(ZeroDivisionError):
        divide(x, 0.0)


@pytest.mark.parametrize("dtype", [st.int32, st.float16, st.float32, st.float64, st.complex64])
def test_a_power_has_its_unfused_bits_whatever_the_exponent(device, dtype):
    x, power = (noise(device, 5000, dtype=st.float64) * 9).astype(dtype), st.fuse(st.pow)
    for exponent in (3, 2, 2.0, 0.5, np.float32(2), 1):
        assert power(x, exponent).digest() == (x**exponent).digest()


def test_a_number_is_checked_against_the_dtype_at_each_call(device):
    add, x = st.fuse(lambda x, n: x + n), st.ones(2, st.int8, device=device)
    assert add(x, 100).tolist() == [101, 101]
    with pytest.raises(ValueError, match="300 is out of range for int8"):
        add(x, 300)
    assert [st.fuse(st.clip)(x, -999, n).item(0) for n in (0, 999)] == [0, 1]
    less = st.fuse(lambda x, n: x < n)
    assert [less(x, n).item(0) for n in (5, 300, -300, 2**63)] == [True, True, False, True]


def test_numbers_may_give_shapes_axes_indices_and_branches(device):
    def use(x, axis, n, rate):
        y = x.sum(axis)[:n] * math.sqrt(rate) + st.arange(n, device=x.device) + x[n, n]
        return y * 2 if rate > 1 else y + st.full(n, rate, device=x.device)

    x, fused = noise(device, 4, 4), st.fuse(use)
    for arguments in [(0, 2, 0.5), (1, 2, 0.5), (1, 3, 0.5), (1, 3, 4.0), (0, 2, 0.5)]:
        same(fused(x, *arguments), use(x, *arguments))


def moving_slices(x, y, rng, step):
    y[step : step + 8] += x[step + 1 : step + 9] * 0.99**step
    z = x * 2
    z[step] = step
    return z[2 * step :][:16] + (x + y)[step] + rng.integers(0, step + 1, 16, device=x.device)


def test_a_moving_slice_a_counter_a_rate_and_a_growing_range_plan_nothing_after_the_first_calls(device):
    def run(function):
        x, y, rng = noise(device, 500), noise(device, 500, seed=1), st.random.default_rng(0)
        results = [function(x, y, rng, step) for step in range(8)]
        with counting(device) as work:
            results += [function(x, y, rng, step) for step in range(8, 200)]
        return work.plans, [each.digest() for each in [*results, y]]

    assert run(st.fuse(moving_slices)) == (0, run(moving_slices)[1])


def test_a_branch_on_small_work_of_ever_new_shapes_plans_nothing():
    def first_to_pass(x, limit):
        return next(i for i in range(1, x.size) if x[:i].sum() > limit)

    x = st.arange(900.0)
    with counting("cpu") as work:
        assert st.fuse(first_to_pass)(x, 300_000) == 776
    assert (work.plans, work.launches) == (0, 776)


def test_a_branch_after_a_small_write_of_ever_new_shapes_plans_nothing():
    def double_until(x, limit):
        for i in range(12, x.size):
            before = x[:i] + 0
            x[:i] = x[:i] * 2 - i
            if x[i - 3] + before[i - 1] > limit:
                return i, before
        return None

    x, expected = st.arange(900.0), np.arange(900.0)
    with counting("cpu") as work:
        turns, before = st.fuse(double_until)(x, 500)
    expected_turns, expected_before = double_until(expected, 500)
    assert (work.plans, turns) == (0, expected_turns)
    same(before, expected_before)
    same(x, expected)


@pytest.mark.parametrize("size", [40, 300, 2000])
@pytest.mark.parametrize("index", [slice(None, None, -1), 3, slice(3, 4)])
def test_a_write_before_a_branch_reads_the_old_elements_through_a_view_of_a_roll(size, index):
    def add(xp, x):
        x += xp.roll(x, 0, 0)[index]
        return bool(x[1] > 0)

    x, expected = st.arange(1.0, size + 1), np.arange(1.0, size + 1)
    assert st.fuse(add)(st, x) == add(np, expected)
    same(x, expected)


@pytest.mark.parametrize("size", [5, 64, 1001])
def test_one_deferred_write_reads_the_old_elements_that_it_overlaps(size):
    def steps(x):
        x[1:] += x[:-1]
        first = x[-1].item()
        x[...] = x[::-1]
        second = x[0].item()
        x[::2] = x.sum()
        return first, second

    x, expected = st.arange(size), np.arange(size)
    for _ in range(9):
        assert st.fuse(steps)(x) == steps(expected)
        same(x, expected)


@pytest.mark.parametrize("shape", [(5000,), (130, 257), (40, 41, 42)])
def test_a_periodic_stencil_is_one_kernel(device, shape):
    def laplacian(xp, u):
        return sum((xp.roll(u, shift, axis) for axis in range(u.ndim) for shift in (1, -1)), u * (-2.0 * u.ndim))

    u = noise(device, *shape)
    with counting(device) as work:
        got = st.fuse(laplacian)(st, u)
    assert (work.launches, work.allocations) == (1, 1)
    same(got, laplacian(np, np.asarray(u)))


@pytest.mark.parametrize("dtype", [st.int8, st.float16, st.float32, st.complex128])
@pytest.mark.parametrize("shape", [(3, 17), (9, 64), (700, 33), (90, 384), (20, 30, 41), (300, 40, 3), (5, 6, 7, 32)])
def test_rolls_of_short_rows_take_their_edges_from_the_other_end(device, shape, dtype):
    def stencils(xp, u, v):
        counted = xp.reshape(xp.arange(u.size, device=u.device), shape)
        return [
            lambda: xp.roll(u, 1, -1) - xp.roll(v, 1, -1),
            lambda: xp.roll(u, -3, -1) * v,
            lambda: xp.roll(u, 2, 1) + xp.roll(v, -1, 1) + 2,
            lambda: sum(xp.roll(u, shift, -1) * shift for shift in range(-2, 3)),
            lambda: sum(xp.roll(u, (i, j), (0, -1)) for i in (-1, 0, 1) for j in (-1, 0, 1)),
            lambda: sum(xp.roll(u * v, shift, axis) for axis in range(u.ndim) for shift in (1, -1)),
            lambda: xp.stack([xp.roll(u, 1, -1) + v, xp.roll(v, -1, -1) - u]),
            lambda: xp.concat([u[..., :1], u[..., :-1]], axis=-1) - xp.concat([v[..., 1:], u[..., :1]], axis=-1),
            lambda: xp.concat([u[..., :1], u[..., :-1]], axis=-1) + xp.concat([u[..., 1:], u[..., -1:]], axis=-1),
            lambda: xp.roll(counted, 1, -1) + xp.roll(u == v, -1, -1),
            lambda: xp.roll(u[::-1], 1, -1) + xp.roll(v[..., ::-1], 1, -1),
            lambda: xp.roll(u, 1, tuple(range(u.ndim))) - xp.roll(v, (-2, 9), (-2, -1)),
            lambda: xp.roll(u, 1, -1) + xp.concat([v[..., :1, :] * 0, v[..., :-1, :]], axis=-2) + xp.roll(u, -1, 0),
        ]

    u, v = st.random.default_rng(0).integers(-3, 4, (2, *shape), device=device).astype(dtype)
    for ours, theirs in zip(stencils(st, u, v), stencils(np, np.asarray(u), np.asarray(v)), strict=True):
        same(st.fuse(ours)(), theirs())


@pytest.mark.parametrize("shape", [(10, 16), (10, 6, 33)])
@pytest.mark.parametrize("shifts", [(0, 1), (1, 2), (-1, -1)])
def test_rolled_parts_of_one_array_leave_each_other_and_the_rest_alone(shape, shifts):
    def join(xp, u, parts):
        rolled = xp.roll(u, shifts, (0, -1))
        return xp.concat([rolled[part] for part in parts])

    def write(xp, u, parts):
        rolled, out = xp.roll(u, shifts, (0, -1)), u * 3
        for part in parts:
            out[part] = rolled[part]
        return out

    u = noise("cpu", *shape)
    for (a, b, c, d), function in itertools.product(itertools.combinations(range(11), 4), (join, write)):
        parts = slice(a, b), slice(c, d)
        same(st.fuse(function)(st, u, parts), function(np, np.asarray(u), parts))


@pytest.mark.parametrize("dtype", [st.int8, st.float32, st.complex128])
@pytest.mark.parametrize("shape", [(6, 64), (7, 37), (40, 3)])
def test_rolls_of_views_formulae_and_other_rolls_fuse_to_numpys_values(device, shape, dtype):
    def rolls(xp, u):
        return [
            xp.roll(u, (1, -2), (0, 1)) - xp.roll(u, (-1, 1), (1, 0)),
            xp.roll(u[::-1, ::-2], -1, 1) + xp.roll(u.T, 2, 1).T[:, ::2],
            xp.roll(xp.roll(u + u, 1, 1) - u, 2, 1) + u,
            xp.roll(u.sum(1, dtype=u.dtype), 1) + xp.roll(u.T + 1, 1)[0],
            (xp.roll(u, 1, 1) + u)[:, 1::2].sum(0, dtype=u.dtype),
        ]

    u = st.random.default_rng(0).integers(-3, 4, shape, device=device).astype(dtype)
    for got, expected in zip(st.fuse(rolls)(st, u), rolls(np, np.asarray(u)), strict=True):
        same(got, expected)


def test_a_costly_number_that_many_arrays_need_is_computed_once(device):
    def descend(weights, steps):
        rate = st.sqrt(1 - 0.999**steps) / (1 - 0.9**steps)
        return [weight - rate * weight for weight in weights]

    weights, steps = [noise(device, size, 3) for size in (2, 5, 9, 40, 70)], st.asarray(7.0, st.float32, device=device)
    assert st.fuse(descend).explain(weights, steps).count("sqrt") == 1
    for got, expected in zip(st.fuse(descend)(weights, steps), descend(weights, steps), strict=True):
        same(got, np.asarray(expected))


def test_a_function_that_keeps_running_follows_its_arrays_and_numbers(device):
    def step(x, total, rows, rate):
        total += st.cumulative_sum(st.sort(x @ rows, axis=0), axis=1)
        return st.tanh(total @ rows.T) * rate

    def run(step):
        x, total, kept = noise(device, 300, 40), st.zeros((300, 50), st.float32, device=device), []
        for turn in range(40):
            x = step(x, total, data[turn % 7], 1 / (1 + turn // 3))
            kept += [x] * (turn % 3)
        return st.stack(kept)

    data = noise(device, 7, 40, 50)
    same(run(st.fuse(step)), np.asarray(run(step)))


def test_arguments_and_results_keep_their_structure(device):
    Pair = collections.namedtuple("Pair", "a b")

    def rearrange(pair, table, *, dtype, negate=False, label=None):
        total = (pair.a + pair.b * table["w"][0]).astype(dtype)
        return {"sum": -total if negate is True else total, "rest": (Pair(pair.b, 2.5), [label], None)}

    x, fused = st.arange(3.0, device=device), st.fuse(rearrange)
    for dtype, negate, label in [(st.int8, False, "a"), (st.float32, False, "a"), (st.float32, True, "b")]:
        result = fused(Pair(x, 2), {"w": [np.ones(3)]}, dtype=dtype, negate=negate, label=label)
        same(result["sum"], (np.arange(3) + 2).astype(dtype) * (-1 if negate else 1))
        assert result["rest"] == (Pair(2, 2.5), [label], None)
        assert type(result["rest"][0]) is Pair


def test_results_alias_as_they_do_unfused(device):
    def views(x):
        y = x + 1
        return x[1:], y, y[::2], x.copy()

    x = st.zeros(4, device=device)
    tail, y, evens, copy = st.fuse(views)(x)
    tail += 5
    y += 1
    assert (x.tolist(), evens.tolist(), copy.tolist()) == ([0, 5, 5, 5], [2, 2], [0, 0, 0, 0])


WINDOWS = [slice(0, 4), slice(1, 5), slice(4, 8), slice(0, 8, 2), slice(7, None, -2), slice(3, None, -1)]
STATEMENTS = draws.tuples(draws.integers(0, 7), *[draws.integers(0, 9)] * 3, *[draws.sampled_from(WINDOWS)] * 2)


@given(program=draws.lists(STATEMENTS, max_size=7), starts=draws.lists(draws.integers(0, 12), min_size=3, max_size=3))
def test_writes_have_the_unfused_meaning_however_the_arrays_alias(device, program, starts):
    def run(memory, wrap):
        a, b, captured = (memory[start : start + 8] for start in starts)

        def function(a, b):
            pool = [a, b, captured]
            for kind, *choices, here, there in program:
                x, y, z = (pool[choice % len(pool)] for choice in choices)
                if kind == 0:
                    x[here] += y[there]
                elif kind == 1:
                    x[here] = y[there] * z[here]
                elif kind == 2:
                    st.subtract(y, z[::-1], out=x)
                elif kind == 3:
                    x[y % 3 == 0] = 7
                elif kind == 4:
                    x[y % 8] = z
                else:
                    pool.append([x + y.sum(), x[y % 8], st.sort(x) - st.cumsum(z)][kind - 5])
            return pool

        function = wrap(function)
        return [[x.tolist() for x in function(a, b)] for _ in range(2)], memory.tolist()

    assert run(st.arange(20, device=device), st.fuse) == run(st.arange(20, device=device), lambda function: function)


def test_one_function_serves_aliased_and_separate_arguments(device):
    @st.fuse
    def bump(a, b):
        a += 1
        return b * 2

    x, y = st.zeros(3, device=device), st.zeros(3, device=device)
    assert [bump(*pair).tolist() for pair in [(x, y), (x, x), (x, y)]] == [[0, 0, 0], [4, 4, 4], [0, 0, 0]]


def test_captured_arrays_are_read_at_each_call(device):
    weight, gain = st.ones(2, device=device), 1.0
    scale, x = st.fuse(lambda x: x * weight * gain), st.ones(2, device=device)
    assert scale(x).tolist() == [1, 1]
    weight += 1
    assert scale(x).tolist() == [2, 2]
    weight = weight * 3
    assert scale(x).tolist() == [6, 6]
    gain = 0.5
    assert scale(x).tolist() == [3, 3]


class Layer:
    def __init__(self, weight):
        self.parameters = {"weight": weight}

    def project(self, x):
        return x @ self.parameters["weight"]

    @st.fuse
    def __call__(self, x):
        return st.maximum(self.project(x), 0)


def test_a_method_reads_its_own_instance(device):
    eye = st.eye(2, device=device)
    first, second = Layer(eye), Layer(2 * eye)
    assert (first(eye).sum().item(), second(eye).sum().item()) == (2, 4)
    first.parameters["weight"] = 3 * eye
    assert first(eye).sum().item() == 6
    assert "kernel" in first.__call__.explain(eye)


def test_arrays_made_inside_start_afresh(device):
    @st.fuse
    def gather(x):
        total = st.asarray([1.0, 2.0], device=x.device)
        total += x[[1, 0]]
        return total + st.roll(st.tril(x[None, :] * x[:, None]), 1, 0).sum(0)

    x = st.asarray([10.0, 20.0], device=device)
    assert gather(x).tolist() == gather(x).tolist() == gather.__wrapped__(x).tolist()


def test_random_draws_advance_as_they_do_unfused(device):
    def sample(rng, x, scale):
        return x + rng.normal(0, scale, x.shape, device=x.device), rng.integers(9, size=4), rng.permutation(x)

    x, fused, (first, second) = st.arange(6.0, device=device), st.fuse(sample), map(st.random.default_rng, (1, 1))
    runs = [[y.tolist() for y in fused(first, x, scale)] for scale in (1.0, 1.0, 2.0)]
    assert runs == [[y.tolist() for y in sample(second, x, scale)] for scale in (1.0, 1.0, 2.0)]
    assert runs[0] != runs[1]


def test_a_generator_made_inside_repeats_only_if_it_is_seeded():
    draw = st.fuse(lambda seed: st.random.default_rng(seed).normal())
    assert draw(1) == draw(1) == st.random.default_rng(1).normal() != draw(2)
    assert draw(None) != draw(None)


def test_a_fused_function_inside_another_fuses_with_it(device):
    x, outer = noise(device, 300, 70), st.fuse(lambda x: softmax(2 * x) + 1)
    with counting(device) as work:
        y = outer(x)
    assert work.launches == 1
    same(y, softmax(2 * x) + 1)


def test_explain_calls_the_function_and_shows_only_its_kernels(device):
    x, bump = st.zeros(3, device=device), st.fuse(lambda x: x.__iadd__(1))
    assert bump.explain(x).startswith("1 kernel on")
    assert "multiply" not in st.fuse(lambda: bump.explain(x.__imul__(3)))()
    assert x.tolist() == [4, 4, 4]


def test_a_long_loop_runs_without_recursion(device):
    def count(x):
        for _ in range(3000):
            x = x + 1
        return x

    assert st.fuse(count)(st.zeros(2, st.int32, device=device)).tolist() == [3000, 3000]


def test_a_fused_function_keeps_its_name_and_pickles():
    assert (softmax.__name__, softmax.__doc__) == ("softmax", "Normalised exponentials.")
    for _ in range(2):
        assert pickle.loads(pickle.dumps(softmax))(st.zeros(2)).tolist() == [0.5, 0.5]
    assert pickle.loads(pickle.dumps(st.fuse(st.exp)))(st.zeros(1)).tolist() == [1]


def test_a_cycle_through_a_fused_function_is_collected():
    layer = Layer(st.eye(2))
    layer.step = st.fuse(layer.project)
    layer.step(st.ones(2))
    alive = weakref.ref(layer.parameters["weight"])
    del layer
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("key", "rows"),
    [(np.s_[:], 60), (np.s_[::2], 20), (np.s_[:, :, ::2], 3), (np.s_[:, :, :1], 12), (np.s_[::-1, ::-1, ::-1], 60)],
)
def test_a_batch_that_shares_its_right_operand_is_one_tall_product(device, key, rows):
    a, b = np.arange(1200.0).reshape(3, 4, 5, 20), np.arange(140.0).reshape(20, 7)
    x, y = st.asarray(a, device=device)[key], st.asarray(b, device=device)
    assert f"[{rows}, 20] by [20, 7]" in st.fuse(st.matmul).explain(x, y)
    same(x @ y, a[key] @ b)
