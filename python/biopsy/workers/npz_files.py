"""Values in `.npz` files, without pickles.

A sequence is stored as `name/0`, `name/1` and so on, a map as its keys and its values, and a type that NumPy lacks as
unsigned bits. A JSON entry `__types__` describes those. In memory, such bits name their type in the dtype's metadata.
"""

import json
import zipfile
from typing import Any

import numpy as np


def load_values(path: Any) -> dict[str, Any]:
    with np.load(path) as file:
        return values_of(dict(file))


def values_of(arrays: dict[str, Any]) -> dict[str, Any]:
    types = json.loads(str(arrays.pop("__types__", "{}")))

    def take(name: str) -> Any:
        about = types.pop(name, {"kind": "tensor"})
        if about["kind"] == "sequence":
            return [take(f"{name}/{i}") for i in range(about["length"])]
        if about["kind"] == "map":
            return dict(zip(take(f"{name}/0").tolist(), take(f"{name}/1").tolist(), strict=True))
        return None if about["kind"] == "none" else arrays.pop(name)

    described = {name: take(name) for name in list(types) if name in types}
    return arrays | described


def plain_array(array: np.ndarray) -> tuple[np.ndarray, str | None]:
    """The array in a type that a file can hold, and the name of its own type if that is another."""
    if array.dtype == object:
        items = [item if isinstance(item, bytes) else str(item).encode() for item in array.flat]
        return np.array(items, bytes).reshape(array.shape), None
    from_ml_dtypes = array.dtype.type.__module__ != "numpy"
    special = array.dtype.name if from_ml_dtypes else dict(array.dtype.metadata or ()).get("type")
    return (array.view(f"u{array.itemsize}"), special) if special else (array, None)


# The rest is not part of run.py.


def entries_of(values: dict[str, Any]) -> dict[str, np.ndarray]:
    entries: dict[str, np.ndarray] = {}
    types: dict[str, dict[str, Any]] = {}

    def put(name: str, value: Any) -> None:
        if value is None:
            types[name] = {"kind": "none"}
        elif isinstance(value, dict):
            types[name] = {"kind": "map"}
            put(f"{name}/0", np.array(list(value)))
            put(f"{name}/1", np.array(list(value.values()), np.float32))
        elif isinstance(value, list):
            types[name] = {"kind": "sequence", "length": len(value)}
            for i, item in enumerate(value):
                put(f"{name}/{i}", item)
        else:
            entries[str(name)], special = plain_array(np.asarray(value))
            if special:
                types[name] = {"kind": "tensor", "dtype": special}

    for name, value in values.items():
        put(name, value)
    if types:
        put("__types__", json.dumps(types))
    return entries


def save_values(path: str, values: dict[str, Any]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in entries_of(values).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)
