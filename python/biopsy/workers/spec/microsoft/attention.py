"""Fused attention and rotary embeddings."""

from typing import Any

import numpy as np

from ..common import Array, Ints, require, softmax
from ..onnx_operators import MICROSOFT, OPEN, operator
from ..standard.attention import capped, for_each_head, joined_heads, rotary_embedding, rotated, scores_of, split_heads
from ..standard.quantization import dequantized
from .layers import biased


def masked(scores: Array, is_seen: Any, bias: Array | None) -> Array:
    """Kernels differ on a query that sees no key, and a huge bias is a mask by another name."""
    counts = is_seen if bias is None else is_seen & (bias > -1e4)
    require(counts.any(-1).all(), "queries that see a key")
    return np.where(is_seen, biased(scores, bias), -np.inf)


def unpadded_keys(mask: Array, batch: int, total: int) -> Array:
    """A vector has each row's end, and then perhaps its start. Any other mask has a 1 for each key that counts."""
    if mask.ndim == 1:
        require(len(mask) in (batch, 2 * batch) and np.all((mask >= 0) & (mask <= total)), "ends and starts that fit")
        bounds, keys = mask.reshape(-1, batch, 1, 1, 1), np.arange(total)
        return np.asarray((keys < bounds[0]) & (keys >= bounds[1:].sum(0)))
    require(mask.ndim <= 3 and mask.shape[-1] == total and np.isin(mask, (0, 1)).all(), "a 0 or a 1 for each key")
    return np.asarray(mask.reshape(batch, 1, -1, total) == 1)


def attended(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None,
    bias: Array | None,
    past: Any,
    *,
    unidirectional: int = 0,
    scale: float = 0,
    mask_filter_value: float = -10000,
) -> tuple[Array, Array, Array]:
    """From heads to the result, and all keys and values so far."""
    require(not unidirectional or q.shape[2] == k.shape[2], "one alignment of the causal mask")
    if past is not None:
        k, v = (np.concatenate(parts, 2) for parts in zip(past, (k, v), strict=True))
    count, total = q.shape[2], k.shape[2]
    is_seen = np.tri(count, total, total - count if unidirectional else total, bool)
    if mask is not None:
        is_seen = is_seen & unpadded_keys(mask, len(q), total)
    scores = scores_of(q, k, scale or None)
    weights = softmax(masked(scores, is_seen, bias))
    # Some kernels add the fill, and others skip the key.
    leak = np.where(is_seen, 0, softmax(biased(scores, bias) + np.where(is_seen, 0, mask_filter_value)))
    require(np.all(leak < 1e-9), "a fill that hides its keys")
    return joined_heads(weights @ v), k, v


@operator("Attention", MICROSOFT)
def attention(
    x: Array,
    w: Array,
    b: Any = None,
    mask: Any = None,
    past: Any = None,
    bias: Any = None,
    *,
    num_heads: int,
    qkv_hidden_sizes: Ints = (),
    do_rotary: int = 0,
    rotary_embedding_dim: int = 0,
    past_present_share_buffer: int = 0,
    **settings: Any,
) -> tuple[Any, Any]:
    require(not past_present_share_buffer, "a cache that grows")
    parts = np.split(biased(x @ w, b), np.cumsum(qkv_hidden_sizes[:2]) if qkv_hidden_sizes else 3, -1)
    q, k, v = (split_heads(part, num_heads) for part in parts)
    if do_rotary:  # As in GPT-NeoX.
        require(past is None, "a rotation that counts from the first token")
        pairs = (rotary_embedding_dim or q.shape[3]) // 2
        angles = np.outer(np.arange(q.shape[2]), 1e4 ** -(np.arange(pairs) / pairs))
        q, k = (rotated(part, np.cos(angles), np.sin(angles), interleaved=0) for part in (q, k))
    result, k, v = attended(q, k, v, mask, bias, past, **settings)
    return result, np.stack([k, v]) if k.shape == v.shape else OPEN


@operator("QAttention", MICROSOFT)
def quantized_attention(
    x: Array,
    w: Array,
    b: Array,
    x_scale: Array,
    w_scale: Array,
    mask: Any = None,
    x_zero: Any = None,
    w_zero: Any = None,
    past: Any = None,
    **settings: Any,
) -> tuple[Any, Any]:
    return attention(dequantized(x, x_scale, x_zero), dequantized(w, w_scale, w_zero), b, mask, past, **settings)


@operator("MultiHeadAttention", MICROSOFT)
def multi_head_attention(
    q: Array,
    k: Array,
    v: Array,
    b: Any = None,
    mask: Any = None,
    bias: Any = None,
    past_key: Any = None,
    past_value: Any = None,
    *,
    num_heads: int,
    **settings: Any,
) -> tuple[Any, ...]:
    """Keys and values that come in heads are a cache for cross attention, and have had their bias."""
    is_cached = k.ndim == 4
    require(mask is None or mask.shape != (2 * len(q),), "masks without starts")
    require(q.ndim == 3 and k.ndim == v.ndim, "operands that are not packed")
    require(not is_cached or past_key is None, "one cache")
    offsets = [None] * 3 if b is None else np.split(b, [q.shape[2], 2 * q.shape[2]])
    q, k, v = (
        x if x.ndim == 4 else split_heads(biased(x, offset), num_heads)
        for x, offset in zip((q, k, v), offsets, strict=True)
    )
    result, k, v = attended(q, k, v, mask, bias, None if past_key is None else (past_key, past_value), **settings)
    return (result, OPEN, OPEN, OPEN) if is_cached else (result, k, v, OPEN)


