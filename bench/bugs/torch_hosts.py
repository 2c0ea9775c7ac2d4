"""Networks of over 100 nodes, with and without a real bug of PyTorch 2.13. This runs in PyTorch's environment.

Usage: torch_hosts.py NAME MODEL.pt2 INPUTS.npz

Eager is right on all of them. A "minimal" count is the smallest graph seen to fail, in nodes of the archive.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional

BATCH, LENGTH, WIDTH, HEADS, VOCABULARY = 2, 8, 32, 4, 50
CHANNELS, SIDE = 8, 18


def split_heads(x: Tensor) -> Tensor:
    return torch.unflatten(x, -1, (HEADS, -1)).transpose(1, 2)


def join_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


class Projections(nn.Module):
    """The queries, keys and values of an attention layer."""

    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(WIDTH, WIDTH) for _ in range(3))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.query(x), self.key(x), self.value(x)


class EncoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm, self.project, self.out = nn.LayerNorm(WIDTH), Projections(), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = map(split_heads, self.project(self.norm(x)))
        x = x + self.out(join_heads(functional.scaled_dot_product_attention(query, key, value)))
        update: Tensor = self.mlp(x)
        return x + update


class Transformer(nn.Module):
    """Six encoder layers, with the suspect on a residual branch after the fourth."""

    def __init__(self, suspect: nn.Module) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, WIDTH)
        self.early = nn.Sequential(*(EncoderLayer() for _ in range(4)))
        self.suspect = suspect
        self.late = nn.Sequential(EncoderLayer(), EncoderLayer(), nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY))

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.early(self.embed(tokens))
        logits: Tensor = self.late(x + self.suspect(x))
        return logits


class ResidualBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(*self.convolution(), nn.ReLU(), *self.convolution())

    @staticmethod
    def convolution() -> list[nn.Module]:
        return [nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1, bias=False), nn.BatchNorm2d(CHANNELS)]

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + self.body(x))


class ConvNet(nn.Module):
    """Sixteen residual blocks, with the suspect on a residual branch after the tenth."""

    def __init__(self, suspect: nn.Module) -> None:
        super().__init__()
        self.early = nn.Sequential(nn.Conv2d(3, CHANNELS, 3, padding=1), *(ResidualBlock() for _ in range(10)))
        self.suspect = suspect
        self.late = nn.Sequential(*(ResidualBlock() for _ in range(6)), nn.Conv2d(CHANNELS, 4, 1))

    def forward(self, image: Tensor) -> Tensor:
        x = self.early(image)
        scores: Tensor = self.late(x + self.suspect(x))
        return scores


class SoftmaxAxis(nn.Module):
    """https://github.com/pytorch/pytorch/issues/196468

    Wrong result: Inductor fuses attention as if its softmax were over the last axis.
    Minimal: 5 nodes (transpose, matmul, div, softmax, matmul) on contiguous inputs; with the strides
    that those inputs have in this model, the 5 nodes pass.
    """

    def __init__(self) -> None:
        super().__init__()
        self.project = Projections()

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = map(split_heads, self.project(x))
        scores = query @ key.transpose(-2, -1) / 2.0
        return join_heads(scores.softmax(dim=-2) @ value)


class CacheShift(nn.Module):
    """https://github.com/pytorch/pytorch/issues/197829

    Wrong result: Inductor drops the clone that keeps a shift of a buffer from overlapping itself.
    Minimal: 4 nodes (slice, clone, slice, copy_), on an input that is also the output.
    """

    def __init__(self) -> None:
        super().__init__()
        self.history = nn.Buffer(torch.randn(LENGTH, WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        self.history[1:] = self.history[:-1].clone()
        return x.sigmoid() * self.history


class TileTail(nn.Module):
    """https://github.com/pytorch/pytorch/issues/196681

    Heap corruption or wrong result: a tiled reduction stores a whole vector in its last, partial block.
    Minimal: 6 nodes (gelu, pad, gelu, permute, pad, matmul) on a channels-last input; fewer were not tried.
    It passes when Inductor writes scalar code.
    """

    def forward(self, x: Tensor) -> Tensor:
        first = functional.gelu(x[:1].contiguous(memory_format=torch.channels_last))
        extra = SIDE - CHANNELS
        left = functional.pad(first, (0, 0, 0, 0, 0, extra), value=0.5)
        right = functional.pad(first.permute(3, 2, 1, 0), (0, 0, 0, extra), value=0.5)
        return (left @ right)[:CHANNELS].squeeze(-1).tanh()


class PoolDivisor(nn.Module):
    """https://github.com/pytorch/pytorch/issues/105349 (filed when the older exporter refused it)

    Wrong result: the ONNX exporter ignores `divisor_override`.
    Minimal: 1 node (avg_pool2d).
    """

    def forward(self, x: Tensor) -> Tensor:
        return functional.avg_pool2d(x, 3, stride=1, padding=1, divisor_override=4)


class MixedClamp(nn.Module):
    """No issue found.

    Export error: torch.onnx.export finds no overload for a clamp with one float and one integer bound.
    Minimal: 1 node (clamp).
    """

    def forward(self, x: Tensor) -> Tensor:
        return x.clamp(0.5, 2)


@dataclass(frozen=True)
class Case:
    host: type[Transformer | ConvNet]
    suspect: Callable[[], nn.Module]
    symbolic_batch: bool = False


CASES = {
    "inductor_softmax_axis": Case(Transformer, SoftmaxAxis),
    "inductor_cache_shift": Case(Transformer, CacheShift),
    "inductor_tile_tail": Case(ConvNet, TileTail),
    "onnx_pool_divisor": Case(ConvNet, PoolDivisor),
    "onnx_mixed_clamp": Case(Transformer, MixedClamp, symbolic_batch=True),
    "healthy_transformer": Case(Transformer, nn.Tanh),
    "healthy_symbolic_transformer": Case(Transformer, nn.Tanh, symbolic_batch=True),
    "healthy_convnet": Case(ConvNet, nn.Tanh),
}


def build(case: Case) -> tuple[nn.Module, dict[str, Tensor]]:
    """The network and its inputs, the same on every call."""
    torch.manual_seed(0)
    model = case.host(case.suspect()).eval()
    if case.host is Transformer:
        return model, {"tokens": torch.randint(VOCABULARY, (BATCH, LENGTH))}
    return model, {"image": torch.randn(BATCH, 3, SIDE, SIDE)}


def export(name: str, model_path: str, inputs_path: str) -> None:
    case = CASES[name]
    model, inputs = build(case)
    shapes = {port: {0: Dim("batch", max=64)} for port in inputs} if case.symbolic_batch else None
    torch.export.save(torch.export.export(model, tuple(inputs.values()), dynamic_shapes=shapes), model_path)
    np.savez(inputs_path, allow_pickle=False, **{port: tensor.numpy() for port, tensor in inputs.items()})


if __name__ == "__main__":
    export(*sys.argv[1:])
