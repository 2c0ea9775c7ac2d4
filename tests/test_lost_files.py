"""No command destroys a file that it did not write."""

import json
import subprocess
import time

import pytest

from support import glow_models
from support.cli import EXECUTABLE, biopsy, biopsy_json
from support.onnx_models import parse, save

# It waits while the file `hold` is there, after saying so.
PATIENT_RUNNER = """
import pathlib, time

def load(path, folder):
    pathlib.Path(folder, "waiting").touch()
    while pathlib.Path(folder, "hold").exists():
        time.sleep(0.02)
    return lambda inputs: {"a": -inputs["x"], "y": abs(inputs["x"])}
"""


@pytest.fixture
def model(tmp_path):
    return save(parse("g (float[2] x) => (float[2] y) { a = Neg(x)  y = Abs(a) }"), tmp_path / "model.onnx")


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_force_replaces_the_pieces_and_moves_all_else_beside_them(model, tmp_path):
    out = tmp_path / "out"
    biopsy("explode", model, "-o", out, "--record")
    (out / "drafts").mkdir()
    mine = {"notes.txt", "drafts/000.Neg.onnx", "002.Mine.onnx"}
    for name in mine:
        (out / name).write_text(name)
    warning = biopsy("explode", model, "-o", out, "--force", "--op", "Abs").stderr
    assert files_in(out) == {"001.Abs.onnx", "manifest.json"}
    assert files_in(tmp_path / "out.saved.1") == mine
    assert "'notes.txt'" in warning
    assert str(tmp_path / "out.saved.1") in warning

    (out / "notes.txt").write_text("newer")
    biopsy("explode", model, "-o", out, "--force")
    assert [(tmp_path / f"out.saved.{n}" / "notes.txt").read_text() for n in (1, 2)] == ["notes.txt", "newer"]


@pytest.mark.parametrize("manifest", ['{"pieces": [{"file": "mine.onnx"}]}', "not JSON"])
def test_a_manifest_that_is_not_ours_accounts_for_nothing(model, tmp_path, manifest):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "manifest.json").write_text(manifest)
    (tmp_path / "out" / "mine.onnx").touch()
    biopsy("explode", model, "-o", tmp_path / "out", "--force")
    assert files_in(tmp_path / "out.saved.1") == {"manifest.json", "mine.onnx"}


def test_the_data_files_of_pieces_are_ours(tmp_path):
    x, w, y = (glow_models.Edge(name, "float", (2, 2)) for name in "xwy")
    nodes = [glow_models.node("Glow_MatMul", [x, w], [y])]
    model = glow_models.save(tmp_path / "m.zip", glow_models.make_model(nodes, [x.port(), w.port(1)], [y.port()]))
    glow_models.save(tmp_path / "m.deferred.zip", None, [w.tensor()])
    biopsy("explode", model, "-o", tmp_path / "out")
    assert any("deferred" in name for name in files_in(tmp_path / "out"))
    assert biopsy_json("explode", model, "-o", tmp_path / "out", "--force")["warnings"] == []


def test_a_run_that_fails_moves_and_replaces_nothing(model, tmp_path):
    biopsy("explode", model, "-o", tmp_path / "out")
    (tmp_path / "out" / "notes.txt").touch()
    before = files_in(tmp_path)
    biopsy("explode", model, "-o", tmp_path / "out", "--force", "--op", "Gemm", status=2)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(("command", "output"), [("explode", "out"), ("extract", "out/runner.py")])
def test_a_custom_runner_is_an_input(model, tmp_path, command, output):
    (tmp_path / "out").mkdir()
    runner = tmp_path / "out" / "runner.py"
    runner.write_text(PATIENT_RUNNER)
    flags = ["--force", "--record", "--runner", f"{runner}:folder={tmp_path}"]
    assert "would destroy the input" in biopsy(command, model, "-o", tmp_path / output, *flags, status=2).stderr
    assert runner.read_text() == PATIENT_RUNNER


def test_an_older_name_map_is_kept_if_it_differs(model, tmp_path):
    def scramble(*flags):
        biopsy("scramble", model, "-o", tmp_path / "out.onnx", "--force", *flags)
        return json.loads((tmp_path / "out.onnx.private.json").read_text())

    first = scramble()
    scramble()
    assert files_in(tmp_path) == {"model.onnx", "out.onnx", "out.onnx.private.json"}
    assert scramble("--method", "pad") != first
    assert json.loads((tmp_path / "out.onnx.private.1.json").read_text()) == first


def test_a_busy_output_is_refused_and_free_again_after_a_kill(model, tmp_path):
    (tmp_path / "runner.py").write_text(PATIENT_RUNNER)
    (tmp_path / "hold").touch()
    out, runner = tmp_path / "results" / "out", f"{tmp_path}/runner.py:folder={tmp_path}"
    with subprocess.Popen([EXECUTABLE, "explode", model, "-o", out, "--record", "--runner", runner]) as first:
        try:
            while first.poll() is None and not (tmp_path / "waiting").exists():
                time.sleep(0.02)
            for command in ("explode", "extract", "scramble"):
                assert "another run" in biopsy(command, model, "-o", f"{out.parent}/./out", "--force", status=2).stderr
            biopsy("extract", model, "-o", out.parent / "other.onnx")
        finally:
            first.kill()
            (tmp_path / "hold").unlink()
    biopsy("explode", model, "-o", out)
    assert {path.name for path in out.parent.glob("[!.]*")} == {"out", "other.onnx"}
