"""Computed 0-d arrays act as NumPy's scalars, and no cast of a number depends on the floating-point mode."""

import copy  # noqa: F401
import ctypes
import gc
import operator
import platform
import weakref

import numpy as np
import pytest
from checks import same, split

import sateen as st

COMPUTED = """
    x.sum(); x[1]; x[1] + 0; -x[1]; x @ x; x.max(0); st.take(x, 1); x[x.argmax()]; st.mean_std(x)[0]; next(iter(x))
    st.where(True, x[0], 0); st.reduce(st.add, x, 0); st.float32(2); x.sum().copy(); copy.deepcopy(x.sum())
    x.sum().astype("f2"); (x.sum() * 1j).imag; st.real(x.sum()); x.sum().to_device("cpu"); np.sum(x)
    st.random.default_rng(0).random(device=x.device); st.fuse(st.sum)(x); st.fuse(lambda x: x[0] * 2)(x)
"""

IN_PLACE = """
    st.zeros(()); st.asarray(1.0); st.full((), 2.0); st.ones_like(x.sum()); st.asarray(x.sum(), copy=True); x[1, ...]
    x[:1].reshape(()); x[:1].squeeze(); x.sum()[...]; st.zeros(()).copy(); st.zeros(()).astype("f4"); x + 1
    st.fuse(st.zeros)(()); st.asarray(np.zeros(())); x[:1].reshape((), copy=True)
"""


@pytest.mark.parametrize("call", split(COMPUTED))
def test_adding_to_a_computed_number_makes_a_new_one_of_its_dtype(device, call):
    now = earlier = eval(call, globals(), {"x": st.asarray([1, 2], st.float32, device=device)})
    value = earlier.item()
    for _ in range(2):
        last = now
        now += st.ones((), st.float64, device=now.device)
        assert now is not last and now.dtype == earlier.dtype
    assert (earlier.item(), now.item()) == (value, value + 1 + 1)


@pytest.mark.parametrize("call", split(IN_PLACE))
def test_an_array_that_was_made_with_no_axes_and_a_view_are_written_in_place(device, call):
    array = alias = eval(call, globals(), {"x": st.asarray([1.0, 2.0], device=device)})
    expected = np.asarray(array) + 1
    array += 1
    assert array is alias
    same(alias, expected)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"])
@pytest.mark.parametrize("start", ["x[0]", "x[0, ...]"])
def test_each_in_place_operator_computes_its_function(device, name, start):
    a, in_place = np.array([13], "f4" if name == "truediv" else "i2"), getattr(operator, f"i{name}")
    first, expected = eval(start, {"x": st.asarray(a, device=device, copy=True)}), eval(start, {"x": a})
    same(in_place(first, 3), in_place(expected, 3))
    same(first, expected)


def test_shifts_rebind_too_and_a_number_spreads_over_an_array(device):
    total = first = st.arange(4, device=device).sum()
    total <<= 2
    total >>= 1
    total += st.arange(2, device=device)
    assert (first.item(), total.tolist()) == (6, [12, 13])
    first /= 4
    assert (first.item(), first.dtype) == (1.5, st.float64)


def test_a_computed_number_is_a_key_a_count_and_a_position(device):
    x = st.asarray([[0, 1], [2, 1]], device=device)
    assert {x[0, 1]: "one"}[x[1, 1]] == {1.0: "one"}[x[1, 1]] == "one" and len({*x.ravel()}) == 3
    assert [7] * x[1, 0] == x[1, 0] * [7] == [7, 7] and list(range(x[1, 0])) == [0, 1]
    for write in (lambda: x[x[0, 1]].fill(5), st.fuse(lambda: x[x.argmin()].fill(6))):
        write()
    assert x.tolist() == [[6, 6], [5, 5]]
    for array in (x, x[0, 0, ...]):
        with pytest.raises(TypeError, match="unhashable"):
            hash(array)


