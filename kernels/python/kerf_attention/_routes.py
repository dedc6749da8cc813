"""A call's way to the library: through an operator, through autograd, or straight.

A small call's time is the host's, so one that is like the last with its options repeats that one's decisions.
"""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor, is_grad_enabled

from ._call import Shortcut, shortcuts
from ._describe import Options, Tensors
from ._ops import attend_op, attend_watched, backward_tensors, flatten, gradient_places
from ._watching import dispatch_modes, function_modes, is_compiling, is_watched


class TrackedShortcut(Shortcut):
    """A forward call that autograd records. The shortcut of its backward call is kept under its Call."""

    def __init__(self, tensors: Tensors, options: Options, returns_lse: bool) -> None:
        super().__init__(tensors, options, with_lse=True)
        self.returns_lse = returns_lse
        self.arrange_gradients = itemgetter(-1, *gradient_places(self.names))

    def gradients(self, saved: Sequence[Tensor], dout: Tensor | None, dlse: Tensor | None) -> Sequence[Tensor]:
        last = shortcuts.get(self.call)
        if last and dlse is None and not (is_grad_enabled() or is_compiling() or function_modes()):
            values: Any = (*saved, dout)
            if last.fits(*values):
                return last.launch(values)
        tensors = backward_tensors(self.names, saved, dout, dlse)
        if is_watched(tensors.values()):
            return attend_watched(tensors, self.options)
        shortcut = Shortcut(tensors, self.options, with_lse=False)
        if dlse is None:
            shortcuts[self.call] = shortcut
        return shortcut.launch(tensors.values())


class Attention(torch.autograd.Function):
    """The operator's gradients without the dispatcher's cost."""

    @staticmethod
    def forward(ctx: Any, shortcut: TrackedShortcut, *tensors: Tensor) -> tuple[Tensor, ...]:
        out, lse = shortcut.launch(tensors)
        ctx.shortcut = shortcut
        ctx.save_for_backward(*tensors, out, lse)
        if not shortcut.returns_lse:
            return (out,)
        ctx.set_materialize_grads(False)
        return out, lse

    @staticmethod
    def backward(ctx: Any, dout: Tensor | None, dlse: Tensor | None = None) -> Any:
        shortcut = ctx.shortcut
        return shortcut.arrange_gradients((*shortcut.gradients(ctx.saved_tensors, dout, dlse), None))


# Function.apply() spends microseconds on functorch, whose calls take the operator.
apply_attention = super(torch.autograd.Function, Attention).apply  # type: ignore[misc]


def attend_again(tensors: Tensors, options: Options, with_lse: bool, tracking: bool) -> Sequence[Tensor] | None:
    """None unless the call is like the last one with these options. The tensors need not have been checked."""
    if is_compiling() or function_modes() or dispatch_modes():  # the last may have made sizes symbolic
        return None
    shortcut, values = shortcuts.get((options, with_lse, tracking, *tensors)), tensors.values()
    if shortcut is None or not shortcut.fits(*values):
        return None
    return apply_attention(shortcut, *values) if type(shortcut) is TrackedShortcut else shortcut.launch(values)


def attend_anew(tensors: Tensors, options: Options, with_lse: bool, tracking: bool) -> Sequence[Tensor]:
    values = tensors.values()
    if is_watched(values):
        return attend_op(*flatten(tensors, options)) if tracking else attend_watched(tensors, options)
    tracked = tracking and any(tensor.requires_grad for tensor in values)
    shortcut = (TrackedShortcut if tracked else Shortcut)(tensors, options, with_lse)
    shortcuts[(options, with_lse, tracking, *tensors)] = shortcut
    return apply_attention(shortcut, *values) if tracked else shortcut.launch(values)
