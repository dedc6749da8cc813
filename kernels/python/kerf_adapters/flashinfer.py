"""FlashInfer's batch prefill, over packed keys or pages. `flashinfer:fa2` forces its portable back end."""

import functools
from collections.abc import Callable
from typing import Any

import flashinfer
import torch
from torch import Tensor

KERF_CONVENTIONS = {"lse": "log2", "empty-lse": "any", "skip-errors": "[Uu]nsupported|not support"}
WORKSPACE_BYTES = 256 << 20
HEAD_SIZES = {(64, 64), (128, 128), (256, 256)}


@functools.cache
def wrapper_for(kind: Any, backend: str, dim: int, dtype: torch.dtype) -> Any:
    """One for each kernel, since a wrapper keeps the back end that its first plan chose."""
    return kind(torch.zeros(WORKSPACE_BYTES, dtype=torch.uint8, device="cuda"), "NHD", backend=backend)


def starts_of(lengths: Tensor) -> Tensor:
    return torch.nn.functional.pad(lengths.cumsum(0, dtype=torch.int32), (1, 0))


def even_starts(tensor: Tensor) -> Tensor:
    return torch.arange(len(tensor) + 1, dtype=torch.int32, device=tensor.device) * tensor.shape[1]


def page_lists(q_starts: Tensor, page: int, lengths: Tensor | None, table: Tensor | None) -> tuple[Tensor, ...]:
    """A cache without a table has one page for each sequence."""
    if table is None:
        table = torch.arange(len(q_starts) - 1, dtype=torch.int32, device=q_starts.device)[:, None]
    if lengths is None:
        lengths = table.new_full((len(table),), table.shape[1] * page)
    counts = (lengths + page - 1) // page
    is_used = torch.arange(table.shape[1], device=table.device) < counts[:, None]
    return q_starts, starts_of(counts), table[is_used], torch.where(lengths > 0, (lengths - 1) % page + 1, 0)


def unpacked(result: Any, q: Tensor) -> Any:
    if isinstance(result, Tensor):
        return result.view(q.shape)
    return result[0].view(q.shape), result[1].view(q.shape[:-1]).transpose(-1, -2)


class Backend:
    def __init__(self, name: str) -> None:
        self.name = name
        self.planned: tuple[Tensor, dict[str, Any]] | None = None

    def plan(self, kind: Any, q: Tensor, k: Tensor, v: Tensor, lists: Callable[[], Any], **options: Any) -> Any:
        """A server plans once for all its layers, so a call on the same tensors does not plan again."""
        left, right = options.pop("window_size", (-1, -1))
        if (q.shape[-1], v.shape[-1]) not in HEAD_SIZES or right >= 0 or q.requires_grad or k.dtype != q.dtype:
            raise NotImplementedError("the adapter has head sizes 64, 128 and 256, no right window and no gradients")
        if unknown := options.keys() - {"softmax_scale", "causal", "softcap"}:
            raise NotImplementedError(f"the adapter has no keyword {min(unknown)}")
        wrapper = wrapper_for(kind, self.name, q.shape[-1], q.dtype)
        if not self.planned or self.planned[0] is not q or self.planned[1] != options:
            page = () if kind is flashinfer.BatchPrefillWithRaggedKVCacheWrapper else (k.shape[1],)
            wrapper.plan(
                *lists(),
                *(q.shape[-2], k.shape[-2], q.shape[-1], *page),
                causal=options.get("causal", False),
                window_left=left,
                sm_scale=options.get("softmax_scale"),
                logits_soft_cap=options.get("softcap"),
                q_data_type=q.dtype,
            )
            self.planned = q, options
        return wrapper

    def dense(self, q: Tensor, k: Tensor, v: Tensor, return_lse: bool = False, **options: Any) -> Any:
        kind = flashinfer.BatchPrefillWithRaggedKVCacheWrapper
        wrapper = self.plan(kind, q, k, v, lambda: (even_starts(q), even_starts(k)), **options)
        return unpacked(wrapper.run(q.flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1), return_lse=return_lse), q)

    def varlen(self, q: Tensor, k: Tensor, v: Tensor, *lengths: Any, return_lse: bool = False, **options: Any) -> Any:
        wrapper = self.plan(flashinfer.BatchPrefillWithRaggedKVCacheWrapper, q, k, v, lambda: lengths[:2], **options)
        return unpacked(wrapper.run(q, k, v, return_lse=return_lse), q)

    def with_kvcache(
        self,
        q: Tensor,
        k_cache: Tensor,
        v_cache: Tensor,
        cache_seqlens: Tensor | None = None,
        block_table: Tensor | None = None,
        return_lse: bool = False,
        cu_seqlens_q: Tensor | None = None,
        max_seqlen_q: int = 0,
        **options: Any,
    ) -> Any:
        def lists() -> tuple[Tensor, ...]:
            q_starts = even_starts(q) if cu_seqlens_q is None else cu_seqlens_q
            return page_lists(q_starts, k_cache.shape[1], cache_seqlens, block_table)

        wrapper = self.plan(flashinfer.BatchPrefillWithPagedKVCacheWrapper, q, k_cache, v_cache, lists, **options)
        return unpacked(wrapper.run(q.flatten(0, -3), (k_cache, v_cache), return_lse=return_lse), q)


chosen, portable = Backend("auto"), Backend("fa2")
flash_attn_func, flash_attn_varlen_func, flash_attn_with_kvcache = chosen.dense, chosen.varlen, chosen.with_kvcache
fa2, fa2_varlen, fa2_with_kvcache = portable.dense, portable.varlen, portable.with_kvcache
