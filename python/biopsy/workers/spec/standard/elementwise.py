"""Operators that work on each number by itself."""

import functools
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from ..common import Array, erf, gelu, is_float, require, sigmoid, softplus
from ..onnx_operators import operator, operators

CURVES: dict[str, Any] = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Erf": lambda x: erf(x).astype(x.dtype),
    "Exp": np.exp,
    "Log": np.log,
    "Reciprocal": np.reciprocal,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Sqrt": np.sqrt,
    "Tan": np.tan,
}

ACTIVATIONS: dict[str, Any] = {
    "Affine": lambda x, alpha=1, beta=0: alpha * x + beta,
    "Celu": lambda x, alpha: np.maximum(x, 0) + np.minimum(alpha * np.expm1(x / alpha), 0),
    "Elu": lambda x, alpha=1: np.where(x < 0, alpha * np.expm1(x), x),
    "Gelu": lambda x, approximate: gelu(x, {"none": False, "tanh": True}[approximate]),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: np.clip(alpha * x + beta, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "LeakyRelu": lambda x, alpha=0.01: np.where(x < 0, alpha * x, x),
    "Mish": lambda x: x * np.tanh(softplus(x)),
    "PRelu": lambda x, slope: np.where(x < 0, slope * x, x),
    "Relu": lambda x: np.where(x < 0, np.zeros_like(x), x),
    "ScaledTanh": lambda x, alpha, beta: alpha * np.tanh(beta * x),
    "Selu": lambda x, alpha, gamma: gamma * np.where(x > 0, x, alpha * np.expm1(x)),
    "Shrink": lambda x, bias, lambd: np.select([x < -lambd, x > lambd], [x + bias, x - bias]).astype(x.dtype),
    "Sigmoid": sigmoid,
    "Softplus": softplus,
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Swish": lambda x, alpha: x * sigmoid(alpha * x),
    "Tanh": np.tanh,
    "ThresholdedRelu": lambda x, alpha=1: np.where(x > alpha, x, 0),
}

ARITHMETIC: dict[str, Any] = {
    "Abs": np.abs,
    "Add": np.add,
    "Ceil": np.ceil,
    "Floor": np.floor,
    "Max": lambda *operands: functools.reduce(np.maximum, operands),
    "Mean": lambda *operands: sum(operands) / len(operands),
    "Min": lambda *operands: functools.reduce(np.minimum, operands),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Round": np.rint,
    "Sign": np.sign,
    "Sub": np.subtract,
    "Sum": lambda *operands: functools.reduce(np.add, operands),
}

LOGIC: dict[str, Any] = {
    "And": np.logical_and,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseNot": np.invert,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "IsInf": lambda x, detect_negative, detect_positive: (
        np.isneginf(x) & bool(detect_negative) | np.isposinf(x) & bool(detect_positive)
    ),
    "IsNaN": np.isnan,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
}

operators(CURVES | ACTIVATIONS | ARITHMETIC | LOGIC)


@operator("Where", exact=True)
def where(condition: Array, x: Array, y: Array) -> Array:
    return np.where(condition, x, y)


@operator("Clip")
def clip(x: Array, low: Any = None, high: Any = None, *, min: Any = None, max: Any = None) -> Array:
    """Up to opset 10 the bounds are attributes. Whether an absent one clips infinity is left open."""
    low, high = (min, max) if low is None and high is None else (low, high)
    require((low is not None or not np.isneginf(x).any()) and (high is not None or not np.isposinf(x).any()), "bounds")
    x = x if low is None else np.maximum(x, np.reshape(low, ()))
    return x if high is None else np.minimum(x, np.reshape(high, ()))


def require_divisible(x: Array, y: Array) -> None:
    require(
        np.all(y != 0) and not np.any((x == np.iinfo(x.dtype).min) & (y < 0) & (y + 1 == 0)), "a quotient that exists"
    )


@operator("Div")
def divide(x: Array, y: Array) -> Any:
    if x.dtype == float:
        return x / y
    require_divisible(x, y)
    return (x - np.fmod(x, y)) // y  # Towards zero.


@operator("Mod")
def modulo(x: Array, y: Array, *, fmod: int) -> Any:
    if x.dtype != float:
        require_divisible(x, y)
    return np.fmod(x, y) if fmod else np.mod(x, y)


@operator("Pow")
def power(x: Array, y: Array) -> Any:
    if x.dtype == float:
        return x ** y.astype(float)
    roughly = x.astype(float) ** y.astype(float)
    require(np.all((y >= 0) & (y == np.trunc(y)) & (np.abs(roughly) < np.iinfo(x.dtype).max)), "whole powers that fit")
    return x ** y.astype(x.dtype)


@operator("BitShift")
def shift(x: Array, y: Array, *, direction: str) -> Any:
    require(np.all(y < 8 * x.itemsize), "shifts within the type")
    return x << y if direction == "LEFT" else x >> y


def converted(x: Array, to: np.dtype, saturate: int = 1) -> Array:
    if x.dtype == to:
        return x
    require(to.kind != "O", "numbers, since their spelling is free")
    require("e8m0" not in to.name, "types that round to the nearest")
    if x.dtype.kind == "O":
        x = np.array([(float if is_float(to) else int)(text) for text in x.flat]).reshape(x.shape)
    if is_float(x.dtype) and not is_float(to) and to.kind != "b":
        require(to.kind in "iu", "integers of whole bytes")
        whole = np.trunc(x.astype(float))
        require(np.all((whole >= np.iinfo(to).min) & (whole < float(np.iinfo(to).max) + 1)), "floats that fit")
    if to.name.startswith("float8") and saturate:
        require("fnuz" not in to.name or not np.isinf(x).any(), "finite numbers")  # Opsets differ on the others.
        return numpy_helper.saturate_cast(x, to)
    return x.astype(to)


@operator("Cast", exact=True)
def cast(x: Array, *, to: int, saturate: int = 1, round_mode: str = "up") -> Array:
    return converted(x, helper.tensor_dtype_to_np_dtype(to), saturate)


@operator("CastLike", exact=True)
def cast_like(x: Array, like: Array, *, saturate: int = 1, round_mode: str = "up") -> Array:
    return converted(x, like.dtype, saturate)


@operator("BitCast", exact=True)
def bit_cast(x: Array, *, to: int) -> Array:
    return x.view(helper.tensor_dtype_to_np_dtype(to))


@operator("Dropout", exact=True)
def dropout(x: Array, _: Any = None, training: Any = False, *, opset: int, ratio: float = 0, seed: int = 0) -> Any:
    """Before opset 12 nothing is said of the mask."""
    require(not training and opset >= 7, "inference")
    return (x, np.ones(x.shape, bool)) if opset >= 12 else x
