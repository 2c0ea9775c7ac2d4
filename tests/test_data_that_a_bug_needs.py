"""What a repro holds where seeded data loses the failure, and what it says of the original."""

import json
import sys

import numpy as np
import onnx
import pytest

from support import forests
from support.cli import biopsy, biopsy_json
from support.onnx_models import normal, parse, save
from support.private_data import PrivateData
from support.runtimes import run

CHECK = """
import sys
import numpy as np
import onnx
graph = onnx.load(sys.argv[1]).graph
nodes = {{node.op_type: {{a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}} for node in graph.node}}
constants = [onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer]
inputs = list(np.load(sys.argv[2]).values())
sys.exit({op!r} in nodes and bool({condition}))
"""


def repro(folder, model, op, condition, status=0, **inputs):
    """With a runtime that fails on the operator where the condition holds."""
    (folder / "check.py").write_text(CHECK.format(op=op, condition=condition))
    np.savez(folder / "inputs.npz", **inputs)
    check = f"{sys.executable} {folder}/check.py {{model}} {{inputs}}"
    flags = ["--check", check, *(["--inputs", folder / "inputs.npz"] if inputs else [])]
    return biopsy_json("repro", save(model, folder / "model.onnx"), "-o", folder / "out", *flags, status=status)


def traits_in(report):
    return [line for line in report["disclosure"]["visible"] if line.startswith("as the failure needs")]


WEIGHT = normal(24, 24)
KERNELS = {
    "negative": (-abs(WEIGHT), "(constants[0] < 0).all() and len(np.unique(constants[0])) > 200"),
    "zero": (WEIGHT * (abs(WEIGHT) > 1.5), "0.8 < (constants[0] == 0).mean() < 0.95 and constants[0].size > 500"),
    "denormal": (
        np.where(abs(WEIGHT) < 0.7, WEIGHT * 1e-39, WEIGHT).astype("f"),
        "200 < ((constants[0] != 0) & (abs(constants[0]) < 1e-38)).sum() < 400",
    ),
    "whole": (np.round(WEIGHT * 50), "(constants[0] == constants[0].round()).all() and constants[0].std() > 0.5"),
}


@pytest.mark.parametrize("trait", KERNELS)
def test_a_weight_keeps_the_one_trait_that_is_needed(tmp_path, trait):
    weight, condition = KERNELS[trait]
    report = repro(tmp_path, parse("g (float[2,24] x) => (y) { y = MatMul(x, w) }", w=weight), "MatMul", condition)
    (line,) = traits_in(report)
    assert trait in line
    assert report["disclosure"]["original_bytes"] == 0
    new = onnx.numpy_helper.to_array(onnx.load(tmp_path / "out" / "model.onnx").graph.initializer[0])
    if trait in ("zero", "denormal"):
        assert ((abs(new) < 1e-38) != (abs(weight) < 1e-38)).mean() > 0.1


def test_a_slice_keeps_its_alignment_and_not_its_place(tmp_path):
    text = "g (float[60000] x) => (float[4] y) { y = Slice(x, start, end) }"
    model = parse(text, start=np.array([48213]), end=np.array([48217]))
    report = repro(tmp_path, model, "Slice", "constants[0][0] % 8 == 5")
    assert "modulo 16" in "".join(traits_in(report))
    assert "start" not in report["graph"]
    assert "= [21]" in report["graph"]


def test_an_attribute_keeps_its_first_digit(tmp_path):
    model = parse("g (float[4] x) => (float[4] y) { y = LeakyRelu<alpha = -37.1893>(x) }")
    report = repro(tmp_path, model, "LeakyRelu", "nodes['LeakyRelu']['alpha'] < -10")
    assert "first digit" in "".join(traits_in(report))
    assert "alpha=-40" in report["graph"]


def test_a_shape_that_was_fed_in_stays_where_no_other_runs(tmp_path):
    model = parse("g (float[210] x, int64[2] shape) => (float[a,b] y) { y = Reshape(x, shape) }")
    report = repro(tmp_path, model, "Reshape", "True", x=normal(210), shape=np.array([14, 15]))
    assert "inputs that are shapes" in "".join(traits_in(report))
    assert run(tmp_path / "out" / "model.onnx", dict(np.load(tmp_path / "out" / "inputs.npz")))


def test_an_id_that_the_failure_needs_exactly_is_not_shared(tmp_path):
    model = parse("g (int64[4] x) => (bool[4] y) { y = Equal(x, id) }", id=np.array(731))
    assert repro(tmp_path, model, "Equal", "constants[0] == 731", status=1)["outcome"] == "cannot_be_shared"


