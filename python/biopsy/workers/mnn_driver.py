"""The `mnn` runner."""

import contextlib
import ctypes
import os
import re
import tempfile
from collections.abc import Callable
from typing import Any

# The converter itself. Its wrappers, MNN.tools and `mnnconvert`, install a client that reports to MNN's makers.
import _tools
import MNN
import numpy as np
import onnx
from MNN import expr

READS = "onnx"
PACKAGES = "MNN onnx"

PRECISIONS = {"f32": "High", "f16": "Low"}


class CannotPassError(Exception):
    """A limit of this driver, and no fault of the model or the runtime."""


def port_type(port: Any) -> np.dtype:
    code = port.type.tensor_type.elem_type
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code) if code else object)
    if dtype.kind not in "biuf" or dtype.type.__module__ != "numpy":
        raise CannotPassError("MNN's Python binding passes only tensors of NumPy's own real types")
    return dtype


def last_words(failing: Callable[[], object]) -> str:
    """MNN only prints why a call fails, so the call is made again for that text."""
    flush = ctypes.CDLL(None).fflush
    flush(None)
    stdout = os.dup(1)
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        os.dup2(log.fileno(), 1)
        try:
            with contextlib.suppress(SystemError):
                failing()
        finally:
            flush(None)
            os.dup2(stdout, 1)
            os.close(stdout)
        log.seek(0)
        lines = re.sub(r"(?m)^\[[\d:]+\] :\d+: ", "", log.read()).strip().splitlines()  # Without the time.
    return "\n".join(line for line in lines[-3:] if not line.startswith(("Start to", "ONNX Model")))


def to_variable(array: np.ndarray) -> Any:
    """MNN has no booleans, and nothing of 16 or 64 bits."""
    if array.dtype.kind == "f":
        own, dtype = array.astype(np.float32, order="C"), expr.float
    elif array.dtype == np.uint8:
        own, dtype = array.copy(), expr.uint8
    elif array.dtype == np.int8:
        raise CannotPassError("MNN's Python binding takes no int8")
    else:
        own, dtype = array.astype(np.int32, order="C"), expr.int
        if (own != array).any():
            raise CannotPassError("MNN takes no integers beyond 32 bits")
    return expr.const(own, list(own.shape), expr.NCHW, dtype)


def to_array(variable: Any, dtype: np.dtype | None) -> np.ndarray:
    plain = expr.convert(variable, expr.NCHW)
    if plain.shape is not None and 0 in plain.shape:
        return np.empty(plain.shape, dtype)
    array = np.array(plain.read()).reshape(plain.shape)
    is_stand_in = dtype is not None and dtype.kind in "bu" and array.dtype.kind == "i"
    return array.astype(dtype) if is_stand_in else array


def load(
    path: str, precision: str = "f32", threads: str = "0", **keys: str
) -> Callable[[dict[str, Any]], dict[str, Any]]:
    graph = onnx.load(path, load_external_data=False).graph
    stored = {tensor.name for tensor in graph.initializer} | {tensor.values.name for tensor in graph.sparse_initializer}
    sources = {port.name: port_type(port) for port in graph.input if port.name not in stored}
    results = {port.name: port_type(port) if port.type.WhichOneof("value") else None for port in graph.output}
    if any(dtype == np.int8 for dtype in results.values()) and any("Quant" in node.op_type for node in graph.node):
        raise CannotPassError("MNN hands over quantised int8 in a form of its own, which depends on the processor")
    flags = {"useGeluApproximation": "0"}
    flags |= {key.removeprefix("convert."): value for key, value in keys.items() if key.startswith("convert.")}

    folder = tempfile.TemporaryDirectory()
    converted = f"{folder.name}/m.mnn"
    command = ["mnnconvert", "-f", "ONNX", "--modelFile", os.path.abspath(path), "--MNNModel", converted]
    command += [f"--{flag}={value}" for flag, value in flags.items()]
    _tools.mnnconvert(command)
    if not os.path.exists(converted):  # It returns True either way.
        with folder:
            raise RuntimeError(f"MNN did not convert the model: {last_words(lambda: _tools.mnnconvert(command))}")
    mode = getattr(expr.PrecisionMode, PRECISIONS[precision])

    def read() -> Any:
        ports = list(sources), list(results)
        return MNN.nn.load_module_from_file(converted, *ports, precision_mode=mode, thread_num=int(threads) or 1)

    try:
        net = read()
    except SystemError as error:  # The binding's own error is the cause of that.
        raise RuntimeError(f"MNN did not load the model: {last_words(read) or error.__cause__}") from error
    if not os.path.exists(f"{converted}.weight"):  # A large model's weights are read from there as it runs.
        folder.cleanup()

    def run(inputs: dict[str, Any], _kept: object = folder) -> dict[str, Any]:
        variables = [to_variable(np.asarray(inputs[name], dtype)) for name, dtype in sources.items()]
        outputs = net.forward(variables)
        if len(outputs) != len(results):
            raise RuntimeError(f"MNN did not run the model: {last_words(lambda: net.forward(variables))}")
        return {name: to_array(output, dtype) for (name, dtype), output in zip(results.items(), outputs, strict=True)}

    return run


# The rest is not part of run.py.

# The converter's flags that change the graph, and the value of each that changes it least.
SWITCHES = {"convertMatmulToConv": "0", "useOriginRNNImpl": "true", "groupConvNative": "true", "optimizeLevel": "0"}
FLAGS = [*SWITCHES, "useGeluApproximation", "optimizePrefer", "transformerFuse", "alignDenormalizedValue"]
BOOLEAN = ("useOriginRNNImpl", "groupConvNative", "transformerFuse")


def describe(precision: str = "f32", threads: str = "0", **keys: str) -> str:
    """The runtime's name and version. Raises ValueError for keys that do not work here."""
    if set(keys) - {f"convert.{flag}" for flag in FLAGS}:
        raise ValueError(f"the keys are precision, threads, python and convert.FLAG for {', '.join(FLAGS)}")
    if precision not in PRECISIONS:
        raise ValueError("precision is f32 or f16")
    if not threads.isdigit():
        raise ValueError("threads is a number")
    for key, value in keys.items():
        allowed = ("true", "false") if key.removeprefix("convert.") in BOOLEAN else ("0", "1", "2")
        if value not in allowed:
            raise ValueError(f"{key} is one of {', '.join(allowed)}")
    return f"MNN {MNN.version()}"


def runtime_info(precision: str = "f32", **_: str) -> dict[str, Any]:
    # MNN takes float16 only where the processor has it.
    return {"precision": "f32" if precision == "f32" else None, "packages": PACKAGES.split()}


def variations(precision: str = "f32", threads: str = "0", **keys: str) -> dict[str, Any]:
    """What `blame` may change."""
    loading = "MNN.nn.load_module_from_file(path, inputs, outputs, {})"
    settings: list[dict[str, Any]] = []
    if precision != "f32":
        workaround = loading.format("precision_mode=MNN.expr.PrecisionMode.High")
        settings.append({"keys": {"precision": "f32"}, "workaround": workaround, "is_more_precise": True})
    for flag, value in SWITCHES.items():
        if keys.get(f"convert.{flag}") != value:
            settings.append({"keys": {f"convert.{flag}": value}, "workaround": f"MNNConvert --{flag}={value}"})
    if int(threads) > 1:
        settings.append({"keys": {"threads": "1"}, "workaround": loading.format("thread_num=1")})
    return {"settings": settings, "packages": PACKAGES.split()}
