"""Models and inputs as other tools write them."""

import json
import os
import zlib

import ml_dtypes
import numpy as np
import onnx
import onnxruntime as ort
import pytest
from models import encoder, encoder_inputs, with_gemm_bug
from onnx import TensorProto, helper, numpy_helper

from support import tflite_models
from support.cli import biopsy, biopsy_json
from support.onnx_models import normal, op_types, parse, save
from support.polygraphy_files import polygraphy_array
from support.runtimes import load_values

SUBTRACT = "g (float[2] a, float[2] b) => (float[2] y) { y = Sub(a, b) }"


def run(model, *flags):
    output = model.with_name("out.npz")
    report = biopsy_json("run", model, "-o", output, "--force", *flags)
    return [load_values(file) for file in report["files"]], report["warnings"]


def data_set(folder, **arrays):
    folder.mkdir()
    for i, (name, array) in enumerate(arrays.items()):
        (folder / f"input_{i}.pb").write_bytes(numpy_helper.from_array(array, name).SerializeToString())
    return folder


@pytest.fixture
def subtract(tmp_path):
    return save(parse(SUBTRACT), tmp_path / "model.onnx")


def full(number, dtype=np.float32):
    return np.full(2, number, dtype)


def test_named_tensors_are_matched_by_name(tmp_path, subtract):
    (result,), warnings = run(subtract, "--inputs", data_set(tmp_path / "data", b=full(1), a=full(10)))
    assert (result["y"].tolist(), warnings) == ([9, 9], [])


def test_tensors_with_other_names_are_matched_by_position_with_a_warning(tmp_path, subtract):
    (result,), (warning,) = run(subtract, "--inputs", data_set(tmp_path / "data", left=full(10), right=full(1)))
    assert result["y"].tolist() == [9, 9]
    assert "'left'" in warning and "by position" in warning


def test_names_that_contradict_the_order_are_refused(tmp_path, subtract):
    data = data_set(tmp_path / "data", b=full(1), left=full(10))
    assert "'left'" in biopsy("run", subtract, "--inputs", data, status=2).stderr


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_a_folder_holds_a_sample_per_file(tmp_path, subtract, suffix):
    (tmp_path / "data").mkdir()
    for number in (2, 10):
        sample, path = {"a": full(number), "b": full(0)}, tmp_path / "data" / f"{number}{suffix}"
        if suffix == ".json":
            path.write_text(json.dumps({name: polygraphy_array(array) for name, array in sample.items()}))
        else:
            np.savez(path, **sample)
    results, _ = run(subtract, "--inputs", tmp_path / "data")
    assert [result["y"][0] for result in results] == [2, 10]


def test_a_folder_holds_an_array_per_input(tmp_path, subtract):
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data" / "a.npy", full(10))
    np.save(tmp_path / "data" / "b.npy", full(1))
    (result,), _ = run(subtract, "--inputs", tmp_path / "data")
    assert result["y"].tolist() == [9, 9]


