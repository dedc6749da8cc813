"""Plays its standard input back as an SVG picture of a terminal, line by line:

./dev demo 2>&1 | python3 scripts/draw_terminal.py > docs/images/reduction.svg
"""

import itertools
import sys
from html import escape

COLUMNS, CELL, ROW, MARGIN = 126, 7.3, 17, 16
COLORS = {"$": "#7ee787", "//": "#8b949e", "Error": "#ff7b72", "Reduced": "#79c0ff"}


def draw(lines: list[str]) -> str:
    width, height = round(COLUMNS * CELL + 2 * MARGIN), len(lines) * ROW + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}">',
        "<style>text { font: 12px monospace; white-space: pre; animation: come 1ms backwards }",
        "@keyframes come { from { opacity: 0 } }",
        "@media (prefers-reduced-motion) { text { animation: none } }</style>",
        '<rect width="100%" height="100%" rx="8" fill="#0d1117"/>',
    ]
    delay = 0.0
    for row, line in enumerate(lines):
        delay += 0.6 if line.startswith("$") or " tests, " in line else 0.03
        color = next((color for start, color in COLORS.items() if line.startswith(start)), "#e6edf3")
        shown = line if len(line) <= COLUMNS else line[: COLUMNS - 1] + "…"
        place = f'x="{MARGIN}" y="{MARGIN + 12 + row * ROW}" xml:space="preserve"'
        parts.append(f'<text {place} fill="{color}" style="animation-delay: {delay:.2f}s">{escape(shown)}</text>')
    return "\n".join([*parts, "</svg>"])


# From the demo's first command up to autodd's last line.
text = list(itertools.dropwhile(lambda line: not line.startswith("$"), sys.stdin.read().splitlines()))
print(draw(text[: 1 + next(row for row, line in enumerate(text) if line.startswith("Reduced"))]))
