"""FlashAttention's functions for training and prefill."""

from typing import Any, TypeAlias

import torch
from torch import Tensor

from ._arguments import (
    Window,
    add_given,
    add_page_table,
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
from ._weights import signed_weights

Result: TypeAlias = Tensor | tuple[Tensor, Tensor, Tensor | None]


def run(tensors: Tensors, options: Options, with_lse: bool) -> Result:
    results = attend_again(tensors, options, with_lse, torch.is_grad_enabled())
    if results is None:
        return convert_and_run(tensors, options, with_lse)
    return (results[0], results[1], None) if with_lse else results[0]


def convert_and_run(tensors: Tensors, options: Options, with_lse: bool) -> Result:
    operands = {name: operand(name, tensors[name]) for name in ("q", "k", "v", "qv") if name in tensors}
    tensors = {**tensors, **operands}
    if is_split_latent(tensors):
        tensors = joined_latent(tensors)
    k, v = tensors["k"], tensors["v"]
    odd = has_odd_heads(k, v)
    if odd:
        tensors, options = with_padded_heads(tensors, options)
    if options.dropout:
        # Drawn on the device, so that it follows torch.manual_seed and changes when a graph is replayed.
        tensors["dropout_state"] = torch.randint(1 << 62, (2,), device=k.device)
    call = (tensors, options, with_lse, torch.is_grad_enabled())
    results = attend_again(*call) or attend_anew(*call)
    out = results[0][..., : v.shape[-1]] if odd else results[0]
    if not with_lse:
        return out
    return out, results[1], signed_weights(tensors, options) if options.dropout else None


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
    qv: Tensor | None = None,
    num_splits: int = 0,
    pack_gqa: bool | None = None,
    sm_margin: int = 0,
) -> Result:
    """Attention over q of (batch, seqlen_q, heads, dim) and k and v of (batch, seqlen_k, kv_heads, dim).

    Returns out, or with return_attn_probs (out, lse, weights). The lse is (batch, heads, seqlen_q), and the
    weights are None without dropout.
    block_mask is bool (batch, heads, query blocks, key blocks), with blocks of block_size. It broadcasts over
    batch and heads.
    """
    left, right = window_sides(window_size)
    options = Options(softmax_scale, causal, left, right, softcap or 0.0, attention_chunk, dropout_p, deterministic)
    if num_splits:
        options = options._replace(splits=num_splits)
    tensors = {"q": q, "k": k, "v": v} if qv is None else {"q": q, "k": k, "v": v, "qv": qv}
    if alibi_slopes is not None or sinks is not None or s_aux is not None or learnable_sink is not None:
        add_given(
            tensors, alibi_slopes=alibi_slopes, sinks=one_of(sinks=sinks, s_aux=s_aux, learnable_sink=learnable_sink)
        )
    if q_descale is not None or k_descale is not None or v_descale is not None:
        add_given(tensors, q_descale=q_descale, k_descale=k_descale, v_descale=v_descale)
    if block_mask is not None:
        add_given(tensors, block_mask=block_mask)
        tensors["block_mask"] = compact_mask(block_mask, 4)
        options = options._replace(block_q=block_size[0], block_k=block_size[1])
    return run(tensors, options, return_attn_probs)


def pack_rows(tensors: Tensors, names: tuple[str, ...], starts: str) -> int:
    """Makes one packed batch of padded sequences, and returns the room that each has."""
    first = tensors[names[0]]
    if first.dim() != 4:
        raise ValueError(f"without {starts}, {names[0]} must be (batch, seqlen, heads, dim), not {tuple(first.shape)}")
    batch, room = first.shape[:2]
    for name in names:
        if name in tensors:
            if tensors[name].shape[:2] != (batch, room):
                raise ValueError(f"{name} must have the batch and seqlen of {names[0]}, {batch} and {room}")
            tensors[name] = tensors[name].flatten(0, 1)
    tensors[starts] = torch.arange(batch + 1, dtype=torch.int32, device=first.device) * room
    return room


def is_training(tensors: Tensors, dropout: float) -> bool:
    """If not, padded keys can be read where they lie, as a cache."""
    return dropout != 0 or (torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors.values()))


def treat_keys_as_cache(tensors: Tensors) -> None:
    starts, used = tensors.pop("cu_seqlens_k", None), tensors.pop("seqused_k", None)
    add_given(tensors, cache_seqlens=starts.diff() if used is None and starts is not None else used)


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor | None = None,
    cu_seqlens_k: Tensor | None = None,
    max_seqlen_q: int | None = None,
    max_seqlen_k: int | None = None,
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
    seqused_q: Tensor | None = None,
    seqused_k: Tensor | None = None,
    qv: Tensor | None = None,
    pack_gqa: bool | None = None,
    sm_margin: int = 0,
) -> Result:
    """Attention over sequences packed into (total, heads, dim), which start at the int32 cu_seqlens.

    With block_table, k and v are (pages, page_size, kv_heads, dim). The lse is (heads, total_q). Only the first
    seqused_q and seqused_k rows of each sequence count. A side without cu_seqlens is (batch, seqlen, heads, dim).
    """
    tensors = {"q": operand("q", q), "k": operand("k", k), "v": operand("v", v)}
    add_given(
        tensors,
        qv=qv,
        cu_seqlens_q=cu_seqlens_q,
        cu_seqlens_k=cu_seqlens_k,
        seqused_q=seqused_q,
        seqused_k=seqused_k,
        alibi_slopes=alibi_slopes,
        sinks=one_of(sinks=sinks, s_aux=s_aux, learnable_sink=learnable_sink),
        q_descale=q_descale,
        k_descale=k_descale,
        v_descale=v_descale,
    )
    add_page_table(tensors, block_table, page_table)
    padded_q, padded_k = cu_seqlens_q is None and seqused_q is not None, cu_seqlens_k is None and seqused_k is not None
    cache = "block_table" in tensors or (padded_k and not is_training(tensors, dropout_p))
    if cache:
        treat_keys_as_cache(tensors)
    elif padded_k:
        max_seqlen_k = pack_rows(tensors, ("k", "v"), "cu_seqlens_k")
    if padded_q:
        max_seqlen_q = pack_rows(tensors, ("q", "qv"), "cu_seqlens_q")
    left, right = window_sides(window_size)
    options = Options(
        softmax_scale,
        causal,
        left,
        right,
        softcap or 0.0,
        attention_chunk,
        dropout_p,
        deterministic,
        cache=cache,
        splits=num_splits,
        max_seq_q=integer(max_seqlen_q, q.shape[0]),
        max_seq_k=integer(max_seqlen_k, k.shape[0]),
    )
    result = run(tensors, options, return_attn_probs)
    if not padded_q:
        return result
    if isinstance(result, Tensor):
        return result.unflatten(0, q.shape[:2])
    return result[0].unflatten(0, q.shape[:2]), result[1].unflatten(1, q.shape[:2]).transpose(0, 1), result[2]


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
