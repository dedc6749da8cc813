"""Prints the host's time for a warm call through PyTorch, with nothing waited for."""

import statistics
import timeit

import kerf_attention as kerf
import torch

CALLS = 300


def main() -> None:
    q, k, v = torch.randn(3, 1, 256, 8, 128, device="cuda", dtype=torch.bfloat16)
    query, lengths = q[:, :4].reshape(1, 1, 32, 128), torch.full((1,), 256, dtype=torch.int32, device="cuda")
    calls = {
        "flash_attn_func": lambda: kerf.flash_attn_func(q, k, v),
        "flash_attn_func causal": lambda: kerf.flash_attn_func(q, k, v, causal=True),
        "flash_attn_with_kvcache": lambda: kerf.flash_attn_with_kvcache(query, k, v, cache_seqlens=lengths),
    }
    for name, call in calls.items():
        print(f"{name}: {statistics.median(timeit.repeat(call, number=1, repeat=CALLS)) * 1e6:.1f} us")
        torch.cuda.synchronize()


if __name__ == "__main__":
    main()
