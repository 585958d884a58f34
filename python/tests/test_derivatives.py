"""Every row of the table of operations, against finite differences, in both modes, to second order, and bit for bit."""

import functools
import random
import re
from pathlib import Path

import numpy as np
import pytest
from checks import same
from operations import ELEMENTWISE, TABLE, Row

import sateen as st

STEP = 1e-6
CASES = [(name, dtype) for name, row in TABLE.items() for dtype in ("float64", "complex128")[: 1 + row.takes_complex]]
each_case = pytest.mark.parametrize(("name", "dtype"), CASES)


def parts(nest):
    found = []
    st.tree_map(found.append, nest)
    return found


def like(nest, seed):
    """Random arrays like those of a nest."""
    rng = np.random.default_rng(seed)

    def draw(x):
        values = rng.normal(size=x.shape) + (1j * rng.normal(size=x.shape) if x.dtype.kind == "c" else 0)
        return st.asarray(values, dtype=x.dtype, device=x.device)

    return st.tree_map(draw, nest)


def dot(a, b):
    """The inner product of two nests, with each complex number as two real ones."""
    return sum(st.sum(st.real(st.conj(x) * y)) for x, y in zip(parts(a), parts(b), strict=True))


def difference(f, arguments, direction):
    ahead, behind = (
        f(*st.tree_map(lambda x, d, step=step: x + step * d, arguments, direction)) for step in (STEP, -STEP)
    )
    return st.tree_map(lambda a, b: (a - b) / (2 * STEP), ahead, behind)


def near(got, expected, tolerance):
    for a, b in zip(parts(got), parts(expected), strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance * max(1, np.abs(np.asarray(b)).max()))


def gradient_of(f, arguments):
    """The gradient by all the arguments of a curved, real function of `f`'s results."""
    weights = like(f(*arguments), 1)

    def loss(*arguments):
        total = dot(weights, f(*arguments))
        return total + 0.01 * total * total

    return st.grad(loss, range(len(arguments)))


def identical(got, expected):
    for a, b in zip(parts(got), parts(expected), strict=True):
        same(a.to_device("cpu"), b.to_device("cpu"))


def test_the_table_has_every_elementwise_function_that_takes_and_gives_floats():
    source = (Path(__file__).parents[2] / "crates/sateen-math/src/table.rs").read_text("utf-8")
    assert set(ELEMENTWISE) == set(re.findall(r"^ +\w+ (\w+)\(.*-> (?!Bool)\w+, \[.*real:", source, re.MULTILINE))


@each_case
def test_forward_mode_agrees_with_finite_differences_and_with_reverse_mode(name, dtype):
    f, arguments = TABLE[name].function, TABLE[name].arguments(0, dtype)
    direction = like(arguments, 1)
    value, tangent = st.jvp(f, arguments, direction)
    identical(value, f(*arguments))
    near(tangent, difference(f, arguments, direction), 1e-7)

    (value, pullback), weights = st.vjp(f, *arguments), like(value, 2)
    identical(value, f(*arguments))
    near(dot(pullback(weights), direction), dot(weights, tangent), 1e-12)


@each_case
def test_second_derivatives_agree_with_finite_differences_in_each_order_of_the_modes(name, dtype):
    f, arguments = TABLE[name].function, TABLE[name].arguments(0, dtype)
    gradient, direction = gradient_of(f, arguments), like(arguments, 2)
    _, curvature = st.jvp(gradient, arguments, direction)
    near(curvature, difference(gradient, arguments, direction), 1e-6)
    near(st.vjp(gradient, *arguments)[1](direction), curvature, 1e-10)

    def tangent(*arguments):
        return st.jvp(f, arguments, direction)[1]

    other, weights = like(arguments, 3), like(f(*arguments), 4)
    _, bend = st.jvp(tangent, arguments, other)
    near(bend, difference(tangent, arguments, other), 1e-6)
    near(dot(st.vjp(tangent, *arguments)[1](weights), other), dot(weights, bend), 1e-10)


@pytest.mark.parametrize("name", TABLE)
def test_a_gradient_has_the_same_bits_fused_checkpointed_mapped_and_on_each_device(name, device):
    f, rows = TABLE[name].function, TABLE[name].arguments(0, "float32", device, (3,))
    each = [[argument[row] for argument in rows] for row in range(3)]
    gradient = gradient_of(f, each[0])
    expected = st.tree_map(lambda *rows: st.stack(rows), *(gradient(*arguments) for arguments in each))
    first = st.tree_map(lambda rows: rows[0], expected)
    identical(st.fuse(gradient)(*each[0]), first)
    identical(gradient_of(st.fuse(f), each[0])(*each[0]), first)
    identical(gradient_of(st.checkpoint(f), each[0])(*each[0]), first)
    identical(st.vmap(gradient)(*rows), expected)
    on_host = [argument.to_device("cpu") for argument in each[0]]
    identical(gradient_of(f, on_host)(*on_host), first)


