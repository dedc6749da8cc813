"""The tests run on the GPU, or with KERF_EMULATED=1 on CPU tensors and the emulator's library."""

import math
import os
import unittest

import kerf_attention as kerf
import torch
from kerf_attention import _device

EMULATED = os.environ.get("KERF_EMULATED") == "1"
DEVICE = "cpu" if EMULATED else "cuda"
# Inductor would need a C++ compiler and a minute of it on the CPU, and has no part in tracing.
COMPILE_BACKEND = "aot_eager" if EMULATED else "inductor"
needs_gpu = unittest.skipIf(EMULATED, "needs a GPU")

if EMULATED:
    torch.set_num_threads(1)
    _device.TYPE = "cpu"
    _device.current = lambda: -1
    _device.current_stream = lambda device: 0
    _device.empty_strided = lambda shape, strides, dtype: torch.empty_strided(shape, strides, dtype=dtype)
    _device.allocate = lambda size, stream: 256  # the emulator uses no workspace
    _device.release = lambda address: None


def randn(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, device=DEVICE).to(dtype)


def ints(*values):
    return torch.tensor(values, dtype=torch.int32, device=DEVICE)


def plain_attention(
    q, k, v, *, softmax_scale=None, causal=False, window_size=(-1, -1), attention_chunk=0, softcap=0.0, **tensors
):
    """Returns out and lse, in the precision of q. `tensors` are alibi_slopes, sinks and visible."""
    heads, (seq_q, seq_k) = q.shape[2], (q.shape[1], k.shape[1])
    k, v = (tensor.repeat_interleave(heads // k.shape[2], dim=2) for tensor in (k, v))
    scores = torch.einsum("bqhd,bkhd->bhqk", q, k) * (softmax_scale or q.shape[-1] ** -0.5)
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    key = torch.arange(seq_k, device=q.device)
    position = torch.arange(seq_k - seq_q, seq_k, device=q.device)[:, None]
    if "alibi_slopes" in tensors:
        scores = scores - (tensors["alibi_slopes"][..., None, None] * (position - key).abs()).to(q.dtype)
    left, right = window_size[0], 0 if causal else window_size[1]
    visible = ((left < 0) | (key >= position - left)) & ((right < 0) | (key <= position + right))
    if attention_chunk:
        visible &= key // attention_chunk == position // attention_chunk
    scores = scores.masked_fill(~(visible & tensors.get("visible", True)), -math.inf)
    if "sinks" in tensors:
        sinks = tensors["sinks"].to(q.dtype)[:, None, None].expand(*scores.shape[:3], 1)
        scores = torch.cat([scores, sinks], dim=-1)
    empty = scores.isneginf().all(dim=-1, keepdim=True)
    weights = scores.masked_fill(empty, 0).softmax(dim=-1).masked_fill(empty, 0)[..., :seq_k]
    return torch.einsum("bhqk,bkhd->bqhd", weights, v), scores.logsumexp(dim=-1)


def rotate(x, cos, sin, interleaved):
    """x is (seq, heads, dim), and cos and sin are (seq, pairs)."""
    pairs, rotated = cos.shape[1], x.double()
    first, second = (
        (slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2)) if interleaved else (slice(pairs), slice(pairs, 2 * pairs))
    )
    turn = torch.complex(cos.double(), sin.double())[:, None]
    product = torch.complex(rotated[..., first], rotated[..., second]) * turn
    rotated[..., first], rotated[..., second] = product.real, product.imag
    return rotated.to(x.dtype)


def assert_accurate(actual, exact, naive, factor=2):
    """The accuracy rule: a multiple of a naive computation's error, plus one rounding."""
    rounding = torch.finfo(actual.dtype).eps / 2 * float(exact.detach().abs().max())
    kerf.assert_close(actual, exact, baseline=naive, baseline_factor=factor, atol=rounding)


def assert_attends(out, q, k, v, factor=2, **options):
    exact, _ = plain_attention(q.double(), k.double(), v.double(), **options)
    naive, _ = plain_attention(q.to(out.dtype), k.to(out.dtype), v.to(out.dtype), **options)
    assert_accurate(out, exact, naive, factor)


def leaves(dtype, *tensors):
    return [tensor.detach().to(dtype).requires_grad_() for tensor in tensors]


class SeededTest(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def assert_gradients(self, attend, plain, *inputs):
        ours = leaves(torch.bfloat16, *inputs)
        out = attend(*ours)
        dout = randn(*out.shape)
        expected = []
        for dtype in (torch.float64, torch.bfloat16):
            copies = leaves(dtype, *inputs)
            expected.append(torch.autograd.grad(plain(*copies), copies, dout.to(dtype)))
        for actual, exact, naive in zip(torch.autograd.grad(out, ours, dout), *expected, strict=True):
            assert_accurate(actual, exact, naive, 3)
