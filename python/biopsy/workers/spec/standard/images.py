"""Operators that sample images at given places, and those for boxes."""

import itertools
import math
from typing import Any

import numpy as np

from ..common import Array, Ints, require
from ..onnx_operators import operator
from ..windows import windows
from .layers import with_bias
from .resize import cubic


def reflected(place: Array, low: float, high: float) -> Array:
    span = high - low
    return np.asarray(high - np.abs((place - low) % (2 * span) - span)) if span else np.full_like(place, low)


def sampled(
    image: Array, places: list[Array], mode: str = "linear", outside: str = "zeros", margin: float = 0
) -> Array:
    """[channels, *image] at the places, which are given by axis. A reflection turns `margin` past the last pixel."""
    neighbours = []
    for place, size in zip(places, image.shape[1:], strict=True):

        def bounded(at: Array, size: int = size) -> Array:
            at = reflected(at, -margin, size - 1 + margin) if outside == "reflection" else at
            return np.asarray(np.clip(at, 0, size - 1))

        place = place if outside == "zeros" or mode == "cubic" else bounded(place)
        offsets = {"nearest": [0], "linear": [0, 1], "cubic": [-1, 0, 1, 2]}[mode]
        taps = []
        for at in ((np.rint(place) if mode == "nearest" else np.floor(place)) + offset for offset in offsets):
            distance = np.abs(at - place)
            weight = cubic(distance, -0.75) if mode == "cubic" else 1 - distance * (mode == "linear")
            taps.append((bounded(at).astype(int), weight * (outside != "zeros" or (at >= 0) & (at < size))))
        neighbours.append(taps)
    result = np.zeros((len(image), *places[0].shape))
    for corner in itertools.product(*neighbours):
        positions, weights = zip(*corner, strict=True)
        flat = np.ravel_multi_index(positions, image.shape[1:])
        result += image.reshape(len(image), -1)[:, flat] * math.prod(weights)
    return result


@operator("GridSample")
def grid_sample(
    x: Array, grid: Array, *, align_corners: int = 0, mode: str = "linear", padding_mode: str = "zeros"
) -> Array:
    require(x.dtype == float and np.isfinite(x).all() and np.isfinite(grid).all(), "finite floats")
    sizes = np.array(x.shape[2:])
    shares = (grid[..., ::-1] + 1) / 2
    places = shares * (sizes - 1) if align_corners else shares * sizes - 0.5
    how = mode.removeprefix("bi"), padding_mode, 0 if align_corners else 0.5
    return np.stack([sampled(image, list(np.moveaxis(at, -1, 0)), *how) for image, at in zip(x, places, strict=True)])


@operator("AffineGrid")
def affine_grid(theta: Array, size: Array, *, align_corners: int) -> Any:
    require(not align_corners or size[2:].min() > 1, "corners that differ")
    lines = [np.linspace(-1, 1, count) * (1 if align_corners else 1 - 1 / count) for count in size[2:]]
    points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(size[2:])], -1)
    return np.einsum("...k,njk->n...j", points, theta)


