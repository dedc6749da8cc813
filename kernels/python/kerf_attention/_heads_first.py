"""Calls in PyTorch's own layout, (batch, heads, seqlen, dim)."""

from torch import Tensor

from ._describe import Options, Tensors
from .flash import run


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
