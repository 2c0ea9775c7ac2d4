"""Times commands in turn, with their peak resident memory."""

import contextlib
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Row = tuple[str, Callable[[], str]]
"""A title, and what measures the other cells."""


class NotMeasuredError(Exception):
    """Something that a row needs is missing."""


@dataclass(frozen=True)
class Figure:
    seconds: float
    megabytes: float


def run_once(command: str, folder: Path, is_finding_fine: bool = False) -> Figure:
    """Runs in `folder`, with an empty `out/` in it. Memory is that of the largest process."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir()
    subprocess.run(["sync"], check=True)  # Or writing back the last command's output would slow this one.
    # A child inherits its parent's peak, so a small parent has to stand between this process and the command.
    timed = ["time", "-q", "-f", "%M", "-o", "peak", "sh", "-c", command]
    start = time.perf_counter()
    result = subprocess.run(timed, cwd=folder, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if result.returncode not in (0, int(is_finding_fine)):
        raise RuntimeError(f"{command}\n{result.stdout[-1000:]}{result.stderr[-1000:]}")
    return Figure(seconds, int((folder / "peak").read_text()) / 1000)


def fastest(command: str, folder: Path) -> Figure:
    """Of three. A negative finding is a result too."""
    return min((run_once(command, folder, is_finding_fine=True) for _ in range(3)), key=lambda figure: figure.seconds)


def aim(value: float, most: float | None = None, least: float | None = None) -> str:
    is_missed = (most is not None and value > most) or (least is not None and value < least)
    return f"(aim {most or least:g}{', missed' if is_missed else ''})"


def run_in_turn(commands: list[str], folder: Path, rounds: int) -> list[Figure]:
    """The median time and the largest peak of each command, after a round that warms the page cache."""
    figures = [[run_once(command, folder) for command in commands] for _ in range(1 + rounds)][1:]
    return [
        Figure(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs))
        for runs in zip(*figures, strict=True)
    ]


@dataclass(frozen=True)
class Watched(Figure):
    """`megabytes` is biopsy's own peak, without its workers'."""

    all_megabytes: float
    scratch_gigabytes: float


def kilobytes(pid: int, field: str) -> int:
    with contextlib.suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith(field):
                return int(line.split()[1])
    return 0


def family(pid: int) -> list[int]:
    members = [pid]
    for member in members:
        with contextlib.suppress(OSError):
            for task in Path(f"/proc/{member}/task").iterdir():
                members += map(int, (task / "children").read_text().split())
    return members


def watch(arguments: list[str], folder: Path, status: int = 0) -> Watched:
    """Runs biopsy once. The memory of all processes leaves out mapped files, which are the page cache's."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    subprocess.run(["sync"], check=True)
    free = least_free = shutil.disk_usage(folder).free
    start, own, together = time.perf_counter(), 0, 0
    process = subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        own = max(own, kilobytes(process.pid, "VmHWM"))
        together = max(together, sum(kilobytes(pid, "RssAnon") for pid in family(process.pid)))
        least_free = min(least_free, shutil.disk_usage(folder).free)
        time.sleep(0.03)
    if process.returncode != status:
        raise RuntimeError(f"{arguments} exits with {process.returncode}")
    return Watched(time.perf_counter() - start, own / 1000, together / 1000, (free - least_free) / 1e9)
