"""A Triton matmul. triton/ is its cache from Triton 3.6, and matmul.ncu-rep a profile of it on an H200."""

# The cache refers to the kernel's lines by their numbers.
import torch
import triton
import triton.language as tl


@triton.jit
def matmul(a, b, c, n, tile: tl.constexpr):
    rows = tl.program_id(0) * tile + tl.arange(0, tile)
    columns = tl.program_id(1) * tile + tl.arange(0, tile)
    steps = tl.arange(0, tile)
    total = tl.zeros((tile, tile), tl.float32)
    for k in range(0, n, tile):
        left = tl.load(a + rows[:, None] * n + (k + steps)[None, :])
        right = tl.load(b + (k + steps)[:, None] * n + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16))


def run(n: int) -> None:
    a, b, c = (torch.randn(n, n, device="cuda", dtype=torch.float16) for _ in range(3))
    matmul[(n // 64, n // 64)](a, b, c, n, 64)
    torch.cuda.synchronize()


# TRITON_CACHE_DIR=cache ncu -k matmul --section SourceCounters --section LaunchStats -o matmul python matmul.py
run(2048)
