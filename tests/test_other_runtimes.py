"""onnxruntime's providers, OpenVINO, OpenCV, and what a custom runner can put into a folder."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support import tflite_models
from support.cli import biopsy, biopsy_json, run_script
from support.onnx_models import normal, op_types, parse, save

# The Makefile installs these inside the environment.
PYTHON = Path(sys.prefix, "runtimes", "bin", "python")
GPU_PYTHON = Path(sys.prefix, "onnxruntime-gpu", "bin", "python")
PROVIDER_PYTHON = Path(sys.prefix, "onnxruntime-openvino", "bin", "python")

ANTIALIAS = """g (float[1,2,12,12] x) => (float[1,2,5,5] y) <int64[4] sizes = {1, 2, 5, 5}> {
    a = Tanh(x)  b = Resize<mode = "linear", antialias = 1>(a, , , sizes)  y = Neg(b) }"""
SOFTPLUS = """g (float[4,8] x) => (float[4,8] y) <float c = {1.3}> {
    a = Tanh(x)  e = Exp(a)  s = Add(e, c)  l = Log(s)  y = Neg(l) }"""
TIES = """g (float[4,8] x) => (uint8[4,8] y) <float eight = {8}, float scale = {0.25}, uint8 zero = {127}> {
    a = Mul(x, eight)  r = Round(a)  d = Div(r, eight)  y = QuantizeLinear(d, scale, zero) }"""
OWN_RUNNER = """
import onnx

def runtime_info(**keys):
    return {"runtime": "zebra-rt 3.1", "packages": ["onnx", "zebra-rt==3.1"]}

def load(path, licence):
    if any(node.op_type == "Log" for node in onnx.load(path).graph.node):
        raise ValueError("no kernel")
    return lambda inputs: {}
