"""Bugs of converters and optimisers, and of runtimes that convert a model first.

Each host is right in onnxruntime with optimisation off. Bugs without a source were found by probing.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import helper

from bugs.case import Built, Case, Symptom
from bugs.onnx_hosts import FLOAT, INT64, WIDTH, Host, encoder, resnet
from bugs.other_runtimes import STAGE3

RUNNERS = ("ncnn", "mnn", "tract")


def conv(g: Host, x: str, source: int, target: int, size: int = 1, pad: int = 0) -> str:
    """With every attribute spelt out, as exporters do and as pnnx needs."""
    kernel = g.stored(g.rng.normal(0, (source * size**2) ** -0.5, (target, source, size, size)))
    geometry = {"kernel_shape": [size] * 2, "pads": [pad] * 4, "strides": [1, 1], "dilations": [1, 1], "group": 1}
    return g.Conv(x, kernel, g.learned(target), **geometry)


def spread(g: Host, *shape: int) -> str:
    """Factors that are far from each other."""
    return g.stored(g.rng.uniform(0.2, 2, shape))


def recurrent(g: Host, x: str, op_type: str, gates: int, **attributes: object) -> str:
    """Runs over the hundred pixels of the ResNet's third stage."""
    steps = g.Transpose(g.Reshape(x, g.ints([1, 64, 100])), perm=[2, 0, 1])
    weights = [g.learned(1, gates * 64, 64), g.learned(1, gates * 64, 64), g.learned(1, gates * 128)]
    states = g.op("/adapter", op_type, steps, *weights, hidden_size=64, **attributes)
    return g.Reshape(g.Transpose(g.Reshape(states, g.ints([100, 64])), perm=[1, 0]), g.ints(STAGE3))


# From ONNX to ONNX


def sim_attention_axis(g: Host, x: str) -> str:
    """Before opset 13 a Softmax without an axis spans all heads; it is fused into attention as if it took the last."""
    pixels = g.Transpose(g.Reshape(x, g.ints([1, 64, 100])), perm=[0, 2, 1])

    def dense(y: str) -> str:
        return g.Add(g.MatMul(y, g.learned(64, 64)), g.learned(64))

    def heads(*perm: int) -> str:
        return g.Transpose(g.Reshape(dense(pixels), g.ints([1, 100, 4, 16])), perm=perm)

    query, key, value = heads(0, 2, 1, 3), heads(0, 2, 3, 1), heads(0, 2, 1, 3)
    mixed = g.MatMul(g.Softmax(g.Div(g.MatMul(query, key), g.stored(4))), value)
    merged = dense(g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), g.ints([1, 100, 64])))
    return g.Reshape(g.Transpose(g.Add(pixels, merged), perm=[0, 2, 1]), g.ints(STAGE3))


def sim_nested_if(g: Host, x: str) -> str:
    """When a constant If is inlined, an If inside it is left reading a value under its former name.

    Found in silero_vad_torchscript of the corpus.
    """

    def outer() -> list[tuple[str, int]]:
        squashed = g.Tanh(x)
        active = g.Greater(g.ReduceMax(x, keepdims=0), g.stored(0))
        then_branch = g.region(lambda: [(g.Sin(squashed), FLOAT)])
        return [(g.If(active, then_branch=then_branch, else_branch=g.region(lambda: [(g.Abs(x), FLOAT)])), FLOAT)]

    return g.If(g.stored(True, bool), then_branch=g.region(outer), else_branch=g.region(lambda: [(g.Neg(x), FLOAT)]))


def slim_column_gain(g: Host, x: str) -> str:
    """A gain for each column is folded into a convolution as one for each channel, if there are as many."""
    return conv(g, g.Relu(g.Mul(conv(g, x, 64, 10), spread(g, 10))), 10, 64)


def optimizer_pad_maxpool(g: Host, x: str) -> str:
    """Zero padding is folded into MaxPool, whose padding is minus infinity; it shows at negative borders.

    https://github.com/onnx/optimizer/pull/318
    """
    return g.MaxPool(g.Pad(x, g.ints([0, 0, 1, 1, 0, 0, 1, 1])), kernel_shape=[3, 3])


def optimizer_log_softmax(g: Host, x: str) -> str:
    """Merging Softmax and Log reads an axis that was left to its default, and an assertion fails."""
    return g.Add(x, g.Mul(g.Log(g.Softmax(x)), g.stored(0.1)))


def script_epsilon(g: Host, x: str) -> str:
    """Adding 1e-10 is taken for adding nothing, so a guarded logarithm of zero becomes infinite."""
    return g.Add(x, g.Mul(g.Log(g.Add(g.Relu(x), g.stored(1e-10))), g.stored(0.02)))


