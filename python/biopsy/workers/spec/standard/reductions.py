"""Operators that combine many numbers: along axes, or in products of matrices."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..common import Array, log_sum_exp, product, require, softmax
from ..onnx_operators import operator, operators

Axes = tuple[int, ...]


def total(x: Array, axes: Axes) -> Any:
    """Nothing says that a sum of integers wraps around, and some runtimes saturate it."""
    if x.dtype != float:
        require(np.all(np.abs(np.sum(x, axes, float)) < np.iinfo(x.dtype).max), "sums that fit")
    return np.sum(x, axes, x.dtype, keepdims=True)


def multiplied(x: Array, axes: Axes) -> Any:
    if x.dtype != float:
        require(np.all(np.abs(np.prod(x, axes, float)) < np.iinfo(x.dtype).max), "products that fit")
    return np.prod(x, axes, x.dtype, keepdims=True)


def squares(x: Array, axes: Axes) -> Any:
    return total(multiplied(np.stack([x, x]), (0,))[0], axes)


def mean(x: Array, axes: Axes) -> Any:
    count = int(np.prod([x.shape[axis] for axis in axes]))
    require(count, "at least one number")
    sums = total(x, axes)
    return sums / count if x.dtype == float else np.sign(sums) * (np.abs(sums) // count)


def limits_of(dtype: np.dtype) -> tuple[Any, Any]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (False, True) if dtype.kind == "b" else (-np.inf, np.inf)


def reduction(combine: Callable[[Array, Axes], Any]) -> Callable[..., Array]:
    def reduce(x: Array, axes: Any = (), *, keepdims: int, noop_with_empty_axes: int = 0) -> Array:
        chosen = tuple(np.ravel(axes).tolist()) or (() if noop_with_empty_axes else tuple(range(x.ndim)))
        result = np.asarray(combine(x, chosen)).astype(x.dtype)
        return result if keepdims else np.squeeze(result, chosen)

    return reduce


operators(
    {
        "ReduceL1": reduction(lambda x, axes: total(np.abs(x), axes)),
        "ReduceL2": reduction(lambda x, axes: np.sqrt(squares(x, axes))),
        "ReduceLogSum": reduction(lambda x, axes: np.log(total(x, axes))),
        "ReduceLogSumExp": reduction(lambda x, axes: log_sum_exp(x.astype(float), axes)),
        "ReduceMax": reduction(lambda x, axes: np.max(x, axes, keepdims=True, initial=limits_of(x.dtype)[0])),
        "ReduceMean": reduction(mean),
        "ReduceMin": reduction(lambda x, axes: np.min(x, axes, keepdims=True, initial=limits_of(x.dtype)[1])),
        "ReduceProd": reduction(multiplied),
        "ReduceSum": reduction(total),
        "ReduceSumSquare": reduction(squares),
    }
)


def running(combine: np.ufunc) -> Callable[..., Array]:
    def accumulate(x: Array, axis: Array, *, exclusive: int, reverse: int) -> Array:
        rows = np.moveaxis(x, axis.item(), 0)[:: -1 if reverse else 1]
        if exclusive:
            rows = np.concatenate([np.full_like(rows[:1], combine.identity), rows[:-1]])
        return np.moveaxis(combine.accumulate(rows, dtype=x.dtype)[:: -1 if reverse else 1], 0, axis.item())

    return accumulate


def over_rows(function: Callable[[Array, int], Any]) -> Callable[..., Any]:
    def apply(x: Array, *, axis: int, opset: int) -> Any:
        """Up to opset 12, that axis and all later ones count as one."""
        if opset >= 13:
            return function(x, axis)
        return function(x.reshape(*x.shape[:axis], int(np.prod(x.shape[axis:]))), -1).reshape(x.shape)

    return apply


def hardmax(x: Array, axis: int) -> Array:
    require(not np.isnan(x).any(), "numbers that have an order")
    result = np.zeros_like(x)
    np.put_along_axis(result, np.argmax(x, axis, keepdims=True), 1, axis)
    return result


operators(
    {
        "CumProd": running(np.multiply),
        "CumSum": running(np.add),
        "Det": lambda x: np.linalg.det(x),
        "Einsum": lambda *operands, equation: np.einsum(equation.replace(" ", ""), *operands, optimize=True),
        "Hardmax": over_rows(hardmax),
        "LogSoftmax": over_rows(lambda x, axis: x - log_sum_exp(x, axis)),
        "MatMul": product,
        "Softmax": over_rows(softmax),
    }
)


@operator("Gemm")
def gemm(
    a: Array, b: Array, c: Any = None, *, alpha: float = 1, beta: float = 1, transA: int = 0, transB: int = 0
) -> Any:
    require(a.dtype == float or alpha == beta == 1, "integers without factors")
    result = product(a.T if transA else a, b.T if transB else b) * np.array(alpha, a.dtype)
    return result if c is None or beta == 0 else result + c * np.array(beta, a.dtype)


@operator("NegativeLogLikelihoodLoss")
def likelihood_loss(x: Array, target: Array, weight: Any = None, *, reduction: str, ignore_index: Any = None) -> Any:
    counts = target != ignore_index
    classes = np.where(counts, target, 0)
    weights = counts * (1.0 if weight is None else weight[classes])
    losses = np.where(counts, -np.take_along_axis(x, classes[:, None], 1)[:, 0] * weights, 0)
    return {"none": losses, "sum": losses.sum(), "mean": losses.sum() / weights.sum()}[reduction]


@operator("SoftmaxCrossEntropyLoss")
def cross_entropy_loss(x: Array, *operands: Array, **attributes: Any) -> tuple[Array, Array]:
    logarithms = x - log_sum_exp(x, 1)
    return likelihood_loss(logarithms, *operands, **attributes), logarithms
