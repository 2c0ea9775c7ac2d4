"""The `opencv` runner."""

import mmap
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np

# By ONNX's number for the type.
DTYPES = {1: "f4", 2: "u1", 3: "i1", 4: "u2", 5: "i2", 6: "i4", 7: "i8", 9: "?", 10: "f2", 11: "f8", 12: "u4", 13: "u8"}


class CannotPassError(Exception):
    """A limit of this driver, and no fault of the model or the runtime."""


def open_net(path: str, engine: str) -> Any:
    if engine == "auto":  # Before release 5 there is no choice.
        return cv2.dnn.readNetFromONNX(path)
    return cv2.dnn.readNetFromONNX(path, getattr(cv2.dnn, "ENGINE_" + engine.upper()))


def fields(message: memoryview, *path: int) -> Iterator[Any]:
    """What a protobuf message holds under these nested field numbers. OpenCV's users need not have onnx."""
    position = 0

    def varint() -> int:
        nonlocal position
        position += 1
        byte = message[position - 1]
        return byte if byte < 128 else byte & 127 | varint() << 7

    while position < len(message):
        number, wire_type = divmod(varint(), 8)
        size = varint() if wire_type == 2 else {1: 8, 5: 4}.get(wire_type, 0)
        content: Any = message[position : position + size] if wire_type else varint()
        position += size
        if number == path[0]:
            yield from fields(content, *path[1:]) if path[1:] else [content]


def declared_outputs(path: str) -> dict[str, tuple[str | None, int | None]]:
    """The element type and rank of each, as far as the file says."""
    with open(path, "rb") as file:
        model = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    outputs = {}
    for port in fields(model, 7, 12):
        shape = next(fields(port, 2, 1, 2), None)
        rank = None if shape is None else len(list(fields(shape, 1)))
        outputs[bytes(next(fields(port, 1))).decode()] = DTYPES.get(next(fields(port, 2, 1, 1), 0)), rank
    return outputs


def as_declared(array: np.ndarray, dtype: str | None = None, rank: int | None = None) -> np.ndarray:
    """OpenCV 4 has only float matrices, of two axes at least."""
    if rank is not None and rank < array.ndim <= 2 and array.size == (max(array.shape) if rank else 1):
        array = array.reshape([-1] * rank)
    return array.astype(dtype) if dtype and array.dtype == np.float32 else array


def load(path: str, engine: str = "auto", **keys: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    if int(keys.get("threads", 0)):
        cv2.setNumThreads(int(keys["threads"]))
    net = open_net(path, engine)
    if keys.get("fusion") == "off":
        net.enableFusion(False)
    if keys.get("winograd") == "off":
        net.enableWinograd(False)
    names = list(net.getUnconnectedOutLayersNames())
    declared = declared_outputs(path) if cv2.__version__.startswith("4.") else {}

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        for name, array in inputs.items():
            if not isinstance(array, np.ndarray) or array.dtype.kind not in "fiub":
                raise CannotPassError("OpenCV takes only tensors of real numbers")
            net.setInput(array, name)
        results = zip(names, net.forward(names), strict=True)
        return {name: as_declared(np.array(array), *declared.get(name, ())) for name, array in results}

    return run


# The rest is not part of run.py.


def engines() -> list[str]:
    """Those that this build can use."""
    import re

    names = [name.removeprefix("ENGINE_").lower() for name in dir(cv2.dnn) if name.startswith("ENGINE_")]
    has_onnxruntime = re.search(r"ONNX Runtime: +YES", cv2.getBuildInformation())
    return [name for name in names if name != "auto" and (name != "ort" or has_onnxruntime)]


def describe(engine: str = "auto", threads: str = "0", **keys: str) -> str:
    """The runtime's name and version. Raises ValueError for a key that `load` would not accept."""
    if engine not in ["auto", *engines()]:
        raise ValueError(f"in this build, engine is one of {', '.join(['auto', *engines()])}")
    if not threads.isdigit():
        raise ValueError("threads is a number")
    if any(key not in ("fusion", "winograd") or value not in ("on", "off") for key, value in keys.items()):
        raise ValueError("the keys are engine, fusion=on|off, winograd=on|off, threads and python")
    return f"opencv {cv2.__version__}"


def runtime_info(**_: str) -> dict[str, Any]:
    """OpenCV comes in four packages, or built by the user."""
    from pathlib import Path

    records = Path(cv2.__file__).parents[1].glob("opencv*.dist-info")
    found = [record.name.partition("-")[0].replace("_", "-") for record in records]
    return {"packages": [f"{min(found, default='opencv-python-headless')}=={cv2.__version__}.*"]}


def places_nodes(**_: str) -> bool:
    return True


def placement(_: Any, path: str, engine: str = "auto", **__: str) -> dict[str, int]:
    """The engine that runs the model, with its layers. `auto` stands for the first that reads it."""
    automatic = [name for name in ("opencv", "new") if name in engines()]
    for name in automatic if engine == "auto" else [engine]:
        try:
            return {"ENGINE_" + name.upper(): len(open_net(path, name).getLayerNames())}
        except cv2.error:
            continue
    return {"ENGINE_CLASSIC": len(open_net(path, "auto").getLayerNames())}


def tracker_fields(**_: str) -> dict[str, str]:
    """What OpenCV's bug template asks for, in its words."""
    import platform

    return {
        "OpenCV Python version": cv2.__version__,
        "Operating System / Platform": "{system}",
        "Python version": platform.python_version(),
    }


def variations(engine: str = "auto", threads: str = "0", **_: str) -> dict[str, Any]:
    """What `blame` may change."""
    settings = [
        {"keys": {"winograd": "off"}, "workaround": "net.enableWinograd(False)"},
        {"keys": {"fusion": "off"}, "workaround": "net.enableFusion(False)"},
    ]
    if threads != "1":
        settings.append({"keys": {"threads": "1"}, "workaround": "cv2.setNumThreads(1)"})
    for other in engines():
        if other != engine:
            workaround = f"cv2.dnn.readNetFromONNX(path, cv2.dnn.ENGINE_{other.upper()})"
            settings.append({"keys": {"engine": other}, "workaround": workaround})
    return {"settings": settings, "packages": [runtime_info()["packages"][0].partition("==")[0]]}