"""


def script_status(folder):
    return subprocess.run([PYTHON, "-I", folder / "run.py"], capture_output=True).returncode


@pytest.fixture(scope="module")
def plugin():
    (library,) = PYTHON.parents[1].glob(
        "lib/python3.??/site-packages/onnxruntime_ep_openvino/libonnxruntime*_plugin.so"
    )
    return library


@pytest.fixture
def softplus(tmp_path):
    return save(parse(SOFTPLUS, opset=19, ir=9), tmp_path / "model.onnx")


@pytest.fixture
def antialias(tmp_path):
    return save(parse(ANTIALIAS, opset=19, ir=9), tmp_path / "model.onnx")


@pytest.mark.parametrize("provider", ["CUDA", "TensorRT+CUDA"])
def test_a_provider_that_does_not_start_is_refused_with_the_runtimes_reason(softplus, provider):
    runner = f"onnxruntime:provider={provider},python={GPU_PYTHON}"
    result = biopsy("compare", softplus, "--runner", runner, status=2)
    assert "Failed to load library" in result.stderr
    assert "agree" not in result.stdout


def assert_runs_is_located_and_is_reduced(runner, folder):
    model = save(parse(TIES, opset=19, ir=9), folder / "model.onnx")
    assert biopsy_json("run", model, "--runner", runner)["placement"] == {"OpenVINO": 4, "CPU": 0}
    assert biopsy_json("compare", model, "--locate", "--runner", runner, status=1)["first"]["op"] == "QuantizeLinear"
    report = biopsy_json("repro", model, "-o", folder / "out", "--runner", runner)
    assert op_types(folder / "out" / "model.onnx") == ["QuantizeLinear"]
    assert (report["placement"]["OpenVINO"], report["cause"]["keys"]) == (1, "provider=CPU")


def test_a_second_provider_runs_is_located_and_is_reduced(tmp_path):
    assert_runs_is_located_and_is_reduced(f"onnxruntime:provider=OpenVINO+CPU,python={PROVIDER_PYTHON}", tmp_path)


def test_a_plugin_gives_a_repro_or_is_refused_for_lack_of_a_device(antialias, plugin, tmp_path):
    runner = f"onnxruntime:plugin={plugin},provider=OpenVINO+CPU,python={PYTHON}"
    if "GenuineIntel" in Path("/proc/cpuinfo").read_text():  # This plugin takes no other maker's processor.
        assert biopsy_json("run", antialias, "--runner", runner)["placement"] == {"OpenVINO": 3, "CPU": 0}
        report = biopsy_json("repro", antialias, "-o", tmp_path / "out", "--runner", runner)
        assert op_types(tmp_path / "out" / "model.onnx") == ["Resize"]
        assert (report["placement"]["OpenVINO"], report["cause"]["keys"]) == (1, "provider=CPU")
        assert "plugin=..." in (tmp_path / "out" / "REPORT.md").read_text()
    else:
        assert "finds no device" in biopsy("run", antialias, "--runner", runner, status=2).stderr


def test_a_provider_that_takes_no_node_is_named(tmp_path):
    model = save(parse("g (float[2,2] x) => (float y) { y = Det(x) }", opset=19, ir=9), tmp_path / "model.onnx")
    result = biopsy("compare", model, "--runner", f"onnxruntime:provider=OpenVINO,python={PROVIDER_PYTHON}")
    assert "OpenVINO has taken no node" in result.stderr


def test_openvino_gets_a_folder_that_needs_only_openvino(antialias, tmp_path):
    biopsy("repro", antialias, "-o", tmp_path / "out", "--runner", f"openvino:python={PYTHON}")
    assert op_types(tmp_path / "out" / "model.onnx") == ["Resize"]
    assert "openvino==2026.5.1" in (tmp_path / "out" / "REPORT.md").read_text()
    assert "onnxruntime" not in (tmp_path / "out" / "run.py").read_text().partition("if TYPE_CHECKING")[0]
    assert script_status(tmp_path / "out") == 1
    modules = "import runpy, sys; runpy.run_path(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run([PYTHON, "-c", modules, tmp_path / "out" / "run.py"], capture_output=True, text=True).stdout
    assert "openvino._pyopenvino" in loaded
    assert "telemetry" not in loaded
    assert "onnxruntime" not in loaded


def test_openvino_reads_tflite(tmp_path):
    b = tflite_models.Builder()
    total = b.op("ADD", [b.input("x", (2, 3)), b.constant("w", normal(2, 3))], [b.tensor("sum", (2, 3))])
    b.graph.operators[0].builtinOptionsType, b.graph.operators[0].builtinOptions = (
        11,
        tflite_models.schema.AddOptionsT(),
    )
    b.graph.outputs = [b.op("TANH", [total], [b.tensor("y", (2, 3))]), total]
    report = biopsy_json("compare", b.save(tmp_path / "m.tflite"), "--runner", f"openvino:python={PYTHON}")
    assert (report["verdict"], len(report["outputs"])) == ("agree", 2)


def test_opencv_gets_a_folder_that_names_its_engine(softplus, tmp_path):
    report = biopsy_json("repro", softplus, "-o", tmp_path / "out", "--runner", f"opencv:python={PYTHON}")
    assert op_types(tmp_path / "out" / "model.onnx") == ["Exp", "Add", "Log"]
    assert list(report["placement"]) == ["ENGINE_OPENCV"]
    assert "'opencv-python-headless==5.1.0.*'" in (tmp_path / "out" / "REPORT.md").read_text()
    assert script_status(tmp_path / "out") == 1


@pytest.mark.parametrize(
    ("runner", "message"),
    [
        ("openvino:device=NOWHERE", "the devices here are CPU"),
        ("openvino:config.NO_SUCH_KEY=1", "NO_SUCH_KEY"),
        ("opencv:engine=ort", "engine is one of auto, opencv"),
        ("onnxruntime:provider=CPU+Nowhere", "the installed providers are"),
        ("onnxruntime:plugin=absent.so", "absent.so"),
    ],
)
def test_keys_that_do_not_work_are_wrong_usage(softplus, runner, message):
    assert message in biopsy("run", softplus, "--runner", f"{runner},python={PYTHON}", status=2).stderr


def test_an_included_runner_is_found_by_the_script_and_its_settings_stay_arguments(softplus, tmp_path):
    (tmp_path / "zebra_driver.py").write_text(OWN_RUNNER)
    out = tmp_path / "out"
    flags = ["-o", out, "--runner", f"{tmp_path / 'zebra_driver.py'}:licence=QX7-99812", "--include-runner"]
    report = biopsy_json("repro", softplus, *flags)
    assert (out / "runner.py").read_text() == OWN_RUNNER
    assert any("runner.py" in line for line in report["disclosure"]["visible"])
    assert b"QX7" not in b"".join(path.read_bytes() for path in out.rglob("*.*"))
    assert (run_script(out, "licence=any").returncode, run_script(out).returncode) == (1, 2)
    assert json.loads((out / "report.json").read_text())["versions"]["runtime"] == "zebra-rt 3.1"
    assert "onnx==1.22.0 zebra-rt==3.1" in (out / "REPORT.md").read_text()
    biopsy("repro", softplus, *flags, "--force")
    assert not (tmp_path / "out.saved.1").exists()


@pytest.mark.parametrize(
    ("addition", "message"),
    [("import neighbour\n", "neighbour.py"), ("# The key is QX7-99812.\n", "the audit found")],
)
def test_a_runner_that_cannot_be_included_gives_no_folder(softplus, tmp_path, addition, message):
    (tmp_path / "neighbour.py").touch()
    (tmp_path / "own.py").write_text(OWN_RUNNER + addition)
    flags = ["-o", tmp_path / "out", "--runner", f"{tmp_path / 'own.py'}:licence=QX7-99812", "--include-runner"]
    assert message in biopsy("repro", softplus, *flags, status=1).stdout
    assert not (tmp_path / "out").exists()


def test_only_a_custom_runner_can_be_included(softplus, tmp_path):
    assert "--runner PATH.py" in biopsy("repro", softplus, "-o", tmp_path / "o", "--include-runner", status=2).stderr


@pytest.mark.parametrize(("declaration", "imports"), [("FORK_SAFE = True", 2), ("", 5)])
def test_a_runner_is_imported_once_only_if_it_says_that_forking_is_safe(softplus, tmp_path, declaration, imports):
    (tmp_path / "own.py").write_text(
        f"{declaration}\nprint(end='x', file=open('imports', 'a'), flush=True)\nload = lambda path: lambda x: x\n"
    )
    (tmp_path / "samples").mkdir()
    for number in range(5):
        np.savez(tmp_path / "samples" / f"{number}.npz", x=normal(4, 8))
    biopsy("run", softplus, "--runner", "own.py", "--inputs", "samples", cwd=tmp_path)
    assert (tmp_path / "imports").read_text() == "x" * imports  # One of the two asks it.


def test_a_wrong_tie_counts_where_the_scale_leaves_no_room_for_rounding(tmp_path):
    text = """g (float[64] x) => (float[64] y) <float scale = {SCALE}, uint8 zero = {127}> {
        a = Neg(x)  q = QuantizeLinear(a, scale, zero)  y = DequantizeLinear(q, scale, zero) }"""
    flags = ["--runner", f"openvino:python={PYTHON}", "--inputs", tmp_path / "x.npy"]
    for scale, status in (0.3, 1), (0.25, 0):
        np.save(tmp_path / "x.npy", ((np.arange(64) - 31.5) * scale).astype("f"))
        model = save(parse(text.replace("SCALE", str(scale)), opset=19, ir=9), tmp_path / "model.onnx")
        biopsy("repro", model, "-o", tmp_path / "out", *flags, status=status)
    assert op_types(tmp_path / "out" / "model.onnx") == ["QuantizeLinear"]
