"""Small ONNX models, written as text, and the buried failures."""

from itertools import pairwise

import numpy as np
import onnx
from models import constant, encoder, gemm_bug, splice
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node


def parse(text, opset=21, ir=10, **weights):
    model = onnx.parser.parse_model(f'<ir_version: {ir}, opset_import: ["": {opset}, "local": 1, "vendor": 1]>\n{text}')
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def save(model, path):
    onnx.save(model, path)
    return path


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g)


def op_types(path):
    model = onnx.load(path, load_external_data=False)
    nodes = [node for body in (model.graph, *model.functions) for node in all_nodes(body)]
    return [node.op_type for node in nodes if node.op_type != "Constant"]


def leaky(x, y):
    return [make_node("LeakyRelu", [x], [y], alpha=0.125)]


def elu(x, y):
    return [make_node("Elu", [x], [y], alpha=0.25)]


def chain(x, y):
    return [*leaky(x, "link0"), *elu("link0", "link1"), make_node("HardSigmoid", ["link1"], [y])]


def in_branch(x, y):
    def branch(name, nodes):
        result = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, ["batch", "seq", 64])
        return helper.make_graph(nodes, name, [], [result])

    values = [x, *(f"step{i}" for i in range(21))]
    body = [make_node("Tanh", [a], [b]) for a, b in pairwise(values)]
    body[10:11] = leaky(values[10], values[11])
    taken, other = branch("then", body), branch("else", [make_node("Neg", [x], ["negated"])])
    return [
        make_node("ReduceMax", [x], ["peak"], keepdims=0),
        constant("zero", 0),
        make_node("Greater", ["peak", "zero"], ["positive"]),
        make_node("If", ["positive"], [y], then_branch=taken, else_branch=other),
    ]


def rare_nan(x, y):
    return [constant("shift", 2.5), make_node("Add", [x, "shift"], ["shifted"]), make_node("Sqrt", ["shifted"], [y])]


def cast_reciprocal(x, y):
    """onnxruntime 1.26.0 drops the Cast and rewrites (1/a)*b at once, and leaves a dangling name."""
    return [
        constant("one", 1),
        constant("four", 4),
        make_node("Cast", [x], ["recast"], to=TensorProto.FLOAT),
        make_node("Div", ["one", "four"], ["quarter"]),
        make_node("Mul", ["recast", "quarter"], [y]),
    ]


FAILURES = {
    "planted_one": {"5/mlp/fc1": leaky},
    "planted_chain": {"5/attn/v": chain},
    "planted_far": {"1/mlp/fc1": leaky, "8/mlp/fc1": elu},
    "planted_branch": {"5/mlp/fc2": in_branch},
    "rare_nan": {"5/mlp/fc1": rare_nan},
    "ort_gemm_transpose": {"5/mlp/fc2": gemm_bug},
    "ort_cast_reciprocal": {"5/mlp/fc2": cast_reciprocal},
}


def failing_encoder(name):
    model = encoder()
    for site, patch in FAILURES[name].items():
        splice(model, f"/encoder/layer.{site}/Add_output_0", patch)
    return model
