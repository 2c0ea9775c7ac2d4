"""Runs the executable as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXECUTABLE = os.environ.get("BIOPSY", str(ROOT / "build" / "biopsy"))
os.environ.setdefault("BIOPSY_PYTHON", sys.executable)


def biopsy(*arguments, status=0, **options):
    """Asserts the exit status, unless it is None."""
    result = subprocess.run([EXECUTABLE, *map(str, arguments)], capture_output=True, text=True, **options)
    assert status is None or result.returncode == status, f"exit {result.returncode}\n{result.stdout}{result.stderr}"
    return result


def biopsy_json(*arguments, **options):
    return json.loads(biopsy(*arguments, "--json", **options).stdout)


def run_script(folder, *arguments):
    """Runs a repro folder's run.py, with no biopsy within reach."""
    command = [sys.executable, "-I", str(Path(folder) / "run.py"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd="/")
