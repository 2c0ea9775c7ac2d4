"""Values on their way between biopsy and a worker. src/formats/numpy/value_file.cpp is the other side.

A file holds the entries of an `.npz` file: the length of an index in eight bytes, the index, and the data of each
entry. The index is a JSON list of each one's name, NumPy type, shape and size in bytes.
"""

import json
from typing import Any

import numpy as np
from npz_files import entries_of, load_values, values_of


def bytes_of(array: np.ndarray) -> Any:
    """A view, unless the array is scattered in memory."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8) if array.nbytes else bytearray()


def read_values(path: str) -> dict[str, Any]:
    """Also from an `.npz` file."""
    if path.endswith(".npz"):
        return dict(load_values(path))
    with open(path, "rb") as file:
        index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        entries = {name: np.empty(shape, dtype) for name, dtype, shape, _ in index}
        for array in entries.values():
            file.readinto(bytes_of(array))
    return dict(values_of(entries))


def write_values(path: str, values: dict[str, Any]) -> None:
    entries = entries_of(values)
    index = json.dumps([(name, array.dtype.str, array.shape, array.nbytes) for name, array in entries.items()]).encode()
    with open(path, "wb") as file:
        file.write(len(index).to_bytes(8, "little") + index)
        for array in entries.values():
            file.write(bytes_of(array))
