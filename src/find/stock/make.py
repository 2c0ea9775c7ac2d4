"""Writes the tiny models beside it. With `pt2` as its argument it needs PyTorch, and else onnx and LiteRT.

An innocent model is tried before a failure is put down to a user's. Each is one operator that any working device has a
kernel for, in an old version of its format. Every name holds a digit, which keeps it out of a failure's signature.

A probe shows how many bits a runner keeps. Its outputs are, in the order that probes.cpp expects: a product and a
convolution that only reorder their input, an input added to itself, and sums of many terms.
"""

import io
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# Large enough for a GPU to take its tensor cores.
WIDTH, SIDE, TERMS = 128, 32, 1024
REVERSAL = np.eye(WIDTH, dtype="f4")[::-1].copy()
ONES = np.ones((8, TERMS), "f4")


class Branch(NamedTuple):
    """One node with an input and an output of its own. Images have their channels first, and weights their outputs."""

    kind: str
    x: list[int]
    y: list[int]
    weight: np.ndarray | None = None


MODELS = {
    "innocent_conv": [Branch("conv", [1, 4, 8, 8], [1, 4, 8, 8], np.full((4, 4, 1, 1), 0.5, "f4"))],
    "innocent_product": [Branch("product", [4, 8], [4, 8], np.full((8, 8), 0.5, "f4"))],
    "probe": [
        Branch("product", [WIDTH, WIDTH], [WIDTH, WIDTH], REVERSAL),
        Branch("conv", [1, WIDTH, SIDE, SIDE], [1, WIDTH, SIDE, SIDE], REVERSAL[:, :, None, None]),
        Branch("add", [SIDE, SIDE], [SIDE, SIDE]),
        Branch("product", [SIDE, TERMS], [SIDE, len(ONES)], ONES),
    ],
}


def onnx_model(branches: list[Branch]) -> bytes:
    import onnx

    graph = onnx.GraphProto(name="g0")
    for i, (kind, x, y, weight) in enumerate(branches):
        graph.input.append(onnx.helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, x))
        graph.output.append(onnx.helper.make_tensor_value_info(f"y{i}", onnx.TensorProto.FLOAT, y))
        if weight is not None:
            graph.initializer.append(onnx.numpy_helper.from_array(weight if kind == "conv" else weight.T, f"w{i}"))
        op = {"product": "MatMul", "conv": "Conv", "add": "Add"}[kind]
        graph.node.append(onnx.helper.make_node(op, [f"x{i}", f"x{i}" if weight is None else f"w{i}"], [f"y{i}"]))
    model = onnx.ModelProto(ir_version=7, graph=graph, opset_import=[onnx.helper.make_opsetid("", 13)])
    return bytes(model.SerializeToString())


def tflite_model(branches: list[Branch]) -> bytes:
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    operators = {
        "product": ("FULLY_CONNECTED", schema.FullyConnectedOptionsT()),
        "conv": ("CONV_2D", schema.Conv2DOptionsT(strideW=1, strideH=1)),
        "add": ("ADD", schema.AddOptionsT()),
    }
    graph = schema.SubGraphT(tensors=[], operators=[], inputs=[], outputs=[])
    model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[graph], buffers=[schema.BufferT()])

    def tensor(name: str, shape: Any, data: np.ndarray | None = None) -> int:
        if data is not None:
            model.buffers.append(schema.BufferT(data=data.ravel().view(np.uint8)))
        shape = [shape[0], *shape[2:], shape[1]] if len(shape) == 4 else list(shape)
        graph.tensors.append(
            schema.TensorT(name=name, shape=shape, buffer=0 if data is None else len(model.buffers) - 1)
        )
        return len(graph.tensors) - 1

    for i, (kind, x, y, weight) in enumerate(branches):
        graph.inputs.append(tensor(f"x{i}", x))
        others = graph.inputs[-1:]
        if weight is not None:
            others = [
                tensor(f"w{i}", weight.shape, weight),
                tensor(f"b{i}", [len(weight)], np.zeros(len(weight), "f4")),
            ]
        graph.outputs.append(tensor(f"y{i}", y))
        op, options = operators[kind]
        code = getattr(schema.BuiltinOperator, op)
        model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        node = schema.OperatorT(i, [graph.inputs[-1], *others], graph.outputs[-1:], builtinOptions=options)
        node.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        graph.operators.append(node)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def pt2_model(branches: list[Branch]) -> bytes:
    import torch

    class Model(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            for i, branch in enumerate(branches):
                if branch.weight is not None:
                    self.register_buffer(f"w{i}", torch.tensor(branch.weight))

        def forward(self, *x: Any) -> Any:
            operators = {"product": torch.nn.functional.linear, "conv": torch.conv2d, "add": torch.add}
            return [operators[b.kind](x[i], getattr(self, f"w{i}", x[i])) for i, b in enumerate(branches)]

    program = torch.export.export(Model(), tuple(torch.zeros(branch.x) for branch in branches))
    program.example_inputs = None
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It holds this file's path.
    file = io.BytesIO()
    torch.export.save(program, file)
    return file.getvalue()


if __name__ == "__main__":
    folder = Path(__file__).parent
    if sys.argv[1:] == ["pt2"]:
        (folder / "probe.pt2").write_bytes(pt2_model(MODELS["probe"]))
        sys.exit()
    for name, model_branches in MODELS.items():
        (folder / f"{name}.onnx").write_bytes(onnx_model(model_branches))
        (folder / f"{name}.tflite").write_bytes(tflite_model(model_branches))
