"""On a device of reduced precision: right for it, too coarse for the model, or a wrong kernel."""

import json
import subprocess

import numpy as np
import pytest

from bugs.healthy import HOSTS
from bugs.workspace import INPUTS, stored
from support import corpus
from support.cli import biopsy, biopsy_json, run_script
from support.devices import (
    BITS,
    IMITATION,
    OPENVINO,
    PLANTED,
    RUNTIMES,
    WEBGPU,
    assert_ships,
    imitation,
    repro,
    write_network,
)
from support.onnx_models import normal, parse, save

OVERFLOW = "g (float[4,8] x) => (float[4,8] y) { a = Abs(x)  [grow] e = Exp(a)  l = Log(e)  y = Neg(l) }"
CANCELLATION = """g (float[4,8] x) => (float[4,8] y) {
    m = MatMul(x, w)  up = Add(m, offset)  big = MatMul(up, swap)  [cancel] down = Sub(big, offset)  y = Tanh(down) }"""
# The imitation, with one more change to the model.
VARIANT = f"""
import runpy, tempfile, onnx
fake = runpy.run_path({str(IMITATION)!r})
FORK_SAFE = True

def runtime_info(asked="", **keys):
    return {{"precision": asked}}

def load(path, coarse="", bits="7", asked="", **keys):
    model = onnx.load(path)
    r = fake["Rewriter"](model, "coarse")
    for node in model.graph.node:
        r.keep(node, (lambda r, x: fake["shortened"](r, x, int(bits))) if node.op_type == coarse else None)
    r.finish()
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        return fake["load"](file.name, **keys)
"""
SUMS_IN_HALVES = """
import numpy as np, onnx.reference, onnx.reference.op_run

class MatMul(onnx.reference.op_run.OpRun):
    def _run(self, a, b):
        terms = a.astype("f2")[..., None] * b.astype("f2")
        return (np.cumsum(terms, axis=-2, dtype="f2")[..., -1, :].astype("f4"),)

def load(path):
    model = onnx.reference.ReferenceEvaluator(path, new_ops=[MatMul])
    return lambda inputs: dict(zip(model.output_names, model.run(None, inputs)))
"""
HALVED_LITERT = """
from ai_edge_litert.interpreter import Interpreter

def load(path):
    model = Interpreter(path)
    model.allocate_tensors()

    def run(inputs):
        for port in model.get_input_details():
            model.set_tensor(port["index"], inputs[port["name"]].astype("f2").astype("f4"))
        model.invoke()
        return {port["name"]: model.get_tensor(port["index"]) for port in model.get_output_details()}

    return run
"""


@pytest.fixture
def network(tmp_path):
    return write_network(tmp_path)


def write(folder, text, x, **weights):
    np.savez(folder / "inputs.npz", x=x)
    return save(parse(text, opset=17, ir=9, **weights), folder / "model.onnx"), "--inputs", folder / "inputs.npz"


def write_cancellation(folder):
    swap = np.eye(8, dtype="f4")[::-1].copy()
    return write(folder, CANCELLATION, normal(4, 8), w=normal(8, 8) / 4, swap=swap, offset=np.full(8, 900, "f4"))


def own_runner(folder, source, keys=""):
    (folder / "runner.py").write_text(source)
    return f"{folder / 'runner.py'}:{keys}".rstrip(":")


@pytest.mark.parametrize("rounding", BITS)
def test_a_healthy_device_is_right_for_its_precision(network, tmp_path, rounding):
    report = repro(network, imitation(rounding=rounding), tmp_path / "out")
    assert report["outcome"] == "does_not_fail"
    found = report["precision"]
    assert (found["bits"], found["has_float16_range"]) == (BITS[rounding], rounding == "f16")
    operators = "MatMul, Conv and Add" if rounding == "f16" else "MatMul and Conv"
    assert report["details"][0].startswith(f"{operators} keep {BITS[rounding]} bits")
    assert biopsy_json("compare", *network, "--runner", imitation(rounding=rounding), "--locate")["verdict"] == "agree"


@pytest.mark.parametrize(
    ("rounding", "operator"),
    [
        pytest.param(rounding, operator, marks=[] if rounding == list(BITS)[i % 3] else [pytest.mark.slow])
        for i, operator in enumerate(PLANTED)
        for rounding in BITS
    ],
)
def test_an_error_of_five_percent_is_the_one_that_ships(network, tmp_path, rounding, operator):
    out = tmp_path / "out"
    report = repro(network, imitation(rounding=rounding, wrong=operator), out)
    assert_ships(report, out, operator)
    assert report["precision"]["bits"] == BITS[rounding]
    assert run_script(out, imitation(rounding=rounding, wrong=operator)).returncode == 1
    assert run_script(out, imitation(rounding=rounding, wrong="Nothing")).returncode == 0


