"""Social science: incomes with missing answers, by region, with a bootstrap interval for the Gini coefficient."""

import numpy as np

rng = np.random.default_rng(99)
n = 200_000
region = rng.choice(8, size=n, p=[0.25, 0.2, 0.15, 0.12, 0.1, 0.08, 0.06, 0.04])
age = rng.integers(18, 80, size=n)
income = rng.lognormal(10 + 0.05 * region - ((age - 50) / 40) ** 2, 0.6)
income[rng.random(n) < 0.07] = np.nan
print(f"missing {np.isnan(income).mean():.4f}, mean {np.nanmean(income):.2f}, deviation {np.nanstd(income):.2f}")

regions, sizes = np.unique(region, return_counts=True)
for code, size in zip(regions, sizes, strict=True):
    here = region == code
    median = np.nanmedian(income[here])
    income[here & np.isnan(income)] = median
    print(f"region {code}: {size:6d} people, median {median:.2f}")

bracket = np.digitize(age, [30, 45, 60])
totals = np.zeros((8, 4))
np.add.at(totals, (region, bracket), income)
print(np.round(totals.sum(axis=0) / np.bincount(bracket), 1))
print("deciles", np.percentile(income, np.arange(10, 100, 20)).round(1))


def gini(x: np.ndarray) -> np.ndarray:
    x = np.sort(x, axis=-1)
    ranks = np.arange(1, x.shape[-1] + 1)
    return 2 * (ranks * x).sum(axis=-1) / (ranks[-1] * x.sum(axis=-1)) - (ranks[-1] + 1) / ranks[-1]


sample = income[:4000]
replicates = gini(sample[rng.integers(0, len(sample), size=(500, len(sample)))])
low, high = np.quantile(replicates, [0.025, 0.975])
print(f"Gini {gini(sample):.4f}, 95% interval {low:.4f} to {high:.4f}")
