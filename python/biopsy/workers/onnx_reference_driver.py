"""The `onnx-reference` runner: the NumPy evaluator of the onnx package."""

import contextlib
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnx.version_converter
from onnx.reference import ReferenceEvaluator

# The evaluator applies today's meaning to some older operators, such as Softmax and BatchNormalization.
OPSET = 21
# These add up many numbers. They do it in float64, so that the reference's own rounding does not count.
SUMS = re.compile(r"Reduce.*|.*Normalization|.*Softmax|.*AveragePool|Conv|ConvTranspose|CumSum|Einsum|Gemm|MatMul")


def take_large_weights(graph: onnx.GraphProto) -> dict[str, Any]:
    """Makes inputs of them, since upgrading copies a model several times."""
    weights = {}
    for index, tensor in reversed(list(enumerate(graph.initializer))):
        if math.prod(tensor.dims) < 100_000:
            continue
        weights[tensor.name] = onnx.numpy_helper.to_array(tensor)
        if all(port.name != tensor.name for port in graph.input):
            graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
        del graph.initializer[index]
    return weights


def upgraded(model: onnx.ModelProto) -> onnx.ModelProto:
    for entry in model.opset_import:
        if entry.domain == "ai.onnx":  # The evaluator knows the default domain only by its empty name.
            entry.domain = ""
    is_old = any(not entry.domain and entry.version < OPSET for entry in model.opset_import)
    if is_old and not model.functions:
        with contextlib.suppress(Exception):  # Not every old operator has an adapter.
            return onnx.version_converter.convert_version(model, OPSET)
    return model


def in_float64(run: Callable[..., Any]) -> Callable[..., Any]:
    def run_wide(*operands: Any, **context: Any) -> Any:
        narrow = operands[0].dtype
        if narrow not in (np.float16, np.float32):
            return run(*operands, **context)
        wide = [x.astype(np.float64) if x is not None and x.dtype.kind == "f" else x for x in operands]
        return tuple(np.asarray(y).astype(narrow) for y in run(*wide, **context))

    return run_wide


def load(path: str, **keys: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    model = onnx.load(path)
    weights = take_large_weights(model.graph)
    model = upgraded(model)
    evaluator = ReferenceEvaluator(model)
    for node in evaluator.rt_nodes_:
        if not node.domain and SUMS.fullmatch(node.op_type):
            node.run = in_float64(node.run)
    types = {
        port.name: onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
        for port in model.graph.input
        if port.type.tensor_type.elem_type
    }

    def typed(name: str, value: Any) -> Any:
        if name not in types:
            return value
        if value.dtype.kind in "SU":
            return (np.char.decode(value) if value.dtype.kind == "S" else value).astype(object)
        return value.view(types[name])  # A type that NumPy lacks arrives as unsigned bits.

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        with np.errstate(all="ignore"):
            outputs = evaluator.run(None, weights | {name: typed(name, value) for name, value in inputs.items()})
        return dict(zip(evaluator.output_names, outputs, strict=True))

    return run


# The rest is not part of run.py.


def prepare(**_: str) -> None:
    import onnx.reference.ops  # noqa: F401  Takes most of a second, so do it once before the worker forks.


def describe(threads: str = "1", **keys: str) -> str:
    """The runtime's name and version. Raises ValueError for a key that `load` would not accept."""
    if keys or not threads.isdigit():
        raise ValueError("the keys are python and threads, a number that has no effect")
    return f"onnx {onnx.__version__}"


def variations(**_: str) -> dict[str, Any]:
    """What `blame` may change."""
    return {"packages": ["onnx"]}
