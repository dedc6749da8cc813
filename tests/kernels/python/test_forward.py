import itertools
import math

import kerf_attention as kerf
import torch
from support import DEVICE, SeededTest, assert_attends, ints, plain_attention, randn


def qkv(seq_q=70, seq_k=90, heads=2, kv_heads=2, dim=128):
    return randn(2, seq_q, heads, dim), randn(2, seq_k, kv_heads, dim), randn(2, seq_k, kv_heads, dim)


class Forward(SeededTest):
    def test_options(self):
        slopes = torch.rand(2, 2, device=DEVICE) / 4
        for options in (
            {},
            {"causal": True},
            {"softmax_scale": 0.2},
            {"window_size": (20, 5)},
            {"attention_chunk": 32, "causal": True},
            {"softcap": 2.0},
            {"alibi_slopes": slopes},
            {"alibi_slopes": slopes[0]},
            {"sinks": randn(2) + 3},
        ):
            with self.subTest(options=list(options)):
                q, k, v = qkv()
                assert_attends(kerf.flash_attn_func(q, k, v, **options), q, k, v, 3, **options)

    def test_lse_and_empty_rows(self):
        q, k, v = qkv(seq_q=100, seq_k=60, heads=4)
        out, lse, weights = kerf.flash_attn_func(q, k, v, causal=True, return_attn_probs=True)
        kerf.assert_close(lse, plain_attention(q.double(), k.double(), v.double(), causal=True)[1], atol=2e-3)
        self.assertTrue((lse[..., :40] == -math.inf).all() and (out[:, :40] == 0).all())
        self.assertIsNone(weights)

    def test_views(self):
        q, k, v = qkv()
        expected = kerf.flash_attn_func(q, k, v)
        for view in (
            lambda x: x.transpose(1, 2).contiguous().transpose(1, 2),
            lambda x: x.transpose(2, 3).contiguous().transpose(2, 3),
            lambda x: torch.cat([x, x], dim=3)[..., 128:],
        ):
            self.assertTrue(torch.equal(kerf.flash_attn_func(view(q), view(k), view(v)), expected))
        unaligned = torch.cat([q[..., :1], q], dim=3)[..., 1:]
        assert_attends(kerf.flash_attn_func(unaligned, k, v), q, k, v)
        shared_k, shared_v = k[:1].expand_as(k), v[:1].expand_as(v)
        assert_attends(kerf.flash_attn_func(q, shared_k, shared_v), q, shared_k, shared_v)

    def test_head_size_that_needs_padding(self):
        q, k, v = qkv(dim=111)
        assert_attends(kerf.flash_attn_func(q, k, v), q, k, v)

    def test_empty_tensors(self):
        self.assertEqual(kerf.flash_attn_func(*qkv(seq_q=0)).shape, (2, 0, 2, 128))
        self.assertTrue((kerf.flash_attn_func(*qkv(seq_k=0)) == 0).all())

    def test_packed_forms(self):
        packed = randn(2, 50, 3, 2, 128)
        q, k, v = packed.unbind(2)
        expected, starts = kerf.flash_attn_func(q, k, v, causal=True), ints(0, 50, 100)
        flat_q, flat_kv = q.flatten(0, 1), packed[:, :, 1:].flatten(0, 1)
        for out in (
            kerf.flash_attn_qkvpacked_func(packed, 0.0, None, True),
            kerf.flash_attn_kvpacked_func(q, packed[:, :, 1:], causal=True),
            kerf.flash_attn_varlen_qkvpacked_func(packed.flatten(0, 1), starts, 50, causal=True),
            kerf.flash_attn_varlen_kvpacked_func(flat_q, flat_kv, starts, starts, 50, 50, causal=True),
        ):
            kerf.assert_close(out.view_as(expected), expected, atol=0.02)

    def test_varlen(self):
        starts_q, starts_k = (0, 30, 30, 100), (0, 45, 50, 130)
        q, k, v = randn(100, 2, 128), randn(130, 2, 128), randn(130, 2, 128)
        out, lse, _ = kerf.flash_attn_varlen_func(
            q, k, v, ints(*starts_q), ints(*starts_k), 70, 80, causal=True, return_attn_probs=True
        )
        self.assertEqual(lse.shape, (2, 100))
        for (a, b), (c, d) in zip(itertools.pairwise(starts_q), itertools.pairwise(starts_k), strict=True):
            if a < b:
                assert_attends(out[None, a:b], q[None, a:b], k[None, c:d], v[None, c:d], causal=True)

    def test_varlen_over_pages(self):
        q, k, v, table = randn(40, 2, 128), randn(5, 16, 2, 128), randn(5, 16, 2, 128), ints([4, 0, 2])
        out = kerf.flash_attn_varlen_func(q, k, v, ints(0, 40), ints(0, 43), 40, 43, causal=True, block_table=table)
        assert_attends(out[None], q[None], *(x[table].flatten(1, 2)[:, :43] for x in (k, v)), causal=True)

    def test_block_mask(self):
        q, k, v = qkv(seq_q=100, seq_k=150)
        mask = torch.rand(2, 2, 2, 3, device=DEVICE) < 0.6
        visible = mask.repeat_interleave(64, 2).repeat_interleave(64, 3)[..., :100, :150]
        assert_attends(kerf.flash_attn_func(q, k, v, block_mask=mask, block_size=(64, 64)), q, k, v, visible=visible)

    def test_fp8(self):
        if DEVICE == "cuda" and torch.cuda.get_device_capability() != (9, 0):
            self.skipTest("needs Hopper")
        stored = [(4 * x).to(torch.float8_e4m3fn) for x in qkv()]
        scales = [torch.rand(2, 2, device=DEVICE) / 4 + 0.1 for _ in stored]
        out = kerf.flash_attn_func(*stored, q_descale=scales[0], k_descale=scales[1], v_descale=scales[2])
        exact, _ = plain_attention(*(x.double() * s[:, None, :, None] for x, s in zip(stored, scales, strict=True)))
        self.assertEqual(out.dtype, torch.bfloat16)
        self.assertLess(float((out - exact).norm() / exact.norm()), 0.04)


