"""Calls the user's functions with stand-ins."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .operations import convert
from .program import Kind, Program
from .scalars import Scalar, as_scalar, tracing

Modifier = Callable[..., Any]


def trace(score_mod: Modifier | None, mask_mod: Modifier | None, device: torch.device) -> tuple[str, dict[str, Tensor]]:
    """Returns Options.functions, and the tensors to add to the call."""
    program, score, mask = Program(device), "", ""
    indices = [Scalar(Kind.INT, name) for name in "bhqk"]
    token = tracing.set(program)
    try:
        if score_mod is not None:
            given = Scalar(Kind.REAL, "score")
            result = score_mod(given, *indices)
            if result is given:
                program = Program(device)
                tracing.set(program)
            else:
                score = program.end_function(convert(Kind.REAL, result).code)
        if mask_mod is not None:
            program.in_score = False
            result = as_scalar(mask_mod(*indices))
            if result.kind is not Kind.BOOL:
                raise TypeError(f"mask_mod must return a truth value, not {result.dtype}")
            mask = program.end_function(result.code)
    finally:
        tracing.reset(token)
    return program.finish(score, mask), program.tensors