def test_a_number_that_has_been_written_to_has_its_new_value_everywhere():
    x = st.ones(2)
    number = x[0] + 1
    view = number[...]
    view += 1
    assert (float(number), (number * 2).item(), (x * number).tolist(), hash(number)) == (3, 6, [3, 3], 3)


def test_a_replay_reads_the_present_value_of_a_computed_number():
    x = st.ones(2)
    rate = x[0] * 2
    recording, y = st.record(lambda: x * (rate + 1))
    rate[...] = 4
    recording.replay()
    assert y.tolist() == [5, 5]


def test_a_computed_number_takes_a_gradient_and_no_allocation():
    x = st.asarray([3.0, 4.0])
    assert st.grad(lambda a: a * a)(x[0]).item() == 6
    number = x[1]
    with st.no_allocation():
        st.add_scaled(x, number, x)
    assert x.tolist() == [15, 20]


def test_an_index_and_out_still_write_to_a_computed_number(device):
    total = alias = st.ones(3, device=device).sum()
    total[...] += 1
    assert st.multiply(total, 2, out=total) is alias and alias.item() == 8


@pytest.fixture
def flushing():
    """Give a function that makes a call while this thread flushes subnormals to zero, and rounds towards zero."""
    if (platform.machine(), platform.libc_ver()[0]) != ("x86_64", "glibc"):
        pytest.skip("it sets the mode through the fenv_t of glibc on x86-64")
    libm, usual = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    libm.fegetenv(usual)
    odd = (ctypes.c_uint32 * 8)(*usual[:7], usual[7] | 0xE040)

    def call(function):
        libm.fesetenv(odd)
        try:
            return function()
        finally:
            libm.fesetenv(usual)

    assert call(lambda tiny=1e-310: tiny * 1.0) == 0
    return call


@pytest.mark.parametrize(
    "call",
    split("""
        x * 1e-40; x + 0.1; x * single; st.multiply(x, 1e-40, out=x * 1); st.asarray([1e-40, 0.1], st.float32)
        st.asarray([single]); st.asarray(single, st.float64); st.full(2, 1e-40, st.bfloat16); st.float32(1e-40)
        st.asarray([1e-40j], st.complex64); st.asarray([1e-310], st.bool); st.asarray([2**24 + 3], st.float32)
        st.linspace(0, 1e-310, 3); st.arange(0, 4e-310, 1e-310); st.where(x > 0, 1e-40, x); tiny.item(0)
        tiny.tolist(); float(tiny[0]); (tiny * 1j).tolist(); bool(st.asarray(1e-310)); str(tiny); repr(tiny[0])
        st.random.default_rng(0).normal(0, 1e-40, 2, dtype=st.float32)
        st.standardize(tiny, mean=0, std=0.1, epsilon=0.2)
    """),
)
def test_another_librarys_floating_point_mode_changes_no_result(flushing, call):
    names = {"st": st, "x": st.ones(2, st.float32), "single": np.float32(1e-40), "tiny": st.full(2, 1e-40, st.float32)}
    code = compile(call, "<call>", "eval")
    results = flushing(lambda: eval(code, names)), eval(code, names)
    got, expected = (each.digest() if isinstance(each, st.Array) else each for each in results)
    assert got == expected


def test_a_number_tells_whether_it_is_whole():
    assert [each.is_integer() for each in st.asarray([2.0, 2.5, np.inf])] == [True, False, False]


def test_a_long_list_of_numbers_is_no_work_for_the_collector_of_cycles():
    x = st.arange(100.0)
    assert not any(map(gc.is_tracked, [*x, x[1:], x + 1]))


def test_a_number_that_is_still_known_is_not_used_for_a_later_one():
    x = st.arange(100.0)
    kept, dropped = x[1], x[2]
    watcher = weakref.ref(dropped)
    del dropped
    assert [float(x[i] * 2) for i in range(100)] == list(range(0, 200, 2))
    assert float(kept) == 1
    assert watcher() is None or float(watcher()) == 2
