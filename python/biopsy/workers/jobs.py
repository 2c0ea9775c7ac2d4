"""What a worker's child can be asked to do. Each task tells of every step, since any may be its last."""

import contextlib
import functools
import glob
import hashlib
import os
import shutil
import sys
import time
from collections.abc import Callable
from typing import Any, Protocol

from channel import Message
from gauges import memory_gauge, timed_runs

Tell = Callable[..., None]


class Importable(Protocol):
    path: str
    is_builtin: bool
    model: Any  # Once this process has loaded one.

    def imported(self) -> Message: ...


def installed(packages: list[str]) -> list[str]:
    """As pip takes them, with the versions that are installed here."""
    from importlib import metadata

    pinned = []
    for package in packages:
        try:
            pinned.append(package if "==" in package else f"{package}=={metadata.version(package)}")
        except metadata.PackageNotFoundError:
            pinned.append(package)
    return pinned


def describe(driver: Importable, job: Message, tell: Tell) -> None:
    keys = job["keys"]
    if not driver.is_builtin:
        with open(driver.path, "rb") as file:
            source = file.read()
        # Importing a runtime may take many seconds, which a runner that has nothing to tell is spared.
        if b"runtime_info" not in source and b"FORK_SAFE" not in source and not job["is_converter"]:
            return tell(phase="done")
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its threads survive a fork, so they must not count below.
    names = driver.imported()
    if driver.is_builtin:
        tell(runtime=names["describe"](**keys))
        tell(tracker_fields=list(names["tracker_fields"](**keys).items()) if "tracker_fields" in names else [])
        tell(operators=names["operators"]() if "operators" in names else [])
        tell(packages=installed(names.get("PACKAGES", "").split()))
        tell(precision="f32", places_nodes="places_nodes" in names and names["places_nodes"](**keys))
    if "runtime_info" in names:
        info = names["runtime_info"](**keys)
        if "runtime" in info:
            tell(runtime=str(info["runtime"]))
        if "precision" in info:
            tell(precision=str(info["precision"] or ""))
        if "packages" in info:
            tell(packages=installed(info["packages"]))
        tell(uses_device=bool(info.get("uses_device")))
    if job["is_converter"] and not callable(names.get("convert")):
        raise TypeError("a converter has to define convert(path, out, **keys)")
    # A converter opens no device, so it is imported just once unless that starts threads.
    is_quiet = job["is_converter"] and len(glob.glob("/proc/self/task/*")) == 1
    return tell(phase="done", is_fork_safe=bool(names.get("FORK_SAFE", is_quiet)))


def variations(driver: Importable, job: Message, tell: Tell) -> None:
    from importlib import metadata

    names = driver.imported()
    answer = names["variations"](**job["keys"]) if callable(names.get("variations")) else {}
    if driver.is_builtin:
        answer.setdefault("packages", names.get("PACKAGES", "").split())
    if answer.get("packages"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            answer.setdefault("version", metadata.version(answer["packages"][0]))
    tell(phase="done", variations=answer)


def engine_cache(job: Message) -> str:
    """A folder for this model's engines alone. Those of the last one go, since each may take gigabytes."""
    parent = os.path.join(os.path.dirname(__file__), f"engines{os.getppid()}")
    identity = ascii((os.path.basename(job.get("model", "")), job["keys"]))
    folder = os.path.join(parent, hashlib.sha256(identity.encode()).hexdigest())
    if not os.path.isdir(folder):
        shutil.rmtree(parent, ignore_errors=True)
        os.makedirs(folder)
    return folder


def use_own_cache(driver: Importable, job: Message) -> None:
    """The user's own cache is neither trusted nor filled."""
    if driver.is_builtin and "keys" in job and "cache_keys" in driver.imported():
        job["keys"] |= {key: engine_cache(job) for key in driver.imported()["cache_keys"](**job["keys"])}


def load_model(driver: Importable, job: Message, tell: Tell) -> Any:
    names = driver.imported()
    keys = (names.get("KEYS_IN_HASTE", {}) if job["haste"] == "full" else {}) | job["keys"]
    start = time.perf_counter()
    model = names["load"](job["model"], **keys)
    tell(load_seconds=time.perf_counter() - start)
    if job["wants_placement"]:
        tell(placement=list(names["placement"](model, job["model"], **keys).items()))
    if job["wants_kernels"] and callable(names.get("kernels")):
        tell(kernels=list(names["kernels"](job["model"], **keys).items()))
    if job["adapts_inputs"]:
        from adapting import adapted

        return adapted(model, job["model"], job["may_move_channels"])
    return model


def run(driver: Importable, job: Message, tell: Tell) -> None:
    """Loads the model once, runs it on each file of inputs, and writes 0.values, 1.values and so on."""
    from value_files import read_values, write_values

    driver.imported()["load"]
    peak_bytes = memory_gauge() if driver.model is None else int
    tell(phase="load", imported_at=time.monotonic())
    if driver.model is None:
        driver.model = load_model(driver, job, tell)
    else:
        tell(load_seconds=0)

    for number, path in enumerate(job["inputs"]):
        tell(phase="setup")
        inputs = read_values(path)
        tell(phase="run")
        outputs, seconds = timed_runs(functools.partial(driver.model, inputs), job)
        tell(phase="save")
        if number == 0:
            tell(run_seconds=seconds, peak_bytes=peak_bytes())
        if not isinstance(outputs, dict):
            raise TypeError(f"the model's function returned {type(outputs).__name__}, not a dict of arrays")
        write_values(os.path.join(job["folder"], f"{number}.values"), outputs)
        tell(runs_done=number + 1)
    tell(phase="done")
    if not driver.is_builtin:  # A user's runner may have something to tidy up.
        driver.model = None


def convert(driver: Importable, job: Message, tell: Tell) -> None:
    from adapting import convert_file, feeds, read_ports
    from value_files import read_values

    def inputs() -> Message:
        given = read_values(job["inputs"][0])
        return feeds(read_ports(job["model"])[0], given)[0] if job["adapts_inputs"] else given

    function = driver.imported()["convert"]
    tell(phase="convert", imported_at=time.monotonic())
    convert_file(function, job["model"], job["out"], job["keys"], inputs)
    tell(phase="done")


def script(_: Importable, job: Message, __: Tell) -> None:
    os.execv(sys.executable, [sys.executable, "-B", *job["arguments"]])


TASKS = {"describe": describe, "variations": variations, "run": run, "convert": convert, "script": script}
