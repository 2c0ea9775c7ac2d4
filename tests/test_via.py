"""Runners on another machine."""

import os
import shlex
import sys

import numpy as np
import onnx
import pytest
from models import encoder, encoder_inputs, with_gemm_bug

from support import slurm
from support.cli import biopsy, biopsy_json, run_script
from support.far_machine import FarMachine, wait_until
from support.onnx_models import normal, op_types, parse, save
from support.runtimes import load_values

THERE = f"onnxruntime:python={sys.executable}"
# The ways in which a command treats the words that follow it.
LIKE_SSH = "sh -c 'echo banner; eval \"$*\"' sh"
LIKE_SRUN = "env"
LIKE_SU = "sh -c"

ELU_FAILS = """
import onnx
from helper import complaint

def load(path):
    model = onnx.load(path)
    if any(node.op_type == "Elu" for node in model.graph.node):
        raise ValueError(complaint(path))
    return lambda inputs: {}
"""


def write_demo(folder):
    save(with_gemm_bug(encoder()), folder / "model.onnx")
    np.savez(folder / "inputs.npz", **encoder_inputs())


def repro_of_demo(folder, name, *flags, **options):
    options.setdefault("env", os.environ | {"TMPDIR": str(folder)})
    return biopsy_json("repro", "model.onnx", "-o", name, "--inputs", "inputs.npz", *flags, cwd=folder, **options)


