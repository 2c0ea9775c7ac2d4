"""Convolutions, pooling and normalisations."""

from typing import Any

import numpy as np
from onnx import helper

from ..common import Array, Ints, along, require, standardized
from ..onnx_operators import OPEN, operator, operators
from ..windows import Window, convolve, spread, window_maxima, window_means, window_sums, windows


def image_axes(x: Array) -> tuple[int, ...]:
    return tuple(range(2, x.ndim))


def with_bias(x: Array, bias: Array | None) -> Array:
    return x if bias is None else x + along(bias, 1, x.ndim)


@operator("Conv")
def conv(x: Array, w: Array, b: Any = None, *, group: int = 1, kernel_shape: Ints = (), **geometry: Any) -> Array:
    return with_bias(convolve(x, w, windows(x.shape[2:], w.shape[2:], **geometry), group), b)


@operator("ConvTranspose")
def conv_transpose(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    opset: int,
    auto_pad: str = "NOTSET",
    group: int = 1,
    kernel_shape: Ints = (),
    strides: Ints = (),
    dilations: Ints = (),
    pads: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
) -> Array:
    rank = x.ndim - 2
    axes = []
    for axis, (count, kernel) in enumerate(zip(x.shape[2:], w.shape[2:], strict=True)):
        stride, dilation = (strides or [1] * rank)[axis], (dilations or [1] * rank)[axis]
        full = (count - 1) * stride + (kernel - 1) * dilation + 1 + (output_padding or [0] * rank)[axis]
        before, after = (pads[axis], pads[axis + rank]) if pads else (0, 0)
        if output_shape or auto_pad.startswith("SAME"):
            total = full - (output_shape[axis - rank] if output_shape else count * stride)
            require(total >= 0, "results no larger than the kernel reaches")
            require(opset >= 11 or total % 2 == 0, "even padding before opset 11")  # Its text contradicts itself.
            before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
            after = total - before
        axes.append(Window(full - before - after, kernel, stride, dilation, before, after, count))
    return with_bias(spread(x, w, axes, group), b)


@operator("Col2Im")
def columns_to_image(x: Array, image_shape: Array, block_shape: Array, **geometry: Any) -> Array:
    axes = windows(image_shape.tolist(), block_shape.tolist(), **geometry)
    block = int(np.prod(block_shape))
    columns = x.reshape(-1, block, *(axis.count for axis in axes))
    image = spread(columns, np.eye(block).reshape(block, 1, *block_shape), axes)
    return image.reshape(len(x), -1, *image_shape)


@operator("AveragePool")
def average_pool(x: Array, *, count_include_pad: int = 0, **geometry: Any) -> Array:
    return window_means(x, windows(x.shape[2:], **geometry), bool(count_include_pad))


@operator("LpPool")
def lp_pool(x: Array, *, p: float, **geometry: Any) -> Any:
    return window_sums(np.abs(x) ** p, windows(x.shape[2:], **geometry)) ** (1 / p)


@operator("MaxPool")
def max_pool(x: Array, *, storage_order: int = 0, **geometry: Any) -> tuple[Array, Array]:
    sizes = x.shape[2:]
    maxima, places = window_maxima(x, windows(sizes, **geometry))
    if storage_order:
        places = np.ravel_multi_index(np.unravel_index(places, sizes), sizes, order="F")
    channels = np.arange(x.shape[0] * x.shape[1]).reshape(*x.shape[:2], *[1] * len(sizes))
    return maxima, places + channels * int(np.prod(sizes))


@operator("MaxUnpool")
def max_unpool(
    x: Array, places: Array, shape: Any = None, *, kernel_shape: Ints, pads: Ints = (), strides: Ints = ()
) -> Array:
    padding = np.reshape(pads, (2, -1)).sum(0) if pads else 0
    natural = (*x.shape[:2], *((np.array(x.shape[2:]) - 1) * (strides or 1) + kernel_shape - padding))
    require(shape is None or tuple(shape) == natural, "indices into the result's own shape")
    result = np.zeros(natural)
    result.flat[places.ravel()] = x.ravel()
    require(np.array_equal(result.flat[places.ravel()], x.ravel()), "one number for each place")
    return result


