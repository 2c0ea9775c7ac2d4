"""The `tvm` runner, which compiles for this processor."""

import os
from collections.abc import Callable
from typing import Any

# Where PyTorch is installed, the import would otherwise compile an extension for it into the user's cache.
os.environ["TVM_FFI_DISABLE_TORCH_C_DLPACK"] = "1"

import ml_dtypes
import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

READS = "onnx"
PACKAGES = "apache-tvm apache-tvm-ffi onnx"


class CannotPassError(Exception):
    """A limit of this driver, and no fault of the model or the runtime."""


def check_port(port: Any) -> None:
    code = port.type.tensor_type.elem_type
    name = onnx.TensorProto.DataType.Name(code)
    if not code or name.startswith(("STRING", "COMPLEX", "FLOAT4", "FLOAT6")) or name.endswith(("INT4", "INT2")):
        raise CannotPassError("this driver passes only tensors of real numbers, of 8 bits or more, to or from TVM")


def fixed_shape(port: Any) -> list[int] | None:
    tensor = port.type.tensor_type
    shape = [dim.dim_value for dim in tensor.shape.dim]
    return shape if tensor.HasField("shape") and all(size > 0 for size in shape) else None


def to_tensor(array: np.ndarray, port: Any) -> Any:
    dtype = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
    # The types that NumPy lacks may come as their bits.
    return tvm.runtime.tensor(array.view(dtype) if dtype.type.__module__ == ml_dtypes.__name__ else array)


def to_array(value: Any) -> np.ndarray:
    """What TVM knows to be a shape or a size is no tensor."""
    array: np.ndarray = (
        value.numpy() if hasattr(value, "numpy") else np.array(value, None if np.isscalar(value) else np.int64)
    )
    return array


def load(
    path: str, pipeline: str = "default", disable: str = "", threads: str = "0", **_: str
) -> Callable[[dict[str, Any]], dict[str, Any]]:
    if int(threads):
        os.environ["TVM_NUM_THREADS"] = threads
    model = onnx.load(path)
    stored = {tensor.name for tensor in model.graph.initializer}
    stored |= {tensor.values.name for tensor in model.graph.sparse_initializer}
    sources = [port for port in model.graph.input if port.name not in stored]
    for port in [*sources, *model.graph.output]:
        if port.type.WhichOneof("value"):
            check_port(port)

    def build(shapes: dict[str, Any]) -> Any:
        module = relax.transform.DecomposeOpsForInference()(from_onnx(model, shapes))
        target = tvm.target.Target("llvm")
        passes = relax.get_default_pipeline(target) if pipeline == "fused" else "default"
        with tvm.transform.PassContext(disabled_pass=disable.split("+") if disable else []):
            executable = tvm.compile(module, target, relax_pipeline=passes)
        return relax.VirtualMachine(executable, tvm.cpu())

    shapes = {port.name: fixed_shape(port) for port in sources}
    machine = None if None in shapes.values() else build(shapes)

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        nonlocal machine, shapes
        given: dict[str, Any] = {name: list(inputs[name].shape) for name in shapes}
        if machine is None or given != shapes:
            machine, shapes = build(given), given
        result = machine["main"](*(to_tensor(inputs[port.name], port) for port in sources))
        values = [result] if len(model.graph.output) == 1 else result
        return {port.name: to_array(value) for port, value in zip(model.graph.output, values, strict=True)}

    return run


# The rest is not part of run.py.

# The passes that a model can do without, the likeliest culprits first.
FUSING = ["FuseOps", "FoldConstant"]
PASSES = ["RewriteDataflowReshape", "StaticPlanBlockMemory", "KillAfterLastUse"]
PASSES += [f"tirx.{name}" for name in ("NarrowDataType", "CommonSubexprElim", "StorageRewrite", "UnrollLoop")]
PASSES += [f"s_tir.{name}" for name in ("CompactBufferAllocation", "LoopPartition", "HoistIfThenElse")]


def optimizers(pipeline: str) -> list[str]:
    return FUSING + PASSES if pipeline == "fused" else PASSES


def describe(pipeline: str = "default", disable: str = "", threads: str = "0", **keys: str) -> str:
    """The runtime's name and version. Raises ValueError for keys that do not work here."""
    if keys:
        raise ValueError("the keys are pipeline, disable, threads and python")
    if pipeline not in ("default", "fused"):
        raise ValueError("pipeline is default or fused")
    if disable and set(disable.split("+")) - set(FUSING + PASSES):
        raise ValueError(f"disable takes {', '.join(FUSING + PASSES)}")
    if not threads.isdigit():
        raise ValueError("threads is a number")
    return f"tvm {tvm.__version__}"


def runtime_info(**_: str) -> dict[str, Any]:
    return {"precision": "f32", "packages": PACKAGES.split()}


def variations(pipeline: str = "default", **_: str) -> dict[str, Any]:
    """What `blame` may change."""
    if pipeline == "fused":
        other = {"keys": {"pipeline": "default"}, "workaround": "tvm.compile(mod, target)"}
    else:
        workaround = "tvm.compile(mod, target, relax_pipeline=relax.get_default_pipeline(target))"
        other = {"keys": {"pipeline": "fused"}, "workaround": workaround}
    return {
        "optimizers": optimizers(pipeline),
        "disabling": "with tvm.transform.PassContext(disabled_pass={}):\n    executable = tvm.compile(mod, target)",
        "settings": [other],
        "packages": PACKAGES.split(),
    }
