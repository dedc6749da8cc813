"""The third result of FlashAttention-2 under dropout: the weights, negative where they were dropped.

It is for tests. Most who ask for it want only the LSE beside it, so nothing is computed until it is used.
"""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from ._call import attend
from ._deferred import Deferred
from ._describe import Options, Tensors, blocks_in
from ._watching import is_watched

ROUNDING = 128
# Too small to drop or scale anything, and so the kernel that is already compiled gives the plain weights.
NO_DROPOUT = 1e-10


def places_of(tensors: Tensors, side: str) -> tuple[Tensor, Tensor]:
    """The sequence of each row of q or k, and its position there. Rows past the last sequence have one of their own."""
    operand, starts = tensors[side], tensors.get(f"cu_seqlens_{side}")
    if starts is None:
        sequences, positions = torch.ones(operand.shape[:2], device=operand.device).nonzero(as_tuple=True)
        return sequences.view(operand.shape[:2]), positions.view(operand.shape[:2])
    rows = torch.arange(len(operand), device=operand.device)
    sequences = torch.searchsorted(starts, rows, right=True) - 1
    return sequences, rows - starts[sequences]


def weights_of(tensors: Tensors, options: Options, shape: Sequence[int]) -> Tensor:
    """Where the values are rows of an identity matrix, attention returns its weights."""
    v, (batch, heads, rows, keys) = tensors["v"], shape
    key_positions, (sequences, positions) = places_of(tensors, "k")[1], places_of(tensors, "q")
    parts = []
    for first in range(0, keys, v.shape[-1]):
        identity = key_positions[..., None, None] == torch.arange(first, first + v.shape[-1], device=v.device)
        parts.append(attend({**tensors, "v": identity.expand(v.shape).to(v.dtype).contiguous()}, options, False)[0])
    inside = (sequences >= 0) & (sequences < batch) & (positions < rows)
    weights = parts[0].new_zeros(batch, rows, heads, keys)
    weights[sequences[inside], positions[inside]] = torch.cat(parts, -1)[inside][..., :keys]
    return weights.transpose(1, 2)


def as_flash_attention_scales(weights: Tensor, head_dim: int) -> Tensor:
    """It walks blocks of keys from the last to the first, and divides by the largest weight so far."""
    blocks = weights.float().unflatten(-1, (-1, 128 if head_dim <= 32 else 32 if 96 < head_dim <= 128 else 64))
    largest = blocks.amax(-1).flip(-1).cummax(-1).values.flip(-1)
    return (blocks / largest[..., None]).nan_to_num(0).flatten(-2).to(weights.dtype)


@torch.no_grad()
def compute_weights(tensors: Tensors, options: Options, shape: Sequence[int]) -> Tensor:
    weights = weights_of(tensors, options._replace(dropout=NO_DROPOUT), shape)
    # With equal scores, no weight that is kept rounds to 0.
    level = {name: torch.zeros_like(tensors[name]) for name in ("q", "alibi_slopes", "sinks") if name in tensors}
    kept = weights_of({**tensors, **level}, options, shape) != 0
    weights = as_flash_attention_scales(weights, tensors["q"].shape[-1])
    seen = weights_of({**tensors, **level}, options._replace(dropout=NO_DROPOUT), shape) != 0
    return torch.where(seen & ~kept, -weights.clamp(min=torch.finfo(weights.dtype).tiny), weights)


def signed_weights(tensors: Tensors, options: Options) -> Tensor | None:
    """(batch, heads, seqlen_q, seqlen_k), with the lengths rounded up. A tracer gets None."""
    if is_watched(tensors.values()):
        return None
    q, k = tensors["q"], tensors["k"]
    batch, rows = (len(tensors["cu_seqlens_q"]) - 1, options.max_seq_q) if "cu_seqlens_q" in tensors else q.shape[:2]
    keys = options.max_seq_k if "cu_seqlens_k" in tensors else k.shape[1]
    shape = (batch, q.shape[-2], *(ROUNDING * max(1, blocks_in(length, ROUNDING)) for length in (rows, keys)))
    detached = {name: tensor.detach() for name, tensor in tensors.items()}
    return Deferred(shape, q.dtype, q.device, functools.partial(compute_weights, detached, options, shape))
