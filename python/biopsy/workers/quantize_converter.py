"""The `quantize` converter: onnxruntime's quantiser."""

import os
from functools import partial
from types import SimpleNamespace
from typing import Any

# Calibration opens a session, which later releases report.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
import onnxruntime
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic, quantize_static

READS = "onnx"
WRITES = "onnx"
PACKAGES = "onnxruntime onnx"
KEEPS_LAYOUT = "yes"

FORMATS = {"qdq": QuantFormat.QDQ, "qoperator": QuantFormat.QOperator}


class CannotPassError(Exception):
    """A known limit, and no fault of the model or the tool."""


def convert(
    path: str, out: str, inputs: dict[str, Any], mode: str = "dynamic", format: str = "qdq", per_channel: str = "off"
) -> None:
    model = onnx.load(path)
    if not any(opset.domain in ("", "ai.onnx") for opset in model.opset_import):  # The quantiser asks for it.
        model.opset_import.append(onnx.helper.make_opsetid("", 13))
    options = {
        "weight_type": QuantType.QUInt8,  # Products of uint8 and int8 saturate on processors without VNNI.
        "per_channel": per_channel == "on",
        "use_external_data_format": sum(len(tensor.raw_data) for tensor in model.graph.initializer) > 2**30,
    }
    if mode == "dynamic":
        quantize_dynamic(model, out, **options)
        return
    if not inputs:
        raise CannotPassError("a model without inputs cannot be calibrated")
    reader = SimpleNamespace(get_next=partial(next, iter([inputs]), None))
    quantize_static(model, out, reader, quant_format=FORMATS[format], activation_type=QuantType.QUInt8, **options)


# The rest is not part of run.py.


def describe(mode: str = "dynamic", format: str = "qdq", per_channel: str = "off", **keys: str) -> str:
    """The tool's name and version. Raises ValueError for keys that do not work here."""
    if keys or mode not in ("dynamic", "static") or format not in FORMATS or per_channel not in ("on", "off"):
        raise ValueError("the keys are mode=dynamic|static, format=qdq|qoperator, per_channel=on|off and python")
    if mode == "dynamic" and format != "qdq":
        raise ValueError("format needs mode=static")
    return f"onnxruntime {onnxruntime.__version__}"


def runtime_info(**_: str) -> dict[str, Any]:
    return {"precision": "int8"}


def variations(format: str = "qdq", per_channel: str = "off", **_: str) -> dict[str, Any]:
    """What `blame` may change."""
    settings = []
    if per_channel == "on":
        settings.append({"keys": {"per_channel": "off"}, "workaround": "per_channel=False"})
    if format == "qoperator":
        settings.append({"keys": {"format": "qdq"}, "workaround": "quant_format=QuantFormat.QDQ"})
    return {"settings": settings, "packages": PACKAGES.split()}
