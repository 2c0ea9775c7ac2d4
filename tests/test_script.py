"""`run.py` holds no second opinion: for a pass, the same failure and another one, it says what the judge says."""

import json
import sys

import numpy as np
import pytest

from support.cli import biopsy, biopsy_json, run_script
from support.onnx_models import normal, parse, save

RUNNER = """
import os, time, numpy as np, onnxruntime
def load(path):
    session = onnxruntime.InferenceSession(path)
    def run(inputs):
        outputs = dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs)))
        change = lambda edit: outputs.update({name: edit(value) for name, value in outputs.items()})
        if b"Elu" in open(path, "rb").read():
            FAULT
        return outputs
    return run
"""
NAN = "change(lambda y: y * np.nan)"
# The failure, the flags that show it, and another one that comes close.
KINDS = {
    "crash": ("os.abort()", [], "os.kill(os.getpid(), 11)"),
    "error": ("raise ValueError('no int8 kernel')", [], "raise ValueError('no int32 kernel')"),
    "hang": ("time.sleep(60)", ["--timeout", "3"], "os.abort()"),
    "mismatch": ("change(lambda y: y + 1)", [], NAN),
    "nonfinite": (NAN, ["--reference", "RUNNER"], "raise ValueError()"),
    "slow": ("time.sleep(0.03)", ["--slower-than", "50"], "raise ValueError('no')"),
}


def runner_with(folder, name, fault):
    (folder / name).write_text(RUNNER.replace("FAULT", fault))
    return folder / name


def elu(folder):
    return save(parse("g (float[4] x) => (float[4] y) { y = Elu(x) }"), folder / "model.onnx")


def as_status(report, first):
    """What the judge says of a shipped model, in run.py's terms."""
    if report["outcome"] == "does_not_fail":
        return 0
    wrong_alike = report["criterion"].get("difference") == first["criterion"].get("difference")
    return 1 if report["failure"] == first["failure"] and wrong_alike else 2


def reduced(model, out, *flags):
    report = biopsy_json("reduce", model, "-o", out, *flags, status=None)
    return json.loads((out / "report.json").read_text()) if out.exists() else report


@pytest.mark.parametrize("kind", KINDS)
def test_the_script_agrees_with_the_judge_on_a_runner(tmp_path, kind):
    fault, flags, other = KINDS[kind]

    def flags_for(runner):
        own_flags = [runner if flag == "RUNNER" else flag for flag in flags]
        return ["--runner", runner, "--inputs", tmp_path / "x.npy", *own_flags]

    out = tmp_path / "out"
    np.save(tmp_path / "x.npy", normal(4))
    first = reduced(elu(tmp_path), out, *flags_for(runner_with(tmp_path, "first.py", fault)))
    assert first["failure"]["kind"] == kind
    for status, behaviour in enumerate(["pass", fault, other]):
        runner = runner_with(tmp_path, f"runner_{status}.py", behaviour)
        assert run_script(out, runner).returncode == status
        if status != 1:  # The first reduction was that one.
            again = reduced(out / "model.onnx", tmp_path / f"again_{status}", *flags_for(runner))
            assert as_status(again, first) == status


def test_the_script_agrees_with_the_judge_on_a_command(tmp_path):
    out, flags = tmp_path / "out", ["--fail-regex", "no .* kernel"]
    commands = [f"grep -q Elu {{model}} || exit 0; echo no int8 kernel; exit {status}" for status in (3, 4)]
    first = reduced(elu(tmp_path), out, "--check", commands[0], *flags)
    for status, command in [(0, ": {model}"), (1, commands[0]), (2, commands[1])]:
        assert run_script(out, command).returncode == status
        assert (
            as_status(reduced(out / "model.onnx", tmp_path / f"again_{status}", "--check", command, *flags), first)
            == status
        )


def test_the_script_applies_the_tolerance_that_the_user_gave(tmp_path):
    runner = runner_with(tmp_path, "first.py", "change(lambda y: y + 90)")
    biopsy("repro", elu(tmp_path), "-o", tmp_path / "out", "--runner", runner, "--atol", 0.5, "--rtol", 0)
    for status, error in (0, 0.49), (1, 0.51):
        runner = runner_with(tmp_path, f"runner_{status}.py", f"change(lambda y: y + np.float32({error}))")
        assert run_script(tmp_path / "out", runner).returncode == status


@pytest.mark.parametrize(("error", "fails"), [(0.49, False), (0.51, True)])
def test_every_command_gives_one_verdict_at_the_edge_of_the_tolerance(tmp_path, error, fails):
    runner = runner_with(tmp_path, "runner.py", f"change(lambda y: y + np.float32({error}))")
    flags = [elu(tmp_path), "--runner", runner, "--atol", 0.5, "--rtol", 0]
    for words in ["compare"], ["compare", "--locate"]:
        assert (biopsy_json(*words, *flags, status=int(fails))["verdict"] != "agree") == fails
    for command in "reduce", "repro":
        report = biopsy_json(command, *flags, "-o", tmp_path / command, status=int(not fails))
        assert report["outcome"] == ("written" if fails else "does_not_fail")
    biopsy("blame", *flags, status=int(not fails))


def test_the_script_retries_a_flaky_command(tmp_path):
    calls = tmp_path / "calls"
    check = f"printf . >> {calls}; [ $(($(wc -c < {calls}) % 3)) != 0 ] || ! grep -q Elu {{model}}"
    biopsy("repro", elu(tmp_path), "-o", tmp_path / "out", "--check", check)
    assert [run_script(tmp_path / "out", check).returncode for _ in range(3)] == [1, 1, 1]


def test_no_folder_is_written_unless_its_script_shows_the_failure(tmp_path):
    runner = runner_with(tmp_path, "runner.py", "assert not sys.argv[0].endswith('worker.py')")
    runner.write_text("import sys\n" + runner.read_text().replace("sys.argv[0]", "sys.orig_argv[1]"))
    report = biopsy_json("repro", elu(tmp_path), "-o", tmp_path / "out", "--runner", runner, status=1)
    assert ("run.py did not show" in report["statement"], (tmp_path / "out").exists()) == (True, False)


def test_what_a_check_leaves_beside_the_model_is_not_shipped(tmp_path):
    biopsy("repro", elu(tmp_path), "-o", tmp_path / "out", "--check", "touch {model}.o; ! grep -q Elu {model}")
    assert not list((tmp_path / "out").glob("*.o"))


def test_a_slow_release_is_timed_in_its_own_python(tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nFAST=1 exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    runner = runner_with(tmp_path, "runner.py", "time.sleep(0 if 'FAST' in os.environ else 0.03)")
    flags = ["--runner", runner, "--reference", f"{runner}:python={python}", "--slower-than", 20]
    biopsy("repro", elu(tmp_path), "-o", tmp_path / "out", *flags)
    assert run_script(tmp_path / "out", runner, runner, f"reference.python={python}").returncode == 1
