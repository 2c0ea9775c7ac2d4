"""`compare CONVERTED ORIGINAL` where the two are of different formats."""

import json
import os
import subprocess

import numpy as np
import pytest

from support import pt2_models, tflite_models
from support.cli import ROOT, biopsy, biopsy_json
from support.onnx_models import parse, save
from support.twin_formats import write_converted, write_original

OUTPUTS = "--port", "t28=wave", "--port", "t29=curve"


def pair(folder, faults=(), **sizes):
    original = write_original(folder, **{name: size for name, size in sizes.items() if name != "scale"})
    return write_converted(folder, faults, **sizes), original, "--inputs", folder / "inputs.npz"


def located(*arguments, status=1):
    return biopsy_json("compare", *arguments, "--locate", status=status)


@pytest.mark.parametrize("sizes", [{}, {"channels": 5, "side": 5}], ids=["layout shows", "equal sizes"])
def test_a_right_conversion_agrees_in_either_direction(tmp_path, sizes):
    converted, original, *inputs = pair(tmp_path, **sizes)
    for arguments in (converted, original, *inputs), (original, converted, *inputs), (converted, original):
        report = located(*arguments, status=0)
        assert (report["segments"], report["first_wrong"], report["coverage"]["outputs_judged"]) == ([], None, 2)
        assert min(figures["sqnr_db"] for figures in report["figures"]) > 100
        assert any("paired by their data" in warning for warning in report["warnings"])


@pytest.mark.parametrize("sizes", [{}, {"channels": 5, "side": 5}], ids=["layout shows", "equal sizes"])
@pytest.mark.parametrize("block", [0, 2, 3])
@pytest.mark.parametrize(
    ("fault", "ops", "nodes"),
    [
        ("weights", ["PAD", "CONV_2D"], ["conv", "relu"]),
        ("padding", ["PAD", "CONV_2D"], ["conv", "relu"]),
        ("activation", ["PAD", "CONV_2D"], ["conv", "relu"]),
        ("slight", ["PAD", "CONV_2D"], ["conv", "relu"]),
        ("operands", ["SUB"], ["skip"]),
    ],
)
def test_only_the_guilty_segment_is_named_in_the_terms_of_both_models(tmp_path, fault, ops, nodes, block, sizes):
    report = located(*pair(tmp_path, {block: fault}, **sizes), *OUTPUTS)
    assert report["segments"] == [report["first_wrong"]]
    first = report["first_wrong"]
    assert (first["converted_ops"], first["nodes"]) == (ops, [f"{node}{block}" for node in nodes])
    assert first["converted_indices"][-1] == 3 * block + (4 if ops == ["SUB"] else 3)


def test_the_first_of_two_faults_is_named_unless_the_other_does_far_more_harm(tmp_path):
    report = located(*pair(tmp_path, {1: "padding", 2: "operands"}), *OUTPUTS)
    assert [segment["nodes"] for segment in report["segments"]] == [["conv1", "relu1"], ["skip2"]]
    assert report["first_wrong"]["nodes"] == ["conv1", "relu1"]
    report = located(*pair(tmp_path, {1: "slight", 2: "operands"}), *OUTPUTS)
    assert (len(report["segments"]), report["first_wrong"]["nodes"]) == (2, ["skip2"])


def test_rounding_is_told_from_a_fault(tmp_path):
    healthy = located(*pair(tmp_path, scale=0.005), "--sqnr", 30, status=0)
    assert (len(healthy["segments"]), healthy["first_wrong"]) == (4, None)
    assert located(*pair(tmp_path, {1: "weights"}, scale=0.005), *OUTPUTS)["first_wrong"]["nodes"] == ["conv1", "relu1"]


def test_outputs_that_nothing_tells_apart_get_a_message_and_a_flag(tmp_path):
    arguments = pair(tmp_path, {3: "operands"})
    message = biopsy("compare", *arguments, status=2).stderr
    assert "ambiguous which of the outputs" in message
    assert "--port 't28=" in message
    assert biopsy_json("compare", *arguments, *OUTPUTS, status=1)["verdict"] == "differ"


