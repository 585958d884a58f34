"""What the transforms take and give, what a differentiated function may do, and each misuse."""

import collections
import concurrent.futures
import dataclasses
import math
import pickle
import re

import numpy as np
import pytest
from checks import counting, same

import sateen as st


def floats(*values):
    return st.asarray(values, dtype=st.float64)


def squares(x):
    return st.sum(x * x)


@dataclasses.dataclass(frozen=True)
class Layer:
    weight: st.Array
    bias: st.Array | None


RNG = st.random.Generator(0)
Pair = collections.namedtuple("Pair", "first second")


def test_gradients_come_in_the_nests_and_dtypes_of_the_arguments():
    model = {"layer": Layer(st.ones(2, st.float32), None), "rest": [Pair(floats(3), 2.0)]}

    def loss(scale, model, *, power):
        ((first, second),) = model["rest"]
        return scale * st.sum(model["layer"].weight * first**power) * second

    by_model, by_scale = st.grad(loss, (1, -2))(np.float64(0.5), model, power=2)
    assert by_model["layer"].bias is None and type(by_model["rest"][0]) is Pair
    same(by_model["layer"].weight, np.float32([9, 9]))
    same(by_model["rest"][0].first, [12.0])
    same(by_model["rest"][0].second, 9.0)
    same(by_scale, 36.0)


def test_aux_comes_back_with_its_values_and_its_other_leaves():
    def loss(x):
        return squares(x), {"double": 2 * x, "where": st.argmax(x), "note": "text", "none": None}

    (value, aux), slope = st.value_and_grad(loss, has_aux=True)(floats(1, 2))
    assert (value.item(), slope.tolist(), aux["double"].tolist(), aux["where"].item()) == (5, [2, 4], [2, 4], 1)
    assert (aux["note"], aux["none"]) == ("text", None)
    assert st.grad(loss, has_aux=True)(floats(1, 2))[1]["note"] == "text"
    assert st.vjp(loss, floats(1), has_aux=True)[2]["double"].tolist() == [2]
    assert st.jvp(loss, [floats(1)], [floats(3)], has_aux=True)[1].item() == 6
    assert st.hessian(loss, has_aux=True)(floats(1))[1]["double"].tolist() == [2]


def test_unused_and_empty_arguments_get_zeros(device):
    x, empty = st.ones(2, device=device), st.ones((0, 3), device=device)
    unused, none = st.grad(lambda x, empty: st.sum(empty * 2) + 1, (0, 1))(x, empty)
    assert (unused.tolist(), none.shape, unused.device, none.device) == ([0, 0], (0, 3), x.device, x.device)
    assert st.grad(lambda x: 1.0)(x).tolist() == [0, 0]
    assert st.jacobian(lambda x: x[:0])(x).shape == (0, 2)
    assert st.jacobian(lambda empty: x * empty.sum())(empty).shape == (2, 0, 3)
    assert st.vmap(lambda row: row * row.sum())(empty).shape == (0, 3)
    assert st.vmap(lambda row: row.sum() + 1)(empty.T).tolist() == [1, 1, 1]


def test_derivatives_nest_to_any_order_and_tell_their_variables_apart():
    f = st.sin
    for _ in range(7):
        f = st.grad(f)
    assert f(0.5).item() == -st.cos(0.5).item()
    assert st.grad(lambda x: x * st.grad(lambda y: x + y)(x))(1.0).item() == 1
    assert st.grad(lambda x: st.jvp(lambda y: x * y * y, (x,), (x,))[1])(2.0).item() == 24


def test_a_step_against_a_complex_gradient_descends():
    target, z = 2 - 3j, st.asarray(0j)
    same(z - 0.5 * st.grad(lambda z: st.abs(z - target) ** 2)(z).round(12), target)


def test_a_jacobian_has_the_axes_of_the_result_and_then_of_the_argument():
    a, x = st.arange(6.0).reshape(2, 3), floats(1, 2, 3)
    blocks = st.jacobian(lambda a, x: {"y": a @ x, "wide": st.tile(x, 5)}, (0, 1))(a, x)
    same(blocks["y"][0], np.einsum("ij,k->ijk", np.eye(2), x))
    same(blocks["y"][1], a)
    same(blocks["wide"][1], np.tile(np.eye(3), (5, 1)))
    same(st.jacobian(lambda x: a @ x)(x), a)
    same(st.jacobian(lambda t: st.exp(1j * t))(0.0), 1j)
    same(st.jacobian(st.square, holomorphic=True)(1 + 2j), 2 + 4j)


