"""onnx's evaluator gives a verdict only where it agrees with onnxruntime over a sweep of settings."""

import re

import numpy as np
import pytest

from support.cli import ROOT, biopsy_json
from support.onnx_models import save
from support.operator_sweep import FAMILIES, node, real, side_by_side


def disagreements(folder, nodes, opset=21):
    model, inputs = side_by_side(nodes, opset)
    np.savez(folder / "inputs.npz", **inputs)
    flags = ["--inputs", folder / "inputs.npz", "--reference", "onnx-reference"]
    report = biopsy_json("compare", save(model, folder / "sweep.onnx"), *flags, status=None)
    assert report["outputs"], report["findings"]
    return [output["name"] for output in report["outputs"] if output["wrong"]]


def is_coarse(setting):
    op, operands, _, attributes = setting
    has_halves = attributes.get("to") == 10 or any(getattr(x, "dtype", None) == np.float16 for x in operands)
    return has_halves or op == "DequantizeLinear"


@pytest.mark.parametrize("family", FAMILIES)
def test_the_evaluator_agrees_wherever_it_is_trusted(tmp_path, family):
    # One coarse node would widen the tolerance of all beside it.
    for coarse in {is_coarse(setting) for setting in FAMILIES[family]}:
        assert disagreements(tmp_path, [setting for setting in FAMILIES[family] if is_coarse(setting) == coarse]) == []


def test_older_operators_keep_their_meaning(tmp_path):
    statistics = [real(3), real(3), real(3), real(3, low=0.1, high=2)]
    nodes = [node("Softmax", real(2, 3, 4), axis=1), node("BatchNormalization", real(2, 3, 4), *statistics)]
    nodes += [node("ReduceSum", real(2, 3), axes=[1]), node("Squeeze", real(1, 3), axes=[0])]
    assert disagreements(tmp_path, nodes, opset=11) == []


def test_the_sweep_covers_every_operator_that_gets_a_verdict():
    source = (ROOT / "src/formats/onnx/second_opinion.cpp").read_text()
    lists = re.findall(r"constexpr std::string_view k\w+ =([^;]+);", source)
    trusted = set(re.findall(r"\w+", " ".join(lists)))
    assert len(trusted) > 100
    assert trusted - {setting[0] for family in FAMILIES.values() for setting in family} == set()


def test_the_sweep_would_see_a_fault_of_the_evaluator(tmp_path):
    assert disagreements(tmp_path, [node("LpNormalization", real(3, 4), p=1)]) == ["LpNormalization_0_0"]
