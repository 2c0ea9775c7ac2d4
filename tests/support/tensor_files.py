"""Files of safetensors and of `torch.save`, put together by hand so that any part can be wrong."""

import io
import json
import struct
import zipfile
from typing import Any

import numpy as np

CODES = {"float32": "F32", "int64": "I64", "bool": "BOOL", "bfloat16": "BF16", "float8_e4m3fn": "F8_E4M3"}


def with_header(header: Any, data: bytes = b"") -> bytes:
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def safetensors(**arrays: np.ndarray) -> bytes:
    header: dict[str, Any] = {"__metadata__": {"format": "np"}}
    data = b""
    for name, array in arrays.items():
        ends = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": CODES[array.dtype.name], "shape": array.shape, "data_offsets": ends}
        data += array.tobytes()
    return with_header(header, data)


def pickled_integer(number: int) -> bytes:
    return b"\x8a\x08" + struct.pack("<q", number)


def pickled_tensor(shape: tuple[int, ...], strides: tuple[int, ...], offset: int = 0) -> bytes:
    """A view of floats in the storage "0"."""
    storage = b"(\x8c\x07storagectorch\nFloatStorage\n\x8c\x010\x8c\x06cuda:1K\x00tQ"
    layout = b"".join(b"(" + b"".join(map(pickled_integer, numbers)) + b"t" for numbers in (shape, strides))
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + pickled_integer(offset) + layout + b"\x89}tR"


def torch_archive(pickled: bytes, data: bytes = b"", byteorder: str = "little") -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("saved/byteorder", byteorder)
        archive.writestr("saved/data/0", data)
        archive.writestr("saved/data.pkl", b"\x80\x04" + pickled + b".")
    return file.getvalue()


def torch_vector(array: np.ndarray) -> bytes:
    return torch_archive(pickled_tensor(array.shape, (1,)), array.tobytes())