@pytest.mark.parametrize("name", TABLE)
def test_vmap_has_the_bits_of_the_loop_whichever_argument_is_shared(name, device):
    f, rows = TABLE[name].function, TABLE[name].arguments(0, "float32", device, (3,))
    for shared in [None, *range(len(rows) * (len(rows) > 1))]:
        axes = [None if number == shared else 0 for number in range(len(rows))]
        each = [[x[0 if axis is None else row] for x, axis in zip(rows, axes, strict=True)] for row in range(3)]
        given = [x[0] if axis is None else x for x, axis in zip(rows, axes, strict=True)]
        identical(st.vmap(f, axes)(*given), st.tree_map(lambda *rows: st.stack(rows), *(f(*row) for row in each)))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", ["tanh", "fma", "nextafter", "softmax", "norm 1", "prod 1", "take", "long matmul"])
def test_narrow_floats_have_gradients_of_their_own_dtype(name, dtype):
    narrow = [st.astype(x, dtype) for x in TABLE[name].arguments(0)]
    gradient = st.grad(lambda *xs: st.sum(TABLE[name].function(*xs) ** 2, dtype=st.float32), range(len(narrow)))
    got = gradient(*narrow)
    assert all(slope.dtype == st.DType(dtype) for slope in got)
    near([st.astype(slope, st.float64) for slope in got], gradient(*(st.astype(x, st.float64) for x in narrow)), 0.05)


INF = float("inf")
KINKS = {
    "abs": (st.abs, [0.0, -0.0], [0, 0]),
    "complex abs": (st.abs, [0j, 3 + 4j], [0, 0.6 + 0.8j]),
    "hypot": (lambda x: st.hypot(x[0], x[1]), [0.0, 0.0], [0, 0]),
    "atan2": (lambda x: st.atan2(x[0], x[1]), [0.0, 0.0], [0, 0]),
    "norm": (st.norm, [0.0, 0.0], [0, 0]),
    "huge norm": (st.norm, [3 * 2.0**1000, 4 * 2.0**1000], [0.6, 0.8]),
    "tiny norm": (st.norm, [3 * 2.0**-1070, 4 * 2.0**-1070], [0.6, 0.8]),
    "std": (st.std, [2.0, 2.0], [0, 0]),
    "max": (st.max, [1.0, 3.0, 3.0, 2.0], [0, 0.5, 0.5, 0]),
    "min of infinities": (st.min, [INF, INF], [0.5, 0.5]),
    "max with NaN": (st.max, [1.0, float("nan")], [0, 1]),
    "maximum": (lambda x: st.maximum(x, 0), [-1.0, 0.0, 1.0], [0, 0.5, 1]),
    "maximum of infinities and NaN": (lambda x: st.maximum(x, -INF), [-INF, INF, float("nan")], [0.5, 1, 0.5]),
    "minimum of subnormals": (lambda x: st.minimum(x * 1, 5e-324), [0.0, 5e-324, 1e-323], [1, 0.5, 0]),
    "clip": (lambda x: st.clip(x, 0, 1), [-1.0, 0.0, 0.5, 1.0, 2.0], [0, 0.5, 1, 0.5, 0]),
    "prod with a zero": (st.prod, [2.0, 0.0, 3.0], [0, 6, 0]),
    "prod with two zeros": (st.prod, [0.0, 0.0, 3.0], [0, 0, 0]),
    "cumulative_prod": (st.cumulative_prod, [2.0, 0.0, 3.0, 4.0], [1, 32, 0, 0]),
    "powers of zero": (lambda x: x**0.0 + x**1.0 + x**3.0 + 0.0 ** (x + 1), [0.0], [1]),
    "logaddexp": (lambda x: st.logaddexp(x[0], x[1]), [-INF, -INF], [0.5, 0.5]),
    "guarded root": (lambda x: st.where(x > 0, st.sqrt(x), 0), [-1.0, 0.0, 4.0], [0, 0, 0.25]),
    "guarded entropy": (lambda x: st.where(x > 0, x * st.log(x), 0), [-1.0, 0.0, 1.0], [0, 0, 1]),
    "root of a ramp": (lambda x: st.sqrt(st.maximum(x, 0)), [-1.0, 4.0], [0, 0.25]),
    "ties by index": (
        lambda x: (y := x[:1].copy(), st.maximum_at(y, [0, 0], x[1:]))[0],
        [2.0, 2.0, 1.0],
        [0.5, 0.5, 0],
    ),
    "equals in a sort": (lambda x: st.sort(x) * st.arange(3), [1.0, 1.0, 0.0], [1, 2, 0]),
}


