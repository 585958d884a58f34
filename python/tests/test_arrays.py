"""Arrays behave as NumPy's users expect, and refuse what makes no sense."""

import collections
import copy
import enum
import importlib
import inspect
import math
import pkgutil

import numpy as np
import pytest
from checks import counting, same, within

import sateen as st


@pytest.fixture
def table(device):
    return st.arange(12.0, device=device).reshape(3, 4)


def test_asarray_infers_dtypes_as_numpy_does(device):
    class Size(enum.IntEnum):
        TWO = 2

    for value in [True, 3, 2**63, 1.5, 2j, [], [[], []], [1, 2.5], (True, 2), range(3), [1, 2j], Size.TWO]:
        same(st.asarray(value, device=device), np.asarray(value))
    for value in [np.float16(1), [np.float32(1), np.float32(2)], [np.int8(1), 2.0], [np.arange(2), [3, 4]]]:
        same(st.asarray(value, device=device), np.asarray(value))
    row = st.arange(2, device=device)
    same(st.asarray([[row, row + 1]], st.int8), np.array([[[0, 1], [1, 2]]], np.int8))
    assert st.asarray([2**80], st.float32).item() == (st.ones(1, device=device) * 2**80).item() == 2.0**80


def test_asarray_copies_only_as_told(table, device):
    assert st.asarray(table) is table is st.astype(table, st.float64, copy=False)
    st.asarray(table, copy=True).fill(0)
    copy.deepcopy(table).fill(0)
    assert table.sum() == 66
    for call in (lambda: st.asarray([1], copy=False), lambda: st.asarray(table, st.int8, copy=False)):
        with pytest.raises(ValueError, match="without a copy"):
            call()


def test_slices_are_views_and_elements_are_values(table, device):
    with counting(table.device) as work:
        corner = table.T[::-2, None][:, 0, 1:].mT
    assert work.launches == 0
    corner *= -1
    table[0, 0], table[0, 1] = table[0, 1], table[0, 0]
    cell = table[0, 2, ...]
    cell += 100
    assert table.tolist() == [[1, 0, 102, 3], [4, -5, 6, -7], [8, -9, 10, -11]]


def test_an_update_reads_the_old_values_where_it_overlaps(device):
    values = np.arange(4099) ** 2
    x = st.asarray(values, device=device, copy=True)
    for array in (x, values):
        array[2:] -= array[:-2]
        array[:-1] += array[1:]
        array += array[::-1]
        square = array[:4096].reshape(64, 64)
        square -= square.T
    same(x, values)


def test_an_operation_tells_repeated_operands_from_distinct_ones(device):
    x, y = st.asarray([1, 2], device=device), st.asarray([10, 20], device=device)
    operands = [(x, x, y), (x, y, x), (y, x, x), (x, 3, x), (3, x, 4), (x, y[:1], x[::-1])]
    assert [st.fma(*each).tolist() for each in operands] == [(a * b + c).tolist() for a, b, c in operands]
    for other in (x, y, x, 1, x[::-1]):
        x += other
    assert x.tolist() == [74, 74]


def test_reshape_follows_the_logical_order(table, device):
    values = np.asarray(table)
    same(table.T.reshape(2, -1), values.T.reshape(2, -1))
    same(st.stack([table, -table], axis=-1)[:, ::-1].ravel(), np.stack([values, -values], -1)[:, ::-1].ravel())
    table[:, ::2].reshape(6, copy=False).fill(1)
    assert table[2].tolist() == [1, 9, 1, 11]


