"""A sample's file, which is written over before each run. Making a new one each time would slow a small model down."""

from __future__ import annotations

import contextlib
import functools
import importlib
import io
import itertools
import os
import struct
import zlib
from typing import Any

import numpy as np

save_values = importlib.import_module(
    "biopsy.workers.npz_files" if __package__ == "biopsy.capturing" else f"{__package__}.npz_files"
).save_values

SMALL_BYTES = 1 << 24


@functools.lru_cache(1024)
def npy_header(dtype: str, shape: tuple[int, ...]) -> bytes:
    text = io.BytesIO()
    np.lib.format.write_array_header_1_0(text, {"descr": dtype, "fortran_order": False, "shape": shape})
    return text.getvalue()


def is_plain(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.char in "?bBhHiIlLqQefd" and value.nbytes < SMALL_BYTES


def as_npz(values: dict[str, Any]) -> bytes:
    """`zipfile` takes ten times as long for a few small arrays, so those are packed here."""
    if not all(map(is_plain, values.values())):
        save_values(file := io.BytesIO(), values)
        return file.getvalue()
    entries, directory = bytearray(), bytearray()
    for name, array in values.items():
        path, data = f"{name}.npy".encode(), npy_header(array.dtype.str, array.shape) + array.tobytes()
        # Version 2.0, names in UTF-8, no compression, and the first day that zip knows.
        about = struct.pack("<5H3I2H", 20, 0x800, 0, 0, 33, zlib.crc32(data), len(data), len(data), len(path), 0)
        directory += b"PK\1\2\x14\0" + about + struct.pack("<10xI", len(entries)) + path
        entries += b"PK\3\4" + about + path + data
    ending = struct.pack("<4x2H2I2x", len(values), len(values), len(directory), len(entries))
    return b"".join([entries, directory, b"PK\5\6", ending])


class Slot:
    """Takes the first free number from `number` on. It starts with a sample, so it is never left empty."""

    def __init__(self, folder: str, number: int, content: bytes) -> None:
        for free in itertools.count(number):
            self.path = f"{folder}/{free}.npz"
            with contextlib.suppress(FileExistsError):
                self.file = open(self.path, "xb")  # noqa: SIM115
                break
        self.size = 0
        self.hold(content)

    def hold(self, content: bytes) -> None:
        try:
            self.file.seek(0)
            self.file.write(content)
            self.file.flush()
            if len(content) < self.size:
                self.file.truncate()
        except OSError:  # Half a sample would spoil the folder.
            self.remove()
            raise
        self.size = len(content)

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self.path)
            self.file.close()
