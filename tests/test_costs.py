"""Time and memory as failures, hangs and blow-ups."""

import json
import shlex
import sys

import numpy as np
import pytest

from support.chains import chain_model, result_of, search
from support.cli import biopsy, biopsy_json, run_script
from support.onnx_models import parse, save

RUNNER = """
import time, numpy as np, onnxruntime
FORK_SAFE = True

def variations(**keys):
    return {{"optimizers": ["Innocent", "Guilty"]}}

def load(path, disable="", each="0", **keys):
    text = open(path, "rb").read()
    is_hit = b"Elu" in text and "Guilty" not in disable
    session = onnxruntime.InferenceSession(path)
    if is_hit:
        {load}
    def run(inputs):
        time.sleep(float(each) * text.count(b"Tanh"))
        if is_hit:
            {run}
        return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs)))
    return run
"""
FAULTS = {
    "slow": ({"run": "time.sleep(0.02)"}, "--slower-than"),
    "slow_load": ({"load": "time.sleep(0.2)"}, "--slower-load-than"),
    "memory": ({"load": "session.kept = np.ones(400_000_000, np.uint8)"}, "--more-memory-than"),
}


def sides(folder, keys="", **faults):
    """The runner with these faults for a model with an Elu, and the same without them."""
    (folder / "runner.py").write_text(RUNNER.format(**{"load": "pass", "run": "pass"} | faults))
    runner = f"{folder}/runner.py:{keys or 'each=0'}"
    return ["--runner", runner, "--reference", f"{runner},disable=Guilty"]


@pytest.mark.parametrize("kind", FAULTS)
def test_a_cost_is_reduced_blamed_and_shown(tmp_path, kind):
    faults, flag = FAULTS[kind]
    model, flags = chain_model(tmp_path, Elu=29), sides(tmp_path, **faults)
    report = search(model, *flags, flag, 3)
    assert (report["failure"]["kind"], result_of(model)) == (kind, ["Elu"])
    assert report["cause"]["optimizers"] == ["Guilty"]
    assert run_script(tmp_path / "out", flags[1], flags[3]).returncode == 1
    assert run_script(tmp_path / "out", flags[3], flags[3]).returncode == 0
    assert biopsy_json("blame", tmp_path / "out")["failure"]["kind"] == kind


@pytest.mark.parametrize("kind", FAULTS)
def test_a_cost_is_noticed_with_no_flag_and_its_command_reduces_it(tmp_path, kind):
    model, flags = chain_model(tmp_path, Elu=29), sides(tmp_path, **FAULTS[kind][0])
    report = search(model, *flags, status=1)
    assert report["outcome"] == "does_not_fail"
    command = report["cost_hint"]["command"]
    assert biopsy_json("compare", model, *flags)["cost_hint"]["command"].split()[:-1] == command.split()[:-1]
    assert biopsy_json(*shlex.split(command)[1:], cwd=tmp_path)["failure"]["kind"] == kind


def test_one_slow_kernel_is_found_in_a_model_that_is_hardly_slower(tmp_path):
    model, flags = chain_model(tmp_path, Elu=29), sides(tmp_path, "each=0.002", run="time.sleep(0.02)")
    report = search(model, *flags, "--slower-than", 3)
    assert result_of(model) == ["Elu"]
    assert 0.05 <= report["share_of_whole"] <= 0.3
    assert "its share of the original's" in (tmp_path / "out" / "REPORT.md").read_text()

    assert biopsy_json("compare", model, *flags, "--slower-than", 3)["verdict"] == "agree"
    located = biopsy_json("compare", model, *flags, "--slower-than", 3, "--locate", status=1)
    assert (located["verdict"], located["failure"]["kind"]) == ("too_costly", "slow")
    assert [(row["kernel"], row["count"]) for row in located["kernels"]] == [("Elu", 1), ("Tanh", 39)]


def test_the_data_keeps_what_a_cost_depends_on(tmp_path):
    model = save(parse("g (float[256] x) => (float[256] y) { y = Elu(x) }"), tmp_path / "model.onnx")
    np.savez(tmp_path / "inputs.npz", x=np.r_[np.linspace(1e-41, 1e-39, 128), np.linspace(-1, 1, 128)].astype("f4"))
    flags = sides(
        tmp_path, run="time.sleep(0.04 * np.mean([(0 < abs(x)) & (abs(x) < 1e-38) for x in inputs.values()]))"
    )
    report = search(model, "--inputs", tmp_path / "inputs.npz", *flags, "--slower-than", 5)
    assert not report["includes_original_data"]
    assert any("denormal" in line for line in report["disclosure"]["visible"])


