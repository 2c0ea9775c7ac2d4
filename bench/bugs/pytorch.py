"""Bugs of torch.compile and of PyTorch's ONNX exporter. `torch_hosts.py` builds and describes them."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bugs.case import Built, Case

PYTHON = Path(os.environ.get("BIOPSY_TORCH_PYTHON") or Path(sys.prefix, "torch", "bin", "python"))


def runner(backend: str) -> str:
    return f"torch:backend={backend},python={PYTHON}"


def exported(name: str) -> Callable[[], Built]:
    def build() -> Built:
        with tempfile.TemporaryDirectory() as folder:
            model, inputs = Path(folder, "model.pt2"), Path(folder, "inputs.npz")
            subprocess.run([PYTHON, "-I", Path(__file__).with_name("torch_hosts.py"), name, model, inputs], check=True)
            return Built(model.name, model.read_bytes(), dict(np.load(inputs)))

    return build


def case(name: str, minimal_nodes: int, culprits: str) -> tuple[str, Case]:
    backend = name.partition("_")[0]
    return name, Case(exported(name), minimal_nodes, culprits, runner=runner(backend), python=PYTHON)


CASES = dict(
    [
        case("inductor_softmax_axis", 5, "matmul softmax matmul"),
        case("inductor_cache_shift", 4, "clone copy_"),
        case("inductor_tile_tail", 6, "pad matmul"),
        case("onnx_pool_divisor", 1, "avg_pool2d"),
        case("onnx_mixed_clamp", 1, "clamp"),
    ]
)
# The same hosts without a bug, each with its runner.
HEALTHY = {
    "inductor_transformer": (exported("healthy_transformer"), runner("inductor")),
    "inductor_convnet": (exported("healthy_convnet"), runner("inductor")),
    "onnx_transformer": (exported("healthy_symbolic_transformer"), runner("onnx")),
    "onnx_convnet": (exported("healthy_convnet"), runner("onnx")),
}
