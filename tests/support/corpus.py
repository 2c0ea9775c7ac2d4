"""The real models in the folder that BIOPSY_CORPUS names. Without it, their tests have no cases."""

import csv
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

FOLDER = Path(os.environ["BIOPSY_CORPUS"]) if os.environ.get("BIOPSY_CORPUS") else None
SLOW = {"stft_loop_sequence", "functions_torchlib"}  # They take as long as half of the others together.


@dataclass(frozen=True)
class Model:
    path: Path
    inputs_used: str = ""  # Such as "image:1x3x64x64 rate:scalar=16000".

    def input_flags(self):
        flags = []
        for item in self.inputs_used.split():
            name, _, rest = item.rpartition(":")
            shape, _, value = rest.partition("=")
            if name:
                flags += ["--shape", f"{name}={shape.replace('scalar', '')}"]
            if value:
                flags += ["--range", f"{name}={value},{value}"]
        return flags


def models(*formats):
    found = []
    for name in formats if FOLDER else ():
        with open(FOLDER / name / "SOURCES.tsv") as file:
            rows = [row for row in csv.DictReader(file, delimiter="\t") if row["file"].endswith(f".{name}")]
        found += [Model(FOLDER / name / row["file"], row.get("inputs used", "")) for row in rows]
    return found


def each_model(*formats):
    cases = [
        pytest.param(model, id=model.path.name, marks=[pytest.mark.slow] if model.path.stem in SLOW else [])
        for model in models(*formats)
    ]
    return pytest.mark.parametrize("model", cases)


def named(file_name):
    if FOLDER is None:
        pytest.skip("BIOPSY_CORPUS is not set")
    return next(model for model in models(file_name.rpartition(".")[2]) if model.path.name == file_name)
