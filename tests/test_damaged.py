"""Files that are past a limit, lie about their sizes or are damaged in a telling way."""

import struct
import subprocess
import zipfile

import flatbuffers
import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx import helper

from support import tflite_models
from support.cli import EXECUTABLE, biopsy, biopsy_json
from support.onnx_models import parse, save
from support.tensor_files import pickled_tensor, torch_archive, with_header

NEGATE = "g (float[2] x) => (float[2] y) { y = Neg(x) }"
TOO_MANY_NODES = 5_000_001


def in_little_memory(*arguments, status):
    """Returns the command's messages."""
    result = subprocess.run(["time", "-qf", "%M", EXECUTABLE, *arguments], capture_output=True, text=True)
    *messages, kilobytes = result.stderr.splitlines()
    assert result.returncode == status, result.stderr
    assert int(kilobytes) < 100_000
    return "\n".join(messages)


def field(number, content):
    """A length-delimited protobuf field: a message of one such, under another tag."""
    return bytes([number << 3 | 2]) + onnx.TensorProto(raw_data=content).SerializeToString()[1:]


def onnx_with_too_many_nodes():
    return parse(NEGATE).SerializeToString() + field(7, b"\x0a\x00" * TOO_MANY_NODES)


def mindir_with_too_many_nodes():
    return field(1, b"0.1.1") + field(2, b"MindSpore") + field(7, b"\x0a\x00" * TOO_MANY_NODES)


def tflite_with_too_many_nodes():
    builder = flatbuffers.Builder()
    operators = builder.CreateNumpyVector(np.zeros(TOO_MANY_NODES, np.uint32))
    schema.SubGraphStart(builder)
    schema.SubGraphAddOperators(builder, operators)
    subgraph = schema.SubGraphEnd(builder)
    schema.ModelStartSubgraphsVector(builder, 1)
    builder.PrependUOffsetTRelative(subgraph)
    subgraphs = builder.EndVector()
    schema.ModelStart(builder)
    schema.ModelAddSubgraphs(builder, subgraphs)
    builder.Finish(schema.ModelEnd(builder), b"TFL3")
    return builder.Output()


def nested_too_deep():
    graph = b""
    for _ in range(2000):
        graph = field(1, field(5, field(6, graph + b"\x12\x00")))
    return parse(NEGATE).SerializeToString() + field(7, graph)


def calls_too_deep():
    function = '<domain: "local", opset_import: ["local": 1]> F{} (v) => (w) {{ w = local.F{}(v) }}'
    functions = "\n".join(function.format(i, i + 1) for i in range(600))
    return parse(NEGATE.replace("Neg", "local.F0") + functions).SerializeToString()


def rank_too_high():
    return parse(NEGATE.replace("[2] x", f"{[1] * 65} x")).SerializeToString()


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (onnx_with_too_many_nodes, "5000000 nodes"),
        (mindir_with_too_many_nodes, "5000000 nodes"),
        (tflite_with_too_many_nodes, "5000000 nodes"),
        (nested_too_deep, "100 messages"),
        (calls_too_deep, "500"),
        (rank_too_high, "64"),
    ],
)
def test_a_model_past_a_limit_is_refused_before_it_is_built(tmp_path, make, limit):
    (tmp_path / "model").write_bytes(make())
    message = in_little_memory("scramble", tmp_path / "model", "-o", tmp_path / "out", status=2)
    assert message.startswith(f"biopsy: {tmp_path / 'model'}: ")
    assert f"limit of {limit}" in message


def test_an_archive_that_claims_more_than_it_can_hold_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("test/weights", "0")
        archive.getinfo("test/weights").file_size = 1 << 40
    assert "claims more data" in in_little_memory("inspect", tmp_path / "model.zip", status=2)


@pytest.mark.parametrize(
    "header",
    [b"{'descr': '>f4', 'fortran_order': True, 'shape': (1000000, 1000000)}", b"{'descr': '|S', 'shape': (4900000,)}"],
)
def test_an_array_that_claims_a_huge_shape_is_refused(tmp_path, header):
    (tmp_path / "x.npy").write_bytes(b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header)
    model = save(parse(NEGATE), tmp_path / "model.onnx")
    assert "truncated" in in_little_memory("run", model, "--inputs", tmp_path / "x.npy", status=2)


