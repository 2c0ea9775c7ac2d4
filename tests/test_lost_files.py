"""Cases of the rule for files. test_file_rule.py holds every command to it."""

import json
import re
import shutil
import subprocess
import time

import biopsy as package
import numpy as np
import onnx
import pytest

from support import glow_models, mindir_models
from support.cli import EXECUTABLE, ROOT, biopsy, biopsy_json
from support.onnx_models import normal, op_types, parse, save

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


@pytest.mark.parametrize(
    ("folder", "command", "has_checksums"),
    [
        ("d28903d/report", ["repro", *rejecting("Neg")], True),
        ("ec31b88/report", ["repro", *rejecting("Neg")], False),
        ("d28903d/pieces", ["explode"], False),
    ],
)
def test_a_released_folder_is_ours_as_far_as_it_has_checksums(model, tmp_path, folder, command, has_checksums):
    released = ROOT / "tests" / "released" / folder
    shutil.copytree(released, tmp_path / "out")
    biopsy(*command, model, "-o", tmp_path / "out", "--force")
    assert files_in(tmp_path / "out.saved.1") == (set() if has_checksums else files_in(released))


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
    (tmp_path / "out.private" / "best" / "notes.txt").write_text("mine")
    warnings = biopsy(*command, flag).stderr
    assert (tmp_path / "out.saved.1" / "REPORT.md").read_text() == edited
    # A search that is only retraced writes no model.
    best = "best.saved.1" if flag == "--force" else "best"
    assert (tmp_path / "out.private" / best / "notes.txt").read_text() == "mine"
    assert warnings.count("saved.1") == (2 if flag == "--force" else 1)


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


def test_an_edited_piece_is_kept(model, tmp_path):
    biopsy("explode", model, "-o", tmp_path / "out")
    piece = onnx.load(tmp_path / "out" / "000.Neg.onnx")
    piece.doc_string = "mine"
    save(piece, tmp_path / "out" / "000.Neg.onnx")
    biopsy("explode", model, "-o", tmp_path / "out", "--force")
    assert files_in(tmp_path / "out.saved.1") == {"000.Neg.onnx"}
    assert onnx.load(tmp_path / "out.saved.1" / "000.Neg.onnx") == piece


def test_a_listing_cannot_claim_a_file_outside_its_folder(model, tmp_path):
    out = tmp_path / "out"
    biopsy("explode", model, "-o", out)
    shutil.copy(out / "000.Neg.onnx", tmp_path)
    (out / "up").symlink_to(tmp_path)
    manifest = json.loads((out / "manifest.json").read_text())
    manifest["checksums"] = [manifest["checksums"][0].replace(" ", way) for way in (" ../", " up/", f" {tmp_path}/")]
    (out / "manifest.json").write_text(json.dumps(manifest))
    biopsy("explode", model, "-o", out, "--force", "--op", "Abs")
    assert (tmp_path / "000.Neg.onnx").exists()


def test_resume_does_not_delete_a_file_in_the_place_of_the_folder(model, tmp_path):
    out = tmp_path / "out"
    biopsy("repro", model, "-o", out, *rejecting("Neg"))
    shutil.rmtree(out)
    out.write_text("mine")
    assert "out.saved.1" in biopsy("repro", model, "-o", out, *rejecting("Neg"), "--resume").stderr
    assert (tmp_path / "out.saved.1").read_text() == "mine"


@pytest.mark.parametrize("budget", ["--max-time 0", "--max-time 0.01", "--max-checks 9"])
@pytest.mark.parametrize("flags", ["--resume", "--resume --timeout 77"])
@pytest.mark.parametrize("command", ["reduce", "repro", "repro --all"])
def test_a_resumed_search_with_a_spent_budget_leaves_no_worse_result(tmp_path, command, flags, budget):
    nodes = [f"v{i + 1} = {'Elu' if i == 3 else 'Selu' if i == 30 else 'Neg'}(v{i})" for i in range(40)]
    model = save(parse(f"g (float[2] v0) => (float[2] v40) {{ {' '.join(nodes)} }}"), tmp_path / "model.onnx")
    check = "grep -q Elu {model} && exit 3; ! grep -q Selu {model}"
    words = [*command.split(), model, "-o", tmp_path / "out", "--check", check]

    def models():
        return {
            name: op_types(tmp_path / name) for name in files_in(tmp_path) if re.search(r"(out|\d|best)/model", name)
        }

    biopsy(*words)
    before = models()
    assert "out.private/best/model.onnx" in before
    assert biopsy(*words, *flags.split(), *budget.split(), status=None).returncode in (0, 1)
    assert models().items() >= before.items()


