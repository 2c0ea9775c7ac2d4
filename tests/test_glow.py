"""Glow archives through the general commands, and `glow-scramble` against each defect of Glow's own scrambler."""

import json
import re
import stat

import numpy as np
import onnx
import pytest
from google.protobuf import text_format
from onnx import TensorProto, helper, numpy_helper

from support import glow_models as glow
from support import glow_zip
from support.cli import EXECUTABLE, biopsy, biopsy_json
from support.glow_models import Edge, attributes, content, fields, load


@pytest.fixture
def model(tmp_path):
    return glow.save_recommender(tmp_path)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.zip"


def deferred(path):
    return path.with_suffix(".deferred.zip")


def node_of(model, op):
    return next(node for node in model.graph.node if node.op_type == op)


@pytest.mark.parametrize("style", glow_zip.STYLES)
def test_an_archive_comes_through_whole(tmp_path, out, style):
    model = glow.save_recommender(tmp_path, style)
    biopsy("extract", model, "-o", out)
    assert content(out) == content(model)
    assert content(deferred(out)) == content(deferred(model))


def test_records_are_found_in_any_order_and_case_and_other_entries_are_kept_but_never_shared(tmp_path, out):
    expected = {"secret_function/notes": b"secret_notes"} | glow_zip.read(glow.chain(tmp_path))
    odd = {
        name.replace("weight", "WEIGHT"): expected[name] for name in sorted(expected, key=lambda n: "notes" not in n)
    }
    model = glow_zip.write(tmp_path / "odd.zip", odd)
    biopsy("extract", model, "-o", out)
    assert content(out) == content(glow_zip.write(tmp_path / "plain.zip", expected))
    biopsy("scramble", model, "-o", out, "--force")
    assert b"secret" not in out.read_bytes()


def test_deferred_weights_can_be_opened_by_themselves(model, out):
    assert "deferred weights" in biopsy("inspect", deferred(model)).stdout
    biopsy("extract", deferred(model), "-o", out)
    assert content(out) == content(deferred(model))


@pytest.mark.parametrize(
    ("record", "data", "message"),
    [
        ("weights", b"many\n", "not a count"),
        ("weights", b"99999999999\n", "no record 'secret_function/weight_1'"),
        ("weights", None, "no record 'secret_function/weights'"),
        ("weight_0", b"\x4a\x7f", "'weight_0' is no tensor"),
        ("model", b"", "has no graph"),
    ],
)
def test_a_damaged_record_is_named(tmp_path, record, data, message):
    entries = glow_zip.read(glow.chain(tmp_path)) | {f"secret_function/{record}": data}
    model = glow_zip.write(tmp_path / "bad.zip", {name: data for name, data in entries.items() if data is not None})
    assert message in biopsy("inspect", model, status=2).stderr


def test_another_models_deferred_weights_are_refused(model):
    glow.save(deferred(model), None, [glow.MATRIX.tensor()])
    assert "'secret_matrix' fills no static input" in biopsy("inspect", model, status=2).stderr


def test_a_cut_edge_gets_its_type_and_quantisation_from_the_attributes(model, out):
    biopsy("extract", model, "-o", out, "--from", glow.QUANTISED.name, "--to", glow.PRODUCT.name)
    piece = load(out)
    assert fields(piece.graph.input[0]).items() >= fields(glow.QUANTISED.port()).items()
    assert fields(piece.graph.output[0])["qOffset"] == "11"
    assert [weight.name for weight in piece.graph.initializer] == [glow.BIAS.name, glow.KERNEL.name]
    assert not deferred(out).exists()


def test_a_cut_follows_predicates_and_folded_constants_and_renumbers_partitions(model, out):
    flags = ["-o", out, "--to", "secret_gated", "--from", "secret_real"]
    assert "also needs 'secret_flag'" in biopsy("extract", model, *flags, status=2).stderr
    biopsy("extract", model, *flags, glow.FLAG.name)
    piece = load(out)
    assert {port.name for port in piece.graph.input} == {"secret_real", glow.FLAG.name}
    assert [node.op_type for node in piece.graph.node] == ["Glow__ConstFoldSubgraph", "Glow_Mul"]
    metadata = {entry.key: entry.value for entry in piece.metadata_props}
    assert (metadata["numPartitions"], metadata["partition_0_name"]) == ("1", "secret_right")


