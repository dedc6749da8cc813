"""Runs in a recorded program's own interpreter, while one of its threads waits to launch a kernel."""

from __future__ import annotations

import gc
import os
import sys
import threading
from collections.abc import Iterator
from types import FrameType

LIBRARY_MARKS = ("/site-packages/", "/dist-packages/", "/torchinductor_", os.path.dirname(os.__file__) + "/")


def frames(thread: int | None) -> Iterator[FrameType]:
    frame = sys._current_frames().get(thread or 0)
    while frame:
        if frame.f_globals is not globals():
            yield frame
        frame = frame.f_back


def is_users(frame: FrameType) -> bool:
    name = frame.f_code.co_filename
    if name.startswith("<"):  # generated code, unless it is what `python -c` runs
        return frame.f_globals.get("__name__") == "__main__"
    return not any(mark in name for mark in LIBRARY_MARKS)


def place(thread: int) -> Iterator[str]:
    """The user's innermost line. Autograd and XLA launch from threads of their own, while the main one waits."""
    stack = [*frames(thread), *frames(threading.main_thread().ident)]
    for frame in [*filter(is_users, stack), *stack][:1]:
        yield f"place {os.fsencode(frame.f_code.co_filename).decode(errors='replace')}:{frame.f_lineno}"


def tensors() -> Iterator[str]:
    """A graph's own pool stays whole, since the graph uses blocks that have long been freed."""
    torch = sys.modules.get("torch")
    if not torch or not torch.cuda.is_initialized() or torch.cuda.get_allocator_backend() != "native":
        return
    for segment in torch.cuda.memory_snapshot():
        if any(segment.get("segment_pool_id", ())):
            continue
        address = segment["address"]
        yield f"segment {address} {segment['total_size']}"
        for block in segment["blocks"]:
            in_use = block["state"] != "inactive"
            yield f"tensor {address} {block['requested_size'] if in_use else block['size']}"
            address += block["size"]


def ask(thread: int, for_tensors: bool) -> str:
    collects = gc.isenabled()
    gc.disable()  # a collection could free device memory behind the recorder's back
    try:
        return "\n".join([*place(thread), *(tensors() if for_tensors else ())])
    finally:
        if collects:
            gc.enable()
