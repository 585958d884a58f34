"""`scan` gives the bits and the draws of the Python loop that it stands for, and refuses what could not."""

import dataclasses
import itertools
import os

import numpy as np
import pytest
from checks import counting, same
from loops import RandomLoop, python_loop

import sateen as st

SEEDS = range(int(os.environ.get("SATEEN_EXAMPLES", "100")) // 2)


def alike(got, expected):
    st.tree_map(same, got, expected)


def noise(device, *shape, seed=0):
    return st.random.default_rng(seed).uniform(-1, 1, shape, dtype=st.float32, device=device)


def launches(device, call):
    with counting(device) as counts:
        call()
    return counts.launches


@pytest.mark.parametrize("coupled", [False, True])
def test_random_steps_match_the_python_loop(device, coupled):
    ways = set()
    for seed in SEEDS:
        loop = RandomLoop(seed, device, coupled)
        try:
            expected = loop.run(python_loop)
            alike(loop.run(st.scan), expected)
            # With only some results, the rest of the loop is dropped.
            part = st.fuse(lambda loop=loop: loop.run(st.scan)[0][0]["vectors"][0])
            same(part(), expected[0][0]["vectors"][0])
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise
        ways |= {way for way in ("independent lanes", "as launches") if way in part.explain()}
    assert "independent lanes" in ways and ("as launches" in ways or not coupled)


def pendulums(device, worlds, hidden=16):
    weights = [noise(device, *shape, seed=1) for shape in ((3, hidden), (hidden,), (hidden, 1))]
    rng = st.random.default_rng(2)

    def step(state, _):
        angle, speed = state
        seen = st.stack([st.cos(angle), st.sin(angle), speed], axis=-1)
        torque = (st.tanh(seen @ weights[0] + weights[1]) @ weights[2])[:, 0]
        torque += rng.normal(size=worlds, dtype=st.float32, device=device)
        speed = 0.95 * speed + 0.05 * (torque - st.sin(angle))
        return (angle + 0.05 * speed, speed), seen

    return step, (noise(device, worlds), noise(device, worlds, seed=3))


@pytest.mark.parametrize("worlds", [4, 21, 100, 3000])
def test_simulations_with_a_policy_and_draws_are_one_kernel(device, worlds):
    with counting(device) as counts:
        step, init = pendulums(device, worlds)
    results = []
    assert counts.launches and launches(device, lambda: results.extend(st.scan(step, init, length=20))) == 1
    alike(results, python_loop(*pendulums(device, worlds), length=20))


@pytest.mark.parametrize("dtype", [st.float32, st.float64])
@pytest.mark.parametrize("worlds", [1, 2, 4, 5])
def test_a_deep_policy_in_few_worlds_matches_too(device, worlds, dtype):
    w, v, bias, x = (noise(device, *shape).astype(dtype) / 3 for shape in ((2, 17), (17, 93), (93,), (worlds, 2)))

    def step(x, _):
        return 0.5 * x + st.maximum(st.maximum(x @ w + bias[:17], 0) @ v + bias, 0)[:, 1:] @ v.T[1:, :2], x

    alike(st.scan(step, x, length=4), python_loop(step, x, length=4))


@pytest.mark.parametrize("worlds", [1, 4, 12, 200])
@pytest.mark.parametrize("floor", [0.0, -0.25])
def test_biases_and_floors_of_a_policy_match_whatever_else_reads_them(device, worlds, floor):
    rng = st.random.default_rng(worlds)
    first, bias, second, last = (rng.normal(size=s, device=device) for s in [(3, 37), (3, 37), (37, 37), (37, 3)])

    def step(x, _):
        hidden = st.maximum(floor, bias[0] + x @ first)
        summed = hidden @ second + bias[1]
        strided = st.maximum(x @ first + bias.reshape(37, 3)[:, 0], floor)
        return st.tanh((st.maximum(summed, floor) + strided) @ last + bias[2, :3]), summed[:, 5]

    x = rng.normal(size=(worlds, 3), device=device)
    alike(st.scan(step, x, length=40), python_loop(step, x, length=40))


def test_a_large_policy_in_few_worlds_matches_too(device):
    alike(st.scan(*pendulums(device, 4, 700), length=5), python_loop(*pendulums(device, 4, 700), length=5))


@pytest.mark.parametrize("shape", [(3, 200), (200, 3), (2, 100, 3)])
def test_the_worlds_may_be_the_leading_or_the_trailing_axes(device, shape):
    state, step = noise(device, *shape), lambda s, _: (st.sin(st.roll(s, 1, axis=shape.index(3))) + s, None)
    assert launches(device, lambda: st.scan(step, state, length=9)) == 1
    alike(st.scan(step, state, length=9), python_loop(step, state, length=9))


def test_a_stencil_is_one_launch_for_each_step_with_no_planning_or_allocation_between(device):
    u, step = noise(device, 40, 50), lambda u, _: (0.5 * (st.roll(u, 1, axis=0) + st.roll(u, -1, axis=1)), None)
    for length in (7, 100):
        with counting(device) as counts:
            got = st.scan(step, u, length=length)
        assert (counts.launches, counts.allocations) == (length, 2) and counts.plans <= 1
        alike(got, python_loop(step, u, length=length))


@pytest.mark.parametrize(("worlds", "length", "reverse"), [(1500, 60, False), (40_000, 64, True)])
def test_sums_over_the_worlds_are_taken_for_many_steps_at_once(device, worlds, length, reverse):
    def step(carry, scale):
        x, products, sums = carry
        x = st.sin(x * scale + st.roll(x, 1, axis=1))
        return (x, products + x.T @ st.cos(x), sums + st.sum(x, axis=0) * scale), st.max(x)

    init, xs = (noise(device, worlds, 3), noise(device, 3, 3), noise(device, 3)), noise(device, length)
    assert launches(device, lambda: st.scan(step, init, xs, reverse=reverse)) < length
    alike(st.scan(step, init, xs, reverse=reverse), python_loop(step, init, xs, reverse=reverse))


def test_what_nothing_needs_is_not_computed_and_what_never_changes_is_computed_once(device):
    def step(carry, _):
        x, y = carry
        return (x / st.sum(weights * weights), st.sort(y) + x), st.cumulative_sum(y)

    x, weights = noise(device, 5000), noise(device, 5000, seed=1)
    only_x = st.fuse(lambda: st.scan(step, (x, x), length=30)[0][0])
    assert launches(device, only_x) == 2
    same(only_x(), python_loop(step, (x, x), length=30)[0][0])


@pytest.mark.parametrize("coupled", [False, True])
def test_a_million_steps_take_no_more_memory_than_their_rows(coupled):
    def step(x, row):
        return (st.roll(x, 1) if coupled else x) + row, x[0]

    size, rows = 400 if coupled else 1, st.ones(1_000_000, dtype=st.int32)
    with counting("cpu") as counts:
        last, ys = st.scan(step, st.zeros(size, dtype=st.int32), rows)
    assert counts.allocated_bytes < 4_100_000
    same(last, np.full(size, 1_000_000, np.int32))
    same(ys, np.arange(1_000_000, dtype=np.int32))


def test_the_inputs_of_a_recurrent_network_are_multiplied_for_all_steps_at_once(device):
    inputs, recurrent, xs = noise(device, 90, 200), noise(device, 200, 200, seed=1), noise(device, 30, 2, 90)
    step, state = lambda h, x: (st.tanh(x @ inputs + h @ recurrent), h), noise(device, 2, 200)
    only_last = st.fuse(lambda: st.scan(step, state, xs)[0])
    assert launches(device, only_last) == 1 + 30
    alike(st.scan(step, state, xs), python_loop(step, state, xs))


def test_a_write_to_part_of_the_carry_does_not_copy_the_rest(device):
    def step(carry, value):
        log, counts, at = carry
        before = st.take(log, at - 1, mode="wrap")
        st.put(log, at, before + value, mode="wrap")
        counts[:2] += value
        return (log, counts, at + 1), before

    def init():
        return noise(device, 100_000), noise(device, 100_000), st.zeros(1, dtype=st.int64, device=device)

    first, values = init(), noise(device, 9)
    with counting(device) as counts:
        got = st.scan(step, first, values)
    assert counts.allocated_bytes < 810_000
    alike((got, first), (python_loop(step, init(), values), init()))
    same(st.fuse(lambda: st.scan(step, first, values)[1])(), got[1])


def test_other_numbers_arrays_and_draws_plan_nothing(device):
    def run(rate, seed):
        w, rng = noise(device, 70, seed=seed), st.random.default_rng(seed)
        rng.random(seed)
        step = lambda x, _: (x * rate + w * rng.random(dtype=st.float32, device=device), x)  # noqa: E731
        with counting(device) as counts:
            st.scan(step, w, length=4)
        return counts.plans + counts.compilations

    run(0.5, 1)
    assert run(0.25, 2) == 0


@dataclasses.dataclass
class State:
    position: st.Array
    label: None = None


def test_nests_keep_their_types(device):
    def step(carry, x):
        position = carry["state"].position + x["a"] * x["b"][0]
        return {"n": carry["n"] + 1, "state": State(position)}, [position, None]

    init = {"state": State(noise(device, 3)), "n": st.zeros((), dtype=st.int16, device=device)}
    xs = {"a": noise(device, 4, 3), "b": (noise(device, 4), None)}
    got = st.scan(step, init, xs)
    assert type(got[0]["state"]) is State and got[1][1] is None
    alike(got, python_loop(step, init, xs))


def test_a_python_number_in_the_carry_takes_the_dtype_and_the_shape_that_the_step_gives_it(device):
    def step(carry, x):
        return (carry[0] * 0.5 + x + rng.random(dtype=st.float32, device=device), carry[1] + 1, carry[2] * x), 2

    xs, rng = noise(device, 5, 3), st.random.default_rng(0)
    (total, count, product), twos = st.scan(step, (0.0, 0, xs[0]), xs)
    rng, expected = st.random.default_rng(0), (0.0, 0, xs[0])
    for x in xs:
        expected, _ = step(expected, x)
    alike((total, product), expected[::2])
    assert (count.item(), twos.tolist()) == (5, [2] * 5)


def test_a_python_number_that_only_a_later_step_turns_into_an_array_takes_that_form():
    x = st.asarray([1, 2], dtype=st.float32)
    (a, b), _ = st.scan(lambda pair, i: ((pair[1], pair[0] + x * i.astype(x.dtype)), None), (0, 1), range(4))
    assert (a.dtype, a.tolist(), b.tolist()) == (x.dtype, [2, 4], [5, 9])


def test_no_steps_and_empty_arrays(device):
    rng, x, empty = st.random.default_rng(0), noise(device, 3), noise(device, 0, 2)
    last, ys = st.scan(lambda x, _: (x + rng.random(3, dtype=st.float32, device=device), x > 0), x, length=0)
    alike((last, ys, rng.random(2)), (x, np.zeros((0, 3), bool), st.random.default_rng(0).random(2)))
    last[0] = 9
    assert x[0] != 9

    def step(carry, row):
        return (carry[0] * 2, carry[1] + st.sum(carry[0]) + st.sum(row) + 1), carry[0]

    rows = noise(device, 4, 0)
    alike(st.scan(step, (empty, x), rows), python_loop(step, (empty, x), rows))
    assert st.scan(lambda *_: (None, None), None, length=3) == (None, None)
    same(st.scan(lambda _, row: (None, -row), None, x)[1], -x)


def test_the_step_may_write_to_its_carry_and_to_what_it_makes_from_the_host(device):
    def step(x, at):
        scale = st.asarray([1, 2, 3], dtype=st.float32, device=device)
        scale[0] = 5
        x *= scale * np.float32([1, 0.5, 0.25])
        st.put(x, at, 1.0, mode="wrap")
        return x, None

    x, at = noise(device, 3), st.arange(4, device=device)
    alike(st.scan(step, x, at), python_loop(step, x.copy(), at))
    same(x, noise(device, 3))


def test_a_generator_that_the_step_makes_starts_afresh_in_each_step(device):
    step = lambda x, _: (x + st.random.default_rng(5).random(3, dtype=st.float32, device=device), x)  # noqa: E731
    alike(st.scan(step, noise(device, 3), length=4), python_loop(step, noise(device, 3), length=4))


@pytest.mark.parametrize("coupled", [False, True])
def test_a_replay_runs_the_loop_again_with_the_next_draws(device, coupled):
    def advance(scan, x, rng):
        def step(x, _):
            x = st.roll(x, 1) if coupled else x
            return x * st.asarray(0.5, dtype=st.float32, device=device) + rng.normal(x, dtype=x.dtype), None

        x[:] = scan(step, x, length=5)[0]

    x, y, rng, other = noise(device, 500), noise(device, 500), st.random.default_rng(1), st.random.default_rng(1)
    recording, _ = st.record(lambda: advance(st.scan, x, rng), device)
    recording.replay()
    recording.replay()
    for _ in range(3):
        advance(python_loop, y, other)
    alike((x, rng.random(2)), (y, other.random(2)))


def test_a_fused_call_runs_the_loop_once_on_slices_of_what_it_has_deferred(device):
    def work(scan, x):
        rows = st.exp(x)
        last, ys = scan(lambda c, row: (c * rows[20] + row, c), rows[30], rows[10:25])
        x[:15] = ys
        return last

    x, y = noise(device, 40, 100), noise(device, 40, 100)
    assert st.fuse(work).explain(st.scan, x.copy()).count("a loop of 15 steps") == 1
    alike((st.fuse(work)(st.scan, x), x), (work(python_loop, y), y))


def test_misuses_are_refused_by_name_and_leave_the_generator_where_it_was(device):
    x, rows, rng, counter = noise(device, 3), noise(device, 4, 3), st.random.default_rng(0), itertools.count()
    host, kept, scratch = np.random.default_rng(0), [x], np.zeros(3, np.float32)

    def leak(c, _):
        kept.append(kept[-1] + c)
        return kept[-1], None

    def reuse(c, _):
        scratch[:] += 1
        return c + scratch, None

    misuses = [
        (ValueError, "differed in a number", lambda c, _: (c + next(counter), None)),
        (ValueError, "differed in a number", lambda c, _: (c + rng.split().random(dtype=c.dtype, device=device), None)),
        (ValueError, "differed in an array", lambda c, _: (c + host.random(3, np.float32), None)),
        (ValueError, "differed in an array", lambda c, _: (c + rows[next(counter) % 2], None)),
        (ValueError, "differed in an array", leak),
        (ValueError, "differed in an array", reuse),
        (ValueError, "differed in its operations", lambda c, _: ((st.sin, st.cos)[next(counter) % 2](c), None)),
        (ValueError, "how many draws", lambda c, _: ([c, *(rng.random() for _ in range(next(counter) % 2))][0], None)),
        (ValueError, "y differed", lambda c, _: (c, [c] * (next(counter) % 2))),
        (ValueError, "no values to branch on", lambda c, _: (c if st.sum(c) > 0 else -c, None)),
        (ValueError, "no values to branch on", lambda c, _: (c, c[c > 0])),
        (ValueError, "no values to branch on", lambda c, _: (c, np.asarray(c))),
        (ValueError, "scan: .* cannot write to an array that it captures", lambda c, _: (st.add(c, c, out=x), None)),
        (ValueError, "cannot write to its row", lambda c, row: (st.add(c, c, out=row), None)),
        (ValueError, "give `take`.* the mode", lambda c, _: (c, x[st.argmax(c)[None]])),
        (ValueError, "keep the carry's nest", lambda c, _: ([c], None)),
        (ValueError, r"from shape \[3\] into \[2\]", lambda c, _: (rng.normal(c)[1:].astype(c.dtype), None)),
        (TypeError, "from float32 into float64", lambda c, _: (c.astype(st.float64), None)),
        (TypeError, "must return a pair", lambda c, _: c),
        (ZeroDivisionError, "division", lambda c, _: (rng.normal(c), 1 / 0)),
    ]
    for kind, message, step in misuses:
        with pytest.raises(kind, match=message):
            st.scan(step, x, rows)
    for message, arguments in [
        ("needs a length", (None, None)),
        ("does not have 5 rows", (rows, 5)),
        ("does not have 4 rows", ((rows, x), None)),
        ("0-d array", (x[0], None)),
        ("negative", (None, -1)),
        ("over the limit", (None, 1 << 62)),
    ]:
        with pytest.raises(ValueError, match=message):
            st.scan(lambda c, _: (c, None), x, *arguments)
    with pytest.raises(ValueError, match="outside its trace"):
        kept[-1] + 1
    alike((x, rng.random(2)), (noise(device, 3), st.random.default_rng(0).random(2)))
