"""The `tract` runner."""

import os
import tempfile
from collections.abc import Callable
from typing import Any

# Errors would end in a backtrace, and lose their last words in it.
os.environ["RUST_BACKTRACE"] = os.environ["RUST_LIB_BACKTRACE"] = "0"

import numpy as np
import onnx
import tract

READS = "onnx"
PACKAGES = "tract onnx"


class CannotPassError(Exception):
    """A limit of this driver, and no fault of the model or the runtime."""


def port_type(port: Any) -> np.dtype:
    code = port.type.tensor_type.elem_type
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code) if code else object)
    if dtype.kind not in "biuf" or dtype.type.__module__ != "numpy":
        raise CannotPassError("tract's Python binding passes only tensors of NumPy's own real types")
    return dtype


def fixed_shape(port: Any) -> tuple[int, ...] | None:
    tensor = port.type.tensor_type
    shape = tuple(dim.dim_value for dim in tensor.shape.dim)
    return shape if tensor.HasField("shape") and all(size > 0 for size in shape) else None


def to_array(tensor: Any) -> np.ndarray:
    try:
        tensor.datum_type()
    except tract.TractError as error:
        if "TDim" not in str(error):
            raise
        tensor = tensor.convert_to(tract.DatumType.I64)  # tract's own type for sizes, and for what is cast to int64.
    return np.asarray(tensor.to_numpy())


def forget_shapes(graph: Any) -> None:
    """Named dimensions inside the model would clash with the inputs' sizes."""
    del graph.value_info[:]
    for body in (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")):
        forget_shapes(body)
        for port in [*body.input, *body.output]:
            for dim in port.type.tensor_type.shape.dim:
                if dim.HasField("dim_param"):
                    dim.Clear()


def parse(path: str) -> Any:
    model = onnx.load(path)
    forget_shapes(model.graph)
    is_large = sum(len(tensor.raw_data) for tensor in model.graph.initializer) > 1 << 30
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, f"{folder}/m.onnx", save_as_external_data=is_large)
        return tract.onnx().load(f"{folder}/m.onnx")


def load(path: str, precision: str = "f32", **_: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    graph = onnx.load(path, load_external_data=False).graph
    stored = {tensor.name for tensor in graph.initializer} | {tensor.values.name for tensor in graph.sparse_initializer}
    sources = [port for port in graph.input if port.name not in stored]
    types = [port_type(port) for port in sources]
    for port in graph.output:
        if port.type.WhichOneof("value"):
            port_type(port)

    def build(shapes: list[Any]) -> Any:
        model = parse(path)
        if model.input_count() != len(sources):  # Running it would read beyond the list of inputs.
            raise RuntimeError("tract asks for other inputs than the model has")
        for i in range(model.output_count()):  # First, since an input may be an output too.
            model.set_output_fact(i, None)
        for i, (shape, dtype) in enumerate(zip(shapes, types, strict=True)):
            name = "bool" if dtype.kind == "b" else f"{dtype.kind}{dtype.itemsize * 8}"
            model.set_input_fact(i, ",".join([*map(str, shape), name]))
        typed = model.into_model()
        if precision == "f16":
            typed.transform("f32_to_f16")
        return typed.into_runnable()

    shapes = [fixed_shape(port) for port in sources]
    runnable = None if None in shapes else build(shapes)

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        nonlocal runnable, shapes
        arrays = [np.asarray(inputs[port.name], dtype) for port, dtype in zip(sources, types, strict=True)]
        if precision == "f16":
            arrays = [array.astype(np.float16) if array.dtype == np.float32 else array for array in arrays]
        if runnable is None or shapes != [array.shape for array in arrays]:
            shapes = [array.shape for array in arrays]
            runnable = build(shapes)
        # By position, since tract calls its outputs after their nodes.
        results = zip(graph.output, runnable.run(arrays), strict=True)
        return {port.name: to_array(tensor) for port, tensor in results}

    return run


# The rest is not part of run.py.


def describe(precision: str = "f32", threads: str = "0", **keys: str) -> str:
    """The runtime's name and version. Raises ValueError for keys that do not work here."""
    if keys:
        raise ValueError("the keys are precision, threads and python")
    if precision not in ("f32", "f16"):
        raise ValueError("precision is f32 or f16")
    if not threads.isdigit():  # Any number will do: from Python, tract runs on one.
        raise ValueError("threads is a number")
    return f"tract {tract.version()}"


def runtime_info(precision: str = "f32", **_: str) -> dict[str, Any]:
    return {"precision": precision, "packages": PACKAGES.split()}


def variations(precision: str = "f32", **_: str) -> dict[str, Any]:
    """What `blame` may change. tract has no switch for its passes."""
    exact = {"keys": {"precision": "f32"}, "workaround": '# Leave out model.transform("f32_to_f16").'}
    return {"settings": [] if precision == "f32" else [exact | {"is_more_precise": True}], "packages": PACKAGES.split()}
