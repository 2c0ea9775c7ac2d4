"""What a worker needs on a machine that shares no files with biopsy's."""

import contextlib
import getpass
import os
import platform
import shutil
import sys

from channel import BLOCK, Channel, Message


def identity(folder: str) -> list[str]:
    """What would tell a reader of a repro where it was made."""
    host = platform.node()
    texts = [host, host.partition(".")[0], os.path.expanduser("~"), sys.executable, sys.prefix]
    texts += [folder, os.path.dirname(folder)]
    with contextlib.suppress(KeyError, OSError):  # In a container, a user need not have a name.
        texts += [os.getcwd(), getpass.getuser()]
    return texts


class Depot:
    """Keeps all bytes that have come, in one file. A job's files are put together from ranges of that."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.store = os.path.join(folder, "store")

    def unpack(self, job: Message, channel: Channel) -> None:
        os.makedirs(job["folder"])
        with open(self.store, "ab") as incoming:
            channel.receive_bytes(job["new_bytes"], incoming)
        with open(self.store, "rb") as store:
            for path, ranges in job["files"].items():
                os.makedirs(os.path.dirname(path), exist_ok=True)
                with open(path, "wb") as file:
                    for offset, size in ranges:
                        store.seek(offset)
                        for done in range(0, size, BLOCK):
                            file.write(store.read(min(BLOCK, size - done)))

    def send_back(self, job: Message, news: Message, channel: Channel) -> None:
        """Sends the news, then the outputs of each run, and removes the job's files."""
        paths = [os.path.join(job["folder"], f"{number}.values") for number in range(news.get("runs_done", 0))]
        channel.send(news | {"sizes": [os.path.getsize(path) for path in paths]})
        for path in paths:
            with open(path, "rb") as file:
                while block := file.read(BLOCK):
                    channel.write(block)
        channel.write(b"\n")  # Slurm passes output on line by line.
        shutil.rmtree(job["folder"], ignore_errors=True)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
