"""The Python package, in a process that has already imported onnx, onnxruntime and LiteRT."""

import shlex
import subprocess
import tempfile

import biopsy
import numpy as np
import onnxruntime as ort
import pytest
from models import encoder, encoder_inputs, with_gemm_bug

from support import glow_models
from support.cli import EXECUTABLE, run_script
from support.onnx_models import op_types, parse, save
from support.runtimes import load_values


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setenv("BIOPSY", EXECUTABLE)
    return save(with_gemm_bug(encoder(1)), tmp_path / "my mödel.onnx")


def test_repro_takes_arrays(model, tmp_path):
    result = biopsy.repro(model, tmp_path / "out", inputs=encoder_inputs())
    assert (result.failure.kind, result.nodes.after, result.output) == ("mismatch", 2, tmp_path / "out")
    assert biopsy.audit(result.output, against=model).hits == []


def test_compare_and_bench(model):
    assert biopsy.compare(model, inputs=encoder_inputs()).outputs[0]["name"] == "last_hidden_state"
    assert biopsy.bench(model, inputs=encoder_inputs(), seconds=0.05).model


def test_a_function_can_be_the_check(model, tmp_path):
    result = biopsy.reduce(model, tmp_path / "out", dim={"seq": 64}, check=lambda path, _: "Erf" in op_types(path))
    assert op_types(result.output / "model.onnx") == ["Erf"]


def test_a_process_that_the_check_returns_is_judged_as_the_vendor_will_see_it(model, tmp_path):
    compiler = f"if {EXECUTABLE} inspect {{model}} | grep -qw Erf; then echo no kernel for it >&2; exit 3; fi"

    def check(path, _):
        return subprocess.run(compiler.format(model=shlex.quote(str(path))), shell=True, capture_output=True)

    result = biopsy.repro(model, tmp_path / "out", dim={"seq": 64}, check=check, fail_regex="no kernel")
    assert result.failure.message == "no kernel for it"
    assert run_script(result.output, compiler).returncode == 1


@pytest.mark.usefixtures("model")
def test_a_list_is_a_sequence_and_an_array_is_not(tmp_path):
    path = save(parse("g (seq(double) s) => (int64 n) { n = SequenceLength(s) }"), tmp_path / "length.onnx")
    biopsy.run(path, inputs={"s": [1.0, 2.0]}, output=tmp_path / "n.npz")
    assert load_values(tmp_path / "n.npz")["n"] == 2
    with pytest.raises(biopsy.BiopsyError, match="takes a sequence"):
        biopsy.run(path, inputs={"s": np.zeros(2)})


def test_a_search_that_the_check_broke_off_resumes_to_the_same_end(model, tmp_path):
    calls = []

    def check(path, _):
        calls.append(path)
        if len(calls) == 7:
            raise ConnectionError
        return "Erf" in op_types(path)

    with pytest.raises(ConnectionError):
        biopsy.reduce(model, tmp_path / "out", dim={"seq": 64}, check=check, jobs=1)
    result = biopsy.reduce(model, tmp_path / "out", dim={"seq": 64}, check=check, jobs=1, resume=True)
    assert len(calls) == result.checks + 1  # Only the one that broke off was made again.
    assert op_types(tmp_path / "out" / "model.onnx") == ["Erf"]


def test_an_exception_in_the_check_reaches_the_caller(model, tmp_path):
    with pytest.raises(ZeroDivisionError):
        biopsy.reduce(model, tmp_path / "out", check=lambda *_: 1 / 0)


def test_bad_input_raises_with_the_message(model):
    with pytest.raises(biopsy.BiopsyError, match="no value named 'nothing'"):
        biopsy.inspect(model, tensor="nothing")


def test_the_other_commands_return_dataclasses(model, tmp_path):
    gemm = next(node for node in biopsy.inspect(model, nodes=True).nodes if node.op == "Gemm")
    part = biopsy.extract(model, tmp_path / "part.onnx", from_=[gemm.inputs[0].name], to=[gemm.outputs[0].name])
    assert (
        biopsy.run(part.files[0], inputs={"same": np.zeros((64, 64), "f")}, output=tmp_path / "y.npz").failure is None
    )
    assert not load_values(tmp_path / "y.npz")["mixed"].any()
    assert [piece.op for piece in biopsy.explode(model, tmp_path / "pieces", op=["Gemm", "Sin"]).pieces] == [
        "Gemm",
        "Sin",
    ]
    scrambled = biopsy.scramble(part.files[0], tmp_path / "anonymous.onnx", seed=3)
    name = biopsy.inspect(scrambled.model).inputs[0].name
    assert biopsy.unscramble(map=scrambled.map, text=f"{name}?").text == "same?"


@pytest.mark.usefixtures("model")
def test_shaders_and_glow_archives(tmp_path):
    (tmp_path / "a.glsl").write_text("$gain$ * $w[0]$")
    shader = biopsy.rename_shader(tmp_path / "a.glsl", parameters=["gain"], objects=["w"], to={"gain": "k"})
    assert (shader.source, shader.parameters) == ("$k$ * $w[0]$", ["k"])
    assert biopsy.merge_shaders(tmp_path / "a.glsl", tmp_path / "a.glsl").source.count("$gain$") == 2
    result = biopsy.glow_scramble(glow_models.chain(tmp_path), tmp_path / "my-out.zip", seq_len=0, force=True)
    assert result.files == [tmp_path / "my-out.zip"]
    assert b"secret_" not in result.files[0].read_bytes()