@pytest.mark.parametrize("weights", ["keep", "random", "strip"])
def test_every_piece_obeys_the_loaders_rules(model, tmp_path, weights):
    pieces = biopsy_json("explode", model, tmp_path / "pieces", "--weights", weights)["pieces"]
    operators = [node.op_type for node in load(model).graph.node if re.match("Glow_[A-Z]", node.op_type)]
    assert {piece["op"] for piece in pieces} >= set(operators)
    for piece in pieces:
        assert piece["op"] in glow.op_types(tmp_path / "pieces" / piece["file"])
    written = b"".join(path.read_bytes() for path in (tmp_path / "pieces").iterdir())
    assert (glow.TABLE.data().tobytes() in written) == (weights == "keep")
    assert weights == "keep" or glow.FOLDED.data().tobytes() not in written


def test_scrambling_replaces_names_weights_and_scales_and_keeps_the_links(model, out):
    biopsy("scramble", model, "-o", out)
    written = out.read_bytes() + deferred(out).read_bytes()
    assert b"secret" not in written
    for edge in (glow.KERNEL, glow.BIAS, glow.RAW, glow.FOLDED, glow.FOLDED_TOO, glow.TABLE):
        assert edge.data().tobytes()[:16] not in written
    assert glow.op_types(out) == glow.op_types(model)
    members = attributes(node_of(load(out), "Glow_FullyConnected"))
    assert members["i0_qScale"] != pytest.approx(glow.QUANTISED.scale)
    assert members["i2_qScale"] == pytest.approx(members["i0_qScale"] * members["i1_qScale"])
    rows = numpy_helper.to_array(glow.weights_in(deferred(out))[0])
    assert np.abs(rows[:, -8:].copy().view(np.float32)).max() <= 1
    assert biopsy_json("audit", out, "--against", model)["files"] == 2


@pytest.mark.parametrize("leak", ["folder", "loader name", "partition", "deferred", "folded"])
def test_the_audit_sees_into_every_part(model, out, leak):
    biopsy("scramble", model, "-o", out)
    scrambled, weights = content(out)["test/model"], glow.weights_in(out)
    if leak == "loader name":
        scrambled.graph.output[0].doc_string += "$loaderName:secret_result"
    if leak == "partition":
        scrambled.metadata_props[1].value = "secret_left"
    if leak == "folded":
        weights[1].raw_data = glow.FOLDED.data().tobytes()
    if leak == "deferred":
        entries = glow_zip.read(deferred(out)) | {"test/data_0": glow.TABLE.data().tobytes()}
        glow_zip.write(deferred(out), entries, "deflated")
    glow_zip.write(out, glow.records(scrambled, weights, "secret_function" if leak == "folder" else "test"), "deflated")
    hits = biopsy_json("audit", out, "--against", model, status=1)["hits"]
    expected = {"folder": "function", "loader name": "result", "partition": "left", "deferred": "table"}.get(leak, leak)
    assert all(f"secret_{expected}" in hit["secret"] for hit in hits)


def test_a_weight_named_like_a_record_is_no_leak(tmp_path, out):
    x, weight, y = (Edge(name, "float", (8, 8)) for name in ["trainable", "weight_0", "elemKind"])
    model = glow.make_model([glow.node("Glow_Add", [x, weight], [y])], [x.port()], [y.port()])
    path = glow.save(tmp_path / "model.zip", model, [weight.tensor()])
    biopsy("scramble", path, "-o", out)
    biopsy("audit", out, "--against", path)


def test_padding_between_rows_survives(tmp_path, out):
    model, weight = load(glow.chain(tmp_path)), glow.MATRIX.tensor()
    model.graph.ClearField("initializer")
    weight.doc_string += "$strides:32,1"
    weight.raw_data = np.pad(glow.MATRIX.data(), [(0, 0), (0, 8)]).tobytes()
    biopsy("scramble", glow.save(tmp_path / "model.zip", model, [weight]), "-o", out, "--weights", "keep")
    [kept] = glow.weights_in(out)
    assert (kept.dims, kept.raw_data, fields(kept)["strides"]) == (weight.dims, weight.raw_data, "32,1")


