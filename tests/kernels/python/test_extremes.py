"""Calls whose results could be wrong without any sign of it."""

import itertools
import math

import kerf_attention as kerf
import torch
from support import DEVICE, SeededTest, assert_attends, ints, needs_gpu, randn

FP8 = torch.float8_e4m3fn
KERNELS = ("", "kernel=portable")


def spoil_free_memory():
    """What the allocator hands out next holds NaN."""
    held = [torch.full((size,), math.nan, device=DEVICE) for size in (1 << 10, 1 << 14, 1 << 17) * 8]
    held.clear()


def starts_of(lengths, first=0):
    return ints(*itertools.accumulate(lengths, initial=first))


def results_of(inputs, dout, *lengths, **options):
    leaves = [tensor.clone().requires_grad_() for tensor in inputs]
    spoil_free_memory()
    out, lse, _ = kerf.flash_attn_varlen_func(*leaves, *lengths, deterministic=True, return_attn_probs=True, **options)
    spoil_free_memory()
    return out.detach(), lse.T, *torch.autograd.grad(out, leaves, dout)


class Tuned(SeededTest):
    def tearDown(self):
        kerf.set_tuning()


class PackedLengths(Tuned):
    def test_the_maxima_are_hints(self):
        queries, keys = (300, 0, 1, 41), (420, 7, 300, 41)
        inputs, dout = (randn(342, 4, 64), randn(768, 2, 64), randn(768, 2, 64)), randn(342, 4, 64)
        starts = starts_of(queries), starts_of(keys)
        expected = results_of(inputs, dout, *starts, 300, 420, causal=True)
        assert_attends(
            expected[0][None, :300], inputs[0][None, :300], *(x[None, :420] for x in inputs[1:]), causal=True
        )
        for tuning, hints in itertools.product(KERNELS, ((300, 128), (1, 420), (5, 200), (0, 0), (2**30, 2**30))):
            with self.subTest(tuning=tuning, hints=hints):
                kerf.set_tuning(tuning)
                for pair in zip(results_of(inputs, dout, *starts, *hints, causal=True), expected, strict=True):
                    kerf.assert_close(*pair, atol=0.03, rtol=0.03)

    def test_the_maxima_are_hints_for_fp8(self):
        q, k, v = (randn(700, 2, 128, dtype=FP8) for _ in range(3))
        starts = ints(0, 600, 700)
        short, whole = (kerf.flash_attn_varlen_func(q, k, v, starts, starts, n, n) for n in (100, 600))
        self.assertTrue(torch.equal(short, whole))

    def test_the_maxima_are_hints_over_pages(self):
        for dim, dtype in ((128, torch.bfloat16), (128, FP8), (576, torch.bfloat16)):
            with self.subTest(dim=dim, dtype=dtype):
                q, k = randn(40, 6, dim), randn(24, 16, 1, dim, dtype=dtype)
                table = torch.randperm(24, device=DEVICE).int().view(3, 8)
                lengths = ints(0, 1, 38, 40), ints(0, 100, 228, 290)
                short, whole = (
                    kerf.flash_attn_varlen_func(q, k, k[..., :512], *lengths, n, n, causal=True, block_table=table)
                    for n in (1, 128)
                )
                kerf.assert_close(short, whole, atol=0.02, rtol=0.02)

    def test_rows_in_no_sequence_are_zero(self):
        for tuning, (lengths, first) in itertools.product(KERNELS, (((70, 30), 0), ((1, 1), 3), ((), 0))):
            with self.subTest(tuning=tuning, lengths=lengths):
                kerf.set_tuning(tuning)
                starts, end = starts_of(lengths, first), first + sum(lengths)
                q, k, v, dout = (randn(300, 2, 72) for _ in range(4))
                for tensor in (q, k, v, dout):
                    tensor[:first] = tensor[end:] = math.nan
                out, lse, *gradients = results_of((q, k, v), dout, starts, starts, max(lengths, default=0), 200)
                for result, unused in ((out, 0), (lse, -math.inf), *((gradient, 0) for gradient in gradients)):
                    self.assertTrue((result[:first] == unused).all() and (result[end:] == unused).all())
                    self.assertTrue(result[first:end].isfinite().all())


