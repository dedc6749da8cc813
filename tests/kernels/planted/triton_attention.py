"""Attention in Triton, with gradients and packed lengths. $PLANTED_BUG names one of the bugs in bugs.txt."""

import os

import torch
import triton
import triton.language as tl

PLANTED = os.environ.get("PLANTED_BUG", "")
BLOCK = tl.constexpr(64)
SIZES = ["seq_q", "seq_k", "heads", "group", "dim", "left", "right", "total_q"]


@triton.jit
def bounds(starts, batch, length, PACKED: tl.constexpr):
    first = 0
    if PACKED:
        first = tl.load(starts + batch)
        length = tl.load(starts + batch + 1) - first
    return first, length


@triton.jit
def tile(base, strides, batch, first, head, rows, columns):
    rows = (first + rows).to(tl.int64)
    return base + batch * strides[0] + rows[:, None] * strides[1] + head * strides[2] + columns[None, :]


@triton.jit
def scores_of(q, k, rows, keys, seq_q, seq_k, left, right, scale, softcap, BUG: tl.constexpr):
    """Returns the scores, with -inf where a key is hidden, and their slope against q . k."""
    scores = tl.dot(q, tl.trans(k)) * scale
    slope = tl.full(scores.shape, 1.0, tl.float32) * scale
    if softcap > 0:
        squashed = 2 * tl.sigmoid(2 * scores / softcap) - 1
        scores = squashed if BUG == "softcap_not_restored" else squashed * softcap
        slope *= 1 - squashed * squashed
    position = rows[:, None] + (0 if BUG == "top_left_corner" else seq_k - seq_q)
    reach = left + 1 if BUG == "window_off_by_one" else left
    visible = ((left < 0) | (keys[None, :] >= position - reach)) & ((right < 0) | (keys[None, :] <= position + right))
    if BUG != "unmasked_tail":
        visible &= keys[None, :] < seq_k
    return tl.where(visible & (rows[:, None] < seq_q), scores, float("-inf")), slope


@triton.jit(do_not_specialize=SIZES)
def forward(
    Q, K, V, Out, Lse, q_starts, k_starts, q_strides, k_strides, v_strides, out_strides,
    seq_q, seq_k, total_q, heads, group, dim, left, right, scale, softcap,
    WIDTH: tl.constexpr, PACKED: tl.constexpr, BUG: tl.constexpr,
):  # fmt: skip
    batch, head = tl.program_id(2).to(tl.int64), tl.program_id(1).to(tl.int64)
    kv_head = head % (heads // group) if BUG == "heads_interleaved" else head // group
    first_q, seq_q = bounds(q_starts, batch, seq_q, PACKED)
    first_k, seq_k = bounds(k_starts, batch, seq_k, PACKED)
    rows, columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, WIDTH)
    wide = columns[None, :] < dim
    read = columns[None, :] < WIDTH if BUG == "unmasked_columns" else wide
    q = tl.load(tile(Q, q_strides, batch, first_q, head, rows, columns), (rows[:, None] < seq_q) & read, 0)
    top = tl.full([BLOCK], float("-inf"), tl.float32)
    total, sums = tl.zeros([BLOCK], tl.float32), tl.zeros([BLOCK, WIDTH], tl.float32)
    for start in range(0, seq_k, BLOCK):
        keys = start + tl.arange(0, BLOCK)
        k = tl.load(tile(K, k_strides, batch, first_k, kv_head, keys, columns), (keys[:, None] < seq_k) & read, 0)
        v = tl.load(tile(V, v_strides, batch, first_k, kv_head, keys, columns), (keys[:, None] < seq_k) & wide, 0)
        scores, _ = scores_of(q, k, rows, keys, seq_q, seq_k, left, right, scale, softcap, BUG)
        new_top = tl.maximum(top, tl.max(scores, 1))
        shift = tl.where(new_top == float("-inf"), 0, new_top)
        weights, fade = tl.exp(scores - shift[:, None]), tl.exp(top - shift)
        if BUG != "no_rescale":
            sums *= fade[:, None]
        sums += tl.dot(weights.to(v.dtype), v)
        total, top = total * fade + tl.sum(weights, 1), new_top
    out = sums / (total if BUG == "empty_row_nan" else tl.where(total == 0, 1, total))[:, None]
    where = tile(Out, out_strides, batch, first_q, head, rows, columns)
    tl.store(where, out.to(Out.dtype.element_ty), (rows[:, None] < seq_q) & wide)
    line = head if PACKED or BUG == "lse_without_batch" else batch * heads + head
    tl.store(Lse + line * total_q + first_q + rows, top + tl.log(total), rows < seq_q)


