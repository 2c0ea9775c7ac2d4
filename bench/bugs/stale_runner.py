"""A runner with a planted bug that needs a second run: an operator keeps the first operand that it has seen.

Keys: runtime=onnxruntime|opencv, and op=OPERATOR. The real runtime computes everything.
"""

import tempfile
from collections.abc import Callable
from typing import Any

import onnx

FORK_SAFE = True

Model = Callable[[dict[str, Any]], dict[str, Any]]


def open_model(model: onnx.ModelProto, runtime: str) -> Model:
    names = [output.name for output in model.graph.output]
    if runtime == "onnxruntime":
        import onnxruntime

        session = onnxruntime.InferenceSession(model.SerializeToString())
        return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))

    import cv2

    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        net = cv2.dnn.readNetFromONNX(file.name)

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        for name, array in inputs.items():
            net.setInput(array, name)
        return dict(zip(names, net.forward(names), strict=True))

    return run


def load(path: str, runtime: str, op: str) -> Model:
    model = onnx.load(path)
    victim = next((node for node in model.graph.node if node.op_type == op), None)
    if victim is None:
        return open_model(model, runtime)
    graph = model.graph
    graph.node.append(onnx.helper.make_node("Identity", [victim.input[0]], ["seen"]))
    graph.output.append(onnx.helper.make_tensor_value_info("seen", onnx.TensorProto.FLOAT, None))
    current = open_model(model, runtime)
    kept: dict[str, Any] = {}

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        nonlocal current
        outputs = current(inputs | kept)
        seen = outputs.pop("seen")
        if not kept:
            kept["stale"], victim.input[0] = seen, "stale"
            graph.input.append(onnx.helper.make_tensor_value_info("stale", onnx.TensorProto.FLOAT, seen.shape))
            current = open_model(model, runtime)
        return outputs

    return run
