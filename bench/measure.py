"""Times commands in turn, with their peak resident memory."""

import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Figure:
    seconds: float
    megabytes: float


def run_once(command: str, folder: Path) -> Figure:
    """Runs in `folder`, with an empty `out/` in it. Memory is that of the largest process."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir()
    subprocess.run(["sync"], check=True)  # Or writing back the last command's output would slow this one.
    # A child inherits its parent's peak, so a small parent has to stand between this process and the command.
    timed = ["time", "-f", "%M", "-o", "peak", "sh", "-c", command]
    start = time.perf_counter()
    result = subprocess.run(timed, cwd=folder, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if result.returncode != 0:
        raise RuntimeError(f"{command}\n{result.stdout[-1000:]}{result.stderr[-1000:]}")
    return Figure(seconds, int((folder / "peak").read_text()) / 1000)


def run_in_turn(commands: list[str], folder: Path, rounds: int) -> list[Figure]:
    """The median time and the largest peak of each command, after a round that warms the page cache."""
    figures = [[run_once(command, folder) for command in commands] for _ in range(1 + rounds)][1:]
    return [
        Figure(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs))
        for runs in zip(*figures, strict=True)
    ]


def watch(arguments: list[str], folder: Path, status: int = 0) -> tuple[Figure, float]:
    """Runs biopsy once. Returns its own peak without its workers', and the most gigabytes of disk that it took."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    free = least_free = shutil.disk_usage(folder).free
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            peak = int(line.split()[1]) if line.startswith("VmHWM") else peak
        least_free = min(least_free, shutil.disk_usage(folder).free)
        time.sleep(0.02)
    if process.returncode != status:
        raise RuntimeError(f"{arguments} exits with {process.returncode}")
    return Figure(time.perf_counter() - start, peak / 1000), (free - least_free) / 1e9
