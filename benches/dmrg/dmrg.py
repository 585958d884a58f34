#!/usr/bin/env python3
"""The algorithm of `crates/sateen/examples/dmrg.rs` in NumPy, to time that example against.

Contractions are `tensordot`s in the best order, which is quicker than NumPy's `einsum`.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np

MAX_VECTORS, RESIDUAL, MAX_SWEEPS, CHANGE = 12, 1e-7, 20, 1e-10


def site_operator() -> np.ndarray:
    up, z = np.array([[0.0, 1.0], [0.0, 0.0]]), np.diag([0.5, -0.5])
    operator = np.zeros((5, 5, 2, 2))
    operator[0, :4] = np.eye(2), up, up.T, z
    operator[1:, 4] = up.T / 2, up / 2, z, np.eye(2)
    return operator


def lanczos(start: np.ndarray, apply: Callable[[np.ndarray], np.ndarray]) -> tuple[float, np.ndarray]:
    basis, tridiagonal = np.empty((MAX_VECTORS, start.size)), np.zeros((MAX_VECTORS, MAX_VECTORS))
    basis[0], count = start / np.linalg.norm(start), 1
    while True:
        image = apply(basis[count - 1])
        overlaps = basis[:count] @ image
        rest = image - overlaps @ basis[:count]
        length, tridiagonal[count - 1, count - 1] = np.linalg.norm(rest), overlaps[-1]
        values, vectors = np.linalg.eigh(tridiagonal[:count, :count])
        if count == MAX_VECTORS or length * abs(vectors[-1, 0]) < RESIDUAL:
            return values[0], vectors[:, 0] @ basis[:count]
        tridiagonal[count, count - 1], basis[count] = length, rest / length
        count += 1


class Chain:
    def __init__(self, count: int, bond: int) -> None:
        self.operator, self.bond = site_operator(), bond
        self.sites = [np.eye(2)[site % 2].reshape(1, 2, 1) for site in range(count)]
        self.environments = [np.eye(5)[4 if bond else 0].reshape(1, 5, 1) for bond in range(count + 1)]
        for site in range(count - 1, 1, -1):
            self.absorb(site, False)

    def absorb(self, site: int, rightwards: bool) -> None:
        tensor, operator = self.sites[site], self.operator
        if not rightwards:
            tensor, operator = tensor.T, operator.swapaxes(0, 1)
        part = np.tensordot(self.environments[site + (not rightwards)], tensor, 1)
        part = np.tensordot(part, operator, ((1, 2), (0, 3)))
        self.environments[site + rightwards] = np.tensordot(tensor, part, ((0, 1), (0, 3))).swapaxes(1, 2)

    def improve(self, site: int, rightwards: bool) -> float:
        left, right = self.environments[site], self.environments[site + 2]
        before, after = len(left), len(right)
        both = np.einsum("uvps,vwqt->ustpqw", self.operator, self.operator)

        def apply(pair: np.ndarray) -> np.ndarray:
            part = np.tensordot(left, pair.reshape(before, 2, 2, after), 1)
            return np.tensordot(np.tensordot(part, both, ((1, 2, 3), (0, 1, 2))), right, ((4, 1), (1, 2))).ravel()

        energy, pair = lanczos(np.tensordot(self.sites[site], self.sites[site + 1], 1).ravel(), apply)
        u, values, vh = np.linalg.svd(pair.reshape(2 * before, 2 * after), full_matrices=False)
        u, values, vh = u[:, : self.bond], values[: self.bond] / np.linalg.norm(values[: self.bond]), vh[: self.bond]
        u, vh = (u, vh * values[:, None]) if rightwards else (u * values, vh)
        self.sites[site : site + 2] = u.reshape(before, 2, -1), vh.reshape(-1, 2, after)
        self.absorb(site + (not rightwards), rightwards)
        return energy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=20)
    parser.add_argument("--bond", type=int, default=128)
    options, start = parser.parse_args(), time.perf_counter()
    chain, last, energies = Chain(options.sites, options.bond), options.sites - 2, [np.inf]
    visits = [(site, True) for site in range(last)] + [(site, False) for site in range(last, -1, -1)]
    while len(energies) <= MAX_SWEEPS and not (len(energies) > 1 and abs(energies[-1] - energies[-2]) < CHANGE):
        energies.append([chain.improve(*visit) for visit in visits][-1])
    print(f"{len(energies) - 1} sweeps in {time.perf_counter() - start:.2f} s\nenergy {energies[-1]:.12f}")


if __name__ == "__main__":
    main()
