"""`bench`. A planted sleep is the only time that these tests rely on."""

import csv
import json

import pytest

from support import tflite_models
from support.cli import ROOT, biopsy, biopsy_json
from support.onnx_models import parse, save

FAULTY = ROOT / "tests/support/faulty_onnx.py"
BRIEFLY = ("--seconds", "0.02")


@pytest.fixture
def model(tmp_path):
    text = "g (float[8] x) => (float[8] y) { [one] a = Sin(x) [two] b = Sin(a) y = Exp(b) }"
    return save(parse(text), tmp_path / "model.onnx")


def test_the_slowed_operator_ranks_first(tmp_path, model):
    runners = ("--runner", f"{FAULTY}:slow=Exp,by=0.02", "--reference", "onnxruntime:opt=none")
    report = biopsy_json("bench", model, "--per-op", *runners, *BRIEFLY, "--csv", tmp_path / "times.csv")
    slow, other = report["pieces"]
    assert (slow["op"], slow["flagged"], other["op"], other["nodes"]) == ("Exp", True, "Sin", ["one", "two"])
    assert slow["ratio"] == pytest.approx(slow["median_seconds"] / slow["reference"]["median_seconds"])
    assert other["total_seconds"] == pytest.approx(2 * max(other["median_seconds"] - report["call_seconds"], 0))

    whole, reference = report["model"]
    assert whole["ratio"] == pytest.approx(whole["median_seconds"] / reference["median_seconds"])
    assert report["sum_seconds"] == pytest.approx(slow["median_seconds"] + 2 * other["median_seconds"])
    assert report["sum_less_calls_seconds"] == pytest.approx(slow["total_seconds"] + other["total_seconds"])
    assert report["sum_over_whole"] == pytest.approx(report["sum_less_calls_seconds"] / whole["median_seconds"])
    with open(tmp_path / "times.csv") as file:
        medians = [float(row["median_seconds"]) for row in csv.DictReader(file)]
    assert medians == [row["median_seconds"] for row in (whole, reference, slow, other)]


FUSING = """g (float[4,2] x) => (float[4,2] y) <float[2,2] w = {1, 2, 3, 4}, float[2] b = {5, 6}> {
    [folded] v = Neg(w)
    [product1] p = MatMul(x, v)  [bias1] q = Add(p, b)  [relu1] r = Relu(q)
    [product2] s = MatMul(r, v)  [bias2] t = Add(s, b)  [relu2] u = Relu(t)
    [last] y = Sin(u)
}"""


def test_nodes_that_fuse_are_timed_together_and_folded_ones_not_at_all(tmp_path):
    report = biopsy_json("bench", save(parse(FUSING), tmp_path / "model.onnx"), "--per-op", *BRIEFLY)
    pieces = {piece["op"]: (piece["count"], piece["fused"], piece["nodes"]) for piece in report["pieces"]}
    names = ["product1", "bias1", "relu1", "product2", "bias2", "relu2"]
    assert pieces == {"FusedGemm": (2, 3, names), "Sin": (1, 1, ["last"])}
    assert report["knows_fusions"]


def test_each_kernel_of_an_int8_model_is_a_piece(tmp_path):
    text = """g (float[4,2] x) => (float[4,2] y) <int8[2,2] w = {1, 2, 3, 4}, float s = {0.1}, int8 z = {0}> {
        v = DequantizeLinear(w, s, z)  q = QuantizeLinear(x, s, z)  a = DequantizeLinear(q, s, z)
        p = MatMul(a, v)  r = QuantizeLinear(p, s, z)  y = DequantizeLinear(r, s, z) }"""
    report = biopsy_json("bench", save(parse(text), tmp_path / "model.onnx"), "--per-op", *BRIEFLY)
    assert {piece["op"] for piece in report["pieces"]} == {"QuantizeLinear", "QLinearMatMul", "DequantizeLinear"}


