"""A model of more than 256 MB is walked through in windows."""

import pytest
from buried import TOKENS, bury
from models import Encoder, write

from support.cli import biopsy, biopsy_json, run_script
from support.onnx_models import op_types

pytestmark = pytest.mark.slow
WIDTH = 512


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "host.onnx"
    write(Encoder(layers=24, width=WIDTH, heads=4, vocab=1000, external=True), path)
    return path


@pytest.mark.parametrize(
    ("bug", "layer", "ops", "optimizer"),
    [
        ("wrong_product", 9, ["Transpose", "Gemm"], "GemmTransposeFusion"),
        ("error_at_load", 23, ["Relu", "Clip"], "FuseReluClip"),
    ],
)
def test_a_bug_is_found_in_its_window_and_its_cure_is_tried_on_the_whole(host, tmp_path, bug, layer, ops, optimizer):
    model = host.with_name(f"{bug}.onnx")
    bury(host, bug, layer, WIDTH, model)
    result = biopsy("repro", model, "-o", tmp_path / "out", "--dim", f"seq={TOKENS}")
    assert "walking through it" in result.stderr
    assert op_types(tmp_path / "out" / "model.onnx") == ops
    assert f"{optimizer} cures it" in result.stdout
    assert "in the original model too" in result.stdout
    assert run_script(tmp_path / "out").returncode == 1


def test_a_working_one_gets_no_folder(host, tmp_path):
    report = biopsy_json("repro", host, "-o", tmp_path / "out", "--dim", f"seq={TOKENS}", status=1)
    assert report["outcome"] == "does_not_fail"
