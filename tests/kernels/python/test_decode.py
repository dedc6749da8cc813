import math

import kerf_attention as kerf
import torch
from support import DEVICE, SeededTest, assert_attends, ints, randn, rotate

LENGTHS = (200, 37)


def caches(slots=2, rows=256):
    return randn(slots, rows, 2, 128), randn(slots, rows, 2, 128)


class Decode(SeededTest):
    def assert_rows(self, out, q, k, v, lengths=LENGTHS, visible=None, **options):
        for b, length in enumerate(lengths):
            if visible is not None:
                options["visible"] = visible[b, ..., :length]
            assert_attends(out[None, b], q[None, b], k[None, b, :length], v[None, b, :length], **options)

    def test_contiguous(self):
        k, v = caches()
        k[0, 200:] = v[1, 37:] = math.nan
        for seq_q in (1, 4):
            q = randn(2, seq_q, 8, 128)
            out, lse = kerf.flash_attn_with_kvcache(
                q, k, v, cache_seqlens=ints(*LENGTHS), causal=True, return_softmax_lse=True
            )
            self.assert_rows(out, q, k, v, causal=True)
            self.assertEqual(lse.shape, (2, 8, seq_q))

    def test_one_length_or_none(self):
        q, (k, v) = randn(2, 1, 8, 128), caches()
        self.assert_rows(kerf.flash_attn_with_kvcache(q, k, v, cache_seqlens=99), q, k, v, (99, 99))
        self.assert_rows(kerf.flash_attn_with_kvcache(q, k, v, num_splits=2), q, k, v, (256, 256))

    def test_batch_index_and_pages(self):
        q, (k, v), slots = randn(2, 1, 8, 128), caches(5), ints(4, 1)
        out = kerf.flash_attn_with_kvcache(q, k, v, cache_seqlens=ints(*LENGTHS), cache_batch_idx=slots)
        self.assert_rows(out, q, k[slots], v[slots])
        (k, v), table = caches(40, 16), torch.randperm(40, device=DEVICE).int().view(2, 20)[:, :13]
        out = kerf.flash_attn_with_kvcache(q, k, v, cache_seqlens=ints(*LENGTHS), block_table=table)
        self.assert_rows(out, q, k[table].flatten(1, 2), v[table].flatten(1, 2))

    def test_append_with_rotary(self):
        angles = torch.rand(256, 32, device=DEVICE) * 2 * math.pi
        cos, sin = angles.cos().bfloat16(), angles.sin().bfloat16()
        for interleaved, causal in ((True, True), (False, False)):
            q, (k, v), (new_k, new_v) = randn(2, 3, 8, 128), caches(), caches(2, 3)
            want_q, want_k, want_v = q.clone(), k.clone(), v.clone()
            for b, length in enumerate(LENGTHS):
                rows = slice(length, length + 3)
                query_rows = rows if causal else slice(length, length + 1)
                want_q[b] = rotate(q[b], cos[query_rows], sin[query_rows], interleaved)
                want_k[b, rows], want_v[b, rows] = rotate(new_k[b], cos[rows], sin[rows], interleaved), new_v[b]
            out = kerf.flash_attn_with_kvcache(
                q, k, v, new_k, new_v, cos, sin, ints(*LENGTHS), causal=causal, rotary_interleaved=interleaved
            )
            kerf.assert_close(k, want_k, max_ulp=1, atol=1e-6)
            self.assertTrue(torch.equal(v, want_v))
            self.assert_rows(out, want_q, want_k, want_v, [length + 3 for length in LENGTHS], causal=causal)

    def test_left_padding_is_skipped_but_counts_as_positions(self):
        angles = torch.rand(256, 32, device=DEVICE) * 2 * math.pi
        cos, sin = angles.cos().bfloat16(), angles.sin().bfloat16()
        q, (k, v), (new_k, new_v), padding = randn(2, 1, 8, 128), caches(), caches(2, 1), (70, 37)
        for b, rows in enumerate(padding):
            k[b, :rows] = v[b, :rows] = math.nan
        out = kerf.flash_attn_with_kvcache(q, k, v, new_k, new_v, cos, sin, ints(*LENGTHS), None, ints(*padding))
        for b, (first, last) in enumerate(zip(padding, LENGTHS, strict=True)):
            new, seen = slice(last, last + 1), slice(first, last + 1)
            kerf.assert_close(k[b, new], rotate(new_k[b], cos[new], sin[new], True), max_ulp=1, atol=1e-6)
            rotated = rotate(q[b], cos[new], sin[new], True)
            assert_attends(out[None, b], rotated[None], k[None, b, seen], v[None, b, seen])

    def test_a_page_table_with_slots_and_strided_indices(self):
        q, k, v = randn(2, 1, 4, 64), randn(6, 16, 2, 64), randn(6, 16, 2, 64)
        table, slots, lengths = ints([0, 2, 4], [1, 3, 5]).T, ints(2, 9, 0)[::2], ints(30, 17)
        out = kerf.flash_attn_with_kvcache(q, k, v, cache_seqlens=lengths, cache_batch_idx=slots, page_table=table)
        expected = kerf.flash_attn_with_kvcache(q, k, v, cache_seqlens=lengths, block_table=ints([4, 5], [0, 1]))
        self.assertTrue(torch.equal(out, expected))

    def test_block_sparse_forms(self):
        q, (k, v), lengths = randn(2, 8, 128), caches(), ints(*LENGTHS)
        indices = ints([[3, -1, 0], [1, 2, -1]], [[-1, 0, 2], [0, -1, -1]])
        mask = (indices[..., None] == torch.arange(4, device=DEVICE)).any(dim=2)
        visible = mask.repeat_interleave(4, 1).repeat_interleave(64, 2)[:, :, None]
        pages = [cache.view(4, 128, 2, 128).flip(0) for cache in (k, v)]
        for out in (
            kerf.block_sparse_decode(q, k, v, lengths, 64, block_indices=indices),
            kerf.block_sparse_decode(q, k, v, lengths, 64, block_mask=mask),
            kerf.block_sparse_decode(q, *pages, lengths, 64, block_indices=indices, block_table=ints([3, 2], [1, 0])),
        ):
            self.assert_rows(out[:, None], q[:, None], k, v, visible=visible)

    def test_mla(self):
        q, latent = randn(2, 1, 16, 576), randn(2, 256, 1, 576)
        out = kerf.flash_attn_with_kvcache(q, latent, latent[..., :512], cache_seqlens=ints(*LENGTHS))
        self.assert_rows(out, q, latent, latent[..., :512])

    def test_bad_arguments(self):
        q, (k, v) = randn(2, 1, 8, 128), caches()
        for pattern, options in (
            ("cache_seqlens must have shape", {"cache_seqlens": ints(1, 2, 3)}),
            ("cache_batch_idx must have shape", {"cache_batch_idx": ints(0)}),
            ("needed for appending", {"k": k[:, :1], "v": v[:, :1]}),
            ("the new v must have shape", {"k": k[:, :1], "v": v[:, :2], "cache_seqlens": 5}),
        ):
            with self.subTest(pattern), self.assertRaisesRegex(ValueError, pattern):
                kerf.flash_attn_with_kvcache(q, k, v, **options)
