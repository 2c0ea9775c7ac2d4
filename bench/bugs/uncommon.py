"""Bugs in the kernels of uncommon operators, where onnx's evaluator is wrong too or has nothing.

Each has a `truth`: the operator's first wrong result in plain loops, apart from biopsy's own witness.
"""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from bugs import truths
from bugs.case import Case
from bugs.onnx_hosts import WIDTH, Host, encoder, resnet
from bugs.other_runtimes import on

ML, MICROSOFT = "ai.onnx.ml", "com.microsoft"
TOKENS = (1, WIDTH, WIDTH)  # The shape of the encoder's activations.


def needs_domain(g: Host, domain: str, version: int) -> None:
    g.model.opset_import.append(helper.make_opsetid(domain, version))


def rows(g: Host, x: str, width: int = WIDTH) -> str:
    return g.Reshape(x, g.ints([-1, width]))


def heads(g: Host, x: str) -> str:
    """Four heads of a new projection of the encoder's activation."""
    return g.Transpose(g.Reshape(g.MatMul(x, g.learned(WIDTH, WIDTH)), g.ints([1, WIDTH, 4, 16])), perm=[0, 2, 1, 3])


def attended(g: Host, x: str, query: str, *mask: str, **attributes: Any) -> str:
    """Adds the standard's Attention over x to x. The encoder's own operators still mean the same in opset 23."""
    g.model.opset_import[0].version = 23
    g.model.ir_version = 11
    mixed = g.Attention(query, heads(g, x), heads(g, x), *mask, **attributes)
    return g.Add(x, g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), g.ints([1, -1, WIDTH])))


def tensor(values: Any, dtype: type = np.float32) -> TensorProto:
    return numpy_helper.from_array(np.array(values, dtype))


def forest_binary(g: Host, x: str) -> str:
    """A forest of two classes, with one positive weight in each leaf, scores the first -p instead of 1 - p.

    https://github.com/microsoft/onnxruntime/issues/28557
    """
    needs_domain(g, ML, 3)
    tree, node = np.divmod(np.arange(8 * 15), 15)
    splits = node < 7
    columns = {
        "nodes_featureids": splits * g.rng.integers(0, WIDTH, node.size),
        "nodes_values": splits * g.rng.normal(0, 0.5, node.size),
        "nodes_truenodeids": splits * (2 * node + 1),
        "nodes_falsenodeids": splits * (2 * node + 2),
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_modes": np.where(splits, "BRANCH_LEQ", "LEAF"),
        "class_treeids": tree[~splits],
        "class_nodeids": node[~splits],
        "class_ids": np.zeros(8 * 8, int),
        "class_weights": g.rng.uniform(0, 1 / 8, 8 * 8),
    }
    trees = {name: column.tolist() for name, column in columns.items()}
    label = g.TreeEnsembleClassifier(rows(g, x), domain=ML, classlabels_int64s=[0, 1], post_transform="NONE", **trees)
    g.model.graph.node[-1].output.append(f"{label}_scores")
    return g.Add(x, g.MatMul(f"{label}_scores", g.learned(2, WIDTH)))


def tree_logistic(g: Host, x: str) -> str:
    """With one target, TreeEnsemble leaves out its logistic function.

    https://github.com/microsoft/onnxruntime/issues/26596
    """
    needs_domain(g, ML, 5)
    stumps = range(12)
    gate = g.TreeEnsemble(
        rows(g, x),
        domain=ML,
        n_targets=1,
        post_transform=2,
        tree_roots=list(stumps),
        nodes_modes=tensor([0] * 12, np.uint8),
        nodes_featureids=g.rng.integers(0, WIDTH, 12).tolist(),
        nodes_splits=tensor(g.rng.normal(0, 0.5, 12)),
        nodes_truenodeids=[2 * stump for stump in stumps],
        nodes_falsenodeids=[2 * stump + 1 for stump in stumps],
        nodes_trueleafs=[1] * 12,
        nodes_falseleafs=[1] * 12,
        leaf_targetids=[0] * 24,
        leaf_weights=tensor(g.rng.normal(0, 0.5, 24)),
    )
    return g.Mul(x, gate)


