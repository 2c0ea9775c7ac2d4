"""Nothing outlives a run, however it ends."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.cli import EXECUTABLE, ROOT, biopsy
from support.onnx_models import parse, save

NEGATE = "g (float[2] x) => (float[2] y) { y = Neg(x) }"
STALL = """
import os, time
def load(path):
    open(os.environ["READY"], "w")
    time.sleep(600)
"""


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def processes_marked(mark):
    """Every descendant inherits the mark in its environment."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [path.parent.name] if os.fsencode(mark) in path.read_bytes() else []
        except OSError:
            continue
    return found


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize(
    "arguments",
    [
        ["explode", "--record", "--runner", "../stall.py"],
        ["repro", "--check", 'touch "$READY"; sleep 600; : {model}'],
    ],
    ids=["worker", "check"],
)
def test_a_signal_leaves_no_process_no_scratch_and_no_output(tmp_path, arguments, how):
    work, temporary, ready = tmp_path / "work", tmp_path / "temporary", tmp_path / "ready"
    work.mkdir()
    temporary.mkdir()
    (tmp_path / "stall.py").write_text(STALL)
    model = save(parse(NEGATE), tmp_path / "model.onnx")
    process = subprocess.Popen(
        [EXECUTABLE, arguments[0], model, "-o", "out", *arguments[1:]],
        cwd=work,
        env=os.environ | {"TMPDIR": str(temporary), "READY": str(ready)},
        start_new_session=True,
    )
    eventually(ready.exists)
    assert len(processes_marked(ready)) > 2
    assert list(work.rglob(".biopsy-*"))

    os.killpg(process.pid, how)
    process.wait()
    eventually(lambda: not processes_marked(ready))
    assert {path.name for path in [*work.rglob("*"), *temporary.iterdir()]} <= {"out.private", "journal.jsonl"}


KILLED_CALLER = """
import os, biopsy, numpy
biopsy.repro("../model.onnx", "out", inputs={"x": numpy.ones(2, "f")}, check=lambda *_: os.kill(os.getpid(), 9))
"""


def test_a_killed_python_caller_takes_its_search_and_its_arrays_with_it(tmp_path):
    work, temporary = tmp_path / "work", tmp_path / "temporary"
    work.mkdir()
    temporary.mkdir()
    save(parse(NEGATE), tmp_path / "model.onnx")
    variables = {"TMPDIR": str(temporary), "BIOPSY": EXECUTABLE, "PYTHONPATH": str(ROOT / "python")}
    caller = subprocess.run([sys.executable, "-c", KILLED_CALLER], cwd=work, env=os.environ | variables)
    assert caller.returncode == -signal.SIGKILL
    eventually(lambda: not processes_marked(temporary))
    assert {path.name for path in [*work.rglob("*"), *temporary.iterdir()]} <= {"out.private", "journal.jsonl"}


def test_a_check_is_heard_under_a_parent_that_ignores_its_children(tmp_path):
    model = save(parse(NEGATE), tmp_path / "model.onnx")
    arguments = ["reduce", model, "-o", tmp_path / "out", "--check", "! grep -q Neg {model}"]
    biopsy(*arguments, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))


def test_no_library_is_loaded_from_the_working_directory(tmp_path):
    (tmp_path / "libstdc++.so.6").write_text("came with a stranger's model")
    assert subprocess.run([EXECUTABLE, "--version"], cwd=tmp_path, capture_output=True).stderr == b""
