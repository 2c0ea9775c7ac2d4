"""Time and memory, as the worker and run.py both measure them."""

import contextlib
import os
import resource
import sys
import time
from collections.abc import Callable
from typing import Any


def timed_runs(run: Callable[[], Any], plan: dict[str, Any]) -> tuple[Any, list[float]]:
    """The outputs of the first run, and the time of each."""
    seconds: list[float] = []
    first_outputs = None
    end = time.perf_counter() + plan["most_seconds"]
    while len(seconds) < plan["least_runs"] or (len(seconds) < plan["most_runs"] and time.perf_counter() < end):
        start = time.perf_counter()
        outputs = run()
        seconds.append(time.perf_counter() - start)
        first_outputs = outputs if first_outputs is None else first_outputs
    return first_outputs, seconds


def resident_bytes(process: int) -> int:
    """0 where the system does not tell."""
    with contextlib.suppress(OSError), open(f"/proc/{process}/statm") as figures:
        return int(figures.read().split()[1]) * resource.getpagesize()
    return 0


def memory_gauge() -> Callable[[], int]:
    """Gives a function that tells by how many bytes this process has outgrown its present size, at its peak."""

    def peak() -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    start = resident_bytes(os.getpid()) or peak()
    return lambda: max(peak() - start, 0)


# The rest is not part of run.py.


def free_bytes() -> float:
    """What the machine, and each control group that holds this process, still has to give."""

    def figures(path: str) -> dict[str, int]:
        with open(path) as lines:
            return {name: int(number) for name, number, *_ in map(str.split, lines)}

    def number(path: str) -> int:
        with open(path) as text:
            return int(text.read())

    free = float("inf")
    with contextlib.suppress(OSError, KeyError, StopIteration), open("/proc/self/cgroup") as groups:
        free = figures("/proc/meminfo")["MemAvailable:"] * 1024
        group = "/sys/fs/cgroup" + next(line[3:].rstrip("/\n") for line in groups if line.startswith("0::"))
        while group != "/sys/fs":
            with contextlib.suppress(OSError, ValueError):  # A group without a limit says "max".
                free = min(free, number(f"{group}/memory.max") - figures(f"{group}/memory.stat")["anon"])
            group = os.path.dirname(group)
    return free
