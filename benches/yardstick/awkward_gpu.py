#!/usr/bin/env python3
"""The yardstick on the shapes and dtypes that are hardest on a GPU. It takes the same arguments."""

from __future__ import annotations

from typing import Any

from workloads import Operand, Workload, flat, gru_gates, layer_norm, softmax
from yardstick import main


def cumulative_sum(xp: Any, x: Any) -> Any:
    return xp.cumsum(x, 0) if hasattr(xp, "cumsum") else xp.cumulative_sum(x)


def gelu(xp: Any, x: Any) -> Any:
    return 0.5 * x * (1.0 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def rms_norm(xp: Any, x: Any, gain: Any) -> Any:
    return x / xp.sqrt(xp.mean(x * x, axis=-1, keepdims=True) + 1e-5) * gain


def log_sum_exp(xp: Any, x: Any) -> Any:
    peak = xp.max(x, axis=-1, keepdims=True)
    return peak + xp.log(xp.sum(xp.exp(x - peak), axis=-1, keepdims=True))


def offsets_and_squares(xp: Any, points: Any) -> tuple[Any, Any]:
    offsets = points[None, :, :] - points[:, None, :]
    return offsets, xp.sum(offsets * offsets, axis=-1)


def forces(xp: Any, points: Any, masses: Any) -> Any:
    offsets, squares = offsets_and_squares(xp, points)
    softened = squares + 0.01
    return xp.sum(offsets * (masses / (softened * xp.sqrt(softened)))[:, :, None], axis=1)


def potentials(xp: Any, points: Any, masses: Any) -> Any:
    return xp.sum(masses / xp.sqrt(offsets_and_squares(xp, points)[1] + 0.01), axis=1)


def lennard_jones(xp: Any, points: Any) -> Any:
    inverse = 1.0 / (offsets_and_squares(xp, points)[1] + 0.5)
    sixth = inverse * inverse * inverse
    return xp.sum(sixth * sixth - sixth)


def laplacian_3d(xp: Any, u: Any) -> Any:
    c = slice(1, -1)
    return u[:-2, c, c] + u[2:, c, c] + u[c, :-2, c] + u[c, 2:, c] + u[c, c, :-2] + u[c, c, 2:] - 6.0 * u[c, c, c]


def periodic_laplacian_3d(xp: Any, u: Any) -> Any:
    return sum((xp.roll(u, shift, axis) for axis in range(3) for shift in (1, -1)), -6.0 * u)


def awkward(n: int) -> list[Workload]:
    bodies, edge = round(0.9768 * (n / 4) ** 0.5), round(0.985 * n ** (1 / 3)) | 1
    points, masses, box = Operand((bodies, 3)), Operand((bodies,), low=0.5), Operand((edge, edge + 2, edge - 2))
    odd, triples, gain = Operand((n // 1001, 1001)), Operand((n // 3, 3)), Operand((768,), "float16")
    halves, wide = Operand((n,), "float16"), [Operand((n // 4096, 4096), "float16"), Operand((4096,), "float16")]
    rows: list[tuple] = [
        ("layouts", "unaligned_add", lambda xp, a, b: a[1:] + b[:-1], [Operand((n,))] * 2),
        ("layouts", "transposed_odd", lambda xp, a, b: a + b.T, [Operand((8191, 8191))] * 2),
        ("layouts", "interleave_three", lambda xp, a: flat(xp, a.T), [Operand((3, n // 3))]),
        ("dtypes", "remainder_i32", lambda xp, a, b: a % b, [Operand((n,), "int32", 1, 1000)] * 2),
        ("dtypes", "divide_c64", lambda xp, a, b: a / b, [Operand((n // 2,), "complex64", 0.5)] * 2),
        ("dtypes", "log_f64", lambda xp, a: xp.log(a), [Operand((n // 2,), "float64", 0.5)]),
        ("dtypes", "gelu_f16", gelu, [halves]),
        ("dtypes", "gru_f16", gru_gates, [halves] * 4),
        ("reduce", "sum_three_columns", lambda xp, a: xp.sum(a, axis=0), [triples]),
        ("reduce", "sum_three_rows", lambda xp, a: xp.sum(a, axis=1), [triples]),
        ("reduce", "sum_middle", lambda xp, a: xp.sum(a, axis=1), [Operand((n // 990, 33, 30))]),
        ("reduce", "sum_odd_columns", lambda xp, a: xp.sum(a, axis=0), [odd]),
        ("reduce", "var_odd_rows", lambda xp, a: xp.var(a, axis=1, correction=0), [odd]),
        ("reduce", "var_three_columns", lambda xp, a: xp.var(a, axis=0, correction=0), [triples]),
        ("reduce", "argmax_ten", lambda xp, a: xp.argmax(a, axis=1), [Operand((n // 10, 10))]),
        ("fused", "softmax_odd_f16", softmax, [Operand(odd.shape, "float16")]),
        ("fused", "softmax_odd", softmax, [odd]),
        ("fused", "softmax_50000", softmax, [Operand((n // 50_000, 50_000))]),
        ("fused", "softmax_f16", softmax, [Operand((n // 1024, 1024), "float16")]),
        ("fused", "layer_norm_768_f16", layer_norm, [Operand((n // 768, 768), "float16"), gain, gain]),
        ("fused", "layer_norm_odd", layer_norm, [odd] + [Operand((1001,))] * 2),
        ("fused", "rms_norm_f16", rms_norm, wide),
        ("fused", "log_sum_exp", log_sum_exp, [Operand((n // 1000, 1000))]),
        ("fused", "log_sum_exp_50000", log_sum_exp, [Operand((n // 50_000, 50_000))]),
        ("pairs", "forces", forces, [points, masses], False),
        ("pairs", "potentials", potentials, [points, masses], False),
        ("pairs", "lennard_jones", lennard_jones, [points], False),
        ("stencil", "laplacian_3d", laplacian_3d, [box]),
        ("stencil", "periodic_3d", periodic_laplacian_3d, [box]),
        ("scan", "cumsum", cumulative_sum, [Operand((n,), low=0.5)]),
    ]
    return [Workload(*row) for row in rows]


if __name__ == "__main__":
    main(awkward)
