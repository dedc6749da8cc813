"""What FlashAttention-3 and 4 added to the interface."""

import inspect
import math

import kerf_attention as kerf
import torch
from kerf_attention import fa3, fa4
from support import DEVICE, SeededTest, assert_accurate, assert_attends, ints, plain_attention, randn, rotate

USED_Q, USED_K = (33, 0, 7), (50, 9, 1)


def padded_batch(dim_v=64):
    """With NaN in the rows that do not count."""
    q, k, v = randn(3, 40, 4, 64), randn(3, 60, 2, 64), randn(3, 60, 2, dim_v)
    for b in range(3):
        q[b, USED_Q[b] :] = k[b, USED_K[b] :] = v[b, USED_K[b] :] = math.nan
    return q, k, v


def attend_used(q, k, v):
    out = q.new_zeros(*q.shape[:-1], v.shape[-1])
    for b, (rows, keys) in enumerate(zip(USED_Q, USED_K, strict=True)):
        out[b, :rows] = plain_attention(q[None, b, :rows], k[None, b, :keys], v[None, b, :keys], causal=True)[0][0]
    return out


class UsedLengths(SeededTest):
    def test_packed_and_padded_sequences_train(self):
        used = {"seqused_q": ints(*USED_Q), "seqused_k": ints(*USED_K), "causal": True}

        def packed(q, k, v):
            rows = (tensor.flatten(0, 1) for tensor in (q, k, v))
            starts = ints(0, 40, 80, 120), ints(0, 60, 120, 180)
            return kerf.flash_attn_varlen_func(*rows, *starts, 40, 60, **used).view(3, 40, 4, 64)

        def padded(q, k, v):
            return kerf.flash_attn_varlen_func(q, k, v, **used)

        for attend in (packed, padded):
            with self.subTest(attend.__name__):
                self.assert_gradients(attend, attend_used, *padded_batch())

    def test_padded_and_paged_keys_are_read_in_place(self):
        q, k, v = padded_batch()
        used = {"seqused_q": ints(*USED_Q), "seqused_k": ints(*USED_K), "causal": True}
        pages = [cache.view(9, 20, 2, 64).flip(0) for cache in (k, v)]
        table = ints([8, 7, 6], [5, 4, 3], [2, 1, 0])
        for out, lse in (
            fa4.flash_attn_varlen_func(q, k, v, **used),
            fa4.flash_attn_varlen_func(q, *pages, page_table=table, **used),
        ):
            assert_accurate(out, attend_used(q.double(), k.double(), v.double()), attend_used(q, k, v))
            expected = plain_attention(q[:1, :33].float(), k[:1, :50].float(), v[:1, :50].float(), causal=True)[1]
            kerf.assert_close(lse[:1, :, :33], expected, atol=1e-3)
            self.assertTrue(lse[1].isneginf().all())

    def test_bad_arguments(self):
        q, k, v = padded_batch()
        for pattern, tensors, options in (
            ("seqused_q must have shape", (q, k, v), {"seqused_q": ints(1, 2)}),
            ("without cu_seqlens_q, q must be", (q[0], k, v), {"seqused_q": ints(1)}),
            ("qv must have shape", (q, k, v), {"qv": q[..., :32]}),
        ):
            with self.subTest(pattern), self.assertRaisesRegex(ValueError, pattern):
                kerf.flash_attn_varlen_func(*tensors, **options)


class Caches(SeededTest):
    def test_packed_queries_and_new_keys_in_padded_pages(self):
        angles = torch.rand(64, 16, device=DEVICE) * 2 * math.pi
        cos, sin = angles.cos().bfloat16(), angles.sin().bfloat16()
        q, new_k, new_v, k, v = randn(8, 4, 64), randn(8, 2, 64), randn(8, 2, 64), *randn(2, 8, 16, 2, 64)
        table, starts = ints([7, 0, 5, 2], [1, 6, 3, 4]), ints(0, 5, 8)
        lengths, padding, positions = (30, 47), (3, 20), (2, 11)
        out = fa3.flash_attn_with_kvcache(
            *(q, k, v, new_k, new_v, None, cos, sin, ints(*lengths), None, ints(*padding), table),
            *(starts, starts, 5, ints(*positions)),
            causal=True,
            scheduler_metadata=fa3.get_scheduler_metadata(2, 5, 64, 4, 2, 64, ints(*lengths)),
        )
        keys, values = k[table].flatten(1, 2), v[table].flatten(1, 2)
        for b, rows in enumerate((slice(0, 5), slice(5, 8))):
            count = rows.stop - rows.start
            turn = cos[positions[b] :][:count], sin[positions[b] :][:count], True
            new, seen = slice(lengths[b], lengths[b] + count), slice(padding[b], lengths[b] + count)
            kerf.assert_close(keys[b, new], rotate(new_k[rows], *turn), max_ulp=1, atol=1e-6)
            self.assertTrue(torch.equal(values[b, new], new_v[rows]))
            queries = rotate(q[rows], *turn)[None]
            assert_attends(out[None, rows], queries, keys[None, b, seen], values[None, b, seen], causal=True)

    def test_qv_adds_a_product_with_the_values(self):
        q, qv, k, v = randn(2, 3, 8, 64), randn(2, 3, 8, 512), randn(2, 90, 1, 64), randn(2, 90, 1, 512)
        for out in (
            fa3.flash_attn_with_kvcache(q, k, v, qv=qv, causal=True),
            fa3.flash_attn_func(q, k, v, None, True, qv),
        ):
            assert_attends(out, torch.cat([q, qv], -1), torch.cat([k, v], -1), v, causal=True)

    def test_qv_on_the_two_ends_of_one_cache(self):
        q, latent = randn(2, 3, 8, 576), randn(2, 90, 1, 576)
        (qv, q_rest), (v, k) = q.split(512, -1), latent.split(512, -1)
        out = fa3.flash_attn_with_kvcache(q_rest, k, v, qv=qv, causal=True)
        self.assertTrue(torch.equal(out, kerf.flash_attn_with_kvcache(q, latent, v, causal=True)))
        assert_attends(out, q, latent, v, causal=True)

    def test_odd_head_sizes_are_appended(self):
        q, (k, v), (new_k, new_v) = randn(2, 1, 4, 59), randn(2, 2, 30, 2, 59), randn(2, 2, 1, 2, 59)
        want_k, want_v = (torch.cat([old[:, :20], new, old[:, 21:]], 1) for old, new in ((k, new_k), (v, new_v)))
        out = kerf.flash_attn_with_kvcache(q, k, v, new_k, new_v, cache_seqlens=20, num_splits=-1)
        self.assertTrue(torch.equal(k, want_k) and torch.equal(v, want_v))
        assert_attends(out, q, k[:, :21], v[:, :21])


