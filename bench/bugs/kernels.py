"""Bugs in onnxruntime's kernels, which are wrong at every level of optimisation."""

import numpy as np

from bugs import processor
from bugs.case import OLDER, Case
from bugs.onnx_hosts import FLOAT, INT32, INT64, WIDTH, Host, encoder, resnet


def layernorm_offset(g: Host, x: str) -> str:
    """The variance is taken in one pass, so a large mean makes it negative and the result NaN.

    https://github.com/microsoft/onnxruntime/issues/28463
    """
    return g.LayerNormalization(g.Add(x, g.learned(WIDTH, mean=21000)), g.learned(WIDTH, mean=1), g.learned(WIDTH))


def logsumexp_masked(g: Host, x: str) -> str:
    """Over a whole tensor of minus infinity the result is NaN, not minus infinity. onnx's reference errs too.

    https://github.com/microsoft/onnxruntime/issues/28461
    """
    kept = g.Where(g.Greater(x, g.stored(9)), x, g.stored(-np.inf))
    return g.Mul(x, g.Sigmoid(g.Max(g.ReduceLogSumExp(kept), g.stored(-4))))


def where_negative_zero(g: Host, x: str) -> str:
    """Where turns a chosen -0 into +0, which a later reciprocal makes visible.

    https://github.com/microsoft/onnxruntime/issues/32191
    """
    level = g.Where(g.Less(g.Abs(x), g.stored(2)), g.Round(x), x)
    return g.Add(x, g.Tanh(g.Reciprocal(level)))


def clip_int64(g: Host, x: str) -> str:
    """The vector code for int64 compares the low halves as signed, so numbers from 2^31 to 2^32 are clipped wrongly.

    https://github.com/microsoft/onnxruntime/pull/25280
    """
    fixed = g.Clip(g.Cast(g.Mul(x, g.stored(2**30)), to=INT64), g.ints(0), g.ints(2**30))
    return g.Div(g.Cast(fixed, to=FLOAT), g.stored(2**30))


def reducemax_nan(g: Host, x: str) -> str:
    """ReduceMax passes a NaN on or drops it, according to where it stands.

    https://github.com/microsoft/onnxruntime/issues/10514
    """
    peak = g.ReduceMax(g.Log(g.Add(x, g.stored(2.5))), axes=[-1])
    return g.Mul(x, g.Where(g.IsNaN(peak), g.stored(0), peak))


def resize_tie(g: Host, x: str) -> str:
    """From 20 to 6 pixels one coordinate is a tie, and round_prefer_ceil rounds it down.

    https://github.com/microsoft/onnxruntime/issues/28291
    """
    small = g.Resize(x, "", "", g.ints([1, 32, 6, 6]), mode="nearest", nearest_mode="round_prefer_ceil")
    return g.Mul(x, g.Sigmoid(g.GlobalAveragePool(small)))


def scatter_race(g: Host, x: str) -> str:
    """ScatterND adds from several threads without a lock, so updates to one row get lost. Flaky.

    https://github.com/microsoft/onnxruntime/issues/23396
    """
    points = g.Tile(g.Reshape(g.Transpose(x, perm=[0, 2, 3, 1]), g.ints([-1, 16])), g.ints([8, 4]))
    cells = g.ScatterND(g.stored(np.zeros((16, 64))), g.ArgMax(points, axis=1), points, reduction="add")
    return g.Add(x, g.Reshape(g.Div(g.ReduceMax(cells, axes=[1]), g.stored(8192)), g.ints([1, 16, 1, 1])))


def long_sum(g: Host, x: str) -> str:
    """A float32 sum of millions of similar numbers is accumulated naively, and is far off.

    https://github.com/microsoft/onnxruntime/issues/28450
    """
    column = g.Reshape(g.Softplus(g.Mul(x, g.stored(0.0001))), g.ints([-1, 1]))
    pairs = g.Mul(column, g.Transpose(column))
    return g.Mul(x, g.Div(g.ReduceSum(pairs, keepdims=0), g.stored(2**23)))


def empty_matvec(g: Host, x: str) -> str:
    """A matrix without rows times a vector is refused; here no token passes a threshold.

    https://github.com/microsoft/onnxruntime/issues/11895
    """
    rows = g.Reshape(x, g.ints([-1, WIDTH]))
    chosen = g.Compress(rows, g.Greater(g.ReduceMax(rows, axes=[1], keepdims=0), g.stored(9)), axis=0)
    return g.Add(x, g.ReduceSum(g.MatMul(chosen, g.learned(WIDTH))))


def divide_by_zero(g: Host, x: str) -> str:
    """An integer division by zero kills the process.

    https://github.com/microsoft/onnxruntime/issues/27686
    """
    count = g.ReduceSum(g.Cast(g.Greater(x, g.stored(2.0)), to=INT32), g.ints([-1]))
    return g.Div(g.Cast(g.Div(g.Cast(g.Mul(x, g.stored(100)), to=INT32), count), to=FLOAT), g.stored(100))


def modulo_overflow(g: Host, x: str) -> str:
    """The least int32 modulo -1 kills the process.

    https://github.com/microsoft/onnxruntime/pull/32369
    """
    hashed = g.Cast(g.Clip(g.Mul(x, g.stored(2**30)), g.stored(-(2**31)), g.stored(2**30)), to=INT32)
    buckets = g.Cast(g.Sub(g.Mul(g.Floor(g.Mul(g.Sin(x), g.stored(2))), g.stored(2)), g.stored(-3)), to=INT32)
    return g.Add(x, g.Cast(g.Mod(hashed, buckets), to=FLOAT))


CASES = {
    "layernorm_offset": Case(encoder(layernorm_offset, 7, "attn/out"), 1, "LayerNormalization", fixed=True),
    "logsumexp_masked": Case(encoder(logsumexp_masked, 1, "attn/k"), 1, "ReduceLogSumExp", fixed=True),
    "where_negative_zero": Case(encoder(where_negative_zero, 5, "mlp/fc1"), 2, "Where"),
    "clip_int64": Case(encoder(clip_int64, 9, "mlp/fc1"), 1, "Clip", fixed=True, shows=processor.clips_int64_wrongly),
    "reducemax_nan": Case(encoder(reducemax_nan, 0, "attn/v"), 1, "ReduceMax"),
    "resize_tie": Case(resnet(resize_tie, "/layer2.3/Relu_1"), 1, "Resize", fixed=True),
    "scatter_race": Case(resnet(scatter_race, "/stem/Relu"), 1, "ScatterND", shows=processor.threads_change_outputs),
    "long_sum": Case(encoder(long_sum, 6, "mlp/fc2"), 1, "ReduceSum"),
    "empty_matvec": Case(encoder(empty_matvec, 4, "mlp/fc2"), 1, "MatMul", fixed=True),
    "divide_by_zero": Case(encoder(divide_by_zero, 7, "attn/v"), 1, "Div", OLDER),
    "modulo_overflow": Case(encoder(modulo_overflow, 2, "mlp/fc1"), 1, "Mod"),
}
