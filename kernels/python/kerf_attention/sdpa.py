"""PyTorch's scaled_dot_product_attention on Kerf's kernels."""

import torch
from torch import Tensor

from ._describe import Options, Tensors
from ._functions import FIXED, LEARNED, REALS, join_functions, wants_gradient
from ._heads_first import attend_heads_first, check_heads

# Models hide keys by adding the lowest finite number. A row of nothing else would have an LSE too large to
# differentiate, so logits stop at -2^17. The first term keeps -infinity, and changes nothing else.
ADD_BIAS = (
    "Dual logit = score + {}; logit.value = fmaf(logit.value, 0x1p-149f, fmaxf(logit.value, -0x1p17f)); return logit;"
)


def as_four_dimensions(tensor: Tensor, leading: tuple[int, ...]) -> Tensor:
    """`leading` is what the dimensions before the heads broadcast to."""
    tensor = tensor[(None,) * (len(leading) + 3 - tensor.dim())]
    if len(leading) == 1:
        return tensor
    if all(size == 1 for size in tensor.shape[:-3]):
        return tensor.flatten(0, -4)
    return tensor.expand(*leading, -1, -1, -1).flatten(0, -4)


def describe_mask(mask: Tensor, scores: tuple[int, ...]) -> tuple[str, Tensors]:
    if mask.dtype is not torch.bool and mask.dtype not in REALS:
        raise TypeError(f"attn_mask must be bool or floating-point, not {mask.dtype}")
    if any(size != 1 and size != whole for size, whole in zip(mask.shape, scores, strict=True)):
        raise ValueError(f"attn_mask of shape {tuple(mask.shape)} does not broadcast to {scores}")
    if mask.numel() == 0:
        return "", {}
    learned = wants_gradient(mask)
    name = LEARNED if learned else FIXED
    # An index that the text leaves out is one that blocks need not be classified for.
    varies = [mask.shape[axis] > 1 and (learned or mask.stride(axis) != 0) for axis in range(4)]
    element = f"{name}({', '.join(['bhqk'[axis] if varies[axis] else '0' for axis in range(4)])})"
    if mask.dtype is torch.bool:
        return join_functions("", f"return {element};"), {name: mask}
    return join_functions(ADD_BIAS.format(element), ""), {name: mask}


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """torch.nn.functional.scaled_dot_product_attention, over (..., heads, seqlen, dim).

    As there, the causal mask is aligned top-left. attn_mask is bool, where True takes part, or is added to the
    scores and gets a gradient. A row that sees no key gives zeros.
    """
    dims = max(query.dim(), key.dim(), value.dim())
    if min(query.dim(), key.dim(), value.dim()) < 2 or (attn_mask is not None and attn_mask.dim() > max(dims, 4)):
        raise ValueError("query, key and value need at least two dimensions, and attn_mask no more than they have")
    leading: tuple[int, ...] = tuple(query.shape[:1])
    if not query.dim() == key.dim() == value.dim() == 4 or query.shape[0] < key.shape[0]:
        leading = tuple(torch.broadcast_shapes((1,), query.shape[:-3], key.shape[:-3], value.shape[:-3]))
        query, key, value = (as_four_dimensions(tensor, leading) for tensor in (query, key, value))
        query = query.expand(max(len(query), len(key), len(value)), -1, -1, -1)
    if key.shape[1] != 1:
        check_heads(query, key, enable_gqa)

    seq_q, seq_k = query.shape[2], key.shape[2]
    functions: str = ""
    extras: Tensors = {}
    if attn_mask is not None:
        functions, extras = describe_mask(as_four_dimensions(attn_mask, leading), (*query.shape[:3], seq_k))
    # Kerf's corner is the bottom right. Keys past the last query are hidden from all.
    if is_causal and seq_k > seq_q:
        key, value = key[:, :, :seq_q], value[:, :, :seq_q]
    options = Options(
        scale,
        window_right=max(seq_q - seq_k, 0) if is_causal else -1,
        dropout=dropout_p,
        deterministic=torch.are_deterministic_algorithms_enabled(),
        heads_first=True,
        functions=functions,
    )
    out, _ = attend_heads_first((query, key, value), extras, options, with_lse=False)
    return out if dims == 4 else out.reshape((*leading, *out.shape[1:])[-dims:])
