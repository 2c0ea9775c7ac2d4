"""scramble, unscramble and audit."""

import json
import re
import shutil
import stat
import tarfile
import zipfile

import numpy as np
import onnx
import pytest
from models import Builder, ResNet, encoder, encoder_inputs

from support import canaries, tflite_models
from support.cli import biopsy, biopsy_json
from support.onnx_models import normal, parse, save
from support.runtimes import load_values, run


def scramble(model, folder, *flags):
    """Returns the report and the scrambled model."""
    path = save(model, folder / "model.onnx")
    return biopsy_json("scramble", path, "-o", folder / "out.onnx", "--force", *flags), onnx.load(folder / "out.onnx")


def run_in_order(path, *arrays):
    names = [port.name for port in onnx.load(path).graph.input]
    return list(run(path, dict(zip(names, arrays, strict=True))).values())


def initializers(model):
    return [onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer]


def test_no_canary_survives_and_the_audit_finds_each_one_put_back(tmp_path):
    secrets = canaries.Secrets()
    scramble(canaries.build(secrets), tmp_path)
    out, clean = tmp_path / "out.onnx", (tmp_path / "out.onnx").read_bytes()
    assert len(secrets.planted) == 21
    assert [place for place, secret in secrets.planted.items() if secret in clean] == []
    assert np.isfinite(run_in_order(out, normal(2, 32), np.array(True))[0]).all()
    biopsy("audit", out, "--against", tmp_path / "model.onnx")
    for place, secret in secrets.planted.items():
        out.write_bytes(clean + bytes([0xFA, 0x07, len(secret)]) + secret)  # As an unknown field.
        assert len(biopsy_json("audit", out, "--against", tmp_path / "model.onnx", status=1)["hits"]) == 1, place


def test_unknown_fields_and_spare_bytes_do_not_survive(tmp_path):
    model = parse("g (float[2] x) => (float[2] y) { y = Reshape(x, shape) }", shape=np.array([2]))
    for message in (model, model.graph, model.graph.node[0], model.graph.input[0].type, model.graph.initializer[0]):
        message.MergeFromString(b"\xfa\x07\x06SECRET")
    model.graph.initializer[0].raw_data += b"SECRET"
    scramble(model, tmp_path)
    assert b"SECRET" not in (tmp_path / "out.onnx").read_bytes()


def test_nothing_after_or_beside_a_tflite_graph_survives(tmp_path):
    b = tflite_models.Builder()
    b.graph.outputs = [b.op("TANH", [b.input("x", [2])], [b.tensor("y", [2])])]
    b.model.buffers.append(tflite_models.schema.BufferT(data=list(b"SECRET buffer")))
    b.model.description = "SECRET description"
    path = b.save(tmp_path / "model.tflite")
    path.write_bytes(path.read_bytes() + b"SECRET tail")
    biopsy("scramble", path, "-o", tmp_path / "out.tflite")
    assert b"SECRET" not in (tmp_path / "out.tflite").read_bytes()


def test_new_weights_do_not_depend_on_the_old_ones(tmp_path):
    text = "g (float[1,8] x) => (float[1,8] y) { a = MatMul(x, w)  b = Add(a, bias)  y = Mul(b, gain) }"
    results = [
        scramble(parse(text, w=normal(8, 8, seed=s), bias=normal(8, seed=s), gain=normal(seed=s)), tmp_path)[1]
        for s in (1, 2)
    ]
    assert results[0] == results[1]


def test_structure_is_decided_by_role_and_not_by_size_or_type(tmp_path):
    text = """g (float[1,1,4,4] x) => (float[1,1,?,?] y, int64[3] z) {
        half = Mul(x, one_half)  learned = Mul(half, temperature)
        scales = Mul(float_scales, ones)  y = Resize(learned, , scales)  z = Identity(labels)
    }"""
    kept = {"one_half": np.float32(0.5), "float_scales": np.float32([1, 1, 2.75, 1.75]), "ones": np.ones(4, "f")}
    private = {"temperature": np.float32(0.73191), "labels": np.array([90210, 10001, 60601])}
    report, result = scramble(parse(text, **kept, **private), tmp_path)
    same = [np.array_equal(old, new) for old, new in zip((kept | private).values(), initializers(result), strict=True)]
    assert same == [True, True, True, False, False]
    visible = "\n".join(report["disclosure"]["visible"])
    assert "float32[4]: it decides shapes" in visible
    assert "scalar constants 0.5" in visible


