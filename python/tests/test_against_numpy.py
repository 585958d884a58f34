"""Random operands, views and indices give what NumPy gives."""

import operator

import hypothesis.extra.numpy as hnp
import numpy as np
import pytest
from checks import same
from hypothesis import assume, given
from hypothesis import strategies as draws

import sateen as st

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
REALS = ["float16", "float32", "float64"]
ORDERED = ["bool", *INTEGERS, *REALS]
ALL = [*ORDERED, "complex64", "complex128"]
SHAPES = hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5)
RANKED = hnp.array_shapes(min_dims=1, max_dims=4, min_side=0, max_side=5)


@draws.composite
def pairs(draw, device, dtypes=ALL, shapes=SHAPES, elements=None):
    """The same values in NumPy and in Sateen, where they lie in a permuted, reversed or spaced layout."""
    dtype, shape = draw(draws.sampled_from(dtypes)), shapes if isinstance(shapes, tuple) else draw(shapes)
    values = draw(hnp.arrays(dtype, shape, elements=elements))
    order = draw(draws.permutations(range(len(shape))))
    steps = [draw(draws.sampled_from([1, 1, -1, 2, -3])) for _ in shape]
    room = st.zeros([shape[axis] * abs(steps[axis]) for axis in order], dtype, device=device)
    view = st.permute_dims(room, np.argsort(order).tolist())[(*(slice(None, None, step) for step in steps), ...)]
    view[...] = values
    return values, view


def agree(ours, theirs):
    """Both raise the same sort of error, or both give the same array."""
    try:
        expected = theirs()
    except (TypeError, IndexError, OverflowError) as error:
        with pytest.raises(next(kind for kind in (TypeError, IndexError, Exception) if isinstance(error, kind))):
            ours()
    else:
        same(ours(), expected)


EXACT = ["add", "sub", "mul", "truediv", "and_", "or_", "xor", "lshift", "rshift", "eq", "ne", "lt", "le", "gt", "ge"]


@given(data=draws.data(), name=draws.sampled_from(EXACT), shapes=hnp.mutually_broadcastable_shapes(num_shapes=2))
def test_operators_promote_and_broadcast(device, data, name, shapes):
    (a, x), (b, y) = (data.draw(pairs(device, ORDERED, shape)) for shape in shapes.input_shapes)
    apply = getattr(operator, name)
    agree(lambda: apply(x, y), lambda: apply(a, b))


@given(data=draws.data(), name=draws.sampled_from(EXACT), flip=draws.booleans())
def test_python_numbers_take_the_arrays_dtype(device, data, name, flip):
    a, x = data.draw(pairs(device, ORDERED))
    number = data.draw(draws.booleans() | draws.integers(-300, 300) | draws.floats(-300, 300))
    apply = getattr(operator, name)
    agree(*(lambda v=v: apply(number, v) if flip else apply(v, number) for v in (x, a)))


@given(data=draws.data(), dtype=draws.sampled_from(ALL))
def test_casts_within_range(device, data, dtype):
    a, x = data.draw(pairs(device, ORDERED))
    if a.dtype.kind == "f" and np.dtype(dtype).kind in "iu":
        assume(np.all((a > -1) & (a < 127)))
    same(x.astype(dtype), a.astype(dtype))


@given(
    data=draws.data(),
    name=draws.sampled_from(["exp", "log", "sin", "cos", "tanh", "sqrt", "atan", "log1p", "expm1", "asinh", "cbrt"]),
)
def test_maths_functions_are_close(device, data, name):
    a, x = data.draw(pairs(device, ["int8", "int16", "int32", *REALS]))
    got = np.asarray(getattr(st, name)(x))
    assert got.dtype == getattr(np, name)(a).dtype
    info = np.finfo(got.dtype)
    expected = getattr(np, name)(a.astype(np.float64)).astype(got.dtype)
    np.testing.assert_allclose(got, expected, rtol=4 * info.eps, atol=4 * info.smallest_subnormal)


@given(data=draws.data(), name=draws.sampled_from(["sum", "prod", "min", "max", "any", "all", "count_nonzero"]))
def test_integer_reductions(device, data, name):
    a, x = data.draw(pairs(device, ["bool", *INTEGERS]))
    options = {"axis": data.draw(draws.none() | hnp.valid_tuple_axes(a.ndim)), "keepdims": data.draw(draws.booleans())}
    assume(a.size or name not in ("min", "max"))
    same(getattr(st, name)(x, **options), getattr(np, name)(a, **options))


@given(data=draws.data(), name=draws.sampled_from(["sum", "mean", "var", "std", "cumulative_sum", "argmax", "argmin"]))
def test_float_reductions_along_an_axis(device, data, name):
    shapes = hnp.array_shapes(max_dims=3, max_side=9)
    a, x = data.draw(pairs(device, ["float32", "float64"], shapes, draws.floats(-64, 64, width=32)))
    axis = data.draw(draws.integers(-a.ndim, a.ndim - 1))
    got, expected = np.asarray(getattr(st, name)(x, axis=axis)), getattr(np, name)(a, axis=axis)
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-3, strict=True)


@draws.composite
def keys(draw, shape):
    """An index in which integers, slices, new axes, an ellipsis, integer arrays and masks mix."""
    entries, axis = [], 0
    while axis < len(shape) and draw(draws.integers(0, 5)):
        extent, kind = shape[axis], draw(draws.sampled_from(["at", "slice", "new", "array", "array", "mask", "rest"]))
        positions = draws.integers(-extent, max(extent - 1, 0))
        if kind == "mask":
            covered = shape[axis : axis + draw(draws.integers(0, 2))]
            entries.append(draw(hnp.arrays(bool, covered)))
            axis += len(covered)
        elif kind == "rest" and not any(entry is ... for entry in entries):
            entries.append(...)
            axis = draw(draws.integers(axis, len(shape)))
        elif kind == "new":
            entries.append(None)
        else:
            array = hnp.arrays(np.int32, draws.sampled_from([(), (1,), (3,), (2, 1), (2, 3)]), elements=positions)
            entries.append(draw({"at": positions, "array": array}.get(kind, draws.slices(extent))))
            axis += 1
    return tuple(entries)