def test_a_long_jacobian_of_few_arguments_takes_memory_in_proportion():
    times = st.arange(100_000.0)
    with counting("cpu") as counts:
        slopes = st.jacobian(lambda p: p[0] * times + p[1])(floats(1, 2))
    same(slopes, np.stack([times, np.ones(100_000)], axis=1))
    assert counts.allocated_bytes < 4 * slopes.nbytes


def test_a_differentiated_function_may_branch_select_and_print(capsys):
    def root(a):
        x = a.copy()
        while st.max(st.abs(x * x - a)) > 1e-12:
            x = (x + a / x) / 2
        print(
            x,
            f"{x[0]:.1f}",
            int(st.floor(x[0])),
            float(st.stop_gradient(x[0])),
            x.digest() == st.stop_gradient(x).digest(),
        )
        return x[x > 2.5].sum() if x[0] else 0.0

    np.testing.assert_allclose(st.grad(root)(floats(4, 16)), [0, 0.125])
    assert capsys.readouterr().out == "[2. 4.] 2.0 2 2.0 True\n"


def test_arrays_that_are_overwritten_later_count_as_they_were_read():
    scratch, foreign = st.zeros(2), np.zeros(2)

    def loss(x):
        total = 0.0
        for value in (1.0, 10.0):
            scratch[:] = value
            foreign[:] = 100 * value
            total = total + st.sum(x * scratch + x * foreign)
        return total

    same(st.grad(loss)(floats(0, 0)), [1111.0, 1111.0])
    x = floats(3)
    _, pullback = st.vjp(lambda y: y * y * scratch[:1], x)
    x[:] = scratch[:] = 0
    same(pullback(floats(1))[0], [60.0])


def test_a_gradient_passes_through_a_captured_array_and_what_is_kept_has_its_values():
    x, buffer, kept = floats(1, 2), floats(5, 5, 5), []

    def loss(x):
        x *= 3
        buffer[1:] = x
        kept.append(buffer * buffer)
        return kept[0].sum()

    assert (st.grad(loss)(x).tolist(), x.tolist()) == ([18, 36], [1, 2])
    assert (buffer.tolist(), np.asarray(kept[0]).tolist()) == ([5, 3, 6], [25, 9, 36])


def on_another_thread(x):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(squares, x).result()


def into_numpys_memory(x):
    st.asarray(np.zeros(2))[:] = x


LOSSES = {
    "item": lambda x: x[0].item(),
    "float": lambda x: float(x.sum()),
    "int": lambda x: int(x[0]),
    "math": lambda x: math.sin(x[0]),
    "tolist": lambda x: x.tolist(),
    "asarray": np.asarray,
    "array of a view": lambda x: np.array(x[::-1]),
    "dlpack": np.from_dlpack,
    "memoryview": memoryview,
    "pickle": pickle.dumps,
    "linspace": lambda x: st.linspace(x[0], x[1], 3),
    "within scan": lambda x: st.scan(lambda c, _: (c * float(x[:1]), None), floats(1), length=2),
    "thread": on_another_thread,
    "shared memory": into_numpys_memory,
}


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("transform", [st.grad, lambda f: lambda x: st.jvp(f, (x,), (x,))])
def test_losing_a_gradient_is_an_error_that_points_to_stop_gradient(name, transform):
    with pytest.raises((ValueError, BufferError), match="stop_gradient"):
        transform(lambda x: (LOSSES[name](2 * x), x.sum())[1])(floats(1, 2))
    same(st.grad(lambda x: (LOSSES[name](st.stop_gradient(2 * x)), x.sum())[1])(floats(1, 2)), [1.0, 1.0])


def test_stop_gradient_holds_at_every_order_and_for_nests():
    f = lambda x: x * x * st.stop_gradient({"x": [x]})["x"][0]  # noqa: E731
    assert [st.grad(f)(3.0).item(), st.grad(st.grad(f))(3.0).item()] == [18, 6]


def test_an_exception_passes_through_and_leaves_nothing_behind():
    kept = []

    def failing(x):
        kept.append(x * 2)
        raise KeyError("mine")

    for transform in (st.grad, st.vmap, st.hessian):
        with pytest.raises(KeyError, match="mine"):
            transform(failing)(floats(1))
    assert kept[0].item() == 2


