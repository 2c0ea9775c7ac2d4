"""Operators that make tensors, or rearrange their numbers without looking at them."""

import math
from typing import Any

import numpy as np
from onnx import helper

from ..common import Array, Ints, require
from ..onnx_operators import operator, operators

operators(
    {
        "Concat": lambda *parts, axis: np.concatenate(parts, axis),
        "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape))),
        "Flatten": lambda x, axis: x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])),
        "Identity": lambda x: x,
        "Shape": lambda x, start=0, end=None: np.array(x.shape[start:end], np.int64),
        "Size": lambda x: np.array(x.size, np.int64),
        "Tile": lambda x, repeats: np.tile(x, repeats.reshape(x.ndim)),
        "Transpose": lambda x, perm=None: np.transpose(x, perm),
        "Trilu": lambda x, k=0, *, upper=1: (np.triu if upper else np.tril)(x, np.asarray(k).item()),
        "Unsqueeze": lambda x, axes: np.expand_dims(x, tuple(np.ravel(axes))),
    },
    exact=True,
)


@operator("Constant", exact=True)
def constant(**attribute: Any) -> Array:
    ((name, value),) = attribute.items()
    types = {"value_float": np.float32, "value_int": np.int64, "value_string": object}
    return np.asarray(value, types.get(name.removesuffix("s")))


@operator("ConstantOfShape", exact=True)
def constant_of_shape(shape: Array, *, value: Array | None = None) -> Array:
    return np.broadcast_to(np.float32(0) if value is None else value.reshape(()), tuple(shape))


@operator("EyeLike", exact=True)
def eye_like(x: Array, *, k: int, **attributes: int) -> Array:
    dtype = helper.tensor_dtype_to_np_dtype(attributes["dtype"]) if "dtype" in attributes else x.dtype
    return np.eye(x.shape[0], x.shape[1], k).astype(dtype)


@operator("Range")
def number_range(start: Array, limit: Array, delta: Array, *, dtype: np.dtype, stash_type: int = 1) -> Any:
    first, last, step = start.item(), limit.item(), delta.item()
    count = max(int(-((first - last) // step)), 0)
    if start.dtype == float:
        rounded = np.ceil((limit.astype(dtype) - start.astype(dtype)) / delta.astype(dtype)).item()
        require(max(rounded, 0) == count, "a length that does not depend on rounding")
    return start.reshape(()) + np.arange(count).astype(start.dtype) * delta.reshape(())


@operator("Reshape", exact=True)
def reshape(x: Array, shape: Array, *, allowzero: int = 0) -> Array:
    return x.reshape([x.shape[axis] if size == 0 and not allowzero else size for axis, size in enumerate(shape)])


@operator("Squeeze", exact=True)
def squeeze(x: Array, axes: Any = None) -> Array:
    require(axes is None or np.size(axes), "axes that are listed or left out")
    return np.squeeze(x, None if axes is None else tuple(np.ravel(axes)))


def pieces(x: Array, axis: int, lengths: Any) -> list[Array]:
    require(sum(lengths) == x.shape[axis] and min(lengths) >= 0, "lengths that add up")
    return np.split(x, np.cumsum(lengths)[:-1], axis)


@operator("Split", exact=True)
def split_up(x: Array, split: Any = None, *, axis: int, results: int, num_outputs: int = 0) -> tuple[Array, ...]:
    if split is None:
        length = -(-x.shape[axis] // results)
        split = [length] * (results - 1) + [x.shape[axis] - length * (results - 1)]
    return tuple(pieces(x, axis, split))


@operator("Slice", exact=True)
def cut(x: Array, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Array:
    ranges = [slice(None)] * x.ndim
    for i, axis in enumerate(range(len(starts)) if axes is None else axes):
        start, end, step = int(starts[i]), int(ends[i]), 1 if steps is None else int(steps[i])
        if step < 0:
            start = max(start, -x.shape[axis])  # It is clamped to the first element, where Python takes none.
            require(end not in (2**31 - 1, 2**63 - 1), "an end that does not stand for the other direction's")
        ranges[axis] = slice(start, end, step)
    return x[tuple(ranges)]


@operator("Pad", exact=True)
def pad(x: Array, pads: Any, value: Any = None, axes: Any = None, *, mode: str) -> Array:
    widths = np.zeros((x.ndim, 2), int)
    widths[slice(None) if axes is None else axes] = np.reshape(pads, (2, -1)).T
    is_cropped = (widths < 0).any(1)
    require(mode == "constant" or not (widths[is_cropped] > 0).any(), "an axis that is either cropped or extended")
    require(mode != "reflect" or (widths.max(1, initial=0) < np.maximum(x.shape, 1)).all(), "one reflection")
    fill = np.reshape(value, ()) if value is not None and np.size(value) else "" if x.dtype == object else 0
    grown = np.pad(x, np.maximum(widths, 0), mode, **({"constant_values": fill} if mode == "constant" else {}))  # type: ignore[call-overload]
    require((np.add(x.shape, widths.sum(1)) >= 0).all(), "sizes that are not negative")
    crops = zip(np.maximum(-widths, 0), grown.shape, strict=True)
    return np.asarray(grown[tuple(slice(before, size - after) for (before, after), size in crops)])


@operator("CenterCropPad", exact=True)
def center_crop_pad(x: Array, shape: Array, *, axes: Ints = ()) -> Array:
    chosen = list(axes or range(x.ndim))
    change = shape - np.array(x.shape)[chosen]
    before = np.sign(change) * (np.abs(change) // 2)
    return pad(x, [*before, *(change - before)], None, chosen, mode="constant")


@operator("DepthToSpace", exact=True)
def depth_to_space(x: Array, *, blocksize: int, mode: str = "DCR") -> Array:
    batch, _, height, width = x.shape
    if mode == "DCR":
        blocks = x.reshape(batch, blocksize, blocksize, -1, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(batch, -1, blocksize, blocksize, height, width).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(batch, -1, height * blocksize, width * blocksize)


@operator("SpaceToDepth", exact=True)
def space_to_depth(x: Array, *, blocksize: int) -> Array:
    batch, channels, height, width = x.shape
    blocks = x.reshape(batch, channels, height // blocksize, blocksize, width // blocksize, blocksize)
    return blocks.transpose(0, 3, 5, 1, 2, 4).reshape(batch, -1, height // blocksize, width // blocksize)


@operator("ReverseSequence", exact=True)
def reverse_sequence(x: Array, lengths: Array, *, batch_axis: int, time_axis: int) -> Array:
    rows = np.moveaxis(x, (batch_axis, time_axis), (0, 1)).copy()
    require(np.all((lengths >= 0) & (lengths <= rows.shape[1])), "lengths that fit")
    for row, length in zip(rows, lengths, strict=True):
        row[:length] = row[:length][::-1].copy()
    return np.moveaxis(rows, (0, 1), (batch_axis, time_axis))
