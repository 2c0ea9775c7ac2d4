"""Bugs in onnxruntime's handling of quantised patterns."""

from bugs import processor
from bugs.case import Case
from bugs.onnx_hosts import CHANNELS, Host, quantized, quantized_conv, requantized

DQ = "DequantizeLinear"


def qdq_bias_scale(g: Host, x: str) -> str:
    """The fused convolution assumes that the bias's scale is the product of the other two.

    https://github.com/microsoft/onnxruntime/issues/24711
    """
    return quantized_conv(g, x, bias_steps=20)


def qdq_saturation(g: Host, x: str) -> str:
    """Without VNNI, pairs of uint8 x int8 products saturate at 16 bits once the weights use all 8.

    https://github.com/microsoft/onnxruntime/issues/16105
    """
    return quantized_conv(g, x, peak=127)


def qdq_resize(g: Host, x: str) -> str:
    """A linear Resize is moved to the integers, where it truncates, so half of the results are one step low.

    https://github.com/microsoft/onnxruntime/issues/28448
    """
    large = requantized(g, g.Resize(x, "", "", g.ints([1, CHANNELS, 32, 32]), mode="linear"))
    return requantized(g, g.MaxPool(large, kernel_shape=[2, 2], strides=[2, 2]))


FUSION = "QDQSelectorActionTransformer"
CASES = {
    "qdq_bias_scale": Case(quantized(qdq_bias_scale, 5), 5, f"{DQ} {DQ} {DQ} Conv", fixed=True, optimizers=FUSION),
    "qdq_saturation": Case(
        quantized(qdq_saturation, 11), 4, f"{DQ} {DQ} Conv", shows=processor.products_saturate, optimizers=FUSION
    ),
    "qdq_resize": Case(quantized(qdq_resize, 8), 3, "Resize", fixed=True, optimizers=FUSION),
}
