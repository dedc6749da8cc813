"""Runs in a recorded program's own interpreter, while one of its threads waits to launch a kernel."""

from __future__ import annotations

import gc
import os
import sys
import threading
from collections.abc import Iterator

LIBRARY_MARKS = ("/site-packages/", "/dist-packages/", "/torchinductor_", os.path.dirname(os.__file__) + "/")


def places(thread: int | None) -> Iterator[tuple[str, int]]:
    frame = sys._current_frames().get(thread or 0)
    while frame:
        name = frame.f_code.co_filename
        if name != "<string>" or frame.f_globals is not globals():
            yield name, frame.f_lineno
        frame = frame.f_back


def place(thread: int) -> Iterator[str]:
    """The user's innermost line. Autograd and XLA launch from threads of their own, while the main one waits."""
    stack = [*places(thread), *places(threading.main_thread().ident)]
    own = [
        (name, line)
        for name, line in stack
        if not any(mark in name for mark in LIBRARY_MARKS) and (name == "<string>" or name[:1] != "<")
    ]
    for name, line in (own or stack)[:1]:
        yield f"place {os.fsencode(name).decode(errors='replace')}:{line}"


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
