"""Chemistry: principal components of infrared spectra, and a cross-validated regression on them."""

import numpy as np

rng = np.random.default_rng(21)
samples, wavelengths = 1500, np.linspace(1100, 2500, 240)
peaks = np.array([1210, 1450, 1720, 1940, 2100, 2310])
pure = np.exp(-(((wavelengths - peaks[:, None]) / 60) ** 2))
concentrations = rng.dirichlet(np.ones(6), size=samples)
spectra = concentrations @ pure + rng.normal(0, 0.01, (samples, 240)) + rng.normal(0, 0.05, (samples, 1))

spectra = (spectra - spectra.mean(axis=1, keepdims=True)) / spectra.std(axis=1, keepdims=True)
values, vectors = np.linalg.eigh(np.cov(spectra, rowvar=False))
order = np.argsort(values)[::-1]
values, vectors = values[order], vectors[:, order]
print("explained:", np.round(np.cumsum(values / values.sum())[:6], 4))

scores = (spectra - spectra.mean(axis=0)) @ vectors[:, :20]
target = concentrations[:, 2]
folds = np.array_split(rng.permutation(samples), 5)
for components in (2, 4, 6, 10, 20):
    design = np.column_stack([np.ones(samples), scores[:, :components]])
    predicted = np.empty(samples)
    for held_out in folds:
        training = np.setdiff1d(np.arange(samples), held_out)
        coefficients, *_ = np.linalg.lstsq(design[training], target[training], rcond=None)
        predicted[held_out] = design[held_out] @ coefficients
    error = np.sqrt(np.mean((predicted - target) ** 2))
    print(f"{components} components: RMSE {error:.5f}, r {np.corrcoef(predicted, target)[0, 1]:.5f}")

distances = np.einsum("ij,jk,ik->i", scores[:, :6], np.linalg.inv(np.cov(scores[:, :6].T)), scores[:, :6])
print("outliers:", np.sort(np.argpartition(-distances, 5)[:5]))
