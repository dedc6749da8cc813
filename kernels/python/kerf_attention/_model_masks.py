"""The masks that transformers makes for attn_implementation="kerf".

Each is eager attention's additive mask, so a model that changes it or attends by itself stays right. But it is computed
only if the model does that, and carries a shorter description for the kernels: a Pattern, or else a bool mask.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import masking_utils

from ._deferred import Deferred

MaskFunction = Callable[..., Any]

CAUSAL, PACKED, CHUNKED = "causal_mask_function", "packed_sequence_mask_function", "chunked_overlay"
WINDOW, TWO_SIDED_WINDOW = "sliding_window_overlay", "sliding_window_bidirectional_overlay"
KNOWN = {CAUSAL, PACKED, CHUNKED, WINDOW, TWO_SIDED_WINDOW, "bidirectional_mask_function"}


class Packing(NamedTuple):
    """Where sequences lie among a batch's rows taken end to end, in flash_attn_varlen_func's words."""

    cu_seqlens_q: Tensor
    cu_seqlens_k: Tensor
    seqused_q: Tensor | None = None
    seqused_k: Tensor | None = None


class Pattern(NamedTuple):
    keys: int  # a static cache has room for more
    causal: bool = False
    window: tuple[int, int] = (-1, -1)
    chunk: int = 0
    packing: Packing | None = None
    # Each row's first key and end, if they say all that the packing does. A cache can then be read where it lies.
    spans: tuple[Tensor, Tensor] | None = None


def parts_of(mask_function: MaskFunction) -> Iterator[tuple[str, dict[str, Any]]]:
    """The name and the captured values of each mask that transformers has joined by `and`."""
    if not inspect.isfunction(mask_function) or mask_function.__module__ != masking_utils.__name__:
        yield "", {}
        return
    name = mask_function.__qualname__.partition(".")[0]
    cells = (cell.cell_contents for cell in mask_function.__closure__ or ())
    captured = dict(zip(mask_function.__code__.co_freevars, cells, strict=True))
    if name == "and_masks":
        for part in captured["mask_functions"]:
            yield from parts_of(part)
    else:
        yield name, captured


def packing_of_numbers(sequences: Tensor) -> Packing:
    firsts = pad(sequences.diff() != 0, (1, 0), value=True)
    starts = pad(firsts.flatten().nonzero().flatten(), (0, 1), value=firsts.numel()).int()
    return Packing(starts, starts)


def starts_in_rows(firsts: Tensor, room: int) -> Tensor:
    return torch.arange(len(firsts) + 1, dtype=torch.int32, device=firsts.device) * room + pad(firsts, (0, 1))


def with_padding(pattern: Pattern, kept: Tensor, queries: int, placed: bool) -> Pattern | None:
    """None if padding lies between tokens. `placed` queries are the last of the keys, and padded as those are."""
    if kept.all():
        return pattern
    firsts, lengths = kept.int().argmax(1).int(), kept.sum(1, dtype=torch.int32)
    ends, columns = firsts + lengths, torch.arange(pattern.keys, device=kept.device)
    has_gaps, ends_early = torch.stack([(kept & (columns >= ends[:, None])).any(), ~kept[:, -1].all()]).tolist()
    if has_gaps:
        return None
    firsts_q, ends_q = torch.zeros_like(firsts), torch.full_like(ends, queries)
    if placed:
        firsts_q, ends_q = ((bound - pattern.keys + queries).clamp(min=0) for bound in (firsts, ends))
    starts = starts_in_rows(firsts_q, queries), starts_in_rows(firsts, pattern.keys)
    spans = None if placed and ends_early else (firsts, ends)
    return pattern._replace(packing=Packing(*starts, ends_q - firsts_q, lengths), spans=spans)


def pattern_of(
    mask_function: MaskFunction, padding: Tensor | None, queries: int, keys: int, q_offset: int, kv_offset: int
) -> Pattern | None:
    listed = list(parts_of(mask_function))
    parts = dict(listed)
    if len(parts) < len(listed) or parts.keys() - KNOWN or len(parts.keys() & {WINDOW, TWO_SIDED_WINDOW}) > 1:
        return None
    end = q_offset + queries - kv_offset
    pattern = Pattern(min(keys, end), causal=True) if CAUSAL in parts else Pattern(keys)
    if WINDOW in parts:
        pattern = pattern._replace(window=(parts[WINDOW]["sliding_window"] - 1, -1))
    if TWO_SIDED_WINDOW in parts:
        pattern = pattern._replace(window=(parts[TWO_SIDED_WINDOW]["sliding_window"],) * 2)
    if CHUNKED in parts:
        if kv_offset or PACKED in parts:  # Kerf counts chunks from a sequence's first key
            return None
        pattern = pattern._replace(chunk=parts[CHUNKED]["chunk_size"])
    placed = pattern != Pattern(keys)
    if placed and not queries <= end == pattern.keys:
        return None
    if PACKED in parts:
        return pattern._replace(packing=packing_of_numbers(parts[PACKED]["packed_sequence_mask"]))
    if padding is None:
        return pattern
    kept = pad(padding.bool(), (-kv_offset, kv_offset + pattern.keys - padding.shape[1]))
    return with_padding(pattern, kept, queries, placed)


def make_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: int | Tensor = 0,
    kv_offset: int = 0,
    mask_function: MaskFunction = masking_utils.causal_mask_function,
    attention_mask: Tensor | None = None,
    dtype: torch.dtype = torch.float32,
    device: torch.device | str = "cpu",
    allow_is_causal_skip: bool = True,
    allow_is_bidirectional_skip: bool = False,
    **others: Any,
) -> Tensor:
    def visible() -> Any:
        sizes = (batch_size, q_length, kv_length, q_offset, kv_offset)
        return masking_utils.sdpa_mask(
            *sizes, mask_function, attention_mask, allow_is_causal_skip=False, device=device, **others
        )

    def additive(seen: Tensor) -> Tensor:
        return torch.full(seen.shape, torch.finfo(dtype).min, dtype=dtype, device=device).masked_fill(seen, 0)

    description: Pattern | Tensor | None
    # The second is a step on a static cache, which generate() hands to a compiled model.
    if torch.compiler.is_compiling() or (q_length == 1 and not (allow_is_causal_skip or allow_is_bidirectional_skip)):
        mask = additive(description := visible())
        if attention_mask is None and mask_function is masking_utils.bidirectional_mask_function:
            description = Pattern(kv_length)
    else:
        q_offset = int(q_offset)  # a static cache adds to its tensor in place
        description = pattern_of(mask_function, attention_mask, q_length, kv_length, q_offset, kv_offset)
        description = visible() if description is None else description
        mask = Deferred((batch_size, 1, q_length, kv_length), dtype, torch.device(device), lambda: additive(visible()))
    mask.kerf_description = description  # type: ignore[attr-defined]
    return mask


def description_of(mask: Tensor) -> Pattern | Tensor:
    if isinstance(mask, Deferred) and mask.computed is not None:
        return mask.computed  # which the model may have changed
    return getattr(mask, "kerf_description", mask)
