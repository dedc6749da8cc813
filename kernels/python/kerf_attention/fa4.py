"""FlashAttention-4's order of arguments and results, in place of flash_attn.cute."""

from typing import Any

import torch
from torch import Tensor

from . import flash, merge
from ._arguments import Window
from ._reordering import by_name, shows

__all__ = ["flash_attn_combine", "flash_attn_func", "flash_attn_varlen_func"]

# Each function's arguments after those that it names, in the order in which they may be given by position.
OPTIONS = "softmax_scale causal window_size learnable_sink softcap num_splits pack_gqa deterministic"
FUNC = f"qv gather_kv_indices {OPTIONS}"
VARLEN = f"""qv cu_seqlens_q cu_seqlens_k max_seqlen_q max_seqlen_k min_seqlen_k seqused_q seqused_k gather_kv_indices
    page_table {OPTIONS}"""

HINTS = ("min_seqlen_k", "scheduler_metadata", "seqlen_k_per_split", "disable_scheduler_metadata")
# These are written in its CuTe language, or serve functions that are.
FUNCTIONS = ("score_mod", "score_mod_bwd", "mask_mod", "aux_tensors", "aux_scalars")
REFUSED = {
    **dict.fromkeys(FUNCTIONS, "kerf_attention.flex_attention takes score and mask functions"),
    **dict.fromkeys(("block_sparse_tensors", "block_sparse_tensors_bwd"), "flash_attn_func takes a block_mask"),
    "gather_kv_indices": "kerf_attention.block_sparse_decode takes a choice of keys",
}


def window_of(window: Window, causal: bool) -> Window:
    """To FlashAttention-4, a negative side moves the window off the diagonal, unless that leaves it empty."""
    left, right = window[0], 0 if causal else window[1]
    if left is not None and right is not None and left + right < 0:
        return None, None
    if any(side is not None and side < 0 for side in (left, right)):
        raise NotImplementedError(f"window_size {tuple(window)} has a negative side; None leaves a side open")
    return left, right


def run(function: Any, q: Tensor, k: Tensor, v: Tensor, named: dict[str, Any]) -> tuple[Tensor, Tensor]:
    for name, instead in REFUSED.items():
        if named.pop(name, None) is not None:
            raise NotImplementedError(f"Kerf takes no {name} here; {instead}")
    for name in (*HINTS, "return_lse"):
        named.pop(name, None)
    if "window_size" in named:
        named["window_size"] = window_of(named["window_size"], named.get("causal", False))
    out, lse, _ = function(q, k, v, **named, return_attn_probs=True)
    return out, lse if named.get("qv") is None else lse.mT


@shows(flash.flash_attn_func, FUNC, "return_lse", window_size=(None, None))
def flash_attn_func(q: Tensor, k: Tensor, v: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """Returns (out, lse). With qv, the heads are the lse's last dimension."""
    return run(flash.flash_attn_func, q, k, v, by_name(FUNC, args, kwargs))


@shows(flash.flash_attn_varlen_func, VARLEN, "return_lse", window_size=(None, None))
def flash_attn_varlen_func(q: Tensor, k: Tensor, v: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """Returns (out, lse). With qv, the heads are the lse's last dimension."""
    return run(flash.flash_attn_varlen_func, q, k, v, by_name(VARLEN, args, kwargs))


def flash_attn_combine(
    out_partial: Tensor,
    lse_partial: Tensor,
    out: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    cu_seqlens: Tensor | None = None,
    seqused: Tensor | None = None,
    virtual_batch_idx: Tensor | None = None,
    return_lse: bool = True,
) -> tuple[Tensor, Tensor | None]:
    """Every row is merged, so the arguments that say which rows count, and in what order, change nothing."""
    out, lse = merge.flash_attn_combine(out_partial, lse_partial, out, out_dtype)
    return out, lse if return_lse else None