def script_scatter_add(g: Host, x: str) -> str:
    """A ScatterND over all rows is replaced by its updates, even when it should add them."""
    rows = g.Reshape(x, g.ints([WIDTH, WIDTH]))
    summed = g.ScatterND(rows, g.ints(np.arange(WIDTH)[:, None]), g.Sin(rows), reduction="add")
    return g.Reshape(summed, g.ints([1, WIDTH, WIDTH]))


def opset_resize(g: Host, x: str) -> str:
    """From opset 10 to 11 a Resize gets the new default, half_pixel, where it had asymmetric coordinates.

    https://github.com/onnx/onnx/issues/8480
    """
    large = g.Resize(x, g.stored([1, 1, 2, 2]), mode="linear")
    return g.MaxPool(large, kernel_shape=[2, 2], strides=[2, 2])


def opset_function(g: Host, x: str) -> str:
    """The model's functions are dropped and the calls stay.

    Found in functions_nested of the corpus.
    """
    body = [helper.make_node("Tanh", ["a"], ["t"]), helper.make_node("Add", ["a", "t"], ["b"])]
    g.model.functions.append(helper.make_function("blocks", "Lift", ["a"], ["b"], body, g.model.opset_import))
    g.model.opset_import.append(helper.make_opsetid("blocks", 1))
    return g.Lift(x, domain="blocks")


def half_cast(g: Host, x: str) -> str:
    """A Cast to float32 keeps its target while its result is declared float16.

    https://github.com/microsoft/onnxconverter-common/issues/320
    """
    return g.Mul(x, g.Cast(g.Greater(x, g.stored(0.5)), to=FLOAT))


def half_large_constant(g: Host, x: str) -> str:
    """Constants are cut off at 10000 by default, though float16 reaches 65504; here the range of a 16-bit sample."""
    return g.Mul(g.Mul(g.Tanh(x), g.stored(32000)), g.stored(1e-4))


# To another runtime


def ncnn_space_to_depth(g: Host, x: str) -> str:
    """SpaceToDepth orders its channels as PyTorch's pixel_unshuffle does, which is not ONNX's order."""
    return g.DepthToSpace(conv(g, g.SpaceToDepth(x, blocksize=2), 256, 256), blocksize=2, mode="CRD")


def ncnn_leftover_layer(g: Host, x: str) -> str:
    """pnnx has no rule for this Resize, writes it out as it is and exits with 0; ncnn then knows no such layer.

    https://github.com/Tencent/ncnn/issues/5081 has the symptom.
    """
    rounding = {"coordinate_transformation_mode": "half_pixel", "nearest_mode": "round_prefer_floor"}
    return g.Resize(x, "", "", g.ints([1, 64, 7, 7]), mode="nearest", **rounding)


def mnn_softmax_axis(g: Host, x: str) -> str:
    """Before opset 13 a Softmax without an axis starts at the second; it takes the last, so here all results are 1.

    Found in squeezenet_fp16_ir3 of the corpus.
    """
    return g.Add(x, g.Softmax(conv(g, g.GlobalAveragePool(x), 64, 64)))


def mnn_crop_resize(g: Host, x: str) -> str:
    """A Resize that should crop is converted without complaint, and does not.

    Found in loop_crop_resize_tf2onnx of the corpus.
    """
    box = g.stored([0, 0, 0.1, 0.2, 1, 1, 0.6, 0.9])
    size = g.ints([1, 64, 20, 20])
    large = g.Resize(x, box, "", size, mode="linear", coordinate_transformation_mode="tf_crop_and_resize")
    return g.MaxPool(large, kernel_shape=[2, 2], strides=[2, 2])


def mnn_time_norm(g: Host, x: str) -> str:
    """A norm over time, spelt out and followed by a gain for each feature, is wrong; without the gain it is right."""
    centred = g.Sub(x, g.ReduceMean(x, axes=[1]))
    variance = g.ReduceMean(g.Pow(centred, g.stored(2)), axes=[1])
    return g.Mul(g.Div(centred, g.Sqrt(g.Add(variance, g.stored(1e-5)))), spread(g, WIDTH))


def mnn_pool_strides(g: Host, x: str) -> str:
    """A pooling without strides kills the process: alone with SIGFPE, before a Conv with SIGILL."""
    return g.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4)


def tract_modulo(g: Host, x: str) -> str:
    """Behind a Cast to int64, Mod takes the sign of the dividend, not of the divisor; on an input it is right."""
    phase = g.Mod(g.Cast(g.Mul(x, g.stored(9)), to=INT64), g.ints(4))
    return g.Add(x, g.Mul(g.Cast(phase, to=FLOAT), g.stored(0.25)))


