"""Statistical physics: the Ising model on a square lattice, by single-spin Metropolis updates."""

import numpy as np

N = 16


def sweep(spins: np.ndarray, beta: float) -> None:
    for _ in range(N * N):
        a = np.random.randint(0, N)
        b = np.random.randint(0, N)
        s = spins[a, b]
        neighbours = spins[(a + 1) % N, b] + spins[a, (b + 1) % N] + spins[(a - 1) % N, b] + spins[a, (b - 1) % N]
        cost = 2 * s * neighbours
        if cost < 0 or np.random.rand() < np.exp(-cost * beta):
            s *= -1
        spins[a, b] = s


def energy(spins: np.ndarray) -> float:
    return -np.sum(spins * (np.roll(spins, 1, axis=0) + np.roll(spins, 1, axis=1)))


np.random.seed(7)
for T in np.linspace(1.5, 3.5, 3):
    spins = 2 * np.random.randint(2, size=(N, N)) - 1
    energies, magnetisations = [], []
    for step in range(25):
        sweep(spins, 1.0 / T)
        if step >= 10:
            energies.append(energy(spins))
            magnetisations.append(abs(spins.sum()))
    heat = np.var(energies) / (T * N) ** 2
    print(f"T={T:.2f} E={np.mean(energies) / N**2:.5f} M={np.mean(magnetisations) / N**2:.5f} C={heat:.5f}")
