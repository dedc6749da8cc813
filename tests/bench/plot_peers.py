"""Draws the results that attention_peers.py wrote with --json, one row of charts for each file.

python3 tests/bench/plot_peers.py docs/images/attention.png dense.json backward.json
"""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

CONTENDERS = {"kerf": ("Kerf", "#1f6fb2"), "cudnn": ("cuDNN", "#e69f00"), "fa2": ("FlashAttention-2", "#999999")}
DIMS = (64, 128, 256)
BAR_WIDTH = 0.27


def draw(axes: plt.Axes, rows: list[dict]) -> None:
    for offset, (name, (label, color)) in enumerate(CONTENDERS.items(), start=-1):
        rates = [row["work"] / row["seconds"][name] / 1e12 for row in rows]
        axes.bar([i + offset * BAR_WIDTH for i in range(len(rows))], rates, BAR_WIDTH, label=label, color=color)
    axes.set_xticks(range(len(rows)), [row["shape"].split("seq=")[1].replace(" ", "\n") for row in rows], fontsize=8)
    axes.spines[["top", "right"]].set_visible(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    parser.add_argument("results", type=Path, nargs="+")
    options = parser.parse_args()

    count = len(options.results)
    figure, grid = plt.subplots(count, len(DIMS), figsize=(11, 2.9 * count), sharey=True, squeeze=False)
    for charts, path in zip(grid, options.results, strict=True):
        rows = json.loads(path.read_text())
        charts[0].set_ylabel("TFLOP/s")
        for axes, dim in zip(charts, DIMS, strict=True):
            draw(axes, [row for row in rows if row["shape"].startswith(f"dim={dim} ")])
            axes.set_title(f"{rows[0]['grid'].replace('dense', 'forward')}, head size {dim}", fontsize=10)
    grid[0][0].legend(frameon=False, fontsize=8, ncols=3, loc="upper left")
    figure.tight_layout()
    figure.savefig(options.picture, dpi=100)


if __name__ == "__main__":
    main()
