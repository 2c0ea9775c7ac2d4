"""The worker's end of its connection to biopsy. src/exec/worker.cpp is the other."""

import json
import os
import select
import socket
from typing import Any, BinaryIO

Message = dict[str, Any]

MARK = b"#biopsy "  # Banners and profile scripts write to standard output too.
BLOCK = 1 << 20
LOCAL_BLOCK = 1 << 16


class Channel:
    """Takes over standard input and output, so that nothing that a runtime reads or prints gets in between."""

    def __init__(self, is_local: bool) -> None:
        self.is_local = is_local
        self.offered: list[int] = []  # A connection that has come with a job, for a copy of this worker.
        self.source, self.sink = os.dup(0), os.dup(1)
        self.received = b""
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def close(self) -> None:
        os.close(self.source)
        os.close(self.sink)

    def move_to_offered(self) -> None:
        self.close()
        self.source = self.offered.pop()
        self.sink = os.dup(self.source)
        os.set_inheritable(self.source, False)

    def has_input(self, seconds: float, *or_else: int) -> bool:
        """The end of the connection counts too. Input on another socket only ends the wait."""
        return bool(self.received) or self.source in select.select([self.source, *or_else], [], [], seconds)[0]

    def read_more(self) -> None:
        if self.is_local:
            with socket.socket(fileno=os.dup(self.source)) as connection:
                block, offered, _, _ = socket.recv_fds(connection, LOCAL_BLOCK, 1)
            self.offered += offered
        else:
            block = os.read(self.source, BLOCK)
        if not block:
            raise EOFError
        self.received += block

    def receive(self) -> Message:
        while b"\n" not in self.received:
            self.read_more()
        line, _, self.received = self.received.partition(b"\n")
        message: Message = json.loads(line)
        return message

    def receive_bytes(self, count: int, file: BinaryIO) -> None:
        while count > 0:
            if not self.received:
                self.read_more()
            block, self.received = self.received[:count], self.received[count:]
            count -= file.write(block)

    def write(self, data: bytes) -> None:
        left = memoryview(data)
        while left:
            left = left[os.write(self.sink, left) :]

    def send(self, message: Message) -> None:
        self.write(b"\n" + MARK + json.dumps(message).encode() + b"\n")
