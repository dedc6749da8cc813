"""Launching. Whatever depends only on shapes and options is worked out once, so that a warm call is short."""

import ctypes
import functools
from collections.abc import Collection, Iterable
from itertools import starmap

import torch
from torch import Tensor

from . import _device
from ._describe import STRIDED, Description, Options, Tensors, check_operands, out_dtype
from ._functions import LEARNED
from ._library import Args, Plan, check, library

MAX_CALLS = 4096
WORD = ctypes.sizeof(ctypes.c_uint64)
ARGS_BYTES, EXTRAS_SLOT = ctypes.sizeof(Args), Args.extras.offset // WORD

cached_plan = functools.lru_cache(maxsize=512)(Plan)
calls: dict[tuple[object, ...], "Call"] = {}
shortcuts: dict[object, "Shortcut"] = {}
forced_tuning = ""


@functools.cache
def differentiated(names: tuple[str, ...]) -> list[str]:
    """Of a call's tensors, in the order of their gradients."""
    learned = [name for name in names if name.startswith(LEARNED)]
    return [name for name in ("q", "k", "v", "sinks", *learned) if name in names]


def result_shapes(tensors: Tensors, with_lse: bool) -> dict[str, tuple[tuple[int, ...], torch.dtype]]:
    q = tensors["q"]
    if "dout" in tensors:
        return {
            "d" + name: (tuple(tensors[name].shape), tensors[name].dtype if name in STRIDED else torch.float32)
            for name in differentiated(tuple(tensors))
        }
    shapes = {"out": ((*q.shape[:-1], tensors["v"].shape[-1]), out_dtype(q))}
    if with_lse:
        shapes["lse"] = ((*q.shape[:-3], q.shape[-2], q.shape[-3]), torch.float32)
    return shapes


def transposed(tensors: Tensors) -> Tensors:
    """From (batch, heads, seqlen, dim) to the library's order, or back."""
    return {name: tensor.transpose(1, 2) if name in STRIDED else tensor for name, tensor in tensors.items()}


def new_results(tensors: Tensors, options: Options, with_lse: bool) -> Tensors:
    q, results = tensors["q"], {}
    for name, (shape, dtype) in result_shapes(
        transposed(tensors) if options.heads_first else tensors, with_lse
    ).items():
        if options.heads_first and name in STRIDED:
            batch, rows, heads, dim = shape
            inner = (rows * dim, dim) if q.stride(1) > q.stride(2) else (dim, heads * dim)  # as in q
            results[name] = q.new_empty_strided((batch, heads, rows, dim), (heads * rows * dim, *inner, 1), dtype=dtype)
        else:
            results[name] = q.new_empty(shape, dtype=dtype)
    return results


class Call:
    """A plan, and its arguments but for the addresses."""

    def __init__(self, tensors: Tensors, options: Options, with_lse: bool) -> None:
        check_operands(transposed(tensors) if options.heads_first else tensors)
        results = new_results(tensors, options, with_lse)
        everything = tensors | results
        description = Description(transposed(everything) if options.heads_first else everything, options)
        problem, args = description.problem, description.args
        stride_features = library().kerf_attn_stride_features(ctypes.byref(problem), ctypes.byref(args))
        problem.features |= stride_features
        self.aligned = not stride_features
        choices = (forced_tuning, f"splits={options.splits}" if options.splits > 1 and "dout" not in tensors else "")
        self.plan = cached_plan(bytes(problem), ",".join(filter(None, choices)))
        arguments = description.arguments()
        self.words = functools.partial((ctypes.c_uint64 * (len(arguments) // WORD)).from_buffer_copy, arguments)
        self.slots = [description.address_offset(name) // WORD for name in everything]
        self.has_extras = len(arguments) > ARGS_BYTES
        self.results = [(tuple(result.shape), result.stride(), result.dtype) for result in results.values()]
        self.index = problem.device
        self.run = library().kerf_attn_run

    def launch(self, tensors: Iterable[Tensor]) -> list[Tensor]:
        if self.index != _device.current():
            with torch.cuda.device(self.index):
                return self.launch(tensors)
        results = [*starmap(_device.empty_strided, self.results)]
        args = self.words()
        for slot, tensor in zip(self.slots, (*tensors, *results)):  # noqa: B905 (strict= costs time)
            args[slot] = tensor.data_ptr()
        if self.has_extras:
            args[EXTRAS_SLOT] = ctypes.addressof(args) + ARGS_BYTES
        size, stream = self.plan.workspace_bytes, _device.current_stream(self.index)
        workspace = _device.allocate(size, stream) if size else None
        status = self.run(self.plan.handle, args, workspace, size, stream)
        if workspace:
            _device.release(workspace)  # only later work on this stream can be given it
        if status:
            check(status)
        return results


def find_call(tensors: Tensors, options: Options, with_lse: bool) -> Call:
    parts: list[object] = [options, with_lse, forced_tuning]
    for name, tensor in tensors.items():
        parts += (name, tensor.shape, tensor.stride(), tensor.dtype, tensor.get_device(), tensor.data_ptr() & 15)
    key = tuple(parts)
    call = calls.get(key)
    if call is None:
        if len(calls) >= MAX_CALLS:
            forget_calls()
        call = calls[key] = Call(tensors, options, with_lse)
    return call


def attend(tensors: Tensors, options: Options, with_lse: bool) -> list[Tensor]:
    """Returns [out] or [out, lse]; or, given dout, the gradients of the differentiated() tensors."""
    return find_call(tensors, options, with_lse).launch(tensors.values())


class Shortcut:
    """A call that nothing watched, to be repeated on tensors that are like its own.

    One test in C++ compares their types, shapes, strides and devices, and the state of the dispatcher.
    """

    def __init__(self, tensors: Tensors, options: Options, with_lse: bool) -> None:
        self.names, self.options, self.with_lse = tuple(tensors), options, with_lse
        self.call = find_call(tensors, options, with_lse)
        self.fits = _device.likeness_test(*tensors.values()) if self.call.aligned else lambda *_: False

    def launch(self, tensors: Collection[Tensor]) -> list[Tensor]:
        try:
            return self.call.launch(tensors)
        except ValueError:  # the library refuses an address that is less aligned than the plan allows
            pass
        return attend(dict(zip(self.names, tensors, strict=True)), self.options, self.with_lse)


def forget_calls() -> None:
    calls.clear()
    shortcuts.clear()


def set_fa_log_level(level: int | str) -> None:
    """0 or "off", 1 or "host", 2 or "kernel", 3 or "max". Later calls plan afresh, and so log their choices."""
    names = ("off", "host", "kernel", "max")
    if isinstance(level, str):
        if level not in (*names, *"0123"):
            raise ValueError(f"level must be 0 to 3 or one of {', '.join(names)}, not {level!r}")
        level = names.index(level) if level in names else int(level)
    check(library().kerf_set_log_level(level))
    cached_plan.cache_clear()
    forget_calls()


def set_tuning(tuning: str = "") -> None:
    """Forces choices on later calls, as in "kernel=portable,tile_k=64". An empty string leaves them free."""
    global forced_tuning
    if tuning != forced_tuning:
        forced_tuning = tuning
        shortcuts.clear()
