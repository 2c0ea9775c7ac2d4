"""The `opencv` runner."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np


class CannotPassError(Exception):
    """A limit of this driver, and no fault of the model or the runtime."""


def open_net(path: str, engine: str) -> Any:
    if engine == "auto":  # Before release 5 there is no choice.
        return cv2.dnn.readNetFromONNX(path)
    return cv2.dnn.readNetFromONNX(path, getattr(cv2.dnn, "ENGINE_" + engine.upper()))


def load(path: str, engine: str = "auto", **keys: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    if int(keys.get("threads", 0)):
        cv2.setNumThreads(int(keys["threads"]))
    net = open_net(path, engine)
    if keys.get("fusion") == "off":
        net.enableFusion(False)
    if keys.get("winograd") == "off":
        net.enableWinograd(False)
    names = list(net.getUnconnectedOutLayersNames())

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        for name, array in inputs.items():
            if not isinstance(array, np.ndarray) or array.dtype.kind not in "fiub":
                raise CannotPassError("OpenCV takes only tensors of real numbers")
            net.setInput(array, name)
        return {name: np.array(array) for name, array in zip(names, net.forward(names), strict=True)}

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
