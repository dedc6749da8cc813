"""Saves files with PyTorch and NumPy in the working folder, and holds assert_close to PyTorch's verdicts on them."""

import argparse
import collections
import itertools
import json
import os
import struct
import subprocess
import unittest
import warnings
import zipfile
from pathlib import Path

import numpy as np
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
NUMPY_TYPES = "float64 float32 float16 complex128 complex64 int64 int32 int16 int8 uint64 uint32 uint16 uint8 bool"
OTHER_TYPES = "bfloat16 complex32 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu"
TYPES = [getattr(torch, name) for name in f"{NUMPY_TYPES} {OTHER_TYPES}".split() if hasattr(torch, name)]
LAYOUTS = {
    "packed": lambda x: x,
    "permuted": lambda x: x.permute(3, 1, 0, 2),
    "sliced": lambda x: x[1:, :, ::2, 1:4],
    "row": lambda x: x[1, 2, 2],
    "expanded": lambda x: x[1:, :, 2:3].expand(3, -1, 7, -1),
    "overlapping": lambda x: x.flatten().unfold(0, 6, 2),
    "channels_last": lambda x: x.clone(memory_format=torch.channels_last),
    "scalar": lambda x: x[1, 2, 2, 3],
    "empty": lambda x: x[:, :0],
    "parameter": lambda x: torch.nn.Parameter(x, requires_grad=False),
}
checked = collections.Counter()


def run(*arguments):
    result = subprocess.run(["assert_close", *arguments, "--json", "-"], capture_output=True, text=True, check=False)
    report = json.loads(result.stdout)
    assert result.returncode == ["close", "not_close", "cannot_compare"].index(report["verdict"]), result
    return report


def verdicts(*arguments):
    return {tensor["name"]: tensor["verdict"] for tensor in run(*arguments)["tensors"]}


def torch_verdict(actual, expected):
    try:
        torch.testing.assert_close(actual, expected)
    except AssertionError:
        return "not_close"
    except RuntimeError:  # it lacks kernels for some types
        checked["widened first"] += 1
        return torch_verdict(actual.cpu().double(), expected.cpu().double())
    return "close"


def pairs():
    """In each type and layout: equal, off by a little, and off by a lot, in one element."""
    for dtype, error in itertools.product(TYPES, (0, 1e-6, 5e-4, 3)):
        values = torch.rand(2, 3, 4, 5, dtype=torch.complex128 if dtype.is_complex else torch.float64) * 20 + 1
        values[1, 2, 2, 3] = 0 if dtype == torch.bool else 2
        spoilt = values.clone()
        spoilt[1, 2, 2, 3] += error * (2j if dtype.is_complex else 2)
        for name, layout in LAYOUTS.items():
            yield f"{dtype} {name} {error}", *(layout(x.to(dtype).to(DEVICE)) for x in (spoilt, values))


def repack(source, target, replacements):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, replacements.get(name.partition("/")[2], old.read(name)))


class Marked(torch.Tensor):
    pass


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


