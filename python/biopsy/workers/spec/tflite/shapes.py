"""Operators that make tensors, or rearrange their numbers without looking at them."""

import math
from typing import Any

import numpy as np

from ..common import Array, Ints, require
from .operators import (
    MOVED,
    RESCALED,
    SAME_SCALE,
    STORED,
    Node,
    activations_only,
    operator,
    operators,
    quantized_alike,
)

operators(
    {
        "BROADCAST_ARGS": lambda x, y: np.array(np.broadcast_shapes(tuple(x), tuple(y)), int),
        "DENSIFY": lambda x: x,  # A sparse constant is read as a dense one.
        "RANK": np.ndim,
        "SHAPE": lambda x: np.array(x.shape, int),
    },
    STORED,
)
operators(
    {
        "BROADCAST_TO": lambda x, shape: np.broadcast_to(x, tuple(shape)),
        "EXPAND_DIMS": lambda x, axis: np.expand_dims(x, axis.item()),
        "FILL": lambda shape, value: np.broadcast_to(value.reshape(()), tuple(shape)),
        "PACK": lambda *parts, axis=0: np.stack(parts, axis),
        "REVERSE_V2": lambda x, axes: np.flip(x, tuple(axes)),
        "SPLIT": lambda axis, x, *, num_splits: tuple(np.split(x, num_splits, axis.item())),
        "SQUEEZE": lambda x, *, squeeze_dims=None: np.squeeze(x, tuple(squeeze_dims) if squeeze_dims else None),
        "TILE": lambda x, repeats: np.tile(x, repeats.reshape(x.ndim)),
        "TRANSPOSE": lambda x, order: np.transpose(x, order),
        "UNPACK": lambda x, *, axis=0: tuple(np.moveaxis(x, axis, 0)),
    },
    MOVED,
)
operator("ZEROS_LIKE")(lambda x: np.zeros_like(x))


def joinable(node: Node, operands: list[Any]) -> None:
    """Only the older scheme, of unsigned bytes, rescales the parts."""
    activations_only(node, operands)
    if node.outputs[0].dtype != np.uint8:
        quantized_alike(node, operands)


@operator("CONCATENATION", RESCALED, joinable)
def concatenate(*parts: Array, axis: int = 0) -> Array:
    return np.concatenate(parts, axis)


@operator("RESHAPE", MOVED)
def reshape(x: Array, shape: Array | None = None, *, new_shape: Ints | None = None) -> Array:
    """The operand counts only if it is a vector of int32. In the option, [0] stands for a scalar."""
    if shape is not None and shape.ndim == 1 and shape.dtype == np.int32:
        return x.reshape(shape)
    require(shape is None or new_shape is not None, "a shape of int32")
    return x.reshape(() if new_shape in (None, [0]) else new_shape or ())


