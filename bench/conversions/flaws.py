"""Ways to make a layer fragile, so that it works in float32 and suffers from a conversion."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from onnx import numpy_helper

from bugs.lite_hosts import LiteHost
from bugs.onnx_hosts import WIDTH, Host

OUTLIERS = slice(5, None, 32)  # The channels that stand out; one in each block of int4 weights.


class Flaw(NamedTuple):
    plant: Callable[[Host, str], None]
    nodes: tuple[str, ...]  # Those that it makes fragile, within a layer of the encoder.


def edit(g: Host, scope: str, leaf: str, index: Any, gain: float = 1.0, shift: float = 0.0) -> None:
    name = f"{scope.strip('/').replace('/', '.')}.{leaf}"
    tensor = next(tensor for tensor in g.model.graph.initializer if tensor.name == name)
    values = numpy_helper.to_array(tensor).copy()
    values[index] = values[index] * gain + shift
    tensor.raw_data = values.tobytes()


def massive_activations(g: Host, layer: str) -> None:
    """A few hidden units are always huge. The next layer all but ignores them, but they set its input's range."""
    edit(g, f"{layer}/mlp/fc1", "bias", OUTLIERS, shift=600)
    edit(g, f"{layer}/mlp/fc2", "weight", OUTLIERS, gain=1 / 600)


def outlier_columns(g: Host, layer: str) -> None:
    """Two channels of the queries are large and those of the keys small. q, k and v share one quantised input."""
    edit(g, f"{layer}/attn/q", "weight", np.s_[:], gain=2)
    for linear, gain in (("q", 300), ("k", 1 / 300)):
        edit(g, f"{layer}/attn/{linear}", "weight", np.s_[:, OUTLIERS], gain)
        edit(g, f"{layer}/attn/{linear}", "bias", OUTLIERS, gain)


def outlier_rows(g: Host, layer: str) -> None:
    """Units that never fire have large outgoing weights, which set the step of their blocks, in a loud layer."""
    edit(g, f"{layer}/mlp/fc1", "bias", OUTLIERS, shift=-20)
    edit(g, f"{layer}/mlp/fc2", "weight", OUTLIERS, gain=200)
    edit(g, f"{layer}/mlp/fc2", "weight", np.s_[:], gain=8)


MASSIVE = Flaw(massive_activations, ("mlp/fc2/MatMul",))
COLUMNS = Flaw(outlier_columns, ("attn/q/MatMul", "attn/k/MatMul"))
ROWS = Flaw(outlier_rows, ("mlp/fc2/MatMul",))


def uneven_channels(g: Host, block: str) -> None:
    """One channel between two convolutions is far larger than the rest, as after folding a small variance."""
    for leaf in ("weight", "bias"):
        edit(g, f"{block}/a/bn", leaf, 5, gain=300)
        edit(g, f"{block}/b/bn", leaf, np.s_[:], gain=4)
    edit(g, f"{block}/b/conv", "weight", np.s_[:, 5], gain=1 / 300)


def loud_norm(g: Host, x: str) -> str:
    """A spelt-out RMS norm of values past 256, whose squares are too large for float16.

    onnxruntime's CPU provider does this arithmetic in float32. Without the Transpose and the Reshape behind the Pow it
    would never round the squares, and the overflow would not show.
    """
    x, s = g.op("/adapter/gain", "Mul", x, g.learned(WIDTH, mean=200)), "/adapter/norm"
    squares = g.op(s, "Transpose", g.op(s, "Pow", x, g.stored(2)), perm=[0, 2, 1])
    power = g.op(s, "ReduceMean", g.op(s, "Reshape", squares, g.ints([0, 0, -1])), axes=[1])
    power = g.op(s, "Transpose", power, perm=[0, 2, 1])
    return g.op(s, "Div", x, g.op(s, "Sqrt", g.op(s, "Add", power, g.stored(1e-6))))


def loud_adapter(g: LiteHost, x: int) -> int:
    """A residual pair of dense layers with massive activations between them."""
    up, down = g.rng.normal(0, 2 / WIDTH**0.5, (2, WIDTH, WIDTH))
    bias = np.zeros(WIDTH)
    bias[OUTLIERS], down[:, OUTLIERS] = 3000, down[:, OUTLIERS] / 3000
    dense: dict[str, Any] = {"options": "FullyConnectedOptions", "keepNumDims": True}
    hidden = g.op("FULLY_CONNECTED", x, g.stored(up), g.stored(bias), fusedActivationFunction=1, **dense)
    y = g.op("FULLY_CONNECTED", hidden, g.stored(down), g.stored(np.zeros(WIDTH)), **dense)
    g.graph.tensors[hidden].name, g.graph.tensors[y].name = "adapter/up", "adapter/down"
    return g.op("ADD", x, y, options="AddOptions")
