"""Lets a Python function serve as `--check`: the command calls back into this process."""

from __future__ import annotations

import contextlib
import os
import shlex
import socketserver
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

CheckFunction = Callable[[Path, Path], bool]
"""Takes the paths of a model and of its inputs, and returns True if the model shows the failure."""

CLIENT = """
import os, socket, sys
channel = socket.socket(socket.AF_UNIX)
channel.connect(sys.argv[1])
channel.sendall(b"\\0".join(map(os.fsencode, sys.argv[2:])))
channel.shutdown(socket.SHUT_WR)
sys.exit(int(channel.recv(1) or 0))
"""


@contextlib.contextmanager
def as_command(function: CheckFunction) -> Iterator[str]:
    """If the function raises, every later check passes, which ends the search, and the exception is raised again."""
    errors: list[BaseException] = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            model, inputs = (Path(os.fsdecode(path)) for path in self.rfile.read().split(b"\0"))
            try:
                fails = not errors and function(model, inputs)
            except BaseException as error:
                errors.append(error)
                fails = False
            with contextlib.suppress(OSError):  # The check may have been cancelled meanwhile.
                self.wfile.write(b"1" if fails else b"0")

    with tempfile.TemporaryDirectory() as folder, socketserver.UnixStreamServer(f"{folder}/check", Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield shlex.join([sys.executable, "-IS", "-c", CLIENT, f"{folder}/check"]) + " {model} {inputs}"
        finally:
            server.shutdown()
            if errors:
                raise errors[0]
