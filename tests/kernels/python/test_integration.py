import concurrent.futures

import kerf_attention as kerf
import torch
from kerf_attention import _ops
from kerf_attention._describe import Options
from support import COMPILE_BACKEND, SeededTest, assert_attends, ints, needs_gpu, randn


def qkv(seq=70):
    return [randn(2, seq, 2, 128) for _ in range(3)]


def attend(q, k, v):
    return kerf.flash_attn_func(q, k, v, causal=True, deterministic=True)


class Compile(SeededTest):
    def test_forward_and_backward_in_one_graph(self):
        compiled = torch.compile(attend, fullgraph=True, backend=COMPILE_BACKEND)
        for seq in (70, 33):  # the second length makes the shapes dynamic
            inputs = [tensor.requires_grad_() for tensor in qkv(seq)]
            outs, dout = (compiled(*inputs), attend(*inputs)), randn(2, seq, 2, 128)
            self.assertTrue(torch.equal(*outs))
            for pair in zip(*(torch.autograd.grad(out, inputs, dout) for out in outs), strict=True):
                self.assertTrue(torch.equal(*pair))

    def test_varlen(self):
        def packed(qkv, starts, longest):
            return kerf.flash_attn_varlen_qkvpacked_func(qkv, starts, longest, causal=True)

        compiled = torch.compile(packed, fullgraph=True, backend=COMPILE_BACKEND)
        for first, total in ((30, 70), (50, 60)):
            args = (randn(total, 3, 2, 128), ints(0, first, total), max(first, total - first))
            self.assertTrue(torch.equal(compiled(*args), packed(*args)))

    def test_appending_changes_the_cache(self):
        def step(q, k_cache, v_cache, new, lengths):
            return kerf.flash_attn_with_kvcache(q, k_cache, v_cache, new, new, cache_seqlens=lengths)

        _, k, v = qkv()
        q, new, lengths = randn(2, 1, 8, 128), randn(2, 1, 2, 128), ints(5, 60)
        expected = step(q, k.clone(), v.clone(), new, lengths)
        out = torch.compile(step, fullgraph=True, backend=COMPILE_BACKEND)(q, k, v, new, lengths)
        self.assertTrue(torch.equal(out, expected) and torch.equal(k[1, 60], new[1, 0]))

    def test_operator_keeps_its_promises(self):
        flat = _ops.flatten(dict(zip("qkv", qkv(), strict=True)), Options(causal=True))
        results = torch.library.opcheck(_ops.attend_op, flat, test_utils=("test_schema", "test_faketensor"))
        self.assertEqual(set(results.values()), {"SUCCESS"})


class Devices(SeededTest):
    def test_threads(self):
        inputs = [qkv(seq) for seq in (40, 40, 41, 42)]
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            outs = list(pool.map(lambda tensors: attend(*tensors), inputs))
        for out, tensors in zip(outs, inputs, strict=True):
            self.assertTrue(torch.equal(out, attend(*tensors)))

    @needs_gpu
    def test_current_stream(self):
        q, k, v = qkv()
        expected, late_q = attend(q, k, v), torch.zeros_like(q)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(20_000_000)
            out = attend(late_q.copy_(q), k, v)
        torch.cuda.synchronize()
        self.assertTrue(torch.equal(out, expected))

    @needs_gpu
    def test_one_graph_serves_every_length(self):
        q, (_, k, v), lengths = randn(2, 1, 8, 128), qkv(3000), ints(1, 1)
        kerf.flash_attn_with_kvcache(q, k, v, cache_seqlens=lengths)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            out = kerf.flash_attn_with_kvcache(q, k, v, cache_seqlens=lengths)
        for step in ((3000, 7), (0, 1500)):
            lengths.copy_(ints(*step))
            graph.replay()
            self.assertTrue(torch.equal(out, kerf.flash_attn_with_kvcache(q, k, v, cache_seqlens=lengths)))

    @needs_gpu
    def test_each_replay_drops_other_weights(self):
        inputs, graph = qkv(), torch.cuda.CUDAGraph()
        kerf.flash_attn_func(*inputs, dropout_p=0.25)
        with torch.cuda.graph(graph):
            out = kerf.flash_attn_func(*inputs, dropout_p=0.25)
        graph.replay()
        first = out.clone()
        graph.replay()
        self.assertFalse(torch.equal(out, first))

    @needs_gpu
    def test_another_gpu(self):
        if torch.cuda.device_count() < 2:
            self.skipTest("needs two GPUs")
        inputs = qkv()
        out = attend(*(tensor.to("cuda:1") for tensor in inputs))
        self.assertEqual(out.device.index, 1)
        kerf.assert_close(out, attend(*inputs), atol=0.02)


class RepeatedCalls(SeededTest):
    def test_tensors_may_lose_their_alignment_or_layout(self):
        _, k, v = qkv()
        room = randn(k.numel() + 1)
        aligned, shifted = room[:-1].view(k.shape), room[1:].view(k.shape)
        for q in (aligned, aligned, shifted, aligned, aligned.transpose(1, 2).contiguous().transpose(1, 2)):
            assert_attends(attend(q, k, v), q, k, v, causal=True)

    def test_gradients_follow_the_mode_and_what_hooks_restore(self):
        inputs, dout = [tensor.requires_grad_() for tensor in qkv()], randn(2, 70, 2, 128)
        expected = torch.autograd.grad(attend(*inputs), inputs, dout)
        with torch.no_grad():
            self.assertFalse(attend(*inputs).requires_grad)
        with torch.autograd.graph.saved_tensors_hooks(
            lambda saved: saved.transpose(1, 2).contiguous().transpose(1, 2) if saved.dim() == 4 else saved,
            lambda saved: saved,
        ):
            out = attend(*inputs)
        for pair in zip(torch.autograd.grad(out, inputs, dout), expected, strict=True):
            self.assertTrue(torch.equal(*pair))
