"""kerf/assert_close.h for the arrays of PyTorch, NumPy, CuPy and JAX, none of which it imports unasked."""

import ctypes
import functools
import importlib
import sys
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_void_p
from typing import Any

from ._library import fields, load

CPU = 1
NOT_CLOSE = 1
# DLPack's codes, by the names that all these libraries give their types.
TYPE_CODES = {
    **dict.fromkeys(("int8", "int16", "int32", "int64"), 0),
    **dict.fromkeys(("uint8", "uint16", "uint32", "uint64"), 1),
    **dict.fromkeys(("float16", "float32", "float64"), 2),
    "bfloat16": 4,
    **dict.fromkeys(("complex32", "complex64", "complex128"), 5),
    "bool": 6,
    "float8_e4m3fn": 10,
    "float8_e4m3fnuz": 11,
    "float8_e5m2": 12,
    "float8_e5m2fnuz": 13,
    "float8_e8m0fnu": 14,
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


def is_instance(array: object, module: str, name: str) -> bool:
    """Whoever holds such an array has imported its module."""
    return isinstance(array, getattr(sys.modules.get(module), name, ()))


def to_numpy(array: Any) -> Any:
    """In the machine's byte order, and with strides of whole elements."""
    array = array.get() if is_instance(array, "cupy", "ndarray") else importlib.import_module("numpy").asarray(array)
    if not array.dtype.isnative:
        return array.astype(array.dtype.newbyteorder("="))
    return array.copy() if any(stride % (array.itemsize or 1) for stride in array.strides) else array


class HostTensor:
    """Keeps an array's copy in host memory alive beside its description."""

    def __init__(self, name: str, array: Any) -> None:
        if is_instance(array, "torch", "Tensor"):
            array = array.detach().resolve_conj().resolve_neg().cpu()
            type_name, data, strides = str(array.dtype).removeprefix("torch."), array.data_ptr(), array.stride()
        elif hasattr(array, "__array__"):
            array = to_numpy(array)
            type_name, data = array.dtype.name, array.ctypes.data
            strides = [stride // (array.itemsize or 1) for stride in array.strides]
        else:
            raise TypeError(f"{name} must be a tensor or an array, not {type(array).__name__}")
        if type_name not in TYPE_CODES:
            raise TypeError(f"{name} has the unsupported type {type_name}")
        self.array = array
        sizes = c_int64 * array.ndim
        kind = (TYPE_CODES[type_name], 8 * array.itemsize, 1)
        self.description = DLTensor(data, CPU, 0, array.ndim, *kind, sizes(*array.shape), sizes(*strides))
        self.pointer = ctypes.pointer(self.description)


@functools.cache
def library() -> ctypes.CDLL:
    return load("kerf_assert_close")


def assert_close(
    actual: object,
    expected: object,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    max_ulp: int | None = None,
    baseline: object = None,
    baseline_factor: float = 2.0,
    equal_nan: bool = False,
    check_dtype: bool = False,
) -> None:
    """Raises an AssertionError that says where two arrays differ, of any of these libraries and on any devices.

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
