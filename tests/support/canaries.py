"""A runnable ONNX model with a secret planted in every common hiding place."""

from __future__ import annotations

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

WIDTH = 32


class Secrets:
    def __init__(self) -> None:
        self.planted: dict[str, bytes] = {}
        self._rng = np.random.default_rng(1)

    def text(self, place: str) -> str:
        self.planted[place] = f"SECRET_{place}_".encode()
        return self.planted[place].decode()

    def weight(self, place: str, name: str, *shape: int) -> onnx.TensorProto:
        values = self._rng.standard_normal(shape).astype(np.float32)
        self.planted[place] = values.tobytes()[:16]
        return numpy_helper.from_array(values, name)


def build(s: Secrets) -> onnx.ModelProto:
    def rows(name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [s.text("dim_param"), WIDTH])

    x, hidden, matrix, function = map(s.text, ["input_name", "value_name", "initializer_name", "function_name"])
    branch_weight = s.weight("branch_initializer", "inner", WIDTH, WIDTH)
    taken = helper.make_graph([make_node("MatMul", ["d", "inner"], ["t"])], "then", [], [rows("t")], [branch_weight])
    other = helper.make_graph([make_node("Neg", ["d"], ["u"])], "else", [], [rows("u")])
    nodes = [
        make_node("MatMul", [x, matrix], [hidden], s.text("node_name"), s.text("node_doc")),
        make_node("Add", [hidden, "bias"], ["a"]),
        make_node("Constant", [], ["k"], value=s.weight("constant_node", "", WIDTH, WIDTH)),
        make_node("MatMul", ["a", "k"], ["b"]),
        make_node("LayerNormalization", ["b", "gain"], ["c"]),
        make_node(function, ["c"], ["d"], domain="local"),
        make_node("If", ["flag"], ["e"], then_branch=taken, else_branch=other),
        make_node("MatMul", ["e", "sparse"], ["f"]),
        make_node("ReduceMax", ["small"], ["peak"]),
        make_node("Mul", ["f", "peak"], ["y"]),
    ]
    nodes[0].metadata_props.add(key="stack_trace", value=s.text("node_metadata"))
    weights = [
        s.weight("matrix", matrix, WIDTH, WIDTH),
        s.weight("bias", "bias", WIDTH),
        s.weight("norm_gain", "gain", WIDTH),
        s.weight("small_weight", "small", 10),
    ]
    positions = numpy_helper.from_array(np.arange(16, dtype=np.int64) * 9)
    sparse = helper.make_sparse_tensor(s.weight("sparse_initializer", "sparse", 16), positions, [WIDTH, WIDTH])
    inputs = [rows(x), helper.make_tensor_value_info("flag", TensorProto.BOOL, [])]
    graph = helper.make_graph(
        nodes, s.text("graph_name"), inputs, [rows("y")], weights, s.text("graph_doc"), sparse_initializer=[sparse]
    )
    body = [
        make_node("Constant", [], ["k"], value=s.weight("function_constant", "", WIDTH)),
        make_node("Add", ["i", "k"], ["o"]),
    ]
    standard = helper.make_opsetid("", 21)
    model = helper.make_model(
        graph,
        functions=[helper.make_function("local", function, ["i"], ["o"], body, [standard])],
        ir_version=10,
        opset_imports=[standard, helper.make_opsetid("local", 1)],
        producer_name=s.text("producer"),
        doc_string=s.text("model_doc"),
    )
    model.metadata_props.add(key="owner", value=s.text("model_metadata"))
    onnx.checker.check_model(model)
    return model
