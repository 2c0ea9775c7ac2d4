"""For `make test-gpu`: real devices, with TF32 on and off. Healthy models first, then a planted bug."""

import os
import subprocess

import pytest

from support.devices import IMITATION, assert_ships, repro, write_network
from support.runtimes import WORKERS

pytestmark = [pytest.mark.gpu, pytest.mark.parametrize("tf32", [True, False])]

PYTHON = os.environ.get("BIOPSY_GPU_PYTHON", "python3")
DEVICE = os.environ.get("BIOPSY_GPU_DEVICE", "cuda")
PROVIDER = DEVICE.upper()

EXPORT = """
import sys, torch
from torch import nn
torch.manual_seed(0)
layers = [nn.Conv2d(32, 64, 3), nn.ReLU(), nn.Conv2d(64, 64, 3), nn.Flatten(2), nn.Linear(256, 256), nn.Sigmoid()]
model = nn.Sequential(*layers, nn.Linear(256, 64), nn.LayerNorm(64)).eval()
torch.export.save(torch.export.export(model, (torch.randn(4, 32, 20, 20),)), sys.argv[1])
"""
# Neither states its precision, so the probes have to find it.
WRONG_TORCH = f"""
import runpy, torch
driver = runpy.run_path({str(WORKERS / "torch_driver.py")!r})

class Wrong(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **(keywords or {{}}))
        return result * 1.05 if "sigmoid" in str(function) else result

def load(path, **keys):
    model = driver["load"](path, **keys)

    def run(inputs):
        with Wrong():
            return model(inputs)
    return run
"""
WRONG_ONNXRUNTIME = f"""
import runpy, onnx
driver = runpy.run_path({str(WORKERS / "onnxruntime_driver.py")!r})
add_error = runpy.run_path({str(IMITATION)!r})["add_error"]

def load(path, **keys):
    model = onnx.load(path)
    add_error(model, "Softmax", 0.05)
    return driver["load"](model.SerializeToString(), **keys)
"""


def test_torch(tmp_path, tf32):
    subprocess.run([PYTHON, "-c", EXPORT, tmp_path / "model.pt2"], check=True)
    arguments = [tmp_path / "model.pt2", "--reference", f"torch:backend=eager,device=cpu,python={PYTHON}"]
    keys = f"backend=eager,device={DEVICE},tf32={tf32},python={PYTHON}"
    assert repro(arguments, f"torch:{keys}", tmp_path / "healthy")["outcome"] == "does_not_fail"
    (tmp_path / "wrong.py").write_text(WRONG_TORCH)
    report = repro(arguments, f"{tmp_path / 'wrong.py'}:{keys}", tmp_path / "out")
    assert (report["outcome"], report["nodes"]["after"]) == ("written", 1)
    assert "sigmoid" in report["title"]


def test_onnxruntime(tmp_path, tf32):
    arguments = write_network(tmp_path)
    keys = f"provider={PROVIDER},provider.use_tf32={int(tf32)},python={PYTHON}"
    assert repro(arguments, f"onnxruntime:{keys}", tmp_path / "healthy")["outcome"] == "does_not_fail"
    (tmp_path / "wrong.py").write_text(WRONG_ONNXRUNTIME)
    assert_ships(repro(arguments, f"{tmp_path / 'wrong.py'}:{keys}", tmp_path / "out"), tmp_path / "out", "Softmax")