def test_a_fresh_search_that_gets_nowhere_leaves_the_earlier_one(model, tmp_path):
    command = ["reduce", model, "-o", tmp_path / "out", *rejecting("Neg")]
    biopsy(*command)
    before = {name: (tmp_path / name).read_bytes() for name in files_in(tmp_path)}
    assert "--resume" not in biopsy(*command, "--force", "--max-time", 0, status=1).stdout
    assert {name: (tmp_path / name).read_bytes() for name in files_in(tmp_path)} == before


@pytest.mark.parametrize("name", ["provenance.json", "journal.jsonl", "names.json", "best", "other/1/failure.txt"])
def test_a_file_of_the_users_under_one_of_our_private_names_is_kept(model, tmp_path, name):
    mine = tmp_path / "out.private" / name
    mine.parent.mkdir(parents=True)
    mine.write_text('{"mine": 1}')
    command = ["repro", model, "-o", tmp_path / "out", *rejecting("Neg")]
    biopsy(*command, "--resume", status=2)
    assert mine.read_text() == '{"mine": 1}'
    assert "out.private/" in biopsy(*command, "--force").stderr
    kept = [(tmp_path / name).read_bytes() for name in files_in(tmp_path)]
    assert kept.count(b'{"mine": 1}') == 1


def test_edits_that_are_saved_during_a_search_are_kept(model, tmp_path):
    out, private = tmp_path / "out", tmp_path / "out.private"
    biopsy("repro", model, "-o", out, *rejecting("Neg"))
    edit = f"for f in {out}/REPORT.md {private}/best/notes {private}/journal.jsonl; do echo note-$$ >> $f; done"
    check = f"{edit}; echo note-$$ >> {tmp_path}/log; ! grep -q Abs {{model}}"
    biopsy("repro", model, "-o", out, "--force", "--jobs", 1, "--check", check)
    kept = b"".join((tmp_path / name).read_bytes() for name in files_in(tmp_path) - {"log"})
    notes = (tmp_path / "log").read_bytes().splitlines(keepends=True)
    assert {kept.count(note) for note in notes} == {3}


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_check_that_writes_where_the_model_lies_gets_a_copy(tmp_path, is_linked):
    home = tmp_path / "home"
    home.mkdir()
    product = parse("g (float[2,64] x) => (float[2,64] y) { a = MatMul(x, w)  y = Neg(a) }", w=normal(64, 64))
    onnx.save(product, home / "net.onnx", save_as_external_data=True, location="weights.bin")
    if is_linked:
        (home / "weights.bin").rename(home / "blob")
        (home / "weights.bin").symlink_to("blob")
    before = {name: (home / name).read_bytes() for name in files_in(home)}
    check = f"{EXECUTABLE} inspect {{model}} || exit 0; echo built > $(dirname {{model}})/weights.bin"
    biopsy("reduce", home / "net.onnx", "-o", tmp_path / "out", "--check", check + "; ! grep -q Neg {model}")
    assert op_types(tmp_path / "out" / "model.onnx") == ["Neg"]
    assert {name: (home / name).read_bytes() for name in files_in(home)} == before


def test_lines_that_are_saved_while_blame_runs_are_kept(tmp_path):
    text = "g (float[8,8] x) => (float[8,8] y) { same = Transpose<perm = [0, 1]>(x)  y = Gemm(same, w) }"
    out = tmp_path / "out"
    biopsy("repro", save(parse(text, w=normal(8, 8)), tmp_path / "model.onnx"), "-o", out)
    (out / "large.bin").write_bytes(np.random.default_rng(0).bytes(32 << 20))  # The audit takes a while.
    lines = []
    with subprocess.Popen([EXECUTABLE, "blame", out]) as process:
        while process.poll() is None:
            lines.append(f"line {len(lines)}")
            with open(out / "REPORT.md", "a") as file:
                print(lines[-1], file=file)
            time.sleep(0.005)
    assert process.returncode == 0
    assert {line for path in out.glob("REPORT.md*") for line in path.read_text().splitlines()} >= set(lines)


