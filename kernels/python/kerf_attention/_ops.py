"""The operators, through which a call goes when something in PyTorch wants to see it."""

import atexit
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import register_flop_formula

from ._call import attend, differentiated, new_results
from ._describe import Options, Tensors
from ._flops import count_flops
from ._leaving import wait_for_autograd

atexit.register(wait_for_autograd)

Flat = tuple[str, list[Tensor], float | None, float, float, list[int]]


def flatten(tensors: Tensors, options: Options) -> Flat:
    """Puts a call into the types that an operator's schema can hold."""
    integers = [options.window_left, options.window_right, options.chunk, options.splits]
    integers += [options.max_seq_q, options.max_seq_k, options.block_q, options.block_k]
    flags = (options.causal, options.deterministic, options.cache, options.rotary_interleaved, options.heads_first)
    integers += [1 if flag else 0 for flag in flags]
    names = " ".join(list(tensors)) + ("$" + options.functions if options.functions else "")
    return names, list(tensors.values()), options.scale, options.softcap, options.dropout, integers


def unflatten(flat: Flat) -> tuple[Tensors, Options]:
    names, values, scale, softcap, dropout, integers = flat
    left, right, chunk, splits, max_seq_q, max_seq_k, block_q, block_k = integers[:8]
    causal, deterministic, cache, interleaved = map(bool, integers[8:12])
    names, _, functions = names.partition("$")
    options = Options(scale, causal, left, right, softcap, chunk, dropout, deterministic, cache, interleaved)
    options = options._replace(
        splits=splits, max_seq_q=max_seq_q, max_seq_k=max_seq_k, block_q=block_q, block_k=block_k
    )
    options = options._replace(heads_first=any(integers[12:]), functions=functions)
    return dict(zip(names.split(), values, strict=True)), options


FLAT_SCHEMA = "str names, Tensor[] tensors, float? scale, float softcap, float dropout, SymInt[] integers"


@torch.library.custom_op("kerf::attend", mutates_args=(), schema=f"({FLAT_SCHEMA}) -> Tensor[]")
def attend_op(*flat: Any) -> list[Tensor]:
    return attend(*unflatten(flat), with_lse=True)


@attend_op.register_fake
def attend_fake(*flat: Any) -> list[Tensor]:
    return list(new_results(*unflatten(flat), with_lse=True).values())


@torch.library.custom_op(
    "kerf::append_and_attend",
    mutates_args=("k", "v"),
    schema=f"(Tensor(a!) k, Tensor(b!) v, {FLAT_SCHEMA}) -> (Tensor, Tensor)",
)
def append_op(k: Tensor, v: Tensor, *flat: Any) -> tuple[Tensor, Tensor]:
    tensors, options = unflatten(flat)
    out, lse = attend({**tensors, "k": k, "v": v}, options, with_lse=True)
    return out, lse


@append_op.register_fake
def append_fake(k: Tensor, v: Tensor, *flat: Any) -> tuple[Tensor, Tensor]:
    tensors, options = unflatten(flat)
    out, lse = new_results({**tensors, "k": k, "v": v}, options, with_lse=True).values()
    return out, lse


@register_flop_formula(torch.ops.kerf.attend, get_raw=True)
def attend_flops(*flat: Any, **_: Any) -> int:
    return count_flops(*unflatten(flat))


@register_flop_formula(torch.ops.kerf.append_and_attend, get_raw=True)
def append_flops(k: Tensor, v: Tensor, *flat: Any, **_: Any) -> int:
    tensors, options = unflatten(flat)
    return count_flops({**tensors, "k": k, "v": v}, options)


def attend_watched(tensors: Tensors, options: Options) -> list[Tensor]:
    """Without gradients."""
    with torch.no_grad():
        if "k_new" not in tensors:
            return list(attend_op(*flatten(tensors, options)))
        others = {name: tensor for name, tensor in tensors.items() if name not in ("k", "v")}
        return list(append_op(tensors["k"], tensors["v"], *flatten(others, options)))


def backward_tensors(
    names: Sequence[str], saved: Sequence[Tensor], dout: Tensor | None, dlse: Tensor | None
) -> Tensors:
    if torch.is_grad_enabled() and any(given is not None and given.requires_grad for given in (dout, dlse)):
        raise NotImplementedError("attention's gradients cannot be differentiated again")
    tensors = dict(zip((*names, "out", "lse"), saved, strict=True))
    if dout is None:
        dout = torch.zeros_like(tensors["out"])
    elif not (dout.is_contiguous() or dout.transpose(-3, -2).is_contiguous()):
        dout = dout.contiguous()
    tensors["dout"] = dout
    if dlse is not None:
        tensors["dlse"] = dlse.contiguous()
    return tensors


def gradient_places(names: tuple[str, ...]) -> list[int]:
    """Of each tensor's gradient among a backward call's results, or -1."""
    order = differentiated(names)
    return [order.index(name) if name in order else -1 for name in names]


def save_operator_call(ctx: Any, inputs: Flat, output: list[Tensor]) -> None:
    tensors, ctx.options = unflatten(inputs)
    ctx.names = tuple(tensors)
    ctx.save_for_backward(*tensors.values(), *output)
    ctx.set_materialize_grads(False)


def operator_gradients(ctx: Any, incoming: list[Tensor | None]) -> tuple[Any, ...]:
    results = (*attend_watched(backward_tensors(ctx.names, ctx.saved_tensors, *incoming), ctx.options), None)
    return None, [results[place] for place in gradient_places(ctx.names)], None, None, None, None


attend_op.register_autograd(operator_gradients, setup_context=save_operator_call)
