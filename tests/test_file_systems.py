"""The old result goes only once the new one is in place, whatever the file system does."""

import itertools
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.cli import EXECUTABLE, biopsy
from support.onnx_models import normal, parse

COMMANDS = {
    "folder": ("explode model.onnx -o out/pieces", "--weights random"),
    "files": ("scramble model.onnx -o out/s.onnx --data x.npz", "--method pad --seed 1"),
    "repro": ("repro model.onnx -o out/r --check ./check\\ {model}", "--seed 1"),
}


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = parse("g (float[2,128] x) => (float[2,128] y) { a = MatMul(x, w)  y = Abs(a) }", w=normal(128, 128))
    onnx.save(model, "model.onnx", save_as_external_data=True, location="weights.bin")
    np.savez("x.npz", x=normal(2, 128))
    Path("check").write_text('#!/bin/sh\n! grep -q Abs "$1"\n')
    Path("check").chmod(0o755)
    Path("out").mkdir()


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def with_own_mounts(script):
    """Runs a shell script, whose mounts end with it. Returns its standard error."""
    command = ["unshare", "--mount", *([] if os.getuid() == 0 else ["--map-root-user"]), "sh", "-ec", script]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"B": EXECUTABLE})
    assert result.returncode == 0, result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("kind", "target"), [("repro", "out/r"), ("files", "out/s.onnx"), ("files", "out/s.onnx.x.npz")]
)
def test_a_mount_point_is_refused_and_stays_whole(kind, target):
    line, change = COMMANDS[kind]
    script = f"$B {line}; cp -r out before; mount --bind {target} {target}; ! $B {line} {change} --force"
    assert f"{target}: it is a mount point" in with_own_mounts(script)
    assert contents("out") == contents("before")


def test_an_input_is_known_through_a_bind_mount():
    script = "mount --bind . out; ! $B extract model.onnx -o out/weights.bin --force"
    assert "would destroy the input" in with_own_mounts(script)


@pytest.mark.parametrize("kind", COMMANDS)
@pytest.mark.parametrize("free_bytes", [0, 12288])
def test_a_full_disk_leaves_the_old_result(kind, free_bytes):
    line, change = COMMANDS[kind]
    script = f"""
        mount -t tmpfs -o size=2m none out; $B {line}; cp -r out before
        cat /dev/zero > out/filler 2> /dev/null || truncate -s -{free_bytes} out/filler
        status=0; $B {line} {change} --force || status=$?
        rm out/filler; cp -r out after; test $status = 2
    """
    assert "No space left" in with_own_mounts(script)
    assert contents("after") == contents("before")


def test_a_full_disk_leaves_the_old_drawing():
    script = """
        mount -t tmpfs -o size=1m none out; $B inspect model.onnx --draw out/g.svg; cp out/g.svg before.svg
        cat /dev/zero > out/filler || $B inspect model.onnx --draw out/g.svg --force || cmp out/g.svg before.svg
    """
    assert "disk is not full" in with_own_mounts(script)


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    source = Path(__file__).parent / "support" / "file_system_faults.c"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, source], check=True)
    return os.environ | {"LD_PRELOAD": str(library)}


@pytest.mark.parametrize("kind", ["folder", "files"])
@pytest.mark.parametrize("system", [{}, {"PLAIN_FILE_SYSTEM": "1"}], ids=["local", "plain"])
@pytest.mark.parametrize("fault", ["FAIL_RENAME", "KILL_RENAME"])
def test_a_fault_at_any_rename_loses_nothing(faults, kind, system, fault):
    line, change = COMMANDS[kind]
    for turn in itertools.count(1):
        shutil.rmtree("out")
        biopsy(*line.split(), env=faults | system)
        before = contents("out")
        result = biopsy(
            *line.split(), *change.split(), "--force", status=None, env=faults | system | {fault: str(turn)}
        )
        if result.returncode == 0:
            break
        while any(name.startswith(".biopsy-") for name in os.listdir("out")):  # The janitor is at work.
            time.sleep(0.01)
        if fault == "FAIL_RENAME":
            assert (result.returncode, contents("out")) == (2, before)
        else:
            assert result.returncode == -signal.SIGKILL
            assert set(contents("out").values()) >= set(before.values())
    assert turn > 2
    assert contents("out") != before


def test_a_repro_and_its_name_map_are_replaced_together(faults):
    command = ["repro", "model.onnx", "-o", "out/r", "--force", "--jobs", 1, "--check"]
    biopsy(*command, "! grep -q MatMul {model}")

    def result():
        kept = ("r/", "r.private/names", "r.private/provenance")
        return {name: content for name, content in contents("out").items() if name.startswith(kept)}

    before = result()
    failed = biopsy(*command, "./check {model}", status=2, env=faults | {"FAIL_RENAME_TO": "out/r"})
    assert "out/r: cannot replace it" in failed.stderr
    assert result() == before


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_repeat_leaves_no_litter_on_a_plain_file_system(faults, kind):
    line = COMMANDS[kind][0]
    subprocess.run(
        f"{EXECUTABLE} {line} && {EXECUTABLE} {line} --force",
        shell=True,
        check=True,
        env=faults | {"PLAIN_FILE_SYSTEM": "1"},
    )
    assert contents("out")
    assert not list(Path("out").rglob("*.saved.*"))