def test_methods_match_numpys(table, device):
    values = np.asarray(table)
    calls = [
        lambda x: x.sum(0),
        lambda x: x.max(axis=1, keepdims=True),
        lambda x: x.astype("float32").astype(int),
        lambda x: x.var(1, ddof=0),
        lambda x: x.cumsum(),
        lambda x: x.clip(2, 5),
        lambda x: x.transpose(1, 0).flatten(),
        lambda x: (x / 7).round(2),
        lambda x: x[None].squeeze().swapaxes(0, 1).diagonal(-1),
        lambda x: x.take([1, 5]).repeat(2),
        lambda x: (x * 1j).conj().imag,
        lambda x: divmod(x, 5)[1],
        lambda x: np.float32(2) * x + [1, 2, 3, 4],
        lambda x: np.ones(4) - x,
        lambda x: (x > 3) // (x >= 0) + (x > 3) % (x >= 0),
    ]
    for call in calls:
        same(call(table), call(values))
    assert (len(table), table.nbytes, table.strides, table.item(-1), table.item(1, 2)) == (3, 96, (32, 8), 11, 6)
    assert [row.tolist() for row in table] == values.tolist() == [row.tolist() for row in reversed(table)][::-1]
    assert (5 in table, 50 in table, table == None, f"{table[1, 1]:.2f}") == (True, False, False, "5.00")  # noqa: E711
    assert (str(table), table.tobytes()) == (str(values), values.tobytes())
    assert repr(table).startswith("Array([[ 0.,  1.,")


def test_dtypes_serve_numpy_and_equal_their_other_names():
    assert (st.uint16.name, st.uint16.kind, st.uint16.itemsize) == ("uint16", "u", 2)
    assert np.dtype(st.complex64) == st.complex64.dtype == np.complex64 and st.complex64.type is np.complex64
    assert st.float32 == np.float32 and st.float32 == "<f4" and st.float64 != None  # noqa: E711
    assert st.result_type(st.bfloat16, st.float16) == st.result_type(st.bfloat16, st.int16) == st.float32
    for dtype in ("float16", "float32", "complex128"):
        for name in ("bits", "eps", "max", "min", "smallest_normal", "smallest_subnormal", "dtype"):
            assert getattr(st.finfo(dtype), name) == getattr(np.finfo(dtype), name)
    assert st.finfo(st.bfloat16).eps == 2**-7


def test_inspection_lists_the_standards_dtypes_and_the_devices(device):
    info = st.__array_namespace_info__()
    assert len(info.dtypes()) == 13
    assert list(info.dtypes(kind="real floating", device=device)) == ["float32", "float64"]
    assert st.zeros(1, device=device).device in info.devices()
    assert st.zeros(1).__array_namespace__() is st


def test_dtype_casts_before_and_out_after(device):
    x = st.asarray([-128, 5], st.int8, device=device)
    same(st.abs(x, dtype=st.int16), np.array([128, 5], np.int16))
    out = st.zeros((2, 2), st.float32, device=device)
    assert st.negative(x, out=out) is out
    assert out.tolist() == [[-128, -5]] * 2
    assert st.sum(out, axis=0, out=out[1], accumulate=True).tolist() == [-384, -15]
    assert st.matmul(out, st.eye(2, device=device), out=out, accumulate=True).tolist() == [[-256, -10], [-768, -30]]
    assert st.clip(x, -1000, 3).tolist() == [-128, 3]


def test_named_reductions(table, device):
    values = np.asarray(table) - 4
    x = table - 4
    same(st.sum_squares(x, 0), (values**2).sum(0))
    same(st.mean_abs(x, 1), abs(values).mean(1))
    same(st.sum_abs_diff(x, 1.5), abs(values - 1.5).sum())
    same(st.mean_std(x, 1)[1], st.std(x, 1))
    within(4, st.standardize(x, 1), (values - values.mean(1, keepdims=True)) / values.std(1, keepdims=True))
    same(st.standardize(x, mean=1, std=1.5, epsilon=0.5), (values - 1) / 2)
    within(2, st.norm(x * 1e200), np.linalg.norm(values) * 1e200)
    assert st.all_finite(x) and not st.all_finite(1 / x) and st.any_nan(x / x)


