#!/usr/bin/env python3
"""Write docs/operations.md from the table of operations, and from what the installed package does with each dtype."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import sateen as st

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/operations.md"
TABLE = ROOT / "crates/sateen-math/src/table.rs"

GROUPS = {
    "bool": [st.bool],
    "Signed": [st.int8, st.int16, st.int32, st.int64],
    "Unsigned": [st.uint8, st.uint16, st.uint32, st.uint64],
    "Real": [st.bfloat16, st.float16, st.float32, st.float64],
    "Complex": [st.complex32, st.complex64, st.complex128],
}
DTYPES = [dtype for group in GROUPS.values() for dtype in group]

REDUCTIONS = (
    *("sum", "prod", "cumulative_sum", "cumulative_prod", "mean", "var", "std", "norm", "min", "max", "argmin"),
    *("argmax", "any", "all", "count_nonzero", "sum_squares", "mean_squares", "sum_abs", "mean_abs", "min_abs"),
    *("max_abs", "any_nan", "all_finite", "standardize"),
)
PRODUCTS = ("sum_abs_diff", "matmul", "matmul_exact", "vecdot")


def short(dtype: st.DType) -> str:
    return {st.bool: "bool", st.bfloat16: "bf16"}.get(dtype, f"{dtype.kind}{8 * dtype.itemsize}")


def result(name: str, arity: int, dtype: st.DType) -> st.DType | None:
    """The dtype that a function gives for operands of one dtype, or None if it refuses them."""
    try:
        return st.DType(getattr(st, name)(*[st.ones(2, dtype)] * arity).dtype)
    except TypeError:
        return None


RULES: dict[str, Callable[[st.DType], st.DType | None]] = {
    "–": lambda dtype: None,
    "same": lambda dtype: dtype,
    "part": lambda dtype: result("real", 1, dtype),
    "float": lambda dtype: result("sqrt", 1, dtype),
}


def cell(name: str, arity: int, group: list[st.DType]) -> str:
    results = [result(name, arity, dtype) for dtype in group]
    for word, rule in RULES.items():
        if results == [rule(dtype) for dtype in group]:
            return word
    names = [short(each) if each else "–" for each in results]
    return names[0] if len(set(names)) == 1 else " ".join(names)


def cells(name: str, arity: int) -> list[str]:
    return [cell(name, arity, group) for group in GROUPS.values()]


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(text.replace("|", "\\|") for text in row) + " |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def page() -> str:
    rows = re.findall(r"/// (.*)\n +\w+ (\w+)\(([\w, ]+)\): (\w+) ->", TABLE.read_text("utf-8"))
    elementwise = table(
        ["Function", *GROUPS, "Rust bound", "Meaning"],
        (
            [f"`{name}({operands})`", *cells(name, operands.count(",") + 1), f"`{bound}`", meaning]
            for meaning, name, operands, bound in rows
        ),
    )
    arities = dict.fromkeys(REDUCTIONS, 1) | dict.fromkeys(PRODUCTS, 2)
    reductions = table(["Function", *GROUPS], ([f"`{name}`", *cells(name, arity)] for name, arity in arities.items()))
    whole = [dtype for dtype in DTYPES if dtype.kind in "biu"]
    floats = table(["Operand", *map(short, whole)], [["float", *(short(st.sqrt(st.ones(1, d)).dtype) for d in whole)]])
    others: dict[str, st.DType | complex] = {f"**{short(dtype)}**": dtype for dtype in DTYPES}
    others |= {f"`{number}`": number for number in (True, 1, 1.0, 1j)}
    promotion = table(
        ["", *map(short, DTYPES)],
        ([label, *(short(st.result_type(other, dtype)) for dtype in DTYPES)] for label, other in others.items()),
    )
    return f"""<!-- Written by scripts/operations.py. -->

# Operations by dtype

There are {len(DTYPES)} dtypes, and each operation takes the same ones on every device. Short names count bits:
i32 is `int32`, bf16 is `bfloat16`, and c64 is `complex64`, a pair of f32.

The tables give the result's dtype in Python and for Rust's `DynTensor`, which promote as NumPy 2 does. A typed
`Tensor<T>` never promotes: `T` must meet the Rust bound, and anything else takes a `cast`.

| Entry | The result |
|---|---|
| same | Has the operands' dtype |
| part | Has the dtype of a complex number's parts |
| – | Is an error |
| float | Is computed in the float below |

{floats}

## Elementwise functions

{elementwise}

`where`, casts, views, indexing, copies and rounding to decimals (`round_to` in Rust) take every dtype.

## Reductions, scans and products

{reductions}

## Promotion

Operands of two dtypes are first cast to this one. The last four rows are for numbers that have no dtype of their own.

{promotion}

## Writing

| Python | Rust's `DynTensor` | Values of another dtype |
|---|---|---|
| `out=`, `+=` and the like | `assign`, `update` | Are cast within their kind or to a higher one |
| `x[key] = v`, `put` | `assign_at`, `put`, `copy_from` | Are cast as `astype` does, so a float is truncated |

The kinds rise from bool through unsigned, signed and real to complex. An integer that has no dtype of its own must fit
an integer destination.
"""


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
