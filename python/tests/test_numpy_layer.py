"""`sateen.numpy` against NumPy: the same call on random operands gives the same result, or an error in both."""

import io
import json
import numbers
import runpy
import warnings
from fractions import Fraction
from pathlib import Path

import hypothesis.extra.numpy as hnp
import numpy
import pytest
from checks import split
from hypothesis import given, settings
from hypothesis import strategies as draws

import sateen as st
import sateen.numpy

#: `v` and `w` are vectors of one length, `m` a matrix with rows of that length, and `t` has three axes. `n` is `m`
#: with some NaNs, `z` is a complex vector, and `i` and `j` hold integers from 0 to 4. `k` is a small integer, and `x`
#: an axis of `m`.
CALLS = {
    "making": """
        array([["1", "2.5"]], float); asarray(["3"], int); array(["a"], int); finfo(float32).precision
        array(m, int, ndmin=3); array([v, w]); array([v[0], 1]); asarray(i, float); ascontiguousarray(m.T); copy(t)
        asfortranarray(m).strides[0]; atleast_1d(k); atleast_2d(v, m); atleast_3d(m); identity(3); eye(3, 4, k, int)
        tri(3, 4, k); diag(v, k); diag(m, k); diagflat(m); vander(v, 3); vander(i, increasing=True); ndarray((2, 0))
        arange(k, 7, 2); arange(stop=3.5); linspace(v[0], 2, 4, False); linspace(0, 1, 5, retstep=True); full((2,), k)
        linspace(v, w, 3, axis=1); linspace(0, 9, 4, dtype=int); logspace(0, k, 4); geomspace(-1, -100, 3); zeros(i[0])
        indices((2, 3)); indices((2, 3), sparse=True); fromfunction(lambda a, b: a * b, (2, 3)); mgrid[:2, 0:1:3j]
        ogrid[:2, :3]; mgrid[1:3:0.5]; r_[v, 0, 1:3]; r_[i, 0.5]; c_[v, w]; c_[m.T, v]; meshgrid(v, i); ix_(i, v > 0)
        meshgrid(v, i, w, sparse=True); fromiter(range(5), float, 3); frombuffer(b"abcd", uint16); m[s_[::2, 1:]]
        zeros_like(m, int); ones_like(i, shape=2); full_like(i, 2.5); float32(k) * v.astype(float32); uint8(i)
    """,
    "shaping": """
        shape(t); ndim(k); size(m, x); reshape(t, (-1, 1), "F"); ravel(m, "F"); transpose(t, (1, 2, 0))
        squeeze(m[None]); swapaxes(t, 0, 2); moveaxis(t, 0, -1); rollaxis(t, 2, 1); expand_dims(v, (0, 2))
        diagonal(t, k); tril(v); triu(m, k); concatenate((m, m), x); concatenate([v, i], dtype=float32)
        stack([v, i], -1); vstack((v, m)); hstack((v, k, i)); hstack((m, m)); dstack((v, w)); column_stack((v, m.T))
        block([[m, m], [v, w]]); append(m, v); append(m, [v], 0); insert(v, k, 9); insert(v, i, w); insert(m, 1, 5, x)
        insert(m, [0], [[1]], 1); delete(v, k); insert(m, 0, v, 0); delete(m, [0], x); delete(v, slice(None, None, 2))
        delete(v, w > 0); array_split(v, 3); split(m, [1], x); hsplit(m, 1); vsplit(m, [1]); dsplit(t, 1); flip(t, x)
        fliplr(m); flipud(m); rot90(t, k); roll(m, k, x); repeat(v, i); tile(m, 2); resize(v, (2, 5)); trim_zeros(i)
        pad(m, 1, "edge"); broadcast_to(v, m.shape)
    """,
    "ufuncs": """
        arctan2(v, w); power(abs(v), w); absolute(z); mod(v, 3); fmod(i - 2, -2); fmod(v, 1.5); fabs(i); rint(i); fix(v)
        reciprocal(i + 1); float_power(i, 2); fmax(n, v); fmin(v, n); heaviside(v, 0.5); logaddexp2(v, w)
        gcd(i * 6, j * 4); lcm(i, j); ldexp(v, i); frexp(v); modf(v); divmod(v, 2); spacing(v); bitwise_count(i - 2)
        deg2rad(i); degrees(v); angle(z, deg=True); real(z); imag(v); isreal(z); real_if_close(v + 0j); around(v, 1)
        clip(i, 1, None); sinc(v); nan_to_num(n / m); isposinf(n / m); isclose(n, m, equal_nan=True)
        isclose(i, j, atol=1); allclose(v, v + 1e-9); array_equal(n, n); array_equiv(v, m); add(v, w, m[0].copy())
        divide(v, i, out=zeros_like(v), where=i > 0); add(i, 1, dtype=float32)
        add(i, v, out=i.copy(), casting="unsafe"); add(i, v, out=i.copy()); negative(k); add.reduce(t, (0, 2))
        subtract.reduce(m, x); maximum.reduce(m, x, initial=1); bitwise_or.reduce(i); gcd.reduce(i)
        logaddexp.reduce(t, None); logical_xor.reduce(m > 0, x, keepdims=True); minimum.reduce(v[:0])
        hypot.reduce(v[:0]); add.accumulate(m, x); maximum.accumulate(m, x); subtract.accumulate(i)
        logical_or.accumulate(v > 0); multiply.outer(v, m); add.reduceat(v, [0, 0])
        add.reduceat(tile(m > 0, 30), arange(1, 29, 2), 1); maximum.reduceat(tile(v, 30), [0, 2, 4, 3] * 6)
        subtract.reduceat(tile(i, 30), arange(0, 30, 3)); at(add, v, i, w)
        at(subtract, v, i, 1); at(multiply, v, i, w); at(negative, v, i); at(maximum, m, (0, i), w)
    """,
    "statistics": """
        sum(m, x, float32); sum(i, initial=k, where=v > 0); prod(m, x, keepdims=True); max(t, (0, 1)); amin(n, x)
        ptp(m, x); min(v, where=w > 0, initial=9); any(m > 1, x); all(i, where=v > 0); argmax(m, x, keepdims=True)
        argmin(n); count_nonzero(m, x); cumsum(m); cumprod(i); mean(i); mean(m, x, where=v > 0); var(m, x, ddof=1)
        std(z); mean([v[0], 1]); nansum(n, x); nanprod(n); nanmean(n, x); nanvar(n, x); nanstd(n, ddof=1); nanmax(n, x)
        nanmin(n); nanargmax(n, x); nanargmin(n); nancumsum(n); nancumprod(n, x); nanmedian(n); nanmedian(n, x)
        nanpercentile(n, [10, 60], x); nanquantile(n, 0.3, keepdims=True); median(t, x); percentile(m, 30)
        quantile(v, [0.1, 0.5], method="lower"); average(m, x); average(m, 1, i + 1, True); average(v, weights=j)
        cov(m); cov(v, w, bias=True); cov(m, rowvar=False); cov(z, fweights=i + 1, aweights=j + 1)
        corrcoef(v + arange(len(v)) * 9, arange(len(v)) ** 2); bincount(i, v); histogram(m, 4, (-3, 3))
        histogram2d(v, w, [2, 3]); histogramdd(m.T[:, :2], 2, density=True); digitize(v, [-1, 0, 2])
        digitize(v, [2, 0], right=True)
    """,
    "searching": """
        where(m > 0); where(i, v, 0); nonzero(i); argwhere(t > 0); flatnonzero(m); select([v > 1, v < 0], [i, w], k)
        searchsorted(sort(v), w, "right"); sort(m, x); argsort(m, x, kind="stable"); lexsort((v, i)); partition(v, k)[k]
        v[argpartition(v, k)[k]]; unique(n); unique(i, True, True, True); unique(m > 0, True, True, True, axis=x)
        isin(m, i); unique(n, return_counts=True); union1d(i, v); intersect1d(i, j, return_indices=True)
        setdiff1d(i, j); setxor1d(i, j); take(m, i, 1, mode="wrap"); take_along_axis(m, argsort(m, x), x)
        compress(v > 0, m, 1); extract(m > 0, m); choose(i % 2, [v, w]); unravel_index(i, (2, 3))
        unravel_index(m.argmax(), m.shape); ravel_multi_index((i, j), (5, 5)); triu_indices(3, k, 4); tril_indices(3, k)
        triu_indices_from(m); diag_indices(2); list(ndindex(2, 2)); list(ndenumerate(m)); apply_along_axis(cumsum, x, t)
        apply_along_axis(sum, 0, m); vectorize(lambda a, b: a if b else 0.5)(v, i); piecewise(v, [v < 0], [abs, 2])
        changed(put, v, [0], 9); changed(fill_diagonal, m, [1, 2]); changed(copyto, m, v); changed(putmask, m, m > 0, w)
        changed(place, v, v > 0, []); changed(putmask, v, v > 0, []); changed(put, v, [0], []); changed(put, v, [], 1)
        changed(fill_diagonal, m, []); changed(place, m, [1], 1); delete(v, None); delete(m, ...); delete(v, [])
        delete(m, [True]); polysub(v, uint8(i)); polysub(i, int8([-128])); dot(7, int8(i * 30)); dot(float32(v), 0.1)
        changed(place, v, v > 0, [1, 2]); changed(put_along_axis, m, argmax(m, 1)[:, None], 9, 1)
    """,
    "products": """
        dot(v, w); dot(m, v); dot(k, v); dot(t, t.mT); vdot(z, z); inner(m, m); outer(m, i); kron(m, v); matvec(m, v)
        cross(resize(v, 3), resize(m, (2, 3))); cross(resize(v, 3), [1, 2, 3]); trace(t, k); tensordot(m, m)
        vecmat(z, m.T); einsum("ij,j", m, v); matmul(m, m.T); linalg.norm(v); linalg.norm(m, axis=x); linalg.norm(m, 1)
        linalg.norm(z, inf); linalg.solve(square, w); linalg.inv(square); linalg.det(square); linalg.slogdet(square)
        linalg.cholesky(square); linalg.eigvalsh(square); sort(linalg.eigvals(square + diag(arange(len(v)))) + 0j)
        linalg.svd(m, compute_uv=False); linalg.lstsq(vstack([square, m]), r_[v, m[:, 0]]); linalg.pinv(square)
        linalg.matrix_rank(m, 1e-6); linalg.inv(t[0, 0]); linalg.matrix_power(square, k)
        linalg.multi_dot([v, square, m.T]); fft.ifft(z); fft.rfft(m, 6, 0); fft.fftfreq(4, 0.5)
    """,
    "signals": """
        diff(m, 1, x, prepend=0); ediff1d(m, 1); gradient(m); gradient(v, 0.5, edge_order=2); gradient(v, cumsum(i + 1))
        gradient(m, cumsum(i + 1), axis=1, edge_order=2); trapezoid(m, axis=x); trapezoid(v, w); unwrap(v * 3)
        unwrap(i, period=3); interp(v, [0, 1], [2, 5]); convolve(v, i, "same"); correlate(z, w[:2], "full")
        correlate(v[:2], w, "same"); i0(v); hanning(k + 2); hamming(5); blackman(4); bartlett(5); kaiser(5, 3.0)
        polyval(v, m); polyder(v); polyint(v, 1, 2); polyadd(v, [1]); polymul([1, 2], r_[1, w]); polydiv(v, [2, 1])
        poly(v); sort(roots([1, -3, 2, 0])); poly1d(v)(w); polyfit(arange(9), resize(v, 9), 2, cov=True)
        (poly1d(r_[1, v]) ** 2 - 1).deriv().c; lib.stride_tricks.sliding_window_view(m, 2, 1)
        lib.stride_tricks.as_strided(v.copy(), (2, len(v)), (0, 8))
    """,
    "anything": """
        ndim("ab"); ndim(None); shape(["a", "b"]); size([[None, 1]], 1); ndim({1: 2}); shape([["a"], "b"]); size(abs)
        eye(2, 3, order="F").strides; emath.sqrt(v); emath.sqrt(i); emath.sqrt(k); emath.log(v - 0.1)
        emath.power(v, 0.5)
        emath.arcsin(v); emath.arccos(v); emath.arctanh(v + 0.1); emath.logn(2, v - 0.1); emath.power(i + 1, -1)
        broadcast(m, v).shape; list(broadcast(m, k)); list(nditer(m.T)); list(nditer([m, v]))
        list(nditer(t, order="F"))
        visited(t.transpose(1, 2, 0)[::-1], "c_index"); visited(m, "f_index"); visited(m[0, 0, ...], "c_index")
    """,
    "arguments": """
        changed(lambda a: einsum("ii->i", a).fill(0), square)
        changed(lambda a: einsum("...ii -> ...i", a).fill(7), stack([square] * 2)); einsum("ii->i", m)
        einsum("ijk->kij", t); einsum("i...->...i", t); einsum("ij->i", m); einsum("...i->i", m)
        einsum(m, [0, 1], v, [1]); einsum(t, [..., 30], [30, ...])
        pad(m, (1, 2), "linear_ramp", end_values=(5, -1)); pad(i, 3, "linear_ramp"); pad(m, 2, "mean")
        pad(i, (0, 2), "median"); pad(t, 1, "maximum", stat_length=2); pad(m, ((1, 0), (2, 1)), "minimum")
        pad(v, 1, "empty").shape
        histogram(t, "auto"); histogram(i, "auto"); histogram(t, "fd", (-1, 2)); histogram(v, "sturges")
        histogram(m, "sqrt"); histogram_bin_edges(t, "scott"); histogram(m, "rice"); histogram(v[:0], "auto")
        vectorize(dot, signature="(n),(n)->()")(m, v)
        vectorize(lambda a, b: (a * b, b), signature="(m,n),()->(m,n),()")(t, i[:, None])
        vectorize(lambda f, a: f(a), cache=True)(abs, v); vectorize(dot, signature="(n),(n)->()")(k, v)
        array([1, None], float); array([Fraction(1, 2), 1], float); array([1j], float); mgrid[0 : 1 : (i[0] + 2) * 1j]
        frombuffer(b"abcdefgh", ">u2").tolist(); frombuffer(z.tobytes(), complex); fromstring("1, 2.5 ,3", sep=",")
        fromstring("1\\n2 3", int, 2, sep=" ")
        packbits(t > 0); packbits(i, bitorder="little"); packbits(m > 0, x); unpackbits(uint8(i * 50))
        unpackbits(uint8(abs(m) * 80), x, k * 3 + 1, "little"); fft.rfftfreq(n=5, d=0.5)
        array_equal({1}, {1}); array_equal(["a", None], ("a", None)); array_equal(v, None)
        array_equal([[1], [1, 2]], v); issubclass(v.dtype.type, floating); issubclass(int8, floating)
        issubclass(float, floating); issubdtype(str, number); issubclass(integer, number)
    """,
    "dtypes": """
        diff(uint8(i), prepend=0); diff(v > 0, append=0); diff(float32(v), prepend=0.1); ediff1d(i, nan)
        ediff1d(i, j, 2); hanning(uint8(i[0])); kaiser(uint8(i[0]), float32(2)); bartlett(4.0); vander(v, uint8(i[0]))
        correlate(v[:2] > 0, z, "full"); vecmat(v > 0, m.T > 0); choose(i % 2, [1, uint8(j)]); choose(v, [1, 2])
        choose(i % 2, [0.5, float32(v)]); geomspace(-1, 1, 3, dtype=complex); logspace(0, 1, 3, base=i + 1, axis=x)
        unpackbits(uint8(i), count=uint8(j[0])); insert(v, uint64(i[0] > 2), 9); insert(tile(v, 200), int8([-1]), 9)
        histogramdd(int8(m.T * 30), [int8([-100, 100])] * len(m), density=True)[0].sum().round(); diag(v, int8(k))
        ravel_multi_index((v, w), (9, 9), "clip"); ravel_multi_index((i, j), (2**62, 5)); divide.reduce(m, None)
        fmax(tile(n, 1024), 0); frexp(tile(v, 1024)); ldexp(tile(v, (1024, 1)), i); modf(tile(i, 1024))
    """,
    "edges": """
        histogram(n); histogram(r_[v, inf], "auto"); histogram(n, 2, (0, 1)); cov(m, aweights=i - 1 + 0.1)
        pad(v, (3, 14), "reflect", reflect_type="odd"); pad(m, (7, 2), "symmetric", reflect_type="odd")
        pad(v, k, "mean"); pad(v[:0], 1, "maximum"); pad(m[:0], ((0, 0), (1, 1)), "maximum"); trim_zeros(i, "front")
        trim_zeros(m * (m > 1)); trim_zeros(m * (m > 1), "b", x); changed(fill_diagonal, tile(m, (9, 1)), v, True)
        add.reduceat(m, int64([]), x); diag_indices_from(m); vsplit(v, 1); size(t, (0, 2)); isin(i, j, kind="sort")
        asarray(m.T, order="c"); linalg.eigvalsh(square, "u"); m.dot(v, zeros(len(m), int))
        concatenate([v, w], out=empty((1, 2 * len(v)))[0]); matvec(m, v, empty(len(m)))
        searchsorted(v, w, sorter=argsort(v)[1:]); polynomial.legendre.legfit(arange(9), resize(v, 9), [3, 1])
    """,
    "methods": """
        m.flat[k]; m.flat[::2]; list(m.T.flat); changed(lambda a: a.flat.__setitem__(i, [1, 2]), m); m.flatten("F")
        m.max(x, initial=0.5); m[:0].min(initial=k); m.sum(where=m > 0, dtype=float32); m.mean(x, keepdims=1)
        (m > 0).all(0, where=v > 0); m.argmax(initial=1); round(i[0]); round(i[0] * 7, -1); round(v[0]); next(t.flat)
        changed(lambda a: a.flat.__setitem__(i, []), m); list(t[::-1].flat); list(v[0].flat); list(m[:0].flat)
        m.trace(); changed(lambda a: a.sort(0), m); m.argsort(x, kind="stable"); m.copy("F").flags.f_contiguous
        m.T.flags["C_CONTIGUOUS"]; m.dot(v); m.compress(v > 0, 1); v.copy().view(int64); z.copy().view(float)
        m.reshape(-1, 1, order="F"); v.astype(int); isinstance(v[0], floating); isinstance(i[0], float64)
        isinstance(v[0], ndarray); type(v) == ndarray; isscalar(v.sum()); issubdtype(i.dtype, integer)
        can_cast(float, float32, "same_kind"); promote_types("u1", "i1").name; iscomplexobj(z)
        f"{v[0]} {v[0]:.2f} {i[0]:3d} {m} {z[0]}"; "%d %.1f" % (i[0], v[0]); array2string(m / 7, 30, 2, separator=", ")
        shown(m / 3e4, precision=5, suppress=True); shown(t, threshold=4, edgeitems=1); binary_repr(k, 4)
        iterable(v[0])
    """,
}


