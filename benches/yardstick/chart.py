#!/usr/bin/env python3
"""Draw a yardstick run as SVG: `python chart.py RUN.json > CHART.svg`, for a file from `yardstick.py --json`."""

from __future__ import annotations

import json
import math
import sys
from html import escape
from pathlib import Path

SERIES = {"torch": "#d97706", "torch.compile": "#7c3aed", "sateen": "#0f766e"}
TICKS = [1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8]
LEFT, TOP, ROW, OCTAVE = 200, 60, 16, 60


def across(speed: float) -> float:
    return LEFT + OCTAVE * math.log2(speed / TICKS[0])


def main() -> None:
    rows = json.loads(Path(sys.argv[1]).read_text())
    width, bottom = across(TICKS[-1]) + 40, TOP + ROW * len(rows)
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 30}" font-family="sans-serif"')
    print(' font-size="11"><rect width="100%" height="100%" fill="white"/>')
    print(f'<text x="{LEFT}" y="18" font-size="13">Speed, as a multiple of the fastest peer\'s</text>')
    for place, (name, colour) in enumerate(SERIES.items()):
        print(f'<text x="{LEFT + 110 * place}" y="38" fill="{colour}">&#9679; {name}</text>')
    for tick in TICKS:
        x, label = across(tick), f"1/{1 / tick:g}" if tick < 1 else tick
        print(f'<path d="M{x} {TOP - 10}V{bottom}" stroke="{"#555" if tick == 1 else "#ddd"}"/>')
        print(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{label}</text>')
    for place, row in enumerate(rows):
        y, seconds = TOP + ROW * place, row["seconds"]
        best = min(time for name, time in seconds.items() if not name.startswith("sateen"))
        print(f'<path d="M{LEFT} {y}H{across(TICKS[-1])}" stroke="#eee"/>')
        print(f'<text x="{LEFT - 12}" y="{y + 4}" text-anchor="end">{escape(row["group"] + "/" + row["name"])}</text>')
        for name, colour in SERIES.items():
            if name in seconds:
                print(f'<circle cx="{across(best / seconds[name]):.1f}" cy="{y}" r="4" fill="{colour}"/>')
    print("</svg>")


if __name__ == "__main__":
    main()
