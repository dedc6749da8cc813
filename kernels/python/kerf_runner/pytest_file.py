"""A failing call as a test that needs only PyTorch and the function. Its tensors lie beside it, guards and all."""

import os
import shutil
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .call import Call
from .target import Target
from .wire import Message

ADAPTERS = "kerf_adapters"
TEMPLATE = """\
{heading}{faulthandler}import sys
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parent / {folder!r}))
{importing}


def test_attention():
    saved = torch.load(Path(__file__).with_suffix(".pt"), weights_only=True)
{body}
"""


def expected_values(request: Message, call: Call) -> dict[str, Tensor]:
    """The payload holds a float64 image of each result's storage, with NaN where nothing is expected."""
    images = request["payload"].view(torch.float64).split([result["elements"] for result in request["results"]])
    values = {}
    for result, image in zip(request["results"], images, strict=True):
        like = call.tensors[result["tensor"]]
        values[result["name"]] = image.clone().as_strided(like.shape, like.stride(), like.storage_offset()).clone()
    return values


def call_lines(call: Call, saved: dict[str, Tensor], with_lse: bool) -> list[str]:
    arguments, lines = call.arguments, []

    def spell(name: str, value: Any) -> str:
        if not isinstance(value, Tensor):
            return repr(value)
        saved[name] = value.detach()
        kind = f"{str(value.dtype).removeprefix('torch.')} {tuple(value.shape)}"
        strides = "" if value.is_contiguous() else f", strides {value.stride()}"
        lines.append(f'{name} = saved["{name}"]{".requires_grad_()" * value.requires_grad}  # {kind}{strides}')
        return name

    keywords = arguments.keywords | ({str(arguments.lse_keyword): True} if with_lse else {})
    words = [spell(name, value) for name, value in arguments.positional.items()]
    words += [f"{name}={spell(name, value)}" for name, value in keywords.items()]
    dout = spell("dout", call.tensors["dout"]) if call.is_backward else None
    lines.append(f"result = {arguments.function.name}({', '.join(words)})")
    lines.append("out, lse = result[:2]" if with_lse else "out = result if torch.is_tensor(result) else result[0]")
    if dout:
        given = {id(value): name for name, value in (arguments.positional | keywords).items()}
        leaves = ", ".join(given[id(leaf)] for leaf in call.leaves.values())
        lines.append(f"{', '.join(call.leaves)} = torch.autograd.grad(out, ({leaves}), dout.to(out.dtype))")
    return lines


def check_lines(result: Message, expected: Tensor) -> list[str]:
    name = result["name"]
    actual, wanted = name if name == result["tensor"] else f"{result['tensor']}_cache", f'saved["expected_{name}"]'
    lines = []
    if expected.isnan().any():
        lines.append(f"known = ~{wanted}.isnan()")
        actual, wanted = f"{actual}.cpu().double()[known]", f"{wanted}[known]"
    else:
        actual += ".cpu().double()"
    return [
        *lines,
        f"torch.testing.assert_close({actual}, {wanted}, atol={result['atol']:.4g}, rtol={result['rtol']:.4g})",
    ]


def write_pytest_file(request: Message, target: Target, call: Call) -> None:
    path = Path(request["path"]).absolute()
    expected = expected_values(request, call)
    saved = {f"expected_{name}": values for name, values in expected.items()}
    lines = call_lines(call, saved, "lse" in expected)
    for result in request["results"]:
        lines += check_lines(result, expected[result["name"]])
    if seconds := request["hang_seconds"]:
        lines = [f"faulthandler.dump_traceback_later({seconds:g}, exit=True, file=sys.__stderr__)", *lines]
        lines.append("faulthandler.cancel_dump_traceback_later()")
    folder = target.folder
    if target.module_name.startswith(f"{ADAPTERS}."):
        folder = path.parent
        shutil.copytree(Path(__file__).parent.parent / ADAPTERS, folder / ADAPTERS, dirs_exist_ok=True)
    name = call.arguments.function.name.partition(".")[0]
    importing = f"from {target.module_name} import {name}"
    if not all(part.isidentifier() for part in target.module_name.split(".")):
        importing = f"{name} = __import__({target.module_name!r}).{name}"
    text = TEMPLATE.format(
        heading=request["heading"],
        faulthandler="import faulthandler\n" if seconds else "",
        folder=os.path.relpath(folder.resolve(), path.parent.resolve()),
        importing=importing,
        body="\n".join(f"    {line}" for line in lines),
    )
    torch.save(saved, path.with_suffix(".pt"))
    path.write_text(text, encoding="utf-8")