def replaying(x):
    y = st.zeros(1)
    st.record(lambda: y.fill(1))[0].replay()


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: st.grad(st.sin)(x), ValueError, r"grad: .* one number, not an array of shape \[2\]"),
        (lambda x: st.grad(lambda x: (x.sum(), x))(x), TypeError, "not a tuple; has_aux"),
        (lambda x: st.grad(lambda x: None)(x), TypeError, "not a NoneType"),
        (lambda x: st.grad(squares, has_aux=True)(x), TypeError, "pair"),
        (lambda x: st.grad(st.argmax)(x), TypeError, "real float, not int64"),
        (lambda x: st.grad(squares)(x * 1j), TypeError, "real float, not complex128"),
        (lambda x: st.grad(squares)(st.arange(2)), TypeError, "an argument is int64"),
        (lambda x: st.grad(squares, 1)(x), TypeError, "argument 1, but the call has 1"),
        (lambda x: st.grad(squares, "x")(x), TypeError, "argnums has a str"),
        (lambda x: st.grad(squares, (0, -1))(x), ValueError, "twice"),
        (lambda x: st.grad(x), TypeError, "not a function"),
        (lambda x: st.grad(replaying)(x), ValueError, "a replay has no gradient"),
        (lambda x: st.grad(lambda x: x[st.asarray([2])].sum())(x), IndexError, "index 2"),
        (lambda x: st.jvp(st.sin, (x,), (x[:1],)), ValueError, r"tangent has shape \[1\]"),
        (lambda x: st.jvp(st.sin, x, x), TypeError, "tuple or a list"),
        (lambda x: st.jvp(st.sin, (x,), (x * 1j,)), TypeError, "tangent is complex128"),
        (lambda x: st.vjp(st.sin, x)[1]((x, x)), ValueError, "nest like the result"),
        (lambda x: st.jacobian(st.sin)(x * 1j), TypeError, "holomorphic"),
        (lambda x: st.tree_map(st.add, {"a": [x]}, {"a": [x, x]}), ValueError, r"list of 1 at \['a'\]"),
        (lambda x: st.vmap(st.add)(x, x[:1]), ValueError, "differ in their rows"),
        (lambda x: st.vmap(st.sin)(x[0]), ValueError, "0-d"),
        (lambda x: st.vmap(st.sin, None)(x), ValueError, "no argument is mapped"),
        (lambda x: st.vmap(st.sin, (0, 0))(x), ValueError, "in_axes"),
        (lambda x: st.vmap(st.sin, 1)(x), IndexError, r"in_axes names axis 1 of an array of shape \(2,\)"),
        (lambda x: st.vmap(st.sin, 0, "last")(x), TypeError, "out_axes has a str"),
        (lambda x: st.vmap(lambda x, rng=RNG: x + rng.split().normal())(x), ValueError, "splits a generator"),
        (lambda x: st.vmap(st.sin, out_axes=None)(x), ValueError, "differs from row to row"),
        (lambda x: st.vmap(lambda row: row if row > 0 else -row)(x), ValueError, "vmap.* no values"),
        (lambda x: st.vmap(lambda row: row.fill(0))(x[None]), ValueError, "write to its row"),
        (lambda x: st.vmap(lambda row: x.fill(row))(x), ValueError, "captures"),
        (lambda x: st.vmap(lambda i: st.take(x, i))(st.asarray([0, 5])), IndexError, "index 5"),
        (lambda x: st.custom_vjp(squares, (1,))(x), TypeError, "nondiff_argnums names argument 1"),
        (lambda x: st.grad(lambda x: st.custom_vjp(squares)(x))(x), TypeError, "defvjp"),
    ],
)
def test_a_misuse_gets_an_error_that_names_it(call, kind, message):
    x = floats(1, 2)
    with pytest.raises(kind, match=message):
        call(x)
    same(st.grad(squares)(x), [2.0, 4.0])


def with_rule(f, fwd, bwd, **options):
    ruled = st.custom_vjp(f, **options)
    ruled.defvjp(fwd, bwd)
    return ruled


