"""Judges a model with the runtime itself, so that no figure rests on biopsy's word."""

import json
import subprocess
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from ai_edge_litert import interpreter as lite


def run_lite(path: Path, array: np.ndarray) -> np.ndarray:
    """Takes and gives real numbers, whether or not the model's input and output are quantised."""
    model = lite.Interpreter(str(path))
    model.allocate_tensors()
    (source,) = model.get_input_details()
    (result,) = model.get_output_details()
    scale, zero_point = source["quantization"]
    if scale:
        limits = np.iinfo(source["dtype"])
        array = np.clip(np.rint(array / scale) + zero_point, limits.min, limits.max).astype(source["dtype"])
    model.set_tensor(source["index"], array)
    model.invoke()
    output: np.ndarray = model.get_tensor(result["index"]).astype(np.float64)
    scale, zero_point = result["quantization"]
    return (output - zero_point) * scale if scale else output


def first_outputs(path: Path, samples: Iterable[Mapping[str, np.ndarray]]) -> list[np.ndarray]:
    """Inputs go by position where the model has other names for them."""
    if path.suffix == ".tflite":
        return [run_lite(path, *sample.values()) for sample in samples]
    options = ort.SessionOptions()
    options.log_severity_level = 3
    session = ort.InferenceSession(path, options)
    names = [port.name for port in session.get_inputs()]
    feeds = (
        dict(sample) if set(sample) == set(names) else dict(zip(names, sample.values(), strict=True))
        for sample in samples
    )
    return [session.run(None, feed)[0].astype(np.float64) for feed in feeds]


def sqnr_db(got: list[np.ndarray], wanted: list[np.ndarray]) -> float:
    noise = sum(np.square(a - b).sum() for a, b in zip(got, wanted, strict=True))
    signal = sum(np.square(b).sum() for b in wanted)
    return float(10 * np.log10(signal / noise)) if noise else float("inf")


def timed_json(biopsy: Path, *arguments: object) -> tuple[dict[str, Any], float]:
    """A command's report, and the seconds that it took."""
    start = time.perf_counter()
    result = subprocess.run([biopsy, *map(str, arguments), "--json", "--quiet"], capture_output=True, text=True)
    if result.returncode not in (0, 1):
        raise RuntimeError(result.stderr)
    return json.loads(result.stdout), time.perf_counter() - start
