"""The `mindspore` runner."""

import os
from collections.abc import Callable, Iterator
from typing import Any

os.environ.setdefault("GLOG_v", "3")  # Errors only. MindSpore reads this as it is imported.

import mindspore as ms
import numpy as np
from mindspore.train import mind_ir_pb2

BFLOAT16 = np.dtype("u2", metadata={"type": "bfloat16"})
# What Python's numbers stand for, by MindIR's number for the type.
SCALARS = {1: "f4", 2: "u1", 3: "i1", 4: "u2", 5: "i2", 6: "i4", 7: "i8", 9: "?", 11: "f8", 12: "u4", 13: "u8"}


def load(path: str, device: str = "CPU", threads: str = "0") -> Callable[[dict[str, Any]], dict[str, Any]]:
    ms.set_device(device)
    ms.set_context(mode=ms.GRAPH_MODE)
    if int(threads):
        ms.device_context.cpu.op_tuning.threads_num(int(threads))
    # The public function insists on the suffix, and follows the link that stands for a path that is not UTF-8.
    is_plain = path.endswith(".mindir") and not path.startswith("/proc/")
    cell = ms.nn.GraphCell(ms.load(path) if is_plain else ms._c_expression.load_mindir(path))
    # A loaded graph does not tell the names of its inputs and outputs.
    with open(path, "rb") as file:
        graph = mind_ir_pb2.ModelProto.FromString(file.read()).graph
    graph.ClearField("parameter")

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        result = cell(*(to_argument(inputs[port.name], port) for port in graph.input))
        results = zip(graph.output, result if len(graph.output) > 1 else [result], strict=True)
        return dict(leaf for port, value in results for leaf in leaves(port.name, value, port.attr_info))

    return run


def to_argument(array: np.ndarray, port: Any) -> Any:
    if not port.tensor:
        return ms.mutable(array.item())  # A plain number would be taken for a constant.
    if port.tensor[0].data_type == mind_ir_pb2.TensorProto.BFLOAT16:
        return ms.Tensor(np.array(array.astype("u4") << 16).view("f4")).astype(ms.bfloat16)
    return ms.Tensor(array)


def leaves(name: str, value: Any, declared: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The arrays in a result. The elements of a tuple are NAME.0, NAME.1 and so on."""
    if isinstance(value, tuple | list):
        for i, item in enumerate(value):
            yield from leaves(f"{name}.{i}", item, declared.values[i] if i < len(declared.values) else declared)
    elif isinstance(value, ms.Tensor) and value.dtype == ms.bfloat16:
        yield name, np.array(value.astype(ms.float32).asnumpy().view("u4") >> 16).astype("u2").view(BFLOAT16)
    elif isinstance(value, ms.Tensor):
        yield name, value.asnumpy().copy()  # A parameter's memory changes with the next run.
    elif isinstance(value, int | float):
        yield name, np.array(value, SCALARS.get(declared.tensors[0].data_type) if declared.tensors else None)


# The rest is not part of run.py.


def describe(device: str = "CPU", threads: str = "0", **keys: str) -> str:
    """The runtime's name and version. Raises ValueError for a key that `load` would not accept."""
    if device not in ("CPU", "GPU", "Ascend"):
        raise ValueError("device is one of CPU, GPU, Ascend")
    if not threads.isdigit():
        raise ValueError("threads is a number")
    if keys:
        raise ValueError("the keys are device, threads and python")
    return f"mindspore {ms.__version__}"


def runtime_info(device: str = "CPU", **_: str) -> dict[str, Any]:
    """By default, convolutions take TF32 on a GPU, and Ascend may take float16."""
    return {"precision": {"CPU": "f32", "GPU": "tf32", "Ascend": "f16"}[device], "uses_device": device != "CPU"}


def variations(**_: str) -> dict[str, Any]:
    """What `blame` may change."""
    return {"packages": ["mindspore"]}
