"""Builds a transformer that hits an optimiser bug of onnxruntime 1.26.0, and lets biopsy make the bug report.

Usage: demo.py BIOPSY FOLDER
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from models import encoder, encoder_inputs, with_gemm_bug


def show(program: str, *arguments: str, folder: Path) -> int:
    print(f"\n$ {Path(program).name} {' '.join(arguments)}", flush=True)
    return subprocess.run([program, *arguments], cwd=folder).returncode


def main(biopsy: Path, folder: Path) -> None:
    for earlier in ("report", "report.private"):
        shutil.rmtree(folder / earlier, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(with_gemm_bug(encoder()), folder / "model.onnx")
    np.savez(folder / "inputs.npz", **encoder_inputs())

    if show(str(biopsy.resolve()), "repro", "model.onnx", "-o", "report", "--inputs", "inputs.npz", folder=folder) != 0:
        sys.exit("The demo needs onnxruntime 1.26.0, which has the bug.")
    if show(sys.executable, "report/run.py", folder=folder) != 1:
        sys.exit("run.py did not show the failure.")
    print(f"\nThe folder to send is {folder / 'report'}.")
    print("`biopsy blame FOLDER --versions` adds which release fixed the bug.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
