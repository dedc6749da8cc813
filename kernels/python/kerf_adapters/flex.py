"""Compiled FlexAttention. Sizes and settings are dynamic, so that few cases compile."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch._inductor.config
import torch.fx.experimental._config
from torch import Tensor
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

KERF_CONVENTIONS = {"layout": "bhsd", "skip-errors": "NYI:|out of resource|OutOfResources"}
OPEN = 1 << 30

# Past its limit, Dynamo would quietly run the slow reference in place of the kernels.
torch._dynamo.config.cache_size_limit = torch._dynamo.config.accumulated_cache_size_limit = 1 << 20
# Sizes that happen to be equal would share one symbol, and the next case would compile again.
torch.fx.experimental._config.use_duck_shape = False
# The suite has a process for each core already, and each would start a pool of its own.
torch._inductor.config.compile_threads = 1
compiled = torch.compile(flex_attention, dynamic=True, fullgraph=True)


# Kept, as a model would keep them, so that a timing leaves them out.
@functools.lru_cache(maxsize=4)
def numbers(device: torch.device, *values: float) -> list[Tensor]:
    return [torch.tensor(value, device=device) for value in values]


@functools.lru_cache(maxsize=1)
def make_mask(device: torch.device, seq_q: int, seq_k: int, left: int, right: int, chunk: int) -> Any:
    offset, before, after, span = numbers(
        device, seq_k - seq_q, OPEN if left < 0 else left, OPEN if right < 0 else right, chunk
    )

    def visible(batch: Tensor, head: Tensor, row: Tensor, key: Tensor) -> Tensor:
        position = row + offset
        in_window = (key >= position - before) & (key <= position + after)
        return in_window & (position >= 0) & (key // span == position // span) if chunk else in_window

    return create_block_mask(visible, None, None, seq_q, seq_k, device=device)


def make_score(q: Tensor, k: Tensor, softcap: float, alibi_slopes: Tensor | None) -> Callable[..., Tensor]:
    offset, cap = numbers(q.device, k.shape[2] - q.shape[2], softcap)
    slopes = None if alibi_slopes is None else alibi_slopes.expand(q.shape[:2]).clone()
    is_capped = bool(softcap)

    def modify(score: Tensor, batch: Tensor, head: Tensor, row: Tensor, key: Tensor) -> Tensor:
        score = cap * torch.tanh(score / cap) if is_capped else score
        return score if slopes is None else score - slopes[batch, head] * (row + offset - key).abs()

    return modify


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    attention_chunk: int = 0,
    return_attn_probs: bool = False,
) -> Any:
    if not q.shape[2] or not k.shape[2]:
        raise NotImplementedError("FlexAttention takes no empty sequence")
    left, right = window_size[0], 0 if causal else window_size[1]
    mask = (
        make_mask(q.device, q.shape[2], k.shape[2], left, right, attention_chunk)
        if max(left, right) >= 0 or attention_chunk
        else None
    )
    score = make_score(q, k, softcap, alibi_slopes) if softcap or alibi_slopes is not None else None
    return compiled(q, k, v, score, mask, softmax_scale, q.shape[1] != k.shape[1], return_lse=return_attn_probs)
