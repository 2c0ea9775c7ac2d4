"""`run.py` and the judge agree on every element type, and on every way in which an output can be wrong.

One model has an output of each type. Its runner and its reference look the outputs up in a table, by the input.
"""

import functools
import importlib.util
import json
import pickle
import sys
from collections import Counter

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

from support.cli import biopsy, biopsy_json, run_script
from support.onnx_models import op_types, parse, save

SEED = 0
ROUNDS = 3
PLAIN = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 complex64 complex128"
SPECIAL = """int2 uint2 int4 uint4 float4_e2m1fn float6_e2m3fn float6_e3m2fn float8_e4m3fn float8_e4m3fnuz float8_e5m2
    float8_e5m2fnuz float8_e8m0fnu bfloat16"""
DTYPES = [*map(np.dtype, PLAIN.split()), *(np.dtype(getattr(ml_dtypes, name)) for name in SPECIAL.split())]
MISSING = "missing"

# A model that has lost an output passes, so the repro keeps them all.
RUNNER = """
import pickle, ml_dtypes, onnx
FORK_SAFE = True
def load(path):
    with open({table!r}, "rb") as file:
        table = pickle.load(file)
    is_whole = len(onnx.load(path).graph.output) == len(table[0])
    return lambda inputs: table[int(inputs["row"]) % len(table) if is_whole else 0]
"""


def is_whole(dtype):
    return "int" in dtype.name or dtype.name == "bool"


