"""PyTorch's operations on single numbers, in the terms of kernels/device/score."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeVar

import torch
from torch import Tensor

from .program import Kind
from .scalars import OPERATIONS, Row, Scalar, as_scalar, define

BOOL, INT, LONG, REAL = Kind
Function = TypeVar("Function", bound=Callable[..., Any])
MAX_MULTIPLIED_POWER = 8


def operation(names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        OPERATIONS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def apply(form: str, *operands: Any, least: Kind = BOOL, result: Kind | None = None) -> Scalar:
    """Promotes the operands to one kind, and puts them for the %s of `form`."""
    scalars = [as_scalar(operand) for operand in operands]
    kind = max(least, *(scalar.kind for scalar in scalars))
    return define(kind if result is None else result, form % tuple(scalar.code_as(kind) for scalar in scalars))


def is_real(*operands: Any) -> bool:
    return any(
        isinstance(operand, float) or (not isinstance(operand, int) and as_scalar(operand).kind is REAL)
        for operand in operands
    )


def convert(kind: Kind, x: Any) -> Scalar:
    return define(kind, as_scalar(x).code_as(kind))


def on_bits(sign: str, a: Any, b: Any) -> Scalar:
    if is_real(a, b):
        raise TypeError(f"{sign} takes integers or truth values, not floating-point numbers")
    return apply(f"%s {sign} %s", a, b)


def on_truth(sign: str, a: Any, b: Any) -> Scalar:
    return on_bits(sign, convert(BOOL, a), convert(BOOL, b))


def rounded(name: str, x: Any) -> Scalar:
    return apply(f"{name}(%s)", x) if is_real(x) else as_scalar(x)


@operation("add")
def add(a: Any, b: Any, *, alpha: float = 1) -> Scalar:
    return apply("%s + %s", a, b if alpha == 1 else mul(b, alpha))


@operation("sub subtract")
def sub(a: Any, b: Any, *, alpha: float = 1) -> Scalar:
    return apply("%s - %s", a, b if alpha == 1 else mul(b, alpha), least=INT)


@operation("mul multiply")
def mul(a: Any, b: Any) -> Scalar:
    return apply("%s * %s", a, b)


@operation("div divide truediv true_divide")
def div(a: Any, b: Any, *, rounding_mode: str | None = None) -> Scalar:
    if rounding_mode is None:
        return apply("%s / %s", a, b, least=REAL)
    if is_real(a, b):
        return rounded(rounding_mode, div(a, b))
    return apply("floor_div(%s, %s)" if rounding_mode == "floor" else "%s / %s", a, b, least=INT)


def remainder(rounding_mode: str, a: Any, b: Any) -> Scalar:
    return sub(a, mul(div(a, b, rounding_mode=rounding_mode), b))


@operation("where")
def where(condition: Any, a: Any, b: Any) -> Scalar:
    return apply(f"{convert(BOOL, condition).code} ? %s : %s", a, b)


def less(a: Any, b: Any) -> Scalar:
    return apply("%s < %s", a, b, result=BOOL)


@operation("minimum min fmin clamp_max")
def minimum(a: Any, b: Any) -> Scalar:
    a, b = as_scalar(a), as_scalar(b)
    return where(less(b, a), b, a)


@operation("maximum max fmax clamp_min")
def maximum(a: Any, b: Any) -> Scalar:
    a, b = as_scalar(a), as_scalar(b)
    return where(less(a, b), b, a)


@operation("clamp clip")
def clamp(x: Any, min: Any = None, max: Any = None) -> Any:
    x = x if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)


@operation("abs absolute")
def absolute(x: Any) -> Scalar:
    return apply("fabs(%s)", x) if is_real(x) else apply("%s < 0 ? -%s : %s", x, x, x)


@operation("invert bitwise_not")
def invert(x: Any) -> Scalar:
    return apply("!%s", x) if as_scalar(x).kind is BOOL else on_bits("^", x, -1)


@operation("pow")
def power(base: Any, exponent: Any) -> Scalar:
    if isinstance(exponent, int | float) and exponent == 0.5:
        return apply("sqrt(%s)", base, least=REAL)
    if isinstance(exponent, int | float) and exponent in range(1, MAX_MULTIPLIED_POWER + 1):
        least = REAL if isinstance(exponent, float) else INT
        return apply(" * ".join(["%s"] * int(exponent)), *[base] * int(exponent), least=least)
    if isinstance(base, int | float) and base > 0:
        result = apply("exp2(%s)", mul(exponent, math.log2(base)))
    else:
        result = apply("pow(%s, %s)", base, exponent, least=REAL)
    return result if is_real(base, exponent) else convert(LONG, rounded("rint", result))


@operation("log_sigmoid logsigmoid")
def log_sigmoid(x: Any) -> Scalar:
    """Not by way of abs, whose slope at 0 would be wrong here."""
    x = convert(REAL, x)
    return apply("(%s < 0 ? %s : 0) - log1p(exp(%s < 0 ? %s : -%s))", *[x] * 5)


@operation("softplus")
def softplus(x: Any, beta: float = 1.0, threshold: float = 20.0) -> Scalar:
    return where(less(threshold, mul(x, beta)), x, div(log_sigmoid(mul(x, -beta)), -beta))


@operation("gelu")
def gelu(x: Any, approximate: str = "none") -> Scalar:
    if approximate == "tanh":
        return apply("%s * sigmoid(1.5957691216f * %s * (1 + 0.044715f * %s * %s))", *[x] * 4, least=REAL)
    return apply("0.5f * %s * (1 + erf(0.70710678f * %s))", x, x, least=REAL)


@operation("to type type_as")
def to(x: Any, *targets: Any, dtype: torch.dtype | None = None, **_device: Any) -> Scalar:
    for target in targets:
        dtype = target if isinstance(target, torch.dtype) else getattr(target, "dtype", dtype)
    return as_scalar(x) if dtype is None else convert(Kind.of(dtype), x)


@operation("full_like")
def full_like(x: Any, fill_value: float, *, dtype: torch.dtype | None = None, **_device: Any) -> Scalar:
    return convert(as_scalar(x).kind if dtype is None else Kind.of(dtype), fill_value)


@operation("dot")
def dot(a: Row | Tensor, b: Row | Tensor) -> Scalar:
    return reduce(add, [mul(x, y) for x, y in zip(elements(a), elements(b), strict=True)])


def elements(vector: Row | Tensor) -> list[Row | Scalar]:
    return list(vector if isinstance(vector, Row) else index(vector, ...))  # type: ignore[arg-type]


@operation("embedding")
def embedding(row: Any, weight: Tensor, **options: Any) -> Row | Scalar:
    if options.get("padding_idx") is not None or options.get("max_norm") or options.get("scale_grad_by_freq"):
        raise NotImplementedError("in score_mod, an embedding takes no padding_idx, max_norm or scale_grad_by_freq")
    return index(weight, row)


@operation("getitem")
def index(tensor: Tensor, indices: Any) -> Row | Scalar:
    return Row(tensor, [None] * tensor.dim())[indices]


for _names, _sign in {
    "lt less": "<",
    "le less_equal": "<=",
    "eq": "==",
    "ne not_equal": "!=",
    "ge greater_equal": ">=",
    "gt greater": ">",
}.items():
    operation(_names)(partial(apply, f"%s {_sign} %s", result=BOOL))
for _name, _sign in {"and": "&", "or": "|", "xor": "^"}.items():
    operation(f"{_name} bitwise_{_name}")(partial(on_bits, _sign))
    operation(f"logical_{_name}")(partial(on_truth, _sign))
for _name in ("exp", "exp2", "expm1", "log", "log2", "log1p", "sqrt", "rsqrt", "sin", "cos", "atan", "tanh", "erf"):
    operation(_name)(partial(apply, f"{_name}(%s)", least=REAL))
for _names, _kind in {"bool": BOOL, "int short": INT, "long": LONG, "float double half bfloat16": REAL}.items():
    operation(_names)(partial(convert, _kind))
for _name, _number in {"zeros": 0, "ones": 1}.items():
    operation(f"{_name}_like")(partial(full_like, fill_value=_number))
    operation(f"new_{_name}")(lambda x, *_sizes, fill=_number, **options: full_like(x, fill, **options))

OPERATIONS.update(
    lshift=partial(on_bits, "<<"),
    rshift=partial(on_bits, ">>"),
    bitwise_left_shift=partial(on_bits, "<<"),
    bitwise_right_shift=partial(on_bits, ">>"),
    logical_not=lambda x: invert(convert(BOOL, x)),
    floordiv=partial(div, rounding_mode="floor"),
    floor_divide=partial(div, rounding_mode="floor"),
    mod=partial(remainder, "floor"),
    remainder=partial(remainder, "floor"),
    fmod=partial(remainder, "trunc"),
    floor=partial(rounded, "floor"),
    ceil=partial(rounded, "ceil"),
    trunc=partial(rounded, "trunc"),
    round=partial(rounded, "rint"),
    neg=partial(apply, "-%s"),
    negative=partial(apply, "-%s"),
    pos=as_scalar,
    clone=as_scalar,
    detach=lambda x: apply("Dual(%s.value)", x) if is_real(x) else x,
    sign=lambda x: apply("(%s > 0) - (%s < 0)", x, x),
    square=lambda x: mul(x, x),
    reciprocal=partial(div, 1),
    log10=partial(apply, "0.30102999566f * log2(%s)", least=REAL),
    sigmoid=partial(apply, "sigmoid(%s)", least=REAL),
    relu=lambda x, inplace=False: apply("%s > 0 ? %s : 0", x, x),
    silu=lambda x, inplace=False: apply("%s * sigmoid(%s)", x, x, least=REAL),
    isnan=lambda x: apply("%s != %s", x, x, result=BOOL),
    isinf=lambda x: apply("fabs(%s) == INFINITY", x, least=REAL, result=BOOL),
    masked_fill=lambda x, mask, value: where(mask, value, x),
    lerp=lambda start, end, weight: add(start, mul(weight, sub(end, start))),
    new_full=lambda x, _sizes, fill_value, **options: full_like(x, fill_value, **options),
    new_tensor=full_like,
)
