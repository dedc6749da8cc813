"""Each library, called as its own documentation advises."""

import importlib.util
import os
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import kerf_attention
import torch
from inputs import DEVICE, DTYPE, SPARSE_BLOCK, Problem, int32
from torch import Tensor
from workloads import LATENT, Workload

Attend = Callable[[Tensor, Tensor, Tensor], Tensor | tuple[Tensor, ...]]


class NotOffered(Exception):
    """The contender has no such feature."""


def offers(w: Workload, layouts: str, features: str = "") -> None:
    if w.layout not in layouts.split() or w.features - set(features.split()):
        raise NotOffered


@cache
def baseline() -> ModuleType:
    """Another build's package, with its libraries inside, from the folder that $KERF_BASELINE names."""
    spec = importlib.util.spec_from_file_location("kerf_baseline", Path(os.environ["KERF_BASELINE"]) / "__init__.py")
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def kerf_baseline(p: Problem) -> Attend:
    if "KERF_BASELINE" not in os.environ:
        raise NotOffered
    return kerf(p, baseline())


def kerf(p: Problem, library: ModuleType = kerf_attention) -> Attend:
    w = p.w
    if w.layout == "dense":
        return partial(
            library.flash_attn_func,
            dropout_p=w.dropout,
            causal=w.causal,
            window_size=w.window_size,
            softcap=w.softcap,
            alibi_slopes=p.slopes if w.alibi else None,
            sinks=p.sinks.float() if w.sinks else None,
            block_mask=p.blocks,
        )
    table = p.table if w.layout in ("paged", "mla") else None
    if w.layout == "packed" or not p.uniform:
        lengths = p.cu_q, p.cu_k, p.max_q, p.max_k
        return lambda q, k, v: library.flash_attn_varlen_func(q, k, v, *lengths, causal=w.causal, block_table=table)
    return lambda q, k, v: library.flash_attn_with_kvcache(
        p.batched(q), k, v, cache_seqlens=p.k_lens, block_table=table, causal=w.causal
    )


def sdpa(backend: str, p: Problem) -> Attend:
    from torch.nn.attention import SDPBackend, sdpa_kernel

    w = p.w
    offers(w, "dense cache", "dropout")
    if w.dim != w.dim_v and backend == "FLASH_ATTENTION":
        raise NotOffered

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        q, k, v = (x.transpose(1, 2) for x in (q, k, v))
        with sdpa_kernel(getattr(SDPBackend, backend)):
            return torch.nn.functional.scaled_dot_product_attention(
                q, k, v, dropout_p=w.dropout, is_causal=w.causal, enable_gqa=w.heads != w.kv_heads
            ).transpose(1, 2)

    return attend


def flex(p: Problem) -> Attend:
    from torch.nn.attention.flex_attention import BlockMask, create_block_mask, flex_attention

    w = p.w
    offers(w, "dense packed", "window softcap sinks alibi density")
    if w.layout == "dense" and not (w.features or w.sustained):
        raise NotOffered  # it would compile for every shape, and is never the fastest without a feature
    is_packed = w.layout == "packed"
    length = sum(w.q_lens) if is_packed else p.max_q
    document = torch.repeat_interleave(int32(w.q_lens))
    causal, window, softcap, slopes, sinks = w.causal, w.window, w.softcap, p.slopes, p.sinks if w.sinks else None

    def visible(batch: Tensor, head: Tensor, row: Tensor, column: Tensor) -> Tensor:
        if is_packed:
            same = document[row] == document[column]
            return same & (column <= row) if causal else same
        return (column <= row) & (column > row - window) if window else column <= row

    def cap(score: Tensor, batch: Tensor, head: Tensor, row: Tensor, column: Tensor) -> Tensor:
        return softcap * torch.tanh(score / softcap)

    def bias(score: Tensor, batch: Tensor, head: Tensor, row: Tensor, column: Tensor) -> Tensor:
        return score + slopes[head] * (column - row)

    score_mod = cap if softcap else bias if w.alibi else None
    mask = None
    if w.density:
        mask = BlockMask.from_kv_blocks(*p.block_lists(), BLOCK_SIZE=SPARSE_BLOCK)
    elif causal or is_packed:
        mask = create_block_mask(visible, None, None, length, length, device=DEVICE)

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        q, k, v = ((x[None] if is_packed else x).transpose(1, 2) for x in (q, k, v))
        if sinks is None:
            out: Any = flex_attention(q, k, v, score_mod, mask, enable_gqa=True)
            return out.transpose(1, 2)
        out, lse = flex_attention(q, k, v, score_mod, mask, enable_gqa=True, return_lse=True)
        return (out * torch.sigmoid(lse - sinks[:, None])[..., None]).to(q.dtype).transpose(1, 2)

    return torch.compile(attend, dynamic=False, fullgraph=True)


