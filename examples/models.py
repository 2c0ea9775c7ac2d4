"""Deterministic, runnable ONNX models for the demo, the tests and the benchmarks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET = 17
IR_VERSION = 8
EXTERNAL_MIN_BYTES = 1024

Patch = Callable[[str, str], list[onnx.NodeProto]]
"""Given an input name and an output name, the nodes that go between them."""


class Builder:
    """Collects nodes and weights, named the way torch.onnx.export names them."""

    def __init__(self, external: BinaryIO | None = None) -> None:
        self.model = helper.make_model(
            helper.make_graph([], "main_graph", [], []),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="make_models",
        )
        self._external = external
        self._rng = np.random.default_rng(0)
        self._uses: Counter[str] = Counter()

    def input(self, name: str, dtype: int, shape: Sequence[int | str]) -> str:
        self.model.graph.input.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def output(self, name: str, shape: Sequence[int | str]) -> None:
        """Rename the last node's result and make it a graph output."""
        self.model.graph.node[-1].output[0] = name
        self.model.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def op(self, scope: str, op_type: str, *inputs: str, **attributes: Any) -> str:
        base = f"{scope}/{op_type}"
        name = f"{base}_{self._uses[base]}" if self._uses[base] else base
        self._uses[base] += 1
        result = f"{name}_output_0"
        self.model.graph.node.append(helper.make_node(op_type, inputs, [result], name, **attributes))
        return result

    def const(self, scope: str, value: Any, dtype: type = np.int64) -> str:
        return self.op(scope, "Constant", value=numpy_helper.from_array(np.array(value, dtype)))

    def weight(self, scope: str, leaf: str, shape: Sequence[int], std: float, mean: float = 0.0) -> str:
        """Add a uniformly distributed weight with the given moments."""
        values = self._rng.random(shape, dtype=np.float32)
        values = (values - np.float32(0.5)) * np.float32(std * 12**0.5) + np.float32(mean)
        name = f"{scope.strip('/').replace('/', '.')}.{leaf}"
        tensor = self.model.graph.initializer.add(name=name, data_type=TensorProto.FLOAT, dims=shape)
        if self._external is None or values.nbytes < EXTERNAL_MIN_BYTES:
            tensor.raw_data = values.tobytes()
            return name
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=Path(self._external.name).name)
        tensor.external_data.add(key="offset", value=str(self._external.tell()))
        tensor.external_data.add(key="length", value=str(values.nbytes))
        self._external.write(values.tobytes())
        return name


