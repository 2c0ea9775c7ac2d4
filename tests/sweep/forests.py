"""The tree ensembles of `ai.onnx.ml`."""

from itertools import product

import numpy as np
from onnx.numpy_helper import from_array

from sweep.settings import RNG, always_wrong, families, floats, grid, node, real, whole

ML = "ai.onnx.ml"
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]

NAN_IS_UNEQUAL = "with BRANCH_NEQ, a NaN takes the true branch whatever nodes_missing_value_tracks_true says"
LONE_SCORE = "with one target, it leaves out the logistic function"
OWN_TYPE = "the scores are not float32"


def examples(rows=12, dtype=np.float32, missing=0):
    """Small whole numbers, so that many are equal to a threshold."""
    x = whole(rows, 4, low=-2, high=3, dtype=dtype)
    return np.where(RNG.random(x.shape) < missing, np.nan, x).astype(dtype) if missing else x


def trees(votes, targets, count=5, modes=MODES[:1], low=-1, high=1, has_doubles=False):
    """Full trees of seven nodes, in which each leaf votes for each of the targets."""
    tree, place = np.divmod(np.arange(count * 7), 7)
    splits = place < 3
    table = {
        "nodes_treeids": tree,
        "nodes_nodeids": place,
        "nodes_modes": np.where(splits, RNG.choice(modes, tree.size), "LEAF"),
        "nodes_featureids": splits * whole(tree.size, low=0, high=4),
        "nodes_values": splits * whole(tree.size, low=-1, high=2, dtype=float),
        "nodes_truenodeids": splits * (2 * place + 1),
        "nodes_falsenodeids": splits * (2 * place + 2),
        f"{votes}_treeids": np.repeat(tree[~splits], len(targets)),
        f"{votes}_nodeids": np.repeat(place[~splits], len(targets)),
        f"{votes}_ids": np.tile(targets, count * 4),
        f"{votes}_weights": real(count * 4 * len(targets), low=low, high=high, dtype=float),
    }
    doubles = ["nodes_values", f"{votes}_weights"] if has_doubles else []
    tensors = {f"{name}_as_tensor": from_array(table.pop(name)) for name in doubles}
    return {name: column.tolist() for name, column in table.items()} | tensors


def regressor(x, forest, n_targets=1, opset=3, **attributes):
    return node("TreeEnsembleRegressor", x, domain=ML, opset=opset, n_targets=n_targets, **attributes, **forest)


def classifier(x, forest, labels, **attributes):
    attributes["classlabels_strings" if isinstance(labels[0], str) else "classlabels_int64s"] = labels
    return node("TreeEnsembleClassifier", x, domain=ML, opset=3, results=2, **attributes, **forest)


def regressors():
    for modes in [*([mode] for mode in MODES), MODES]:
        yield regressor(examples(), trees("target", [0], modes=modes), opset=1, nodes_hitrates=[1.0] * 35)
        tracks = whole(35, low=0, high=2).tolist()
        setting = regressor(
            examples(missing=0.3), trees("target", [0], modes=modes), nodes_missing_value_tracks_true=tracks
        )
        yield always_wrong(setting, NAN_IS_UNEQUAL, "BRANCH_NEQ" in modes)
    yield regressor(examples(missing=0.3), trees("target", [0]))
    for aggregate, width, has_base in product(["SUM", "AVERAGE", "MIN", "MAX"], [1, 3], [False, True]):
        base = real(width).tolist() if has_base else None
        yield regressor(
            examples(), trees("target", range(width)), width, aggregate_function=aggregate, base_values=base
        )
    for transform, width in product(TRANSFORMS[1:], [1, 3]):
        setting = regressor(examples(), trees("target", range(width)), width, post_transform=transform)
        setting = always_wrong(setting, LONE_SCORE, (transform, width) == ("LOGISTIC", 1))
        yield setting.open(transform == "PROBIT" or (width == 1 and "SOFTMAX" in transform))
    yield regressor(examples(), trees("target", [0, 2]), 3, post_transform="SOFTMAX_ZERO")
    yield regressor(examples(), trees("target", [0, 2]), 3, aggregate_function="MAX").open()
    yield always_wrong(
        regressor(examples(), trees("target", [0, 0])), "with one target, a leaf has only its first vote"
    )
    yield regressor(examples(), trees("target", [0, 1, 1]), 2)
    for rows, count in [(1, 90), (140, 3), (60, 90)]:
        yield regressor(examples(rows), trees("target", [0], count))
    yield regressor(examples(dtype=np.float64), trees("target", [0])).wrong_in("evaluator", OWN_TYPE)
    above = examples(dtype=float) + 1e-12
    yield regressor(above, trees("target", [0], has_doubles=True), base_values_as_tensor=from_array(np.array([0.5])))
    yield regressor(above, trees("target", [0])).open()


def classifiers():
    for transform, labels in product(TRANSFORMS, [[4, 2, 7], ["b", "a", "c"]]):
        base = real(3).tolist() if labels[0] == 4 else None
        setting = classifier(examples(), trees("class", range(3)), labels, post_transform=transform, base_values=base)
        yield setting.open(transform == "PROBIT")
    for dtype in [np.float64, np.int64, np.int32]:
        yield classifier(examples(dtype=dtype), trees("class", range(3), has_doubles=dtype is np.float64), [0, 1, 2])
    yield classifier(examples(), trees("class", range(3), low=0.2, high=0.2), [0, 1, 2])  # Only the labels are open.


