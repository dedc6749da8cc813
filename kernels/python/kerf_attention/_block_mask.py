"""From FlexAttention's BlockMask, which lists blocks, to the library's, which has a byte for each."""

from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ._describe import blocks_in
from ._watching import is_watched

if TYPE_CHECKING:
    from torch.nn.attention.flex_attention import BlockMask

MIXED, VISIBLE = 1, 2


class Converted(NamedTuple):
    lists: list[Tensor]  # which keeps their ids apart
    state: list[object]
    entries: Tensor


converted: "WeakKeyDictionary[BlockMask, Converted]" = WeakKeyDictionary()


def convert(lists: list[Tensor], rows: int, columns: int) -> Tensor:
    # Inductor makes int64 of a scatter into zeros, whatever their type.
    entries = lists[0].new_zeros((*lists[0].shape, columns + 1), dtype=torch.int64)
    for counts, indices, value in zip(lists[::2], lists[1::2], (MIXED, VISIBLE), strict=False):
        listed = torch.arange(indices.shape[-1], device=indices.device) < counts[..., None]
        entries.scatter_(-1, indices.long().where(listed, columns).clamp(0, columns), value)
    return entries[(None,) * (4 - entries.dim())][..., :rows, :columns].to(torch.uint8).contiguous()


def can_tell_changes(lists: list[Tensor]) -> bool:
    """Inference tensors have no version, and a graph must follow the lists at each replay."""
    if is_watched(lists) or any(tensor.is_inference() for tensor in lists):
        return False
    return not (lists[0].is_cuda and torch.cuda.is_current_stream_capturing())


def block_entries(mask: "BlockMask", seq_q: int, seq_k: int) -> Tensor:
    """(batch or 1, heads or 1, query blocks, key blocks) of uint8."""
    lists = [mask.kv_num_blocks, mask.kv_indices]
    if mask.full_kv_num_blocks is not None and mask.full_kv_indices is not None:
        lists += (mask.full_kv_num_blocks, mask.full_kv_indices)
    sizes = blocks_in(seq_q, mask.BLOCK_SIZE[0]), blocks_in(seq_k, mask.BLOCK_SIZE[1])
    if not can_tell_changes(lists):
        return convert(lists, *sizes)
    state: list[object] = [sizes, *((id(tensor), tensor._version) for tensor in lists)]
    known = converted.get(mask)
    if known is None or known.state != state:
        with torch.inference_mode(False):  # since a later call may save it for backward
            known = converted[mask] = Converted(lists, state, convert(lists, *sizes))
    return known.entries
