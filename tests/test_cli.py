"""Bad input, wrong usage, and what `run` and `inspect` show."""

import os
import pickle
import re
import resource
import signal
import struct
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from models import encoder

from support.cli import biopsy, biopsy_json
from support.onnx_models import normal, parse, save

NEGATE = "g (float[batch,2] x) => (float[batch,2] y) { y = Neg(x) }"


@pytest.fixture
def model(tmp_path):
    return save(parse(NEGATE), tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"just some text\n", "not a model"),
        (np.random.default_rng(0).bytes(4096), "not a model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (struct.pack("<Q", 2) + b"{}", "safetensors"),
        (pickle.dumps({}, 2), "PyTorch"),
        (parse(NEGATE).SerializeToString()[:40], "truncated"),
    ],
    ids=["missing", "empty", "text", "noise", "lfs", "safetensors", "pickle", "truncated"],
)
@pytest.mark.parametrize("command", ["repro", "explode", "run"])
def test_an_unusable_file_is_named_with_its_cause(tmp_path, command, content, cause):
    path = tmp_path / "model.onnx"
    if content is not None:
        path.write_bytes(content)
    message = biopsy(command, path, "-o", tmp_path / "out", status=2).stderr
    assert message.startswith(f"biopsy: {path}: ")
    assert cause in message.removeprefix(f"biopsy: {path}")
    assert [entry for entry in tmp_path.iterdir() if entry != path] == []


def test_every_command_has_help_with_an_example():
    commands = re.findall(r"^  ([a-z][a-z-]+) ", biopsy("--help").stdout, re.MULTILINE)
    assert "repro" in commands
    for command in commands:
        assert f"Example: biopsy {command}" in biopsy(command, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("insepct m", "Did you mean 'inspect'"),
        ("extract MODEL", "--output is required"),
        ("scramble MODEL -o x --method rot13", "tag, pad, letters"),
        ("run MODEL --seed many", "whole number"),
        ("run MODEL --runner litert", "onnxruntime"),
        ("run MODEL --runner onnxruntime:opt=most", "opt is one of"),
        ("run MODEL --shape x=3x3", "float32[batch,2]"),
    ],
)
def test_wrong_usage_gets_advice(model, arguments, advice):
    assert advice in biopsy(*arguments.replace("MODEL", str(model)).split(), status=2, cwd=model.parent).stderr


def test_existing_output_is_replaced_only_with_force(model, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "precious").touch()
    assert "--force" in biopsy("explode", model, "-o", tmp_path / "out", status=2).stderr
    assert (tmp_path / "out" / "precious").exists()
    biopsy("explode", model, "-o", f"{tmp_path}/out/", "--force")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"000.Neg.onnx", "manifest.json"}
    assert "destroy the input" in biopsy("explode", model, "-o", tmp_path, "--force", status=2).stderr


def test_a_write_that_fails_leaves_nothing(tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    path = save(encoder(1), tmp_path / "model.onnx")
    for command in ("scramble", "explode"):
        result = biopsy(
            command, path, "-o", tmp_path / "out", status=2, preexec_fn=limit_file_size, restore_signals=False
        )
        assert "cannot write" in result.stderr
        assert list(tmp_path.iterdir()) == [path]


def test_a_missing_runtime_gets_the_install_line(model, tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    python.chmod(0o755)
    assert (
        "pip install onnxruntime" in biopsy("run", model, "--runner", f"onnxruntime:python={python}", status=2).stderr
    )


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("os.kill(os.getpid(), 11)", {"kind": "crash", "signal": 11}),
        ("1 / 0", {"kind": "error", "message": "ZeroDivisionError: division by zero"}),
        ("time.sleep(100)", {"kind": "hang"}),
    ],
)
def test_a_failing_runtime_is_a_result(model, tmp_path, fault, expected):
    (tmp_path / "runner.py").write_text(f"import os, time\ndef load(path):\n    return lambda inputs: {fault}\n")
    (tmp_path / "scratch").mkdir()
    environment = os.environ | {"TMPDIR": str(tmp_path / "scratch")}
    report = biopsy_json("run", model, "--runner", tmp_path / "runner.py", "--timeout", 2, status=1, env=environment)
    assert report["failure"].items() >= (expected | {"phase": "run"}).items()
    assert list((tmp_path / "scratch").iterdir()) == []


@pytest.mark.parametrize(
    "array", [normal(3, 2), normal(2, 3).T, normal(3, 2).astype(">f4")], ids=["c", "fortran", "big"]
)
def test_run_saves_the_outputs_for_any_array_layout(model, tmp_path, array):
    np.savez_compressed(tmp_path / "in.npz", x=array)
    biopsy("run", model, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["y"], -array)


def test_generated_inputs_follow_the_flags(model):
    output = biopsy_json("run", model, "--dim", "batch=50", "--range", "x=10,20")["samples"][0]["outputs"][0]
    assert output["type"] == "float32[50,2]"
    assert -20 <= output["min"] < output["max"] <= -10


def test_inspect_counts_operators_and_weights(tmp_path):
    model = encoder(1)
    report = biopsy_json("inspect", save(model, tmp_path / "model.onnx"))
    assert report["operators"]["MatMul"] == sum(node.op_type == "MatMul" for node in model.graph.node)
    scalars = 6
    assert (
        report["weights"][0]["parameters"] == sum(np.prod(tensor.dims) for tensor in model.graph.initializer) + scalars
    )
    assert report["inputs"][0] == {"name": "input_ids", "type": "int64[batch,seq]", "constant": False}


def test_names_stay_text_on_a_terminal_and_in_a_drawing(tmp_path):
    model, name = parse(NEGATE), '"]; <script>&lt;\\N'
    model.graph.node[0].name = name + "\x1b[2J"
    path = save(model, tmp_path / "model.onnx")
    assert "\x1b" not in biopsy("inspect", path, "--nodes", "--draw", tmp_path / "graph.svg").stdout
    assert name + "\\x1b[2J" in [element.text for element in ET.parse(tmp_path / "graph.svg").iter()]
