"""Bugs of OpenVINO's CPU plugin and of OpenCV, and bugs that need a second run."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bugs.case import Built, Case
from bugs.onnx_hosts import FLOAT, SIDE, Host, encoder, resnet
from bugs.truths import Truth

STAGE3 = (1, 64, 10, 10)  # The shape of the ResNet's third stage.
STALE = f"{Path(__file__).with_name('stale_runner.py')}:op=Sin,runtime="


def runs(host: Callable[[], Built], *changes: dict[str, np.ndarray]) -> Callable[[], Built]:
    """One run for each of `changes` to the host's own inputs."""

    def build() -> Built:
        built = host()
        *earlier, last = (built.inputs | change for change in changes)
        return built._replace(inputs=last, earlier=tuple(earlier))

    return build


def ov_stale_scales(g: Host, x: str) -> str:
    """When the scales of a Resize change between runs and the shape of its result does not, the old ones are used."""
    large = g.Resize(x, "", g.input("zoom", FLOAT, [4]), mode="linear")
    return g.Reshape(g.MaxPool(large, kernel_shape=[2, 2], strides=[2, 2]), g.ints(STAGE3))


def ov_quantise_tie(g: Host, x: str) -> str:
    """QuantizeLinear adds the zero point before it rounds, so with an odd one every tie goes the wrong way."""
    g.model.opset_import[0].version = 19
    eighths = g.Div(g.Round(g.Mul(x, g.stored(8))), g.stored(8))
    scale, zero = g.stored(0.25), g.stored(127, np.uint8)
    return g.DequantizeLinear(g.QuantizeLinear(eighths, scale, zero), scale, zero)


def ov_antialias(g: Host, x: str) -> str:
    """A linear Resize that shrinks does not apply the filter that antialias=1 asks for."""
    small = g.Resize(x, "", "", g.ints([1, 32, 7, 7]), mode="linear", antialias=1)
    return g.Mul(x, g.Sigmoid(g.GlobalMaxPool(small)))


def cv_softplus_offset(g: Host, x: str) -> str:
    """Log(Exp(x) + c) is fused into Softplus whatever c is."""
    return g.Log(g.Add(g.Exp(x), g.stored(1.3)))


def sine(g: Host, x: str) -> str:
    """The operator in which stale_runner.py plants its bug."""
    return g.Sin(x)


ZOOMS = [{"zoom": np.array([1, 1, zoom, zoom], np.float32)} for zoom in (2, 2.09)]
IMAGES = [{"image": np.random.default_rng(seed).normal(size=(1, 3, SIDE, SIDE)).astype("f")} for seed in range(4)]
STALE_HOST = runs(resnet(sine, "/layer3.6/Relu_1"), *IMAGES)


def on(
    runner: str,
    build: Callable[[], Built],
    minimal_nodes: int,
    culprits: str,
    environment: str = "runtimes",
    truth: Truth | None = None,
) -> Case:
    python = Path(sys.prefix, environment, "bin", "python")  # The Makefile installs it.
    keyed = f"{runner}{',' if ':' in runner else ':'}python={python}"
    return Case(build, minimal_nodes, culprits, runner=keyed, python=python, truth=truth)


CASES = {
    "ov_antialias": on("openvino", resnet(ov_antialias, "/layer2.6/Relu_1", 19), 1, "Resize"),
    "ov_quantise_tie": on("openvino", encoder(ov_quantise_tie, 7, "attn/out"), 1, "QuantizeLinear"),
    "ov_stale_scales": on("openvino", runs(resnet(ov_stale_scales, "/layer3.6/Relu_1"), *ZOOMS), 1, "Resize"),
    "cv_softplus_offset": on("opencv", resnet(cv_softplus_offset, "/layer3.5/b/BatchNormalization"), 3, "Exp Add Log"),
    "planted_stale_ort": on(STALE + "onnxruntime", STALE_HOST, 1, "Sin"),
    "planted_stale_cv": on(STALE + "opencv", STALE_HOST, 1, "Sin"),
}
