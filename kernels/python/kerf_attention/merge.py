"""Merging attention results over disjoint sets of keys."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _device
from ._describe import DTYPES
from ._library import MergeArgs, Strided, check, library
from ._watching import is_watched


def check_parts(outs: Sequence[Tensor], lses: Sequence[Tensor]) -> None:
    if len(outs) != len(lses) or len(outs) == 0:
        raise ValueError(f"outs and lses must be equally long and not empty, not {len(outs)} and {len(lses)} long")
    first = outs[0]
    if first.device.type != _device.TYPE or first.dim() not in (3, 4):
        raise ValueError("outs[0] must be (batch, seqlen, heads, dim) or (total, heads, dim) on a CUDA device")
    lse_shape = (*first.shape[:-3], first.shape[-2], first.shape[-3])
    for name, tensors, dtype, shape in (
        ("outs", outs, first.dtype, tuple(first.shape)),
        ("lses", lses, torch.float32, lse_shape),
    ):
        for index, tensor in enumerate(tensors):
            if (tensor.dtype, tensor.shape, tensor.device) != (dtype, shape, first.device):
                raise ValueError(f"{name}[{index}] must be {dtype} of shape {shape} on {first.device}")


def strided(tensor: Tensor) -> Strided:
    return Strided(tensor.data_ptr(), tensor.stride(0) if tensor.dim() == 4 else 0, *tensor.stride()[-3:-1])


def merge(outs: Sequence[Tensor], lses: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    check_parts(outs, lses)
    parts = [part if part.stride(-1) == 1 else part.contiguous() for part in outs]
    part_lses = [part.contiguous() for part in lses]
    out, lse = parts[0].new_empty(parts[0].shape), torch.empty_like(part_lses[0])
    args = MergeArgs(ctypes.sizeof(MergeArgs), DTYPES.get(out.dtype, 0), out.get_device())
    args.batch, args.seq_q, args.heads, args.head_dim_v = (1, *out.shape)[-4:]
    args.parts = len(parts)
    args.part_out = (Strided * len(parts))(*map(strided, parts))
    args.part_lse = (ctypes.c_void_p * len(parts))(*(part.data_ptr() for part in part_lses))
    args.out, args.lse = strided(out), lse.data_ptr()
    check(library().kerf_attn_merge(ctypes.byref(args), ctypes.c_void_p(_device.current_stream(args.device))))
    return out, lse


merge_op = torch.library.custom_op(
    "kerf::merge", merge, mutates_args=(), schema="(Tensor[] outs, Tensor[] lses) -> (Tensor, Tensor)"
)


@merge_op.register_fake
def merge_fake(outs: list[Tensor], lses: list[Tensor]) -> tuple[Tensor, Tensor]:
    return outs[0].new_empty(outs[0].shape), lses[0].new_empty(lses[0].shape)


def save_parts(ctx: Any, inputs: tuple[list[Tensor], list[Tensor]], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(output[1], *inputs[0], *inputs[1])


def merge_gradients(ctx: Any, dout: Tensor, dlse: Tensor) -> tuple[list[Tensor], list[Tensor]]:
    lse, *parts = ctx.saved_tensors
    outs, lses = parts[: len(parts) // 2], torch.stack(parts[len(parts) // 2 :])
    empty = lses.isneginf()
    weights = (lses - lse).exp().masked_fill(empty, 0)
    pulls = torch.stack([(dout.float() * out).sum(-1).mT for out in outs]).masked_fill(empty, 0)
    dlses = weights * (pulls - (weights * pulls).sum(0) + dlse)
    return [(weight.mT[..., None] * dout).to(dout.dtype) for weight in weights], list(dlses.masked_fill(empty, 0))


merge_op.register_autograd(merge_gradients, setup_context=save_parts)


def merge_attention(outs: Sequence[Tensor], lses: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Returns out and lse over all the keys of up to 16 results. Gradients reach the outs and the lses.

    Where a part's lse is -inf, its out is ignored. A tensor with the parts stacked along dimension 0 will do too.
    """
    outs, lses = list(outs), list(lses)
    tracked = torch.is_grad_enabled() and any(part.requires_grad for part in outs + lses)
    out, lse = merge_op(outs, lses) if tracked or is_watched(outs + lses) else merge(outs, lses)
    return out, lse


def flash_attn_combine(
    out_partial: Tensor, lse_partial: Tensor, out: Tensor | None = None, out_dtype: torch.dtype | None = None
) -> tuple[Tensor, Tensor]:
    """FlashAttention-3's merge, of any number of parts in any float type, by PyTorch's operators.

    out_partial is (parts, ..., heads, dim), and lse_partial is (parts, ..., heads).
    """
    if out_partial.dim() < 3 or lse_partial.shape != out_partial.shape[:-1]:
        shapes = f"{tuple(out_partial.shape)} and {tuple(lse_partial.shape)}"
        raise ValueError(
            f"out_partial and lse_partial must be (parts, ..., heads, dim) and (parts, ..., heads), not {shapes}"
        )
    empty = lse_partial.isneginf()
    all_empty = empty.all(0)
    finite = lse_partial.masked_fill(all_empty, 0)  # or the gradients would be NaN
    merged = (finite.softmax(0)[..., None] * out_partial.masked_fill(empty[..., None], 0)).sum(0)
    lse = finite.logsumexp(0).masked_fill(all_empty, -math.inf)
    return merged.to(out_dtype or out_partial.dtype) if out is None else out.copy_(merged), lse
