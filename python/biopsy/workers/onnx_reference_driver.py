"""The `onnx-reference` runner: the NumPy evaluator of the onnx package."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnx.reference.ops
from onnx.reference import ReferenceEvaluator

# These add up many numbers. They do it in float64, so that the reference's own rounding does not count.
SUMS = re.compile(
    r"Reduce.*|(?!Group|Mean).*Normalization|.*Softmax|.*AveragePool|Conv|ConvTranspose|CumSum|Einsum|Gemm|MatMul"
)


def in_todays_form(node: onnx.NodeProto, opset: int) -> list[onnx.NodeProto]:
    """The evaluator gives some older operators today's meaning. onnx's version converter gets several wrong too."""
    if node.domain or not node.output:
        return [node]
    make, op, operands, result = onnx.helper.make_node, node.op_type, list(node.input), node.output[0]
    given = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    if op in ("Softmax", "LogSoftmax", "Hardmax") and opset < 13:
        return [
            make("Flatten", operands, [f"{result}/rows"], axis=given.get("axis", 1)),
            make(op, [f"{result}/rows"], [f"{result}/flat"], axis=1),
            make("Shape", operands, [f"{result}/shape"]),
            make("Reshape", [f"{result}/flat", f"{result}/shape"], [result]),
        ]
    if op in ("Resize", "Upsample") and opset < 11:
        scales = onnx.numpy_helper.from_array(np.array(given.pop("scales", []), np.float32))
        given |= {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        operands = [operands[0], "", [*operands, f"{result}/scales"][1]]
        return [make("Constant", [], [f"{result}/scales"], value=scales), make("Resize", operands, [result], **given)]
    if op == "Unsqueeze" and opset < 13 and min(given["axes"]) >= 0:
        return [make(op, operands, [result], axes=sorted(given["axes"]))]
    if op == "RoiAlign" and opset < 16:
        return [make(op, operands, [result], coordinate_transformation_mode="output_half_pixel", **given)]
    if op == "GridSample" and opset < 20:
        return [make(op, operands, [result], **given | {"mode": given.get("mode", b"linear").removeprefix(b"bi")})]
    return [make("ScatterElements", operands, [result], **given)] if op == "Scatter" else [node]


def modernize(graph: Any, opset: int) -> None:
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                modernize(attribute.g, opset)
    nodes = [new for node in graph.node for new in in_todays_form(node, opset)]
    del graph.node[:]
    graph.node.extend(nodes)


class Evaluator(ReferenceEvaluator):
    def _load_impl(self, node: onnx.NodeProto, input_types: Any = None) -> Any:
        """Its older forms of these are missing or wrong, and the newer ones mean the same."""
        if not node.domain and node.op_type in ("BatchNormalization", "DequantizeLinear") and self.opsets[""] < 19:
            return onnx.reference.ops.load_op("", node.op_type, 19)
        return super()._load_impl(node, input_types)


def in_float64(run: Callable[..., Any]) -> Callable[..., Any]:
    def run_wide(*operands: Any, **context: Any) -> Any:
        narrow = operands[0].dtype
        if narrow not in (np.float16, np.float32):
            return run(*operands, **context)
        wide = [x.astype(np.float64) if x is not None and x.dtype.kind == "f" else x for x in operands]
        return tuple(np.asarray(y).astype(narrow) for y in run(*wide, **context))

    return run_wide


def load(path: str, **keys: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    model = onnx.load(path)
    for entry in model.opset_import:
        if entry.domain == "ai.onnx":  # The evaluator knows the default domain only by its empty name.
            entry.domain = ""
        if not entry.domain and entry.version < 20:
            modernize(model.graph, entry.version)
    evaluator = Evaluator(model)
    for node in evaluator.rt_nodes_:
        if not node.domain and SUMS.fullmatch(node.op_type):
            node.run = in_float64(node.run)
    types = {
        port.name: onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
        for port in model.graph.input
        if port.type.tensor_type.elem_type
    }

    def typed(name: str, value: Any) -> Any:
        if name not in types:
            return value
        if value.dtype.kind in "SU":
            return (np.char.decode(value) if value.dtype.kind == "S" else value).astype(object)
        return value.view(types[name])  # A type that NumPy lacks arrives as unsigned bits.

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        with np.errstate(all="ignore"):
            outputs = evaluator.run(None, {name: typed(name, value) for name, value in inputs.items()})
        return dict(zip(evaluator.output_names, outputs, strict=True))

    return run


# The rest is not part of run.py.


def describe(threads: str = "1", **keys: str) -> str:
    """The runtime's name and version. Raises ValueError for a key that `load` would not accept."""
    if keys or not threads.isdigit():
        raise ValueError("the keys are python and threads, a number that has no effect")
    return f"onnx {onnx.__version__}"


def variations(**_: str) -> dict[str, Any]:
    """What `blame` may change."""
    return {"packages": ["onnx"]}