def test_a_rule_may_use_numpy_and_branch_and_runs_only_for_a_derivative():
    calls = []

    def forward(a, b):
        calls.append("forward")
        x = np.linalg.solve(np.asarray(a), np.asarray(b))
        return x, (np.array(a), x)

    def backward(residuals, cotangent):
        calls.append("backward")
        by_b = np.linalg.solve(residuals[0].T, np.asarray(cotangent)) if st.any(cotangent) else None
        return -np.outer(by_b, residuals[1]), by_b

    solve = with_rule(lambda a, b: st.asarray(np.linalg.solve(np.asarray(a), np.asarray(b))), forward, backward)
    a, b = st.asarray([[2.0, 0.0], [0.0, 4.0]]), floats(1, 2)
    assert (solve(a, b).tolist(), calls) == ([0.5, 0.5], [])
    by_a, by_b = st.grad(lambda a, b: squares(solve(a, 2 * b)), (0, 1))(a, b)
    assert (by_a.tolist(), by_b.tolist(), calls) == ([[-1, -1], [-0.5, -0.5]], [2, 1], ["forward", "backward"])


def test_a_rule_holds_in_every_transform():
    clipped = with_rule(
        lambda limit, x, unused=None: x,
        lambda limit, x, unused=None: (x, None),
        lambda limit, _, g: (st.clip(g, -limit, limit), None),
        nondiff_argnums=(-3,),
    )
    f, x = lambda x: clipped(3, x=x) ** 2, floats(1, 2)
    same(st.grad(lambda x: f(x).sum())(x), [2.0, 3.0])
    same(st.vmap(st.grad(f))(x), [2.0, 3.0])
    same(st.grad(lambda x: st.vmap(f)(x).sum())(x), [2.0, 3.0])
    same(st.grad(lambda x: st.scan(lambda c, x: (c + f(x), None), 0.0, x)[0])(x), [2.0, 3.0])
    same(st.grad(lambda x: st.checkpoint(f)(x).sum())(x), [2.0, 3.0])
    same(st.jacobian(f)(x), [[2.0, 0.0], [0.0, 3.0]])


@pytest.mark.parametrize("within", [lambda f: f, st.vmap])
def test_a_rule_that_would_lose_or_misplace_a_gradient_is_refused(within):
    def capturing(w):
        scale = with_rule(lambda x: x * w[0], lambda x: (x * w[0], None), lambda _, g: (g,))
        return within(scale)(w).sum()

    with pytest.raises(ValueError, match="not among its arguments"):
        st.grad(capturing)(floats(1, 2))
    for gradients, message in ((lambda g: (g[None],), "gradient of shape"), (lambda g: (g, g), "like the arguments")):
        wrong = with_rule(st.sin, lambda x: (st.sin(x), None), lambda _, g, gradients=gradients: gradients(g))
        with pytest.raises(ValueError, match=message):
            st.grad(lambda x, wrong=wrong: within(wrong)(x).sum())(floats(1, 2))


def test_vmap_takes_axes_nests_and_shared_arguments():
    x, settings = st.arange(6.0).reshape(2, 3), {"offset": 1.0, "name": "text"}

    def f(row, given, *, scale):
        assert given is settings
        return {"row": (row["x"] * row["shared"] + given["offset"]) * scale, "one": row["shared"], "number": 2}

    mapped = st.vmap(f, ({"x": 1, "shared": None}, None), {"row": -1, "one": None, "number": 0})
    result = mapped({"x": x, "shared": floats(1, 2)}, settings, scale=floats(1, 2, 3))
    same(result["row"], (np.asarray(x) * [[1], [2]] + 1) * [1, 2, 3])
    assert (result["one"].tolist(), result["number"].tolist()) == ([1, 2], [2, 2, 2])


def test_a_traced_array_prints_its_dtype_and_shape(capsys):
    captured = floats(1, 2)
    st.vmap(lambda row: print(row, [row.sum()], captured))(st.ones((2, 3), st.float32))
    assert capsys.readouterr().out == "<traced float32 of shape (3,)> [<traced float32 of shape ()>] [1. 2.]\n"


def test_vmap_draws_what_the_loop_over_its_rows_draws(device):
    def results(mapping):
        rng = st.random.Generator(7)
        noisy = lambda x: st.sum(x * rng.normal(size=3, device=device) * rng.uniform(device=device)) ** 2  # noqa: E731
        rows = mapping(lambda block: mapping(st.grad(noisy))(block) + rng.integers(9, device=device))(
            st.ones((2, 4, 3), device=device)
        )
        return rows.to_device("cpu"), rng.uniform()

    for got, expected in zip(
        results(st.vmap), results(lambda f: lambda x: st.stack([f(row) for row in x])), strict=True
    ):
        same(got, expected)