def test_a_users_reduction_may_have_a_tuple_as_its_state(table, device):
    def extremes(a, b):
        return st.minimum(a[0], b[0]), st.where(b[1] > a[1], b[1], a[1])

    low, high = st.reduce(extremes, (table, table.astype(st.int8)), (math.inf, 0), axis=1)
    assert (low.tolist(), high.tolist(), high.dtype) == ([0, 4, 8], [3, 7, 11], st.int8)
    assert st.reduce(lambda a, b: a + b + 1, table, 0).item() == 66 + 11
    assert st.reduce(st.add, table[:0], -1, axis=0).tolist() == [-1] * 4
    with pytest.raises(ValueError, match="elementwise"):
        st.reduce(lambda a, b: a if a > b else b, table, 0)


def test_swap_scaled_addition_and_put(table, device):
    st.swap(table[0], table[2])
    st.add_scaled(table[1], 10, table[2])
    st.put(table, [0, 12, -1], [50, 60, 70], mode="wrap")
    assert table.tolist() == [[60, 9, 10, 11], [4, 15, 26, 37], [0, 1, 2, 70]]


def test_storage_may_put_columns_first_or_pad_rows(device):
    assert st.zeros((2, 3), st.int8, device=device, order="F").strides == (1, 2)
    padded = st.full((2, 3), 7, st.int8, device=device, pitch=16)
    assert (padded.strides, padded.tolist()) == ((16, 1), [[7] * 3] * 2)


MISTAKES = [
    (ValueError, r"add: shapes \[3, 4\] and \[3\]", "x + x[:, 0]"),
    (ValueError, "read-only", "st.broadcast_to(x, (2, 3, 4)).__iadd__(1)"),
    (ValueError, "cannot write a result of shape", "x.__iadd__(x[None])"),
    (ValueError, "out has shape", "st.sum(x, axis=0, out=x)"),
    (ValueError, "out of range for uint8", "x.astype('uint8') + 256"),
    (ValueError, "out of range", "st.asarray([1, 2**70])"),
    (ValueError, "do not all have shape", "st.asarray([[1], [2, 3]])"),
    (ValueError, "deeper", "st.asarray(loop)"),
    (ValueError, "ambiguous", "bool(x)"),
    (ValueError, "negative extent", "st.zeros((2, -1))"),
    (ValueError, "too many elements", "st.zeros((2**40, 2**70))"),
    (ValueError, "too many elements", "st.tile(x, (2**62, 2**62))"),
    (ValueError, "limit of 32", "st.zeros([1] * 33)"),
    (ValueError, "limit of 32", "x[(None,) * 31]"),
    (ValueError, "needs a copy", "x.T.reshape(12, copy=False)"),
    (ValueError, "unknown device", "x.to_device('tpu')"),
    (ValueError, "cuda", "x.to_device('cuda:99')"),
    (ValueError, "do not multiply", "x @ x"),
    (ValueError, "step cannot be zero", "x[::0]"),
    (ValueError, "overlap", "st.swap(x[:2], x[1:])"),
    (MemoryError, "memory", "st.zeros(2**55, device=x.device)"),
    (TypeError, "cannot write a complex128", "x.__imul__(1j)"),
    (TypeError, "imaginary part", "x.fill(1j)"),
    (TypeError, "not defined for float64", "x & x"),
    (TypeError, "unsupported operand", "x + 'text'"),
    (TypeError, "cannot make an array of a str", "st.asarray(['text'])"),
    (TypeError, "not a dtype", "x.astype('datetime64')"),
    (TypeError, "no dtype holds", "st.asarray(np.array([None]))"),
    (TypeError, "exactly one element", "float(x)"),
    (TypeError, "0-d", "iter(x[0, 0])"),
    (IndexError, "out of range", "x[0, 4]"),
    (IndexError, "out of range", "x[2**70]"),
    (IndexError, "out of range", "x[[0, 0], [1, -5]]"),
    (IndexError, "out of range", "st.take(x, [2**32], axis=1)"),
    (IndexError, "out of range", "x.__setitem__([0, 3], 9)"),
    (IndexError, "out of range", "x.sum(axis=2)"),
    (IndexError, "too many", "x[0, 0, 0]"),
    (IndexError, "must be integers", "x[1.0]"),
    (IndexError, "is no index", "x['a']"),
    (IndexError, "mask of shape", "x[[True, False]]"),
    (OSError, "no such file.npy", "st.load('no such file.npy')"),
]


