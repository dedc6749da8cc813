"""Times Kerf's attention, called from PyTorch, beside cuDNN, FlashAttention-2 and FlexAttention.

The contenders take turns on the same random tensors, each run after a flush of L2, and the median counts.
A ratio above 1 means that Kerf is faster.

    PYTHONPATH=kernels/python python3 tests/bench/attention_peers.py dense decode --tuning kernel=portable
"""

import argparse
import functools
import itertools
import json
import re
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import kerf_attention as kerf
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

FLUSH_BYTES = 256 << 20
SECONDS_A_TIMING = 0.02
HEAD_START_CYCLES = 4_000_000  # lets the host queue runs ahead of the GPU, so that no launch is timed
SDPA_BACKENDS = {"cudnn": SDPBackend.CUDNN_ATTENTION, "fa2": SDPBackend.FLASH_ATTENTION}


class Contest(NamedTuple):
    """Each contender is a function that prepares, and returns the call to time."""

    work: float  # FLOPs, or bytes
    unit: str
    kerf: Callable
    peers: dict[str, Callable]


def randn(*shape):
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def heads_first(*tensors):
    return [tensor.transpose(1, 2) for tensor in tensors]


def sdpa(backend, q, k, v, causal=False):
    with sdpa_kernel(backend):
        out = scaled_dot_product_attention(*heads_first(q, k, v), is_causal=causal, enable_gqa=q.shape[2] != k.shape[2])
    return out.transpose(1, 2)


def ready(function, *args, **kwargs):
    return lambda: functools.partial(function, *args, **kwargs)


