"""The `onnxsim` converter."""

import os
from typing import Any

# It folds constants in onnxruntime, whose later releases report each session.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
import onnxsim

READS = "onnx"
WRITES = "onnx"
PACKAGES = "onnxsim onnxruntime onnx"
KEEPS_LAYOUT = "yes"


class CannotPassError(Exception):
    """A known limit, and no fault of the model or the tool."""


def convert(path: str, out: str, disable: str = "", constant_folding: str = "on", shape_inference: str = "on") -> None:
    types = [port.type for port in onnx.load(path, load_external_data=False).graph.output]
    if any(kind.HasField("tensor_type") and not kind.tensor_type.HasField("shape") for kind in types):
        onnx.shape_inference.infer_shapes_path(path)  # The checker, which onnxsim runs, wants every rank.
    try:
        model, _ = onnxsim.simplify(
            onnx.load(path),
            skipped_optimizers=disable.split("+") if disable else None,
            skip_constant_folding=constant_folding == "off",
            skip_shape_inference=shape_inference == "off",
        )
    except RuntimeError:
        try:
            onnx.checker.check_model(path)
        except onnx.checker.ValidationError as error:
            raise CannotPassError(f"onnxsim takes only what onnx's checker accepts: {error}") from None
        raise
    is_large = sum(len(tensor.raw_data) for tensor in model.graph.initializer) > 2**30
    onnx.save(model, out, save_as_external_data=is_large)


# The rest is not part of run.py.


def passes() -> list[str]:
    """Fusions come first, and last the clean-ups that only prepare for them."""
    from onnxsim import onnxsim_cpp2py_export as core

    # Its own passes are registered by the first call. This one has no constant to fold, so it opens no session.
    text = '<ir_version: 7, opset_import: ["": 13]> g (float[1] x) => (float[1] y) { y = Relu(x) }'
    onnxsim.simplify(onnx.parser.parse_model(text))
    general = ("extract_", "eliminate_identity", "eliminate_deadend", "eliminate_unused", "eliminate_duplicate")
    names = [name for name in core._list_optimizers() if name != "nop"]
    return sorted(names, key=lambda name: (name.startswith(general), not name.startswith("fuse_")))


def describe(disable: str = "", constant_folding: str = "on", shape_inference: str = "on", **keys: str) -> str:
    """The tool's name and version. Raises ValueError for keys that do not work here."""
    if keys or not {constant_folding, shape_inference} <= {"on", "off"}:
        raise ValueError("the keys are disable=A+B, constant_folding=on|off, shape_inference=on|off and python")
    if disable and (unknown := set(disable.split("+")) - set(passes())):
        raise ValueError(f"disable: there is no pass {min(unknown)}; there are {', '.join(passes())}")
    return f"onnxsim {onnxsim.__version__.removeprefix('v')}"


def variations(**keys: str) -> dict[str, Any]:
    """What `blame` may change."""
    return {
        "optimizers": passes(),
        "disabling": "onnxsim.simplify(model, skipped_optimizers={})",
        "settings": [
            {"keys": {key: "off"}, "workaround": f"onnxsim.simplify(model, skip_{key}=True)"}
            for key in ("constant_folding", "shape_inference")
            if keys.get(key) != "off"
        ],
        "packages": PACKAGES.split(),
    }
