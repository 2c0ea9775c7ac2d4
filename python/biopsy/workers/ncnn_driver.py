"""The `ncnn` runner, which converts with pnnx."""

import contextlib
import importlib.util
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # pnnx has onnxruntime inside.

import ncnn
import numpy as np
import onnx

READS = "onnx"
PACKAGES = "ncnn pnnx onnx"

NO_BATCH = 233
# The layers that only move their data, whatever its type.
MOVERS = {"Split", "Reshape", "Flatten", "Permute", "Squeeze", "ExpandDims", "Crop", "Slice", "Concat", "Noop"}


class CannotPassError(Exception):
    """A limit of this driver, and no fault of the model or the runtime."""


def pnnx_program() -> Path:
    """Found without importing its package, which needs PyTorch."""
    package = importlib.util.find_spec("pnnx")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'pnnx'")
    return Path(package.origin).with_name("pnnx")


PNNX = pnnx_program()


def port_type(port: Any) -> np.dtype:
    code = port.type.tensor_type.elem_type
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code) if code else object)
    if dtype.kind not in "biuf" or dtype.type.__module__ != "numpy":
        raise CannotPassError("ncnn's Python binding passes only tensors of NumPy's own real types")
    return dtype


def fixed_shape(port: Any) -> tuple[int, ...] | None:
    tensor = port.type.tensor_type
    shape = tuple(dim.dim_value for dim in tensor.shape.dim)
    return shape if tensor.HasField("shape") and all(size > 0 for size in shape) else None


def write_model(path: str, shapes: dict[str, Any], target: Path) -> None:
    """With the sizes in the model, since pnnx's `inputshape` cannot tell of a scalar, and with only the real inputs."""
    model = onnx.load(path)
    types = {port.name: port.type.tensor_type.elem_type for port in model.graph.input}
    if len(shapes) < len(types):  # pnnx would ask for the initialisers, which older versions have to list.
        model.ir_version = max(model.ir_version, 4)
    del model.graph.input[:]
    model.graph.input.extend(onnx.helper.make_tensor_value_info(name, types[name], shapes[name]) for name in shapes)
    is_large = sum(len(tensor.raw_data) for tensor in model.graph.initializer) > 1 << 30
    # pnnx finds external data under this name alone.
    onnx.save(model, target, save_as_external_data=is_large, location=f"{target.name}.data")


def run_pnnx(folder: Path, *options: str) -> None:
    done = subprocess.run([PNNX, "m.onnx", *options], cwd=folder, capture_output=True, check=False)
    lines = done.stderr.decode(errors="replace").strip().splitlines()
    last_words = next((line for line in reversed(lines) if "[W:onnxruntime" not in line), "")
    last_words = re.sub(r" +[\d.]+ms$", "", last_words)
    if done.returncode < 0:
        print(f"pnnx: {last_words}", file=sys.stderr, flush=True)
        shutil.rmtree(folder)
        with contextlib.suppress(OSError):  # SIGKILL has no handler.
            signal.signal(-done.returncode, signal.SIG_DFL)
        os.kill(os.getpid(), -done.returncode)
    if done.returncode or not (folder / "m_ncnn.py").exists():
        raise RuntimeError(f"pnnx did not convert the model: {last_words}")


def checked(call: Callable[..., Any], *arguments: Any) -> Any:
    """ncnn returns a status, and only prints why a call fails."""
    stderr = os.dup(2)
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        os.dup2(log.fileno(), 2)
        try:
            result = call(*arguments)
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        status, value = result if isinstance(result, tuple) else (result, None)
        if status:
            log.seek(0)
            raise RuntimeError(f"ncnn's {call.__name__} returned {status}: {log.readline().strip()}")
    return value


def is_index(net: Any, blob: int) -> bool:
    """ncnn's tensors have no type: Embed reads their bits as int32, and the other layers as floats."""
    blobs, readers = {blob}, set()
    for layer in net.layers():
        if blobs.intersection(layer.bottoms):
            readers.add(layer.type)
            blobs.update(layer.tops if layer.type != "Embed" else ())
    if "Embed" in readers and readers - MOVERS - {"Embed"}:
        raise CannotPassError("ncnn cannot both compute with an integer input and look it up")
    return "Embed" in readers


def check_rank(rank: int, batch_axis: int) -> None:
    if rank - (batch_axis != NO_BATCH) > 4:
        raise CannotPassError("ncnn's tensors have at most four dimensions beside the batch")


def to_mat(array: np.ndarray, batch_axis: int, as_index: bool) -> Any:
    check_rank(array.ndim, batch_axis)
    own = np.ascontiguousarray(array, np.int32 if as_index else np.float32)  # A scalar gets one dimension.
    if array.dtype.kind != "f" and (own.astype(array.dtype) != array).any():
        raise CannotPassError("ncnn takes no integers that large")
    return ncnn.Mat(own, batch_index=batch_axis).clone()


def to_array(mat: Any, batch_axis: int, port: Any) -> np.ndarray:
    check_rank(len(port.type.tensor_type.shape.dim), batch_axis)
    array = np.array(mat.numpy(batch_index=batch_axis))
    if not port.type.WhichOneof("value") or port_type(port).kind == "f":
        return array
    whole = np.rint(array)
    if not np.allclose(array, whole, rtol=0, atol=1e-3) or np.abs(whole).max() >= 1 << 24:
        raise CannotPassError("ncnn computes in floats, and this result is not an exact integer")
    return np.asarray(whole, port_type(port))


