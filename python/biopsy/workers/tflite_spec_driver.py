"""The `tflite-spec` runner: biopsy's own operators, written from their specifications.

It leaves out the outputs that it cannot vouch for. It is only ever a witness, so it is no part of run.py.
"""

import mmap
from collections.abc import Callable
from typing import Any

import ai_edge_litert
import numpy as np
from ai_edge_litert.schema_py_generated import ModelT

from spec.common import NotSpecifiedError
from spec.tflite.graphs import Interpreter
from spec.tflite.operators import OPERATORS


def by_name(graph: Any, indices: list[int], prefix: str) -> dict[str, int]:
    """As in the `litert` runner, the position tells apart the names that are missing or repeated."""
    ports: dict[str, int] = {}
    for position, index in enumerate(indices):
        name = graph.tensors[index].name or f"{prefix}_{position}"
        while ports.setdefault(name, index) != index:
            name += f"_{position}"
    return ports


def load(path: str, **_: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """Like LiteRT, it runs the first subgraph and keeps a model's state from one run to the next."""
    with open(path, "rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)  # The weights stay there.
    interpreter = Interpreter(ModelT.InitFromPackedBuf(content, 0), content)
    main = interpreter.graphs[0]
    sources, results = by_name(main, main.inputs, "input"), by_name(main, main.outputs, "output")

    def run(inputs: dict[str, Any]) -> dict[str, Any]:
        with np.errstate(all="ignore"):
            values = interpreter.invoke({index: inputs[name] for name, index in sources.items()})
        outputs = {name: values[index] for name, index in results.items() if index in values}
        if results and not outputs:
            raise NotSpecifiedError(next(iter(interpreter.reasons), "its results are left open"))
        return outputs

    return run


def operators() -> list[str]:
    return list(OPERATORS)


def describe(threads: str = "1", **keys: str) -> str:
    """Raises ValueError for a key that `load` would not accept."""
    if keys or not threads.isdigit():
        raise ValueError("the keys are python and threads, a number that has no effect")
    return f"ai-edge-litert {ai_edge_litert.__version__}"
