"""Whether this processor shows a bug that some do not. onnxruntime is asked directly, with no part of biopsy."""

import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

from bugs.workspace import INPUTS

RACE_SECONDS = 30  # A race needs two cores at once, and on a busy machine 50 runs can all miss it.


def session(model: Path | bytes, optimized: bool = True, threads: int = 0) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    if not optimized:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(model, options)


def run_text(graph: str, **inputs: np.ndarray) -> np.ndarray:
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> {graph}')
    return np.asarray(session(model.SerializeToString()).run(None, inputs)[0])


def differ(actual: np.ndarray, expected: np.ndarray) -> bool:
    """By more than rounding, which is near a millionth of the largest value in these hosts."""
    return bool(np.abs(actual - expected).max() > 1e-5 * np.abs(expected).max())


def optimizing_changes_outputs(model: Path) -> bool:
    """The blocked layout exists only on some processors."""
    inputs = dict(np.load(model.with_name(INPUTS)))
    (actual,) = session(model).run(None, inputs)
    (expected,) = session(model, optimized=False).run(None, inputs)
    return differ(actual, expected)


def threads_change_outputs(model: Path) -> bool:
    """A race needs a second core."""
    inputs = dict(np.load(model.with_name(INPUTS)))
    (expected,) = session(model, threads=1).run(None, inputs)
    threaded = session(model)
    deadline = time.monotonic() + RACE_SECONDS
    while time.monotonic() < deadline:
        (actual,) = threaded.run(None, inputs)
        if differ(actual, expected):
            return True
    return False


def products_saturate(_: Path) -> bool:
    """Processors with VNNI add uint8 x int8 products in 32 bits, and the others add pairs of them in 16."""
    a = np.full((4, 16), 255, np.uint8)
    b = np.full((16, 16), 127, np.int8)
    graph = "g (uint8[4,16] a, int8[16,16] b) => (int32[4,16] y) { y = MatMulInteger(a, b) }"
    return not np.array_equal(run_text(graph, a=a, b=b), a.astype(np.int32) @ b)


def clips_int64_wrongly(_: Path) -> bool:
    """Only the vector code for processors without a 64-bit comparison is wrong."""
    x = np.full(16, 3 * 2**30, np.int64)
    graph = "g (int64[16] x, int64 low, int64 high) => (int64[16] y) { y = Clip(x, low, high) }"
    clipped = run_text(graph, x=x, low=np.array(0), high=np.array(2**30))
    return not np.array_equal(clipped, np.clip(x, 0, 2**30))