def test_the_plain_dialect_keeps_its_doc_strings(tmp_path, out):
    ports = [helper.make_tensor_value_info(f"secret_{name}", TensorProto.INT8, [32, 16]) for name in "xy"]
    ports[0].doc_string = "offline"
    weight = glow.KERNEL.tensor()
    weight.doc_string = "i8:0.00456000000000:3"
    add = helper.make_node("Add", ["secret_x", weight.name], ["secret_y"], out_scale=0.37, out_offset=5)
    model = glow.save(tmp_path / "model.zip", glow.make_model([add], ports[:1], ports[1:], "ONNXModelWriter"), [weight])
    biopsy("extract", model, "-o", out)
    assert content(out) == content(model)
    biopsy("scramble", model, "-o", out, "--force")
    result = content(out)
    assert result["test/model"].producer_name == "ONNXModelWriter"
    assert result["test/model"].graph.input[0].doc_string == "offline"
    assert attributes(result["test/model"].graph.node[0])["out_scale"] != pytest.approx(0.37)
    kind, scale, offset = result["test/weight_0"].doc_string.split(":")
    assert (kind, offset) == ("i8", "0") and 0 < float(scale) != pytest.approx(0.00456)


def test_reduce_takes_a_recorded_input_file_and_keeps_the_deferred_weights(model, tmp_path):
    short = Edge("secret/indices", "index64", (4,)).tensor(np.array([5, 6, 7, 8]))
    inputs = glow.save_sample(tmp_path / "input_0.onnx", glow.X.tensor(), short)
    culprit = "Glow_FusedRowwiseQuantizedSparseLengthsSum"
    check = f"! {EXECUTABLE} inspect {{model}} | grep -qw {culprit}"
    biopsy("reduce", model, "-o", tmp_path / "small", "--check", check, "--inputs", inputs)
    assert set(glow.op_types(tmp_path / "small" / "model.zip")) == {culprit, "Glow__StaticPHDummyNode"}
    assert np.load(tmp_path / "small" / "inputs.npz")[glow.INDICES.name].tolist() == [5, 6, 7, 8, 0, 0]


def test_an_input_file_that_starts_with_zeros_is_not_taken_for_text(tmp_path):
    inputs = glow.save_sample(tmp_path / "input_0.onnx", Edge("x", "float", (2, 4)).tensor(np.zeros((2, 4), "f")))
    x, y = Edge("x", "float", (2, 4)), Edge("y", "float", (2, 4))
    path = glow.save(
        tmp_path / "m.zip", glow.make_model([glow.node("Glow_Swish", [x], [y])], [x.port()], [y.port()]), []
    )
    biopsy("reduce", path, "-o", tmp_path / "small", "--check", "! grep -q Glow_Swish {model}", "--inputs", inputs)
    assert np.load(tmp_path / "small" / "inputs.npz")["x"].max() == 0


@pytest.mark.parametrize("culprit", ["Glow_FullyConnected", "Glow_Mul"])
def test_a_repro_loads_and_every_check_gets_an_input_file_for_glows_runner(model, tmp_path, culprit):
    check = f"test -s $(dirname {{inputs}})/input_0.onnx && {EXECUTABLE} inspect {{model}} | grep -qw {culprit}"
    biopsy("repro", model, "-o", tmp_path / "small", "--check", f"! ({check})")
    graph = load(tmp_path / "small" / "model.zip").graph
    assert [node.op_type for node in graph.node if "ConstFold" not in node.op_type] == [culprit]
    sample = onnx.GraphProto.FromString((tmp_path / "small" / "input_0.onnx").read_bytes())
    arrays = np.load(tmp_path / "small" / "inputs.npz")
    for port, tensor in zip(graph.input, sample.initializer, strict=True):
        assert np.array_equal(numpy_helper.to_array(tensor), arrays[port.name]) and tensor.name == port.name
        assert fields(tensor) == {key: value for key, value in fields(port).items() if key[0] in "eq"}


def test_scramble_renames_recorded_files_to_match(model, out, tmp_path):
    inputs = glow.save_sample(tmp_path / "input_0.onnx", Edge("secret/x", "float", (4, 32)).tensor())
    biopsy("scramble", model, "-o", out, "--weights", "keep", "--data", inputs)
    assert sample_names(tmp_path / "out.zip.input_0.onnx") == [load(out).graph.input[0].name]


def glow_scramble(model, out, *flags, **options):
    return biopsy("glow-scramble", "-input_model", model, f"-output_model={out}", *flags, **options)


def with_deferred(model, out):
    return ["--input_deferred_weights", deferred(model), f"--output_deferred_weights={deferred(out)}"]


def sample_names(path):
    return [tensor.name for tensor in onnx.GraphProto.FromString(path.read_bytes()).initializer]