@triton.jit(do_not_specialize=SIZES)
def backward(
    Q, K, V, Dout, Lse, Delta, Dq, Dk, Dv, q_starts, k_starts, q_strides, k_strides, v_strides, dout_strides,
    dq_strides, dk_strides, seq_q, seq_k, total_q, heads, group, dim, left, right, scale, softcap,
    WIDTH: tl.constexpr, PACKED: tl.constexpr, BUG: tl.constexpr,
):  # fmt: skip
    """Each query head adds to dq, and writes a dk and dv of its own."""
    batch, head = tl.program_id(2).to(tl.int64), tl.program_id(1).to(tl.int64)
    first_q, seq_q = bounds(q_starts, batch, seq_q, PACKED)
    first_k, seq_k = bounds(k_starts, batch, seq_k, PACKED)
    keys, columns = tl.program_id(0) * 32 + tl.arange(0, 32), tl.arange(0, WIDTH)
    in_k = (keys[:, None] < seq_k) & (columns[None, :] < dim)
    k = tl.load(tile(K, k_strides, batch, first_k, head // group, keys, columns), in_k, 0)
    v = tl.load(tile(V, v_strides, batch, first_k, head // group, keys, columns), in_k, 0)
    dk, dv = tl.zeros([32, WIDTH], tl.float32), tl.zeros([32, WIDTH], tl.float32)
    line = (head if PACKED else batch * heads + head) * total_q + first_q
    for start in range(0, seq_q, 32):
        rows = start + tl.arange(0, 32)
        in_q = (rows[:, None] < seq_q) & (columns[None, :] < dim)
        q = tl.load(tile(Q, q_strides, batch, first_q, head, rows, columns), in_q, 0)
        dout = tl.load(tile(Dout, dout_strides, batch, first_q, head, rows, columns), in_q, 0)
        lse, delta = tl.load(Lse + line + rows, rows < seq_q, 0), tl.load(Delta + line + rows, rows < seq_q, 0)
        scores, slope = scores_of(q, k, rows, keys, seq_q, seq_k, left, right, scale, softcap, BUG)
        weights = tl.where(scores == float("-inf"), 0, tl.exp(scores - lse[:, None]))
        dv += tl.dot(tl.trans(weights.to(q.dtype)), dout)
        gradients = (weights * (tl.dot(dout, tl.trans(v)) - delta[:, None]) * slope).to(q.dtype)
        dk += tl.dot(tl.trans(gradients), q)
        tl.atomic_add(tile(Dq, dq_strides, batch, first_q, head, rows, columns), tl.dot(gradients, k), in_q)
    tl.store(tile(Dk, dk_strides, batch, first_k, head, keys, columns), dk, in_k)
    tl.store(tile(Dv, dk_strides, batch, first_k, head, keys, columns), dv, in_k)


def strides(tensor):
    return (tensor.stride(0) if tensor.dim() == 4 else 0, *tensor.stride()[-3:-1])


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(context, q, k, v, starts, seq_q, seq_k, scale, causal, window, softcap):
        heads, dim, packed = *q.shape[-2:], q.dim() == 3
        if dim > 256 or v.shape[-1] != dim:
            raise NotImplementedError("head sizes are up to 256, and the same for v")
        batch = len(starts[0]) - 1 if packed else len(q)
        out = q.new_empty(q.shape)
        lse = q.new_empty((*q.shape[:-3], heads, q.shape[-3]), dtype=torch.float32)
        scale = dim**-0.5 if scale is None or PLANTED == "scale_ignored" else scale
        left, right = window[0], 0 if causal else window[1]
        sizes = (seq_q, seq_k, q.shape[-3], heads, heads // k.shape[-2], dim, left, right, scale, softcap)
        fixed = {"WIDTH": max(16, triton.next_power_of_2(dim)), "PACKED": packed, "BUG": PLANTED, "num_stages": 1}
        blocks = seq_q // BLOCK.value if PLANTED == "last_rows_unwritten" else triton.cdiv(seq_q, BLOCK.value)
        q_like = out if PLANTED == "strides_assumed" else q
        all_strides = map(strides, (q_like, k, v, out))
        forward[blocks, heads, batch](q, k, v, out, lse, *starts, *all_strides, *sizes, **fixed)
        context.save_for_backward(q, k, v, out, lse)
        context.launch = starts, sizes, fixed, (triton.cdiv(seq_k, 32), heads, batch)
        context.mark_non_differentiable(lse)
        return out, lse

    @staticmethod
    def backward(context, dout, _):
        (q, k, v, out, lse), (starts, sizes, fixed, grid) = context.saved_tensors, context.launch
        delta = (out.float() * dout.float()).sum(-1).transpose(-1, -2).contiguous()
        dq = q.new_zeros(q.shape, dtype=torch.float32)
        dk, dv = k.new_zeros((2, *k.shape[:-2], *q.shape[-2:]), dtype=torch.float32)
        all_strides = map(strides, (q, k, v, dout, dq, dk))
        backward[grid](q, k, v, dout, lse, delta, dq, dk, dv, *starts, *all_strides, *sizes, **fixed)
        dk, dv = (each.unflatten(-2, (k.shape[-2], q.shape[-2] // k.shape[-2])) for each in (dk, dv))
        dk = dk[..., 0, :] if PLANTED == "dk_not_summed" else dk.sum(-2)
        return dq.to(q.dtype), dk.to(q.dtype), dv.sum(-2).to(q.dtype), *[None] * 7


def flash_attn_func(
    q, k, v, softmax_scale=None, causal=False, window_size=(-1, -1), softcap=0.0, return_attn_probs=False
):
    results = Attention.apply(
        q, k, v, (None, None), q.shape[1], k.shape[1], softmax_scale, causal, window_size, softcap
    )
    return (*results, None) if return_attn_probs else results[0]


def flash_attn_varlen_func(
    q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k,
    softmax_scale=None, causal=False, window_size=(-1, -1), softcap=0.0, return_attn_probs=False,
):  # fmt: skip
    starts = (cu_seqlens_q, cu_seqlens_k)
    results = Attention.apply(q, k, v, starts, max_seqlen_q, max_seqlen_k, softmax_scale, causal, window_size, softcap)
    return (*results, None) if return_attn_probs else results[0]
