"""Mechanical engineering: heat in a rod by Crank-Nicolson, with the Thomas algorithm for each step."""

import numpy as np


def thomas(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    n = len(d)
    b, d = b.copy(), d.copy()
    for i in range(1, n):
        w = a[i - 1] / b[i - 1]
        b[i] -= w * c[i - 1]
        d[i] -= w * d[i - 1]
    x = np.empty_like(d)
    x[-1] = d[-1] / b[-1]
    for i in range(n - 2, -1, -1):
        x[i] = (d[i] - c[i] * x[i + 1]) / b[i]
    return x


nx, steps, alpha, dt = 201, 250, 1e-2, 0.01
x, dx = np.linspace(0, 1, nx, retstep=True)
r = alpha * dt / (2 * dx**2)
u = np.sin(np.pi * x) + 0.5 * np.sin(3 * np.pi * x)
lower = upper = -r * np.ones(nx - 3)
main = (1 + 2 * r) * np.ones(nx - 2)
for _ in range(steps):
    u[1:-1] = thomas(lower, main, upper, r * u[:-2] + (1 - 2 * r) * u[1:-1] + r * u[2:])

decay = np.exp(-alpha * np.pi**2 * steps * dt)
exact = decay * np.sin(np.pi * x) + 0.5 * decay**9 * np.sin(3 * np.pi * x)
print(f"centre {u[nx // 2]:.8f}, error {np.abs(u - exact).max():.3e}, flux {-np.gradient(u, dx)[0]:.6f}")