def function_of(body, ports="(float[1,8] x) => (float[1,8] y)", **attributes):
    text = f"""g {ports} {{ y = local.F(x) }}
    <domain: "local", opset_import: ["": 21]> F <given> (i) => (o) {{
        k = Constant<value: tensor = @given>()  {body}
    }}"""
    model = parse(text)
    model.graph.node[0].attribute.extend(
        onnx.helper.make_attribute(name, onnx.numpy_helper.from_array(array)) for name, array in attributes.items()
    )
    return model


def test_a_constant_that_a_function_takes_as_an_attribute_goes_by_its_use(tmp_path):
    weight = np.random.default_rng(0).integers(-127, 128, (8, 8), np.int8)
    scramble(function_of("w = Cast<to = 1>(k)  o = MatMul(i, w)", given=weight), tmp_path)
    assert weight.tobytes()[:8] not in (tmp_path / "out.onnx").read_bytes()
    ports = "(float[1,8] x) => (float[1,?] y)"
    scramble(function_of("o = Resize(i, , k)", ports, given=np.float32([1, 2.75])), tmp_path)
    assert run_in_order(tmp_path / "out.onnx", normal(1, 8))[0].shape == (1, 22)


def test_ids_that_steer_the_data_are_gone(tmp_path):
    text = "g (int64[3] x) => (int64[?] y) { same = Equal(x, ids)  y = Compress(x, same) }"
    report, result = scramble(parse(text, ids=np.array([4155550123, 4155550987, 9087712345])), tmp_path)
    assert initializers(result)[0].max() < 8
    assert report["disclosure"]["original_bytes"] == 0


@pytest.mark.parametrize("clamp", ["Clip", "Max"])
def test_a_clamp_that_guards_a_logarithm_stays_positive(tmp_path, clamp):
    scramble(
        parse(f"g (float[8] x) => (float[8] y) {{ a = {clamp}(x, low)  y = Log(a) }}", low=np.float32(6.1e-5)), tmp_path
    )
    assert np.isfinite(run_in_order(tmp_path / "out.onnx", normal(8))[0]).all()


def test_the_audit_refuses_an_archive_that_it_cannot_open(tmp_path):
    scramble(encoder(1), tmp_path)
    with tarfile.open(tmp_path / "sent.tar", "w") as archive:
        archive.add(tmp_path / "out.onnx")
    assert (
        "cannot see into"
        in biopsy("audit", tmp_path / "sent.tar", "--against", tmp_path / "model.onnx", status=2).stderr
    )


def test_weights_before_a_data_dependent_index_are_still_replaced(tmp_path):
    text = (
        "g (float[1,8] x) => (float[1,8] y) { a = Mul(x, w)  i = ArgMax<axis=1, keepdims=0>(a)  y = Gather(table, i) }"
    )
    weights = {"w": normal(8), "table": normal(8, 8)}
    _, result = scramble(parse(text, **weights), tmp_path)
    assert not any(np.isin(old, new).any() for old, new in zip(weights.values(), initializers(result), strict=True))


def test_activations_stay_sane_through_deep_networks(tmp_path):
    builder = Builder()
    ResNet(blocks=(3, 4, 12, 3), width=8).build(builder)
    for model, inputs in ((builder.model, [normal(1, 3, 224, 224)]), (encoder(), encoder_inputs().values())):
        scramble(model, tmp_path)
        assert 0.05 < run_in_order(tmp_path / "out.onnx", *inputs)[0].std() < 50


def test_quantisation_stays_consistent(tmp_path):
    path = tflite_models.quantised_cnn(tmp_path / "model.tflite", layers=6, culprit_after=2)
    biopsy("scramble", path, "-o", tmp_path / "out.tflite")
    graph, old_graph = (tflite_models.unpack(p).subgraphs[0] for p in (tmp_path / "out.tflite", path))
    scales, old = ([tensor.quantization.scale[0] for tensor in g.tensors] for g in (graph, old_graph))
    assert not set(scales) & set(old)
    assert [scales.index(scale) for scale in scales] == [old.index(scale) for scale in old]
    for x, kernel, bias in (op.inputs for op in graph.operators if len(op.inputs) == 3):
        assert scales[bias] == pytest.approx(scales[x] * scales[kernel])


