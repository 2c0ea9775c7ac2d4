"""Forerunners of standard operators, and small ones that have no family."""

from typing import Any

import numpy as np

from ..common import Array, Ints, require
from ..onnx_operators import MICROSOFT, OPERATORS, operator, operators
from ..standard.images import grid_sample, sampled
from ..standard.indexing import gather_nd, unique
from ..standard.shapes import cut, number_range, pad

operators(
    {
        "ExpandDims": lambda x, axis: np.expand_dims(x, axis.item()),
        "GatherND": gather_nd,
        "Pad": lambda x, pads, value=None, *, mode="constant": pad(x, pads, value, mode=mode),
        "Trilu": OPERATORS["", "Trilu"].function,
    },
    MICROSOFT,
    exact=True,
)
operators({"GridSample": grid_sample}, MICROSOFT)
operators({"DynamicSlice": cut}, exact=True)


@operator("Crop", exact=True)
def crop(x: Array, *, border: Ints, scale: Ints = ()) -> Array:
    left, top, right, bottom = border
    height, width = scale or (x.shape[2] - top - bottom, x.shape[3] - left - right)
    result = x[:, :, top : top + height, left : left + width]
    require(min(border) >= 0 and result.shape[2:] == (height, width), "a crop inside the image")
    return result


@operator("Range", MICROSOFT)
def range_by_ones(start: Array, limit: Array, delta: Any = None, *, dtype: np.dtype) -> Any:
    return number_range(start, limit, np.ones_like(start) if delta is None else delta, dtype=dtype)


@operator("Unique", MICROSOFT)
def unique_in_order(x: Array) -> tuple[Array, ...]:
    values, _, places, counts = unique(x, sorted=0)
    return values, places, counts


@operator("UnfoldTensor", MICROSOFT, exact=True)
def unfold(x: Array, *, size: int, dim: int = -1, step: int = 1) -> Array:
    slices = np.lib.stride_tricks.sliding_window_view(x, size, dim)
    return np.take(slices, np.arange(0, x.shape[dim] - size + 1, step), dim % x.ndim)


@operator("Inverse", MICROSOFT)
def inverse(x: Array) -> Array:
    """Elimination loses as many digits as the condition number has."""
    require(np.all(np.linalg.cond(x) < 100), "matrices that are far from singular")
    return np.linalg.inv(x)


@operator("CDist", MICROSOFT)
def distances(a: Array, b: Array, *, metric: str = "sqeuclidean") -> Any:
    squares = np.stack([np.sum((b - row) ** 2, 1) for row in a])
    return squares ** {"sqeuclidean": 1, "euclidean": 0.5}[metric]


@operator("CropAndResize", MICROSOFT)
def crop_and_resize(
    x: Array, boxes: Array, images: Array, size: Array, *, mode: str = "bilinear", extrapolation_value: float = 0
) -> Array:
    require(np.all(images >= 0) and size.min() > 1, "images from 0, and corners that differ")
    crops = []
    for image, box in zip(x[images], boxes, strict=True):
        shares = np.stack(np.meshgrid(*map(np.linspace, box[:2], box[2:], size), indexing="ij"))
        places = shares * (np.reshape(x.shape[2:], (2, 1, 1)) - 1)
        # Rounding decides whether a sample on the far edge is still inside, and which of two pixels is nearer.
        require(np.all(np.abs(shares - 1) > 1e-6), "samples off the far edge")
        require(mode == "bilinear" or np.all(np.abs(places % 1 - 0.5) > 1e-4), "samples with one nearest pixel")
        values = sampled(image, list(places), mode.removeprefix("bi"))
        crops.append(np.where(((shares >= 0) & (shares <= 1)).all(0), values, extrapolation_value))
    return np.stack(crops)


@operator("NGramRepeatBlock", MICROSOFT)
def block_repeats(ids: Array, scores: Array, *, ngram_size: int) -> Array:
    require(np.all(ids >= 0) and ngram_size > 0, "ids from 0, and n-grams that are not empty")
    result = scores.copy()
    for row, tokens in zip(result, ids.tolist(), strict=True):
        for end in range(ngram_size - 1, len(tokens)):
            if tokens[end + 1 - ngram_size : end] == tokens[len(tokens) + 1 - ngram_size :]:
                row[tokens[end]] = -np.inf
    return result


def murmur(key: bytes, seed: int) -> int:
    """MurmurHash3 in its form for 32 bits."""
    modulus = 2**32

    def rolled(word: int, bits: int) -> int:
        return sum(divmod(word % modulus << bits, modulus))

    state = seed % modulus
    for word in (key[start : start + 4] for start in range(0, len(key), 4)):
        state ^= rolled(int.from_bytes(word, "little") * 0xCC9E2D51, 15) * 0x1B873593 % modulus
        if len(word) == 4:
            state = (rolled(state, 13) * 5 + 0xE6546B64) % modulus
    state ^= len(key)
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1):
        state = (state ^ state >> shift) * factor % modulus
    return state


@operator("MurmurHash3", MICROSOFT, exact=True)
def hashes(x: Array, *, positive: int = 1, seed: int = 0) -> Array:
    words = [murmur(key.encode() if isinstance(key, str) else key.tobytes(), seed) for key in x.flat]
    return np.array(words, np.uint32).view(np.uint32 if positive else np.int32).reshape(x.shape)
