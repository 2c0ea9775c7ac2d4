"""What the operators of every format share."""

import functools
import inspect
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

Array = np.ndarray
Ints = Sequence[int]
Function = TypeVar("Function", bound=Callable[..., Any])


class NotSpecifiedError(Exception):
    """The specification leaves this result open, or forbids these operands, so the witness abstains."""


class ForbiddenError(NotSpecifiedError):
    """The shapes of the operands do not fit each other, or an index lies outside its tensor."""


def abstention(what: str, error: Exception) -> NotSpecifiedError:
    """NumPy rejects what a specification forbids in many ways. Only those are taken that are no slip of ours."""
    is_forbidden = re.search("could not be broadcast|cannot reshape|out of bounds|mismatch in its core", str(error))
    return (ForbiddenError if is_forbidden else NotSpecifiedError)(f"{what}: {error}")


def require(condition: object, what: str) -> None:
    if not condition:
        raise NotSpecifiedError(f"it is specified only for {what}")


@functools.cache
def is_float(dtype: np.dtype) -> bool:
    """Also for the types that NumPy lacks."""
    return "float" in dtype.name


def along(values: Array, axis: int, rank: int) -> Array:
    """A vector that broadcasts along one axis of a tensor."""
    return np.reshape(values, [-1 if i == axis % rank else 1 for i in range(rank)])


@functools.cache
def erf_table(steps: int, reach: int) -> tuple[Array, Array]:
    knots = np.arange(steps * reach + 2) / steps
    return np.array([math.erf(knot) for knot in knots]), 2 / math.sqrt(math.pi) * np.exp(-knots * knots) / steps


def erf(x: Array) -> Array:
    """NumPy has none. A cubic through a table of its values and slopes is right to 1e-13, and ten times as fast."""
    steps, reach = 512, 6
    values, slopes = erf_table(steps, reach)
    place = np.fmin(np.abs(x), reach) * steps
    left = place.astype(np.intp)
    t = place - left
    rise = values[left + 1] - values[left]
    bend = (slopes[left] - rise) * (1 - t) - (slopes[left + 1] - rise) * t
    return np.where(np.isnan(x), x, np.copysign(values[left] + t * (rise + (1 - t) * bend), x))


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def softplus(x: Array) -> Array:
    return np.asarray(np.logaddexp(0, x))


def gelu(x: Array, by_tanh: bool = False) -> Array:
    curve = np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)) if by_tanh else erf(x / math.sqrt(2))
    return np.asarray(x * (1 + curve) / 2)


def log_sum_exp(x: Array, axis: int | tuple[int, ...]) -> Array:
    peak = np.max(x, axis, keepdims=True, initial=-np.inf)
    peak = np.where(np.isfinite(peak), peak, 0)
    return np.asarray(peak + np.log(np.sum(np.exp(x - peak), axis, keepdims=True)))


def softmax(x: Array, axis: int = -1) -> Array:
    powers = np.exp(x - np.max(x, axis, keepdims=True, initial=-np.inf))
    return np.asarray(powers / np.sum(powers, axis, keepdims=True))


def standardized(x: Array, axes: Ints, epsilon: float, is_centered: bool = True) -> tuple[Array, Array, Array]:
    """The core of every normalisation: the result, the mean, and the reciprocal of the deviation."""
    mean = np.mean(x, tuple(axes), keepdims=True)
    centered = x - mean if is_centered else x
    factor = 1 / np.sqrt(np.mean(centered * centered, tuple(axes), keepdims=True) + epsilon)
    return centered * factor, mean, factor


def product(left: Array, right: Array) -> Array:
    """A matrix product. Integers go through the fast float64 code where that holds every sum exactly."""
    if left.dtype.kind in "iu" and left.size and right.size:
        wide = left.astype(float), right.astype(float)
        if np.abs(wide[0]).max() * np.abs(wide[1]).max() * left.shape[-1] < 2**53:
            return np.asarray(np.matmul(*wide)).astype(np.int64).astype(left.dtype)
    return np.asarray(np.matmul(left, right))


@functools.cache
def parameters_of(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset() if isinstance(function, np.ufunc) else frozenset(inspect.signature(function).parameters)
