"""The memory in which kerf-attn lays out a case, and what differs between a GPU and the CPU."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

from .wire import Message

POISON = 0xFF
HEAD_START_CYCLES = 4_000_000


class Device:
    def __init__(self, name: str) -> None:
        self.is_gpu = name == "cuda"
        self.arena = torch.empty(0, dtype=torch.uint8, device=name)

    def title(self) -> str:
        return str(torch.cuda.get_device_name()) if self.is_gpu else "the CPU"

    def allocate(self, size: int) -> int:
        self.arena = self.arena.new_empty(0)
        if self.is_gpu:
            torch.cuda.empty_cache()
        self.arena = self.arena.new_empty(size)
        return int(self.arena.data_ptr())

    def span(self, address: int, size: int) -> Tensor:
        return self.arena.narrow(0, address - self.arena.data_ptr(), size)

    def tensor(self, description: Message) -> Tensor:
        """Its storage is its buffer with the guards, so that it aliases only what it would in a real program."""
        if not description["storage"]:
            return torch.empty(description["shape"], device="meta")
        start = description["storage"] - self.arena.data_ptr()
        storage = self.arena.untyped_storage()[start : start + description["bytes"]]
        tensor = self.arena.new_empty(0, dtype=getattr(torch, description["dtype"]))
        return tensor.set_(storage, description["offset"], description["shape"], description["strides"])

    def wait(self) -> None:
        if self.is_gpu:
            torch.cuda.synchronize()

    @contextlib.contextmanager
    def poisoning(self, results: Iterable[Tensor]) -> Iterator[None]:
        """Makes torch.empty() give NaN, where it could give the right answer of an earlier call."""
        if self.is_gpu:
            # The allocator hands out these same blocks next.
            blocks = [self.arena.new_full((each.nbytes,), POISON) for each in results for _ in range(2)]
            del blocks
            yield
            return
        torch._C._set_deterministic_algorithms(True, warn_only=True)
        try:
            yield
        finally:
            torch._C._set_deterministic_algorithms(False)

    def time(self, prepare: Callable[[], Callable[[], Any]], count: int, flush_bytes: int) -> Message:
        """The seconds of each call that `prepare` returns, on the device and on the host."""
        if not self.is_gpu:
            host = [seconds_in(prepare()) for _ in range(count)]
            return {"device": host, "host": host}
        flush, host = self.arena.new_empty(flush_bytes), []
        events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(count)]
        for start, end in events:
            call = prepare()
            # Python queues the call while the GPU waits, so that its own time is not counted.
            torch.cuda._sleep(HEAD_START_CYCLES)
            flush.zero_()
            start.record()
            host.append(seconds_in(call))
            end.record()
        self.wait()
        return {"device": [start.elapsed_time(end) / 1e3 for start, end in events], "host": host}


def seconds_in(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
