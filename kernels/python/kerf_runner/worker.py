"""The requests of kernels/cli/subject/python.c. Those that return None get no reply."""

import sys
import traceback
from pathlib import Path

import torch
from torch import Tensor

from .arguments import Arguments
from .call import BadResult, Call, is_refusal
from .compiling import report_compiling
from .device import Device
from .pytest_file import write_pytest_file
from .target import NotOffered, Target
from .wire import Message, Wire

SHOWN_FRAMES = 3
# Some exceptions, such as Triton's, quote a whole function first.
SHOWN_LINES = 4


def describe(error: BaseException) -> str:
    """The first line names the error, and the rest are its place in the user's code."""
    if isinstance(error, BadResult):
        return str(error)
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    ours = (str(Path(__file__).parent), "<frozen")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
    mine = [frame for frame in frames if "-packages/" not in frame.filename] or frames
    places = [f"at {frame.filename}:{frame.lineno}: {frame.line}" for frame in mine[-SHOWN_FRAMES:]]
    return "\n".join([": ".join([type(error).__name__, *lines[:1]]), *lines[1:][-SHOWN_LINES:], *places])


class Worker:
    target: Target
    device: Device

    def __init__(self, wire: Wire) -> None:
        self.wire = wire

    def serve(self) -> None:
        while request := self.wire.receive():
            reply = self.answer(request)
            if reply is not None:
                sys.stdout.flush()
                sys.stderr.flush()
                self.wire.send({"status": "ok"} | reply)

    def answer(self, request: Message) -> Message | None:
        try:
            reply: Message | None = getattr(self, f"do_{request['op']}")(request)
            return reply
        except (Exception, SystemExit) as error:
            return self.failure(error)

    def failure(self, error: BaseException) -> Message:
        try:
            if hasattr(self, "device") and not isinstance(error, NotOffered):
                self.device.wait()
        except RuntimeError as fault:
            return {"status": "fault", "message": str(fault).partition("\n")[0]}
        if isinstance(error, torch.cuda.OutOfMemoryError | MemoryError):
            return {"status": "no_memory"}
        if hasattr(self, "target") and (is_refusal(error) or self.target.skips(error)):
            return {"status": "refused", "message": str(error).partition("\n")[0] or type(error).__name__}
        return {"status": "raised", "message": describe(error)}

    def do_open(self, request: Message) -> Message:
        if request["device"] == "cuda" and not torch.cuda.is_available():
            return {"status": "unavailable", "message": "PyTorch sees no GPU; --device cpu needs none"}
        if request["threads"]:
            torch.set_num_threads(request["threads"])
        report_compiling(self.wire)
        self.target, self.device = Target(request["target"]), Device(request["device"])
        names = ", ".join(function.name for function in self.target.forms.values())
        found = {"functions": f"{names} of {self.target.module_name}", "file": self.target.file}
        return found | {"device": self.device.title(), "conventions": self.target.conventions}

    def do_allocate(self, request: Message) -> Message:
        return {"address": self.device.allocate(request["bytes"])}

    def do_upload(self, request: Message) -> None:
        self.device.span(request["to"], request["payload"].numel()).copy_(request["payload"])

    def do_download(self, request: Message) -> None:
        self.wire.send({"status": "ok"}, self.device.span(request["from"], request["bytes"]).cpu())

    def do_copy(self, request: Message) -> None:
        self.device.span(request["to"], request["bytes"]).copy_(self.device.span(request["from"], request["bytes"]))

    def do_fill(self, request: Message) -> None:
        self.device.span(request["to"], request["bytes"]).fill_(request["value"])

    def prepare(self, case: Message) -> Call:
        tensors: dict[str, Tensor] = {name: self.device.tensor(each) for name, each in case["tensors"].items()}
        return Call(Arguments(self.target, case, tensors))

    def do_plan(self, request: Message) -> Message:
        return {"function": self.prepare(request["case"]).arguments.function.name}

    def do_call(self, request: Message) -> Message:
        call = self.prepare(request["case"])
        with self.device.poisoning(call.tensors[name] for name in ("out", "lse", *call.leaves) if name in call.tensors):
            results = call.run()
        # The function may have used a stream of its own.
        self.device.wait()
        for name, result in results.items():
            call.tensors[name].copy_(result.detach())
        self.device.wait()
        return {"has_lse": "lse" in results}

    def do_time(self, request: Message) -> Message:
        return self.device.time(self.prepare(request["case"]).to_time, request["count"], request["flush_bytes"])

    def do_write_test(self, request: Message) -> Message:
        write_pytest_file(request, self.target, self.prepare(request["case"]))
        return {}
