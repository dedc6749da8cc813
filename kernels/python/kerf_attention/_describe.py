"""Checks a call's tensors, and describes them in the C library's structs.

Tensors go by the names of their fields in kerf_attn_args. The library cannot see shapes, so whatever could make
a kernel leave a tensor has to be refused here.
"""

import ctypes
from typing import NamedTuple

import torch
from torch import Tensor

from . import _device
from ._functions import Extras
from ._library import Args, Feature, Problem

DTYPES = {torch.float16: 1, torch.bfloat16: 2, torch.float8_e4m3fn: 3}
# As the public functions call them.
USER_NAMES = {"k_new": "the new k", "v_new": "the new v", "cache_batch_index": "cache_batch_idx"}
FEATURES = {
    "cu_seqlens_q": Feature.VARLEN_Q | Feature.CLEAR_UNUSED_ROWS,
    "cu_seqlens_k": Feature.VARLEN_K,
    "alibi_slopes": Feature.ALIBI,
    "sinks": Feature.SINKS,
    "k_new": Feature.APPEND,
    "cu_seqlens_k_new": Feature.VARLEN_NEW,
    "seqused_q": Feature.SEQUSED,
    "seqused_k": Feature.SEQUSED,
    "qv": Feature.QV,
    "block_indices": Feature.BLOCK_INDICES,
    "block_mask": Feature.BLOCK_MASK,
    "dout": Feature.BACKWARD,
}
STRIDED = ("q", "k", "v", "qv", "out", "k_new", "v_new", "dout", "dq", "dk", "dv")
BY_SEQUENCE = ("cache_seqlens", "cache_batch_index", "cache_leftpad", "seqused_q", "seqused_k", "rotary_seqlens")
ANY = -1

Tensors = dict[str, Tensor]


class Options(NamedTuple):
    scale: float | None = None
    causal: bool = False
    window_left: int = -1
    window_right: int = -1
    softcap: float = 0.0
    chunk: int = 0
    dropout: float = 0.0
    deterministic: bool = False
    cache: bool = False
    rotary_interleaved: bool = False
    splits: int = 0
    max_seq_q: int = 0
    max_seq_k: int = 0
    block_q: int = 0
    block_k: int = 0
    heads_first: bool = False  # operands and results are (batch, heads, seqlen, dim)
    functions: str = ""  # see _functions.py


def out_dtype(q: Tensor) -> torch.dtype:
    return torch.bfloat16 if q.dtype == torch.float8_e4m3fn else q.dtype


def blocks_in(length: int, block: int) -> int:
    return (length + block - 1) // block


def planned_size(size: int) -> int:
    """Rounds up to four significant bits, so that sizes that vary from call to call share a few plans."""
    step = 1 << max(0, size.bit_length() - 4)
    return max(1, blocks_in(size, step) * step)


def int32(name: str, value: int, low: int) -> int:
    if not hasattr(value, "__index__") or not low <= value < 2**31:
        raise ValueError(f"{name} must be an integer from {low} to 2**31 - 1, not {value!r}")
    return int(value)


def longest(name: str, hint: int, packed: Tensor) -> int:
    """The library follows cu_seqlens past any maximum but 0."""
    return max(1, min(int32(name, hint, 0), len(packed)))


def check_operands(tensors: Tensors) -> None:
    q, k = tensors["q"], tensors["k"]
    if q.device.type != _device.TYPE:
        raise ValueError(f"q must be on a CUDA device, not on {q.device}")
    for name, tensor in tensors.items():
        if tensor.device != q.device:
            raise ValueError(f"{USER_NAMES.get(name, name)} is on {tensor.device}, but q is on {q.device}")
    for name, packed in (("q", "cu_seqlens_q"), ("k", "cu_seqlens_k"), ("v", "cu_seqlens_k")):
        tensor = tensors[name]
        if tensor.dtype not in DTYPES:
            raise TypeError(f"{name} must be float16, bfloat16 or float8_e4m3fn, not {tensor.dtype}")
        if tensor.dim() != (3 if packed in tensors else 4):
            layout = "(total, heads, dim)" if packed in tensors else "(batch, seqlen, heads, dim)"
            raise ValueError(f"{name} must be {layout}, not {tuple(tensor.shape)}")
    if k.dtype not in (q.dtype, torch.float8_e4m3fn):
        raise TypeError(f"k must be {q.dtype} like q, not {k.dtype}")
    if k.shape[-2] == 0 or q.shape[-2] % k.shape[-2]:
        raise ValueError(f"the {k.shape[-2]} heads of k must divide the {q.shape[-2]} heads of q")