def test_a_runner_that_fuses_nothing_has_a_piece_for_each_node(tmp_path):
    model = save(parse(FUSING), tmp_path / "model.onnx")
    report = biopsy_json("bench", model, "--per-op", "--runner", "onnxruntime:opt=none", *BRIEFLY)
    assert {piece["op"] for piece in report["pieces"]} == {"Neg", "MatMul", "Add", "Relu", "Sin"}


def test_parts_that_do_not_add_up_are_said_not_to(tmp_path, model):
    runner = tmp_path / "slow_as_a_whole.py"
    runner.write_text(
        "import onnx, time\n"
        "def load(path):\n"
        "    seconds = 0.02 * (len(onnx.load(path).graph.node) > 1)\n"
        "    return lambda inputs: time.sleep(seconds) or inputs\n"
    )
    assert "more than 25% off" in biopsy("bench", model, "--per-op", "--runner", runner, *BRIEFLY).stdout


def test_runners_take_turns_and_warm_up_is_left_out(tmp_path, model):
    log, runner = tmp_path / "log", tmp_path / "logging_runner.py"
    runner.write_text(
        f"def load(path, tag):\n"
        f"    log = open({str(log)!r}, 'a', buffering=1)\n"
        f"    print(tag.upper(), file=log)\n"
        f"    return lambda inputs: print(tag, file=log) or inputs\n"
    )
    report = biopsy_json("bench", model, "--runner", f"{runner}:tag=a", "--reference", f"{runner}:tag=b", *BRIEFLY)
    events = log.read_text().split()
    assert "".join(filter(str.isupper, events)) == "ABBAABBAAB"
    assert 15 <= report["model"][0]["runs"] <= events.count("a") - 2 * 5


def test_a_folder_goes_on_past_pieces_that_crash_or_are_missing(tmp_path):
    text = "g (float[8] x) => (float[8] y) { a = Exp(x) b = Sin(a) c = Sin(b) y = Abs(c) }"
    biopsy("explode", save(parse(text), tmp_path / "m.onnx"), "-o", tmp_path / "pieces", "--record")
    (tmp_path / "pieces/003.Abs.onnx").unlink()
    ran, crashed, missing = biopsy_json("bench", tmp_path / "pieces", "--runner", f"{FAULTY}:crash=Exp", *BRIEFLY)[
        "pieces"
    ]
    assert (ran["op"], ran["count"], ran["recorded"]) == ("Sin", 2, True)
    assert (crashed["op"], crashed["failure"]["kind"]) == ("Exp", "crash")
    assert "003.Abs.onnx" in missing["note"]


def test_inner_regions_are_timed_but_not_added_twice(tmp_path):
    report = biopsy_json("bench", tflite_models.loop_with_culprit(tmp_path / "loop.tflite"), "--per-op", *BRIEFLY)
    totals = {piece["op"]: piece["total_seconds"] for piece in report["pieces"]}
    assert totals.keys() == {"SIN", "WHILE", "COS", "LESS", "ADD", "TANH", "ELU"}
    assert report["sum_less_calls_seconds"] == pytest.approx(totals["SIN"] + totals["WHILE"] + totals["COS"])
    assert report["call_seconds"] is not None


def test_a_model_that_fails_is_a_finding(model):
    assert "SIGABRT" in biopsy("bench", model, "--runner", f"{FAULTY}:crash=Exp", status=1).stdout


def test_a_folder_needs_a_manifest(tmp_path):
    assert "manifest.json" in biopsy("bench", tmp_path, status=2).stderr
    (tmp_path / "manifest.json").write_text(json.dumps({"pieces": [7]}))
    assert "not a manifest" in biopsy("bench", tmp_path, status=2).stderr


def test_no_report_replaces_the_model(model):
    before = model.read_bytes()
    biopsy("bench", model, "--html", model, "--force", status=2)
    assert model.read_bytes() == before