def test_a_word_gets_the_same_replacement_everywhere(tmp_path):
    text = """g (string[1] x) => (int64[2] y) {
        y = ai.onnx.ml.LabelEncoder<keys_strings = ["alice", "bob"], values_int64s = [77, 88]>(people)
    }"""
    model = parse(text, people=np.array(["bob", "alice"], object))
    model.opset_import.add(domain="ai.onnx.ml", version=2)
    scramble(model, tmp_path)
    assert not re.search(b"alice|bob", (tmp_path / "out.onnx").read_bytes())
    assert run_in_order(tmp_path / "out.onnx", np.array([""]))[0].tolist() == [1, 0]


@pytest.mark.parametrize("method", ["tag", "pad", "letters"])
def test_each_method_keeps_names_distinct(tmp_path, method):
    names = [*"ABCDEFGHIJKLMNOPQRSTUVWXYZ", "X__0", "X__1", "X1", "Long_Name"]
    body = "\n".join(f"{b} = Neg({a})" for a, b in zip(["x", *names], names, strict=False))
    report, result = scramble(
        parse(f"g (float[1] x) => (float[1] Long_Name) {{ {body} }}"), tmp_path, "--method", method
    )
    new = [node.output[0] for node in result.graph.node]
    assert len(set(new)) == len(names)
    assert not set(new) & set(names)
    assert re.fullmatch({"tag": r"X__\d+", "pad": r"X{7}\d\d", "letters": "[A-Z]ong_[A-Z]ame"}[method], new[-1])
    assert bool(report["disclosure"]["warnings"]) == (method == "letters")


def test_opaque_content_stops_the_run_unless_it_is_kept_or_dropped(tmp_path):
    path = save(
        parse('g (float[1] x) => (float[1] y) { y = vendor.Op<blob = "compiled secret">(x) }'), tmp_path / "m.onnx"
    )
    assert "--opaque" in biopsy("scramble", path, "-o", tmp_path / "out.onnx", status=2).stderr
    assert list(tmp_path.iterdir()) == [path]
    biopsy("scramble", path, "-o", tmp_path / "dropped.onnx", "--opaque", "drop")
    assert b"secret" not in (tmp_path / "dropped.onnx").read_bytes()
    text = biopsy("scramble", path, "-o", tmp_path / "kept.onnx", "--opaque", "keep").stdout
    assert "vendor:Op" in text
    assert "'blob'" in text
    assert len(biopsy_json("audit", tmp_path / "kept.onnx", "--against", path)["disclosed"]) == 1
    (tmp_path / "kept.onnx.private.json").unlink()
    biopsy("audit", tmp_path / "kept.onnx", "--against", path, status=1)


def test_data_files_are_renamed_but_unchanged(tmp_path):
    np.savez(tmp_path / "in.npz", **encoder_inputs())
    onnx.save_tensor(onnx.numpy_helper.from_array(normal(2), "input_ids"), tmp_path / "input_0.pb")
    report, result = scramble(encoder(1), tmp_path, "--data", tmp_path / "in.npz", tmp_path / "input_0.pb")
    renamed = load_values(report["data"][0])
    assert list(renamed) == [port.name for port in result.graph.input]
    assert all(map(np.array_equal, renamed.values(), encoder_inputs().values()))
    assert onnx.load_tensor(report["data"][1]).name == result.graph.input[0].name
    assert "unchanged" in report["disclosure"]["warnings"][0]
    assert stat.S_IMODE((tmp_path / "out.onnx.private.json").stat().st_mode) == 0o600


def test_unscramble_replaces_whole_names_only(tmp_path):
    names = [{"original": "first", "scrambled": "X__1"}, {"original": "a/b:0", "scrambled": "X__12"}]
    (tmp_path / "map.json").write_text(
        json.dumps({"version": 1, "names": names}, indent=1), "utf-8-sig", newline="\r\n"
    )
    reply = "Größe of 'X__1' and X__12, not X__123 or MAX__1.\n"
    translated = biopsy("unscramble", "--map", tmp_path / "map.json", input=reply).stdout
    assert translated == "Größe of 'first' and a/b:0, not X__123 or MAX__1.\n"


