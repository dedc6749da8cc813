"""Attention in plain PyTorch, in all three forms. $PLANTED_BUG lists the bugs that it should have."""

import ctypes
import itertools
import math
import os
import time

import torch

PLANTED = os.environ.get("PLANTED_BUG", "").split(",")
BLOCK = 64


class FirstOfGroup(torch.autograd.Function):
    @staticmethod
    def forward(context, k, group):
        context.group = group
        return k.repeat_interleave(group, 1)

    @staticmethod
    def backward(context, gradient):
        return gradient[:, :: context.group], None


def misbehave(q, k):
    if "segfault" in PLANTED and len(k) > 128:
        ctypes.string_at(0)
    if "hang" in PLANTED and len(k) > 128:
        time.sleep(1000)
    if "exception" in PLANTED and len(q) == 7:
        raise ValueError(f"cannot take {len(q)} rows")


def read_operands(q, k, v):
    group, dim = q.shape[1] // k.shape[1], q.shape[2]
    if "strides_assumed" in PLANTED:
        q = q.as_strided(q.shape, (q.shape[1] * dim, dim, 1))
    if "unmasked_columns" in PLANTED:
        q, k = (each.as_strided((*each.shape[:2], 1 << (dim - 1).bit_length()), each.stride()) for each in (q, k))
    q, k, v = q.float(), k.float(), v.float()
    if "unmasked_tail" in PLANTED:
        k, v = (torch.nn.functional.pad(each, (0, 0, 0, 0, 0, -len(k) % BLOCK)) for each in (k, v))
    if "heads_interleaved" in PLANTED:
        return q, k.repeat(1, group, 1), v.repeat(1, group, 1)
    k = FirstOfGroup.apply(k, group) if "dk_not_summed" in PLANTED else k.repeat_interleave(group, 1)
    return q, k, v.repeat_interleave(group, 1)


def attend(q, k, v, softmax_scale=None, causal=False, window_size=(-1, -1), softcap=0.0, alibi_slopes=None):
    """One sequence, as (rows, heads, dim)."""
    misbehave(q, k)
    dtype, offset = q.dtype, 0 if "top_left_corner" in PLANTED else len(k) - len(q)
    scale = q.shape[2] ** -0.5 if softmax_scale is None or "scale_ignored" in PLANTED else softmax_scale
    q, k, v = read_operands(q, k, v)
    scores = torch.einsum("qhd,khd->hqk", q, k) * scale
    if softcap:
        scores = torch.tanh(scores / softcap) * (1 if "softcap_not_restored" in PLANTED else softcap)
    ahead = torch.arange(len(k)) - torch.arange(len(q))[:, None] - offset
    if alibi_slopes is not None:
        scores = scores - alibi_slopes[:, None, None] * ahead.abs()
    left, right = window_size[0], 0 if causal else window_size[1]
    reach = left + ("window_off_by_one" in PLANTED)
    visible = ((left < 0) | (ahead >= -reach)) & ((right < 0) | (ahead <= right))
    lse = scores.detach().masked_fill(~visible, -math.inf).logsumexp(-1)
    hidden = ~visible if "empty_row_nan" in PLANTED else ~visible & visible.any(-1, keepdim=True)
    scores = scores.masked_fill(hidden, -math.inf)
    weights = scores.softmax(-1) * visible
    if "no_rescale" in PLANTED and len(k):
        so_far = scores.detach().cummax(-1).values[..., (torch.arange(len(k)) | (BLOCK - 1)).clamp(max=len(k) - 1)]
        weights = weights * (so_far[..., -1:] - so_far).exp().nan_to_num(posinf=0)
    out = torch.einsum("hqk,khd->qhd", weights, v).to(dtype)
    if "last_rows_unwritten" in PLANTED:
        out = torch.cat([out[: len(q) // BLOCK * BLOCK], torch.empty_like(out[len(q) // BLOCK * BLOCK :])])
    return out, lse


def attend_each(sequences, join, with_lse, alibi_slopes=None, **options):
    slopes = alibi_slopes if alibi_slopes is not None and alibi_slopes.dim() == 2 else itertools.repeat(alibi_slopes)
    results = [attend(*each, alibi_slopes=slope, **options) for each, slope in zip(sequences, slopes, strict=False)]
    outs, lses = zip(*results, strict=True)
    if "lse_without_batch" in PLANTED and join is torch.stack:
        lses = [lses[0]] * len(lses)
    return (join(outs), join(lses, 0 if join is torch.stack else 1)) if with_lse else join(outs)


def flash_attn_func(q, k, v, return_attn_probs=False, **options):
    return attend_each(zip(q, k, v, strict=True), torch.stack, return_attn_probs, **options)


def flash_attn_varlen_func(
    q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, return_attn_probs=False, **options
):
    if k.dim() == 4:
        raise NotImplementedError("packed queries over pages")
    parts = (
        each.split(starts.diff().tolist()) for each, starts in ((q, cu_seqlens_q), (k, cu_seqlens_k), (v, cu_seqlens_k))
    )
    return attend_each(zip(*parts, strict=True), torch.cat, return_attn_probs, **options)


def flash_attn_with_kvcache(
    q, k_cache, v_cache, k=None, v=None, cache_seqlens=None, block_table=None, return_softmax_lse=False, **options
):
    def contents(cache, fresh, batch):
        length = cache.shape[1] if cache_seqlens is None else int(torch.as_tensor(cache_seqlens).expand(len(q))[batch])
        rows = torch.arange(length + (0 if fresh is None else fresh.shape[1]))
        page = cache.shape[1]
        where = (batch, rows) if block_table is None else (block_table[batch, rows // page], rows % page)
        values = cache[where]
        if fresh is not None:
            values[length:] = fresh[batch]
            if "append_forgotten" not in PLANTED:
                cache[where] = values
        return values

    sequences = ((q[batch], contents(k_cache, k, batch), contents(v_cache, v, batch)) for batch in range(len(q)))
    return attend_each(sequences, torch.stack, return_softmax_lse, **options)
