"""The TFLite network in which bugs are buried."""

from collections.abc import Callable, Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as tfl

from bugs.case import Built, picture

WIDTH = 64
LITE_SHAPE = (1, 8, 8, WIDTH)


class LiteHost:
    """A float32 TFLite graph. Values are tensor indices."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(7)
        self.graph = tfl.SubGraphT()
        self.graph.tensors = []
        self.graph.operators = []
        self.model = tfl.ModelT()
        self.model.version = 3
        self.model.subgraphs = [self.graph]
        self.model.buffers = [tfl.BufferT()]  # The first is empty, for the tensors without data.
        self.model.operatorCodes = []

    def tensor(self, shape: Sequence[int], name: str = "") -> int:
        tensor = tfl.TensorT()
        tensor.shape = list(shape)
        tensor.name = name or f"mixer/value_{len(self.graph.tensors)}"
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def stored(self, value: Any, dtype: type = np.float32) -> int:
        array: np.ndarray = np.array(value, dtype)
        buffer = tfl.BufferT()
        buffer.data = np.frombuffer(array.tobytes(), np.uint8)
        index = self.tensor(array.shape)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.graph.tensors[index].type = getattr(tfl.TensorType, array.dtype.name.upper())
        self.model.buffers.append(buffer)
        return index

    def opcode_index(self, kind: str) -> int:
        number = getattr(tfl.BuiltinOperator, kind)
        known = [code.builtinCode for code in self.model.operatorCodes]
        if number in known:
            return known.index(number)
        code = tfl.OperatorCodeT()
        code.builtinCode = number
        code.deprecatedBuiltinCode = min(number, 127)
        self.model.operatorCodes.append(code)
        return len(known)

    def op(self, kind: str, *inputs: int, shape: Sequence[int] = (), options: str = "", **fields: Any) -> int:
        """Without a `shape`, the result has that of the first operand."""
        result = self.tensor(shape or self.graph.tensors[inputs[0]].shape)
        node = tfl.OperatorT()
        node.opcodeIndex = self.opcode_index(kind)
        node.inputs = list(inputs)
        node.outputs = [result]
        if options:
            node.builtinOptionsType = getattr(tfl.BuiltinOptions, options)
            node.builtinOptions = getattr(tfl, f"{options}T")()
            vars(node.builtinOptions).update(fields)
        self.graph.operators.append(node)
        return result

    def dense(self, x: int, gain: float = 1.0) -> int:
        kernel = self.stored(self.rng.normal(0, gain / WIDTH**0.5, (WIDTH, WIDTH)))
        bias = self.stored(self.rng.normal(0, 0.02, WIDTH))
        return self.op("FULLY_CONNECTED", x, kernel, bias, options="FullyConnectedOptions", keepNumDims=True)

    def reshape(self, x: int, shape: Sequence[int]) -> int:
        return self.op("RESHAPE", x, self.stored(shape, np.int32), shape=shape)


def gated_mlp(bug: Callable[[LiteHost, int], int], block: int) -> Callable[[], Built]:
    """Thirty gated residual blocks, 210 nodes."""

    def build() -> Built:
        g = LiteHost()
        x = g.tensor(LITE_SHAPE, "patches")
        g.graph.inputs = [x]
        for index in range(30):
            y = g.op("MUL", g.op("TANH", g.dense(x)), g.op("LOGISTIC", g.dense(x)), options="MulOptions")
            x = g.op("ADD", x, g.dense(y, 0.5), options="AddOptions")
            if index == block:
                x = bug(g, x)
        g.graph.outputs = [x]
        builder = flatbuffers.Builder()
        builder.Finish(g.model.Pack(builder), b"TFL3")
        return Built("model.tflite", bytes(builder.Output()), {"patches": picture(*LITE_SHAPE)})

    return build
