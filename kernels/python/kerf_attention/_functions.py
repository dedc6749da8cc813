"""Score and mask functions as they travel through a call, and as the library takes them.

Their text goes in Options.functions, and the tensors that they read go among the call's, under the names that the
text uses.
"""

import ctypes
import functools

import torch
from torch import Tensor

from ._library import Extra, ExtraValue, Functions

# The starts of the extras' names. A LEARNED tensor gets a gradient.
FIXED, LEARNED = "fixed", "learned"
NUMBERS = {"real": torch.float32, "int": torch.int32, "long": torch.int64}
REALS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
# In the order of kerf_element.
ELEMENTS = (*REALS, torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)

Declaration = tuple[str, torch.dtype, int]


def join_functions(score: str, mask: str, numbers: str = "") -> str:
    """`numbers` holds words such as int_0=5. No text may break its line, since Inductor quotes it in a comment."""
    return f"{score}@{mask}@{numbers}" if score or mask else ""


def wants_gradient(tensor: Tensor) -> bool:
    return tensor.requires_grad and torch.is_grad_enabled()


@functools.cache  # for good, since plans are known by the struct's address
def declare(score: str, mask: str, extras: tuple[Declaration, ...]) -> Functions:
    declared = [
        Extra(name.encode(), ELEMENTS.index(dtype), dims, name.startswith(LEARNED)) for name, dtype, dims in extras
    ]
    array = (Extra * len(declared))(*declared)
    return Functions(ctypes.sizeof(Functions), score.encode() or None, mask.encode() or None, array, len(array))


class Extras:
    """The values for one call, but for the addresses."""

    def __init__(self, tensors: dict[str, Tensor], functions: str) -> None:
        score, mask, numbers = functions.split("@")
        declarations: list[Declaration] = []
        values: list[ExtraValue] = []
        self.offsets: dict[str, int] = {}
        for name, tensor in tensors.items():
            if name.startswith((FIXED, LEARNED)):
                start = len(values) * ctypes.sizeof(ExtraValue)
                self.offsets |= {name: start + ExtraValue.data.offset, "d" + name: start + ExtraValue.gradient.offset}
                declarations.append((name, tensor.dtype, tensor.dim()))
                values.append(ExtraValue(None, None, tuple(tensor.shape), tensor.stride()))
        for word in numbers.split():
            name, number = word.split("=")
            declarations.append((name, NUMBERS[name.split("_")[0]], 0))
            values.append(ExtraValue(number=float(number)))
        self.functions = declare(score, mask, tuple(declarations))
        self.values = b"".join(map(bytes, values))
