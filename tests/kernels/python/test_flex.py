"""flex_attention, beside the same functions applied to whole tensors of scores."""

import math
import warnings
from unittest import mock

import kerf_attention as kerf
import torch
import torch._dynamo
import torch._functorch.config
import torch.nn.functional as F
from kerf_attention import _call
from support import COMPILE_BACKEND, DEVICE, SeededTest, assert_accurate, needs_gpu, randn
from torch.nn.attention import flex_attention as flex
from torch.utils.checkpoint import checkpoint


def plain(q, k, v, score_mod=None, mask_mod=None):
    batch, heads, seq_q, dim = q.shape
    k, v = (tensor.repeat_interleave(heads // k.shape[1], dim=1) for tensor in (k, v))
    scores = q @ k.mT * dim**-0.5
    indices = torch.meshgrid(*(torch.arange(size, device=DEVICE) for size in scores.shape), indexing="ij")
    if score_mod:
        scores = score_mod(scores, *indices).to(q.dtype)
    if mask_mod:
        scores = scores.masked_fill(~mask_mod(*indices), -math.inf)
    empty = scores.isneginf().all(dim=-1, keepdim=True)
    return scores.masked_fill(empty, 0).softmax(dim=-1).masked_fill(empty, 0) @ v


def inputs(seq_q=40, seq_k=56, batch=2, heads=4, kv_heads=2):
    return [randn(batch, heads, seq_q, 32), randn(batch, kv_heads, seq_k, 32), randn(batch, kv_heads, seq_k, 32)]


def block_mask_for(mask_mod, q, k, **options):
    return flex.create_block_mask(mask_mod, *q.shape[:3], k.shape[2], device=DEVICE, **options)


@torch._functorch.config.patch(donated_buffer=False)  # check() keeps the graph
class FlexTest(SeededTest):
    def check(self, score_mod=None, mask_mod=None, learned=(), operands=None, block_mask=None, attend=None):
        operands = [tensor.requires_grad_() for tensor in operands or inputs()]
        if mask_mod and not block_mask:
            block_mask = block_mask_for(mask_mod, *operands[:2])
        out = (attend or kerf.flex_attention)(*operands, score_mod, block_mask, enable_gqa=True)
        dout = randn(*out.shape)
        exact = plain(*(tensor.double() for tensor in operands), score_mod, mask_mod)
        naive = plain(*operands, score_mod, mask_mod)
        results = [
            (result, *torch.autograd.grad(result, [*operands, *learned], dout.to(result.dtype), retain_graph=True))
            for result in (out, exact, naive)
        ]
        for actual, exact, naive in zip(*results, strict=True):
            assert_accurate(actual, exact.double(), naive, factor=4)

    def test_smooth_operations_and_their_derivatives(self):
        def score_mod(s, b, h, q, k):
            x = s / 3
            terms = [2 * torch.tanh(s / 2), x.sigmoid(), F.logsigmoid(s), F.softplus(s, beta=2), F.gelu(x), F.silu(x)]
            terms += [F.gelu(x, approximate="tanh"), torch.sin(s) * x.cos(), (1 + s**2).log(), x.abs().log1p()]
            terms += [(2 + x * x).sqrt(), (2 + x.square()) ** -1.5, 1 / (2 + x.exp()), 2**x, x.atan(), -x.erf()]
            terms += [(3 + x * x).rsqrt(), torch.expm1(-x * x), (1 + x * x).log2(), torch.exp2(-(h + 1) * 0.5) * x]
            return sum(terms) / 3

        self.check(score_mod)

    def test_integer_operations_round_as_python_does(self):
        def score_mod(s, b, h, q, k):
            d = q - k
            terms = [d // 7, d % 5, -d % -3, torch.div(d, 4, rounding_mode="trunc"), torch.fmod(d, 6), d.abs() >> 3]
            terms += [(q ^ k) & 3, ~d | 8, d.clamp(-2, 3), torch.minimum(q, k) // 16, d.sign(), (d / 3).floor()]
            terms += [(q > k).int() + (b == h), (d.float() / 4).to(torch.int64), 2 ** (q % 3), 40 // (k + 1)]
            return s + sum(term * (index % 3 + 1) for index, term in enumerate(terms)) % 5

        self.check(score_mod)

    def test_captured_tensors_get_gradients(self):
        table = torch.randn(4, 96, device=DEVICE, requires_grad=True)
        gate = randn(56, 2).mT.requires_grad_()
        temperature = torch.tensor(0.7, device=DEVICE, requires_grad=True)

        def score_mod(s, b, h, q, k):
            return temperature * s * gate[b, k] + table[h, q - k] - table[h, 3] * (k % 2)

        self.check(score_mod, learned=(table, gate, temperature))

    def test_logarithmic_buckets_of_an_embedding(self):
        table = torch.nn.Embedding(8, 4, device=DEVICE)

        def score_mod(s, b, h, q, k):
            distance = (q - k).abs()
            far = 4 + (torch.log(distance.clamp(min=1).float() / 4) / math.log(32 / 4) * 4).to(torch.long)
            bucket = torch.where(distance < 4, distance, torch.min(far, torch.full_like(far, 7)))
            return s + (table.weight[bucket, h] if isinstance(s, torch.Tensor) else table(bucket)[h])

        self.check(score_mod, learned=(table.weight,))

    def test_tensors_are_indexed_in_steps(self):
        bias, shift = torch.randn(2, 4, 40, 56, device=DEVICE), torch.tensor([3], device=DEVICE)
        operands, one_hot = inputs(), torch.eye(2, device=DEVICE)
        whole = kerf.flex_attention(*operands, lambda s, b, h, q, k: s + bias[b, h, q, (k + 3) % 56], enable_gqa=True)
        for form in (
            lambda s, b, h, q, k: s + torch.dot(bias[:, h, q, (k + 3) % 56], one_hot[b]),
            lambda s, b, h, q, k: s + bias[b][h][q][(k + shift) % 56],
            lambda s, b, h, q, k: bias[..., (shift + k) % 56][b, :, q][h] + s,
        ):
            self.assertTrue(torch.equal(kerf.flex_attention(*operands, form, enable_gqa=True), whole))

    def test_masks_with_hidden_mixed_and_visible_blocks(self):
        document = (torch.arange(300, device=DEVICE) > 270).long()
        prefix = torch.tensor([10, 150], device=DEVICE)
        mask_mod = flex.and_masks(
            flex.or_masks(lambda b, h, q, k: q >= k, lambda b, h, q, k: k < prefix[b]),
            lambda b, h, q, k: (document[q] == document[k]) & (q != 7),
        )
        operands = inputs(300, 300, heads=2, kv_heads=1)
        self.check(mask_mod=mask_mod, operands=operands)
        for size in (64, (48, 80)):
            block_mask = block_mask_for(mask_mod, *operands[:2], BLOCK_SIZE=size)
            self.check(lambda s, b, h, q, k: s * 0.5, mask_mod, operands=operands, block_mask=block_mask)

    def test_a_block_mask_that_is_changed_in_place_is_read_again(self):
        counts, indices = (torch.tensor(lists, dtype=torch.int32, device=DEVICE) for lists in ([[[1]]], [[[[1, 0]]]]))
        block_mask = flex.BlockMask.from_kv_blocks(counts, indices, BLOCK_SIZE=64, seq_lengths=(40, 128))
        self.check(mask_mod=lambda b, h, q, k: k >= 64, operands=inputs(40, 128), block_mask=block_mask)
        indices.copy_(indices.flip(-1))
        self.check(mask_mod=lambda b, h, q, k: k < 64, operands=inputs(40, 128), block_mask=block_mask)

    def test_a_changing_constant_stops_compiling(self):
        operands = inputs(1, 56)
        with mock.patch.object(_call, "cached_plan", wraps=_call.cached_plan) as planning:
            for offset in range(20, 26):
                self.check(lambda s, b, h, q, k, at=offset: torch.where(k <= q + at, s, -math.inf), operands=operands)
        self.assertEqual(len({call.args for call in planning.call_args_list}), 4)  # twice forward, twice backward

    def test_the_lse_and_the_layout(self):
        q, k, v = inputs(kv_heads=4)
        out, aux = kerf.flex_attention(q, k, v, scale=0.1, return_aux=flex.AuxRequest(lse=True))
        kerf.assert_close(aux.lse, (q.float() @ k.float().mT * 0.1).logsumexp(-1), atol=2e-3, rtol=0)
        self.assertEqual(out.stride(), q.stride())
        q = q.transpose(1, 2).contiguous().transpose(1, 2)
        self.assertEqual(kerf.flex_attention(q, k, v).stride(), q.stride())

    def test_a_compiled_model_is_one_graph(self):
        bias, first = torch.randn(4, 56, device=DEVICE, requires_grad=True), torch.tensor([0, 2], device=DEVICE)

        def score_mod(s, b, h, q, k):
            return s + bias[h, k] * (first[1] + q % 2)

        def model(*arguments, **keywords):
            return checkpoint(lambda: kerf.flex_attention(*arguments, **keywords), use_reentrant=False)

        compiled = torch.compile(model, backend=COMPILE_BACKEND, fullgraph=True)
        self.check(score_mod, lambda b, h, q, k: q + first[b] >= k, learned=(bias,), attend=compiled)

    def test_a_compiled_model_takes_changing_lengths_and_offsets(self):
        compiled = torch.compile(kerf.flex_attention, backend=COMPILE_BACKEND, fullgraph=True)

        def causal_from(offset):
            return lambda s, b, h, q, k: torch.where(k <= q + offset, s, -math.inf)

        with torch._dynamo.config.patch(recompile_limit=2):
            for offset in range(20, 24):
                self.check(causal_from(offset), operands=inputs(3, 30 + offset), attend=compiled)

    def test_refusals_name_their_cause(self):
        q, k, v = inputs(kv_heads=4)
        rows = torch.zeros(4, 8, device=DEVICE)
        for kind, words, score_mod in (
            (NotImplementedError, "'lgamma'", lambda s, b, h, q, k: torch.lgamma(s)),
            (NotImplementedError, "'cumsum'", lambda s, b, h, q, k: s.cumsum(0)),
            (TypeError, "torch.where", lambda s, b, h, q, k: s if q > k else 0),
            (ValueError, r"shape \(4, 8\)", lambda s, b, h, q, k: s + rows[h]),
            (IndexError, "must be integers", lambda s, b, h, q, k: rows[h, s]),
        ):
            with self.assertRaisesRegex(kind, words):
                kerf.flex_attention(q, k, v, score_mod)
        with self.assertRaisesRegex(ValueError, r"made for the lengths \(56, 56\)"):
            kerf.flex_attention(q, k, v, block_mask=block_mask_for(lambda b, h, q, k: q >= k, k, k))
        # assertWarns would touch every module, and so load all the lazy ones of transformers.
        with warnings.catch_warnings(), self.assertRaisesRegex(UserWarning, "not followed"):
            warnings.filterwarnings("error", ".*not followed")
            kerf.flex_attention(q, k, v, torch.no_grad()(lambda s, b, h, q, k: s * 0.5))
        with self.assertRaisesRegex(ValueError, "enable_gqa"):
            kerf.flex_attention(*inputs())

    @needs_gpu
    def test_a_graph_follows_its_captured_tensors(self):
        q, k, v = inputs(1, 700, kv_heads=4)
        length = torch.tensor(700, device=DEVICE)
        block_mask = block_mask_for(lambda b, h, q, k: (k < length) & (k % 128 > 0), q, k)
        kerf.flex_attention(q, k, v, block_mask=block_mask)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            out = kerf.flex_attention(q, k, v, block_mask=block_mask)
        length.fill_(200)
        graph.replay()
        exact = plain(q.double(), k.double(), v.double(), mask_mod=block_mask.mask_mod)
        assert_accurate(out, exact, plain(q, k, v, mask_mod=block_mask.mask_mod))
