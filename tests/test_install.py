"""The wheel, the sdist and the CMake package, used from outside the checkout."""

import os
import shutil
import subprocess
import sys
import tarfile

import numpy as np
from models import encoder, encoder_inputs, with_gemm_bug

from support.cli import ROOT, biopsy
from support.installed import BUILD, build_against_library, call
from support.onnx_models import op_types, save


def test_the_wheel_does_the_demos_job_from_the_command_line_and_from_python(tmp_path):
    call("make", "-C", ROOT, "wheel", f"DIST={tmp_path}", f"BUILD={BUILD}")
    (wheel,) = tmp_path.glob("*.whl")
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    tools = tmp_path / "venv" / "bin"
    call(tools / "pip", "install", wheel, "onnxruntime==1.26.0")
    save(with_gemm_bug(encoder(1)), tmp_path / "model.onnx")
    np.savez(tmp_path / "inputs.npz", **encoder_inputs())

    plain = {"cwd": tmp_path, "env": {"PATH": os.defpath}}
    (native,) = tmp_path.glob("venv/lib/python3.??/site-packages/biopsy/_native/bin/biopsy")
    assert sys.prefix not in call("ldd", native, **plain)
    call(tools / "biopsy", "repro", "model.onnx", "-o", "first", "--inputs", "inputs.npz", **plain)
    script = "import biopsy, numpy; biopsy.repro('model.onnx', 'second', inputs=numpy.load('inputs.npz'))"
    call(tools / "python", "-c", script, **plain)
    for folder in ("first", "second"):
        assert op_types(tmp_path / folder / "model.onnx") == ["Transpose", "Gemm"]


def test_the_sdist_holds_what_the_build_reads_and_nothing_built(tmp_path):
    call("make", "-C", ROOT, "sdist", f"DIST={tmp_path}")
    version = biopsy("--version").stdout.split()[-1]
    with tarfile.open(tmp_path / f"biopsy-{version}.tar.gz") as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}

    needed = {"CMakeLists.txt", "Makefile", "environment.yml", "pyproject.toml", "README.md", "LICENSE"}
    for folder in ("cmake", "examples", "include", "python", "schemas", "src", "tests/fuzz", "tests/unit"):
        files = [path for path in (ROOT / folder).rglob("*") if path.is_file() and path.suffix != ".pyc"]
        needed |= {str(path.relative_to(ROOT)) for path in files}
    assert needed - packed == set()
    assert [name for name in packed if name.startswith((".env/", "build/", "dist/")) or name.endswith(".pyc")] == []


def test_pip_says_in_a_line_that_the_build_needs_a_conda_tool(tmp_path):
    (tmp_path / "bin").mkdir()
    for tool in ("make", "find"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    result = subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT],
        env={"PATH": str(tmp_path / "bin"), "ENV": str(tmp_path / "environment")},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert "Install micromamba" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_program_builds_against_the_installed_library(tmp_path):
    build = build_against_library(ROOT / "examples" / "library", tmp_path)
    assert "8 MatMul\n" in call(build / "count_operators", save(encoder(1), tmp_path / "model.onnx"))