def at(ufunc, a, *arguments):
    return changed(ufunc.at, a, *arguments)


def changed(function, a, *arguments):
    a = a.copy()
    function(a, *arguments)
    return a


@draws.composite
def operands(draw):
    rows, length = draw(draws.integers(1, 4)), draw(draws.integers(1, 6))
    # Quarters add up exactly, so ties and zeros are the same in both libraries.
    v, w, m, t = (
        draw(hnp.arrays(int, shape, elements=draws.integers(-12, 12), fill=draws.nothing())) / 4
        for shape in (length, length, (rows, length), (2, rows, 3))
    )
    i, j = (draw(hnp.arrays(int, length, elements=draws.integers(0, 4), fill=draws.nothing())) for _ in range(2))
    arrays = {"v": v, "w": w, "m": m, "t": t, "i": i, "j": j, "z": v + 1j * w, "square": m.T @ m + numpy.eye(length)}
    return arrays | {"n": numpy.where(m * 4 % 3 == 1, numpy.nan, m)}, {
        "k": draw(draws.integers(-2, 3)),
        "x": draw(draws.integers(-2, 1)),
    }


def evaluate(call, module, names):
    def shown(a, **options):
        with module.printoptions(**options):
            return str(a)

    def visited(a, flag):
        with module.nditer(a, ["multi_index", flag]) as steps:
            return [(steps.multi_index, steps.index, each + steps[0]) for each in steps]

    public = {name: getattr(module, name) for name in dir(sateen.numpy) if not name.startswith("_")}
    try:
        return eval(
            call,
            public | names | {"at": at, "changed": changed, "shown": shown, "visited": visited, "Fraction": Fraction},
        )
    except (ValueError, TypeError, IndexError, ZeroDivisionError) as error:
        return error


