"""The rows of each command beside its floor, and of the three interfaces beside each other."""

import json
import shlex
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import biopsy
import numpy as np
import subjects
from subjects import Subject

from measure import Row, fastest, run_once

RUNNING = ["compare", "compare --locate", "repro -o out/x", "blame", "explode --record -o out/x"]
SUBJECTS = {
    "a decoder with a cache": subjects.DECODERS["distilgpt2"],
    "a detector at 1920x1088": subjects.DETECTOR_IN_FULL,
    "int8 TFLite": subjects.TFLITE_INT8,
    "a `.pt2`": subjects.PROGRAM,
    "1,000 samples": subjects.SAMPLES[1000],
}


def traced(command: str, folder: Path) -> tuple[float, float, float]:
    """Its time, its memory, and the time that runtimes have spent on loading and running, in all processes."""
    figure = run_once(f"BIOPSY_TRACE=out/trace {command}", folder, is_finding_fine=True)
    events = json.loads((folder / "out/trace").read_text().rstrip(",\n") + "]")
    own = sum(event["args"].get("load_seconds", 0) + sum(event["args"].get("run_seconds", [])) for event in events)
    return figure.seconds, figure.megabytes, own


def beside_own_work(folder: Path, command: str, subject: Subject) -> str:
    """The floor is what the runtimes do, and one start of the runner."""
    words = shlex.join(subject.words(folder))
    first = shlex.join(Subject(subject.model, subject.dims).words(folder))
    tool = 'BIOPSY_PYTHON="$BIOPSY_TORCH_PYTHON" biopsy' if subject is subjects.PROGRAM else "biopsy"
    plain, _, of_plain = min(traced(f"{tool} run {first}", folder) for _ in range(3))
    seconds, megabytes, own = traced(f"{tool} {command} {words}", folder)
    floor = plain - of_plain + own
    against = f"{seconds / floor:.1f} times the runtimes' own {floor:.3g} s, {seconds / plain:.1f} plain runs"
    return f"{seconds:.3g} s | {against} | {megabytes:.0f} MB"


def fastest_call(call: Callable[[], object], folder: Path) -> float:
    times = []
    for _ in range(3):
        shutil.rmtree(folder / "out", ignore_errors=True)
        (folder / "out").mkdir()
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def through_each_interface(folder: Path, command: str, subject: Subject) -> str:
    runs = command not in ("inspect", "scramble")
    words = shlex.join(subject.words(folder)[: None if runs else 1])
    flags = {"compare": "--locate", "repro": "-o out/x", "scramble": "-o out/x"}.get(command, "")
    options: dict[str, Any] = {"dim": subject.dims} if runs else {}
    options |= {"locate": True} if command == "compare" else {"output": folder / "out/x"} if flags else {}
    tool = fastest(f"biopsy {command} {words} {flags}", folder).seconds
    library = fastest(f"library_call {command} {words}", folder).seconds
    python = fastest_call(partial(getattr(biopsy, command), subject.model(folder), **options), folder)
    return f"{tool:.3g} s | {library:.3g} s through the library, {python:.3g} s through Python | "


def call_on_arrays(folder: Path, command: str, subject: Subject) -> str:
    model, files = subject.model(folder), folder / subject.inputs
    samples = [dict(np.load(file)) for file in (sorted(files.iterdir()) if files.is_dir() else [files])]
    flags = "-o out/y.npz" if command == "run" else ""  # The call hands the outputs over too.
    tool = fastest(f"biopsy {command} {shlex.join(subject.words(folder))} {flags}", folder).seconds
    python = fastest_call(partial(getattr(biopsy, command), model, inputs=samples), folder)
    aim = "aim 10% and 30 ms" + ("" if python <= 1.1 * tool + 0.03 else ", missed")
    return f"{python:.3g} s | {1e3 * (python - tool):+.0f} ms on the command's {tool:.3g} s ({aim}) | "


def rows(folder: Path) -> Iterator[Row]:
    for name, subject in SUBJECTS.items():
        for command in RUNNING[: 4 if subject.inputs else None]:
            yield f"Floor of `{command.split(' -o')[0]}`, {name}", partial(beside_own_work, folder, command, subject)
    for name, subject in ("int8 TFLite", subjects.TFLITE_INT8), ("MiniLM", subjects.MINILM):
        for command in "inspect", "scramble", "run", "compare", "repro":
            yield f"Interfaces to `{command}`, {name}", partial(through_each_interface, folder, command, subject)
    for name, subject in ("a picture", subjects.STYLE), ("100 samples", subjects.SAMPLES[100]):
        for command in "run", "compare":
            yield f"Python's `{command}` on arrays in memory, {name}", partial(call_on_arrays, folder, command, subject)