def test_a_side_against_itself_is_no_finding(tmp_path):
    model = chain_model(tmp_path)
    flags = ["--slower-than", 2, "--slower-load-than", 2, "--more-memory-than", 2]
    report = search(model, "--reference", "onnxruntime", *flags, status=1)
    assert (report["outcome"], report["cost_hint"]) == ("does_not_fail", None)
    timed = biopsy_json("bench", model, "--reference", "onnxruntime", "--seconds", 0.2)
    run = timed["costs"][0]
    assert run["low"] <= run["ratio"] <= run["high"] and not run["differs"]
    assert "no difference" in timed["findings"][1]


def test_two_releases_are_compared_and_both_can_be_installed(tmp_path):
    older = f"onnxruntime:python={sys.prefix}/onnxruntime-1.24.2/bin/python"
    text = "g (float[8,64] x, float[64,64] w, float[64] b) => (float[8,64] y) { p = MatMul(x, w)\n y = Add(p, b) }"
    model = save(parse(text), tmp_path / "model.onnx")
    report = biopsy_json("compare", model, "--reference", older, "--locate")
    assert [(row["cost"], row["low"] is not None) for row in report["costs"]] == [
        ("run", True),
        ("load", True),
        ("memory", True),
    ]
    assert max(len(row["nodes"]) for row in report["kernels"]) >= 2, "MatMul and Add are one kernel"

    flags = sides(tmp_path, run="time.sleep(0.02)")
    search(chain_model(tmp_path, Elu=3), *flags[:2], "--reference", older, "--slower-than", 3)
    assert "onnxruntime==1.24.2\n    python run.py" in (tmp_path / "out" / "REPORT.md").read_text()


def test_a_hang_is_cut_off_early_and_shipped_with_a_margin(tmp_path):
    model, flags = chain_model(tmp_path, Elu=29), sides(tmp_path, run="time.sleep(1000)")
    report = search(model, *flags[:2], "--timeout", 10, "--max-time", 100)
    assert (report["failure"]["kind"], result_of(model), report["out_of_budget"]) == ("hang", ["Elu"], False)
    journal = [json.loads(line) for line in (tmp_path / "out.private" / "journal.jsonl").read_text().splitlines()]
    hangs = [line["seconds"] for line in journal if line.get("failure")]
    assert len(hangs) > 5 and sum(seconds >= 10 for seconds in hangs) <= 3
    assert json.loads((tmp_path / "out" / "report.json").read_text())["criterion"]["timeout"] == 10


def test_a_blow_up_is_stopped_unless_the_machine_is_just_small(tmp_path):
    model = chain_model(tmp_path, Elu=29)
    runner = sides(tmp_path, run="[np.ones(50_000_000, np.uint8) for _ in range(100)]")[1]
    source = (tmp_path / "runner.py").read_text()

    def leave_free(size):  # The worker imports this runner itself.
        (tmp_path / "runner.py").write_text(f"{source}\nimport __main__\n__main__.free_bytes = lambda: {size}")

    leave_free(0.5e9)
    assert "run short" in biopsy("repro", model, "-o", tmp_path / "out", "--runner", runner, status=2).stderr
    leave_free(3e9)
    failure = search(model, "--runner", runner)["failure"]
    assert (failure["kind"], failure["phase"], result_of(model)) == ("memory", "run", ["Elu"])
    assert run_script(tmp_path / "out", runner).returncode == 1
    assert run_script(tmp_path / "out", runner + ",disable=Guilty").returncode == 0


def test_a_runner_that_fails_while_it_is_timed_is_not_within_the_ratio(tmp_path):
    flags = sides(tmp_path, run="run.count = getattr(run, 'count', 0) + 1; assert run.count < 3")
    report = biopsy_json("compare", chain_model(tmp_path, Elu=3), *flags, "--slower-than", 2, status=None)
    assert report["verdict"] == "undecided"


def test_many_samples_are_summed_up(tmp_path):
    model = chain_model(tmp_path)
    (tmp_path / "samples").mkdir()
    for number in range(12):
        np.savez(tmp_path / "samples" / f"{number}.npz", x=np.full(4, number, np.float32))
    text = biopsy("compare", model, "--inputs", tmp_path / "samples").stdout
    assert "worst of 12 samples" in text and text.count("float32[4]") == 1


@pytest.mark.parametrize("flag", ["--slower-than", "--slower-load-than", "--more-memory-than"])
def test_a_ratio_below_one_is_refused(tmp_path, flag):
    assert f"{flag} takes a ratio" in biopsy("compare", chain_model(tmp_path), flag, 0.5, status=2).stderr
