"""The models whose commands are timed, each with its inputs."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from buried import TOKENS, bury
from large_models import make
from models import PRESETS, Encoder

from measure import NotMeasuredError

LAYER = 9


@dataclass(frozen=True)
class Subject:
    model: Callable[[Path], Path]  # Makes it in a folder.
    dims: dict[str, int] = field(default_factory=dict)
    inputs: str = ""

    def words(self, folder: Path) -> list[str]:
        dims = [f"--dim={name}={size}" for name, size in self.dims.items()]
        return [str(self.model(folder)), *dims, *([f"--inputs={self.inputs}"] if self.inputs else [])]


def made(name: str) -> Callable[[Path], Path]:
    return partial(make, name=name)


def of_corpus(name: str, _folder: Path) -> Path:
    if "BIOPSY_CORPUS" not in os.environ:
        raise NotMeasuredError("BIOPSY_CORPUS names no folder of models")
    return Path(os.environ["BIOPSY_CORPUS"]) / name


def with_bug(preset_name: str, bug: str, tokens: int = TOKENS) -> Subject:
    def model(folder: Path) -> Path:
        host, preset = make(folder, f"{preset_name}.onnx"), PRESETS[preset_name]
        assert isinstance(preset, Encoder)
        path = folder / f"{preset_name}_{bug}.onnx"
        if not path.exists():
            bury(host, bug, LAYER, preset.width, path, tokens)
        return path

    return Subject(model, {"seq": tokens})


ENCODER_300M = Subject(made("enc_300m.onnx"), {"seq": TOKENS})
ENCODER_3G = Subject(made("enc_3g.onnx"), {"seq": TOKENS})
MINILM = Subject(made("minilm.onnx"), {"sequence_length": 128})
MINILM_INT8 = Subject(made("minilm_int8.onnx"), {"sequence_length": 128})
DETECTOR = Subject(partial(of_corpus, "onnx/yunet_dynamic.onnx"), {"height": 320, "width": 320})
DETECTOR_IN_FULL = Subject(DETECTOR.model, {"height": 1088, "width": 1920})
TFLITE_INT8 = Subject(partial(of_corpus, "tflite/vww_int8.tflite"))
PROGRAM = Subject(made("encoder.pt2"))
STYLE = Subject(made("style.onnx"), inputs="style.npz")
DECODERS = {"distilgpt2": Subject(made("distilgpt2.onnx")), "SmolLM2": Subject(made("smollm2.onnx"))}
SAMPLES = {count: Subject(made(f"samples_{count}.onnx"), inputs=f"samples_{count}") for count in (100, 1000)}
DEEP = {size: Subject(made(f"deep_{size}.onnx")) for size in ("300m", "3g", "30g")}
