"""Trains a small transformer with Kerf's attention and with PyTorch's, and compares the loss curves.

The task is to repeat a random half sequence, which a model can learn only through attention.
Exits with 1 if a curve strays from PyTorch's, or if the task is not learnt.
"""

import argparse
import sys

import kerf_attention as kerf
import torch
from torch import nn
from torch.nn import functional

VOCABULARY, LENGTH, BATCH, HEADS, HEAD_DIM, LAYERS = 64, 128, 32, 4, 64, 2
WIDTH = HEADS * HEAD_DIM
STEPS_A_POINT, TOLERANCE = 10, 0.05


def torch_attention(qkv):
    q, k, v = qkv.transpose(1, 3).unbind(2)
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2)


def kerf_attention(qkv):
    return kerf.flash_attn_qkvpacked_func(qkv, causal=True)


class Block(nn.Module):
    def __init__(self, attention):
        super().__init__()
        self.attention = attention
        self.qkv = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.project = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, x):
        x = x + self.project(self.attention(self.qkv(x).unflatten(2, (3, HEADS, HEAD_DIM))).flatten(2))
        return x + self.mlp(x)


class Model(nn.Module):
    def __init__(self, attention):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Parameter(torch.randn(LENGTH, WIDTH))
        self.blocks = nn.Sequential(*(Block(attention) for _ in range(LAYERS)))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY))

    def forward(self, tokens):
        return self.head(self.blocks(self.tokens(tokens) + self.positions))


def train(attention, compiled, steps):
    """The loss on the repeated half, averaged over each few steps."""
    torch.manual_seed(0)
    model = Model(attention).cuda()
    halves = torch.randint(VOCABULARY, (steps, BATCH, LENGTH // 2), device="cuda")
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-4, fused=True)
    forward = torch.compile(model, fullgraph=True) if compiled else model
    losses = []
    for half in halves:
        with torch.autocast("cuda", torch.bfloat16):
            logits = forward(half.repeat(1, 2))[:, LENGTH // 2 : -1]
            loss = functional.cross_entropy(logits.flatten(0, 1), half[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack([part.mean() for part in torch.stack(losses).split(STEPS_A_POINT)]).cpu()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--no-compile", action="store_true", help="leave out the run under torch.compile")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(77, "skipped: PyTorch sees no GPU\n")
    expected = train(torch_attention, False, options.steps)
    print(f"{'PyTorch':14}", *(f"{loss:.3f}" for loss in expected), flush=True)
    ok = bool(expected[-1] < expected[0] / 2)
    for compiled in (False,) if options.no_compile else (False, True):
        curve = train(kerf_attention, compiled, options.steps)
        gap = float((curve - expected).abs().max())
        print(
            f"Kerf {'compiled' if compiled else 'eager':9}",
            *(f"{loss:.3f}" for loss in curve),
            f"gap {gap:.4f}",
            flush=True,
        )
        ok &= gap < TOLERANCE
    sys.exit(0 if ok else 1)


if __name__ == "__main__":
    main()
