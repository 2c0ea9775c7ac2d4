"""The JSON of each command and its Python class come from one record."""

import copy
import dataclasses
import json
import pickle
import typing
from pathlib import Path

import pytest
from biopsy import results
from biopsy._result import from_json

from support.cli import ROOT, biopsy, biopsy_json

STORED = ROOT / "tests/released/d28903d"
FAULTY = ROOT / "tests/support/faulty_onnx.py"
PAIR = f"{STORED}/converted.onnx {STORED}/original.onnx --inputs {STORED}/samples"
GEMM = f"{STORED}/gemm.onnx --inputs {STORED}/x.npz"


def test_the_classes_are_those_of_the_executable():
    assert Path(results.__file__).read_text() == biopsy("--python-results").stdout, "run `make results`"


def assert_holds(kind, value, data):
    """The value has the declared type and all of the JSON."""
    if type(None) in typing.get_args(kind) and value is None:
        assert data in (None, "")
    elif type(None) in typing.get_args(kind):
        assert_holds(typing.get_args(kind)[0], value, data)
    elif typing.get_origin(kind) is list:
        for item, entry in zip(value, data, strict=True):
            assert_holds(typing.get_args(kind)[0], item, entry)
    elif dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        for key, entry in data.items():
            assert_holds(hints[key], getattr(value, key), entry)
    else:
        assert isinstance(value, typing.get_origin(kind) or kind)
        assert value == (Path(data) if kind is Path else data)


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        (results.Inspection, f"inspect {STORED}/gemm.onnx --nodes --tensor W"),
        (results.Explosion, f"explode {GEMM} -o out --record --unique"),
        (results.Run, f"run {GEMM}"),
        (results.Comparison, f"compare {GEMM} --locate"),
        (results.Comparison, f"compare {GEMM} --locate --runner {FAULTY}:crash=Sin"),
        (results.Comparison, f"compare {PAIR} --locate"),
        (results.Mending, f"mend {PAIR} -o out.onnx --sqnr 60 --max-time 300"),
        (results.Benchmark, f"bench {GEMM} --per-op --seconds 0.02 --reference {FAULTY}:crash=Sin"),
        (results.Reduction, f"repro {GEMM} -o out"),
        (results.Blame, f"blame {GEMM} --max-time 300"),
    ],
    ids=lambda argument: argument.split()[0] if isinstance(argument, str) else "",
)
def test_a_result_holds_every_key_with_its_type(tmp_path, kind, call):
    document = biopsy_json(*call.split(), status=None, cwd=tmp_path)
    assert_holds(kind, from_json(kind, document), document)


def test_a_row_has_fields_and_is_its_json_too():
    document = biopsy_json("compare", *PAIR.split(), status=None)
    result = from_json(results.Comparison, document)
    assert result.figures[0].sqnr_db == result.figures[0]["sqnr_db"] > 0
    assert json.loads(json.dumps(result.outputs)) == document["outputs"]
    assert result.tolerance == document["tolerance"]
    assert pickle.loads(pickle.dumps(result)) == copy.deepcopy(result) == result
