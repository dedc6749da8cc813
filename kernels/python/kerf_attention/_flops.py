"""What FlopCounterMode counts for a call."""

from ._describe import Options, Tensors


def count_flops(tensors: Tensors, options: Options) -> int:
    """From the shapes alone and without regard to masks, as for PyTorch's own attention."""
    q, k, v = tensors["q"], tensors["k"], tensors["v"]
    if "cu_seqlens_k" in tensors:
        keys = options.max_seq_k
    else:
        keys = k.shape[2 if options.heads_first else 1] * (
            tensors["block_table"].shape[1] if "block_table" in tensors else 1
        )
    dim, dim_v = q.shape[-1], v.shape[-1]
    depth = 3 * dim + 2 * dim_v if "dout" in tensors else dim + dim_v
    return 2 * q.shape[:-1].numel() * keys * depth
