"""Writes the innocent models beside it, on which a runner is tried before a failure is put down to a user's model.

Each is one operator that any working device has a kernel for, in an old version of its format. Every name holds a
digit, which keeps it out of a failure's signature.
"""

from pathlib import Path

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema

Shape = list[int]


def onnx_model(op: str, x: Shape, w: Shape, y: Shape) -> bytes:
    text = f'<ir_version: 7, opset_import: ["": 13]> g0 (float{x} x0) => (float{y} y0) {{ y0 = {op}(x0, w0) }}'
    model = onnx.parser.parse_model(text)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full(w, 0.5, np.float32), "w0"))
    return bytes(model.SerializeToString())


def tflite_model(op: str, options: object, x: Shape, w: Shape, y: Shape) -> bytes:
    constants = [np.full(shape, 0.5, np.float32) for shape in (w, w[:1])]
    ports = zip(["x0", "w0", "b0", "y0"], [x, w, w[:1], y], [0, 1, 2, 0], strict=True)
    node = schema.OperatorT(inputs=[0, 1, 2], outputs=[3], builtinOptions=options)
    node.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
    tensors = [schema.TensorT(name=name, shape=shape, buffer=buffer) for name, shape, buffer in ports]
    code = getattr(schema.BuiltinOperator, op)
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)],
        subgraphs=[schema.SubGraphT(tensors=tensors, operators=[node], inputs=[0], outputs=[3])],
        buffers=[schema.BufferT(), *(schema.BufferT(data=data.view(np.uint8).ravel()) for data in constants)],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def innocent_models() -> dict[str, bytes]:
    strides = schema.Conv2DOptionsT(strideW=1, strideH=1)
    return {
        "innocent_conv.onnx": onnx_model("Conv", [1, 4, 8, 8], [4, 4, 1, 1], [1, 4, 8, 8]),
        "innocent_product.onnx": onnx_model("MatMul", [4, 8], [8, 8], [4, 8]),
        "innocent_conv.tflite": tflite_model("CONV_2D", strides, [1, 8, 8, 4], [4, 1, 1, 4], [1, 8, 8, 4]),
        "innocent_product.tflite": tflite_model(
            "FULLY_CONNECTED", schema.FullyConnectedOptionsT(), [4, 8], [8, 8], [4, 8]
        ),
    }


if __name__ == "__main__":
    for name, content in innocent_models().items():
        Path(__file__).with_name(name).write_bytes(content)
