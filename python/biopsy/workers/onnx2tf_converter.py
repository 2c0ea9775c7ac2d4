"""The `onnx2tf` converter."""

import contextlib
import io
import os
import re
import shutil
import sysconfig
import tempfile
from typing import Any

# It imports onnxruntime, whose later releases report each session.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
import onnx2tf

READS = "onnx"
WRITES = "tflite"
PACKAGES = "onnx2tf"


class CannotPassError(Exception):
    """A known limit, and no fault of the model or the tool."""


def fix_shapes(model: onnx.ModelProto, inputs: dict[str, Any]) -> bool:
    """Returns whether a dimension was free. onnx2tf takes those for 1, even with overwrite_input_shape."""
    was_free = False
    for port in model.graph.input:
        if port.name in inputs and port.type.HasField("tensor_type"):
            given = onnx.helper.make_tensor_type_proto(port.type.tensor_type.elem_type, inputs[port.name].shape)
            was_free |= port.type != given
            port.type.CopyFrom(given)
    if was_free:
        del model.graph.value_info[:]
    return was_free


def convert(path: str, out: str, inputs: dict[str, Any], simplify: str = "auto") -> None:
    if not inputs:
        raise CannotPassError("LiteRT loads no signature without inputs")
    model = onnx.load(path, load_external_data=False)
    if fix_shapes(model, inputs):
        onnx.save(onnx.shape_inference.infer_shapes(model), path)
        # Without onnxsim, shapes that the graph computes stay unknown among the fixed ones.
        simplify = "on" if simplify == "auto" else simplify
    if simplify == "on":  # It looks for the command on the PATH.
        os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as log:
        try:
            onnx2tf.convert(
                input_onnx_file_path=path,
                output_folder_path=folder,
                keep_shape_absolutely_input_names=[name.replace(":", "__") for name in inputs],
                not_use_onnxsim=simplify != "on",
                verbosity="error",
            )
        except SystemExit:  # It prints some refusals and exits.
            raise RuntimeError(re.sub(r"\x1b\[\d+m", "", log.getvalue()).strip().rpartition("\n")[2]) from None
        (result,) = (name for name in os.listdir(folder) if name.endswith("_float32.tflite"))
        shutil.move(os.path.join(folder, result), out)


# The rest is not part of run.py.


def prepare(**_: str) -> None:
    """Imports what `convert` would import in every call."""
    with contextlib.suppress(ImportError):  # The modules differ between releases.
        import onnx2tf.onnx2tf
        import onnx2tf.tflite_builder  # noqa: F401


def describe(simplify: str = "auto", **keys: str) -> str:
    """The tool's name and version. Raises ValueError for keys that do not work here."""
    if keys or simplify not in ("auto", "on", "off"):
        raise ValueError("the keys are simplify=auto|on|off and python")
    return f"onnx2tf {onnx2tf.__version__}"


def variations(simplify: str = "auto", **_: str) -> dict[str, Any]:
    """What `blame` may change. It has no switches for single passes."""
    settings = [
        {"keys": {"simplify": value}, "workaround": f"onnx2tf.convert(..., not_use_onnxsim={value == 'off'})"}
        for value in ("on", "off")
        if value != simplify
    ]
    return {"settings": settings, "packages": PACKAGES.split()}
