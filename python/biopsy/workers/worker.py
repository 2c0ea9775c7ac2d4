"""Does jobs for biopsy, each in a child process, so that a crash or a hang is only a result.

Usage: worker.py DRIVER.py builtin|custom here|far

The worker tells of itself, then answers each job with one message. It decides nothing. Its own process only imports
the driver and lets it prepare, because a device that has been opened does not survive a fork.
"""

import contextlib
import functools
import gc
import importlib
import json
import os
import platform
import runpy
import signal
import sys
import tempfile
import time
import traceback
from types import ModuleType
from typing import Any

from channel import Channel, Message
from children import Child, Resting, use_large_pages
from far_side import Depot, identity
from gauges import free_bytes, own_bytes
from jobs import TASKS, use_own_cache
from utf8_paths import in_utf8

HEARTBEAT_SECONDS = 5
LOG_BYTES = 1 << 16
IMPORT_SECONDS = 300
LARGEST_HEAP = 1 << 36
SHARE_OF_FREE_MEMORY = 0.9  # Past that, the kernel would soon kill some process, and not always this one.


class Driver:
    """A user's driver may start threads or open a device as it is imported, so each child imports it by itself."""

    def __init__(self, path: str, is_builtin: bool) -> None:
        self.path = os.path.join(in_utf8(os.path.dirname(path)), os.path.basename(path))
        self.is_builtin = is_builtin
        self.names = runpy.run_path(self.path) if is_builtin else {}
        self.model: Any = None

    def imported(self) -> Message:
        if not self.names:
            sys.path.insert(0, os.path.dirname(self.path))
            self.names = runpy.run_path(self.path, run_name="biopsy_runner")
        return self.names

    def warm_up(self, job: Message) -> None:
        """Does once what every child would otherwise do again."""
        if job.get("is_fork_safe"):
            self.imported()
        if job.get("adapts_inputs"):
            with contextlib.suppress(ImportError):
                importlib.import_module("adapting").port_library(job["model"])
        if self.is_builtin and "prepare" in self.names and "keys" in job:
            self.names["prepare"](**job["keys"])

    def is_own_mistake(self, error: Exception) -> bool:
        """Whether a user's driver has tripped over its own code, which no runtime can cause."""
        raised_in = traceback.extract_tb(error.__traceback__)[-1].filename
        return not self.is_builtin and raised_in == self.path and isinstance(error, NameError | ImportError)


