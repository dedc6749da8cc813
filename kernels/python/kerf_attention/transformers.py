"""Importing this registers attn_implementation="kerf" with transformers."""

from typing import Any, cast

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface

from ._arguments import add_given, operand
from ._describe import Options, Tensors
from ._model_masks import Packing, Pattern, description_of, make_mask
from .decode import attend_cache
from .flash import is_training, run
from .sdpa import describe_mask

NAME = "kerf"
# Models put what these say into the mask for eager attention alone.
REFUSED_ARGUMENTS = ("head_mask", "block_indices")


def operands(query: Tensor, key: Tensor, value: Tensor) -> Tensors:
    """A norm that is kept in float32 may have widened the queries or keys."""
    v = operand("value", value)
    q, k = (operand(name, tensor).to(v.dtype) for name, tensor in (("query", query), ("key", key)))
    return {"q": q.transpose(1, 2), "k": k.transpose(1, 2), "v": v.transpose(1, 2)}


def with_pattern(tensors: Tensors, options: Options, pattern: Pattern) -> Options:
    if pattern.keys < tensors["k"].shape[1]:
        tensors.update({name: tensors[name][:, : pattern.keys] for name in "kv"})
    left, right = pattern.window
    return options._replace(causal=pattern.causal, window_left=left, window_right=right, chunk=pattern.chunk)


def with_mask(tensors: Tensors, options: Options, mask: Tensor) -> Options:
    (batch, queries, heads, _), keys = tensors["q"].shape, tensors["k"].shape[1]
    functions, extras = describe_mask(mask[(None,) * (4 - mask.dim())][..., :keys], (batch, heads, queries, keys))
    tensors.update(extras)
    return options._replace(functions=functions)


def attend_padded(tensors: Tensors, options: Options, packing: Packing, spans: tuple[Tensor, Tensor] | None) -> Tensor:
    if spans is not None and not is_training(tensors, options.dropout):
        tensors["cache_leftpad"], tensors["cache_seqlens"] = spans
        return attend_cache(tensors, options._replace(cache=True), with_lse=False)[0]
    (batch, queries), keys = tensors["q"].shape[:2], tensors["k"].shape[1]
    tensors.update({name: tensors[name].flatten(0, 1) for name in "qkv"})
    add_given(tensors, **packing._asdict())
    out = run(tensors, options._replace(max_seq_q=queries, max_seq_k=keys), with_lse=False)
    return cast(Tensor, out).unflatten(0, (batch, queries))


def add_mask(bias: Tensor, mask: Tensor) -> Tensor:
    return torch.where(mask, bias, torch.finfo(bias.dtype).min) if mask.dtype is torch.bool else bias + mask


def with_chosen_keys(mask: Tensor, indices: Tensor) -> Tensor:
    """indices is (batch, queries, any), as in DeepSeek's sparse attention."""
    chosen = indices.new_zeros((*indices.shape[:2], mask.shape[-1]), dtype=torch.bool).scatter(-1, indices.long(), True)
    return mask & chosen[:, None] if mask.dtype is torch.bool else add_mask(mask, chosen[:, None])


def attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    softcap: float | None = None,
    is_causal: bool | None = None,
    s_aux: Tensor | None = None,
    position_bias: Tensor | None = None,
    indices: Tensor | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    for name in REFUSED_ARGUMENTS:
        if others.get(name) is not None:
            raise NotImplementedError(f'attn_implementation="{NAME}" takes no {name}')
    tensors, keys = operands(query, key, value), key.shape[2]
    add_given(tensors, sinks=s_aux)
    deterministic = torch.are_deterministic_algorithms_enabled()
    options = Options(scaling, softcap=softcap or 0.0, dropout=dropout, deterministic=deterministic)
    if indices is not None:
        everything = query.new_ones(keys, dtype=torch.bool)
        attention_mask = with_chosen_keys(everything if attention_mask is None else attention_mask, indices)
    description: Pattern | Tensor
    if attention_mask is None:
        description = Pattern(keys, getattr(module, "is_causal", False) if is_causal is None else is_causal)
    elif attention_mask.shape == (len(query), 1, query.shape[2], keys):
        description = description_of(attention_mask)
    else:
        description = attention_mask

    if isinstance(description, Tensor):
        mask = description if position_bias is None else add_mask(position_bias, description)
        return cast(Tensor, run(tensors, with_mask(tensors, options, mask), with_lse=False)), None
    options, packing = with_pattern(tensors, options, description), description.packing
    if packing is None and others.get("cu_seq_lens_q") is not None:
        packing = Packing(others["cu_seq_lens_q"].int(), others["cu_seq_lens_k"].int())
    if position_bias is not None:
        options = with_mask(
            tensors, options, position_bias if description.packing is None else position_bias + attention_mask
        )
    elif packing is not None:
        return attend_padded(tensors, options, packing, description.spans), None
    return cast(Tensor, run(tensors, options, with_lse=False)), None


AttentionInterface.register(NAME, attention)
AttentionMaskInterface.register(NAME, make_mask)
