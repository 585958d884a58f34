"""Numerical analysis: LU decomposition with partial pivoting, then the two triangular solves."""

import numpy as np


def lu_factor(A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    A = A.astype(float)
    n = len(A)
    perm = np.arange(n)
    for k in range(n - 1):
        p = k + np.argmax(np.abs(A[k:, k]))
        if p != k:
            A[[k, p]] = A[[p, k]]
            perm[k], perm[p] = perm[p], perm[k]
        A[k + 1 :, k] /= A[k, k]
        for i in range(k + 1, n):
            A[i, k + 1 :] -= A[i, k] * A[k, k + 1 :]
    return A, perm


def lu_solve(LU: np.ndarray, perm: np.ndarray, b: np.ndarray) -> np.ndarray:
    n = len(b)
    y = b[perm].copy()
    for i in range(1, n):
        y[i] -= np.dot(LU[i, :i], y[:i])
    x = np.zeros(n)
    for i in range(n - 1, -1, -1):
        x[i] = (y[i] - LU[i, i + 1 :] @ x[i + 1 :]) / LU[i, i]
    return x


np.random.seed(1)
n = 250
A = np.random.randn(n, n)
LU, perm = lu_factor(A)
L, U = np.tril(LU, -1) + np.eye(n), np.triu(LU)
print("factors match:", np.allclose(L @ U, A[perm]))
print(f"log |det| = {np.sum(np.log(np.abs(np.diag(U)))):.6f}")
for _ in range(20):
    b = np.random.rand(n)
    x = lu_solve(LU, perm, b)
    print(f"{x[0]:.6f} {x[-1]:.6f}", np.max(np.abs(A @ x - b)) < 1e-8)
