"""Importing this registers attn_implementation="kerf" with transformers.

As for FlashAttention, a layer names its own causality and window. Its mask only says which tokens count: it is None,
or bool (batch, keys) and false at padding, or int (batch, keys) and numbers the sequences that are packed into a row.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import AttentionInterface, AttentionMaskInterface

from .flash import flash_attn_func, flash_attn_varlen_func

NAME = "kerf"
CAUSAL = "causal_mask_function"
PACKED = "packed_sequence_mask_function"
# The parts of a mask that the layers name too.
IMPLIED = (CAUSAL, "bidirectional_mask_function", "sliding_window_overlay", "sliding_window_bidirectional_overlay")
REFUSED_ARGUMENTS = ("position_bias", "head_mask")


def parts_of(mask_function: Callable[..., Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The name and the captured values of each mask that transformers has joined by `and`."""
    name = getattr(mask_function, "__qualname__", repr(mask_function)).partition(".")[0]
    captured = dict(inspect.getclosurevars(mask_function).nonlocals) if inspect.isfunction(mask_function) else {}
    if name == "and_masks":
        for part in captured["mask_functions"]:
            yield from parts_of(part)
    else:
        yield name, captured


def token_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    mask_function: Callable[..., Any],
    q_offset: int | Tensor = 0,
    kv_offset: int = 0,
    attention_mask: Tensor | None = None,
    device: torch.device | None = None,
    **_: Any,
) -> Tensor | None:
    parts = dict(parts_of(mask_function))
    if unknown := parts.keys() - {*IMPLIED, PACKED}:
        raise NotImplementedError(f'attn_implementation="{NAME}" lacks this model\'s mask, {unknown.pop()}')
    if PACKED in parts:
        return parts[PACKED]["packed_sequence_mask"]
    # A static cache has room for more keys than it holds.
    keys = min(kv_length, int(q_offset) + q_length - kv_offset) if CAUSAL in parts else kv_length
    if attention_mask is None:
        return torch.ones(batch_size, keys, dtype=torch.bool, device=device) if keys < kv_length else None
    attention_mask = attention_mask[:, -keys:].bool()
    return None if keys == kv_length and attention_mask.all() else attention_mask


def starts_of(lengths: Tensor) -> Tensor:
    return pad(lengths.cumsum(0, dtype=torch.int32), (1, 0))


def attend_packed(q: Tensor, k: Tensor, v: Tensor, starts_q: Tensor, starts_k: Tensor, **options: Any) -> Tensor:
    shape, seq_k = q.shape[:2], k.shape[1]
    q, k, v = (tensor.flatten(0, 1) for tensor in (q, k, v))
    out = flash_attn_varlen_func(q, k, v, starts_q.int(), starts_k.int(), shape[1], seq_k, **options)
    return cast(Tensor, out).unflatten(0, shape)


def starts_in_rows(sequences: Tensor) -> Tensor:
    firsts = pad(sequences.diff() != 0, (1, 0), value=True)
    return pad(firsts.flatten().nonzero().flatten(), (0, 1), value=firsts.numel())


def attend_padded(q: Tensor, k: Tensor, v: Tensor, kept: Tensor, **options: Any) -> Tensor:
    """Moves each row's tokens to the front of one packed batch, which needs no number from the device."""
    seq_q, seq_k = q.shape[1], kept.shape[1]
    # Queries that have no place among the keys, as in cross-attention, all count.
    placed = options["causal"] or options["window_size"] != (-1, -1)
    kept_q = kept[:, -seq_q:] if placed else kept.new_ones(q.shape[:2])
    order_q, order_k = (mask.flatten().argsort(descending=True, stable=True) for mask in (kept_q, kept))
    k, v = (tensor[order_k // seq_k, order_k % seq_k] for tensor in (k, v))
    lengths = starts_of(kept_q.sum(1)), starts_of(kept.sum(1)), seq_q, seq_k
    out = flash_attn_varlen_func(q[order_q // seq_q, order_q % seq_q], k, v, *lengths, **options)
    return cast(Tensor, out)[order_q.argsort()].unflatten(0, q.shape[:2])


def attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    is_causal: bool | None = None,
    s_aux: Tensor | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    for name in REFUSED_ARGUMENTS:
        if others.get(name) is not None:
            raise NotImplementedError(f'attn_implementation="{NAME}" takes no {name}')
    if attention_mask is not None and attention_mask.dim() != 2:
        raise NotImplementedError(f'attn_implementation="{NAME}" takes a mask of (batch, tokens), not of scores')
    q, k, v = (tensor.transpose(1, 2) for tensor in (query, key, value))
    reach = sliding_window - 1 if sliding_window else -1
    options: dict[str, Any] = {
        "causal": getattr(module, "is_causal", True) if is_causal is None else is_causal,
        "dropout_p": dropout,
        "softmax_scale": scaling,
        "window_size": (reach, reach),
        "softcap": softcap,
        "sinks": s_aux,
    }
    if attention_mask is not None and attention_mask.dtype == torch.bool:
        return attend_padded(q, k, v, attention_mask, **options), None
    if others.get("cu_seq_lens_q") is not None:
        return attend_packed(q, k, v, others["cu_seq_lens_q"], others["cu_seq_lens_k"], **options), None
    if attention_mask is not None:
        starts = starts_in_rows(attention_mask)
        return attend_packed(q, k, v, starts, starts, **options), None
    return flash_attn_func(q, k, v, **options), None


AttentionInterface.register(NAME, attention)
AttentionMaskInterface.register(NAME, token_mask)
