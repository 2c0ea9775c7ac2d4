"""Small models with one or two layers that are known to be fragile, converted by the real converters."""

from collections.abc import Callable
from typing import NamedTuple

import flatbuffers
import onnx
from ai_edge_litert import schema_py_generated as tfl
from models import PRESETS, ResNet

from bugs.case import picture
from bugs.lite_hosts import LITE_SHAPE, gated_mlp
from bugs.onnx_hosts import SIDE, Host, tokens
from conversions.converters import Convert, Inputs, anonymous, dynamic, four_bits, half, lite_int8, qdq, qoperator
from conversions.flaws import COLUMNS, MASSIVE, ROWS, Flaw, loud_adapter, loud_norm, uneven_channels

Built = tuple[str, bytes, bytes, Inputs]
"""The files' suffix, the converted model, the original, and the original's inputs."""


class Case(NamedTuple):
    build: Callable[[], Built]
    fragile: tuple[str, ...]  # Prefixes of the original's node names; for TFLite, of its operators' results.
    sqnr_db: float  # The target. Restoring the fragile layers gives about 3 dB more.
    fused: str = ""  # A node that the converter fuses into a fragile one, so that no segment can be without it.


def pair(g: Host, convert: Convert, inputs: Inputs) -> Built:
    original = g.built().model
    return "onnx", convert(onnx.load_from_string(original)).SerializeToString(), original, inputs


def encoder(convert: Convert, sqnr_db: float, *flaws: tuple[Flaw, int]) -> Case:
    """Each flaw comes with its layer, from 0 to 9."""

    def build() -> Built:
        g = Host()
        PRESETS["enc_small"].build(g)
        for flaw, layer in flaws:
            flaw.plant(g, f"/encoder/layer.{layer}")
        return pair(g, convert, tokens())

    fragile = tuple(f"/encoder/layer.{layer}/{node}" for flaw, layer in flaws for node in flaw.nodes)
    return Case(build, fragile, sqnr_db)


def overflow(sqnr_db: float, layer: int) -> Case:
    def build() -> Built:
        g = Host(f"/encoder/layer.{layer}/mlp/fc2/Add_output_0", loud_norm)
        PRESETS["enc_small"].build(g)
        return pair(g, half, tokens())

    return Case(build, ("/adapter/norm/",), sqnr_db)


def resnet(convert: Convert, sqnr_db: float, stage: int, block: int) -> Case:
    """Stages count from 1 to 4, and their blocks from 0 to 2."""
    s = f"/layer{stage}.{block}"

    def build() -> Built:
        g = Host()
        ResNet(blocks=(3, 3, 3, 3), width=16).build(g)
        uneven_channels(g, s)
        return pair(g, convert, {"image": picture(1, 3, SIDE, SIDE)})

    return Case(build, (f"{s}/a/", f"{s}/b/"), sqnr_db, fused=f"{s}/Relu")


def signed(file: bytes) -> bytes:
    """Adds the signature that calibration needs."""
    model, builder = tfl.ModelT.InitFromPackedBuf(file), flatbuffers.Builder()
    graph = model.subgraphs[0]
    inputs, outputs = [tfl.TensorMapT("patches", graph.inputs[0])], [tfl.TensorMapT("mixed", graph.outputs[0])]
    model.signatureDefs = [tfl.SignatureDefT(inputs, outputs, "main")]
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def lite(sqnr_db: float, block: int, calibrated: bool) -> Case:
    """The adapter follows one of the blocks 0 to 29."""

    def build() -> Built:
        original = signed(gated_mlp(loud_adapter, block)().model)
        return "tflite", lite_int8(original, calibrated), original, {"patches": picture(*LITE_SHAPE)}

    return Case(build, ("adapter/up", "adapter/down") if calibrated else ("adapter/down",), sqnr_db)


CASES: dict[str, Case] = {
    "dynamic_activations": encoder(dynamic, 27, (MASSIVE, 3)),
    "dynamic_shared": encoder(dynamic, 28, (COLUMNS, 1)),
    "dynamic_apart": encoder(dynamic, 30, (COLUMNS, 2), (MASSIVE, 7)),
    "dynamic_anonymous": encoder(lambda model: anonymous(dynamic(model)), 29, (MASSIVE, 5)),
    "static_qdq": resnet(qdq, 35, stage=2, block=1),
    "static_qoperator": resnet(qoperator, 35, stage=3, block=1),
    "static_anonymous": resnet(lambda model: anonymous(qdq(model)), 35, stage=3, block=2),
    "half_overflow": overflow(51, layer=4),
    "four_bits": encoder(four_bits, 7, (ROWS, 6)),
    "lite_dynamic": lite(34, block=12, calibrated=False),
    "lite_static": lite(21, block=12, calibrated=True),
}

# The same with the fragile layers elsewhere.
MOVED: dict[str, Case] = {
    "dynamic_activations_moved": encoder(dynamic, 27, (MASSIVE, 8)),
    "dynamic_shared_moved": encoder(dynamic, 28, (COLUMNS, 0)),
    "dynamic_apart_moved": encoder(dynamic, 28, (MASSIVE, 0), (COLUMNS, 4)),
    "dynamic_anonymous_moved": encoder(lambda model: anonymous(dynamic(model)), 28, (MASSIVE, 9)),
    "static_qdq_moved": resnet(qdq, 35, stage=4, block=0),
    "static_qoperator_moved": resnet(qoperator, 35, stage=1, block=2),
    "static_anonymous_moved": resnet(lambda model: anonymous(qdq(model)), 35, stage=1, block=0),
    "half_overflow_moved": overflow(51, layer=8),
    "four_bits_moved": encoder(four_bits, 7, (ROWS, 2)),
    "lite_dynamic_moved": lite(34, block=25, calibrated=False),
    "lite_static_moved": lite(21, block=3, calibrated=True),
}
