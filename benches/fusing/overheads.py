"""What `fuse` costs beyond its kernels, how that grows with the work, and how a periodic stencil compares.

Usage: python overheads.py [DEVICE] [calls | growth | stencils ...]
"""

from __future__ import annotations

import functools
import itertools
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import sateen as st

Call = Callable[[], object]


def best(device: st.Device, calls: list[Call], seconds: float = 0.1, rounds: int = 7) -> list[float]:
    """Give the seconds of each warm call: the best of some interleaved rounds."""

    def timed(call: Call, count: int) -> float:
        device.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            call()
        device.synchronize()
        return (time.perf_counter() - start) / count

    counts = [max(1, int(seconds / rounds / min(timed(call, 1) for _ in range(3)))) for call in calls]
    times = [[timed(call, count) for call, count in zip(calls, counts, strict=True)] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def noise(device: st.Device, *shape: int) -> st.Array:
    return st.random.default_rng(sum(shape)).random(shape, st.float32, device=device)


def gates(x: st.Array, y: st.Array) -> st.Array:
    new = st.tanh(x + 1.0 / (1.0 + st.exp(-y)) * y)
    return new + 1.0 / (1.0 + st.exp(-x)) * (y - new)


def softmax(x: st.Array, _: st.Array) -> st.Array:
    e = st.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def adam(weight: st.Array, gradient: st.Array, first: st.Array, second: st.Array) -> None:
    first[...] = 0.9 * first + 0.1 * gradient
    second[...] = 0.999 * second + 0.001 * gradient * gradient
    weight -= 1e-3 * first / (st.sqrt(second) + 1e-8)


def chain(x: st.Array, y: st.Array) -> st.Array:
    for _ in range(100):
        x = x * 0.5 + y
    return x


def differences(x: st.Array, y: st.Array) -> st.Array:
    v = x * y
    return v[2:] - 2.0 * v[1:-1] + v[:-2]


def calls(device: st.Device) -> None:
    """Time warm calls on 64 elements. A replay of the call's recording runs the same kernels and nothing else."""
    print("function        operations   call, us   replay, us   us an operation")
    x, y, first, second = (noise(device, 64) + k for k in range(4))
    rows: list[tuple[str, int, Call]] = [
        ("add", 1, functools.partial(st.fuse(lambda x, y: x + y), x, y)),
        ("softmax", 5, functools.partial(st.fuse(softmax), x, y)),
        ("differences", 7, functools.partial(st.fuse(differences), x, y)),
        ("gates", 14, functools.partial(st.fuse(gates), x, y)),
        ("adam", 14, functools.partial(st.fuse(adam), x, y, first, second)),
        ("chain", 200, functools.partial(st.fuse(chain), x, y)),
    ]
    # All the rows take turns for some seconds, which outlasts most of a shared host's slow spells.
    pairs = [each for *_, call in rows for each in (call, st.record(call, device)[0].replay)]
    times = best(device, pairs, seconds=1.0, rounds=70)
    for (name, operations, _), whole, kernels in zip(rows, times[::2], times[1::2], strict=True):
        each = (whole - kernels) / operations
        print(f"{name:15} {operations:10} {whole * 1e6:10.2f} {kernels * 1e6:12.2f} {each * 1e6:17.2f}")


def history(device: st.Device, count: int, width: int) -> Call:
    def run(x: st.Array) -> list[st.Array]:
        kept = []
        for _ in range(count):
            x[1:] = x[:-1] * 0.5
            kept.append(x + 1)
        return kept

    return functools.partial(st.fuse(run), noise(device, width))


def rolled_history(device: st.Device, count: int, width: int) -> Call:
    def run(x: st.Array) -> st.Array:
        return st.stack(list(itertools.accumulate(range(count), lambda x, _: st.roll(x, 1) * 0.5 + 1, initial=x)))

    return functools.partial(st.fuse(run), noise(device, width))


def running_sums(device: st.Device, count: int, width: int) -> Call:
    def run(x: st.Array) -> list[st.Array]:
        return [x.sum() for x in itertools.accumulate(range(count), lambda x, _: x * 0.5 + 1, initial=x)]

    return functools.partial(st.fuse(run), noise(device, width))


def elements(device: st.Device, count: int, width: int) -> Call:
    def run(x: st.Array, y: st.Array) -> None:
        for i in range(count):
            y[i] = x[i] * 2

    return functools.partial(st.fuse(run), noise(device, count, width), noise(device, count, width))


def recurrence(device: st.Device, count: int, width: int) -> Call:
    def run(x: st.Array) -> st.Array:
        y = st.zeros_like(x)
        for i in range(1, count):
            y[i] = y[i - 1] * 0.5 + x[i]
        return y

    return functools.partial(st.fuse(run), noise(device, count, width))


def numpy_pieces(device: st.Device, count: int, width: int) -> Call:
    pieces: list[Any] = [noise(device, width), *(np.full(width, k, np.float32) for k in range(count))]
    return functools.partial(st.fuse(st.concat), pieces)


def parameters(device: st.Device, count: int, width: int) -> Call:
    def run(weights: list[st.Array], gradients: list[st.Array]) -> None:
        for weight, gradient in zip(weights, gradients, strict=True):
            weight -= 0.1 * gradient

    return functools.partial(st.fuse(run), *([noise(device, width) for _ in range(count)] for _ in range(2)))


def growth(device: st.Device) -> None:
    """Time the first and a warm call at three amounts of work. Each first call has a new width, so it plans anew."""
    print("work              call    100, ms   1,000, ms   10,000, ms   worst step")
    widths = itertools.count(40, 4)
    for make in (history, rolled_history, running_sums, elements, recurrence, numpy_pieces, parameters):
        make(device, 1000, next(widths))()
        first, warmed = [], []
        for count in (100, 1000, 10_000):
            times = []
            for call in [make(device, count, next(widths)) for _ in range(3)]:
                start = time.perf_counter()
                call()
                device.synchronize()
                times.append(time.perf_counter() - start)
            first.append(min(times))
            warmed.append(call)
        for kind, row in (("first", first), ("warm", best(device, warmed))):
            worst = max(later / earlier for earlier, later in itertools.pairwise(row))
            print(f"{make.__name__:16} {kind:5}", *(f"{time * 1e3:11.2f}" for time in row), f"{worst:12.1f}")


def with_rolls(u: st.Array) -> st.Array:
    total = u * (-2.0 * u.ndim)
    for axis, shift in itertools.product(range(u.ndim), (1, -1)):
        total = total + st.roll(u, shift, axis)
    return total


def with_slices(u: st.Array) -> st.Array:
    inner = [slice(1, -1)] * u.ndim
    total = u[tuple(inner)] * (-2.0 * u.ndim)
    for axis, cut in itertools.product(range(u.ndim), (slice(None, -2), slice(2, None))):
        total = total + u[(*inner[:axis], cut, *inner[axis + 1 :])]
    return total


def stencils(device: st.Device) -> None:
    """Time a periodic Laplacian with `roll`, and the same with slices of an array that has a border."""
    print("shape               rolls, us   slices, us   ratio   kernels")
    for shape in [(1 << 22,), (256, 256), (1024, 1024), (2048, 2048), (4096, 4096), (128,) * 3, (255,) * 3, (256,) * 3]:
        rolls = functools.partial(st.fuse(with_rolls), noise(device, *shape))
        slices = functools.partial(st.fuse(with_slices), noise(device, *(extent + 2 for extent in shape)))
        a, b = best(device, [rolls, slices], seconds=0.3)
        before = device.stats()
        rolls()
        print(f"{shape!s:18} {a * 1e6:10.1f} {b * 1e6:12.1f} {a / b:7.2f} {(device.stats() - before).launches:9}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (calls, growth, stencils)}
    for name in sys.argv[2:] or parts:
        parts[name](st.Device(sys.argv[1] if len(sys.argv) > 1 else "cpu"))