def extended(cache: Array | None, new: Array, places: Array, total: int) -> Array:
    """The first `total` places of a cache, with each row's new tokens in theirs."""
    old = new[:, :, :0] if cache is None else cache[:, :, :total]
    require(places[:, 0].max() <= old.shape[2], "a cache that has the earlier tokens")
    result = np.pad(old, [(0, 0), (0, 0), (0, total - old.shape[2]), (0, 0)])
    for row, tokens, at in zip(result, new, places, strict=True):
        row[:, at], row[:, at[-1] + 1 :] = tokens, 0  # A NaN in the unused part must not spread.
    return result


@operator("GroupQueryAttention", MICROSOFT)
def group_query_attention(
    q: Array,
    k: Any,
    v: Any,
    past_key: Any,
    past_value: Any,
    last_places: Array,
    total_length: Array,
    cos: Any = None,
    sin: Any = None,
    positions: Any = None,
    bias: Any = None,
    sinks: Any = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    causal: int = 1,
    do_rotary: int = 0,
    local_window_size: int = -1,
    qk_output: int = 0,
    rotary_interleaved: int = 0,
    scale: float = 0,
    smooth_softmax: int = -1,
    softcap: float = 0,
) -> tuple[Any, ...]:
    """A local window counts the query's own token."""
    if k is None:
        q, k, v = np.split(split_heads(q, num_heads + 2 * kv_num_heads), [num_heads, num_heads + kv_num_heads], 1)
    else:
        q, k, v = split_heads(q, num_heads), split_heads(k, kv_num_heads), split_heads(v, kv_num_heads)
    count, total = q.shape[2], total_length.item()
    places = last_places.reshape(len(q), 1) + np.arange(1 - count, 1)
    require(k.shape[2] == count and places.min() >= 0, "a key for each query, and no padding among them")
    require(places.max() + 1 == total, "the total length of the longest row")
    require(bias is None or not softcap, "one order of the cap and the bias")
    if do_rotary:
        positions = places if positions is None else positions
        require(positions.shape == places.shape and positions.min() >= 0, "a position for each token")
        # For the first prompt, kernels count on from the first position or from 0.
        require(total > count or np.array_equal(positions, places), "a prompt whose positions count from 0")
        q, k = (rotated(x, cos[positions][:, None], sin[positions][:, None], rotary_interleaved) for x in (q, k))
    k, v = extended(past_key, k, places, total), extended(past_value, v, places, total)
    ages = (places if causal else places[:, -1:])[:, None, :, None] - np.arange(total)
    require(local_window_size == -1 or causal, "a window that is causal")
    is_seen = (ages >= 0) & (ages < (total if local_window_size == -1 else local_window_size))
    scores = masked(capped(scores_of(q, k, scale or None), softcap), is_seen, bias)
    # A sink is the score of one more key, which has no value.
    sink = np.reshape(sinks if sinks is not None else 0 if smooth_softmax == 1 else -np.inf, (-1, 1, 1))
    weights = softmax(np.concatenate([scores, np.broadcast_to(sink, (*scores.shape[:3], 1))], -1))[..., :-1]
    # What lies past a row's end is open.
    is_even = np.all(last_places + 1 == total)
    caches = (k, v) if is_even and (past_key is None or past_key.shape[2] <= total) else (OPEN, OPEN)
    shown = weights if is_even and qk_output == 2 else OPEN
    return joined_heads(weights @ for_each_head(v, num_heads)), *caches, shown


def turned(
    x: Array,
    cos: Array,
    sin: Array,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    is_packed_batching: int = 0,
    scale: float = 1,
) -> Array:
    """The angles are given for each token. Without a number of heads, their size follows from the angles."""
    require(scale == 1 and not is_packed_batching, "rows of one length, and no scale")
    require(cos.shape[:2] == (len(x), x.shape[-2]), "a position for each token")
    require(num_heads or not rotary_embedding_dim, "a number of heads with a partial rotation")
    heads = num_heads or x.shape[-1] // (2 * cos.shape[-1])
    return rotary_embedding(
        x, cos, sin, interleaved=interleaved, rotary_embedding_dim=rotary_embedding_dim, num_heads=heads
    )


@operator("RotaryEmbedding", MICROSOFT)
def rotary_by_position(x: Array, positions: Array, cos: Array, sin: Array, **settings: Any) -> Array:
    """A single position is that of each row's first token."""
    require(np.all(positions >= 0), "positions from 0")
    if positions.ndim < 2:
        positions = np.tile(positions.item() + np.arange(x.shape[-2]), (len(x), 1))
    return turned(x, cos[positions], sin[positions], **settings)


@operator("MRotaryEmbedding", MICROSOFT)
def multimodal_rotary(
    x: Array, positions: Array, cos: Array, sin: Array, *, mrope_section: Ints, mrope_layout: int = 0, **settings: Any
) -> Array:
    """Each angle goes by one of a token's three positions: in time, height or width."""
    require(np.all(positions >= 0) and sum(mrope_section) == cos.shape[1], "positions from 0 for every angle")
    angles = np.arange(cos.shape[1])
    in_turns = np.where(angles // 3 < np.take(mrope_section, angles % 3), angles % 3, 0)
    places = np.moveaxis(positions[in_turns if mrope_layout else np.repeat(range(3), mrope_section)], 0, -1)
    return turned(x, cos[places, angles], sin[places, angles], **settings)
