"""From the many forms that FlashAttention's releases take an argument in, to the one that the library does."""

from typing import TypeAlias, cast

import torch
from torch import Tensor
from torch.nn.functional import pad

from . import _device
from ._describe import BY_SEQUENCE, Options, Tensors
from ._watching import is_watched

Window: TypeAlias = tuple[int | None, int | None]

LATENT_SIZES = (512, 64)

# Small arrays that the library reads without strides.
CONTIGUOUS = (
    "cu_seqlens_q",
    "cu_seqlens_k",
    "cu_seqlens_k_new",
    *BY_SEQUENCE,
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


def integer(value: int | Tensor | None, default: int) -> int:
    return default if value is None else cast(int, value.item()) if isinstance(value, Tensor) else value


def window_sides(window: Window) -> tuple[int, int]:
    left, right = window
    if type(left) is int and type(right) is int:
        return left, right
    return integer(left, -1), integer(right, -1)


def autocast(tensor: Tensor) -> Tensor:
    if tensor.dtype is torch.float32 and torch.is_autocast_enabled(_device.TYPE):
        return tensor.to(torch.get_autocast_dtype(_device.TYPE))
    return tensor


def operand(name: str, tensor: Tensor) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
    if tensor.dtype is torch.float32:
        tensor = autocast(tensor)
    return tensor if tensor.is_contiguous() or tensor.stride(-1) == 1 else tensor.contiguous()


def head_multiple(k: Tensor) -> int:
    return 16 if k.dtype is torch.float8_e4m3fn else 8


def has_odd_heads(k: Tensor, v: Tensor) -> bool:
    multiple = head_multiple(k)
    return k.shape[-1] % multiple != 0 or v.shape[-1] % multiple != 0


def with_padded_heads(tensors: Tensors, options: Options) -> tuple[Tensors, Options]:
    """Copies, with zeros up to head sizes that the library takes."""
    dim, dim_v, multiple = tensors["k"].shape[-1], tensors["v"].shape[-1], head_multiple(tensors["k"])
    if "rotary_cos" in tensors and 2 * tensors["rotary_cos"].shape[-1] > dim:
        raise ValueError(f"rotary_cos must have at most {dim // 2} columns, half the head size")
    if options.scale is None:
        options = options._replace(scale=max(1, dim + dim_v if "qv" in tensors else dim) ** -0.5)
    sizes = {"q": dim, "k": dim, "k_new": dim, "qv": dim_v, "v": dim_v, "v_new": dim_v}
    padded = {name: pad(tensors[name], (0, -size % multiple)) for name, size in sizes.items() if name in tensors}
    return {**tensors, **padded}, options


def is_split_latent(tensors: Tensors) -> bool:
    """Whether this is MLA as FlashAttention-3 takes it, with v and k as the two ends of one cache's rows."""
    k, v = tensors["k"], tensors["v"]
    if "qv" not in tensors or "k_new" in tensors or is_watched(tensors.values()):
        return False
    if (v.shape[-1], k.shape[-1]) != LATENT_SIZES or (k.shape[:-1], k.stride(), k.dtype) != (
        v.shape[:-1],
        v.stride(),
        v.dtype,
    ):
        return False
    q, qv = tensors["q"], tensors["qv"]
    if (*q.shape, qv.dtype) != (*qv.shape[:-1], k.shape[-1], q.dtype):
        return False
    same_storage = k.untyped_storage().data_ptr() == v.untyped_storage().data_ptr()
    return same_storage and k.storage_offset() == v.storage_offset() + v.shape[-1]


def joined_latent(tensors: Tensors) -> Tensors:
    """The same scores from one product, which a faster kernel takes."""
    v, others = tensors["v"], {name: tensor for name, tensor in tensors.items() if name != "qv"}
    k = v.as_strided((*v.shape[:-1], sum(LATENT_SIZES)), v.stride())
    return {**others, "q": torch.cat([tensors["qv"], tensors["q"]], -1), "k": k}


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
