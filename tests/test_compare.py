"""`compare`, with real runtimes and with runners that have a known fault."""

import csv
import sys

import numpy as np
import onnx
import pytest
from models import encoder, encoder_inputs, with_gemm_bug

from support import corpus, tflite_models
from support.cli import ROOT, biopsy, biopsy_json
from support.onnx_models import cast_reciprocal, normal, parse, save

FAULTY = ROOT / "tests/support/faulty_onnx.py"
FAULTY_TFLITE = ROOT / "tests/support/faulty_tflite.py"

CHAIN = "g (float[8] x) => (float[8] y) { [first] a = Sin(x) [second] b = Exp(a) [third] y = Neg(b) }"
BRANCH = """g (float[8] x) => (float[8] y) {
    yes = Constant<value = bool {1}>()
    [branch] y = If(yes) <
        then_branch = t () => (float[8] c) { [sine] a = Sin(x) [inner] b = Exp(a) c = Neg(b) },
        else_branch = e () => (float[8] d) { d = Abs(x) }>
}"""


@pytest.fixture
def chain(tmp_path):
    return save(parse(CHAIN), tmp_path / "chain.onnx")


def locate(model, *flags, status=1):
    return biopsy_json("compare", model, "--locate", *flags, status=status)


def test_a_model_that_agrees_is_loaded_whole_once_and_once_exposed(chain, tmp_path):
    runner, loads = tmp_path / "listing.py", tmp_path / "loads"
    runner.write_text(
        "import onnx, runpy\n"
        "def load(path):\n"
        "    graph = onnx.load(path).graph\n"
        f"    with open({str(loads)!r}, 'a') as file:\n"
        "        print(len(graph.node), len(graph.output), file=file)\n"
        f"    return runpy.run_path({str(FAULTY)!r})['load'](path)\n"
    )
    assert "Exposing every value changes no output." in biopsy("compare", chain, "--locate", "--runner", runner).stdout
    assert [line for line in loads.read_text().splitlines() if line.startswith("3 ")] == ["3 1", "3 3"]


def test_memory_reuse_can_be_switched_off(tmp_path):
    # The declared shapes say that d fits into the memory of a.
    text = """g (float[n] x, float[m] z) => (float[k] y) <float[n] a, float[n] b, float[n] d> {
        a = Sin(x)  b = Cos(a)  c = Concat<axis = 0>(b, z)  d = Sin(c)  y = Cos(d) }"""
    model = save(parse(text), tmp_path / "model.onnx")
    flags = ["--dim", "n=2", "--dim", "m=3", "--runner"]
    assert "re-use buffer" in biopsy("run", model, *flags, "onnxruntime", status=1).stdout
    assert "float32[5]" in biopsy("run", model, *flags, "onnxruntime:mem_reuse=0").stdout
    assert "mem_reuse is 0 or 1" in biopsy("run", model, *flags, "onnxruntime:mem_reuse=off", status=2).stderr


@pytest.mark.parametrize("inputs", ["", ", float[1500,1500] w"], ids=["constant", "with a default"])
def test_large_weights_reach_the_evaluator_and_the_recordings(tmp_path, inputs):
    text = f"g (float[2,1500] x{inputs}) => (float[2,1500] y) {{ a = MatMul(x, w)  y = Exp(a) }}"
    model = parse(text, w=normal(1500, 1500) / 100)
    model.opset_import[0].version = 13  # The evaluator upgrades it.
    path = save(model, tmp_path / "model.onnx")
    assert biopsy_json("compare", path, "--reference", "onnx-reference")["verdict"] == "agree"
    assert locate(path, "--runner", f"{FAULTY}:scale=MatMul")["first"]["op"] == "MatMul"


def test_the_evaluator_takes_the_default_domain_by_its_long_name(tmp_path):
    model = parse(CHAIN)
    model.opset_import[0].domain = "ai.onnx"
    report = biopsy_json("compare", save(model, tmp_path / "model.onnx"), "--reference", "onnx-reference")
    assert report["verdict"] == "agree"


