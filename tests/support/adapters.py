"""What the contract suite needs to know of a format. Each adapter reads and runs models without biopsy's help."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx

from support import glow_models, mindir_models, onnx_models, pt2_models, runtimes, tflite_models


@dataclass(frozen=True)
class Adapter:
    name: str  # As `inspect` reports it.
    make: Callable  # folder -> path of a model with weights, and with at least four nodes, one of them the culprit
    culprit: str
    secrets: tuple  # Bytes that the model's file holds, and that no anonymous one may.
    op_types: Callable  # path -> operator names, without constants and glue
    content: Callable  # path -> something that is equal for two files exactly if nothing was lost
    run: Callable | None = None  # (path, inputs) -> outputs, in the real runtime; None if there is none
    inputs: Callable = dict  # () -> inputs for the model
    runner_flags: tuple = ()  # For `explode --record`.


def make_onnx(folder):
    text = """secret_graph (float[2,24] secret_input) => (float[2,24] secret_output) {
        secret_hidden = MatMul(secret_input, secret_matrix)
        secret_bent = Elu(secret_hidden)
        secret_summed = Add(secret_bent, secret_input)
        secret_output = Tanh(secret_summed)
    }"""
    return onnx_models.save(onnx_models.parse(text, secret_matrix=onnx_models.normal(24, 24)), folder / "model.onnx")


ONNX = Adapter(
    name="onnx",
    make=make_onnx,
    culprit="Elu",
    secrets=(b"secret_", onnx_models.normal(24, 24).tobytes()[:16]),
    op_types=onnx_models.op_types,
    content=onnx.load,
    run=runtimes.run,
    inputs=lambda: {"secret_input": onnx_models.normal(2, 24)},
)
TFLITE = Adapter(
    name="tflite",
    make=lambda folder: tflite_models.quantised_cnn(folder / "model.tflite", layers=4, culprit_after=1),
    culprit="LEAKY_RELU",
    secrets=(b"secret_", np.random.default_rng(0).integers(-127, 128, (8, 3, 3, 8), np.int8).tobytes()[:16]),
    op_types=tflite_models.op_types,
    content=tflite_models.content,
    run=runtimes.run,
    inputs=lambda: {"secret_image": np.random.default_rng(1).integers(-128, 128, (1, 12, 12, 8), np.int8)},
)
MINDIR = Adapter(**mindir_models.CONTRACT)
ADAPTERS = [ONNX, TFLITE, MINDIR, Adapter(**glow_models.ADAPTER), Adapter(**pt2_models.CONTRACT)]