def do_as_child(driver: Driver, job: Message) -> bool:
    """True if the model stays loaded."""
    log = os.open(os.path.join(job["folder"], "log"), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.close(log)
    if job.get("haste") and driver.model is None:
        use_large_pages(int(min(free_bytes(), LARGEST_HEAP)))
    if "READS" in driver.names or job["task"] == "convert":  # Converters leave large files behind.
        tempfile.tempdir = os.environ["TMPDIR"] = tempfile.mkdtemp(dir=job["folder"])
    with open(os.path.join(job["folder"], "status"), "w") as status:

        def tell(**news: object) -> None:
            if "phase" in news:
                news["phase_at"] = time.monotonic()
            print(json.dumps(news), file=status, flush=True)

        try:
            use_own_cache(driver, job)
            TASKS[job["task"]](driver, job, tell)
            return bool(job.get("stays_loaded"))
        except Exception as error:
            # By its name, since each driver stands alone.
            name = type(error).__name__
            tell(error=f"{name}: {error}", error_type=name, is_own_mistake=driver.is_own_mistake(error))
        except SystemExit as ending:  # It ends as it would in the user's own program.
            if not isinstance(ending.code, int | None):
                print(ending.code, file=sys.stderr, flush=True)
            os._exit(ending.code if isinstance(ending.code, int) else int(ending.code is not None))
    return False


def is_overdue(job: Message, start: float) -> bool:
    """A model's time starts when the driver has been imported, so that a slow import is not taken for its hang."""
    now = time.monotonic()
    if job["task"] not in ("run", "convert") or now - start <= min(job["timeout"], job["seconds_left"]):
        return bool(now - start > job["timeout"])
    news = news_in(job["folder"])
    if "imported_at" not in news:
        end = start + IMPORT_SECONDS
    elif not job["load_timeout"]:
        end = news["imported_at"] + job["timeout"]
    elif "load_seconds" not in news:
        end = news["imported_at"] + job["load_timeout"]
    else:
        end = news["imported_at"] + news["load_seconds"] + job["timeout"]
    return bool(now > min(end, start + job["seconds_left"]))


def is_cut_off(job: Message, waited: float) -> bool:
    """Whether the phase that has a short limit of its own is past that."""
    if not 0 < job.get("cutoff_seconds", 0) < waited:
        return False
    news = news_in(job["folder"])
    return bool(news["phase"] == job["cutoff_phase"] and time.monotonic() - news["phase_at"] > job["cutoff_seconds"])


def wait_for(child: Child, channel: Channel, job: Message) -> Message | None:
    """Waits until the child ends, meets a limit, or biopsy cancels it or is gone. Then kills all that it started.

    None if it has done its job, and is there for another.
    """
    start = last_heartbeat = time.monotonic()
    is_idle = timed_out = is_too_large = False
    at_start, most_bytes = 0, 0.0
    try:
        while True:
            waited = time.monotonic() - start
            # A child closes its line as it ends, or as it becomes another program.
            pause, lines = (
                (max(waited / 50, 0.0002), [])
                if child.has_hung_up
                else (max(waited / 10, 0.005), [child.line.fileno()])
            )
            if channel.has_input(min(pause, 0.02), *lines) or child.has_ended() or (is_idle := child.is_idle()):
                break
            if not most_bytes:
                at_start = own_bytes(os.getpid())
                most_bytes = min(SHARE_OF_FREE_MEMORY * free_bytes(), job.get("cutoff_bytes") or float("inf"))
            timed_out = is_overdue(job, start) or is_cut_off(job, waited)
            is_too_large = own_bytes(child.pid) - at_start > most_bytes
            if timed_out or is_too_large:
                break
            if time.monotonic() - last_heartbeat > HEARTBEAT_SECONDS:
                last_heartbeat = time.monotonic()
                channel.write(b"\n")
    finally:
        if not is_idle:
            child.end()
    if is_idle:
        return None
    ending = {"exit_code": child.exit_code, "timed_out": timed_out}
    return ending | ({"stopped_at_bytes": int(most_bytes)} if is_too_large else {})


def news_in(folder: str) -> Message:
    """The child adds a line to its status at each step, so that tells how far it got."""
    news: Message = {"phase": "setup", "log": ""}
    with contextlib.suppress(OSError, ValueError), open(os.path.join(folder, "status")) as status:
        for line in status:
            news.update(json.loads(line))
    with contextlib.suppress(OSError), open(os.path.join(folder, "log"), "rb") as log:
        log.seek(max(os.path.getsize(log.name) - LOG_BYTES, 0))
        news["log"] = log.read().decode(errors="replace")
    return news


class Worker:
    def __init__(self, driver: Driver, channel: Channel) -> None:
        self.driver, self.channel, self.resting = driver, channel, Resting()

    def receive(self) -> Message:
        """The next job, for which the driver is then ready."""
        while True:
            job = self.channel.receive()
            if job["task"] == "cancel":  # Its arrival has done that already.
                continue
            if "keys" in job:
                job["keys"] = {key: in_utf8(value) for key, value in job["keys"].items()}
            self.driver.warm_up(job)
            sys.stdout.flush()
            gc.freeze()  # Or a child's collector copies every page that holds an object.
            if not self.channel.offered:
                return job
            if os.fork() != 0:
                os.close(self.channel.offered.pop())
                return job
            # This is now a worker of its own, which has been spared the imports.
            os.setsid()
            self.resting.disown()
            self.channel.move_to_offered()

    def leave_to_child(self) -> None:
        self.channel.close()
        self.resting.disown()

    def see_through(self, child: Child, job: Message) -> Message:
        ending = wait_for(child, self.channel, job)
        if ending is None:
            self.resting.put(child, job)
        return news_in(job["folder"]) | (ending or {})

    def perform(self, job: Message) -> Message:
        if not job.get("stays_loaded"):
            self.resting.end()
        if child := self.resting.take(job):
            child.wake(job)
            # A failure counts only in a freshly loaded model.
            if (news := self.see_through(child, job))["phase"] == "done":
                return news
        return self.see_through(Child(functools.partial(do_as_child, self.driver), job, self.leave_to_child), job)


def import_numpy() -> ModuleType:
    """The idle threads of its OpenBLAS would spin for a tenth of a second, on cores that other jobs need."""
    is_set = "OPENBLAS_THREAD_TIMEOUT" in os.environ
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    import numpy

    if not is_set:  # A runtime's own threads stay as they are.
        del os.environ["OPENBLAS_THREAD_TIMEOUT"]
    return numpy


def serve(channel: Channel, path: str, is_builtin: bool, depot: Depot | None) -> None:
    try:
        if is_builtin and path.endswith("_spec_driver.py"):  # Four of its jobs run at once.
            os.environ.setdefault("OPENBLAS_NUM_THREADS", str(max((os.cpu_count() or 1) // 4, 1)))
        np = import_numpy()
        import value_files  # noqa: F401

        driver = Driver(path, is_builtin)
    except ImportError as error:
        channel.send({"missing": str(error)})
        return
    # A kernel's suffix can name a company's own build.
    system = f"{platform.system()} {platform.release().partition('-')[0]} {platform.machine()}"
    hello = {"python": platform.python_version(), "numpy": np.__version__, "system": system}
    channel.send(hello | ({"folder": in_utf8(depot.folder), "identity": identity(depot.folder)} if depot else {}))

    worker = Worker(driver, channel)
    try:
        while True:
            job = worker.receive()
            if depot:
                depot.unpack(job, channel)
                depot.send_back(job, worker.perform(job), channel)
            else:
                channel.send(worker.perform(job))
    finally:
        worker.resting.end()


def main(folder: str) -> None:
    sys.dont_write_bytecode = True  # A custom runner's folder is the user's.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if "TMPDIR" in os.environ:
        os.environ["TMPDIR"] = in_utf8(os.environ["TMPDIR"])
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda *_: sys.exit())
    path, kind, place = sys.argv[1:]
    channel = Channel(is_local=place == "here")
    depot = Depot(folder) if place == "far" else None
    try:
        with contextlib.suppress(EOFError, ConnectionError, SystemExit):
            serve(channel, path, kind == "builtin", depot)
    finally:
        if depot:
            depot.remove()
    os._exit(0)  # Tearing a runtime down takes longer than most jobs.


def start() -> None:
    """Starts Python anew if its paths are not in UTF-8."""
    anew = [sys.executable, "-B", "-Xutf8"]
    if sys.getfilesystemencoding() != "utf-8":  # Jobs spell paths in that, whatever the locale.
        os.execv(sys.executable, [*anew, *sys.argv])
    folder = os.path.dirname(os.path.abspath(__file__))
    if in_utf8(folder) != folder:  # torch.compile fails if any source file on the stack has such a path.
        search_path = [in_utf8(folder), *(entry for entry in sys.path if entry != os.path.realpath(folder))]
        program = f"import sys; sys.path[:] = {search_path!a}; import worker; worker.main({folder!a})"
        os.execv(sys.executable, [*anew, "-c", program, *sys.argv[1:]])
    main(folder)


if __name__ == "__main__":
    start()
