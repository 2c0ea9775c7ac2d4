"""The `onnx-reference` runner: the NumPy evaluator of the onnx package."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator


def load(path: str, **keys: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    model = onnx.load(path)
    evaluator = ReferenceEvaluator(model)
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
            outputs = evaluator.run(None, {name: typed(name, value) for name, value in inputs.items()})
        return dict(zip(evaluator.output_names, outputs, strict=True))

    return run


# The rest is not part of run.py.


def describe(threads: str = "1", **keys: str) -> str:
    """The runtime's name and version. Raises ValueError for a key that `load` would not accept."""
    import onnx.reference.ops  # Takes most of a second, so do it once before the worker forks.

    if keys or not threads.isdigit():
        raise ValueError("the keys are python and threads, a number that has no effect")
    return f"onnx {onnx.__version__}"
