"""Writes testcases/assert_close: torch.testing.assert_close's verdicts, and files that real libraries saved.

python3 tests/assert_close/make_test_data.py FOLDER [EDGES_PER_SETTING]
"""

import random
import sys
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

FLOATS = [torch.float64, torch.float32, torch.float16, torch.bfloat16]
FP8 = [torch.float8_e4m3fn, torch.float8_e5m2]
INTEGERS = [torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8]
BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
TOLERANCES = [None, (0.01, 0.0), (0.0, 0.001), (0.3, 0.7), (1e-4, 1e-6)]


def name(dtype):
    return str(dtype).removeprefix("torch.")


def scalar(value, dtype):
    return torch.tensor([value], dtype=torch.float64 if dtype.is_floating_point else dtype).to(dtype)


def to_hex(tensor):
    return f"{tensor.view(BITS[tensor.itemsize]).item() % 256**tensor.itemsize:x}"


def neighbour(tensor, steps):
    return (tensor.view(BITS[tensor.itemsize]) + steps).view(tensor.dtype)


def is_close(actual, expected, tolerance, equal_nan=False):
    rtol, atol = tolerance or (None, None)
    try:
        torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=equal_nan, check_dtype=False)
    except AssertionError:
        return False
    return True


def special_pairs(dtype):
    info = torch.finfo(dtype)
    inf, nan = float("inf"), float("nan")
    pairs = [(0.0, -0.0), (nan, nan), (nan, 1.0), (1.0, nan), (nan, inf), (inf, inf), (-inf, -inf), (inf, -inf)]
    pairs += [(inf, info.max), (info.max, inf), (info.max, info.min), (info.max, info.max)]
    pairs += [(info.tiny * info.eps, 0.0), (0.0, info.tiny), (1.0, 1 + info.eps)]
    for actual, expected in pairs:
        for tolerance in [None] if dtype in FP8 else [None, (0.0, 0.0), (3.0, 0.0)]:
            for equal_nan in (False, True):
                yield scalar(actual, dtype), scalar(expected, dtype), tolerance, equal_nan


def edge_pairs(rng, actual_type, expected_type, tolerance):
    """The last value that torch accepts and the first that it rejects, found by bisection."""
    expected = scalar(rng.choice([-1, 1]) * 10 ** rng.uniform(-6, 4), expected_type)
    start = expected.to(actual_type)
    direction = rng.choice([-1, 1])
    near, far = 0, 4 * round(1 / torch.finfo(actual_type).eps)
    while far - near > 1:
        middle = (near + far) // 2
        if is_close(neighbour(start, direction * middle), expected, tolerance):
            near = middle
        else:
            far = middle
    for steps in (near, far):
        yield neighbour(start, direction * steps), expected, tolerance, False


def integer_pairs(dtype):
    info = torch.iinfo(dtype)
    for actual, expected in [(info.max, info.max), (info.max - 1, info.max), (info.min, info.max), (0, info.min)]:
        yield scalar(actual, dtype), scalar(expected, dtype), None, False
    for actual in (74, 75, 98, 99, 102, 125, 126):
        for tolerance in [(0.0, 1.0), (0.25, 0.0)]:
            yield scalar(actual, dtype), scalar(100, dtype), tolerance, False