def fa3(p: Problem) -> Attend:
    w = p.w
    offers(w, "dense packed cache paged mla", "window softcap")
    import flash_attn_interface as library

    if w.layout == "dense":
        return partial(library.flash_attn_func, causal=w.causal, window_size=w.window_size, softcap=w.softcap)
    if w.layout == "packed":
        lengths = p.cu_q, p.cu_k, p.max_q, p.max_k
        return lambda q, k, v: library.flash_attn_varlen_func(q, k, v, *lengths, causal=w.causal)
    if w.layout == "cache":
        return library.flash_attn_with_kvcache
    cu_q = None if p.uniform else p.cu_q
    dim = w.dim - LATENT if w.layout == "mla" else w.dim
    sizes = w.batch, p.max_q, p.table.shape[1] * w.page, w.heads, w.kv_heads, dim
    schedule = library.get_scheduler_metadata(
        *sizes, p.k_lens, headdim_v=w.dim_v, cu_seqlens_q=cu_q, page_size=w.page, causal=True
    )
    run = partial(
        library.flash_attn_with_kvcache,
        cache_seqlens=p.k_lens,
        page_table=p.table,
        cu_seqlens_q=cu_q,
        max_seqlen_q=p.max_q,
        causal=True,
        scheduler_metadata=schedule,
    )
    if w.layout == "mla":
        return lambda q, k, v: run(p.batched(q)[..., LATENT:], k[..., LATENT:], v, qv=p.batched(q)[..., :LATENT])
    return lambda q, k, v: run(p.batched(q) if p.uniform else q, k, v)


def fa4_alibi(heads: int) -> dict[str, Any]:
    from cutlass import Float32, cute

    step = -8.0 / heads

    @cute.jit
    def bias(score: Any, batch: Any, head: Any, q_idx: Any, kv_idx: Any, seqlen_info: Any, aux_tensors: Any) -> Any:
        slope = cute.math.exp2((head.to(Float32) + 1.0) * step, fastmath=True)
        return score + slope * (kv_idx - q_idx).to(Float32)

    @cute.jit
    def same(
        grad: Any, score: Any, batch: Any, head: Any, q_idx: Any, kv_idx: Any, seqlen_info: Any, aux_tensors: Any
    ) -> Any:
        return grad

    return {"score_mod": bias, "score_mod_bwd": same}


def fa4(p: Problem) -> Attend:
    w = p.w
    offers(w, "dense packed paged", "window softcap sinks alibi density")
    from flash_attn import cute as library
    from flash_attn.cute.block_sparsity import BlockSparseTensorsTorch

    options: dict[str, Any] = {"causal": w.causal, "softcap": w.softcap}
    if w.layout == "packed":
        options.update(cu_seqlens_q=p.cu_q, cu_seqlens_k=p.cu_k, max_seqlen_q=p.max_q, max_seqlen_k=p.max_k)
    if w.layout == "paged":
        options.update(cu_seqlens_q=p.cu_q, seqused_k=p.k_lens, max_seqlen_q=p.max_q, page_table=p.table)
    if w.window:
        options.update(window_size=w.window_size)
    if w.sinks:
        options.update(learnable_sink=p.sinks)
    if w.alibi:
        options.update(fa4_alibi(w.heads))
    if w.density:
        options.update(block_sparse_tensors=BlockSparseTensorsTorch(*p.block_lists(), block_size=(SPARSE_BLOCK,) * 2))
    run = library.flash_attn_func if w.layout == "dense" else library.flash_attn_varlen_func
    return lambda q, k, v: run(q, k, v, **options)[0]


def workspace() -> Tensor:
    return torch.zeros(256 << 20, dtype=torch.uint8, device=DEVICE)


def over_pages(w: Workload, run: Callable[[Tensor, tuple[Tensor, Tensor]], Any]) -> Attend:
    pages = -1, w.page, w.kv_heads, w.dim
    return lambda q, k, v: run(q.view(-1, w.heads, w.dim), (k.view(pages), v.view(pages)))