def attention_causal(g: Host, x: str) -> str:
    """A lone causal query sees every key, not just the first.

    https://github.com/microsoft/onnxruntime/issues/29020
    """
    return attended(g, x, g.ReduceMean(heads(g, x), g.ints([2])), is_causal=1)


def attention_empty_row(g: Host, x: str) -> str:
    """A query that may see no key gets the mean value, not zero.

    https://github.com/microsoft/onnxruntime/pull/28958
    """
    return attended(g, x, heads(g, x), g.stored(np.tri(WIDTH, k=-1), bool))


def lstm_clip(g: Host, x: str) -> str:
    """The gates are clipped, but not the cell before its tanh.

    https://github.com/microsoft/onnxruntime/issues/27224
    """
    weights = g.learned(1, 4 * WIDTH, WIDTH), g.learned(1, 4 * WIDTH, WIDTH), g.learned(1, 8 * WIDTH, mean=0.4)
    states = g.LSTM(g.Transpose(x, perm=[1, 0, 2]), *weights, hidden_size=WIDTH, clip=0.9)
    return g.Add(x, g.Reshape(states, g.ints(TOKENS)))


def nbits_block(g: Host, x: str) -> str:
    """Blocks of 512 weights are never unpacked, so the product is zero or garbage.

    https://github.com/microsoft/onnxruntime/issues/28551
    """
    needs_domain(g, MICROSOFT, 1)
    codes, steps = g.stored(g.rng.integers(0, 256, (512, 1, 256)), np.uint8), g.stored(g.rng.uniform(0.005, 0.01, 512))
    mixed = g.MatMulNBits(rows(g, x, 512), codes, steps, domain=MICROSOFT, K=512, N=512, bits=4, block_size=512)
    return g.Add(x, g.Reshape(mixed, g.ints(TOKENS)))


def roialign_max(g: Host, x: str) -> str:
    """The maximum is over weighted corners, not over interpolated points.

    https://github.com/microsoft/onnxruntime/issues/6146
    """
    corners = g.rng.uniform(0.5, 3, (4, 2))
    boxes = g.stored(np.hstack([corners, corners + g.rng.uniform(3, 6, (4, 2))]))
    crops = g.RoiAlign(x, boxes, g.ints([0] * 4), mode="max", output_height=3, output_width=3, sampling_ratio=2)
    return g.Mul(x, g.Sigmoid(g.ReduceMean(crops, axes=[0, 2, 3])))


def ov_lstm_layout(g: Host, x: str) -> str:
    """OpenVINO takes the batch for time despite layout=1.

    https://github.com/openvinotoolkit/openvino/issues/37820
    """
    weights = g.learned(1, 4 * WIDTH, WIDTH), g.learned(1, 4 * WIDTH, WIDTH)
    states = g.LSTM(g.Reshape(x, g.ints([8, 8, WIDTH])), *weights, hidden_size=WIDTH, layout=1)
    return g.Add(x, g.Reshape(states, g.ints(TOKENS)))


CASES = {
    "forest_binary": Case(
        encoder(forest_binary, 3, "mlp/fc2"), 1, "TreeEnsembleClassifier", fixed=True, truth=truths.two_classes
    ),
    "tree_logistic": Case(encoder(tree_logistic, 6, "attn/v"), 1, "TreeEnsemble", truth=truths.logistic_forest),
    "attention_causal": Case(
        encoder(attention_causal, 5, "attn/out"), 1, "Attention", fixed=True, truth=truths.attention
    ),
    "attention_empty_row": Case(
        encoder(attention_empty_row, 7, "mlp/fc2"), 1, "Attention", fixed=True, truth=truths.attention
    ),
    "lstm_clip": Case(encoder(lstm_clip, 4, "mlp/fc2"), 1, "LSTM", truth=truths.lstm),
    "nbits_block": Case(encoder(nbits_block, 8, "attn/out"), 1, "MatMulNBits", fixed=True, truth=truths.nbits_product),
    "roialign_max": Case(resnet(roialign_max, "/layer3.5/Relu_1"), 1, "RoiAlign", truth=truths.roi_maxima),
    "ov_lstm_layout": on(
        "openvino", encoder(ov_lstm_layout, 6, "mlp/fc2"), 1, "LSTM", "openvino-2026.4.1", truth=truths.lstm
    ),
}
