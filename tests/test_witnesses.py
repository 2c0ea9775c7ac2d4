"""Who is asked about a single node, whose word counts, and what is said where nobody's does."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from support import forests, tflite_models
from support.cli import ROOT, biopsy, biopsy_json, run_script
from support.onnx_models import normal, op_types, parse, save
from support.private_data import PrivateData
from support.runtimes import load_values

RUNTIMES = Path(sys.prefix, "runtimes/bin/python")

# Runs the operator `Double` of the domain `vendor`, which only its users know.
VENDOR = """
import onnx.reference, onnx.reference.op_run
def load(path, times="2"):
    class Double(onnx.reference.op_run.OpRun):
        op_domain = "vendor"
        def _run(self, x):
            return (x * int(times),)
    model = onnx.reference.ReferenceEvaluator(path, new_ops=[Double])
    return lambda inputs: dict(zip(model.output_names, model.run(None, inputs)))
"""


def case_of(folder, model, **inputs):
    np.savez(folder / "inputs.npz", **inputs)
    return save(model, folder / "model.onnx"), "--inputs", folder / "inputs.npz"


def repro(model, *flags, status=0, **options):
    report = biopsy_json("repro", model, "-o", model.parent / "out", *flags, status=status, **options)
    assert (model.parent / "out").exists() == (status == 0)
    return report


def resize_tie(folder):
    text = """g (float[1,1,20,20] x) => (float[1,1,6,6] y) {
        [before] a = Tanh(x)  [shrink] y = Resize<mode="nearest", nearest_mode="round_prefer_ceil">(a, , , size)
    }"""
    return case_of(folder, parse(text, size=np.array([1, 1, 6, 6])), x=normal(1, 1, 20, 20))


def test_the_specification_gives_a_verdict_and_the_expected_values(tmp_path):
    text = "g (int64[40] x, int64[40] n) => (int64[40] y) { a = Abs(x)  y = Pow(a, n) }"
    case = case_of(tmp_path, parse(text), x=np.arange(1003, 1043), n=np.full(40, 6))
    report = repro(*case)
    assert (op_types(tmp_path / "out/model.onnx"), report["includes_original_data"]) == (["Pow"], False)
    assert "onnx-spec (biopsy's NumPy code" in (tmp_path / "out/REPORT.md").read_text()
    inputs = load_values(tmp_path / "out/inputs.npz")
    base, exponent = (
        inputs[name].astype(object) for name in onnx.load(tmp_path / "out/model.onnx").graph.node[0].input
    )
    assert [array.tolist() for array in load_values(tmp_path / "out/expected.npz").values()] == [
        (base**exponent).tolist()
    ]
    assert biopsy_json("compare", *case, "--locate", status=1)["first"]["op"] == "Pow"


def test_a_reference_that_is_wrong_does_not_convict_a_runner_that_is_right(tmp_path):
    text = """g (float[1,2,8,8] x) => (float[1,2,2,2] y) {
        y = RoiAlign<mode="max", output_height=2, output_width=2, sampling_ratio=2>(x, boxes, image)
    }"""
    model = parse(text, 17, boxes=np.float32([[1.3, 0.7, 6.2, 5.9]]), image=np.array([0]))
    report = repro(
        *case_of(tmp_path, model, x=abs(normal(1, 2, 8, 8))), "--runner", f"openvino:python={RUNTIMES}", status=1
    )
    assert report["outcome"] == "does_not_fail"
    assert "it is the one that is wrong" in " ".join(report["details"])


def test_repeats_of_a_heavy_node_are_asked_about_too(tmp_path):
    text = "g (float[2,256] x) => (float[2,512] y) { a = MatMul(x, u)  b = MatMul(a, v)  y = MatMul(b, w) }"
    model = parse(text, u=normal(256, 256), v=normal(256, 256, seed=1), w=normal(256, 512))
    coverage = repro(*case_of(tmp_path, model, x=normal(2, 256)), status=1)["coverage"]
    assert (coverage["nodes_witnessed"], coverage["unwitnessed"]) == (3, [])


def test_without_onnx_it_names_what_had_no_witness_and_how_to_get_one(tmp_path):
    (tmp_path / "hidden").mkdir()
    (tmp_path / "hidden" / "onnx.py").write_text("raise ImportError('No module named onnx')")
    hidden = os.environ | {"PYTHONPATH": str(tmp_path / "hidden")}
    text = biopsy("repro", *resize_tie(tmp_path), "-o", tmp_path / "out", status=1, env=hidden).stdout
    assert "no independent witness" in text
    assert all(part in text for part in ("Resize (1)", "Tanh (1)", "-m pip install onnx && "))


@pytest.fixture
def vendor(tmp_path):
    """A model with a custom operator, and the flags for a runner that has it wrong at every level."""
    for name in "ours", "second", "third":
        (tmp_path / f"{name}.py").write_text(VENDOR)
    text = """g (float[8] x) => (float[8] y) <float[8] a, float[8] b> {
        a = Sin(x)  [twice] b = vendor.Double(a)  y = Cos(b)
    }"""
    wrong = f"{tmp_path}/ours.py:times=3"
    return *case_of(tmp_path, parse(text), x=normal(8)), "--runner", wrong, "--reference", wrong


def test_two_named_witnesses_give_a_verdict(tmp_path, vendor):
    repro(*vendor, "--witness", tmp_path / "second.py", "--witness", tmp_path / "third.py")
    assert op_types(tmp_path / "out/model.onnx") == ["Double"]
    (x,), (y,) = (load_values(tmp_path / "out" / name).values() for name in ("inputs.npz", "expected.npz"))
    assert np.array_equal(y, 2 * x)
    assert not any("second" in path.read_text() for path in (tmp_path / "out").glob("*.md"))


@pytest.mark.parametrize(
    "other", [None, "second.py:times=2", "third.py:times=4"], ids=["alone", "same_kernel", "dissent"]
)
def test_a_witness_that_no_independent_one_joins_gives_a_hint(tmp_path, vendor, other):
    more = ["--witness", f"{tmp_path}/{other}"] if other else []
    report = repro(*vendor, "--witness", tmp_path / "second.py", *more, status=1)
    assert (report["outcome"], "'twice'" in report["hint"]["node"]) == ("does_not_fail", True)


def test_the_command_of_a_hint_reduces_the_disagreement(tmp_path, vendor):
    flags = "--witness", tmp_path / "second.py", "-o", tmp_path / "my out"
    command = biopsy("repro", *vendor, *flags, status=1).stdout.splitlines()[-1]
    assert shlex.split(command)[-2:] == ["--reference", str(tmp_path / "second.py")]
    subprocess.run(command, shell=True, check=True, capture_output=True)
    assert op_types(tmp_path / "my out/model.onnx") == ["Double"]


def test_a_witness_that_cannot_start_is_an_error(tmp_path):
    case = resize_tie(tmp_path)
    assert "gone.py" in biopsy("compare", *case, "--witness", tmp_path / "gone.py", status=2).stderr


def test_a_tflite_operator_that_all_kernels_have_wrong_is_found(tmp_path):
    model = tflite_models.quantised_cnn(tmp_path / "cnn.tflite", layers=5)
    wrong = f"{ROOT}/tests/support/faulty_tflite.py:shift=secret_map_3,steps=9"
    flags = "--runner", wrong, "--reference", wrong, "--witness", "tflite-spec"
    assert biopsy_json("compare", model, *flags, status=1)["first"]["index"] == 3


# Where a feature equals a threshold, it takes the wrong branch.
STRICT = """
import numpy as np, onnx, onnxruntime
def load(path):
    model = onnx.load(path)
    for attribute in (a for node in model.graph.node for a in node.attribute if a.name == "nodes_modes"):
        attribute.strings[:] = [mode.replace(b"LEQ", b"LT") for mode in attribute.strings]
        if attribute.HasField("t"):
            modes = onnx.numpy_helper.to_array(attribute.t)
            attribute.t.CopyFrom(onnx.numpy_helper.from_array(modes + (modes == 0)))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda inputs: dict(zip([port.name for port in session.get_outputs()], session.run(None, inputs)))
