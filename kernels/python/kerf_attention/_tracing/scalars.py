"""The stand-ins that a function is called with, which write down what is done to them."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NoReturn

import torch
from torch import Tensor

from .._watching import dispatch_modes
from .program import CUDA_TYPES, Kind, Program

DTYPES = (torch.bool, torch.int32, torch.int64, torch.float32)

tracing: ContextVar[Program] = ContextVar("tracing")
# By PyTorch's names, for functions, methods and operators alike. operations.py fills it.
OPERATIONS: dict[str, Callable[..., Any]] = {}


def operation_named(name: str) -> Callable[..., Any]:
    plain = name.strip("_")
    if plain in OPERATIONS:
        return OPERATIONS[plain]
    if name.startswith("__r") and plain[1:] in OPERATIONS:
        return lambda a, b: OPERATIONS[plain[1:]](b, a)
    raise NotImplementedError(f"kerf_attention.flex_attention has no operation '{plain}' for score_mod and mask_mod")


class Traced:
    __array_ufunc__ = None  # so that a NumPy number leaves the arithmetic to us

    @classmethod
    def __torch_function__(cls, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is Tensor.where:
            return as_scalar(args[0]).where(*args[1:], **kwargs or {})
        return operation_named(function.__name__.split(".")[0])(*args, **kwargs or {})


class Scalar(Traced):
    shape, ndim = torch.Size(), 0

    def __init__(self, kind: Kind, code: str) -> None:
        self.kind, self.code = kind, code

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[self.kind]

    @property
    def device(self) -> torch.device:
        return tracing.get().device

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        if name.endswith("_"):
            raise NotImplementedError(f"score_mod and mask_mod cannot change a value in place, as '{name}' does")
        if name == "where":  # whose method has the condition second
            return lambda condition, other: OPERATIONS[name](condition, self, other)
        return functools.partial(operation_named(name), self)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "score_mod and mask_mod cannot branch on their arguments, or make Python numbers of them: "
            "use torch.where, & and | in place of if, and, or, min, max and math's functions"
        )

    __float__ = __int__ = __bool__

    def code_as(self, kind: Kind) -> str:
        if kind is self.kind:
            return self.code
        if kind is Kind.REAL:
            return f"Dual(float({self.code}))"
        return f"({CUDA_TYPES[kind]})({self.code}{'.value' if self.kind is Kind.REAL else ''})"


class Row(Traced):
    """A tensor that has been given only some of its indices."""

    def __init__(self, tensor: Tensor, indices: list[Scalar | None]) -> None:
        self.tensor, self.indices = tensor, indices

    def __getitem__(self, given: Any) -> "Row | Scalar":
        indices, given = list(self.indices), list(given) if isinstance(given, tuple) else [given]
        free = [dim for dim, index in enumerate(indices) if index is None]
        for place, index in enumerate(given):
            if index is Ellipsis:
                given[place : place + 1] = [slice(None)] * (len(free) - len(given) + 1)
                break
        if len(given) > len(free):
            raise IndexError(f"too many indices for a tensor of shape {tuple(self.tensor.shape)}")
        for dim, index in zip(free, given, strict=False):
            if not (isinstance(index, slice) and index == slice(None)):
                indices[dim] = as_index(index)
        if any(index is None for index in indices):
            return Row(self.tensor, indices)
        return read(self.tensor, ", ".join(index.code for index in indices if index is not None))

    def __iter__(self) -> Any:
        size = next(size for size, index in zip(self.tensor.shape, self.indices, strict=True) if index is None)
        return (self[index] for index in range(size))


def define(kind: Kind, expression: str) -> Scalar:
    return Scalar(kind, tracing.get().define(kind, expression))


def read(tensor: Tensor, indices: str) -> Scalar:
    return define(Kind.of(tensor.dtype), f"{tracing.get().name_of(tensor)}({indices})")


def as_index(given: Any) -> Scalar:
    if given is None or isinstance(given, slice) or (index := as_scalar(given)).kind in (Kind.BOOL, Kind.REAL):
        raise IndexError("in score_mod and mask_mod, a tensor's indices must be integers, or : for a whole dimension")
    return index


def as_constant(given: Any) -> Scalar:
    if hasattr(given, "__index__"):
        kind = Kind.BOOL if isinstance(given, bool) else Kind.INT if abs(int(given)) < 2**31 else Kind.LONG
        return define(kind, tracing.get().constant(kind, int(given)))
    if not hasattr(given, "__float__"):
        raise TypeError(f"score_mod and mask_mod cannot compute with {type(given).__name__}")
    return define(Kind.REAL, tracing.get().constant(Kind.REAL, float(given)))


def as_scalar(given: Any) -> Scalar:
    if isinstance(given, Scalar):
        return given
    if isinstance(given, torch.SymInt | torch.SymFloat):  # whose value would make torch.compile compile for each
        given = torch.full((), given, device=tracing.get().device)
    if isinstance(given, Tensor) and given.numel() == 1:
        if not given.is_cpu or given.requires_grad or dispatch_modes():
            return read(given.to(tracing.get().device), ", ".join("0" * max(given.dim(), 1)))
        given = given.item()
    if (
        isinstance(given, Row)
        and given.tensor.numel()
        and all(size == 1 for size, index in zip(given.tensor.shape, given.indices, strict=True) if index is None)
    ):
        return as_scalar(given[(0,) * sum(index is None for index in given.indices)])
    if isinstance(given, Row) or getattr(given, "ndim", 0) > 0:
        shape = tuple(getattr(given, "tensor", given).shape)
        raise ValueError(f"score_mod and mask_mod work on single numbers; index all of the tensor of shape {shape}")
    return as_constant(given)


def add_operator(name: str) -> None:
    def apply(*operands: Any) -> Any:
        return operation_named(name)(*operands)

    for stand_in in (Scalar, Row):
        setattr(stand_in, name, apply)


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"):
    add_operator(f"__{_name}__")
    add_operator(f"__r{_name}__")
for _name in ("lt", "le", "eq", "ne", "ge", "gt", "neg", "pos", "abs", "invert"):
    add_operator(f"__{_name}__")
