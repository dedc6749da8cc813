"""PyTorch's scaled_dot_product_attention, on one back end. Windows and chunks go through attn_mask."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

KERF_CONVENTIONS = {
    "layout": "bhsd",
    "causal-corner": "top-left",
    "skip-errors": "No available kernel|No viable backend|No valid engine configs|No execution plans",
}


def make_mask(q: Tensor, k: Tensor, left: int, right: int, chunk: int) -> Tensor:
    row, key = torch.arange(q.shape[2], device=q.device)[:, None], torch.arange(k.shape[2], device=q.device)
    visible = ((left < 0) | (key >= row - left)) & ((right < 0) | (key <= row + right))
    return visible & (key // chunk == row // chunk) if chunk else visible


def on_backend(backend: SDPBackend) -> Callable[..., Tensor]:
    def attention(
        q: Tensor,
        k: Tensor,
        v: Tensor,
        softmax_scale: float | None = None,
        causal: bool = False,
        window_size: tuple[int, int] = (-1, -1),
        attention_chunk: int = 0,
    ) -> Tensor:
        mask = None
        if window_size != (-1, -1) or attention_chunk:
            mask = make_mask(q, k, window_size[0], 0 if causal else window_size[1], attention_chunk)
        is_causal, is_grouped = causal and mask is None, q.shape[1] != k.shape[1]
        # Each refusal comes with a dozen warnings.
        with warnings.catch_warnings(), sdpa_kernel(backend):
            warnings.simplefilter("ignore")
            return scaled_dot_product_attention(
                q, k, v, mask, is_causal=is_causal, scale=softmax_scale, enable_gqa=is_grouped
            )

    return attention


flash = on_backend(SDPBackend.FLASH_ATTENTION)
efficient = on_backend(SDPBackend.EFFICIENT_ATTENTION)
cudnn = on_backend(SDPBackend.CUDNN_ATTENTION)
math = on_backend(SDPBackend.MATH)
