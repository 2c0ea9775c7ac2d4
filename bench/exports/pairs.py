"""Real models and what the real converters make of them. Each pair is made once, and kept in its folder."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

HERE = Path(__file__).parent
ENV = Path(os.environ["BIOPSY_TORCH_PYTHON"]).parents[2]
# The TFLite models start from these exports. `minilm_ids` takes no mask, whose fill no calibration would survive.
SOURCES = {"cnn": "resnet", "transformer": "minilm_ids"}
NAMES = ["minilm", "distilgpt2", "resnet", "cnn_float32", "transformer_float32", "cnn_int8", "transformer_int8"]


class Pair(NamedTuple):
    name: str
    converted: Path
    original: Path
    inputs: Path

    @property
    def is_quantized(self) -> bool:
        return self.name.endswith("int8")


def call(environment: str, script: str, *arguments: object) -> list[Any]:
    """The lines of JSON that the script prints."""
    command = list(map(str, [ENV / environment / "bin/python", "-I", HERE / script, *arguments]))
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]


def quantize(source: Pair, target: Path) -> None:
    """The CNN gets activations of int8. The transformer has outliers, so its layers quantise as they run."""
    from ai_edge_quantizer import qtyping, quantizer, recipe

    content = bytearray(source.converted.read_bytes())
    if source.name.startswith("transformer"):
        result = quantizer.Quantizer(content, recipe.dynamic_wi8_afp32()).quantize()
    else:
        tool = quantizer.Quantizer(content, recipe.static_wi8_ai8())
        # It fails on the constant of the padding before the pooling.
        tool.update_quantization_recipe(".*", qtyping.TFLOperationName.PADV2, algorithm_key="no_quantize")
        ((name, image),) = np.load(source.inputs).items()
        samples = [{name: np.moveaxis(view, 1, -1).copy()} for view in (image, image[..., ::-1], image[..., ::-1, :])]
        result = tool.quantize(tool.calibrate({"serving_default": samples}))
    target.write_bytes(result.quantized_model)


def made(name: str, root: Path) -> Pair:
    folder = root / name
    folder.mkdir(parents=True, exist_ok=True)
    model, _, precision = name.partition("_")
    if model not in SOURCES:
        pair = Pair(name, folder / "converted.onnx", folder / "original.pt2", folder / "inputs.npz")
        if not pair.converted.exists():
            call("torch/transformers", "from_torch.py", name, folder)
        return pair
    pair = Pair(name, folder / "converted.tflite", folder / "original.onnx", folder / "inputs.npz")
    if pair.converted.exists():
        return pair
    if precision == "float32":
        source = made(SOURCES[model], root)
        onnx.save(onnx.load(source.converted), pair.original)
        shutil.copy(source.inputs, pair.inputs)
        call("tools-onnx2tf", "from_onnx.py", folder)
    else:
        source = made(f"{model}_float32", root)
        for file in source.original, source.inputs, source.original.with_name("correspondence.json"):
            shutil.copy(file, folder)
        quantize(source, pair.converted)
    return pair


def peer_verdict(pair: Pair, faulty: Path) -> dict[str, Any]:
    """The `value` of the converted model that the converter's own tool points at, the `seconds` of its check,
    and the `whole_seconds` with the conversion that it needs."""
    folder = pair.converted.parent
    if faulty.suffix == ".onnx":
        return dict(call("torch/transformers", "from_torch.py", pair.name, folder, faulty)[0])
    return dict(call("tools-onnx2tf", "from_onnx.py", folder, faulty)[0])
