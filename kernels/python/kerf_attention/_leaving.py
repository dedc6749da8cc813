"""Keeps a process from aborting when it ends just after a backward pass.

backward() returns while autograd's own thread may still be dropping the pass's Python objects, for which it needs
the GIL. If the interpreter has begun to shut down by then, it kills that thread inside a C++ destructor, and the
process aborts with "terminate called without an active exception".
"""

import contextlib
import time
from pathlib import Path

PAUSE_SECONDS = 0.001
MOST_PAUSES = 2000  # a daemon thread may be in the middle of a long pass


def autograd_states() -> list[bytes]:
    """The scheduler's letter for each of autograd's threads."""
    states = []
    for thread in Path("/proc/self/task").glob("*/stat"):
        with contextlib.suppress(OSError):  # it has ended
            name, _, fields = thread.read_bytes().rpartition(b") ")
            if b"(pt_autograd" in name:
                states.append(fields[:1])
    return states


def wait_for_autograd() -> None:
    """A thread that waits for the GIL sleeps too, but not on both sides of a pause."""
    slept = False
    for _ in range(MOST_PAUSES):
        sleeps = all(state == b"S" for state in autograd_states())
        if sleeps and slept:
            return
        slept = sleeps
        time.sleep(PAUSE_SECONDS)