@pytest.mark.parametrize("version", ["5e10", "-2e118", '"1"'])
def test_a_stored_number_that_no_integer_holds_is_refused(tmp_path, version):
    private = tmp_path / "out.private"
    private.mkdir()
    for name in ("names.json", "journal.jsonl"):
        (private / name).write_text(f'{{"version": {version}, "names": []}}')
    assert "not a name map" in biopsy("unscramble", "--map", private, input="", status=2).stderr
    model = save(parse(NEGATE), tmp_path / "model.onnx")
    resumed = biopsy("reduce", model, "-o", tmp_path / "out", "--resume", "--check", "! grep Neg {model}", status=2)
    assert "journal.jsonl: it is damaged" in resumed.stderr


@pytest.mark.parametrize("node", ["bad = Loop()", "bad = ConstantOfShape(long)", "bad = Expand(x, long)"])
def test_a_node_that_breaks_shape_inference_costs_only_its_own_type(tmp_path, node):
    inputs = "float[1,1,4] x, int64[1000000000] long"
    path = save(parse(f"g ({inputs}) => (y) {{ a = Sin(x)  {node}  b = Cos(a)  y = Tan(b) }}"), tmp_path / "model.onnx")
    assert in_little_memory("inspect", path, "--nodes", status=0) == ""
    types = {node["op"]: node["outputs"][0]["type"] for node in biopsy_json("inspect", path, "--nodes")["nodes"]}
    assert types["Sin"] == types["Cos"] == "float32[1,1,4]"


def test_a_long_vector_is_not_taken_for_a_shape(tmp_path):
    body = "a = Add(x, x)  c = Cast<to = 1>(a)  s = Shape(c)  z = ConstantOfShape(s)  y = Mul(z, c)"
    path = save(parse(f"g (float[4800000] x) => (y) {{ {body} }}"), tmp_path / "model.onnx")
    assert in_little_memory("inspect", path, "--nodes", status=0) == ""
    types = {node["op"]: node["outputs"][0]["type"] for node in biopsy_json("inspect", path, "--nodes")["nodes"]}
    assert types["Cast"] == types["ConstantOfShape"] == types["Mul"] == "float32[4800000]"


def test_a_parameter_that_a_function_hands_to_itself_twice_is_followed_once(tmp_path):
    function = """<domain: "local", opset_import: ["local": 1]>
        F <k> (v) => (w) { u = local.F<k: float = @k>(v)  w = local.F<k: float = @k>(u) }"""
    path = save(parse(NEGATE.replace("Neg", "local.F<k = 0.3719>") + function), tmp_path / "model.onnx")
    biopsy("scramble", path, "-o", tmp_path / "out.onnx", timeout=600)
    assert onnx.load(tmp_path / "out.onnx").graph.node[0].attribute[0].f != np.float32(0.3719)


def test_tflite_weights_are_not_read_from_outside_the_models_folder(tmp_path):
    builder = tflite_models.Builder()
    builder.graph.outputs = [builder.tensor("w", [1])]
    builder.graph.tensors[0].externalBuffer = 1
    builder.model.externalBufferGroups = [schema.ExternalBufferGroupT(name="../outside")]
    builder.model.externalBuffers = [schema.ExternalBufferT(id=1, length=4)]
    (tmp_path / "outside").write_bytes(bytes(4))
    (tmp_path / "inner").mkdir()
    assert "outside its own folder" in biopsy("inspect", builder.save(tmp_path / "inner" / "m"), status=2).stderr


