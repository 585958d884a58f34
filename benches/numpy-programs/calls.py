"""Times single small calls in NumPy and in `sateen.numpy`, in interleaved rounds.

Usage: python calls.py [TEXT ...], for only the calls that contain one of the texts.
"""

from __future__ import annotations

import itertools
import sys
import timeit
from typing import Any

import numpy

import sateen.numpy

SETUP = """
a, b = np.linspace(0.5, 1.5, 64), np.linspace(1.0, 2.0, 64)
tiny, zero, whole, m = a[:3].copy(), np.zeros(64), np.arange(64), np.eye(4) + 0.5
long, square, x = np.linspace(0.0, 1.0, 5000), np.ones((64, 64)), a[5]
z = np.exp(1j * np.linspace(0.0, 9.0, 10_000))
rows, numbers, mask = [a[:8] + k for k in range(1000)], list(a), a > 1
rng = np.random.default_rng(0)
"""

#: `next(ends)` goes through 4,000 bounds around 2,500, and `next(same)` is always 2,500.
CALLS = """
    a[3]; a[3] = 1.0; a[3] * a[4]; a[1:]; a @ a; a.sum(); zero[1:] += zero[1:]
    square[3, 4]; square[3][4]; zero[3] += 1.0; x * 2.0; x < 1; float(x); np.sqrt(x); a[whole[3]]; list(a)
    a + b; a * 2; a * x; whole * 0.5; tiny + tiny; a ** 2; a > b; np.exp(a); square[:, 3] * a; square + a; zero[:] = a
    a.mean(); a.std(); a.max(); a.argmax(); mask.any(); np.sum(a); square.sum(axis=0); square.sum(axis=1); np.cumsum(a)
    m @ m; m @ m[0]; np.dot(a, b); np.outer(tiny, tiny); np.linalg.norm(tiny); np.where(mask, a, b); np.clip(a, 0, 1)
    a[whole]; a[mask]; zero[mask] = 0; zero[whole] = 0; np.nonzero(mask); np.sort(a); np.roll(a, 1); square.T; a.copy()
    a.reshape(8, 8); a.astype(int); np.zeros(3); np.arange(10); np.array([1.0, 2.0, 3.0]); np.array([x, x, x])
    long[: next(same)].sum(); long[: next(ends)].sum(); long[: next(same)] * 2; long[: next(ends)] * 2
    long[next(same) :] += 0; long[next(ends) :] += 0; dot(long[: next(same)]); dot(long[: next(ends)])
    z ** 2; z ** 3; z ** 0.5; z ** z; z * z; z * 2.0; np.vecdot(z, z)
    np.asarray(rows); np.asarray(numbers); np.concatenate(rows); np.concatenate([a, b]); np.stack([a, b])
    rng.random(); rng.normal(); rng.integers(10); np.random.rand(); np.random.randint(10); rng.normal(size=3)
"""


def timer(module: Any, call: str) -> timeit.Timer:
    names = {"np": module, "ends": itertools.cycle(range(500, 4500)), "same": itertools.repeat(2500)}
    return timeit.Timer(call, SETUP, globals=names | {"dot": lambda v: v @ v})


def main(texts: list[str]) -> None:
    print("call                            NumPy, ns   Sateen, ns   ratio")
    for call in (call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")):
        if texts and not any(text in call for text in texts):
            continue
        timers = [timer(module, call) for module in (numpy, sateen.numpy)]
        count = 4000 if "next" in call else max(1, int(0.002 / min(timers[0].repeat(2, 10)) * 10))
        rounds = [[each.timeit(count) / count * 1e9 for each in timers] for _ in range(9)]
        theirs, ours = map(min, zip(*rounds, strict=True))
        print(f"{call:30} {theirs:10.0f} {ours:12.0f} {ours / theirs:7.2f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
