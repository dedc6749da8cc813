"""Races kerf_attention against whichever of its peers can be imported, on one GPU.

    python race.py --json results.json                     # everything
    python race.py --only 'mla|mixed' --contenders 'kerf|fa3' --jobs 4

Inputs are random bfloat16. A contender is timed only if its results agree with Kerf's. Contenders take turns, in an
order that rotates, and a time is the median over the rounds. Planning that a peer does once for all layers is not
timed. `ratio` is the fastest peer's time over Kerf's: above 1, Kerf wins.

With --jobs, processes compile side by side, and a file lock then gives each the GPU alone while it measures.
"""

import argparse
import fcntl
import json
import math
import multiprocessing
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from contenders import CONTENDERS, NotOffered
from inputs import DEVICE, DTYPE, Problem
from timing import Entry, call_on_each, capture, microseconds, take_turns
from torch import Tensor
from workloads import WORKLOADS, Workload

Record = dict[str, Any]

TOLERANCE = 0.02  # of the difference's norm, relative to that of Kerf's result
LOCK = Path(tempfile.gettempdir()) / "attention-race.lock"


class Heat:
    """One direction of one workload: the contenders that agree with the first, and why the others are out."""

    def __init__(self, w: Workload, direction: str) -> None:
        self.w, self.direction = w, direction
        self.entries: dict[str, Entry] = {}
        self.failures: dict[str, str] = {}
        self.expected: Sequence[Tensor] = ()

    @contextmanager
    def trying(self, name: str) -> Iterator[None]:
        try:
            yield
        except (NotOffered, ModuleNotFoundError):
            pass
        except Exception as error:
            self.entries.pop(name, None)
            self.failures[name] = f"{type(error).__name__}: {error}"[:600]

    def admit(self, name: str, results: Sequence[Tensor], run: Callable[[], object], calls: int) -> None:
        self.expected = self.expected or results
        errors = [self.difference(*pair) for pair in zip(results, self.expected, strict=True)]
        if not all(error <= TOLERANCE for error in errors):
            raise ValueError(f"results differ by {errors}")
        self.entries[name] = Entry(run, calls, max(errors))

    def difference(self, actual: Tensor, expected: Tensor) -> float:
        actual, expected = actual.detach().float().flatten(), expected.detach().float().flatten()
        if self.w.dropout:  # each library draws its own mask, so only the sizes can agree
            return abs(float(actual.norm() / expected.norm()) - 1)
        return float((actual - expected).norm() / expected.norm())


def enter(w: Workload, names: Sequence[str]) -> list[Heat]:
    """Runs each contender once, which compiles it, and compares the results."""
    torch.manual_seed(0)
    problem = Problem(w)
    copies = problem.draw_copies()
    inputs = copies[0]
    d_out = torch.randn(*inputs[0].shape[:-1], w.dim_v, device=DEVICE, dtype=DTYPE)
    forward, backward = Heat(w, "forward"), Heat(w, "backward")
    for name in names:
        with forward.trying(name):
            attend = CONTENDERS[name](problem)
            out = attend(*inputs)
            out = out if isinstance(out, Tensor) else torch.cat([part.flatten() for part in out])
            forward.admit(name, [out], partial(call_on_each, attend, copies), len(copies))
            if w.backward:
                with backward.trying(name):
                    gradients = partial(torch.autograd.grad, out, inputs, d_out.view(out.shape), retain_graph=True)
                    backward.admit(name, gradients(), gradients, 1)
    return [forward, backward] if w.backward else [forward]


def record_of(heat: Heat, direction: str, times: dict[str, float], **details: Any) -> Record:
    peers = {name: value for name, value in times.items() if not name.startswith("kerf")}
    fastest = min(peers, key=peers.__getitem__, default=None)
    return {
        "workload": heat.w.name,
        "direction": direction,
        "microseconds": {name: round(value, 2) for name, value in times.items()},
        "fastest_peer": fastest,
        "ratio": round(peers[fastest] / times["kerf"], 3) if fastest and "kerf" in times else None,
        **details,
    }


