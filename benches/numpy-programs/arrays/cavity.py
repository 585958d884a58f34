"""Fluid dynamics: flow in a lid-driven cavity, by finite differences of the vorticity and the stream function."""

import numpy as np

n, reynolds, dt = 101, 100.0, 0.001
h = 1 / (n - 1)
psi, omega = np.zeros((n, n)), np.zeros((n, n))
for _ in range(120):
    for _ in range(15):
        psi[1:-1, 1:-1] = 0.25 * (
            psi[2:, 1:-1] + psi[:-2, 1:-1] + psi[1:-1, 2:] + psi[1:-1, :-2] + h**2 * omega[1:-1, 1:-1]
        )
    omega[-1, :] = -2 * psi[-2, :] / h**2 - 2 / h
    omega[0, :] = -2 * psi[1, :] / h**2
    omega[:, 0] = -2 * psi[:, 1] / h**2
    omega[:, -1] = -2 * psi[:, -2] / h**2
    w = omega.copy()
    u = (psi[2:, 1:-1] - psi[:-2, 1:-1]) / (2 * h)
    v = -(psi[1:-1, 2:] - psi[1:-1, :-2]) / (2 * h)
    advection = u * (w[1:-1, 2:] - w[1:-1, :-2]) / (2 * h) + v * (w[2:, 1:-1] - w[:-2, 1:-1]) / (2 * h)
    diffusion = (w[1:-1, 2:] + w[1:-1, :-2] + w[2:, 1:-1] + w[:-2, 1:-1] - 4 * w[1:-1, 1:-1]) / h**2
    omega[1:-1, 1:-1] += dt * (diffusion / reynolds - advection)

row, column = np.unravel_index(np.argmin(psi), psi.shape)
print(f"vortex at ({column * h:.2f}, {row * h:.2f}), strength {psi.min():.6f}")
print(f"kinetic energy {0.5 * np.sum(u**2 + v**2) * h**2:.6f}")
