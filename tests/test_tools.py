"""The contract of every built-in converter, and of every runner with a conversion inside. Two are tested in CI."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.cli import ROOT, biopsy, biopsy_json
from support.onnx_models import normal, parse, save

LIGHT = {"onnxoptimizer", "tract"}
ENVIRONMENTS = dict.fromkeys(["ncnn", "mnn"], "tools-edge") | {"torch-onnx": "torch"}
KEYS = {"opset": ["to=18"], "quantize": ["mode=dynamic", "mode=static"], "float16": ["", "tool=onnxruntime"]}

PROGRAM = """
import sys, torch
class Small(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(3, 4, 3)
    def forward(self, image, shift):
        return self.conv(image).relu() + shift, image.mean((2, 3))
torch.manual_seed(0)
torch.export.save(torch.export.export(Small(), (torch.randn(1, 3, 8, 8), torch.randn(1, 4, 6, 6))), sys.argv[1])
"""


def tools():
    for file in sorted((ROOT / "python/biopsy/workers").glob("*.py")):
        reads = re.search(r'^READS = "(\w+)"', file.read_text(), re.MULTILINE)
        name, _, kind = file.stem.replace("_", "-").rpartition("-")
        for keys in KEYS.get(name, [""]) if reads else []:
            own = f"tools-{name}" if (ROOT / f"tests/converters/{name}.txt").exists() else "tools-onnx"
            python = Path(sys.prefix, ENVIRONMENTS.get(name, own), "bin/python")
            spec = f"{name}:{keys}{',' * bool(keys)}python={python}"
            flags = ["--convert", spec] if kind == "converter" else ["--runner", spec]
            if (kind, reads[1]) == ("driver", "pt2"):
                flags += ["--reference", f"torch:backend=eager,python={python}"]
            marks = [] if name in LIGHT else [pytest.mark.slow]
            yield pytest.param((reads[1], python, flags), id=f"{name}:{keys}".rstrip(":"), marks=marks)


@pytest.fixture(params=list(tools()))
def tool(request, tmp_path):
    """A small network with two inputs and two outputs, the flags for the tool, and its interpreter."""
    extension, python, flags = request.param
    model = tmp_path / f"model.{extension}"
    if extension == "pt2":
        subprocess.run([python, "-c", PROGRAM, model], check=True, capture_output=True)
    else:
        text = """g (float[1,3,8,8] image, float[1,4,6,6] shift) => (float[1,4,6,6] features, float[1,3,1,1] means) {
            a = Conv<kernel_shape=[3,3], strides=[1,1], pads=[0,0,0,0], dilations=[1,1], group=1>(image, w, b)
            r = Relu(a)  features = Add(r, shift)  means = GlobalAveragePool(image)
        }"""
        network = parse(text, 17, 9, w=normal(4, 3, 3, 3), b=normal(4))
        del network.opset_import[1:]
        save(network, model)
    np.savez(tmp_path / "inputs.npz", image=normal(1, 3, 8, 8), shift=normal(1, 4, 6, 6))
    return model, ["--inputs", tmp_path / "inputs.npz", *flags], python


def test_a_working_model_passes_and_nothing_is_left_beside_it(tool, tmp_path):
    model, flags, _ = tool
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    report = biopsy_json("repro", model, *flags, "-o", tmp_path / "out", status=1)
    assert (report["outcome"], report["coverage"]["outputs_judged"]) == ("does_not_fail", 2)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_its_folder_runs_by_itself_with_public_pins(tool, tmp_path):
    """A reference that is always off makes any tool fail."""
    model, flags, python = tool
    driver = "torch_driver" if model.suffix == ".pt2" else "onnxruntime_driver"
    keys = "backend='eager'" if model.suffix == ".pt2" else "opt='none'"
    (tmp_path / "off.py").write_text(
        f"import sys\nsys.path.insert(0, {str(ROOT / 'python/biopsy/workers')!r})\nimport {driver}\n"
        f"def load(path):\n    model = {driver}.load(path, {keys})\n"
        "    return lambda inputs: {name: y + 100 for name, y in model(inputs).items()}\n"
    )
    flags = [*flags[:4], "--reference", f"{tmp_path}/off.py:python={python}", "--rtol", 0.1, "--atol", 0.1]
    biopsy("repro", model, *flags, "-o", tmp_path / "out", "--max-checks", 12)
    assert subprocess.run([python, "-I", tmp_path / "out/run.py"], capture_output=True).returncode == 1
    (pins,) = re.findall(r"pip install (.*)", (tmp_path / "out/REPORT.md").read_text())
    assert all(re.fullmatch(r"[\w-]+==\d[\w.+]*\w", pin) for pin in pins.split()), pins


def test_an_unknown_key_is_refused(tool):
    model, flags, _ = tool
    assert "key" in biopsy("run", model, *flags[:3], flags[3] + ",nonesuch=1", status=2).stderr
