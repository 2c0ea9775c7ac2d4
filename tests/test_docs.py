"""Every command and script that the manual shows, run as written. test_install.py has those that build."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from models import encoder, encoder_inputs, with_gemm_bug

from support import converted, devices, glow_models, mindir_models, pt2_models, tflite_models, twin_formats
from support.cli import EXECUTABLE, ROOT, biopsy
from support.onnx_models import op_types, parse, save

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# An external delegate that loads, and takes no node.
DELEGATE = """
static int prepare(void* context, void* delegate) { return 0; }
static void* delegate[7] = {0, prepare};
void* tflite_plugin_create_delegate() { return delegate; }
void tflite_plugin_destroy_delegate() {}
"""


def blocks(page, *languages):
    return re.findall(rf"^```(?:{'|'.join(languages)})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    """Each command with the lines of output that the page shows."""
    for block in blocks(page, "sh"):
        yield from ((line, []) for line in block.splitlines() if line.startswith("biopsy "))
    for block in blocks(page, "console"):
        for command, *shown in map(str.splitlines, re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]):
            yield command, [line.removesuffix("...").strip() for line in shown]


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)


def demo_files(folder):
    model = with_gemm_bug(encoder())
    for port in model.graph.input:  # The planted bug fits one size only, and some commands generate their inputs.
        for dim, size in zip(port.type.tensor_type.shape.dim, encoder_inputs()[port.name].shape, strict=True):
            dim.dim_value = size
    save(model, folder / "model.onnx")
    np.savez(folder / "inputs.npz", **encoder_inputs())


def reducing_files(folder):
    demo_files(folder)
    tflite_models.quantised_cnn(folder / "model.tflite", layers=3, culprit_after=1)
    script(folder / "vendor_compiler", '#!/bin/sh\nbiopsy inspect "$1" | sed s/LEAKY_RELU/unsupported/')
    (folder / "reply.txt").write_text("X__3 is wrong")


def witnesses_files(folder):
    demo_files(folder)
    shutil.copy(ROOT / "examples/half_precision_runner.py", folder / "theirs.py")


def blaming_files(folder):
    reducing_files(folder)
    biopsy("repro", "model.onnx", "-o", "report", "--inputs", "inputs.npz", cwd=folder)


def measuring_files(folder):
    demo_files(folder)
    tflite_models.quantised_cnn(folder / "model.tflite", layers=3)
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "npu.so"], input=DELEGATE.encode(), check=True
    )
    for name, dtype in ("half", "float16"), ("original", "float"):
        save(parse(f"g ({dtype}[4] x) => ({dtype}[4] y) {{ y = Tanh(x) }}"), folder / f"{name}.onnx")
    biopsy("explode", folder / "model.tflite", "-o", folder / "pieces", "--record")


def converting_files(folder):
    save(converted.dynamic(converted.mlp()), folder / "int8.onnx")
    save(converted.mlp(), folder / "original.onnx")
    converted.write_samples(folder / "samples", [converted.sample(seed) for seed in range(3)])


def converters_files(folder):
    converted.write_padded_pool(folder)
    (folder / "tools").symlink_to(Path(sys.prefix, "tools-onnx"))


def exports_files(folder):
    twin_formats.write_original(folder)
    twin_formats.write_converted(folder, {2: "slight"})


def runners_files(folder):
    save(parse("g (float[4] x) => (float[4] y) { e = Exp(x)  y = Log(e) }"), folder / "model.onnx")
    for name, target in ("new", sys.prefix), ("old", sys.prefix), ("examples", ROOT / "examples"):
        (folder / name).symlink_to(target)


def mindir_files(folder):
    shutil.copy(mindir_models.exported("plain"), folder / "net.mindir")
    (folder / "mindspore-env").symlink_to(Path(mindir_models.PYTHON).parents[1])


def pytorch_files(folder):
    shutil.copy(pt2_models.exported("shift"), folder / "model.pt2")
    np.savez(folder / "inputs.npz", **pt2_models.inputs_of("shift"))
    (folder / "torch-env").symlink_to(Path(pt2_models.PYTHON).parents[1])


def glow_files(folder):
    glow_models.chain(folder)
    for name in ("input_0.onnx", "output_0.onnx"):
        glow_models.save_sample(folder / name, glow_models.Edge("secret_a", "float", (2, 24)).tensor())
    script(folder / "check.sh", blocks(ROOT / "docs" / "glow.md", "sh")[1])
    script(folder / "my_glow_runner", '#!/bin/sh\n! { test -s "$4" && grep -q Glow_Swish "$2"; }')


def shaders_files(folder):
    (folder / "conv.glsl").write_text("value_0 = $weights[gid.x]$ * $stride$ + $bias$;")
    (folder / "conv.json").write_text(blocks(ROOT / "docs" / "shaders.md", "json")[0])
    (folder / "relu.json").write_text(json.dumps({"source": "value_0 = max(value_0, $gain$);", "parameters": ["gain"]}))


def checking_files(folder):
    (folder / "models").mkdir()
    save(parse("g (float[4] x) => (float[4] y) { y = Tanh(x) }"), folder / "models" / "net.onnx")
    program = "import onnxruntime\nonnxruntime.InferenceSession('models/net.onnx').run(None, {'x': [1.0, 2, 3, 4]})"
    (folder / "app.py").write_text(program)


def costs_files(folder):
    (folder / "old").symlink_to(Path(sys.prefix, "onnxruntime-1.24.2"))
    save(encoder(), folder / "model.onnx")
    np.savez(folder / "inputs.npz", **encoder_inputs())


def accelerators_files(folder):
    devices.write_network(folder)
    shutil.copy(devices.IMITATION, folder)


FILES = {
    "accelerators": accelerators_files,
    "checking": checking_files,
    "costs": costs_files,
    "reducing": reducing_files,
    "blaming": blaming_files,
    "witnesses": witnesses_files,
    "measuring": measuring_files,
    "converting": converting_files,
    "converters": converters_files,
    "exports": exports_files,
    "runners": runners_files,
    "mindir": mindir_files,
    "pytorch": pytorch_files,
    "glow": glow_files,
    "shaders": shaders_files,
}
# These find something, and so exit with 1.
NEGATIVE = re.compile(
    r"run\.py|compare model.onnx (?!--runner onnxruntime|.*fake_|.*python=old)"
    r"|compare (int8.onnx|converted)|repro net.mindir"
)


def environment(folder):
    path = [folder, Path(EXECUTABLE).parent, Path(sys.executable).parent, os.environ["PATH"]]
    return os.environ | {"PATH": os.pathsep.join(map(str, path)), "PYTHONPATH": str(ROOT / "python")}


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands(page))], ids=lambda page: page.stem)
def test_the_commands_of_a_page_do_what_it_shows(page, tmp_path):
    FILES.get(page.stem, demo_files)(tmp_path)
    for command, shown in commands(page):
        result = subprocess.run(
            command, shell=True, cwd=tmp_path, env=environment(tmp_path), capture_output=True, text=True
        )
        assert result.returncode == (1 if NEGATIVE.search(command) else 0), f"{command}\n{result.stdout}{result.stderr}"
        for line in shown:
            assert line in result.stdout, command


def test_the_python_example(tmp_path):
    demo_files(tmp_path)
    (example,) = blocks(ROOT / "docs" / "python.md", "python")
    subprocess.run([sys.executable, "-c", example], cwd=tmp_path, env=environment(tmp_path), check=True)
    assert op_types(tmp_path / "from_python" / "model.onnx") == ["Transpose", "Gemm"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
