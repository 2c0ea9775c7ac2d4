"""Large activations are recorded, and searched, a window at a time."""

import json

import numpy as np
import pytest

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


def most_outputs():
    with open("trace") as trace:
        return max(event["args"].get("outputs", 0) for event in json.loads(trace.read().rstrip(",\n") + "]"))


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
