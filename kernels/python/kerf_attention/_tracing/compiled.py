"""Tracing under torch.compile, without a graph break.

Dynamo follows the user's functions on tensors without dimensions, and so finds what they capture. When its graph is
run, the nodes below hand out stand-ins in place of those tensors, and the functions' own nodes are traced as usual.
"""

from typing import Any

import torch
import torch._dynamo
from torch import Tensor
from torch._dynamo.utils import _disable_side_effect_safety_checks_for_current_subtracer as with_side_effects
from torch._dynamo.utils import get_current_node
from torch.compiler import allow_in_graph
from torch.overrides import TorchFunctionMode

from .._heads_first import attend_traced
from . import operations
from .trace import INDICES, SCORE, Modifier, begin_score, end_mask, end_score, finish


def wants_example() -> bool:
    """Whether Dynamo is asking for a node's shapes."""
    return get_current_node() is not None


def example_indices(like: Tensor) -> tuple[Tensor, ...]:
    return tuple(like.new_empty((), dtype=torch.int32) for _ in INDICES)


@allow_in_graph
def score_arguments(query: Tensor) -> tuple[Any, ...]:
    if wants_example():
        return query.new_empty((), dtype=torch.float32), *example_indices(query)
    begin_score(query.device)
    return SCORE, *INDICES


# Each step takes a result of the one before, so that none is dropped as dead code.
@allow_in_graph
def mask_arguments(previous: Tensor, score: Any) -> tuple[Any, ...]:
    if wants_example():
        return example_indices(previous)
    end_score(score)
    return INDICES


@allow_in_graph
def index(tensor: Tensor, indices: tuple[Any, ...]) -> Any:
    """PyTorch would want the value of an index without dimensions."""
    single = [isinstance(given, Tensor) and given.dim() == 0 for given in indices]
    if wants_example():
        return tensor[tuple(0 if is_single else given for is_single, given in zip(single, indices, strict=True))]
    return operations.index(tensor, indices) if any(single) and isinstance(tensor, Tensor) else tensor[indices]


class Indexing(TorchFunctionMode):
    def __torch_function__(self, func: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.__getitem__:
            return index(args[0], args[1] if isinstance(args[1], tuple) else (args[1],))
        return func(*args, **kwargs or {})


@allow_in_graph
def attend(_previous: Tensor, visible: Any, *arguments: Any) -> Any:
    if wants_example():
        return attend_traced(("", {}), *arguments)
    if visible is not None:
        end_mask(visible)
    return attend_traced(finish(), *arguments)


def call_functions(score_mod: Modifier | None, mask_mod: Modifier | None, query: Tensor) -> tuple[Tensor, Any]:
    with Indexing():
        score, *indices = score_arguments(query)
        indices = mask_arguments(score, score if score_mod is None else score_mod(score, *indices))
        return indices[0], None if mask_mod is None else mask_mod(*indices)


def trace_and_attend(score_mod: Modifier | None, mask_mod: Modifier | None, *arguments: Any) -> Any:
    """`arguments` are those of attend_traced(), after the trace."""
    with torch._dynamo.error_on_graph_break(True):  # since stand-ins cannot leave a graph
        # Under activation checkpointing, entering a mode would count as a side effect.
        return attend(*with_side_effects(call_functions, score_mod, mask_mod, arguments[0][0]), *arguments)
