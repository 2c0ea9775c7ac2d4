"""Products with weights, pooling and normalisations. In TFLite the channels come last."""

from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import Padding

from ..common import Array, Ints, log_sum_exp, require, softmax
from ..windows import Window, convolve, spread, window_maxima, window_means, window_sums, windows
from .operators import (
    PLAIN,
    RESCALED,
    SAME_SCALE,
    Guard,
    Node,
    operator,
    require_activations,
    with_result_in,
)
from .tensors import Tensor


def require_weights(weights: Tensor, stored: Array, channel_axis: int = 0) -> None:
    """Signed ones are symmetric, which also rules out the lowest number. Kernels rely on both."""
    is_per_channel = weights.scale.ndim and weights.scale.shape[channel_axis] == weights.scale.size
    require(not weights.scale.ndim or (is_per_channel and stored.dtype.kind == "i"), "a scale for each result channel")
    is_symmetric = not weights.zero_point.any() and stored.min() > np.iinfo(stored.dtype).min
    require(stored.dtype == np.uint8 or is_symmetric, "symmetric weights")


def require_bias(bias: Tensor, stored: Array, scale: Array, result: Tensor) -> None:
    """Kernels add it to the products as it is, whatever scale it declares."""
    error = np.abs(bias.real(stored) - stored * scale.ravel())
    require(np.all(error <= result.scale / 16), "a bias in the scale of the products")


def weighted(x_at: int = 0, channel_axis: int = 0) -> Guard:
    """The weights are the second operand, and the bias follows both."""

    def guard(node: Node, operands: list[Any]) -> None:
        x, weights, bias_at = node.inputs[x_at], node.inputs[1], max(x_at, 1) + 1
        require_activations(x, node.outputs[0])
        require_weights(weights, operands[1], channel_axis)
        if len(operands) > bias_at and operands[bias_at] is not None:
            require_bias(node.inputs[bias_at], operands[bias_at], x.scale * weights.scale, node.outputs[0])

    return guard


def with_bias(sums: Array, bias: Array | None, node: Node, x_at: int = 0) -> Array:
    """Quantised products are added up in int32, unless the bias has 64 bits."""
    result = sums if bias is None else sums + bias.reshape(sums.shape[-1])
    if node.quantized and not any(tensor.dtype == np.int64 for tensor in node.quantized):
        unit = node.inputs[x_at].scale * node.inputs[1].scale.ravel()
        require(np.all(np.abs(result) < 2**31 * unit), "sums that do not overflow")
    return result


@operator("FULLY_CONNECTED", RESCALED, weighted())
def fully_connected(x: Array, w: Array, bias: Any = None, *, node: Node, keep_num_dims: bool = False) -> Array:
    return with_bias((x if keep_num_dims else x.reshape(-1, w.shape[1])) @ w.T, bias, node)


@operator("BATCH_MATMUL", RESCALED)
def batch_matmul(x: Array, y: Array, *, node: Node, adj_x: bool = False, adj_y: bool = False) -> Array:
    sums = (x.swapaxes(-1, -2) if adj_x else x) @ (y.swapaxes(-1, -2) if adj_y else y)
    return sums if node.inputs[0].dtype == np.int16 else with_bias(sums, None, node)  # That adds up in int64.


def windows_over(shape: Ints, kernel_shape: Ints, options: dict[str, int]) -> list[Window]:
    letters = "dhw"[-len(kernel_shape) :]
    return windows(
        shape[1:-1],
        kernel_shape,
        strides=[options[f"stride_{letter}"] for letter in letters],
        dilations=[options.get(f"dilation_{letter}_factor", 1) for letter in letters],
        auto_pad={Padding.SAME: "SAME_UPPER", Padding.VALID: "VALID"}[options["padding"]],
    )


def channels_first(x: Array) -> Array:
    return np.moveaxis(x, -1, 1)


def channels_last(x: Array) -> Array:
    return np.moveaxis(x, 1, -1)


@operator("CONV_2D", RESCALED, weighted())
def conv(x: Array, w: Array, bias: Any = None, *, node: Node, **options: int) -> Array:
    """`w` is [results, ..., channels of a group]."""
    axes = windows_over(x.shape, w.shape[1:-1], options)
    sums = convolve(channels_first(x), channels_first(w), axes, x.shape[-1] // w.shape[-1])
    return with_bias(channels_last(sums), bias, node)


@operator("DEPTHWISE_CONV_2D", RESCALED, weighted(channel_axis=3))
def depthwise_conv(x: Array, w: Array, bias: Any = None, *, node: Node, **options: int) -> Array:
    return conv(x, w.swapaxes(0, 3), bias, node=node, **options)


@operator("CONV_3D")
def conv_3d(x: Array, w: Array, bias: Any = None, *, node: Node, **options: int) -> Array:
    return conv(x, np.moveaxis(w, -1, 0), bias, node=node, **options)


@operator("TRANSPOSE_CONV", RESCALED, weighted(x_at=2))
def transpose_conv(shape: Array, w: Array, x: Array, bias: Any = None, *, node: Node, **options: int) -> Array:
    axes = windows_over(shape.tolist(), w.shape[1:-1], options)
    is_matched = (shape[0], *(axis.count for axis in axes), shape[-1]) == (*x.shape[:-1], len(w))
    require(is_matched, "the shape of what a convolution turns into the input")
    return with_bias(channels_last(spread(channels_first(x), np.moveaxis(w, -1, 0), axes)), bias, node, x_at=2)


@operator("CONV_3D_TRANSPOSE")
def transpose_conv_3d(shape: Array, w: Array, x: Array, bias: Any = None, *, node: Node, **options: int) -> Array:
    return transpose_conv(shape, np.moveaxis(w, 3, 0), x, bias, node=node, **options)


def pooling(function: Any) -> Any:
    def pool(x: Array, *, filter_height: int, filter_width: int, **options: int) -> Array:
        return channels_last(function(channels_first(x), windows_over(x.shape, [filter_height, filter_width], options)))

    return pool


operator("AVERAGE_POOL_2D", SAME_SCALE)(pooling(window_means))
operator("MAX_POOL_2D", SAME_SCALE)(pooling(lambda x, axes: window_maxima(x, axes)[0]))
operator("L2_POOL_2D", PLAIN)(pooling(lambda x, axes: np.sqrt(window_means(x * x, axes))))

operator("SOFTMAX", RESCALED, with_result_in(0, 1))(lambda x, *, beta: softmax(beta * x))
operator("LOG_SOFTMAX", RESCALED, with_result_in(-255 / 16, 1 / 16))(lambda x: x - log_sum_exp(x, -1))


@operator("L2_NORMALIZATION", RESCALED, with_result_in(-1, 1))
def l2_normalization(x: Array) -> Any:
    return x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-6)


@operator("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(x: Array, *, radius: int, bias: float, alpha: float, beta: float) -> Any:
    channels = windows(x.shape[-1:], [2 * radius + 1], auto_pad="SAME_UPPER")
    return x / (bias + alpha * window_sums(x * x, channels)) ** beta


@operator("RFFT2D")
def real_fourier_transform(x: Array, lengths: Array) -> Array:
    return np.fft.rfft2(x, lengths.tolist())
