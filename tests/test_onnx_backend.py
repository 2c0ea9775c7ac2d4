"""Explodes each of the test models that ship in the onnx package, against its own expected outputs."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from support.cli import biopsy_json
from support.runtimes import assert_identical, leaves, load_values, run

MODELS = sorted(Path(onnx.__file__).parent.glob("backend/test/data/*/*/model.onnx"))
PARTS = 4
EXCEPTIONS = {}


def read_sample(path, declared):
    if declared.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if declared.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(path))


def read_samples(folder, prefix, ports):
    return {port.name: read_sample(folder / f"{prefix}_{i}.pb", port.type) for i, port in enumerate(ports)}


def as_bits(value):
    is_special = isinstance(value, np.ndarray) and value.dtype.type.__module__ != "numpy"
    return value.view(f"u{value.itemsize}") if is_special else value


def assert_expected(actual, expected):
    for got, wanted in zip(leaves(actual), leaves(expected), strict=True):
        if wanted.dtype == object:
            np.testing.assert_array_equal(got, wanted)
            continue
        got = got if as_bits(wanted) is wanted else got.view(wanted.dtype)
        assert got.shape == wanted.shape
        np.testing.assert_allclose(got.astype(complex), wanted.astype(complex), rtol=1e-3, atol=1e-7)


def expected_if_the_runtime_passes(path):
    graph, data = onnx.load(path).graph, path.with_name("test_data_set_0")
    defaults = {tensor.name for tensor in graph.initializer}
    inputs = read_samples(data, "input", [port for port in graph.input if port.name not in defaults])
    expected = read_samples(data, "output", graph.output)
    try:
        for name, value in run(path, {name: as_bits(value) for name, value in inputs.items()}).items():
            assert_expected(value, expected[name])
    except Exception:
        return None
    return expected


def check_piece(folder, piece, expected):
    onnx.checker.check_model(folder / piece["file"])
    outputs = run(folder / piece["file"], load_values(folder / piece["inputs"]))
    for name, recorded in load_values(folder / piece["outputs"]).items():
        assert_identical(outputs[name], recorded)
        if name in expected:
            assert_expected(outputs[name], expected[name])


@pytest.mark.parametrize("part", range(PARTS))
def test_every_node_gives_a_piece_with_the_expected_values(tmp_path, part, record_property):
    cases = {path: expected_if_the_runtime_passes(path) for path in MODELS[part::PARTS]}
    passing = [path for path in cases if cases[path] is not None]
    assert len(passing) > len(cases) / 2
    manifest = biopsy_json("explode", *passing, "-o", tmp_path, "--record", "--inputs", "test_data_set_0")
    path_of = {f"{path.parent.name}/{path.name}": path for path in passing}
    faults = {entry["model"]: entry["reason"] for entry in manifest["skipped"] if entry["region"] == 0}
    pieces = [piece for piece in manifest["pieces"] if piece["region"] == 0]
    for piece in pieces:
        try:
            check_piece(tmp_path, piece, cases[path_of[piece["model"]]])
        except Exception as error:
            faults[piece["model"]] = f"{piece['file']}: {error!r}"[:300]
    known = {name for name in path_of if name.partition("/")[0] in EXCEPTIONS}
    assert {name: fault for name, fault in faults.items() if name not in known} == {}
    assert known <= faults.keys()
    record_property("counts", {"models": len(cases), "passing": len(passing), "pieces": len(pieces)})

    others = [path for path in cases if cases[path] is None]
    assert biopsy_json("explode", *others, "-o", tmp_path, "--force")["pieces"]