def test_a_tflite_result_that_also_has_stored_data_is_cut_like_any_other(tmp_path):
    builder = tflite_models.Builder()
    stored = builder.op("NEG", [builder.input("x", [2])], [builder.constant("stored", np.ones(2, np.float32))])
    builder.graph.outputs = [builder.op("SIN", [stored], [builder.tensor("y", [2])])]
    biopsy("explode", builder.save(tmp_path / "model.tflite"), "-o", tmp_path / "out")
    pieces = [schema.ModelT.InitFromPackedBuf(path.read_bytes()) for path in (tmp_path / "out").glob("*.tflite")]
    assert [len(piece.subgraphs[0].operators) for piece in pieces] == [1, 1]


def test_an_operators_name_does_not_steer_where_its_piece_goes(tmp_path):
    model = parse(NEGATE)
    model.graph.node[0].CopyFrom(helper.make_node("/../../$(x)", ["x"], ["y"], domain="vendor"))
    biopsy("explode", save(model, tmp_path / "model.onnx"), "-o", tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"000._________x_.onnx", "manifest.json"}


FOUR_FLOATS = {"dtype": "F32", "shape": [4], "data_offsets": [0, 16]}
SHARED_LISTS = b"K\x01\x94" + b"".join(b"h%ch%c\x86\x94" % (i, i) for i in range(60))
DAMAGED_INPUTS = {
    "ends_early": (with_header({"x": FOUR_FLOATS}, bytes(15)), "truncated"),
    "other_size": (with_header({"x": FOUR_FLOATS | {"shape": [5]}}, bytes(20)), "does not fit"),
    "huge_shape": (with_header({"x": FOUR_FLOATS | {"shape": [2**40, 2**40]}}, bytes(16)), "limit"),
    "negative_place": (with_header({"x": FOUR_FLOATS | {"data_offsets": [-16, 0]}}, bytes(16)), "whole numbers"),
    "no_place": (with_header({"x": {"dtype": "F32", "shape": []}}), "header is damaged"),
    "huge_header": (struct.pack("<Q", 2**50) + b'{"x": {"dtype"', "limit of 4 MiB"),
    "past_storage": (torch_archive(pickled_tensor((2,), (1,), offset=3), bytes(16)), "past the end"),
    "huge_stride": (torch_archive(pickled_tensor((3,), (2**63 - 1,)), bytes(16)), "past the end"),
    "negative_stride": (torch_archive(pickled_tensor((2,), (-1,), offset=1), bytes(16)), "negative stride"),
    "few_strides": (torch_archive(pickled_tensor((2, 2), (1,)), bytes(16)), "strides"),
    "expanded": (torch_archive(pickled_tensor((2**40,), (0,)), bytes(4)), "expanded"),
    "big_endian": (torch_archive(pickled_tensor((2,), (1,)), bytes(8), "big"), "big-endian"),
    "function": (torch_archive(b"cbuiltins\nprint\n)R"), "'builtins.print'"),
    "holds_itself": (torch_archive(b"]\x94h\x00a"), "nested"),
    "shared_lists": (torch_archive(SHARED_LISTS), "limit of 65536 values"),
    "long_text": (torch_archive(b"X\xff\xff\xff\xff"), "ends too soon"),
    "empty_stack": (torch_archive(b"R"), "not there"),
    "endless": (torch_archive(b"(" * (2**20 + 1)), "instructions"),
}


@pytest.mark.parametrize("name", DAMAGED_INPUTS)
def test_a_damaged_file_of_tensors_is_refused(tmp_path, name):
    content, reason = DAMAGED_INPUTS[name]
    (tmp_path / "x").write_bytes(content)
    model = save(parse(NEGATE), tmp_path / "model.onnx")
    message = in_little_memory("run", model, "--inputs", tmp_path / "x", status=2)
    assert reason in message.removeprefix(f"biopsy: {tmp_path / 'x'}: ") and message.count(str(tmp_path)) == 1


def test_a_flat_raw_image_is_not_parsed_as_a_message(tmp_path):
    (tmp_path / "x.bin").write_bytes(b"\x08" * 30_000_000)
    model = save(parse(NEGATE), tmp_path / "model.onnx")
    assert "takes 8" in in_little_memory("run", model, "--inputs", tmp_path / "x.bin", status=2)
