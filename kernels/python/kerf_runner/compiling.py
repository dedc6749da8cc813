"""Telling a call that compiles, which may take minutes, from one that hangs."""

import sys
import threading
import time
import traceback

from .wire import Wire

BEAT_SECONDS = 0.2
COMPILERS = (
    "<frozen importlib",
    "/triton/compiler/",
    "/triton/runtime/build.py",
    "/triton/runtime/autotuner.py",
    "/torch/_dynamo/convert_frame.py",
    "/torch/_inductor/compile_fx.py",
    "/torch/_inductor/codecache.py",
    "/torch/_functorch/_aot_autograd/autograd_cache.py",
    "/torch/utils/cpp_extension.py",
    "/cutlass/base_dsl/dsl.py",
    "/cupy/cuda/compiler.py",
    "/flashinfer/jit/",
    "/tilelang/engine/",
    "/tilelang/cache/",
)


def is_compiling() -> bool:
    frames = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
    return any(part in frame.f_code.co_filename for frame in frames for part in COMPILERS)


def report_compiling(wire: Wire) -> None:
    """From now on, says so on the wire several times a second, and says when it is over."""

    def beat() -> None:
        before = False
        while True:
            time.sleep(BEAT_SECONDS)
            if (now := is_compiling()) or before:
                wire.send({"status": "compiling" if now else "running"})
            before = now

    threading.Thread(target=beat, daemon=True).start()
