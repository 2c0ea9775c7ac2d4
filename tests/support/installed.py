"""Builds against the installed library, as a project outside the checkout would."""

import subprocess
import sys
from pathlib import Path

from support.cli import EXECUTABLE

BUILD = Path(EXECUTABLE).parent


def call(*arguments, **options):
    result = subprocess.run(arguments, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build_against_library(project, folder):
    """Installs the library in `folder`, and builds the CMake project there. Returns the folder with its programs."""
    call("cmake", "--install", BUILD, "--prefix", folder / "prefix")
    prefixes = f"-DCMAKE_PREFIX_PATH={folder / 'prefix'};{sys.prefix}"
    call("cmake", "-S", project, "-B", folder / "build", "-G", "Ninja", prefixes)
    call("cmake", "--build", folder / "build")
    return folder / "build"
