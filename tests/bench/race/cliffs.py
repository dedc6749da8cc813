"""Looks for cliffs: sizes at which one more query or head costs Kerf far more than the work that it adds.

A step is the ratio of two neighbouring times, over the ratio of their sizes. A mixed batch is also timed beside its
chunk and its decodes in a call each.
"""

import argparse
import json
import statistics
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

import torch
from contenders import CONTENDERS
from inputs import Problem
from timing import Entry, call_on_each, capture, take_turns
from workloads import Workload, decode, mixed, mla

ROUNDS = 6
COMPILERS = 8
# Tiles end at multiples of 16 queries.
QUERIES = sorted({*range(1, 34), *range(48, 513, 16), *range(49, 513, 16)})
DECODES = (1, 2, 4, 8, 16, 32, 64, 128, 256)

SWEEPS: dict[str, tuple[Sequence[int], Callable[[int], Workload]]] = {
    "queries on 32k keys": (QUERIES, lambda count: mixed("", count, 32768, 0)),
    "queries in each of 32 sequences": (QUERIES, lambda count: decode("", 32, count)),
    "group size, decode": (range(1, 17), lambda group: decode("", 64, 1, 4 * group, 4)),
    "group size, mixed batch": (range(1, 17), lambda group: mixed("", 512, 2048, 128, 4 * group, 4)),
    "MLA heads": (range(8, 129), lambda heads: mla("", 64, heads)),
}
MIXES = {"decodes beside a chunk of 512": 2048, "long decodes beside it": 16384}

Series = dict[int, dict[str, float]]


def compile_for(w: Workload) -> None:
    problem = Problem(w)
    CONTENDERS["kerf"](problem)(*problem.draw_inputs())


def time_of(w: Workload, names: Sequence[str]) -> dict[str, float]:
    problem = Problem(w)
    copies = problem.draw_copies()
    entries = {name: Entry(partial(call_on_each, CONTENDERS[name](problem), copies), len(copies), 0) for name in names}
    for entry in entries.values():
        capture(entry)
    return {name: statistics.median(times) for name, times in take_turns(entries, ROUNDS).items()}


def report_steps(title: str, series: Series) -> None:
    steps = [
        (series[high]["kerf"] / series[low]["kerf"] * low / high, low)
        for low, high in pairwise(series)
        if high == low + 1
    ]
    worst = ", ".join(f"{step:.2f} after {size}" for step, size in sorted(steps, reverse=True)[:4])
    print(f"{title}: the largest steps are {worst}", flush=True)


def draw(results: dict[str, Series], picture: Path) -> None:
    import matplotlib.pyplot as plt

    figure, grid = plt.subplots(2, (len(results) + 1) // 2, figsize=(12, 5.5))
    for axes in grid.flat[len(results) :]:
        axes.remove()
    for axes, (title, series) in zip(grid.flat, results.items(), strict=False):
        for name in next(iter(series.values())):
            axes.plot(list(series), [times[name] for times in series.values()], ".-", markersize=3, label=name)
        axes.set(xlabel=title, ylim=0)
        axes.spines[["top", "right"]].set_visible(False)
        if title in MIXES:
            axes.legend(frameon=False, fontsize=8)
    figure.supylabel("microseconds", fontsize=10)
    figure.tight_layout()
    figure.savefig(picture, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="where to write the times")
    parser.add_argument("--picture", type=Path, help="draw them there; needs matplotlib")
    options = parser.parse_args()
    torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured
    with ThreadPoolExecutor(COMPILERS) as pool:
        list(pool.map(compile_for, [make(size) for sizes, make in SWEEPS.values() for size in sizes]))
    results: dict[str, Series] = {}
    for title, (sizes, make) in SWEEPS.items():
        results[title] = {size: time_of(make(size), ["kerf"]) for size in sizes}
        report_steps(title, results[title])
    for title, median in MIXES.items():
        mixes = {count: mixed("", 512, 2048, count, median=median) for count in DECODES}
        results[title] = {count: time_of(w, ["kerf", "kerf-two-calls"]) for count, w in mixes.items()}
        ratio, count = max((times["kerf"] / times["kerf-two-calls"], count) for count, times in results[title].items())
        print(f"{title}: at most {ratio:.2f} of the time of two calls, with {count}", flush=True)
    if options.json:
        options.json.write_text(json.dumps(results) + "\n")
    if options.picture:
        draw(results, options.picture)


if __name__ == "__main__":
    main()
