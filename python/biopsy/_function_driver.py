"""The runner behind a Python function: it passes each call on to the process that has the function."""

import os
from collections.abc import Callable
from multiprocessing.connection import Client
from typing import Any


def load(path: str, slot: str, **keys: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    channel = Client(os.environ[f"BIOPSY_RUNNER_SOCKET_{slot}"], "AF_UNIX")

    def ask(question: Any) -> Any:
        channel.send(question)
        error, answer = channel.recv()
        if error:
            raise type(error, (Exception,), {})(answer)  # Its own class may exist only in the notebook.
        return answer

    ask((path, keys))
    return ask
