"""Releases of onnxruntime that give the right numbers, and take far more time or memory for them than they need."""

import numpy as np
from onnx import TensorProto

from bugs.case import NEWER, Case, Cost
from bugs.onnx_hosts import WIDTH, Host, encoder, resnet
from bugs.uncommon import ML, TOKENS, needs_domain, rows

FLOAT = TensorProto.FLOAT


def plus_row_means(g: Host, x: str, table: str) -> str:
    return g.Add(x, g.ReduceMean(g.Reshape(table, g.ints([*TOKENS, -1])), axes=[-1], keepdims=0))


def fold_memory(g: Host, x: str) -> str:
    """A table of 128 MB is folded while loading, in a branch that does not run.

    https://github.com/microsoft/onnxruntime/issues/28203
    """
    length = g.Shape(x, start=1, end=2)

    def long_context() -> list[tuple[str, int]]:
        positions = g.Unsqueeze(g.Range(g.stored(0), g.stored(2**19), g.stored(1)), g.ints([1]))
        table = g.Sin(g.Mul(positions, g.learned(WIDTH)))
        return [(g.Add(x, g.Slice(table, g.ints([0]), length)), FLOAT)]

    is_long = g.Greater(length, g.ints([4096]))
    return g.If(is_long, then_branch=g.region(long_context), else_branch=g.region(lambda: [(g.Tanh(x), FLOAT)]))


def gemm_half_slow(g: Host, x: str) -> str:
    """A float16 Gemm gets a slow kernel of its own.

    https://github.com/microsoft/onnxruntime/issues/32255
    """
    kernel = g.stored(g.rng.normal(0, 0.12, (4096, WIDTH)), np.float16)
    product = g.Gemm(g.Cast(rows(g, x), to=TensorProto.FLOAT16), kernel, transB=1)
    return plus_row_means(g, x, g.Cast(product, to=FLOAT))


def nested_if_hang(g: Host, x: str) -> str:
    """Each of 15 levels of branches doubles the time to load.

    https://github.com/microsoft/onnxruntime/pull/29617
    """
    peak = g.ReduceMax(x, keepdims=0)

    def from_level(level: int) -> str:
        if level == 15:
            return g.Neg(x)
        here = g.region(lambda: [(g.Mul(x, g.learned(WIDTH, mean=1)), FLOAT)])
        deeper = g.region(lambda: [(from_level(level + 1), FLOAT)])
        return g.If(g.Less(peak, g.stored(level / 2)), then_branch=here, else_branch=deeper)

    return from_level(0)


def forest_copy_load(g: Host, x: str) -> str:
    """Loading copies an index of the whole forest for each test in a chain. Each tree here is one chain of twenty.

    https://github.com/microsoft/onnxruntime/pull/27854
    """
    needs_domain(g, ML, 3)
    count, tests = 12000, 20
    tree, node = np.divmod(np.arange(count * (tests + 2)), tests + 2)
    splits = node < tests
    columns = {
        "nodes_featureids": 0 * node,
        "nodes_values": splits * (node + 1.0),
        "nodes_truenodeids": splits * (tests + 1),
        "nodes_falsenodeids": splits * (node + 1),
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_modes": np.where(splits, "BRANCH_EQ", "LEAF"),
        "target_treeids": tree[~splits],
        "target_nodeids": node[~splits],
        "target_ids": np.zeros(2 * count, int),
        "target_weights": g.rng.uniform(0.5, 1.5, 2 * count) / count,
    }
    categories = g.Ceil(g.Mul(g.Sigmoid(rows(g, x)), g.stored(28)))
    attributes = {name: column.tolist() for name, column in columns.items()}
    return g.Mul(x, g.TreeEnsembleRegressor(categories, domain=ML, n_targets=1, **attributes))


def lrn_slow(g: Host, x: str) -> str:
    """LRN is slower from release 1.21.0 on.

    https://github.com/microsoft/onnxruntime/issues/26293
    """
    large = g.Resize(x, "", g.stored([1, 1, 8, 8]))
    return g.Add(x, g.MaxPool(g.LRN(large, size=3), kernel_shape=[1, 1], strides=[8, 8]))


def selu_slow(g: Host, x: str) -> str:
    """Selu is slower on positive numbers from release 1.21.0 on.

    https://github.com/microsoft/onnxruntime/issues/26962
    """
    table = g.Abs(g.Sub(g.Reshape(x, g.ints([-1, 1])), g.learned(256)))
    for _ in range(16):
        table = g.Selu(table)
    return plus_row_means(g, x, table)


CASES = {
    "fold_memory": Case(
        encoder(fold_memory, 2, "attn/out"), 2, "If Mul", optimizers="ConstantFolding", cost=Cost("memory", 3)
    ),
    "gemm_half_slow": Case(encoder(gemm_half_slow, 7, "attn/out"), 1, "Gemm", "1.29.0", cost=Cost("slow", 3, "1.28.0")),
    "nested_if_hang": Case(encoder(nested_if_hang, 4, "mlp/fc2"), 14, "If If", cost=Cost("slow_load", 5, NEWER)),
    "forest_copy_load": Case(
        encoder(forest_copy_load, 1, "mlp/fc2"), 1, "TreeEnsembleRegressor", cost=Cost("slow_load", 3, NEWER)
    ),
    "lrn_slow": Case(resnet(lrn_slow, "/layer1.3/Relu_1"), 1, "LRN", cost=Cost("slow", 2, "1.20.1")),
    "selu_slow": Case(encoder(selu_slow, 5, "attn/v"), 1, "Selu", cost=Cost("slow", 2, "1.20.1")),
}
