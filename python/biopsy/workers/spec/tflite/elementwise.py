"""Operators that work on each number by itself, and reductions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..common import Array, gelu, is_float, require, sigmoid
from .operators import (
    MOVED,
    RESCALED,
    SAME_SCALE,
    STORED,
    Node,
    activations_only,
    in_8_bits,
    operator,
    operators,
    require_rescalable,
    with_result_in,
)
from .tensors import fits


def without_overflow(function: Callable[..., Any]) -> Callable[..., Any]:
    """Some kernels wrap an integer around and others saturate it."""

    def checked(*operands: Array) -> Any:
        if operands[0].dtype.kind in "iu":
            roughly = np.asarray(function(*(x.astype(float) for x in operands)))
            require(fits(roughly, operands[0].dtype), "integers that do not overflow")
        return function(*operands)

    return checked


operators(
    {
        "ADD_N": without_overflow(lambda *operands: sum(operands)),
        "ATAN2": np.arctan2,
        "BITWISE_XOR": np.bitwise_xor,
        "CEIL": np.ceil,
        "COMPLEX_ABS": np.abs,
        "COS": np.cos,
        "FLOOR": np.floor,
        "IMAG": np.imag,
        "LOGICAL_AND": np.logical_and,
        "LOGICAL_NOT": np.logical_not,
        "LOGICAL_OR": np.logical_or,
        "NEG": without_overflow(np.negative),
        "POW": without_overflow(np.power),
        "REAL": np.real,
        "ROUND": np.rint,
        "SIGN": np.sign,
        "SIN": np.sin,
        "SQUARE": without_overflow(np.square),
    }
)
operators(
    {
        "ABS": without_overflow(np.abs),
        "ADD": without_overflow(np.add),
        "LEAKY_RELU": lambda x, *, alpha: np.where(x < 0, alpha * x, x),
        "MUL": without_overflow(np.multiply),
        "PRELU": lambda x, slope: np.where(x < 0, slope * x, x),
        "RELU": lambda x: np.maximum(x, 0),
        "RELU6": lambda x: np.clip(x, 0, 6),
        "RELU_0_TO_1": lambda x: np.clip(x, 0, 1),
        "RELU_N1_TO_1": lambda x: np.clip(x, -1, 1),
        "SUB": without_overflow(np.subtract),
    },
    RESCALED,
)
operators(
    {
        "ELU": lambda x: np.where(x < 0, np.expm1(x), x),
        "EXP": np.exp,
        "GELU": lambda x, *, approximate=False: gelu(x, approximate),
        "LOG": np.log,
        "SQRT": np.sqrt,
    },
    RESCALED,
    in_8_bits,
)
operator("LOGISTIC", RESCALED, with_result_in(0, 1))(sigmoid)
operator("TANH", RESCALED, with_result_in(-1, 1))(np.tanh)
operators({"MAXIMUM": np.maximum, "MINIMUM": np.minimum}, SAME_SCALE)


def require_finer_than_a_step(node: Node, error: Any) -> None:
    """`error` bounds what a fixed-point kernel loses on the way."""
    require(np.all(error <= node.outputs[0].scale), "steps that fixed-point arithmetic resolves")


@operator("HARD_SWISH", RESCALED, in_8_bits)
def hard_swish(x: Array, *, node: Node) -> Any:
    if node.quantized:
        require_finer_than_a_step(node, node.inputs[0].scale / 32)  # The input gains only 7 bits.
    return x * np.clip(x / 6 + 0.5, 0, 1)


@operator("SQUARED_DIFFERENCE", RESCALED, in_8_bits)
def squared_difference(x: Array, y: Array, *, node: Node) -> Any:
    if node.quantized:
        # Both are brought to a 64th of the larger scale. What saturates does not matter.
        largest = np.minimum(np.abs(x - y), np.sqrt(256 * node.outputs[0].scale))
        require_finer_than_a_step(node, 2 * largest * max(float(one.scale) for one in node.inputs) / 64)
    return without_overflow(lambda x, y: np.square(x - y))(x, y)


@operator("RSQRT", RESCALED, in_8_bits)
def reciprocal_root(x: Array, *, node: Node) -> Any:
    if node.quantized:
        require_finer_than_a_step(node, 2**-20 / np.sqrt(node.inputs[0].scale))
    return 1 / np.sqrt(x)


def require_divisible(x: Array, y: Array) -> None:
    overflows = x.dtype.kind == "i" and np.any((x == np.iinfo(x.dtype).min) & (y == -1))
    require(np.all(y != 0) and not overflows, "a quotient that exists")


@operator("DIV", RESCALED, in_8_bits)
def divide(x: Array, y: Array) -> Any:
    require_divisible(x, y)
    return x / y if x.dtype == float else (x - np.fmod(x, y)) // y  # Towards zero.


@operator("FLOOR_DIV")
def floor_divide(x: Array, y: Array, *, node: Node) -> Any:
    require_divisible(x, y)
    if x.dtype != float:
        return x // y
    require(np.all(np.floor(x / y) == np.floor(node.outputs[0].typed(x / y))), "quotients that rounding leaves alone")
    return np.floor(x / y)


@operator("FLOOR_MOD")
def floor_modulo(x: Array, y: Array) -> Any:
    require_divisible(x, y)
    return np.mod(x, y)


@operator("RIGHT_SHIFT")
def right_shift(x: Array, y: Array) -> Any:
    require(np.all((y >= 0) & (y < 8 * x.itemsize)), "shifts within the type")
    return x >> y


def comparable(node: Node, operands: list[Any]) -> None:
    activations_only(node, operands)
    require(node.inputs[0].scale >= 2**-8, "steps that a comparison with 8 fractional bits resolves")


operators(
    {
        "EQUAL": lambda x, y: x == y,
        "GREATER": np.greater,
        "GREATER_EQUAL": np.greater_equal,
        "LESS": np.less,
        "LESS_EQUAL": np.less_equal,
        "NOT_EQUAL": lambda x, y: x != y,
    },
    SAME_SCALE,
    comparable,
)


@operator("SELECT SELECT_V2", MOVED)
def select(condition: Array, x: Array, y: Array, *, node: Node) -> Array:
    """In the older one, a vector chooses among rows."""
    if node.op == "SELECT":
        require(x.shape == y.shape and condition.shape in ((), x.shape[:1], x.shape), "operands of one shape")
        condition = condition.reshape(condition.shape + (1,) * (x.ndim - condition.ndim))
    return np.where(condition, x, y)


@operator("CAST", STORED)
def cast(x: Array, *, node: Node) -> Array:
    to = node.outputs[0].dtype
    require(not node.quantized and "float8" not in to.name, "plain numbers")
    if to.kind in "iu" and x.dtype != bool:
        require(fits(np.trunc(x.astype(float)) if is_float(x.dtype) else x, to), "numbers that fit")
    return x.astype(to)


@operator("BITCAST", STORED)
def bit_cast(x: Array, *, node: Node) -> Array:
    """A narrower type adds an axis, and a wider one takes the last away."""
    to = node.outputs[0].dtype
    shape = x.shape[:-1] if to.itemsize > x.itemsize else x.shape
    return x.ravel().view(to).reshape((*shape, -1) if to.itemsize < x.itemsize else shape)


@operator("QUANTIZE DEQUANTIZE", STORED)
def convert(x: Array, *, node: Node) -> Array:
    source, target = node.tensors
    require(all(one.is_quantized or is_float(one.dtype) for one in node.tensors), "integers that have a scale")
    real = source.real(x)
    if source.is_quantized:
        require_rescalable(real, target)
    else:
        require(not target.is_quantized or target.dtype.itemsize <= 2, "steps that a float tells apart")
    return target.stored(real)


def reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(x: Array, axes: Array, *, keep_dims: bool = False) -> Any:
        chosen = tuple({range(x.ndim)[axis] for axis in axes.flat})  # An axis may be listed twice.
        return without_overflow(lambda x: function(x, chosen, keepdims=keep_dims))(x)

    return reduce


operators({"REDUCE_ALL": reduction(np.all), "REDUCE_ANY": reduction(np.any), "REDUCE_PROD": reduction(np.prod)})
operators({"REDUCE_MAX": reduction(np.max), "REDUCE_MIN": reduction(np.min)}, SAME_SCALE)
operators({"MEAN": reduction(np.mean), "SUM": reduction(np.sum)}, RESCALED)


@operator("CUMSUM")
def cumulative_sum(x: Array, axis: Array, *, exclusive: bool = False, reverse: bool = False) -> Array:
    order = slice(None, None, -1 if reverse else 1)
    terms = np.moveaxis(x, axis.item(), 0)[order]
    if exclusive:
        terms = np.concatenate([np.zeros_like(terms[:1]), terms[:-1]])
    return np.moveaxis(without_overflow(lambda x: np.cumsum(x, 0))(terms)[order], 0, axis.item())
