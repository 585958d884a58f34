"""SciPy, scikit-learn and einops take Sateen's arrays and give them back."""

import numpy as np
import pytest

import sateen as st

A = np.random.default_rng(0).gamma(2, size=(12, 5))


def check(function, device, dtype):
    """Assert that the function gives Sateen's array on the device, with what it gives for NumPy's."""
    got, expected = function(st.asarray(A, dtype, device=device)), function(A.astype(dtype))
    assert isinstance(got, st.Array) and got.device == st.Device(device)
    tolerance = 100 * np.finfo(dtype).eps
    np.testing.assert_allclose(np.asarray(got), expected, rtol=tolerance, atol=tolerance, strict=True)


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    return request.param


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("path", ["stats.zscore", "stats.skew", "special.softmax", "special.logsumexp"])
def test_scipy_computes_on_our_arrays(device, dtype, path, axis):
    module, name = path.split(".")
    function = getattr(pytest.importorskip(f"scipy.{module}"), name)
    check(lambda x: function(x, axis=axis), device, dtype)


@pytest.mark.parametrize("name", ["MinMaxScaler", "StandardScaler"])
def test_scikit_learn_scales_our_arrays_and_back(device, dtype, name):
    sklearn = pytest.importorskip("sklearn")
    scaler = getattr(pytest.importorskip("sklearn.preprocessing"), name)()
    with sklearn.config_context(array_api_dispatch=True):
        check(scaler.fit_transform, device, dtype)
        check(lambda x: scaler.fit(x).inverse_transform(x), device, dtype)


def test_einops_rearranges_reduces_repeats_and_packs(device, dtype):
    einops = pytest.importorskip("einops.array_api")
    check(lambda x: einops.rearrange(x, "(a b) c -> b (c a)", a=3), device, dtype)
    check(lambda x: einops.reduce(x, "(a 2) c -> c a", "mean"), device, dtype)
    check(lambda x: einops.repeat(x, "a c -> a (n c)", n=2), device, dtype)
    check(lambda x: einops.unpack(*einops.pack([x, x[:, 0]], "a *"), "a *")[1], device, dtype)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_scipy_convolves_by_our_transforms(device, dtype, mode, monkeypatch):
    signal, taken = pytest.importorskip("scipy.signal"), []
    for name in ("rfftn", "irfftn"):
        ours = getattr(st.fft, name)
        monkeypatch.setattr(st.fft, name, lambda *given, ours=ours, **more: taken.append(ours) or ours(*given, **more))
    check(lambda x: signal.fftconvolve(x, x[:4, :3], mode), device, dtype)
    assert [function.__name__ for function in taken] == ["rfftn", "rfftn", "irfftn"]


@pytest.mark.parametrize("solver", ["full", "covariance_eigh"])
def test_scikit_learn_finds_principal_components_of_our_arrays(device, dtype, solver):
    sklearn = pytest.importorskip("sklearn")
    pca = pytest.importorskip("sklearn.decomposition").PCA(3, svd_solver=solver)
    with sklearn.config_context(array_api_dispatch=True):
        check(pca.fit_transform, device, dtype)
        check(lambda x: pca.fit(x).score_samples(x), device, dtype)


def test_scikit_learn_fits_a_ridge_regression_to_our_arrays(device, dtype):
    sklearn = pytest.importorskip("sklearn")
    ridge = pytest.importorskip("sklearn.linear_model").Ridge(solver="svd")
    with sklearn.config_context(array_api_dispatch=True):
        check(lambda x: ridge.fit(x[:, 1:], x[:, 0]).predict(x[:, 1:]), device, dtype)