def tract_lstm_reverse(g: Host, x: str) -> str:
    """An LSTM with direction="reverse" runs forwards."""
    return recurrent(g, x, "LSTM", 4, direction="reverse")


def tf_elu_alpha(g: Host, x: str) -> str:
    """Elu loses its alpha."""
    return g.Elu(conv(g, x, 64, 64), alpha=0.3)


def through(
    step: str,
    build: Callable[[], Built],
    minimal_nodes: int,
    culprits: str,
    symptom: Symptom = Symptom.WRONG,
    optimizers: str = "",
) -> Case:
    """`step` is a converter, or a runner with one inside."""
    is_runner = step in RUNNERS
    environment = "edge" if is_runner else "onnx2tf" if step == "onnx2tf" else "onnx"
    python = Path(sys.prefix, f"tools-{environment}", "bin", "python")  # The Makefile installs it.
    keyed = f"{step}{',' if ':' in step else ':'}python={python}"
    runner, convert = (keyed, None) if is_runner else (None, keyed)
    return Case(
        build,
        minimal_nodes,
        culprits,
        optimizers=optimizers,
        runner=runner,
        python=python,
        convert=convert,
        symptom=symptom,
    )


CASES = {
    "sim_attention_axis": through(
        "onnxsim",
        resnet(sim_attention_axis, "/layer3.5/Relu_1", 11),
        18,
        "Softmax MatMul MatMul",
        optimizers="fuse_attention",
    ),
    "sim_nested_if": through(
        "onnxsim", encoder(sim_nested_if, 4, "attn/out"), 4, "If If", Symptom.RAISES, "eliminate_if_with_const_cond"
    ),
    "slim_column_gain": through(
        "onnxslim", resnet(slim_column_gain, "/layer3.6/Relu_1"), 2, "Conv Mul", optimizers="FusionConvMul graph_fusion"
    ),
    "optimizer_pad_maxpool": through(
        "onnxoptimizer",
        resnet(optimizer_pad_maxpool, "/layer4.2/b/BatchNormalization"),
        2,
        "Pad MaxPool",
        optimizers="fuse_pad_into_pool",
    ),
    "optimizer_log_softmax": through(
        "onnxoptimizer",
        resnet(optimizer_log_softmax, "/layer2.4/Relu_1"),
        2,
        "Softmax Log",
        Symptom.RAISES,
        "fuse_consecutive_log_softmax",
    ),
    "script_epsilon": through(
        "onnxscript", encoder(script_epsilon, 6, "mlp/fc1"), 2, "Add Log", optimizers="add_0_rule"
    ),
    "script_scatter_add": through(
        "onnxscript", encoder(script_scatter_add, 3, "attn/v"), 1, "ScatterND", optimizers="ScatterAllStatic"
    ),
    "opset_resize": through("opset:to=17", resnet(opset_resize, "/layer3.3/Relu_1", 10), 1, "Resize"),
    # Any call of a function shows it, so no operator is the culprit.
    "opset_function": through("opset:to=21", encoder(opset_function, 5, "mlp/fc2"), 1, "", Symptom.INVALID),
    "half_cast": through("float16", resnet(half_cast, "/layer2.5/Relu_1"), 1, "Cast", Symptom.INVALID),
    "half_large_constant": through("float16", resnet(half_large_constant, "/layer3.7/Relu_1"), 1, "Mul"),
    "ncnn_space_to_depth": through("ncnn", resnet(ncnn_space_to_depth, "/layer3.4/Relu_1"), 1, "SpaceToDepth"),
    "ncnn_leftover_layer": through(
        "ncnn", resnet(ncnn_leftover_layer, "/layer3.9/Relu_1"), 1, "Resize", Symptom.INVALID
    ),
    "mnn_softmax_axis": through("mnn", resnet(mnn_softmax_axis, "/layer3.2/Relu_1", 11), 1, "Softmax"),
    "mnn_crop_resize": through("mnn", resnet(mnn_crop_resize, "/layer3.8/Relu_1"), 1, "Resize"),
    "mnn_time_norm": through("mnn", encoder(mnn_time_norm, 6, "attn/out"), 6, "ReduceMean Div Mul"),
    "mnn_pool_strides": through("mnn", resnet(mnn_pool_strides, "/layer1.4/Relu_1"), 2, "AveragePool", Symptom.CRASH),
    "tract_modulo": through("tract", encoder(tract_modulo, 7, "attn/out"), 3, "Cast Mod"),
    "tract_lstm_reverse": through("tract", resnet(tract_lstm_reverse, "/layer3.5/Relu_1"), 1, "LSTM"),
    "tf_elu_alpha": through("onnx2tf", resnet(tf_elu_alpha, "/layer3.6/Relu_1"), 1, "Elu"),
}
