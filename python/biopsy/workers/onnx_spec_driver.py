"""The `onnx-spec` runner: biopsy's own operators, written from their specifications.

It leaves out the outputs that it cannot vouch for. It is only ever a witness, so it is no part of run.py.
"""

import importlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from spec.common import NotSpecifiedError
from spec.onnx_graphs import Interpreter, versions_of
from spec.onnx_operators import OPERATORS

for domain in "standard", "ml", "microsoft":
    importlib.import_module(f"spec.{domain}")

SOURCES = ("text", "bodies")


def typed(value: Any, declared: onnx.TypeProto) -> Any:
    """Strings arrive as bytes, and a type that NumPy lacks as unsigned bits."""
    if declared.HasField("optional_type"):
        declared = declared.optional_type.elem_type
    if isinstance(value, list):
        return [typed(item, declared.sequence_type.elem_type) for item in value]
    if isinstance(value, dict):
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.map_type.value_type.tensor_type.elem_type)
        keys, items = (typed(np.array(list(part)), onnx.TypeProto()) for part in (value, value.values()))
        return dict(zip(keys.tolist(), items.astype(dtype), strict=True))
    if value is not None and value.dtype.kind in "SU":
        return (np.char.decode(value) if value.dtype.kind == "S" else value).astype(object)
    if value is not None and value.dtype.kind == "u" and declared.tensor_type.elem_type:
        return value.view(onnx.helper.tensor_dtype_to_np_dtype(declared.tensor_type.elem_type))
    return value


def take_mapped_weights(graph: onnx.GraphProto, folder: str) -> dict[str, np.ndarray]:
    """Removes the float32 weights that lie in a data file, and gives them in place. onnx would copy each twice."""
    mapped = {}
    for position, tensor in reversed(list(enumerate(graph.initializer))):
        if tensor.data_type == tensor.FLOAT and tensor.data_location == tensor.EXTERNAL and all(tensor.dims):
            place = onnx.external_data_helper.ExternalDataInfo(tensor)
            file = os.path.join(folder, place.location)
            mapped[tensor.name] = np.asarray(np.memmap(file, "<f4", "c", place.offset or 0, tuple(tensor.dims)))
            del graph.initializer[position]
    return mapped


def load(path: str, source: str = "text", **_: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    model = onnx.load(path, load_external_data=False)
    mapped = take_mapped_weights(model.graph, os.path.dirname(path))
    onnx.load_external_data_for_model(model, os.path.dirname(path))
    functions = {(one.domain, one.name, getattr(one, "overload", "")): one for one in model.functions}
    interpreter = Interpreter(versions_of(model.opset_import), functions, expands=source == "bodies")
    constants = interpreter.constants_of(model.graph) | mapped
    types = {port.name: port.type for port in model.graph.input}

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        values = constants | {name: typed(value, types[name]) for name, value in inputs.items() if name in types}
        with np.errstate(all="ignore"):
            interpreter.run(model.graph.node, values)
        outputs = {port.name: values[port.name] for port in model.graph.output if port.name in values}
        if model.graph.output and not outputs:
            raise next(iter(interpreter.reasons), NotSpecifiedError("its results are left open"))
        return outputs

    return run


def prepare(**_: str) -> None:
    onnx.defs.has("Add")  # The first question registers every schema.


def operators() -> list[str]:
    return [name for _, name in OPERATORS]


def describe(source: str = "text", threads: str = "1", **keys: str) -> str:
    """Raises ValueError for a key that `load` would not accept."""
    if keys or source not in SOURCES or not threads.isdigit():
        raise ValueError("the keys are python, source (text or bodies) and threads, a number that has no effect")
    return f"onnx {onnx.__version__}"
