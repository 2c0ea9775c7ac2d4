"""From the raw scores of a model to its results.

The specification says little here. Where it is silent, the rule is what skl2onnx and onnxmltools need to reproduce
the model that they convert.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..common import Array, require, sigmoid, softmax
from ..onnx_operators import OPEN

Floats = Sequence[float]

# The share of its terms by which a long sum in float32 may be off.
ROUNDING = 1e-4


def rows_of(x: Array) -> Array:
    require(x.ndim in (1, 2), "one example or a batch of them")
    return np.atleast_2d(x)


def as_tensor(items: Sequence[Any]) -> Array:
    """For an attribute that lists strings or integers."""
    return np.array(items, object if len(items) and isinstance(items[0], str) else np.int64)


def transformed(scores: Array, post_transform: str) -> Array:
    require(post_transform != "PROBIT", "transforms other than PROBIT, which even the standard only approximates")
    if post_transform == "NONE":
        return scores
    if post_transform == "LOGISTIC":
        return sigmoid(scores)
    require(post_transform in ("SOFTMAX", "SOFTMAX_ZERO") and scores.shape[1] > 1, "a softmax of several scores")
    if post_transform == "SOFTMAX_ZERO":
        is_zero = scores == 0
        require(np.all(is_zero | (np.abs(scores) > 1e-6)) and not is_zero.all(1).any(), "scores clear of zero")
        scores = np.where(is_zero, -np.inf, scores)
    return softmax(scores)


def classified(scores: Array, magnitudes: Array, labels: Sequence[Any], post_transform: str) -> tuple[Any, Array]:
    """The labels and the final scores. `magnitudes` are the sums of the absolute terms of the scores.

    The labels are open if rounding could change one, or if it matters whether they are chosen before the transform.
    """
    require(scores.shape[1] == len(labels) > 1, "a score for each of several classes")
    final = transformed(scores, post_transform).astype(np.float32)
    top = np.argmax(scores, 1)[:, None]
    slack = ROUNDING * magnitudes
    is_behind = scores + slack < np.take_along_axis(scores - slack, top, 1)
    is_behind &= final < np.take_along_axis(final, top, 1)
    is_clear = np.all(is_behind.sum(1) == len(labels) - 1)
    return as_tensor(labels)[top[:, 0]] if is_clear else OPEN, final
