"""Linear models."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..common import Array, Ints, require
from ..onnx_operators import ML, operator
from .scores import Floats, classified, rows_of, transformed


def affine(x: Array, coefficients: Floats, intercepts: Floats, count: int) -> tuple[Array, Array]:
    """The scores and their magnitudes."""
    require(len(intercepts) in (0, count), "an intercept for each class or target")
    rows, weights, bias = rows_of(x), np.reshape(coefficients, (count, -1)).T, np.array(intercepts or 0.0)
    return rows @ weights + bias, np.abs(rows) @ np.abs(weights) + np.abs(bias)


@operator("LinearRegressor", ML)
def linear_regressor(
    x: Array, *, coefficients: Floats, targets: int, post_transform: str, intercepts: Floats = ()
) -> Array:
    return transformed(affine(x, coefficients, intercepts, targets)[0], post_transform).astype(np.float32)


@operator("LinearClassifier", ML)
def linear_classifier(
    x: Array,
    *,
    coefficients: Floats,
    post_transform: str,
    multi_class: int,  # It only records how the model was trained.
    intercepts: Floats = (),
    classlabels_ints: Ints = (),
    classlabels_strings: Sequence[str] = (),
) -> tuple[Any, Array]:
    labels = classlabels_strings or classlabels_ints
    require(len(coefficients) == len(labels) * x.shape[-1], "a row of coefficients for each class")
    return classified(*affine(x, coefficients, intercepts, len(labels)), labels, post_transform)