def test_the_users_pairing_stands(tmp_path):
    arguments = pair(tmp_path, channels=5, side=5)
    right = "--port", "in0=right:0,2,3,1", "--port", "in1=left:0,2,3,1"
    assert biopsy_json("compare", *arguments, *right)["verdict"] == "agree"
    for wrong in ("in0=left:0,2,3,1", "in1=right:0,2,3,1"), ("in0=right:0,1,2,3", "in1=left:0,2,3,1"):
        flags = [word for port in wrong for word in ("--port", port)]
        assert biopsy_json("compare", *arguments, *flags, *OUTPUTS, status=1)["verdict"] == "differ"
    for typo in "in0=nonesuch", "in0=right:0,2,2,1", "in0=right:1,0":
        assert "'in0', 'in1' against 'left', 'right'" in biopsy("compare", *arguments, "--port", typo, status=2).stderr


def test_narrower_integers_a_dropped_batch_and_an_unused_input_are_no_obstacle(tmp_path):
    table = np.arange(12, dtype=np.float32).reshape(6, 2)
    text = "g (int64[1,3] ids, float[7] unused) => (float[1,3,2] y) { y = Gather(table, ids) }"
    original = save(parse(text, table=table), tmp_path / "original.onnx")
    b = tflite_models.Builder()
    operands = [b.constant("table", table), b.input("serving_default_ids:0", (3,), "int32")]
    b.graph.outputs = [b.op("GATHER", operands, [b.tensor("out", (3, 2))])]
    report = located(b.save(tmp_path / "converted.tflite"), original, status=0)
    assert any("has the input 'unused'" in warning for warning in report["warnings"])


def test_the_page_shows_both_sides(tmp_path):
    biopsy("compare", *pair(tmp_path, {2: "weights"}), *OUTPUTS, "--locate", "--html", tmp_path / "page.html", status=1)
    page = (tmp_path / "page.html").read_text()
    assert all(word in page for word in ("conv2", "CONV_2D", "converted operators"))


LIVE = """
import dataclasses, json, torch, biopsy

@dataclasses.dataclass
class Pooled:
    pooled: torch.Tensor
torch.export.register_dataclass(Pooled, serialized_type_name="mine.Pooled")

class Pooling(torch.nn.Module):
    def forward(self, x, mask):
        if mask.all():
            return x.mean(1)
        return (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

class Text(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU(), torch.nn.LayerNorm(8))
        self.pooling, self.head = Pooling(), torch.nn.Linear(8, 3)
    def forward(self, x, mask):
        return Pooled(self.head(self.pooling(self.layers(x), mask)))

class Traced(Text):
    def forward(self, x, mask):
        return super().forward(x, mask).pooled

class Picture(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = torch.nn.Conv2d(3, 4, 3), torch.nn.Conv2d(4, 2, 1)
    def forward(self, image):
        x = self.first(image).relu_()
        x += torch.nn.functional.avg_pool2d(x, 3, stride=1, padding=1, divisor_override=4)
        return self.last(x)

def summary(result):
    first = result.first_wrong
    return [result.verdict, first and [first.ops, first.modules, first.sources, first.converted_ops]]

torch.manual_seed(0)
text, traced, x, full = Text().eval(), Traced().eval(), torch.randn(2, 5, 8), torch.ones(2, 5, dtype=torch.int64)
traced.load_state_dict(text.state_dict())
torch.onnx.export(traced, (x, full), "traced.onnx", dynamo=False)
padded = (torch.arange(5) < torch.tensor([[5], [2]])).long()
picture, image = Picture().eval(), torch.randn(1, 3, 8, 8)
torch.onnx.export(picture, (image,), "picture.onnx", verbose=False)
print(json.dumps({
    "padded": summary(biopsy.compare("traced.onnx", text, inputs=(x, padded), locate=True)),
    "full": summary(biopsy.compare("traced.onnx", text, inputs={"x": x.numpy(), "mask": full.numpy()})),
    "divisor": summary(biopsy.compare("picture.onnx", picture, inputs=(image,), locate=True)),
}))
"""


def test_an_export_is_set_against_the_live_module(tmp_path):
    (tmp_path / "live.py").write_text(LIVE)
    variables = os.environ | {"PYTHONPATH": str(ROOT / "python"), "BIOPSY_PYTHON": pt2_models.PYTHON}
    result = subprocess.run([pt2_models.PYTHON, "live.py"], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout.splitlines()[-1])
    assert found["full"] == ["agree", None]
    verdict, (_, modules, sources, converted_ops) = found["padded"]
    assert (verdict, modules, converted_ops) == ("differ", ["pooling"], ["ReduceMean"])
    assert "live.py:13: return (x * mask" in sources[-1]
    _, (ops, _, sources, converted_ops) = found["divisor"]
    assert (ops, converted_ops) == (["aten.avg_pool2d.default"], ["AveragePool"])
    assert "divisor_override=4" in sources[0]