def scramble_nodes(folder, nodes, *flags):
    """The nodes of a model that has nothing else, after scrambling."""
    model = glow.save(folder / "model.zip", glow.make_model(nodes, [], []))
    result = glow_scramble(model, folder / "out.zip", "-force", *flags)
    return list(content(folder / "out.zip")["test/model"].graph.node), result.stderr


def test_names_are_numbered_in_glows_order(tmp_path, out):
    a, b, c, idle, w, unused, late, more, last = (Edge(name, "float", (2,)) for name in "abcdefghi")
    nodes = [glow.node("Glow_Add", [w, a], [b]), glow.node("Glow_Add", [b, w], [c])]
    model = glow.make_model(nodes, [idle.port(), a.port()], [c.port()])
    model = glow.save(tmp_path / "model.zip", model, [unused.tensor(), w.tensor()])
    glow.save(deferred(model), None, [late.tensor()])
    glow.save_sample(tmp_path / "in_0", a.tensor(), more.tensor())
    glow.save_sample(tmp_path / "out_0", c.tensor(), last.tensor())
    patterns = ["-inputs_pattern", tmp_path / "in_{}", "-outputs_pattern", tmp_path / "out_{}"]
    glow_scramble(model, out, *with_deferred(model, out), *patterns, "-method", 7)
    graph = load(out).graph
    assert [(n.name, *n.input, *n.output) for n in graph.node] == [
        ("N__0", "X__0", "X__1", "X__2"),
        ("N__1", "X__2", "X__0", "X__3"),
    ]
    assert [item.name for item in (*graph.input, *graph.initializer)] == ["X__4", "X__1", "X__5", "X__0"]
    assert glow.weights_in(deferred(out))[0].name == "X__6"
    assert sample_names(tmp_path / "in_0.2") + sample_names(tmp_path / "out_0.2") == ["X__1", "X__7", "X__3", "X__8"]


@pytest.mark.parametrize("method", [0, 1])
def test_defect_1_empty_names_stay_empty(tmp_path, method):
    nodes = [helper.make_node("Clip", ["input", "", "limit"], ["clipped"]), helper.make_node("Neg", ["clipped"], ["y"])]
    nodes, _ = scramble_nodes(tmp_path, nodes, "-method", method)
    assert nodes[0].input == [["X__0", "", "X__1"], ["XXXX0", "", "XXXX1"]][method]
    assert [node.name for node in nodes] == ["", ""]


def test_defect_2_method_1_takes_names_shorter_than_their_number(tmp_path):
    nodes, _ = scramble_nodes(tmp_path, [helper.make_node("Sum", list("abcdefghijk"), ["long"], "n")], "-method=1")
    assert [*nodes[0].input, *nodes[0].output, nodes[0].name] == [*(f"X{n}" for n in range(11)), "XX11", "N0"]


def test_defect_3_method_2_keeps_no_name_follows_a_seed_and_says_what_it_shows(tmp_path):
    def scrambled(*flags):
        [node], said = scramble_nodes(tmp_path, [helper.make_node("Neg", ["BIG_name"], ["small"], "Node")], *flags)
        return node.input[0], node.output[0], node.name, said

    mixed, small, node, said = scrambled("-method=2", "-seed=1")
    assert re.fullmatch("[A-Z]{3}_name", mixed) and mixed != "BIG_name"
    assert (small, node) == ("X__0", "N__0")
    assert scrambled("-method=2", "-seed=1")[0] == mixed != scrambled("-method=2", "-seed=2")[0]
    assert "stays readable, as does its length" in said
    assert "reveals the length" in scrambled("-method=1")[-1]


def test_defect_4_the_sequence_starts_at_seq_start(model, out, tmp_path):
    for number in range(7):
        glow.save_sample(tmp_path / f"input_{number}.onnx", glow.X.tensor())
    glow_scramble(model, out, "-inputs_pattern", tmp_path / "input_{}.onnx", "-seq_start", 2, "-seq_len", 3)
    assert sorted(path.name for path in tmp_path.glob("*.2")) == [f"input_{number}.onnx.2" for number in (2, 3, 4)]


def test_defect_5_patterns_are_optional_and_a_bad_file_stops_everything(model, out, tmp_path):
    glow.save_sample(tmp_path / "input_0", glow.X.tensor())
    (tmp_path / "output_0").write_bytes(b"not a tensor")
    before = set(tmp_path.iterdir())
    for pattern, message in [("output_{}", "is damaged"), ("missing_{}", "missing_0"), ("output_0", "has no {}")]:
        patterns = ["-inputs_pattern", "input_{}", "-outputs_pattern", pattern]
        assert (
            message in glow_scramble(model, out, *patterns, *with_deferred(model, out), status=2, cwd=tmp_path).stderr
        )
        assert set(tmp_path.iterdir()) == before
    assert "or neither" in glow_scramble(model, out, *with_deferred(model, out)[:2], status=2).stderr
    glow_scramble(model, out)


