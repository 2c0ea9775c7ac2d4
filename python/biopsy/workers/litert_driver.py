"""The `litert` runner."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

try:
    from ai_edge_litert import interpreter as lite

    PACKAGE = "ai_edge_litert"
except ImportError as missing:
    try:
        from tensorflow.lite.python import interpreter as lite
    except ImportError:
        raise missing from None
    PACKAGE = "tensorflow"

KERNELS = {"xnnpack": "AUTO", "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "reference": "BUILTIN_REF"}


class CannotPassError(Exception):
    """A limit of this driver, and no fault of the model or the runtime."""


@contextlib.contextmanager
def passing() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise CannotPassError(f"LiteRT's Python interface cannot pass an input or output: {error}") from error


def by_name(details: list[dict[str, Any]], prefix: str) -> dict[str, dict[str, Any]]:
    """Tensor names may be missing or repeated; the position then tells them apart."""
    ports: dict[str, dict[str, Any]] = {}
    for position, port in enumerate(details):
        name = port["name"] or f"{prefix}_{position}"
        while ports.setdefault(name, port)["index"] != port["index"]:
            name += f"_{position}"
    return ports


def read_output(model: Any, index: int) -> Any:
    try:
        return model.get_tensor(index)
    except ValueError:
        # It refuses a tensor without elements.
        port = next(port for port in model.get_output_details() if port["index"] == index)
        if 0 not in port["shape"]:
            raise
        return np.empty(port["shape"], port["dtype"])


def load(path: str, kernels: str = "xnnpack", **keys: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    settings = {key.removeprefix("delegate."): value for key, value in keys.items() if key.startswith("delegate.")}
    model = lite.Interpreter(
        path,
        experimental_delegates=[lite.load_delegate(keys["delegate"], settings)] if keys.get("delegate") else None,
        num_threads=int(keys.get("threads", 1)),
        experimental_op_resolver_type=lite.OpResolverType[KERNELS[kernels]],
    )
    with passing():
        sources, results = by_name(model.get_input_details(), "input"), by_name(model.get_output_details(), "output")
    # Sizes that are free may be wrong until the inputs are known.
    allocated = all(-1 not in port["shape_signature"] for port in sources.values())
    if allocated:
        model.allocate_tensors()

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        nonlocal allocated
        for name, port in sources.items():
            if inputs[name].shape != tuple(port["shape"]):
                port["shape"], allocated = inputs[name].shape, False
                model.resize_tensor_input(port["index"], np.array(port["shape"], np.int32))
        if not allocated:
            model.allocate_tensors()
            allocated = True
        with passing():
            for name, port in sources.items():
                array = inputs[name]
                if array.size > 0:  # An empty tensor has no memory, which set_tensor takes for an error.
                    model.set_tensor(port["index"], array.view(port["dtype"]) if array.dtype.kind == "u" else array)
        model.invoke()
        with passing():
            return {name: read_output(model, port["index"]) for name, port in results.items()}

    return run


# The rest is not part of run.py.


def describe(kernels: str = "xnnpack", threads: str = "1", **keys: str) -> str:
    """The runtime's name and version. Raises ValueError for a key that `load` would not accept."""
    import ctypes
    import importlib

    if kernels not in KERNELS:
        raise ValueError(f"kernels is one of {', '.join(KERNELS)}")
    if not threads.isdigit() or int(threads) < 1:
        raise ValueError("threads is a number above 0")
    if any(key.partition(".")[0] != "delegate" for key in keys):
        raise ValueError("the keys are kernels, delegate, delegate.KEY, threads and python")
    if keys.get("delegate"):
        try:
            ctypes.CDLL(keys["delegate"])
        except OSError as error:
            raise ValueError(f"its delegate does not load: {error}") from error
    return f"{PACKAGE.replace('_', '-')} {importlib.import_module(PACKAGE).__version__}"


def runtime_info(delegate: str = "", **_: str) -> dict[str, Any]:
    """Each delegate has options of its own for its precision."""
    return {"precision": None, "uses_device": True} if delegate else {}


def tracker_fields(**keys: str) -> dict[str, str]:
    """What the bug template for TensorFlow Lite asks for, in its words."""
    import platform

    return {
        "Issue Type": "Bug",
        "Version": describe(**keys),
        "Custom Code": "Yes",
        "OS Platform and Distribution": "{system}",
        "Python version": platform.python_version(),
    }


def variations(kernels: str = "xnnpack", threads: str = "1", **keys: str) -> dict[str, Any]:
    """What `blame` may change."""
    set_kernels = "Interpreter(path, experimental_op_resolver_type=OpResolverType.{})"
    plainer = list(KERNELS)[list(KERNELS).index(kernels) + 1 :]
    settings = [{"keys": {"kernels": name}, "workaround": set_kernels.format(KERNELS[name])} for name in plainer]
    if threads != "1":
        settings.insert(0, {"keys": {"threads": "1"}, "workaround": "Interpreter(path, num_threads=1)"})
    if keys.get("delegate"):
        settings.insert(0, {"keys": {"delegate": ""}, "workaround": "Interpreter(path, experimental_delegates=None)"})
    return {"settings": settings, "packages": [PACKAGE.replace("_", "-")]}
