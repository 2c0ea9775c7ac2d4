"""The `torch-onnx` converter."""

import functools
import os
from typing import Any

# The exporter's optimiser can import onnxruntime.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxscript
import torch
from onnxscript import ir
from torch_programs import (
    check_import,
    export_to_onnx,
    import_operators,
    input_nodes,
    load_program,
    plain_errors,
    rehearse,
)

READS = "pt2"
WRITES = "onnx"
PACKAGES = "torch onnxscript"
KEEPS_LAYOUT = "yes"


class CannotPassError(Exception):
    """A limit of this file, and no fault of the model or the converter."""


def repeat_first_slices(graph: Any, port: Any) -> None:
    """Along an axis of stride 0, an input has only its first slice. ONNX has no strides to say so."""
    declared, readers, value = port.meta["val"], [user for user in port.users if user.op != "output"], port
    with graph.inserting_before(next(node for node in graph.nodes if node.op != "placeholder")):
        for axis, stride in enumerate(declared.stride() if torch.is_tensor(declared) else ()):
            if isinstance(stride, int) and stride == 0:
                value = graph.call_function(torch.ops.aten.slice.Tensor, (value, axis, 0, 1))
                value = graph.call_function(torch.ops.aten.expand_as.default, (value, port))
    for reader in readers:
        reader.replace_input_with(port, value)


def name_ports(model: Any, sources: list[str], results: list[str]) -> None:
    """Decomposing renames the values. `output_names=` would not do, as an output may be an input, or another output."""
    graph = model.graph
    for value, name in zip(graph.inputs, sources, strict=True):
        value.name = name
    for i, (value, name) in enumerate(zip(list(graph.outputs), results, strict=True)):
        if name in sources:
            if value.name == name:
                continue
            name += "_output"
        if value.producer() is None or value in graph.outputs[:i]:
            copy = ir.Value(type=value.type, shape=value.shape)
            graph.append(ir.node("Identity", [value], outputs=[copy]))
            value = graph.outputs[i] = copy
        value.name = name
    ir.passes.common.NameFixPass()(model)  # Any other value of such a name gives way.


def convert(path: str, out: str, opset: str = "", disable: str = "", **keys: str) -> None:
    import_operators(keys)
    with plain_errors(), torch.no_grad():
        program = load_program(path)
        sources = input_nodes(program)
        declared = [port.meta["val"] for port in sources.values()]
        for port in sources.values():
            repeat_first_slices(program.graph, port)
        exported, results = export_to_onnx(program, optimize=not disable, opset_version=int(opset) if opset else None)
    if any(torch.is_tensor(value) and value.is_complex() for value in (*declared, *results.values())):
        raise CannotPassError("the exporter turns a complex input or output into pairs of real numbers")
    name_ports(exported.model, list(sources), list(results))
    with plain_errors():
        exported.save(out)  # With external data if it is too large.


# The rest is not part of run.py.

OPTIMIZER = "onnxscript_optimizer"


def describe(opset: str = "", disable: str = "", **keys: str) -> str:
    if set(keys) - {"import"}:
        raise ValueError("the keys are opset, disable, import and python")
    if opset and not opset.isdigit():
        raise ValueError("opset is a number")
    if disable not in ("", OPTIMIZER):
        raise ValueError(f"disable takes {OPTIMIZER}")
    check_import(keys)
    return f"torch {torch.__version__}"


def prepare(**_: str) -> None:
    warm_up()


@functools.cache
def warm_up() -> None:
    rehearse(lambda path, _: export_to_onnx(load_program(path)))


def runtime_info(**_: str) -> dict[str, Any]:
    return {"packages": [f"torch=={torch.__version__}", f"onnxscript=={onnxscript.__version__}"]}


def variations(**_: str) -> dict[str, Any]:
    return {
        "optimizers": [OPTIMIZER],
        "disabling": "torch.onnx.export(program, optimize=False)  # Skips {}",
        "packages": PACKAGES.split(),
        "version": torch.__version__.partition("+")[0],
    }
