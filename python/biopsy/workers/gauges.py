"""Time and memory, as the worker and run.py both measure them."""

import contextlib
import os
import re
import resource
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


def sizes_in(path: str) -> dict[str, int]:
    """In bytes. Empty on a system without /proc."""
    with contextlib.suppress(OSError), open(path, errors="replace") as text:
        return {name: int(size) * 1024 for name, size in re.findall(r"(\w+):\s+(\d+) kB", text.read())}
    return {}


def own_bytes(process: int) -> int:
    """Mapped files do not count: the system can drop them, and most are the runtime's own code."""
    sizes = sizes_in(f"/proc/{process}/status")
    return sizes.get("VmRSS", 0) - sizes.get("RssFile", 0)


def memory_gauge() -> Callable[[], int]:
    """Gives a function that tells by how many of its own bytes this process has grown since, at its peak."""

    def peak() -> int:
        if "VmHWM" in (sizes := sizes_in("/proc/self/status")):
            return sizes["VmHWM"] - sizes.get("RssFile", 0)
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # macOS counts bytes.

    start = own_bytes(os.getpid()) or peak()
    return lambda: max(peak() - start, 0)


# The rest is not part of run.py.


def free_bytes() -> float:
    """What the machine, and each control group that holds this process, still has to give."""
    free = sizes_in("/proc/meminfo").get("MemAvailable", float("inf"))
    with contextlib.suppress(OSError, StopIteration), open("/proc/self/cgroup") as groups:
        group = "/sys/fs/cgroup" + next(line[3:].rstrip("/\n") for line in groups if line.startswith("0::"))
        while group != "/sys/fs":
            with (
                contextlib.suppress(OSError, ValueError),  # A group without a limit says "max".
                open(f"{group}/memory.max") as limit,
                open(f"{group}/memory.stat") as use,
            ):
                free = min(free, int(limit.read()) - int(dict(map(str.split, use))["anon"]))
            group = os.path.dirname(group)
    return free
