import copy

import kerf_attention as kerf
import torch
from support import DEVICE, SeededTest, ints, leaves, needs_gpu, plain_attention, randn


class Gradients(SeededTest):
    def test_options(self):
        for options in (
            {},
            {"causal": True},
            {"window_size": (20, 5), "softcap": 3.0, "alibi_slopes": torch.rand(4, device=DEVICE) / 4},
        ):
            with self.subTest(options=list(options)):
                self.assert_gradients(
                    lambda *qkv, options=options: kerf.flash_attn_func(*qkv, **options),
                    lambda *qkv, options=options: plain_attention(*qkv, **options)[0],
                    *(randn(2, 90, 4, 128), randn(2, 70, 2, 128), randn(2, 70, 2, 128)),
                )

    def test_sinks(self):
        self.assert_gradients(
            lambda q, k, v, sinks: kerf.flash_attn_func(q, k, v, causal=True, sinks=sinks),
            lambda q, k, v, sinks: plain_attention(q, k, v, causal=True, sinks=sinks)[0],
            *(randn(1, 40, 16, 128) for _ in range(3)),
            randn(16) + 2,
        )

    def test_packed_varlen(self):
        def plain(qkv):
            parts = [plain_attention(*part[None].unbind(2), causal=True)[0][0] for part in qkv.split([30, 70])]
            return torch.cat(parts)

        starts = ints(0, 30, 30, 100)
        self.assert_gradients(
            lambda qkv: kerf.flash_attn_varlen_qkvpacked_func(qkv, starts, 70, causal=True, deterministic=True),
            plain,
            randn(100, 3, 2, 128),
        )

    def test_block_masks_that_broadcast(self):
        for shape in ((2, 4, 3, 2), (1, 4, 3, 2), (2, 1, 3, 2), (3, 2)):
            mask = torch.rand(shape, device=DEVICE) < 0.6
            visible = mask.repeat_interleave(64, -2).repeat_interleave(128, -1)[..., :150, :140]
            with self.subTest(shape=shape):
                self.assert_gradients(
                    lambda *qkv, mask=mask: kerf.flash_attn_func(
                        *qkv, block_mask=mask.expand(2, -1, 3, 2) if mask.dim() == 4 else mask, block_size=(64, 128)
                    ),
                    lambda *qkv, visible=visible: plain_attention(*qkv, visible=visible)[0],
                    *(randn(2, 150, 4, 64), randn(2, 140, 2, 64), randn(2, 140, 2, 64)),
                )

    def test_through_the_lse(self):
        def joined(out, lse, *_):
            return out + lse.mT[..., None].to(out.dtype)

        for pick in (joined, lambda out, lse, *_: joined(out * 0, lse)):
            self.assert_gradients(
                lambda q, k, v, sinks, pick=pick: pick(
                    *kerf.flash_attn_func(q, k, v, causal=True, s_aux=sinks, return_attn_probs=True)
                ),
                lambda q, k, v, sinks, pick=pick: pick(*plain_attention(q, k, v, causal=True, sinks=sinks)),
                *(randn(2, 70, 8, 64), randn(2, 90, 2, 64), randn(2, 90, 2, 64), randn(8)),
            )

    @needs_gpu
    def test_a_ring_of_merged_parts(self):
        def ring(q, k, v):
            parts = zip(k.tensor_split([0, 50], 1), v.tensor_split([0, 50], 1), strict=True)
            outs, lses, _ = zip(
                *(kerf.flash_attn_func(q, *part, return_attn_probs=True) for part in parts), strict=True
            )
            return kerf.merge_attention(outs, lses)[0]

        self.assert_gradients(ring, lambda *qkv: plain_attention(*qkv)[0], *(randn(2, 140, 2, 64) for _ in range(3)))

    def test_float32_under_autocast(self):
        q, k, v = leaves(torch.float32, *(randn(1, 20, 2, 64) for _ in range(3)))
        with torch.autocast(DEVICE, torch.bfloat16):
            out = kerf.flash_attn_func(q, k, v, window_size=(None, 0), softcap=None)
        self.assertTrue(torch.equal(out, kerf.flash_attn_func(q.bfloat16(), k.bfloat16(), v.bfloat16(), causal=True)))
        self.assertEqual(torch.autograd.grad(out.sum(), k)[0].dtype, torch.float32)

    def test_gradient_of_a_sum(self):
        q, k, v = leaves(torch.bfloat16, *(randn(1, 20, 2, 128) for _ in range(3)))
        kerf.flash_attn_func(q, k, v).sum().backward()
        kerf.assert_close(v.grad.float().sum(dim=1), torch.full((1, 2, 128), 20.0), atol=0.2)


class Dropout(SeededTest):
    def test_mask_follows_the_seed_and_is_shared_with_backward(self):
        # With v = I the output is the matrix of weights, and with dout = I the gradient of v is its transpose.
        q, k = randn(1, 128, 2, 128) / 4, randn(1, 128, 2, 128)
        identity = torch.eye(128, device=DEVICE, dtype=torch.bfloat16)[None, :, None].repeat(1, 1, 2, 1)
        v = identity.clone().requires_grad_()
        torch.manual_seed(1)
        weights, other = (kerf.flash_attn_func(q, k, v, dropout_p=0.25) for _ in range(2))
        torch.manual_seed(1)
        self.assertTrue(torch.equal(kerf.flash_attn_func(q, k, v, dropout_p=0.25), weights))
        self.assertFalse(torch.equal(other, weights))
        self.assertAlmostEqual(float((weights == 0).float().mean()), 0.25, delta=0.01)
        kerf.assert_close(weights, kerf.flash_attn_func(q, k, identity) * (weights != 0) / 0.75, rtol=0.03)
        weights.backward(identity)
        kerf.assert_close(v.grad.transpose(1, 3), weights, rtol=0.03)

    def test_the_third_result_has_the_weights_and_the_mask(self):
        q, k, v = randn(3, 100, 2, 64)
        starts = ints(0, 30, 100)
        out, _, signed = kerf.flash_attn_varlen_func(
            q, k, v, starts, starts, 70, 70, 0.25, None, True, return_attn_probs=True
        )
        self.assertEqual(signed.shape, (2, 2, 128, 128))
        self.assertEqual(copy.deepcopy(signed).tolist(), signed.tolist())
        for b, rows in enumerate((slice(0, 30), slice(30, 100))):
            length = rows.stop - rows.start
            scores = torch.einsum("qhd,khd->hqk", q[rows].float(), k[rows].float()) / 8
            scores += torch.full_like(scores[0], -torch.inf).triu(1)
            got = signed[b, :, :length, :length].float()
            # The first 64 keys are scaled by the row's largest weight.
            kerf.assert_close(
                got.abs()[..., :64], (scores - scores.amax(-1, True)).exp()[..., :64], rtol=0.02, atol=1e-6
            )
            expected = torch.einsum("hqk,khd->qhd", scores.softmax(-1) * (got >= 0) / 0.75, v[rows].float())
            kerf.assert_close(out[rows], expected, atol=0.03)
