"""Prints the host's time for a warm call through PyTorch, with nothing waited for, beside SDPA's."""

import statistics
import timeit

import kerf_attention as kerf
import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa

ROUNDS, CALLS = 100, 20


def main() -> None:
    q, k, v, dout = (torch.randn(1, 256, 8, 128, device="cuda", dtype=torch.bfloat16) for _ in range(4))
    query, lengths = q[:, :4].reshape(1, 1, 32, 128), torch.full((1,), 256, dtype=torch.int32, device="cuda")
    ours = [tensor.detach().requires_grad_() for tensor in (q, k, v)]
    theirs = [tensor.transpose(1, 2).requires_grad_() for tensor in (q, k, v)]
    plain, their_dout = [tensor.detach() for tensor in theirs], dout.transpose(1, 2)
    calls = {
        "flash_attn_func": lambda: kerf.flash_attn_func(q, k, v),
        "flash_attn_func causal": lambda: kerf.flash_attn_func(q, k, v, causal=True),
        "flash_attn_with_kvcache": lambda: kerf.flash_attn_with_kvcache(query, k, v, cache_seqlens=lengths),
        "SDPA causal": lambda: sdpa(*plain, is_causal=True),
        "flash_attn_func causal, and backward": lambda: torch.autograd.grad(
            kerf.flash_attn_func(*ours, causal=True), ours, dout
        ),
        "Kerf's SDPA causal, and backward": lambda: torch.autograd.grad(
            kerf.scaled_dot_product_attention(*theirs, is_causal=True), theirs, their_dout
        ),
        "SDPA causal, and backward": lambda: torch.autograd.grad(sdpa(*theirs, is_causal=True), theirs, their_dout),
    }
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):  # in turns, since the time to wake autograd's thread drifts
        for name, call in calls.items():
            seconds[name] += timeit.repeat(call, number=1, repeat=CALLS)
            torch.cuda.synchronize()
    for name, times in seconds.items():
        print(f"{name}: {statistics.median(times) * 1e6:.1f} us")


if __name__ == "__main__":
    main()
