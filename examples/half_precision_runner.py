"""A custom runner: onnxruntime, as if some operators ran on a device that stores their results in float16.

biopsy compare model.onnx --runner examples/half_precision_runner.py:ops=Exp+Softmax --locate
"""

from collections.abc import Callable
from typing import Any

import onnx
import onnxruntime as ort


def load(path: str, ops: str = "Softmax") -> Callable[[dict[str, Any]], dict[str, Any]]:
    """Called once per model, which may be any cut of the user's. The runner's keys arrive as strings."""
    model = onnx.load(path)
    nodes = []
    for node in model.graph.node:
        nodes.append(node)
        if node.op_type in ops.split("+"):
            result = node.output[0]
            node.output[0] = f"{result}/exact"
            nodes += [
                onnx.helper.make_node("Cast", [f"{result}/exact"], [f"{result}/half"], to=onnx.TensorProto.FLOAT16),
                onnx.helper.make_node("Cast", [f"{result}/half"], [result], to=onnx.TensorProto.FLOAT),
            ]
    del model.graph.node[:]
    model.graph.node.extend(nodes)

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))