def flashinfer_wrapper(backend: str, p: Problem) -> Attend:
    w = p.w
    offers(w, "cache paged mla")
    import flashinfer

    page_starts, pages, last = p.page_lists()
    causal = p.max_q > 1
    wrapper: Any
    if w.layout == "mla":
        wrapper = flashinfer.mla.BatchMLAPagedAttentionWrapper(workspace(), backend=backend)
        sizes = w.heads, LATENT, w.dim - LATENT, w.page
        wrapper.plan(p.cu_q, page_starts, pages, p.k_lens, *sizes, causal, w.dim**-0.5, DTYPE, DTYPE)
        return lambda q, k, v: wrapper.run(q[..., :LATENT], q[..., LATENT:], v[:, :, 0], k[:, :, 0, LATENT:])
    sizes = w.heads, w.kv_heads, w.dim, w.page
    if p.max_q == 1 and backend == "fa2":
        wrapper = flashinfer.BatchDecodeWithPagedKVCacheWrapper(workspace(), use_tensor_cores=True, backend=backend)
        wrapper.plan(page_starts, pages, last, *sizes, q_data_type=DTYPE)
    else:
        wrapper = flashinfer.BatchPrefillWithPagedKVCacheWrapper(workspace(), backend=backend)
        wrapper.plan(p.cu_q, page_starts, pages, last, *sizes, causal=True, q_data_type=DTYPE)
    return over_pages(w, wrapper.run)


def flashinfer_persistent(p: Problem) -> Attend:
    w = p.w
    offers(w, "paged")
    import flashinfer

    page_starts, pages, _ = p.page_lists()
    wrapper = flashinfer.BatchAttention()
    wrapper.plan(p.cu_q, page_starts, pages, p.k_lens, w.heads, w.kv_heads, w.dim, w.dim, w.page, causal=True)
    return over_pages(w, lambda q, cache: wrapper.run(q, cache)[0])


def flashinfer_xqa(p: Problem) -> Attend:
    w = p.w
    offers(w, "cache paged")
    if p.max_q > 1 or w.heads // w.kv_heads not in (4, 8):  # each size of group is another build
        raise NotOffered
    from flashinfer.decode import xqa_batch_decode_with_kv_cache as run

    scratch = workspace()
    return over_pages(w, lambda q, cache: run(q, cache, scratch, p.table, p.k_lens, p.max_k, w.dim**-0.5))


def flashmla(p: Problem) -> Attend:
    offers(p.w, "mla")
    import flash_mla

    schedule = flash_mla.get_mla_metadata()
    run = flash_mla.flash_mla_with_kvcache
    return lambda q, k, v: run(p.batched(q), k, p.table, p.k_lens, LATENT, *schedule, causal=True)[0]


def two_calls(for_chunk: Callable[[Problem], Any], for_decodes: Callable[[Problem], Any], p: Problem) -> Attend:
    """A mixed batch as an engine may run it: the chunk in one call, and the decodes in another."""
    if p.w.layout != "paged" or p.uniform:
        raise NotOffered
    first, rest, chunk = for_chunk(p.part(slice(1))), for_decodes(p.part(slice(1, None))), p.w.q_lens[0]
    return lambda q, k, v: (first(q[:chunk], k, v), rest(q[chunk:], k, v))


# Those whose names start with "kerf" are not peers.
CONTENDERS: dict[str, Callable[[Problem], Attend]] = {
    "kerf": kerf,
    "kerf-baseline": kerf_baseline,
    "kerf-two-calls": partial(two_calls, kerf, kerf),
    "cudnn": partial(sdpa, "CUDNN_ATTENTION"),
    "fa2": partial(sdpa, "FLASH_ATTENTION"),
    "fa4": fa4,
    "flex": flex,
    "fa3": fa3,
    "flashinfer-fa2": partial(flashinfer_wrapper, "fa2"),
    "flashinfer-fa3": partial(flashinfer_wrapper, "fa3"),
    "flashinfer-persistent": flashinfer_persistent,
    "flashinfer-xqa": flashinfer_xqa,
    "flashinfer-two-calls": partial(two_calls, partial(flashinfer_wrapper, "fa3"), partial(flashinfer_wrapper, "fa2")),
    "flashmla": flashmla,
}