def content(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*.*")}


@pytest.fixture
def small(tmp_path):
    model = parse("g (float[2,64] x) => (float[2,64] y) { a = MatMul(x, w)  b = Elu(a)  y = Neg(b) }", w=normal(64, 64))
    return save(model, tmp_path / "small.onnx")


def test_the_demo_works_over_ssh_sends_its_weights_once_and_outlives_a_broken_connection(tmp_path):
    with FarMachine(tmp_path) as far:
        write_demo(far.near)
        peek = f"{far.via} test -e {far.near / 'model.onnx'}"
        assert os.waitstatus_to_exitcode(os.system(peek)) == 1

        report = repro_of_demo(far.near, "whole", "--runner", THERE, "--via", far.via)
        assert op_types(far.near / "whole" / "model.onnx") == ["Transpose", "Gemm"]
        assert report["cause"]["optimizers"] == ["GemmTransposeFusion"]
        assert run_script(far.near / "whole").returncode == 1
        size = (far.near / "model.onnx").stat().st_size
        unbroken = far.wire.sent
        assert size < unbroken < 1.6 * size  # The rest is graphs and activations. The cuts hold 4 times the weights.
        wait_until(lambda: not any(far.scratch.iterdir()))

        far.wire.connections = 0
        far.wire.cuts = [unbroken + size // 2, unbroken + size // 2 + (size + unbroken) // 2]
        repro_of_demo(far.near, "broken", "--runner", THERE, "--via", far.via)
        assert far.wire.connections == 3
        assert content(far.near / "broken") == content(far.near / "whole")
        wait_until(lambda: not any(far.scratch.iterdir()))


@pytest.mark.slow
def test_two_jobs_hold_two_workers_of_a_slurm_cluster(tmp_path):
    write_demo(tmp_path)
    with slurm.cluster() as (variables, ended_jobs):
        repro_of_demo(tmp_path, "report", "--runner", THERE, "--via", "srun -n1", "--jobs", "2", env=variables)
        wait_until(lambda: ended_jobs.read_text().count("JobState=COMPLETED") == 2)
        # A third would wait in the queue for ever.
        flags = ["--inputs", "report/inputs.npz", "--runner", THERE, "--via", "srun -n1", "--jobs", "3"]
        biopsy("compare", "report/model.onnx", "--locate", *flags, cwd=tmp_path, env=variables, status=1, timeout=300)
    assert op_types(tmp_path / "report" / "model.onnx") == ["Transpose", "Gemm"]
    assert run_script(tmp_path / "report").returncode == 1


@pytest.mark.parametrize("via", [LIKE_SSH, LIKE_SRUN, LIKE_SU])
@pytest.mark.parametrize("folder", ["plain", "it's a folder"])
def test_the_interpreter_means_the_same_with_and_without_a_shell(small, tmp_path, via, folder):
    python = tmp_path / folder / "python"
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    biopsy("run", small, "-o", tmp_path / "here.npz")
    biopsy("run", small, "-o", tmp_path / "there.npz", "--runner", f"onnxruntime:python={python}", "--via", via)
    assert load_values(tmp_path / "here.npz")["y"].tobytes() == load_values(tmp_path / "there.npz")["y"].tobytes()


@pytest.mark.parametrize(
    "command",
    [
        "compare {model} --locate",
        "bench {model} --per-op --seconds 0.01",
        "extract {model} -o piece.onnx --nodes 1 --record",
        "explode {model} -o pieces --record",
        "mend {model} {model} -o mended.onnx --sqnr 20",
    ],
)
def test_each_command_with_a_runner_takes_it(small, tmp_path, command):
    via = "sh -c 'echo >> used; exec \"$@\"' sh"
    biopsy(*command.format(model=small).split(), "--runner", THERE, "--via", via, cwd=tmp_path)
    assert (tmp_path / "used").exists()


def test_data_files_travel_too(small, tmp_path):
    (tmp_path / "data").mkdir()
    onnx.save(onnx.load(small), tmp_path / "split.onnx", save_as_external_data=True, location="data/w.bin")
    assert biopsy_json("compare", tmp_path / "split.onnx", "--runner", THERE, "--via", LIKE_SSH)["verdict"] == "agree"


def test_the_reference_stays_here_with_its_own_interpreter(small, tmp_path):
    (tmp_path / "far-python").symlink_to(sys.executable)
    via = f'env PATH={shlex.quote(str(tmp_path))}:"$PATH" PYTHONHOME={sys.base_prefix}'
    assert (
        biopsy_json("compare", small, "--runner", "onnxruntime:python=far-python", "--via", via)["verdict"] == "agree"
    )


def test_the_far_side_is_a_secret_and_a_custom_runner_brings_its_modules(small, tmp_path):
    (tmp_path / "mine.py").write_text(ELU_FAILS)
    (tmp_path / "helper.py").write_text(
        "import os\nassert os.environ['ORT_DISABLE_TELEMETRY'] == '1'\n"
        "complaint = lambda path: f\"no kernel in {path} on {os.environ['USER']}\"\n"
    )
    via = "env -u ORT_DISABLE_TELEMETRY USER=fast-build-2 LOGNAME=fast-build-2 CLUSTER=zanzibar"
    runner = f"{tmp_path / 'mine.py'}:python={sys.executable}"
    report = biopsy_json("repro", small, "-o", tmp_path / "out", "--runner", runner, "--via", via)
    assert op_types(tmp_path / "out" / "model.onnx") == ["Elu"]
    assert report["failure"]["message"] == "ValueError: no kernel in model.onnx on ..."
    assert biopsy_json("blame", tmp_path / "out")["fails"]
    for secret in "fast-build-2", "zanzibar":
        (tmp_path / "out" / "notes.txt").write_text(f"ask {secret}")
        biopsy("audit", tmp_path / "out", "--against", small, status=1)


def test_a_connection_that_keeps_breaking_is_not_the_models_crash(small, tmp_path):
    (tmp_path / "cuts.py").write_text("import os\ndef load(path):\n    os.kill(os.getppid(), 9)\n    os._exit(0)\n")
    (tmp_path / "far").mkdir()
    flags = ["--runner", f"{tmp_path / 'cuts.py'}:python={sys.executable}", "--via", f"env TMPDIR={tmp_path / 'far'}"]
    assert "connection" in biopsy("repro", small, "-o", tmp_path / "out", *flags, status=2).stderr
    assert not (tmp_path / "out").exists()
    wait_until(lambda: not any((tmp_path / "far").iterdir()))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--via", "sh -c 'echo no route >&2' sh"], "no route"),
        (["--via", "env", "--runner", "onnxruntime:python=no-such-python"], "python= key"),
        (["--via", "env", "--check", "false {model}"], "--check has none"),
        (["--via", "sh -c 'sleep 60' sh", "--max-time", "0.1"], "--max-time ran out"),
    ],
)
def test_what_cannot_work_is_refused(small, tmp_path, flags, message):
    assert message in biopsy("repro", small, "-o", tmp_path / "out", *flags, status=2).stderr
    assert not (tmp_path / "out").exists()
