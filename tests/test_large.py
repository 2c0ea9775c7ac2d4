"""A model of more than 256 MB is walked through in windows, and one of more than 2 GB gets a data file."""

import numpy as np
import onnx
import pytest
from buried import TOKENS, bury
from models import Encoder, write

from support.cli import biopsy, biopsy_json, run_script
from support.onnx_models import op_types, parse

pytestmark = pytest.mark.slow
WIDTH = 512


@pytest.fixture(scope="module", params=["external", "inline"])
def host(tmp_path_factory, request):
    path = tmp_path_factory.mktemp("large") / "host.onnx"
    write(Encoder(layers=24, width=WIDTH, heads=4, vocab=1000, external=request.param == "external"), path)
    return path


@pytest.mark.parametrize(
    ("bug", "layer", "ops", "optimizer"),
    [
        ("wrong_product", 9, ["Transpose", "Gemm"], "GemmTransposeFusion"),
        ("error_at_load", 23, ["Relu", "Clip"], "FuseReluClip"),
    ],
)
def test_a_bug_is_found_in_its_window_and_its_cure_is_tried_on_the_whole(host, tmp_path, bug, layer, ops, optimizer):
    model = host.with_name(f"{bug}.onnx")
    bury(host, bug, layer, WIDTH, model)
    result = biopsy("repro", model, "-o", tmp_path / "out", "--dim", f"seq={TOKENS}")
    assert "walking through it" in result.stderr
    assert op_types(tmp_path / "out" / "model.onnx") == ops
    assert f"{optimizer} cures it" in result.stdout
    assert "in the original model too" in result.stdout
    assert run_script(tmp_path / "out").returncode == 1


def amplifying_model(path, second_bug):
    """The demo's Gemm bug, and then layers that each make an error larger. Pad and MaxPool are fused wrongly too."""
    width, layers = 2048, 17
    random = np.random.default_rng(0)
    weights = {f"w{i}": random.standard_normal((width, width), np.float32) * 6 / width**0.5 for i in range(layers)}
    body = " ".join(f"m{i} = MatMul(h{i}, w{i})  h{i + 1} = Tanh(m{i})" for i in range(layers))
    pool = "MaxPool" if second_bug else "LpPool"
    text = f"""g (float[32,32] x) => (float[1,1,33,65] y) {{
        same = Transpose<perm = [0, 1]>(x)  product = Gemm(same, square)  row = Reshape(product, flat)
        h0 = Concat<axis = 1>(row, row)  {body}
        image = Reshape(h{layers}, plane)  padded = Pad(image, pads)  y = {pool}<kernel_shape = [2, 2]>(padded) }}"""
    sizes = {"flat": np.array([1, -1]), "plane": np.array([1, 1, 32, 64]), "pads": np.array([0, 0, 1, 1] * 2)}
    onnx.save(parse(text, square=random.standard_normal((32, 32), np.float32), **sizes, **weights), path)
    return path


@pytest.mark.parametrize("second_bug", [False, True])
def test_only_a_second_bug_and_no_rounding_keeps_a_workaround_from_curing_the_whole(tmp_path, second_bug):
    report = biopsy_json("repro", amplifying_model(tmp_path / "model.onnx", second_bug), "-o", tmp_path / "out")
    assert report["cause"]["optimizers"] == ["GemmTransposeFusion"]
    assert report["cause"]["cures_original"] is not second_bug


def test_a_model_that_needs_a_data_file_keeps_inline_what_the_runtime_reads_only_there(tmp_path):
    parts, rows = [f"p{i}" for i in range(512)], 1 << 20
    text = f"""g (int64[1] i) => (float[1,512] y) {{ row = Gather(table, i)  moved = Add(row, sparse)
        {", ".join(parts)} = Split<axis = 1>(moved, sizes)  y = Concat<axis = 1>({", ".join(parts)}) }}"""
    model = parse(text, sizes=np.ones(512, np.int64))
    values, places = (onnx.numpy_helper.from_array(array) for array in (np.ones(512, np.float32), np.arange(512)))
    sparse = onnx.helper.make_sparse_tensor(values, places, [512])
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["sparse"], sparse_value=sparse))
    table = model.graph.initializer.add(name="table", data_type=onnx.TensorProto.FLOAT, dims=[rows, 512])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table")
    with (tmp_path / "table").open("wb") as file:
        file.truncate(rows * 512 * 4)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    biopsy("extract", tmp_path / "model.onnx", "-o", tmp_path / "cut.onnx", "--from", "i", "--to", "y")
    (outputs,) = biopsy_json("run", tmp_path / "cut.onnx")["samples"][0]["outputs"]
    assert (outputs["min"], outputs["max"]) == (1, 1)


def test_a_working_one_gets_no_folder(host, tmp_path):
    report = biopsy_json("repro", host, "-o", tmp_path / "out", "--dim", f"seq={TOKENS}", status=1)
    assert report["outcome"] == "does_not_fail"
