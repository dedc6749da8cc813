"""Imports PyTorch once, and forks a worker for each connection, so that replacing a dead one is cheap."""

import faulthandler
import os
import signal
import socket
from pathlib import Path

from .wire import Wire
from .worker import Worker


def work(wire: Wire, folder: Path) -> None:
    log = os.open(folder / f"{os.getpid()}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    faulthandler.enable()
    wire.send({"status": "ok", "pid": os.getpid()})
    Worker(wire).serve()


def watch_worker(wire: Wire, folder: Path) -> None:
    """Only a parent learns how a process ended."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if not (pid := os.fork()):
        work(wire, folder)
        return
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    ending = f"died of {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
    wire.send({"status": "died", "message": f"Python {ending}"})


def serve(folder_name: str) -> None:
    folder = Path(folder_name)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(folder / "socket"))
    listener.listen()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    os.write(1, b"\0")
    while True:
        connection, _ = listener.accept()
        if not os.fork():
            try:
                watch_worker(Wire(connection), folder)
            finally:
                os._exit(1)
        connection.close()
