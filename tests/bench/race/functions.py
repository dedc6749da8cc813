"""Scores and masks of the user's own, beside compiled FlexAttention, Kerf's built-in masks and PyTorch's SDPA."""

import argparse
import json
import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import kerf_attention as kerf
import torch
import torch._dynamo
import torch._functorch.config
from inputs import DEVICE
from timing import Entry, take_turns
from torch import Tensor
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

BATCH, WIDTH, LENGTH = 2, 2048, 8192  # the width is heads * dim
WINDOW, IMAGE_SIDE, NEIGHBOURS = 1024, 64, 13
ROUNDS = 9
DIRECTIONS = ("forward", "backward")


@dataclass
class Workload:
    score_mod: Callable[..., Tensor] | None = None
    mask_mod: Callable[..., Tensor] | None = None
    learned: tuple[Tensor, ...] = ()
    built_in: dict[str, Any] | None = None  # the same for flash_attn_func
    attn_mask: Tensor | None = None  # in place of the functions
    kernel_options: dict[str, int] | None = None


def documents(_heads: int) -> Workload:
    document = (torch.rand(BATCH, LENGTH) < 1 / 1500).cumsum(1).to(DEVICE)
    return Workload(mask_mod=lambda b, h, q, k: (document[b, q] == document[b, k]) & (q >= k))


def prefix_lm(_heads: int) -> Workload:
    prefix = torch.tensor([1000, 3000], device=DEVICE)
    return Workload(mask_mod=lambda b, h, q, k: (k < prefix[b]) | (q >= k))


