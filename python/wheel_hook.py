"""Adds the executable and its libraries to the wheel that Hatchling writes.

The Makefile gets the compiler and libraries from environment.yml, so `pip install` needs nothing but a conda tool.
"""

import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def bundle(root: str, prefix: Path) -> None:
    """Builds the executable, or reuses the build that is there, and installs it with its libraries."""
    # pip hides the installed packages from a build by these, which would also hide the environment's own.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    if subprocess.run(["make", "-sC", root, "bundle", f"PREFIX={prefix}"], env=variables).returncode != 0:
        sys.exit(1)  # It has said why, and a traceback would bury that.


def native_files(prefix: Path) -> list[Path]:
    """A wheel cannot hold links, so each library is stored once, under the name by which it is loaded."""
    executable = prefix / "bin" / "biopsy"
    loaded = subprocess.check_output(["ldd", executable], text=True, env={"PATH": os.environ["PATH"]})
    libraries = [prefix / "lib" / name for name in re.findall(r"(\S+) =>", loaded)]
    return [executable, *(library for library in libraries if library.exists())]


def wheel_tag(files: Iterable[Path]) -> str:
    """Any Python will do, on a Linux whose glibc has the newest symbols that the files ask for."""
    minors = [int(minor) for file in files for minor in re.findall(rb"GLIBC_2\.(\d+)", file.read_bytes())]
    return f"py3-none-manylinux_2_{max(minors)}_{platform.machine()}"


class NativeFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("biopsy has no editable install. Run `make`, set BIOPSY=build/biopsy and PYTHONPATH=python.")
        self.scratch = tempfile.TemporaryDirectory()  # Hatchling reads the files after this call.
        prefix = Path(self.scratch.name)
        bundle(self.root, prefix)
        files = native_files(prefix)
        for file in files:
            build_data["force_include"][str(file)] = f"biopsy/_native/{file.relative_to(prefix)}"
        build_data["pure_python"] = False
        build_data["tag"] = wheel_tag(files)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
