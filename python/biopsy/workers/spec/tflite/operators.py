"""The table of TFLite operators, and how one is called.

A function takes the node's operands by position, with None for one that is left out, and its options by keyword, in
the schema's spelling. An option that it does not take makes it abstain, unless that has its default. A fused
activation that it does not take is applied to its result. It may also ask for `node`. It returns its results, and
after them the new values of the operands that are variables.
"""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert.schema_py_generated import ActivationFunctionType as Activation

from ..common import Array, Function, is_float, parameters_of, require
from .tensors import Tensor

CLAMPS = {
    Activation.NONE: (-np.inf, np.inf),
    Activation.RELU: (0, np.inf),
    Activation.RELU_N1_TO_1: (-1, 1),
    Activation.RELU6: (0, 6),
}


class Numbers(enum.Enum):
    """How an operator gets its operands, and what it makes of quantised ones."""

    PLAIN = enum.auto()  # Floats in float64. It abstains on quantised tensors.
    RESCALED = enum.auto()  # The same, but those are dequantised, and the results quantised.
    SAME_SCALE = enum.auto()  # As RESCALED, where all are quantised alike.
    MOVED = enum.auto()  # As they are stored, where all are quantised alike.
    STORED = enum.auto()  # As they are stored.


PLAIN, RESCALED, SAME_SCALE, MOVED, STORED = Numbers


@dataclass
class Node:
    op: str
    inputs: list[Any]  # A Tensor, or None where the operand is left out.
    outputs: list[Tensor]
    options: dict[str, Any]
    changed_options: set[str]  # Those that do not have their default.
    interpreter: Any

    @property
    def tensors(self) -> list[Tensor]:
        return [tensor for tensor in self.inputs + self.outputs if tensor is not None]

    @property
    def quantized(self) -> list[Tensor]:
        return [tensor for tensor in self.tensors if tensor.is_quantized]


# Abstains on a quantised node that the scheme forbids, or where fixed-point kernels may stray by more than a step.
Guard = Callable[[Node, list[Any]], None]


def quantized_alike(node: Node, _: list[Any]) -> None:
    parameters = {(tensor.scale.tobytes(), tensor.zero_point.tobytes()) for tensor in node.quantized}
    require(len(parameters) <= 1, "tensors that are quantised alike")


def require_activations(*tensors: Tensor) -> None:
    for tensor in tensors:
        require(tensor.dtype.itemsize <= 2 and not tensor.scale.ndim, "activations of 8 or 16 bits with one scale")
        require(tensor.dtype.itemsize == 1 or tensor.zero_point == 0, "16 bits without a zero point")


def activations_only(node: Node, _: list[Any]) -> None:
    require_activations(*node.quantized)


def in_8_bits(node: Node, operands: list[Any]) -> None:
    """For curves. A step of 16 bits is finer than the table of a kernel."""
    activations_only(node, operands)
    require(all(tensor.dtype.itemsize == 1 for tensor in node.quantized), "8 bits")


def with_result_in(low: float, high: float) -> Guard:
    """The scheme fixes the result's parameters, so a kernel need not read them."""

    def guard(node: Node, operands: list[Any]) -> None:
        in_8_bits(node, operands)
        result = node.outputs[0]
        ends = result.real(np.iinfo(result.dtype).min + np.array([0, 256]))
        require(np.allclose(ends, [low, high], 0, (high - low) / 4096), "the prescribed quantisation of the result")

    return guard


def clamped(x: Array, activation: int) -> Array:
    require(activation in CLAMPS, "fused activations that clamp")
    return x if activation == Activation.NONE else np.asarray(np.clip(x, *np.array(CLAMPS[activation])), x.dtype)


class Operator(NamedTuple):
    function: Callable[..., Any]
    numbers: Numbers
    guard: Guard

    def __call__(self, node: Node, operands: list[Any], targets: list[Tensor]) -> list[Array]:
        """The values of `targets`, which are the node's outputs and then its variables."""
        if self.numbers in (SAME_SCALE, MOVED):
            quantized_alike(node, operands)
        if self.numbers in (MOVED, STORED):
            return [target.typed(y) for target, y in zip(targets, self.apply(node, operands), strict=True)]
        self.check_quantization(node, operands)
        reals = [x if x is None else tensor.real(x) for tensor, x in zip(node.inputs, operands, strict=True)]
        require_numbers(reals)
        made = self.apply(node, reals)
        require_numbers(made)
        require_rescalable(made[0], targets[0])
        results = [target.stored(y) for target, y in zip(targets, made, strict=True)]
        if "fused_activation_function" in node.options and is_float(results[0].dtype):
            # Without an activation, some kernels clamp to the largest float.
            require(np.isfinite(results[0]).all(), "finite results")
        return results

    def check_quantization(self, node: Node, operands: list[Any]) -> None:
        if not node.quantized:
            has_bytes = any(tensor.dtype in (np.int8, np.uint8) for tensor in node.tensors)
            require(self.numbers != RESCALED or not has_bytes, "8 bits that have a scale")
            return
        require(self.numbers != PLAIN, "tensors that are not quantised")
        # Hybrid kernels round their float operands to 8 bits, each in its own way.
        require(not any(is_float(tensor.dtype) for tensor in node.tensors), "floats or quantised numbers, not both")
        data = [tensor for tensor in node.tensors if tensor.dtype.kind in "iu" and tensor.dtype.itemsize <= 2]
        require(all(tensor.is_quantized for tensor in data), "a scale on every activation")
        self.guard(node, operands)

    def apply(self, node: Node, operands: list[Any]) -> list[Array]:
        asked = parameters_of(self.function)
        # A parameter of this name takes all the options.
        keywords = {name: value for name, value in node.options.items() if name in asked or "options" in asked}
        activation = Activation.NONE
        if "fused_activation_function" not in asked:
            keywords.pop("fused_activation_function", None)
            activation = node.options.get("fused_activation_function", activation)
        unknown = node.changed_options - {*keywords, "fused_activation_function"}
        require(not unknown, f"the default of {', '.join(unknown)}")
        given = self.function(*operands, **keywords, **({"node": node} if "node" in asked else {}))
        return [clamped(np.asarray(y), activation) for y in (given if type(given) is tuple else [given])]


def require_numbers(arrays: list[Any]) -> None:
    """Nothing is said of NaN, and kernels differ."""
    require(not any(x is not None and x.dtype == float and np.isnan(x).any() for x in arrays), "numbers, not NaN")


def require_rescalable(real: Array, result: Tensor) -> None:
    """Kernels rescale in int32 and only then saturate. Real models have scales as absurd as 1e-35."""
    require(not result.is_quantized or np.all(np.abs(real) < 2**30 * result.scale), "steps that int32 holds")


OPERATORS: dict[str, Operator] = {}


def operator(names: str, numbers: Numbers = PLAIN, guard: Guard = activations_only) -> Callable[[Function], Function]:
    """Enters a function under one or more names."""

    def enter(function: Function) -> Function:
        OPERATORS.update(dict.fromkeys(names.split(), Operator(function, numbers, guard)))
        return function

    return enter


def operators(table: dict[str, Any], numbers: Numbers = PLAIN, guard: Guard = activations_only) -> None:
    for names, function in table.items():
        operator(names, numbers, guard)(function)
