"""A model stays loaded for many samples. That may save time, but changes no answer."""

import itertools
import json
import os

import numpy as np
import pytest

from support.cli import biopsy, biopsy_json
from support.onnx_models import normal, op_types, parse, save

COUNT = 40
LATE = 33
# Lies in wait in the built-in runner. `runs` counts those of one session, and `first` is its first input.
FAULT = """
import os, signal, numpy as np, onnxruntime as ort
plain_run = ort.InferenceSession.run

def run(self, names, inputs):
    results = plain_run(self, names, inputs)
    x = next(iter(inputs.values()))
    first = self.__dict__.setdefault("first", x)
    runs = self.runs = getattr(self, "runs", 0) + 1
    optimizes = self.get_session_options().graph_optimization_level != ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    has_elu = b"Elu" in open(self._model_path, "rb").read()
    if has_elu and ({when}):
        {what}
    return results

ort.InferenceSession.run = run
"""
WRONG = "results[0] = results[0] + 1"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BIOPSY_TRACE", str(tmp_path / "trace"))
    save(parse("g (float[n] x) => (float[n] y) { a = Sin(x)  b = Elu(a)  y = Neg(b) }"), "model.onnx")
    os.mkdir("samples")
    for number in range(COUNT):
        write_sample(number, normal(4, seed=number))


def write_sample(number, x):
    np.savez(f"samples/{number:02}.npz", x=np.float32(x))


@pytest.fixture
def plant(tmp_path, monkeypatch):
    def write(when, what=WRONG):
        (tmp_path / "sitecustomize.py").write_text(FAULT.format(when=when, what=what))
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    return write


def jobs_of(side):
    with open("trace") as trace:
        return [event for event in json.loads(trace.read().rstrip(",\n") + "]") if event["name"] == side]


def loads_of(side):
    return sum(job["args"]["load_seconds"] > 0 for job in jobs_of(side))


def compare(status):
    return biopsy_json("compare", "model.onnx", "--inputs", "samples", status=status)


def blamed(report):
    failing = [number for number, sample in enumerate(report["samples"]) if sample["failure"]]
    return failing + [row["sample"] for row in report["outputs"] if row["wrong"]]


def test_each_sample_gets_its_own_outputs_from_a_few_loads():
    biopsy("run", "model.onnx", "--inputs", "samples", "-o", "y.npz")
    assert loads_of("onnxruntime") == 9
    for number in range(COUNT):
        a = np.sin(normal(4, seed=number))
        np.testing.assert_allclose(np.load(f"y.{number}.npz")["y"], -np.where(a > 0, a, np.expm1(a)), atol=1e-6)


def test_every_sample_is_compared_in_a_few_loads():
    report = compare(status=0)
    assert [(row["sample"], row["count"]) for row in report["outputs"]] == [(number, 4) for number in range(COUNT)]
    assert loads_of("onnxruntime") < COUNT / 2


def test_the_reference_leaves_the_cores_to_the_runner_so_that_a_race_can_show():
    compare(status=0)
    jobs = sorted(jobs_of("onnxruntime") + jobs_of("onnxruntime:opt=none"), key=lambda job: job["ts"])
    assert len(jobs) > 20
    for job, following in itertools.pairwise(jobs):
        assert job["name"] == following["name"] or job["ts"] + job["dur"] <= following["ts"]


@pytest.mark.parametrize("what", [WRONG, "os.kill(os.getpid(), signal.SIGSEGV)"], ids=["wrong", "crash"])
def test_one_late_sample_that_fails_is_named_and_reduced(plant, what):
    write_sample(LATE, [0, 0, 0, 0])
    plant("optimizes and not x.any()", what)
    assert blamed(compare(status=1)) == [LATE]
    biopsy("reduce", "model.onnx", "--inputs", "samples", "-o", "out")
    assert op_types("out/model.onnx") == ["Elu"]


@pytest.mark.parametrize("what", [WRONG, "os.kill(os.getpid(), signal.SIGSEGV)"], ids=["wrong", "crash"])
def test_a_loaded_model_that_wears_out_blames_no_sample(plant, what):
    plant("optimizes and runs > 12", what)
    report = compare(status=1)
    assert blamed(report) == []
    assert report["later_run"]["run"] == 12


def test_a_shape_that_both_sides_remember_is_found_in_a_late_sample(plant):
    write_sample(LATE, normal(6))
    plant("x.shape != first.shape")
    assert compare(status=1)["later_run"]["sample"] == LATE
    assert biopsy_json("reduce", "model.onnx", "--inputs", "samples", "-o", "out")["runs"] == 2


def test_random_numbers_start_anew_for_each_sample():
    save(parse("g (float[n] x) => (float[n] y) { y = RandomNormalLike<seed = 1.0>(x) }"), "model.onnx")
    biopsy("run", "model.onnx", "--inputs", "samples", "-o", "y.npz")
    assert np.load("y.0.npz")["y"].tolist() == np.load(f"y.{LATE}.npz")["y"].tolist()
