"""From an unchanged program to a model with its samples and settings."""

import json
import os
import shlex
import subprocess
import sys

import biopsy as package
import numpy as np
import onnx
import onnxruntime
import pytest
from models import encoder, encoder_inputs, with_gemm_bug

from support import tflite_models
from support.cli import EXECUTABLE, biopsy, biopsy_json
from support.onnx_models import op_types, parse, save

START = "import os, numpy as np, onnxruntime as ort\n"


@pytest.fixture(autouse=True)
def in_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(parse("g (float[N] x) => (float[N] y) { y = Sqrt(x) }"), tmp_path / "root.onnx")


def capture(program, *flags, python=sys.executable, status=0):
    with open("app.py", "w") as file:
        file.write(program)
    return json.loads(biopsy("capture", "-o", "got", *flags, "--json", "--", python, "app.py", status=status).stdout)


def samples(model):
    names = sorted(os.listdir(model["inputs"]), key=lambda name: int(name.partition(".")[0]))
    return [dict(np.load(f"{model['inputs']}/{name}")) for name in names]


def test_the_printed_command_finds_the_bug(tmp_path):
    onnx.save(with_gemm_bug(encoder()), "net.onnx", save_as_external_data=True, location="net.weights")
    np.savez("inputs.npz", **encoder_inputs())
    (model,) = capture(START + "ort.InferenceSession('net.onnx').run(None, dict(np.load('inputs.npz')))")["models"]
    os.remove("net.weights")
    biopsy(*shlex.split(model["command"])[1:])
    assert op_types(tmp_path / "net-report" / "model.onnx") == ["Transpose", "Gemm"]
    assert "PRIVATE" in (tmp_path / "got" / "PRIVATE.txt").read_text()
    assert (tmp_path / "got").stat().st_mode & 0o077 == 0
    assert [cell["status"] for cell in biopsy_json("check", "got", "-o", "out", status=1)["cells"]] == ["fail"]


def test_beyond_the_first_it_keeps_what_is_odd_and_what_ends_the_program():
    program = """
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
options.add_session_config_entry("session.disable_prepacking", "1")
session = ort.InferenceSession("root.onnx", options, ["CUDAExecutionProvider", "CPUExecutionProvider"])
for x in [[1], [2], [3], [4, 4], [5, 5], [-6], [7]]:
    session.run(None, {"x": np.array(x, "f4")})
try:
    session.run(None, {"x": np.array([8], "i4")})
except Exception:
    session._sess = type("Dying", (), {"run": lambda *_: os.abort()})()
session.run(None, {"x": [9.0]})
"""
    (model,) = capture(START + program, "--samples", 2, status=134)["models"]
    assert [sample["x"][0] for sample in samples(model)] == [1, 2, 4, -6, 8, 9]
    assert model["runner"] == f"onnxruntime:opt=basic,config.session.disable_prepacking=1,python={sys.executable}"


def test_a_long_loop_leaves_only_its_first_samples():
    loop = "s = ort.InferenceSession('root.onnx')\nfor i in range(50): s.run(None, {'x': np.full(9 - i % 2, i, 'f4')})"
    (model,) = capture(START + loop, "--samples", 3)["models"]
    assert [sample["x"].tolist() for sample in samples(model)] == [[0] * 9, [1] * 8, [2] * 9]


def test_children_are_captured_and_the_programs_own_start_is_kept(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("mark = 1")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    child = START + "ort.InferenceSession(open('root.onnx', 'rb').read()).run(None, {'x': np.ones(3, 'f4')})"
    program = f"""
import subprocess, sys, sitecustomize
assert sitecustomize.mark == 1 and "numpy" not in sys.modules
for _ in range(2):
    subprocess.run([sys.executable, "-c", {child!r}], check=True)
sys.exit(7)
"""
    assert [model["samples"] for model in capture(program, status=7)["models"]] == [2]


def test_litert_is_captured(tmp_path):
    tflite_models.quantised_cnn(tmp_path / "cnn.tflite", layers=2)
    program = """
import numpy as np
from ai_edge_litert.interpreter import Interpreter
model = Interpreter("cnn.tflite", num_threads=2)
model.allocate_tensors()
(port,) = model.get_input_details()
model.set_tensor(port["index"], np.full(port["shape"], 3, port["dtype"]))
model.invoke()
"""
    (model,) = capture(program)["models"]
    assert model["runner"].startswith("litert:threads=2,") and (samples(model)[0]["arr_0"] == 3).all()
    assert biopsy_json(*shlex.split(model["command"])[1:], status=1)["outcome"] == "does_not_fail"


def test_openvino_is_captured():
    program = """
import sys, numpy as np
sys.modules["openvino.tools.ovc"] = None
import openvino as ov
core = ov.Core()
model = core.compile_model(core.read_model("root.onnx"), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
model(np.array([1], "f4"))
request = model.create_infer_request()
request.infer({"x": np.array([2], "f4")})
request.set_input_tensor(ov.Tensor(np.array([3], "f4")))
request.infer()
"""
    report = capture(program, python=f"{sys.prefix}/runtimes/bin/python")
    (model,) = report["models"]
    assert ([sample["x"][0] for sample in samples(model)], report["warnings"]) == ([1, 2, 3], [])
    assert biopsy_json(*shlex.split(model["command"])[1:], status=1)["outcome"] == "does_not_fail"


def test_a_block_is_captured_and_leaves_the_runtime_as_it_was():
    run, session = onnxruntime.InferenceSession.run, onnxruntime.InferenceSession("root.onnx")
    with package.capture("got") as models:
        session.run(None, {"x": np.ones(2, np.float32)})
    assert [model.samples for model in models] == [1] and onnxruntime.InferenceSession.run is run


def test_a_folder_in_use_is_only_added_to(tmp_path):
    program = START + "ort.InferenceSession('root.onnx')"
    capture(program)
    save(parse("g (float[N] x) => (float[N] y) { y = Exp(x) }"), tmp_path / "root.onnx")
    biopsy("capture", "-o", "got", "--", sys.executable, "app.py", status=2)
    assert [op_types(model["model"]) for model in capture(program, "--force")["models"]] == [["Sqrt"], ["Exp"]]


def test_a_program_that_is_stopped_keeps_its_sample():
    program = """
session = ort.InferenceSession("root.onnx")
session._sess = type("Hanging", (), {"run": lambda *_: (print(flush=True), __import__("time").sleep(600))})()
session.run(None, {"x": np.ones(1, "f4")})
"""
    command = [EXECUTABLE, "capture", "-o", "got", "--samples", "0", "--", sys.executable, "-c", START + program]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.terminate()
        assert "with 1 sample" in process.stdout.read()
    assert process.returncode == 143
