"""Small models with a fragile layer, in the forms that converters give them. `make conversions` has the real ones."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node

from support import runtimes, tflite_models
from support.onnx_models import all_nodes, normal, parse, save

WIDTH = 32
Sample = dict[str, np.ndarray]


def block_weights(block: int, is_fragile: bool) -> Sample:
    """In a fragile block one hidden unit is always huge. The next layer all but ignores it, but it sets the range."""
    up, down = (normal(WIDTH, WIDTH, seed=2 * block + half) / np.float32(WIDTH**0.5) for half in (0, 1))
    bias = normal(WIDTH, seed=block) / 10
    if is_fragile:
        bias[5] = 300
        down[5] /= 300
    return {f"w{block}": up, f"b{block}": bias, f"v{block}": down}


def block_text(block: int, x: str, y: str) -> str:
    return f"""
        [up{block}] u{block} = MatMul({x}, w{block})  [bias{block}] s{block} = Add(u{block}, b{block})
        [relu{block}] h{block} = Relu(s{block})  [down{block}] d{block} = MatMul(h{block}, v{block})
        [skip{block}] {y} = Add({x}, d{block})"""


def mlp(fragile: int | None = 2, opset: int = 21) -> onnx.ModelProto:
    """Four residual blocks."""
    values = ["x", "x1", "x2", "x3", "y"]
    body = "".join(block_text(block, *values[block : block + 2]) for block in range(4))
    weights = {name: array for block in range(4) for name, array in block_weights(block, block == fragile).items()}
    return parse(f"g (float[n,t,{WIDTH}] x) => (float[n,t,{WIDTH}] y) {{ {body} }}", opset, **weights)


def sample(seed: int = 0, length: int = 12) -> Sample:
    return {"x": normal(2, length, WIDTH, seed=seed)}


def copy_of(model: onnx.ModelProto) -> onnx.ModelProto:
    return onnx.load_from_string(model.SerializeToString())


def graphs_of(model: onnx.ModelProto) -> list[onnx.GraphProto]:
    bodies = [entry.g for node in all_nodes(model.graph) for entry in node.attribute if entry.HasField("g")]
    return [*reversed(bodies), model.graph]


def store(model: onnx.ModelProto, name: str, array: np.ndarray) -> str:
    if all(tensor.name != name for tensor in model.graph.initializer):
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return name


def parameters(model: onnx.ModelProto, name: str, array: np.ndarray) -> tuple[float, int, list[str]]:
    """The scale and zero point for uint8, and the constants that hold them."""
    low, high = min(array.min(), 0), max(array.max(), 0)
    scale = (high - low) / 255
    zero = round(-low / scale)
    constants = {f"{name}_scale": np.array(scale, np.float32), f"{name}_zero": np.array(zero, np.uint8)}
    return scale, zero, [store(model, *constant) for constant in constants.items()]


def quantised_weights(model: onnx.ModelProto) -> dict[str, list[str]]:
    """Replaces each matrix by its bytes, scale and zero point."""
    replaced = {}
    for tensor in [tensor for tensor in model.graph.initializer if len(tensor.dims) == 2]:
        name, array = tensor.name, numpy_helper.to_array(tensor)
        model.graph.initializer.remove(tensor)
        scale, zero, constants = parameters(model, name, array)
        steps = np.clip(np.rint(array / scale) + zero, 0, 255).astype(np.uint8)
        replaced[name] = [store(model, f"{name}_quantized", steps), *constants]
    return replaced


def set_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    copies = [onnx.NodeProto.FromString(node.SerializeToString()) for node in nodes]
    del graph.node[:]
    graph.node.extend(copies)


def dynamic(original: onnx.ModelProto) -> onnx.ModelProto:
    """As quantize_dynamic does it, in branches and loops too."""
    model = copy_of(original)
    weights = quantised_weights(model)
    for graph in graphs_of(model):
        nodes = []
        for node in graph.node:
            y = node.output[0]
            if node.op_type == "MatMul" and node.input[1] in weights:
                kernel, scale, zero = weights[node.input[1]]
                nodes += [
                    make_node("DynamicQuantizeLinear", node.input[:1], [f"{y}_q", f"{y}_s", f"{y}_z"]),
                    make_node("MatMulInteger", [f"{y}_q", kernel, f"{y}_z", zero], [f"{y}_i"], f"{node.name}_quant"),
                    make_node("Cast", [f"{y}_i"], [f"{y}_f"], to=TensorProto.FLOAT),
                    make_node("Mul", [f"{y}_s", scale], [f"{y}_scales"]),
                    make_node("Mul", [f"{y}_f", f"{y}_scales"], [y]),
                ]
            elif node.input and node.input[0] in weights:
                kernel, *constants = weights[node.input[0]]
                node.input[0], node.output[0] = kernel, f"{y}_quantized"
                nodes += [node, make_node("DequantizeLinear", [f"{y}_quantized", *constants], [y])]
            else:
                nodes.append(node)
        set_nodes(graph, nodes)
    return model


def qdq(original: onnx.ModelProto, ranges: Sample) -> onnx.ModelProto:
    """As quantize_static does it: each Relu is dropped, and its name goes to the value before it."""
    model = copy_of(original)
    nodes = [make_node("DequantizeLinear", parts, [name]) for name, parts in quantised_weights(model).items()]

    def round_off(source: str, name: str, result: str) -> list[onnx.NodeProto]:
        constants = parameters(model, name, ranges[name])[2]
        return [
            make_node("QuantizeLinear", [source, *constants], [f"{name}_q"]),
            make_node("DequantizeLinear", [f"{name}_q", *constants], [result]),
        ]

    rectified = {node.input[0]: node.output[0] for node in model.graph.node if node.op_type == "Relu"}
    nodes += round_off("x", "x", "x_dq")
    for node in (node for node in model.graph.node if node.op_type != "Relu"):
        name = rectified.get(node.output[0], node.output[0])
        node.input[:] = [f"{operand}_dq" if operand in ranges else operand for operand in node.input]
        node.output[0] = "y_unrounded" if name == "y" else name
        nodes += [node, *round_off(node.output[0], name, "y" if name == "y" else f"{name}_dq")]
    set_nodes(model.graph, nodes)
    return model


def half(original: onnx.ModelProto) -> onnx.ModelProto:
    """In float16, with float32 inputs and outputs."""
    model = copy_of(original)
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), tensor.name))
    for body in graphs_of(model)[:-1]:
        for port in [*body.input, *body.output]:
            if port.type.tensor_type.elem_type == TensorProto.FLOAT:
                port.type.tensor_type.elem_type = TensorProto.FLOAT16
    for node in all_nodes(model.graph):
        for names in (node.input, node.output):
            names[:] = [f"{name}_half" if name in ("x", "y") else name for name in names]
    model.graph.node.insert(0, make_node("Cast", ["x"], ["x_half"], to=TensorProto.FLOAT16))
    model.graph.node.append(make_node("Cast", ["y_half"], ["y"], to=TensorProto.FLOAT))
    return model


def shuffled_names(converted: onnx.ModelProto) -> onnx.ModelProto:
    """Gives each inner value the name of the one before it, so that every name misleads."""
    model = copy_of(converted)
    names = [name for node in model.graph.node for name in node.output if name != "y"]
    shifted = dict(zip(names, names[-1:] + names[:-1], strict=True))
    for node in model.graph.node:
        node.name = ""
        for ports in (node.input, node.output):
            ports[:] = [shifted.get(name, name) for name in ports]
    return model


def lite_mlp(path: Path, ranges: Sample | None = None, fragile: int = 2) -> Path:
    """The same blocks in TFLite. With the ranges of its values, all is int8, the input and the output too."""
    b, shape = tflite_models.Builder(), (24, WIDTH)
    scales: dict[int, float] = {}

    def activation(name: str) -> int:
        if ranges is None:
            return b.tensor(name, shape)
        scale = float(np.abs(ranges[name]).max()) / 127
        index = b.tensor(name, shape, "int8", scale)
        scales[index] = scale
        return index

    def dense(name: str, x: int, kernel: np.ndarray, bias: np.ndarray, fused: int) -> int:
        if ranges is None:
            operands = [b.constant(f"{name}/w", kernel.T.copy()), b.constant(f"{name}/b", bias)]
        else:
            step = float(np.abs(kernel).max()) / 127
            operands = [
                b.constant(f"{name}/w", np.rint(kernel.T / step).astype(np.int8, order="C"), step),
                b.constant(f"{name}/b", np.rint(bias / step / scales[x]).astype(np.int32), step * scales[x]),
            ]
        options = schema.FullyConnectedOptionsT(fusedActivationFunction=fused)
        return b.op("FULLY_CONNECTED", [x, *operands], [activation(name)], options)

    x = activation("x")
    b.graph.inputs = [x]
    for block in range(4):
        up, bias, down = block_weights(block, block == fragile).values()
        hidden = dense(f"up{block}", x, up, bias, schema.ActivationFunctionType.RELU)
        step = dense(f"down{block}", hidden, down, np.zeros_like(bias), schema.ActivationFunctionType.NONE)
        x = b.op("ADD", [x, step], [activation(f"skip{block}")], schema.AddOptionsT())
    b.graph.outputs = [x]
    return b.save(path)


def write_samples(folder: Path, samples: list[Sample]) -> Path:
    for number, arrays in enumerate(samples):
        (folder / f"test_data_set_{number}").mkdir(parents=True)
        for position, array in enumerate(arrays.values()):
            path = folder / f"test_data_set_{number}" / f"input_{position}.pb"
            onnx.save_tensor(numpy_helper.from_array(array), path)
    return folder


def write_pair(folder: Path, converted: onnx.ModelProto, original: onnx.ModelProto, *samples: Sample) -> list:
    """Returns the arguments that name both models and the inputs."""
    paths = [save(converted, folder / "converted.onnx"), save(original, folder / "original.onnx")]
    return [*paths, "--inputs", write_samples(folder / "samples", list(samples))]


def calibrated(original: onnx.ModelProto, folder: Path, inputs: Sample) -> Sample:
    return runtimes.all_values(save(original, folder / "calibrated.onnx"), inputs) | inputs


def sqnr_db(got: np.ndarray, wanted: np.ndarray) -> float:
    wanted = wanted.astype(np.float64)
    return float(10 * np.log10(np.square(wanted).sum() / np.square(got - wanted).sum()))


def real_sqnr_db(model: Path, original: Path, *samples: Sample) -> float:
    """Of the output `y`, by onnxruntime itself."""
    got, wanted = (
        np.concatenate([runtimes.run(path, inputs, opt="all")["y"].ravel() for inputs in samples])
        for path in (model, original)
    )
    return sqnr_db(got, wanted)


def write_padded_pool(folder):
    """model.onnx and inputs.npz, on which onnxoptimizer's fuse_pad_into_pool changes the numbers."""
    text = """g (float[1,2,6,6] x) => (float[1,2,6,6] y) {
        a = Sin(x)  b = Pad(a, pads)  c = MaxPool<kernel_shape=[3,3]>(b)  y = Tanh(c)
    }"""
    np.savez(folder / "inputs.npz", x=-abs(normal(1, 2, 6, 6)))
    model = parse(text, 17, 9, pads=np.array([0, 0, 1, 1] * 2))
    del model.opset_import[1:]
    return save(model, folder / "model.onnx")
