"""Ecology: a forest-fire automaton on a windy slope, and the Gray-Scott pattern of the regrowth."""

import numpy as np

EMPTY, TREE, FIRE = 0, 1, 2
size = 200
rng = np.random.default_rng(4)
forest = (rng.random((size, size)) < 0.7).astype(np.int8)
forest[size // 2, size // 2 - 2 : size // 2 + 2] = FIRE
wind = {(0, 1): 0.9, (0, -1): 0.5, (1, 0): 0.7, (-1, 0): 0.7}
burning = []
for _ in range(120):
    on_fire = forest == FIRE
    safe = np.ones(forest.shape)
    for shift, chance in wind.items():
        safe *= 1 - chance * np.roll(on_fire, shift, axis=(0, 1))
    luck = rng.random(forest.shape)
    ignites = (forest == TREE) & ((luck > safe) | (luck < 1e-4))
    grows = np.logical_and(forest == EMPTY, luck < 0.01)
    forest = np.select([on_fire, ignites, grows], [EMPTY, FIRE, TREE], default=forest)
    burning.append(np.count_nonzero(ignites))
print("most fires", max(burning), "at step", np.argmax(burning), "and trees left", (forest == TREE).sum())


def laplacian(z: np.ndarray) -> np.ndarray:
    return np.roll(z, 1, 0) + np.roll(z, -1, 0) + np.roll(z, 1, 1) + np.roll(z, -1, 1) - 4 * z


water, plants = np.ones((size, size)), 0.25 * (forest == TREE)
for _ in range(150):
    uptake = water * plants**2
    water += 0.16 * laplacian(water) - uptake + 0.035 * (1 - water)
    plants += 0.08 * laplacian(plants) + uptake - 0.095 * plants
print(f"water {water.mean():.6f}, plants {plants.mean():.6f} +- {plants.std():.6f}")