@operator("DeformConv")
def deform_conv(
    x: Array,
    w: Array,
    offset: Array,
    b: Any = None,
    mask: Any = None,
    *,
    group: int,
    offset_group: int,
    kernel_shape: Ints = (),
    **geometry: Any,
) -> Array:
    axes = windows(x.shape[2:], w.shape[2:], **geometry)
    counts = [axis.count for axis in axes]
    cells, taps = np.indices(counts), np.indices(w.shape[2:]).reshape(len(axes), -1, *[1] * len(axes))
    usual = np.stack(
        [cell * a.stride + tap * a.dilation - a.before for a, cell, tap in zip(axes, cells, taps, strict=True)]
    )
    moves = offset.reshape(len(x) * offset_group, -1, len(axes), *counts).swapaxes(1, 2)
    images = x.reshape(len(moves), -1, *x.shape[2:])
    columns = np.stack([sampled(image, list(usual + move)) for image, move in zip(images, moves, strict=True)])
    if mask is not None:
        columns = columns * mask.reshape(len(moves), 1, -1, *counts)
    result = w.reshape(group, len(w) // group, -1) @ columns.reshape(len(x), group, -1, math.prod(counts))
    return with_bias(result.reshape(len(x), -1, *counts), b)


@operator("RoiAlign")
def roi_align(
    x: Array,
    rois: Array,
    batch_indices: Array,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
) -> Array:
    is_half = coordinate_transformation_mode == "half_pixel"
    bins = np.array([output_height, output_width])
    result = np.zeros((len(rois), x.shape[1], *bins))
    for i, corners in enumerate(rois.reshape(-1, 2, 2)[..., ::-1] * spatial_scale - is_half / 2):
        extent = corners[1] - corners[0] if is_half else np.maximum(corners[1] - corners[0], 1)
        points = np.full(2, sampling_ratio) if sampling_ratio > 0 else np.ceil(extent / bins).astype(int)
        if points.min() <= 0:
            continue
        lines = [
            start + (np.arange(n) + 0.5) * length / n
            for start, length, n in zip(corners[0], extent, bins * points, strict=True)
        ]
        rows, columns = np.meshgrid(*lines, indexing="ij")
        is_near = (rows >= -1) & (rows <= x.shape[2]) & (columns >= -1) & (columns <= x.shape[3])
        values = sampled(x[batch_indices[i]], [rows, columns], outside="border") * is_near
        binned = values.reshape(-1, bins[0], points[0], bins[1], points[1])
        result[i] = binned.max((2, 4)) if mode == "max" else binned.mean((2, 4))
    return result


@operator("MaxRoiPool")
def max_roi_pool(x: Array, rois: Array, *, pooled_shape: Ints, spatial_scale: float) -> Array:
    """The standard says no more than the name; this is the pooling of Fast R-CNN, where an empty bin gives zero."""
    result = np.zeros((len(rois), x.shape[1], *pooled_shape))
    for i, roi in enumerate(rois):
        first, last = np.trunc(roi[1:] * spatial_scale + np.copysign(0.5, roi[1:])).astype(int).reshape(2, 2)[:, ::-1]
        extent = np.maximum(last - first + 1, 1)
        edges = [np.arange(n + 1) * np.float32(size / n) for n, size in zip(pooled_shape, extent, strict=True)]
        exact = [np.arange(n + 1) * size / n for n, size in zip(pooled_shape, extent, strict=True)]
        is_clear = all(
            np.array_equal(f(np.float32(a)), f(b))
            for a, b in zip(edges, exact, strict=True)
            for f in (np.floor, np.ceil)
        )
        require(is_clear, "bins that rounding leaves alone")
        for cell in np.ndindex(*pooled_shape):
            low = np.maximum(first + extent * cell // pooled_shape, 0)
            high = np.maximum(first - (-extent * np.add(cell, 1) // pooled_shape), 0)
            seen = x[int(roi[0]), :, low[0] : high[0], low[1] : high[1]]
            result[(i, slice(None), *cell)] = seen.max((1, 2)) if seen.size else 0
    return result


@operator("NonMaxSuppression")
def non_max_suppression(
    boxes: Array,
    scores: Array,
    most: Any = None,
    overlap: Any = None,
    least_score: Any = None,
    *,
    center_point_box: int,
) -> Array:
    first, second = boxes[..., :2], boxes[..., 2:]
    if center_point_box:
        first, second = first - second / 2, first + second / 2
    low, high = np.minimum(first, second), np.maximum(first, second)
    limit = 0 if overlap is None else overlap.item()
    require(not np.isnan(scores).any(), "scores that have an order")
    chosen: list[tuple[int, int, int]] = []
    for batch, kind in np.ndindex(*scores.shape[:2]):
        left = np.argsort(-scores[batch, kind], kind="stable")
        if least_score is not None:
            require(not np.any(scores[batch, kind] == least_score.item()), "scores off the threshold")
            left = left[scores[batch, kind, left] > least_score.item()]
        areas = np.prod(high[batch] - low[batch], -1)
        for _ in range(0 if most is None else min(most.item(), len(left))):
            if not len(left):
                break
            best, left = left[0], left[1:]
            chosen.append((batch, kind, best))
            sides = np.minimum(high[batch, left], high[batch, best]) - np.maximum(low[batch, left], low[batch, best])
            shared = np.prod(np.maximum(sides, 0), -1)
            left = left[~(shared / (areas[left] + areas[best] - shared) > limit)]
    return np.array(chosen, np.int64).reshape(-1, 3)
