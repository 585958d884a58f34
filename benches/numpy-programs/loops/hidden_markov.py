"""Speech and language: Baum-Welch training of a hidden Markov model, and Viterbi decoding."""

import numpy as np

rng = np.random.default_rng(5)
K, V, T = 6, 12, 700


def normalised(a: np.ndarray) -> np.ndarray:
    return a / a.sum(axis=-1, keepdims=True)


true_A, true_B = normalised(rng.random((K, K)) + 4 * np.eye(K)), normalised(rng.random((K, V)) ** 4)
observations, state = np.zeros(T, dtype=int), 0
for t in range(T):
    observations[t] = rng.choice(V, p=true_B[state])
    state = rng.choice(K, p=true_A[state])

A, B, start = normalised(rng.random((K, K))), normalised(rng.random((K, V))), np.ones(K) / K
for iteration in range(8):
    alpha, beta, scale = np.zeros((T, K)), np.ones((T, K)), np.zeros(T)
    for t in range(T):
        alpha[t] = (start if t == 0 else alpha[t - 1].dot(A)) * B[:, observations[t]]
        scale[t] = alpha[t].sum()
        alpha[t] /= scale[t]
    xi = np.zeros((K, K))
    for t in reversed(range(T - 1)):
        ahead = B[:, observations[t + 1]] * beta[t + 1] / scale[t + 1]
        beta[t] = A @ ahead
        xi += np.outer(alpha[t], ahead) * A
    gamma = alpha * beta
    start, A = gamma[0], normalised(xi)
    for v in range(V):
        B[:, v] = gamma[observations == v].sum(axis=0)
    B = normalised(B)
    print(f"iteration {iteration}: log-likelihood {np.log(scale).sum():.6f}")

with np.errstate(divide="ignore"):
    log_A, log_B, best = np.log(A), np.log(B), np.log(start * B[:, observations[0]])
back = np.zeros((T, K), dtype=np.int32)
for t in range(1, T):
    scores = best[:, np.newaxis] + log_A
    back[t] = np.argmax(scores, axis=0)
    best = np.max(scores, axis=0) + log_B[:, observations[t]]
path = [int(best.argmax())]
for t in range(T - 1, 0, -1):
    path.append(back[t, path[-1]])
print("time in each state:", np.bincount(path, minlength=K))
