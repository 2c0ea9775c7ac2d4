"""Cleans up after a caller that is killed, when no `finally` runs."""

from __future__ import annotations

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator


@contextlib.contextmanager
def janitor(script: str, argument: str) -> Iterator[None]:
    """A shell runs the script, with the argument as `$1`, if our end of its pipe closes before the block ends."""
    words = ["/bin/sh", "-c", f"read -r _; {script}", "biopsy-janitor", argument]
    nowhere = subprocess.DEVNULL
    with subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True
    ) as shell:
        try:
            yield
        finally:
            shell.kill()


@contextlib.contextmanager
def scratch_folder() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, janitor('command -p rm -rf -- "$1"', folder):
        yield folder
