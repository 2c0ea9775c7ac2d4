"""Operators that pick or place numbers by their index or their order."""

from typing import Any

import numpy as np

from ..common import Array, require
from ..onnx_operators import operator, operators

REDUCTIONS: dict[str, np.ufunc] = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}

operators(
    {
        "Compress": lambda x, condition, axis=None: np.compress(condition, x, axis),
        "Gather": lambda x, indices, axis: np.asarray(np.take(x, indices, axis), x.dtype),
    },
    exact=True,
)


def coordinates(indices: Array, axis: int) -> tuple[Array, ...]:
    """Each element's own position, but for that axis."""
    places: list[Array] = list(np.indices(indices.shape, sparse=True))
    places[axis] = indices
    return tuple(places)


@operator("GatherElements", exact=True)
def gather_elements(x: Array, indices: Array, *, axis: int) -> Array:
    return np.asarray(x[coordinates(indices, axis)])


@operator("GatherND", exact=True)
def gather_nd(x: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    batches = np.indices(indices.shape[:-1])[:batch_dims]
    return np.asarray(x[(*batches, *np.moveaxis(indices, -1, 0))], x.dtype)


def scattered(x: Array, places: tuple[Array, ...], updates: Array, reduction: str) -> Array:
    result = x.copy()
    if reduction == "none":
        result[places] = updates
        require(np.all((result[places] == updates) | (updates != updates)), "one update for each place")
    else:
        REDUCTIONS[reduction].at(result, places, updates)
    return result


@operator("ScatterElements Scatter")
def scatter_elements(x: Array, indices: Array, updates: Array, *, axis: int, reduction: str = "none") -> Array:
    return scattered(x, coordinates(indices, axis), updates, reduction)


@operator("ScatterND")
def scatter_nd(x: Array, indices: Array, updates: Array, *, reduction: str = "none") -> Array:
    return scattered(x, tuple(np.moveaxis(indices, -1, 0)), updates, reduction)


@operator("TensorScatter", exact=True)
def tensor_scatter(cache: Array, update: Array, starts: Array | None = None, *, axis: int, mode: str) -> Array:
    result, rows = np.moveaxis(cache, axis, 1).copy(), np.moveaxis(update, axis, 1)
    places = np.arange(rows.shape[1]) + (0 if starts is None else starts[:, None])
    require(np.all(places >= 0), "places in the cache")
    result[np.arange(len(cache))[:, None], places % result.shape[1] if mode == "circular" else places] = rows
    return np.moveaxis(result, 1, axis)


@operator("OneHot", exact=True)
def one_hot(indices: Array, depth: Array, values: Array, *, axis: int, opset: int) -> Array:
    count, whole = int(depth.item()), indices.astype(np.int64)[..., None]
    require(opset >= 11 or np.all(whole >= 0), "indices from 0")
    is_hot = (whole == np.arange(count)) | (whole == np.arange(count) - count)
    return np.moveaxis(values[is_hot.astype(int)], -1, axis)


@operator("NonZero")
def non_zero(x: Array) -> Array:
    require(x.ndim, "tensors with an axis")
    return np.array(np.nonzero(x), np.int64)


def require_order(x: Array) -> None:
    require(np.all(x == x), "numbers that have an order")


def position_of(find: Any) -> Any:
    def position(x: Array, *, axis: int, keepdims: int, select_last_index: int = 0) -> Any:
        require_order(x)
        if select_last_index:
            return x.shape[axis] - 1 - find(np.flip(x, axis), axis, keepdims=bool(keepdims))
        return find(x, axis, keepdims=bool(keepdims))

    return position


operators({"ArgMax": position_of(np.argmax), "ArgMin": position_of(np.argmin)})


@operator("TopK")
def top_k(x: Array, k: Any, *, axis: int, largest: int = 1, sorted: int = 1) -> tuple[Array, Array]:
    """Of equal numbers, the one with the lower index comes first."""
    count = np.asarray(k).item()
    require_order(x)
    require(sorted or count <= 1, "a sorted result")
    keys = (-x if x.dtype == float else ~x) if largest else x
    places = np.take(np.argsort(keys, axis, kind="stable"), np.arange(count), axis)
    return np.take_along_axis(x, places, axis), places


@operator("Unique")
def unique(x: Array, *, sorted: int, axis: int | None = None) -> tuple[Array, ...]:
    require_order(x)
    values, first, inverse, counts = np.unique(x, True, True, True, axis)
    order = np.arange(len(first)) if sorted else np.argsort(first)
    return np.take(values, order, axis or 0), first[order], np.argsort(order)[inverse.ravel()], counts[order]
