"""The corners of the ONNX format."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from support.cli import biopsy, biopsy_json
from support.onnx_models import normal, op_types, parse, save
from support.runtimes import assert_identical, run

TWO_LAYERS = "g (float[1,32] x) => (float[1,32] y) { a = MatMul(x, first)  y = MatMul(a, second) }"
WEIGHTS = {"first": normal(32, 32, seed=1), "second": normal(32, 32, seed=2)}


def with_external_data(folder):
    folder.mkdir(exist_ok=True)
    onnx.save(parse(TWO_LAYERS, **WEIGHTS), folder / "model.onnx", save_as_external_data=True, location="weights")
    return folder / "model.onnx"


def relocate(path, location):
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = location
    path.write_bytes(model.SerializeToString())


@pytest.mark.parametrize("raw", [False, True])
def test_every_element_type_is_read_and_written(tmp_path, raw):
    model = parse("g () => () {}")
    codes = [code for code in TensorProto.DataType.values() if code not in (TensorProto.UNDEFINED, TensorProto.STRING)]
    for code in codes:
        array = np.array([1, 1, 1] if code == TensorProto.FLOAT8E8M0 else [1, 0, 1]).astype(
            helper.tensor_dtype_to_np_dtype(code)
        )
        model.graph.initializer.append(
            numpy_helper.from_array(array, f"t{code}") if raw else helper.make_tensor(f"t{code}", code, [3], array)
        )
    path = save(model, tmp_path / "model.onnx")
    biopsy("extract", path, "-o", tmp_path / "copy.onnx")
    assert onnx.load(tmp_path / "copy.onnx") == model
    assert len(codes) == 25
    for tensor in model.graph.initializer:
        summary = biopsy_json("inspect", path, "--tensor", tensor.name)["tensor"]
        assert summary["type"] == f"{numpy_helper.to_array(tensor).dtype.name}[3]"
        assert summary["max"] == 1


def test_a_cut_carries_only_its_own_external_weights(tmp_path):
    biopsy("extract", with_external_data(tmp_path / "source"), "-o", tmp_path / "part.onnx", "--from", "a")
    assert WEIGHTS["first"].tobytes()[:16] not in (tmp_path / "part.onnx").read_bytes()
    assert_identical(numpy_helper.to_array(onnx.load(tmp_path / "part.onnx").graph.initializer[0]), WEIGHTS["second"])


def test_a_hugging_face_cache_opens(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "abc"
    with_external_data(blobs)
    snapshot.mkdir(parents=True)
    for name, blob in (("model.onnx", "11aa"), ("weights", "22bb")):
        (blobs / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    summary = biopsy_json("inspect", snapshot / "model.onnx", "--tensor", "second")["tensor"]
    assert summary["max"] == WEIGHTS["second"].max()


@pytest.mark.parametrize(
    ("location", "complaint"),
    [
        ("../outside", "outside its own folder"),
        ("link", "leads outside"),
        ("gone", "is missing"),
        ("short", "truncated"),
    ],
)
def test_external_data_is_confined_and_checked(tmp_path, location, complaint):
    path = with_external_data(tmp_path / "source")
    (tmp_path / "source" / "weights").rename(tmp_path / "outside")
    (tmp_path / "source" / "link").symlink_to(tmp_path / "outside")
    (tmp_path / "source" / "short").write_bytes(bytes(100))
    relocate(path, location)
    assert complaint in biopsy("inspect", path, status=2).stderr


def test_a_models_data_file_is_an_input_too(tmp_path):
    path = with_external_data(tmp_path)
    assert "destroy the input" in biopsy("extract", path, "-o", tmp_path / "weights", "--force", status=2).stderr


def test_output_above_2_gb_moves_to_external_data(tmp_path):
    size = 2**29 + 2**10
    model = parse("g (int64[1] i) => (float[1] y) { y = Gather(table, i) }")
    table = model.graph.initializer.add(name="table", data_type=1, dims=[size], data_location=TensorProto.EXTERNAL)
    table.external_data.add(key="location", value="weights")
    with open(tmp_path / "weights", "wb") as file:
        file.seek(4 * (size - 1))
        file.write(np.float32(7).tobytes())
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    biopsy("extract", tmp_path / "model.onnx", "-o", tmp_path / "part.onnx", "--to", "y")
    try:
        assert run(tmp_path / "part.onnx", {"i": np.array([size - 1])})["y"] == 7
    finally:
        (tmp_path / "part.onnx.data").unlink()


@pytest.mark.parametrize(("dims", "complaint"), [([2**40, 2**40], "limit"), ([-1], "impossible"), ([2**40], "too few")])
def test_a_tensor_that_lies_about_its_size_is_refused(tmp_path, dims, complaint):
    model = parse("g (float[1] x) => (float[1] y) { y = Add(x, w) }")
    model.graph.initializer.add(name="w", data_type=1, dims=dims, raw_data=bytes(4))
    assert complaint in biopsy("scramble", save(model, tmp_path / "m.onnx"), "-o", tmp_path / "out", status=2).stderr


def test_only_the_functions_and_overloads_that_are_reached_are_kept(tmp_path):
    text = """g (float[2] x) => (float[2] y) { a = local.F:first(x)  y = local.F:second(a) }
    <domain: "local", overload: "first", opset_import: ["": 21, "local": 1]> F (i) => (o) { o = local.Inner(i) }
    <domain: "local", overload: "second", opset_import: ["": 21]> F (i) => (o) { o = Cos(i) }
    <domain: "local", opset_import: ["": 21]> Inner (i) => (o) { o = Neg(i) }"""
    biopsy("extract", save(parse(text), tmp_path / "model.onnx"), "-o", tmp_path / "part.onnx", "--to", "a")
    assert op_types(tmp_path / "part.onnx") == ["F", "Inner", "Neg"]
    assert_identical(run(tmp_path / "part.onnx", {"x": normal(2)})["a"], -normal(2))


@pytest.mark.parametrize(("mode", "expected"), [("SAME_UPPER", "0+1, 1+1"), ("SAME_LOWER", "1+0, 1+1")])
def test_inspect_resolves_auto_pad(tmp_path, mode, expected):
    text = f'g (float[1,1,8,7] x) => (float[1,1,4,4] y) {{ y = Conv<auto_pad = "{mode}", strides = [2, 2]>(x, w) }}'
    path = save(parse(text, w=normal(1, 1, 3, 3)), tmp_path / "model.onnx")
    assert biopsy_json("inspect", path, "--nodes")["nodes"][0]["derived"] == {"padding": expected}
