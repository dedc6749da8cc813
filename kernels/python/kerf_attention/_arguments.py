"""From the many forms that FlashAttention's releases take an argument in, to the one that the library does."""

from typing import TypeAlias

import torch
from torch import Tensor

from . import _device
from ._describe import Tensors

Window: TypeAlias = tuple[int | None, int | None]

# Small arrays that the library reads without strides.
CONTIGUOUS = (
    "cu_seqlens_q",
    "cu_seqlens_k",
    "cache_batch_index",
    "cache_leftpad",
    "block_indices",
    "sinks",
    "rotary_cos",
    "rotary_sin",
)


def one_of(**names: Tensor | None) -> Tensor | None:
    """An argument that goes by several names."""
    given = [name for name, value in names.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"{given[0]} and {given[1]} are the same argument; give one")
    return names[given[0]] if given else None


def window_sides(window: Window) -> tuple[int, int]:
    left, right = window
    return -1 if left is None else left, -1 if right is None else right


def autocast(tensor: Tensor) -> Tensor:
    if tensor.dtype == torch.float32 and torch.is_autocast_enabled(_device.TYPE):
        return tensor.to(torch.get_autocast_dtype(_device.TYPE))
    return tensor


def add_given(tensors: Tensors, **optional: Tensor | None) -> None:
    for name, tensor in optional.items():
        if tensor is not None:
            if not isinstance(tensor, Tensor):
                raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
            tensor = tensor.float() if name == "sinks" else tensor
            tensors[name] = tensor.contiguous() if name in CONTIGUOUS else tensor


def add_page_table(tensors: Tensors, block_table: Tensor | None, page_table: Tensor | None) -> None:
    """Its rows may lie apart, as in a slice of a larger table."""
    add_given(tensors, block_table=one_of(block_table=block_table, page_table=page_table))
    table = tensors.get("block_table")
    if table is not None and table.dim() == 2 and (table.stride(0) == 0 or table.stride(1) != 1):
        tensors["block_table"] = table.contiguous()


def compact_mask(mask: Tensor, dims: int) -> Tensor:
    """Gives a block mask the leading dimensions that it lacks, and drops the repeats of an expanded view."""
    mask = mask[(None,) * (dims - mask.dim())]
    for axis in (0, 1):
        if mask.stride(axis) == 0 and mask.shape[axis] > 1:
            mask = mask.narrow(axis, 0, 1)
    return mask.contiguous()


def with_contiguous_rows(name: str, tensor: Tensor) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
    return tensor if tensor.is_contiguous() or tensor.stride(-1) == 1 else tensor.contiguous()
