"""Each command once, on the real runtime. `make check` runs this."""

from pathlib import Path

import pytest

from support.cli import biopsy
from support.onnx_models import normal, parse, save

FAILING = "g (float[8,8] x) => (float[8,8] y) { s = Sin(x)  t = Transpose<perm = [0, 1]>(s)  y = Gemm(t, private) }"
CALLS = {
    "repro model.onnx -o out": (0, "verified and audited"),
    "reduce model.onnx -o out": (0, "to 2 nodes"),
    "blame model.onnx": (0, "GemmTransposeFusion"),
    "inspect model.onnx": (0, "Gemm"),
    "extract model.onnx -o part.onnx --to s": (0, "1 node"),
    "explode model.onnx -o pieces": (0, "3 "),
    "scramble model.onnx -o anonymous.onnx": (0, "anonymous.onnx"),
    "audit model.onnx --against model.onnx": (1, "private"),
    "run model.onnx": (0, "float32[8,8]"),
    "compare model.onnx --locate": (1, "Gemm"),
    "bench model.onnx --seconds 0.05": (0, "onnxruntime"),
    "mend model.onnx model.onnx -o mended.onnx --sqnr 30": (0, "mended.onnx"),
}


@pytest.fixture(autouse=True)
def _model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(parse(FAILING, private=normal(8, 8)), "model.onnx")


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.split()[0])
def test_a_command_does_its_job(call):
    status, words = CALLS[call]
    assert words in biopsy(*call.split(), status=status).stdout


def test_unscramble():
    biopsy("scramble", "model.onnx", "-o", "anonymous.onnx")
    biopsy("unscramble", "anonymous.onnx", "--map", "anonymous.onnx.private.json", "-o", "named.onnx")
    assert b"private" in Path("named.onnx").read_bytes()
