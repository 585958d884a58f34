"""Linear algebra, tested as LAPACK is: by residuals and orthogonality on hard matrices."""

import numpy as np
import pytest
from checks import counting, same

import sateen as st
from sateen import linalg

DTYPES = ["float32", "float64", "complex64", "complex128"]
# On both sides of each change of method.
SIDES = [1, 2, 3, 4, 8, 9, 25, 50, 101]
SHAPES = [(1, 1), (3, 2), (3, 3), (3, 4), (2, 5), (6, 5), (1, 20), (20, 1), (9, 9), (40, 17), (17, 40), (70, 70)]
SHAPES += [(300, 99), (99, 200)]


def draw(shape, dtype="float64", seed=0):
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)


def adjoint(a):
    return a.mT.conj()


def hard(m, n, dtype, hermitian=False):
    """Give a batch of matrices that are hard to decompose, and the power of two that each is scaled by."""
    info, k, wide = np.finfo(dtype), min(m, n), "complex128" if "complex" in dtype else "float64"
    u, v = (np.linalg.qr(draw((side, k), wide, seed)).Q for side, seed in ((m, 1), (n, 1 if hermitian else 2)))
    steps, plain = np.linspace(0, 1, k), draw((m, n), wide)
    spectra = [
        info.eps**steps,
        1 + steps * info.eps,
        steps == 0,
        steps < 0.5,
        (-1) ** np.arange(k),
        np.round(3 * steps),
    ]
    grades = [info.eps ** np.linspace(0, 2, side) for side in (m, n)]
    wilkinson = np.eye(m, n) * abs(np.arange(n) - n // 2) + np.eye(m, n, 1) + np.eye(m, n, -1)
    matrices = [
        np.zeros((m, n)),
        np.ones((m, n)),
        np.eye(m, n),
        np.eye(m, n, 1),
        wilkinson,
        np.roll(np.eye(m, n), 1, 0),
    ]
    matrices += [(u * spectrum) @ adjoint(v) for spectrum in spectra]
    matrices += [plain * np.outer(*grades), plain * np.outer(*grades)[::-1, ::-1], plain, plain, plain]
    scales = np.ones((len(matrices), 1, 1))
    scales[-2:, 0, 0] = 2.0 ** (info.maxexp - 12), 2.0 ** (info.minexp + info.nmant)
    a = np.stack(matrices)
    return ((a + adjoint(a)) / 2 * scales if hermitian else a * scales).astype(dtype), scales


def on(device, *arrays):
    return [st.asarray(a, device=device) for a in arrays]


def widened(*arrays):
    return [np.asarray(a) * np.float64(1) for a in arrays]


def small(error, beside, dtype):
    """Assert that each matrix of `error` is within LAPACK's threshold of 30 × size × epsilon, beside a norm."""
    ratios = np.linalg.norm(error, 1, (-2, -1)) / (max(error.shape[-2:]) * np.finfo(dtype).eps)
    assert np.all(ratios <= 30 * beside), ratios / beside


def reproduces(product, a, scales):
    small(product - a / scales, np.linalg.norm(a / scales, 1, (-2, -1)), a.dtype)


def orthonormal(columns, dtype):
    small(adjoint(columns) @ columns - np.eye(columns.shape[-1]), columns.shape[-2] / columns.shape[-1], dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_qr_svd_and_lu_reproduce_hard_matrices(device, dtype):
    for (m, n), complete in zip(SHAPES, [False, True] * len(SHAPES), strict=False):
        (a, scales), k = hard(m, n, dtype), min(m, n)
        (x,) = on(device, a)
        q, r = widened(*linalg.qr(x, "complete" if complete else "reduced"))
        assert q.shape[1:] == (m, m if complete else k) and np.all(np.tril(r, -1) == 0)
        reproduces(q @ (r / scales), a, scales)
        orthonormal(q, dtype)

        parts = linalg.svd(x, full_matrices=complete)
        same(linalg.svdvals(x), parts.S)
        u, s, vh = widened(*parts)
        assert np.all(s >= 0) and np.all(np.diff(s) <= 0) and vh.shape[1] == (n if complete else k)
        reproduces(u[..., :k] * (s[:, None] / scales) @ vh[:, :k], a, scales)
        orthonormal(u, dtype)
        orthonormal(adjoint(vh), dtype)

        p, lower, upper = widened(*linalg.lu(x))
        assert np.all(np.triu(lower) == np.eye(m, k)) and np.all(np.tril(upper, -1) == 0) and abs(lower).max() < 1.5
        assert np.all(p @ p.mT == np.eye(m))
        reproduces(p @ lower @ (upper / scales), a, scales)


@pytest.mark.parametrize("dtype", DTYPES)
def test_eigenvectors_of_hard_matrices_have_small_residuals(device, dtype):
    for n in SIDES:
        a, scales = hard(n, n, dtype, hermitian=True)
        (x,) = on(device, np.where(np.tri(n, dtype=bool), a, np.nan))
        parts = linalg.eigh(x)
        same(linalg.eigvalsh(x), parts.eigenvalues)
        w, v = widened(*parts)
        assert np.all(np.diff(w) >= 0) and w.dtype.kind == "f"
        reproduces(v * (w[:, None] / scales) @ adjoint(v), a, scales)
        orthonormal(v, dtype)

        a, scales = hard(n, n, dtype)
        parts = linalg.eig(*on(device, a))
        same(linalg.eigvals(*on(device, a)), parts.eigenvalues)
        (w, v), unit = widened(*parts), a / scales
        small(unit @ v - v * (w[:, None] / scales), np.linalg.norm(unit, 1, (-2, -1)), dtype)
        np.testing.assert_allclose(np.linalg.norm(v, axis=-2), 1, rtol=1e-6)
        np.testing.assert_allclose(np.sort(abs(w[-3])), np.sort(abs(np.linalg.eigvals(unit[-3]))), rtol=1e-4)
        if "float" in dtype:
            np.testing.assert_array_equal(np.sort(w), np.sort(w.conj()))


@pytest.mark.parametrize("dtype", DTYPES)
def test_solutions_and_cholesky_factors_have_small_residuals(device, dtype):
    for n in [1, 3, 8, 9, 50, 200]:
        a, scales = (part[[2, 5, 7, -3, -2, -1]] for part in hard(n, n, dtype))
        unit, b = a / scales, draw((n, 3), dtype, 3)
        (x,) = widened(linalg.solve(*on(device, a, (b * scales).astype(dtype))))
        small(unit @ x - b, np.linalg.norm(unit, 1, (-2, -1)) * np.linalg.norm(x, 1, (-2, -1)), dtype)

        definite = ((unit @ adjoint(unit) / n + 0.01 * np.eye(n)) * scales).astype(dtype)
        upper, (whole,) = n % 2 == 1, on(device, definite)
        factor = linalg.cholesky((st.triu if upper else st.tril)(whole), upper=upper)
        (root,) = widened(factor) / np.sqrt(scales)
        assert np.all(root == (np.triu if upper else np.tril)(root))
        reproduces(adjoint(root) @ root if upper else root @ adjoint(root), definite, scales)

        (x,) = widened(linalg.solve_triangular(factor[3], *on(device, b), lower=not upper))
        small(root[3] @ x - b, np.linalg.norm(root[3], 1) * np.linalg.norm(x, 1), dtype)


def test_each_function_gives_what_numpy_gives(device):
    a, tall, cube = draw((2, 5, 5), "complex128"), draw((12, 7)), draw((2, 3, 4))
    tall[:, 3] = tall[:, 0]
    calls = [("det", a), ("slogdet", a), ("inv", a), ("det", draw((30, 30))), ("qr", a), ("qr", draw((20, 30)), "r")]
    calls += [
        ("pinv", tall),
        ("pinv", a),
        ("matrix_rank", tall),
        ("matrix_rank", np.ones((3, 3))),
        ("eigvalsh", a, "U"),
    ]
    calls += [("cross", cube.mT, cube[0].T), ("outer", tall[0], tall[:, 1]), ("trace", cube), ("diagonal", cube)]
    calls += [("matrix_power", a, n) for n in (-3, 0, 1, 6)] + [("matrix_power", np.array([[1, 1], [1, 0]]), 80)]
    calls += [("solve", a, a[0, 0]), ("solve", np.array([[1, 2], [3, 5]]), np.array([1, 2]))]
    calls += [("solve", draw((2, 1, 11, 11)), draw((3, 11, 2))), ("solve", draw((2, 1, 3, 3)), draw((3, 3, 2)))]
    for order in (None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf):
        calls += [("norm", cube, order, (2, 0), True), ("cond", a, order)]
    calls += [("norm", a, order, 1) for order in (None, 0, 1, 2, 3, 0.5, -1.5, np.inf, -np.inf)]
    for shape in ((0, 0), (2, 0, 0), (0, 3, 3)):
        calls += [(name, np.zeros(shape)) for name in ("det", "slogdet", "inv", "cholesky", "eigh", "pinv")]
    calls += [("svd", np.zeros((3, 0))), ("qr", np.zeros((3, 0)), "complete"), ("qr", np.zeros((0, 2)))]
    for name, *arguments in calls:
        got = getattr(linalg, name)(*(on(device, x)[0] if isinstance(x, np.ndarray) else x for x in arguments))
        expected = getattr(np.linalg, name)(*arguments)
        for ours, theirs in zip(*((x if isinstance(x, tuple) else [x]) for x in (got, expected)), strict=True):
            np.testing.assert_allclose(np.asarray(ours), theirs, rtol=1e-11, atol=1e-13, strict=True, err_msg=name)


def test_lstsq_gives_the_shortest_solution_at_any_rank(device):
    a, b = draw((12, 7)), draw((12, 2), seed=1)
    a[:, 3] = a[:, 0]
    for matrix, side in ((a, b), (a.T, b[:7, 0])):
        x, residuals, rank, values = linalg.lstsq(*on(device, matrix, side))
        expected = np.linalg.lstsq(matrix, side)
        np.testing.assert_allclose(np.asarray(x), expected[0], atol=1e-13, strict=True)
        np.testing.assert_allclose(np.asarray(residuals), np.sum((matrix @ expected[0] - side) ** 2, 0), strict=True)
        assert int(rank) == 6 and values.shape == (7,)


def test_expm_is_accurate_for_small_large_and_lopsided_matrices(device):
    a = draw((4, 12, 12), "complex128") * np.array([1e-200, 0.01, 1, 30])[:, None, None]
    w, v = np.linalg.eigh(a + adjoint(a))
    exact = v * np.exp(1j * w)[:, None] @ adjoint(v)
    small(np.asarray(linalg.expm(*on(device, 1j * (a + adjoint(a))))) - exact, np.maximum(1, w[:, -1]), "float64")
    lopsided = np.asarray(linalg.expm(*on(device, np.array([[1, 1e8], [0, -1]]))))
    np.testing.assert_allclose(lopsided, [[np.e, 1e8 * np.sinh(1)], [0, 1 / np.e]], rtol=1e-14)
    same(linalg.expm(*on(device, np.float32(-1e30) * np.eye(2, dtype="float32"))), np.zeros((2, 2), "float32"))


def test_determinants_and_norms_do_not_overflow_on_the_way(device):
    (a,) = on(device, np.diag([1e200, 1e200, 1e-200, 1e-200, -3]))
    assert float(linalg.det(a)) == pytest.approx(-3, rel=1e-12)
    assert float(linalg.vector_norm(a, ord=3)) == pytest.approx(2 ** (1 / 3) * 1e200)
    same(linalg.svdvals(*on(device, np.diag([1, 1e-40, -2]))), np.array([2, 1, 1e-40]))


@pytest.mark.parametrize("n", [3, 12])
def test_a_singular_matrix_is_named_where_that_can_be_raised_and_else_is_nan(device, n):
    a = np.tile(np.eye(n), (2, 3, 1, 1))
    a[1, 1:, -1] = 0
    (x,) = on(device, a)
    for f in (lambda x: linalg.solve(x, x), linalg.inv, linalg.cholesky, lambda x: linalg.solve_triangular(x, x)):
        for transformed in (f, st.fuse(f), st.vmap(f), st.grad(lambda x, f=f: st.sum(f(x)))):
            with pytest.raises(linalg.LinAlgError, match=r"matrix \[1, 1\] of the batch is (singular|not positive)"):
                transformed(x)
        expected = np.where(a[..., -1:, -1:] == 0, np.nan, a)
        np.testing.assert_array_equal(np.asarray(st.scan(lambda _, x, f=f: (_, f(x)), None, x)[1]), expected)
        out = st.zeros_like(x)
        recording, _ = st.record(lambda f=f, out=out: out.__setitem__(..., f(x)), device)
        out[...] = 0
        recording.replay()
        np.testing.assert_array_equal(np.asarray(out), expected)
    assert issubclass(linalg.LinAlgError, ValueError)


@pytest.mark.parametrize("n", [3, 40])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_nan_or_an_infinity_spoils_only_its_own_matrix(device, n, bad):
    a = draw((2, n, n))
    a[0, -1, 0] = bad
    (x,) = on(device, a)
    for f in (linalg.qr, linalg.eigh, linalg.eig, linalg.svd, lambda x: [linalg.expm(x), linalg.pinv(x)]):
        for together, alone in zip(f(x), f(x[1]), strict=True):
            assert st.all(st.isnan(together[0]))
            same(together[1], alone)
    assert not st.all(st.isfinite(linalg.det(x)))
    with pytest.raises(linalg.LinAlgError, match="cholesky: the matrix is not positive definite"):
        linalg.cholesky(x[0] + 100 * st.eye(n, device=device))


@pytest.mark.parametrize("n", [3, 33, 110])
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_the_bits_do_not_depend_on_the_batch_the_strides_or_the_device(device, n, dtype):
    a = draw((3, n, n), dtype) + (np.eye(n) * n / 8).astype(dtype)

    def everything(x):
        definite = x @ st.conj(x.mT)
        return [
            linalg.inv(x),
            linalg.cholesky(definite),
            *linalg.lu(x[..., 1:]),
            *linalg.eigh(x),
            *linalg.qr(x),
            *linalg.svd(x),
        ]

    strided = on(device, a[:, ::-1].mT.copy())[0].mT[:, ::-1]
    alone = everything(st.asarray(a[1]))
    for results in (everything(strided), st.vmap(everything)(strided), st.fuse(everything)(strided)):
        for together, expected in zip(results, alone, strict=True):
            same(together[1], expected)


@pytest.mark.parametrize(("n", "dtype"), [(129, "float32"), (130, "complex64"), (145, "complex128"), (203, "float64")])
def test_eigh_in_stages_is_accurate_and_has_the_same_bits_on_every_device(device, n, dtype):
    a, scales = hard(n, n, dtype, hermitian=True)
    spoilt = np.concatenate([np.where(np.tri(n, dtype=bool), a, np.nan), np.full_like(a[:1], np.inf)])
    parts = linalg.eigh(*on(device, spoilt))
    for own, expected in zip(parts, linalg.eigh(st.asarray(spoilt)), strict=True):
        assert own.digest() == expected.digest() and st.all(st.isnan(own[-1]))
    same(linalg.eigvalsh(*on(device, a)), parts.eigenvalues[:-1])
    w, v = widened(*(part[:-1] for part in parts))
    reproduces(v * (w[:, None] / scales) @ adjoint(v), a, scales)
    orthonormal(v, dtype)


def test_a_filter_in_a_loop_has_the_bits_of_its_steps(device):
    def step(covariance, h):
        gain = linalg.solve(h @ covariance @ h.T + st.eye(2, device=device), h @ covariance).T
        covariance = covariance - gain @ h @ covariance
        return covariance, (linalg.cholesky(covariance), linalg.svdvals(h))

    start, rows = on(device, np.eye(4), draw((5, 2, 4)))
    last, (factors, _) = st.scan(step, start, rows)
    for h in rows:
        start, (factor, _) = step(start, h)
    same(last, start)
    same(factors[-1], factor)


def test_a_large_decomposition_on_the_host_is_refused_by_name_in_a_loop_or_a_recording(device):
    (x,) = on(device, draw((2, 40, 40)))
    with pytest.raises(ValueError, match="scan: svd of a matrix larger than 32 × 32"):
        st.scan(lambda _, x: (_, linalg.pinv(x)), None, x)
    with pytest.raises(ValueError, match="record: eigh of a matrix larger"):
        st.record(lambda: linalg.eigh(x), device)


def test_a_batch_of_small_matrices_is_one_kernel(device):
    a, b = on(device, draw((2000, 6, 6)), draw((2000, 6, 1)))
    with counting(device) as counts:
        linalg.solve(a, b)
        linalg.eigh(a[:, :3, :3])
    assert counts.launches == 3  # One of them looks for singular matrices.


def test_each_column_of_a_wide_right_side_has_a_lane_and_its_own_bits(device):
    a, b = on(device, draw((30, 5, 5)), draw((30, 5, 100)))
    with counting(device) as counts:
        x = linalg.solve(a, b)
    assert counts.launches < 10
    same(x[..., 7:9], linalg.solve(a, b[..., 7:9]))


def squared(x):
    return st.abs(x) ** 2


def definite(x):
    return x @ st.conj(x.mT) + st.eye(x.shape[-2], dtype=x.dtype, device=x.device)


def projector(columns):
    return columns @ st.conj(columns.mT)


# Each gives arrays that do not depend on any choice of phases.
SQUARE = {
    "solve": lambda x: [linalg.solve(x, x.mT[..., :2] + 1), linalg.solve(x[0], x * x), linalg.inv(x)],
    "triangular": lambda x: [linalg.solve_triangular(x, x, lower=low, unit_diagonal=low) for low in (False, True)],
    "cholesky": lambda x: [linalg.cholesky(definite(x)), linalg.cholesky(definite(x), upper=True)],
    "det": lambda x: [linalg.det(x), *linalg.slogdet(x)],
    "eigh": lambda x: [linalg.eigvalsh(definite(x)), squared(linalg.eigh(definite(x)).eigenvectors)],
    "eig": lambda x: [linalg.eigvals(x), linalg.eig(x).eigenvectors],
    "expm": lambda x: [linalg.expm(x)],
}
OBLONG = {
    "lu": lambda x: linalg.lu(x)[1:],
    "qr": lambda x: [*linalg.qr(x), linalg.qr(x, "r"), projector(linalg.qr(x, "complete").Q[..., x.shape[-1] :])],
    "svd": lambda x: [(p := linalg.svd(x, False)).U @ p.Vh, squared(p.Vh), p.S, linalg.matrix_norm(x, ord="nuc")],
    "lstsq": lambda x: [linalg.pinv(x), *linalg.lstsq(x, x[..., :1] ** 2)[:2], linalg.vector_norm(x, ord=3)],
}
CASES = [(name, shape) for name in SQUARE for shape in ((2, 3, 3), (2, 9, 9))]
CASES += [(name, shape) for name in OBLONG for shape in ((2, 4, 3), (2, 3, 9))]


@pytest.mark.parametrize(("name", "shape"), CASES)
def test_both_modes_agree_with_differences_to_second_order(device, name, shape):
    dtype = "complex128" if shape[1] == 3 else "float64"
    x, direction = on(device, draw(shape, dtype), draw(shape, dtype, 1))

    def loss(x):
        results = (SQUARE | OBLONG)[name](x)
        weights = on(device, *(draw(y.shape, "complex128", 2) for y in results))
        return sum(st.sum(st.real(y * weight)) for y, weight in zip(results, weights, strict=True))

    def difference(f):
        return np.asarray(f(x + 1e-6 * direction) - f(x - 1e-6 * direction)) / 2e-6

    slope = float(st.jvp(loss, (x,), (direction,))[1])
    assert slope == pytest.approx(difference(loss), rel=1e-5)
    gradient, curvature = st.jvp(st.grad(loss), (x,), (direction,))
    assert float(st.sum(st.real(st.conj(gradient) * direction))) == pytest.approx(slope, rel=1e-9)
    expected = difference(st.grad(loss))
    np.testing.assert_allclose(np.asarray(curvature), expected, atol=1e-5 * abs(expected).max())


def test_gradients_are_finite_at_ties_and_singular_matrices_where_they_exist(device):
    eye, singular = on(device, np.eye(4), np.array([[1.0, 2.0], [2.0, 4.0]]))
    for f, expected in ((linalg.eigvalsh, np.eye(4)), (linalg.svdvals, np.eye(4)), (linalg.pinv, -np.ones((4, 4)))):
        np.testing.assert_allclose(np.asarray(st.grad(lambda x, f=f: st.sum(f(x)))(eye)), expected)
    np.testing.assert_allclose(np.asarray(st.grad(linalg.det)(singular)), [[4, -2], [-2, 1]])
    jacobian = st.jacobian(lambda b: linalg.solve(singular + eye[:2, :2], b))(singular[0])
    np.testing.assert_allclose(np.asarray(jacobian), np.array([[5, -2], [-2, 2]]) / 6)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: linalg.inv(x[:2]), ValueError, r"inv: shape \[2, 3\] is not that of square matrices"),
        (lambda x: linalg.svd(x[0]), ValueError, r"svd: shape \[3\] is not that of matrices"),
        (lambda x: linalg.solve(x, x[:2]), ValueError, r"solve: matrices of shape \[3, 3\] do not fit"),
        (lambda x: linalg.qr(st.astype(x, st.float16)), TypeError, "qr: not defined for float16; cast to float32"),
        (lambda x: linalg.qr(x, "raw"), ValueError, "qr: mode must be"),
        (lambda x: linalg.matrix_norm(x, ord=3), ValueError, "no norm of order 3"),
        (lambda x: linalg.cross(x, x[:, :2]), ValueError, "cross: shapes"),
    ],
)
def test_bad_operands_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call(st.eye(3))
