#!/usr/bin/env python3
"""The yardstick on other dtypes and on awkward shapes. It takes the same arguments."""

from __future__ import annotations

from workloads import Operand, Workload, flat, gru_gates, laplacian, layer_norm, nearest_centre, softmax, standardize
from yardstick import main


def table(n: int, columns: int, dtype: str = "float32") -> Operand:
    return Operand((n // columns, columns), dtype, low=0.5, high=4.0)


def stencil(xp, u):
    return u[2:, 1:-1, 1:-1] - u[1:-1, 2:, 1:-1] + u[1:-1, 1:-1, 2:] - 0.5 * u[1:-1, 1:-1, 1:-1]


def digits(xp, a):
    return a % 10 + a // 10


def awkward(n: int) -> list[Workload]:
    odd, octets = Operand((n + 3,)), Operand((n,), "uint8", 0, 255)
    images = Operand((max(1, n // 50176), 64, 28, 28), low=0.5)
    rows: list[tuple] = [
        ("dtypes", "add_u8", lambda xp, a, b: a + b, [octets] * 2),
        ("dtypes", "add_i64", lambda xp, a, b: a + b, [Operand((n // 2,), "int64", -99, 99)] * 2),
        ("dtypes", "less", lambda xp, a, b: xp.where(a < b, a, 2.0 * b), [odd] * 2),
        ("dtypes", "softmax_f64", softmax, [table(n // 2, 1000, "float64")]),
        ("dtypes", "gru_gates_f64", gru_gates, [Operand((n // 4,), "float64")] * 4),
        ("dtypes", "axpy_f16", lambda xp, a, b: 0.5 * a + b, [Operand((n,), "float16")] * 2),
        ("dtypes", "hash_i32", lambda xp, a: (a * 31 + 7) ^ (a >> 3), [Operand((n,), "int32", -9999, 9999)]),
        ("dtypes", "quantize_u8", lambda xp, a: a // 24, [octets]),
        ("dtypes", "digits_i32", digits, [Operand((n,), "int32", -9999, 9999)]),
        ("dtypes", "digits_i64", digits, [Operand((n // 2,), "int64", -9999, 9999)]),
        ("dtypes", "select_u8", lambda xp, a, b: xp.where(a > b, a, b), [octets] * 2),
        ("dtypes", "max_rows_u8", lambda xp, a: xp.max(a, axis=1), [Operand((n // 1001, 1001), "uint8", 0, 255)]),
        ("dtypes", "layer_norm_f16", layer_norm, [table(n, 768, "float16")] + [Operand((768,), "float16")] * 2),
        ("dtypes", "count_positive", lambda xp, a: xp.sum(a > 0.0), [odd]),
        ("dtypes", "abs_c64", lambda xp, a: xp.abs(a), [Operand((n // 2,), "complex64")]),
        ("dtypes", "dot_c128", lambda xp, a, b: xp.sum(a * b), [Operand((n // 4,), "complex128")] * 2),
        ("formulae", "horner", lambda xp, a: (((0.1 * a + 0.2) * a + 0.3) * a + 0.4) * a + 0.5, [odd]),
        ("formulae", "gelu", lambda xp, a: 0.5 * a * (1.0 + xp.tanh(0.8 * (a + 0.045 * a * a * a))), [odd]),
        ("formulae", "softplus", lambda xp, a: xp.log1p(xp.exp(a)), [odd]),
        ("formulae", "power", lambda xp, a, b: a**b, [table(n // 2, 64)] * 2),
        ("formulae", "cube", lambda xp, a: a**3, [odd]),
        ("formulae", "lennard_jones", lambda xp, r: 4.0 * (r**-12 - r**-6), [table(n, 64)]),
        ("formulae", "stencil_3d", stencil, [Operand((n // 65025, 255, 255))]),
        ("formulae", "residual", lambda xp, a: xp.sum(xp.abs(laplacian(xp, a))), [table(n, 4096)]),
        ("layouts", "unaligned", lambda xp, a, b: a[1:] * b[:-1], [odd] * 2),
        ("layouts", "every_second", lambda xp, a: a[::2] + 1.0, [odd]),
        ("layouts", "scale_triples", lambda xp, a, b: a * b, [table(n, 3), Operand((n // 3, 1))]),
        ("layouts", "transpose_odd", lambda xp, a: flat(xp, a.T), [table(n, 3999)]),
        ("layouts", "sum_transposed", lambda xp, a: xp.sum(a.T), [table(n, 4000)]),
        ("layouts", "var_transposed", lambda xp, a: xp.var(a.T, correction=0), [table(n, 4000)]),
        ("layouts", "sum_swapped", lambda xp, a: xp.sum(a.mT), [Operand((max(1, n // 250_000), 501, 499), low=0.5)]),
        ("rows", "sum_triples", lambda xp, a: xp.sum(a, axis=1), [table(n, 3)]),
        ("rows", "sum_three_columns", lambda xp, a: xp.sum(a, axis=0), [table(n // 16, 3, "float64")]),
        ("rows", "sum_rows_1001", lambda xp, a: xp.sum(a, axis=1), [table(n, 1001)]),
        ("rows", "dot_100", lambda xp, a, b: xp.sum(a * b, axis=1), [table(n, 100)] * 2),
        ("rows", "prod_200", lambda xp, a: xp.prod(a, axis=1), [Operand((n // 200, 200), low=0.9, high=1.1)]),
        ("rows", "var_rows_1001", lambda xp, a: xp.var(a, axis=1, correction=0), [table(n, 1001)]),
        ("rows", "argmax_columns", lambda xp, a: xp.argmax(a, axis=0), [table(n, 1001)]),
        ("rows", "standardize_triples", standardize, [table(n // 4, 3, "float64")]),
        ("rows", "unit_triples", lambda xp, a: a / xp.sqrt(xp.sum(a * a, axis=1, keepdims=True)), [table(n, 3)]),
        ("rows", "mean_middle_5", lambda xp, a: xp.mean(a, axis=1), [Operand((n // 35, 5, 7))]),
        ("rows", "var_middle", lambda xp, a: xp.var(a, axis=1, correction=0), [Operand((n // 990, 33, 30))]),
        ("rows", "max_middle", lambda xp, a: xp.max(a, axis=1), [Operand((n // 7000, 100, 70))]),
        ("rows", "channel_mean", lambda xp, a: xp.mean(a, axis=(0, 2, 3)), [images]),
        ("rows", "softmax_10", softmax, [table(n, 10)]),
        ("rows", "softmax_50000", softmax, [table(n, 50_000)]),
        ("rows", "layer_norm_768", layer_norm, [table(n, 768), Operand((768,)), Operand((768,))]),
        ("rows", "nearest_of_triples", nearest_centre, [Operand((n // 64, 3)), Operand((16, 3))], False),
    ]
    return [Workload(*row) for row in rows]


if __name__ == "__main__":
    main(awkward)