@pytest.fixture
def name_map(tmp_path):
    names = {"X__1": "w", "X__2": "w_scale", "N__0": "/dense"}
    entries = [{"original": original, "scrambled": scrambled} for scrambled, original in names.items()]
    (tmp_path / "names.json").write_text(json.dumps({"version": 1, "names": entries}))
    return tmp_path / "names.json"


def test_unscramble_finds_the_names_that_runtimes_derive(name_map):
    result = biopsy(
        "unscramble", "--map", name_map.parent, input="X__1_quantized fused_N__0 \\nX__1 \x1b[1mN__0/Fusion/"
    )
    assert (result.stdout, result.stderr) == ("w_quantized fused_/dense \\nw \x1b[1m/dense/Fusion/", "")


def test_unscramble_warns_of_names_that_the_map_lacks(name_map):
    assert "lacks N__7, X__10." in biopsy("unscramble", "--map", name_map, input="X__1, X__10 and N__7").stderr


def test_derived_names_in_a_model_are_translated_unless_they_would_clash(name_map, tmp_path):
    text = """g (float[2] X__1, float[2] X__2) => (float[2] X__1_out) {
        X__1_scale = Neg(X__1)  X__1_out = Mul(X__1_scale, X__2) }"""
    biopsy("unscramble", save(parse(text), tmp_path / "m.onnx"), "--map", name_map, "-o", tmp_path / "named.onnx")
    outputs = run(tmp_path / "named.onnx", {"w": np.float32([1, 2]), "w_scale": np.float32([3, 3])})
    assert outputs["w_out"].tolist() == [-3, -6]


def test_unscramble_renames_arrays_and_refuses_other_binary_files(name_map, tmp_path):
    np.savez(tmp_path / "reply.npz", X__1=np.arange(3))
    biopsy("unscramble", tmp_path / "reply.npz", "--map", name_map, "-o", tmp_path / "named.npz")
    assert np.load(tmp_path / "named.npz")["w"].tolist() == [0, 1, 2]
    (tmp_path / "private").mkdir()
    inside = shutil.copy(name_map, tmp_path / "private" / "names.json")
    refusal = biopsy("unscramble", "--map", tmp_path / "private", "-o", inside, "--force", input="X__1", status=2)
    assert "would destroy the input" in refusal.stderr
    for encoding in ("utf-16", "utf-16-le"):
        (tmp_path / "reply.txt").write_text("X__1", encoding)
        assert "UTF-16" in biopsy("unscramble", tmp_path / "reply.txt", "--map", name_map, status=2).stderr


@pytest.mark.parametrize("flags", [["--weights", "keep"], ["--method", "letters"]])
def test_the_audit_flags_what_the_weaker_options_leave(tmp_path, flags):
    scramble(encoder(1), tmp_path, *flags)
    biopsy("audit", tmp_path / "out.onnx", "--against", tmp_path / "model.onnx", status=1)


def test_the_audit_finds_runs_and_names_inside_archives(tmp_path):
    weight, sent = normal(64, 64), tmp_path / "sent"
    path = save(
        parse("g (float[64] ab) => (float[64] customer_score) { customer_score = MatMul(ab, w) }", w=weight),
        tmp_path / "m.onnx",
    )
    sent.mkdir()
    (sent / "notes.txt").write_text("MatMul is wrong, ab initio")
    biopsy("audit", sent, "--against", path)
    np.savez_compressed(sent / "arrays.npz", ab=np.array(["customer_score"]))
    with zipfile.ZipFile(sent / "logs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("dump", b"odd" + weight.tobytes()[5001 : 5001 + 4096])
    hits = biopsy_json("audit", sent, "--against", path, status=1)["hits"]
    found = {(hit["file"], hit["secret"].split(" (")[0]) for hit in hits}
    expected = {("arrays.npz!ab.npy", "'ab'"), ("arrays.npz!ab.npy", "'customer_score'")}
    assert found == expected | {("logs.zip!dump", "data of the constant 'w'")}
