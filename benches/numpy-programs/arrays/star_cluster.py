"""Astronomy: a cluster of stars under gravity, by leapfrog steps over all pairs."""

import numpy as np

SOFTENING = 0.1


def acceleration(position: np.ndarray, mass: np.ndarray) -> np.ndarray:
    d = position[np.newaxis, :, :] - position[:, np.newaxis, :]
    inverse_cube = (np.sum(d**2, axis=-1) + SOFTENING**2) ** -1.5
    np.fill_diagonal(inverse_cube, 0)
    return np.einsum("ijk,ij,j->ik", d, inverse_cube, mass)


def energy(position: np.ndarray, velocity: np.ndarray, mass: np.ndarray) -> float:
    i, j = np.triu_indices(len(mass), k=1)
    distance = np.sqrt(np.linalg.norm(position[i] - position[j], axis=1) ** 2 + SOFTENING**2)
    return 0.5 * np.sum(mass * np.sum(velocity**2, axis=1)) - np.sum(mass[i] * mass[j] / distance)


rng = np.random.default_rng(17)
n, dt = 200, 0.01
mass = rng.uniform(0.5, 1.5, n) * 10 / n
position, velocity = rng.normal(size=(n, 3)), rng.normal(size=(n, 3))
velocity -= np.average(velocity, axis=0, weights=mass)
print(f"energy {energy(position, velocity, mass):.6f}")
a = acceleration(position, mass)
for _ in range(60):
    velocity += a * dt / 2
    position += velocity * dt
    a = acceleration(position, mass)
    velocity += a * dt / 2
print(f"energy {energy(position, velocity, mass):.6f}")
print("angular momentum", np.round(mass @ np.cross(position, velocity), 5))
print(f"half-mass radius {np.median(np.linalg.norm(position, axis=1)):.5f}")
