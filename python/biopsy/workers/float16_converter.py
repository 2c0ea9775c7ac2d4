"""The `float16` converter: onnxconverter-common's, or onnxruntime's."""

import importlib
import os
from collections.abc import Iterator
from graphlib import TopologicalSorter
from typing import Any

# Later releases of onnxruntime report to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx

READS = "onnx"
WRITES = "onnx"
PACKAGES = "onnxconverter-common packaging onnx"
KEEPS_LAYOUT = "yes"

MODULES = {"onnxconverter-common": "onnxconverter_common.float16", "onnxruntime": "onnxruntime.transformers.float16"}


class CannotPassError(Exception):
    """A known limit, and no fault of the model or the tool."""


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def make_tidy(model: onnx.ModelProto) -> None:
    """Removes three things that break the casts at the ports, whatever the operators are."""
    graph = model.graph
    bodies = list(graphs_in(graph))[1:]

    # Initialisers that are listed as inputs.
    stored = {tensor.name for tensor in graph.initializer}
    for port in [port for port in graph.input if port.name in stored]:
        graph.input.remove(port)
    model.ir_version = max(model.ir_version, 4)

    # Outputs that are also read.
    if not any(opset.domain in ("", "ai.onnx") for opset in model.opset_import):
        model.opset_import.append(onnx.helper.make_opsetid("", 13))
    shared = {name for node in graph.node for name in names_read(node)} & {
        name for node in graph.node for name in node.output
    }
    for name in dict.fromkeys(port.name for port in graph.output if port.name in shared):
        for node in (node for inner in (graph, *bodies) for node in inner.node):
            for values in node.input, node.output:
                values[:] = [f"{name}_inner" if value == name else value for value in values]
        for body in bodies:  # One may use the name for a value of its own.
            for value in (*body.input, *body.output, *body.initializer, *body.value_info):
                if value.name == name:
                    value.name += "_inner"
        graph.node.append(onnx.helper.make_node("Identity", [f"{name}_inner"], [name]))

    # Nodes without a name of their own.
    taken = {""}
    for number, node in enumerate(node for inner in (graph, *bodies) for node in inner.node):
        while node.name in taken:
            node.name += f"_{number}"
        taken.add(node.name)


def names_read(node: onnx.NodeProto) -> set[str]:
    """Its inputs, and what its bodies take from outside."""
    names = set(node.input)
    for body in (attribute.g for attribute in node.attribute):
        own = {value.name for value in (*body.input, *body.initializer)}
        own.update(name for child in body.node for name in child.output)
        names |= {name for child in body.node for name in names_read(child)} - own
    return names


def sort_nodes(graph: onnx.GraphProto) -> None:
    """onnxruntime's function appends its casts, and leaves the order to its caller."""
    writers = {name: number for number, node in enumerate(graph.node) for name in node.output if name}
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for number, node in enumerate(graph.node):
        sorter.add(number, *(writers[name] for name in sorted(names_read(node)) if name in writers))
    ordered = [graph.node[number] for number in sorter.static_order()]
    graph.node.extend(ordered)
    del graph.node[: len(ordered)]
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                sort_nodes(attribute.g)


def convert(
    path: str, out: str, tool: str = "onnxconverter-common", block: str = "", max_finite_val: str = "", tidy: str = "on"
) -> None:
    float16 = importlib.import_module(MODULES[tool])
    model = onnx.load(path)
    if tidy == "on":
        make_tidy(model)
    is_large = sum(len(tensor.raw_data) for tensor in model.graph.initializer) >= 2**31
    options: dict[str, Any] = {"disable_shape_infer": True} if is_large else {}
    if block:
        options["op_block_list"] = [*float16.DEFAULT_OP_BLOCK_LIST, *block.split("+")]
    if max_finite_val:
        options["max_finite_val"] = float(max_finite_val)
    try:
        model = float16.convert_float_to_float16(model, keep_io_types=True, **options)
    except ValueError as error:
        if "already converted" in str(error):
            raise CannotPassError(f"{tool} takes no model that already holds float16") from error
        raise
    if tool == "onnxruntime":
        sort_nodes(model.graph)
    onnx.save(model, out, save_as_external_data=is_large)


# The rest is not part of run.py.


def prepare(tool: str = "onnxconverter-common", **_: str) -> None:
    if tool in MODULES:
        importlib.import_module(MODULES[tool])


def describe(
    tool: str = "onnxconverter-common", block: str = "", max_finite_val: str = "", tidy: str = "on", **keys: str
) -> str:
    """The tool's name and version. Raises ValueError for keys that do not work here."""
    if keys or tool not in MODULES or tidy not in ("on", "off"):
        raise ValueError(
            f"the keys are tool={'|'.join(MODULES)}, block=OP+OP, max_finite_val=N, tidy=on|off and python"
        )
    if max_finite_val and not (max_finite_val.isdecimal() and 0 < int(max_finite_val) <= 65504):
        raise ValueError("max_finite_val is a whole number from 1 to 65504")
    return f"{tool} {importlib.import_module(MODULES[tool].partition('.')[0]).__version__}"


def runtime_info(**_: str) -> dict[str, Any]:
    return {"precision": "f16"}


def variations(tool: str = "onnxconverter-common", max_finite_val: str = "", **_: str) -> dict[str, Any]:
    """What `blame` may change."""
    if tool == "onnxruntime":
        return {"packages": ["onnxruntime", "onnx"]}
    widest = "float16.convert_float_to_float16(model, keep_io_types=True, max_finite_val=65504)"
    settings = [] if max_finite_val == "65504" else [{"keys": {"max_finite_val": "65504"}, "workaround": widest}]
    return {"settings": settings, "packages": PACKAGES.split()}
