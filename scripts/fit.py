"""Fits Sateen's polynomials and writes them, with its constants, to `formulas/constants.rs`.

Usage: python scripts/fit.py (needs mpmath and NumPy).

Each polynomial gets the fewest terms that meet its tolerance. It is a weighted minimax fit, by Lawson's iteration on a
residual that mpmath computes. Coefficients are rounded from the lowest up, and the rest refitted after each.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill
from typing import Any

import mpmath as mp
import numpy as np

mp.mp.prec = 240
Number = Any  # mpmath has no annotations.
Function = Callable[[Number], Number]
Interval = tuple[float, float]
SINGLE, DOUBLE = 24, 53
POINTS = 240
TARGET = Path(__file__).resolve().parent.parent / "crates/sateen-math/src/formulas/constants.rs"
HEADER = """\
//! Polynomials, from the constant term up, and constants in three pieces. `scripts/fit.py` writes this file.
#![allow(clippy::approx_constant, clippy::excessive_precision)]

use crate::lane::Terms;
"""


@dataclass(frozen=True)
class Fit:
    name: str
    doc: str
    function: Function
    weight: Callable[[Number, Number], Number]  # (x, function(x)) -> how much an error there matters to the result
    tolerance: float  # on the weighted error, in units of 2^-24 or 2^-53
    single: Interval | None
    double: Interval | None


def of_square(function: Function) -> Function:
    """The function of x as one of z = x²."""
    return lambda z: mp.re(function(mp.sqrt(z)))


def odd(name: str, text: str, function: Function, tolerance: float, single: float, double: float) -> Fit:
    """`function(x)` as x + x³ P(x²), for |x| up to `single` or `double`, by relative error."""
    tail = of_square(lambda x: (function(x) - x) / x**3)
    doc = f"{text} = x + x³ P(x²), for |x| ≤ {double:.3g}."
    return Fit(name, doc, tail, lambda z, p: z / (1 + z * p), tolerance, (0, single**2), (0, double**2))


def even(name: str, text: str, function: Function, tolerance: float, single: float, double: float) -> Fit:
    """`function(x)` as 1 + x² P(x²)."""
    tail = of_square(lambda x: (function(x) - 1) / x**2)
    doc = f"{text} = 1 + x² P(x²), for |x| ≤ {double:.3g}."
    return Fit(name, doc, tail, lambda z, p: z / (1 + z * p), tolerance, (0, single**2), (0, double**2))


def exp_tail(r: Number) -> Number:
    return (mp.expm1(r) - r) / r**2


def erfc_tail(centred: Number) -> Number:
    q = centred + 0.375
    x = 3 * q / (1 - q)
    return (mp.erfc(x) * mp.exp(x * x) * (1 + 2 * x) - 1) / q


def stirling(t: Number) -> Number:
    y = 1 / t
    return (mp.loggamma(y) - (y - 0.5) * mp.log(y) + y - mp.log(2 * mp.pi) / 2) * y


OCTAVE = (-0.3467, 0.3467)
MANTISSA = (-0.293, 0.4143)
# fmt: off
FITS = [
    Fit("EXP", "eˣ = 1 + x + x² P(x), for |x| ≤ ln 2 / 2.", exp_tail, lambda r, _: r * r / mp.exp(r), 0.07,
        OCTAVE, OCTAVE),
    Fit("EXPM1", "eˣ − 1 = x + x² P(x), for |x| ≤ ln 2 / 2.", exp_tail, lambda r, _: r * r / mp.expm1(r), 0.05,
        OCTAVE, OCTAVE),
    Fit("EXP2", "2ˣ = 1 + x P(x), for |x| ≤ 1/2.", lambda r: (2**r - 1) / r, lambda r, _: r / 2**r, 0.07,
        (-0.5, 0.5), (-0.5, 0.5)),
    Fit("ROUGH_EXP2", "`EXP2` with two bits less.", lambda r: (2**r - 1) / r, lambda r, _: r / 2**r, 1.7,
        (-0.5, 0.5), (-0.5, 0.5)),
    odd("SINH", "sinh x", mp.sinh, 0.1, 0.3467, 0.3467),
    even("COSH", "cosh x", mp.cosh, 0.1, 0.3467, 0.3467),
    odd("TANH", "tanh x", mp.tanh, 0.4, 0.7, 0.7),
    Fit("LOG", "ln(1 + x) = x + x² P(x), for 1 + x within a factor √2 of 1.", lambda f: (mp.log1p(f) - f) / f**2,
        lambda f, _: f * f / mp.log1p(f), 0.1, MANTISSA, None),
    Fit("LOG_RATIO", "ln((1 + x) / (1 − x)) = 2x + x³ P(x²), for |x| ≤ 0.172.",
        of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3), lambda z, _: z / 2, 0.05, None, (0, 0.02945)),
    Fit("ATANH", "atanh x = x + x³/3 + x⁵ P(x²), for |x²| ≤ 0.03, with 13 bits to spare.",
        of_square(lambda s: (mp.atanh(s) - s - s**3 / 3) / s**5), lambda z, _: z * z, 2**-13,
        (-0.03, 0.03), (-0.03, 0.03)),
    Fit("INVERSE_CBRT", "A first guess at 1 / ∛(1 + x), for 1 + x within a factor √2 of 1.",
        lambda f: 1 / mp.cbrt(1 + f), lambda _, p: 1 / p, 2**7, MANTISSA, None),
    odd("SIN", "sin x", mp.sin, 0.15, 0.83, 0.786),
    even("COS", "cos x", mp.cos, 0.1, 0.83, 0.786),
    odd("SIN_PI", "sin(πx) / π", lambda x: mp.sinpi(x) / mp.pi, 0.15, 0.5, 0.5),
    odd("ASIN", "asin x", mp.asin, 0.15, 0.5, 0.5),
    odd("ATAN", "atan x", mp.atan, 0.3, 1, 1),
    Fit("ERF", "erf x = x + x P(x²), for |x| ≤ 0.875.", of_square(lambda x: mp.erf(x) / x - 1),
        lambda _, p: 1 / (1 + p), 0.4, (0, 0.875**2), (0, 0.875**2)),
    Fit("ERF_TAIL", "erf(0.875 + x) = 1 − P(x)⁴, until it rounds to 1.", lambda x: mp.root(mp.erfc(0.875 + x), 4),
        lambda _, p: 4 * p**3, 0.3, (0, 3.125), (0, 5.125)),
    Fit("ERFC", "(1 + 2x) exp(x²) erfc x = 1 + q P(q − 3/8), where q = x / (x + 3), until erfc underflows.",
        erfc_tail, lambda q, _: q + 0.375, 0.4, (-0.375, 0.4), (-0.375, 0.527)),
    Fit("STIRLING", "ln Γ(x) = (x − 1/2) ln x − x + ln √(2π) + P(1/x²) / x, for x ≥ 3.", of_square(stirling),
        lambda z, _: mp.sqrt(z), 0.02, (0, 1 / 9), (0, 1 / 9)),
    Fit("LGAMMA", "ln Γ(2 + x) = x P(x), for |x| ≤ 1/4.", lambda x: mp.loggamma(2 + x) / x, lambda _, p: 1 / p, 0.3,
        (-0.25, 0.25), (-0.25, 0.25)),
]
# fmt: on

CONSTANTS = [
    ("LN_2", "ln 2", mp.log(2)),
    ("LOG2_E", "1 / ln 2", 1 / mp.log(2)),
    ("LOG10_E", "1 / ln 10", 1 / mp.log(10)),
    ("LOG10_2", "ln 2 / ln 10", mp.log10(2)),
    ("THIRD", "1/3", mp.mpf(1) / 3),
    ("HALF_PI", "π/2", mp.pi / 2),
    ("TWO_OVER_PI", "2/π", 2 / mp.pi),
    ("HALF_PI_OVER_LN_2", "π / (2 ln 2)", mp.pi / 2 / mp.log(2)),
    ("STIRLING_CONSTANT", "ln √(2π) − 1/2", mp.log(2 * mp.pi) / 2 - 0.5),
    ("ATAN_QUARTER", "atan(1/4) in right angles", mp.atan(0.25) * 2 / mp.pi),
    ("ATAN_HALF", "atan(1/2) in right angles", mp.atan(0.5) * 2 / mp.pi),
]


def rounded(value: Number, precision: int) -> Number:
    with mp.workprec(precision):
        return +value


def minimax(basis: Any, target: Any) -> Any:
    """The combination of the columns of `basis` whose largest distance from `target` is least."""
    scale = np.abs(basis).max(axis=0)
    q, r = np.linalg.qr(basis / scale)
    share = np.ones(len(target))
    for _ in range(60):
        root = np.sqrt(share)
        solution = np.linalg.lstsq(q * root[:, None], target * root, rcond=None)[0]
        share *= np.abs(q @ solution - target)
        share = share / share.max() + 1e-12
    return np.linalg.solve(r, solution) / scale


def polynomial(fit: Fit, interval: Interval | None, precision: int) -> list[Number]:
    """The coefficients, from the constant term up."""
    if interval is None:
        return []
    low, high = interval
    points = [low + (high - low) * mp.sinpi(mp.mpf(i + 0.5) / (2 * POINTS)) ** 2 for i in range(POINTS)]
    values = [fit.function(x) for x in points]
    weights = [abs(fit.weight(x, value)) * 2**precision for x, value in zip(points, values, strict=True)]
    basis = np.array(
        [[float(weight * x**power) for power in range(40)] for x, weight in zip(points, weights, strict=True)]
    )

    def residual(terms: list[Number]) -> Any:
        return np.array(
            [float(w * (v - mp.polyval(terms[::-1], x))) for x, v, w in zip(points, values, weights, strict=True)]
        )

    def refit(terms: list[Number], first: int) -> None:
        for power, change in enumerate(minimax(basis[:, first : len(terms)], residual(terms)), first):
            terms[power] += float(change)

    terms: list[Number] = []
    while not terms or np.abs(residual(terms)).max() > fit.tolerance:
        terms.append(mp.mpf(0))
        refit(terms, 0)
    refit(terms, 0)
    for power in range(len(terms)):
        terms[power] = rounded(terms[power], precision)
        if power + 1 < len(terms):
            refit(terms, power + 1)
    print(f"{fit.name:14} {precision} bits: {len(terms):2} terms, error {np.abs(residual(terms)).max():.3g}")
    return terms


def pieces(value: Number, precision: int) -> list[Number]:
    """Three floats that add up to `value`, the largest first."""
    parts: list[Number] = []
    for _ in range(3):
        parts.append(rounded(value - sum(parts), precision))
    return parts


def array(items: list[str], indent: int) -> str:
    margin = " " * (indent + 4)
    lines = fill(", ".join(items) + ",", 120, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False)
    line = ", ".join(items)
    return f"[{line}]" if len(line) < 100 else f"[\n{lines}\n{' ' * indent}]"


def declare(name: str, doc: str, single: list[Number], double: list[Number]) -> str:
    singles = array([str(np.float32(float(x))) for x in single], 4)
    doubles = array([repr(float(x)) for x in double], 4)
    head = f"/// {doc}\npub const {name}: Terms<{len(single)}, {len(double)}>"
    return f"{head} = Terms {{\n    single: {singles},\n    double: {doubles},\n}};\n"


def bits(name: str, text: str, value: Callable[[], Number]) -> str:
    with mp.workprec(2200):
        whole = int(mp.ldexp(value(), 64 * 31))
    words = [f"0x{whole >> 64 * (31 - i) & (2**64 - 1):016x}" for i in range(32)]
    comment = f"/// The bits of {text}, after one word for its whole part."
    return f"{comment}\npub static {name}: [u64; 32] = {array(words, 0)};\n"


def main() -> None:
    items = [HEADER]
    for fit in FITS:
        items.append(
            declare(fit.name, fit.doc, polynomial(fit, fit.single, SINGLE), polynomial(fit, fit.double, DOUBLE))
        )
    for name, text, value in CONSTANTS:
        items.append(declare(name, f"{text}.", pieces(value, SINGLE), pieces(value, DOUBLE)))
    items.append(bits("TURNS_PER_RADIAN", "1 / 2π", lambda: 1 / (2 * mp.pi)))
    items.append(bits("TURNS_PER_LN_2", "ln 2 / 2π", lambda: mp.log(2) / (2 * mp.pi)))
    TARGET.write_text("\n".join(items), encoding="utf-8")


if __name__ == "__main__":
    main()