def two_classes():
    by_sign = "with votes for both classes, it goes by the sign of the second score, and integer labels are 0 and 1"
    for labels in [[0, 1], [5, 3], ["no", "yes"]]:
        setting = classifier(examples(), trees("class", [0], low=0, high=0.2), labels)
        yield setting.wrong_in("onnxruntime", "it takes a probability for a margin: -p for 1 - p, and the second label")
        yield always_wrong(classifier(examples(), trees("class", [0, 1]), labels), by_sign)
    for settings in grid(post_transform=["NONE", "LOGISTIC"], base_values=[None, [0.3]]):
        setting = classifier(examples(), trees("class", [0]), [0, 1], **settings)
        yield setting.wrong_in("evaluator", "it takes a margin for a probability", settings["post_transform"] == "NONE")
    setting = classifier(examples(), trees("class", [0], low=0), [0, 1], post_transform="LOGISTIC", base_values=[-2.5])
    yield setting.wrong_in("newest", "without a negative weight, the second label needs a margin above 0.5")
    yield always_wrong(classifier(examples(), trees("class", [0, 1], low=0, high=0.2), [0, 1]), by_sign)
    setting = classifier(examples(), trees("class", [0, 1]), [0, 1], post_transform="LOGISTIC", base_values=[-0.4, 0.4])
    yield always_wrong(setting, "with two base values, it adds that of the second class to the votes for the first")
    yield classifier(examples(), trees("class", [0], low=0.5), [0, 1]).open()
    yield classifier(examples(), trees("class", [0]), [0, 1], base_values=[0.1, 0.2]).open()
    yield classifier(examples(), trees("class", [1]), [0, 1]).open()


def ensemble(x, modes=(0,), n_targets=1, count=6, **attributes):
    """Trees of three nodes and four leaves. Each tree votes for one target."""
    tree, place = np.divmod(np.arange(count * 3), 3)
    chosen = RNG.choice(modes, tree.size).astype(np.uint8)
    if 6 in chosen:
        sets = [[*RNG.choice(5, RNG.integers(1, 4), replace=False) - 2, np.nan] for mode in chosen if mode == 6]
        attributes["membership_values"] = from_array(np.concatenate(sets).astype(x.dtype))
    if_true = np.where(place == 0, 3 * tree + 1, 4 * tree + 2 * place - 2)
    table = {
        "tree_roots": np.arange(count) * 3,
        "nodes_featureids": whole(tree.size, low=0, high=4),
        "nodes_truenodeids": if_true,
        "nodes_falsenodeids": if_true + 1,
        "nodes_trueleafs": np.sign(place),
        "nodes_falseleafs": np.sign(place),
        "leaf_targetids": np.repeat(np.arange(count) % n_targets, 4),
    }
    tensors = {
        "nodes_modes": chosen,
        "nodes_splits": whole(tree.size, low=-1, high=2, dtype=x.dtype),
        "leaf_weights": real(count * 4, dtype=x.dtype),
    }
    attributes |= {name: column.tolist() for name, column in table.items()}
    attributes |= {name: from_array(column) for name, column in tensors.items()}
    setting = node("TreeEnsemble", x, domain=ML, opset=5, n_targets=n_targets, **attributes)
    return setting.wrong_in("evaluator", "it hands out the sets in the order of its own walk", 6 in chosen)


def ensembles():
    for modes in [*([mode] for mode in range(7)), [0, 4, 6]]:
        yield ensemble(examples(), modes)
        tracks = whole(18, low=0, high=2).tolist()
        setting = ensemble(examples(missing=0.3), modes, nodes_missing_value_tracks_true=tracks)
        yield always_wrong(setting, NAN_IS_UNEQUAL, 5 in modes).wrong_in("evaluator", NAN_IS_UNEQUAL, 5 in modes)
    for aggregate, width in product(range(4), [1, 3]):
        yield ensemble(examples(), n_targets=width, aggregate_function=aggregate).open(aggregate == 0 and width == 3)
    for transform, width in product(range(1, 5), [1, 3]):
        setting = ensemble(examples(), n_targets=width, post_transform=transform)
        setting = always_wrong(setting, LONE_SCORE, (transform, width) == (2, 1))
        setting = always_wrong(setting, "it swaps SOFTMAX and LOGISTIC", transform < 3 and width > 1)
        setting = setting.wrong_in("evaluator", "it ignores post_transform")
        yield setting.open(transform == 4 or (width == 1 and transform != 2))
    for dtype in [np.float64, np.float16]:
        yield ensemble(examples(dtype=dtype), n_targets=2)
    yield ensemble(examples(), nodes_hitrates=from_array(np.ones(18, np.float32)))
    yield always_wrong(ensemble(examples() + floats(0.5, 0, 0.25, 0), [6]), "it finds 2.5 in the set of -1 and 2")


FAMILIES = families(regressors, classifiers, two_classes, ensembles)