"""


@pytest.mark.parametrize("form", forests.FORMS)
def test_a_forest_that_a_bug_needs_shrinks_to_a_few_listed_numbers(tmp_path, form):
    node = forests.FORMS[form](PrivateData(2))
    lists = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
    floats = {
        name: onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.float32(value)
        for name, value in lists.items()
        if name.endswith(("_values", "_splits", "_weights"))
    }
    x = normal(64, forests.FEATURES)
    for row, (feature, limit) in enumerate(
        zip(lists["nodes_featureids"], floats.get("nodes_values", floats.get("nodes_splits")), strict=True)
    ):
        x[row % 64, feature] = limit
    (tmp_path / "strict.py").write_text(STRICT)
    report = repro(*case_of(tmp_path, forests.model_of(node), x=x), "--runner", tmp_path / "strict.py")
    assert (report["includes_original_data"], run_script(tmp_path / "out", tmp_path / "strict.py").returncode) == (
        False,
        1,
    )
    assert any(line.startswith("the forest of") for line in report["disclosure"]["visible"])

    shipped = {
        one.name: onnx.helper.get_attribute_value(one)
        for one in onnx.load(tmp_path / "out/model.onnx").graph.node[0].attribute
    }
    numbers = np.concatenate(
        [
            onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else np.float32(v)
            for k, v in shipped.items()
            if k in floats
        ]
        + [array[array != 1] for array in load_values(tmp_path / "out/inputs.npz").values()]
    )
    numbers = numbers[np.isfinite(numbers) & (numbers != 0)]
    assert 0 < len(numbers) <= 16
    assert not np.isin(numbers, np.concatenate([x.ravel(), *floats.values()])).any()
    assert not set(shipped.get("classlabels_int64s", [])) & set(lists.get("classlabels_int64s", []))


def test_votes_that_cancel_are_no_bug(tmp_path):
    stumps, rng = np.arange(600), np.random.default_rng(0)
    votes = rng.uniform(1, 2, 300).astype(np.float32)
    node = onnx.helper.make_node(
        *("TreeEnsembleRegressor", ["x"], ["y"]),
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=stumps,
        nodes_modes=["LEAF"] * 600,
        nodes_values=[0.0] * 600,
        target_treeids=stumps,
        target_weights=[*votes, *-rng.permutation(votes)],
        **dict.fromkeys(["nodes_nodeids", "nodes_featureids", "nodes_truenodeids", "nodes_falsenodeids"], [0] * 600),
        **dict.fromkeys(["target_nodeids", "target_ids"], [0] * 600),
    )
    case = case_of(tmp_path, forests.model_of(node, classes=1), x=normal(64, forests.FEATURES))
    biopsy("run", *case, "-o", tmp_path / "y.npz")
    assert np.load(tmp_path / "y.npz")["y"].any()
    assert repro(*case, status=1)["coverage"]["nodes_witnessed"] == 1


THROUGH_FLOATS = """
import numpy as np, onnx.reference, onnx.reference.op_run
class Equal(onnx.reference.op_run.OpRun):
    def _run(self, a, b):
        return (a.astype(float) == b.astype(float),)
