"""Makes the benchmark's models, each once."""

import runpy
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from models import PRESETS, Encoder, encoder, splice, write
from onnx import helper

SCHEMAS = Path(__file__).parents[1] / "schemas"


def kernel(width: int, rng: np.random.Generator) -> bytes:
    return bytes(((rng.random(width * width, np.float32) - 0.5) * np.float32((12 / width) ** 0.5)).tobytes())


def write_tflite(path: Path, layers: int, width: int, outside: bool) -> None:
    """A chain of FULLY_CONNECTED operators. With `outside`, the weights follow the FlatBuffer."""
    header_size, size, rng = 1 << 20, 4 * width * width, np.random.default_rng(0)
    graph = schema.SubGraphT(
        tensors=[schema.TensorT([1, width], name="x")], inputs=[0], outputs=[2 * layers], operators=[]
    )
    code = schema.OperatorCodeT(deprecatedBuiltinCode=9, builtinCode=schema.BuiltinOperator.FULLY_CONNECTED)
    model = schema.ModelT(version=3, operatorCodes=[code], subgraphs=[graph], buffers=[schema.BufferT()])

    for i in range(layers):
        stored = (
            {"offset": header_size + i * size, "size": size}
            if outside
            else {"data": np.frombuffer(kernel(width, rng), np.uint8)}
        )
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
            file.write(kernel(width, rng))


def write_mindir(path: Path, layers: int, width: int) -> None:
    """A chain of MatMul nodes."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["protoc", f"--proto_path={SCHEMAS}", f"--python_out={folder}", "mindir.proto"], check=True)
        model = runpy.run_path(f"{folder}/mindir_pb2.py")["ModelProto"](ir_version="0.1.1", producer_name="MindSpore")
    model.model_version, model.little_endian, model.mind_ir_version = "2.0.0", True, 1
    model.primitives.add(name="MatMul:0", op_type="MatMul")
    graph, value, rng = model.graph, "net:x", np.random.default_rng(0)
    graph.name = "net"
    graph.input.add(name=value).tensor.add(dims=[1, width], data_type=1)
    for i in range(layers):
        weight = graph.parameter.add(name=f"net:w{i}", dims=[width, width], data_type=1, ref_key=f"w{i}")
        weight.raw_data = kernel(width, rng)
        node = graph.node.add(input=[value, weight.name], output=[f"net:y:{i}"], op_type="REF::MatMul:0")
        node.attribute.add(name="shape", type="TENSORS").tensors.add(dims=[1, width], data_type=1)
        value = node.output[0]
    graph.output.add(name=value).tensor.add(dims=[1, width], data_type=1)
    path.write_bytes(model.SerializeToString())


def write_tiny(path: Path) -> None:
    """Two nodes, and a hundred samples beside them in `samples/`."""
    text = '<ir_version: 10, opset_import: ["": 21]> g (float[4] x) => (float[4] y) { a = Sin(x)  y = Cos(a) }'
    onnx.save(onnx.parser.parse_model(text), path)
    for i in range(100):
        folder = path.parent / "samples" / f"test_data_set_{i}"
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save_tensor(onnx.numpy_helper.from_array(np.full(4, i, np.float32)), folder / "input_0.pb")


def write_planted_far(path: Path) -> None:
    """Two operators, seven layers apart, that a check can look for."""
    model = encoder()
    splice(model, "/encoder/layer.1/mlp/fc1/Add_output_0", lambda x, y: [helper.make_node("LeakyRelu", [x], [y])])
    splice(model, "/encoder/layer.8/mlp/fc1/Add_output_0", lambda x, y: [helper.make_node("Elu", [x], [y])])
    onnx.save(model, path)


MAKERS: dict[str, Callable[[Path], object]] = {
    "enc_1g.onnx": lambda path: write(PRESETS["enc_1g"], path),
    "enc_3g.onnx": lambda path: write(PRESETS["enc_3g"], path),
    "enc_5k.onnx": lambda path: write(Encoder(layers=96, width=8, heads=2, vocab=100), path),
    "enc_50k.onnx": lambda path: write(Encoder(layers=960, width=8, heads=2, vocab=100), path),
    "enc_10k.onnx": lambda path: write(PRESETS["enc_10k"], path),
    "enc_100k.onnx": lambda path: write(PRESETS["enc_100k"], path),
    "fc_100m.tflite": lambda path: write_tflite(path, layers=300, width=289, outside=False),
    "fc_2g.tflite": lambda path: write_tflite(path, layers=140, width=2048, outside=True),
    "matmul_1g.mindir": lambda path: write_mindir(path, layers=60, width=2048),
    "planted_far.onnx": write_planted_far,
    "resnet.onnx": lambda path: write(PRESETS["resnet"], path),
    "tiny.onnx": write_tiny,
}


def make(folder: Path, name: str) -> Path:
    done = folder / f"{name}.done"
    if not done.exists():
        MAKERS[name](folder / name)
        done.touch()
    return folder / name


def make_all(folder: Path) -> None:
    for name in MAKERS:
        make(folder, name)
