"""Operators whose state lies in variable tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import ActivationFunctionType as Activation

from ..common import Array, require, sigmoid, standardized
from .layers import require_bias, require_weights
from .operators import RESCALED, Node, clamped, operator, require_activations


def activated(x: Array, activation: int) -> Any:
    return np.tanh(x) if activation == Activation.TANH else clamped(x, activation)


def unrolled(cell: Callable[..., list[Array]], x: Array, states: list[Array], time_major: bool) -> tuple[Array, ...]:
    """Every first state, then the last states. An input of two axes is a single step."""
    steps = x[None] if x.ndim == 2 else x if time_major else x.swapaxes(0, 1)
    current, results = [state.reshape(steps.shape[1], -1) for state in states], []
    for step in steps:
        current = cell(step, *current)
        results.append(current[0])
    last = (new.reshape(old.shape) for new, old in zip(current, states, strict=True))
    return results[0] if x.ndim == 2 else np.stack(results, 0 if time_major else 1), *last


@operator("RNN UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(
    x: Array, w: Array, r: Array, bias: Array, state: Array, *, fused_activation_function: int, time_major: bool = True
) -> tuple[Array, ...]:
    def cell(step: Array, hidden: Array) -> list[Array]:
        return [activated(step @ w.T + hidden @ r.T + bias, fused_activation_function)]

    return unrolled(cell, x, [state], time_major)


@operator("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(
    x: Array,
    *operands: Any,
    fused_activation_function: int,
    cell_clip: float,
    proj_clip: float,
    time_major: bool = True,
) -> tuple[Array, ...]:
    """The gates are input, forget, cell and output. Without the first, it is the complement of the second."""
    w, r, biases, gains = operands[:4], operands[4:8], operands[11:15], operands[19:] or [None] * 4
    peepholes = [*operands[8:10], None, operands[10]]
    projection, projection_bias = operands[15:17]

    def clipped(x: Array, limit: float) -> Array:
        return np.clip(x, -limit, limit) if limit > 0 else x

    def cell(step: Array, hidden: Array, memory: Array) -> list[Array]:
        def gate(i: int, memory: Array) -> Any:
            total = step @ w[i].T + hidden @ r[i].T + (0 if peepholes[i] is None else peepholes[i] * memory)
            return (total if gains[i] is None else standardized(total, [1], 1e-8)[0] * gains[i]) + biases[i]

        forget = sigmoid(gate(1, memory))
        into = 1 - forget if w[0] is None else sigmoid(gate(0, memory))
        memory = clipped(forget * memory + into * activated(gate(2, memory), fused_activation_function), cell_clip)
        result = sigmoid(gate(3, memory)) * activated(memory, fused_activation_function)
        if projection is not None:
            result = clipped(result @ projection.T + (0 if projection_bias is None else projection_bias), proj_clip)
        return [result, memory]

    return unrolled(cell, x, list(operands[17:19]), time_major)


def integer_svdf(node: Node, operands: list[Any]) -> None:
    x, features, filters, bias, state = node.inputs
    require_activations(x, features, filters, state, node.outputs[0])
    require_weights(features, operands[1])
    require(not filters.zero_point and not state.zero_point, "a symmetric state")
    if bias is not None:
        require_bias(bias, operands[3], state.scale * filters.scale, node.outputs[0])


@operator("SVDF", RESCALED, integer_svdf)
def svdf(
    x: Array,
    features: Array,
    filters: Array,
    bias: Any,
    state: Array,
    *,
    node: Node,
    rank: int,
    fused_activation_function: int,
) -> tuple[Array, Array]:
    """The state holds the latest values of each feature. `rank` filters over time add up to a result."""
    latest = node.inputs[4].real(node.inputs[4].stored(x @ features.T))
    history = np.concatenate([state.reshape(len(x), *filters.shape)[..., 1:], latest[..., None]], -1)
    sums = np.sum((history * filters).reshape(len(x), len(filters) // rank, -1), -1) + (0 if bias is None else bias)
    if node.quantized:
        step, result = node.inputs[4].scale, node.outputs[0]
        require(rank * step * np.abs(filters).max() <= result.scale, "a state that is finer than the result")
        require(np.all(np.abs(sums) < 2**31 * step * node.inputs[2].scale), "sums that do not overflow")
        # The integer kernel demands RELU, and leaves it to the result's range.
        is_idle = np.array_equal(result.stored(sums), result.stored(activated(sums, fused_activation_function)))
        require(is_idle, "an activation that the range of the result implies")
    return activated(sums, fused_activation_function), history.reshape(state.shape)