def dense_shapes():
    for dim, seq, causal in itertools.product((64, 128, 256), (1024, 4096, 16384), (False, True)):
        yield f"dim={dim} seq={seq}{' causal' * causal}", (16384 // seq, seq, 2048 // dim, dim), causal


def flops_of(shape, causal):
    batch, seq, heads, dim = shape
    return 4 * batch * heads * seq * seq * dim / (2 if causal else 1)


def dense(shape, causal):
    q, k, v = (randn(*shape) for _ in range(3))
    peers = {name: ready(sdpa, backend, q, k, v, causal) for name, backend in SDPA_BACKENDS.items()}
    return Contest(flops_of(shape, causal), "TFLOP/s", ready(kerf.flash_attn_func, q, k, v, causal=causal), peers)


def backward(shape, causal):
    inputs, dout = [randn(*shape).requires_grad_() for _ in range(3)], randn(*shape)

    def gradients_of(forward):
        out = forward(*inputs, causal=causal)
        return lambda: torch.autograd.grad(out, inputs, dout, retain_graph=True)[0]

    peers = {
        name: functools.partial(gradients_of, functools.partial(sdpa, backend))
        for name, backend in SDPA_BACKENDS.items()
    }
    return Contest(2.5 * flops_of(shape, causal), "TFLOP/s", lambda: gradients_of(kerf.flash_attn_func), peers)


def decode(batch, keys):
    q, k, v = randn(batch, 1, 32, 128), randn(batch, keys, 8, 128), randn(batch, keys, 8, 128)
    lengths = torch.full((batch,), keys, dtype=torch.int32, device="cuda")
    peers = {name: ready(sdpa, backend, q, k, v) for name, backend in SDPA_BACKENDS.items()}
    return Contest(2 * k.nbytes, "GB/s", ready(kerf.flash_attn_with_kvcache, q, k, v, cache_seqlens=lengths), peers)


def flex(q, k, v, visible, score_mod=None, by_head=False, block=128):
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    batch, heads = (q.shape[0], q.shape[2]) if by_head else (None, None)
    mask = create_block_mask(visible, batch, heads, q.shape[1], k.shape[1], BLOCK_SIZE=block)
    compiled = torch.compile(flex_attention, dynamic=False)
    return lambda: compiled(*heads_first(q, k, v), score_mod, mask).transpose(1, 2)


def window(size=1024, shape=(2, 8192, 16, 128)):
    q, k, v = (randn(*shape) for _ in range(3))
    share = sum(min(row + 1, size) for row in range(shape[1])) / shape[1] ** 2
    ours = ready(kerf.flash_attn_func, q, k, v, causal=True, window_size=(size - 1, 0))
    peer = functools.partial(flex, q, k, v, lambda b, h, i, j: (j <= i) & (i - j < size))
    return Contest(flops_of(shape, False) * share, "TFLOP/s", ours, {"flex": peer})


def softcap(cap=30.0, shape=(2, 8192, 16, 128)):
    q, k, v = (randn(*shape) for _ in range(3))
    ours = ready(kerf.flash_attn_func, q, k, v, causal=True, softcap=cap)
    peer = functools.partial(flex, q, k, v, lambda b, h, i, j: j <= i, lambda s, b, h, i, j: cap * torch.tanh(s / cap))
    return Contest(flops_of(shape, True), "TFLOP/s", ours, {"flex": peer})


def sparse(form, batch=8, keys=8192, block=64, kept=26, page=256):
    q, k, v = randn(batch, 1, 32, 128), randn(batch, keys, 8, 128), randn(batch, keys, 8, 128)
    indices = torch.rand(batch, 8, keys // block, device="cuda").argsort()[..., :kept].contiguous()
    mask = torch.zeros(batch, 8, keys // block, dtype=torch.bool, device="cuda").scatter_(2, indices, True)
    lengths = torch.full((batch,), keys, dtype=torch.int32, device="cuda")
    caches, selection = (k, v), {"block_mask": mask} if form == "mask" else {"block_indices": indices.int()}
    if form == "paged":
        caches = [cache.view(-1, page, 8, 128) for cache in caches]
        selection["block_table"] = torch.arange(batch * keys // page, dtype=torch.int32, device="cuda").view(batch, -1)
    ours = ready(kerf.block_sparse_decode, q[:, 0], *caches, lengths, block, **selection)

    def peer():
        # FlexAttention's decode kernel takes a mask for each KV head only if a group's heads are given as queries.
        rows = q.view(batch, 8, 4, 128).transpose(1, 2)
        call = flex(rows, k, v, lambda b, h, i, j: mask[b, h, j // block], by_head=True, block=block)
        return lambda: call().transpose(1, 2).reshape(batch, 32, 128)

    return Contest(2 * k.nbytes * kept * block / keys, "GB/s", ours, {"flex": peer})


GRIDS = {
    "dense": [(name, functools.partial(dense, *rest)) for name, *rest in dense_shapes()],
    "backward": [(name, functools.partial(backward, *rest)) for name, *rest in dense_shapes()],
    "decode": [
        (f"batch={batch} keys={keys}", functools.partial(decode, batch, keys))
        for batch, keys in ((1, 8192), (1, 131072), (8, 8192), (64, 8192))
    ],
    "masks": [("window", window), ("softcap", softcap)],
    "sparse": [(form, functools.partial(sparse, form)) for form in ("indices", "mask", "paged")],
}


def time_in_turns(calls, flush, repeats):
    """The median seconds of each call. A call is a pair: what to do first, and what to time."""
    events = {name: [] for name in calls}
    torch.cuda._sleep(HEAD_START_CYCLES)
    for _ in range(repeats):
        for name, (before, call) in calls.items():
            start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            before()
            flush.zero_()
            start.record()
            call()
            end.record()
            events[name].append((start, end))
    torch.cuda.synchronize()
    return {name: statistics.median(a.elapsed_time(b) for a, b in pairs) / 1e3 for name, pairs in events.items()}


def prepare_calls(contest, options):
    """Runs each contender once, and drops those that refuse. A result far from the first one is an error."""
    entries = {f"kerf[{tuning}]" if tuning else "kerf": (tuning, contest.kerf) for tuning in options.tuning or [""]}
    entries |= {name: (None, prepare) for name, prepare in contest.peers.items() if name in options.peers}
    calls, first = {}, None
    for name, (tuning, prepare) in entries.items():
        before = functools.partial(kerf.set_tuning, tuning) if tuning is not None else lambda: None
        try:
            before()
            call = prepare()
            result = call().float()
        except (RuntimeError, ValueError) as error:
            print(f"  {name} refused: {str(error).splitlines()[0][:200]}")
            continue
        first = result if first is None else first
        if not (distance := float((result - first).norm() / first.norm())) < 0.02:
            raise SystemExit(f"{name} and {next(iter(calls), name)} disagree by {distance:.2g} of the norm")
        calls[name] = (before, call)
    return calls


def ratios_of(times):
    ours = [name for name in times if name.startswith("kerf")]
    return {f"{a}/{b}": times[b] / times[a] for a in ours for b in times if b not in ours}


def run_grid(grid, options, flush):
    rows = []
    for title, make in GRIDS[grid]:
        if not re.search(options.filter, title):
            continue
        contest = make()
        if not (calls := prepare_calls(contest, options)):
            continue
        fastest = min(time_in_turns(calls, flush, 2).values())
        times = time_in_turns(calls, flush, options.repeats or max(7, min(41, int(SECONDS_A_TIMING / fastest))))
        scale, ratios = 1e12 if contest.unit == "TFLOP/s" else 1e9, ratios_of(times)
        cells = [f"{name} {t * 1e6:7.1f} us {contest.work / t / scale:4.0f}" for name, t in times.items()]
        cells += [f"{name} {ratio:.2f}" for name, ratio in ratios.items()]
        print(f"{grid} {title:24} {contest.unit}: {' | '.join(cells)}", flush=True)
        rows.append({"grid": grid, "shape": title, "work": contest.work, "seconds": times, "ratios": ratios})
    for name in dict.fromkeys(name for row in rows for name in row["ratios"]):
        values = [row["ratios"][name] for row in rows if name in row["ratios"]]
        mean = statistics.geometric_mean(values)
        print(f"{grid} {name}: geometric mean {mean:.3f} over {len(values)} shapes, lowest {min(values):.3f}")
    return rows


def host_times(options):
    """The host's time for a warm call, with nothing waited for."""
    kerf.set_tuning()
    q, k, v = (randn(1, 256, 8, 128) for _ in range(3))
    query, lengths = randn(1, 1, 32, 128), torch.full((1,), 256, dtype=torch.int32, device="cuda")
    calls = {
        "flash_attn_func": lambda: kerf.flash_attn_func(q, k, v),
        "flash_attn_func causal": lambda: kerf.flash_attn_func(q, k, v, causal=True),
        "flash_attn_with_kvcache": lambda: kerf.flash_attn_with_kvcache(query, k, v, cache_seqlens=lengths),
    }
    rows = []
    for name, call in calls.items():
        samples = []
        for _ in range(options.repeats or 300):
            start = time.perf_counter()
            call()
            samples.append(time.perf_counter() - start)
        torch.cuda.synchronize()
        print(f"host {name}: {statistics.median(samples) * 1e6:.1f} us")
        rows.append({"grid": "host", "shape": name, "seconds": {"kerf": statistics.median(samples)}})
    return rows


def main():
    names = [*GRIDS, "host"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("grids", nargs="*", metavar="GRID", help=f"of {', '.join(names)} (default: all)")
    parser.add_argument("--filter", default="", help="keep the shapes that match this pattern")
    parser.add_argument("--peers", default="cudnn,fa2,flex", type=lambda text: text.split(","))
    parser.add_argument("--tuning", action="append", help="for Kerf; repeat it to time several ('' is the default)")
    parser.add_argument("--repeats", type=int, default=0, help="timed runs (default: 7 to 41)")
    parser.add_argument("--json", metavar="PATH")
    options = parser.parse_args()
    if unknown := set(options.grids) - set(names):
        parser.error(f"unknown grid {unknown.pop()}")
    if not torch.cuda.is_available():
        parser.exit(77, "skipped: PyTorch sees no GPU\n")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
    torch.manual_seed(0)
    flush, rows = torch.empty(FLUSH_BYTES // 4, dtype=torch.int32, device="cuda"), []
    for grid in options.grids or names:
        rows += host_times(options) if grid == "host" else run_grid(grid, options, flush)
    if options.json:
        with open(options.json, "w") as file:
            json.dump(rows, file, indent=1)


if __name__ == "__main__":
    main()
