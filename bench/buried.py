"""Real bugs of onnxruntime 1.26.0 in an encoder of any size."""

from functools import partial
from pathlib import Path

import numpy as np
import onnx
from models import constant, splice
from onnx import TensorProto, helper

TOKENS = 32


def wrong_product(x: str, y: str, width: int, tokens: int) -> list[onnx.NodeProto]:
    """The demo's bug: a Transpose that moves nothing is folded into Gemm. It needs a square matrix."""
    side = round((tokens * width) ** 0.5)
    return [
        constant("square", [side, side], np.int64),
        constant("batched", [1, tokens, width], np.int64),
        constant("mixer", np.random.default_rng(1).normal(0, side**-0.5, (side, side))),
        helper.make_node("Reshape", [x, "square"], ["matrix"]),
        helper.make_node("Transpose", ["matrix"], ["same"], perm=[0, 1]),
        helper.make_node("Gemm", ["same", "mixer"], ["mixed"]),
        helper.make_node("Sin", ["mixed"], ["bent"]),
        helper.make_node("Reshape", ["bent", "batched"], [y]),
    ]


def error_at_load(x: str, y: str, width: int, tokens: int) -> list[onnx.NodeProto]:
    """The rule that fuses Relu into Clip does not know float64."""
    return [
        constant("floor", -1, np.float64),
        constant("ceiling", 1.5, np.float64),
        helper.make_node("Cast", [x], ["wide"], to=TensorProto.DOUBLE),
        helper.make_node("Relu", ["wide"], ["positive"]),
        helper.make_node("Clip", ["positive", "floor", "ceiling"], ["clipped"]),
        helper.make_node("Cast", ["clipped"], [y], to=TensorProto.FLOAT),
    ]


BUGS = {"wrong_product": wrong_product, "error_at_load": error_at_load}


def bury(host: Path, bug: str, layer: int, width: int, path: Path, tokens: int = TOKENS) -> None:
    """`path` has to lie beside the host, whose data file it shares."""
    model = onnx.load(host, load_external_data=False)
    splice(model, f"/encoder/layer.{layer}/mlp/fc2/Add_output_0", partial(BUGS[bug], width=width, tokens=tokens))
    path.write_bytes(model.SerializeToString())
