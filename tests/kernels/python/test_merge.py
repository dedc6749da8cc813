import math

import kerf_attention as kerf
import torch
from support import SeededTest, assert_attends, needs_gpu, plain_attention, randn


def parts_of(q, k, v, cuts):
    """Results over the keys between the cuts. An empty one holds NaN, which must be ignored."""
    outs, lses = [], []
    for keys, values in zip(k.tensor_split(cuts, 1), v.tensor_split(cuts, 1), strict=True):
        out, lse = plain_attention(q.float(), keys.float(), values.float())
        outs.append(out.to(q.dtype) if keys.shape[1] else torch.full_like(out, math.nan, dtype=q.dtype))
        lses.append(lse)
    return outs, lses


class Merge(SeededTest):
    @needs_gpu
    def test_parts_give_the_whole(self):
        for dtype, dim, cuts in ((torch.bfloat16, 72, [0, 1, 40, 40]), (torch.float16, 512, list(range(5, 80, 5)))):
            q, k, v = (randn(3, rows, 5, dim, dtype=dtype) for rows in (7, 90, 90))
            outs, lses = parts_of(q, k, v, cuts)
            out, lse = kerf.merge_attention(outs, lses)
            assert_attends(out, q, k, v)
            kerf.assert_close(lse, plain_attention(q.float(), k.float(), v.float())[1], atol=1e-5, rtol=1e-5)
            packed, _ = kerf.merge_attention(torch.stack(outs)[:, 1], torch.stack(lses)[:, 1])
            self.assertTrue(torch.equal(packed, out[1]))

    @needs_gpu
    def test_empty_parts_stay_empty_and_an_lse_of_zero_counts(self):
        value, lse = randn(1, 2, 3, 8), randn(1, 3, 2, dtype=torch.float32) * 0
        out, merged = kerf.merge_attention([value * math.nan] * 2, [lse - math.inf] * 2)
        self.assertTrue((out == 0).all() and merged.isneginf().all())
        out, merged = kerf.merge_attention([value * math.nan, value], [lse - math.inf, lse])
        self.assertTrue(torch.equal(out, value) and (merged.abs() < 1e-6).all())

    def test_bad_arguments(self):
        out, lse = randn(1, 2, 3, 8), randn(1, 3, 2, dtype=torch.float32)
        for pattern, outs, lses in (
            ("equally long", [out], []),
            (r"outs\[1\] must be", [out, out[:, :1]], [lse, lse]),
            (r"lses\[0\] must be", [out], [lse.transpose(1, 2)]),
            ("fp16 or bf16", [out.float()], [lse]),
            ("from 1 to 16", [out] * 17, [lse] * 17),
        ):
            with self.subTest(pattern), self.assertRaisesRegex(ValueError, pattern):
                kerf.merge_attention(outs, lses)
