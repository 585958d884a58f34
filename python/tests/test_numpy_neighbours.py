"""What Sateen has no dtype for is refused or left to NumPy, and NumPy's neighbours take Sateen's arrays."""

import numpy as np
import pytest
from checks import split
from scipy import sparse

import sateen as st

MASKED = np.ma.array([1.0, -999.0], mask=[False, True])
DAYS = np.array(["2020-01-01", "2020-03-01"], "M8[D]")
SECOND = np.timedelta64(1, "s")
MATRIX = sparse.csr_array([[0.0, 2.0], [3.0, 0.0]])


class Wrapper:
    def __array__(self, dtype=None, copy=None):
        return MASKED


@pytest.mark.parametrize(
    "value", ["MASKED", "np.ma.masked", "Wrapper()", "DAYS", "DAYS[0]", "SECOND", "np.bytes_(b'ab')", "np.str_('a')"]
)
@pytest.mark.parametrize(
    "use", split("st.asarray(v); st.asarray([v, v]); st.sum(v); st.add(x, v); x.fill(v); x.__iadd__(v); st.full(2, v)")
)
def test_masks_times_and_text_are_never_read_as_numbers(value, use):
    x = st.ones(2)
    with pytest.raises(TypeError, match=r"no masks|no dtype holds"):
        eval(use, {"st": st, "x": x, "v": eval(value)})
    assert x.tolist() == [1, 1]


@pytest.mark.parametrize(
    "call",
    split("""
        x + MASKED; MASKED - x; x < MASKED; divmod(x, MASKED)[1]; x * np.ma.masked; x * SECOND; SECOND * x
        DAYS + x; x + DAYS; x + np.longdouble(1); x == np.array(["a", "b"]); x ** np.array([1, 2], object)
        np.longdouble(2) in x; m * np.ones((2, 2)).view(np.matrix); MATRIX @ x; x @ MATRIX; m @ MATRIX; MATRIX.dot(x)
        m + MATRIX; MATRIX - m; (MATRIX / x[1]).toarray(); np.where(x > 1, "a", "b"); np.where(x > 1, None, x)
        np.equal(x, None); np.add(x, np.longdouble(1)); np.concatenate([x, ["a"]]); np.broadcast_arrays(x, None)[0]
        np.take(x, [True, False]); np.max(x * 1j); np.empty_like(x, object)
        np.result_type(x, "U1").kind; np.mean(x, dtype=int)
    """),
)
def test_numpy_computes_what_sateen_cannot(device, call):
    values = {"x": np.array([1, 2]), "m": np.array([[1.0, 2.0], [3.0, 4.0]])}
    got = eval(call, globals(), {name: st.asarray(value, device=device) for name, value in values.items()})
    assert repr(got) == repr(eval(call, globals(), values))


def test_a_mask_is_not_dropped_on_the_way_through_dlpack():
    with pytest.raises(TypeError, match="no masks"):
        st.from_dlpack(MASKED)


def test_a_ufuncs_dtype_casts_no_operand_to_a_lower_kind():
    x = st.asarray([1.5, 2.5])
    for a, b in ((x, x), (x > 0, 0.5), (x > 0, [0.5, 1])):
        with pytest.raises(TypeError, match="same_kind"):
            np.add(a, b, dtype="i4")
    assert isinstance(np.add(x > 0, 2, dtype="u1"), st.Array)


def test_numpy_gives_back_each_destination_and_takes_our_mask():
    x, whole = st.asarray([1.5, 2.25]), st.zeros(2)
    fraction, given = np.modf(x, out=(None, whole))
    assert given is whole and (fraction.tolist(), whole.tolist()) == ([0.5, 0.25], [1, 2])
    assert np.negative(x, out=whole, where=x > 2).tolist() == [1, -2.25]


def test_a_class_that_declines_ufuncs_is_given_our_array():
    class Declining(Wrapper):
        __array_ufunc__ = None

        def __radd__(self, other):
            return other

    x = st.ones(2)
    assert x + Declining() is x


def test_pandas_keeps_its_labels_and_its_missing_values():
    pd = pytest.importorskip("pandas")
    a, series = np.array([1, 2]), pd.Series([5, None], ["p", "q"], "Int64")
    x = st.asarray(a)
    pd.testing.assert_series_equal(x - series, a - series)
    pd.testing.assert_series_equal(series * x, series * a)
    pd.testing.assert_frame_equal(pd.DataFrame({"x": x}), pd.DataFrame({"x": a}))
    assert np.array_equal(x * pd.Timedelta("1s"), a * SECOND)


@pytest.mark.parametrize("call", ["bar(st.arange(3), m.mean(0))", "boxplot(m)", "hist(m)"])
def test_matplotlib_draws_what_it_draws_of_numpys_arrays(device, call):
    figure = pytest.importorskip("matplotlib.figure")

    def drawn(m):
        axes = figure.Figure().subplots()
        eval(f"axes.{call}", {"axes": axes, "m": m, "st": st})
        return [shape.get_xydata().tolist() for shape in axes.lines], [bar.get_bbox().bounds for bar in axes.patches]

    a = np.array([[1.0, 2.0, 4.0], [3.0, 8.0, 5.0]])
    assert drawn(st.asarray(a, device=device)) == drawn(a)
