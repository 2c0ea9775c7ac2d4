"""A folder with one model and its inputs, in which commands are run and logged."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import models
import numpy as np

from bugs.case import Built

REPORT = "report"
INPUTS = "inputs.npz"
SAMPLES = "samples"
LOG = "log.txt"
SOURCES = [Path(models.__file__), *Path(__file__).parent.glob("*.py")]


def stored(build: Callable[[], Built], folder: Path) -> Path:
    """The model in `folder`, with its inputs beside it. It is built again only after a source has changed."""
    inputs = folder / INPUTS
    last_change = max(source.stat().st_mtime for source in SOURCES)
    if not inputs.exists() or inputs.stat().st_mtime < last_change:
        built = build()
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        (folder / built.file_name).write_bytes(built.model)
        for number, sample in enumerate([*built.earlier, built.inputs] if built.earlier else []):
            (folder / SAMPLES).mkdir(exist_ok=True)
            np.savez(folder / SAMPLES / f"{number}.npz", allow_pickle=False, **sample)
        np.savez(inputs, allow_pickle=False, **built.inputs)
    return next(folder.glob("model.*"))


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    def clear(self) -> None:
        """Removes what the last attempt left, and keeps the model."""
        self.folder.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(self.report, ignore_errors=True)
        shutil.rmtree(self.folder / f"{REPORT}.private", ignore_errors=True)
        (self.folder / LOG).unlink(missing_ok=True)

    def call(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        words = [str(word) for word in command]
        variables = os.environ | {"BIOPSY_PYTHON": sys.executable}
        result = subprocess.run(words, cwd=self.folder, env=variables, capture_output=True, text=True, errors="replace")
        with open(self.folder / LOG, "a") as log:
            log.write(f"$ {shlex.join(words)}\n{result.stderr}{result.stdout}exit status {result.returncode}\n\n")
        return result


def gist(result: subprocess.CompletedProcess[str]) -> str:
    """What a command said, cut down to fit a table's cell. An error follows the progress on standard error."""
    lines = result.stdout.strip().splitlines() or result.stderr.strip().splitlines()[-1:] or ["nothing"]
    return lines[0][:120].replace("|", "/")
