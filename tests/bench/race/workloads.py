"""The shapes of real training and serving work."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Literal

Layout = Literal["dense", "packed", "cache", "paged", "mla"]
LATENT = 512  # of MLA's 576 columns


@dataclass(frozen=True)
class Workload:
    name: str
    layout: Layout
    q_lens: tuple[int, ...]
    k_lens: tuple[int, ...]
    heads: int
    kv_heads: int
    dim: int
    dim_v: int
    causal: bool = False
    window: int = 0  # the keys that a query sees, its own included
    softcap: float = 0.0
    sinks: bool = False
    alibi: bool = False
    dropout: float = 0.0
    density: float = 0.0  # the share of blocks that a random block mask keeps
    page: int = 16
    backward: bool = False
    sustained: bool = False

    @property
    def batch(self) -> int:
        return len(self.q_lens)

    @property
    def window_size(self) -> tuple[int, int]:
        return (self.window - 1, 0) if self.window else (-1, -1)

    @property
    def features(self) -> set[str]:
        return {name for name in ("window", "softcap", "sinks", "alibi", "dropout", "density") if getattr(self, name)}


def log_normal(count: int, median: int, sigma: float, longest: int) -> tuple[int, ...]:
    draw = random.Random(count * median)
    return tuple(min(longest, max(16, round(draw.lognormvariate(math.log(median), sigma)))) for _ in range(count))


def dense(name: str, batch: int, seq: int, heads: int, kv_heads: int, dim: int, **options: Any) -> Workload:
    lens = (seq,) * batch
    return replace(Workload(name, "dense", lens, lens, heads, kv_heads, dim, dim, backward=True), **options)


def packed(name: str, total: int, median: int, heads: int, kv_heads: int, dim: int, **options: Any) -> Workload:
    ends = [end for end in accumulate(log_normal(total // 16, median, 1.0, 8192)) if end < total] + [total]
    lens = tuple(end - start for start, end in pairwise([0, *ends]))
    return Workload(name, "packed", lens, lens, heads, kv_heads, dim, dim, backward=True, **options)


def contiguous(name: str, batch: int, keys: int) -> Workload:
    return Workload(name, "cache", (1,) * batch, (keys,) * batch, 32, 8, 128, 128)


def decode(name: str, batch: int, queries: int = 1, heads: int = 32, kv_heads: int = 8) -> Workload:
    lens = log_normal(batch, 2048, 0.8, 32768)
    return Workload(name, "paged", (queries,) * batch, lens, heads, kv_heads, 128, 128, causal=True)


def mixed(
    name: str, chunk: int, context: int, decodes: int, heads: int = 32, kv_heads: int = 8, median: int = 2048
) -> Workload:
    k_lens = (context, *log_normal(decodes, median, 0.8, 16 * median))
    return Workload(name, "paged", (chunk,) + (1,) * decodes, k_lens, heads, kv_heads, 128, 128, causal=True)


def mla(name: str, batch: int, heads: int, queries: int = 1) -> Workload:
    lens = log_normal(batch, 4096, 0.5, 32768)
    return Workload(name, "mla", (queries,) * batch, lens, heads, 1, 576, LATENT, causal=True, page=64)


def dense_grid() -> Iterator[Workload]:
    for seq in (1024, 4096, 16384):
        for dim in (64, 128, 256):
            for causal in (False, True):
                name = f"dense-d{dim}-{seq // 1024}k" + ("-causal" if causal else "")
                sustained = (dim, seq, causal) in ((128, 16384, False), (128, 4096, True))
                yield dense(name, 16384 // seq, seq, 2048 // dim, 2048 // dim, dim, causal=causal, sustained=sustained)


WORKLOADS = (
    *dense_grid(),
    dense("llama3-777", 1, 777, 32, 8, 128, causal=True),
    dense("llama3-3000", 1, 3000, 32, 8, 128, causal=True),
    packed("packed-llama3", 16384, 600, 32, 8, 128, causal=True),
    packed("packed-encoder", 16384, 100, 16, 16, 64),
    dense("vit-197-d64", 128, 197, 12, 12, 64),
    dense("vit-577-d64", 64, 577, 16, 16, 64),
    dense("vit-729-d72", 32, 729, 16, 16, 72),
    dense("vit-577-d80", 32, 577, 16, 16, 80),
    dense("dit-32760", 1, 32760, 12, 12, 128),
    dense("deepseek-192-128", 1, 4096, 128, 128, 192, dim_v=128, causal=True),
    dense("window-1024", 1, 16384, 32, 8, 128, causal=True, window=1024),
    dense("window-4096", 1, 16384, 32, 8, 128, causal=True, window=4096),
    dense("softcap-d256", 1, 8192, 16, 8, 256, causal=True, softcap=50.0),
    dense("gpt-oss-window-128", 1, 8192, 64, 8, 64, causal=True, window=128, sinks=True),
    dense("alibi", 2, 4096, 32, 32, 128, causal=True, alibi=True),
    dense("dropout-d64-512", 32, 512, 16, 16, 64, dropout=0.1),
    dense("dropout-d128-4k", 4, 4096, 16, 16, 128, causal=True, dropout=0.1),
    dense("sparse-10pct", 1, 16384, 16, 16, 128, density=0.1, backward=False),
    dense("sparse-50pct", 1, 16384, 16, 16, 128, density=0.5, backward=False),
    contiguous("contiguous-1x8k", 1, 8192),
    contiguous("contiguous-1x128k", 1, 131072),
    contiguous("contiguous-8x8k", 8, 8192),
    contiguous("contiguous-64x8k", 64, 8192),
    *(decode(f"decode-b{batch}", batch) for batch in (1, 8, 32, 128, 256)),
    decode("decode-b64-one-kv-head", 64, heads=8, kv_heads=1),
    decode("decode-b64-group7", 64, heads=28, kv_heads=4),
    decode("speculative-b32", 32, queries=4),
    decode("speculative-b32-group16", 32, queries=4, heads=64, kv_heads=4),
    mixed("mixed-2048+32", 2048, 4096, 32),
    mixed("mixed-512+128", 512, 2048, 128),
    mixed("mixed-512+128-group7", 512, 2048, 128, heads=28, kv_heads=4),
    mixed("mixed-512+8-long", 512, 2048, 8, median=16384),
    mixed("mixed-256+16-one-kv-head", 256, 16384, 16, heads=8, kv_heads=1),
    mixed("chunk-2048-on-8k", 2048, 8192, 0),
    mixed("chunk-64-on-32k", 64, 32768, 0),
    *(mla(f"mla-h{heads}", 64, heads) for heads in (16, 64, 128)),
    mla("mla-h128-two-tokens", 64, 128, queries=2),
)
