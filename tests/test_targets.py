"""Figures that a mask cannot fool, and the targets that `mend` reaches and `compare` holds a model to."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support import runtimes
from support.cli import ROOT, biopsy, biopsy_json
from support.converted import sqnr_db, write_samples
from support.onnx_models import normal, parse, save

LAYERS = " ".join(f"[mm{i}] m{i} = MatMul(h{i}, w{i}) h{i + 1} = Add(m{i}, h{i})" for i in range(5))
SAMPLES = [{"x": normal(64, 16, seed=10 + i)} for i in range(6)]
CALIBRATE = """
import numpy as np
from onnxruntime.quantization import quantize_static
feeds = iter([dict(np.load("inputs.npz"))])
quantize_static("original.onnx", "c.onnx", type("Reader", (), {"get_next": lambda _: next(feeds, None)})())
"""


def coarse_middle(folder, ending="y = Identity(h5)", **constants):
    """Five residual layers. The converted model keeps five levels of the weights of the middle one."""
    ports = "g (float[64,16] x) => (float[64,16] y)"
    kernels = {f"w{i}": normal(16, 16, seed=i) / 4 for i in range(5)}
    original = save(parse(f"{ports} {{ h0 = Neg(x) {LAYERS} {ending} }}", **kernels, **constants), folder / "o.onnx")
    for i, kernel in enumerate(kernels.values()):
        step = np.abs(kernel).max() / np.float32(2 if i == 2 else 127)
        constants |= {f"q{i}": np.rint(kernel / step).astype(np.int8), f"s{i}": step}
    decoding = " ".join(f"w{i} = DequantizeLinear(q{i}, s{i})" for i in range(5))
    converted = save(parse(f"{ports} {{ {decoding} h0 = Neg(x) {LAYERS} {ending} }}", **constants), folder / "c.onnx")
    write_samples(folder / "samples", SAMPLES)
    return converted, original, "--inputs", folder / "samples"


def mend(folder, *arguments, status=0):
    report = biopsy_json("mend", *arguments, "-o", folder / "mended.onnx", "--force", status=status)
    return report, [node for segment in report["restored"] for node in segment["nodes"]]


@pytest.mark.parametrize("fill", [-1e4, -1e9, 1e9, -3.4e38, -np.inf])
def test_a_fill_in_the_output_hides_no_error(tmp_path, fill):
    pair = coarse_middle(tmp_path, "y = Where(banned, fill, h5)", banned=np.arange(16) == 0, fill=np.float32(fill))
    report = biopsy_json("compare", *pair, status=None)
    assert max(row["sqnr_db"] for row in report["figures"] + report["outputs"]) < 20
    assert report["figures"][0]["cosine"] < 0.99
    assert mend(tmp_path, *pair, "--sqnr", 30)[1] == ["mm2"]


@pytest.mark.parametrize(("fill", "is_right"), [(-65504, True), (0, False)])
def test_a_fill_may_become_another_but_must_not_get_lost(tmp_path, fill, is_right):
    text = "g (float[4,16] x) => (float[4,16] y) { y = Where(banned, fill, x) }"
    pair = [
        save(parse(text, banned=np.arange(16) == 0, fill=np.float32(number)), tmp_path / f"{name}.onnx")
        for name, number in (("converted", fill), ("original", -1e9))
    ]
    biopsy("compare", *pair, "--sqnr", 40, status=0 if is_right else 1)


def test_the_sum_that_takes_a_mask_is_restored_after_a_default_calibration(tmp_path):
    text = """g (float[8,16] q, float[16,16] k, bool[8,16] keep) => (float[8,16] y) {
        m = Where(keep, zero, low)  s = MatMul(q, k)  [add] a = Add(s, m)  [softmax] p = Softmax(a)  y = MatMul(p, k)
    }"""
    model = parse(text, zero=np.float32(0), low=np.finfo(np.float32).min)
    del model.opset_import[1:]
    original = save(model, tmp_path / "original.onnx")
    feed = {"q": normal(8, 16), "k": normal(16, 16, seed=1), "keep": np.tile(np.arange(16) < 12, (8, 1))}
    np.savez(tmp_path / "inputs.npz", **feed)
    subprocess.run([Path(sys.prefix, "tools-onnx/bin/python"), "-c", CALIBRATE], cwd=tmp_path, check=True)
    report, restored = mend(tmp_path, tmp_path / "c.onnx", original, "--inputs", tmp_path / "inputs.npz", "--sqnr", 20)
    assert sorted(restored) == ["add", "softmax"]
    assert {segment["cause"] for segment in report["restored"]} == {"mask"}


def test_mend_goes_on_until_the_target_holds_on_the_held_out_sample(tmp_path):
    ports, rest = "g (float[4,16] x) => (float[4,16] y)", "m = MatMul(d, w)  y = Relu(m)"
    grid = {"step": np.float32(0.03), "zero": np.uint8(128)}
    original = save(parse(f"{ports} {{ d = Identity(x) {rest} }}", w=normal(16, 16)), tmp_path / "o.onnx")
    rounding = "q = QuantizeLinear(x, step, zero)  d = DequantizeLinear(q, step, zero)"
    converted = save(parse(f"{ports} {{ {rounding} {rest} }}", w=normal(16, 16), **grid), tmp_path / "c.onnx")
    samples = [{"x": normal(4, 16, seed=seed) * np.float32(scale)} for seed, scale in enumerate([1, 1, 20], 1)]
    write_samples(tmp_path / "samples", samples)
    report, _ = mend(tmp_path, converted, original, "--inputs", tmp_path / "samples", "--sqnr", 30)
    assert report["used_held_out"]
    for sample in samples:
        got, wanted = (runtimes.run(path, sample)["y"] for path in (tmp_path / "mended.onnx", original))
        assert np.allclose(got, wanted, atol=1e-3) or sqnr_db(got, wanted) >= 30


@pytest.mark.parametrize(("flag", "figure", "target"), [("--top1", "top1", 0.95), ("--cosine", "cosine", 0.999)])
def test_a_stated_target_is_reached_by_mend_and_then_is_a_gate(tmp_path, flag, figure, target):
    converted, *others = coarse_middle(tmp_path)
    before = biopsy_json("compare", converted, *others, flag, target, "--sqnr", 5, status=1)
    assert [(gate["figure"], gate["met"]) for gate in before["gates"]] == [("sqnr", True), (figure, False)]
    report, restored = mend(tmp_path, converted, *others, flag, target)
    assert (restored, report["target_db"]) == (["mm2"], None)
    (gate,) = biopsy_json("compare", tmp_path / "mended.onnx", *others, flag, target)["gates"]
    got, wanted = (
        np.concatenate([runtimes.run(path, sample)["y"] for sample in SAMPLES])
        for path in (tmp_path / "mended.onnx", others[0])
    )
    cosines = (got * wanted).sum(1) / np.linalg.norm(got, axis=1) / np.linalg.norm(wanted, axis=1)
    assert gate["reached"] == pytest.approx(np.mean(got.argmax(1) == wanted.argmax(1) if figure == "top1" else cosines))


def test_a_gate_holds_one_model_on_two_runners_too(tmp_path):
    _, original, *inputs = coarse_middle(tmp_path)
    runner = "--runner", f"{ROOT}/examples/half_precision_runner.py:ops=MatMul"
    for target, status in (40, 0), (100, 1):
        biopsy("compare", original, *inputs, *runner, "--sqnr", target, status=status)


def test_a_target_that_makes_no_sense_is_refused(tmp_path):
    pair = coarse_middle(tmp_path)
    assert "--top1 has to be a share" in biopsy("compare", *pair, "--top1", 99, status=2).stderr
    assert "say what to reach" in biopsy("mend", *pair, "-o", tmp_path / "m.onnx", status=2).stderr
    model = save(parse("g (float[4,1] x) => (float[4,1] y) { y = Neg(x) }"), tmp_path / "narrow.onnx")
    assert biopsy_json("compare", model, model, "--top1", 0.9, status=1)["verdict"] == "undecided"


@pytest.mark.parametrize(("axis", "setting"), [(1, "per_channel=True"), (0, "")])
def test_scales_per_channel_are_advised_where_they_would_help(tmp_path, axis, setting):
    """A large column has a scale of its own then, but a large row spoils them all."""
    w = normal(32, 32)
    np.moveaxis(w, axis, 0)[3] = 200
    step = np.abs(w).max() / np.float32(127)
    text = "g (float[8,32] x) => (float[8,32] y) {{ {} [layer] y = MatMul(x, w) }}"
    original = save(parse(text.format(""), w=w), tmp_path / "o.onnx")
    codes = np.rint(w / step).astype(np.int8)
    converted = save(parse(text.format("w = DequantizeLinear(q, s)"), q=codes, s=step), tmp_path / "c.onnx")
    report, _ = mend(tmp_path, converted, original, "--sqnr", 60)
    assert report["restored"][0]["setting"] == setting
    assert any("per_channel=True" in line for line in report["findings"]) == bool(setting)