SUBTRACT = "g (float[2] a, float[2] b) => (float[2] y) { y = Sub(a, b) }"


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("form", [lambda proto: proto, lambda proto: proto.SerializeToString()])
def test_a_model_in_memory_gives_arrays(form):
    result = biopsy.run(form(parse(SUBTRACT)), inputs={"a": np.full(2, 10.0), "b": np.ones(2, np.float32)})
    assert (result.arrays["y"].tolist(), result.files) == ([9, 9], [])
    assert "float64" in result.warnings[0]


@pytest.mark.usefixtures("model")
def test_a_list_of_dicts_is_several_samples():
    samples = [{"a": np.full(2, number, np.float32), "b": np.ones(2, np.float32)} for number in range(12)]
    assert [outputs["y"][0] for outputs in biopsy.run(parse(SUBTRACT), inputs=samples).arrays] == list(range(-1, 11))
    with pytest.raises(biopsy.BiopsyError, match="list of such dicts"):
        biopsy.run(parse(SUBTRACT), inputs=[np.ones(2), np.ones(2)])


def run_with_wrong_erf(path, inputs):
    session = ort.InferenceSession(path)
    names, factor = [output.name for output in session.get_outputs()], 2 if "Erf" in op_types(path) else 1
    return {name: array * factor for name, array in zip(names, session.run(names, inputs), strict=True)}


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("runner", [run_with_wrong_erf, lambda path: lambda inputs: run_with_wrong_erf(path, inputs)])
def test_a_function_can_be_the_runner(tmp_path, runner):
    model = parse("g (float[8] x) => (float[8] y) { a = Sin(x)  b = Erf(a)  y = Cos(b) }")
    result = biopsy.repro(model, tmp_path / "out", runner=runner)
    assert (result.failure.kind, op_types(result.output / "model.onnx")) == ("mismatch", ["Erf"])


@pytest.mark.usefixtures("model")
def test_an_exception_in_a_runner_function_is_the_models_failure():
    def load(path):
        raise NotImplementedError("no kernel")

    failure = biopsy.run(parse(SUBTRACT), runner=load).failure
    assert (failure.phase, failure.message) == ("load", "NotImplementedError: no kernel")


@pytest.mark.usefixtures("model")
def test_a_notebook_gets_tables_in_which_names_stay_text():
    hostile = parse('g (float[2] "<script>") => (float[2] y) { y = Relu("<script>") }')
    for result in (biopsy.inspect(hostile, nodes=True), biopsy.run(hostile), biopsy.compare(hostile, locate=True)):
        assert "<table>" in result._repr_html_() and "<script>" not in result._repr_html_()
    assert "&lt;script&gt;" in biopsy.inspect(hostile)._repr_html_()


@pytest.mark.parametrize("command", [biopsy.run, biopsy.compare, lambda session: biopsy.explode(session, "pieces")])
def test_a_session_is_refused_with_what_to_give_instead(model, command):
    with pytest.raises(biopsy.BiopsyError, match=r"InferenceSession.*Give the path"):
        command(ort.InferenceSession(model))
    with pytest.raises(biopsy.BiopsyError, match=r"a model is a path.*this is a float"):
        command(1.5)


def test_what_a_tokenizer_gives_is_taken_as_it_is(model):
    arrays = encoder_inputs()
    lists = {name: array.tolist() for name, array in arrays.items()}
    result = biopsy.run(model, inputs=lists | {"token_type_ids": lists["attention_mask"]})
    expected = biopsy.run(model, inputs=arrays).arrays
    assert all(np.array_equal(result.arrays[name], array) for name, array in expected.items())
    assert ["'token_type_ids'" in warning for warning in result.warnings] == [True]


GOOD = {"a": [1.0, 2.0], "b": [3.0, 4.0]}


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"a": [1.0, 2.0], "bb": [3.0, 4.0]}, "^inputs: 'bb' is not an input"),
        ({"c": [1.0, 2.0]}, "^inputs: 'c' is not an input"),
        ({"a": [[1.0], [2.0, 3.0]], "b": [3.0, 4.0]}, "^inputs: it holds sequence"),
        ([GOOD, GOOD | {"a": [1.0]}], r"^inputs\[1\]: it holds float64\[1\]"),
        ([{"c": [1.0]}, {"c": [2.0]}], r"inputs\[0\], inputs\[1\] were not read: it holds 'c'"),
    ],
)
def test_a_refusal_names_the_argument_and_no_temporary_file(inputs, message):
    with pytest.raises(biopsy.BiopsyError, match=message) as refusal:
        biopsy.run(parse(SUBTRACT), inputs=inputs)
    assert tempfile.gettempdir() not in str(refusal.value) and ".npz" not in str(refusal.value)


@pytest.mark.usefixtures("model")
def test_a_model_in_memory_and_a_warning_name_no_temporary_file_either():
    with pytest.raises(biopsy.BiopsyError, match=r"^model: "):
        biopsy.inspect(b"no model")
    (warning,) = biopsy.run(parse(SUBTRACT), inputs={"a": np.ones(2, np.float32)}).warnings
    assert "not in inputs, and so generated" in warning


@pytest.mark.usefixtures("model")
def test_a_reference_that_ignores_the_path_serves_for_the_whole_model_alone():
    model = parse("g (float[8] x) => (float[8] y) { a = Sin(x)  b = Exp(a)  y = Neg(b) }")
    # It differs in the last step, but cannot tell that: whatever part it is given, it computes the whole.
    result = biopsy.compare(model, reference=lambda path, x: {"y": -2 * np.exp(np.sin(x["x"]))}, locate=True)
    assert (result.verdict, result.first, result.group) == ("differ", None, [])
    assert not any(node.flagged for node in result.nodes)
