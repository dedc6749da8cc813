"""Records what PyTorch computes, in float64, for reference_test.c.

PYTHONPATH=kernels/python:tests/kernels/python python3 tests/kernels/reference/make_test_data.py
"""

import json
import math
from pathlib import Path

import torch
from support import plain_attention, rotate

BATCH, HEADS, DIM = 2, 2, 8
CASES = [
    {},
    {"kv_heads": 1, "dim_v": 16, "scale": 0.75},
    {"causal": 1},
    {"causal": 1, "seq_q": 6, "seq_k": 3},
    {"left": 1, "right": 2},
    {"left": 2, "causal": 1},
    {"chunk": 2, "seq_q": 6},
    {"softcap": 0.5, "alibi": 1},
    {"sinks": 1, "causal": 1, "seq_q": 6, "seq_k": 4},
    {"block": 2},
    {"append": 3, "rotary": 4, "causal": 1},
    {"append": 3, "rotary": 8, "interleaved": 1},
]


def wave(phase, *shape):
    """The test makes the same inputs."""
    return torch.sin(phase + torch.arange(math.prod(shape), dtype=torch.float64) ** 2 * 0.37).view(shape)


def append(case, q, k, v):
    count, pairs, interleaved = case["append"], case["rotary"] // 2, case.get("interleaved")
    start, cos, sin = k.shape[1] - count, wave(7, k.shape[1], pairs), wave(8, k.shape[1], pairs)
    k[:, start:], v[:, start:] = wave(5, *k[:, start:].shape), wave(6, *v[:, start:].shape)
    query_rows = slice(start, None) if case.get("causal") else slice(start, start + 1)
    for b in range(BATCH):
        q[b] = rotate(q[b].clone(), cos[query_rows], sin[query_rows], interleaved)
        k[b, start:] = rotate(k[b, start:].clone(), cos[start:], sin[start:], interleaved)


def compute(given):
    case = {"seq_q": 3, "seq_k": 5, "kv_heads": HEADS, "dim_v": DIM, "left": -1, "right": -1, "scale": 0.5} | given
    q, dout = wave(1, BATCH, case["seq_q"], HEADS, DIM), wave(4, BATCH, case["seq_q"], HEADS, case["dim_v"])
    k, v = (wave(phase, BATCH, case["seq_k"], case["kv_heads"], dim) for phase, dim in ((2, DIM), (3, case["dim_v"])))
    leaves, extras = {"dq": q, "dk": k, "dv": v}, {}
    if "append" in case:
        append(case, q, k, v)
    if "alibi" in case:
        extras["alibi_slopes"] = torch.tensor([0.25, 0.5])
    if "sinks" in case:
        leaves["dsinks"] = extras["sinks"] = torch.tensor([0.25, 0.5], dtype=torch.float64)
    if "block" in case:  # the first head takes blocks 2 and 0, and the second block 1
        extras["visible"] = torch.tensor([[1, 1, 0, 0, 1], [0, 0, 1, 1, 0]]).bool()[:, None]
    for leaf in leaves.values():
        leaf.requires_grad_()
    options = {"softmax_scale": case["scale"], "window_size": (case["left"], case["right"])}
    options |= {"causal": "causal" in case, "attention_chunk": case.get("chunk", 0), "softcap": case.get("softcap", 0)}
    out, lse = plain_attention(q, k, v, **options, **extras)
    if not given.keys() - {"kv_heads", "dim_v", "scale"}:  # PyTorch's own attention covers these
        operands = (x.transpose(1, 2) for x in (q, k, v))
        out = torch.nn.functional.scaled_dot_product_attention(*operands, scale=case["scale"], enable_gqa=True)
        out = out.transpose(1, 2)
    results = {"out": out, "lse": lse.transpose(1, 2)}
    if "append" not in case:
        results |= zip(leaves, torch.autograd.grad(out, list(leaves.values()), dout), strict=True)
    # JSON has no infinity, so null stands for the lse of an empty row.
    return case | {
        name: [None if x == -math.inf else round(x, 9) for x in values.flatten().tolist()]
        for name, values in results.items()
    }


lines = ",\n".join(json.dumps(compute(case), separators=(",", ":")) for case in CASES)
(Path(__file__).parent / "data" / "pytorch.json").write_text(f"[\n{lines}\n]\n")
