"""Two models are compared on more than one token, also where no inputs are given."""

import numpy as np
import pytest

from support import decoders
from support.cli import biopsy_json
from support.converted import dynamic, mlp
from support.onnx_models import parse, save

AXES = {"batch": np.array([0]), "length": np.array([1])}


def pair(folder, text, first, second, **weights):
    return [
        save(parse(text.replace("NODES", nodes), **weights), folder / name)
        for nodes, name in ((first, "model.onnx"), (second, "original.onnx"))
    ]


def fed(report):
    (warning,) = (warning for warning in report["warnings"] if "inputs were generated" in warning)
    return warning


def types_of(report):
    return [output["type"] for output in report["outputs"]]


@pytest.mark.parametrize("dims", ["n,t", "?,?"])
@pytest.mark.parametrize("axis", AXES)
def test_a_difference_that_needs_a_size_above_one_is_found(tmp_path, dims, axis):
    text = f"g (float[{dims}] x) => (float[?,?] y) {{ NODES }}"
    models = pair(tmp_path, text, f"y = ReduceMax(x, {axis})", f"y = ReduceMean(x, {axis})", **AXES)
    report = biopsy_json("compare", *models, status=1)
    assert [output["wrong"] > 0 for output in report["outputs"]] == [False, True]
    assert "'x' float32[1,1]; then 'x' float32[2,5]" in fed(report)


@pytest.mark.parametrize(
    ("mask", "dims"), [("int64 attention_mask", "n,t"), ("float mask", "n,t"), ("bool m", "n,t"), ("int64 mask", "1,6")]
)
def test_a_mask_that_one_model_ignores_is_found(tmp_path, mask, dims):
    dtype, name = mask.split()
    text = f"g (float[{dims}] x, {dtype}[{dims}] {name}) => (float[{dims}] y) {{ NODES }}"
    masked = f"keep = Cast<to=9>({name})  scores = Where(keep, x, fill)  y = Softmax(scores)"
    models = pair(tmp_path, text, masked.replace("x, fill", "x, x"), masked, fill=np.float32(-1e9))
    if name == "m":  # Only its use tells that it is a mask, and the first model's inputs are generated.
        models.reverse()
    report = biopsy_json("compare", *models, status=1)
    assert f"with padding in '{name}'" in fed(report)
    assert report["outputs"][-1]["wrong"] > 0


@pytest.mark.parametrize(
    ("flags", "types"),
    [
        ([], ["float32[1,1]", "float32[2,5]"]),
        (["--dim", "t=1"], ["float32[1,1]", "float32[2,1]"]),
        (["--dim", "n=3"], ["float32[3,1]", "float32[3,5]"]),
        (["--shape", "x=1x1"], ["float32[1,1]"]),
    ],
)
def test_sizes_that_the_user_gave_stay(tmp_path, flags, types):
    models = pair(tmp_path, "g (float[n,t] x) => (float[n,t] y) { NODES }", "y = Neg(x)", "y = Neg(x)")
    report = biopsy_json("compare", *models, *flags)
    assert types_of(report) == types
    assert all(one in fed(report) for one in types)


def test_nothing_is_added_to_the_users_inputs(tmp_path):
    models = pair(tmp_path, "g (float[n,t] x) => (float[n,t] y) { NODES }", "y = Neg(x)", "y = Neg(x)")
    np.save(tmp_path / "x.npy", np.ones((1, 1), "f"))
    report = biopsy_json("compare", *models, "--inputs", tmp_path / "x.npy")
    assert (types_of(report), report["warnings"]) == (["float32[1,1]"], [])


@pytest.mark.parametrize(("axes", "last"), [([0], "float32[5]"), ([1], "float32[2]"), ([0, 1], "float32[]")])
def test_a_size_that_both_models_reject_is_no_failure(tmp_path, axes, last):
    text = f"g (float[n,t] x) => ({'float[?]' if len(axes) == 1 else 'float'} y) {{ NODES }}"
    models = pair(tmp_path, text, "y = Squeeze(x, axes)", "y = Squeeze(x, axes)", axes=np.array(axes))
    report = biopsy_json("compare", *models)
    assert (report["verdict"], types_of(report)[-1]) == ("agree", last)


def test_a_size_that_only_the_converted_model_rejects_is_one(tmp_path):
    text = "g (float[n,t] x) => (float[?,?] y) { NODES }"
    models = pair(tmp_path, text, "y = Reshape(x, baked)", "y = Identity(x)", baked=np.array([1, 1]))
    assert biopsy_json("compare", *models, status=1)["verdict"] == "runner_fails"


def test_a_size_that_the_other_model_fixes_stays(tmp_path):
    free, fixed = (
        save(parse(f"g (float[{n},t] x) => (float[{n},t] y) {{ y = Neg(x) }}"), tmp_path / f"{n}.onnx") for n in "n1"
    )
    assert types_of(biopsy_json("compare", free, fixed))[-1] == "float32[1,5]"


@pytest.mark.parametrize("mask_length", ["past + seq", "past + 1", "total"])
def test_a_decoders_mask_grows_with_its_tokens(tmp_path, mask_length):
    model = save(decoders.like_gpt2(mask_length), tmp_path / "model.onnx")
    report = biopsy_json("compare", model, model)
    assert "float32[2,5,16]" in types_of(report)
    assert "with padding in 'attention_mask'" in fed(report)


def test_mend_searches_on_the_larger_sample(tmp_path):
    models = save(dynamic(mlp()), tmp_path / "int8.onnx"), save(mlp(), tmp_path / "original.onnx")
    report = biopsy_json("mend", *models, "-o", tmp_path / "mended.onnx", "--sqnr", 20)
    assert (report["samples"], report["figures"]["after"][0]["rows"]) == (1, 2 * 5)
    assert "'x' float32[2,5," in fed(report)
