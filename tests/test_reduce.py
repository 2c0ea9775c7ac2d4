"""The search under awkward checks and every kind of failure."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from support.chains import chain_model, result_of, search
from support.cli import EXECUTABLE, biopsy, run_script
from support.onnx_models import normal, op_types, parse, save

HAS_ELU = "! grep -q Elu {model}"


def faulty_runner(folder, fault):
    """onnxruntime, except that it runs `fault` for a model with an Elu."""
    (folder / "runner.py").write_text(f"""
import os, time, onnxruntime
def load(path, **keys):
    session = onnxruntime.InferenceSession(path)
    def run(inputs):
        outputs = dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs)))
        if b"Elu" in open(path, "rb").read():
            {fault}
        return outputs
    return run
""")
    return folder / "runner.py"


@pytest.mark.parametrize(
    ("kind", "fault", "flags"),
    [
        ("crash", "os.abort()", []),
        ("error", "raise RuntimeError(f'bad kernel in {path} at {list(inputs)}')", []),
        ("hang", "time.sleep(60)", ["--timeout", "1.5"]),
        ("mismatch", "outputs = {name: value + 1 for name, value in outputs.items()}", []),
        ("slow", "time.sleep(0.03)", ["--slower-than", "50"]),
    ],
)
def test_every_kind_of_failure_is_reduced_and_shown(tmp_path, kind, fault, flags):
    model, runner = chain_model(tmp_path, Elu=29), faulty_runner(tmp_path, fault)
    report = search(model, "--runner", runner, *flags)
    assert (report["failure"]["kind"], result_of(model)) == (kind, ["Elu"])
    assert run_script(tmp_path / "out", runner).returncode == 1
    assert run_script(tmp_path / "out").returncode == 2
    assert not any(str(tmp_path) in path.read_text("latin-1") for path in (tmp_path / "out").rglob("*.*"))


def test_reduce_keeps_names(tmp_path):
    model = chain_model(tmp_path, Elu=7)
    search(model, "--check", HAS_ELU, command="reduce")
    assert b"hidden_7" in (tmp_path / "out" / "model.onnx").read_bytes()


@pytest.mark.parametrize("phase", [0, 1])
def test_a_check_that_fails_one_time_in_two_is_detected_and_handled(tmp_path, phase):
    model, calls = chain_model(tmp_path, Elu=29), tmp_path / "calls"
    report = search(model, "--check", f"printf . >> {calls}; [ $(($(wc -c < {calls}) % 2)) = {phase} ] || {HAS_ELU}")
    assert result_of(model) == ["Elu"]
    assert report["failure_rate"] == 0.5


def is_alive(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and status.read_text().rpartition(")")[2].split()[0] != "Z"


def test_a_check_that_hangs_is_the_failure_and_its_children_are_killed(tmp_path):
    model, pids = chain_model(tmp_path, Elu=3), tmp_path / "pids"
    report = search(model, "--check", f"{HAS_ELU} || {{ sleep 100 & echo $! >> {pids}; wait; }}", "--timeout", "0.4")
    assert (report["failure"]["kind"], result_of(model)) == ("hang", ["Elu"])
    assert not any(map(is_alive, pids.read_text().split()))


def test_a_candidate_that_hangs_is_not_the_failure(tmp_path):
    model = chain_model(tmp_path, Elu=30, Sin=2)
    search(model, "--check", "grep -q Elu {model} && exit 1; ! grep -q Sin {model} || sleep 100", "--timeout", "0.5")
    assert result_of(model) == ["Elu"]


def test_a_check_that_always_fails_is_refused(tmp_path):
    model = chain_model(tmp_path, Elu=3)
    message = biopsy("repro", model, "-o", tmp_path / "out", "--check", "false {model}", status=2).stderr
    assert "on every model" in message
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.parametrize(
    ("check", "complaint"), [("false", "{model}"), ("no-such-compiler {model}", "cannot be started")]
)
def test_a_check_that_cannot_work_is_explained(tmp_path, check, complaint):
    assert complaint in biopsy("repro", chain_model(tmp_path), "-o", tmp_path / "o", "--check", check, status=2).stderr


def test_the_search_stays_on_the_first_of_two_bugs_and_saves_the_other(tmp_path):
    model = chain_model(tmp_path, Elu=33, Sin=4)
    report = search(model, "--check", "grep -q Elu {model} && exit 7; grep -q Sin {model} && exit 9; true")
    assert (report["failure"]["exit_status"], result_of(model)) == (7, ["Elu"])
    (other,) = (tmp_path / "out.private" / "other").iterdir()
    assert "Sin" in op_types(other / "model.onnx")


def test_two_errors_of_a_runner_are_told_apart_by_their_words(tmp_path):
    model = chain_model(tmp_path, Elu=33, Selu=4)
    runner = faulty_runner(tmp_path, "raise ValueError('negative slope')")
    runner.write_text(
        runner.read_text().replace(
            "return outputs", "assert b'Selu' not in open(path, 'rb').read()\n        return outputs"
        )
    )
    search(model, "--runner", runner)
    assert result_of(model) == ["Elu"]


def test_only_the_matched_line_of_a_checks_output_is_quoted(tmp_path):
    model = chain_model(tmp_path, Elu=33)
    check = "echo host build-17; grep -q Elu {model} && echo no kernel for {model}; exit 1"
    report = search(model, "--check", check, "--fail-regex", "no kernel|/home/ann")
    assert (report["failure"]["message"], result_of(model)) == ("no kernel for model.onnx", ["Elu"])
    assert not any(re.search(b"build-17|/home/ann", path.read_bytes()) for path in (tmp_path / "out").rglob("*.*"))
    assert run_script(tmp_path / "out", check).returncode == 1
    assert run_script(tmp_path / "out", "echo {model}; exit 1").returncode == 2


def test_a_healthy_sqrt_ahead_of_the_guilty_one_is_not_blamed(tmp_path):
    text = """g (float[32] x) => (float[32] y) {
        size = Abs(x)  healthy = Sqrt(size)  shifted = Sub(healthy, shift)  guilty = Sqrt(shifted)  y = Tanh(guilty)
    }"""
    model = save(parse(text, shift=np.float32(0.4)), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", normal(32))
    report = search(model, "--inputs", tmp_path / "x.npy")
    names = json.loads((tmp_path / "out.private" / "names.json").read_text())["names"]
    assert result_of(model) == ["Sqrt"]
    assert {entry["original"] for entry in names} == {"shifted", "guilty", "g"}
    assert any("lies in [-" in line for line in report["details"])
    assert any("fault is the model's" in line for line in report["details"])


def test_a_bug_that_needs_an_original_weight_is_shared_only_on_request(tmp_path):
    text = """g (float[8,8] x) => (float[8,8] y) {
        a = MatMul(x, first)  b = Gemm(a, second, third)  y = MatMul(b, fourth)
    }"""
    weights = {name: normal(8, 8, seed=i) for i, name in enumerate(["first", "second", "third", "fourth"])}
    model, needle = save(parse(text, **weights), tmp_path / "model.onnx"), weights["second"].tobytes()
    calls = tmp_path / "calls"
    check = f"printf . >> {calls}; ! od -An -v -tx1 {{model}} | tr -d ' \\n' | grep -q {needle.hex()}"
    report = search(model, "--check", check, status=1)
    assert report["original_data"] == ["the weight second float32[8,8]"]
    assert not (tmp_path / "out").exists()

    resumed = search(model, "--check", check, "--resume", "--allow-original-data")
    assert len(calls.read_text()) == resumed["checks"]
    shipped = (tmp_path / "out" / "model.onnx").read_bytes()
    assert needle in shipped
    assert weights["third"].tobytes()[:8] not in shipped
    assert "includes original data" in (tmp_path / "out" / "REPORT.md").read_text()
    assert "second" not in (tmp_path / "out" / "report.json").read_text()


def test_a_real_input_is_not_shipped_for_being_an_exponent(tmp_path):
    model = save(
        parse("g (float[8] x) => (float[8] y) { y = Pow(base, x) }", base=np.float32(2)), tmp_path / "model.onnx"
    )
    np.save(tmp_path / "x.npy", normal(8))
    search(model, "--check", "! grep -q Pow {model}", "--inputs", tmp_path / "x.npy")
    assert not np.isin(normal(8), *np.load(tmp_path / "out" / "inputs.npz").values()).any()


@pytest.mark.parametrize(("rows", "ids"), [("tokens", [2, 417, 382, 293]), ("zero", [2, 41737, 38291, 29383])])
def test_ids_are_not_shipped_for_standing_beside_a_length(tmp_path, rows, ids):
    text = f"""g (int64[4] x) => (float[n,2] y) <int64[2] parts = {{1, 3}}, int64[1] zero = {{0}}> {{
        length, tokens = Split(x, parts)  e = Gather(table, {rows})  y = Slice(e, zero, length) }}"""
    model = save(parse(text, table=normal(500, 2)), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", ids)
    check = "! { grep -q Split {model} && grep -q Gather {model} && grep -q Slice {model}; }"
    search(model, "--check", check, "--inputs", tmp_path / "x.npy")
    assert not any(np.isin(ids[1:], array).any() for array in np.load(tmp_path / "out" / "inputs.npz").values())


def test_an_overflow_needs_no_real_data(tmp_path):
    model = save(parse("g (float[4] x) => (float[4] y) { y = Exp(x) }"), tmp_path / "model.onnx")
    assert search(model, "--range", "x=100,200")["failure"]["kind"] == "nonfinite"


def test_a_random_operator_is_no_bug(tmp_path):
    model = save(parse("g (float[8] x) => (float[8] y) { y = RandomNormalLike(x) }"), tmp_path / "model.onnx")
    assert search(model, status=1)["outcome"] == "does_not_fail"


def test_nodes_after_a_custom_operator_can_be_cut(tmp_path):
    model = chain_model(tmp_path, Elu=17, **{"vendor.Mystery": 2})
    search(model, "--check", HAS_ELU)
    assert result_of(model) == ["Elu"]


def test_nodes_between_two_culprits_are_bypassed(tmp_path):
    model = chain_model(tmp_path, Elu=5, Sin=30)
    connected = f"{EXECUTABLE} inspect {{model}} | grep -A2 Inputs | grep -q Outputs"
    search(model, "--check", f"! ( grep -q Elu {{model}} && grep -q Sin {{model}} && {connected} )")
    assert result_of(model) == ["Elu", "Sin"]


def test_a_loop_that_matters_is_reduced_inside(tmp_path):
    text = """g (float[4] x) => (float[4] y) {
        y = Loop(trips, , x) <body = b (int64 i, bool go, float[4] s) => (bool more, float[4] t) {
            more = Identity(go)  a = Tanh(s)  b = Sin(a)  c = Elu(b)  d = Cos(c)  t = Tanh(d)
        }>
    }"""
    model = save(parse(text, trips=np.int64(3)), tmp_path / "model.onnx")
    search(model, "--check", "! ( grep -q Elu {model} && grep -q Loop {model} )")
    assert set(result_of(model)) - {"Identity"} == {"Loop", "Elu"}
    biopsy("run", tmp_path / "out" / "model.onnx")


def test_a_function_is_inlined_with_its_attributes(tmp_path):
    text = """g (float[4] x) => (float[4] y) { a = local.Block<slope = 0.25>(x)  y = Tanh(a) }
    <domain: "local", opset_import: ["": 21]>
    Block <slope> (i) => (o) { a = Sin(i)  b = Elu<alpha: float = @slope>(a)  o = Cos(b) }"""
    report = search(save(parse(text), tmp_path / "model.onnx"), "--check", HAS_ELU)
    assert report["nodes"]["after"] == 1
    assert "alpha=0.25" in report["graph"]


def test_it_needs_no_runtime_with_a_check(tmp_path):
    model = chain_model(tmp_path, Elu=21)
    biopsy("repro", model, "-o", tmp_path / "out", "--check", HAS_ELU, env=os.environ | {"BIOPSY_PYTHON": "/none"})
    assert result_of(model) == ["Elu"]


def test_an_operator_that_no_runner_can_load_is_found(tmp_path):
    model = chain_model(tmp_path, **{"vendor.Mystery": 17})
    report = search(model)
    assert (report["failure"]["phase"], result_of(model)) == ("load", ["Mystery"])


def test_the_number_of_jobs_changes_nothing(tmp_path):
    model = chain_model(tmp_path, Elu=5, Sin=30)
    results = []
    for jobs in (1, 4):
        report = search(model, "--check", "! ( grep -q Elu {model} && grep -q Sin {model} )", "--jobs", jobs, "--force")
        results.append((report["checks"], (tmp_path / "out" / "model.onnx").read_bytes()))
    assert results[0] == results[1]


def test_a_budget_bounds_the_checks_and_the_search_can_go_on(tmp_path):
    model, calls = chain_model(tmp_path, Elu=38), tmp_path / "calls"
    check = f"printf . >> {calls}; {HAS_ELU}"
    report = search(model, "--check", check, "--max-checks", 11)
    assert report["out_of_budget"]
    assert report["checks"] <= 11
    assert 1 < len(result_of(model)) < 40
    calls.write_text("")
    resumed = search(model, "--check", check, "--resume")
    assert len(calls.read_text()) < resumed["checks"]
    assert result_of(model) == ["Elu"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_search_resumes_without_repeating_checks(tmp_path, how):
    model, calls, stalled = chain_model(tmp_path, Elu=38), tmp_path / "calls", tmp_path / "stalled"
    stall = f"if [ $(wc -c < {calls}) = 9 ]; then touch {stalled}; sleep 3; fi"
    check = f"printf . >> {calls}; {stall}; {HAS_ELU}"
    process = subprocess.Popen([EXECUTABLE, "repro", model, "-o", tmp_path / "out", "--check", check])
    while not stalled.exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(how)
    assert process.wait() in (-how, 128 + how)
    assert not (tmp_path / "out").exists()
    assert 1 < len(op_types(tmp_path / "out.private" / "best" / "model.onnx")) < 40
    assert "--resume" in biopsy("repro", model, "-o", tmp_path / "out", "--check", check, status=2).stderr

    report = search(model, "--check", check, "--resume")
    assert result_of(model) == ["Elu"]
    assert len(calls.read_text()) == report["checks"] + 1
    assert list((tmp_path / "out.private").glob(".*")) == []
