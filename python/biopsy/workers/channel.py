"""The worker's end of its connection to biopsy. src/exec/worker.cpp is the other."""

import json
import os
import select
from typing import Any, BinaryIO

Message = dict[str, Any]

MARK = b"#biopsy "  # Banners and profile scripts write to standard output too.
BLOCK = 1 << 20


class Channel:
    """Takes over standard input and output, so that nothing that a runtime reads or prints gets in between."""

    def __init__(self) -> None:
        self.source, self.sink = os.dup(0), os.dup(1)
        self.received = b""
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def close(self) -> None:
        os.close(self.source)
        os.close(self.sink)

    def has_input(self, seconds: float) -> bool:
        """The end of the connection counts too."""
        return bool(self.received or select.select([self.source], [], [], seconds)[0])

    def read_more(self) -> None:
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
