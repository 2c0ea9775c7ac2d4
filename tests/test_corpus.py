"""Real models: written back, exploded and scrambled."""

import collections
import json
import zipfile

import numpy as np
import onnx
import onnxruntime as ort
import pytest

from support import corpus, tflite_models
from support.cli import biopsy, biopsy_json
from support.onnx_models import all_nodes
from support.runtimes import all_values, assert_identical, inputs_if_it_runs, leaves, load, load_values, run

each_model = corpus.each_model("onnx", "tflite")

# Every other model has to run, so that a fault of ours cannot pass for one of the runtime's.
DOES_NOT_RUN = {
    "sklearn_tfidf.onnx": "needs the en_US locale",
    "custom_op_quant_annotation.onnx": "custom operators",
    "custom_op_vocab_attribute.onnx": "custom operators",
    "person_detect_int8.tflite": "axis 3 on a rank-1 bias",
    "person_detect_vela.tflite": "compiled for an NPU",
    "audio_frontend_custom.tflite": "custom operators",
    "gen_offset_large_custom_options.tflite": "custom operators",
    "flex_string_hash.tflite": "a Flex operator",
}
# Its custom operator has a kernel in XNNPACK only.
NEEDS_XNNPACK = {"selfie_custom_raw_options.tflite"}
# It declares wrong shapes, and runs only if they are removed or optimised away.
WRONG_SHAPES = {"stft_loop_sequence.onnx"}


def keys_for(model):
    if model.path.name in WRONG_SHAPES:
        return {"opt": "all"}
    return {"kernels": "xnnpack"} if model.path.name in NEEDS_XNNPACK else {}


def runner_flags(model):
    return ["--runner", "litert"] if model.path.name in NEEDS_XNNPACK else []


def skip_unless_it_runs(model):
    if model.path.name in DOES_NOT_RUN:
        pytest.skip(f"the runtime cannot run it: {DOES_NOT_RUN[model.path.name]}")


def inputs_for(model, folder, *flags):
    if model.path.name in DOES_NOT_RUN:
        return None
    path = inputs_if_it_runs(model, folder, *runner_flags(model), *flags)
    assert path is not None
    return path


def passes_checker(path):
    try:
        onnx.checker.check_model(path)
    except onnx.checker.ValidationError:
        return False
    return True


@each_model
def test_writing_it_unedited_loses_nothing(model, tmp_path):
    copy = tmp_path / model.path.name
    biopsy("extract", model.path, "-o", copy)
    content = onnx.load if copy.suffix == ".onnx" else tflite_models.content
    assert bool(content(copy) == content(model.path))
    if zipfile.is_zipfile(model.path):
        before, after = zipfile.ZipFile(model.path), zipfile.ZipFile(copy)
        assert {n: after.read(n) for n in after.namelist()} == {n: before.read(n) for n in before.namelist()}
    if inputs := inputs_for(model, tmp_path):
        outputs = [list(run(path, load_values(inputs), **keys_for(model)).values()) for path in (copy, model.path)]
        assert_identical(*outputs)


@each_model
def test_it_inspects_and_explodes_without_a_runtime(model, tmp_path):
    no_python = {"env": {"BIOPSY_PYTHON": "/nonexistent"}}
    report = biopsy_json("inspect", model.path, "--nodes", "--draw", tmp_path / "graph.dot", **no_python)
    manifest = biopsy_json("explode", model.path, "-o", tmp_path / "pieces", **no_python)
    assert len(manifest["pieces"]) + len(manifest["skipped"]) == report["node_count"] == len(report["nodes"])
    assert all(entry["reason"] for entry in manifest["skipped"])


def assert_reproduced(actual, recorded, piece):
    """Bit for bit, but for float16: onnxruntime passes float32 between nodes, and a piece is fed the rounded value."""
    if isinstance(recorded, np.ndarray) and recorded.dtype == np.float16:
        np.testing.assert_allclose(actual, recorded, atol=1e-2 * float(abs(recorded).max()), err_msg=str(piece))
    else:
        assert_identical(actual, recorded, piece)


@each_model
def test_each_piece_gives_the_values_of_the_whole_model(model, tmp_path, record_property):
    skip_unless_it_runs(model)
    inputs = inputs_for(model, tmp_path)
    folder = tmp_path / "pieces"
    manifest = biopsy_json("explode", model.path, "-o", folder, "--record", "--inputs", inputs, *runner_flags(model))
    skipped = {entry["op"] for entry in manifest["skipped"] if entry["region"] == 0}
    assert skipped <= {"VAR_HANDLE", "HASHTABLE", "CALL_ONCE"}
    keys = keys_for(model) if runner_flags(model) else {}
    whole = {} if keys else all_values(model.path, load_values(inputs), model.path.name in WRONG_SHAPES)
    valid = model.path.suffix == ".onnx" and passes_checker(model.path)
    compared = collections.Counter()
    for piece in manifest["pieces"]:
        in_main = piece["region"] == 0
        assert "outputs" in piece or not in_main
        # XNNPACK takes a DEQUANTIZE of a constant for part of its reader, and can neither run nor show it alone.
        if "outputs" not in piece or (keys and piece["op"] == "DEQUANTIZE"):
            continue
        outputs = run(folder / piece["file"], load_values(folder / piece["inputs"]), **keys)
        for name, recorded in load_values(folder / piece["outputs"]).items():
            assert_reproduced(outputs[name], recorded, piece)
            if in_main and name in whole:
                assert_identical(recorded, whole[name], piece)
        assert not valid or passes_checker(folder / piece["file"]), piece
        compared["main" if in_main else "inner"] += 1
    record_property("pieces", dict(compared))


