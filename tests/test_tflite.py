"""The corners of the TFLite format."""

import struct
import subprocess
import sys

import numpy as np
import pytest

from support import tflite_models
from support.cli import ROOT, biopsy, biopsy_json
from support.runtimes import assert_identical, load_values, run
from support.tflite_models import Builder, schema


def test_the_schema_matches_the_installed_bindings():
    generated = subprocess.check_output([sys.executable, ROOT / "schemas" / "make_tflite_schema.py"], text=True)
    assert generated == (ROOT / "schemas" / "tflite.fbs").read_text()


class NewerOptions(schema.AddOptionsT):
    def Pack(self, builder):
        builder.StartObject(9)
        builder.PrependInt32Slot(8, 7, 0)
        return builder.EndObject()


def test_a_field_newer_than_our_schema_is_never_dropped_silently(tmp_path):
    b = Builder()
    x = b.op("TANH", [b.input("x", [2])], [b.tensor("a", [2])])
    b.graph.outputs = [b.op("ADD", [x, x], [b.tensor("y", [2])], schema.AddOptionsT())]
    b.graph.operators[-1].builtinOptions = NewerOptions()
    path = b.save(tmp_path / "model.tflite")
    assert biopsy_json("inspect", path)["node_count"] == 2
    for command in ("extract", "scramble"):
        assert "newer than biopsy's" in biopsy(command, path, "-o", tmp_path / "out", status=2).stderr
    biopsy("extract", path, "-o", tmp_path / "out", "--to", "a")


def test_missing_and_repeated_names_are_told_apart(tmp_path):
    b = Builder()
    inputs = [b.input(name, [2]) for name in ("same", "same", None)]
    total = b.op("SUB", inputs[:2], [b.tensor(None, [2])], schema.SubOptionsT())
    b.graph.outputs = [b.op("SUB", [total, inputs[2]], [b.tensor(None, [2])], schema.SubOptionsT())]
    np.savez(tmp_path / "in.npz", same=np.float32([9, 9]), same_1=np.float32([1, 2]), input_2=np.float32([3, 3]))
    biopsy("run", b.save(tmp_path / "model.tflite"), "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    assert_identical(load_values(tmp_path / "out.npz")["output_0"], np.float32([5, 4]))


def test_a_loop_body_can_be_extracted(tmp_path):
    path = tflite_models.loop_with_culprit(tmp_path / "model.tflite")
    biopsy("extract", path, "-o", tmp_path / "part.tflite", "--from", "step_6", "--to", "step_7")
    outputs = run(tmp_path / "part.tflite", {"step_6": np.float32([-1, 0, 1, 2])})
    np.testing.assert_allclose(outputs["step_7"], [np.expm1(-1), 0, 1, 2], rtol=1e-6)


def test_constants_are_aligned_and_never_inputs(tmp_path):
    biopsy("explode", tflite_models.quantised_cnn(tmp_path / "model.tflite", layers=1), tmp_path / "pieces")
    piece = tmp_path / "pieces" / "000.CONV_2D.tflite"
    model = tflite_models.unpack(piece)
    assert len(model.subgraphs[0].inputs) == 1
    assert [piece.read_bytes().index(buffer.data.tobytes()) % 16 for buffer in model.buffers[1:]] == [0, 0]


@pytest.mark.parametrize("where", ["outside", "external"])
def test_weights_past_2_gb_are_read_and_written(tmp_path, where):
    rows, marker, path = 2**21 + 16, 0x0123456789ABCDEF, tmp_path / "model.tflite"
    size = rows // 2 * 1024
    b = Builder()
    index = b.input("index", [1], "int32")
    for half in range(2):
        table = b.tensor(f"table_{half}", [rows // 2, 256])
        b.graph.outputs.append(
            b.op("GATHER", [table, index], [b.tensor(f"row_{half}", [1, 256])], schema.GatherOptionsT())
        )
        if where == "outside":
            b.graph.tensors[table].buffer = len(b.model.buffers)
            b.model.buffers.append(schema.BufferT(offset=4096 + half * size, size=size))
        else:
            b.graph.tensors[table].externalBuffer = half + 1
    if where == "external":
        b.model.externalBufferGroups = [schema.ExternalBufferGroupT(name="weights")]
        b.model.externalBuffers = [
            schema.ExternalBufferT(id=i + 1, offset=4096 + i * size, length=size) for i in range(2)
        ]
    b.save(path)
    with open(path if where == "outside" else tmp_path / "weights", "ab") as file:
        file.truncate(4096 + 2 * size - 8)
        file.write(struct.pack("<Q", marker))
    biopsy("extract", path, "-o", tmp_path / "copy.tflite", "--nodes", "0-1")
    try:
        row = run(tmp_path / "copy.tflite", {"index": np.int32([rows // 2 - 1])})["row_1"]
        assert row.tobytes()[-8:] == struct.pack("<Q", marker)
    finally:
        (tmp_path / "copy.tflite").unlink()


def test_inspect_shows_options_quantisation_and_padding(tmp_path):
    text = biopsy("inspect", tflite_models.quantised_cnn(tmp_path / "model.tflite", layers=1), "--nodes").stdout
    for part in ("int8[1,12,12,8] (scale 0.021, zero point 0)", "padding = 'SAME'", "resolved padding: 1+1, 1+1"):
        assert part in text
