"""`--convert`: each way in which a converter fails is told apart, and what it does by design is no failure."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import biopsy as api
import numpy as np
import pytest

from support import tflite_models
from support.cli import biopsy, biopsy_json, run_script
from support.converted import write_padded_pool
from support.onnx_models import normal, op_types, parse, save

TOOLS = Path(sys.prefix, "tools-onnx/bin/python")
OPTIMIZER = f"onnxoptimizer:python={TOOLS}"

# `how` lists what it does by design, and `fault` what it does to a model with an Elu.
CONVERTER = """
import os, time
import onnx
from onnx import TensorProto, helper

with open(os.path.join(os.path.dirname(__file__), "imports"), "a") as file:
    file.write(".")

def convert(path, out, how="", fault=""):
    model = onnx.load(path)
    graph = model.graph
    open(path, "w").close()
    for node in (node for node in graph.node if node.op_type == "Elu"):
        if fault == "crash":
            os.abort()
        if fault == "hang":
            time.sleep(60)
        if fault == "refuse":
            raise ValueError("no rule for this operator")
        if fault == "silent":
            return
        if fault == "invalid":
            node.op_type = "Eelu"
        if fault == "wrong":
            del node.attribute[:]
    for kind, ports in ("in", graph.input), ("out", graph.output):
        for number, port in enumerate(ports):
            own, tensor = port.name, port.type.tensor_type
            port.name = f"{kind}{number}" if "rename" in how else own + ":0"
            steps = []
            if "nhwc" in how and len(tensor.shape.dim) == 4:
                steps.append(("Transpose", {"perm": [0, 3, 1, 2] if kind == "in" else [0, 2, 3, 1]}))
                tensor.shape.dim.append(tensor.shape.dim.pop(1))
            if "wide" in how:
                steps.append(("Cast", {"to": tensor.elem_type if kind == "in" else TensorProto.DOUBLE}))
                tensor.elem_type = TensorProto.DOUBLE
            names = [port.name if kind == "in" else own, *(f"{port.name}_{i}" for i in range(len(steps)))]
            names.append(own if kind == "in" else port.name)
            for i, (op, attributes) in enumerate([*steps, ("Identity", {})]):
                graph.node.append(helper.make_node(op, [names[i]], [names[i + 1]], **attributes))
    if "reorder" in how:
        graph.output.reverse()
    onnx.save(model, out)