def test_a_warm_step_plans_nothing_and_runs_the_forward_pass_once(device):
    rng = st.random.Generator(0)
    data, w = rng.normal(size=(400, 40), device=device), rng.normal(size=(40, 40), device=device)

    def step(w, start, rate):
        loss, slope = st.value_and_grad(lambda w: squares(st.maximum(data[start : start + 100] @ w.T, 0) * rate))(w)
        return loss, w - rate * slope

    assert len(re.findall(r"^ *(?:exact )?(?:product|matmul)", st.fuse(step).explain(w, 0, 0.1), re.MULTILINE)) == 2
    with counting(device) as counts:
        for start in (4, 8, 100):
            st.fuse(step)(w, start, 1 / start)
    assert counts.plans == 0


def test_a_gradient_can_be_recorded(device):
    w = st.ones(3, device=device)
    step, _ = st.record(lambda: st.subtract(w, 0.25 * st.grad(squares)(w), out=w), device=device)
    step.replay()
    assert w.tolist() == [0.25] * 3


def test_checkpoints_save_memory():
    rng = st.random.Generator(0)
    x, w = rng.normal(size=(4096, 32)), rng.normal(size=(32, 32)) / 6

    def block(x, w):
        for _ in range(6):
            x = st.tanh(x @ w)
        return x

    def run(block):
        def loss(w):
            y = x
            for _ in range(6):
                y = block(y, w)
            return squares(y)

        with counting("cpu") as counts:
            slope = st.grad(loss)(w)
        return slope, counts.allocated_bytes / x.nbytes

    (plain, stored), (again, kept) = run(block), run(st.checkpoint(block))
    same(again, plain)
    assert stored > 35 and kept < 18


def test_the_gradient_of_a_loop_keeps_no_copies_of_weights_that_it_only_carries_along():
    rng = st.random.Generator(0)
    x, w = rng.normal(size=(2, 100)), rng.normal(size=(100, 100)) / 10

    def carrying(w):
        return squares(st.scan(lambda c, _: ((st.tanh(c[0] @ c[1]), c[1]), None), (x, w), length=50)[0][0])

    with counting("cpu") as counts:
        slope = st.grad(carrying)(w)
    assert counts.allocated_bytes < 10 * w.nbytes
    capturing = st.grad(lambda w: squares(st.scan(lambda x, _: (st.tanh(x @ w), None), x, length=50)[0]))
    np.testing.assert_allclose(slope, capturing(w), rtol=1e-12)


def test_a_mapped_matrix_times_a_vector_is_one_plain_product(device):
    rng = st.random.Generator(0)
    w, xs = rng.normal(size=(30, 40), device=device), rng.normal(size=(50, 40), device=device)
    layer = lambda x: st.tanh(w @ x + w[:, 0])  # noqa: E731
    assert "[50, 40] by [40, 30], in a batch of []" in st.fuse(st.vmap(layer)).explain(xs)
    same(st.vmap(layer)(xs).to_device("cpu"), st.stack([layer(x) for x in xs]).to_device("cpu"))


def test_a_loop_of_a_million_steps_has_a_gradient():
    def end(rate):
        return st.scan(lambda x, _: (x + 1e-6 * rate * x, None), st.ones((), st.float64), length=1_000_000)[0]

    expected = (1 + 1e-6) ** 999_999
    assert st.grad(end)(1.0).item() == pytest.approx(expected, rel=1e-9)
    assert st.jvp(end, (1.0,), (1.0,))[1].item() == pytest.approx(expected, rel=1e-9)


def test_a_nest_that_contains_itself_is_an_error():
    nest = [st.ones(2)]
    nest.append(nest)
    with pytest.raises((RecursionError, ValueError)):
        st.grad(lambda nest: nest[0].sum())(nest)


def test_the_gradient_of_a_normalisation_takes_one_pass_along_the_rows_and_one_across(device):
    def loss(parameters, y):
        x, gain = parameters
        centred = x - x.mean(axis=1, keepdims=True)
        return (centred / st.sqrt((centred * centred).mean(axis=1, keepdims=True) + 1e-5) * gain * y).sum()

    x = st.random.default_rng(0).random((4096, 512), st.float32, device=device)
    assert st.fuse(st.grad(loss)).explain([x, x[0]], x + 1).startswith("2 kernels")
