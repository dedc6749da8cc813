"""The CUDA that a trace has written so far, and the tensors and constants that it reads."""

import enum
import math
import warnings
from typing import NamedTuple

import torch
from torch import Tensor

from .._functions import ELEMENTS, FIXED, LEARNED, join_functions, wants_gradient
from .._library import MAX_DIMS, MAX_EXTRAS

MAX_REMEMBERED = 1024


class Kind(enum.IntEnum):
    """In the order of promotion. Every floating-point type computes as float32, as in compiled FlexAttention."""

    BOOL = 0
    INT = 1
    LONG = 2
    REAL = 3

    @staticmethod
    def of(dtype: torch.dtype) -> "Kind":
        if dtype.is_floating_point:
            return Kind.REAL
        return Kind.BOOL if dtype is torch.bool else Kind.LONG if dtype is torch.int64 else Kind.INT


CUDA_TYPES = ("bool", "int", "long long", "Dual")
NUMBER_NAMES = ("int", "int", "long", "real")


class Constant(NamedTuple):
    kind: Kind
    number: float

    def literal(self) -> str:
        if self.kind is not Kind.REAL:
            return f"({int(self.number)}{'LL' if self.kind is Kind.LONG else ''})"
        if math.isfinite(self.number):
            return f"float({float(self.number)!r})"
        return "NAN" if math.isnan(self.number) else "INFINITY" if self.number > 0 else "(-INFINITY)"

    def fits_a_double(self) -> bool:
        return self.kind is Kind.REAL or abs(self.number) <= 2**53


# For each text with its constants left open, their first literals. One that has changed since is None.
seen: dict[tuple[str, str], list[str | None]] = {}


class Program:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.tensors: dict[str, Tensor] = {}
        self.names: dict[int, str] = {}
        self.originals: list[Tensor] = []  # which keeps their ids apart
        self.constants: list[Constant] = []
        self.statements: dict[tuple[Kind, str], str] = {}
        self.records_gradients = torch.is_grad_enabled()
        self.score: str | None = None  # until that function has ended
        self.mask = ""

    def define(self, kind: Kind, expression: str) -> str:
        if self.records_gradients and self.score is None and not torch.is_grad_enabled():
            warnings.warn(
                "in score_mod, an autograd.Function's backward and no_grad are not followed: "
                "the gradient is that of the operations inside them",
                stacklevel=1,
            )
        return self.statements.setdefault((kind, expression), f"v{len(self.statements)}")

    def constant(self, kind: Kind, number: float) -> str:
        self.constants.append(Constant(kind, number))
        return f"{{{len(self.constants) - 1}}}"

    def name_of(self, tensor: Tensor) -> str:
        if id(tensor) in self.names:
            return self.names[id(tensor)]
        if tensor.dtype not in ELEMENTS or tensor.dim() > MAX_DIMS:
            raise NotImplementedError(f"a function cannot read a {tensor.dim()}-dimensional tensor of {tensor.dtype}")
        if tensor.device != self.device:
            raise ValueError(f"a function reads a tensor on {tensor.device}, but query is on {self.device}")
        if len(self.tensors) == MAX_EXTRAS:
            raise NotImplementedError(f"score_mod and mask_mod may read at most {MAX_EXTRAS} tensors together")
        name = f"{LEARNED if self.score is None and wants_gradient(tensor) else FIXED}{len(self.tensors)}"
        self.names[id(tensor)], self.tensors[name] = name, tensor if tensor.dim() else tensor[None]
        self.originals.append(tensor)
        return name

    def end_function(self, result: str) -> str:
        """Returns its body, with the constants still open."""
        body = [f"{CUDA_TYPES[kind]} {name} = {code}; " for (kind, code), name in self.statements.items()]
        self.statements = {}
        return f"{''.join(body)}return {result};"

    def finish(self) -> str:
        """Constants are compiled in, until they are seen to change: an offset must not compile at every step."""
        score, mask = self.score or "", self.mask
        literals = [constant.literal() for constant in self.constants]
        if len(seen) >= MAX_REMEMBERED:
            seen.clear()
        first = seen.setdefault((score, mask), list(literals))
        numbers: list[str] = []
        for index, constant in enumerate(self.constants[: len(first)]):
            if first[index] != literals[index]:
                first[index] = None
                if len(self.tensors) + len(numbers) < MAX_EXTRAS and constant.fits_a_double():
                    literals[index] = f"{NUMBER_NAMES[constant.kind]}_{index}"
                    numbers.append(f"{literals[index]}={float(constant.number)!r}")
        return join_functions(score.format(*literals), mask.format(*literals), " ".join(numbers))
