"""Failures that need a model that has run before."""

import json

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from support import tflite_models
from support.cli import ROOT, biopsy, biopsy_json, run_script
from support.onnx_models import normal, op_types, parse, save
from support.runtimes import load_values

STALE = f"{ROOT / 'bench' / 'bugs' / 'stale_runner.py'}:runtime=onnxruntime,op=Sin"
# With a Sin in the model, `fault` ends the run with that number, or any whose input is longer than the first was.
COUNTING = """
import os, onnx, onnxruntime

def load(path, fault, number="0"):
    has_sine = any(node.op_type == "Sin" for node in onnx.load(path).graph.node)
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    sizes = []

    def run(inputs):
        sizes.append(sum(array.size for array in inputs.values()))
        if has_sine and (len(sizes) == int(number) or (number == "0" and sizes[-1] > sizes[0])):
            if fault == "crash":
                os.abort()
            raise ValueError("the buffer is too small")
        return dict(zip(names, session.run(names, inputs)))

    return run
"""


@pytest.fixture
def model(tmp_path):
    text = "g (float[n,8] x) => (float[n,8] y) { a = MatMul(x, w)  b = Tanh(a)  c = Sin(b)  y = MatMul(c, w) }"
    return save(parse(text, w=normal(8, 8)), tmp_path / "model.onnx")


def samples(folder, *lengths):
    (folder / "samples").mkdir()
    for number, length in enumerate(lengths):
        np.savez(folder / "samples" / f"{number}.npz", x=normal(length, 8, seed=number))
    return folder / "samples"


def counting(folder, keys):
    (folder / "counting.py").write_text(COUNTING)
    return f"{folder / 'counting.py'}:{keys}"


def test_runs_are_reduced_with_the_nodes_and_replayed(model, tmp_path):
    out, inputs = tmp_path / "out", samples(tmp_path, 4, 4, 4, 4)
    report = biopsy_json("repro", model, "-o", out, "--runner", STALE, "--inputs", inputs)
    assert (op_types(out / "model.onnx"), report["runs"], report["failure"]["kind"]) == (["Sin"], 2, "mismatch")
    ((first,), (last,)) = (load_values(out / name).values() for name in ("earlier_1.npz", "inputs.npz"))
    assert np.allclose(*load_values(out / "expected.npz").values(), np.sin(last))
    real = np.tanh(normal(4, 8) @ normal(8, 8))
    assert not np.allclose(first, real[: len(first)], atol=1e-3)
    assert run_script(out, STALE).returncode == 1
    assert run_script(out, STALE.replace("op=Sin", "op=Cos")).returncode == 0
    assert biopsy_json("blame", out)["fails"]

    biopsy("repro", model, "-o", out, "--runner", STALE, "--inputs", inputs, "--force")
    assert not (tmp_path / "out.saved.1").exists()


def test_a_reference_with_the_same_bug_is_loaded_afresh(model, tmp_path):
    flags = ["--runner", STALE, "--reference", STALE, "--inputs", samples(tmp_path, 4, 4)]
    assert biopsy_json("reduce", model, "-o", tmp_path / "out", *flags)["runs"] == 2


def test_a_single_sample_is_run_twice(model, tmp_path):
    runner = counting(tmp_path, "fault=crash,number=2")
    report = biopsy_json("repro", model, "-o", tmp_path / "out", "--runner", runner)
    assert (op_types(tmp_path / "out" / "model.onnx"), report["runs"], report["failure"]["kind"]) == (
        ["Sin"],
        2,
        "crash",
    )
    assert run_script(tmp_path / "out", runner).returncode == 1
    assert run_script(tmp_path / "out", runner.replace("number=2", "number=1")).returncode == 2


def test_as_many_runs_stay_as_are_needed(model, tmp_path):
    flags = ["--runner", counting(tmp_path, "fault=error,number=4"), "--inputs", samples(tmp_path, *[2] * 6)]
    assert biopsy_json("repro", model, "-o", tmp_path / "out", *flags)["runs"] == 4
    assert json.loads((tmp_path / "out" / "report.json").read_text())["criterion"]["earlier"][-1] == "earlier_3.npz"


def test_runs_may_differ_in_shape(model, tmp_path):
    flags = ["--runner", counting(tmp_path, "fault=error"), "--inputs", samples(tmp_path, 50, 40, 30, 90)]
    assert biopsy_json("repro", model, "-o", tmp_path / "out", *flags)["runs"] == 2
    ((first,), (last,)) = (load_values(tmp_path / "out" / name).values() for name in ("earlier_1.npz", "inputs.npz"))
    assert first.size < last.size < 90 * 8


def test_runs_that_each_keep_to_the_timeout_are_no_hang(model, tmp_path):
    runner = tmp_path / "slow.py"
    runner.write_text(
        "import time, onnxruntime\n"
        "def load(path):\n"
        "    session = onnxruntime.InferenceSession(path)\n"
        "    return lambda inputs: time.sleep(3) or {'y': session.run(None, inputs)[0]}\n"
    )
    assert biopsy_json("compare", model, "--runner", runner, "--timeout", 5.9)["verdict"] == "agree"


def test_compare_checks_later_runs_and_locates_the_node(model, tmp_path):
    flags = ["--runner", STALE, "--inputs", samples(tmp_path, 4, 4)]
    report = biopsy_json("compare", model, *flags, status=1)
    assert (report["verdict"], report["later_run"]["run"]) == ("differ", 1)
    assert biopsy_json("compare", model, *flags, "--locate", status=1)["first"]["op"] == "Sin"
    crashing = ["--runner", counting(tmp_path, "fault=crash,number=2")]
    assert "run 2 of one model, on sample 0, crashes" in biopsy("compare", model, *crashing, status=1).stdout


def test_declared_state_is_no_bug(tmp_path):
    b = tflite_models.Builder()
    x = b.input("x", (1, 4))
    weights = [b.constant(name, normal(*shape)) for name, shape in [("w", (3, 4)), ("r", (3, 3)), ("b", (3,))]]
    state = b.tensor("state", (1, 3))
    b.graph.tensors[state].isVariable = True
    b.graph.outputs = [b.op("RNN", [x, *weights, state], [b.tensor("y", (1, 3))], schema.RNNOptionsT())]
    model = b.save(tmp_path / "rnn.tflite")
    assert biopsy_json("compare", model)["verdict"] == "agree"
    assert "keeps state" in biopsy("repro", model, "-o", tmp_path / "out", status=1).stdout
