"""Drawings of parts and of large graphs, and the time that is left."""

import os
import pty
import re
import subprocess

import pytest
from models import encoder

from support.cli import EXECUTABLE, biopsy
from support.onnx_models import op_types, parse, save


def boxes(model, *flags):
    """The labels of the nodes and scopes in a drawing, and what was said about it."""
    result = biopsy("inspect", model, "--draw", model.with_suffix(".dot"), "--force", *flags)
    return re.findall(r'^[ns]\d+ \[label="(.*?)"', model.with_suffix(".dot").read_text(), re.MULTILINE), result.stderr


@pytest.mark.parametrize(
    "selection", [["--nodes", "1-2"], ["--nodes=1,3"], ["--around", "2", "--radius", "1"], ["--from", "a", "--to", "c"]]
)
def test_a_drawing_shows_what_extract_would_take(tmp_path, selection):
    text = "g (float[2] x) => (float[2] y) { a = Sin(x)  b = Cos(a)  c = Tan(b)  d = Exp(c)  y = Log(d) }"
    model = save(parse(text), tmp_path / "model.onnx")
    biopsy("extract", model, "-o", tmp_path / "part.onnx", *selection)
    assert [label.split()[1] for label in boxes(model, *selection)[0]] == op_types(tmp_path / "part.onnx")


def test_a_part_without_a_drawing_is_refused(tmp_path):
    assert "--draw" in biopsy("inspect", save(encoder(1), tmp_path / "model.onnx"), "--around", "2", status=2).stderr


@pytest.mark.parametrize("is_named", [True, False])
def test_a_large_graph_is_folded(tmp_path, is_named):
    model = save(encoder(20), tmp_path / "model.onnx")
    if not is_named:
        biopsy("scramble", model, "-o", model := tmp_path / "scrambled.onnx")
    labels, warning = boxes(model)
    assert "--unfolded" in warning and 20 <= len(labels) <= 200
    assert any(label.startswith("/encoder/layer.7" if is_named else "nodes ") for label in labels)
    counts = [int(found[1]) if (found := re.search(r"\\n(\d+) nodes", label)) else 1 for label in labels]
    assert sum(counts) == len(op_types(model)) == len(boxes(model, "--unfolded")[0])
    biopsy("inspect", model, "--draw", tmp_path / "model.svg")
    assert "<svg" in (tmp_path / "model.svg").read_text()


def test_a_value_that_every_layer_reads_makes_a_graph_large(tmp_path):
    layers = " ".join(f"x{i + 1} = Add(x{i}, mask)" for i in range(300))
    model = save(parse(f"g (float[2] x0, float[2] mask) => (float[2] x300) {{ {layers} }}"), tmp_path / "model.onnx")
    assert "folds 300 nodes" in boxes(model)[1]


def test_a_long_step_shows_the_time_left(tmp_path):
    chain = " ".join(f"x{i + 1} = {op}(x{i})" for i, op in enumerate(["Sin", "Cos", "Abs", "Neg", "Tanh", "Exp"]))
    model = save(parse(f"g (float[2] x0) => (float[2] x6) {{ {chain} }}"), tmp_path / "model.onnx")
    (tmp_path / "slow.py").write_text(
        "import time\ndef load(path):\n    time.sleep(0.3)\n    return lambda inputs: {}\n"
    )
    screen, terminal = pty.openpty()
    command = [EXECUTABLE, "bench", model, "--per-op", "--seconds", "0.01", "--runner", tmp_path / "slow.py"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    assert re.search(r"\d/6, about \d+ s left", os.read(screen, 1 << 16).decode())
