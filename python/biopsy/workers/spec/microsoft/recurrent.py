"""The layers of language models that carry a state of fixed size from token to token."""

from typing import Any

import numpy as np

from ..common import Array, require, sigmoid, softplus
from ..onnx_operators import MICROSOFT, operator
from ..standard.attention import for_each_head, joined_heads, split_heads
from ..standard.layers import conv
from .layers import swish


@operator("CausalConvWithState")
@operator("CausalConvWithState", MICROSOFT)
def causal_conv(
    x: Array, w: Array, b: Any = None, past: Any = None, *, activation: str = "none", dilation: int = 1, ndim: int = 1
) -> tuple[Array, Array]:
    require(ndim == 1 and activation in ("none", "silu", "swish"), "one axis, and SiLU or no activation")
    history = np.zeros((*x.shape[:2], (w.shape[2] - 1) * dilation)) if past is None else past
    whole = np.concatenate([history, x], 2)
    result = conv(whole, w, b, group=len(w), dilations=[dilation]).reshape(x.shape)
    return result if activation == "none" else swish(result), whole[..., x.shape[2] :]


@operator("LinearAttention")
@operator("LinearAttention", MICROSOFT)
def linear_attention(
    q: Array,
    k: Array,
    v: Array,
    state: Any = None,
    decay: Any = None,
    rate: Any = None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    chunk_size: int = 64,
    scale: float = 0,
    update_rule: str = "gated_delta",
) -> tuple[Array, Array]:
    """The state of a head is a matrix from keys to values. The delta rule stores only what it does not yet recall."""
    q, k, v = split_heads(q, q_num_heads), split_heads(k, kv_num_heads), split_heads(v, kv_num_heads)
    state = np.zeros((*k.shape[:2], k.shape[3], v.shape[3])) if state is None else state
    heads = max(q_num_heads, kv_num_heads)
    q = for_each_head(q, heads) * (scale or q.shape[3] ** -0.5)
    results = []
    for token in range(q.shape[2]):
        key, value = k[:, :, token, None], v[:, :, token, None]
        if "gated" in update_rule:
            state = state * np.exp(decay[:, token]).reshape(len(q), kv_num_heads, -1, 1)
        if "delta" in update_rule:
            value = rate[:, token, :, None, None] * (value - key @ state)
        state = state + key.swapaxes(2, 3) * value
        results.append(q[:, :, token, None] @ for_each_head(state, heads))
    return joined_heads(np.concatenate(results, 2)), state


@operator("LinearAttentionGate", MICROSOFT)
def linear_attention_gate(a: Array, bias: Array, scale: Array, b: Any = None) -> tuple[Array, ...]:
    decay = scale * softplus(a + bias)
    return (decay,) if b is None else (decay, sigmoid(b))
