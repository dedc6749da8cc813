"""kerf/assert_close.h for tensors."""

import ctypes
import functools
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_void_p

import torch
from torch import Tensor

from ._library import fields, load

CPU = 1
NOT_CLOSE = 1
# DLPack's codes.
TYPE_CODES = {
    **dict.fromkeys((torch.int8, torch.int16, torch.int32, torch.int64), 0),
    **dict.fromkeys((torch.uint8, torch.uint16, torch.uint32, torch.uint64), 1),
    **dict.fromkeys((torch.float16, torch.float32, torch.float64), 2),
    torch.bfloat16: 4,
    torch.bool: 6,
    torch.float8_e4m3fn: 10,
    torch.float8_e5m2: 12,
}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        *fields(c_int32, "device_type device_id ndim"),
        *fields(ctypes.c_uint8, "code bits"),
        ("lanes", ctypes.c_uint16),
        *fields(POINTER(c_int64), "shape strides"),
        ("byte_offset", ctypes.c_uint64),
    )


class CloseOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *fields(c_double, "rtol atol"),
        ("max_ulp", c_int64),
        ("baseline", POINTER(DLTensor)),
        ("baseline_factor", c_double),
        *fields(c_bool, "equal_nan check_dtype"),
        ("threads", c_int),
    )


class ReportStart(ctypes.Structure):
    _fields_ = (("verdict", c_int), *fields(c_char_p, "summary text"))


class HostTensor:
    """Keeps a tensor's copy in host memory alive beside its description."""

    def __init__(self, name: str, tensor: Tensor) -> None:
        if not isinstance(tensor, Tensor) or tensor.dtype not in TYPE_CODES:
            raise TypeError(f"{name} must be a tensor of real numbers, integers or bool")
        self.tensor = tensor = tensor.detach().resolve_neg().cpu()
        sizes = c_int64 * tensor.dim()
        kind = (TYPE_CODES[tensor.dtype], 8 * tensor.element_size(), 1)
        self.description = DLTensor(
            tensor.data_ptr(), CPU, 0, tensor.dim(), *kind, sizes(*tensor.shape), sizes(*tensor.stride())
        )
        self.pointer = ctypes.pointer(self.description)


@functools.cache
def library() -> ctypes.CDLL:
    return load("kerf_assert_close")


def assert_close(
    actual: Tensor,
    expected: Tensor,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    max_ulp: int | None = None,
    baseline: Tensor | None = None,
    baseline_factor: float = 2.0,
    equal_nan: bool = False,
    check_dtype: bool = False,
) -> None:
    """Raises an AssertionError that says where two tensors differ, on any devices.

    Without a bound, PyTorch's default tolerances apply. A baseline allows baseline_factor times its own largest
    error against expected.
    """
    bounds = {"rtol": rtol, "atol": atol, "max_ulp": max_ulp}
    for name, bound in bounds.items():
        if bound is not None and not bound >= 0:
            raise ValueError(f"{name} must not be negative")
    got, wanted = HostTensor("actual", actual), HostTensor("expected", expected)
    other = None if baseline is None else HostTensor("baseline", baseline)
    options = CloseOptions(
        ctypes.sizeof(CloseOptions),
        *(-1 if bound is None else bound for bound in bounds.values()),
        other.pointer if other else None,
        baseline_factor,
        equal_nan,
        check_dtype,
    )
    report = POINTER(ReportStart)()
    verdict = library().kerf_assert_close(got.pointer, wanted.pointer, ctypes.byref(options), ctypes.byref(report))
    text = report.contents.text if verdict == NOT_CLOSE else report.contents.summary
    library().kerf_close_report_free(report)
    if verdict:
        raise AssertionError(text.decode(errors="replace"))
