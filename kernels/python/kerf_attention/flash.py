"""FlashAttention's functions for training and prefill."""

from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.nn.functional import pad

from ._arguments import (
    Window,
    add_given,
    add_page_table,
    autocast,
    compact_mask,
    one_of,
    window_sides,
    with_contiguous_rows,
)
from ._describe import Options, Tensors
from ._ops import attend_tracked

Result: TypeAlias = Tensor | tuple[Tensor, Tensor, None]


def run(q: Tensor, k: Tensor, v: Tensor, others: Tensors, options: Options, with_lse: bool) -> Result:
    q, k, v = with_contiguous_rows("q", q), with_contiguous_rows("k", k), with_contiguous_rows("v", v)
    if q.dtype == torch.float32 or k.dtype == torch.float32 or v.dtype == torch.float32:
        q, k, v = autocast(q), autocast(k), autocast(v)
    dim, dim_v = q.shape[-1], v.shape[-1]
    if dim % 8 or dim_v % 8:
        if options.scale is None:
            options = options._replace(scale=dim**-0.5)
        q, k, v = pad(q, (0, -dim % 8)), pad(k, (0, -dim % 8)), pad(v, (0, -dim_v % 8))
    if options.dropout:
        # Drawn on the device, so that it follows torch.manual_seed and changes when a graph is replayed.
        others["dropout_state"] = torch.randint(1 << 62, (2,), device=q.device)
    results = attend_tracked({"q": q, "k": k, "v": v, **others}, options, with_lse)
    out = results[0][..., :dim_v] if dim_v % 8 else results[0]
    return (out, results[1], None) if with_lse else out


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Window = (-1, -1),
    softcap: float | None = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    *,
    sinks: Tensor | None = None,
    s_aux: Tensor | None = None,
    learnable_sink: Tensor | None = None,
    attention_chunk: int = 0,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    block_mask: Tensor | None = None,
    block_size: tuple[int, int] = (128, 128),
) -> Result:
    """Attention over q of (batch, seqlen_q, heads, dim) and k and v of (batch, seqlen_k, kv_heads, dim).

    Returns out, or with return_attn_probs (out, lse, None), where lse is (batch, heads, seqlen_q).
    block_mask is bool (batch, heads, query blocks, key blocks), with blocks of block_size. It broadcasts over
    batch and heads.
    """
    left, right = window_sides(window_size)
    options = Options(softmax_scale, causal, left, right, softcap or 0.0, attention_chunk, dropout_p, deterministic)
    others: Tensors = {}
    if alibi_slopes is not None or sinks is not None or s_aux is not None or learnable_sink is not None:
        add_given(
            others, alibi_slopes=alibi_slopes, sinks=one_of(sinks=sinks, s_aux=s_aux, learnable_sink=learnable_sink)
        )
    if q_descale is not None or k_descale is not None or v_descale is not None:
        add_given(others, q_descale=q_descale, k_descale=k_descale, v_descale=v_descale)
    if block_mask is not None:
        add_given(others, block_mask=block_mask)
        others["block_mask"] = compact_mask(block_mask, 4)
        options = options._replace(block_q=block_size[0], block_k=block_size[1])
    return run(q, k, v, others, options, return_attn_probs)


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Window = (-1, -1),
    softcap: float | None = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Tensor | None = None,
    *,
    sinks: Tensor | None = None,
    s_aux: Tensor | None = None,
    learnable_sink: Tensor | None = None,
    attention_chunk: int = 0,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    num_splits: int = 0,
    page_table: Tensor | None = None,
) -> Result:
    """Attention over sequences packed into (total, heads, dim), which start at the int32 cu_seqlens.

    With block_table, k and v are (pages, page_size, kv_heads, dim). The lse is (heads, total_q).
    """
    left, right = window_sides(window_size)
    paged = block_table is not None or page_table is not None
    options = Options(
        softmax_scale,
        causal,
        left,
        right,
        softcap or 0.0,
        attention_chunk,
        dropout_p,
        deterministic,
        cache=paged,
        splits=num_splits,
        max_seq_q=max_seqlen_q.item() if isinstance(max_seqlen_q, Tensor) else max_seqlen_q,
        max_seq_k=max_seqlen_k.item() if isinstance(max_seqlen_k, Tensor) else max_seqlen_k,
    )
    others: Tensors = {}
    add_given(
        others,
        cu_seqlens_q=cu_seqlens_q,
        cu_seqlens_k=None if paged else cu_seqlens_k,
        cache_seqlens=cu_seqlens_k.diff() if paged else None,
        alibi_slopes=alibi_slopes,
        sinks=one_of(sinks=sinks, s_aux=s_aux, learnable_sink=learnable_sink),
        q_descale=q_descale,
        k_descale=k_descale,
        v_descale=v_descale,
    )
    add_page_table(others, block_table, page_table)
    return run(q, k, v, others, options, return_attn_probs)


def unpack(name: str, packed: Tensor, count: int) -> tuple[Tensor, ...]:
    if packed.dim() < 4 or packed.shape[-3] != count:
        raise ValueError(f"{name} must be (..., {count}, heads, dim), not {tuple(packed.shape)}")
    return packed.unbind(-3)


def flash_attn_qkvpacked_func(qkv: Tensor, *args: Any, **kwargs: Any) -> Result:
    """flash_attn_func for qkv of (batch, seqlen, 3, heads, dim)."""
    q, k, v = unpack("qkv", qkv, 3)
    return flash_attn_func(q, k, v, *args, **kwargs)


def flash_attn_kvpacked_func(q: Tensor, kv: Tensor, *args: Any, **kwargs: Any) -> Result:
    """flash_attn_func for kv of (batch, seqlen, 2, kv_heads, dim)."""
    k, v = unpack("kv", kv, 2)
    return flash_attn_func(q, k, v, *args, **kwargs)


def flash_attn_varlen_qkvpacked_func(
    qkv: Tensor, cu_seqlens: Tensor, max_seqlen: int, *args: Any, **kwargs: Any
) -> Result:
    """flash_attn_varlen_func for qkv of (total, 3, heads, dim)."""
    q, k, v = unpack("qkv", qkv, 3)
    return flash_attn_varlen_func(q, k, v, cu_seqlens, cu_seqlens, max_seqlen, max_seqlen, *args, **kwargs)


def flash_attn_varlen_kvpacked_func(q: Tensor, kv: Tensor, *args: Any, **kwargs: Any) -> Result:
    """flash_attn_varlen_func for kv of (total, 2, kv_heads, dim)."""
    k, v = unpack("kv", kv, 2)
    return flash_attn_varlen_func(q, k, v, *args, **kwargs)
