"""Decision trees that grow at random, as the attributes of ONNX's operators."""

import numpy as np
from onnx import helper, numpy_helper

FEATURES = 40


def grow(data, splits):
    """The first child of each split, by the split's number. The second follows it."""
    children = {}
    for first in range(1, 2 * splits, 2):
        children[int(data.rng.choice([node for node in range(first) if node not in children]))] = first
    return children


def older_form(data, op, classes=3, trees=4, splits=48, modes=("BRANCH_LEQ", "BRANCH_GT")):
    """A TreeEnsembleRegressor or TreeEnsembleClassifier from `x`. The trees share `splits` unevenly."""
    rows = []
    for tree, count in enumerate(data.lengths(trees, splits)):
        children = grow(data, count)
        for node in range(2 * count + 1):
            test = (data.id(3, FEATURES), str(data.rng.choice(modes)), data.number(-1, 1))
            child = children.get(node)
            rows.append((tree, node, *test, child, child + 1) if child else (tree, node, 0, "LEAF", 0.0, 0, 0))
    names = ["treeids", "nodeids", "featureids", "modes", "values", "truenodeids", "falsenodeids"]
    attributes = {f"nodes_{name}": column for name, column in zip(names, zip(*rows, strict=True), strict=True)}
    attributes["nodes_missing_value_tracks_true"] = data.rng.integers(0, 2, len(rows)).tolist()
    votes = [(*row[:2], vote, data.number(0, 1)) for row in rows if row[3] == "LEAF" for vote in range(classes)]
    prefix, outputs = ("class", ["label", "y"]) if op == "TreeEnsembleClassifier" else ("target", ["y"])
    for name, column in zip(["treeids", "nodeids", "ids", "weights"], zip(*votes, strict=True), strict=True):
        attributes[f"{prefix}_{name}"] = column
    attributes |= {"classlabels_int64s": data.ids(classes).tolist()} if prefix == "class" else {"n_targets": classes}
    return helper.make_node(op, ["x"], outputs, domain="ai.onnx.ml", **attributes)


def newer_form(data, classes=3, trees=4, splits=48):
    """A TreeEnsemble from `x`, in which some splits ask for a member of a set."""
    lists = {name: [] for name in ["truenodeids", "falsenodeids", "trueleafs", "falseleafs"]}
    roots, leaves = [], 0
    for count in data.lengths(trees, splits):
        children = grow(data, count)
        roots.append(len(lists["trueleafs"]))
        places = {node: roots[-1] + place for place, node in enumerate(sorted(children))}
        for node in sorted(children):
            for side, child in ("true", children[node]), ("false", children[node] + 1):
                lists[f"{side}leafs"].append(int(child not in places))
                lists[f"{side}nodeids"].append(places.get(child, leaves))
                leaves += child not in places
    modes = data.rng.choice([0, 3, 6], splits).astype(np.uint8)
    members = [x for _ in range((modes == 6).sum()) for x in (*data.ids(data.rng.integers(2, 6), 3, 30), np.nan)]
    return helper.make_node(
        "TreeEnsemble",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=classes,
        tree_roots=roots,
        nodes_featureids=data.rng.integers(0, FEATURES, splits).tolist(),
        nodes_modes=numpy_helper.from_array(modes),
        nodes_splits=numpy_helper.from_array(data.floats(splits)),
        membership_values=numpy_helper.from_array(np.float32(members)),
        leaf_targetids=data.rng.integers(0, classes, leaves).tolist(),
        leaf_weights=numpy_helper.from_array(data.floats(leaves)),
        **{f"nodes_{name}": column for name, column in lists.items()},
    )


def model_of(node, classes=3):
    x = helper.make_tensor_value_info("x", 1, [64, FEATURES])
    y = helper.make_tensor_value_info("y", 1, [64, classes])
    opsets = [
        helper.make_opsetid("", 21),
        helper.make_opsetid("ai.onnx.ml", 5 if node.op_type == "TreeEnsemble" else 3),
    ]
    return helper.make_model(helper.make_graph([node], "g", [x], [y]), ir_version=10, opset_imports=opsets)


FORMS = {
    "TreeEnsembleRegressor": lambda data: older_form(data, "TreeEnsembleRegressor"),
    "TreeEnsembleClassifier": lambda data: older_form(data, "TreeEnsembleClassifier"),
    "TreeEnsemble": newer_form,
}
