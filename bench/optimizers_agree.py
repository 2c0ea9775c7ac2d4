"""A check for a reducer that brings no runner: exits with 1 if onnxruntime's optimisers change a model's outputs."""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime as ort

TYPES = {"tensor(float)": np.float32, "tensor(int64)": np.int64, "tensor(bool)": np.bool_}


def outputs(path: str, level: ort.GraphOptimizationLevel) -> list[np.ndarray]:
    options = ort.SessionOptions()
    options.graph_optimization_level = level
    session = ort.InferenceSession(path, options)
    rng = np.random.default_rng(0)
    inputs: dict[str, np.ndarray] = {}
    for port in session.get_inputs():
        shape = [size if isinstance(size, int) else 1 for size in port.shape]
        data = rng.normal(size=shape) if port.type == "tensor(float)" else np.ones(shape)
        inputs[port.name] = np.asarray(data, TYPES[port.type])
    return list(session.run(None, inputs))


def main(path: str) -> int:
    try:
        plain = outputs(path, ort.GraphOptimizationLevel.ORT_DISABLE_ALL)
    except Exception:
        return 0  # The cut is no valid model, which is not the failure.
    optimized = outputs(path, ort.GraphOptimizationLevel.ORT_ENABLE_ALL)
    return int(not all(np.allclose(a, b, rtol=1e-3, atol=1e-3) for a, b in zip(plain, optimized, strict=True)))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