@pytest.mark.parametrize(
    ("given", "taken"),
    [("float64", "float"), ("int32", "int64"), ("int64", "int32"), ("int64", "bool"), ("uint8", "float")],
)
def test_an_ordinary_conversion_is_made_and_mentioned(tmp_path, given, taken):
    model = save(parse(f"g ({taken}[2] x) => ({taken}[2] y) {{ y = Identity(x) }}"), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", np.array([0, 1], given))
    (result,), (warning,) = run(model, "--inputs", tmp_path / "x.npy")
    assert result["y"].tolist() == [0, 1]
    assert "'x'" in warning and f"from {given}" in warning


@pytest.mark.parametrize(
    ("array", "taken"), [([2**40, 1], "int32"), ([0.5, 1], "int64"), ([2, 1], "bool"), ([-1, 1], "uint64")]
)
def test_a_conversion_that_would_change_numbers_is_refused(tmp_path, array, taken):
    model = save(parse(f"g ({taken}[2] x) => ({taken}[2] y) {{ y = Identity(x) }}"), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", np.array(array))
    assert "astype" in biopsy("run", model, "--inputs", tmp_path / "x.npy", status=2).stderr


def test_float8_as_ml_dtypes_saves_it(tmp_path):
    model = save(parse("g (float8e5m2[2] x) => (float[2] y) { y = Cast<to=1>(x) }"), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", np.array([1.5, -4], ml_dtypes.float8_e5m2))
    assert run(model, "--inputs", tmp_path / "x.npy")[0][0]["y"].tolist() == [1.5, -4]


@pytest.mark.parametrize(
    "command",
    [
        ["run"],
        ["compare"],
        ["bench", "--seconds", "0.01"],
        ["blame"],
        ["repro", "-o", "out"],
        ["extract", "--record", "-o", "part.onnx"],
    ],
)
def test_a_missing_input_is_named(tmp_path, subtract, command):
    np.savez(tmp_path / "some.npz", a=full(1))
    result = biopsy(command[0], subtract, "--inputs", "some.npz", *command[1:], status=None, cwd=tmp_path)
    assert "not in some.npz, and so generated: 'b'" in result.stderr + result.stdout


def test_a_spare_input_is_passed_over_unless_a_needed_one_is_missing(tmp_path, subtract):
    np.savez(tmp_path / "spare.npz", a=full(3), token_type_ids=full(0), b=full(1))
    report = biopsy_json("run", subtract, "--inputs", tmp_path / "spare.npz")
    assert report["samples"][0]["outputs"][0]["mean"] == 2
    assert ["passed over" in warning and "'token_type_ids'" in warning for warning in report["warnings"]] == [True]
    np.savez(tmp_path / "misspelt.npz", a=full(3), token_type_ids=full(0), bb=full(1))
    assert "'bb' is not an input" in biopsy("run", subtract, "--inputs", tmp_path / "misspelt.npz", status=2).stderr


def test_the_report_says_that_an_input_was_generated_but_not_its_name(tmp_path):
    model = save(with_gemm_bug(encoder(1)), tmp_path / "model.onnx")
    np.savez(tmp_path / "some.npz", input_ids=encoder_inputs()["input_ids"])
    report = biopsy_json("repro", model, "--inputs", tmp_path / "some.npz", "-o", tmp_path / "out")
    assert "'attention_mask'" in report["warnings"][0]
    text = (tmp_path / "out" / "REPORT.md").read_text()
    assert "inputs generated" in text and "attention_mask" not in text


def lite_model(path, op, shape, result_shape, dtype="float32", result_dtype="float32"):
    b = tflite_models.Builder()
    b.graph.outputs = [b.op(op, [b.input("x", shape, dtype)], [b.tensor("y", result_shape, result_dtype)])]
    return b.save(path)


@pytest.mark.parametrize(("declared", "given", "warns"), [([], (2, 3), 0), ([1, 8], (4, 8), 1), ([1, 8], (0, 8), 1)])
def test_litert_resizes_an_input(tmp_path, declared, given, warns):
    model = lite_model(tmp_path / "model.tflite", "SIN", declared, declared)
    np.savez(tmp_path / "x.npz", x=normal(*given))
    (result,), warnings = run(model, "--inputs", tmp_path / "x.npz")
    np.testing.assert_allclose(result["y"], np.sin(normal(*given)), atol=1e-6)
    assert len(warnings) == warns
    biopsy("compare", model, "--inputs", tmp_path / "x.npz", "--locate")


def test_litert_gives_an_empty_output(tmp_path):
    model = lite_model(tmp_path / "model.tflite", "WHERE", [4], [1, 1], "bool", "int64")
    np.savez(tmp_path / "x.npz", x=np.zeros(4, bool))
    assert run(model, "--inputs", tmp_path / "x.npz")[0][0]["y"].shape == (0, 1)


def test_litert_with_bfloat16_inside(tmp_path):
    b = tflite_models.Builder()
    narrow = b.op("CAST", [b.input("x", [4])], [b.tensor("t", [4], "bfloat16")])
    b.graph.outputs = [b.op("CAST", [narrow], [b.tensor("y", [4])])]
    model = b.save(tmp_path / "model.tflite")
    assert run(model)[0][0]["y"].shape == (4,)
    assert biopsy_json("repro", model, "-o", tmp_path / "out", status=1)["outcome"] == "does_not_fail"


def test_strings_beside_bfloat16(tmp_path):
    text = "g (string[2] s) => (bfloat16[2] y) { t = Cast<to=1>(s)  y = Cast<to=16>(t) }"
    np.savez(tmp_path / "s.npz", s=np.array(["1.5", "-20"]))
    (result,), _ = run(save(parse(text), tmp_path / "model.onnx"), "--inputs", tmp_path / "s.npz")
    assert result["y"].view(ml_dtypes.bfloat16).tolist() == [1.5, -20]


def test_the_environment_does_not_change_the_references_settings(tmp_path):
    model = with_gemm_bug(encoder(1))
    helper.set_model_props(model, {"ort_config": '{"session_options": {"graph_optimization_level": 99}}'})
    environment = os.environ | {"ORT_LOAD_CONFIG_FROM_MODEL": "1"}
    biopsy("compare", save(model, tmp_path / "model.onnx"), "--dim", "seq=64", status=1, env=environment)


def test_generated_indices_suit_a_quantised_table(tmp_path):
    text = """g (int64[16] i) => (float[40,16,16] y) {
        y = com.microsoft.GatherBlockQuantized<block_size=16, gather_axis=1, quantize_axis=2>(d, i, s) }"""
    model = parse(text, d=np.ones((40, 2, 16), ml_dtypes.int4), s=np.ones((40, 2, 1), np.float32))
    model.opset_import.add(domain="com.microsoft", version=1)
    assert run(save(model, tmp_path / "model.onnx"))[0][0]["y"].shape == (40, 16, 16)


@pytest.mark.parametrize(("formula", "size"), [("past + seq", 12), ("2*(past - 1) + seq//2", 10), ("floor(seq/3)", 2)])
def test_a_dimension_can_be_a_formula(tmp_path, formula, size):
    text = f'g (float[past] a, float[seq] b, float["{formula}"] c) => (float[n] y) {{ y = Concat<axis=0>(a, b, c) }}'
    (result,), _ = run(save(parse(text), tmp_path / "model.onnx"), "--dim", "past=4", "seq=8")
    assert len(result["y"]) == 12 + size


def test_a_given_input_settles_the_names_in_its_formula(tmp_path):
    text = 'g (float[past] a, float[seq] b, float["past + seq"] c) => (float[past] y) { y = Identity(a) }'
    np.savez(tmp_path / "some.npz", b=normal(3), c=normal(8))
    assert len(run(save(parse(text), tmp_path / "model.onnx"), "--inputs", tmp_path / "some.npz")[0][0]["y"]) == 5


@pytest.mark.parametrize("number", [27, 28, 40])
def test_element_types_of_a_later_onnx_survive(tmp_path, number):
    text = f"g (float[4] x) => (float[4] y) {{ t = Cast<to=1>(x)  u = Relu(t)  y = Cast<to={number}>(u) }}"
    model = parse(text, opset=28, ir=14)
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.elem_type = number
    path = save(model, tmp_path / "model.onnx")
    assert ("float6" in biopsy("inspect", path).stdout) == (number < 40)
    biopsy("scramble", path, "-o", tmp_path / "scrambled.onnx")
    biopsy("extract", path, "--nodes", "0-2", "-o", tmp_path / "part.onnx")
    for name in ("scrambled.onnx", "part.onnx"):
        graph = onnx.load(tmp_path / name).graph
        assert [port.type.tensor_type.elem_type for port in (*graph.input, *graph.output)] == [number, number]


def test_weights_of_six_bits_are_replaced(tmp_path):
    text = "g (float[4,4099] x) => (float[4,3] y) { v = Cast<to=1>(w)  y = MatMul(x, v) }"
    model, packed = parse(text, opset=28, ir=14), np.random.default_rng(0).bytes((4099 * 3 * 6 + 7) // 8)
    model.graph.initializer.append(TensorProto(name="w", dims=[4099, 3], data_type=27, raw_data=packed))
    path = save(model, tmp_path / "model.onnx")
    codes = np.unpackbits(np.frombuffer(packed, np.uint8), None, 4099 * 18, "little").reshape(-1, 6)
    numbers = np.packbits(codes, 1, "little").view(ml_dtypes.float6_e2m3fn).astype(float)
    assert biopsy_json("inspect", path, "--tensor", "w")["tensor"]["mean"] == pytest.approx(numbers.mean())
    biopsy("scramble", path, "-o", tmp_path / "out.onnx")
    (weight,) = onnx.load(tmp_path / "out.onnx").graph.initializer
    assert len(weight.raw_data) == len(packed) and packed[:16] not in weight.raw_data


@pytest.mark.parametrize(
    ("opset", "setting", "status"), [(28, 'mode="CRD"', 0), (28, 'note="Falcon"', 2), (21, 'mode="Falcon"', 2)]
)
def test_a_later_standards_keyword_is_not_opaque(tmp_path, opset, setting, status):
    text = f"g (float[1,2,4,4] x) => (float[1,8,2,2] y) {{ y = SpaceToDepth<blocksize=2, {setting}>(x) }}"
    model = save(parse(text, opset=opset), tmp_path / "model.onnx")
    biopsy("scramble", model, "-o", tmp_path / "out.onnx", status=status)
    if status == 0:
        assert b"CRD" in (tmp_path / "out.onnx").read_bytes()
        biopsy("audit", tmp_path / "out.onnx", "--against", model)


def test_a_compiled_context_goes_with_its_node(tmp_path):
    text = """g (float[2] x) => (float[2] y) {
        t = com.microsoft.EPContext<embed_mode=0, ep_cache_context="ctx.bin">(x)  y = Relu(t) }"""
    model, context = save(parse(text), tmp_path / "model.onnx"), b"a compiled program " * 9
    (tmp_path / "ctx.bin").write_bytes(context)
    for folder in (tmp_path, tmp_path / "elsewhere"):
        folder.mkdir(exist_ok=True)
        biopsy("extract", model, "--to", "t", "-o", folder / "part.onnx")
        (node,) = onnx.load(folder / "part.onnx").graph.node
        assert (folder / helper.get_node_attr_value(node, "ep_cache_context").decode()).read_bytes() == context
    assert "ep_cache_context" in biopsy("scramble", model, "-o", tmp_path / "out.onnx", status=2).stderr
    biopsy("scramble", model, "-o", tmp_path / "out.onnx", "--opaque", "drop")
    assert not any(context in path.read_bytes() for path in tmp_path.glob("out.*"))


def test_extract_takes_a_type_that_nothing_can_infer(tmp_path):
    text = "g (float[2] x) => (float[2] y) { a = vendor.Foo(x)  b = Relu(a)  y = Sin(b) }"
    cut = [
        "extract",
        save(parse(text), tmp_path / "model.onnx"),
        "--from",
        "a",
        "--to",
        "b",
        "-o",
        tmp_path / "part.onnx",
    ]
    assert "--type" in biopsy(*cut, status=2).stderr
    assert "NAME=float32[1,3]" in biopsy(*cut, "--type", "a=floats", status=2).stderr
    assert biopsy_json(*cut, "--type", "a=float32[n, 2]")["outputs"] == ["b float32[n,2]"]
    (result,) = ort.InferenceSession(tmp_path / "part.onnx").run(None, {"a": normal(3, 2)})
    np.testing.assert_array_equal(result, np.maximum(normal(3, 2), 0))


@pytest.mark.parametrize("suffix", [".onnxtxt", ".textproto", ".json"])
@pytest.mark.filterwarnings("ignore:The onnxtxt format")
def test_a_text_form_is_named(tmp_path, suffix):
    assert "ONNX in a text form" in biopsy("inspect", save(parse(SUBTRACT), tmp_path / f"m{suffix}"), status=2).stderr


@pytest.mark.parametrize("runner", ["onnxruntime", "onnx-reference"])
def test_a_model_in_a_hugging_face_cache(tmp_path, runner):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "abc" / "onnx"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    model = parse("g (float[1,64] x) => (float[1,64] y) { y = MatMul(x, w) }", w=normal(64, 64))
    onnx.save(model, snapshot / "model.onnx", save_as_external_data=True, location="model.onnx_data")
    for blob, name in enumerate(["model.onnx", "model.onnx_data"]):
        (snapshot / name).rename(blobs / str(blob))
        (snapshot / name).symlink_to(f"../../../blobs/{blob}")
    np.save(tmp_path / "x.npy", normal(1, 64))
    (result,), _ = run(snapshot / "model.onnx", "--runner", runner, "--inputs", tmp_path / "x.npy")
    np.testing.assert_allclose(result["y"], normal(1, 64) @ normal(64, 64), atol=1e-4)


@pytest.mark.parametrize("kind", ["onnx", "tflite"])
def test_zero_weights_compress_and_can_be_drawn_again(tmp_path, kind):
    model, hollow, again = (tmp_path / f"{name}.{kind}" for name in ("model", "hollow", "again"))
    save(encoder(2), model) if kind == "onnx" else tflite_models.quantised_cnn(model)
    biopsy("scramble", model, "-o", hollow, "--weights", "zeros")
    biopsy("scramble", hollow, "-o", again)
    original, empty, filled = (len(zlib.compress(path.read_bytes())) for path in (model, hollow, again))
    weight_bytes = sum(weights["bytes"] for weights in biopsy_json("inspect", model)["weights"])
    assert empty < original - 0.9 * weight_bytes and filled > 0.7 * original
    biopsy("run", hollow)
    (result,), _ = run(again)
    assert all(np.isfinite(array).all() and array.std() > 0 for array in result.values())
    if kind == "onnx":
        assert op_types(hollow) == op_types(model)
        weights = [tensor.raw_data for tensor in onnx.load(again).graph.initializer if len(tensor.raw_data) > 64]
        assert len(set(weights)) == len(weights) and all(any(data) for data in weights)
