"""Times the assert_close command beside torch.testing.assert_close.

The command's time is its whole process, with both files in the page cache. PyTorch's is the call alone, on tensors
already in memory.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

COLUMNS = 128


def spoil_nothing(actual: torch.Tensor) -> None:
    pass


def spoil_one_tile(actual: torch.Tensor) -> None:
    actual[-64:] += 1


def spoil_everything(actual: torch.Tensor) -> None:
    actual += 1


CASES: list[tuple[str, str, Callable[[torch.Tensor], None]]] = [
    ("float32", "close", spoil_nothing),
    ("float32", "one tile wrong", spoil_one_tile),
    ("float32", "all wrong", spoil_everything),
    ("bfloat16", "close", spoil_nothing),
    ("float16", "close", spoil_nothing),
    ("float64", "close", spoil_nothing),
]


def torch_is_close(actual: torch.Tensor, expected: torch.Tensor) -> bool:
    try:
        torch.testing.assert_close(actual, expected)
    except AssertionError:
        return False
    return True


def command_is_close(command: list[str]) -> bool:
    status = subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode
    if status not in (0, 1):
        raise SystemExit(f"assert_close exited with {status}")
    return status == 0


def median_seconds(is_close: Callable[[], bool], wanted: bool, runs: int) -> float:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        if is_close() != wanted:
            raise SystemExit(f"{is_close} gave the wrong verdict")
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def make_pair(dtype: torch.dtype, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Normal values, and the same off by up to one rounding, as two correct kernels would be."""
    rows, tile = size // dtype.itemsize // COLUMNS, 8192
    expected = torch.randn(tile, COLUMNS, dtype=torch.float64)
    actual = expected * (1 + torch.finfo(dtype).eps / 4 * torch.rand_like(expected))
    return actual.to(dtype).repeat(rows // tile, 1), expected.to(dtype).repeat(rows // tile, 1)


def save_raw(tensor: torch.Tensor, path: Path) -> str:
    with path.open("wb") as out:
        tensor.view(torch.uint8).numpy().tofile(out)
        os.fsync(out.fileno())  # or the kernel writes it back during the timing
    return str(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--megabytes", type=int, default=1024, help="of each tensor")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    torch.set_num_threads(cores)
    torch.manual_seed(1)
    print(f"two tensors of {args.megabytes} MiB, {cores} cores, PyTorch {torch.__version__}, median of {args.runs}")
    print(f"{'type':10}{'case':16}{'assert_close':>13}{'PyTorch':>11}{'ratio':>8}")
    for dtype, case, spoil in CASES:
        actual, expected = make_pair(getattr(torch, dtype), args.megabytes << 20)
        spoil(actual)
        with tempfile.TemporaryDirectory() as folder:
            files = [save_raw(actual, Path(folder, "actual")), save_raw(expected, Path(folder, "expected"))]
            command = [args.program, *files, "--dtype", dtype, "--shape", f"{len(actual)},{COLUMNS}"]
            ours = median_seconds(partial(command_is_close, command), case == "close", args.runs)
        theirs = median_seconds(partial(torch_is_close, actual, expected), case == "close", args.runs)
        print(f"{dtype:10}{case:16}{ours:11.3f} s{theirs:9.3f} s{theirs / ours:7.1f}x", flush=True)


if __name__ == "__main__":
    main()