class BadArguments(SeededTest):
    def test_each_is_named(self):
        q, k, v = qkv()
        for kind, pattern, args, options in (
            (TypeError, "q must be float16", (q.float(), k, v), {}),
            (TypeError, "k must be torch.bfloat16", (q, k.half(), v), {}),
            (TypeError, "v must be a tensor", (q, k, None), {}),
            (ValueError, r"q must be \(batch", (q[0], k, v), {}),
            (ValueError, "k must have shape", (q, k[..., :64], v), {}),
            (ValueError, "v must have shape", (q, k, v[:, :50]), {}),
            (ValueError, "k has a batch of 1", (q, k[:1], v[:1]), {}),
            (ValueError, "heads of k must divide", (randn(2, 70, 3, 128), k, v), {}),
            (ValueError, "k is on meta", (q, k.to("meta"), v), {}),
            (ValueError, "alibi_slopes must have shape", (q, k, v), {"alibi_slopes": torch.ones(3, device=DEVICE)}),
            (ValueError, "dropout", (q, k, v), {"dropout_p": 1.5}),
            (ValueError, "softcap", (q, k, v), {"softcap": -1.0}),
            (ValueError, "window_size", (q, k, v), {"window_size": (2**40, 0)}),
            (NotImplementedError, "head_dim", qkv(dim=520), {}),
        ):
            with self.subTest(pattern), self.assertRaisesRegex(kind, pattern):
                kerf.flash_attn_func(*args, **options)

    def test_lengths_must_be_int32(self):
        q = randn(8, 2, 128)
        with self.assertRaisesRegex(TypeError, "cu_seqlens_k must be torch.int32"):
            kerf.flash_attn_varlen_func(q, q, q, ints(0, 8), ints(0, 8).long(), 8, 8)

    def test_log_level(self):
        for level in (7, "loud"):
            with self.assertRaisesRegex(ValueError, "level"):
                kerf.set_fa_log_level(level)


class AssertClose(SeededTest):
    def test_says_where(self):
        expected = randn(8, 16)
        actual = expected.t().contiguous().t()
        kerf.assert_close(actual, expected)
        actual[3, 5] += 1
        with self.assertRaisesRegex(AssertionError, r"3, 5"):
            kerf.assert_close(actual, expected)
        kerf.assert_close(actual, expected, atol=1.1)
        with self.assertRaisesRegex(AssertionError, "shape"):
            kerf.assert_close(actual[:4], expected)