def cases(edges):
    rng = random.Random(1)
    for dtype in FLOATS + FP8:
        yield from special_pairs(dtype)
    for actual_type in FLOATS:
        for expected_type in FLOATS:
            for tolerance in TOLERANCES:
                for _ in range(edges if actual_type == expected_type else edges // 8):
                    yield from edge_pairs(rng, actual_type, expected_type, tolerance)
    for dtype in INTEGERS:
        yield from integer_pairs(dtype)
    for actual in (False, True):
        for expected in (False, True):
            yield torch.tensor([actual]), torch.tensor([expected]), None, False


def write_verdicts(path, edges):
    with path.open("w") as out:
        print(f"# Verdicts of PyTorch {torch.__version__}, from tests/assert_close/make_test_data.py", file=out)
        print("# actual type, its bits, expected type, its bits, rtol, atol (-1: default), equal_nan, close", file=out)
        for actual, expected, tolerance, equal_nan in cases(edges):
            close = is_close(actual, expected, tolerance, equal_nan)
            tensors = name(actual.dtype), to_hex(actual), name(expected.dtype), to_hex(expected)
            print(*tensors, *(tolerance or (-1, -1)), int(equal_nan), int(close), file=out)


def write_samples(folder):
    """Each holds the 2 x 3 x 4 numbers 0, 1, ... 15, 0, 1, ... which even float8_e4m3fn has."""
    values = (np.arange(24) % 16).reshape(2, 3, 4)
    np.save(folder / "float32.npy", values.astype("<f4"))
    np.save(folder / "big_endian_fortran_float64.npy", np.asfortranarray(values.astype(">f8")))
    np.save(folder / "bfloat16_as_int16.npy", torch.tensor(values).bfloat16().view(torch.int16).numpy())
    np.save(folder / "complex.npy", values.astype("c8"))
    for version, descr in [(2, ">f2"), (3, "<i8")]:
        with (folder / f"version{version}.npy").open("wb") as out:
            np.lib.format.write_array(out, values.astype(descr), (version, 0))
    tensors = {name(dtype): torch.tensor(values).to(dtype) for dtype in FLOATS + INTEGERS + FP8[:1]}
    safetensors.torch.save_file(tensors, folder / "types.safetensors", {"note": "ignored"})
    tensors["float16"][1, 2, 3] = 9
    safetensors.torch.save_file(tensors, folder / "types_one_wrong.safetensors")


def write_tile_bug(folder):
    """For the manual: in one head, the rows past the last whole tile were never written."""
    reference = np.random.default_rng(1).standard_normal((4, 40, 32)).astype("f2")
    np.save(folder / "tile_reference.npy", reference)
    reference[2, 32:] = 0
    np.save(folder / "tile_bug.npy", reference)


def write_layers(folder):
    """For the manual: a small network's activations, where block 2 forgot to scale its output."""
    rng = np.random.default_rng(1)
    names = ["embed", "block.0", "block.1", "block.2", "block.3", "head"]
    actual, reference = {}, {}
    exact = rng.standard_normal((4, 16))
    rounded = torch.tensor(exact).float()
    for name in names:
        weights = rng.standard_normal((16, 16)) / 4
        exact = reference[name] = np.tanh(exact @ weights) / 2
        rounded = torch.tanh(rounded @ torch.tensor(weights).float()) / (1 if name == "block.2" else 2)
        actual[name] = rounded
    torch.save(actual, folder / "layers.pt")
    np.savez_compressed(folder / "layers_reference.npz", **reference)


def write_seeds(folder):
    """For the fuzzer: small files with much in them, and no checksums to stop a change."""
    x = torch.arange(6.0).reshape(2, 3)
    things = {"views": [x.T, x[1:, ::2]], "p": torch.nn.Parameter(x), 3: (1, 2.5), "sparse": x.to_sparse()}
    things.update(fp8=x.to(torch.float8_e5m2), conjugate=x.cfloat().conj())
    torch.save(things, folder / "things_old_format.pt", pickle_protocol=4, _use_new_zipfile_serialization=False)
    torch.serialization.set_crc32_options(False)
    torch.save(things, folder / "things.pt")
    (folder / "rows.csv").write_text('A title\n,a,"b"\n0,1,-2\n1,"3,25",nan\n')
    (folder / "printed.txt").write_text(f"{x}\n")


if __name__ == "__main__":
    write_verdicts(Path(sys.argv[1]) / "torch_verdicts.txt", int(sys.argv[2]) if len(sys.argv) > 2 else 24)
    write_samples(Path(sys.argv[1]))
    write_tile_bug(Path(sys.argv[1]))
    write_layers(Path(sys.argv[1]))
    write_seeds(Path(sys.argv[1]))
