"""What kerf-replay's benchmark records: replay_step.py once | time | large

once   one training step of a small transformer, with kernels of ATen, cuBLAS, cuDNN, Triton and Kerf
time   the median time of such steps
large  one launch that reaches 4 GB
"""

import resource
import statistics
import sys
import time

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from kerf_attention import flash_attn_func
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

WORDS, WIDTH, HEADS, BATCH, LENGTH = 1000, 256, 4, 4, 256


@triton.jit
def add_positions(x, positions, PERIOD: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at) + tl.load(positions + at % PERIOD))


def with_cudnn(q, k, v):
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        out = F.scaled_dot_product_attention(*(t.transpose(1, 2) for t in (q, k, v)), is_causal=True)
    return out.transpose(1, 2)


def with_kerf(q, k, v):
    return flash_attn_func(q, k, v, causal=True)


class Block(nn.Module):
    def __init__(self, attend):
        super().__init__()
        self.attend = attend
        self.qkv = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.out = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH), nn.Dropout(0.1)
        )

    def forward(self, x):
        q, k, v = self.qkv(x).view(BATCH, LENGTH, 3, HEADS, -1).unbind(2)
        x = x + self.out(self.attend(q, k, v).flatten(2))
        return x + self.mlp(x)


def make_step():
    torch.manual_seed(0)
    layers = [nn.Embedding(WORDS, WIDTH), Block(with_cudnn), Block(with_kerf), nn.Linear(WIDTH, WORDS)]
    model = nn.Sequential(*layers).bfloat16().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    words = torch.randint(WORDS, (BATCH, LENGTH)).cuda()
    positions = torch.randn(LENGTH, WIDTH).bfloat16().cuda()

    def step():
        start = time.perf_counter()
        x = model[0](words)
        add_positions[(x.numel() // 1024,)](x, positions, positions.numel(), 1024)
        optimizer.zero_grad()
        F.cross_entropy(model[1:](x).flatten(0, 1).float(), words.flatten()).backward()
        optimizer.step()
        torch.cuda.synchronize()
        return time.perf_counter() - start

    return step


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def large():
    x = torch.rand(1 << 30, device="cuda")
    x[:8].abs_()  # loads the module
    torch.cuda.synchronize()
    before, start = peak_megabytes(), time.perf_counter()
    x.neg_()
    torch.cuda.synchronize()
    print(
        f"the launch took {time.perf_counter() - start:.1f} s; peak memory went from {before} to {peak_megabytes()} MB"
    )


if sys.argv[1] == "large":
    large()
elif sys.argv[1] == "time":
    step = make_step()
    print(f"a step takes {1e3 * statistics.median([step() for _ in range(105)][5:]):.2f} ms")
else:
    make_step()()
