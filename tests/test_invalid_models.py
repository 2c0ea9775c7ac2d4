"""A model that breaks a rule of its format is said to be invalid, and is cut down to what breaks the rule."""

import numpy as np
import pytest

from support import tflite_models
from support.cli import biopsy, biopsy_json, run_script
from support.onnx_models import op_types, parse, save

CHAIN = " ".join(f"v{i + 1} = Tanh(v{i})" for i in range(20))
BRANCH = f"""yes = Constant<value = bool {{1}}>()
    y = If(yes) <then_branch = t () => (float[4] c) {{ a = Relu(x)  b = Neg(x)  a = Abs(b)  c = Sin(a) }},
                 else_branch = e () => (float[4] d) {{ v0 = Neg(x) {CHAIN} d = Cos(v20) }}>"""
# The nodes, what `inspect` says, and the operators that are at fault.
DEFECTS = {
    "output and inner value": (
        f"y = Relu(x)  v0 = Neg(y)  {CHAIN}  y = Abs(v20)",
        "the name 'y' is defined more than once, by Relu 0, Abs 22",
        ["Relu", "Abs"],
    ),
    "two inner values": (
        f"a = Relu(x)  v0 = Neg(x)  {CHAIN}  a = Abs(v20)  y = Sin(a)",
        "the name 'a' is defined more than once, by Relu 0, Abs 22",
        ["Relu", "Abs"],
    ),
    "input": (
        f"v0 = Neg(z)  {CHAIN}  x = Abs(v20)  y = Sin(x)",
        "the name 'x' is defined more than once, by an input, Abs 21",
        ["Abs"],
    ),
    "undefined": (
        f"v0 = Neg(x)  {CHAIN}  a = Add(v20, lost)  y = Sin(a)",
        "nothing defines the name 'lost', which Add 21 reads",
        ["Add"],
    ),
    "cycle": (
        f"v0 = Neg(x)  {CHAIN}  a = Add(v20, b)  b = Abs(a)  y = Sin(b)",
        "nodes form a cycle: Add 21, Abs 22",
        ["Add", "Abs"],
    ),
}


def model_of(folder, nodes, **weights):
    return save(parse(f"g (float[4] x, float[4] z) => (float[4] y) {{ {nodes} }}", **weights), folder / "model.onnx")


@pytest.mark.parametrize("name", DEFECTS)
def test_inspect_warns(tmp_path, name):
    nodes, warning, _ = DEFECTS[name]
    assert f"the model is invalid: {warning}" in biopsy("inspect", model_of(tmp_path, nodes)).stderr


@pytest.mark.parametrize("name", DEFECTS)
def test_repro_keeps_only_the_nodes_at_fault(tmp_path, name):
    nodes, _, culprits = DEFECTS[name]
    report = biopsy_json("repro", model_of(tmp_path, nodes), "-o", tmp_path / "out")
    shipped = op_types(tmp_path / "out/model.onnx")
    assert shipped == (["Abs"] if name == "cycle" else culprits)  # A node that reads its own result is a cycle too.
    assert "the model is invalid" in biopsy("inspect", tmp_path / "out/model.onnx").stderr
    assert report["cause"]["kind"] == "invalid_model"
    assert "The model is invalid" in (tmp_path / "out/REPORT.md").read_text()
    assert run_script(tmp_path / "out").returncode == 1


@pytest.mark.parametrize("name", DEFECTS)
def test_locate_names_them(tmp_path, name):
    nodes, warning, culprits = DEFECTS[name]
    report = biopsy_json("compare", model_of(tmp_path, nodes), "--locate", status=1)
    assert [node["op"] for node in report["group"] or [report["first"]]] == culprits
    assert f"The model is invalid: {warning}." in report["findings"]


def test_a_name_that_a_branch_defines_twice(tmp_path):
    model = model_of(tmp_path, BRANCH)
    assert "the name 'a' is defined more than once in region 1" in biopsy("inspect", model).stderr
    assert biopsy_json("blame", model)["cause"]["kind"] == "invalid_model"


def test_a_defect_that_the_runtime_puts_up_with_does_not_hide_its_bug(tmp_path):
    text = "g (float[8,8] x) => (float[8,8] y) { a = Sin(x)  same = Transpose<perm=[0,1]>(a)  y = Gemm(same, w) }"
    model = parse(text, w=np.tri(8, dtype="f"))
    model.graph.initializer.append(model.graph.initializer[0])
    path = save(model, tmp_path / "model.onnx")
    assert "by a constant, a constant" in biopsy("inspect", path).stderr
    assert biopsy_json("blame", path)["cause"]["kind"] == "optimizer"
    assert biopsy_json("repro", path, "-o", tmp_path / "out")["cause"]["kind"] == "optimizer"
    assert biopsy("inspect", tmp_path / "out/model.onnx").stderr == ""


def test_what_only_looks_like_a_defect_is_none(tmp_path):
    """An input with a default, nodes out of order, and one name in both branches."""
    nodes = """y = If(yes) <then_branch = t () => (float[4] c) { c = Sin(a) }, else_branch = e () => (float[4] c) {
        c = Cos(a) }>  a = Add(b, z)  b = Neg(x)  yes = Constant<value = bool {1}>()"""
    assert biopsy("inspect", model_of(tmp_path, nodes, z=np.ones(4, "f"))).stderr == ""


def test_a_format_that_goes_by_index_may_repeat_a_name(tmp_path):
    model = tflite_models.quantised_cnn(tmp_path / "cnn.tflite", layers=3)
    content = model.read_bytes()
    assert b"secret_map_1" in content and b"secret_map_2" in content
    model.write_bytes(content.replace(b"secret_map_1", b"secret_map_2"))
    assert biopsy("inspect", model).stderr == ""
