"""Runs models for biopsy, each in a child process, so that a crash or a hang is only a result.

Usage: worker.py DRIVER.py builtin|custom KEYS_JSON

Standard input is a socket. The worker sends one line of JSON about its runtime, then answers each job with one line.
It decides nothing: it loads, runs and times. A job without a model asks what can be varied about the runner.
"""

import contextlib
import json
import os
import platform
import resource
import runpy
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import Any

Message = dict[str, Any]


def tell_variations(load_driver: Callable[[], Message], job: Message, tell: Callable[..., None]) -> None:
    from importlib import metadata

    ask = load_driver().get("variations")
    variations = ask(**job["keys"]) if callable(ask) else {}
    if variations.get("packages"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            variations.setdefault("version", metadata.version(variations["packages"][0]))
    tell(phase="done", variations=variations)


def run_job(load_driver: Callable[[], Message], job: Message, tell: Callable[..., None]) -> None:
    from npz_files import load_values, save_values

    tell(phase="setup")
    load = load_driver()["load"]
    if os.path.isdir(job["inputs"]):
        tell(phase="load")
        run_series(load(job["model"], **job["keys"]), job, tell)
        return
    inputs = load_values(job["inputs"])

    tell(phase="load")
    start = time.perf_counter()
    model = load(job["model"], **job["keys"])
    tell(phase="run", load_seconds=time.perf_counter() - start)

    seconds: list[float] = []
    first_outputs = None
    end = time.perf_counter() + job["most_seconds"]
    while len(seconds) < job["least_runs"] or (len(seconds) < job["most_runs"] and time.perf_counter() < end):
        start = time.perf_counter()
        outputs = model(inputs)
        seconds.append(time.perf_counter() - start)
        first_outputs = outputs if first_outputs is None else first_outputs

    tell(phase="save", run_seconds=seconds)
    if not isinstance(first_outputs, dict):
        raise TypeError(f"the model's function returned {type(first_outputs).__name__}, not a dict of arrays")
    save_values(job["outputs"], first_outputs)
    tell(phase="done")


def run_series(model: Callable[[Message], Any], job: Message, tell: Callable[..., None]) -> None:
    """Answers each N.in.npz in the folder of inputs with N.out.npz."""
    from npz_files import load_values, save_values

    for number in range(len(os.listdir(job["inputs"]))):
        stem = os.path.join(job["inputs"], str(number))
        tell(phase="setup")
        inputs = load_values(f"{stem}.in.npz")
        tell(phase="run")
        outputs = model(inputs)
        tell(phase="save")
        if not isinstance(outputs, dict):
            raise TypeError(f"the model's function returned {type(outputs).__name__}, not a dict of arrays")
        save_values(f"{stem}.out.npz", outputs)
    save_values(job["outputs"], {})
    tell(phase="done")


def be_child(load_driver: Callable[[], Message], job: Message) -> None:
    os.setpgid(0, 0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(job["log"], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), 1)
    os.dup2(1, 2)
    with open(job["status"], "w") as status:

        def tell(**news: Any) -> None:
            print(json.dumps(news), file=status, flush=True)

        try:
            perform = run_job if "model" in job else tell_variations
            perform(load_driver, job, tell)
        except Exception as error:
            # By its name, since each driver stands alone.
            tell(error=f"{type(error).__name__}: {error}", beyond_driver=type(error).__name__ == "CannotPassError")


def wait_for(child: int, channel: socket.socket, timeout: float) -> Message:
    """Waits until the child ends, its time is up or biopsy is gone, then kills all that it started."""
    start = time.monotonic()
    timed_out = False
    while not os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        waited = time.monotonic() - start
        timed_out = waited > timeout
        if timed_out or select.select([channel], [], [], min(max(waited / 50, 0.0005), 0.02))[0]:
            os.kill(child, signal.SIGKILL)
            break
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child, signal.SIGKILL)
    return {"exit_code": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), "timed_out": timed_out}


def serve(channel: socket.socket, path: str, builtin: bool, keys: Message) -> None:
    def send(message: Message) -> None:
        channel.sendall(json.dumps(message).encode() + b"\n")

    try:
        import npz_files  # noqa: F401
        import numpy as np

        # A user's driver may start threads or devices as it is imported, which would not survive a fork.
        driver = runpy.run_path(path) if builtin else {}
        runtime = driver["describe"](**keys) if builtin else "a custom runner"
    except ImportError as error:
        return send({"missing": str(error)})
    except (TypeError, ValueError) as error:
        return send({"refused": str(error)})
    fields = list(driver["tracker_fields"](**keys).items()) if "tracker_fields" in driver else []
    send({"runtime": runtime, "python": platform.python_version(), "numpy": np.__version__, "tracker_fields": fields})

    if "prepare" in driver:
        driver["prepare"](**keys)

    def load_driver() -> Message:
        sys.path.insert(0, os.path.dirname(path))
        return driver or runpy.run_path(path, run_name="biopsy_runner")

    for line in channel.makefile():
        job = json.loads(line)
        child = os.fork()
        if child == 0:
            try:
                channel.close()
                be_child(load_driver, job)
            finally:
                os._exit(0)
        send(wait_for(child, channel, job["timeout"]))
    return None


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with contextlib.suppress(BrokenPipeError):
        serve(socket.socket(fileno=os.dup(0)), sys.argv[1], sys.argv[2] == "builtin", json.loads(sys.argv[3]))
    os._exit(0)  # Tearing a runtime down takes longer than most jobs.
