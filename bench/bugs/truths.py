"""What the specification gives for a repro of one node, in plain loops that share nothing with biopsy's witness.

Each function takes the node's operands and attributes, and covers just the settings of its cases.
"""

import itertools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Array = np.ndarray
Truth = Callable[..., dict[int, Array]]  # By the number of the result.


def logistic(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def two_classes(x: Array, **forest: Any) -> dict[int, Array]:
    places = {key: i for i, key in enumerate(zip(forest["nodes_treeids"], forest["nodes_nodeids"], strict=True))}
    leaves = zip(forest["class_treeids"], forest["class_nodeids"], strict=True)
    weights = dict(zip(leaves, forest["class_weights"], strict=True))

    def vote(row: Array, tree: int, node: int = 0) -> float:
        if (tree, node) in weights:
            return float(weights[tree, node])
        i = places[tree, node]
        side = "true" if row[forest["nodes_featureids"][i]] <= forest["nodes_values"][i] else "false"
        return vote(row, tree, forest[f"nodes_{side}nodeids"][i])

    second = np.array([sum(vote(row, tree) for tree in set(forest["nodes_treeids"])) for row in x])
    return {1: np.stack([1 - second, second], 1)}


def logistic_forest(x: Array, **forest: Any) -> dict[int, Array]:
    def vote(row: Array, i: int) -> float:
        side = "true" if row[forest["nodes_featureids"][i]] <= forest["nodes_splits"][i] else "false"
        child = forest[f"nodes_{side}nodeids"][i]
        return float(forest["leaf_weights"][child]) if forest[f"nodes_{side}leafs"][i] else vote(row, child)

    return {0: logistic(np.array([[sum(vote(row, root) for root in forest["tree_roots"])] for row in x]))}


def attention(q: Array, k: Array, v: Array, mask: Array | None = None, is_causal: int = 0) -> dict[int, Array]:
    y = np.zeros((*q.shape[:3], v.shape[3]))
    allowed = np.broadcast_to(True if mask is None else mask, (*q.shape[:3], k.shape[2]))
    for batch, head, query in np.ndindex(q.shape[:3]):
        seen = [
            key for key in range(k.shape[2]) if allowed[batch, head, query, key] and (key <= query or not is_causal)
        ]
        scores = [math.exp(q[batch, head, query] @ k[batch, head, key] / math.sqrt(q.shape[3])) for key in seen]
        for key, score in zip(seen, scores, strict=True):
            y[batch, head, query] += score / sum(scores) * v[batch, head, key]
    return {0: y}


def lstm(
    x: Array, w: Array, r: Array, b: Array | None = None, *, hidden_size: int, clip: float = np.inf, layout: int = 0
) -> dict[int, Array]:
    steps = x.swapaxes(0, 1) if layout else x
    hidden = cell = np.zeros((steps.shape[1], hidden_size))
    bias = 0 if b is None else b.reshape(2, -1).sum(0)
    states = []
    for step in steps:
        enter, leave, forget, fresh = np.split(np.clip(step @ w[0].T + hidden @ r[0].T + bias, -clip, clip), 4, 1)
        cell = logistic(forget) * cell + logistic(enter) * np.tanh(fresh)
        hidden = logistic(leave) * np.tanh(np.clip(cell, -clip, clip))
        states.append(hidden)
    return {0: np.stack(states, 1)[:, :, None] if layout else np.stack(states)[:, None]}


def nbits_product(a: Array, codes: Array, scales: Array, **sizes: int) -> dict[int, Array]:
    weights = np.zeros((sizes["K"], sizes["N"]))
    for row, column in np.ndindex(weights.shape):
        block, place = divmod(row, sizes["block_size"])
        code = int(codes[column, block, place // 2]) >> 4 * (place % 2) & 15
        weights[row, column] = (code - 8) * scales.reshape(sizes["N"], -1)[column, block]
    return {0: a @ weights}


def roi_maxima(x: Array, boxes: Array, images: Array, **settings: Any) -> dict[int, Array]:
    def at(image: Array, point: Array) -> Array:
        sizes = image.shape[1:]
        if any(not -1 <= place <= size for place, size in zip(point, sizes, strict=True)):
            return np.zeros(len(image))
        down, across = (
            np.maximum(0, 1 - np.abs(np.arange(size) - np.clip(place, 0, size - 1)))
            for place, size in zip(point, sizes, strict=True)
        )
        return np.asarray(down @ image @ across)

    bins, ratio = (settings["output_height"], settings["output_width"]), settings["sampling_ratio"]
    offsets = list(itertools.product((np.arange(ratio) + 0.5) / ratio, repeat=2))
    y = np.zeros((len(boxes), x.shape[1], *bins))
    for box, row, column in np.ndindex(len(boxes), *bins):
        start, end = boxes[box, [1, 0]] - 0.5, boxes[box, [3, 2]] - 0.5
        points = start + (np.array([row, column]) + offsets) * (end - start) / bins
        y[box, :, row, column] = np.max([at(x[images[box]], point) for point in points], 0)
    return {0: y}


def has_specified_values(folder: Path, truth: Truth) -> bool:
    """Whether a repro's expected.npz holds what `truth` gives for its only node."""
    graph = onnx.load(folder / "model.onnx").graph
    if len(graph.node) != 1:
        return False
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    values |= np.load(folder / "inputs.npz")
    operands = [
        values[name].astype(float) if values[name].dtype.kind == "f" else values[name] for name in graph.node[0].input
    ]
    attributes = {
        one.name: numpy_helper.to_array(one.t) if one.HasField("t") else helper.get_attribute_value(one)
        for one in graph.node[0].attribute
    }
    expected = np.load(folder / "expected.npz")
    return all(
        np.allclose(expected[graph.node[0].output[number]], result, rtol=1e-5, atol=1e-6)
        for number, result in truth(*operands, **attributes).items()
    )
