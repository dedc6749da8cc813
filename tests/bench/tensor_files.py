"""Times the assert_close command on the same float32 data in each format, with the files in the page cache."""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

FORMATS = ("npy", "pt", "npz")
CASES = {"close": 0, "all wrong": 1}  # and their exit statuses


def save(path: Path, megabytes: int, offset: float) -> None:
    """Runs in a process of its own, since a child's peak memory starts from its parent's."""
    import numpy as np  # noqa: PLC0415
    import torch  # noqa: PLC0415

    torch.manual_seed(1)
    tensor = (torch.randn(2048, 128) + offset * torch.rand(2048, 128)).repeat(megabytes, 1)
    torch.save(tensor, path.with_suffix(".pt"))
    np.save(path.with_suffix(".npy"), tensor.numpy())
    np.savez(path.with_suffix(".npz"), tensor.numpy())
    os.sync()  # or the kernel writes them back during the timing


def save_apart(path: Path, megabytes: int, offset: float) -> None:
    process = multiprocessing.Process(target=save, args=(path, megabytes, offset))
    process.start()
    process.join()


def measure(command: list[str], wanted: int) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in MB."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if os.waitstatus_to_exitcode(status) != wanted:
        raise SystemExit(f"{command} gave the wrong verdict")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--megabytes", type=int, default=1024, help="of each tensor")
    parser.add_argument("--runs", type=int, default=9)
    args = parser.parse_args()
    print(f"two tensors of {args.megabytes} MiB, {len(os.sched_getaffinity(0))} cores, median of {args.runs}")
    with tempfile.TemporaryDirectory() as folder:
        save_apart(Path(folder, "expected"), args.megabytes, 0)
        for case, wanted in CASES.items():
            save_apart(Path(folder, "actual"), args.megabytes, 1 if wanted else 1e-6)
            commands = [[args.program, f"{folder}/actual.{kind}", f"{folder}/expected.{kind}"] for kind in FORMATS]
            rounds = [[measure(command, wanted) for command in commands] for _ in range(args.runs)]
            for kind, runs in zip(FORMATS, zip(*rounds, strict=True), strict=True):
                seconds, memory = zip(*runs, strict=True)
                print(f"{case:11}{kind:5}{statistics.median(seconds):7.3f} s{max(memory):5.0f} MB", flush=True)


if __name__ == "__main__":
    main()
