"""Support vector machines. Their attributes are the fields of a LIBSVM model, but for the sign of `rho`."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ..common import Array, Ints, require, sigmoid
from ..onnx_operators import ML, OPEN, operator
from .scores import ROUNDING, Floats, as_tensor, rows_of, transformed


def kernel(x: Array, support_vectors: Floats, count: int, kernel_type: str, kernel_params: Floats = ()) -> Array:
    """A row for each example, and a column for each support vector."""
    rows, vectors = rows_of(x).astype(float), np.reshape(support_vectors, (count, x.shape[-1]))
    if kernel_type == "LINEAR":
        return np.asarray(rows @ vectors.T)
    gamma, coef0, degree = kernel_params
    if kernel_type == "RBF":
        return np.exp(-gamma * np.stack([np.sum((rows - vector) ** 2, 1) for vector in vectors], 1))
    inner = gamma * (rows @ vectors.T) + coef0
    return np.asarray({"POLY": inner**degree, "SIGMOID": np.tanh(inner)}[kernel_type])


def decided(kernels: Array, weights: Array, rho: Floats) -> tuple[Array, bool]:
    """The decision values, and whether rounding leaves all their signs alone."""
    require(len(rho) == weights.shape[1], "one rho for each decision")
    values = kernels @ weights + rho
    # These terms have both signs, so their errors mostly cancel.
    slack = ROUNDING / 10 * (np.abs(kernels) @ np.abs(weights) + np.abs(rho))
    return values, bool(np.all(np.abs(values) > slack))


@operator("SVMRegressor", ML)
def svm_regressor(
    x: Array,
    *,
    coefficients: Floats,
    rho: Floats,
    n_supports: int,
    one_class: int,
    post_transform: str,
    support_vectors: Floats = (),
    **kernel_settings: Any,
) -> Array:
    require(n_supports or kernel_settings["kernel_type"] == "LINEAR", "a kernel with support vectors")
    kernels = kernel(x, support_vectors, n_supports, **kernel_settings) if n_supports else rows_of(x)
    values, is_clear = decided(kernels, np.reshape(coefficients, (-1, 1)), rho)
    require(not one_class or (is_clear and post_transform == "NONE"), "examples clear of the boundary")
    return (np.sign(values) if one_class else transformed(values, post_transform)).astype(np.float32)


def coupled(wins: Array) -> Any:
    """The probabilities of the classes, where wins[n, i, j] is that of i against j: method 2 of Wu, Lin and Weng.

    LIBSVM ends the descent while the third digit still moves, so its steps and its test belong to the result.
    """
    count = wins.shape[1]
    form = np.eye(count) * np.sum(wins * wins, 1)[:, None] - wins * wins.swapaxes(1, 2)
    p = np.full(wins.shape[:2], 1 / count)

    def gradient() -> Array:
        slopes = np.einsum("nij,nj->ni", form, p)
        return np.asarray(slopes - np.sum(p * slopes, 1, keepdims=True))

    for _ in range(100):
        excess = np.abs(gradient()).max(1) - 0.005 / count
        if not np.all(np.abs(excess) > 3e-7):  # Rounding decides whether there is another round.
            break
        if np.all(excess < 0):
            return p
        for i in range(count):
            p[:, i] -= (excess > 0) * gradient()[:, i] / form[:, i, i]
            p /= p.sum(1, keepdims=True)
    return OPEN


@operator("SVMClassifier", ML)
def svm_classifier(
    x: Array,
    *,
    coefficients: Floats,
    rho: Floats,
    post_transform: str,
    support_vectors: Floats = (),
    vectors_per_class: Ints = (),
    prob_a: Floats = (),
    prob_b: Floats = (),
    classlabels_ints: Ints = (),
    classlabels_strings: Sequence[str] = (),
    **kernel_settings: Any,
) -> tuple[Any, Any]:
    """Each pair of classes has a decision value, and votes for its first class if that is positive."""
    labels = as_tensor(classlabels_strings or classlabels_ints)
    count = len(labels)
    require(len(vectors_per_class) == count > 1, "support vectors of several classes")
    first, second = np.transpose(list(combinations(range(count), 2)))
    owner = np.repeat(np.arange(count), vectors_per_class)[:, None]
    # A vector has a coefficient against each class but its own.
    against = np.reshape(coefficients, (count - 1, len(owner))).T
    weights = (owner == first) * against[:, second - 1] + (owner == second) * against[:, first]
    values, is_clear = decided(kernel(x, support_vectors, len(owner), **kernel_settings), weights, rho)
    votes = np.eye(count)[np.where(values > 0, first, second)].sum(1)
    # As in LIBSVM, the first of equals wins. As in scikit-learn, the probabilities have no say.
    chosen = labels[votes.argmax(1)] if is_clear else OPEN
    scores: Any = values
    if prob_a:
        wins = np.zeros((len(values), count, count))
        wins[:, first, second] = np.clip(sigmoid(-(values * prob_a + prob_b)), 1e-7, 1 - 1e-7)
        wins[:, second, first] = 1 - wins[:, first, second]
        scores = coupled(wins)
    elif count == 2:
        # The winner gets the lower score. skl2onnx counts on that, and negates them when asked for raw scores.
        scores = np.hstack([-values, values]) if post_transform == "NONE" else OPEN
    return chosen, OPEN if scores is OPEN else transformed(scores, post_transform).astype(np.float32)
