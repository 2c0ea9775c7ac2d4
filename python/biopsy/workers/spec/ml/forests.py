"""Ensembles of decision trees, in the two encodings of the standard. All trees are walked at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..common import Array, Ints, require
from ..onnx_operators import ML, OPEN, operator
from .scores import ROUNDING, classified, rows_of, transformed

# In the order of TreeEnsemble's numbers for them.
MODES = "BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"
AGGREGATES = "AVERAGE", "SUM", "MIN", "MAX"
TRANSFORMS = "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"
MEMBER, LEAF = MODES.index("BRANCH_MEMBER"), MODES.index("LEAF")

# For each mode that compares: whether it holds for a value below, at and above the threshold.
HOLDS = np.array([[1, 1, 0], [1, 0, 0], [0, 1, 1], [0, 0, 1], [0, 1, 0], [1, 0, 1], [0, 0, 0]], bool)


@dataclass
class Forest:
    """Nodes are known by their positions."""

    roots: Array
    # An entry for each node. Those after `modes` may end with the last node that is no leaf.
    modes: Array
    features: Array
    thresholds: Array
    if_true: Array
    if_false: Array
    missing_is_true: Array
    # An entry for each vote.
    voters: Array
    targets: Array
    weights: Array
    # A node and a member of its set as one complex number, so that one search serves all sets.
    members: Array | None = None

    def leaves(self, rows: Array, thresholds: Array) -> Array:
        """Where each row ends up in each tree, row by row."""
        at = np.tile(self.roots, len(rows))
        moving = np.arange(at.size)
        for _ in self.modes:
            moving = moving[self.modes[at[moving]] != LEAF]
            if not moving.size:
                break
            node = at[moving]
            value, threshold = rows[moving // len(self.roots), self.features[node]], thresholds[node]
            holds = HOLDS[self.modes[node], 1 + (value > threshold) - (value < threshold)]
            if self.members is not None:
                holds |= np.isin(node + 1j * value, self.members)
            holds = np.where(np.isnan(value), self.missing_is_true[node], holds)
            at[moving] = np.where(holds, self.if_true[node], self.if_false[node])
        require(not moving.size, "trees without cycles")
        return at

    def tally(self, x: Array, width: int, aggregate: str = "SUM") -> tuple[Array, Array]:
        """The score of each target for each row, and the sum of its absolute votes."""
        rows, features = rows_of(x), self.features[np.flatnonzero(self.modes != LEAF)]
        require(np.all((features >= 0) & (features < rows.shape[1])), "features that exist")
        require(not np.isnan(self.thresholds[self.modes[: len(self.thresholds)] < MEMBER]).any(), "ordered thresholds")
        require(np.all((self.targets >= 0) & (self.targets < width)), "targets that exist")
        leaves = self.leaves(rows.astype(float), self.thresholds.astype(float))
        if rows.dtype != self.thresholds.dtype:
            narrow = self.leaves(rows.astype(np.float32), self.thresholds.astype(np.float32))
            require(np.array_equal(leaves, narrow), "comparisons that come out the same in either type")

        per_node = np.bincount(self.voters, minlength=len(self.modes))
        counts = per_node[leaves]
        # The votes of a leaf are neighbours once they are sorted.
        skipped = np.repeat(np.cumsum(per_node)[leaves] - np.cumsum(counts), counts)
        votes = np.argsort(self.voters, kind="stable")[skipped + np.arange(counts.sum())]
        cells = np.repeat(np.arange(leaves.size) // len(self.roots), counts) * width + self.targets[votes]
        weights = self.weights[votes].astype(float)

        def total(terms: Array | None) -> Array:
            return np.bincount(cells, terms, len(rows) * width).reshape(-1, width).astype(float)

        scores = total(weights)
        if aggregate == "AVERAGE":
            require(np.all(total(None) == len(self.roots)), "an average to which each tree gives one vote")
            scores /= len(self.roots)
        elif aggregate != "SUM":
            require(np.all(total(None)), "an extreme of at least one vote")
            scores.flat[cells] = weights
            {"MIN": np.minimum, "MAX": np.maximum}[aggregate].at(scores.reshape(-1), cells, weights)
        return scores, total(np.abs(weights))


def numbers(attributes: dict[str, Any], name: str) -> Array:
    """Takes out an attribute that is a list of floats or a tensor of doubles."""
    plain, tensor = attributes.pop(name, ()), attributes.pop(f"{name}_as_tensor", None)
    require(tensor is None or not plain, f"one form of {name}")
    return np.array(plain, np.float32) if tensor is None else np.ravel(tensor)


def forest_by_ids(attributes: dict[str, Any], votes: str) -> Forest:
    """The encoding up to opset 3, in which a node is known by the id of its tree and its own."""

    def column(name: str) -> Array:
        return np.array(attributes.pop(name, ()), np.int64)

    trees = column("nodes_treeids")
    keys = (trees << 32) + column("nodes_nodeids")
    known, places = np.unique(keys, return_index=True)
    require(len(known) == len(keys), "nodes with ids of their own")

    def position(tree: Array, node: Array, matters: Any = True) -> Array:
        wanted = (tree << 32) + node
        found = places[np.searchsorted(known, wanted).clip(max=len(known) - 1)]
        require(np.all(keys[found] == wanted, where=matters), "links to nodes that exist")
        return np.asarray(found)

    modes = np.array([MODES.index(mode) for mode in attributes.pop("nodes_modes")])
    require(MEMBER not in modes, "the modes of its opset")
    branches = modes != LEAF
    missing = column("nodes_missing_value_tracks_true")
    forest = Forest(
        roots=np.unique(trees, return_index=True)[1],
        modes=modes,
        features=column("nodes_featureids"),
        thresholds=numbers(attributes, "nodes_values"),
        if_true=position(trees, column("nodes_truenodeids"), branches),
        if_false=position(trees, column("nodes_falsenodeids"), branches),
        missing_is_true=missing != 0 if missing.size else np.zeros(len(modes), bool),
        voters=position(column(f"{votes}_treeids"), column(f"{votes}_nodeids")),
        targets=column(f"{votes}_ids"),
        weights=numbers(attributes, f"{votes}_weights"),
    )
    children = [forest.if_true[branches], forest.if_false[branches]]
    require(not np.isin(forest.roots, children).any(), "trees that begin with their roots")
    require(not branches[forest.voters].any(), "votes of leaves")
    require(all(name.startswith("nodes_hitrates") for name in attributes), "the attributes of the standard")
    return forest


@operator("TreeEnsembleRegressor", ML, exact=True)
def tree_ensemble_regressor(
    x: Array, *, n_targets: int, aggregate_function: str, post_transform: str, **attributes: Any
) -> Array:
    base = numbers(attributes, "base_values")
    require(base.size in (0, n_targets), "a base value for each target")
    scores, _ = forest_by_ids(attributes, "target").tally(x, n_targets, aggregate_function)
    return transformed(scores + base if base.size else scores, post_transform).astype(np.float32)


def both_classes(score: Array, weights: Array, base: Array, post_transform: str) -> Array:
    """For two classes, converters write only the score of the second, under the id of the first.

    That is a margin for boosted trees. For a random forest it is a probability, which shows only in the weights.
    """
    require(post_transform in ("NONE", "LOGISTIC"), "a transform that converters use for two classes")
    if post_transform == "LOGISTIC" or np.any(weights < 0):
        return np.hstack([-score, score])
    require(not base.any() and np.all(score <= 1 + ROUNDING), "a score that is clearly a margin or a probability")
    return np.hstack([1 - score, score])


@operator("TreeEnsembleClassifier", ML, exact=True)
def tree_ensemble_classifier(
    x: Array,
    *,
    post_transform: str,
    classlabels_int64s: Ints = (),
    classlabels_strings: Sequence[str] = (),
    **attributes: Any,
) -> tuple[Any, Array]:
    labels = classlabels_strings or classlabels_int64s
    base = numbers(attributes, "base_values")
    forest = forest_by_ids(attributes, "class")
    has_one_score = len(labels) == 2 and len(np.unique(forest.targets)) == 1
    require(not has_one_score or forest.targets[0] == 0, "a lone score under the id of the first class")
    width = 1 if has_one_score else len(labels)
    require(base.size in (0, width), "a base value for each score")
    scores, magnitudes = forest.tally(x, width)
    if base.size:
        scores, magnitudes = scores + base, magnitudes + np.abs(base)
    if has_one_score:
        scores = both_classes(scores, forest.weights, base, post_transform)
        return classified(scores, magnitudes, labels, post_transform)
    chosen, final = classified(scores, magnitudes, labels, post_transform)
    # Nothing says whether a class without a vote can win.
    return chosen if np.take_along_axis(magnitudes, scores.argmax(1)[:, None], 1).all() else OPEN, final


@operator("TreeEnsemble", ML, exact=True)
def tree_ensemble(
    x: Array,
    *,
    n_targets: int,
    aggregate_function: int,
    post_transform: int,
    tree_roots: Ints,
    nodes_modes: Array,
    nodes_featureids: Ints,
    nodes_splits: Array,
    nodes_truenodeids: Ints,
    nodes_trueleafs: Ints,
    nodes_falsenodeids: Ints,
    nodes_falseleafs: Ints,
    leaf_targetids: Ints,
    leaf_weights: Array,
    nodes_missing_value_tracks_true: Ints = (),
    nodes_hitrates: Array | None = None,
    membership_values: Array | None = None,
) -> Array:
    count, members = len(nodes_modes), None
    require(np.all(nodes_modes <= MEMBER), "the modes of its opset")
    if MEMBER in nodes_modes:
        values = np.asarray(membership_values, float)
        require(not np.isinf(values).any(), "sets of finite numbers")
        ends = np.isnan(values)
        members = np.flatnonzero(nodes_modes == MEMBER)[np.cumsum(ends)[~ends]] + 1j * values[~ends]

    def position(ids: Ints, is_leaf: Ints) -> Array:
        """The leaves go behind the other nodes."""
        require(np.all((np.array(ids) >= 0) & np.where(is_leaf, True, np.array(ids) < count)), "nodes that exist")
        return np.asarray(ids + count * np.array(is_leaf, bool))

    forest = Forest(
        roots=position(tree_roots, [0]),
        modes=np.append(nodes_modes, np.full(len(leaf_weights), LEAF)),
        features=np.array(nodes_featureids),
        thresholds=nodes_splits,
        if_true=position(nodes_truenodeids, nodes_trueleafs),
        if_false=position(nodes_falsenodeids, nodes_falseleafs),
        missing_is_true=np.array(nodes_missing_value_tracks_true or [0] * count, bool),
        voters=count + np.arange(len(leaf_weights)),
        targets=np.array(leaf_targetids),
        weights=leaf_weights,
        members=members,
    )
    scores, _ = forest.tally(x, n_targets, AGGREGATES[aggregate_function])
    return transformed(scores, TRANSFORMS[post_transform]).astype(x.dtype)