@dataclass(frozen=True)
class Encoder:
    """A post-norm transformer encoder with dynamic batch and sequence length."""

    layers: int
    width: int
    heads: int
    vocab: int
    external: bool = False

    def build(self, b: Builder) -> None:
        ids = b.input("input_ids", TensorProto.INT64, ["batch", "seq"])
        mask = b.input("attention_mask", TensorProto.INT64, ["batch", "seq"])
        mask = b.op("", "Cast", b.op("", "Unsqueeze", mask, b.const("", [1, 2])), to=TensorProto.FLOAT)
        mask = b.op("", "Sub", b.const("", 1, np.float32), mask)
        mask = b.op("", "Mul", mask, b.const("", -1e4, np.float32))
        table = b.weight("/embeddings", "weight", [self.vocab, self.width], 1.0)
        x = self._norm(b, "/embeddings/norm", b.op("/embeddings", "Gather", table, ids))
        for index in range(self.layers):
            s = f"/encoder/layer.{index}"
            x = self._norm(b, f"{s}/norm1", b.op(s, "Add", x, self._attention(b, f"{s}/attn", x, mask)))
            x = self._norm(b, f"{s}/norm2", b.op(s, "Add", x, self._mlp(b, f"{s}/mlp", x)))
        b.output("last_hidden_state", ["batch", "seq", self.width])

    def _norm(self, b: Builder, s: str, x: str) -> str:
        scale = b.weight(s, "weight", [self.width], 0.05, mean=1.0)
        return b.op(s, "LayerNormalization", x, scale, b.weight(s, "bias", [self.width], 0.02), axis=-1)

    @staticmethod
    def _linear(b: Builder, s: str, x: str, rows: int, columns: int) -> str:
        x = b.op(s, "MatMul", x, b.weight(s, "weight", [rows, columns], rows**-0.5))
        return b.op(s, "Add", b.weight(s, "bias", [columns], 0.02), x)

    def _attention(self, b: Builder, s: str, x: str, mask: str) -> str:
        shape = b.op(s, "Shape", x)
        dims = [b.op(s, "Gather", shape, b.const(s, axis), axis=0) for axis in (0, 1)]
        dims = [b.op(s, "Unsqueeze", dim, b.const(s, [0])) for dim in dims]
        head_width = self.width // self.heads
        split = b.op(s, "Concat", *dims, b.const(s, [self.heads, head_width]), axis=0)

        def project(name: str, perm: list[int]) -> str:
            y = self._linear(b, f"{s}/{name}", x, self.width, self.width)
            return b.op(s, "Transpose", b.op(s, "Reshape", y, split), perm=perm)

        q, k, v = project("q", [0, 2, 1, 3]), project("k", [0, 2, 3, 1]), project("v", [0, 2, 1, 3])
        scores = b.op(s, "Div", b.op(s, "MatMul", q, k), b.const(s, head_width**0.5, np.float32))
        scores = b.op(s, "Softmax", b.op(s, "Add", scores, mask), axis=-1)
        y = b.op(s, "Transpose", b.op(s, "MatMul", scores, v), perm=[0, 2, 1, 3])
        y = b.op(s, "Reshape", y, b.op(s, "Concat", *dims, b.const(s, [self.width]), axis=0))
        return self._linear(b, f"{s}/out", y, self.width, self.width)

    def _mlp(self, b: Builder, s: str, x: str) -> str:
        x = self._linear(b, f"{s}/fc1", x, self.width, 4 * self.width)
        gate = b.op(s, "Erf", b.op(s, "Div", x, b.const(s, 2**0.5, np.float32)))
        gate = b.op(s, "Add", gate, b.const(s, 1, np.float32))
        x = b.op(s, "Mul", b.op(s, "Mul", x, gate), b.const(s, 0.5, np.float32))
        return self._linear(b, f"{s}/fc2", x, 4 * self.width, self.width)


