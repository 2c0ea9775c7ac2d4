"""Sliding windows over the last axes of a tensor whose channels come first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .common import Array, Ints, require


@dataclass(frozen=True)
class Window:
    """Along one axis."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int  # The padding.
    after: int
    count: int  # Of its places.

    @property
    def reach(self) -> int:
        """From the start of the padding to the end of the last place, which may lie past the padding."""
        return (self.count - 1) * self.stride + (self.kernel - 1) * self.dilation + 1

    def tap(self, offset: int) -> slice:
        start = offset * self.dilation
        return slice(start, start + (self.count - 1) * self.stride + 1, self.stride)


def windows(
    sizes: Ints,
    kernel_shape: Ints,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    pads: Ints = (),
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> list[Window]:
    rank = len(sizes)
    require(auto_pad == "NOTSET" or not any(pads), "one kind of padding at a time")
    result = []
    for axis, (size, kernel) in enumerate(zip(sizes, kernel_shape, strict=True)):
        stride, dilation = (strides or [1] * rank)[axis], (dilations or [1] * rank)[axis]
        span = (kernel - 1) * dilation + 1
        before, after = (pads[axis], pads[axis + rank]) if pads else (0, 0)
        if auto_pad.startswith("SAME"):
            total = max((-(-size // stride) - 1) * stride + span - size, 0)
            before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
            after = total - before
        room = size + before + after - span
        count = room // stride + 1
        if ceil_mode and room % stride:
            require(auto_pad == "NOTSET", "ceil_mode with explicit padding")  # Its formulas differ between opsets.
            count += count * stride < size + before  # No window starts in the padding.
        require(count > 0 and min(before, after) >= 0, "windows that fit")
        result.append(Window(size, kernel, stride, dilation, before, after, count))
    return result


def on_last_axes(parts: Iterable[int | slice]) -> Any:
    return (..., *parts)


def taps(x: Array, axes: list[Window], fill: Any) -> Iterator[tuple[tuple[int, ...], Array]]:
    """For each position in the kernel, what it sees in every place of the window."""
    widths = [(axis.before, max(axis.reach - axis.before - axis.size, 0)) for axis in axes]
    padded = np.pad(x, [(0, 0)] * (x.ndim - len(axes)) + widths, constant_values=fill)
    for position in np.ndindex(*(axis.kernel for axis in axes)):
        yield position, padded[on_last_axes(map(Window.tap, axes, position))]


def window_sums(x: Array, axes: list[Window]) -> Array:
    return np.asarray(sum(seen for _, seen in taps(x, axes, 0)))


def window_means(x: Array, axes: list[Window], counts_padding: bool = False) -> Array:
    """What lies past the padding never counts."""
    counts = np.ones(())
    for axis in axes:
        places = np.arange(axis.count)[:, None] * axis.stride + np.arange(axis.kernel) * axis.dilation - axis.before
        low, high = (-axis.before, axis.size + axis.after) if counts_padding else (0, axis.size)
        counts = np.multiply.outer(counts, np.sum((places >= low) & (places < high), 1))
    require(counts.all(), "windows that hold a number")
    return np.asarray(window_sums(x, axes) / counts)


def window_maxima(x: Array, axes: list[Window]) -> tuple[Array, Array]:
    """Each maximum, and the first place of it in a flattened channel."""
    require(not np.isnan(x).any(), "numbers that have an order")
    places = np.arange(np.prod(x.shape[-len(axes) :])).reshape(x.shape[-len(axes) :])
    best, where = np.array(-np.inf), np.array(-1)
    for (_, seen), (_, place) in zip(taps(x, axes, 0), taps(places, axes, -1), strict=True):
        is_better = (place >= 0) & ((seen > best) | (where < 0))
        best, where = np.where(is_better, seen, best), np.where(is_better, place, where)
    require((where >= 0).all(), "windows that hold a number")
    return best.astype(x.dtype), where


def convolve(x: Array, kernel: Array, axes: list[Window], groups: int = 1) -> Array:
    """`kernel` is [results, channels of a group, ...]. Integers are exact in float64 as well."""
    batch, counts = len(x), [axis.count for axis in axes]
    require(x.shape[1] == kernel.shape[1] * groups, "a kernel that has the input's channels")
    grouped = kernel.reshape(groups, -1, *kernel.shape[1:]).astype(float)
    combine = np.multiply if kernel.shape[1] == 1 else np.matmul
    result = np.zeros((batch, groups, grouped.shape[1], np.prod(counts)))
    for position, seen in taps(x.astype(float), axes, 0):
        weights = np.ascontiguousarray(grouped[on_last_axes(position)])
        result += combine(weights, seen.reshape(batch, groups, kernel.shape[1], result.shape[-1]))
    return result.reshape(batch, len(kernel), *counts)


def spread(x: Array, kernel: Array, axes: list[Window], groups: int = 1) -> Array:
    """The transpose of `convolve`: `axes` are windows over the result, and x has a number for each place."""
    grouped = kernel.reshape(groups, -1, *kernel.shape[1:]).astype(float)
    flat = x.reshape(len(x), groups, grouped.shape[1], np.prod(x.shape[2:])).astype(float)
    channels = groups * kernel.shape[1]
    lead = [max(-axis.before, 0) for axis in axes]  # Negative padding adds zeros.
    result = np.zeros((len(x), channels, *(max(axis.reach, axis.before + axis.size) for axis in axes)))
    for position in np.ndindex(*kernel.shape[2:]):
        weights = np.ascontiguousarray(grouped[on_last_axes(position)].swapaxes(1, 2))
        result[on_last_axes(map(Window.tap, axes, position))] += (weights @ flat).reshape(
            len(x), channels, *x.shape[2:]
        )
    result = np.pad(result, [(0, 0), (0, 0), *((width, 0) for width in lead)])
    return np.asarray(
        result[on_last_axes(slice(max(axis.before, 0), max(axis.before, 0) + axis.size) for axis in axes)]
    )
