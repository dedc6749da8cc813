"""Attention over a KV cache. Nothing here has gradients."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ._arguments import (
    Window,
    add_given,
    add_page_table,
    autocast,
    compact_mask,
    has_odd_heads,
    integer,
    is_split_latent,
    joined_latent,
    one_of,
    operand,
    window_sides,
    with_padded_heads,
)
from ._describe import Options, Tensors
from ._routes import attend_again, attend_anew


def cache_operands(
    q: Tensor, k_cache: Tensor, v_cache: Tensor, cache_seqlens: int | Tensor | None, cu_seqlens_q: Tensor | None = None
) -> Tensors:
    if not (isinstance(k_cache, Tensor) and isinstance(v_cache, Tensor)):
        raise TypeError("k_cache and v_cache must be tensors")
    tensors = {"q": operand("q", q), "k": k_cache, "v": v_cache}
    if cu_seqlens_q is not None:
        add_given(tensors, cu_seqlens_q=cu_seqlens_q)
    if isinstance(cache_seqlens, Tensor):
        tensors["cache_seqlens"] = cache_seqlens.contiguous()
    elif cache_seqlens is not None:
        batch = q.shape[:1] if cu_seqlens_q is None else cu_seqlens_q[1:].shape
        tensors["cache_seqlens"] = torch.full(batch, cache_seqlens, dtype=torch.int32, device=q.device)
    return tensors


def attend_cache(tensors: Tensors, options: Options, with_lse: bool) -> Sequence[Tensor]:
    if results := attend_again(tensors, options, with_lse, False):
        return results
    if is_split_latent(tensors):
        return attend_cache(joined_latent(tensors), options, with_lse)
    k, v = tensors["k"], tensors["v"]
    if not has_odd_heads(k, v):
        return attend_anew(tensors, options, with_lse, tracking=False)
    with torch.no_grad():
        padded, options = with_padded_heads(tensors, options)
        out, *rest = attend_anew(padded, options, with_lse, tracking=False)
        if "k_new" in tensors:
            k.copy_(padded["k"][..., : k.shape[-1]])
            v.copy_(padded["v"][..., : v.shape[-1]])
    return [out[..., : v.shape[-1]], *rest]


def get_scheduler_metadata(*args: object, **kwargs: object) -> None:
    """FlashAttention-3 can plan a batch's schedule ahead. Kerf's kernels make theirs from the lengths as they run."""


def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: int | Tensor | None = None,
    cache_batch_idx: Tensor | None = None,
    cache_leftpad: Tensor | None = None,
    block_table: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Window = (-1, -1),
    softcap: float | None = 0.0,
    rotary_interleaved: bool = True,
    alibi_slopes: Tensor | None = None,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
    *,
    sinks: Tensor | None = None,
    s_aux: Tensor | None = None,
    page_table: Tensor | None = None,
    attention_chunk: int = 0,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    learnable_sink: Tensor | None = None,
    qv: Tensor | None = None,
    cu_seqlens_q: Tensor | None = None,
    cu_seqlens_k_new: Tensor | None = None,
    max_seqlen_q: int | None = None,
    rotary_seqlens: Tensor | None = None,
    scheduler_metadata: object = None,
    pack_gqa: bool | None = None,
    sm_margin: int = 0,
) -> Tensor | tuple[Tensor, Tensor]:
    """Appends k and v, if given, to the caches at cache_seqlens, and attends over the caches.

    A cache is (batch, max_seqlen, kv_heads, dim), or with block_table (pages, page_size, kv_heads, dim).
    With cu_seqlens_q, q is packed into (total, heads, dim), and so are k and v with cu_seqlens_k_new.
    For MLA, pass a 576-wide k_cache and k_cache[..., :512] as v_cache.
    """
    if (k is None) != (v is None) or (k is not None and cache_seqlens is None):
        raise ValueError("k, v and cache_seqlens are all needed for appending")
    if (rotary_cos is None) != (rotary_sin is None) or (rotary_cos is not None and k is None):
        raise ValueError("rotary_cos, rotary_sin, k and v are all needed for rotary embedding")
    tensors = cache_operands(q, k_cache, v_cache, cache_seqlens, cu_seqlens_q)
    if k is not None and v is not None:
        tensors["k_new"], tensors["v_new"] = operand("k", k), operand("v", v)
        if cu_seqlens_k_new is not None:
            add_given(tensors, cu_seqlens_k_new=cu_seqlens_k_new)
        if rotary_cos is not None:
            add_given(tensors, rotary_cos=rotary_cos, rotary_sin=rotary_sin, rotary_seqlens=rotary_seqlens)
            tensors.update({name: autocast(tensors[name]) for name in ("rotary_cos", "rotary_sin")})
    elif cu_seqlens_k_new is not None:
        raise ValueError("cu_seqlens_k_new needs k and v")
    if qv is not None:
        tensors["qv"] = operand("qv", qv)
    if cache_batch_idx is not None or cache_leftpad is not None:
        add_given(tensors, cache_batch_index=cache_batch_idx, cache_leftpad=cache_leftpad)
    if block_table is not None or page_table is not None:
        add_page_table(tensors, block_table, page_table)
        if cache_batch_idx is not None:
            tensors["block_table"] = tensors["block_table"].index_select(0, tensors.pop("cache_batch_index"))
    if alibi_slopes is not None or sinks is not None or s_aux is not None or learnable_sink is not None:
        add_given(
            tensors, alibi_slopes=alibi_slopes, sinks=one_of(sinks=sinks, s_aux=s_aux, learnable_sink=learnable_sink)
        )
    if q_descale is not None or k_descale is not None or v_descale is not None:
        add_given(tensors, q_descale=q_descale, k_descale=k_descale, v_descale=v_descale)
    left, right = window_sides(window_size)
    options = Options(
        softmax_scale,
        causal,
        left,
        right,
        softcap or 0.0,
        attention_chunk,
        0.0,
        False,
        True,
        rotary_interleaved,
        num_splits,
        0 if cu_seqlens_q is None else integer(max_seqlen_q, q.shape[0]),
    )
    results = attend_cache(tensors, options, return_softmax_lse)
    return (results[0], results[1]) if return_softmax_lse else results[0]


def block_sparse_decode(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    cache_seqlens: int | Tensor | None,
    block_size: int,
    *,
    block_indices: Tensor | None = None,
    block_mask: Tensor | None = None,
    block_table: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    softcap: float = 0.0,
    sinks: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    return_softmax_lse: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Attends over some blocks of a cache. q is (batch, heads, dim) or (batch, seqlen_q, heads, dim).

    The blocks are given by block_indices, int32 (batch, kv_heads, any) in any order with negative entries
    skipped, or by block_mask, bool (batch, kv_heads, blocks). With block_table the cache is paged.
    """
    if (block_indices is None) == (block_mask is None):
        raise ValueError("exactly one of block_indices and block_mask is needed")
    one_query = isinstance(q, Tensor) and q.dim() == 3
    tensors = cache_operands(q.unsqueeze(1) if one_query else q, k_cache, v_cache, cache_seqlens)
    add_given(
        tensors,
        block_indices=block_indices,
        block_mask=block_mask,
        sinks=sinks,
        k_descale=k_descale,
        v_descale=v_descale,
    )
    add_page_table(tensors, block_table, None)
    if block_mask is not None:
        tensors["block_mask"] = compact_mask(block_mask, 3)
    options = Options(softmax_scale, causal, softcap=softcap, cache=True, block_k=block_size)
    results = attend_cache(tensors, options, return_softmax_lse)
    out = results[0].squeeze(1) if one_query else results[0]
    if not return_softmax_lse:
        return out
    return out, results[1].squeeze(2) if one_query else results[1]
