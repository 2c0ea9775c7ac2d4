"""extract and explode."""

import numpy as np
import onnx
import pytest
from models import encoder

from support import tflite_models
from support.cli import biopsy, biopsy_json
from support.onnx_models import normal, op_types, parse, save
from support.runtimes import assert_identical, load_values, run

DIAMOND = """g (float[2,4] x, float[2,4] bias, float[2,4] gate) => (float[2,4] y) {
    left = MatMul(x, w)  right = Add(x, bias)  joined = Mul(left, right)  gated = Mul(joined, gate)  y = Relu(gated)
}"""
BRANCH = """g (float[4] x, bool flag) => (float[4] y) {
    outer = Sin(x)
    y = If(flag) <then_branch = t () => (float[4] c) { a = Cos(outer)  b = Mul(a, w)  c = Tanh(b) },
                  else_branch = e () => (float[4] d) { d = Neg(x) }>
}"""


@pytest.fixture
def diamond(tmp_path):
    return save(parse(DIAMOND, w=normal(4, 4)), tmp_path / "model.onnx")


def extract(model, *flags):
    biopsy("extract", model, "-o", model.with_stem("part"), *flags)
    onnx.checker.check_model(model.with_stem("part"), full_check=True)
    graph = onnx.load(model.with_stem("part")).graph
    return [port.name for port in graph.input], op_types(model.with_stem("part")), [port.name for port in graph.output]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--to left", (["x"], ["MatMul"], ["left"])),
        ("--from right left --to joined", (["right", "left"], ["Mul"], ["joined"])),
        ("--from gated", (["gated"], ["Relu"], ["y"])),
        ("--from x w --to left", (["x", "w"], ["MatMul"], ["left"])),
        ("--nodes 0-1,4", (["x", "bias", "gated"], ["MatMul", "Add", "Relu"], ["left", "right", "y"])),
        ("--around 3 --radius 1", (["gate", "left", "right"], ["Mul", "Mul", "Relu"], ["y"])),
    ],
)
def test_extract_selects_by_values_ranges_and_neighbourhood(diamond, flags, expected):
    assert extract(diamond, *flags.split()) == expected


@pytest.mark.parametrize(
    ("flags", "parts"),
    [
        ("--to joind", ["Did you mean 'joined'"]),
        ("--from left --to y", ["'x', 'bias', 'gate'"]),
        ("--nodes 3-9", ["no node 9", "5 nodes"]),
        ("--region 2", ["no region 2"]),
        ("--nodes 1 --to y", ["one way"]),
    ],
)
def test_an_impossible_cut_is_explained(diamond, flags, parts):
    message = biopsy("extract", diamond, "-o", diamond.with_stem("part"), *flags.split(), status=2).stderr
    assert all(part in message for part in parts), message
    assert list(diamond.parent.iterdir()) == [diamond]


