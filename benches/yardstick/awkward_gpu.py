#!/usr/bin/env python3
"""The yardstick on the shapes and dtypes that are hardest on a GPU. It takes the same arguments."""

from __future__ import annotations

from typing import Any

from workloads import Operand, Workload, gru_gates, layer_norm, softmax
from yardstick import main


def cumulative_sum(xp: Any, x: Any) -> Any:
    return xp.cumsum(x, 0) if hasattr(xp, "cumsum") else xp.cumulative_sum(x)


def awkward(n: int) -> list[Workload]:
    odd, triples, gain = Operand((n // 1001, 1001)), Operand((n // 3, 3)), Operand((768,), "float16")
    rows: list[tuple] = [
        ("layouts", "unaligned_add", lambda xp, a, b: a[1:] + b[:-1], [Operand((n,))] * 2),
        ("layouts", "transposed_odd", lambda xp, a, b: a + b.T, [Operand((8191, 8191))] * 2),
        ("reduce", "sum_three_columns", lambda xp, a: xp.sum(a, axis=0), [triples]),
        ("reduce", "sum_three_rows", lambda xp, a: xp.sum(a, axis=1), [triples]),
        ("reduce", "sum_middle", lambda xp, a: xp.sum(a, axis=1), [Operand((n // 990, 33, 30))]),
        ("reduce", "sum_odd_columns", lambda xp, a: xp.sum(a, axis=0), [odd]),
        ("reduce", "var_odd_rows", lambda xp, a: xp.var(a, axis=1, correction=0), [odd]),
        ("fused", "softmax_odd", softmax, [odd]),
        ("fused", "softmax_50000", softmax, [Operand((n // 50_000, 50_000))]),
        ("fused", "softmax_f16", softmax, [Operand((n // 1024, 1024), "float16")]),
        ("fused", "layer_norm_768_f16", layer_norm, [Operand((n // 768, 768), "float16"), gain, gain]),
        ("fused", "gru_f16", gru_gates, [Operand((n,), "float16")] * 4),
        ("scan", "cumsum", cumulative_sum, [Operand((n,), low=0.5)]),
    ]
    return [Workload(*row) for row in rows]


if __name__ == "__main__":
    main(awkward)
