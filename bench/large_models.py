"""Makes the benchmark's models, each once."""

from collections.abc import Callable
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from models import PRESETS, write


def write_tflite(path: Path, layers: int, width: int, outside: bool) -> None:
    """A chain of FULLY_CONNECTED operators. With `outside`, the weights follow the FlatBuffer."""
    header_size, size, rng = 1 << 20, 4 * width * width, np.random.default_rng(0)
    graph = schema.SubGraphT(tensors=[schema.TensorT([1, width], name="x")], inputs=[0], outputs=[2 * layers], operators=[])
    code = schema.OperatorCodeT(deprecatedBuiltinCode=9, builtinCode=schema.BuiltinOperator.FULLY_CONNECTED)
    model = schema.ModelT(version=3, operatorCodes=[code], subgraphs=[graph], buffers=[schema.BufferT()])

    def weights() -> bytes:
        return bytes(((rng.random(width * width, np.float32) - 0.5) * np.float32((12 / width) ** 0.5)).tobytes())

    for i in range(layers):
        stored = {"offset": header_size + i * size, "size": size} if outside else {"data": np.frombuffer(weights(), np.uint8)}
        model.buffers.append(schema.BufferT(**stored))
        graph.tensors.append(schema.TensorT([width, width], buffer=i + 1, name=f"layer_{i}/kernel"))
        graph.tensors.append(schema.TensorT([1, width], name=f"layer_{i}/output"))
        graph.operators.append(
            schema.OperatorT(
                inputs=[2 * i, 2 * i + 1, -1],
                outputs=[2 * i + 2],
                builtinOptionsType=schema.BuiltinOptions.FullyConnectedOptions,
                builtinOptions=schema.FullyConnectedOptionsT(),
            )
        )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    with open(path, "wb") as file:
        file.write(builder.Output().ljust(header_size if outside else 0, b"\0"))
        for _ in range(layers if outside else 0):
            file.write(weights())


MAKERS: dict[str, Callable[[Path], object]] = {
    "enc_1g.onnx": lambda path: write(PRESETS["enc_1g"], path),
    "enc_3g.onnx": lambda path: write(PRESETS["enc_3g"], path),
    "enc_10k.onnx": lambda path: write(PRESETS["enc_10k"], path),
    "enc_100k.onnx": lambda path: write(PRESETS["enc_100k"], path),
    "fc_100m.tflite": lambda path: write_tflite(path, layers=300, width=289, outside=False),
    "fc_2g.tflite": lambda path: write_tflite(path, layers=140, width=2048, outside=True),
}


def make_all(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in MAKERS.items():
        done = folder / f"{name}.done"
        if not done.exists():
            make(folder / name)
            done.touch()
