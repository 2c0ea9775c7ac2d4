"""Lets a Python function serve as `--check`: the command calls back into this process."""

from __future__ import annotations

import contextlib
import os
import shlex
import socketserver
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from biopsy._janitor import scratch_folder

CheckFunction = Callable[[Path, Path], bool | subprocess.CompletedProcess[Any]]
"""Takes the paths of a model and of its inputs. Returns True for the failure, or a finished process to be judged."""

# Without an answer it stops biopsy, since any exit status would be taken for a verdict and go into the journal.
CLIENT = """
import os, signal, socket, sys
try:
    channel = socket.socket(socket.AF_UNIX)
    channel.connect(os.environ["BIOPSY_CHECK_SOCKET"])
    channel.sendall(b"\\0".join(map(os.fsencode, sys.argv[2:])))
    channel.shutdown(socket.SHUT_WR)
    answer = channel.makefile("rb").read()
except OSError:
    answer = b""
if not answer:
    os.kill(int(sys.argv[1]), signal.SIGTERM)
    signal.pause()
sys.stdout.buffer.write(answer[1:])
sys.exit(answer[0])
"""

# The same for every call, or a search could not be resumed. So the socket is named in the environment.
COMMAND = shlex.join([sys.executable, "-IS", "-c", CLIENT]) + " $PPID {model} {inputs}"


def _encode(result: bool | subprocess.CompletedProcess[Any]) -> bytes:
    """The exit status that the command is to have, as one byte, and then its output."""
    if not isinstance(result, subprocess.CompletedProcess):
        return bytes([bool(result)])
    status = result.returncode if result.returncode >= 0 else 128 - result.returncode  # As a shell reports a signal.
    return bytes([status]) + b"\n".join(os.fsencode(text) for text in (result.stdout, result.stderr) if text)


@contextlib.contextmanager
def serving(function: CheckFunction) -> Iterator[dict[str, str]]:
    """Yields the environment that COMMAND needs. An exception in the function ends the search, and is raised again."""
    errors: list[BaseException] = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            model, inputs = (Path(os.fsdecode(path)) for path in self.rfile.read().split(b"\0"))
            try:
                answer = b"" if errors else _encode(function(model, inputs))
            except BaseException as error:
                errors.append(error)
                answer = b""
            with contextlib.suppress(OSError):  # The check may have been cancelled meanwhile.
                self.wfile.write(answer)

    with scratch_folder() as folder, socketserver.UnixStreamServer(f"{folder}/check", Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield {"BIOPSY_CHECK_SOCKET": f"{folder}/check"}
        finally:
            server.shutdown()
            if errors:
                raise errors[0]
