"""The connection to kerf-attn: each message is a line of JSON, followed by as many bytes as its "payload" says."""

import ctypes
import json
import socket
import threading
from typing import Any, TypeAlias

import torch
from torch import Tensor

Message: TypeAlias = dict[str, Any]


def bytes_of(tensor: Tensor) -> memoryview:
    """Of a flat uint8 tensor in host memory. Tensor.numpy() would need NumPy."""
    return memoryview((ctypes.c_char * tensor.numel()).from_address(tensor.data_ptr()))


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.reader = connection.makefile("rb")
        self.lock = threading.Lock()

    def receive(self) -> Message | None:
        line = self.reader.readline()
        if not line:
            return None
        message: Message = json.loads(line)
        if "payload" in message:
            message["payload"] = torch.empty(message["payload"], dtype=torch.uint8, device="cpu")
            self.reader.readinto(bytes_of(message["payload"]))
        return message

    def send(self, message: Message, payload: Tensor | None = None) -> None:
        with self.lock:
            line = json.dumps(message, ensure_ascii=False).replace("\\u0000", "") + "\n"
            self.connection.sendall(line.encode(errors="replace"))
            if payload is not None:
                self.connection.sendall(bytes_of(payload))
