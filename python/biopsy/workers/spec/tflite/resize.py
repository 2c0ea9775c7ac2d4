"""The two operators that resize an image."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from ..common import Array, along, require
from .operators import SAME_SCALE, Node, operator


def ratio(size: int, count: int, align_corners: bool, half_pixel_centers: bool) -> Fraction:
    """How far apart two results lie in the input."""
    require(not (align_corners and half_pixel_centers), "one alignment at a time")
    return Fraction(size - 1, count - 1) if align_corners and count > 1 else Fraction(size, count)


@operator("RESIZE_NEAREST_NEIGHBOR", SAME_SCALE)
def resize_nearest(x: Array, counts: Array, *, align_corners: bool = False, half_pixel_centers: bool = False) -> Array:
    for axis, count in zip((1, 2), counts.tolist(), strict=True):
        step = ratio(x.shape[axis], count, align_corners, half_pixel_centers)
        start, lift = Fraction(half_pixel_centers, 2), Fraction(align_corners, 2)
        places = [math.floor((i + start) * step + lift) for i in range(count)]
        in_floats = (np.arange(count, dtype=np.float32) + float(start)) * np.float32(step)
        require(
            np.array_equal(places, np.floor(in_floats.astype(float) + float(lift))), "places that rounding leaves alone"
        )
        x = np.take(x, places, axis, mode="clip")
    return x


@operator("RESIZE_BILINEAR", SAME_SCALE)
def resize_bilinear(
    x: Any, counts: Array, *, node: Node, align_corners: bool = False, half_pixel_centers: bool = False
) -> Any:
    require(x.dtype == float and np.isfinite(x).all(), "finite numbers, since a weight may be zero")
    for axis, count in zip((1, 2), counts.tolist(), strict=True):
        size = x.shape[axis]
        step, start = ratio(size, count, align_corners, half_pixel_centers), half_pixel_centers / 2
        # The signed kernels hold places with 10 fractional bits, and the others in float32.
        is_exact = 1024 % (step / (1 + half_pixel_centers)).denominator == 0
        require(is_exact or (node.outputs[0].dtype.kind != "i" and size <= 512), "places that kernels hold closely")
        places = np.clip((np.arange(count) + start) * float(step) - start, 0, size - 1)
        low, share = places.astype(int), along(places % 1, axis, x.ndim)
        x = np.take(x, low, axis) * (1 - share) + np.take(x, low + 1, axis, mode="clip") * share
    return x
