"""From a failing model to the folder that is sent away."""

import json
import re
import shlex
import sys

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from models import encoder, encoder_inputs, gemm_bug, splice

from support import corpus, tflite_models
from support.cli import EXECUTABLE, ROOT, biopsy, biopsy_json, run_script
from support.onnx_models import failing_encoder, normal, op_types, parse, save
from support.runtimes import load_values, run

HAS_CULPRIT = shlex.join([sys.executable, str(ROOT / "tests" / "support" / "has_culprit.py")]) + " {model}"


def folder_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*.*"))


def size_without_script(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.*") if path.name != "run.py")


def assert_holds_nothing_of(folder, model):
    shipped = folder_bytes(folder)
    graph = model.graph
    names = {name for node in graph.node for name in (node.name, *node.input, *node.output)} | {graph.name}
    assert [name for name in names if len(name) >= 8 and name.encode() in shipped] == []
    result = onnx.load(folder / "model.onnx").graph
    assert not names & {name for node in result.node for name in (node.name, *node.input, *node.output) if name}
    constants = [node.attribute[0].t for node in graph.node if node.op_type == "Constant"]
    weights = [onnx.numpy_helper.to_array(tensor) for tensor in (*graph.initializer, *constants)]
    assert not any(array.tobytes()[:8] in shipped for array in weights if array.dtype.kind == "f" and array.size > 1)


@pytest.mark.parametrize(
    ("case", "check", "kind", "ops", "most_checks"),
    [
        ("planted_one", "LeakyRelu", "check", ["LeakyRelu"], 30),
        ("planted_chain", "LeakyRelu,Elu,HardSigmoid linked", "check", ["LeakyRelu", "Elu", "HardSigmoid"], 50),
        ("planted_far", "LeakyRelu,Elu", "check", ["LeakyRelu", "Elu"], 80),
        ("planted_branch", "LeakyRelu", "check", ["LeakyRelu"], 60),
        ("ort_gemm_transpose", None, "mismatch", ["Transpose", "Gemm"], 60),
        ("ort_cast_reciprocal", None, "error", ["Cast", "Div", "Mul"], 60),
        ("rare_nan", None, "nonfinite", ["Sqrt"], 60),
    ],
)
def test_a_buried_failure_becomes_a_tiny_anonymous_folder(tmp_path, case, check, kind, ops, most_checks):
    model, out, calls = failing_encoder(case), tmp_path / "out", tmp_path / "calls"
    path = save(model, tmp_path / "model.onnx")
    np.savez(tmp_path / "inputs.npz", **encoder_inputs())
    command = [f"printf . >> {calls}; {HAS_CULPRIT} {check}"] if check else []
    flags = ["--inputs", tmp_path / "inputs.npz", *(["--check", *command] if check else [])]
    checks = biopsy_json("repro", path, "-o", out, *flags)["checks"]

    report = json.loads((out / "report.json").read_text())
    assert op_types(out / "model.onnx") == ops
    assert (report["failure"]["kind"], report["nodes"]["after"]) == (kind, len(ops))
    assert checks <= most_checks
    assert not check or len(calls.read_text()) == checks
    assert run_script(out, *command).returncode == 1
    assert size_without_script(out) < 20_000
    assert str(tmp_path).encode() not in folder_bytes(out)
    assert all(np.isfinite(array).all() for array in load_values(out / "inputs.npz").values())
    assert_holds_nothing_of(out, model)
    biopsy("audit", out, "--against", path)


@pytest.mark.slow
def test_the_bug_is_found_in_a_trained_model(tmp_path):
    model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    site = [node.output[0] for node in model.graph.node if node.op_type == "MatMul" and "output/dense" in node.name][5]
    path = save(splice(model, site, lambda x, y: gemm_bug(x, y, 384)), tmp_path / "model.onnx")
    tokens = np.arange(384, dtype=np.int64)[None] * 11
    np.savez(tmp_path / "in.npz", input_ids=tokens, attention_mask=tokens * 0 + 1, token_type_ids=tokens * 0)
    biopsy("repro", path, "-o", tmp_path / "out", "--inputs", tmp_path / "in.npz")
    assert op_types(tmp_path / "out" / "model.onnx") == ["Transpose", "Gemm"]
    assert run_script(tmp_path / "out").returncode == 1
    assert_holds_nothing_of(tmp_path / "out", model)


@pytest.fixture(scope="module")
def report_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gemm")
    np.savez(folder / "inputs.npz", **encoder_inputs())
    path = save(splice(encoder(1), "/encoder/layer.0/mlp/fc2/Add_output_0", gemm_bug), folder / "model.onnx")
    biopsy("repro", path, "-o", folder / "out", "--inputs", folder / "inputs.npz")
    return folder / "out"


def test_the_script_tells_a_pass_from_the_failure_and_from_anything_else(report_folder):
    assert run_script(report_folder).returncode == 1
    assert run_script(report_folder, "opt=none").returncode == 0
    assert run_script(report_folder, "opt=nonsense").returncode == 2


def test_the_report_is_ready_to_paste(report_folder):
    text = (report_folder / "REPORT.md").read_text()
    for part in (
        "Expected [",
        "= Gemm(",
        "onnxruntime 1.26.0",
        "ai.onnx ",
        "counts as wrong",
        "python run.py",
        "Still visible",
    ):
        assert part in text
    files = {"model.onnx", "inputs.npz", "expected.npz", "run.py", "REPORT.md", "report.json", "test_data_set_0"}
    assert {path.name for path in report_folder.iterdir()} == files


def test_a_vendors_reply_is_translated_back(report_folder):
    name = onnx.load(report_folder / "model.onnx").graph.node[-1].output[0]
    reply = biopsy("unscramble", "--map", f"{report_folder}.private/names.json", input=f"{name} is wrong").stdout
    assert reply == "mixed is wrong"


@pytest.mark.parametrize("fill", [-1e4, np.finfo(np.float32).min])
def test_a_padded_batch_does_not_swamp_the_new_inputs(tmp_path, fill):
    scores, out = normal(4, 64), tmp_path / "out"
    scores[1:, 40:] += fill
    np.savez(tmp_path / "inputs.npz", x=scores)
    path = save(parse("g (float[4,64] x) => (float[4,64] y) { y = Softmax(x) }"), tmp_path / "model.onnx")
    runner = f"{ROOT}/tests/support/faulty_onnx.py:scale=Softmax"
    biopsy("repro", path, "-o", out, "--inputs", tmp_path / "inputs.npz", "--runner", runner)
    assert all(abs(array).max() < 10 for array in load_values(out / "inputs.npz").values())
    assert run_script(out, runner).returncode == 1
    assert "no runner" in run_script(out, "missing.py", "scale=Softmax").stdout
    assert "usage" in run_script(out, "--help").stdout


def test_a_model_that_does_not_fail_is_said_not_to(tmp_path):
    path = save(encoder(1), tmp_path / "model.onnx")
    assert biopsy("repro", path, "-o", tmp_path / "out", status=1).stdout.startswith("The model does not fail")
    assert list(tmp_path.iterdir()) == [path]


def rejecting(op):
    return f"! {EXECUTABLE} inspect {{model}} | grep -qw {op}"


@pytest.mark.parametrize(
    ("make", "op"),
    [
        (lambda path: tflite_models.quantised_cnn(path, culprit_after=13), "LEAKY_RELU"),
        (tflite_models.loop_with_culprit, "ELU"),
        (lambda _: corpus.named("vww_int8.tflite").path, "AVERAGE_POOL_2D"),
        (lambda _: corpus.named("vww_int8.tflite").path, "DEPTHWISE_CONV_2D"),
    ],
    ids=["quantised", "while", "vww-pool", "vww-depthwise"],
)
def test_a_tflite_culprit_is_left_alone_and_runs(tmp_path, make, op):
    out = tmp_path / "out"
    report = biopsy_json("repro", make(tmp_path / "model.tflite"), "-o", out, "--check", rejecting(op))
    assert tflite_models.op_types(out / "model.tflite") == [op]
    assert report["checks"] <= 30
    assert size_without_script(out) < 20_000
    assert run(out / "model.tflite", load_values(out / "inputs.npz"), kernels="xnnpack")


def test_a_real_litert_failure_is_reduced(tmp_path):
    report = biopsy_json("repro", corpus.named("person_detect_int8.tflite").path, "-o", tmp_path / "out")
    assert (report["failure"]["kind"], report["nodes"]["after"]) == ("error", 1)
    assert re.search("quantized_dimension|quantization", report["failure"]["message"])
    assert run_script(tmp_path / "out").returncode == 1
