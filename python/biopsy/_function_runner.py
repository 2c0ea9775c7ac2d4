"""Lets a Python function serve as a runner. It stays in this process, since a notebook's cannot be imported."""

from __future__ import annotations

import contextlib
import functools
import inspect
import socketserver
import sys
import threading
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from biopsy._janitor import scratch_folder

RunnerFunction = Callable[..., Any]
"""Either `load(path)`, which returns a function from inputs to outputs, or `run(path, inputs)`."""


def _takes_inputs(function: RunnerFunction) -> bool:
    try:
        inspect.signature(function).bind("path")
    except TypeError:
        return True
    return False


def _answer(function: RunnerFunction, channel: Connection) -> None:
    path, keys = channel.recv()
    try:
        model = functools.partial(function, path) if _takes_inputs(function) else function(path, **keys)
        channel.send((None, None))
        while True:
            outputs = model(channel.recv())
            channel.send((None, outputs))
    except Exception as error:  # Also the end of the connection, after which nobody listens.
        channel.send((type(error).__name__, str(error)))


@contextlib.contextmanager
def serving_runner(function: RunnerFunction, slot: int) -> Iterator[tuple[str, dict[str, str]]]:
    """Yields the runner's specification, which is the same for every call, and the environment that it needs."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with contextlib.suppress(OSError, EOFError), Connection(self.request.dup().detach()) as channel:
                _answer(function, channel)

    with scratch_folder() as folder, socketserver.UnixStreamServer(f"{folder}/runner", Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        driver = Path(__file__).with_name("_function_driver.py")
        try:
            yield f"{driver}:slot={slot},python={sys.executable}", {f"BIOPSY_RUNNER_SOCKET_{slot}": f"{folder}/runner"}
        finally:
            server.shutdown()
