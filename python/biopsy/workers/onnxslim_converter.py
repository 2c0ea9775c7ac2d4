"""The `onnxslim` converter."""

import os
from typing import Any

# It folds constants in onnxruntime, whose later releases report each session.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
import onnxslim

READS = "onnx"
WRITES = "onnx"
PACKAGES = "onnxslim onnxruntime onnx"
KEEPS_LAYOUT = "yes"


def convert(path: str, out: str, disable: str = "", shape_inference: str = "on") -> None:
    skip = disable.split("+") if disable else None  # Each list ignores the other's names.
    model = onnxslim.slim(
        onnx.load(path), skip_fusion_patterns=skip, skip_optimizations=skip, no_shape_infer=shape_inference == "off"
    )
    is_large = sum(len(tensor.raw_data) for tensor in model.graph.initializer) > 2**30
    onnx.save(model, out, save_as_external_data=is_large)


# The rest is not part of run.py.


def prepare(**_: str) -> None:
    """Imports what `slim` would import in every call."""
    import onnxruntime  # noqa: F401
    import onnxslim.core  # noqa: F401


def passes() -> list[str]:
    """The patterns come before graph_fusion, which holds them all, and constant folding, which feeds them."""
    from onnxslim import core
    from onnxslim.core.pattern.registry import get_fusion_patterns

    stages = core.OptimizationSettings.keys() if hasattr(core, "OptimizationSettings") else []
    return [*get_fusion_patterns(), *reversed(stages)]


def describe(disable: str = "", shape_inference: str = "on", **keys: str) -> str:
    """The tool's name and version. Raises ValueError for keys that do not work here."""
    if keys or shape_inference not in ("on", "off"):
        raise ValueError("the keys are disable=A+B, shape_inference=on|off and python")
    if disable and (unknown := set(disable.split("+")) - set(passes())):
        raise ValueError(f"disable: there is no pass {min(unknown)}; there are {', '.join(passes())}")
    return f"onnxslim {onnxslim.__version__}"


def variations(shape_inference: str = "on", **_: str) -> dict[str, Any]:
    """What `blame` may change."""
    setting = {"keys": {"shape_inference": "off"}, "workaround": "onnxslim.slim(model, no_shape_infer=True)"}
    return {
        "optimizers": passes(),
        "disabling": "skip = {}\nonnxslim.slim(model, skip_fusion_patterns=skip, skip_optimizations=skip)",
        "settings": [setting] if shape_inference == "on" else [],
        "packages": PACKAGES.split(),
    }
