"""Lets a Python function serve as `--check`: the command calls back into this process."""

from __future__ import annotations

import contextlib
import os
import shlex
import socketserver
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

CheckFunction = Callable[[Path, Path], bool | subprocess.CompletedProcess[Any]]
"""Takes the paths of a model and of its inputs. Returns True for the failure, or a finished process to be judged."""

CLIENT = """
import os, socket, sys
channel = socket.socket(socket.AF_UNIX)
channel.connect(sys.argv[1])
channel.sendall(b"\\0".join(map(os.fsencode, sys.argv[2:])))
channel.shutdown(socket.SHUT_WR)
answer = channel.makefile("rb").read() or b"\\0"
sys.stdout.buffer.write(answer[1:])
sys.exit(answer[0])
"""


def _encode(result: bool | subprocess.CompletedProcess[Any]) -> bytes:
    """The exit status that the command is to have, as one byte, and then its output."""
    if not isinstance(result, subprocess.CompletedProcess):
        return bytes([bool(result)])
    status = result.returncode if result.returncode >= 0 else 128 - result.returncode  # As a shell reports a signal.
    return bytes([status]) + b"\n".join(os.fsencode(text) for text in (result.stdout, result.stderr) if text)


@contextlib.contextmanager
def as_command(function: CheckFunction) -> Iterator[str]:
    """If the function raises, every later check passes, which ends the search, and the exception is raised again."""
    errors: list[BaseException] = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            model, inputs = (Path(os.fsdecode(path)) for path in self.rfile.read().split(b"\0"))
            try:
                answer = _encode(not errors and function(model, inputs))
            except BaseException as error:
                errors.append(error)
                answer = _encode(False)
            with contextlib.suppress(OSError):  # The check may have been cancelled meanwhile.
                self.wfile.write(answer)

    with tempfile.TemporaryDirectory() as folder, socketserver.UnixStreamServer(f"{folder}/check", Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield shlex.join([sys.executable, "-IS", "-c", CLIENT, f"{folder}/check"]) + " {model} {inputs}"
        finally:
            server.shutdown()
            if errors:
                raise errors[0]