@pytest.mark.parametrize("name", KINKS)
def test_the_slope_at_a_kink_is_the_stated_one_in_both_modes(name):
    f, x, expected = KINKS[name]
    x, total = st.asarray(x), lambda x: st.sum(f(x))
    np.testing.assert_allclose(st.grad(total)(x), expected, rtol=1e-15)
    along_each = [st.jvp(total, (x,), (unit,))[1].item() for unit in st.eye(x.size, dtype=x.dtype)]
    np.testing.assert_allclose(along_each, np.real(expected), rtol=1e-15)


@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (lambda x: st.where(x > 0, st.sqrt(x), 0).sum(), [-1.0, 0.0, 4.0], np.diag([0, 0, -1 / 32])),
        (st.prod, [0.0, 0.0, 3.0], [[0, 3, 0], [3, 0, 0], [0, 0, 0]]),
        (st.norm, [0.0, 2.0], [[0.5, 0], [0, 0]]),
        (lambda x: st.logaddexp(x[0], x[1]), [1.0, 1.0], [[0.25, -0.25], [-0.25, 0.25]]),
    ],
)
def test_second_derivatives_are_right_beside_kinks_and_zeros(f, x, expected):
    x = st.asarray(x)
    np.testing.assert_array_equal(st.hessian(f)(x), expected)
    np.testing.assert_array_equal(st.vmap(lambda v: st.jvp(st.grad(f), (x,), (v,))[1])(st.eye(x.size)), expected)


def random_view(choose, x):
    """Up to two slices, transposes or reshapes of `x`, or its real part. It keeps at least one axis."""
    for _ in range(choose.randrange(3)):
        axis = choose.randrange(x.ndim)
        start = choose.randrange(x.shape[axis])
        part = choose.choice([slice(start, None), slice(start + 1), slice(start, None, -2), None])
        x = choose.choice([x[(slice(None),) * axis + (part,)]] * 3 + [x.swapaxes(0, -1), x.reshape(-1), x.real])
    return x


def random_writes(seed, x, y):
    """A number from arrays that have been written through views of each other, which may overlap."""
    choose, arrays = random.Random(seed), [x * 1, y * 1, st.zeros_like(x)]
    for _ in range(6):
        target, source = (random_view(choose, choose.choice(arrays)) for _ in range(2))
        source = source if target.dtype.kind == "c" else source.real
        rows, kind = st.asarray(choose.choices(range(len(target)), k=len(target))), choose.randrange(5)
        value = st.tile(source.ravel(), target.size)[: target.size].reshape(target.shape)
        value = source if source.shape == target.shape else value
        if kind == 0:
            target[...] = value
        elif kind == 1:
            target *= value
        elif kind == 2:
            target[rows] = value
        elif kind == 3:
            st.add_at(target, rows, value / 2)
        else:
            arrays.append(st.scan(lambda c, row: (c * row / 2, c + row), value[0].astype(target.dtype), target)[1])
    return sum(st.sum(st.sin(a.real + 2 * a.imag + st.arange(a.size).reshape(a.shape))) for a in arrays)


@pytest.mark.parametrize("seed", range(30))
def test_random_writes_through_views_have_the_right_gradient_mapped_or_not(seed):
    f = functools.partial(random_writes, seed)
    arguments = Row(f, ((3, 4), (6,)), -0.8, 0.8).arguments(seed, "complex128" if seed % 2 else "float64")
    gradient, direction = st.grad(f, (0, 1)), like(arguments, 1)
    _, tangent = st.jvp(f, arguments, direction)
    near(tangent, difference(f, arguments, direction), 1e-6)
    near(dot(gradient(*arguments), direction), tangent, 1e-11)
    mapped = st.vmap(gradient, (0, None))(st.stack([direction[0], arguments[0]]), arguments[1])
    identical([rows[1] for rows in mapped], gradient(*arguments))
