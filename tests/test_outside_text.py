"""What a check, a runtime or a runner's settings can bring into a repro folder."""

import json
import os
import shlex

import numpy as np
import onnx
import pytest

from support.cli import biopsy, biopsy_json, run_script
from support.onnx_models import normal, parse, save


def gemm_bug():
    """onnxruntime 1.26.0 takes any Transpose before a Gemm for a real one."""
    return parse(
        "g (float[8,8] x) => (float[8,8] y) { t = Transpose<perm = [0, 1]>(x)  y = Gemm(t, w) }", w=normal(8, 8)
    )


@pytest.fixture
def model(tmp_path):
    return save(gemm_bug(), tmp_path / "model.onnx")


def text_of(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*.*")).decode("latin-1")


def test_a_checks_message_keeps_only_what_is_public(model, tmp_path):
    private = [
        "`/home/zofia/falcon/a.bin`",
        "/mnt/Quarterly Forecast/zofia.bin,",
        "../heron/b.bin,",
        r"C:\Users\Nowak\c.bin,",
        "mirek@kestrel.example",
        "https://wiki.osprey.example/page?ticket=55123",
        "licence=QX7Z-93KD-11PA",
        "10.44.17.203",
    ]
    message = f"error: unsupported operator Gemm in gemm_kernel.cc:41 {' '.join(private)}"
    check = f"! grep -q Gemm {{model}} || {{ printf '%s\\n' {shlex.quote(message)}; exit 1; }}"
    biopsy("repro", model, "-o", tmp_path / "out", "--check", check, "--fail-regex", "unsupported")
    shipped = text_of(tmp_path / "out")
    words = "zofia falcon Quarterly Forecast heron Nowak mirek kestrel osprey 55123 QX7Z 93KD 10.44"
    assert [word for word in words.split() if word in shipped] == []
    assert "error: unsupported operator Gemm in gemm_kernel.cc:41" in shipped
    assert run_script(tmp_path / "out", check).returncode == 1


@pytest.mark.parametrize(
    ("setting", "argument"),
    [("config.acme.license_key=AB12CD34", "KEY=..."), ("config.session.cache_id=K9Z2", "config.session.cache_id=...")],
)
def test_a_private_setting_becomes_an_argument(model, tmp_path, setting, argument):
    out, public = tmp_path / "out", "config.session.disable_prepacking=1"
    biopsy("repro", model, "-o", out, "--runner", f"onnxruntime:{public},{setting}")
    value = setting.partition("=")[2]
    assert not any(word in text_of(out) for word in ("acme", "license", value))
    assert public in text_of(out)
    assert f"python run.py {argument}" in text_of(out)
    assert [run_script(out, *given).returncode for given in ([], [setting])] == [2, 1]
    biopsy("audit", out, "--against", model)
    (out / "notes.txt").write_text(f"ask for {value}")
    assert "a private setting" in biopsy("audit", out, "--against", model, status=1).stdout


FAILING_RUNNER = """
def describe(**keys):
    return "kestrelrt 3.1"

def load(path, **keys):
    if b"Conv" in open(path, "rb").read():
        return lambda inputs: {}
    raise RuntimeError(f"cannot compile the model on {keys} with {__file__} for ann")
"""


def test_nothing_of_a_custom_runner_or_its_user_is_shipped(model, tmp_path):
    (tmp_path / "falcon_runner.py").write_text(FAILING_RUNNER)
    runner = f"{tmp_path}/falcon_runner.py:heron_board=osprey7"
    report = biopsy_json("repro", model, "-o", tmp_path / "out", "--runner", runner, env=os.environ | {"USER": "ann"})
    words = ["falcon", "heron", "osprey", "kestrel", "for ann", tmp_path.name]
    assert [word for word in words if word in text_of(tmp_path / "out")] == []
    assert report["failure"]["message"].startswith("RuntimeError: cannot compile the model on")
    assert run_script(tmp_path / "out", runner).returncode == 1


def test_the_reports_own_words_and_versions_are_no_leak(model, tmp_path):
    biopsy("repro", model, "-o", tmp_path / "first")
    report = json.loads((tmp_path / "first" / "report.json").read_text())
    words = [*report, *report["versions"].values(), "Versions", "expected", "constant", "traceback"]
    words.remove(report["versions"]["reference"])
    described = gemm_bug()
    onnx.helper.set_model_props(described, {f"entry{i}": word for i, word in enumerate(words)})
    biopsy("repro", save(described, model), "-o", tmp_path / "second")


def test_a_repro_of_a_repro_raises_no_alarm(model, tmp_path):
    first = tmp_path / "first"
    biopsy("repro", model, "-o", first)
    biopsy("repro", first / "model.onnx", "-o", tmp_path / "second", "--inputs", first / "inputs.npz")


def test_allowing_one_weight_leaves_the_audit_on_for_the_others(tmp_path):
    needed, other = normal(8, 8), normal(8, 8, seed=1)
    (tmp_path / "needed").write_bytes(needed.tobytes())
    # `other` also hides in a setting, which the anonymiser keeps. Only the audit can stop that.
    text = "g (float[8,8] x) => (float[8,8] y) { a = MatMul(x, other)  y = Einsum(a, needed) }"
    check = (
        f"python3 -c \"import sys; sys.exit(open('{tmp_path}/needed', 'rb').read() in open(sys.argv[1], 'rb').read())\""
    )
    flags = ["--check", check + " {model}", "--allow-original-data"]
    for name, status in ("clean", 0), ("leaky", 1):
        model = parse(text, needed=needed, other=other)
        model.graph.node[1].attribute.append(onnx.helper.make_attribute("equation", "ij,jk->ik"))
        if name == "leaky":
            model.graph.node[1].attribute.append(
                onnx.helper.make_attribute("extra", np.frombuffer(other.tobytes()[:32], np.int64))
            )
        result = biopsy("repro", save(model, tmp_path / f"{name}.onnx"), "-o", tmp_path / name, *flags, status=status)
    assert "the audit found data of the constant 'other'" in result.stdout
