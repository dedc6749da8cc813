"""PyTorch's flex_attention on Kerf's kernels, with no torch.compile."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ._block_mask import block_entries
from ._describe import Options, Tensors
from ._heads_first import attend_heads_first, check_heads
from ._tracing.trace import Modifier, trace

if TYPE_CHECKING:
    from torch.nn.attention.flex_attention import BlockMask

# The size of the one block in a BlockMask that selects nothing.
UNBOUNDED_BLOCK = 1 << 30


def add_selection(tensors: Tensors, options: Options, mask: "BlockMask", seq_q: int, seq_k: int) -> Options:
    lengths = tuple(getattr(mask, "seq_lengths", (seq_q, seq_k)))
    if lengths != (seq_q, seq_k):
        raise ValueError(f"block_mask was made for the lengths {lengths}, but query and key have {(seq_q, seq_k)}")
    entries, (block_q, block_k) = block_entries(mask, seq_q, seq_k), mask.BLOCK_SIZE
    # One row for all queries and heads lets a KV head be read once, as decoding needs.
    shared = entries.shape[1:3] == (1, 1)
    tensors["block_mask"] = entries[:, 0] if shared else entries
    return options._replace(block_q=0 if shared else block_q, block_k=block_k)


def attend(
    operands: tuple[Tensor, Tensor, Tensor],
    score_mod: Modifier | None,
    block_mask: "BlockMask | None",
    scale: float | None,
    with_lse: bool,
) -> tuple[Tensor, Tensor | None]:
    from torch.nn.attention.flex_attention import noop_mask  # which imports the compiler, for a second

    mask_mod = None if block_mask is None or block_mask.mask_mod is noop_mask else block_mask.mask_mod
    functions, extras = trace(score_mod, mask_mod, operands[0].device)
    options = Options(
        scale, deterministic=torch.are_deterministic_algorithms_enabled(), heads_first=True, functions=functions
    )
    if block_mask is not None and block_mask.BLOCK_SIZE[1] != UNBOUNDED_BLOCK:
        options = add_selection(extras, options, block_mask, operands[0].shape[2], operands[1].shape[2])
    return attend_heads_first(operands, extras, options, with_lse)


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
    # torch.compile cannot follow the stand-ins that the functions are traced with.
    untraced = torch.compiler.disable(attend) if torch.compiler.is_compiling() else attend
    out, lse = untraced((query, key, value), score_mod, block_mask, scale, with_lse)
    if return_aux is None:
        return (out, lse) if return_lse else out
    from torch.nn.attention.flex_attention import AuxOutput

    return out, AuxOutput(lse=lse)