def test_every_command_finds_the_wrong_kernel_behind_the_rounding(network, tmp_path):
    flags = ["--runner", imitation(rounding="bf16", wrong="Softmax")]
    located = biopsy_json("compare", *network, *flags, "--locate", status=1)
    assert (located["verdict"], located["first"]["op"]) == ("wrong_node", "Softmax")
    assert biopsy_json("blame", *network, *flags)["fails"]
    biopsy("repro", *network, *flags, "-o", tmp_path / "out", "--jobs", 2)
    assert biopsy_json("blame", tmp_path / "out")["fails"]


@pytest.mark.parametrize(
    ("keys", "operator"),
    [
        ("rounding=tf32,coarse=Sigmoid", "Sigmoid"),
        ("rounding=tf32,coarse=Add", "Add"),
        ("rounding=tf32,coarse=MatMul,bits=5", "MatMul"),
        ("rounding=tf32,coarse=Conv,asked=tf32", "Conv"),
    ],
)
def test_a_kernel_that_is_coarser_than_its_device_is_a_bug(network, tmp_path, keys, operator):
    report = repro(network, own_runner(tmp_path, VARIANT, keys), tmp_path / "out")
    assert_ships(report, tmp_path / "out", operator)
    assert report["precision"]["bits"] == 10


def test_rounding_is_a_bug_where_float32_was_asked_for(network, tmp_path):
    report = repro(network, own_runner(tmp_path, VARIANT, "rounding=tf32,asked=f32"), tmp_path / "out")
    assert (report["outcome"], report["precision"]["bits"]) == ("written", 23)
    refusal = biopsy("compare", *network, "--runner", own_runner(tmp_path, VARIANT, "asked=half"), status=2)
    assert "f32, tf32, f16 or bf16" in refusal.stderr


def test_the_references_precision_counts_too(network):
    result = biopsy_json("compare", *network, "--reference", imitation(rounding="bf16"))
    assert result["precision"]["statement"].startswith("The reference: MatMul and Conv keep 7 bits")


def test_sums_in_float16_are_no_bug(tmp_path):
    text = "g (float[8,2048] x) => (float[8,8] y) { y = MatMul(x, w) }"
    arguments = write(tmp_path, text, normal(8, 2048), w=normal(2048, 8, seed=1))
    report = repro(arguments, own_runner(tmp_path, SUMS_IN_HALVES), tmp_path / "out")
    assert report["outcome"] == "does_not_fail"
    assert "Long sums" in report["precision"]["statement"]


def test_tflite_has_probes_too(tmp_path):
    result = biopsy_json("compare", tflite_model(tmp_path), "--runner", own_runner(tmp_path, HALVED_LITERT))
    assert result["precision"]["statement"].startswith("FULLY_CONNECTED, CONV_2D and ADD keep 10 bits")


def tflite_model(folder):
    return stored(HOSTS["gated_mlp"], folder / "host")


def test_a_model_that_overflows_cannot_bear_float16(tmp_path):
    arguments = [*write(tmp_path, OVERFLOW, 14 + normal(4, 8)), "--runner", imitation(rounding="f16")]
    reports = [
        biopsy_json("repro", *arguments, "-o", tmp_path / "out", status=1),
        biopsy_json("blame", *arguments, status=1),
        biopsy_json("compare", *arguments, "--locate", status=1),
    ]
    for report in reports:
        assert report.get("outcome", report.get("verdict")) == "drift"
        assert [(node["op"], node["reason"]) for node in report["fragility"]["nodes"]] == [("Exp", "overflows")]
    assert "Exp 'grow' overflows the range of the device." in reports[0]["details"]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("rounding", BITS)
def test_a_model_that_amplifies_rounding_does_not_pass(tmp_path, rounding):
    arguments = write_cancellation(tmp_path)
    report = repro(arguments, imitation(rounding=rounding), tmp_path / "out")
    assert report["outcome"] == "drift"
    assert [(node["op"], node["reason"]) for node in report["fragility"]["nodes"]] == [("Sub", "amplifies")]
    assert "far off" in biopsy("compare", *arguments, "--runner", imitation(rounding=rounding), status=1).stdout


def test_a_real_fusion_bug_is_found_through_the_rounding(tmp_path):
    text = "g (float[8,8] x) => (float[8,8] y) { h = MatMul(x, w)  t = Transpose<perm=[0,1]>(h)  y = Gemm(t, w) }"
    report = repro(
        write(tmp_path, text, normal(8, 8), w=normal(8, 8, seed=1)),
        imitation(rounding="bf16", opt="basic"),
        tmp_path / "out",
    )
    assert "Transpose + Gemm" in report["title"]


def has_bfloat16():
    ask = "import sys; sys.modules['openvino.tools.ovc'] = None; import openvino as ov; "
    ask += "print(ov.Core().get_property('CPU', 'OPTIMIZATION_CAPABILITIES'))"
    return "BF16" in subprocess.run([RUNTIMES, "-c", ask], capture_output=True, text=True, check=True).stdout