class SavedFiles(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        warnings.simplefilter("ignore")
        torch.manual_seed(1)
        cls.actual, cls.expected, cls.wanted = {}, {}, {}
        for name, actual, expected in pairs():
            cls.actual[name], cls.expected[name], cls.wanted[name] = actual, expected, torch_verdict(actual, expected)

    def expect_verdicts(self, names, *arguments):
        self.assertEqual(verdicts(*arguments), {name: self.wanted[name] for name in names})
        checked.update(self.wanted[name] for name in names)

    def expect_refusal(self, pattern, *arguments):
        report = run(*arguments)
        self.assertEqual(report["verdict"], "cannot_compare")
        self.assertRegex(report["error"] or " ".join(tensor.get("error", "") for tensor in report["tensors"]), pattern)

    def test_each_way_of_torch_save(self):
        torch.save({name: x.clone(memory_format=torch.contiguous_format) for name, x in self.expected.items()}, "e.pt")
        for protocol, zipped in [(2, True), (1, True), (5, True), (2, False), (4, False)]:
            torch.save(self.actual, "a.pth", pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
            self.expect_verdicts(self.wanted, "a.pth", "e.pt", "--check-dtype")

    def test_each_value_is_read_as_pytorch_reads_it(self):
        codes = torch.arange(256, dtype=torch.uint8)
        tensors = {str(dtype): codes.clone().view(dtype) for dtype in TYPES if dtype != torch.bool}
        z = torch.randn(5, dtype=torch.complex64)
        tensors.update(conjugate=z.conj(), negative=z.clone().conj().imag)
        torch.save(tensors, "a.pt")
        wide = {name: x.to(torch.complex128 if x.is_complex() else torch.float64) for name, x in tensors.items()}
        wide.update({name: x for name, x in tensors.items() if name.endswith("int64")})
        np.savez("e.npz", **{name: x.resolve_conj().resolve_neg().numpy() for name, x in wide.items()})
        self.assertEqual(
            set(verdicts("a.pt", "e.npz", "--rtol", "0", "--atol", "0", "--equal-nan").values()), {"close"}
        )

    def test_numpy_against_torch(self):
        names = [name for name in self.wanted if name.split()[0].removeprefix("torch.") in NUMPY_TYPES.split()]
        torch.save({name: self.expected[name] for name in names}, "e.pt")
        arrays = {name: self.actual[name].cpu().numpy() for name in names}
        np.savez("a.npz", **arrays)
        self.expect_verdicts(names, "a.npz", "e.pt", "--check-dtype")
        np.savez_compressed("a.npz", **{name: x.astype(x.dtype.newbyteorder(), "F") for name, x in arrays.items()})
        self.expect_verdicts(names, "a.npz", "e.pt", "--check-dtype")
        Path("folder").mkdir()
        for name, array in arrays.items():
            np.save(f"folder/{name}.npy", array)
        self.expect_verdicts(names, "folder", "e.pt", "--check-dtype")

    def test_nesting_and_plain_values(self):
        model = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2)).to(DEVICE)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
        model(torch.randn(4, 3, device=DEVICE)).sum().backward()
        optimizer.step()
        noted = torch.ones(2)
        noted.note = "an attribute"
        checkpoint = {
            "model": model.state_dict(),
            "optimizer": optimizer.state_dict(),
            "rest": [(noted, noted.as_subclass(Marked)), {("a", 1): noted.topk(1)}],
            "plain": [None, "text", b"bytes", {1}, torch.float16, torch.device("cpu"), noted.shape, torch.__version__],
            "loss": 0.5,
        }
        torch.save(checkpoint, "e.pt")
        torch.save({**checkpoint, "loss": 0.75, "epoch": 2**70}, "a.pt")
        found = verdicts("a.pt", "e.pt")
        self.assertEqual([name for name in found if found[name] != "close"], ["loss"])
        self.assertEqual(list(found)[:7], [f"model.{name}" for name in model.state_dict()])
        self.assertEqual(list(found)[-5:-1], ["rest.0.0", "rest.0.1", "rest.1.a,1.0", "rest.1.a,1.1"])
        self.assertIn("optimizer.state.3.momentum_buffer", found)
        torch.jit.script(model[0]).save("script.pt")
        torch.save(model[0].state_dict(), "e.pt")
        self.assertEqual(verdicts("script.pt", "e.pt"), {"weight": "close", "bias": "close"})

    def test_sparse_and_quantized_tensors(self):
        forms = [torch.Tensor.to_sparse, torch.Tensor.to_sparse_csr, torch.Tensor.to_sparse_csc]
        forms += [lambda x: x.to_sparse_bsr(2), lambda x: torch.quantize_per_tensor(x, 0.1, 3, torch.qint8)]
        for form, factor in itertools.product(forms, (1, 2)):
            torch.save(form(factor * torch.eye(4)), "a.pt")
            torch.save(form(torch.eye(4)), "e.pt")
            self.assertEqual(run("a.pt", "e.pt")["verdict"], "close" if factor == 1 else "not_close")

    def test_text_as_numpy_writes_it(self):
        values = np.random.default_rng(1).standard_normal((2, 3, 30)).astype("f4")
        np.save("e.npy", values)
        rows = values.reshape(6, 30)
        np.savetxt("a.txt", rows, header="a note")
        np.savetxt("b.csv", rows, "%.9g", ",", header="a,b", comments="")
        values.tofile("c.txt", " ")
        Path("d.txt").write_text(np.array2string(values, floatmode="unique"))
        Path("e.txt").write_text(np.array_repr(values, precision=12))
        Path("f.json").write_text(json.dumps(values.tolist()))
        for name in ("a.txt", "b.csv", "c.txt", "d.txt", "e.txt", "f.json"):
            self.assertEqual(run(name, "e.npy", "--ulp", "0", "--dtype", "float32")["verdict"], "close", name)
        Path("g.txt").write_text(str(torch.from_numpy(values)))
        self.assertEqual(run("g.txt", "e.npy")["tensors"][0]["mistake"]["kind"], "few_digits")

    def test_other_objects_are_named_and_never_run(self):
        x = torch.ones(3)
        for thing, pattern in [
            ({"x": x, "trap": Trap()}, "posix.mkdir, which is neither a tensor nor a plain value"),
            (torch.nn.Linear(1, 1), r"Linear.*state_dict"),
            ({"args": argparse.Namespace()}, "argparse.Namespace"),
            ({"x": x.numpy()}, "from_numpy"),
            (x.to("meta"), "meta tensor"),
            (x.expand(2**40, 3), "past the limit"),
            ({"a.b": x, "a": {"b": x}}, "two things named 'a.b'"),
        ]:
            torch.save(thing, "a.pt")
            self.expect_refusal(pattern, "a.pt", "a.pt")
        np.savez("a.npz", trap=np.array([Trap()]))
        self.expect_refusal("pickled", "a.npz", "a.npz")
        self.assertFalse(Path("sprung").exists())

    def test_shared_parts_cannot_multiply(self):
        loop, bomb = [], [None]
        loop.append(loop)
        for _ in range(40):
            bomb = [bomb, bomb]
        for thing, pattern in [(loop, "holds itself"), (bomb, "repeats its parts")]:
            torch.save(thing, "a.pt")
            self.expect_refusal(pattern, "a.pt", "a.pt")

    def test_a_file_from_a_big_endian_machine(self):
        x = torch.randn(4, dtype=torch.complex64)
        torch.save(x.conj(), "e.pt")
        repack("e.pt", "a.pt", {"byteorder": b"big", "data/0": x.numpy().byteswap().tobytes()})
        self.assertEqual(run("a.pt", "e.pt")["verdict"], "close")

    def test_damage(self):
        x = torch.arange(1000.0)
        torch.save(x, "e.pt")
        torch.save(x, "old.pt", _use_new_zipfile_serialization=False)
        np.savez_compressed("e.npz", x=x.numpy())
        saved, packed = Path("e.pt").read_bytes(), Path("e.npz").read_bytes()
        sizes = packed.rindex(b"PK\1\2") + 24
        for damaged, pattern in [
            (saved[:-100], "cut off"),
            (Path("old.pt").read_bytes()[:-1], "cut off in its storage"),
            (saved.replace(struct.pack("f", 500), b"oops"), "data/0' is damaged: CRC"),
            (packed[:300] + b"oops" + packed[304:], "x.npy' is damaged"),
            (packed[:sizes] + struct.pack("<I", 2**31) + packed[sizes + 4 :], "claims a size of 2147483648 bytes"),
        ]:
            Path("a.pt").write_bytes(damaged)
            self.expect_refusal(pattern, "a.pt", "e.pt")
        repack("e.pt", "a.pt", {"data/0": bytes(3996)})
        self.expect_refusal("needs 4000 bytes of a storage", "a.pt", "e.pt")


if __name__ == "__main__":
    passed = unittest.main(exit=False).result.wasSuccessful()
    print(f"PyTorch {torch.__version__} on {DEVICE}, {len(TYPES)} types: {dict(checked)}")
    raise SystemExit(not passed)