def chains(depth, length):
    """One tree that asks `depth` times whether a feature is one of `length` categories."""
    level, place = np.divmod(np.arange((length + 1) * depth + 1), length + 1)
    splits = (place < length) & (level < depth)
    leaves = np.flatnonzero(~splits).tolist()
    return onnx.helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=[0] * len(level),
        nodes_nodeids=list(range(len(level))),
        nodes_modes=np.where(splits, "BRANCH_EQ", "LEAF").tolist(),
        nodes_featureids=(splits * (level + 17)).tolist(),
        nodes_values=(splits * (48213.0 + 7 * place)).tolist(),
        nodes_truenodeids=(splits * (length + 1) * (level + 1)).tolist(),
        nodes_falsenodeids=(splits * (np.arange(len(level)) + 1)).tolist(),
        target_treeids=[0] * len(leaves),
        target_nodeids=leaves,
        target_ids=[0] * len(leaves),
        target_weights=normal(len(leaves)).tolist(),
    )


def depth_of(lists, node=0):
    if lists["nodes_modes"][node] == b"LEAF":
        return 0
    if_true, if_false = lists["nodes_truenodeids"][node], lists["nodes_falsenodeids"][node]
    goes_on = lists["nodes_truenodeids"][if_false] == if_true
    return depth_of(lists, if_false) if goes_on else 1 + max(depth_of(lists, if_true), depth_of(lists, if_false))


def test_a_forest_keeps_its_modes_its_depth_and_its_chains(tmp_path):
    condition = "b'BRANCH_EQ' in nodes['TreeEnsembleRegressor']['nodes_modes']"
    report = repro(tmp_path, forests.model_of(chains(5, 9), classes=1), "TreeEnsembleRegressor", condition)
    assert "trees" in "".join(traits_in(report))
    shipped = tmp_path / "out" / "model.onnx"
    lists = {a.name: onnx.helper.get_attribute_value(a) for a in onnx.load(shipped).graph.node[0].attribute}
    assert lists["nodes_modes"].count(b"BRANCH_EQ") == 45
    assert depth_of(lists) == 5
    assert max(lists["nodes_values"]) == 9
    assert run(shipped, dict(np.load(tmp_path / "out" / "inputs.npz")))


def test_a_forest_keeps_the_lengths_of_its_sets(tmp_path):
    def set_lengths(node):
        (members,) = (onnx.numpy_helper.to_array(a.t) for a in node.attribute if a.name == "membership_values")
        return sorted(np.diff(np.flatnonzero(np.isnan(members)), prepend=-1))

    node = forests.newer_form(PrivateData(1))
    repro(tmp_path, forests.model_of(node), "TreeEnsemble", "'membership_values' in nodes['TreeEnsemble']")
    shipped = tmp_path / "out" / "model.onnx"
    assert set_lengths(onnx.load(shipped).graph.node[0]) == set_lengths(node)
    assert run(shipped, dict(np.load(tmp_path / "out" / "inputs.npz")))


def test_the_originals_figures_are_printed_and_kept_private(tmp_path):
    model = parse("g (float[4] x) => (float[4] y) { a = Sin(x)  b = Elu(a)  y = Add(b, w) }", w=normal(4))
    printed = repro(tmp_path, model, "Elu", "True")
    shipped = json.loads((tmp_path / "out" / "report.json").read_text())
    private = json.loads((tmp_path / "out.private" / "provenance.json").read_text())["figures"]
    assert (shipped["nodes"], shipped["checks"]) == ({"before": None, "after": 1}, 3)
    assert private == {"nodes": 3, "weight_bytes": 16, "checks": printed["checks"]}
    assert printed["nodes"]["before"] == 3


@pytest.mark.parametrize(
    "number",
    ["for value 4929 1873 5506 2291", "call +1 (415) 555 0173", "id 48,213", "415.555.173", "4 9 2 9 7 5", "pin 4711"],
)
def test_digits_go_from_a_message_in_whatever_grouping(tmp_path, number):
    model = save(parse("g (float[8,8] x) => (float[8,8] y) { y = Gemm(x, x) }"), tmp_path / "model.onnx")
    check = f"! grep -q Gemm {{model}} || {{ echo 'unsupported Gemm, {number}'; exit 1; }}"
    biopsy("repro", model, "-o", tmp_path / "out", "--check", check, "--fail-regex", "unsupported")
    message = json.loads((tmp_path / "out" / "report.json").read_text())["failure"]["message"]
    assert message.startswith("unsupported Gemm")
    assert not any(map(str.isdigit, message))
    assert message in (tmp_path / "out" / "REPORT.md").read_text()