def assert_alike(got, expected):
    if isinstance(expected, Exception):
        assert isinstance(got, Exception), f"no error like {expected!r}"
    elif isinstance(expected, list | tuple):
        assert isinstance(got, list | tuple) and len(got) == len(expected), got
        for pair in zip(got, expected, strict=True):
            assert_alike(*pair)
    elif isinstance(expected, numpy.ndarray | numpy.generic):
        assert isinstance(got, st.Array | bool | float), repr(got)
        tolerance = 1e-5 if expected.dtype == "f4" else 1e-9
        numpy.testing.assert_allclose(numpy.asarray(got), expected, tolerance, tolerance, strict=True)
    else:
        assert got == expected


@pytest.mark.parametrize("group", CALLS)
@settings(max_examples=settings().max_examples // 10)
@given(given=operands())
def test_each_call_gives_what_numpys_does(group, given):
    arrays, numbers = given
    ours, faults = {name: st.asarray(each, copy=True) for name, each in arrays.items()}, []
    for call in split(CALLS[group]):
        with warnings.catch_warnings(action="ignore"):
            expected = evaluate(call, numpy, arrays | numbers)
        try:
            assert_alike(evaluate(call, sateen.numpy, ours | numbers), expected)
        except AssertionError as fault:
            faults.append(f"{call}: {fault}")
    assert not faults, "\n".join(faults)
    assert all(numpy.array_equal(ours[name], each, equal_nan=True) for name, each in arrays.items())


# Roots are made complex, since NumPy 2.5 gives real ones that dtype too.
SERIES = """
    val(x, c); val(0.5, [3]); val(x, [c, c]); vander(x, 3); fit(x, np.exp(x), 3, w=x + 2); fit(x, np.c_[x, x * x], 2)
    fit(x, np.exp(x), 2, full=True); roots(c) + 0j; roots([2, 0]); fromroots([1, 2, 0.5])
    add(c, [1]); sub(c, c); mul(c, c[:3])
    mul(c, 2j); der(c); der(c, 2, 3); der(c, 9); der([c, c], axis=1); int(c); int(c, 2, [1], 0.5, 2)
    int([c, c], axis=1); der(c * 3, 2); int(c * 3, 2); mul(c * 3, c); mul([2], [3]); der([5]); int([5])
    p(x); p.deriv()(x); p.integ(2, 1).coef; p.integ(lbnd=1).coef; p.roots() + 0j; p.convert().coef; p(p).coef
    p.convert(kind=np.polynomial.Polynomial).coef; (1 - x[0] * p**2 / 3 + p).coef; p.degree(); p == p.copy(); list(p)
    P.fit(x, np.exp(x), 3).coef; P.fit(x, np.exp(x), 3, []).coef; P.basis(3)(x); P.fromroots([1, 2], [0, 3]).coef
    p.linspace(3)
"""


@pytest.mark.parametrize(
    "names",
    split("""
        polynomial Polynomial poly; chebyshev Chebyshev cheb; legendre Legendre leg; hermite Hermite herm
        hermite_e HermiteE herme; laguerre Laguerre lag
    """),
)
def test_series_in_each_basis_are_numpys(names):
    basis, kind, prefix = names.split()

    def results(np):
        module, c = getattr(np.polynomial, basis), [1, -2, 0.5, 3]
        known = {name.removeprefix(prefix): each for name, each in vars(module).items() if name.startswith(prefix)}
        known |= {"np": np, "c": c, "x": np.linspace(-1, 2, 7), "P": getattr(np.polynomial, kind)}
        known["p"] = known["P"](c, [0, 3])
        return [eval(call, known) for call in split(SERIES + ("" if prefix == "poly" else "gauss(1); gauss(5)"))]

    assert_alike(results(sateen.numpy), results(numpy))
    series = getattr(sateen.numpy.polynomial, kind).fromroots([1, 2, 0.5])
    roots = getattr(getattr(sateen.numpy.polynomial, basis), prefix + "roots")
    assert series.roots().dtype == roots(series.coef).dtype == st.float64


@pytest.mark.parametrize("rule", ["legendre.leggauss(80)", "hermite.hermgauss(100)", "laguerre.laggauss(60)"])
def test_the_least_weights_of_a_quadrature_keep_their_digits(rule):
    got, expected = (eval(rule, vars(np.polynomial).copy()) for np in (sateen.numpy, numpy))
    numpy.testing.assert_allclose(numpy.asarray(got), expected, 1e-10)


def test_an_iterator_writes_to_its_operand():
    np, x = sateen.numpy, st.arange(4.0).reshape(2, 2)
    for each in np.nditer(x, op_flags=["readwrite"]):
        each *= 2
    steps = np.nditer(x, flags=["multi_index"], op_flags=["readwrite"])
    while not steps.finished:
        steps[0] += steps.multi_index[0]
        steps.iternext()
    assert x.tolist() == [[0, 2], [5, 7]]


@pytest.mark.parametrize(
    "call",
    split("""
        assert_equal({"a": [v, "b"]}, {"a": [v, "b"]}); assert_equal({"a": v}, {"b": v}); assert_equal([v, 1], [v, 2])
        assert_equal(None, None); assert_equal("a", "b"); assert_equal([v], [v, v])
        assert_equal(v * 0, 0, verbose=False)
        assert_array_equal(v, [1, 2], strict=True); assert_allclose(v * 0, 0.0, strict=True); assert_(v[0]); assert_(0)
        assert_approx_equal(1234.5, 1234.9, 4); assert_approx_equal(1234.5, 1234.9, 5); assert_approx_equal(0, 0)
        assert_raises(IndexError, v.take, 5); assert_raises(IndexError, v.take, 0); assert_array_less(v, v)
    """),
)
def test_an_assertion_holds_where_numpys_does(call):
    def holds(np):
        try:
            eval(f"np.testing.{call}", {"np": np, "v": np.array([1.0, 2.0])})
        except AssertionError:
            return False
        return True

    assert holds(sateen.numpy) == holds(numpy)


def test_real_eigenvalues_are_real_as_before_numpy_2_5():
    linalg = sateen.numpy.linalg
    assert linalg.eigvals([[2, 1], [0, 3]]).dtype == linalg.eig([[2, 1], [0, 3]]).eigenvectors.dtype == st.float64
    assert linalg.eigvals([[0, -1], [1, 0]]).dtype == st.complex128


def test_every_name_is_numpys_too():
    for module in ("", ".linalg", ".fft", ".random", ".testing", ".polynomial", ".emath"):
        ours, theirs = (eval(f"{name}{module}") for name in ("sateen.numpy", "numpy"))
        names = getattr(ours, "__all__", [name for name in dir(ours) if not name.startswith("_")])
        assert [name for name in names if not hasattr(theirs, name)] == []


def test_a_missing_name_says_what_to_use():
    with pytest.raises(AttributeError, match="no 'matrix': use arrays with two axes"):
        _ = sateen.numpy.matrix
    with pytest.raises(AttributeError, match=r"call numpy\.linalg\.tensorinv"):
        _ = sateen.numpy.linalg.tensorinv
    with pytest.raises(AttributeError, match=r"use sateen\.numpy\.hstack"):
        _ = st.hstack
    with pytest.raises(TypeError, match="floating-point exceptions"), sateen.numpy.errstate(divide="raise"):
        pass


@pytest.mark.parametrize("dtype", "?bLfdFD")
@pytest.mark.parametrize("header", ["import {} as np", "from {} import *; import sys; np = sys.modules['{}']"])
def test_a_script_finds_a_computed_number_to_be_what_numpys_scalar_is(dtype, header):
    def answers(module):
        names = {
            "classes": [bool, int, float, complex, numbers.Integral, numbers.Real, numbers.Complex, numbers.Number]
        }
        exec(header.format(module, module), names)
        exec(f"x = np.ones(2, {dtype!r}); classes += [np.ndarray, np.floating]", names)
        return eval("[[isinstance(v, each) for each in classes] for v in (x[0], x.sum(), x, x[0, ...])]", names)

    assert answers("sateen.numpy") == answers("numpy")


def test_other_code_finds_a_computed_number_to_be_an_array():
    names = {"json": json, "st": st}
    exec("import sateen.numpy as np; x = np.ones(2).sum(); text = json.dumps([x], indent=0, default=float)", names)
    assert eval("isinstance(x, st.Array) and isinstance(x, float)", names)
    assert names["text"] == "[\n2.0\n]"
    assert not isinstance(names["x"], numbers.Number)
    assert names["x"].__class__ is st.Array


def test_setting_the_shape_reshapes_that_array_and_no_other(device):
    x = st.arange(6.0, device=device)
    alias, view = x, x[...]
    for shape in [(2, -1), 6, (3, 2), [2, 3]]:
        x.shape = shape
    x[1] = 0
    assert (alias.tolist(), view.tolist()) == ([[0, 1, 2], [0, 0, 0]], [0, 1, 2, 0, 0, 0])
    for array, shape in [(x, 5), (x.T, 6)]:
        with pytest.raises(ValueError, match="reshape"):
            array.shape = shape
    assert x.shape == (2, 3)

    def loss(x):
        y = x * x
        y.shape = 6
        return y[2]

    assert st.fuse(st.grad(loss))(x).tolist() == [[0, 0, 4], [0, 0, 0]]


def test_files_go_both_ways(tmp_path):
    np, table = sateen.numpy, numpy.array([[1.5, -2], [3, 4e20]])
    np.save(tmp_path / "a", table)
    np.savez(tmp_path / "b", table, named=[1, 2])
    with np.load(tmp_path / "b.npz") as archive:
        assert sorted(archive.files) == ["arr_0", "named"]
        read = [numpy.load(tmp_path / "a.npy"), archive["arr_0"]]
    assert all(numpy.array_equal(each, table) for each in read)


def test_open_files_hold_one_array_after_another():
    np, file, table = sateen.numpy, io.BytesIO(), numpy.arange(6.0).reshape(2, 3)
    numpy.save(file, table.T)
    np.save(file, 7)
    np.savez(file, a=[1j])
    for reader in (np, numpy):
        file.seek(0)
        assert [reader.load(file).tolist() for _ in range(2)] == [table.T.tolist(), 7]
        assert reader.load(file)["a"].tolist() == [1j]
    with pytest.raises(EOFError):
        np.load(io.BytesIO())


def test_raw_files_are_read_from_where_they_stand(tmp_path):
    np = sateen.numpy
    numpy.arange(5, dtype=">i4").tofile(tmp_path / "raw")
    with open(tmp_path / "raw", "rb") as raw:
        assert [np.fromfile(raw, ">i4", 2, offset=4).tolist(), np.fromfile(raw, ">i4").tolist()] == [[1, 2], [3, 4]]


def test_classes_are_known_where_programs_look_for_them():
    np = sateen.numpy
    assert type(numpy.ones(1)) == np.ndarray != list  # noqa: E721
    assert np.random.rand.__self__ is np.random.mtrand._rand and np.random.mtrand.RandomState is np.random.RandomState


def test_annotations_can_be_evaluated():
    np = sateen.numpy
    assert np.ndarray[tuple[int], np.dtype[np.float64]] is np.ndarray and np.floating[object] is np.floating
    assert set((np.float64 | None).__args__) == {np.float64, type(None)} and (int | np.int8)


@pytest.mark.parametrize(
    "call",
    split("""
        changed(copyto, v, 3, "same_kind", [True, False]); changed(putmask, v, [0, 1], 7); changed(place, v, v > 1, 0)
        changed(put, v, [0], [5]); changed(fill_diagonal, tile(v, (4, 1)), 0, True); logspace(1, 2, 3, base=v[1])
        polydiv([1, 2, 3], v); polyadd([1], v); polymul([1, 1], v); polyval([1, 2], v); extract([0, 1], v)
        polynomial.legendre.legsub(v, [1]); take([5, 6], argsort(v)); take_along_axis(v, argsort(v), 0)
        linalg.solve([[2, 0], [0, 4]], v); matvec([[1, 2]], v); vecmat(v, [[1], [2]]); setxor1d([1, 5], v)
        select([[True, False]], [v]); diff(v, prepend=0); choose([0, 1], [v, 3]); setdiff1d([1, 5], v)
        fmax([v[0], v[1]], 1.5)
    """),
)
def test_lists_and_numbers_go_to_the_device_of_the_array(device, call):
    got = evaluate(call, sateen.numpy, {"v": st.asarray([1.0, 2.0], device=device)})
    assert all(each.device == st.Device(device) for each in (got if type(got) is tuple else [got]))
    assert_alike(st.tree_map(lambda a: a.to_device("cpu"), got), evaluate(call, numpy, {"v": numpy.array([1.0, 2.0])}))


@pytest.mark.parametrize("kth", [0, 5, [2, 9], -1, -8, [-3, -6], [1, -1], 200])
@pytest.mark.parametrize(("shape", "axis"), [((40_000,), 0), ((600, 3, 20), 0), ((60, 600), -1), ((60, 600), None)])
def test_a_partition_of_long_rows_parts_them_at_each_rank(device, shape, axis, kth):
    values = numpy.random.default_rng(0).integers(0, 300, shape).astype(float)
    values[values == 7] = numpy.nan
    x, np = st.asarray(values, device=device), sateen.numpy
    parted, order = (numpy.asarray(each(x, kth, axis)) for each in (np.partition, np.argpartition))
    numpy.testing.assert_array_equal(parted, numpy.take_along_axis(values, order, axis))
    order, parted = (numpy.moveaxis(each, axis or 0, -1) for each in (order, parted))
    assert (numpy.sort(order) == numpy.arange(order.shape[-1])).all()
    parted = numpy.nan_to_num(parted, nan=300)
    for rank in numpy.atleast_1d(kth):
        assert (parted[..., :rank] <= parted[..., rank, None]).all()
        assert (parted[..., rank:] >= parted[..., rank, None]).all()


def test_the_layer_fuses_and_has_gradients(device):
    np, x = sateen.numpy, st.linspace(0, 1, 5, device=device)

    def f(x):
        return np.trapezoid(np.power(np.hstack([x, np.deg2rad(x)]), 2))

    assert st.fuse(f)(x).digest() == f(x).digest()
    np.testing.assert_allclose(st.grad(f)(x)[1:-1], 2 * x[1:-1] * (1 + (np.pi / 180) ** 2))


PROGRAMS = runpy.run_path(str(Path(__file__).parents[2] / "benches/numpy-programs/programs.py"))


@pytest.mark.parametrize("name", ["alignment", "hidden_markov", "routing", "mandelbrot", "survey"])
def test_a_numpy_script_gives_its_answers_with_only_the_import_changed(name):
    PROGRAMS["check"](next(script for script in PROGRAMS["SCRIPTS"] if script.stem == name))
