"""One call of the function under test, with its gradients if the case asks for them."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .arguments import Arguments
from .target import NotOffered

UNKNOWN_KEYWORD = re.compile(r"unexpected keyword argument|takes no keyword arguments")
NO_GRADIENTS = re.compile(r"derivative for .* is not implemented|that requires grad|no autograd formula")


class BadResult(Exception):
    """The function returned something that cannot be compared."""


def is_refusal(error: BaseException) -> bool:
    if isinstance(error, TypeError):
        return bool(UNKNOWN_KEYWORD.search(str(error)))
    return isinstance(error, NotOffered | NotImplementedError) or bool(NO_GRADIENTS.search(str(error)))


def checked(name: str, result: Any, like: Tensor) -> Tensor:
    if not isinstance(result, Tensor):
        raise BadResult(f"{name} is a {type(result).__name__}, not a tensor")
    if result.shape != like.shape:
        raise BadResult(f"{name} has the shape {tuple(result.shape)}, not {tuple(like.shape)}")
    return result


class Call:
    def __init__(self, arguments: Arguments) -> None:
        self.arguments, self.tensors = arguments, arguments.tensors
        self.is_backward = "dout" in self.tensors
        self.leaves = {
            f"d{name}": self.tensors[name] for name in ("q", "k", "v", "sinks") if f"d{name}" in self.tensors
        }
        for leaf in self.leaves.values():
            leaf.requires_grad_()

    def forward(self, **more: bool) -> Sequence[Any]:
        arguments = self.arguments
        result = arguments.function.call(*arguments.positional.values(), **arguments.keywords, **more)
        return result if isinstance(result, tuple | list) and result else [result]

    def attend(self) -> dict[str, Tensor]:
        """A function that refuses to give the LSE is asked again without."""
        keyword = self.arguments.lse_keyword
        try:
            results = self.forward(**({keyword: True} if keyword else {}))
        except Exception as error:
            if not keyword or not is_refusal(error):
                raise
            results, keyword = self.forward(), None
        found = {"out": checked("out", results[0], self.tensors["out"])}
        if keyword and len(results) > 1 and results[1] is not None:
            found["lse"] = checked("lse", results[1], self.tensors["lse"])
        return found

    def gradients_of(self, out: Tensor) -> Callable[[], Sequence[Tensor | None]]:
        if not out.requires_grad:
            raise NotOffered("the result has no gradients")
        leaves, dout = list(self.leaves.values()), self.tensors["dout"].to(out.dtype)
        return lambda: torch.autograd.grad(out, leaves, dout, allow_unused=True)

    def run(self) -> dict[str, Tensor]:
        found = self.attend()
        if not self.is_backward:
            return found
        pairs = zip(self.leaves.items(), self.gradients_of(found["out"])(), strict=True)
        return {name: torch.zeros_like(leaf) if gradient is None else gradient for (name, leaf), gradient in pairs}

    def to_time(self) -> Callable[[], Any]:
        """For one run. As for Kerf's kernels, a backward case leaves the forward pass out."""
        return self.gradients_of(self.forward()[0]) if self.is_backward else self.forward