@needs_gpu
class LargeLogits(Tuned):
    def test_equal_logits_give_the_mean(self):
        shapes = ((1, 1), (1, 1000), (130, 1000), (2, 9000), (40, 9000))
        for tuning, dim, (seq_q, seq_k) in itertools.product(KERNELS, (64, 128, 256), shapes):
            kerf.set_tuning(tuning)
            v = randn(1, seq_k, 1, dim)
            for size, sign in itertools.product((40.0, 900.0, 3000.0, 133120.0, 1e15), (1, -1)):
                with self.subTest(tuning=tuning, dim=dim, seq_q=seq_q, seq_k=seq_k, size=sign * size):
                    k = torch.full_like(v, size)
                    out, lse, _ = kerf.flash_attn_func(sign * k[:, :seq_q], k, v, return_attn_probs=True)
                    kerf.assert_close(out, v.double().mean(1, keepdim=True).expand_as(out), atol=1e-3, rtol=0.01)
                    logit = sign * float(k[0, 0, 0, 0]) ** 2 * dim**0.5
                    kerf.assert_close(lse, torch.full_like(lse, logit + math.log(seq_k)), rtol=1e-5, atol=0)

    def test_one_huge_row_among_ordinary_ones(self):
        for tuning, seq_q in itertools.product(KERNELS, (3, 200)):
            with self.subTest(tuning=tuning, seq_q=seq_q):
                kerf.set_tuning(tuning)
                q, k, v = randn(1, seq_q, 2, 128), randn(1, 700, 2, 128), randn(1, 700, 2, 128)
                ordinary = kerf.flash_attn_func(q, k, v)
                q[:, 1] = k[:, 345] * 1e9
                ordinary[:, 1] = v[:, 345]
                kerf.assert_close(kerf.flash_attn_func(q, k, v), ordinary, atol=4e-3, rtol=0.01)

    def test_fp8(self):
        q, v = torch.full((1, 600, 1, 128), 448.0, device=DEVICE).to(FP8), randn(1, 600, 1, 128, dtype=FP8)
        descale = torch.full((1, 1), 297.0, device=DEVICE)
        out = kerf.flash_attn_func(q, q, v, q_descale=descale, k_descale=descale)
        kerf.assert_close(out, v.double().mean(1, keepdim=True).expand_as(out), atol=4e-3, rtol=0.02)

    def test_gradients_that_the_lse_cannot_give_are_nan(self):
        for dim in (64, 128):
            q, k, v = (torch.full((1, 1, 1, dim), 133120.0, device=DEVICE).bfloat16().requires_grad_() for _ in "qkv")
            kerf.flash_attn_func(q, k, v).sum().backward()
            self.assertTrue(v.grad.isnan().all())


@needs_gpu
class Fp8Cache(SeededTest):
    def test_nan_stays_nan_and_spreads_no_further(self):
        for dtype, seq_q, byte in itertools.product((torch.bfloat16, torch.float16), (1, 100), (0x7F, 0xFF)):
            with self.subTest(dtype=dtype, seq_q=seq_q, byte=byte):
                q, k, v = randn(3, seq_q, 4, 128, dtype=dtype), *(randn(3, 500, 1, 128, dtype=FP8) for _ in "kv")
                k.view(torch.uint8)[0, 77, 0, 5] = v.view(torch.uint8)[1, 300, 0, 6] = byte
                k.view(torch.uint8)[2, 450] = v.view(torch.uint8)[2, 450] = byte
                expected = torch.zeros_like(q, dtype=torch.bool)
                expected[0] = expected[1, ..., 6] = True
                out = kerf.flash_attn_with_kvcache(q, k, v, cache_seqlens=ints(400, 400, 450))
                self.assertTrue(torch.equal(out.isnan(), expected))

    def test_every_value_is_read_exactly(self):
        v = torch.arange(256, device=DEVICE).byte().view(FP8).view(2, 1, 1, 128)
        for dtype in (torch.bfloat16, torch.float16):
            out = kerf.flash_attn_with_kvcache(randn(2, 1, 1, 128, dtype=dtype), randn(2, 1, 1, 128, dtype=FP8), v)
            kerf.assert_close(out, v.to(dtype), atol=0, rtol=0, equal_nan=True)


@needs_gpu
class Graphs(SeededTest):
    def test_a_tensor_that_is_given_the_freed_workspace(self):
        q, k, v = (randn(2, 2048, 16, 128) for _ in range(3))
        expected = kerf.flash_attn_func(q, k, v, causal=True)
        for value in range(0, 256, 13):
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                out = kerf.flash_attn_func(q, k, v, causal=True)
                torch.full((1,), value, dtype=torch.uint8, device=DEVICE)
            graph.replay()
            out.zero_()
            graph.replay()
            self.assertTrue(torch.equal(out, expected))