operators(
    {
        "GlobalAveragePool": lambda x: np.mean(x, image_axes(x), keepdims=True),
        "GlobalLpPool": lambda x, p: np.sum(np.abs(x) ** p, image_axes(x), keepdims=True) ** (1 / p),
        "GlobalMaxPool": lambda x: (
            max_pool(x, kernel_shape=x.shape[2:])[0] if np.isnan(x).any() else np.max(x, image_axes(x), keepdims=True)
        ),
    }
)


@operator("BatchNormalization")
def batch_normalization(
    x: Array,
    *statistics: Array,
    epsilon: float,
    momentum: float,
    opset: int,
    results: int,
    spatial: int = 1,
    training_mode: int = 0,
) -> Any:
    require(opset >= 14 or (opset >= 7 and results == 1), "inference before opset 14")
    scale, bias, mean, variance = (along(vector, 1, x.ndim) if spatial else vector for vector in statistics)
    if not training_mode:
        return (x - mean) / np.sqrt(variance + epsilon) * scale + bias
    axes = (0, *image_axes(x))
    measured = np.mean(x, axes), np.var(x, axes)
    running = [old * momentum + new * (1 - momentum) for old, new in zip(statistics[2:], measured, strict=True)]
    return standardized(x, axes, epsilon)[0] * scale + bias, *running


@operator("InstanceNormalization")
def instance_normalization(x: Array, scale: Array, bias: Array, *, epsilon: float) -> Array:
    return with_bias(standardized(x, image_axes(x), epsilon)[0] * along(scale, 1, x.ndim), bias)


@operator("GroupNormalization")
def group_normalization(
    x: Array, scale: Array, bias: Array, *, epsilon: float, num_groups: int, stash_type: int = 1
) -> Array:
    """In opset 18 the scale and the bias are for each group."""
    scale, bias = (np.repeat(vector, x.shape[1] // len(vector)) for vector in (scale, bias))
    normal = standardized(x.reshape(len(x), num_groups, -1), [2], epsilon)[0].reshape(x.shape)
    return with_bias(normal * along(scale, 1, x.ndim), bias)


@operator("LayerNormalization")
def layer_normalization(
    x: Array, scale: Array, bias: Any = 0, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> tuple[Array, ...]:
    normal, *statistics = standardized(x, range(axis % x.ndim, x.ndim), epsilon)
    return normal * scale + bias, *(one.astype(helper.tensor_dtype_to_np_dtype(stash_type)) for one in statistics)


@operator("RMSNormalization SimplifiedLayerNormalization", exact=True)
def rms_normalization(x: Array, scale: Array, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1) -> Any:
    normal = standardized(x.astype(float), range(axis % x.ndim, x.ndim), epsilon, is_centered=False)[0]
    return (normal * scale.astype(float)).astype(scale.dtype), OPEN


@operator("MeanVarianceNormalization")
def mean_variance_normalization(x: Array, *, axes: Ints) -> Any:
    return (x - np.mean(x, tuple(axes), keepdims=True)) / (np.std(x, tuple(axes), keepdims=True) + 1e-9)


@operator("LpNormalization")
def lp_normalization(x: Array, *, axis: int, p: int) -> Array:
    norm = np.sum(np.abs(x) ** p, axis, keepdims=True) ** (1 / p)
    return np.where(norm == 0, 0, x / norm)


@operator("LRN")
def local_response_normalization(x: Array, *, alpha: float, beta: float, bias: float, size: int) -> Any:
    channels = windows(x.shape[1:2], [size], auto_pad="SAME_UPPER")
    return x / (bias + alpha / size * np.moveaxis(window_sums(np.moveaxis(x * x, 1, -1), channels), -1, 1)) ** beta