class Description:
    """Of tensors that have passed check_operands()."""

    def __init__(self, tensors: Tensors, options: Options) -> None:
        self.tensors, self.options = tensors, options
        self.problem, self.args = Problem(ctypes.sizeof(Problem)), Args(ctypes.sizeof(Args))
        self.describe_operands()
        self.describe_options()
        self.describe_queries()
        self.describe_keys()
        self.describe_appending()
        self.describe_selection()
        self.describe_head_values()
        self.extras = Extras(tensors, options.functions) if options.functions else None
        if self.extras:
            self.problem.functions = ctypes.addressof(self.extras.functions)
        for name, tensor in tensors.items():
            self.problem.features |= FEATURES.get(name, 0)
            if name in STRIDED:
                self.describe_strides(name, tensor)

    def arguments(self) -> bytes:
        """The struct, and after it the values of any extras."""
        return bytes(self.args) + (self.extras.values if self.extras else b"")

    def address_offset(self, name: str) -> int:
        if self.extras and name in self.extras.offsets:
            return ctypes.sizeof(Args) + self.extras.offsets[name]
        return int(getattr(Args, name).offset)

    def expect(self, name: str, dtype: torch.dtype, *shape: int, contiguous: bool = False) -> Tensor:
        tensor, label = self.tensors[name], USER_NAMES.get(name, name)
        if tensor.dtype != dtype:
            raise TypeError(f"{label} must be {dtype}, not {tensor.dtype}")
        if tensor.dim() != len(shape) or any(
            want not in (ANY, have) for want, have in zip(shape, tensor.shape, strict=True)
        ):
            wanted = ", ".join("any" if size == ANY else str(size) for size in shape)
            raise ValueError(f"{label} must have shape ({wanted}), not {tuple(tensor.shape)}")
        if contiguous and not tensor.is_contiguous():
            raise ValueError(f"{label} must be contiguous")
        return tensor

    def expect_integers(self, name: str, *shape: int) -> Tensor:
        return self.expect(name, torch.int32, *shape, contiguous=True)

    def describe_strides(self, name: str, tensor: Tensor) -> None:
        if tensor.stride(-1) != 1 and tensor.numel():
            raise ValueError(f"the last dimension of {USER_NAMES.get(name, name)} must be contiguous")
        # PyTorch leaves the stride of a dimension of size 1 arbitrary, which must not cost the fast kernels.
        strides, extent = [0, 0, 0], tensor.shape[-1]
        for axis in range(-2, -tensor.dim() - 1, -1):
            strides[axis + 1] = tensor.stride(axis) if tensor.shape[axis] > 1 and tensor.numel() else extent
            extent = max(extent, strides[axis + 1] * tensor.shape[axis])
        field = getattr(self.args, name)
        field.data = tensor.data_ptr()
        field.batch_stride, field.row_stride, field.head_stride = strides

    def describe_operands(self) -> None:
        problem, q, k = self.problem, self.tensors["q"], self.tensors["k"]
        self.expect("k", k.dtype, *k.shape[:-1], q.shape[-1])
        v = self.expect("v", k.dtype, *k.shape[:-1], ANY)
        problem.dtype, problem.kv_dtype = DTYPES[q.dtype], DTYPES[k.dtype]
        problem.heads, problem.head_dim = q.shape[-2:]
        problem.kv_heads, problem.head_dim_v = v.shape[-2:]
        problem.device = q.get_device()
        for name in ("qv", "dout"):
            if name in self.tensors:
                self.expect(name, q.dtype, *q.shape[:-1], v.shape[-1])

    def describe_options(self) -> None:
        problem, options = self.problem, self.options
        # To the library a scale of 0 means the default.
        problem.scale = 0 if options.scale is None else options.scale or 1e-30
        problem.softcap, problem.dropout = options.softcap, options.dropout
        problem.window_left = int32("window_size[0]", max(options.window_left, -1), -1)
        problem.window_right = int32("window_size[1]", max(options.window_right, -1), -1)
        problem.chunk = int32("attention_chunk", options.chunk, 0)
        problem.features |= Feature.CAUSAL if options.causal else 0
        problem.features |= Feature.BATCH_INVARIANT if options.splits == 1 and "dout" not in self.tensors else 0
        problem.features |= Feature.CACHE if options.cache else 0
        problem.features |= Feature.DETERMINISTIC if options.deterministic and "dout" in self.tensors else 0

    def describe_queries(self) -> None:
        problem, args, q = self.problem, self.args, self.tensors["q"]
        if "cu_seqlens_q" in self.tensors:
            args.batch = max(0, len(self.expect_integers("cu_seqlens_q", ANY)) - 1)
            args.seq_q, args.total_q = longest("max_seqlen_q", self.options.max_seq_q, q), len(q)
            problem.max_total_q = planned_size(args.total_q)
        else:
            args.batch, args.seq_q = q.shape[:2]
        problem.max_batch, problem.max_seq_q = planned_size(args.batch), planned_size(args.seq_q)

    def describe_keys(self) -> None:
        problem, args, k = self.problem, self.args, self.tensors["k"]
        if "cu_seqlens_k" in self.tensors:
            self.expect_integers("cu_seqlens_k", args.batch + 1)
            args.seq_k, args.total_k = longest("max_seqlen_k", self.options.max_seq_k, k), len(k)
            problem.max_total_k = planned_size(args.total_k)
        elif "block_table" in self.tensors:
            table = self.expect("block_table", torch.int32, args.batch, ANY)
            if table.stride(1) != 1 and table.shape[1] > 1:
                raise ValueError("the last dimension of block_table must be contiguous")
            args.cache_slots, problem.page_size = k.shape[:2]
            args.seq_k, args.block_table_stride = table.shape[1] * problem.page_size, table.stride(0)
            if table.stride(0) == 0 and args.batch > 1:
                raise ValueError("block_table must not be an expanded view")
            problem.features |= Feature.PADDED_PAGES if "cache_leftpad" in self.tensors else 0
        else:
            args.seq_k = k.shape[1]
            if self.options.cache:
                args.cache_slots = len(k)
            enough = len(k) >= args.batch if self.options.cache else len(k) == args.batch
            if not enough and "cache_batch_index" not in self.tensors:
                raise ValueError(f"k has a batch of {len(k)}, but q has {args.batch}")
        problem.max_seq_k = planned_size(args.seq_k)
        for name in BY_SEQUENCE:
            if name in self.tensors:
                self.expect_integers(name, args.batch)

    def describe_appending(self) -> None:
        problem, args, dtype = self.problem, self.args, self.tensors["q"].dtype
        if "cu_seqlens_k_new" in self.tensors:
            self.expect_integers("cu_seqlens_k_new", args.batch + 1)
            args.total_new = len(self.expect("k_new", dtype, ANY, problem.kv_heads, problem.head_dim))
            self.expect("v_new", dtype, args.total_new, problem.kv_heads, problem.head_dim_v)
        elif "k_new" in self.tensors:
            args.seq_new = self.expect("k_new", dtype, args.batch, ANY, problem.kv_heads, problem.head_dim).shape[1]
            self.expect("v_new", dtype, args.batch, args.seq_new, problem.kv_heads, problem.head_dim_v)
        if "rotary_cos" in self.tensors:
            cos = self.expect("rotary_cos", dtype, ANY, ANY, contiguous=True)
            self.expect("rotary_sin", dtype, *cos.shape, contiguous=True)
            args.rotary_rows, problem.rotary_dim = len(cos), 2 * cos.shape[1]
            problem.features |= Feature.ROTARY_INTERLEAVED if self.options.rotary_interleaved else 0

    def describe_selection(self) -> None:
        problem, args = self.problem, self.args
        if "block_indices" in self.tensors:
            problem.sparse_block_k = int32("block_size", self.options.block_k, 1)
            args.max_selected = self.expect_integers("block_indices", args.batch, problem.kv_heads, ANY).shape[2]
        if "block_mask" in self.tensors:
            problem.sparse_block_k = int32("block_size", self.options.block_k, 1)
            problem.sparse_block_q = int32("block_size", self.options.block_q, 0)
            lines = [problem.kv_heads]
            if problem.sparse_block_q:
                lines = [problem.heads, blocks_in(args.seq_q, problem.sparse_block_q)]
            columns = blocks_in(args.seq_k, problem.sparse_block_k)
            given = (*self.tensors["block_mask"].shape, ANY, ANY)
            args.block_mask_batch = 1 if given[0] == 1 else args.batch
            args.block_mask_heads = lines[0] = 1 if given[1] == 1 else lines[0]
            dtype = torch.uint8 if self.tensors["block_mask"].dtype is torch.uint8 else torch.bool
            self.expect("block_mask", dtype, args.block_mask_batch, *lines, columns, contiguous=True)

    def describe_head_values(self) -> None:
        problem = self.problem
        if "sinks" in self.tensors:
            self.expect("sinks", torch.float32, problem.heads, contiguous=True)
        for name in ("alibi_slopes", "q_descale", "k_descale", "v_descale"):
            if name in self.tensors:
                shape = (self.args.batch, problem.heads if name == "alibi_slopes" else problem.kv_heads)
                values = self.expect(name, torch.float32, *shape[2 - min(2, self.tensors[name].dim()) :])
                field = getattr(self.args, name)
                field.batch_stride, field.head_stride = values.expand(shape).stride()
