"""A buried bug, and what a right repro of it looks like."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bugs.truths import Truth

OLDER = "1.24.2"
NEWER = "1.32.0"
"""Releases of onnxruntime beside the environment's own. The Makefile installs these, and those that a cost names."""


class Built(NamedTuple):
    file_name: str
    model: bytes
    inputs: dict[str, np.ndarray]
    earlier: tuple[dict[str, np.ndarray], ...] = ()  # For a bug that needs several runs: those before the last.


class Symptom(Enum):
    """The kind of a report's failure, and the phases in which it may happen: any, if there are none."""

    WRONG = "mismatch", ()  # Other numbers, without an error.
    RAISES = "error", ("convert",)  # The converter throws.
    INVALID = "error", ("load", "run")  # It writes a model that the runtime refuses.
    CRASH = "crash", ()  # A signal ends the process.


class Cost(NamedTuple):
    kind: str  # Of the report's failure.
    ratio: float
    reference: str | None = None  # The release that does better, and is the cure. Else the case's optimiser is.

    @property
    def flag(self) -> str:
        return {"slow": "--slower-than", "slow_load": "--slower-load-than", "memory": "--more-memory-than"}[self.kind]


@dataclass(frozen=True)
class Case:
    build: Callable[[], Built]
    minimal_nodes: int  # The fewest seen to fail, without constants.
    culprits: str  # The operators that a right repro holds. One that is listed twice occurs twice.
    release: str | None = None  # The onnxruntime that has the bug, if the environment's own does not.
    fixed: bool = False  # The host passes on NEWER, so its repro has to.
    optimizers: str = ""  # Switching off any one of these cures the host.
    truth: Truth | None = None  # Where the usual references are wrong too: what the expected values have to be.
    shows: Callable[[Path], bool] | None = None  # For a bug that some processors lack: whether the model has it here.
    runner: str | None = None  # For a runtime in an environment of its own, whose interpreter is `python`.
    python: Path | None = None
    convert: str | None = None  # The argument of --convert. `python` is then the converter's.
    symptom: Symptom | None = None  # If given, the report's failure and cause are checked too.
    cost: Cost | None = None  # For one that is right, but takes too much time or memory.


def picture(*shape: int) -> np.ndarray:
    return np.random.default_rng(3).normal(size=shape).astype(np.float32)
