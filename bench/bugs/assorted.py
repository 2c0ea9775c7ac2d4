"""Bugs of both runtimes that were chosen from public reports with no regard to how biopsy searches."""

import numpy as np
from ai_edge_litert import schema_py_generated as tfl
from onnx import TensorProto

from bugs.case import OLDER, Case
from bugs.lite_hosts import LiteHost, gated_mlp
from bugs.onnx_hosts import FLOAT, WIDTH, Host, encoder, resnet


def relu_clip_double(g: Host, x: str) -> str:
    """The rule that fuses Relu into Clip does not know float64, and throws while the model loads.

    https://github.com/microsoft/onnxruntime/issues/11836
    """
    positive = g.Relu(g.Cast(x, to=TensorProto.DOUBLE))
    return g.Cast(g.Clip(positive, g.stored(-1, np.float64), g.stored(1.5, np.float64)), to=FLOAT)


def topk_gathered_count(g: Host, x: str) -> str:
    """A list of one size, gathered from a shape, is taken for a scalar, so TopK refuses it while the model loads.

    https://github.com/microsoft/onnxruntime/issues/29072
    """
    heads = g.Reshape(x, g.ints([WIDTH, 4, 16]))
    count = g.Gather(g.Shape(heads), g.ints([1]))
    strongest = g.TopK(heads, count)
    g.model.graph.node[-1].output.append(f"{strongest}_indices")
    return g.Mul(x, g.Sigmoid(g.ReduceMean(strongest, keepdims=0)))


def pad_reflect_wide(g: Host, x: str) -> str:
    """Reflecting by as much as the axis is long gives other values than NumPy. Later releases refuse the model.

    https://github.com/microsoft/onnxruntime/issues/20801
    """
    padded = g.Pad(x, g.ints([0, 0, 0, 5, 0, 0, 0, 0]), mode="reflect")
    return g.AveragePool(padded, kernel_shape=[1, 2], strides=[1, 2])


def as_int8(g: LiteHost, value: int, scale: float) -> int:
    tensor = g.graph.tensors[value]
    tensor.type = tfl.TensorType.INT8
    tensor.quantization = tfl.QuantizationParametersT()
    tensor.quantization.scale = [scale]
    tensor.quantization.zeroPoint = [0]
    return value


def lite_add_tiny_scale(g: LiteHost, x: int) -> int:
    """An int8 sum whose result has a far finer scale than its operands aborts the process.

    https://github.com/tensorflow/tensorflow/issues/60815
    """
    left = as_int8(g, g.op("QUANTIZE", x), 0.04)
    right = as_int8(g, g.op("QUANTIZE", g.dense(x)), 0.05)
    total = as_int8(g, g.op("ADD", left, right, options="AddOptions"), 8e-9)
    return g.op("ADD", x, g.op("DEQUANTIZE", total), options="AddOptions")


CASES = {
    "relu_clip_double": Case(encoder(relu_clip_double, 3, "mlp/fc1"), 2, "Relu Clip"),
    "topk_gathered_count": Case(encoder(topk_gathered_count, 6, "attn/k"), 3, "Shape Gather TopK", fixed=True),
    "pad_reflect_wide": Case(resnet(pad_reflect_wide, "/layer4.2/Relu_1"), 1, "Pad", OLDER),
    "lite_add_tiny_scale": Case(gated_mlp(lite_add_tiny_scale, 21), 1, "ADD"),
}
