"""Operators whose weights are quantised in blocks, and whose activations are not."""

from statistics import NormalDist
from typing import Any

import numpy as np

from ..common import Array, require
from ..onnx_operators import MICROSOFT, operator
from ..standard.quantization import dequantized
from .layers import biased


def unpacked(x: Array, bits: int) -> Array:
    """The codes in the bytes of the last axis, low bits first."""
    require(x.dtype == np.uint8 and bits in (2, 4, 8), "bytes with codes of 2, 4 or 8 bits")
    codes = (x[..., None] >> np.arange(0, 8, bits, dtype=np.uint8)) & (2**bits - 1)
    return np.asarray(codes).reshape(*x.shape[:-1], x.shape[-1] * 8 // bits)


def zero_points(given: Array | None, scales: Array, bits: int) -> Array:
    """One for each scale. Packed ones start a new byte with each row, and the default is the middle code."""
    if given is None:
        return np.full(scales.shape, 2 ** (bits - 1))
    if given.dtype == float:
        return given.reshape(scales.shape)
    return unpacked(given.reshape(*scales.shape[:-1], -1), bits)[..., : scales.shape[-1]]


@operator("MatMulNBits", MICROSOFT)
def matmul_n_bits(
    a: Array,
    b: Array,
    scales: Array,
    zeros: Any = None,
    groups: Any = None,
    bias: Any = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
    weight_prepacked: int = 0,
) -> Array:
    """A higher `accuracy_level` lets the kernel round the activations, for which the judge allows."""
    require(not weight_prepacked, "the layout that all providers share")
    scales = scales.reshape(N, -(-K // block_size))
    blocks = np.arange(K) // block_size if groups is None else groups[:K]
    require(np.all(blocks >= 0), "groups from 0")
    codes = unpacked(b.reshape(N, scales.shape[1] * block_size * bits // 8), bits)[:, :K]
    zeros = zero_points(zeros, scales, bits).astype(float)
    return biased(a @ ((codes - zeros[:, blocks]) * scales[:, blocks]).T, bias)


def normal_floats() -> Array:
    """NF4 of the QLoRA paper: 7 quantiles of the normal distribution below zero and 8 above, scaled to reach 1."""
    below, above = ([NormalDist().inv_cdf(p) for p in np.linspace(0.5, 0.9677083, count)] for count in (8, 9))
    return np.concatenate([np.negative(below[:0:-1]), above]) / above[-1]


@operator("MatMulBnb4", MICROSOFT)
def matmul_bitsandbytes(
    a: Array,
    b: Array,
    peaks: Array,
    *,
    K: int,
    N: int,
    block_size: int,
    quant_type: int,
    training_mode: int = 0,
    transB: int = 1,
) -> Any:
    """Here the high half of a byte comes first, and blocks run on from one row into the next."""
    small_floats = np.outer([1, -1], [0, 1 / 16, 8, 12, 4, 6, 2, 3]).ravel() / 12
    codes = unpacked(b.reshape(-1, 1), 4)[:, ::-1].ravel()[: N * K]
    levels = {0: small_floats, 1: normal_floats()}[quant_type][codes]
    weights = dequantized(levels, peaks.ravel(), None, 0, block_size).reshape(N, K)
    return a @ (weights.T if transB else weights)


@operator("GatherBlockQuantized", MICROSOFT, exact=True)
def gather_block_quantized(
    x: Array,
    indices: Array,
    scales: Array,
    zeros: Any = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Array:
    """Gathers first, since the whole of a table of embeddings is large in float64."""
    axis, block_axis = gather_axis % x.ndim, quantize_axis % x.ndim
    places = blocks = np.arange(x.shape[axis])[indices.ravel()]
    codes = np.take(x, places, axis)
    if x.dtype == np.uint8:
        require(axis == 0 and 0 < block_axis == x.ndim - 1, "bytes in rows, with blocks along the last axis")
        codes, zeros = unpacked(codes, bits), zero_points(zeros, scales, bits)
    if axis == block_axis:
        blocks, block_size = places // block_size, 1
    scales, zeros = np.take(scales, blocks, axis), None if zeros is None else np.take(zeros, blocks, axis)
    result = dequantized(codes, scales, zeros, block_axis, block_size).astype(scales.dtype)
    return result.reshape(*codes.shape[:axis], *indices.shape, *codes.shape[axis + 1 :])
