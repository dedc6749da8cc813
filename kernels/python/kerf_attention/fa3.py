"""FlashAttention-3's order of arguments and results, in place of flash_attn_interface."""

from typing import Any, TypeAlias

from torch import Tensor

from . import decode, flash
from ._reordering import by_name, shows
from .decode import get_scheduler_metadata
from .merge import flash_attn_combine

__all__ = [
    "flash_attn_combine",
    "flash_attn_func",
    "flash_attn_qkvpacked_func",
    "flash_attn_varlen_func",
    "flash_attn_with_kvcache",
    "get_scheduler_metadata",
]

Result: TypeAlias = Tensor | tuple[Tensor, Tensor]

# Each function's arguments after those that it names, in the order in which they may be given by position.
DESCALES = "q_descale k_descale v_descale"
FUNC = f"""softmax_scale causal qv {DESCALES} window_size attention_chunk softcap num_splits pack_gqa deterministic
    sm_margin return_attn_probs"""
VARLEN = f"cu_seqlens_q cu_seqlens_k max_seqlen_q max_seqlen_k seqused_q seqused_k {FUNC}"
PACKED = f"""softmax_scale causal {DESCALES} window_size attention_chunk softcap deterministic num_heads_q sm_margin
    return_attn_probs"""
KVCACHE = f"""k v qv rotary_cos rotary_sin cache_seqlens cache_batch_idx cache_leftpad page_table cu_seqlens_q
    cu_seqlens_k_new max_seqlen_q rotary_seqlens {DESCALES} softmax_scale causal window_size attention_chunk softcap
    rotary_interleaved scheduler_metadata num_splits pack_gqa sm_margin return_softmax_lse"""


def without_weights(result: flash.Result) -> Result:
    return result if isinstance(result, Tensor) else result[:2]


@shows(flash.flash_attn_func, FUNC, "s_aux")
def flash_attn_func(q: Tensor, k: Tensor, v: Tensor, *args: Any, **kwargs: Any) -> Result:
    """Returns out, or with return_attn_probs (out, lse)."""
    return without_weights(flash.flash_attn_func(q, k, v, **by_name(FUNC, args, kwargs)))


@shows(flash.flash_attn_varlen_func, VARLEN, "s_aux page_table")
def flash_attn_varlen_func(q: Tensor, k: Tensor, v: Tensor, *args: Any, **kwargs: Any) -> Result:
    """Returns out, or with return_attn_probs (out, lse)."""
    return without_weights(flash.flash_attn_varlen_func(q, k, v, **by_name(VARLEN, args, kwargs)))


@shows(flash.flash_attn_func, PACKED)
def flash_attn_qkvpacked_func(qkv: Tensor, *args: Any, **kwargs: Any) -> Result:
    """qkv is (batch, seqlen, 3, heads, dim), or with num_heads_q (batch, seqlen, heads + 2 * kv_heads, dim)."""
    named = by_name(PACKED, args, kwargs)
    heads = named.pop("num_heads_q", None)
    if qkv.dim() != 4:
        return without_weights(flash.flash_attn_qkvpacked_func(qkv, **named))
    if heads is None or not 0 < heads < qkv.shape[2] or (qkv.shape[2] - heads) % 2:
        raise ValueError(f"num_heads_q must leave k and v equal shares of qkv's {qkv.shape[2]} heads, but is {heads}")
    kv_heads = (qkv.shape[2] - heads) // 2
    q, k, v = qkv.split_with_sizes([heads, kv_heads, kv_heads], 2)
    return flash_attn_func(q, k, v, **named)


@shows(decode.flash_attn_with_kvcache, KVCACHE, "s_aux")
def flash_attn_with_kvcache(q: Tensor, k_cache: Tensor, v_cache: Tensor, *args: Any, **kwargs: Any) -> Result:
    """Returns out, or with return_softmax_lse (out, lse)."""
    return decode.flash_attn_with_kvcache(q, k_cache, v_cache, **by_name(KVCACHE, args, kwargs))
