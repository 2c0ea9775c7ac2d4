"""One small CNN as ONNX, and as a converter would write it for TFLite: channels last, fused and without its names."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from support import tflite_models
from support.onnx_models import normal, parse, save

BLOCKS = 4


def weights(channels):
    kernels = {f"w{i}": normal(channels, channels, 3, 3, seed=i) / np.float32(3 * channels**0.5) for i in range(BLOCKS)}
    return kernels | {f"b{i}": normal(channels, seed=10 + i) / 4 for i in range(BLOCKS)}


def write_original(folder, channels=4, side=6):
    """Also writes inputs.npz. `left` and `right` are of one type, and so are the outputs."""
    shape = f"float[1,{channels},{side},{side}]"
    blocks = " ".join(
        f"[conv{i}] c{i} = Conv<pads=[1,1,1,1]>(x{i}, w{i}, b{i}) [relu{i}] r{i} = Relu(c{i}) "
        f"[skip{i}] x{i + 1} = Sub(x{i}, r{i})"
        for i in range(BLOCKS)
    )
    text = f"""g ({shape} left, {shape} right) => ({shape} curve, {shape} wave) {{
        [gate] t = Tanh(right)  [mix] x0 = Mul(left, t)  {blocks}
        [curve] curve = Tanh(x{BLOCKS})  [wave] wave = Sin(x{BLOCKS})
    }}"""
    arrays = {name: normal(1, channels, side, side, seed=seed) for seed, name in enumerate(["left", "right"], 20)}
    np.savez(folder / "inputs.npz", **arrays)
    return save(parse(text, **weights(channels)), folder / "original.onnx")


def write_converted(folder, faults=(), channels=4, side=6, scale=None):
    """`faults` maps a block to what is wrong in it. Its convolution is node 3 + 3 x block, between a PAD and a SUB.

    The ports come in the other order. With a `scale`, the weights are rounded to int8.
    """
    b, faults, given = tflite_models.Builder(), dict(faults), weights(channels)
    shape = (1, side, side, channels)

    def op(name, operands, options=None, sizes=shape):
        return b.op(name, operands, [b.tensor(f"t{len(b.graph.tensors)}", sizes)], options)

    right, left = b.input("in0", shape), b.input("in1", shape)
    x = op("MUL", [left, op("TANH", [right])], schema.MulOptionsT())
    for i in range(BLOCKS):
        fault = faults.get(i)
        margin = [2, 0] if fault == "padding" else [1, 1]
        margins = b.constant(f"p{i}", np.array([[0, 0], margin, margin, [0, 0]], np.int32))
        padded = op("PAD", [x, margins], sizes=(1, side + 2, side + 2, channels))
        kernel = given[f"w{i}"].transpose((0, 3, 2, 1) if fault == "weights" else (0, 2, 3, 1))
        kernel = np.rint(kernel / scale).astype(np.int8) if scale else kernel
        bias = given[f"b{i}"] + np.float32(0.003 if fault == "slight" else 0)
        options = schema.Conv2DOptionsT(
            padding=schema.Padding.VALID, strideW=1, strideH=1, fusedActivationFunction=int(fault != "activation")
        )
        r = op("CONV_2D", [padded, b.constant(f"k{i}", kernel, scale), b.constant(f"c{i}", bias)], options)
        x = op("SUB", [r, x] if fault == "operands" else [x, r], schema.SubOptionsT())
    b.graph.outputs = [op("SIN", [x]), op("TANH", [x])]
    return b.save(folder / "converted.tflite")
