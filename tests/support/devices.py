"""Runners for real and imitated devices, and a model in which to plant their bugs."""

import sys
from pathlib import Path

import numpy as np

from support.cli import ROOT, biopsy_json
from support.onnx_models import normal, op_types, parse, save

IMITATION = ROOT / "tests" / "support" / "fake_accelerator.py"
BITS = {"tf32": 10, "bf16": 7, "f16": 10}
# The Makefile installs these inside the environment.
RUNTIMES = Path(sys.prefix, "runtimes", "bin", "python")
WEBGPU_PYTHON = Path(sys.prefix, "webgpu", "python")
WEBGPU = f"onnxruntime:provider=WebGpu,python={WEBGPU_PYTHON}"
OPENVINO = f"openvino:precision=default,python={RUNTIMES}"

PLANTED = ["Conv", "BatchNormalization", "Relu", "AveragePool", "MatMul", "Add", "Softmax", "LayerNormalization"]
PLANTED += ["Sigmoid", "Gemm"]
NETWORK = """g (float[1,3,16,16] x) => (float[16,10] y) <int64[2] rows = {16, 64}> {
    c = Conv<pads = [1, 1, 1, 1]>(x, k)  n = BatchNormalization(c, gain, shift, mean, spread)  r = Relu(n)
    p = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(r)  t = Reshape(p, rows)
    q = MatMul(t, w)  flipped = Transpose(t)  scores = MatMul(q, flipped)  a = Softmax(scores)  v = MatMul(a, t)
    h = Add(t, v)  l = LayerNormalization(h, norm)  s = Sigmoid(l)  y = Gemm(s, head) }"""


def imitation(**keys):
    return f"{IMITATION}:" + ",".join(f"{key}={value}" for key, value in keys.items())


def write_network(folder):
    """Gives the arguments that name it and its inputs."""
    weights = {"k": normal(16, 3, 3, 3) / 5, "w": normal(64, 64) / 32, "head": normal(64, 10) / 8}
    weights |= {"gain": 1 + normal(16, seed=1) / 8, "shift": normal(16, seed=2) / 4, "mean": normal(16, seed=3) / 4}
    weights |= {"spread": 1 + normal(16, seed=4) ** 2, "norm": 1 + normal(64, seed=5) / 8}
    np.savez(folder / "inputs.npz", x=normal(1, 3, 16, 16, seed=6))
    return save(parse(NETWORK, opset=17, ir=9, **weights), folder / "model.onnx"), "--inputs", folder / "inputs.npz"


def repro(arguments, runner, out, *flags):
    return biopsy_json("repro", *arguments, "--runner", runner, "-o", out, *flags, status=None)


def assert_ships(report, out, operator):
    assert (report["outcome"], report["includes_original_data"]) == ("written", False), report["statement"]
    assert [op for op in op_types(out / "model.onnx") if op != "Constant"] == [operator]
