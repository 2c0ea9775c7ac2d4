"""Resize and its forerunner."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from ..common import Array, Ints, along, require
from ..onnx_operators import operator

HALF = Fraction(1, 2)
NEAREST = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda place: math.ceil(place - HALF),
    "round_prefer_ceil": lambda place: math.floor(place + HALF),
}


def sources(mode: str, size: int, count: int, scale: Fraction, box: list[Fraction]) -> list[Fraction]:
    """Where each result lies in the input. In fractions, since a tie has to be one."""
    # By the text, the corners are those of the unrounded size; the examples disagree.
    has_corners = mode in ("align_corners", "tf_crop_and_resize")
    require(not has_corners or abs(scale * size - count) < 1e-5, "corners at a whole size")
    if has_corners and count == 1:
        return [(box[0] + box[1]) * (size - 1) / 2 if mode == "tf_crop_and_resize" else Fraction(0)]
    step, first = 1 / scale, HALF / scale - HALF
    match mode:
        case "half_pixel_symmetric":
            first += (size - count / scale) / 2
        case "pytorch_half_pixel" if count == 1:
            first = Fraction(0)
        case "asymmetric":
            first = Fraction(0)
        case "tf_half_pixel_for_nn":
            first += HALF
        case "align_corners":
            step, first = Fraction(size - 1, count - 1), Fraction(0)
        case "tf_crop_and_resize":
            step, first = (box[1] - box[0]) * (size - 1) / (count - 1), box[0] * (size - 1)
        case _:
            require(mode in ("half_pixel", "pytorch_half_pixel"), "the known transformations")
    return [first + i * step for i in range(count)]


def cubic(distance: Array, a: float) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.select([distance <= 1, distance < 2], [near, far])


def interpolated(x: Array, axis: int, places: Array, cubic_a: float | None, stretch: float, excludes: bool) -> Array:
    """Linear without `cubic_a`. To filter, the kernel is stretched. What lies outside is the edge, or is excluded."""
    reach = math.ceil((1 if cubic_a is None else 2) * stretch)
    taps = np.floor(places).astype(int) + np.arange(1 - reach, reach + 1)[:, None]
    distances = np.abs(taps - places) / stretch
    weights = np.maximum(1 - distances, 0) if cubic_a is None else cubic(distances, cubic_a)
    inside = np.clip(taps, 0, x.shape[axis] - 1)
    weights = weights * (inside == taps) if excludes else weights
    weights = weights / weights.sum(0)
    return np.asarray(
        sum(np.take(x, at, axis) * along(share, axis, x.ndim) for at, share in zip(inside, weights, strict=True))
    )


def scales_and_counts(sizes: Ints, scales: Any, wanted: Any, policy: str) -> tuple[list[Fraction], list[int]]:
    if wanted is None:
        factors = [Fraction(float(scale)) for scale in scales]
        counts = [math.floor(factor * size) for factor, size in zip(factors, sizes, strict=True)]
        require(
            counts == np.floor(np.multiply(scales, sizes, dtype=np.float32)).tolist(),
            "sizes that rounding leaves alone",
        )
        return factors, counts
    factors = [Fraction(int(count), size) for count, size in zip(wanted, sizes, strict=True)]
    if policy != "stretch":
        factors = [min(factors) if policy == "not_larger" else max(factors)] * len(factors)
    return factors, [math.floor(factor * size + HALF) for factor, size in zip(factors, sizes, strict=True)]


def resize(
    x: Array,
    roi: Any = None,
    scales: Any = None,
    sizes: Any = None,
    *,
    mode: str,
    coordinate_transformation_mode: str = "asymmetric",
    nearest_mode: str = "floor",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    antialias: int = 0,
    axes: Ints = (),
    keep_aspect_ratio_policy: str = "stretch",
) -> Array:
    require(mode == "nearest" or x.dtype == float, "integers that need no rounding")
    require(mode == "nearest" or np.isfinite(x).all(), "finite numbers, since a weight may be zero")
    chosen = list(axes or range(x.ndim))
    wanted = sizes if sizes is not None and sizes.size else None
    factors, counts = scales_and_counts([x.shape[axis] for axis in chosen], scales, wanted, keep_aspect_ratio_policy)
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    is_outside = np.array(False)
    for i, (axis, scale, count) in enumerate(zip(chosen, factors, counts, strict=True)):
        size = x.shape[axis]
        box = [Fraction(float(roi[i])), Fraction(float(roi[i + len(chosen)]))] if crops else []
        if scale == 1 and box in ([], [0, 1]):
            continue
        places = sources(coordinate_transformation_mode, size, count, scale, box)
        # A float scale or box only comes near what was meant, so a place that it all but ties may go either way.
        slack = 0 if wanted is not None and not crops else Fraction(max(size, count), 2**21)
        is_nearly_tied = any(0 < abs(place - Fraction(round(2 * place), 2)) < slack for place in places)
        require(not is_nearly_tied or (mode != "nearest" and not crops), "places that rounding leaves alone")
        if mode == "nearest":
            x = np.take(x, np.array([NEAREST[nearest_mode](place) for place in places], int), axis, mode="clip")
        else:
            stretch = max(float(1 / scale), 1) if antialias else 1
            cubic_a = {"linear": None, "cubic": cubic_coeff_a}[mode]
            x = interpolated(x, axis, np.array(places, float), cubic_a, stretch, bool(exclude_outside))
        if crops:
            is_outside = is_outside | along(np.array([not 0 <= place <= size - 1 for place in places]), axis, x.ndim)
    return np.where(is_outside, np.array(extrapolation_value).astype(x.dtype), x)


@operator("Upsample")
def upsample(x: Array, scales: Any, *, mode: str) -> Array:
    require(mode != "nearest" or np.min(scales) >= 1, "enlarging, before there was a nearest_mode")
    return resize(x, None, scales, mode=mode.removeprefix("bi"))


@operator("Resize")
def resize_in_any_opset(x: Array, *operands: Any, opset: int, **attributes: Any) -> Array:
    return (upsample if opset == 10 else resize)(x, *operands, **attributes)