def test_extract_cuts_inside_a_branch_with_recorded_values(tmp_path):
    model = save(parse(BRANCH, w=normal(4)), tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", x=normal(4, seed=1))
    assert extract(model, "--to", "b", "--record", "--inputs", tmp_path / "in.npz") == (
        ["outer"],
        ["Cos", "Mul"],
        ["b"],
    )
    expected = np.cos(np.sin(normal(4, seed=1))) * normal(4)
    np.testing.assert_allclose(load_values(tmp_path / "part.outputs.npz")["b"], expected, rtol=1e-5)


def test_a_piece_brings_its_bodies_and_what_they_capture(tmp_path):
    model = save(parse(BRANCH, w=normal(4)), tmp_path / "model.onnx")
    pieces = biopsy_json("explode", model, "-o", tmp_path / "pieces")["pieces"]
    names = ["000_000.Sin", "000_001.If", "001_000.Cos", "001_001.Mul", "001_002.Tanh", "002_000.Neg"]
    assert [piece["file"] for piece in pieces] == [f"{name}.onnx" for name in names]
    outputs = run(
        tmp_path / "pieces" / "000_001.If.onnx", {"flag": np.array(False), "outer": normal(4), "x": normal(4)}
    )
    assert_identical(outputs["y"], -normal(4))


def test_a_piece_brings_the_nodes_that_prepare_its_constants(tmp_path):
    text = "g (float[2,4] x) => (float[2,4] y) { a = Neg(x)  w = DequantizeLinear(stored, scale)  y = MatMul(a, w) }"
    model = save(parse(text, stored=np.ones((4, 4), np.int8), scale=np.float32(0.1)), tmp_path / "model.onnx")
    assert [p["file"] for p in biopsy_json("explode", model, tmp_path / "pieces", "--op", "MatMul")["pieces"]] == [
        "002.MatMul.onnx"
    ]
    assert op_types(tmp_path / "pieces" / "002.MatMul.onnx") == ["DequantizeLinear", "MatMul"]


def test_unique_goes_by_structure_and_not_by_weights(tmp_path):
    text = """g (float[4,4] x) => (float[16] y) {
        a = MatMul(x, v)  b = MatMul(a, w)  c = Elu<alpha = 1.0>(b)  d = Elu<alpha = 2.0>(c)
        e = CumSum(d, zero)  f = CumSum(e, one)  h = CumSum(f, zero)  y = Reshape(h, flat)
    }"""
    constants = {
        "v": normal(4, 4),
        "w": normal(4, 4, seed=1),
        "zero": np.int64(0),
        "one": np.int64(1),
        "flat": np.array([16]),
    }
    first, second = (save(parse(text, **constants), tmp_path / name) for name in ("a.onnx", "b.onnx"))
    pieces = biopsy_json("explode", first, second, "-o", tmp_path / "pieces", "--unique")["pieces"]
    counts = [("MatMul", 4), ("Elu", 2), ("Elu", 2), ("CumSum", 4), ("CumSum", 2), ("Reshape", 2)]
    assert [(piece["op"], piece["count"]) for piece in pieces] == counts
    origins = [(origin["model"], origin["index"]) for origin in pieces[0]["origins"]]
    assert origins == [("a.onnx", 0), ("a.onnx", 1), ("b.onnx", 0), ("b.onnx", 1)]


@pytest.mark.parametrize("weights", ["strip", "random"])
@pytest.mark.parametrize("suffix", [".onnx", ".tflite"])
def test_pieces_without_the_weights_still_run(tmp_path, weights, suffix):
    path, folder = tmp_path / f"model{suffix}", tmp_path / "pieces"
    save(encoder(1), path) if suffix == ".onnx" else tflite_models.quantised_cnn(path, layers=2)
    for piece in biopsy_json("explode", path, "-o", folder, "--weights", weights, "--record")["pieces"]:
        outputs = run(folder / piece["file"], load_values(folder / piece["inputs"]))
        for name, recorded in load_values(folder / piece["outputs"]).items():
            # A weight that is an input is not packed ahead, so another kernel may add it up in another order.
            np.testing.assert_allclose(outputs[name], recorded, atol=1e-5)
        assert weights == "random" or (folder / piece["file"]).stat().st_size < 1000
    hits = biopsy_json("audit", folder, "--against", path, status=1)["hits"]
    assert not [hit for hit in hits if hit["secret"].startswith("data of")]


def test_what_cannot_be_typed_is_listed_and_record_is_suggested(tmp_path):
    text = """g (float[4] x, int64[?] shape) => (float[4] y) {
        unranked = Reshape(x, shape)  a = Neg(unranked)  b = vendor.Op(a)  y = Relu(b)
    }"""
    result = biopsy("explode", save(parse(text), tmp_path / "model.onnx"), tmp_path / "pieces")
    assert (tmp_path / "pieces" / "001.Neg.onnx").exists()
    assert "Skipped 1 node" in result.stdout
    assert "'b' is not known" in result.stdout
    assert "--record" in result.stderr


def test_an_operators_name_cannot_lead_out_of_the_folder(tmp_path):
    model = parse("g (float[4] x) => (float[4] y) { y = vendor.Op(x) }")
    model.graph.node[0].op_type = "../../escape"
    biopsy("explode", save(model, tmp_path / "model.onnx"), tmp_path / "pieces")
    assert {path.name for path in (tmp_path / "pieces").iterdir()} == {"000.______escape.onnx", "manifest.json"}
