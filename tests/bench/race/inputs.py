"""A workload's tensors."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

import torch
from torch import Tensor
from workloads import LATENT, Workload

DEVICE = "cuda"
DTYPE = torch.bfloat16
SPARSE_BLOCK = 128
BYTES_PER_TURN = 256 << 20  # copies of the inputs are added until they hold this much
MAX_COPIES = 16

Inputs = tuple[Tensor, Tensor, Tensor]


def int32(values: Sequence[int]) -> Tensor:
    return torch.tensor(values, dtype=torch.int32, device=DEVICE)


def starts(lens: Sequence[int]) -> Tensor:
    return int32([0, *accumulate(lens)])


class Problem:
    """What all contenders and all copies of the inputs share: lengths, the page table and the features' tensors."""

    def __init__(self, w: Workload, table: Tensor | None = None) -> None:
        self.w = w
        self.cu_q, self.cu_k, self.k_lens = starts(w.q_lens), starts(w.k_lens), int32(w.k_lens)
        self.max_q, self.max_k = max(w.q_lens), max(w.k_lens)
        self.uniform = len(set(w.q_lens)) == 1
        self.pages = [math.ceil(length / w.page) for length in w.k_lens]
        self.table = self.draw_table() if table is None else table
        self.sinks = torch.randn(w.heads, device=DEVICE, dtype=DTYPE)
        self.slopes = torch.tensor([2 ** (-8 * (head + 1) / w.heads) for head in range(w.heads)], device=DEVICE)
        self.blocks = self.draw_blocks() if w.density else None

    def draw_table(self) -> Tensor:
        order = torch.arange(sum(self.pages)) if self.w.layout == "cache" else torch.randperm(sum(self.pages))
        return torch.nn.utils.rnn.pad_sequence(list(order.split(self.pages)), batch_first=True).to(DEVICE, torch.int32)

    def draw_blocks(self) -> Tensor:
        side = self.max_q // SPARSE_BLOCK
        kept = torch.rand(self.w.batch, self.w.heads, side, side, device=DEVICE) < self.w.density
        return kept | torch.eye(side, dtype=torch.bool, device=DEVICE)

    def block_lists(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The counts and indices of partial blocks, of which there are none, and of full ones."""
        assert self.blocks is not None
        counts = self.blocks.sum(-1).int()
        indices = self.blocks.int().argsort(dim=-1, descending=True, stable=True).int()
        return torch.zeros_like(counts), torch.zeros_like(indices), counts, indices

    def page_lists(self) -> tuple[Tensor, Tensor, Tensor]:
        """The table as FlashInfer takes it: where each row starts, the pages, and the keys in each last page."""
        used = torch.arange(self.table.shape[1], device=DEVICE) < int32(self.pages)[:, None]
        return starts(self.pages), self.table[used], (self.k_lens - 1) % self.w.page + 1

    def part(self, sequences: slice) -> "Problem":
        w = replace(self.w, q_lens=self.w.q_lens[sequences], k_lens=self.w.k_lens[sequences])
        return Problem(w, self.table[sequences, : math.ceil(max(w.k_lens) / w.page)].contiguous())

    def draw_inputs(self) -> Inputs:
        w = self.w
        normal = partial(torch.randn, device=DEVICE, dtype=DTYPE, requires_grad=w.backward)
        rectangular = w.layout in ("dense", "cache")
        queries = (w.batch, self.max_q) if rectangular else (sum(w.q_lens),)
        keys = (w.batch, self.max_k) if rectangular else (sum(self.pages), w.page)
        rows = (sum(w.k_lens),) if w.layout == "packed" else keys
        q, k = normal(*queries, w.heads, w.dim), normal(*rows, w.kv_heads, w.dim)
        return q, k, k[..., :LATENT] if w.layout == "mla" else normal(*rows, w.kv_heads, w.dim_v)

    def draw_copies(self) -> list[Inputs]:
        inputs = self.draw_inputs()
        size = sum(x.nbytes for x in inputs[: 2 if self.w.layout == "mla" else 3])
        return [inputs] + [self.draw_inputs() for _ in range(min(MAX_COPIES, math.ceil(BYTES_PER_TURN / size)) - 1)]

    def batched(self, q: Tensor) -> Tensor:
        return q.view(self.w.batch, self.max_q, self.w.heads, -1)
