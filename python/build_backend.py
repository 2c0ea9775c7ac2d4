"""The build backend: `make build`, then the executable and its libraries packed with the Python package.

The Makefile gets the compiler and libraries from environment.yml, so `pip install` needs nothing but a conda tool.
"""

import base64
import hashlib
import os
import platform
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
EXTRAS = {
    "onnx": ["onnxruntime", "onnx"],
    "litert": ["ai-edge-litert"],
    "mindspore": ["mindspore"],
}


def version() -> str:
    return str(re.findall(r"project\(biopsy VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0])


def metadata() -> str:
    lines = [
        "Metadata-Version: 2.1",
        "Name: biopsy",
        f"Version: {version()}",
        "Summary: Cuts a failing neural network down to a small anonymous model that still fails",
        "License: Apache-2.0",
        "Requires-Python: >=3.10",
        "Requires-Dist: numpy",
        "Description-Content-Type: text/markdown",
    ]
    for extra, packages in EXTRAS.items():
        lines += [f"Provides-Extra: {extra}", *(f'Requires-Dist: {name}; extra == "{extra}"' for name in packages)]
    return "\n".join([*lines, "", (ROOT / "README.md").read_text()])


def native_files(prefix: Path) -> dict[str, Path]:
    """A wheel cannot hold links, so each library is stored once, under the name by which it is loaded."""
    files = {"bin/biopsy": prefix / "bin" / "biopsy"}
    loaded = subprocess.check_output(["ldd", files["bin/biopsy"]], text=True, env={"PATH": os.environ["PATH"]})
    for name in re.findall(r"(\S+) =>", loaded):
        if (prefix / "lib" / name).exists():
            files[f"lib/{name}"] = prefix / "lib" / name
    return files


def glibc_needed(files: list[bytes]) -> int:
    """The minor version."""
    return max(int(minor) for data in files for minor in re.findall(rb"GLIBC_2\.(\d+)", data))


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None) -> str:
    with tempfile.TemporaryDirectory() as prefix:
        # pip hides the installed packages from a build by these, which would also hide the environment's own.
        variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        if subprocess.run(["make", "-sC", ROOT, "bundle", f"PREFIX={prefix}"], env=variables).returncode != 0:
            sys.exit(1)  # It has said why, and a traceback would bury that.
        content = {f"biopsy/_native/{name}": path.read_bytes() for name, path in native_files(Path(prefix)).items()}
    tag = f"py3-none-manylinux_2_{glibc_needed(list(content.values()))}_{platform.machine()}"
    for path in sorted((ROOT / "python" / "biopsy").rglob("*")):
        if path.suffix in (".py", ".typed"):
            content[str(path.relative_to(ROOT / "python"))] = path.read_bytes()
    info = f"biopsy-{version()}.dist-info"
    content[f"{info}/METADATA"] = metadata().encode()
    content[f"{info}/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    content[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: biopsy\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    content[f"{info}/entry_points.txt"] = b"[console_scripts]\nbiopsy = biopsy._executable:main\n"
    record = ""
    for name, data in content.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        record += f"{name},sha256={digest},{len(data)}\n"
    content[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    file_name = f"biopsy-{version()}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, file_name), "w") as wheel:
        for name, data in content.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if "/_native/" in name else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return file_name
