"""The commands that pip installs. Each becomes the program of its name."""

import functools
import os
import signal
import sys

from kerf import CUDA, PREFIX, has_own_compiler


def given_environment() -> dict[bytes, bytes]:
    """Python adds LC_CTYPE to os.environ in the C locale, which would change the quotes in compilers' messages."""
    with open("/proc/self/environ", "rb") as file:
        entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    return {name: value for name, equals, value in entries if name and equals}


def become(program: str) -> None:
    environment = given_environment()
    if has_own_compiler():  # it looks for its libraries in lib64, and its package puts them in lib
        folders = [environment.get(b"LIBRARY_PATH"), os.fsencode(f"{CUDA}/lib")]
        environment[b"LIBRARY_PATH"] = b":".join(filter(None, folders))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    path = f"{PREFIX}/bin/{program}"
    os.execve(path, [path, *sys.argv[1:]], environment)


autodd = functools.partial(become, "autodd")
irdump = functools.partial(become, "irdump")
assert_close = functools.partial(become, "assert_close")
kerf_attn = functools.partial(become, "kerf-attn")
kerf_replay = functools.partial(become, "kerf-replay")
