"""Kerf's attention kernels for PyTorch, behind FlashAttention's functions."""

from ._call import set_fa_log_level, set_tuning
from .decode import block_sparse_decode, flash_attn_with_kvcache
from .flash import (
    flash_attn_func,
    flash_attn_kvpacked_func,
    flash_attn_qkvpacked_func,
    flash_attn_varlen_func,
    flash_attn_varlen_kvpacked_func,
    flash_attn_varlen_qkvpacked_func,
)
from .merge import merge_attention
from .testing import assert_close

__all__ = [
    "assert_close",
    "block_sparse_decode",
    "flash_attn_func",
    "flash_attn_kvpacked_func",
    "flash_attn_qkvpacked_func",
    "flash_attn_varlen_func",
    "flash_attn_varlen_kvpacked_func",
    "flash_attn_varlen_qkvpacked_func",
    "flash_attn_with_kvcache",
    "merge_attention",
    "set_fa_log_level",
    "set_tuning",
]
