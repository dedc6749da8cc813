"""Scores race.py's results: Kerf's time against the fastest peer's, in each row.

Of several runs, each time's median counts.
On an H200, a peer that took no part counts with its time in peers_h200.json.
"""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

Times = dict[str, dict[str, float]]


class Row(NamedTuple):
    title: str
    kerf: float
    peer: float
    peer_name: str

    @property
    def ratio(self) -> float:
        return self.peer / self.kerf


def load(path: Path) -> tuple[str, Times]:
    report = json.loads(path.read_text())
    results = (row for row in report["results"] if not row["direction"].endswith("sustained"))
    return report["gpu"], {f"{row['workload']} {row['direction']}": row["microseconds"] for row in results}


def load_medians(paths: list[Path]) -> tuple[str, Times]:
    gpus, runs = zip(*map(load, paths), strict=True)
    if len(set(gpus)) > 1:
        raise SystemExit(f"the runs are from different GPUs: {', '.join(sorted(set(gpus)))}")
    medians: Times = {}
    for title in runs[0]:
        rows = [run[title] for run in runs if title in run]
        medians[title] = {name: median(row[name] for row in rows if name in row) for name in rows[0]}
    return gpus[0], medians


def rows_of(measured: Times, recorded: Times) -> list[Row]:
    rows = []
    for title, times in measured.items():
        peers = [(time, name) for name, time in (recorded.get(title, {}) | times).items() if "kerf" not in name]
        if peers and "kerf" in times:
            rows.append(Row(title, times["kerf"], *min(peers)))
    return rows


def draw(rows: list[Row], picture: Path) -> None:
    import matplotlib.pyplot as plt

    half = (len(rows) + 1) // 2
    figure, charts = plt.subplots(1, 2, figsize=(11, 1 + 0.15 * half), sharex=True)
    for axes, shown in zip(charts, (rows[:half], rows[half:]), strict=True):
        colors = ["#1f6fb2" if row.ratio >= 1 else "#d55e00" for row in shown]
        axes.barh([row.title for row in shown], [row.ratio - 1 for row in shown], left=1, color=colors)
        axes.axvline(1, color="black", linewidth=0.6)
        axes.set(xlabel="the fastest peer's time over Kerf's", ylim=(len(shown), -1))
        axes.tick_params(axis="y", labelsize=7)
        axes.spines[["top", "right"]].set_visible(False)
    figure.tight_layout()
    figure.savefig(picture, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--picture", type=Path, help="draw the rows there; needs matplotlib")
    options = parser.parse_args()
    gpu, measured = load_medians(options.results)
    recorded_gpu, recorded = load(Path(__file__).with_name("peers_h200.json"))
    rows = rows_of(measured, recorded if gpu == recorded_gpu else {})
    if not rows:
        raise SystemExit(f"no peer took part, and none is recorded for the {gpu}")
    for row in rows:
        print(f"{row.ratio:5.2f}  {row.title}: {row.kerf:.1f} us, {row.peer_name} {row.peer:.1f}")
    ratios = [row.ratio for row in rows]
    print(f"{len(rows)} rows on an {gpu}: geometric mean {geometric_mean(ratios):.3f}, lowest {min(ratios):.2f}")
    if gains := [times["kerf-baseline"] / times["kerf"] for times in measured.values() if "kerf-baseline" in times]:
        print(f"beside the baseline: geometric mean {geometric_mean(gains):.3f}, lowest {min(gains):.3f}")
    if options.picture:
        draw(rows, options.picture)


if __name__ == "__main__":
    main()