def on(device, key):
    return tuple(st.asarray(entry, device=device) if isinstance(entry, np.ndarray) else entry for entry in key)


def selects(a, key):
    try:
        return a[key].size > 0
    except IndexError:
        return False


@given(data=draws.data())
def test_indexing(device, data):
    a, x = data.draw(pairs(device, ["int16", "float64"], hnp.array_shapes(max_dims=4, max_side=4)))
    key = data.draw(keys(a.shape))
    agree(lambda: x[on(device, key)], lambda: a[key])


@given(data=draws.data())
def test_assignment_by_index(device, data):
    a, x = data.draw(pairs(device, ["int16", "float64"], hnp.array_shapes(max_dims=4, max_side=4)))
    key = data.draw(keys(a.shape))
    assume(selects(a, key))
    shape = a[key].shape[data.draw(draws.integers(0, a[key].ndim)) :]
    value = np.arange(1, 1 + np.prod(shape, dtype=int)).reshape(shape)
    a[key] = value
    x[on(device, key)] = st.asarray(value, device=device)
    same(x, a)


@given(data=draws.data(), descending=draws.booleans())
def test_sorts_are_stable(device, data, descending):
    a, x = data.draw(pairs(device, ORDERED, RANKED))
    axis = data.draw(draws.integers(-a.ndim, a.ndim - 1))
    order = np.argsort(np.flip(a, axis) if descending else a, axis, stable=True)
    order = a.shape[axis] - 1 - np.flip(order, axis) if descending else order
    same(st.argsort(x, axis=axis, descending=descending), order)
    same(st.sort(x, axis=axis, descending=descending), np.take_along_axis(a, order, axis))


@given(data=draws.data())
def test_unique_and_nonzero(device, data):
    a, x = data.draw(pairs(device, ALL, RANKED))
    assume(a.dtype.kind != "c" or not np.isnan(a).any())
    for got, expected in zip(st.unique_all(x) + st.nonzero(x), np.unique_all(a) + np.nonzero(a), strict=True):
        np.testing.assert_array_equal(np.asarray(got), expected, strict=True)


@given(data=draws.data(), side=draws.sampled_from(["left", "right"]), dtype=draws.sampled_from(ORDERED))
def test_searching(device, data, side, dtype):
    a, x = data.draw(pairs(device, [dtype], hnp.array_shapes(max_dims=1, min_side=0, max_side=20)))
    b, y = data.draw(pairs(device, [dtype]))
    same(st.searchsorted(st.sort(x), y, side=side), np.searchsorted(np.sort(a), b, side))
    same(st.isin(y, x), np.isin(b, a))
    same(st.isin(x, x, invert=True), np.isin(a, a, invert=True))


@given(data=draws.data(), count=draws.integers(0, 3), shift=draws.integers(-7, 7))
def test_rearrangements(device, data, count, shift):
    a, x = data.draw(pairs(device, ["bool", "int8", "float32"], RANKED))
    axis = data.draw(draws.integers(-a.ndim, a.ndim - 1))
    counts = data.draw(hnp.arrays(np.int64, a.shape[axis], elements=draws.integers(0, 3)))
    rearrange = data.draw(
        draws.sampled_from(
            [
                lambda xp, v: xp.repeat(v, count, axis=axis),
                lambda xp, v: xp.repeat(v, count),
                lambda xp, v: xp.repeat(v, counts, axis=axis),
                lambda xp, v: xp.tile(v, (count, 2)),
                lambda xp, v: xp.roll(v, shift),
                lambda xp, v: xp.roll(v, (shift, 1), axis=(axis, 0)),
                lambda xp, v: xp.diff(v, n=count + 1, axis=axis, append=v),
                lambda xp, v: xp.tril(v[None], k=shift),
                lambda xp, v: xp.triu(v[..., None], k=shift),
                lambda xp, v: xp.concat([v, xp.flip(v, axis=axis)], axis=axis),
                lambda xp, v: xp.concat([v, v], axis=None),
                lambda xp, v: xp.stack([v, v], axis=axis),
                lambda xp, v: xp.reshape(xp.moveaxis(v, axis, 0), (v.size,)),
                lambda xp, v: xp.meshgrid(v.ravel()[:3], v.ravel()[:2], v.ravel()[:4])[count % 3],
            ]
        )
    )
    same(rearrange(st, x), rearrange(np, a))


@given(data=draws.data(), shapes=hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, max_side=4))
def test_products_of_small_integers(device, data, shapes):
    dtypes, small = ["int8", "int64", "float32", "complex128"], draws.integers(-3, 3)
    (a, x), (b, y) = (data.draw(pairs(device, dtypes, shape, small)) for shape in shapes.input_shapes)
    for product in (x @ y, st.matmul_exact(x, y)):
        np.testing.assert_array_equal(np.asarray(product), a @ b, strict=True)


def test_every_pair_of_dtypes_promotes_as_in_numpy():
    for a in ALL:
        for b in [*ALL, True, 1, 1.0, 1j]:
            expected = "complex32" if (a, b) == ("float16", 1j) else np.result_type(a, b).name
            assert st.result_type(st.DType(a), st.DType(b) if b in ALL else b).name == expected, (a, b)
        assert [st.can_cast(a, b) for b in ALL] == [np.can_cast(a, b) for b in ALL]
