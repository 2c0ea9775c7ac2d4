"""Large activations are recorded, and searched, a window at a time."""

import itertools
import json

import numpy as np
import pytest

from support import tflite_models
from support.cli import biopsy, biopsy_json
from support.onnx_models import normal, op_types, parse, save
from support.runtimes import load_values, run

SIDE = 2048  # A value takes 16 MB.


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BIOPSY_TRACE", str(tmp_path / "trace"))


def write(layers, ending, sizes):
    """The first value is read again at the very end, and each layer reads a constant that a node prepares."""
    chain = " ".join(f"s{i} = Mul(x{i}, gain)  x{i + 1} = Sin(s{i})" for i in range(layers))
    text = f"""g (float[{sizes}] x) => (float[8,8] y) {{
        gain = Exp(half)  x0 = Neg(x)  {chain}  last = Add(x0, x{layers})  h = Slice(last, start, end)  {ending}
    }}"""
    weights = {"half": np.float32(0.1), "start": np.int64([0, 0]), "end": np.int64([8, 8]), "w": normal(8, 8)}
    save(parse(text, **weights), "model.onnx")
    np.savez("inputs.npz", x=normal(SIDE, SIDE))


def most_outputs(stage=None):
    """Of any run, or of any in this stage."""
    with open("trace") as trace:
        events = json.loads(trace.read().rstrip(",\n") + "]")
    if stage:
        events = events[[event["name"] for event in events].index(stage) + 1 :]
        events = itertools.takewhile(lambda event: "outputs" in event["args"], events)
    return max(event["args"].get("outputs", 0) for event in events)


@pytest.mark.parametrize("sizes", [f"{SIDE},{SIDE}", "rows,columns", "?,?"])
def test_windows_give_the_values_of_one_run(tmp_path, sizes):
    write(12, "y = MatMul(h, w)", sizes)
    biopsy("extract", "model.onnx", "--from", "h", "--to", "y", "--record", "--inputs", "inputs.npz", "-o", "end.onnx")
    assert most_outputs() <= 10
    np.testing.assert_allclose(
        load_values("end.outputs.npz")["y"], run(tmp_path / "model.onnx", load_values("inputs.npz"))["y"], atol=1e-5
    )


def test_a_bug_behind_gigabytes_of_values_is_reduced_without_recording_them():
    write(36, "same = Transpose<perm = [0, 1]>(h)  y = Gemm(same, w)", "rows,columns")
    report = biopsy_json("repro", "model.onnx", "--inputs", "inputs.npz", "-o", "out")
    assert op_types("out/model.onnx") == ["Transpose", "Gemm"]
    assert report["cause"]["cures_original"]
    with open("trace") as trace:
        assert "walking through it" in trace.read()


def test_thousands_of_nodes_are_recorded_and_paired_a_part_at_a_time(tmp_path):
    """onnxruntime takes minutes to load tens of thousands of inputs and outputs."""
    chain = " ".join(f"s{i} = Mul(x{i}, gain)  x{i + 1} = Sin(s{i})" for i in range(2500))
    for name, gain in ("model", 1.5), ("other", -1.5):
        text = f"g (float[4] x0) => (float[4] y) {{ {chain}  y = Mul(x2500, last) }}"
        save(parse(text, gain=np.float32(1.5), last=np.float32(gain)), f"{name}.onnx")
    np.savez("inputs.npz", x0=normal(4))
    biopsy("extract", "model.onnx", "--from", "x2500", "--record", "--inputs", "inputs.npz", "-o", "end.onnx")
    assert most_outputs() <= 2000
    np.testing.assert_allclose(
        load_values("end.outputs.npz")["y"], run(tmp_path / "model.onnx", load_values("inputs.npz"))["y"], atol=1e-5
    )
    report = biopsy_json("compare", "other.onnx", "model.onnx", "--inputs", "inputs.npz", "--locate", status=1)
    assert [segment["nodes"] for segment in report["segments"]] == [["y"]]
    assert most_outputs("matching") <= 2000


def test_a_model_whose_window_fails_only_for_being_cut_is_recorded_whole(tmp_path):
    """XNNPACK does not run a graph in which nothing reads an unpacked constant."""
    b = tflite_models.Builder()
    x = b.op("ABS", [b.input("x", [4])], [b.tensor("size", [4])])
    for i in range(1050):  # The first window ends between a constant and its reader.
        step = b.op("DEQUANTIZE", [b.constant(f"half{i}", np.full(4, 0.5, np.float16))], [b.tensor(f"step{i}", [4])])
        x = b.op("ADD", [x, step], [b.tensor(f"sum{i}", [4])])
    b.graph.outputs = [x]
    np.savez("inputs.npz", x=np.zeros(4, np.float32))
    model = b.save(tmp_path / "model.tflite")
    biopsy("extract", model, "--record", "--inputs", "inputs.npz", "--runner", "litert", "-o", "all.tflite")
    assert load_values("all.outputs.npz")["sum1049"].tolist() == [525] * 4
    assert most_outputs() > 2000