@pytest.mark.parametrize(("kind", "message", "mistake"), MISTAKES, ids=[row[2] for row in MISTAKES])
def test_a_mistake_raises_and_changes_nothing(table, device, kind, message, mistake):
    loop = []
    loop.append(loop)
    with pytest.raises(kind, match=message):
        eval(mistake, {"st": st, "np": np, "x": table, "loop": loop})
    assert table.ravel().tolist() == list(range(12))


def test_every_public_function_has_a_doc_and_a_signature():
    functions = [value for name, value in vars(st).items() if inspect.isroutine(value) and not name.startswith("_")]
    assert len(functions) > 150
    for function in functions:
        assert function.__doc__ and "=Ellipsis" not in str(inspect.signature(function)), function


def test_a_list_of_numpys_scalars_is_read_on_the_host_and_promotes_as_in_numpy():
    for items in (list(np.arange(3000, dtype="f4")), [np.uint8(1), np.int8(-1)], [np.uint64(1), 2], [np.True_, 2.5]):
        with counting("cpu") as work:
            x = st.asarray(items)
        assert (x.dtype, x.tolist(), work.launches) == (np.asarray(items).dtype, np.asarray(items).tolist(), 0)


def test_a_deque_is_a_sequence_and_one_that_holds_itself_is_refused():
    queue = collections.deque([1, 2])
    assert st.asarray([queue, [3, 4]]).tolist() == [[1, 2], [3, 4]]
    queue[0] = queue
    with pytest.raises(ValueError, match="deeper than"):
        st.asarray(queue)


def test_numpys_letters_and_c_names_of_dtypes_are_understood():
    for name in [*"?bhiqBHIQefdFD", "bool_", "byte", "ushort", "intc", "intp", "uint", "half", "csingle"]:
        assert st.DType(name).name == np.dtype(name).name


def test_a_dtype_makes_a_number_of_its_own():
    x = st.float32(0.1)
    assert (x.shape, x.dtype, x.item(), math.trunc(x * -25)) == ((), st.float32, np.float32(0.1), -2)


def test_dot_is_numpys():
    a, b = np.arange(6).reshape(2, 3), np.arange(24).reshape(2, 3, 4)
    for other in (b, b[0], b[0, :, 0], 2):
        assert st.asarray(a).dot(other).tolist() == a.dot(other).tolist()


def test_a_flat_index_out_of_range_is_named_as_it_was_given():
    with pytest.raises(IndexError, match="index -7 is out"):
        st.zeros((2, 3)).item(-7)


def test_a_number_is_searched_for_with_all_its_digits_and_compared_in_the_arrays_dtype(device):
    edges = st.asarray([0.7, 2.5, 2.0**24], st.float32, device=device)
    assert [st.searchsorted(edges, value).item() for value in (0.7, 2.5000001, 2**24 + 1)] == [1, 2, 3]
    assert edges[0] == 0.7 and st.isin(0.7, edges)


@pytest.mark.parametrize(
    "name", [each.name for each in pkgutil.walk_packages(st.__path__, "sateen.") if "._" not in each.name]
)
def test_completion_offers_nothing_that_a_public_module_only_imports(name):
    imported = {"annotations", "st", "math", "Any", "Array", "Basis"}
    assert not imported & set(dir(importlib.import_module(name)))


@pytest.mark.parametrize("module", [st.linalg, st.fft, st.random])
def test_each_name_of_a_module_has_a_docstring(module):
    assert all(getattr(module, name).__doc__ for name in dir(module))
