"""Operators that pick or place numbers by their index or their order."""

from typing import Any

import numpy as np

from ..common import Array, is_float, require
from .elementwise import without_overflow
from .operators import MOVED, SAME_SCALE, STORED, Node, operator, operators, quantized_alike

operators(
    {"ARG_MAX": lambda x, axis: np.argmax(x, axis.item()), "ARG_MIN": lambda x, axis: np.argmin(x, axis.item())},
    SAME_SCALE,
)
operators(
    {
        "BUCKETIZE": lambda x, *, boundaries: np.searchsorted(boundaries, x, "right"),
        "WHERE": lambda x: np.argwhere(x),
    }
)


def from_zero(indices: Array) -> Array:
    """NumPy would count the others from the end."""
    require(np.all(indices >= 0), "indices from 0")
    return indices


def coordinates(indices: Array) -> tuple[Array, ...]:
    return tuple(np.moveaxis(from_zero(indices), -1, 0))


@operator("GATHER", MOVED)
def gather(x: Array, indices: Array, *, axis: int = 0, batch_dims: int = 0) -> Any:
    axis, batch_dims = range(x.ndim)[axis], batch_dims + indices.ndim * (batch_dims < 0)
    if not batch_dims:
        return x[(slice(None),) * axis + (from_zero(indices),)]
    require(axis >= batch_dims, "an axis after those of the batch")
    rows = zip(x, indices, strict=True)
    return np.stack([gather(*row, axis=axis - 1, batch_dims=batch_dims - 1) for row in rows])


operator("GATHER_ND", MOVED)(lambda x, indices: x[coordinates(indices)])


@operator("EMBEDDING_LOOKUP", STORED)
def embedding_lookup(ids: Array, table: Array, *, node: Node) -> Any:
    """Only the rows that it picks are dequantised."""
    rows, declared = table[from_zero(ids)], node.inputs[1]
    if not declared.is_quantized or not is_float(node.outputs[0].dtype):
        quantized_alike(node, [])
        return rows
    require(table.dtype == np.int8 and not declared.zero_point.any(), "symmetric weights")
    return rows * np.broadcast_to(declared.scale, table.shape)[ids]


def accumulated(function: np.ufunc, start: Any, shape: Any, places: Any, updates: Array) -> Any:
    def accumulate(updates: Array) -> Array:
        result = np.full(shape, start, updates.dtype)
        function.at(result, places, updates)
        return result

    return without_overflow(accumulate)(updates)


operator("SCATTER_ND")(lambda indices, updates, shape: accumulated(np.add, 0, shape, coordinates(indices), updates))


@operator("SEGMENT_SUM")
def segment_sum(x: Array, ids: Array) -> Any:
    require(np.all(np.diff(ids) >= 0), "sorted segments")
    return accumulated(np.add, 0, (ids[-1] + 1, *x.shape[1:]), from_zero(ids), x)


@operator("UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM")
def reduce_segments(x: Array, ids: Array, count: Array, *, node: Node) -> Any:
    """What has a negative id is dropped."""
    limits = (np.finfo if x.dtype == float else np.iinfo)(node.outputs[0].dtype)
    ways = {
        "MAX": (np.maximum, limits.min),
        "MIN": (np.minimum, limits.max),
        "PROD": (np.multiply, 1),
        "SUM": (np.add, 0),
    }
    function, start = ways[node.op.rpartition("_")[2]]
    return accumulated(function, start, (count.item(), *x.shape[ids.ndim :]), ids[ids >= 0], x[ids >= 0])


@operator("SPARSE_TO_DENSE", MOVED)
def sparse_to_dense(indices: Array, shape: Array, values: Array, default: Array) -> Array:
    places = indices.reshape(-1, len(shape))
    require(len(np.unique(places, axis=0)) == len(places), "one number for each place")
    result = np.full(shape, default.item(), values.dtype)
    result[coordinates(places)] = values
    return result


@operator("ONE_HOT", MOVED)
def one_hot(indices: Array, depth: Array, on: Array, off: Array, *, axis: int) -> Array:
    is_hot = indices[..., None] == np.arange(depth.item())
    return np.moveaxis(np.where(is_hot, on.reshape(()), off.reshape(())), -1, axis)


@operator("TOPK_V2", SAME_SCALE)
def top_k(x: Array, k: Array) -> tuple[Array, Array]:
    """Of equal numbers, the one with the lower index comes first."""
    places = np.argsort(-x if x.dtype == float else ~x, kind="stable")[..., np.arange(k.item())]
    return np.take_along_axis(x, places, -1), places


@operator("UNIQUE", SAME_SCALE)
def unique(x: Array) -> tuple[Array, Array]:
    """In the order of their first appearance."""
    _, first, inverse = np.unique(x, return_index=True, return_inverse=True)
    return x[np.sort(first)], np.argsort(np.argsort(first))[inverse]
