"""FlashAttention-4: the package flash-attn-4."""

from flash_attn.cute import flash_attn_func, flash_attn_varlen_func

__all__ = ["flash_attn_func", "flash_attn_varlen_func"]

KERF_CONVENTIONS = {"skip-errors": "[Oo]nly support|not (yet )?support"}
