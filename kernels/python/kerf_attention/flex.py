"""PyTorch's flex_attention on Kerf's kernels, with no torch.compile."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ._block_mask import block_entries
from ._heads_first import Selection, attend_traced, check_heads
from ._tracing.trace import Modifier, trace

if TYPE_CHECKING:
    from torch.nn.attention.flex_attention import BlockMask

# The size of the one block in a BlockMask that selects nothing.
UNBOUNDED_BLOCK = 1 << 30


def selection(mask: "BlockMask | None", seq_q: int, seq_k: int) -> Selection:
    if mask is None or mask.BLOCK_SIZE[1] == UNBOUNDED_BLOCK:
        return None, 0, 0
    lengths = tuple(getattr(mask, "seq_lengths", (seq_q, seq_k)))
    if lengths != (seq_q, seq_k):
        raise ValueError(f"block_mask was made for the lengths {lengths}, but query and key have {(seq_q, seq_k)}")
    entries, (block_q, block_k) = block_entries(mask, seq_q, seq_k), mask.BLOCK_SIZE
    # One row for all queries and heads lets a KV head be read once, as decoding needs.
    return (entries[:, 0], 0, block_k) if entries.shape[1:3] == (1, 1) else (entries, block_q, block_k)


def mask_function(mask: "BlockMask | None") -> Modifier | None:
    from torch.nn.attention.flex_attention import noop_mask  # which imports the compiler, for a second

    return None if mask is None or mask.mask_mod is noop_mask else mask.mask_mod


def flex_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    score_mod: Modifier | None = None,
    block_mask: "BlockMask | None" = None,
    scale: float | None = None,
    enable_gqa: bool = False,
    return_lse: bool = False,
    kernel_options: Any = None,
    *,
    return_aux: Any = None,
) -> Any:
    """torch.nn.attention.flex_attention.flex_attention, over (batch, heads, seqlen, dim).

    The functions are traced at each call, and compile once for each distinct computation. Tensors that score_mod
    captures get gradients. kernel_options, which tunes Triton, is ignored.
    """
    for name, tensor in (("query", query), ("key", key), ("value", value)):
        if tensor.dim() != 4:
            raise ValueError(f"{name} must be (batch, heads, seqlen, dim), not {tuple(tensor.shape)}")
    check_heads(query, key, enable_gqa)
    if return_aux is not None and return_lse:
        raise ValueError("give return_lse or return_aux, not both")
    if return_aux is not None and return_aux.max_scores:
        raise NotImplementedError("max_scores is not offered: the kernels do not look for a row's maximum")
    with_lse = return_lse or (return_aux is not None and return_aux.lse)
    arguments = (query, key, value), selection(block_mask, query.shape[2], key.shape[2]), scale, with_lse
    if torch.compiler.is_dynamo_compiling():
        from ._tracing.compiled import trace_and_attend

        out, lse = trace_and_attend(score_mod, mask_function(block_mask), *arguments)
    else:
        out, lse = attend_traced(trace(score_mod, mask_function(block_mask), query.device), *arguments)
    if return_aux is None:
        return (out, lse) if return_lse else out
    from torch.nn.attention.flex_attention import AuxOutput

    return out, AuxOutput(lse=lse)