def load(
    path: str, precision: str = "f32", threads: str = "0", optlevel: str = "2", **keys: str
) -> Callable[[dict[str, Any]], dict[str, Any]]:
    graph = onnx.load(path, load_external_data=False).graph
    stored = {tensor.name for tensor in graph.initializer} | {tensor.values.name for tensor in graph.sparse_initializer}
    sources = [port for port in graph.input if port.name not in stored]
    if any(port_type(port).kind == "b" for port in sources):
        raise CannotPassError("pnnx takes no boolean inputs")
    for port in graph.output:
        if port.type.WhichOneof("value"):
            port_type(port)

    def build(shapes: dict[str, Any]) -> tuple[Any, dict[str, int], dict[str, tuple[str, bool]]]:
        """The net, the batch axis of each of its ports, and for each input its port and whether that takes indices."""
        if any(0 in shape for shape in shapes.values()):
            raise CannotPassError("ncnn has no empty tensors")
        net = ncnn.Net()
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = precision == "f16"
        net.opt.use_bf16_packed = net.opt.use_bf16_storage = precision == "bf16"
        net.opt.num_threads = int(threads) or net.opt.num_threads
        for key, value in keys.items():
            setattr(net.opt, key.removeprefix("opt."), value == "1")
        with tempfile.TemporaryDirectory() as folder:
            write_model(path, shapes, Path(folder, "m.onnx"))
            run_pnnx(Path(folder), f"fp16={int(precision == 'f16')}", f"optlevel={optlevel}")
            checked(net.load_param, f"{folder}/m.ncnn.param")
            checked(net.load_model, f"{folder}/m.ncnn.bin")
            script = Path(folder, "m_ncnn.py").read_text()  # Nothing else tells the batch axes.
        axes = {name: int(axis) for name, axis in re.findall(r"(\w+)\.numpy\((?:\), )?batch_index=(\d+)", script)}
        blobs = {layer.name: layer.tops[0] for layer in net.layers() if layer.type == "Input"}
        feeds = {
            port.name: (
                net.blobs()[blobs[f"in{i}"]].name,
                port_type(port).kind != "f" and is_index(net, blobs[f"in{i}"]),
            )
            for i, port in enumerate(sources)
            if f"in{i}" in blobs
        }
        return net, axes, feeds

    shapes = {port.name: fixed_shape(port) for port in sources}
    built = None if None in shapes.values() else build(shapes)

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        nonlocal built, shapes
        given: dict[str, Any] = {name: inputs[name].shape for name in shapes}
        if built is None or given != shapes:
            built, shapes = build(given), given
        net, axes, feeds = built
        with net.create_extractor() as extractor:
            for name, (blob, as_index) in feeds.items():
                extractor.input(blob, to_mat(inputs[name], axes.get(blob, NO_BATCH), as_index))
            return {
                port.name: to_array(checked(extractor.extract, f"out{i}"), axes.get(f"out{i}", NO_BATCH), port)
                for i, port in enumerate(graph.output)
            }

    return run


# The rest is not part of run.py.

# The options that choose among kernels, the likeliest culprits first.
SWITCHES = ["use_winograd_convolution", "use_sgemm_convolution", "use_packing_layout", "lightmode"]


def describe(precision: str = "f32", threads: str = "0", optlevel: str = "2", **keys: str) -> str:
    """The runtime's name and version. Raises ValueError for keys that do not work here."""
    options = ncnn.Option()
    for key, value in keys.items():
        if not key.startswith("opt.") or not isinstance(getattr(options, key.removeprefix("opt."), None), bool):
            raise ValueError(
                "the keys are precision, optlevel, threads, python and opt.NAME for a switch of ncnn.Option"
            )
        if value not in ("0", "1"):
            raise ValueError(f"{key} is 0 or 1")
    if precision not in ("f32", "f16", "bf16"):
        raise ValueError("precision is f32, f16 or bf16")
    if optlevel not in ("0", "1", "2"):
        raise ValueError("optlevel is 0, 1 or 2")
    if not threads.isdigit():
        raise ValueError("threads is a number")
    return f"ncnn {ncnn.__version__}"


def runtime_info(precision: str = "f32", **_: str) -> dict[str, Any]:
    return {"precision": precision, "packages": PACKAGES.split()}


def variations(precision: str = "f32", threads: str = "0", optlevel: str = "2", **keys: str) -> dict[str, Any]:
    """What `blame` may change. pnnx has no switch for single passes."""
    settings: list[dict[str, Any]] = []
    if precision != "f32":
        flags = (
            ["bf16_packed", "bf16_storage"]
            if precision == "bf16"
            else ["fp16_packed", "fp16_storage", "fp16_arithmetic"]
        )
        workaround = "".join(f"net.opt.use_{flag} = " for flag in flags) + "False  # And pnnx with fp16=0."
        settings.append({"keys": {"precision": "f32"}, "workaround": workaround, "is_more_precise": True})
    for name in SWITCHES:
        if keys.get(f"opt.{name}") != "0":
            settings.append({"keys": {f"opt.{name}": "0"}, "workaround": f"net.opt.{name} = False"})
    if threads != "1":
        settings.append({"keys": {"threads": "1"}, "workaround": "net.opt.num_threads = 1"})
    for level in reversed(range(int(optlevel))):
        settings.append({"keys": {"optlevel": str(level)}, "workaround": f"pnnx model.onnx optlevel={level}"})
    return {"settings": settings, "packages": PACKAGES.split()}
