"""Attention, rotary embeddings and recurrent layers of `com.microsoft`."""

from itertools import product

import numpy as np

from sweep.microsoft_settings import HALF, codes, contrib, ids, recent
from sweep.settings import Stored, families, grid, ints, real, truth, whole


def masks(total):
    """For two rows of three queries, each of which sees the first key."""
    raw = [(truth(*shape, total) | (np.arange(total) == 0)).astype(np.int32) for shape in [(2,), (2, 3)]]
    return [None, ids(2, total), *raw]


def attention():
    x, w, b = real(2, 3, 6), Stored(real(6, 24) / 2), real(24)
    for past, is_causal in product([0, 2], [0, 1]):
        cache = real(2, 2, 2, past, 4) if past else None
        common = {"num_heads": 2, "unidirectional": is_causal}
        for mask, bias in product(masks(past + 3), [None, real(2, 2, 3, past + 3)]):
            if bias is None or not past:  # The kernel takes no bias with a cache.
                yield contrib("Attention", x, w, b, mask, cache, bias, results=2, **common)
            caches = (None, None) if cache is None else cache
            operands = real(2, 3, 8), real(2, 3, 8), real(2, 3, 8), b if bias is None else None, mask, bias, *caches
            yield contrib("MultiHeadAttention", *operands, results=3, **common)
        for columns, dtype, mask in product([(), (24,)], [np.uint8, np.int8], masks(past + 3)[:2]):
            # Weights of 7 bits, since processors without VNNI saturate sums of pairs.
            weights, zero = Stored(codes(6, 24, dtype=dtype) // 2), codes(*columns, dtype=dtype) // 4
            scales = np.float32(0.01), real(*columns, low=0.005, high=0.01)
            yield contrib(
                "QAttention", codes(2, 3, 6), weights, b, *scales, mask, np.uint8(120), zero, cache, results=2, **common
            )
    yield contrib("Attention", x, w, b, ids(3, 3, 1, 2), num_heads=2, scale=0.2, mask_filter_value=-3e38)
    yield contrib("Attention", x, w, b, ids(3, 3, 1, 2), num_heads=2, unidirectional=1).open()
    yield contrib("Attention", x, w, b, ids(2, 3), num_heads=2, mask_filter_value=-1.0).open()
    yield contrib("Attention", x, w, b, num_heads=2, qkv_hidden_sizes=[6, 6, 12])
    yield (
        contrib("Attention", x, w, b, num_heads=2, do_rotary=1)
        .wrong_in("onnxruntime", "only the kernel for CUDA rotates")
        .wrong_in("newest", "only the kernel for CUDA rotates")
    )
    q, k, v = real(2, 3, 8), real(2, 5, 8), real(2, 5, 12)
    for shape in [(1, 1), (1, 2), (2, 1)]:
        yield contrib("Attention", x, w, b, None, None, real(*shape, 3, 3), num_heads=2)
        yield contrib("MultiHeadAttention", q, k, v, None, None, real(*shape, 3, 5), num_heads=2)
    yield contrib("MultiHeadAttention", q, k, v, None, ids(4, 5, 1, 2), num_heads=2).open()
    for mask in masks(5):
        yield contrib("MultiHeadAttention", q, k, v, real(28), mask, num_heads=2, scale=0.2)
    for bias in [None, b]:
        yield contrib("MultiHeadAttention", q, real(2, 2, 5, 4), real(2, 2, 5, 4), bias, num_heads=2)
    yield contrib("MultiHeadAttention", q, k, v, num_heads=2, unidirectional=1).open()
    yield contrib(
        "MultiHeadAttention",
        *(real(2, 1, 8) for _ in range(3)),
        b,
        None,
        None,
        *real(2, 2, 2, 4, 4),
        num_heads=2,
        results=3,
    )


def grouped(count, ends, room, *more, dtype=np.float32, is_packed=False, results=3, **attributes):
    """`count` new tokens that bring the rows to their `ends`, with a cache of `room` places."""
    parts = [real(len(ends), count, 16 * heads, dtype=dtype) for heads in (4, 2, 2)]
    parts = [np.concatenate(parts, 2), None, None] if is_packed else parts
    caches = (None, None) if room is None else real(2, len(ends), 2, room, 16, dtype=dtype)
    operands = *parts, *caches, ids(*ends) - 1, np.int32(max(ends)), *more
    return contrib("GroupQueryAttention", *operands, num_heads=4, kv_num_heads=2, results=results, **attributes)


def angles(count, dtype=np.float32):
    turns = real(12, count, low=0, high=6)
    return np.cos(turns).astype(dtype), np.sin(turns).astype(dtype)


def groups():
    prompts = [(4, [4, 4], None), (4, [4], 0), (4, [4, 4], 8)]
    for step in [*prompts, (1, [6, 6], 5), (1, [3, 6], 5), (1, [6, 4], 8), (3, [7], 4), (3, [7], 9)]:
        count, ends, _ = step
        for settings in [{}, {"scale": 0.1}, {"softcap": 1.5}, {"smooth_softmax": 1}, {"local_window_size": 2}]:
            yield grouped(*step, **settings)
        yield recent(grouped(*step, causal=0))
        yield grouped(*step, *angles(8, HALF), do_rotary=1, dtype=HALF)
        for interleaved, is_packed in product([0, 1], [False, True]):
            yield grouped(*step, *angles(8), do_rotary=1, rotary_interleaved=interleaved, is_packed=is_packed)
        positions = whole(len(ends), count, low=1, high=12)
        yield grouped(*step, *angles(8), positions, do_rotary=1).open(step in prompts)
        for shape in [(len(ends), 4), (1, 1)]:
            yield grouped(*step, None, None, None, real(*shape, count, max(ends)), local_window_size=3)
        yield grouped(*step, None, None, None, None, real(4))
        yield grouped(*step, qk_output=2, results=4)
    yield grouped(4, [2, 4], None).open()
    yield grouped(4, [4], None, None, None, None, real(1, 1, 4, 4), softcap=2.0).open()


def rotations():
    for interleaved, shape, positions in product([0, 1], [(2, 3, 16), (2, 2, 3, 8)], [ints(4), whole(2, 3, low=0)]):
        yield contrib("RotaryEmbedding", real(*shape), positions, *angles(4), interleaved=interleaved)
        yield contrib(
            "RotaryEmbedding",
            real(*shape),
            positions,
            *angles(2),
            interleaved=interleaved,
            num_heads=2,
            rotary_embedding_dim=4,
        )
    yield contrib("RotaryEmbedding", real(2, 3, 32, dtype=HALF), ints(1), *angles(8, HALF), num_heads=2)
    yield contrib("RotaryEmbedding", real(2, 3, 16), ints(1), *angles(4), scale=2.0).open()
    for settings in grid(interleaved=[0, 1], mrope_layout=[0, 1], mrope_section=[[4, 2, 2], [2, 3, 3]]):
        yield recent(
            contrib("MRotaryEmbedding", real(2, 3, 32), whole(3, 2, 3, low=0), *angles(8), num_heads=2, **settings)
        )


def states():
    for count, activation, has_past, dilation in product([1, 5], [None, "silu"], [False, True], [None, 2]):
        bias, past = (real(3), real(2, 3, 3 * (dilation or 1))) if has_past else (None, None)
        setting = contrib(
            "CausalConvWithState",
            real(2, 3, count),
            real(3, 1, 4),
            bias,
            past,
            activation=activation,
            dilation=dilation,
            results=2,
        )
        yield recent(setting, dilation)
    for rule, (heads, kv_heads), is_fine in product(
        ["linear", "gated", "delta", None], [(2, 2), (4, 2), (2, 4)], [False, True]
    ):
        decay = -real(2, 5, kv_heads * (4 if is_fine else 1), low=0, high=1) if rule in ("gated", None) else None
        rate = real(2, 5, kv_heads if is_fine else 1, low=0, high=1) if rule in ("delta", None) else None
        operands = (
            real(2, 5, heads * 4),
            real(2, 5, kv_heads * 4) / 2,
            real(2, 5, kv_heads * 3),
            real(2, kv_heads, 4, 3) if is_fine else None,
        )
        yield contrib(
            "LinearAttention",
            *operands,
            decay,
            rate,
            q_num_heads=heads,
            kv_num_heads=kv_heads,
            update_rule=rule,
            scale=0.3 if is_fine else None,
            results=2,
        )
    yield recent(contrib("LinearAttentionGate", real(2, 3, 4), real(4), real(4)))
    yield recent(contrib("LinearAttentionGate", real(2, 3, 4), real(4), real(4), real(2, 3, 4), results=2))


FAMILIES = families(attention, groups, rotations, states)
