#!/usr/bin/env python3
"""Time matrix products on a GPU, and transfers to and from it, beside PyTorch's. See docs/performance.md."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np
import torch

import sateen as st

ROUNDS = 5
SIDE = 4096


def compare(name: str, calls: int, theirs: Callable[[], object], ours: Callable[[], object]) -> None:
    best = [float("inf")] * 2
    for _ in range(ROUNDS):  # in turn, so that drift reaches both alike
        for side, run in enumerate((theirs, ours)):
            run()
            torch.cuda.synchronize()  # it waits for every stream of the device
            start = time.perf_counter()
            for _ in range(calls):
                run()
            torch.cuda.synchronize()
            best[side] = min(best[side], (time.perf_counter() - start) / calls)
    print(f"{name:28}{best[0] * 1e6:12.1f}{best[1] * 1e6:12.1f}{best[0] / best[1]:9.2f}", flush=True)


def products(dtype: str, ours: Callable[[st.Array, st.Array], st.Array], name: str) -> None:
    values = np.random.default_rng().random((SIDE, SIDE), np.float32) - 0.5
    a = torch.from_numpy(values).to("cuda", getattr(torch, dtype))
    b = st.astype(st.asarray(values, device="cuda"), getattr(st, dtype))
    compare(f"{name}, {dtype}", 20, lambda: a @ a, lambda: ours(b, b))


def transfers(size: int) -> None:
    values, calls = np.ones(size // 4, np.float32), max(2, min(200, (1 << 28) // size))
    a, b = torch.from_numpy(values), st.asarray(values)
    compare(f"upload, {size} bytes", calls, lambda: a.to("cuda"), lambda: b.to_device("cuda"))
    c, d = a.to("cuda"), b.to_device("cuda")
    compare(f"download, {size} bytes", calls, lambda: c.to("cpu"), lambda: d.to_device("cpu"))


if __name__ == "__main__":
    print(f"{'microseconds a call':28}{'torch':>12}{'sateen':>12}  speedup")
    for half in "float16", "bfloat16":
        products(half, st.matmul, "matmul")
        products(half, st.matmul_exact, "matmul_exact")
    for size in 1 << 8, 1 << 20, 1 << 28:
        transfers(size)