"""

NETWORK = """g (float[1,3,3,3] secret_image, float[3] secret_gain)
  => (float[1,3,3,3] secret_map, float[1,3,3,3] other) {
    a = Conv(secret_image, w)  b = Tanh(a)  c = Elu<alpha=0.25>(b)  secret_map = Mul(c, secret_gain)  other = Sin(a)
}"""
BY_DESIGN = "how=rename+nhwc+wide+reorder"


@pytest.fixture
def case(tmp_path):
    """Its sizes are equal, which hides the layout."""
    (tmp_path / "tool.py").write_text(CONVERTER)
    np.savez(tmp_path / "inputs.npz", secret_image=normal(1, 3, 3, 3), secret_gain=normal(3))
    return save(parse(NETWORK, w=normal(3, 3, 1, 1)), tmp_path / "model.onnx"), "--inputs", tmp_path / "inputs.npz"


def repro(model, *flags, status=0, command="repro"):
    return biopsy_json(command, model, "-o", model.parent / "out", *flags, status=status)


@pytest.mark.parametrize("how", ["how=", "how=rename+reorder", "how=nhwc", "how=wide", BY_DESIGN])
def test_what_a_converter_does_by_design_is_no_failure(tmp_path, case, how):
    before = case[0].read_bytes()
    report = repro(*case, "--convert", f"{tmp_path}/tool.py:{how}", status=1)
    assert (report["outcome"], report["coverage"]["outputs_judged"]) == ("does_not_fail", 2)
    assert biopsy_json("compare", *case, "--convert", f"{tmp_path}/tool.py:{how}")["verdict"] == "agree"
    assert case[0].read_bytes() == before


@pytest.mark.parametrize(
    ("fault", "kind", "phase"),
    [
        ("crash", "crash", "convert"),
        ("refuse", "error", "convert"),
        ("silent", "error", "convert"),
        ("invalid", "error", "load"),
        ("wrong", "mismatch", ""),
    ],
)
def test_each_way_to_fail_is_told_apart_beside_harmless_changes(tmp_path, case, fault, kind, phase):
    tool = f"{tmp_path}/tool.py:{BY_DESIGN}"
    report = repro(*case, "--convert", f"{tool},fault={fault}")
    assert (report["failure"]["kind"], report["failure"]["phase"]) == (kind, phase)
    assert (op_types(tmp_path / "out/model.onnx"), report["cause"]["converter"]) == (["Elu"], "a custom converter")
    assert ("writes a model that does not load" in report["statement"]) == (fault == "invalid")
    assert run_script(tmp_path / "out", f"{tool},fault={fault}").returncode == 1
    assert run_script(tmp_path / "out", f"{tool},fault=none").returncode == 0
    assert not any(
        word in path.read_bytes() for path in (tmp_path / "out").rglob("*.*") for word in (b"secret_", b"tool.py")
    )


def test_a_converter_that_hangs_is_stopped(tmp_path, case):
    report = biopsy_json("run", *case, "--convert", f"{tmp_path}/tool.py:fault=hang", "--timeout", 0.5, status=1)
    assert (report["failure"]["kind"], report["failure"]["phase"]) == ("hang", "convert")


def test_the_tool_is_imported_once_for_all_cuts(tmp_path, case):
    report = repro(*case, "--convert", f"{tmp_path}/tool.py:fault=wrong", "--jobs", 1)
    # To describe it, for the worker, and for two runs of run.py.
    assert len((tmp_path / "imports").read_text()) <= 5 < report["checks"]


def test_a_command_is_a_converter(tmp_path, case):
    command = "if grep -q Elu {model}; then echo no rule >&2; exit 3; fi; mv {model} {out}"
    report = repro(*case, "--convert", command)
    assert (report["failure"]["phase"], op_types(tmp_path / "out/model.onnx")) == ("convert", ["Elu"])
    assert [run_script(tmp_path / "out", one).returncode for one in (command, "cp {model} {out}")] == [1, 0]
    assert case[0].exists()


def test_a_converter_that_fails_on_every_model_gets_no_folder(tmp_path, case):
    refusal = biopsy("repro", *case, "-o", tmp_path / "out", "--convert", "false {model} {out}", status=2)
    assert "innocent model" in refusal.stderr


def test_a_model_that_fails_as_it_is_is_not_put_down_to_the_converter(tmp_path):
    model = parse("g (float[4] x) => (float[4] y) { a = Sin(x)  y = vendor.Unknown(a) }")
    report = repro(save(model, tmp_path / "model.onnx"), "--convert", "cp {model} {out}", status=1)
    assert (report["outcome"], "without --convert" in report["statement"]) == ("undecided", True)


def test_a_tool_need_not_take_unsorted_nodes(tmp_path):
    model = parse("g (float[4] x) => (float[4] y) { y = Cos(a)  a = Sin(x) }")
    check = f"{sys.executable} -c 'import onnx, sys; onnx.checker.check_model(sys.argv[1])'"
    step = check + " {model} && cp {model} {out}"
    report = repro(save(model, tmp_path / "model.onnx"), "--convert", step, status=1)
    assert (report["outcome"], "topological order" in report["statement"]) == ("undecided", True)


@pytest.mark.parametrize("ending", ["y = Identity(q)", "y = DequantizeLinear(q, step)"])
def test_a_quantised_output_may_stand_for_its_steps_or_for_real_numbers(tmp_path, ending):
    kind = "uint8" if "Identity" in ending else "float"
    text = f"g (float[8] x) => ({kind}[8] y) {{ q = QuantizeLinear(x, step)  {ending} }}"
    model = save(parse(text, step=np.float32(0.03125)), tmp_path / "model.onnx")
    b = tflite_models.Builder()
    b.graph.outputs = [b.op("QUANTIZE", [b.input("x", (8,))], [b.tensor("y", (8,), "uint8", 0.03125)])]
    step = f"cp {b.save(tmp_path / 'made.tflite')} {{out}} # {{model}}"
    assert biopsy_json("compare", model, "--convert", step)["verdict"] == "agree"


@pytest.mark.parametrize(
    ("step", "complaint"),
    [("nonesuch", "onnxsim"), ("cp {model} x", "{out}"), ("torch-onnx", "no converter for onnx"), ("opset", "to=")],
)
def test_a_wrong_step_is_refused_with_advice(case, step, complaint):
    assert complaint in biopsy("run", *case, "--convert", step, status=2).stderr


def test_a_custom_runner_may_change_ports_too(tmp_path, case):
    (tmp_path / "runner.py").write_text(
        "import numpy as np, onnxruntime\n"
        "def load(path):\n"
        "    session = onnxruntime.InferenceSession(path)\n"
        "    def harmless(y):\n"
        "        return np.moveaxis(y, 1, -1)[0].astype(float) if y.ndim == 4 else y\n"
        "    return lambda inputs: {f'out{-i}': harmless(y) for i, y in enumerate(session.run(None, inputs)[::-1])}\n"
    )
    assert repro(*case, "--runner", tmp_path / "runner.py", status=1)["outcome"] == "does_not_fail"


@pytest.fixture
def padded_pool(tmp_path):
    return write_padded_pool(tmp_path), "--inputs", tmp_path / "inputs.npz"


def test_the_step_of_a_chain_and_its_pass_are_named_and_the_folder_stands_alone(tmp_path, padded_pool):
    chain = "--convert", "opset:to=18", "--convert", OPTIMIZER, "--convert", "cp {model} {out}"
    cause = biopsy_json("blame", *padded_pool, *chain)["cause"]
    assert (cause["converter"], cause["optimizers"]) == ("onnxoptimizer", ["fuse_pad_into_pool"])

    repro(*padded_pool, *chain[:4])
    folder = shutil.copytree(tmp_path / "out", tmp_path / "sent")
    shipped = json.loads((folder / "report.json").read_text())["cause"]
    assert (op_types(folder / "model.onnx"), shipped["keys"]) == (["Pad", "MaxPool"], "disable=fuse_pad_into_pool")
    assert "onnxoptimizer==0.4.2" in (folder / "REPORT.md").read_text()
    for arguments, status in ([], 1), ([shipped["keys"]], 0):
        assert subprocess.run([TOOLS, "-I", folder / "run.py", *arguments], capture_output=True).returncode == status
    assert biopsy_json("blame", tmp_path / "out")["cause"]["optimizers"] == ["fuse_pad_into_pool"]


def test_reduce_keeps_the_converted_model(tmp_path, padded_pool):
    repro(*padded_pool, "--convert", OPTIMIZER, command="reduce")
    assert op_types(tmp_path / "out/converted.onnx") == ["MaxPool"]


def test_a_fault_of_the_runtime_is_not_put_down_to_the_converter(tmp_path):
    text = "g (float[8,8] x) => (float[8,8] y) { t = Transpose<perm=[0,1]>(x)  y = Gemm(t, w) }"
    model = save(parse(text, w=normal(8, 8)), tmp_path / "model.onnx")
    cause = biopsy_json("blame", model, "--convert", "cp {model} {out}", "--runner", "onnxruntime")["cause"]
    assert (cause["converter"], cause["optimizers"]) == (None, ["GemmTransposeFusion"])


def test_python_and_bench_take_converters(padded_pool):
    model, _, inputs = padded_pool
    assert api.compare(model, inputs=inputs, convert=[OPTIMIZER]).verdict == "differ"
    assert biopsy_json("bench", model, "--convert", OPTIMIZER, "--seconds", 0.01)["runner"].startswith("onnxoptimizer")


def test_rounding_of_a_converter_of_ones_own_is_learned(tmp_path, case):
    (tmp_path / "small.py").write_text(
        "from onnxruntime.quantization import QuantType, quantize_dynamic\n"
        "def convert(path, out):\n"
        "    quantize_dynamic(path, out, weight_type=QuantType.QUInt8)\n"
    )
    report = repro(*case, "--convert", f"{tmp_path}/small.py:python={TOOLS}", status=1)
    assert (report["outcome"], report["precision"]["bits"]) == ("does_not_fail", 7)
