"""Plants one fault in an ONNX file. Its weights stay where they are, so the result belongs in the same folder."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from conversions.converters import anonymous

Change = Callable[[], object]


def set_attribute(node: onnx.NodeProto, name: str, value: object) -> None:
    kept = [attribute for attribute in node.attribute if attribute.name != name]
    del node.attribute[:]
    node.attribute.extend([*kept, helper.make_attribute(name, value)])


def dilate(node: onnx.NodeProto, pads: list[int]) -> None:
    set_attribute(node, "dilations", [2, 2])
    set_attribute(node, "pads", [2 * pad for pad in pads])


def swap(node: onnx.NodeProto, first: int, second: int) -> None:
    node.input[first], node.input[second] = node.input[second], node.input[first]


class OnnxFile:
    def __init__(self, path: Path) -> None:
        self.folder = path.parent
        self.model = onnx.load(path, load_external_data=False)
        self.nodes = self.model.graph.node
        self.weights = {tensor.name: tensor for tensor in self.model.graph.initializer}

    def transpose(self, node: onnx.NodeProto) -> None:
        weights = numpy_helper.to_array(self.weights[node.input[1]], str(self.folder))
        node.input[1] += "_transposed"
        self.model.graph.initializer.append(numpy_helper.from_array(np.swapaxes(weights, -1, -2), node.input[1]))

    def changes(self, index: int) -> Iterator[tuple[str, Change]]:
        """What can be done to this node, by kind."""
        node = self.nodes[index]
        given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        wrong = {"Softmax": ("axis", -2), "Gemm": ("alpha", 0.5), "LayerNormalization": ("axis", 1)}
        if node.op_type in wrong:
            yield "attribute", lambda: set_attribute(node, *wrong[node.op_type])
        if node.op_type == "Transpose":
            yield "attribute", lambda: set_attribute(node, "perm", sorted(given["perm"]))
        if node.op_type == "Conv" and any(given["pads"]):
            yield "attribute", lambda: dilate(node, given["pads"])
        if node.op_type in ("Conv", "MaxPool") and any(given["pads"]):
            yield "padding", lambda: set_attribute(node, "pads", [2 * given["pads"][0]] * 2 + [0, 0])
        if node.op_type == "LayerNormalization":
            yield "epsilon", lambda: set_attribute(node, "epsilon", 0.1)
        if node.op_type in ("Sub", "Div", "Pow"):
            yield "operands", lambda: swap(node, 0, 1)
        if node.op_type in ("LayerNormalization", "Where"):
            yield "operands", lambda: swap(node, 1, 2)
        if node.op_type in ("Conv", "MatMul", "Gemm") and node.input[1] in self.weights:
            *_, rows, columns = self.weights[node.input[1]].dims
            if rows == columns > 1:
                yield "weights", lambda: self.transpose(node)

    def edges(self) -> list[tuple[list[str], list[str]]]:
        return [(list(node.input), list(node.output)) for node in self.nodes]

    def op(self, index: int) -> str:
        return str(self.nodes[index].op_type)

    def strip_names(self) -> None:
        anonymous(self.model)
        for node in self.nodes:
            del node.metadata_props[:]

    def save(self, path: Path) -> None:
        path.write_bytes(self.model.SerializeToString())
