"""Derivatives pricing: European, Asian, barrier and American options by Monte Carlo."""

import numpy as np

S0, K, r, sigma, T = 100.0, 105.0, 0.05, 0.25, 1.0
steps, paths = 50, 40_000
dt = T / steps

rng = np.random.default_rng(123)
Z = rng.standard_normal((steps, paths // 2))
Z = np.concatenate((Z, -Z), axis=1)
S = S0 * np.exp(np.cumsum((r - 0.5 * sigma**2) * dt + sigma * np.sqrt(dt) * Z, axis=0))
S = np.vstack([np.full(paths, S0), S])

discount = np.exp(-r * T)
payoffs = {
    "European": np.maximum(S[-1] - K, 0),
    "Asian": np.maximum(S[1:].mean(axis=0) - K, 0),
    "up-and-out": np.where((S > 140).any(axis=0), 0, np.maximum(S[-1] - K, 0)),
}
for name, payoff in payoffs.items():
    print(f"{name}: {discount * payoff.mean():.4f} +- {discount * payoff.std() / np.sqrt(paths):.4f}")

value = np.maximum(K - S[-1], 0)
for t in range(steps - 1, 0, -1):
    value *= np.exp(-r * dt)
    in_the_money = S[t] < K
    x = S[t, in_the_money] / K
    continuation = np.polyval(np.polyfit(x, value[in_the_money], 2), x)
    exercise = K - S[t, in_the_money]
    value[in_the_money] = np.where(exercise > continuation, exercise, value[in_the_money])
print(f"American put: {np.exp(-r * dt) * value.mean():.4f}")
