"""Plants one fault in a TFLite file."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from exports.onnx_faults import Change

OPS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
TYPES = {schema.TensorType.FLOAT32: np.float32, schema.TensorType.INT8: np.int8, schema.TensorType.INT32: np.int32}


class LiteFile:
    def __init__(self, path: Path) -> None:
        content = path.read_bytes()
        self.model = schema.ModelT.InitFromPackedBuf(content, 0)
        self.graph = self.model.subgraphs[0]
        self.nodes = self.graph.operators
        for buffer in self.model.buffers:
            if buffer.offset > 1:  # It lies behind the FlatBuffer.
                buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
                buffer.offset = buffer.size = 0

    def op(self, index: int) -> str:
        code = self.model.operatorCodes[self.nodes[index].opcodeIndex]
        return str(OPS[max(code.builtinCode, code.deprecatedBuiltinCode)])

    def constant(self, node: Any) -> np.ndarray | None:
        """The second operand's data."""
        tensor = self.graph.tensors[node.inputs[1]] if len(node.inputs) > 1 else None
        data = tensor and self.model.buffers[tensor.buffer].data
        if tensor is None or data is None or not len(data) or tensor.type not in TYPES:
            return None
        return np.frombuffer(bytes(data), TYPES[tensor.type]).reshape(() if tensor.shape is None else tensor.shape)

    def replace(self, node: Any, array: np.ndarray) -> None:
        """In a copy, since other nodes may read the constant too."""
        tensor = copy.copy(self.graph.tensors[node.inputs[1]])
        tensor.name += b"_changed"
        tensor.buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        node.inputs = [node.inputs[0], len(self.graph.tensors), *node.inputs[2:]]
        self.graph.tensors.append(tensor)

    def changes(self, index: int) -> Iterator[tuple[str, Change]]:
        """What can be done to this node, by kind."""
        node, op = self.nodes[index], self.op(index)
        options, data = node.builtinOptions, self.constant(node)
        if op == "SOFTMAX":
            yield "attribute", lambda: setattr(options, "beta", 0.25)
        if op in ("CONV_2D", "FULLY_CONNECTED", "ADD") and options:
            yield "attribute", lambda: setattr(options, "fusedActivationFunction", 1 - options.fusedActivationFunction)
        if op == "CONV_2D" and options.padding == schema.Padding.SAME:
            yield "attribute", lambda: vars(options).update(dilationHFactor=2, dilationWFactor=2)
        if op in ("SUB", "DIV"):
            yield "operands", lambda: setattr(node, "inputs", node.inputs[::-1])
        if data is None:
            return
        if op in ("PAD", "PADV2"):
            yield "padding", lambda: self.replace(node, np.stack([data.sum(1, data.dtype), 0 * data[:, 1]], 1))
        if op == "ADD" and data.size == 1 and 0 < data.item() < 1e-3:
            yield "epsilon", lambda: self.replace(node, np.full_like(data, 0.1))
        axes = (1, 2) if op == "CONV_2D" else (-1, -2)
        if op in ("CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL") and data.shape[axes[0]] == data.shape[axes[1]] > 1:
            yield "weights", lambda: self.replace(node, np.swapaxes(data, *axes))

    def edges(self) -> list[tuple[list[str], list[str]]]:
        def names(ids: Any) -> list[str]:
            return [self.graph.tensors[i].name.decode() for i in ids if i >= 0]

        return [(names(node.inputs), names(node.outputs)) for node in self.nodes]

    def strip_names(self) -> None:
        for tensor, number in zip(
            self.graph.tensors, np.random.default_rng(5).permutation(len(self.graph.tensors)), strict=True
        ):
            tensor.name = f"t{number}".encode()
        self.model.signatureDefs = None

    def save(self, path: Path) -> None:
        builder = flatbuffers.Builder(1 << 27)
        builder.Finish(self.model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
