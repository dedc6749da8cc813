import itertools
import os
import tempfile

import kerf_attention as kerf
import torch
from support import DEVICE, SeededTest, assert_attends, ints, needs_gpu, randn


def paged(q, k, v, table, queries, keys, **options):
    starts = (ints(*itertools.accumulate(lengths, initial=0)) for lengths in (queries, keys))
    return kerf.flash_attn_varlen_func(
        q, k, v, *starts, max(queries), max(keys), causal=True, block_table=table, **options
    )


def host_log(run):
    """What the library prints meanwhile."""
    saved = os.dup(2)
    with tempfile.TemporaryFile("w+") as log:
        os.dup2(log.fileno(), 2)
        kerf.set_fa_log_level("host")
        try:
            run()
        finally:
            kerf.set_fa_log_level("off")
            os.dup2(saved, 2)
            os.close(saved)
        log.seek(0)
        return log.read()


@needs_gpu
class Serving(SeededTest):
    def test_a_decode_step_has_the_same_bits_in_any_batch(self):
        for heads, kv_heads, dim in ((32, 8, 128), (64, 1, 128), (16, 1, 576)):
            with self.subTest(heads=heads, dim=dim):
                q, k = randn(32, 1, heads, dim), randn(32, 4096, kv_heads, dim)
                lengths = torch.randint(1500, 4096, (32,), device=DEVICE).int()
                outs = [
                    kerf.flash_attn_with_kvcache(
                        q[part], k[part], k[part, ..., :512], cache_seqlens=lengths[part], num_splits=1
                    )
                    for part in (slice(32), slice(5, 6), slice(3, 8))
                ]
                self.assertTrue(torch.equal(outs[0][5], outs[1][0]) and torch.equal(outs[0][3:8], outs[2]))

    def test_a_sequence_has_the_same_bits_beside_a_prefill(self):
        q, k, v = randn(304, 8, 128) * 4, randn(600, 16, 2, 128), randn(600, 16, 2, 128)
        table = torch.randperm(600, device=DEVICE).int().view(3, 200)
        mixed = paged(q, k, v, table, (1, 300, 3), (3000, 500, 2000), num_splits=1)
        self.assertTrue(torch.equal(mixed[:1], paged(q[:1], k, v, table[:1], (1,), (3000,), num_splits=1)))
        self.assertTrue(torch.equal(mixed[301:], paged(q[301:], k, v, table[2:], (3,), (2000,), num_splits=1)))

    def test_a_graph_of_a_mixed_batch_follows_new_lengths(self):
        q, k, v = randn(200, 14, 128), randn(3, 4096, 2, 128), randn(3, 4096, 2, 128)
        table, starts_q, starts_k = ints([0], [1], [2]), ints(0, 198, 199, 200), ints(0, 198, 199, 200)

        def step():
            return kerf.flash_attn_varlen_func(q, k, v, starts_q, starts_k, 198, 4096, causal=True, block_table=table)

        graph, _ = torch.cuda.CUDAGraph(), step()
        with torch.cuda.graph(graph):
            out = step()
        for queries, keys in (((1, 150, 4), (4096, 700, 3000)), ((60, 1, 139), (4000, 9, 139))):
            starts_q.copy_(ints(*itertools.accumulate(queries, initial=0)))
            starts_k.copy_(ints(*itertools.accumulate(keys, initial=0)))
            graph.replay()
            for i, rows in enumerate(itertools.starmap(slice, itertools.pairwise(starts_q.tolist()))):
                assert_attends(
                    out[None, rows], q[None, rows], k[None, i, : keys[i]], v[None, i, : keys[i]], causal=True
                )

    def test_nothing_compiles_after_a_warm_up(self):
        k, table = randn(512, 16, 3, 96), torch.zeros(8, 512, device=DEVICE, dtype=torch.int32)

        def serve(queries, keys):
            paged(randn(sum(queries), 9, 96), k, k, table[: len(keys), : max(keys) // 16 + 1], queries, keys)

        limits, loaded = {"max_batch": 8, "max_seqlen_q": 512, "max_seqlen_k": 8192}, "compiled in|found in the cache"
        self.assertRegex(host_log(lambda: kerf.warm_up(lambda: serve((1,), (1,)), **limits)), loaded)
        batches = (
            ((1,) * 8, (8000,) * 8),
            ((1,), (40,)),
            ((512,), (512,)),
            ((15, 1), (7000, 90)),
            ((300, 1), (900, 8000)),
        )
        self.assertNotRegex(host_log(lambda: [serve(*batch) for batch in batches]), loaded)
