"""Makes the benchmark's models, each once."""

import os
import runpy
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from huggingface_hub import hf_hub_download
from models import PRESETS, Builder, Encoder, encoder, splice, write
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


def write_glow(path: Path, layers: int, width: int) -> None:
    """A chain of products, with each weight in a record of its own."""
    rng, about = np.random.default_rng(0), "$elemKind:float$layout:*"
    nodes = [helper.make_node("Glow_MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"], f"product{i}") for i in range(layers)]
    ports = [helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, [1, width], about) for i in (0, layers)]
    model = helper.make_model(helper.make_graph(nodes, "g", ports[:1], ports[1:]), producer_name="GlowONNXModelWriter")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("g/weights", f"{layers}\n")
        for i in range(layers):
            weight = helper.make_tensor(f"w{i}", onnx.TensorProto.FLOAT, [width, width], kernel(width, rng), raw=True)
            weight.doc_string = about
            archive.writestr(f"g/weight_{i}", weight.SerializeToString())
        archive.writestr("g/model", model.SerializeToString())


def write_planted_far(path: Path) -> None:
    """Two operators, seven layers apart, that a check can look for."""
    model = encoder()
    splice(model, "/encoder/layer.1/mlp/fc1/Add_output_0", lambda x, y: [helper.make_node("LeakyRelu", [x], [y])])
    splice(model, "/encoder/layer.8/mlp/fc1/Add_output_0", lambda x, y: [helper.make_node("Elu", [x], [y])])
    onnx.save(model, path)


def write_style_net(path: Path, side: int = 720) -> None:
    """Image to image, in the layers of Johnson et al.'s style transfer, with a nearly blank picture beside it.

    onnxruntime's InstanceNormalization sums a plane in float32, which goes wrong where that is large and nearly
    constant.
    """
    b = Builder()

    def layer(s: str, x: str, source: int, target: int, kernel: int, stride: int = 1) -> str:
        margins = b.const(s, [0, 0, kernel // 2, kernel // 2] * 2)
        w = b.weight(s, "weight", [target, source, kernel, kernel], (2 / (source * kernel**2)) ** 0.5)
        padded = b.op(s, "Pad", x, margins, mode="reflect")
        return b.op(s, "Conv", padded, w, b.weight(s, "bias", [target], 0.1), strides=[stride] * 2)

    def normed(s: str, x: str, source: int, target: int, kernel: int, stride: int = 1) -> str:
        scale, shift = b.weight(s, "scale", [target], 0.1, mean=1), b.weight(s, "shift", [target], 0.1)
        return b.op(s, "InstanceNormalization", layer(s, x, source, target, kernel, stride), scale, shift)

    x = b.input("image", onnx.TensorProto.FLOAT, [1, 3, side, side])
    for index, sizes in enumerate([(3, 32, 9, 1), (32, 64, 3, 2), (64, 128, 3, 2)]):
        x = b.op(f"/down{index}", "Relu", normed(f"/down{index}", x, *sizes))
    for s in (f"/res{index}" for index in range(5)):
        y = b.op(s, "Relu", normed(f"{s}/a", x, 128, 128, 3))
        x = b.op(s, "Add", x, normed(f"{s}/b", y, 128, 128, 3))
    for s, width in ("/up0", 128), ("/up1", 64):
        x = b.op(s, "Resize", x, "", b.const(s, [1, 1, 2, 2], np.float32))
        x = b.op(s, "Relu", normed(s, x, width, width // 2, 3))
    layer("/out", x, 32, 3, 9)
    b.output("styled", [1, 3, side, side])
    onnx.save(b.model, path)
    grain = np.random.default_rng(0).normal(0, 0.02, (1, 3, side, side))
    np.savez(path.with_suffix(".npz"), image=(200 + grain).astype(np.float32))


def write_deep(path: Path, layers: int) -> None:
    """Each layer gives two activations of 50 MB, from hardly any weights. The demo's bug follows the last."""
    b, side = Builder(), 3536
    x = b.input("x", onnx.TensorProto.FLOAT, [side, side])
    for s in (f"/layer{index}" for index in range(layers)):
        x = b.op(s, "Tanh", b.op(s, "Mul", x, b.weight(s, "gain", [side], 0.1, mean=1.5)))
    corner = b.op("", "Slice", x, b.const("", [0, 0]), b.const("", [64, 64]))
    b.op("", "Gemm", b.op("", "Transpose", corner, perm=[0, 1]), b.weight("/mixer", "weight", [64, 64], 0.125))
    b.output("y", [64, 64])
    onnx.save(b.model, path)


def write_samples(path: Path, count: int) -> None:
    """An encoder of two layers, with its samples in a folder of the same name."""
    onnx.save(encoder(layers=2), path)
    path.with_suffix("").mkdir(exist_ok=True)
    for number, ids in enumerate(np.random.default_rng(0).integers(1000, size=(count, 1, 16))):
        np.savez(path.with_suffix("") / f"{number:04}.npz", input_ids=ids, attention_mask=np.ones_like(ids))


def export_decoder(repository: str, path: Path) -> None:
    python = Path(os.environ["BIOPSY_TORCH_PYTHON"]).parents[1] / "transformers/bin/python"
    script = Path(__file__).with_name("export_decoder.py")
    subprocess.run([python, script, repository, path], check=True, capture_output=True)


def export_program(path: Path) -> None:
    """Two transformer layers."""
    program = (
        "import sys, torch; torch.manual_seed(0);"
        "layer = torch.nn.TransformerEncoderLayer(128, 4, 512, batch_first=True);"
        "model = torch.nn.TransformerEncoder(layer, 2).eval();"
        "torch.export.save(torch.export.export(model, (torch.randn(1, 64, 128),)), sys.argv[1])"
    )
    subprocess.run([os.environ["BIOPSY_TORCH_PYTHON"], "-c", program, path], check=True, capture_output=True)


def write_models(folder: Path, count: int) -> None:
    folder.mkdir(exist_ok=True)
    for number in range(count):
        write(Encoder(layers=2, width=64, heads=4, vocab=100 + number), folder / f"{number}.onnx")


def download(name: str, path: Path) -> None:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", name), path)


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
    "glow_1g.zip": partial(write_glow, layers=60, width=2048),
    "planted_far.onnx": write_planted_far,
    "resnet.onnx": lambda path: write(PRESETS["resnet"], path),
    "tiny.onnx": write_tiny,
    "style.onnx": write_style_net,
    "encoder.pt2": export_program,
    "enc_300m.onnx": lambda path: write(Encoder(layers=14, width=576, heads=16, vocab=30000, external=True), path),
    "models_10": partial(write_models, count=10),
    "models_100": partial(write_models, count=100),
    "deep_300m.onnx": partial(write_deep, layers=3),
    "deep_3g.onnx": partial(write_deep, layers=30),
    "deep_30g.onnx": partial(write_deep, layers=300),
    "samples_100.onnx": partial(write_samples, count=100),
    "samples_1000.onnx": partial(write_samples, count=1000),
    "minilm.onnx": partial(download, "onnx/model.onnx"),
    "minilm_int8.onnx": partial(download, "onnx/model_quantized.onnx"),
    "distilgpt2.onnx": partial(export_decoder, "distilbert/distilgpt2"),
    "smollm2.onnx": partial(export_decoder, "HuggingFaceTB/SmolLM2-135M-Instruct"),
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