def test_openvino_is_right_in_the_precision_that_it_picks(network, tmp_path):
    report = repro(network, OPENVINO, tmp_path / "out")
    assert report["outcome"] == "does_not_fail"
    assert (report["precision"]["bits"] == 7) == has_bfloat16()


def test_a_cure_is_named_only_if_it_works(tmp_path):
    """OpenVINO keeps single nodes out of float16, but not out of bfloat16."""
    report = repro(write_cancellation(tmp_path), OPENVINO, tmp_path / "out")
    assert report["outcome"] == ("drift" if has_bfloat16() else "does_not_fail")
    assert not report["fragility"] or report["fragility"]["keys"] == "precision=f32"


def test_just_the_fragile_nodes_are_kept_in_float32(tmp_path):
    source = VARIANT + "def variations(**keys): return {'keeping': 'keep({})'}"
    report = repro(
        write(tmp_path, OVERFLOW, 14 + normal(4, 8)), own_runner(tmp_path, source, "rounding=f16"), tmp_path / "out"
    )
    assert (report["fragility"]["keys"], report["fragility"]["workaround"]) == (
        "float32=a+e+l",
        'keep(["a", "e", "l"])',
    )


def test_a_fill_that_bfloat16_rounds_to_infinity_is_no_bug(tmp_path):
    source = (
        VARIANT
        + """
import ml_dtypes
exact = load
def load(path, **keys):
    model = exact(path, **keys)
    return lambda inputs: model({name: x.astype(ml_dtypes.bfloat16).astype("f4") for name, x in inputs.items()})
"""
    )
    scores = normal(4, 8)
    scores[0] = np.finfo("f4").min
    arguments = write(tmp_path, "g (float[4,8] x) => (float[4,8] y) { y = Softmax(x) }", scores)
    report = repro(arguments, own_runner(tmp_path, source), tmp_path / "out")
    assert [node["reason"] for node in report["fragility"]["nodes"]] == ["overflows"]


def test_webgpu_may_add_up_float16_in_float16(tmp_path):
    text = "g (float16[1,64,23,23] x) => (float16[1,16,21,21] y) { y = Conv(x, k) }"
    arguments = write(tmp_path, text, normal(1, 64, 23, 23).astype("f2"), k=(normal(16, 64, 3, 3) / 8).astype("f2"))
    report = repro(arguments, WEBGPU, tmp_path / "out")
    assert (report["outcome"], report["precision"]["rounds_sums"]) == ("does_not_fail", True)


def test_webgpu_runs_the_model_and_is_right(network, tmp_path):
    report = repro(network, WEBGPU, tmp_path / "out")
    assert report["outcome"] == "does_not_fail"
    assert "taken no node" not in report["statement"]
    moved = biopsy_json("run", *network, "--runner", f"{WEBGPU},cpu_ops=Softmax+Sigmoid")["placement"]
    assert moved["CPU"] == 2
    assert moved["WebGpu"] > 0


DEVICES = {rounding: imitation(rounding=rounding) for rounding in BITS} | {"openvino": OPENVINO, "webgpu": WEBGPU}


@pytest.mark.slow
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("host", [name for name in HOSTS if name != "gated_mlp"])
def test_no_healthy_host_gets_a_folder(tmp_path, device, host):
    arguments = [stored(HOSTS[host], tmp_path / "host"), "--inputs", tmp_path / "host" / INPUTS]
    assert repro(arguments, DEVICES[device], tmp_path / "out")["outcome"] in ("does_not_fail", "drift")


# Real bugs. NumPy in float64 sides with the reference on the first two and with OpenVINO on the last. BeamSearch gives
# other tokens on each run, although its decoder agrees with the CPU's.
WRONG = {
    ("webgpu", "silero_vad_torchscript.onnx"): "Conv",
    ("webgpu", "silero_vad_dynamo.onnx"): "Conv",
    ("webgpu", "gpt2_beamsearch.onnx"): "BeamSearch",
    ("openvino", "einsum_int16x8.tflite"): "BATCH_MATMUL",
}


@pytest.mark.slow
@pytest.mark.parametrize("device", DEVICES)
@corpus.each_model("onnx", "tflite")
def test_no_model_of_the_corpus_gets_a_folder_for_rounding(tmp_path, device, model):
    if model.path.suffix == ".tflite" and device != "openvino":
        pytest.skip("this device runs only ONNX")
    arguments = [model.path, *model.input_flags(), "--runner", DEVICES[device], "-o", tmp_path / "out"]
    result = biopsy("repro", *arguments, "--json", status=None)
    if result.returncode == 2:
        assert "a limit of biopsy" in result.stderr
        return
    report = json.loads(result.stdout)
    if report["outcome"] in ("written", "cannot_be_shared") and report["failure"]["kind"] == "mismatch":
        assert WRONG[device, model.path.name] in report["title"]
