"""What a model file holds, as the format's own library reads it."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import onnx
from ai_edge_litert import schema_py_generated as tfl

LITE_OPERATORS = {number: name for name, number in vars(tfl.BuiltinOperator).items() if name.isupper()}


class Contents(NamedTuple):
    operators: list[str]  # One for each node, at any depth or in a function, that is not a constant.
    names: set[str]  # Of values and nodes.


def onnx_nodes(graph: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from onnx_nodes(attribute.g)


def read_onnx(path: Path) -> Contents:
    model = onnx.load(path)
    nodes = [*onnx_nodes(model.graph), *(node for function in model.functions for node in onnx_nodes(function))]
    operators = [node.op_type for node in nodes if node.op_type != "Constant"]
    names = {name for node in nodes for name in (node.name, *node.input, *node.output) if name}
    return Contents(operators, names)


def read_tflite(path: Path) -> Contents:
    model = tfl.ModelT.InitFromPackedBuf(path.read_bytes())
    # Old files have only the deprecated code, and the larger of the two is always the right one.
    codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in model.operatorCodes]
    nodes = [node for graph in model.subgraphs for node in graph.operators or []]
    operators = [LITE_OPERATORS[codes[node.opcodeIndex]] for node in nodes]
    names = {tensor.name.decode() for graph in model.subgraphs for tensor in graph.tensors if tensor.name}
    return Contents(operators, names)


def read_pt2(path: Path) -> Contents:
    """No host has a body. An operator goes by its name alone: "add" for torch.ops.aten.add.Tensor."""
    with zipfile.ZipFile(path) as archive:
        (entry,) = (name for name in archive.namelist() if name.endswith("/models/model.json"))
        graph = json.loads(archive.read(entry))["graph_module"]["graph"]
    return Contents([node["target"].split(".")[-2] for node in graph["nodes"]], set(graph["tensor_values"]))


def read(path: Path) -> Contents:
    return {".onnx": read_onnx, ".tflite": read_tflite, ".pt2": read_pt2}[path.suffix](path)
