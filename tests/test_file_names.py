"""File names that are not UTF-8, such as those of an old Latin-1 disk."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from models import encoder, encoder_inputs, with_gemm_bug

from support import mindir_models, pt2_models, tflite_models
from support.cli import ROOT, biopsy, biopsy_json, run_script
from support.onnx_models import normal, op_types, parse, save

E = os.fsdecode(b"\xe8")
RUNTIMES = Path(sys.prefix, "runtimes", "bin", "python")
OWN_RUNNER = """import onnxruntime as ort
def load(path):
    session = ort.InferenceSession(path)
    return lambda inputs: dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs)))
"""


@pytest.fixture(autouse=True)
def on_a_latin1_disk(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    for name in (f"pi{E}ce", f"{E}ph{E}m{E}re"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / f"pi{E}ce")
    monkeypatch.setenv("TMPDIR", str(tmp_path / f"{E}ph{E}m{E}re"))


def product(name: str, has_data_file: bool) -> str:
    """Saved elsewhere and moved, since onnx itself takes no such path."""
    plain = Path.cwd().parent
    model = parse("g (float[1,64] x) => (float[1,64] y) { y = MatMul(x, w) }", w=normal(64, 64))
    onnx.save(model, plain / "model.onnx", save_as_external_data=has_data_file, location="weights")
    if has_data_file:
        shutil.move(plain / "weights", "weights")
    np.save(f"entr{E}e.npy", normal(1, 64))
    return shutil.move(plain / "model.onnx", name)


def assert_it_multiplies(model: str, *flags: Any) -> None:
    (file,) = biopsy_json("run", model, "--inputs", f"entr{E}e.npy", "-o", f"r{E}sultat.npz", *flags)["files"]
    assert file == f"r{E}sultat.npz"
    np.testing.assert_allclose(np.load(file)["y"], normal(1, 64) @ normal(64, 64), atol=1e-3)


@pytest.mark.parametrize(
    "runner",
    ["onnx-reference", f"openvino:python={RUNTIMES}", f"opencv:python={RUNTIMES}"],
    ids=["onnx", "openvino", "opencv"],
)
def test_every_runner_of_onnx(runner: str) -> None:
    assert_it_multiplies(product("model.onnx", has_data_file=True), "--runner", runner)


@pytest.mark.parametrize("has_data_file", [False, True])
@pytest.mark.parametrize("via", [[], ["--via", "env"]], ids=len)
def test_the_models_own_name(has_data_file: bool, via: list[str]) -> None:
    Path(f"EX{E}CUTEUR.PY").write_text(OWN_RUNNER)
    runner = f"EX{E}CUTEUR.PY:python={sys.executable}"
    assert_it_multiplies(product(f"mod{E}le.onnx", has_data_file), "--runner", runner, *via)


def test_a_locale_that_is_not_utf8(monkeypatch: pytest.MonkeyPatch) -> None:
    for name, value in ("LC_ALL", "C"), ("PYTHONUTF8", "0"):
        monkeypatch.setenv(name, value)
    assert_it_multiplies(product("mod\u00e8le.onnx", has_data_file=True))


def test_litert() -> None:
    biopsy("run", tflite_models.quantised_cnn(Path(f"mod{E}le.tflite"), layers=2))


@pytest.mark.slow
def test_mindspore() -> None:
    biopsy("run", shutil.copy(mindir_models.exported("plain"), f"mod{E}le.mindir"), "--runner", mindir_models.RUNNER)


@pytest.mark.slow
def test_torch_compile() -> None:
    biopsy("run", shutil.copy(pt2_models.exported("shift"), f"mod{E}le.pt2"), "--runner", pt2_models.runner("dynamo"))


def test_a_check_can_open_the_model() -> None:
    opens = f"{sys.executable} -c 'import onnxruntime, sys; onnxruntime.InferenceSession(sys.argv[1])' {{model}}"
    report = biopsy_json("reduce", product(f"mod{E}le.onnx", False), "-o", "out", "--check", opens, status=1)
    assert report["outcome"] == "does_not_fail"


def test_repro_and_blame() -> None:
    save(with_gemm_bug(encoder(1)), Path(f"mod{E}le.onnx"))
    np.savez(f"entr{E}e.npz", **encoder_inputs())
    folder = Path(f"r{E}sultat")
    biopsy_json("repro", f"mod{E}le.onnx", "-o", folder, "--inputs", f"entr{E}e.npz")
    assert op_types(folder / "model.onnx") == ["Transpose", "Gemm"]
    assert run_script(folder.absolute()).returncode == 1
    assert not any(b"\xe8le" in file.read_bytes() or b"udce8" in file.read_bytes() for file in folder.rglob("*.*"))
    provenance = json.loads(Path(f"{folder}.private/provenance.json").read_text())
    assert Path(provenance["original"]).samefile(f"mod{E}le.onnx")
    assert "GemmTransposeFusion" in json.dumps(biopsy_json("blame", folder))


def test_a_journal_keeps_a_message_with_such_a_name() -> None:
    save(parse("g (float[2] x) => (float[2] y) { a = Sin(x)  y = Neg(a) }"), Path("model.onnx"))
    check = f"echo >> calls; ! grep -q Neg {{model}} || {{ echo 'cannot read caf{E} now'; false; }}"
    arguments = ["reduce", "model.onnx", "-o", "out", "--check", check, "--fail-regex", "read.*now"]
    assert f"caf{E}" in biopsy_json(*arguments)["failure"]["message"]
    first_calls = len(Path("calls").read_text())
    assert f"caf{E}" in biopsy_json(*arguments, "--resume")["failure"]["message"]
    assert len(Path("calls").read_text()) < 1.5 * first_calls


def test_the_python_api() -> None:
    program = f"""if True:
        import biopsy, os
        result = biopsy.run({product(f"mod{E}le.onnx", False)!a}, inputs="entr\\udce8e.npy", output="r\\udce8s.npz")
        assert os.path.exists(result.files[0]) and result.arrays["y"].shape == (1, 64)
        result._repr_html_().encode()"""
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": str(ROOT / "python")}, check=True)