@dataclass(frozen=True)
class ResNet:
    """A basic-block ResNet with unfused batch normalisation."""

    blocks: tuple[int, ...]
    width: int
    external: bool = False

    def build(self, b: Builder) -> None:
        x = b.input("image", TensorProto.FLOAT, ["batch", 3, 224, 224])
        x = b.op("/stem", "Relu", self._conv(b, "/stem", x, 3, self.width, kernel=7, stride=2))
        x = b.op("/stem", "MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        channels = self.width
        for stage, count in enumerate(self.blocks):
            for index in range(count):
                s, wide = f"/layer{stage + 1}.{index}", self.width << stage
                stride = 1 if wide == channels else 2
                y = b.op(s, "Relu", self._conv(b, f"{s}/a", x, channels, wide, kernel=3, stride=stride))
                y = self._conv(b, f"{s}/b", y, wide, wide, kernel=3, stride=1, gain=0.25)
                if stride != 1:
                    x = self._conv(b, f"{s}/downsample", x, channels, wide, kernel=1, stride=stride)
                x, channels = b.op(s, "Relu", b.op(s, "Add", x, y)), wide
        x = b.op("/head", "Flatten", b.op("/head", "GlobalAveragePool", x))
        matrix = b.weight("/fc", "weight", [1000, channels], channels**-0.5)
        b.op("/fc", "Gemm", x, matrix, b.weight("/fc", "bias", [1000], 0.02), transB=1)
        b.output("logits", ["batch", 1000])

    @staticmethod
    def _conv(
        b: Builder, s: str, x: str, source: int, target: int, *, kernel: int, stride: int, gain: float = 1.0
    ) -> str:
        w = b.weight(f"{s}/conv", "weight", [target, source, kernel, kernel], (2 / (source * kernel**2)) ** 0.5)
        x = b.op(s, "Conv", x, w, kernel_shape=[kernel] * 2, strides=[stride] * 2, pads=[kernel // 2] * 4)
        means = {"weight": gain, "bias": 0.0, "running_mean": 0.0, "running_var": 1.0}
        stats = [b.weight(f"{s}/bn", leaf, [target], 0.05, mean) for leaf, mean in means.items()]
        return b.op(s, "BatchNormalization", x, *stats)


PRESETS: dict[str, Encoder | ResNet] = {
    "enc_small": Encoder(layers=10, width=64, heads=4, vocab=1000),
    "enc_1g": Encoder(layers=18, width=1024, heads=16, vocab=30000),
    "enc_3g": Encoder(layers=14, width=2048, heads=16, vocab=30000, external=True),
    "enc_10k": Encoder(layers=193, width=8, heads=2, vocab=100),
    "enc_100k": Encoder(layers=1930, width=8, heads=2, vocab=100),
    "resnet": ResNet(blocks=(3, 4, 6, 3), width=64),
}


def write(preset: Encoder | ResNet, path: Path) -> onnx.ModelProto:
    """Save the preset at `path`, streaming external weights to `path`.data."""
    if preset.external:
        with open(f"{path}.data", "wb") as data:
            builder = Builder(data)
            preset.build(builder)
    else:
        builder = Builder()
        preset.build(builder)
    path.write_bytes(builder.model.SerializeToString(deterministic=True))
    return builder.model


def encoder(layers: int = 10) -> onnx.ModelProto:
    """A small transformer of about 52 nodes a layer."""
    builder = Builder()
    Encoder(layers=layers, width=64, heads=4, vocab=1000).build(builder)
    return builder.model


def encoder_inputs() -> dict[str, Any]:
    """As many tokens as the encoder is wide, so that its activations are square."""
    tokens = np.arange(64, dtype=np.int64)[None] * 7
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}


def splice(model: onnx.ModelProto, value: str, patch: Patch) -> onnx.ModelProto:
    """Routes `value` through the patch before any of its readers sees it."""
    nodes = model.graph.node
    index = next(i for i, node in enumerate(nodes) if value in node.output)
    nodes[index].output[0] = f"{value}_before"
    for offset, node in enumerate(patch(f"{value}_before", value), start=1):
        nodes.insert(index + offset, node)
    return model


def constant(name: str, value: object, dtype: type = np.float32) -> onnx.NodeProto:
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.array(value, dtype)))


def gemm_bug(x: str, y: str, width: int = 64) -> list[onnx.NodeProto]:
    """onnxruntime 1.26.0 folds a Transpose that moves nothing into Gemm as if it swapped the axes."""
    return [
        constant("square", [width, width], np.int64),
        constant("batched", [1, width, width], np.int64),
        constant("mixer", np.random.default_rng(1).normal(0, width**-0.5, (width, width))),
        helper.make_node("Reshape", [x, "square"], ["matrix"]),
        helper.make_node("Transpose", ["matrix"], ["same"], perm=[0, 1]),
        helper.make_node("Gemm", ["same", "mixer"], ["mixed"]),
        helper.make_node("Sin", ["mixed"], ["bent"]),
        helper.make_node("Reshape", ["bent", "batched"], [y]),
    ]


def with_gemm_bug(model: onnx.ModelProto) -> onnx.ModelProto:
    """Buries the bug in the middle layer of an `encoder`."""
    sites = [node.output[0] for node in model.graph.node if node.name.endswith("/mlp/fc2/Add")]
    return splice(model, sites[len(sites) // 2], gemm_bug)
