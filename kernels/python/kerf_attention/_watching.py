"""Whether a call has to go through PyTorch's dispatcher, because something there wants to see it."""

from collections.abc import Iterable

import torch
from torch import Tensor

PLAIN_TYPES = frozenset((Tensor, torch.nn.Parameter))

is_compiling = torch.compiler.is_compiling
dispatch_modes = torch._C._len_torch_dispatch_stack
function_modes = torch._C._is_torch_function_mode_enabled
transforms = torch._C._are_functorch_transforms_active
jit_tracer = torch._C._get_tracing_state


def is_watched(tensors: Iterable[Tensor]) -> bool:
    if is_compiling() or dispatch_modes() or function_modes() or transforms() or jit_tracer():
        return True
    return not PLAIN_TYPES.issuperset(map(type, tensors))
