#!/usr/bin/env python3
"""Time Sateen beside its peers on the same work, in one run. See docs/performance.md."""

from __future__ import annotations

import argparse
import ctypes
import json
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from libraries import LIBRARIES, Library
from workloads import Operand, Workload, workloads

ELEMENTS = {"cpu": 1 << 24, "cuda": 1 << 26}
TOLERANCE = {"float16": 2e-3, "float64": 1e-12}  # relative error by norm; 1e-4 for the rest
ROUNDS = 5


def keep_freed_memory() -> None:
    """Make glibc reuse large blocks, or page faults take most of each peer's time and flatter any pool."""
    m_trim_threshold, m_mmap_max, m_arena_max = -1, -4, -8
    for option, value in (m_trim_threshold, -1), (m_mmap_max, 0), (m_arena_max, 1):
        ctypes.CDLL(None).mallopt(option, value)


def draw(operand: Operand, rng: np.random.Generator) -> np.ndarray:
    def uniform() -> np.ndarray:
        precision = np.float64 if operand.dtype == "float64" else np.float32
        return operand.low + (operand.high - operand.low) * rng.random(operand.shape, precision)

    values = uniform() + 1j * uniform() if operand.dtype.startswith("complex") else uniform()
    return values.astype(operand.dtype, copy=False)


def as_tuple(result: Any) -> tuple:
    return tuple(result) if isinstance(result, (tuple, list)) else (result,)


def check(got: list[np.ndarray], expected: list[np.ndarray], tolerance: float | None) -> None:
    """Compare an evenly spread sample of each result with the first library's."""
    for a, b in zip(got, expected, strict=True):
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            raise ValueError(f"{a.dtype}{a.shape}, expected {b.dtype}{b.shape}")
        step = (a.size >> 20) | 1
        x, y = (v.ravel()[::step].astype(np.complex128) for v in (a, b))
        error = np.sqrt(np.sum(np.abs(x - y) ** 2) / np.sum(np.abs(y) ** 2))
        if not error <= (tolerance or TOLERANCE.get(a.dtype.name, 1e-4)):
            raise ValueError(f"relative error {error:.1e}")


def timer(library: Library, run: Callable[..., Any], operands: list[Any]) -> Callable[[int], float]:
    def seconds_per_call(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = None  # free the last result first, as a loop in a real program does
            result = run(*operands)
        library.wait(result)
        return (time.perf_counter() - start) / calls

    return seconds_per_call


def measure(workload: Workload, libraries: dict[str, Library], rng: np.random.Generator) -> dict[str, Any]:
    inputs = [draw(operand, rng) for operand in workload.operands]
    expected, timers, first_call, failed = None, {}, {}, {}
    for name, library in libraries.items():
        if name in workload.skip:
            continue
        try:
            operands, run = [library.upload(a) for a in inputs], library.bind(workload.function)
            library.wait(operands)
            start = time.perf_counter()
            library.wait(result := run(*operands))
            first_call[name] = time.perf_counter() - start
            got = [library.download(x) for x in as_tuple(result)]
            check(got, expected := expected or got, workload.tolerance)
            timers[name] = timer(library, run, operands)
        except Exception as error:  # noqa: BLE001 - one library's failure is a row of the report
            failed[name] = f"{type(error).__name__}: {error}".splitlines()[0][:200]
    calls = {name: max(2, min(2000, int(0.02 / t(2)))) for name, t in timers.items()}
    samples: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(ROUNDS):  # in turn, so that drift reaches every library alike
        for name, t in timers.items():
            time.sleep(0.02)  # let the last library's spinning threads park
            t(1)
            samples[name].append(t(calls[name]))
    return {
        "group": workload.group,
        "name": workload.name,
        "bytes": sum(a.nbytes for a in inputs + (expected or [])) if workload.memory_bound else None,
        "seconds": {name: min(s) for name, s in samples.items()},
        "first_call": first_call,
        "failed": failed,
    }


def best_peer(row: dict[str, Any]) -> float:
    return min(t for name, t in row["seconds"].items() if not name.startswith("sateen"))


def speedup(row: dict[str, Any]) -> float:
    """The fastest peer's time over Sateen's: fused, or eager for work that skips fusing. Near zero where it failed."""
    own = None if "sateen" in row["failed"] else row["seconds"].get("sateen", row["seconds"].get("sateen.eager"))
    return best_peer(row) / own if own else 1e-3


def print_row(row: dict[str, Any], names: list[str]) -> None:
    absent = {n: "failed" if n in row["failed"] else "-" for n in names}
    times = "".join(f"{row['seconds'][n] * 1e6:14.1f}" if n in row["seconds"] else f"{absent[n]:>14}" for n in names)
    rate = f"{row['bytes'] / row['seconds'].get('sateen', best_peer(row)) / 1e9:7.0f}" if row["bytes"] else " " * 7
    ratio = f"{speedup(row):9.2f}" if "sateen" in names else ""
    print(f"{row['group'] + '/' + row['name']:28}{times}{rate}{ratio}", flush=True)
    for name, why in row["failed"].items():
        print(f"    {name}: {why}", flush=True)


def main(suite: Callable[[int], list[Workload]] = workloads, cap: float = float("inf")) -> list[dict[str, Any]]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=ELEMENTS)
    parser.add_argument("libraries", nargs="+", choices=LIBRARIES, help="the first, a peer, is the reference")
    parser.add_argument("--only", nargs="+", default=[], help="groups or workload names")
    parser.add_argument("--log2-elements", type=int, help="15 or more; default 24 on cpu, 26 on cuda")
    parser.add_argument("--json", help="write every figure to this file")
    args = parser.parse_args()

    keep_freed_memory()
    libraries = {name: LIBRARIES[name](args.device) for name in args.libraries}
    n = 1 << args.log2_elements if args.log2_elements else ELEMENTS[args.device]
    listed = suite(n)
    if unknown := set(args.only).difference(*({workload.group, workload.name} for workload in listed)):
        parser.error(f"--only: no group or workload is called {', '.join(sorted(unknown))}")
    print(f"{'microseconds a call':28}" + "".join(f"{name:>14}" for name in libraries) + "   GB/s  speedup")
    rows, rng = [], np.random.default_rng()
    for workload in listed:
        if not args.only or {workload.group, workload.name} & set(args.only):
            rows.append(measure(workload, libraries, rng))
            print_row(rows[-1], args.libraries)
    for name in libraries:
        if firsts := [row["first_call"][name] for row in rows if name in row["first_call"]]:
            print(f"median first call, {name}: {statistics.median(firsts) * 1e3:.1f} ms")
    if args.json:
        with open(args.json, "w") as file:
            json.dump(rows, file, indent=1)
    if "sateen" in libraries:
        for group in [*dict.fromkeys(row["group"] for row in rows), "all"]:
            ratios = [min(speedup(row), cap) for row in rows if group in (row["group"], "all")]
            print(f"speedup, {group}: geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")
    return rows


if __name__ == "__main__":
    main()