class WideHeads(SeededTest):
    def test_512_trains_and_decodes(self):
        q, k, v = randn(1, 50, 4, 512), randn(1, 50, 2, 512), randn(1, 50, 2, 512)
        self.assert_gradients(
            lambda *qkv: kerf.flash_attn_func(*qkv, causal=True),
            lambda *qkv: plain_attention(*qkv, causal=True)[0],
            *(q, k, v),
        )
        assert_attends(kerf.flash_attn_with_kvcache(q[:, :1], k, v), q[:, :1], k, v)


class Orders(SeededTest):
    def test_arguments_by_position(self):
        q, k, v = randn(3, 2, 30, 2, 64)
        expected = kerf.flash_attn_func(q, k, v, 0.0, 0.2, True, (9, -1), 5.0, return_attn_probs=True)[:2]
        third = (0.2, True, None, None, None, None, torch.tensor([9, -1]), 0, 5.0, 0, None, False, 0, True)
        for results in (
            fa3.flash_attn_func(q, k, v, *third),
            fa3.flash_attn_varlen_func(q, k, v, *[None] * 6, *third),
            fa3.flash_attn_qkvpacked_func(torch.cat([q, k, v], 2), *third[:2], *third[3:9], False, 2, 0, True),
            fa4.flash_attn_func(q, k, v, None, None, 0.2, True, (9, None), None, 5.0, return_lse=True),
        ):
            for pair in zip(results, expected, strict=True):
                self.assertTrue(torch.equal(*pair))

    def test_signatures_name_the_arguments(self):
        self.assertEqual(list(inspect.signature(fa3.flash_attn_func).parameters)[2:5], ["v", "softmax_scale", "causal"])
        self.assertEqual(inspect.signature(fa4.flash_attn_varlen_func).parameters["window_size"].default, (None, None))

    def test_what_is_refused_is_named(self):
        q = randn(1, 4, 2, 64)
        for kind, pattern, call in (
            (NotImplementedError, "score_mod.*flex_attention", lambda: fa4.flash_attn_func(q, q, q, score_mod=min)),
            (NotImplementedError, "negative side", lambda: fa4.flash_attn_func(q, q, q, window_size=(5, -2))),
            (TypeError, "causal is given twice", lambda: fa3.flash_attn_func(q, q, q, None, True, causal=True)),
            (ValueError, "num_heads_q", lambda: fa3.flash_attn_qkvpacked_func(q, num_heads_q=1)),
        ):
            with self.subTest(pattern), self.assertRaisesRegex(kind, pattern):
                call()

    def test_combine(self):
        q, k, v = randn(3, 2, 40, 2, 64, dtype=torch.float32)
        parts = [plain_attention(q, k[:, key : key + 2], v[:, key : key + 2]) for key in range(0, 40, 2)]
        outs = torch.stack([out for out, _ in parts] + [q * math.nan]).requires_grad_()
        lses = torch.stack([lse.mT for _, lse in parts] + [q[..., 0] - math.inf])
        lses[:, 1, 0] = -math.inf
        out, lse = kerf.flash_attn_combine(outs, lses.requires_grad_(), out_dtype=torch.float16)
        want, want_lse = plain_attention(q, k, v)
        want[1, 0], want_lse[1, :, 0] = 0, -math.inf
        kerf.assert_close(out, want.half(), check_dtype=True)
        kerf.assert_close(lse, want_lse.mT)
        self.assertTrue(all(part.isfinite().all() for part in torch.autograd.grad(out.sum(), (outs, lses))))
