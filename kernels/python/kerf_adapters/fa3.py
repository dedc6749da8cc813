"""FlashAttention-3, as built from the folder hopper of FlashAttention's source."""

from flash_attn_interface import flash_attn_func, flash_attn_varlen_func, flash_attn_with_kvcache

__all__ = ["flash_attn_func", "flash_attn_varlen_func", "flash_attn_with_kvcache"]

KERF_CONVENTIONS = {"skip-errors": "[Oo]nly support|not support|must be a multiple of|are currently supported"}