def tree(_heads: int) -> Workload:
    """A prompt, and continuations that branch three times, laid out depth first. A token sees its ancestors."""
    end = torch.empty(LENGTH, dtype=torch.int32)

    def grow(first: int, last: int, depth: int) -> None:
        own = last if depth == 0 else first + (last - first) // 5
        end[first:own] = last
        for child in range(3 if depth else 0):
            grow(own + (last - own) * child // 3, own + (last - own) * (child + 1) // 3, depth - 1)

    grow(0, LENGTH, 3)
    subtree_end = end.to(DEVICE)
    return Workload(mask_mod=lambda b, h, q, k: (k <= q) & (q < subtree_end[k]))


def neighbourhood(_heads: int) -> Workload:
    def near(query: Tensor, key: Tensor, size: int) -> Tensor:
        return (query.clamp(NEIGHBOURS // 2, size - 1 - NEIGHBOURS // 2) - key).abs() <= NEIGHBOURS // 2

    side = IMAGE_SIDE
    return Workload(
        mask_mod=lambda b, h, q, k: near(q // side, k // side, LENGTH // side) & near(q % side, k % side, side)
    )


def relative_bias(heads: int, learned: bool = False) -> Workload:
    table = torch.randn(heads, 2 * LENGTH, device=DEVICE, requires_grad=learned)
    # There, Inductor's own choice needs more shared memory than there is.
    options = {"bwd_num_stages": 2} if learned else {"fwd_num_stages": 2} if WIDTH // heads == 64 else None
    return Workload(
        lambda s, b, h, q, k: s + table[h, q - k + LENGTH], learned=(table,) if learned else (), kernel_options=options
    )


def bias_matrix(heads: int, learned: bool = False) -> Workload:
    bias = torch.randn(1, heads, LENGTH, LENGTH, device=DEVICE, dtype=torch.bfloat16, requires_grad=learned)
    return Workload(attn_mask=bias, learned=(bias,) if learned else ())


def padded_causal(_heads: int) -> Workload:
    position, padding = torch.arange(LENGTH, device=DEVICE), torch.tensor([0, 3000], device=DEVICE)
    visible = (position <= position[:, None]) & (position >= padding[:, None, None, None])
    return Workload(attn_mask=visible | (position == position[:, None]))


# The geometric means are over these.
BESIDE_FLEX: dict[str, Callable[[int], Workload]] = {
    "documents": documents,
    "prefix-lm": prefix_lm,
    "tree": tree,
    "neighbourhood": neighbourhood,
    "relative-bias": relative_bias,
    "sigmoid": lambda _: Workload(lambda s, b, h, q, k: torch.sigmoid(s)),
}
BESIDE_BUILT_IN: dict[str, Callable[[int], Workload]] = {
    "causal": lambda _: Workload(mask_mod=lambda b, h, q, k: q >= k, built_in={"causal": True}),
    "window": lambda _: Workload(
        mask_mod=lambda b, h, q, k: (q >= k) & (q - k <= WINDOW), built_in={"window_size": (WINDOW, 0)}
    ),
}
# With more heads, the bias matrices and their gradients would take tens of gigabytes.
AT_128_ONLY: dict[str, Callable[[int], Workload]] = {
    "learned-bias": partial(relative_bias, learned=True),
    "sdpa-mask": padded_causal,
    "sdpa-bias": bias_matrix,
    "sdpa-learned": partial(bias_matrix, learned=True),
}
WORKLOADS = BESIDE_FLEX | BESIDE_BUILT_IN | AT_128_ONLY


def built_in(options: dict[str, Any], *operands: Tensor) -> Tensor:
    out = kerf.flash_attn_func(*(tensor.transpose(1, 2) for tensor in operands), **options)  # type: ignore[arg-type]
    assert isinstance(out, Tensor)
    return out.transpose(1, 2)


def contenders_for(workload: Workload) -> dict[str, Callable[..., Tensor]]:
    if workload.attn_mask is not None:
        return {
            "peer": partial(torch.nn.functional.scaled_dot_product_attention, attn_mask=workload.attn_mask),
            "kerf": partial(kerf.scaled_dot_product_attention, attn_mask=workload.attn_mask),
        }
    mask = workload.mask_mod and create_block_mask(workload.mask_mod, BATCH, None, LENGTH, LENGTH, device=DEVICE)
    ours = partial(
        kerf.flex_attention, score_mod=workload.score_mod, block_mask=mask, kernel_options=workload.kernel_options
    )
    if workload.built_in:
        return {"peer": partial(built_in, workload.built_in), "kerf": ours}
    return {"peer": partial(torch.compile(flex_attention, dynamic=False), **ours.keywords), "kerf": ours}


def prepare(name: str, dim: int) -> dict[str, dict[str, Entry]]:
    """By direction and contender. An entry's error is its largest relative distance from the peer's results."""
    torch.manual_seed(0)
    workload, shape = WORKLOADS[name](WIDTH // dim), (BATCH, WIDTH // dim, LENGTH, dim)
    *operands, dout = (torch.randn(shape, device=DEVICE, dtype=torch.bfloat16) for _ in range(4))
    inputs = [*(tensor.requires_grad_() for tensor in operands), *workload.learned]
    entries: dict[str, dict[str, Entry]] = {direction: {} for direction in DIRECTIONS}
    results = {}
    for contender, attend in contenders_for(workload).items():
        out = attend(*operands)
        backward = partial(torch.autograd.grad, out, inputs, dout, retain_graph=True)
        results[contender] = [tensor.detach().float() for tensor in (out, *backward())]
        errors = [float((a - b).norm() / b.norm()) for a, b in zip(results[contender], results["peer"], strict=True)]
        entries["forward"][contender] = Entry(partial(attend, *operands), 1, errors[0])
        entries["backward"][contender] = Entry(backward, 1, max(errors[1:]))
    return entries


def race(name: str, dim: int, prepared: dict[str, dict[str, Entry]]) -> list[dict[str, Any]]:
    rows = []
    for direction, entries in prepared.items():
        if not entries["kerf"].error < 0.02:
            raise SystemExit(f"{name} {direction}: Kerf is {entries['kerf'].error:.2g} from its peer")
        times = {contender: statistics.median(series) for contender, series in take_turns(entries, ROUNDS).items()}
        rows.append({"name": name, "dim": dim, "direction": direction, "ratio": times["peer"] / times["kerf"]} | times)
        print("{name:14} {dim:4} {direction:9} {peer:9.0f} {kerf:9.0f} {ratio:6.2f}".format(**rows[-1]), flush=True)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the workloads' names")
    parser.add_argument("--dims", type=int, nargs="+", default=[128, 64])
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    torch._functorch.config.donated_buffer = False  # or a compiled backward could not be repeated
    torch._dynamo.config.recompile_limit = 2 * len(WORKLOADS)  # past which FlexAttention would run uncompiled
    print(f"{torch.cuda.get_device_name()}; medians of {ROUNDS} in microseconds: the peer, Kerf, and their ratio")
    names = [name for name in WORKLOADS if re.search(options.only, name)]
    chosen = [(name, dim) for dim in options.dims for name in names if dim == 128 or name not in AT_128_ONLY]
    rows = [row for name, dim in chosen for row in race(name, dim, prepare(name, dim))]
    for direction in DIRECTIONS:
        if ratios := [row["ratio"] for row in rows if row["direction"] == direction and row["name"] in BESIDE_FLEX]:
            print(f"{direction}: {statistics.geometric_mean(ratios):.2f} times FlexAttention, lowest {min(ratios):.2f}")
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
