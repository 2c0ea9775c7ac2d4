"""GPT-2 as an ONNX model, from published weights. The output layer is tied to the embedding."""

from collections.abc import Mapping

import numpy as np
import onnx
from models import Builder
from onnx import TensorProto, numpy_helper

HEADS = 12


class Gpt2(Builder):
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        super().__init__()
        self.weights = weights
        self.vocabulary, self.width = weights["transformer.wte.weight"].shape

    def stored(self, name: str) -> str:
        self.model.graph.initializer.append(numpy_helper.from_array(self.weights[f"transformer.{name}"], name))
        return name

    def norm(self, name: str, x: str) -> str:
        return self.op(f"/{name}", "LayerNormalization", x, self.stored(f"{name}.weight"), self.stored(f"{name}.bias"))

    def linear(self, name: str, x: str) -> str:
        product = self.op(f"/{name}", "MatMul", x, self.stored(f"{name}.weight"))
        return self.op(f"/{name}", "Add", product, self.stored(f"{name}.bias"))

    def attention(self, name: str, x: str, mask: str) -> str:
        s = f"/{name}"
        packed = self.linear(f"{name}.c_attn", x)

        def heads(index: int, perm: list[int]) -> str:
            ends = self.const(s, [index * self.width]), self.const(s, [(index + 1) * self.width])
            part = self.op(s, "Slice", packed, *ends, self.const(s, [2]))
            return self.op(s, "Transpose", self.op(s, "Reshape", part, self.const(s, [0, 0, HEADS, -1])), perm=perm)

        scores = self.op(s, "MatMul", heads(0, [0, 2, 1, 3]), heads(1, [0, 2, 3, 1]))
        scores = self.op(s, "Div", scores, self.const(s, (self.width // HEADS) ** 0.5, np.float32))
        shares = self.op(s, "Softmax", self.op(s, "Add", scores, mask))
        mixed = self.op(s, "Transpose", self.op(s, "MatMul", shares, heads(2, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        return self.linear(f"{name}.c_proj", self.op(s, "Reshape", mixed, self.const(s, [0, 0, -1])))

    def mlp(self, name: str, x: str) -> str:
        s = f"/{name}"
        x = self.linear(f"{name}.c_fc", x)
        cubes = self.op(s, "Pow", x, self.const(s, 3, np.float32))
        inner = self.op(s, "Add", x, self.op(s, "Mul", cubes, self.const(s, 0.044715, np.float32)))
        gate = self.op(s, "Tanh", self.op(s, "Mul", inner, self.const(s, (2 / np.pi) ** 0.5, np.float32)))
        gate = self.op(s, "Add", gate, self.const(s, 1, np.float32))
        halves = self.op(s, "Mul", x, self.const(s, 0.5, np.float32))
        return self.linear(f"{name}.c_proj", self.op(s, "Mul", halves, gate))

    def build(self, length: int) -> onnx.ModelProto:
        ids = self.input("input_ids", TensorProto.INT64, ["batch", length])
        mask = self.const("", np.triu(np.full((length, length), -1e4), 1), np.float32)
        table = self.stored("wte.weight")
        positions = self.const("/wpe", self.weights["transformer.wpe.weight"][:length], np.float32)
        x = self.op("", "Add", self.op("/wte", "Gather", table, ids), positions)
        layers = sum(name.endswith("ln_1.weight") for name in self.weights)
        for layer in (f"h.{index}" for index in range(layers)):
            x = self.op(f"/{layer}", "Add", x, self.attention(f"{layer}.attn", self.norm(f"{layer}.ln_1", x), mask))
            x = self.op(f"/{layer}", "Add", x, self.mlp(f"{layer}.mlp", self.norm(f"{layer}.ln_2", x)))
        self.op("/lm_head", "MatMul", self.norm("ln_f", x), self.op("/lm_head", "Transpose", table, perm=[1, 0]))
        self.output("logits", ["batch", length, self.vocabulary])
        return self.model