def right_array(dtype, rng):
    if dtype.name == "bool":
        return rng.random((2, 3)) < 0.5
    if is_whole(dtype):
        low, high = ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max
        return np.array([[low, high, 0], [high - 1, high // 3, 1]], "i8" if low else "u8").astype(dtype)
    numbers = np.array([[0.0, -0.0, np.nan, np.inf], [-np.inf, *rng.uniform(-4, 4, 3)]])
    if dtype.kind == "c":
        return np.stack([numbers, rng.uniform(-4, 4, numbers.shape)], -1).view(complex)[..., 0].astype(dtype)
    return numbers.astype(dtype)


def right_outputs(rng):
    return {dtype.name: right_array(dtype, rng) for dtype in DTYPES} | {
        "string": np.array([["1", "zwölf"], ["", "12"]]),
        "digits": np.array(["1", "0"], object),
        "scalar": np.array(2.5, "f"),
        "empty": np.zeros((0, 2), "f"),
        "sequence": [right_array(np.dtype(name), rng) for name in ("float32", "int64", "bfloat16")],
        "single": [np.ones(2, "f")],
        "no_items": [],
        "map": {3: 0.25, 7: 0.75},
        "none": None,
    }


# Departures of an array. Each changes at most one number, so that the judge's figures tell how it is wrong.


def with_one_changed(array, rng, change):
    result = array.copy()
    flat = result.reshape(-1).view(result.real.dtype) if array.dtype.kind == "c" else result.reshape(-1)
    if flat.size:
        at = rng.integers(flat.size)
        flat[at : at + 1] = change(flat[at : at + 1])
    return result


def same(array, _):
    """In another of the forms that runners use."""
    if array.dtype.kind in "OU":
        return np.char.encode(array.astype(str))
    if array.dtype.name in SPECIAL.split():
        return array.view(np.dtype(f"u{array.itemsize}", metadata={"type": array.dtype.name}))
    return array.astype(array.dtype.newbyteorder(), order="F")


def moved(array, rng, most):
    if array.dtype.kind in "OU":
        return with_one_changed(array, rng, lambda _: "other")
    if array.dtype.name == "bool":
        return with_one_changed(array, rng, np.logical_not)
    if is_whole(array.dtype):  # The lowest bit, which a double does not have of a large integer.
        return with_one_changed(array, rng, lambda one: (one.astype("u8") ^ 1).astype(one.dtype))
    share, amount = rng.uniform(-most, most, 2)
    return with_one_changed(array, rng, lambda one: one.astype(float) * (1 + share) + amount / 2)


def slightly_off(array, rng):
    return moved(array, rng, 0.25)


def far_off(array, rng):
    return moved(array, rng, 2)


def special_number(array, rng):
    if array.dtype.kind in "OU" or is_whole(array.dtype):
        return array
    return with_one_changed(array, rng, lambda _: rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0]))


def same_bits_in_another_type(array, rng):
    others = [dtype for dtype in DTYPES[1:] if dtype.itemsize == array.itemsize and dtype != array.dtype]
    return array.view(others[rng.integers(len(others))]) if others and array.dtype.kind not in "OU" else array


def same_numbers_in_another_type(array, rng):
    if array.dtype.kind in "OU":
        return array.astype(int) if array.dtype == object else array
    return array.real.astype(float).astype(rng.choice(["i8", "u8", "f4", "f8", "U32"]))


def another_shape(array, rng):
    return [array[None], array.T, array.reshape(-1)[1:]][rng.integers(3)]


def in_one_array(change):
    def depart(value, rng):
        if isinstance(value, dict):
            return value | {7: float(change(np.array([value[7]], "f"), rng).astype("f").sum())}
        if isinstance(value, list) and value:
            at = rng.integers(len(value))
            return [*value[:at], change(value[at], rng), *value[at + 1 :]]
        return change(value, rng) if isinstance(value, np.ndarray) else value

    return depart


def another_container(value, _):
    if isinstance(value, dict):
        return [np.array(list(value)), np.array(list(value.values()), "f")]
    if isinstance(value, list):
        return value[0] if value else None
    return [] if value is None else [value]


OF_ARRAYS = [same, slightly_off, far_off, special_number, same_bits_in_another_type, same_numbers_in_another_type]
DEPARTURES = [lambda *_: MISSING, another_container, *map(in_one_array, [*OF_ARRAYS, another_shape])]


def runner_of(path, table):
    path.with_suffix(".pickle").write_bytes(pickle.dumps(table))
    path.write_text(RUNNER.format(table=str(path.with_suffix(".pickle"))))
    return path


def model_with(names, path):
    model = parse("g (int64 row) => () { }")
    model.graph.node.append(helper.make_node("Table", ["row"], names, domain="vendor"))
    model.graph.output.extend(helper.make_tensor_value_info(name, TensorProto.UNDEFINED, None) for name in names)
    return save(model, path)


def imported_script(folder, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # The script sets its own.
    spec = importlib.util.spec_from_file_location("run", folder / "run.py")
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    script.load_values = functools.cache(script.load_values)
    return script


def judges_finding(row):
    """A row of `compare`, in the words of `run.py`."""
    if not row["wrong"]:
        return ""
    if not row["count"]:
        return "shape"
    if (row["nans"], row["infinities"]) != (row["reference_nans"], row["reference_infinities"]):
        return "nonfinite"
    return "nonfinite" if row["max_absolute"] is None and "string" not in row["type"] else "values"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # Of casts that overflow.
@pytest.mark.parametrize("tolerance", ["--rtol 0.125 --atol 0.0625", "--rtol 0 --atol 0"])
def test_both_give_the_same_verdict(tmp_path, monkeypatch, tolerance):
    rng = np.random.default_rng(SEED)
    right = right_outputs(rng)
    table = [right]
    for depart in DEPARTURES * ROUNDS:
        outputs = {name: depart(value, rng) for name, value in right.items()}
        table.append({name: value for name, value in outputs.items() if value is not MISSING})
    (tmp_path / "rows").mkdir()
    for row in range(len(table)):
        np.savez(tmp_path / f"rows/{row:03}.npz", row=row)
    flags = [model_with(list(right), tmp_path / "model.onnx"), *tolerance.split()]
    flags += ["--runner", runner_of(tmp_path / "runner.py", table)]
    flags += ["--reference", runner_of(tmp_path / "reference.py", [right])]

    biopsy("reduce", *flags, "--inputs", tmp_path / "rows/001.npz", "-o", tmp_path / "out")
    script = imported_script(tmp_path / "out", monkeypatch)
    criterion = json.loads((tmp_path / "out/report.json").read_text())["criterion"]
    rows = biopsy_json("compare", *flags, "--inputs", tmp_path / "rows", status=1)["outputs"]
    assert len(rows) == len(table) * len(right)

    disagreements = []
    for row in rows:
        name, found = row["name"], judges_finding(row)
        sought = criterion | {"outputs": {name: criterion["outputs"][name]}, "difference": found}
        status, _ = script.judge_outputs(table[row["sample"]], sought)
        if status != (script.SAME if found else script.PASS):
            disagreements.append((name, found, status, table[row["sample"]].get(name, MISSING)))
    assert disagreements == []
    findings = Counter(map(judges_finding, rows))
    assert min(findings[finding] for finding in script.DIFFERENCES) >= 10


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2fnuz", "bfloat16", "complex64"])
def test_both_see_a_nan_that_the_reference_gives_too(tmp_path, dtype):
    def runner(name, number):
        return runner_of(tmp_path / name, [{"y": [np.array([1, number]).astype(dtype)]}])

    nan, model = runner("nan.py", np.nan), model_with(["y"], tmp_path / "model.onnx")
    report = biopsy_json("reduce", model, "-o", tmp_path / "out", "--runner", nan, "--reference", nan)
    assert report["failure"]["kind"] == "nonfinite"
    assert run_script(tmp_path / "out", runner("finite.py", 2)).returncode == 0


def test_a_nan_in_a_later_output_is_another_failure_than_an_infinity(tmp_path):
    def runner(name, number):
        return runner_of(tmp_path / name, [{"y": [np.float32([np.inf]), np.float32([number])]}])

    infinite, model = runner("infinite.py", 0), model_with(["y"], tmp_path / "model.onnx")
    biopsy("reduce", model, "-o", tmp_path / "out", "--runner", infinite, "--reference", infinite)
    assert run_script(tmp_path / "out", runner("nan.py", np.nan)).returncode == 2


def test_signed_for_unsigned_is_shipped_with_a_script_that_shows_it(tmp_path):
    runner = tmp_path / "runner.py"
    runner.write_text(
        "import onnxruntime\n"
        "def load(path):\n"
        "    session = onnxruntime.InferenceSession(path)\n"
        "    signed = lambda y: y.view('i4') if y.dtype == 'u4' else y\n"
        "    return lambda x: {o.name: signed(y) for o, y in zip(session.get_outputs(), session.run(None, x))}\n"
    )
    model = save(parse("g (float[8] x) => (uint32[8] y) { a = Abs(x)  y = Cast<to = 12>(a) }"), tmp_path / "m.onnx")
    biopsy("repro", model, "-o", tmp_path / "out", "--runner", runner)
    assert op_types(tmp_path / "out/model.onnx") == ["Cast"]
    assert run_script(tmp_path / "out", runner).returncode == 1
