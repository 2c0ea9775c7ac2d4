"""No command destroys a file that it did not write."""

import json
import shutil
import subprocess
import time

import pytest

from support import glow_models
from support.cli import EXECUTABLE, ROOT, biopsy, biopsy_json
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


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("explode --record -o", "out"),
        ("repro -o", "out"),
        ("extract --record -o", "out/runner.py"),
        ("run -o", "out/runner.py"),
        ("bench --csv", "out/runner.py"),
    ],
)
def test_a_custom_runner_is_an_input(model, tmp_path, command, output):
    (tmp_path / "out").mkdir()
    runner = tmp_path / "out" / "runner.py"
    runner.write_text(PATIENT_RUNNER)
    flags = ["--force", "--runner", f"{runner}:folder={tmp_path}"]
    refusal = biopsy(*command.split(), tmp_path / output, model, *flags, status=2)
    assert "would destroy the input" in refusal.stderr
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


def rejecting(op):
    return ["--check", f"! grep -q {op} {{model}}"]


def test_a_repro_that_finds_nothing_leaves_the_earlier_one_whole(model, tmp_path):
    biopsy("repro", model, "-o", tmp_path / "out", *rejecting("Neg"))
    before = {name: (tmp_path / name).read_bytes() for name in files_in(tmp_path)}
    biopsy("repro", model, "-o", tmp_path / "out", "--force", *rejecting("Gemm"), status=1)
    biopsy("repro", model, "-o", tmp_path / "out", "--force", "--runner", "onnxruntime:opt=nonsense", status=2)
    assert {name: (tmp_path / name).read_bytes() for name in files_in(tmp_path)} == before


def test_a_new_repro_keeps_the_older_map_and_the_users_private_notes(model, tmp_path):
    private = tmp_path / "out.private"
    biopsy("repro", model, "-o", tmp_path / "out", *rejecting("Neg"))
    first = (private / "names.json").read_text()
    (private / "reply.txt").write_text("X__0")
    biopsy("repro", model, "-o", tmp_path / "out", "--force", *rejecting("Abs"))
    assert (private / "names.1.json").read_text() == first != (private / "names.json").read_text()
    assert biopsy("unscramble", private / "reply.txt", "--map", private / "names.1.json").stdout == "x"
    assert not list(tmp_path.glob("*.saved.*"))


@pytest.mark.parametrize("flag", ["--resume", "--force"])
def test_notes_in_a_repro_folder_are_moved_beside_it(model, tmp_path, flag):
    out = tmp_path / "out"
    biopsy("repro", model, "-o", out, *rejecting("Neg"))
    ours = files_in(out)
    for name in ("notes.txt", "model.tflite"):
        (out / name).write_text("mine")
    assert "out.saved.1" in biopsy("repro", model, "-o", out, flag, *rejecting("Neg")).stderr
    assert files_in(out) == ours
    assert files_in(tmp_path / "out.saved.1") == {"notes.txt", "model.tflite"}


@pytest.mark.parametrize(("folder", "command"), [("report", ["repro", *rejecting("Neg")]), ("pieces", ["explode"])])
def test_the_files_of_a_released_folder_are_ours(model, tmp_path, folder, command):
    shutil.copytree(ROOT / "tests" / "released" / "ec31b88" / folder, tmp_path / "out")
    biopsy(*command, model, "-o", tmp_path / "out", "--force")
    assert not list(tmp_path.glob("*.saved.*"))


def test_the_inputs_that_a_format_writes_for_itself_are_ours(tmp_path):
    for flags in [], ["--force"]:
        biopsy("reduce", glow_models.chain(tmp_path), "-o", tmp_path / "out", *rejecting("Glow_Swish"), *flags)
    assert "input_0.onnx" in files_in(tmp_path / "out")
    assert not list(tmp_path.glob("*.saved.*"))


def test_a_second_repro_is_refused_while_the_first_goes_on(model, tmp_path):
    (tmp_path / "hold").touch()
    check = f"touch {tmp_path}/waiting; while [ -e {tmp_path}/hold ]; do sleep 0.02; done; ! grep -q Neg {{model}}"
    with subprocess.Popen([EXECUTABLE, "repro", model, "-o", tmp_path / "out", "--check", check]) as first:
        try:
            while first.poll() is None and not (tmp_path / "waiting").exists():
                time.sleep(0.02)
            for flag in ("--force", "--resume"):
                refusal = biopsy("repro", model, "-o", tmp_path / "out", flag, *rejecting("Abs"), status=2)
                assert "another run" in refusal.stderr
        finally:
            (tmp_path / "hold").unlink()
    assert first.returncode == 0
    assert {path.name for path in tmp_path.iterdir()} == {"model.onnx", "out", "out.private", "waiting"}


@pytest.mark.parametrize("flag", ["--force", "--resume"])
def test_edits_to_a_report_and_notes_beside_the_best_model_are_kept(model, tmp_path, flag):
    out = tmp_path / "out"
    command = ["repro", model, "-o", out, "--check", "grep -q Abs {model} && exit 3; exit 0"]
    biopsy(*command)
    assert "saved" not in biopsy(*command, flag).stderr
    edited = (out / "REPORT.md").read_text() + "My edit."
    (out / "REPORT.md").write_text(edited)
    time.sleep(0.05)  # The file system's clock moves in steps.
    (tmp_path / "out.private" / "best" / "notes.txt").write_text("mine")
    warnings = biopsy(*command, flag).stderr
    assert (tmp_path / "out.saved.1" / "REPORT.md").read_text() == edited
    assert (tmp_path / "out.private" / "saved.1" / "best" / "notes.txt").read_text() == "mine"
    assert warnings.count("saved.1") == 2


@pytest.mark.parametrize("flags", [[], ["--all"]])
@pytest.mark.parametrize("name", ["REPORT.md", "report.json"])
def test_an_edit_to_either_report_or_to_the_index_is_kept(model, tmp_path, name, flags):
    out = tmp_path / "out"
    command = ["repro", model, "-o", out, "--check", "grep -q Abs {model} && exit 3; exit 0", "--force", *flags]
    biopsy(*command)
    assert "saved" not in biopsy(*command).stderr
    text = (out / name).read_text()
    edited = text + "My edit." if name == "REPORT.md" else text.replace("{", '{"note": "mine",', 1)
    (out / name).write_text(edited)
    assert "saved.1" in biopsy(*command).stderr
    assert (tmp_path / "out.saved.1" / name).read_text() == edited
