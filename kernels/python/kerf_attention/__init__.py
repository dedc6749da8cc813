"""Kerf's attention kernels for PyTorch, behind FlashAttention's functions and PyTorch's own."""

import importlib
import sys
from typing import TYPE_CHECKING

from ._importing import after_import
from ._library import library as _load_library
from .testing import assert_close

if TYPE_CHECKING:
    from ._call import set_fa_log_level, set_tuning
    from .decode import block_sparse_decode, flash_attn_with_kvcache, get_scheduler_metadata
    from .flash import (
        flash_attn_func,
        flash_attn_kvpacked_func,
        flash_attn_qkvpacked_func,
        flash_attn_varlen_func,
        flash_attn_varlen_kvpacked_func,
        flash_attn_varlen_qkvpacked_func,
    )
    from .flex import flex_attention
    from .merge import flash_attn_combine, merge_attention
    from .sdpa import scaled_dot_product_attention
    from .warming import warm_up

    __version__: str

__all__ = [
    "assert_close",
    "block_sparse_decode",
    "flash_attn_combine",
    "flash_attn_func",
    "flash_attn_kvpacked_func",
    "flash_attn_qkvpacked_func",
    "flash_attn_varlen_func",
    "flash_attn_varlen_kvpacked_func",
    "flash_attn_varlen_qkvpacked_func",
    "flash_attn_with_kvcache",
    "flex_attention",
    "get_scheduler_metadata",
    "merge_attention",
    "scaled_dot_product_attention",
    "set_fa_log_level",
    "set_tuning",
    "warm_up",
]

# These import PyTorch and register the operators. assert_close needs neither, so they wait until they are used.
_TORCH_MODULES = ("_call", "decode", "flash", "flex", "merge", "sdpa", "warming")


def _import_torch_modules() -> None:
    for module in _TORCH_MODULES:
        members = vars(importlib.import_module(f".{module}", __name__))
        globals().update({name: members[name] for name in __all__ if name in members})


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # or any misspelt name would pass

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return _load_library().kerf_attn_version().decode()
        if name not in __all__ and name not in _TORCH_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        _import_torch_modules()
        return globals()[name]


def _imported_modules() -> set[str]:
    return {name for name in list(sys.modules) if name.startswith(f"{__name__}.")}


def _register_operators() -> None:
    """A program that loads an exported graph needs them, and may never name a function."""
    if _imported_modules() == _MODULES_WITHOUT_TORCH:  # or else one of ours is importing PyTorch, and is half made
        _import_torch_modules()


_MODULES_WITHOUT_TORCH = _imported_modules()
after_import("torch", _register_operators)