def scrambled_inputs(inputs, scrambled):
    return load_values(f"{scrambled}.{inputs.name}")


@each_model
def test_scrambling_only_the_names_changes_no_bit(model, tmp_path):
    skip_unless_it_runs(model)
    inputs = inputs_for(model, tmp_path)
    scrambled = tmp_path / f"scrambled{model.path.suffix}"
    biopsy("scramble", model.path, "-o", scrambled, "--weights", "keep", "--opaque", "keep", "--data", inputs)
    before = run(model.path, load_values(inputs), **keys_for(model))
    after = run(scrambled, scrambled_inputs(inputs, scrambled), **keys_for(model))
    assert_identical(list(after.values()), list(before.values()))


# Their shapes follow from what the weights decide.
SHAPES_DEPEND_ON_DATA = {"gpt2_beamsearch.onnx"}
REAL_NETWORKS = (
    "silero basic_pitch ppocr yunet mnist squeezenet bidi_lstm qdq_multi resnet8 vww kws micro_speech lstm_ svdf face_ "
    "selfie conformer wakeword mobilenet text_classifier traffic_detector"
)


def other_inputs(inputs):
    """Another kind of input, and not more noise: a network that averages over an image sees all noise alike."""

    def other(array):
        return np.sort(array, axis=None).reshape(array.shape) // 2 if array.dtype.kind in "iu" else np.abs(array) * 2

    return {name: other(array) if array.ndim > 0 and array.dtype != bool else array for name, array in inputs.items()}


def stream(path, inputs, keys):
    """The first output over several runs, since a streaming model's state starts empty."""
    model = load(path, **keys)
    return [leaves(list(model(inputs).values()))[0] for _ in range(12)]


@each_model
def test_a_scrambled_model_is_clean_and_alive(model, tmp_path):
    inputs = inputs_for(model, tmp_path)
    scrambled = tmp_path / f"scrambled{model.path.suffix}"
    biopsy("scramble", model.path, "-o", scrambled, "--opaque", "keep", *(["--data", inputs] if inputs else []))
    biopsy("audit", scrambled, "--against", model.path, "--map", f"{scrambled}.private.json")
    skip_unless_it_runs(model)  # Only now, since the audit has to pass for every model.
    before = leaves(list(run(model.path, load_values(inputs), **keys_for(model)).values()))
    after = leaves(list(run(scrambled, scrambled_inputs(inputs, scrambled), **keys_for(model)).values()))
    for old, new in zip(before, after, strict=True):
        assert new.dtype == old.dtype
        assert new.shape == old.shape or model.path.name in SHAPES_DEPEND_ON_DATA
        assert new.dtype.kind != "f" or np.isfinite(new).all()
    if model.path.name.startswith(tuple(REAL_NETWORKS.split())):
        noise = scrambled_inputs(inputs, scrambled)
        assert not np.array_equal(
            *(stream(scrambled, given, keys_for(model)) for given in (noise, other_inputs(noise)))
        )


def optimised_operators(path, folder):
    options = ort.SessionOptions()
    options.optimized_model_filepath = str(folder / "optimised.onnx")
    ort.InferenceSession(path, options)
    graph = onnx.load(options.optimized_model_filepath, load_external_data=False).graph
    return collections.Counter(node.op_type for node in all_nodes(graph))


@corpus.each_model("onnx")
def test_scrambling_keeps_the_kernels_that_onnxruntime_chooses(model, tmp_path):
    skip_unless_it_runs(model)
    biopsy("scramble", model.path, "-o", tmp_path / "scrambled.onnx", "--opaque", "keep")
    assert optimised_operators(tmp_path / "scrambled.onnx", tmp_path) == optimised_operators(model.path, tmp_path)


def test_no_canary_survives_in_tflite(tmp_path):
    model = corpus.named("gen_canary_strings.tflite")
    biopsy("scramble", model.path, "-o", tmp_path / "out.tflite")
    assert b"CANARY" in model.path.read_bytes()
    assert b"CANARY" not in (tmp_path / "out.tflite").read_bytes()
    biopsy("run", tmp_path / "out.tflite")


def test_unique_pieces_are_counted_across_models(tmp_path):
    paths = [corpus.named(name).path for name in ("vww_int8.tflite", "person_detect_int8.tflite")]
    biopsy("explode", *paths, "-o", tmp_path, "--unique")
    pieces = json.loads((tmp_path / "manifest.json").read_text())["pieces"]
    assert sum(piece["count"] for piece in pieces) == sum(len(tflite_models.op_types(path)) for path in paths)
    assert len(pieces) == len(list(tmp_path.glob("*/*.tflite"))) < sum(piece["count"] for piece in pieces)
