"""scaled_dot_product_attention, beside PyTorch's."""

import math

import kerf_attention as kerf
import torch
import torch.nn.functional as F
from support import COMPILE_BACKEND, DEVICE, SeededTest, assert_accurate, randn
from torch.nn.attention import SDPBackend, sdpa_kernel


class SdpaTest(SeededTest):
    def check(self, q_shape, k_shape, mask=None, attend=kerf.scaled_dot_product_attention, **options):
        operands = [randn(*shape).requires_grad_() for shape in (q_shape, k_shape, k_shape)]
        learned = [mask] if mask is not None and mask.requires_grad else []
        out = attend(*operands, mask, **options)
        wide = mask.double() if mask is not None and mask.is_floating_point() else mask
        with sdpa_kernel(SDPBackend.MATH):
            exact = F.scaled_dot_product_attention(*(tensor.double() for tensor in operands), wide, **options)
        self.assertEqual(out.shape, exact.shape)
        dout = randn(*out.shape)
        actual, exact = (
            (result, *torch.autograd.grad(result, operands + learned, dout.to(result.dtype))) for result in (out, exact)
        )
        for got, wanted in zip(actual, exact, strict=True):
            kerf.assert_close(got.double(), wanted.double(), atol=0.015 * float(wanted.detach().abs().max()), rtol=0)

    def test_the_causal_corner_is_top_left(self):
        for seq_q, seq_k in ((30, 50), (50, 30), (40, 40), (1, 9)):
            self.check((2, 2, seq_q + 1, 32), (2, 2, seq_k, 32), is_causal=True)

    def test_boolean_masks_broadcast(self):
        for shape in ((150, 140), (2, 1, 1, 140), (1, 2, 150, 140), (2, 1, 150, 1)):
            mask = torch.rand(shape, device=DEVICE) < 0.7
            self.check((2, 2, 150, 16), (2, 2, 140, 16), mask)
        self.check((2, 2, 150, 16), (2, 2, 140, 16), mask.expand(2, 2, 150, 140))

    def test_biases_broadcast_and_get_gradients(self):
        for shape in ((1, 4, 30, 50), (2, 1, 1, 50), (30, 50)):
            bias = randn(*shape)
            bias[..., 5] = -math.inf
            self.check((2, 4, 30, 20), (2, 2, 50, 20), bias.requires_grad_(), enable_gqa=True, scale=0.3)

    def test_a_row_of_the_lowest_number_has_finite_gradients(self):
        bias = torch.zeros(30, 50, device=DEVICE, dtype=torch.bfloat16)
        bias[:3], bias[:, :7] = (torch.finfo(bias.dtype).min,) * 2
        q, k, v = (randn(1, 2, length, 32).requires_grad_() for length in (30, 50, 50))
        out = kerf.scaled_dot_product_attention(q, k, v, bias)
        exact, naive = (
            (q.to(dtype) @ k.to(dtype).mT * 32**-0.5 + bias).softmax(-1) @ v.to(dtype)
            for dtype in (torch.float64, q.dtype)
        )
        assert_accurate(out, exact, naive)
        self.assertTrue(all(gradient.isfinite().all() for gradient in torch.autograd.grad(out.sum(), (q, k, v))))

    def test_leading_dimensions_broadcast(self):
        self.check((30, 16), (20, 16))
        self.check((3, 30, 16), (3, 20, 16), randn(3, 1, 20).requires_grad_())
        self.check((2, 3, 2, 30, 16), (2, 1, 2, 20, 16), torch.rand(3, 1, 30, 20, device=DEVICE) < 0.8)
        self.check((2, 2, 30, 16), (1, 1, 20, 16))
        self.check((1, 2, 30, 16), (3, 2, 20, 16))

    def test_it_compiles_without_a_break(self):
        compiled = torch.compile(kerf.scaled_dot_product_attention, fullgraph=True, backend=COMPILE_BACKEND)
        self.check((2, 2, 30, 16), (2, 2, 20, 16), randn(2, 30, 20).requires_grad_(), attend=compiled)

    def test_a_table_of_bucketed_biases_trains(self):
        """As in T5. The target attends to the key two places back, which only the bias can learn."""
        v, zeros = randn(2, 2, 24, 16), torch.zeros(2, 2, 24, 16, device=DEVICE, dtype=torch.bfloat16)
        position = torch.arange(24, device=DEVICE)
        buckets, table = (position[:, None] - position).clamp(-4, 4) + 4, torch.nn.Embedding(9, 2, device=DEVICE)
        optimizer, losses = torch.optim.Adam(table.parameters(), lr=0.5), []
        for _ in range(20):
            out = kerf.scaled_dot_product_attention(zeros, zeros, v, table(buckets).permute(2, 0, 1)[None], scale=1.0)
            losses.append(F.mse_loss(out[:, :, 2:].float(), v[:, :, :-2].float()))
            optimizer.zero_grad()
            losses[-1].backward()
            optimizer.step()
        self.assertLess(losses[-1], losses[0] / 100)

    def test_refusals_name_their_cause(self):
        q = randn(2, 4, 30, 16)
        with self.assertRaisesRegex(ValueError, "does not broadcast"):
            kerf.scaled_dot_product_attention(q, q, q, randn(30, 29))
        with self.assertRaisesRegex(TypeError, "attn_mask must be"):
            kerf.scaled_dot_product_attention(q, q, q, torch.ones(30, 30, device=DEVICE, dtype=torch.int64))
        with self.assertRaisesRegex(ValueError, "enable_gqa"):
            kerf.scaled_dot_product_attention(q, q[:, :2], q[:, :2])
