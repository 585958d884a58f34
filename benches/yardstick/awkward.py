#!/usr/bin/env python3
"""The yardstick on other dtypes and on awkward shapes. It takes the same arguments."""

from __future__ import annotations

from workloads import Operand, Workload, flat, layer_norm, nearest_centre, softmax
from yardstick import main


def table(n: int, columns: int, dtype: str = "float32") -> Operand:
    return Operand((n // columns, columns), dtype, low=0.5, high=4.0)


def awkward(n: int) -> list[Workload]:
    odd, octets = Operand((n + 3,)), Operand((n,), "uint8", 0, 255)
    rows: list[tuple] = [
        ("dtypes", "add_u8", lambda xp, a, b: a + b, [octets] * 2),
        ("dtypes", "add_i64", lambda xp, a, b: a + b, [Operand((n // 2,), "int64", -99, 99)] * 2),
        ("dtypes", "less", lambda xp, a, b: xp.where(a < b, a, 2.0 * b), [odd] * 2),
        ("dtypes", "softmax_f64", softmax, [table(n // 2, 1000, "float64")]),
        ("layouts", "unaligned", lambda xp, a, b: a[1:] * b[:-1], [odd] * 2),
        ("layouts", "every_second", lambda xp, a: a[::2] + 1.0, [odd]),
        ("layouts", "scale_triples", lambda xp, a, b: a * b, [table(n, 3), Operand((n // 3, 1))]),
        ("layouts", "transpose_odd", lambda xp, a: flat(xp, a.T), [table(n, 3999)]),
        ("rows", "sum_triples", lambda xp, a: xp.sum(a, axis=1), [table(n, 3)]),
        ("rows", "sum_three_columns", lambda xp, a: xp.sum(a, axis=0), [table(n // 16, 3, "float64")]),
        ("rows", "sum_rows_1001", lambda xp, a: xp.sum(a, axis=1), [table(n, 1001)]),
        ("rows", "max_middle", lambda xp, a: xp.max(a, axis=1), [Operand((n // 7000, 100, 70))]),
        ("rows", "softmax_10", softmax, [table(n, 10)]),
        ("rows", "softmax_50000", softmax, [table(n, 50_000)]),
        ("rows", "layer_norm_768", layer_norm, [table(n, 768), Operand((768,)), Operand((768,))]),
        ("rows", "nearest_of_triples", nearest_centre, [Operand((n // 64, 3)), Operand((16, 3))], False),
    ]
    return [Workload(*row) for row in rows]


if __name__ == "__main__":
    main(awkward)
