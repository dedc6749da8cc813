"""FlashAttention-2: the package flash-attn."""

import functools
from collections.abc import Callable
from typing import Any

import flash_attn

# The LSE of an empty row is +inf from one of its kernels, and -inf from another.
KERF_CONVENTIONS = {"empty-lse": "any", "skip-errors": "only support|not support|must be divisible by 256"}


def without_shifted_lse(function: Callable[..., Any]) -> Callable[..., Any]:
    """Under causal ALiBi it leaves a constant out of each row's scores, and so out of the LSE."""

    @functools.wraps(function)
    def attention(*tensors: Any, **keywords: Any) -> Any:
        result = function(*tensors, **keywords)
        is_causal = keywords.get("causal") or keywords.get("window_size") == (-1, 0)
        return result[0] if is_causal and "alibi_slopes" in keywords and isinstance(result, tuple) else result

    return attention


flash_attn_func = without_shifted_lse(flash_attn.flash_attn_func)
flash_attn_varlen_func = without_shifted_lse(flash_attn.flash_attn_varlen_func)
flash_attn_with_kvcache = without_shifted_lse(flash_attn.flash_attn_with_kvcache)
