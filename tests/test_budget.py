"""One deadline bounds all that a command does, and a search goes on under other conditions."""

import json

import pytest

from support.cli import ROOT, biopsy, biopsy_json
from support.onnx_models import op_types, parse, save

# It would never end by itself, so these tests need no stopwatch.
STALLING = """
import os, runpy, time
faulty = runpy.run_path({faulty!r})
def load(path):
    with open({calls!r}, "a") as calls:
        calls.write(".")
    if os.path.getsize({calls!r}) == {stall_at}:
        time.sleep(3600)
    return faulty["load"](path, scale="Elu")
"""


def chain(folder):
    body = " ".join(f"v{i + 1} = {'Elu' if i == 30 else 'Neg'}(v{i})" for i in range(32))
    return save(parse(f"g (float[4] v0) => (float[4] v32) {{ {body} }}"), folder / "model.onnx")


def stalling(folder, at):
    faulty = str(ROOT / "tests/support/faulty_onnx.py")
    (folder / "runner.py").write_text(STALLING.format(faulty=faulty, calls=str(folder / "calls"), stall_at=at))
    return ["--runner", folder / "runner.py"]


@pytest.mark.parametrize(
    ("at", "verdict"),
    [(1, "out_of_budget"), (2, "out_of_budget"), (3, "out_of_budget"), (4, "out_of_budget"), (5, "wrong_node")],
    ids=["probe", "whole", "recording", "pieces", "after the wrong piece"],
)
def test_the_deadline_stops_compare_in_the_middle_of_a_run(tmp_path, at, verdict):
    report = biopsy_json(
        "compare", chain(tmp_path), "--locate", "-j1", *stalling(tmp_path, at), "--max-time", 4, status=1
    )
    assert (report["verdict"], report["out_of_budget"]) == (verdict, True)


def test_an_open_question_gives_no_folder_and_can_be_resumed(tmp_path):
    flags = [chain(tmp_path), "-o", tmp_path / "out", *stalling(tmp_path, at=4)]
    report = biopsy_json("repro", *flags, "--max-time", 5, status=1)
    assert (report["outcome"], report["out_of_budget"], (tmp_path / "out").exists()) == ("out_of_budget", True, False)

    def loads_for(*arguments):
        before = (tmp_path / "calls").stat().st_size
        biopsy("repro", *arguments)
        return (tmp_path / "calls").stat().st_size - before

    resumed = loads_for(*flags, "--resume")
    assert op_types(tmp_path / "out" / "model.onnx") == ["Elu"]
    assert resumed < loads_for(*flags, "--force")


def test_at_most_ten_checks_follow_the_deadline(tmp_path):
    calls = tmp_path / "calls"
    check = f"printf . >> {calls}; [ $(wc -c < {calls}) != 7 ] || sleep 3600; ! grep -q Elu {{model}}"
    report = biopsy_json("repro", chain(tmp_path), "-o", tmp_path / "out", "--check", check, "--max-time", 5)
    assert (report["out_of_budget"], report["nodes"]["after"]) == (True, 16)
    assert len(calls.read_text()) <= 7 + 10


def test_a_limit_of_checks_that_ends_among_batches_holds_for_any_number_of_jobs(tmp_path):
    body = " ".join(f"v{i + 1} = Sin(v{i})" for i in range(600))
    model = save(parse(f"g (float[4] v0) => (float[4] v600) {{ {body} }}"), tmp_path / "model.onnx")
    one, four = (
        biopsy_json("reduce", model, "-o", tmp_path / f"out{jobs}", "--max-checks", 11, "-j", jobs, status=1)
        for jobs in (1, 4)
    )
    assert (one["outcome"], four["outcome"], one["checks"]) == ("out_of_budget", "out_of_budget", four["checks"])


def test_verdicts_from_another_timeout_are_checked_again_from_the_best_model(tmp_path):
    calls = tmp_path / "calls"
    flags = [chain(tmp_path), "-o", tmp_path / "out", "--check", f"printf . >> {calls}; ! grep -q Elu {{model}}"]
    first = biopsy_json("reduce", *flags, "--timeout", 50)

    def calls_to_resume(timeout):
        calls.write_text("")
        report = biopsy_json("reduce", *flags, "--timeout", timeout, "--resume")
        assert op_types(tmp_path / "out" / "model.onnx") == ["Elu"]
        return len(calls.read_text()), report["checks"]

    assert calls_to_resume(50) == (3, first["checks"])
    made, counted = calls_to_resume(60)
    assert made == counted < first["checks"]
    assert calls_to_resume(60) == (3, counted)


def test_another_release_of_the_runtime_is_no_reason_to_refuse_or_to_trust(tmp_path):
    flags = [chain(tmp_path), "-o", tmp_path / "out", *stalling(tmp_path, at=0)]
    biopsy("reduce", *flags, "--max-checks", 30)
    runner = tmp_path / "runner.py"
    runner.write_text(runner.read_text().replace('scale="Elu"', ""))
    assert biopsy_json("reduce", *flags, "--resume", status=1)["outcome"] == "does_not_fail"
    assert json.loads((tmp_path / "out" / "report.json").read_text())["outcome"] == "written"