def test_figures_match_numpy(tmp_path):
    x, offset = normal(100), normal(100, seed=1) / 10
    x[:3], offset[3] = (np.nan, np.inf, -np.inf), np.nan
    np.save(tmp_path / "x.npy", x)
    off = save(parse("g (float[100] x) => (float[100] y) { y = Add(x, w) }", w=offset), tmp_path / "off.onnx")
    right = save(parse("g (float[100] p) => (float[100] q) { q = Identity(p) }"), tmp_path / "right.onnx")
    report = biopsy_json("compare", off, right, "--inputs", tmp_path / "x.npy", status=1)

    got, wanted = (x + offset)[4:].astype(float), x[4:].astype(float)
    error = np.abs(got - wanted)
    expected = {
        "max_absolute": error.max(),
        "max_relative": (error / np.abs(wanted)).max(),
        "sqnr_db": 10 * np.log10((wanted**2).sum() / (error**2).sum()),
        "cosine": got @ wanted / np.linalg.norm(got) / np.linalg.norm(wanted),
        "nans": 2,
        "reference_nans": 1,
        "infinities": 2,
        "reference_infinities": 2,
    }
    assert report["verdict"] == "differ"
    assert {key: report["outputs"][0][key] for key in expected} == pytest.approx(expected)


def test_two_models_of_different_precision_get_the_coarser_tolerance(tmp_path):
    text = "g (TYPE[64] x) => (TYPE[64] y) { y = Exp(x) }"
    single, half = (save(parse(text.replace("TYPE", t)), tmp_path / f"{t}.onnx") for t in ("float", "float16"))
    assert biopsy_json("compare", half, single)["outputs"][0]["max_absolute"] > 1e-4
    biopsy("compare", half, single, "--rtol", "1e-6", status=1)
    assert [segment["ops"] for segment in biopsy_json("compare", half, single, "--locate")["worst"]] == [["Exp"]]


def test_another_shape_is_a_difference(tmp_path, chain):
    other = save(parse("g (float[8] x) => (float[1] y) { y = ReduceSum(x) }"), tmp_path / "sum.onnx")
    (output,) = biopsy_json("compare", chain, other, status=1)["outputs"]
    assert (output["type"], output["reference_type"], output["max_absolute"]) == ("float32[8]", "float32[1]", None)


