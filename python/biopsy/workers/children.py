"""The processes in which a worker does its jobs. One that has loaded a model may rest, and be given further jobs."""

import contextlib
import ctypes
import json
import mmap
import os
import resource
import select
import signal
import socket
from collections.abc import Callable

from channel import Message
from gauges import free_bytes, own_bytes


def are_addresses_rationed() -> bool:
    limits = [resource.getrlimit(limit)[0] for limit in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    with open("/proc/sys/vm/overcommit_memory") as policy:
        return policy.read().strip() == "2" or set(limits) != {resource.RLIM_INFINITY}


def use_large_pages(size: int) -> None:
    """Makes glibc's heap one range of large pages. Page faults take two thirds of the time to load a model.

    That changes what a run costs, and what a read past the end of a buffer meets.
    """
    m_trim_threshold, m_mmap_max = -1, -4
    try:
        libc = ctypes.CDLL("libc.so.6")  # Not whichever allocator or sanitiser has been put in its place.
        if are_addresses_rationed():
            return
    except OSError:
        return
    libc.mallopt(m_mmap_max, 0)
    libc.mallopt(m_trim_threshold, -1)
    libc.malloc.restype = ctypes.c_void_p
    if start := libc.malloc(ctypes.c_size_t(size)):  # Only addresses: no page is touched.
        libc.madvise(ctypes.c_void_p(start - start % mmap.PAGESIZE), ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(start))


class Child:
    """`work` does one job, and says whether the process may be given another."""

    def __init__(self, work: Callable[[Message], bool], job: Message, leave_parent: Callable[[], None]) -> None:
        self.line, far_end = socket.socketpair()
        self.exit_code: int | None = None
        self.has_hung_up = False
        self.pid = os.fork()
        if self.pid != 0:
            far_end.close()
            return
        try:
            os.setpgid(0, 0)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            for number in signal.SIGTERM, signal.SIGHUP:
                signal.signal(number, signal.SIG_DFL)
            self.line.close()
            leave_parent()
            jobs = far_end.makefile()
            while work(job):
                far_end.send(b"\n")
                job = json.loads(jobs.readline())
        finally:
            os._exit(0)

    def has_ended(self, options: int = os.WNOHANG) -> bool:
        if self.exit_code is None and (ending := os.waitpid(self.pid, options))[0]:
            self.exit_code = os.waitstatus_to_exitcode(ending[1])
        return self.exit_code is not None

    def is_idle(self) -> bool:
        """Whether it has just done its job, and waits for another."""
        if not select.select([self.line], [], [], 0)[0]:
            return False
        self.has_hung_up = True
        with contextlib.suppress(ConnectionError):
            self.has_hung_up = not self.line.recv(1)
        return not self.has_hung_up

    def rest(self) -> None:
        """A runtime's idle threads would spin."""
        os.kill(self.pid, signal.SIGSTOP)

    def wake(self, job: Message) -> None:
        os.kill(self.pid, signal.SIGCONT)
        with contextlib.suppress(ConnectionError):
            self.line.sendall(json.dumps(job).encode() + b"\n")

    def end(self) -> None:
        """With all that it has started."""
        if self.exit_code is None:
            os.kill(self.pid, signal.SIGKILL)
        with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a dead group.
            os.killpg(self.pid, signal.SIGKILL)
        self.has_ended(0)
        self.line.close()


class Resting:
    """The children that hold a loaded model, the one used longest ago first."""

    MOST = 48
    SHARE_OF_FREE_MEMORY = 0.5

    def __init__(self) -> None:
        self.children: dict[str, Child] = {}
        self.sizes: dict[int, int] = {}

    @staticmethod
    def key_of(job: Message) -> str:
        return json.dumps([job.get("model"), job.get("keys")])

    def take(self, job: Message) -> Child | None:
        return self.children.pop(self.key_of(job), None)

    def put(self, child: Child, job: Message) -> None:
        child.rest()
        self.children[self.key_of(job)] = child
        if child.pid in self.sizes:
            return
        self.sizes[child.pid] = own_bytes(child.pid)
        while self.children and (len(self.children) > self.MOST or self.take_too_much()):
            self.children.pop(next(iter(self.children))).end()

    def take_too_much(self) -> bool:
        taken = sum(self.sizes[child.pid] for child in self.children.values())
        return bool(taken > self.SHARE_OF_FREE_MEMORY * free_bytes())

    def end(self) -> None:
        while self.children:
            self.children.popitem()[1].end()

    def disown(self) -> None:
        """For a new process, which has only a copy of this."""
        while self.children:
            self.children.popitem()[1].line.close()