class Mod(onnx.reference.op_run.OpRun):
    def _run(self, a, b, fmod=0):
        return (np.mod(a.astype(float), b).astype(a.dtype),)
def load(path):
    model = onnx.reference.ReferenceEvaluator(path, new_ops=[Equal, Mod])
    return lambda inputs: dict(zip(model.output_names, model.run(None, inputs)))
"""


@pytest.mark.parametrize(("op", "result"), [("Equal", "bool"), ("Mod", "int64")])
def test_a_bug_in_the_low_bits_of_integers_is_shared_without_them(tmp_path, op, result):
    a = np.random.default_rng(0).integers(2**60, 2**61, 50) | 1
    b = a + 2 if op == "Equal" else np.arange(1009, 1059)
    (tmp_path / "runner.py").write_text(THROUGH_FLOATS)
    model = parse(f"g (int64[50] a, int64[50] b) => ({result}[50] y) {{ y = {op}(a, b) }}")
    report = repro(*case_of(tmp_path, model, a=a, b=b), "--runner", tmp_path / "runner.py")
    assert report["includes_original_data"] is False
    assert not any(np.isin(array, [*a, *b]).any() for array in load_values(tmp_path / "out/inputs.npz").values())


TWO_LENGTHS = """g (float[N,4] a, float[N,4] b) => (float[N,4] y) { p = Relu(a)  y = Add(p, b) }"""


def test_inputs_that_give_one_dimension_two_sizes_are_named_as_the_cause(tmp_path):
    case = case_of(tmp_path, parse(TWO_LENGTHS), a=normal(2, 4), b=normal(3, 4))
    said = "the dimension 'N' is 2 in 'a' and 3 in 'b'"
    assert said in biopsy("compare", *case, status=1).stderr
    assert said in biopsy("repro", *case, "-o", tmp_path / "out").stderr
    assert "The inputs contradict the model" in (tmp_path / "out/REPORT.md").read_text()


def test_so_they_are_where_only_the_reference_minds(tmp_path):
    lenient = THROUGH_FLOATS.replace("Mod", "Add").replace("np.mod(a.astype(float), b)", "(a + b[:2])")
    (tmp_path / "lenient.py").write_text(lenient)
    case = case_of(tmp_path, parse(TWO_LENGTHS), a=normal(2, 4), b=normal(3, 4))
    statement = repro(*case, "--runner", tmp_path / "lenient.py", status=1)["statement"]
    assert ("the dimension 'N' is 2 in 'a'" in statement, "--timeout" in statement) == (True, False)


@pytest.mark.parametrize(("index", "is_the_models"), [(7, True), (2, False)])
def test_an_error_is_called_the_models_only_if_the_specification_forbids_the_operands(tmp_path, index, is_the_models):
    (tmp_path / "runner.py").write_text(
        "import onnx, onnxruntime\n"
        "def load(path):\n"
        "    session = onnxruntime.InferenceSession(path)\n"
        "    def run(inputs):\n"
        "        assert all(node.op_type != 'Gather' for node in onnx.load(path).graph.node) or "
        f"{is_the_models}, 'no kernel'\n"
        "        return dict(zip([port.name for port in session.get_outputs()], session.run(None, inputs)))\n"
        "    return run\n"
    )
    text = "g (float[5,4] x, int64[2] i) => (float[2,4] y) { a = Relu(x)  y = Gather(a, i) }"
    repro(*case_of(tmp_path, parse(text), x=normal(5, 4), i=np.array([1, index])), "--runner", tmp_path / "runner.py")
    details = " ".join(json.loads((tmp_path / "out/report.json").read_text())["details"])
    assert ("the cause is in the model or its inputs" in details) == is_the_models
