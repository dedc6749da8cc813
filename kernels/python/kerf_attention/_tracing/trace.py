"""Calls the user's functions with stand-ins. The steps stand apart so that compiled.py can put each in a graph."""

from collections.abc import Callable
from contextvars import copy_context
from typing import Any

import torch
from torch import Tensor

from .operations import convert
from .program import Kind, Program
from .scalars import Scalar, as_scalar, tracing

Modifier = Callable[..., Any]
# Options.functions, and the tensors to add to the call.
Trace = tuple[str, dict[str, Tensor]]

SCORE = Scalar(Kind.REAL, "score")
INDICES = tuple(Scalar(Kind.INT, name) for name in "bhqk")


def begin_score(device: torch.device) -> None:
    tracing.set(Program(device))


def end_score(result: Any) -> None:
    if result is SCORE:
        begin_score(tracing.get().device)  # which forgets whatever it read in vain
    program = tracing.get()
    program.score = "" if result is SCORE else program.end_function(convert(Kind.REAL, result).code)


def end_mask(result: Any) -> None:
    visible = as_scalar(result)
    if visible.kind is not Kind.BOOL:
        raise TypeError(f"mask_mod must return a truth value, not {visible.dtype}")
    program = tracing.get()
    program.mask = program.end_function(visible.code)


def finish() -> Trace:
    program = tracing.get()
    begin_score(program.device)  # so that no tensor is kept alive
    return program.finish(), program.tensors


def trace(score_mod: Modifier | None, mask_mod: Modifier | None, device: torch.device) -> Trace:
    def steps() -> Trace:
        begin_score(device)
        end_score(SCORE if score_mod is None else score_mod(SCORE, *INDICES))
        if mask_mod is not None:
            end_mask(mask_mod(*INDICES))
        return finish()

    return copy_context().run(steps)
