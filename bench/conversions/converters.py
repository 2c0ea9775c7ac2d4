"""The real converters. Weights are unsigned, since products of uint8 and int8 saturate on some processors."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.transformers.float16 import convert_float_to_float16

from bugs.case import picture
from bugs.lite_hosts import LITE_SHAPE
from bugs.onnx_hosts import SIDE

Inputs = dict[str, np.ndarray]
Convert = Callable[[onnx.ModelProto], onnx.ModelProto]


def through_files(model: onnx.ModelProto, *steps: Callable[[Path, Path], object]) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.onnx") for number in range(len(steps) + 1)]
        onnx.save(model, paths[0])
        for step, source, target in zip(steps, paths, paths[1:], strict=False):
            step(source, target)
        return onnx.load(paths[-1])


def dynamic(model: onnx.ModelProto) -> onnx.ModelProto:
    return through_files(model, lambda *paths: quantization.quantize_dynamic(*paths, weight_type=QuantType.QUInt8))


class Pictures:
    """Eight pictures, without the one in inputs.npz."""

    def __init__(self) -> None:
        self.rest = iter(picture(9, 1, 3, SIDE, SIDE)[1:])

    def get_next(self) -> Inputs | None:
        return next(({"image": image} for image in self.rest), None)


def static(model: onnx.ModelProto, form: QuantFormat) -> onnx.ModelProto:
    """The first step folds each BatchNormalization into its convolution, and the second drops each Relu."""
    types = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8}
    return through_files(
        model,
        quantization.quant_pre_process,
        lambda *paths: quantization.quantize_static(*paths, Pictures(), quant_format=form, **types),
    )


def qdq(model: onnx.ModelProto) -> onnx.ModelProto:
    return static(model, QuantFormat.QDQ)


def qoperator(model: onnx.ModelProto) -> onnx.ModelProto:
    return static(model, QuantFormat.QOperator)


def half(model: onnx.ModelProto) -> onnx.ModelProto:
    halved: onnx.ModelProto = convert_float_to_float16(model, keep_io_types=True)
    return halved


def four_bits(model: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer  # The tests lack its packages.

    quantiser = MatMulNBitsQuantizer(model, block_size=32)
    quantiser.process()
    quantised: onnx.ModelProto = quantiser.model.model
    return quantised


def lite_int8(model: bytes, calibrated: bool) -> bytes:
    """Weights of int8. If calibrated, so are the activations, the input and the output."""
    from ai_edge_quantizer import quantizer, recipe  # Likewise.

    plan = recipe.static_wi8_ai8() if calibrated else recipe.dynamic_wi8_afp32()
    tool = quantizer.Quantizer(bytearray(model), plan)
    samples = {"main": [{"patches": patches} for patches in picture(9, *LITE_SHAPE)[1:]]}
    return bytes(tool.quantize(tool.calibrate(samples) if calibrated else None).quantized_model)


def anonymous(model: onnx.ModelProto) -> onnx.ModelProto:
    """Replaces every name, those of inputs and outputs too, by a number in random order."""
    graph, rng = model.graph, np.random.default_rng(5)
    named = [*graph.input, *graph.output, *graph.initializer]
    old = sorted({item.name for item in named} | {name for node in graph.node for name in node.output})
    new = {"": ""} | {name: f"t{number}" for name, number in zip(old, rng.permutation(len(old)), strict=True)}
    del graph.value_info[:]
    for item in named:
        item.name = new[item.name]
    for node, number in zip(graph.node, rng.permutation(len(graph.node)), strict=True):
        node.name = f"n{number}"
        node.input[:], node.output[:] = [new[name] for name in node.input], [new[name] for name in node.output]
    return model
