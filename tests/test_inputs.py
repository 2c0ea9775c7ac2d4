"""The forms of `--inputs`, and files with several samples."""

import json

import numpy as np
import pytest
from onnx import numpy_helper

from support.cli import ROOT, biopsy, biopsy_json
from support.onnx_models import normal, parse, save
from support.polygraphy_files import polygraphy_array


@pytest.fixture
def model(tmp_path):
    return save(parse("g (float[n] x) => (float[n] y) { y = Relu(x) }"), tmp_path / "model.onnx")


def write_json(folder, samples):
    (folder / "inputs.json").write_text(json.dumps([{"x": polygraphy_array(x)} for x in samples], indent=4))
    return folder / "inputs.json"


def write_data_sets(folder, samples):
    for number, x in zip((0, 2, 10), samples, strict=True):  # With gaps, and not in the order of their names.
        (folder / f"test_data_set_{number}").mkdir()
        (folder / f"test_data_set_{number}/input_0.pb").write_bytes(numpy_helper.from_array(x).SerializeToString())
    return folder


@pytest.mark.parametrize("write", [write_json, write_data_sets])
def test_run_uses_every_sample(tmp_path, model, write):
    samples = [normal(size) for size in (4, 5, 6)]  # Each needs another padding in base64.
    biopsy("run", model, "--inputs", write(tmp_path, samples), "-o", tmp_path / "out.npz")
    for i, x in enumerate(samples):
        np.testing.assert_array_equal(np.load(tmp_path / f"out.{i}.npz")["y"], np.maximum(x, 0))


@pytest.mark.parametrize(
    ("name", "write"), [("x.npy", np.save), ("x.npz", np.savez), ("x.npz", lambda f, x: np.savez_compressed(f, x=x))]
)
def test_numpy_files(tmp_path, model, name, write):
    write(tmp_path / name, normal(5))
    biopsy("run", model, "--inputs", tmp_path / name, "-o", tmp_path / "out.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["y"], np.maximum(normal(5), 0))


def test_compare_locates_on_the_only_sample_that_differs(tmp_path, model):
    ones = np.ones(4, np.float32)
    inputs, runner = write_json(tmp_path, [-ones, ones, -ones]), f"{ROOT}/tests/support/faulty_onnx.py:scale=Relu"
    report = biopsy_json("compare", model, "--inputs", inputs, "--runner", runner, "--locate", status=1)
    assert [output["wrong"] for output in report["outputs"]] == [0, 4, 0]
    assert (report["located_sample"], report["first"]["op"]) == (1, "Relu")


def test_bench_times_every_sample_and_says_which_the_pieces_get(tmp_path, model):
    inputs = write_json(tmp_path, [normal(3), normal(4)])
    report = biopsy_json("bench", model, "--inputs", inputs, "--per-op", "--seconds", "0.01")
    assert [row["sample"] for row in report["model"]] == [0, 1]
    assert any("2 samples" in warning for warning in report["warnings"])
    assert report["call_seconds"] is not None


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([{"z": polygraphy_array(normal(2))}], "The model takes 'x' float32[n]"),
        ([{"x": polygraphy_array(normal(2, 2))}], "float32[2,2] for 'x', but the model takes float32[n]"),
        ([{"x": polygraphy_array(np.full(2, 1e300))}], "float64[2] for 'x', but the model takes float32[n]"),
        ([{"x": {"array": "not base64"}}], "base64"),
        ([{"x": {"tensor": "", "polygraphy_class": "Tensor"}}], "torch.Tensor"),
        ([{"x": [1, 2]}], "--save-inputs"),
        ({"lst": [], "polygraphy_class": "RunResults"}, "--save-outputs"),
        ([], "no samples"),
        ([3], "sample 0"),
    ],
)
def test_unusable_json_is_explained(tmp_path, model, document, message):
    (tmp_path / "inputs.json").write_text(json.dumps(document))
    assert message in biopsy("run", model, "--inputs", tmp_path / "inputs.json", status=2).stderr