@pytest.fixture
def samples(tmp_path):
    (tmp_path / "inputs").mkdir()
    for number in range(2):
        np.savez(tmp_path / "inputs" / f"day.{number}.npz", x=normal(2, seed=number))
    return tmp_path / "inputs"


def test_numbered_outputs_do_not_replace_the_samples(model, samples):
    before = {path: path.read_bytes() for path in samples.iterdir()}
    refusal = biopsy("run", model, "--inputs", samples, "-o", samples / "day.npz", "--force", status=2)
    assert "would destroy the input" in refusal.stderr
    assert {path: path.read_bytes() for path in samples.iterdir()} == before


def test_an_output_may_be_repeated_in_a_folder_of_inputs(model, samples):
    for flags in [], ["--force"]:
        biopsy("bench", model, "--seconds", "0.01", "--inputs", samples, "--csv", samples / "times.csv", *flags)
    assert files_in(samples) == {"day.0.npz", "day.1.npz", "times.csv"}


def test_a_companion_does_not_replace_an_input(model, samples):
    given = (samples / "day.0.npz").rename(samples / "part.inputs.npz")
    before = given.read_bytes()
    biopsy(
        "extract", model, "--record", "--inputs", given, "--to", "a", "-o", samples / "part.onnx", "--force", status=2
    )
    assert given.read_bytes() == before
    assert not (samples / "part.onnx").exists()


def test_unscramble_does_not_replace_the_weights_of_its_input(tmp_path):
    model, weights = tmp_path / "model.onnx", tmp_path / "weights.bin"
    product = parse("g (float[2,64] x) => (float[2,64] y) { y = MatMul(x, w) }", w=normal(64, 64))
    onnx.save(product, model, save_as_external_data=True, location=weights.name)
    biopsy("scramble", model, "-o", tmp_path / "s.onnx")
    biopsy("unscramble", model, "--map", tmp_path / "s.onnx.private.json", "-o", weights, "--force", status=2)
    assert weights.read_bytes() == normal(64, 64).tobytes()


def test_notes_in_a_folder_of_variables_are_kept(tmp_path):
    command = ["scramble", mindir_models.exported("split"), "-o", tmp_path / "s_graph.mindir", "--force"]
    biopsy(*command)
    (tmp_path / "s_variables" / "notes.txt").write_text("mine")
    biopsy(*command, "--seed", 1)
    assert files_in(tmp_path / "s_variables") == {"data_0"}
    assert files_in(tmp_path / "s_variables.saved.1") == {"notes.txt"}


def test_python_keeps_to_the_rule(model, samples, tmp_path, monkeypatch):
    monkeypatch.setenv("BIOPSY", EXECUTABLE)
    (tmp_path / "y.1.npz").write_text("mine")
    with pytest.raises(package.BiopsyError, match="already exists"):
        package.run(model, inputs=samples, output=tmp_path / "y.npz")
    result = package.run(model, inputs=samples, output=tmp_path / "y.npz", force=True)
    assert "y.1.npz.saved.1" in result.warnings[0]
    assert (tmp_path / "y.1.npz.saved.1").read_text() == "mine"


def test_a_private_file_stays_private(model, tmp_path):
    biopsy("run", model, "-o", tmp_path / "out.npz")
    (tmp_path / "out.npz").chmod(0o600)
    biopsy("run", model, "-o", tmp_path / "out.npz", "--force")
    assert (tmp_path / "out.npz").stat().st_mode & 0o777 == 0o600


def test_a_link_to_standard_output_is_not_replaced(model, tmp_path):
    (tmp_path / "stdout").symlink_to("/proc/self/fd/1")
    with open(tmp_path / "log", "w") as log:
        result = subprocess.run([EXECUTABLE, "run", model, "-o", tmp_path / "stdout", "--force"], stdout=log)
    assert result.returncode == 2
    assert (tmp_path / "stdout").is_symlink()
