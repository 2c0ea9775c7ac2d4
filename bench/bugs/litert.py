"""Bugs of LiteRT and its XNNPACK delegate."""

import numpy as np

from bugs.case import Case
from bugs.lite_hosts import LITE_SHAPE, WIDTH, LiteHost, gated_mlp


def lite_rank7_dense(g: LiteHost, x: int) -> int:
    """XNNPACK claims a dense layer of rank 7 and then cannot prepare it.

    https://github.com/google/XNNPACK/issues/11036
    """
    return g.reshape(g.dense(g.reshape(x, (1, 2, 2, 2, 2, 4, WIDTH))), LITE_SHAPE)


def lite_transpose_square(g: LiteHost, x: int) -> int:
    """XNNPACK miscomputes a batched product whose two operands are the same transposed tensor.

    https://github.com/onnxsim/onnxsim/issues/1436
    """
    planes = g.op("TRANSPOSE", g.op("TANH", x), g.stored([0, 3, 1, 2], np.int32), shape=(1, WIDTH, 8, 8))
    squared = g.op("BATCH_MATMUL", planes, planes, options="BatchMatMulOptions")
    return g.op("TRANSPOSE", squared, g.stored([0, 2, 3, 1], np.int32), shape=LITE_SHAPE)


def lite_divide_by_zero(g: LiteHost, x: int) -> int:
    """The builtin division clamps infinity to the largest float, and XNNPACK does not.

    https://github.com/tensorflow/tensorflow/issues/45312
    """
    ratio = g.op("DIV", x, g.op("RELU", g.dense(x)), options="DivOptions")
    return g.op("TANH", g.op("MUL", ratio, g.stored([1e-38]), options="MulOptions"))


CASES = {
    "lite_rank7_dense": Case(gated_mlp(lite_rank7_dense, 17), 1, "FULLY_CONNECTED"),
    "lite_transpose_square": Case(gated_mlp(lite_transpose_square, 9), 2, "TRANSPOSE BATCH_MATMUL"),
    "lite_divide_by_zero": Case(gated_mlp(lite_divide_by_zero, 4), 1, "DIV"),
}
