"""Whatever watches PyTorch's dispatcher sees the attention."""

import functools

import kerf_attention as kerf
import torch
from support import SeededTest, ints, needs_gpu, randn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts
from torch.utils.flop_counter import FlopCounterMode


def qkv(requires_grad=False):
    return tuple(randn(1, 40, 2, 64).requires_grad_(requires_grad) for _ in range(3))


def attend(q, k, v):
    return kerf.flash_attn_func(q, k, v, causal=True, deterministic=True)


def gradients(function, inputs):
    return torch.autograd.grad(function(*inputs).float().square().sum(), inputs)


class Model(torch.nn.Module):
    def forward(self, q, k, v):
        return attend(q, k, v)


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.seen.append(function)
        return function(*args, **(kwargs or {}))


class Tracing(SeededTest):
    def assert_all_equal(self, actual, expected):
        for pair in zip(actual, expected, strict=True):
            self.assertTrue(torch.equal(*pair))

    def test_a_trace_computes_attention_and_its_gradients_on_other_inputs(self):
        tracers = {
            "make_fx": lambda inputs: make_fx(attend)(*inputs),
            "pre_dispatch": lambda inputs: make_fx(attend, pre_dispatch=True)(*inputs),
            "symbolic": lambda inputs: make_fx(attend, tracing_mode="symbolic")(*inputs),
            "export": lambda inputs: torch.export.export(Model(), inputs).module(),
            "jit": lambda inputs: torch.jit.trace(attend, inputs, check_trace=False),
        }
        for name, trace in tracers.items():
            with self.subTest(name):
                traced, others = trace(qkv()), qkv(requires_grad=True)
                self.assertTrue(torch.equal(traced(*others), attend(*others)))
                self.assert_all_equal(gradients(traced, others), gradients(attend, others))

    def test_a_trace_of_backward(self):
        traced, others = make_fx(lambda *inputs: gradients(attend, inputs))(*qkv(True)), qkv(True)
        self.assert_all_equal(traced(*others), gradients(attend, others))

    def test_a_trace_appends(self):
        def step(q, k, v, new, lengths):
            return kerf.flash_attn_with_kvcache(q, k, v, new, new, cache_seqlens=lengths)

        traced = make_fx(step)(randn(1, 1, 2, 64), *qkv()[:2], randn(1, 1, 2, 64), ints(5))
        q, (k, v, _), new = randn(1, 1, 2, 64), qkv(), randn(1, 1, 2, 64)
        expected = step(q, k.clone(), v.clone(), new, ints(9))
        self.assert_all_equal((traced(q, k, v, new, ints(9)), k[0, 9]), (expected, new[0, 0]))

    @needs_gpu
    def test_a_trace_merges(self):
        def parts():
            return randn(2, 1, 3, 2, 64), randn(2, 1, 2, 3, dtype=torch.float32)

        traced, others = make_fx(kerf.merge_attention)(*parts()), parts()
        self.assert_all_equal(traced(*others), kerf.merge_attention(*others))

    def test_a_mode_that_starts_after_forward_sees_backward(self):
        loss = attend(*qkv(True)).sum()
        with Recorder() as recorder:
            loss.backward()
        self.assertIn(torch.ops.kerf.attend.default, recorder.seen)

    def test_selective_checkpointing_saves_the_result(self):
        inputs, counts = qkv(True), []
        for saved in ([], [torch.ops.kerf.attend.default]):
            contexts = functools.partial(create_selective_checkpoint_contexts, saved)
            with Recorder() as recorder:
                got = gradients(functools.partial(checkpoint, attend, use_reentrant=False, context_fn=contexts), inputs)
            self.assert_all_equal(got, gradients(attend, inputs))
            counts.append(recorder.seen.count(torch.ops.kerf.attend.default))
        self.assertEqual(counts, [3, 2])

    def test_flops(self):
        forward = 4 * 2 * 40 * 40 * 64
        with FlopCounterMode(display=False) as counter:
            out = attend(*qkv(True))
            self.assertEqual(counter.get_total_flops(), forward)
            out.sum().backward()
        self.assertEqual(counter.get_total_flops(), 3.5 * forward)
