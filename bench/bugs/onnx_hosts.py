"""The ONNX networks in which bugs are buried."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from models import PRESETS, Builder, Encoder, ResNet
from onnx import TensorProto, helper, numpy_helper

from bugs.case import Built, picture

WIDTH = 64  # Of the encoder, and its sequence length.
SIDE = 160  # Of the ResNet's image. Its stages are 40, 20, 10 and 5 wide.
STEP = 0.04  # Of the quantised network's activations.
CHANNELS = 16  # Of the same.
FLOAT, INT32, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL


class Host(Builder):
    """Hands the value called `site` to `bug` as soon as it exists. `g.Relu(x)` adds a node."""

    def __init__(self, site: str = "", bug: Callable[..., str] | None = None, opset: int = 17) -> None:
        super().__init__()
        self.site = site
        self.bug = bug
        self.rng = np.random.default_rng(7)
        self.model.opset_import[0].version = opset
        self.model.ir_version = 9

    def __getattr__(self, op_type: str) -> Callable[..., str]:
        return lambda *inputs, **attributes: self.op("/adapter", op_type, *inputs, **attributes)

    def op(self, scope: str, op_type: str, *inputs: str, **attributes: Any) -> str:
        result = super().op(scope, op_type, *inputs, **attributes)
        if self.bug and result == self.site:
            return self.bug(self, result)
        return result

    def input(self, name: str, dtype: int, shape: Sequence[int | str]) -> str:
        # The ResNet declares a larger image than these cases need.
        return super().input(name, dtype, [SIDE if size == 224 else size for size in shape])

    def stored(self, value: Any, dtype: type = np.float32) -> str:
        name = f"adapter.p{len(self.model.graph.initializer)}"
        self.model.graph.initializer.append(numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def ints(self, value: Any) -> str:
        return self.stored(value, np.int64)

    def learned(self, *shape: int, mean: float = 0.0) -> str:
        return self.stored(self.rng.normal(mean, 0.12, shape))

    def region(self, build: Callable[[], list[tuple[str, int]]], inputs: Sequence[onnx.ValueInfoProto] = ()) -> Any:
        """The nodes that `build` adds, moved into a graph of their own."""
        nodes = self.model.graph.node
        start = len(nodes)
        outputs = [helper.make_tensor_value_info(name, dtype, None) for name, dtype in build()]
        graph = helper.make_graph(nodes[start:], f"region{start}", inputs, outputs)
        del nodes[start:]
        return graph

    def built(self, **inputs: np.ndarray) -> Built:
        onnx.checker.check_model(self.model, full_check=True)
        return Built("model.onnx", self.model.SerializeToString(), inputs)


Bug = Callable[[Host, str], str]


def tokens() -> dict[str, np.ndarray]:
    ids = np.random.default_rng(3).integers(0, 1000, (1, WIDTH))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)}


def encoder(bug: Bug, layer: int, linear: str) -> Callable[[], Built]:
    """The 420-node transformer, with the bug behind one of its linear layers."""

    def build() -> Built:
        g = Host(f"/encoder/layer.{layer}/{linear}/Add_output_0", bug)
        PRESETS["enc_small"].build(g)
        return g.built(**tokens())

    return build


def half_encoder(kind: type[Encoder], opset: int) -> Callable[[], Built]:
    """A transformer of six layers, in float16 throughout."""

    def build() -> Built:
        g = Host(opset=opset)
        kind(layers=6, width=WIDTH, heads=4, vocab=1000).build(g)
        graph = g.model.graph
        attributes = [attribute for node in graph.node for attribute in node.attribute]
        constants = [attribute.t for attribute in attributes if attribute.name == "value"]
        for tensor in [*graph.initializer, *constants]:
            if tensor.data_type == FLOAT:
                halved = numpy_helper.to_array(tensor).astype(np.float16)
                tensor.CopyFrom(numpy_helper.from_array(halved, tensor.name))
        (mask_cast,) = [attribute for attribute in attributes if attribute.name == "to"]
        mask_cast.i = TensorProto.FLOAT16
        graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT16
        return g.built(**tokens())

    return build


def resnet(bug: Bug, site: str, opset: int = 17) -> Callable[[], Built]:
    """A narrow ResNet of 220 nodes."""

    def build() -> Built:
        g = Host(f"{site}_output_0", bug, opset)
        ResNet(blocks=(6, 8, 10, 6), width=16).build(g)
        return g.built(image=picture(1, 3, SIDE, SIDE))

    return build


def requantized(g: Host, x: str, step: float = STEP) -> str:
    scale, zero = g.stored(step), g.stored(128, np.uint8)
    return g.DequantizeLinear(g.QuantizeLinear(x, scale, zero), scale, zero)


def quantized_conv(g: Host, x: str, gain: float = 1.0, peak: int = 63, bias_steps: float = 1.0) -> str:
    """Weights of 7 bits by default, as onnxruntime's quantiser advises for AVX2."""
    weights = g.rng.uniform(-1, 1, (CHANNELS, CHANNELS, 3, 3))
    step = gain * (3 / (9 * CHANNELS)) ** 0.5 / peak
    kernel = g.DequantizeLinear(g.stored(np.rint(weights * peak), np.int8), g.stored(step), g.stored(0, np.int8))
    bias_step = np.float32(STEP) * np.float32(step) * bias_steps
    bias = g.stored(np.rint(g.rng.normal(0, 0.3 * gain, CHANNELS) / bias_step), np.int32)
    return requantized(g, g.Conv(x, kernel, g.DequantizeLinear(bias, g.stored(bias_step)), pads=[1] * 4))


def quantized(bug: Bug, block: int) -> Callable[[], Built]:
    """A residual network in QDQ form, of 260 nodes."""

    def build() -> Built:
        g = Host(opset=19)
        x = requantized(g, g.input("features", FLOAT, [1, CHANNELS, 16, 16]))
        for index in range(16):
            y = requantized(g, g.Relu(quantized_conv(g, x)))
            x = requantized(g, g.Add(x, quantized_conv(g, y, gain=0.25)))
            if index == block:
                x = bug(g, x)
        g.output("restored", [1, CHANNELS, 16, 16])
        return g.built(features=picture(1, CHANNELS, 16, 16))

    return build
