"""TFLite models made and read with LiteRT's own bindings."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

OPS = {value: name for name, value in vars(schema.BuiltinOperator).items() if name.isupper()}
TYPES = {"float32": 0, "float16": 1, "int32": 2, "uint8": 3, "int64": 4, "bool": 6, "int8": 9, "bfloat16": 18}


class Builder:
    def __init__(self):
        self.model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
        self.graph = self.subgraph("main")

    def subgraph(self, name):
        """Further tensors and operators go into it."""
        self.graph = schema.SubGraphT(name=name, tensors=[], operators=[], inputs=[], outputs=[])
        self.model.subgraphs.append(self.graph)
        return self.graph

    def tensor(self, name, shape, dtype="float32", scale=None):
        tensor = schema.TensorT(shape=list(shape), type=TYPES[dtype], name=name)
        if scale is not None:
            tensor.quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[0])
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, name, shape, dtype="float32", scale=None):
        self.graph.inputs.append(self.tensor(name, shape, dtype, scale))
        return self.graph.inputs[-1]

    def constant(self, name, array, scale=None):
        index = self.tensor(name, array.shape, array.dtype.name, scale)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(array.tobytes(), np.uint8)))
        return index

    def op(self, name, inputs, outputs, options=None):
        code = getattr(schema.BuiltinOperator, name)
        self.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code))
        op = schema.OperatorT(opcodeIndex=len(self.model.operatorCodes) - 1, inputs=inputs, outputs=outputs)
        if options is not None:
            op.builtinOptions = options
            op.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
        self.graph.operators.append(op)
        return outputs[0]

    def save(self, path):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
        return path


def quantised_cnn(path, layers=24, culprit_after=None):
    """With a LEAKY_RELU after one of its convolutions, if asked."""
    b, rng, shape = Builder(), np.random.default_rng(0), (1, 12, 12, 8)
    x, scale = b.input("secret_image", shape, "int8", 0.021), 0.021
    for i in range(layers):
        kernel = b.constant(f"secret_kernel_{i}", rng.integers(-127, 128, (8, 3, 3, 8), np.int8), 0.0017)
        bias = b.constant(f"secret_bias_{i}", rng.integers(-900, 900, 8, np.int32), scale * 0.0017)
        scale = 0.021 + i / 9000
        options = schema.Conv2DOptionsT(strideW=1, strideH=1)
        x = b.op("CONV_2D", [x, kernel, bias], [b.tensor(f"secret_map_{i}", shape, "int8", scale)], options)
        if i == culprit_after:
            x = b.op("LEAKY_RELU", [x], [b.tensor("secret_leak", shape, "int8", scale)], schema.LeakyReluOptionsT(0.1))
    b.graph.outputs = [x]
    return b.save(path)


def loop_with_culprit(path):
    """A WHILE that runs three times, with an ELU amid its body."""
    b = Builder()
    x = b.op("SIN", [b.input("x", [4])], [b.tensor("before", [4])])
    start = b.constant("start", np.array(0, np.int32))
    results = [b.tensor("count", [], "int32"), b.tensor("after", [4])]
    b.op("WHILE", [start, x], results, schema.WhileOptionsT(condSubgraphIndex=1, bodySubgraphIndex=2))
    b.graph.outputs = [b.op("COS", [results[1]], [b.tensor("y", [4])])]

    b.subgraph("condition")
    count, _ = b.input("i", [], "int32"), b.input("state", [4])
    b.graph.outputs = [b.op("LESS", [count, b.constant("trips", np.array(3, np.int32))], [b.tensor("go", [], "bool")])]

    b.subgraph("body")
    count, x = b.input("i", [], "int32"), b.input("state", [4])
    one = b.constant("one", np.array(1, np.int32))
    count = b.op("ADD", [count, one], [b.tensor("next", [], "int32")], schema.AddOptionsT())
    for i in range(12):
        x = b.op("ELU" if i == 7 else "TANH", [x], [b.tensor(f"step_{i}", [4])])
    b.graph.outputs = [count, x]
    return b.save(path)


def unpack(path):
    return schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)


def op_types(path):
    model = unpack(path)
    codes = [OPS[max(code.builtinCode, code.deprecatedBuiltinCode)] for code in model.operatorCodes or []]
    return [codes[op.opcodeIndex] for graph in model.subgraphs for op in graph.operators or []]


def content(path):
    """All the tables as plain data. Data outside the FlatBuffer stands in for its offset, and empty equals absent."""
    raw, model = path.read_bytes(), unpack(path)
    for buffer in model.buffers:
        buffer.offset = raw[buffer.offset : buffer.offset + buffer.size] if buffer.offset > 1 else None
    for op in (op for graph in model.subgraphs for op in graph.operators or []):
        start = op.largeCustomOptionsOffset
        op.largeCustomOptionsOffset = raw[start : start + op.largeCustomOptionsSize] if start > 1 else None

    def plain(item):
        if isinstance(item, np.ndarray):
            return item.tobytes() or None
        if isinstance(item, list):
            return [plain(element) for element in item] or None
        if hasattr(item, "__dict__"):
            return {"table": type(item).__name__} | {name: plain(value) for name, value in vars(item).items()}
        return None if item == b"" else item

    return plain(model)
