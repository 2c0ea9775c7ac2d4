"""Operators whose activations are quantised. Most dequantise, do what a standard operator does, and quantise."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..common import Array, product, require, sigmoid, softmax
from ..onnx_operators import MICROSOFT, OPERATORS, operator, operators
from ..standard.elementwise import ACTIVATIONS
from ..standard.layers import average_pool, max_pool
from ..standard.quantization import (
    dequantize_linear,
    dequantized,
    dynamic_quantize_linear,
    matmul_integer,
    quantize_linear,
    quantized,
    quantized_conv,
)
from ..standard.recurrent import lstm
from ..standard.reductions import gemm
from .layers import biased, embed_normalization

operators({"DequantizeLinear": dequantize_linear, "QuantizeLinear": quantize_linear}, MICROSOFT, exact=True)


def in_any_layout(function: Callable[..., Array]) -> Callable[..., Array]:
    def arranged(x: Array, *operands: Any, channels_last: int = 0, **settings: Any) -> Array:
        if not channels_last:
            return function(x, *operands, **settings)
        return np.moveaxis(function(np.moveaxis(x, -1, 1), *operands, **settings), 1, -1)

    return arranged


def through_floats(function: Callable[..., Any], count: int = 1) -> Callable[..., Array]:
    """Each of `count` operands is followed by its scale and zero point. Those of the result come last."""

    def requantized(*operands: Any, **settings: Any) -> Array:
        reals = [dequantized(*operands[start : start + 3]) for start in range(0, 3 * count, 3)]
        scale, zero = (*operands[3 * count :], None)[:2]
        return quantized(function(*reals, **settings), scale, zero, operands[0].dtype)

    return requantized


def softmax_of_opset(x: Array, *, opset: int, axis: int = -1) -> Array:
    """Before opset 13, a row is all that follows the axis."""
    return softmax(x, axis) if opset >= 13 else softmax(x.reshape(*x.shape[:axis], -1)).reshape(x.shape)


operators(
    {
        "MatMulInteger16": lambda a, b: product(a.astype(np.int64), b.astype(np.int64)).astype(
            np.uint32 if a.dtype == b.dtype == np.uint16 else np.int32
        ),
        "NhwcMaxPool": lambda x, **geometry: np.moveaxis(max_pool(np.moveaxis(x, -1, 1), **geometry)[0], 1, -1),
        "QLinearAdd": through_floats(np.add, 2),
        "QLinearAveragePool": in_any_layout(through_floats(average_pool)),
        "QLinearConv": in_any_layout(quantized_conv),
        "QLinearGlobalAveragePool": in_any_layout(through_floats(OPERATORS["", "GlobalAveragePool"].function)),
        "QLinearLeakyRelu": through_floats(ACTIVATIONS["LeakyRelu"]),
        "QLinearMul": through_floats(np.multiply, 2),
        "QLinearSigmoid": through_floats(sigmoid),
        "QLinearSoftmax": through_floats(softmax_of_opset),
    },
    MICROSOFT,
)


@operator("QLinearWhere", MICROSOFT)
def quantized_where(condition: Array, *operands: Array) -> Array:
    return through_floats(lambda x, y: np.where(condition, x, y), 2)(*operands)


@operator("QLinearConcat", MICROSOFT)
def quantized_concat(scale: Array, zero: Array, *operands: Array, axis: int) -> Array:
    return through_floats(lambda *parts: np.concatenate(parts, axis), len(operands) // 3)(*operands, scale, zero)


@operator("QGemm", MICROSOFT)
def quantized_gemm(
    a: Array,
    a_scale: Array,
    a_zero: Array,
    b: Array,
    b_scale: Array,
    b_zero: Array,
    c: Any = None,
    scale: Any = None,
    zero: Any = None,
    *,
    alpha: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Any:
    """The addend has the scale of the product, with its factor."""
    sums = gemm(dequantized(a, 1, a_zero), dequantized(b.T if transB else b, 1, b_zero), c, transA=transA)
    result = sums * alpha * a_scale * b_scale
    return result if scale is None else quantized(result, scale, zero, zero.dtype)


@operator("MatMulIntegerToFloat", MICROSOFT)
def matmul_to_float(
    a: Array, b: Array, a_scale: Array, b_scale: Array, a_zero: Any = None, b_zero: Any = None, bias: Any = None
) -> Array:
    # The text gives the left side a number for each column, and MatMulInteger one for each row.
    require(a_scale.size == np.size(a_zero) == 1, "one scale and zero point on the left")
    return biased(matmul_integer(a, b, a_zero, b_zero) * (a_scale.item() * b_scale), bias)


@operator("DynamicQuantizeMatMul", MICROSOFT)
def dynamic_matmul(a: Array, b: Array, b_scale: Array, b_zero: Any = None, bias: Any = None) -> Array:
    codes, scale, zero = dynamic_quantize_linear(a)
    return matmul_to_float(codes, b, scale, b_scale, zero, b_zero, bias)


@operator("DynamicQuantizeLSTM", MICROSOFT)
def dynamic_lstm(x: Array, w: Array, r: Array, *others: Any, **settings: Any) -> tuple[Array, ...]:
    """How the input and the state are rounded is left open, so this is in floats."""
    *usual, w_scale, w_zero, r_scale, r_zero = others
    w, r = (
        (codes.swapaxes(1, 2) - zero.reshape(len(codes), -1, 1).astype(float)) * scale.reshape(len(codes), -1, 1)
        for codes, scale, zero in [(w, w_scale, w_zero), (r, r_scale, r_zero)]
    )
    results = lstm(x, w, r, *usual, **settings)
    shaken = r * np.random.default_rng(0).normal(1, 2**-7, r.shape)
    rounded = lstm(dequantized(*dynamic_quantize_linear(x)), w, shaken, *usual, **settings)
    for exact, near in zip(results, rounded, strict=True):
        require(np.abs(near - exact).max() <= 0.015 * np.abs(exact).max(), "a cell that does not amplify rounding")
    return results


@operator("QEmbedLayerNormalization", MICROSOFT)
def quantized_embed_normalization(ids: Array, segment_ids: Any, *operands: Any, **settings: Any) -> tuple[Any, ...]:
    """Five tables and the mask come first, then the scales of the tables, then their zero points."""
    parts = zip(operands[:5], operands[6:11], operands[11:], strict=True)
    reals: list[Any] = [None if x is None else dequantized(x, scale, zero) for x, scale, zero in parts]
    return embed_normalization(ids, segment_ids, *reals, *operands[5:6], **settings)[:2]
