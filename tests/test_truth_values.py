"""Generated truth values hold both values, unless they are a mask."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest

from support import tflite_models
from support.cli import biopsy
from support.onnx_models import op_types, parse, save

CONSTANTS = {"fill": np.float32(-10000), "one": np.float32(1), "zero": np.int64(0), "table": np.float32([1, 2, 3, 4])}


def generated(folder: Path, port: str, body: str, *flags: Any) -> set[int]:
    """The numbers of the input `c`, unless the port has another name."""
    dtype, name = port.split()
    text = f"g ({port}, float[2] x) => ({dtype} seen, float[n] y) {{ seen = Identity({name})  {body} }}"
    model = save(parse(text, **CONSTANTS), folder / "model.onnx")
    biopsy("run", model, "-o", folder / "out.npz", "--force", *flags)
    return set(np.load(folder / "out.npz")["seen"].tolist())


@pytest.mark.parametrize(
    ("port", "body"),
    [
        ("bool[2] c", "y = Where(c, x, one)"),
        ("bool[2] c", "n = Not(c)  y = Where(n, x, one)"),
        ("bool[2] c", "y = Compress(x, c)"),
        ("bool[2] c", "at = NonZero(c)  t = Transpose(at)  y = GatherND(x, t)"),
        ("int64[2] c", "b = Cast<to=9>(c)  y = Where(b, x, one)"),
        ("uint8[2] c", "i = Identity(c)  b = Cast<to=9>(i)  y = Where(b, x, one)"),
    ],
)
def test_a_condition_holds_both_values(tmp_path: Path, port: str, body: str) -> None:
    for seed in range(3):
        assert generated(tmp_path, port, body, "--seed", seed) == {0, 1}


@pytest.mark.parametrize(
    ("port", "body"),
    [
        ("bool[2] padding_Mask", "y = Where(padding_Mask, x, one)"),
        ("bool[2] c", "s = Where(c, x, fill)  y = Softmax(s)"),
        ("bool[2] c", "f = Cast<to=1>(c)  n = Sub(one, f)  m = Mul(n, fill)  y = Add(x, m)"),
        ("bool[2] c", "f = Cast<to=1>(c)  n = ReduceSum(f)  y = Div(x, n)"),
        ("int64[2] c", "b = Cast<to=9>(c)  d = Shape(x)  e = Expand(fill, d)  y = Where(b, x, e)"),
        ("int64[2] c", "f = Cast<to=1>(c)  y = Mul(x, f)"),
    ],
)
def test_a_mask_is_all_ones(tmp_path: Path, port: str, body: str) -> None:
    assert generated(tmp_path, port, body) == {1}


def test_a_range_decides(tmp_path: Path) -> None:
    assert generated(tmp_path, "bool[2] c", "y = Where(c, x, one)", "--range", "c=0,0") == {0}


def test_a_select_of_litert_takes_from_both_sides(tmp_path: Path) -> None:
    b = tflite_models.Builder()
    sides = [b.constant(f"side{number}", np.full(4, number, np.float32)) for number in (0, 1)]
    b.graph.outputs = [b.op("SELECT_V2", [b.input("c", [4], "bool"), *sides], [b.tensor("y", [4])])]
    biopsy("run", b.save(tmp_path / "model.tflite"), "-o", tmp_path / "out.npz")
    assert set(np.load(tmp_path / "out.npz")["y"].tolist()) == {0, 1}


def test_a_failure_on_the_false_side_is_found(tmp_path: Path) -> None:
    text = "g (bool[4] c, float[4] x) => (float[4] y) { a = Abs(x)  n = Neg(a)  s = Where(c, a, n)  y = Sqrt(s) }"
    biopsy("repro", save(parse(text), tmp_path / "model.onnx"), "-o", tmp_path / "out")
    assert "Sqrt" in op_types(tmp_path / "out" / "model.onnx")
