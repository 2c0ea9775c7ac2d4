"""The first code that runs on another machine. It comes through standard input, followed by a call of `arrive`."""

import os
import shutil
import sys
import tempfile


def leave_janitor(folder: str) -> None:
    """A worker that is killed cannot remove its files, so a process of another session waits for it to end."""
    waiting, held = os.pipe()
    if os.fork() == 0:
        os.setsid()
        for descriptor in 0, 1, 2, held:
            os.close(descriptor)
        os.read(waiting, 1)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)
    os.set_inheritable(held, True)


def arrive(sources: dict[str, str], driver: str, kind: str) -> None:
    """Writes the worker's files, which come in hexadecimal, and becomes the worker."""
    folder = tempfile.mkdtemp(prefix="biopsy-")
    leave_janitor(folder)
    for name, source in sources.items():
        path = os.path.join(folder, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(bytes.fromhex(source))
    worker = os.path.join(folder, "worker.py")
    os.execv(sys.executable, [sys.executable, "-B", worker, os.path.join(folder, driver), kind, "far"])