def measure(heat: Heat, rounds: int, seconds: float) -> Iterator[Record]:
    if heat.direction == "forward":
        for name, entry in list(heat.entries.items()):
            with heat.trying(name):
                capture(entry)
    series = take_turns(heat.entries, rounds)
    times = {name: statistics.median(values) for name, values in series.items()}
    quartiles = {name: [round(x, 2) for x in statistics.quantiles(values)[::2]] for name, values in series.items()}
    errors = {name: round(entry.error, 5) for name, entry in heat.entries.items()}
    yield record_of(heat, heat.direction, times, quartiles=quartiles, errors=errors, failures=heat.failures)
    if heat.w.sustained and seconds and times:
        sustained = {}
        for name, entry in heat.entries.items():
            if name not in ("fa2", "flex"):  # far behind
                repeats = math.ceil(seconds * 1e6 / times[name] / entry.calls)
                microseconds(entry.run, repeats // 8 + 1)  # so that the first starts at the power limit too
                sustained[name] = microseconds(entry.run, repeats) / entry.calls
        yield record_of(heat, f"{heat.direction}-sustained", sustained)


@contextmanager
def gpu_lock(mode: int) -> Iterator[None]:
    with LOCK.open("a") as file:
        fcntl.flock(file, mode)
        yield
        torch.cuda.synchronize()
        torch.cuda.empty_cache()


def line_of(record: Record) -> str:
    times = " ".join(f"{name}={value:.1f}" for name, value in record["microseconds"].items())
    return f"{record['workload']} {record['direction']}: {record['ratio']} of {record['fastest_peer']} | {times}"


def warm_up(w: Workload, names: Sequence[str]) -> None:
    for heat in enter(w, names):
        for name, reason in heat.failures.items():
            print(f"# {w.name} {heat.direction} {name}: {reason}", flush=True)


def race(w: Workload, names: Sequence[str], options: argparse.Namespace, journal: Path) -> None:
    for heat in enter(w, names):
        if options.direction not in (None, heat.direction):
            continue
        for record in measure(heat, options.rounds, options.sustain):
            print(line_of(record), flush=True)
            with journal.open("a") as file:
                file.write(json.dumps(record) + "\n")


def work(workloads: Sequence[Workload], names: Sequence[str], options: argparse.Namespace, journal: Path) -> None:
    from torch._dynamo import config as dynamo
    from torch._functorch import config as functorch

    dynamo.recompile_limit = 1000
    functorch.donated_buffer = False  # lets a compiled backward run twice
    with gpu_lock(fcntl.LOCK_SH):
        torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured
        for w in workloads:
            warm_up(w, names)
            torch.cuda.empty_cache()
            print(f"# {w.name} is compiled", flush=True)
    for w in workloads:
        with gpu_lock(fcntl.LOCK_EX):
            try:
                race(w, names, options, journal)
            except Exception as error:
                print(f"# {w.name} failed: {type(error).__name__}: {error}", flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", help="a regular expression to find in the names of workloads")
    parser.add_argument("--contenders", default="", help="the same for contenders; Kerf always runs")
    parser.add_argument("--direction", choices=("forward", "backward"), help="default: both")
    parser.add_argument("--rounds", type=int, default=16)
    parser.add_argument("--sustain", type=float, default=0.0, help="seconds of a series at the power limit")
    parser.add_argument("--jobs", type=int, default=1, help="processes that compile side by side")
    parser.add_argument("--deadline", type=float, default=3600.0, help="seconds after which to keep what is done")
    parser.add_argument("--json", type=Path, help="where to write the results")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    workloads = [w for w in WORKLOADS if re.search(options.only, w.name)]
    workloads = [w for w in workloads if w.backward or options.direction != "backward"]
    names = [name for name in CONTENDERS if name == "kerf" or re.search(options.contenders, name)]
    jobs = min(options.jobs, len(workloads))
    deadline = time.monotonic() + options.deadline
    with tempfile.NamedTemporaryFile("r") as journal:
        context = multiprocessing.get_context("fork")  # CUDA has not been touched yet
        workers = [
            context.Process(target=work, args=(workloads[job::jobs], names, options, Path(journal.name)))
            for job in range(jobs)
        ]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join(max(0.0, deadline - time.monotonic()))
        for worker in workers:
            worker.kill()
        records = [json.loads(line) for line in journal]
    position = {w.name: index for index, w in enumerate(workloads)}
    records.sort(key=lambda record: position[record["workload"]])
    unfinished = [name for name in position if all(record["workload"] != name for record in records)]
    if options.json:
        report = {
            "gpu": torch.cuda.get_device_name(),
            "torch": torch.__version__,
            "cudnn": torch.backends.cudnn.version(),
            "unfinished": unfinished,
            "results": records,
        }
        options.json.write_text(json.dumps(report, indent=1) + "\n")
    if unfinished or not records or any("kerf" not in record["microseconds"] for record in records):
        raise SystemExit("Kerf failed on a workload")


if __name__ == "__main__":
    main()
