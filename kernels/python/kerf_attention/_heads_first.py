"""Calls in PyTorch's own layout, (batch, heads, seqlen, dim)."""

import torch
from torch import Tensor

from ._describe import Options, Tensors
from .flash import run

# A block mask's entries, if there is one, and a block's queries and keys.
Selection = tuple[Tensor | None, int, int]


def check_heads(query: Tensor, key: Tensor, enable_gqa: bool) -> None:
    if key.shape[1] != query.shape[1] and not enable_gqa:
        raise ValueError(f"query has {query.shape[1]} heads and key has {key.shape[1]}; that needs enable_gqa=True")


def attend_heads_first(
    operands: tuple[Tensor, Tensor, Tensor], extras: Tensors, options: Options, with_lse: bool
) -> tuple[Tensor, Tensor | None]:
    """Returns out and the lse, given options.heads_first. A key and value with a batch of 1 serve all sequences."""
    q, k, v = operands
    if (batch := q.shape[0]) > 1:
        k, v = (tensor.expand(batch, -1, -1, -1) if tensor.shape[0] == 1 else tensor for tensor in (k, v))
    result = run({"q": q, "k": k, "v": v, **extras}, options, with_lse)
    return result[:2] if isinstance(result, tuple) else (result, None)


def attend_traced(
    trace: tuple[str, Tensors],
    operands: tuple[Tensor, Tensor, Tensor],
    selection: Selection,
    scale: float | None,
    with_lse: bool,
) -> tuple[Tensor, Tensor | None]:
    (functions, extras), (entries, block_q, block_k) = trace, selection
    options = Options(
        scale,
        deterministic=torch.are_deterministic_algorithms_enabled(),
        block_q=block_q,
        block_k=block_k,
        heads_first=True,
        functions=functions,
    )
    return attend_heads_first(
        operands, extras if entries is None else extras | {"block_mask": entries}, options, with_lse
    )
