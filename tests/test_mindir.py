"""MindIR, judged by the real MindSpore on models that it has just exported."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, text_format

from support import corpus
from support.cli import ROOT, biopsy, biopsy_json
from support.mindir_models import (
    PYTHON,
    RUNNER,
    arrays,
    exported,
    exports,
    load,
    model_class,
    op_types,
    run,
    save,
    schema,
)

FRESH = ["cnn", "transformer", "shapes", "branch", "loop", "counter", "tally", "split"]
PLAIN_FILES = [model.path for model in corpus.models("mindir") if "encrypted" not in model.path.name]
each_plain_file = pytest.mark.parametrize("path", PLAIN_FILES, ids=lambda path: path.name)


def inputs_of(name):
    return arrays(exports() / f"{name}.inputs.npz")


def outputs_of(name):
    return arrays(exports() / f"{name}.outputs.npz")


def assert_same(got, wanted):
    assert [(a.dtype, a.shape, a.tobytes()) for a in got] == [(a.dtype, a.shape, a.tobytes()) for a in wanted]


def test_the_schema_is_that_of_the_package(tmp_path):
    def facts(scope, prefix=""):
        found = {(prefix + enum.name, v.name, v.number) for enum in scope.enum_type for v in enum.value}
        for message in scope.nested_type if prefix else scope.message_type:
            name = f"{prefix}{message.name}."
            found |= {(name + f.name, f.number, f.label, f.type, f.type_name, f.options.packed) for f in message.field}
            found |= facts(message, name)
        return found

    subprocess.run(["protoc", "-I", ROOT / "schemas", "-o", tmp_path / "ours", "mindir.proto"], check=True)
    ours = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "ours").read_bytes()).file[0]
    assert facts(ours) == {fact for fact in facts(schema()) if fact[0] != "Version"}  # No field has that type.


@pytest.mark.parametrize("name", FRESH)
def test_new_names_change_no_bit(name, tmp_path):
    out = tmp_path / "out.mindir"
    biopsy("scramble", exported(name), "-o", out, "--weights", "keep")
    assert b"secret" not in out.read_bytes().lower()
    assert_same(run(out, inputs_of(name)), outputs_of(name))


@pytest.mark.parametrize("name", FRESH)
def test_random_weights_run_finite_and_pass_the_audit(name, tmp_path):
    out = tmp_path / "out.mindir"
    biopsy("scramble", exported(name), "-o", out)
    biopsy("audit", out, "--against", exported(name))
    got, original = run(out, inputs_of(name)), outputs_of(name)
    assert [array.shape for array in got] == [array.shape for array in original]
    assert all(np.isfinite(array).all() for array in got)
    assert np.array_equal(got[0], original[0]) == (not load(exported(name)).graph.parameter)


@pytest.mark.parametrize("name", ["cnn", "transformer", "shapes", "branch", "loop", "counter"])
def test_pieces_reproduce_the_values_of_the_whole(name, tmp_path):
    inputs = exports() / f"{name}.inputs.npz"
    biopsy("explode", exported(name), tmp_path / "out", "--record", "--runner", RUNNER, "--inputs", inputs)
    pieces = json.loads((tmp_path / "out" / "manifest.json").read_text())["pieces"]
    assert {piece["op"] for piece in pieces} >= set(op_types(exported(name)))
    results = []
    for piece in pieces:
        recorded = arrays(tmp_path / "out" / piece["outputs"])
        assert_same(run(tmp_path / "out" / piece["file"], arrays(tmp_path / "out" / piece["inputs"])), recorded)
        results += recorded
    assert all(any(np.array_equal(result, output) for result in results) for output in outputs_of(name))


@pytest.mark.parametrize(
    ("name", "culprit"),
    [
        ("cnn", "BatchNorm"),
        ("transformer", "Concat"),
        ("transformer", "Split"),
        ("branch", "Sigmoid"),
        ("loop", "Tanh"),
    ],
)
def test_a_culprit_reduces_to_one_operator(name, culprit, tmp_path):
    biopsy("repro", exported(name), "-o", tmp_path / "out", "--check", f"! grep -q {culprit} {{model}}")
    model = tmp_path / "out" / "model.mindir"
    assert op_types(model) == [culprit]
    assert not load(model).functions
    assert all(np.isfinite(array).all() for array in run(model, arrays(tmp_path / "out" / "inputs.npz")))


def test_a_failure_in_the_runtime_becomes_a_script_that_shows_it(tmp_path):
    model = load(exported("plain"))
    next(primitive for primitive in model.primitives if primitive.op_type == "Tanh").op_type = "Sqrt"
    save(model, tmp_path / "roots.mindir")
    biopsy("repro", "roots.mindir", "-o", "out", "--runner", RUNNER, "--jobs", 1, cwd=tmp_path)
    assert json.loads((tmp_path / "out" / "report.json").read_text())["failure"]["kind"] == "nonfinite"
    assert op_types(tmp_path / "out" / "model.mindir") == ["Sqrt"]
    script = subprocess.run([PYTHON, "-I", tmp_path / "out" / "run.py"], capture_output=True, text=True)
    assert (script.returncode, "FAILURE REPRODUCED" in script.stdout) == (1, True)


def test_run_names_the_elements_of_a_tuple_as_inspect_does(tmp_path):
    model = shutil.copy(exported("transformer"), tmp_path / "no suffix")
    flags = ["--runner", RUNNER + ",threads=1", "--inputs", exports() / "transformer.inputs.npz"]
    biopsy("run", model, "-o", tmp_path / "out.npz", *flags)
    assert list(np.load(tmp_path / "out.npz")) == [port["name"] for port in biopsy_json("inspect", model)["outputs"]]
    assert_same(arrays(tmp_path / "out.npz"), outputs_of("transformer"))


def test_an_error_in_the_runtime_is_a_result_and_leaves_no_files(tmp_path):
    model = load(exported("plain"))
    next(primitive for primitive in model.primitives if primitive.op_type == "Tanh").op_type = "NoSuchKernel"
    save(model, tmp_path / "bad.mindir")
    result = biopsy("run", "bad.mindir", "--runner", RUNNER, status=1, cwd=tmp_path)
    assert "NoSuchKernel" in result.stdout + result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["bad.mindir"]


@pytest.mark.parametrize("file", ["copy_graph.mindir", "copy.mindir"])
def test_the_name_decides_whether_a_model_is_split(file, tmp_path):
    biopsy("extract", exported("split"), "-o", tmp_path / file)
    assert (tmp_path / "copy_variables" / "data_0").exists() == ("_graph" in file)
    assert_same(run(tmp_path / file, inputs_of("split")), outputs_of("split"))


def test_the_oldest_split_layout_is_read(tmp_path):
    model = load(exported("cnn"))
    (tmp_path / "old_variables").mkdir()
    save(type(model.graph)(parameter=model.graph.parameter), tmp_path / "old_variables" / "data_0")
    model.graph.ClearField("parameter")
    biopsy("extract", save(model, tmp_path / "old_graph.mindir"), "-o", tmp_path / "whole.mindir")
    assert load(tmp_path / "whole.mindir") == load(exported("cnn"))


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [("location", "../data_0", "outside its own folder"), ("location", "gone", "missing"), ("offset", -1, "truncated")],
)
def test_a_bad_reference_to_a_data_file_is_refused(field, value, message, tmp_path):
    shutil.copytree(exports() / "split_variables", tmp_path / "split_variables")
    model = load(exported("split"))
    setattr(model.graph.parameter[0].external_data, field, value)
    assert message in biopsy("inspect", save(model, tmp_path / "split_graph.mindir"), status=2).stderr


@pytest.mark.parametrize(("first", "cipher"), [(0xD8, "AES-GCM"), (0xD9, "AES-CBC"), (0xDA, "SM4-CBC")])
def test_an_encrypted_file_is_refused_by_name(first, cipher, tmp_path):
    (tmp_path / "model").write_bytes(bytes([first, 0x5E, 0x3A, 0x7F]) + bytes(60))
    assert f"encrypted with {cipher}" in biopsy("inspect", tmp_path / "model", status=2).stderr


def with_attribute(text, path):
    """A model whose one operator has this attribute, named `setting`."""
    model = f"""ir_version: "1.1" producer_name: "MindSpore" model_version: "2"
        primitives {{ name: "Op:1" op_type: "Op" attribute {{ name: "setting" {text} }} }}
        graph {{ name: "main" input {{ name: "x" tensor {{ data_type: 1 }} }} output {{ name: "y" }}
                 node {{ input: "x" output: "y" op_type: "REF::Op:1" }} }}"""
    return save(text_format.Parse(model, model_class()()), path)


ONE = "values { type: INT64 ints: 1 }"
CURRENT = [
    *[(f"type: {tag} i: 7", "7") for tag in ["INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64"]],
    ("type: BOOL i: 1", "1"),
    ("type: FLOAT f: 0.5", "0.5"),
    ("type: DOUBLE d: 0.1", "0.1"),
    ("type: STRING s: 'NCHW'", "'NCHW'"),
    ("type: NONE", "none"),
    ("type: UMONAD", "none"),
    ("type: TENSORS tensors { data_type: 10 name: 'value0' }", "float16[]"),
    (r"type: TENSORS tensors { dims: 2 data_type: 3 raw_data: '\001\377' }", "int8[2] [1, -1]"),
    ("type: LIST values { type: DOUBLE doubles: 0.25 }", "[0.25]"),
    (f"type: TUPLE values {{ type: LIST {ONE} {ONE} }} values {{ type: FLOAT floats: 2.5 }}", "[[1, 1], 2.5]"),
    (f"type: DICT values {{ name: 'mean' {ONE} }}", "[['mean', 1]]"),
    ("type: FUNCTOR functor { type: ANY_FUNCTOR name: 'F' values { type: INT64 i: 3 } }", "[F=[3]]"),
]
LEGACY = [
    ("type: INT64 i: 4 ref_attr_name: 'scalar:value0'", "4"),
    (
        "type: INT64 ints: [5, 6, 7] ref_attr_name: 'scalar:Tuple[Tuple[value1,value2,],List[value3,],],'",
        "[[5, 6], [7]]",
    ),
    ("type: STRING strings: ['a', 'b'] ref_attr_name: 'scalar:List[value1,value2,],'", "['a', 'b']"),
    ("tensors { data_type: 6 } ref_attr_name: 'type:value0'", "int32[]"),
    (r"tensors { data_type: 2 raw_data: '\011' } ref_attr_name: 'tensor:value0'", "uint8[] 9"),
    ("ref_attr_name: 'none'", "none"),
    ("ref_attr_name: 'Monad:IOMonad'", "none"),
]


@pytest.mark.parametrize(("text", "shown"), CURRENT + LEGACY)
def test_every_kind_of_attribute_is_decoded_and_written_anew(text, shown, tmp_path):
    model, out = with_attribute(text, tmp_path / "in.mindir"), tmp_path / "out.mindir"
    biopsy("extract", model, "-o", out, "--nodes", 0)
    for path in model, out:
        assert f"setting = {shown}\n" in biopsy("inspect", path, "--nodes").stdout
    if (text, shown) in CURRENT:
        assert load(out).primitives[0].attribute == load(model).primitives[0].attribute


@pytest.mark.parametrize(
    "text",
    [
        "type: STRING s: 'secret'",
        "type: CLASS_TYPE s: 'secret.Layer'",
        "type: LIST values { type: STRING strings: 'secret' }",
        f"type: DICT values {{ name: 'secret' {ONE} }}",
        f"type: TUPLE {ONE} values {{ name: 'secret' type: STRING strings: 'secret' }}",
        "type: TUPLE values { type: TENSORS tensors { dims: 6 data_type: 2 raw_data: 'secret' ref_key: 'secret' } }",
        "type: TENSORS tensors { data_type: 1 name: 'secret' doc_string: 'secret' } doc_string: 'secret'",
    ],
)
def test_no_attribute_carries_text_through_a_scramble(text, tmp_path):
    biopsy("scramble", with_attribute(text, tmp_path / "in.mindir"), "-o", tmp_path / "out.mindir")
    assert b"secret" not in (tmp_path / "out.mindir").read_bytes()
    assert len(load(tmp_path / "out.mindir").primitives[0].attribute) == 1


@pytest.mark.parametrize("text", ["compression_type: FSE", "quant_params { quant_algo_name: 'linear_quant' }"])
def test_weights_that_cannot_be_redrawn_are_cut_whole_but_not_scrambled(text, tmp_path):
    model = load(exported("plain"))
    text_format.Merge(text, model.graph.parameter[0])
    path = save(model, tmp_path / "in.mindir")
    assert "secret_matrix" in biopsy("scramble", path, "-o", tmp_path / "out.mindir", status=2).stderr
    biopsy("extract", path, "-o", tmp_path / "out.mindir", "--nodes", 0)
    assert load(tmp_path / "out.mindir").graph.parameter == model.graph.parameter


@each_plain_file
def test_a_corpus_file_is_written_back_without_loss(path, tmp_path):
    biopsy("extract", path, "-o", tmp_path / "copy.mindir")
    assert load(tmp_path / "copy.mindir").SerializeToString() == path.read_bytes()


@each_plain_file
def test_a_corpus_file_scrambles_clean(path, tmp_path):
    out = tmp_path / "out.mindir"
    biopsy("scramble", path, "-o", out)
    biopsy("audit", out, "--against", path)
    assert sorted(op_types(out)) == sorted(op_types(path))
    assert len(load(out).functions) == len(load(path).functions)


@pytest.mark.parametrize("file", ["add_1.1.mindir", "relu_1.5.mindir", "lstm_1.6.mindir", "lenet_2.0.mindir"])
def test_an_old_model_gives_the_same_outputs_in_the_current_encoding(file, tmp_path):
    path, out, rng = corpus.named(file).path, tmp_path / "out.mindir", np.random.default_rng(0)
    inputs = [rng.normal(size=port.tensor[0].dims).astype("f4") for port in load(path).graph.input]
    biopsy("scramble", path, "-o", out, "--weights", "keep")
    assert_same(run(out, inputs), run(path, inputs))
