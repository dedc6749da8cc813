"""kerf/attention.h for ctypes."""

import ctypes
import enum
import functools
import os
from ctypes import c_char_p, c_double, c_float, c_int, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

MAX_EXTRAS, MAX_DIMS = 12, 5


class Feature(enum.IntFlag):
    CAUSAL = 1 << 0
    VARLEN_Q = 1 << 1
    VARLEN_K = 1 << 2
    ALIBI = 1 << 3
    SINKS = 1 << 4
    CACHE = 1 << 5
    APPEND = 1 << 6
    BLOCK_INDICES = 1 << 7
    BLOCK_MASK = 1 << 8
    BACKWARD = 1 << 9
    DETERMINISTIC = 1 << 10
    ROTARY_INTERLEAVED = 1 << 11
    CLEAR_UNUSED_ROWS = 1 << 13
    BATCH_INVARIANT = 1 << 14
    SEQUSED = 1 << 15
    QV = 1 << 16
    PADDED_PAGES = 1 << 17
    VARLEN_NEW = 1 << 18


def fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Extra(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("element", c_int), *fields(c_int32, "dims differentiable"))


class Functions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *fields(c_char_p, "score mask"),
        ("extras", ctypes.POINTER(Extra)),
        ("extra_count", c_int32),
    )


class ExtraValue(ctypes.Structure):
    _fields_ = (*fields(c_void_p, "data gradient"), *fields(c_int64 * MAX_DIMS, "sizes strides"), ("number", c_double))


class Problem(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("features", c_uint64),
        *fields(c_int, "dtype kv_dtype out_dtype qkv_layout"),
        *fields(c_int32, "max_batch max_seq_q max_seq_k max_total_q max_total_k"),
        *fields(c_int32, "heads kv_heads head_dim head_dim_v window_left window_right chunk page_size"),
        *fields(c_int32, "sparse_block_k sparse_block_q rotary_dim device"),
        *fields(c_float, "scale softcap dropout"),
        *fields(c_void_p, "tuning functions"),
    )


class Strided(ctypes.Structure):
    _fields_ = (("data", c_void_p), *fields(c_int64, "batch_stride row_stride head_stride"))


class HeadValues(ctypes.Structure):
    _fields_ = (("data", c_void_p), *fields(c_int64, "batch_stride head_stride"))


class Args(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *fields(c_int32, "batch seq_q seq_k total_q total_k cache_slots"),
        *fields(Strided, "q k v out"),
        *fields(c_void_p, "lse cu_seqlens_q cu_seqlens_k"),
        ("alibi_slopes", HeadValues),
        ("sinks", c_void_p),
        *fields(HeadValues, "q_descale k_descale v_descale"),
        *fields(c_void_p, "cache_seqlens cache_batch_index block_table"),
        ("block_table_stride", c_int64),
        *fields(Strided, "k_new v_new"),
        *fields(c_void_p, "rotary_cos rotary_sin"),
        *fields(c_int32, "seq_new rotary_rows"),
        *fields(c_void_p, "block_indices block_mask"),
        ("max_selected", c_int64),
        *fields(c_uint64, "dropout_seed dropout_offset"),
        ("dropout_state", c_void_p),
        *fields(Strided, "dout dq dk dv"),
        *fields(c_void_p, "dsinks cache_leftpad"),
        *fields(c_int32, "block_mask_batch block_mask_heads"),
        *fields(c_void_p, "dlse seqused_q seqused_k"),
        ("qv", Strided),
        *fields(c_void_p, "cu_seqlens_k_new rotary_seqlens"),
        ("total_new", c_int64),
        ("extras", c_void_p),
    )


class MergeArgs(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("dtype", c_int),
        *fields(c_int32, "device batch seq_q heads head_dim_v parts"),
        ("part_out", ctypes.POINTER(Strided)),
        ("part_lse", ctypes.POINTER(c_void_p)),
        ("out", Strided),
        ("lse", c_void_p),
    )


def load(name: str) -> ctypes.CDLL:
    """Opens one of Kerf's libraries, from $KERF_LIBRARY_DIR, this package or its wheel, its checkout or the system."""
    file_name = f"lib{name}.so"
    package = Path(__file__).resolve().parent
    if chosen := os.environ.get("KERF_LIBRARY_DIR"):
        return ctypes.CDLL(str(Path(chosen) / file_name))
    for folder in (package, package.parent / "kerf" / "lib", package.parent.parent.parent / "build" / "lib"):
        if (folder / file_name).exists():
            return ctypes.CDLL(str(folder / file_name))
    try:
        return ctypes.CDLL(file_name)
    except OSError as error:
        raise OSError(f"{error}; run ./dev build in Kerf's checkout, or set KERF_LIBRARY_DIR") from None


@functools.cache
def library() -> ctypes.CDLL:
    lib = load("kerf_attention")
    lib.kerf_last_error.restype = lib.kerf_attn_version.restype = c_char_p
    lib.kerf_attn_stride_features.restype = c_uint64
    lib.kerf_attn_plan_destroy.restype = None
    lib.kerf_attn_run.argtypes = (c_void_p, c_void_p, c_void_p, c_size_t, c_void_p)
    return lib


def check(status: int) -> None:
    if status:
        kind = {1: ValueError, 2: NotImplementedError}.get(status, RuntimeError)
        raise kind(library().kerf_last_error().decode(errors="replace"))


class Plan:
    def __init__(self, problem_bytes: bytes, tuning: str) -> None:
        self.handle = c_void_p()
        self.destroy = library().kerf_attn_plan_destroy
        self.problem = Problem.from_buffer_copy(problem_bytes)
        self.tuning = ctypes.create_string_buffer(tuning.encode())
        self.problem.tuning = ctypes.addressof(self.tuning) if tuning else None
        check(library().kerf_attn_plan_create(ctypes.byref(self.problem), ctypes.byref(self.handle)))
        size = c_size_t()
        check(library().kerf_attn_workspace_size(self.handle, ctypes.byref(size)))
        self.workspace_bytes = size.value

    def __del__(self) -> None:
        if self.handle:
            self.destroy(self.handle)
