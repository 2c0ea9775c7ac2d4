"""Zip writers that share nothing with biopsy's: Python's own, and one that lays a file out as Glow does."""

import struct
import zipfile
import zlib
from unittest import mock

STYLES = ["glow", "stored", "deflated", "zip64", "descriptors"]


def as_glow(entries):
    """Empty local headers, data aligned to 64 bytes, data descriptors, and a zip64 end record."""
    body, directory = b"", b""
    for name, data in entries.items():
        name, start, crc = name.encode(), len(body), zlib.crc32(data)
        padding = -(start + 30 + len(name) + 4) % 64
        body += struct.pack("<4s5H3I2H", b"PK\3\4", 0, 0x0808, 0, 0, 0, 0, 0, 0, len(name), 4 + padding)
        body += name + b"FB" + struct.pack("<H", padding) + b"Z" * padding + data
        body += struct.pack("<4s3I", b"PK\7\x08", crc, len(data), len(data))
        fields = (0, 0, 0x0808, 0, 0, 0, crc, len(data), len(data), len(name), 0, 0, 0, 0, 0, start)
        directory += struct.pack("<4s6H3I5H2I", b"PK\1\2", *fields) + name
    count = len(entries)
    end = struct.pack("<4sQ2H2I4Q", b"PK\6\6", 44, 0x031E, 45, 0, 0, count, count, len(directory), len(body))
    end += struct.pack("<4sIQI", b"PK\6\7", 0, len(body) + len(directory), 1)
    end += struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, count, count, len(directory), len(body), 0)
    return body + directory + end


class Pipe:
    """zipfile writes data descriptors where it cannot seek."""

    def __init__(self, file):
        self.write, self.flush = file.write, file.flush


def write(path, entries, style="glow"):
    if style == "glow":
        path.write_bytes(as_glow(entries))
        return path
    method = zipfile.ZIP_DEFLATED if style in ("deflated", "descriptors") else zipfile.ZIP_STORED
    with (
        mock.patch("zipfile.ZIP64_LIMIT", 0 if style == "zip64" else zipfile.ZIP64_LIMIT),
        open(path, "wb") as file,
        zipfile.ZipFile(Pipe(file) if style == "descriptors" else file, "w", method) as archive,
    ):
        for name, data in entries.items():
            with archive.open(name, "w", force_zip64=style == "zip64") as entry:
                entry.write(data)
    return path


def read(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
