"""From a case, in the terms of kerf/attention.h, to the arguments of a function like FlashAttention's."""

from typing import Any

import torch
from torch import Tensor

from .target import Function, NotOffered, Target
from .wire import Message

# A case with any other word is skipped, since leaving the word out would fail a function that is right.
KNOWN_WORDS = set(
    """name dtype kv_dtype batch heads kv_heads dim dim_v seq seq_q seq_k lens lens_q lens_k layout causal left right
    chunk alibi sinks scale softcap cache page slots leftpad append rotary rotary_interleaved no_lens sparse block_k
    block_q keep untidy backward deterministic no_lse headroom repeat q_gain k_ramp v_mean seed tuning""".split()
)
POSITIONAL_WORDS = {"causal", "left", "right", "chunk", "alibi"}
# By field of kerf_attn_args: the keyword's names, of which the first is FlashAttention-2's or else Kerf's.
TENSOR_KEYWORDS = {
    "alibi_slopes": ("alibi_slopes",),
    "sinks": ("sinks", "s_aux", "learnable_sink"),
    "q_descale": ("q_descale",),
    "k_descale": ("k_descale",),
    "v_descale": ("v_descale",),
    "block_mask": ("block_mask",),
    "block_table": ("block_table", "page_table"),
    "cache_batch_index": ("cache_batch_idx",),
    "cache_leftpad": ("cache_leftpad",),
    "k_new": ("k",),
    "v_new": ("v",),
    "rotary_cos": ("rotary_cos",),
    "rotary_sin": ("rotary_sin",),
}


class Arguments:
    """`positional` is keyed by name too, for the test that is written from it."""

    def __init__(self, target: Target, case: Message, tensors: dict[str, Tensor]) -> None:
        self.case, self.tensors = case, tensors
        self.words = {word.partition("=")[0] for word in case["words"].split()}
        if unknown := sorted(self.words - KNOWN_WORDS):
            raise NotOffered(f"a case with {unknown[0]} cannot be checked through a Python function")
        form = self.choose_form(target)
        self.function: Function = target.function(form)
        self.positional: dict[str, Any] = {name: tensors[name] for name in "qkv"}
        self.keywords: dict[str, Any] = {}
        self.add_options()
        if form == "varlen":
            self.add_lengths()
        if form == "cache":
            self.add_cache()
        self.lse_keyword = self.choose_lse_keyword(form) if "lse" in tensors else None

    def choose_form(self, target: Target) -> str:
        tensors, words = self.tensors, self.words
        if "sparse" in words and ("block_q" not in words or self.case["cache"]):
            raise NotOffered("FlashAttention's functions take no selection of blocks that all queries share")
        if not self.case["cache"]:
            if ("cu_seqlens_q" in tensors) != ("cu_seqlens_k" in tensors):
                raise NotOffered("FlashAttention's functions pack both q and k, or neither")
            return "varlen" if "cu_seqlens_q" in tensors else "dense"
        takes_packed = "cache" in target.forms and "cu_seqlens_q" in target.forms["cache"].names
        if "cu_seqlens_q" in tensors and "page" in words and "append" not in words and not takes_packed:
            return "varlen"
        # A cache that is full and in order is just k and v. Its corner is always the bottom right one.
        is_plain = not words & {"lens", "lens_q", "lens_k", "page", "slots", "leftpad", "append"}
        same_corner = not (self.case["top_left"] and words & POSITIONAL_WORDS)
        return "dense" if is_plain and same_corner and "cache" not in target.forms else "cache"

    def add(self, value: Any, *names: str) -> None:
        self.keywords[self.function.spelling(*names)] = value

    def add_options(self) -> None:
        case, words = self.case, self.words
        if "scale" in words:
            self.add(case["scale"], "softmax_scale")
        if "causal" in words:
            self.add(True, "causal")
        if words & {"left", "right"}:
            is_open_none = self.function.defaults.get("window_size") == (None, None)
            sides = (None if is_open_none and case[side] < 0 else case[side] for side in ("left", "right"))
            self.add(tuple(sides), "window_size")
        if "chunk" in words:
            self.add(case["chunk"], "attention_chunk")
        if "softcap" in words:
            self.add(case["softcap"], "softcap")
        if "deterministic" in words:
            self.add(True, "deterministic")
        for field, names in TENSOR_KEYWORDS.items():
            if field in self.tensors:
                self.add(self.tensors[field], *names)
        if "sparse" in words:
            self.add((case["block_q"], case["block_k"]), "block_size")

    def add_lengths(self) -> None:
        starts = self.tensors.get("cu_seqlens_k")
        if starts is None:
            starts = torch.nn.functional.pad(self.tensors["cache_seqlens"].cumsum(0, dtype=torch.int32), (1, 0))
        lengths = {"cu_seqlens_q": self.tensors["cu_seqlens_q"], "cu_seqlens_k": starts}
        lengths |= {"max_seqlen_q": self.case["seq_q"], "max_seqlen_k": self.case["seq_k"]}
        # FlashAttention-4 has other arguments before them.
        (self.keywords if lengths.keys() <= set(self.function.names) else self.positional).update(lengths)

    def add_cache(self) -> None:
        self.positional = {"q": self.tensors["q"], "k_cache": self.tensors["k"], "v_cache": self.tensors["v"]}
        if "cache_seqlens" in self.tensors:
            self.add(self.tensors["cache_seqlens"], "cache_seqlens")
        elif "k_new" in self.tensors:
            self.add(self.case["seq_k"] - self.case["append"], "cache_seqlens")
        if "rotary" in self.words:
            self.add("rotary_interleaved" in self.words, "rotary_interleaved")
        if "cu_seqlens_q" in self.tensors:
            # This is FlashAttention-3's, and changes the shape of q.
            if "cu_seqlens_q" not in self.function.names:
                raise NotOffered(f"{self.function.name} has no keyword cu_seqlens_q")
            self.add(self.tensors["cu_seqlens_q"], "cu_seqlens_q")
            self.add(self.case["seq_q"], "max_seqlen_q")

    def choose_lse_keyword(self, form: str) -> str | None:
        usual = "return_softmax_lse" if form == "cache" else "return_attn_probs"
        try:
            return self.function.spelling(usual, "return_softmax_lse", "return_lse", "return_attn_probs")
        except NotOffered:
            return None