@operator("RANGE")
def number_range(start: Array, limit: Array, delta: Array) -> Any:
    first, last, step = start.item(), limit.item(), delta.item()
    count = int(-((first - last) // step))
    require((last - first) * step >= 0, "a step towards the limit")
    if start.dtype == float:
        rounded = np.ceil((np.float32(last) - np.float32(first)) / np.float32(step))
        require(rounded == count, "a length that does not depend on rounding")
        # A kernel may add the step again and again.
        require(count <= 100 or (first * 256 % 1 == 0 and step * 256 % 1 == 0), "steps whose rounding does not add up")
    return first + np.arange(count) * step


@operator("SPLIT_V", MOVED)
def split_by_lengths(x: Array, lengths: Array, axis: Array, *, num_splits: int) -> tuple[Array, ...]:
    size = x.shape[axis.item()]
    lengths = np.where(lengths == -1, size - lengths.sum() - 1, lengths)
    require(lengths.sum() == size and lengths.min() >= 0, "lengths that add up")
    return tuple(np.split(x, np.cumsum(lengths)[:-1], axis.item()))


@operator("SLICE", MOVED)
def cut(x: Array, starts: Array, lengths: Array) -> Any:
    ends = np.where(lengths == -1, x.shape, starts + lengths)
    require(len(starts) == x.ndim and np.all((starts >= 0) & (starts <= ends) & (ends <= x.shape)), "a box that fits")
    return x[tuple(map(slice, starts, ends))]


@operator("STRIDED_SLICE", MOVED)
def strided_slice(x: Array, starts: Array, ends: Array, steps: Array, *, offset: bool = False, **options: int) -> Any:
    """The masks spell Python's subscripts. With `offset`, the ends count from the starts."""
    subscripts: list[Any] = []
    for i, (start, end, step) in enumerate(zip(starts.tolist(), ends.tolist(), steps.tolist(), strict=True)):
        marks = {name.removesuffix("_mask") for name, mask in options.items() if mask >> i & 1}
        if "ellipsis" in marks:
            subscripts.append(...)
        elif "new_axis" in marks:
            subscripts.append(None)
        elif "shrink_axis" in marks:
            require(step > 0 and (start == 0 or "begin" not in marks), "a plain index")
            subscripts.append(start)
        else:
            require(not offset or (min(start, start + end) >= 0 and not marks), "an offset between plain indices")
            end += start if offset else 0
            subscripts.append(slice(None if "begin" in marks else start, None if "end" in marks else end, step))
    return x[tuple(subscripts)]


@operator("DYNAMIC_UPDATE_SLICE", MOVED)
def update_slice(x: Array, update: Array, starts: Array) -> Array:
    """A box that juts out is moved inside."""
    starts = np.clip(starts, 0, np.subtract(x.shape, update.shape))
    result = x.copy()
    result[tuple(map(slice, starts, starts + update.shape))] = update
    return result


@operator("PAD PADV2", SAME_SCALE)
def pad(x: Array, widths: Array, value: Array | None = None) -> Array:
    return np.pad(x, widths.reshape(x.ndim, 2), constant_values=0 if value is None else value.item())


@operator("MIRROR_PAD", MOVED)
def mirror_pad(x: Array, widths: Array, *, mode: int) -> Array:
    """Mode 1 repeats the edge."""
    require(np.all(widths.max(1) < np.add(x.shape, mode)), "one reflection")
    return np.pad(x, widths, "symmetric" if mode else "reflect")


@operator("DEPTH_TO_SPACE", MOVED)
def depth_to_space(x: Array, *, block_size: int) -> Array:
    batch, height, width, _ = x.shape
    blocks = x.reshape(batch, height, width, block_size, block_size, -1).swapaxes(2, 3)
    return blocks.reshape(batch, height * block_size, width * block_size, -1)


@operator("SPACE_TO_DEPTH", MOVED)
def space_to_depth(x: Array, *, block_size: int) -> Array:
    batch, rows, columns = len(x), x.shape[1] // block_size, x.shape[2] // block_size
    blocks = x.reshape(batch, rows, block_size, columns, block_size, x.shape[3]).swapaxes(2, 3)
    return blocks.reshape(batch, rows, columns, -1)


def blocks_first(rank: int) -> list[int]:
    """Reorders [batch, count, block, count, block, ..., rest] as [blocks..., batch, counts..., rest]."""
    return [*range(2, 2 * rank + 1, 2), 0, *range(1, 2 * rank + 2, 2)]


@operator("SPACE_TO_BATCH_ND", SAME_SCALE)
def space_to_batch(x: Array, block: Array, widths: Array) -> Array:
    rank, rest = len(block), x.shape[len(block) + 1 :]
    padded = np.pad(x, [(0, 0), *widths, *[(0, 0)] * len(rest)])
    counts = padded.shape[1 : rank + 1] // block
    blocks = padded.reshape(len(x), *np.ravel([counts, block], "F"), math.prod(rest))
    return blocks.transpose(blocks_first(rank)).reshape(-1, *counts, *rest)


@operator("BATCH_TO_SPACE_ND", MOVED)
def batch_to_space(x: Array, block: Array, crops: Array) -> Any:
    rank = len(block)
    counts, rest = x.shape[1 : rank + 1], x.shape[rank + 1 :]
    blocks = x.reshape(*block, -1, *counts, math.prod(rest)).transpose(np.argsort(blocks_first(rank)))
    whole = blocks.reshape(-1, *(counts * block), *rest)
    starts, cropped = np.pad(crops, [(1, len(rest)), (0, 0)]).T
    require(np.all((cropped >= 0) & (starts + cropped <= whole.shape)), "crops that fit")
    return cut(whole, starts, whole.shape - starts - cropped)


@operator("REVERSE_SEQUENCE", MOVED)
def reverse_sequence(x: Array, lengths: Array, *, seq_dim: int, batch_dim: int) -> Array:
    rows = np.moveaxis(x, (batch_dim, seq_dim), (0, 1))
    require(len(lengths) == len(rows) and np.all((lengths >= 0) & (lengths <= rows.shape[1])), "lengths that fit")
    steps, ends = np.arange(rows.shape[1]), lengths[:, None]
    turned = rows[np.arange(len(rows))[:, None], np.where(steps < ends, ends - 1 - steps, steps)]
    return np.moveaxis(turned, (0, 1), (batch_dim, seq_dim))


@operator("MATRIX_SET_DIAG", MOVED)
def with_diagonal(x: Array, diagonal: Array) -> Array:
    result, places = x.copy(), np.arange(min(x.shape[-2:]))
    result[..., places, places] = diagonal
    return result


operator("MATRIX_DIAG")(lambda x: with_diagonal(np.zeros(x.shape + x.shape[-1:], x.dtype), x))
