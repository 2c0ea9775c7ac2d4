"""Feeds a converted model, whose ports may have other names, another order, other types and another layout."""

import importlib
import inspect
import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

# Follows the name of an output that the converted model may also mean.
OTHER_READING = " (or: "
CHANNELS_LAST = OTHER_READING + "fed channels last)"
AS_STORED = OTHER_READING + "as stored)"


class Port(NamedTuple):
    name: str
    dtype: Any  # None where NumPy lacks it, or it is no tensor.
    sizes: list[int] | None  # 0 or less where a size is free.
    scale: float = 0  # Of a quantised one.
    zero: int = 0
    is_required: bool = True


def port_library(path: str) -> Any:
    return importlib.import_module("onnx" if path.endswith(".onnx") else "ai_edge_litert.interpreter")


def read_ports(path: str) -> tuple[list[Port], list[Port]]:
    library = port_library(path)
    if library.__name__ != "onnx":
        model = library.Interpreter(path)
        inputs, outputs = (
            [
                Port(port["name"] or f"{kind}_{i}", port["dtype"], list(port["shape_signature"]), *port["quantization"])
                for i, port in enumerate(details)
            ]
            for kind, details in [("input", model.get_input_details()), ("output", model.get_output_details())]
        )
        return inputs, outputs
    graph = library.load(path, load_external_data=False).graph
    defaults = {tensor.name for tensor in graph.initializer}

    def port_of(value: Any) -> Port:
        tensor = value.type.tensor_type
        dtype = library.helper.tensor_dtype_to_np_dtype(tensor.elem_type) if tensor.elem_type else None
        sizes = [dim.dim_value for dim in tensor.shape.dim] if tensor.HasField("shape") else None
        return Port(value.name, dtype, sizes, is_required=value.name not in defaults)

    return list(map(port_of, graph.input)), []


def layouts(array: Any, port: Port) -> list[Any]:
    """The array as it is and with its channels last, as far as those fit the port. Leading sizes of 1 come and go."""
    if not isinstance(array, np.ndarray) or port.sizes is None:
        return [array]
    fitting = []
    for moved in [array, np.moveaxis(array, 1, -1)] if array.ndim > 2 else [array]:
        shape = (1,) * len(port.sizes) + moved.shape
        dropped, shape = shape[: moved.ndim], shape[moved.ndim :]
        if set(dropped) <= {1} and all(size <= 0 or size == own for size, own in zip(port.sizes, shape, strict=True)):
            fitting.append(moved.reshape(shape))
    return fitting


def in_type(array: Any, port: Port) -> Any:
    if not isinstance(array, np.ndarray):
        return array
    if port.scale and array.dtype.kind == "f":
        limits = np.iinfo(port.dtype)
        array = np.clip(np.rint(array / port.scale) + port.zero, limits.min, limits.max)
    dtype = np.dtype(port.dtype or object)
    is_plain = dtype.isbuiltin == 1 and dtype.kind in "biuf" and array.dtype.kind in "biuf"
    return np.asarray(array, dtype if is_plain else None, order="C")


def sources_of(ports: list[Port], inputs: dict[str, Any]) -> dict[str, str]:
    """The original's input for each port: by name, then by the words of the name, then by shape and order."""

    def words(name: str) -> str:
        return "".join(f" {word} " for word in re.findall("[A-Za-z0-9]+", name))

    def kind(dtype: Any) -> str:
        return str(np.dtype(dtype).kind).replace("u", "i")

    rules: list[Callable[[Port, str], Any]] = [
        lambda port, name: name == port.name,
        lambda port, name: words(name) and words(name) in words(port.name),
        lambda port, name: (
            layouts(inputs[name], port) and kind(getattr(inputs[name], "dtype", object)) == kind(port.dtype)
        ),
        lambda port, name: layouts(inputs[name], port),
        lambda port, name: True,
    ]
    sources: dict[str, str] = {}
    for rule in rules:
        # A name that holds another goes first.
        names = sorted(inputs, key=len, reverse=True) if rule is rules[1] else list(inputs)
        for port in ports:
            if port.name not in sources and (port.is_required or rule is rules[0]):
                found = next((name for name in names if name not in sources.values() and rule(port, name)), None)
                sources |= {} if found is None else {port.name: found}
    return sources


def feeds(ports: list[Port], inputs: dict[str, Any]) -> list[dict[str, Any]]:
    """One, or two where equal sizes hide which layout the converter chose."""
    sources = sources_of(ports, inputs)
    usual, other = {}, {}
    for port in (port for port in ports if port.name in sources):
        given = inputs[sources[port.name]]
        fitting = layouts(given, port) or [given]
        usual[port.name] = in_type(fitting[0], port)
        if len(fitting) > 1:
            other[port.name] = in_type(fitting[1], port)
    return [usual, usual | other] if other else [usual]


def convert_file(
    convert: Callable[..., Any], path: str, out: str, keys: dict[str, str], inputs: Callable[[], Any]
) -> None:
    """`path` is a copy, in a folder that the converter may fill."""
    os.chdir(os.path.dirname(path))
    more = {"inputs": inputs()} if "inputs" in inspect.signature(convert).parameters else {}
    convert(path, out, **keys, **more)


def adapted(
    model: Callable[[dict[str, Any]], dict[str, Any]], path: str, may_move_channels: bool
) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """The converted model, fed as the original is. Whoever judges its outputs pairs them with the original's."""
    try:
        input_ports, output_ports = read_ports(path)
    except (ImportError, ValueError):  # It is fed as it is.
        return model

    def in_floats(outputs: dict[str, Any]) -> dict[str, Any]:
        """The original may give real numbers, or the quantised ones too."""
        results = dict(outputs)
        for port in (port for port in output_ports if port.scale and port.name in outputs):
            results[port.name] = (outputs[port.name].astype("f") - port.zero) * port.scale
            results[port.name + AS_STORED] = outputs[port.name]
        return results

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        outputs: dict[str, Any] = {}
        errors = []
        for suffix, feed in zip(["", CHANNELS_LAST][: 1 + may_move_channels], feeds(input_ports, inputs), strict=False):
            try:
                results = in_floats(model(feed))
            except Exception as error:
                errors.append(error)
            else:
                outputs |= {name + suffix * (not errors): value for name, value in results.items()}
        if errors and not outputs:
            raise errors[0]
        return outputs

    return run
