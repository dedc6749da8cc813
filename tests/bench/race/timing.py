"""Timing contenders in turns.

L2 is cleared before each turn. A forward turn replays a CUDA graph with one call for each of several copies of the
inputs, like the layers of a model, so that neither the host nor the timer's resolution shows. A backward turn is queued
behind a wait, which hides the host as well.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from contenders import Attend
from inputs import DEVICE, Inputs


@dataclass
class Entry:
    """One contender, ready for one direction of one workload."""

    run: Callable[[], object]
    calls: int
    error: float
    queued_by_host: bool = True


def call_on_each(attend: Attend, copies: Sequence[Inputs]) -> None:
    for inputs in copies:
        attend(*inputs)


def capture(entry: Entry) -> None:
    graph = torch.cuda.CUDAGraph()
    entry.run()
    torch.cuda.synchronize()
    graph.capture_begin()
    try:
        entry.run()
    finally:
        graph.capture_end()
    # The old function holds the tensors and plans that the graph points to.
    entry.run, entry.queued_by_host = partial(lambda _owner: graph.replay(), entry.run), False


def microseconds(run: Callable[[], object], repeats: int = 1) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    for _ in range(repeats):
        run()
    end.record()
    end.synchronize()
    return 1000 * start.elapsed_time(end) / repeats


def take_turns(entries: dict[str, Entry], rounds: int) -> dict[str, list[float]]:
    larger_than_l2 = torch.zeros(64 << 20, device=DEVICE)
    order = list(entries)
    times: dict[str, list[float]] = {name: [] for name in order}
    for _ in range(rounds + 1):
        for name in order:
            entry = entries[name]
            torch.cuda._sleep(4_000_000 if entry.queued_by_host else 400_000)
            larger_than_l2.sum()  # reading leaves no lines to write back
            times[name].append(microseconds(entry.run) / entry.calls)
        order = order[1:] + order[:1]
    return {name: series[1:] for name, series in times.items()}
