"""Operations research: a delivery tour by nearest neighbours and 2-opt, and a spanning tree as its lower bound."""

import numpy as np

np.random.seed(42)
n = 120
cities = np.random.uniform(0, 100, size=(n, 2))
dist = np.zeros((n, n))
for i in range(n):
    for j in range(i + 1, n):
        dist[i, j] = dist[j, i] = np.sqrt(np.sum((cities[i] - cities[j]) ** 2))


def length(tour: np.ndarray) -> float:
    return dist[tour, np.roll(tour, -1)].sum()


visited = np.zeros(n, dtype=bool)
tour = [0]
visited[0] = True
while not visited.all():
    nearest = np.argmin(np.where(visited, np.inf, dist[tour[-1]]))
    tour.append(nearest)
    visited[nearest] = True
tour = np.array(tour)
print(f"greedy: {length(tour):.4f}")

improved = True
while improved:
    improved = False
    for i in range(1, n - 1):
        for j in range(i + 1, n):
            a, b, c, d = tour[i - 1], tour[i], tour[j], tour[(j + 1) % n]
            if dist[a, c] + dist[b, d] < dist[a, b] + dist[c, d] - 1e-9:
                tour[i : j + 1] = tour[i : j + 1][::-1]
                improved = True
print(f"2-opt: {length(tour):.4f}", tour[:12].tolist())

in_tree, cheapest, total = np.zeros(n, bool), np.full(n, np.inf), 0.0
cheapest[0] = 0
for _ in range(n):
    outside = np.nonzero(~in_tree)[0]
    u = outside[cheapest[outside].argmin()]
    total += cheapest[u]
    in_tree[u] = True
    cheapest = np.minimum(cheapest, dist[u])
print(f"spanning tree: {total:.4f}")
