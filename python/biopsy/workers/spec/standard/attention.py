"""Attention and rotary embeddings. Vendors' forms build on the same parts."""

from typing import Any

import numpy as np

from ..common import Array, require, softmax
from ..onnx_operators import OPEN, operator


def split_heads(x: Array, heads: int) -> Array:
    """From [batch, tokens, width] to [batch, heads, tokens, size]."""
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def joined_heads(x: Array) -> Array:
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], x.shape[1] * x.shape[3])


def for_each_head(x: Array, heads: int) -> Array:
    """Neighbouring heads of the query share one of keys and values."""
    return np.repeat(x, heads // x.shape[1], 1)


def scores_of(query: Array, key: Array, scale: float | None = None) -> Array:
    factor = scale if scale is not None else query.shape[-1] ** -0.5
    return np.asarray(query @ for_each_head(key, query.shape[1]).swapaxes(2, 3) * factor)


def capped(scores: Array, softcap: float) -> Array:
    return np.asarray(softcap * np.tanh(scores / softcap)) if softcap else scores


def with_bias(scores: Array, bias: Array, dtype: np.dtype) -> Array:
    """A mask's huge fill swallows the score in any real type, and a row that is all fill depends on that."""
    biased = scores + bias
    return np.asarray(np.where(np.abs(bias) >= 1e4, biased.astype(np.result_type(dtype, np.float32)), biased))


def weights_of(scores: Array) -> Array:
    """A query that may see no key attends to nothing."""
    return np.where(np.isneginf(scores).all(-1, keepdims=True), 0, softmax(scores))


@operator("Attention")
def attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Any = None,
    past_key: Any = None,
    past_value: Any = None,
    lengths: Any = None,
    *,
    dtype: np.dtype,
    is_causal: int,
    qk_matmul_output_mode: int,
    softcap: float,
    scale: float | None = None,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    softmax_precision: int = 0,
) -> tuple[Any, ...]:
    is_flat = q.ndim == 3
    if is_flat:
        q, k, v = split_heads(q, q_num_heads), split_heads(k, kv_num_heads), split_heads(v, kv_num_heads)
    past = 0 if past_key is None else past_key.shape[2]
    if past_key is not None:
        k, v = np.concatenate([past_key, k], 2), np.concatenate([past_value, v], 2)
    queries, keys = np.arange(q.shape[2])[:, None], np.arange(k.shape[2])
    bias = np.zeros(())
    if mask is not None:
        require(mask.shape[-1] > 1 or len(keys) == 1, "a mask that is either padded or broadcast")
        bias = np.where(mask, 0, -np.inf) if mask.dtype == bool else mask
        bias = np.pad(bias, [(0, 0)] * (mask.ndim - 1) + [(0, len(keys) - mask.shape[-1])], constant_values=-np.inf)
    if lengths is not None:
        # Later texts align the last query with the last key that is no padding.
        require(not is_causal or np.all(lengths == len(queries)), "one alignment of the causal mask")
        bias = np.where(keys < lengths.reshape(-1, 1, 1, 1), bias, -np.inf)
    if is_causal:
        bias = np.where(keys <= queries + past, bias, -np.inf)
    scores = scores_of(q, k, scale)
    biased = with_bias(capped(scores, softcap), bias, dtype)
    weights = weights_of(biased)
    result = weights @ for_each_head(v, q.shape[1])
    # Releases of the standard differ on modes 1 and 2, and runtimes write a masked score in several ways.
    stages = {0: OPEN if softcap else scores, 3: weights}
    shown = stages.get(qk_matmul_output_mode, OPEN if bias.any() else biased)
    return joined_heads(result) if is_flat else result, k, v, shown


def rotated(x: Array, cos: Array, sin: Array, interleaved: int) -> Array:
    """Turns as many pairs on the last axis as there are angles."""
    half = cos.shape[-1]
    first, second = (
        (slice(0, 2 * half, 2), slice(1, 2 * half, 2)) if interleaved else (slice(half), slice(half, 2 * half))
    )
    result = x.copy()
    result[..., first] = cos * x[..., first] - sin * x[..., second]
    result[..., second] = sin * x[..., first] + cos * x[..., second]
    return result


@operator("RotaryEmbedding")
def rotary_embedding(
    x: Array,
    cos: Array,
    sin: Array,
    positions: Any = None,
    *,
    interleaved: int,
    rotary_embedding_dim: int,
    num_heads: int = 0,
) -> Array:
    heads = split_heads(x, num_heads) if x.ndim == 3 else x
    require(2 * cos.shape[-1] == (rotary_embedding_dim or heads.shape[-1]), "an angle for each pair")
    if positions is not None:
        require(np.all(positions >= 0), "positions from 0")
        cos, sin = cos[positions], sin[positions]
    result = rotated(heads, cos[:, None], sin[:, None], interleaved)
    return joined_heads(result) if x.ndim == 3 else result
