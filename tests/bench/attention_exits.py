"""Counts the processes that do not exit with 0 when they end right after a backward pass, many at a time.

Each is forked from this one, which has imported PyTorch but not touched the GPU.
"""

import argparse
import collections
import os
import sys

import torch
from kerf_attention import flash_attn_func


def train_and_leave() -> None:
    q = torch.randn(1, 128, 8, 64, device="cuda", dtype=torch.bfloat16, requires_grad=True)
    flash_attn_func(q, q, q).sum().backward()
    sys.exit(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=200)
    parser.add_argument("--at-once", type=int, default=20)
    options = parser.parse_args()
    statuses: collections.Counter[int] = collections.Counter()
    for number in range(options.processes + options.at_once):
        if number >= options.at_once:
            statuses[os.waitstatus_to_exitcode(os.wait()[1])] += 1
            if statuses.total() % options.at_once == 0:
                print(f"{statuses.total()} ended, {statuses[0]} with 0", flush=True)
        if number < options.processes and os.fork() == 0:
            train_and_leave()
    print(f"{statuses[0]} of {options.processes} processes exited with 0; all statuses: {dict(statuses)}")
    sys.exit(statuses[0] != options.processes)


if __name__ == "__main__":
    main()
