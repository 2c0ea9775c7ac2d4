"""Which input or output of one model goes with which of another."""

import pytest

from support.cli import biopsy, biopsy_json
from support.onnx_models import parse, save


def model(path, outputs, body, inputs="float[2,3] x"):
    return save(parse(f"g ({inputs}) => ({outputs}) {{ {body} }}"), path)


def named(path, **ops):
    """An output of one shape for each operator, in this order."""
    outputs = ", ".join(f"float[2,3] {name}" for name in ops)
    return model(path, outputs, " ".join(f"{name} = {op}(x)" for name, op in ops.items()))


@pytest.mark.parametrize(
    "ops",
    [
        {"score": "Cos", "label": "Neg", "box": "Sin"},
        {"score": "Cos", "out": "Sin", "label": "Neg"},
        {"first": "Sin", "score": "Cos", "last": "Neg"},
        {"a": "Sin", "b": "Cos", "c": "Neg"},
        {"label": "Neg"},
    ],
    ids=["reordered", "reordered, one renamed", "two renamed in place", "all renamed", "fewer"],
)
def test_the_same_function_agrees(tmp_path, ops):
    original = named(tmp_path / "original.onnx", box="Sin", score="Cos", label="Neg")
    assert biopsy_json("compare", named(tmp_path / "model.onnx", **ops), original)["verdict"] == "agree"


def test_equal_names_go_together_although_the_positions_would_agree(tmp_path):
    original = named(tmp_path / "original.onnx", box="Sin", score="Cos")
    report = biopsy_json("compare", named(tmp_path / "model.onnx", score="Sin", out="Cos"), original, status=1)
    assert report["verdict"] == "differ"


def test_a_guess_is_refused_with_the_names_in_doubt(tmp_path):
    original = named(tmp_path / "original.onnx", box="Sin", score="Cos", label="Neg")
    result = biopsy("compare", named(tmp_path / "model.onnx", score="Cos", a="Sin", b="Neg"), original, status=2)
    assert "ambiguous which of the outputs 'a', 'b' goes with which of 'box', 'label'" in result.stderr


def test_shapes_settle_what_names_leave_open(tmp_path):
    body = "{} = Sin(x)  {} = Transpose(x)  score = Cos(x)"
    original = model(tmp_path / "o.onnx", "float[2,3] a, float[3,2] b, float[2,3] score", body.format("a", "b"))
    other = model(tmp_path / "m.onnx", "float[2,3] score, float[3,2] q, float[2,3] p", body.format("p", "q"))
    assert biopsy_json("compare", other, original)["verdict"] == "agree"


def test_inputs_follow_the_same_rule(tmp_path):
    original = model(tmp_path / "o.onnx", "float[4] y", "y = Sub(left, right)", "float[4] left, float[4] right")
    other = model(tmp_path / "m.onnx", "float[4] y", "y = Sub(first, right)", "float[4] right, float[4] first")
    assert biopsy_json("compare", other, original)["verdict"] == "agree"
