"""Mixtures of experts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..common import Array, require, softmax
from ..onnx_operators import MICROSOFT, operator
from ..standard.elementwise import ACTIVATIONS
from ..standard.quantization import dequantized
from .layers import swish
from .weights import unpacked, zero_points

# From the number of an expert and its tokens to their projections.
Layer = Callable[[int, Array], Array]


def layer(weights_of: Callable[[int], Array], biases: Array | None) -> Layer:
    return lambda expert, x: x @ weights_of(expert).T + (0 if biases is None else biases[expert])


def routed(logits: Array, k: int, is_normalized: int) -> Array:
    """Each expert's share in each token's result."""
    shares = softmax(logits)
    is_chosen = shares >= np.sort(shares)[:, [-k]] * (1 - 1e-6)
    require(np.all(is_chosen.sum(1) == k), "a choice of experts without ties")
    return np.asarray(shares * is_chosen / (np.sum(shares * is_chosen, 1, keepdims=True) if is_normalized else 1))


def mixed(
    x: Array,
    logits: Array,
    up: Layer,
    down: Layer,
    *,
    k: int = 1,
    activation_type: str = "relu",
    activation_alpha: float = 1,
    activation_beta: float = 0,
    normalize_routing_weights: int = 0,
    swiglu_fusion: int = 0,
    swiglu_limit: float = np.inf,
    use_sparse_mixer: int = 0,
) -> Array:
    def swiglu(h: Array) -> Array:
        gate, linear = (h[:, ::2], h[:, 1::2]) if swiglu_fusion == 1 else np.split(h, 2, 1)
        limited = np.clip(linear, -swiglu_limit, swiglu_limit)
        return np.asarray(swish(np.minimum(gate, swiglu_limit), activation_alpha) * (limited + activation_beta))

    require(not use_sparse_mixer, "routing by the largest logits")
    require(activation_type != "gelu", "activations that have one formula")
    require(bool(swiglu_fusion) == (activation_type == "swiglu"), "a gate that is fused with its projection")
    activation = {"identity": lambda h: h, "relu": ACTIVATIONS["Relu"], "silu": swish, "swiglu": swiglu}[
        activation_type
    ]
    tokens = x.reshape(len(logits), x.shape[-1])
    result = np.zeros(tokens.shape)
    for expert, shares in enumerate(routed(logits, k, normalize_routing_weights).T):
        if (rows := np.flatnonzero(shares)).size:
            result[rows] += shares[rows, None] * down(expert, activation(up(expert, tokens[rows])))
    return result.reshape(x.shape)


@operator("MoE", MICROSOFT)
def mixture(x: Array, logits: Array, up: Array, up_bias: Any, down: Array, down_bias: Any = None, **how: Any) -> Array:
    require(up.shape[2] == down.shape[1] == x.shape[-1], "weights with a row for each result")
    return mixed(x, logits, layer(up.__getitem__, up_bias), layer(down.__getitem__, down_bias), **how)


@operator("QMoE", MICROSOFT)
def quantized_mixture(
    x: Array,
    logits: Array,
    *operands: Any,
    accuracy_level: int = 0,
    block_size: int = 0,
    expert_weight_bits: int = 4,
    quant_type: str = "int",
    weights_prepacked: int = -1,
    **how: Any,
) -> Array:
    """Three layers each have codes, scales and biases. Their zero points follow."""
    bits, given = expert_weight_bits, dict(enumerate(operands))
    require(quant_type == "int" and weights_prepacked == 0, "the layout that all providers share")
    # The CPU's kernels for blocks of 2 and 8 bits round the activations at every level.
    require(accuracy_level != 4 and (bits == 4 or not block_size), "activations that stay as they are")
    require(all(given.get(i) is None for i in (6, 7, 8, *range(11, len(operands)))), "two layers and one router")

    def projection(number: int) -> Layer:
        codes, scales, biases = (given.get(3 * number + i) for i in range(3))
        assert codes is not None and scales is not None
        require(scales.ndim == (3 if block_size else 2), "scales in blocks of a stated size")
        zeros, axis = zero_points(given.get(9 + number), scales, bits), int(block_size > 0)
        return layer(lambda i: dequantized(unpacked(codes[i], bits), scales[i], zeros[i], axis, block_size), biases)

    return mixed(x, logits, projection(0), projection(1), **how)