@pytest.mark.parametrize("method", [0, 1, 2])
def test_defect_6_inner_names_and_hidden_references_still_match(model, out, method):
    glow_scramble(model, out, *with_deferred(model, out), "-method", method)
    result = load(out)
    assert glow.op_types(out) == glow.op_types(model)
    assert attributes(node_of(result, "Glow_Mul"))["Predicate"].decode() == result.graph.input[1].name != glow.FLAG.name
    assert result.graph.value_info[0].name == node_of(result, "Glow_Dequantize").output[0]
    assert fields(result.graph.output[0])["saveName"] == node_of(result, "Identity").name


def test_defect_7_no_other_text_leaks_and_unchanged_weights_are_announced(tmp_path, out):
    original, weights = glow.recommender()
    node_of(original, "Glow_Dequantize").attribute[-2].strings[0] = b"an option"
    model = glow.save_recommender(tmp_path)
    glow.save(model, original, weights)
    sample = glow.X.tensor()
    sample.doc_string += "$owner:secret_owner"
    glow.save_sample(tmp_path / "input_0", sample)
    result = glow_scramble(model, out, *with_deferred(model, out), "-inputs_pattern", tmp_path / "input_{}")
    for path in (out, deferred(out), tmp_path / "input_0.2"):
        assert b"secret" not in path.read_bytes()
    assert all("loaderName" in fields(port) for port in load(out).graph.input[:3])
    assert "only names were changed. Weights and recorded data are not" in result.stderr
    assert [(w.raw_data, fields(w)) for w in glow.weights_in(out)] == [(w.raw_data, fields(w)) for w in weights]
    assert next(iter(glow_zip.read(deferred(out)).items())) == ("test/data_0", glow.TABLE.data().tobytes())
    assert sample.raw_data in (tmp_path / "input_0.2").read_bytes()


def test_defect_8_only_operand_lists_are_renamed_and_legalized_names_match(tmp_path, out):
    x, y = Edge("a_b", "float", (2,)), Edge("A0", "float", (2,))
    long = Edge("n" * 470 + "_trunc_123", "float", (2,))
    node = glow.node("Glow_Concat", [], [y], Inputs=[x, long], NodeOpt_CPU_hint=["a_b"], Labels=["a_b", "cat"])
    model = glow.save(tmp_path / "model.zip", glow.make_model([node], [x.port(), long.port()], [y.port()]))
    glow.save_sample(tmp_path / "in_0", *(Edge(name, "float", (2,)).tensor() for name in ["a/b", "n" * 600, "0"]))
    glow_scramble(model, out, "-inputs_pattern", tmp_path / "in_{}")
    members = attributes(load(out).graph.node[0])
    assert members["Inputs"] == [b"X__1", b"X__2"]
    assert (members["NodeOpt_CPU_hint"], members["Labels"]) == ([b"a_b"], [b"a_b", b"cat"])
    assert sample_names(tmp_path / "in_0.2") == ["X__1", "X__2", "X__0"]


def test_defect_9_text_models_work_no_input_is_lost_and_the_map_is_saved(tmp_path, out):
    entries = glow_zip.read(glow.chain(tmp_path))
    text = text_format.MessageToBytes(onnx.ModelProto.FromString(entries["secret_function/model"]))
    model = glow_zip.write(tmp_path / "text.zip", entries | {"secret_function/model": text[:-40]})
    assert "neither a binary nor a text" in glow_scramble(model, out, status=2).stderr
    assert not out.exists()

    before = glow_zip.write(model, entries | {"secret_function/model": text}).read_bytes()
    assert "would destroy the input" in glow_scramble(model, model, "-force", status=2).stderr
    assert model.read_bytes() == before

    report = json.loads(glow_scramble(model, out, "-json").stdout)
    assert glow.op_types(out) == glow.op_types(tmp_path / "model.zip")
    assert stat.S_IMODE((tmp_path / "out.zip.private.json").stat().st_mode) == 0o600
    assert biopsy("unscramble", "--map", report["map"], input="X__1 in N__0").stdout == "secret_matrix in secret_b_node"
