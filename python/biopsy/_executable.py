"""Runs the executable. It is no extension module, since the runtimes bring their own protobuf."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from biopsy._janitor import janitor


class BiopsyError(Exception):
    """Wrong usage or unusable input. The message names the object, the cause and what to try."""


def executable() -> str:
    """The one that the wheel carries; else the one that BIOPSY names, or that is on the path."""
    bundled = Path(__file__).parent / "_native" / "bin" / "biopsy"
    found = str(bundled) if bundled.exists() else os.environ.get("BIOPSY") or shutil.which("biopsy")
    if not found:
        raise BiopsyError("the biopsy executable was not found. Install the wheel, or name it with BIOPSY.")
    return found


def environment() -> dict[str, str]:
    return {"BIOPSY_PYTHON": sys.executable, **os.environ}


def flags(**options: Any) -> list[str]:
    """`max_checks=3` becomes `--max-checks=3`. A list repeats its flag; None and False leave it out."""
    words = []
    for name, value in options.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words += [f"{flag}={item}" for item in (value if isinstance(value, list | tuple) else [value])]
    return words


def call(
    command: str, paths: Iterable[Any], options: list[str], text: str = "", variables: dict[str, str] | None = None
) -> dict[str, Any]:
    """Returns the command's JSON. A negative finding is a result like any other."""
    # A path goes first, where no flag can take it for its own, and may not look like one.
    files = [os.path.join(".", path) if os.fspath(path).startswith("-") else os.fspath(path) for path in paths]
    arguments = [executable(), *command.split(), *files, *options, "--json", "--quiet"]
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(
            arguments, stdin=pipe, stdout=pipe, stderr=pipe, env=environment() | (variables or {})
        ) as process,
        janitor('kill "$1"', str(process.pid)),
    ):
        try:
            output, errors = process.communicate(text.encode(errors="surrogateescape"))
        except KeyboardInterrupt:
            process.send_signal(signal.SIGINT)  # Unlike a kill, this lets it clean up.
            process.communicate()
            raise
    if process.returncode not in (0, 1):
        message = errors.decode(errors="backslashreplace").strip().removeprefix("biopsy: ")
        raise BiopsyError(message or f"biopsy ended with status {process.returncode}")
    document: dict[str, Any] = json.loads(output)
    return document


def main() -> None:
    """The `biopsy` script."""
    os.execve(executable(), ["biopsy", *sys.argv[1:]], environment())
