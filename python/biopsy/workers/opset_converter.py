"""The `opset` converter: onnx's version converter."""

from typing import Any

import onnx
from onnx import version_converter

READS = "onnx"
WRITES = "onnx"
PACKAGES = "onnx"
KEEPS_LAYOUT = "yes"


class CannotPassError(Exception):
    """A known limit, and no fault of the model or the tool."""


def convert(path: str, out: str, to: str) -> None:
    model = onnx.load(path)
    if sum(len(tensor.raw_data) for tensor in model.graph.initializer) >= 2**31:
        raise CannotPassError("the version converter takes models of up to 2 GB")
    if any(opset.domain in ("", "ai.onnx") for opset in model.opset_import):  # Else there is nothing to convert.
        model = version_converter.convert_version(model, int(to))
    onnx.save(model, out)


# The rest is not part of run.py.


def describe(to: str = "", **keys: str) -> str:
    """The tool's name and version. Raises ValueError for keys that do not work here."""
    if keys:
        raise ValueError("the keys are to=N and python")
    newest = onnx.defs.onnx_opset_version()
    if not (to.isdecimal() and 1 <= int(to) <= newest):
        raise ValueError(f"to=N has to name the opset, from 1 to {newest}")
    return f"onnx {onnx.__version__}"


def variations(**_: str) -> dict[str, Any]:
    """It has no passes."""
    return {"packages": PACKAGES.split()}
