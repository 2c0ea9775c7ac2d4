"""Quantising, and operators on quantised numbers."""

from typing import Any

import numpy as np
from onnx import helper

from ..common import Array, along, is_float, product, require
from ..onnx_operators import operator
from .elementwise import converted
from .layers import conv


def limits_of(dtype: np.dtype) -> tuple[int, int]:
    """Also for integers of 2 and 4 bits."""
    count = 2 ** int(dtype.name.rpartition("int")[2])
    return (0, count - 1) if dtype.name.startswith("u") else (-count // 2, count // 2 - 1)


def aligned(parameter: Any, x: Array, axis: int, block_size: int = 0) -> Array:
    """A scale or a zero point for the tensor, for each index of an axis or for each block, made to broadcast."""
    numbers = np.asarray(0 if parameter is None else parameter).astype(float)
    if numbers.size == 1:
        return numbers.reshape(())
    return (
        np.take(numbers, np.arange(x.shape[axis]) // block_size, axis) if block_size else along(numbers, axis, x.ndim)
    )


def dequantized(x: Array, scale: Any, zero: Any = None, axis: int = 1, block_size: int = 0) -> Array:
    """In float64."""
    return np.asarray((x.astype(float) - aligned(zero, x, axis, block_size)) * aligned(scale, x, axis, block_size))


def quantized(x: Array, scale: Any, zero: Any, dtype: np.dtype, axis: int = 1, block_size: int = 0) -> Array:
    """Ties go to the even number."""
    steps = np.rint(x / aligned(scale, x, axis, block_size)) + aligned(zero, x, axis, block_size)
    require(not np.isnan(steps).any(), "numbers")
    return np.asarray(np.clip(steps, *limits_of(dtype))).astype(np.int64).astype(dtype)


@operator("QuantizeLinear", exact=True)
def quantize_linear(
    x: Array,
    scale: Array,
    zero: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Array:
    dtype = zero.dtype if zero is not None else helper.tensor_dtype_to_np_dtype(output_dtype or 2)
    if is_float(dtype):
        steps = x.astype(float) / aligned(scale, x, axis, block_size) + aligned(zero, x, axis, block_size)
        return converted(np.asarray(steps, np.float32), dtype, saturate)
    return quantized(x.astype(float), scale, zero, dtype, axis, block_size)


@operator("DequantizeLinear", exact=True)
def dequantize_linear(
    x: Array, scale: Array, zero: Any = None, *, axis: int = 1, block_size: int = 0, output_dtype: int = 0
) -> Array:
    dtype = helper.tensor_dtype_to_np_dtype(output_dtype) if output_dtype else scale.dtype
    return dequantized(x, scale, zero, axis, block_size).astype(dtype)


@operator("DynamicQuantizeLinear")
def dynamic_quantize_linear(x: Array) -> tuple[Array, Array, Array]:
    low, high = np.min(x, initial=0), np.max(x, initial=0)
    require(0 < high - low < np.inf, "a range that is not empty")
    scale = np.asarray((high - low) / 255, np.float32)
    zero = quantized(-low, scale, 0, np.dtype(np.uint8))
    return quantized(x, scale, zero, zero.dtype), scale, zero


def by_row(parameter: Any) -> Any:
    """One of a product's left side. A vector has a number for each row."""
    return parameter[:, None] if np.ndim(parameter) == 1 and np.size(parameter) > 1 else parameter


def centered(x: Array, zero: Any) -> Array:
    return x.astype(np.int64) - (0 if zero is None else zero.astype(np.int64))


@operator("MatMulInteger")
def matmul_integer(a: Array, b: Array, a_zero: Any = None, b_zero: Any = None) -> Array:
    return product(centered(a, by_row(a_zero)), centered(b, b_zero)).astype(np.int32)


@operator("QLinearMatMul")
def quantized_matmul(
    a: Array, a_scale: Array, a_zero: Array, b: Array, b_scale: Array, b_zero: Array, scale: Array, zero: Array
) -> Array:
    require(not is_float(zero.dtype), "integers")
    return quantized(matmul_integer(a, b, a_zero, b_zero) * by_row(a_scale) * b_scale, scale, zero, zero.dtype, -2)


@operator("ConvInteger")
def conv_integer(x: Array, w: Array, x_zero: Any = None, w_zero: Any = None, **settings: Any) -> Array:
    return conv(dequantized(x, 1, x_zero), dequantized(w, 1, w_zero, 0), **settings).astype(np.int32)


@operator("QLinearConv")
def quantized_conv(
    x: Array,
    x_scale: Array,
    x_zero: Array,
    w: Array,
    w_scale: Array,
    w_zero: Array,
    scale: Array,
    zero: Array,
    bias: Any = None,
    **settings: Any,
) -> Array:
    real_bias = None if bias is None else bias * x_scale * w_scale
    result = conv(dequantized(x, x_scale, x_zero), dequantized(w, w_scale, w_zero, 0), real_bias, **settings)
    return quantized(result, scale, zero, zero.dtype)
