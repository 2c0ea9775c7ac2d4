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
    assert other["total_seconds"] == pytest.approx(2 * other["median_seconds"])

    whole, reference = report["model"]
    assert whole["ratio"] == pytest.approx(whole["median_seconds"] / reference["median_seconds"])
    assert report["sum_seconds"] == pytest.approx(slow["total_seconds"] + other["total_seconds"])
    assert report["sum_over_whole"] == pytest.approx(report["sum_seconds"] / whole["median_seconds"])
    with open(tmp_path / "times.csv") as file:
        medians = [float(row["median_seconds"]) for row in csv.DictReader(file)]
    assert medians == [row["median_seconds"] for row in (whole, reference, slow, other)]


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
    assert report["sum_seconds"] == pytest.approx(totals["SIN"] + totals["WHILE"] + totals["COS"])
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