def test_names_the_wrong_node_and_tells_own_from_accumulated_error(tmp_path, chain):
    report = locate(chain, "--runner", f"{FAULTY}:scale=Exp", "--csv", tmp_path / "nodes.csv")
    assert (report["first"]["node"], report["first"]["op"], report["several_nodes"]) == ("second", "Exp", False)
    assert [node["own"]["max_relative"] for node in report["nodes"]] == pytest.approx([0, 0.05, 0], rel=1e-4)
    assert [node["accumulated"]["max_relative"] for node in report["nodes"]] == pytest.approx([0, 0.05, 0.05], rel=1e-4)
    with open(tmp_path / "nodes.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["table"] == "nodes"]
    assert [float(row["own.max_absolute"]) for row in rows] == [node["own"]["max_absolute"] for node in report["nodes"]]


def test_a_wrong_node_is_named_although_a_later_one_undoes_its_error(tmp_path):
    text = "g (float[8] x) => (float[8] y) { a = Exp(x)  b = Sign(a)  y = Add(b, x) }"
    report = locate(save(parse(text), tmp_path / "model.onnx"), "--runner", f"{FAULTY}:scale=Exp")
    assert (report["verdict"], report["first"]["op"]) == ("wrong_node", "Exp")
    assert [node["own"]["wrong"] for node in report["nodes"]] == [8, 0, 0]


@pytest.mark.parametrize("keys", ["scale=Exp", "scale=Exp,after=Sin", "crash=Exp"])
def test_names_the_node_in_a_branch(tmp_path, keys):
    report = locate(save(parse(BRANCH), tmp_path / "if.onnx"), "--runner", f"{FAULTY}:{keys}")
    assert report["first"]["node"] == "inner"
    assert report["first"]["region"] > 0
    assert [node["node"] for node in report["group"]] == (["sine", "inner"] if "after" in keys else [])


@pytest.mark.parametrize(("op", "region", "index"), [("COS", 0, 2), ("ELU", 2, 8)])
def test_names_the_node_in_tflite(tmp_path, op, region, index):
    model = tflite_models.loop_with_culprit(tmp_path / "loop.tflite")
    first = locate(model, "--runner", f"{FAULTY_TFLITE}:swap={op}")["first"]
    assert (first["op"], first["region"], first["index"]) == (op, region, index)


def test_finds_three_steps_in_one_quantised_operator(tmp_path):
    model = tflite_models.quantised_cnn(tmp_path / "cnn.tflite", layers=5)
    first = locate(model, "--runner", f"{FAULTY_TFLITE}:shift=secret_map_3,steps=3")["first"]
    assert (first["index"], first["own"]["unit"]) == (3, "steps")
    assert first["own"]["max_absolute"] in (3, 4)


def test_names_the_gemm_of_a_real_fusion_bug(tmp_path):
    np.savez(tmp_path / "inputs.npz", **encoder_inputs())
    report = locate(save(with_gemm_bug(encoder(1)), tmp_path / "bug.onnx"), "--inputs", tmp_path / "inputs.npz")
    assert (report["first"]["op"], report["several_nodes"]) == ("Gemm", True)
    assert [node["op"] for node in report["group"]] == ["Transpose", "Gemm"]
    assert not any(node["own"]["wrong"] or node["accumulated"]["wrong"] for node in report["nodes"])


def test_names_the_nodes_of_a_real_load_failure(tmp_path):
    model = parse("g (float[8] x) => (float[8] y) { a = Sin(x) }")
    model.graph.node.extend([*cast_reciprocal("a", "b"), onnx.helper.make_node("Cos", ["b"], ["y"])])
    report = locate(save(model, tmp_path / "bug.onnx"))
    assert (report["verdict"], report["several_nodes"]) == ("runner_fails", True)
    assert {"Cast", "Mul"} <= {node["op"] for node in report["group"]}


def after_relus(count, tail, path):
    steps = " ".join(f"v{i + 1} = Relu(v{i})" for i in range(count))
    return save(parse(f"g (float[64] v0) => (float[64] y) {{ {steps} {tail} }}"), path)


def test_drift_blames_no_node_and_repro_does_not_chase_it(tmp_path):
    model, runner = after_relus(2, "y = Neg(v2)", tmp_path / "drift.onnx"), f"{FAULTY}:drift=Relu"
    report = locate(model, "--runner", runner)
    assert (report["verdict"], report["first"]) == ("drift", None)
    assert biopsy_json("repro", model, "-o", tmp_path / "out", "--runner", runner, status=1)["outcome"] == "drift"
    assert biopsy_json("blame", model, "--runner", runner, status=1)["outcome"] == "drift"
    assert list(tmp_path.iterdir()) == [model]


def test_the_question_of_drift_keeps_to_the_budget(tmp_path):
    model = after_relus(2, "y = Neg(v2)", tmp_path / "drift.onnx")
    flags = ["--runner", f"{FAULTY}:drift=Relu", "--max-time", "0.001"]
    report = biopsy_json("reduce", model, "-o", tmp_path / "out", *flags, status=1)
    assert (report["outcome"], report["out_of_budget"]) == ("out_of_budget", True)
    assert not (tmp_path / "out").exists()


def test_a_fusion_bug_behind_drift_is_still_found(tmp_path):
    model = after_relus(2, "s = Sin(v2) y = Exp(s)", tmp_path / "both.onnx")
    assert locate(model, "--runner", f"{FAULTY}:drift=Relu,scale=Exp,after=Sin")["first"]["op"] == "Exp"


@pytest.mark.parametrize(("side", "verdict"), [("--runner", "runner_fails"), ("--reference", "reference_fails")])
def test_says_which_side_fails(chain, side, verdict):
    assert biopsy_json("compare", chain, side, f"{FAULTY}:crash=Exp", status=1)["verdict"] == verdict


def test_each_side_runs_in_its_own_python(tmp_path, chain):
    python = tmp_path / "python"
    patch = "import onnxruntime, runpy, sys; onnxruntime.__version__ = '0.9'; sys.argv.pop(0)"
    start = "sys.path.insert(0, sys.argv[0].rpartition('/')[0]); runpy.run_path(sys.argv[0], run_name='__main__')"
    python.write_text(f'#!/bin/sh\nexec {sys.executable} -c "{patch}; {start}" "$@"\n')
    python.chmod(0o755)
    report = biopsy_json("compare", chain, "--reference", f"onnxruntime:python={python}")
    assert report["reference_runtime"] == "onnxruntime 0.9" != report["runtime"]
    assert report["warnings"] == []


def test_onnx_reference_agrees_with_onnxruntime(tmp_path):
    report = locate(save(parse(BRANCH), tmp_path / "if.onnx"), "--reference", "onnx-reference", status=0)
    assert report["reference_runtime"] == f"onnx {onnx.__version__}"
    assert all(node["own"] for node in report["nodes"])


def test_the_example_runner_overflows_in_exp(tmp_path):
    model = save(parse("g (float[8] x) => (float[8] y) { a = Exp(x) y = Log(a) }"), tmp_path / "m.onnx")
    runner = f"{ROOT}/examples/half_precision_runner.py:ops=Exp"
    first = locate(model, "--runner", runner, "--range", "x=12,13")["first"]
    assert (first["op"], first["own"]["infinities"], first["own"]["cosine"]) == ("Exp", 8, None)


def test_quantised_weights_that_the_runtime_fuses_are_not_blamed(tmp_path):
    model = parse(
        "g (float[4,64] x) => (float[4,32] y) { w = DequantizeLinear<axis=0, block_size=32>(q, s) y = MatMul(x, w) }",
        q=(normal(64, 32) * 30).astype(np.int8),
        s=np.full((2, 32), 0.01, np.float32),
    )
    assert locate(save(model, tmp_path / "m.onnx"), status=0)["nodes"][1]["own"]["sqnr_db"] < 60


@pytest.mark.parametrize(
    "name",
    [
        "mobilenet_uint8_labels_zip.tflite",
        "kws_hybrid.tflite",
        "face_short_fp16.tflite",
        "squeezenet_fp16_ir3.onnx",
        "qdq_multi_consumer.onnx",
    ],
)
def test_correct_models_of_coarse_arithmetic_have_no_node_blamed(name):
    model = corpus.named(name)
    report = locate(model.path, *model.input_flags(), status=0)
    assert not any(node["flagged"] for node in report["nodes"])
    assert all(node["own"] or node["op"] == "DEQUANTIZE" for node in report["nodes"])


def test_a_failure_that_every_sample_has_is_told_once(tmp_path):
    model = parse(CHAIN)
    model.graph.node[1].op_type = "NoSuchOperator"
    (tmp_path / "samples").mkdir()
    for seed in range(12):
        np.savez(tmp_path / f"samples/{seed}.npz", x=normal(8, seed=seed))
    flags = ["--inputs", tmp_path / "samples", "--html", tmp_path / "page.html"]
    text = biopsy("compare", save(model, tmp_path / "model.onnx"), *flags, status=1).stdout
    assert "onnxruntime raises an error while loading, on all 12 samples" in text
    assert "onnxruntime:opt=none fails in the same way." in text
    assert text.count("No Op registered") == (tmp_path / "page.html").read_text().count("No Op registered") == 1
