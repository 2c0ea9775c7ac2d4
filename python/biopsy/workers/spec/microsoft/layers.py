"""Fused activations, products, convolutions and normalisations."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..common import Array, along, gelu, require, sigmoid, softplus, standardized
from ..onnx_operators import MICROSOFT, OPEN, operator, operators
from ..standard.elementwise import ACTIVATIONS, clip
from ..standard.layers import conv, conv_transpose
from ..standard.reductions import gemm


def biased(x: Array, bias: Array | None) -> Array:
    return x if bias is None else x + bias


def swish(x: Array, alpha: Any = 1) -> Array:
    return np.asarray(ACTIVATIONS["Swish"](x, alpha))


operators(
    {
        "BiasGelu": lambda x, bias: gelu(x + bias),
        "FastGelu": lambda x, bias=None: gelu(biased(x, bias), by_tanh=True),
        "GatedAdd": lambda x, y, gate: x + y * gate,
        "Gelu": lambda x: gelu(x),
        "QuickGelu": lambda x, *, alpha=1.702: swish(x, alpha),
        "ScaledSiLU": lambda x, scale=None, *, alpha=1: swish(x * (alpha if scale is None else scale.item())),
    },
    MICROSOFT,
)

# Experiments that the standard has dropped. Affine and ScaledTanh are among its activations.
operators(
    {
        "ImageScaler": lambda x, *, bias, scale=1: x * scale + along(bias, 1, x.ndim),
        "ParametricSoftplus": lambda x, *, alpha, beta: alpha * softplus(beta * x),
        "Scale": lambda x, *, scale=1: x * scale,
    }
)


def activated(x: Array, name: str, parameters: Sequence[float]) -> Array:
    """The parameters come in the order in which the standard lists them."""
    return np.asarray((ACTIVATIONS | {"": lambda x: x, "Clip": clip})[name](x, *parameters))


@operator("FusedConv", MICROSOFT)
def fused_conv(
    x: Array,
    w: Array,
    b: Any = None,
    addend: Any = None,
    *,
    activation: str = "",
    activation_params: Sequence[float] = (),
    **settings: Any,
) -> Array:
    return activated(biased(conv(x, w, b, **settings), addend), activation, activation_params)


@operator("FusedGemm", MICROSOFT)
def fused_gemm(*operands: Any, activation: str = "", **settings: Any) -> Array:
    own = [name for name in ("alpha", "beta", "gamma") if f"activation_{name}" in settings]
    require(own[:1] in ([], ["alpha"]), "an activation whose first parameter is given")
    parameters = [settings.pop(f"activation_{name}") for name in own]
    return activated(gemm(*operands, **settings), activation, parameters)


@operator("FusedMatMul TransposeMatMul", MICROSOFT)
def fused_matmul(
    a: Array,
    b: Array,
    *,
    alpha: float = 1,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Any:
    def arranged(x: Array, is_batch_late: int, is_transposed: int) -> Array:
        x = np.moveaxis(x, 0, -2) if is_batch_late else x
        return x.swapaxes(-1, -2) if is_transposed else x

    return alpha * (arranged(a, transBatchA, transA) @ arranged(b, transBatchB, transB))


@operator("ConvTransposeWithDynamicPads", MICROSOFT)
def conv_transpose_with_pads(x: Array, w: Array, pads: Array, b: Any = None, **settings: Any) -> Array:
    require(settings.get("auto_pad", "NOTSET") == "NOTSET", "one kind of padding at a time")
    return conv_transpose(x, w, b, opset=11, pads=pads.tolist(), **settings)


@operator("SkipLayerNormalization", MICROSOFT)
def skip_normalization(
    x: Array, skip: Array, gamma: Array, beta: Any = None, bias: Any = None, *, epsilon: float = 1e-12
) -> tuple[Any, ...]:
    """The statistics are for training, and kernels for inference do not write them."""
    total = biased(x + skip, bias)
    return biased(standardized(total, [-1], epsilon)[0] * gamma, beta), OPEN, OPEN, total


@operator("SkipSimplifiedLayerNormalization", MICROSOFT)
def skip_rms_normalization(
    x: Array, skip: Array, gamma: Array, bias: Any = None, *, epsilon: float = 1e-12
) -> tuple[Any, ...]:
    total = biased(x + skip, bias)
    return standardized(total, [-1], epsilon, is_centered=False)[0] * gamma, OPEN, OPEN, total


@operator("GatedRMSNorm", MICROSOFT)
def gated_rms_normalization(
    x: Array, scale: Array, gate: Array, *, activation: str = "silu", epsilon: float = 1e-5
) -> Any:
    normal = standardized(x.reshape(-1, len(scale)), [-1], epsilon, is_centered=False)[0] * scale
    return normal.reshape(x.shape) * {"silu": swish(gate), "swish": swish(gate), "sigmoid": sigmoid(gate)}[activation]


def looked_up(table: Array, ids: Array) -> Array:
    require(np.all(ids >= 0), "ids from 0")
    return np.asarray(table[ids])


@operator("EmbedLayerNormalization", MICROSOFT)
def embed_normalization(
    ids: Array,
    segment_ids: Any,
    words: Array,
    positions: Array,
    segments: Any,
    gamma: Array,
    beta: Array,
    mask: Any = None,
    position_ids: Any = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> tuple[Any, ...]:
    places = np.arange(ids.shape[1])
    total = looked_up(words, ids) + looked_up(positions, places if position_ids is None else position_ids)
    if segment_ids is not None:
        total = total + looked_up(segments, segment_ids)
    # The text gives both the place of the first 0 and the number of words, and leaves the segments out of the sum.
    lengths: Any = None if mask is None else np.sum(mask, 1, np.int32)
    is_counted = mask is not None and mask_index_type and np.array_equal(mask, places < lengths[:, None])
    result = standardized(total, [-1], epsilon)[0] * gamma + beta
    return result, lengths if is_counted else OPEN, total if segment_ids is None else OPEN
