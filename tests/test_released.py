"""The two promises: what a release offered stays, and what it stored still opens. The records are in released/."""

import dataclasses
import inspect
import json
import re
import shutil
import subprocess
import typing
from pathlib import Path

import biopsy as package
import onnx
import pytest

from support.cli import EXECUTABLE, ROOT, biopsy, biopsy_json
from support.installed import build_against_library
from support.onnx_models import op_types

RELEASED = ROOT / "tests" / "released"
INTERFACES = {path.parent.name: json.loads(path.read_text()) for path in sorted(RELEASED.glob("*/interface.json"))}
# A key is a command with its flags, or a whole call with its exit status and JSON fields.
KEYS = [(release, key) for release, interface in INTERFACES.items() for key in interface]
CALLS = [(release, key) for release, key in KEYS if INTERFACES[release][key][0].startswith("exit ")]
COMMANDS = [pair for pair in KEYS if pair not in CALLS]
PYTHON = json.loads((RELEASED / "ec31b88" / "python.json").read_text())

PROJECT = """
cmake_minimum_required(VERSION 3.28)
project(program LANGUAGES C CXX)
find_package(biopsy CONFIG REQUIRED)
add_executable(program program.cpp)
target_link_libraries(program PRIVATE biopsy::biopsy)
"""


@pytest.fixture(params=INTERFACES)
def release(request):
    return request.param


@pytest.fixture
def stored(release, tmp_path, monkeypatch):
    """Works in a copy of the release's files, since commands write beside them."""
    folder = shutil.copytree(RELEASED / release, tmp_path / "stored")
    monkeypatch.chdir(folder)
    return folder


def field_paths(document, prefix=""):
    """Each field with its parents, as in `nodes.inputs.name`. The items of a list share its path."""
    if isinstance(document, list):
        for item in document:
            yield from field_paths(item, prefix)
    elif isinstance(document, dict):
        for name, value in document.items():
            yield prefix + name
            yield from field_paths(value, f"{prefix}{name}.")


def wiring(path):
    return [(node.op_type, list(node.input), list(node.output)) for node in onnx.load(path).graph.node]


# What was offered


@pytest.mark.parametrize(("release", "command"), COMMANDS)
def test_a_command_keeps_its_flags(release, command):
    text = biopsy(*command.split(), "--help").stdout
    # Only the column of flags counts: a description or an example may name a flag that is gone.
    offered = re.findall(r"^ {1,12}(?:-\w, +)?(--[\w-]+)", text, re.MULTILINE)
    assert set(INTERFACES[release][command]) - set(offered) == set()


@pytest.mark.usefixtures("stored")
@pytest.mark.parametrize(("release", "call"), CALLS, ids=lambda text: text.split()[0])
def test_a_call_keeps_its_exit_status_and_fields(release, call):
    status, *fields = INTERFACES[release][call]
    document = biopsy_json(*call.split(), status=int(status.removeprefix("exit ")))
    assert set(fields) - set(field_paths(document)) == set()


def test_a_program_against_the_released_header_builds_and_succeeds(stored, tmp_path):
    (stored / "CMakeLists.txt").write_text(PROJECT)
    build = build_against_library(stored, tmp_path)
    result = subprocess.run([build / "program"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("name", PYTHON["functions"])
def test_a_python_function_keeps_its_parameters(name):
    released = PYTHON["functions"][name]
    function = getattr(package, name)
    parameters = inspect.signature(function).parameters.values()
    assert name in package.__all__

    positional = [item.name for item in parameters if item.kind is item.POSITIONAL_OR_KEYWORD]
    assert positional[: len(released["positional"])] == released["positional"]

    defaults = {item.name: item.default for item in parameters if item.default is not item.empty}
    for keyword, default in released["keywords"].items():
        assert json.dumps(defaults[keyword]) == json.dumps(default), keyword

    named = {item.name for item in parameters if item.kind is not item.VAR_KEYWORD}
    assert named - set(defaults) <= set(released["required"]) <= named
    if released["any_flag"]:
        assert any(item.kind is item.VAR_KEYWORD for item in parameters)

    assert typing.get_type_hints(function)["return"] is getattr(package.results, released["returns"])


@pytest.mark.parametrize("name", PYTHON["results"])
def test_a_python_result_keeps_its_fields(name):
    fields = {field.name for field in dataclasses.fields(getattr(package.results, name))}
    assert set(PYTHON["results"][name]) - fields == set()


@pytest.mark.usefixtures("stored")
def test_python_raises_the_released_exception(monkeypatch):
    monkeypatch.setenv("BIOPSY", EXECUTABLE)
    with pytest.raises(package.BiopsyError, match=r"missing\.onnx"):
        package.inspect("missing.onnx")


# What was stored


@pytest.mark.usefixtures("stored")
@pytest.mark.parametrize("flags", [[], ["--map", "report.private/names.json"]], ids=["alone", "with_its_map"])
def test_a_report_passes_the_audit(flags):
    audit = biopsy_json("audit", "report", "--against", "gemm.onnx", *flags)
    assert audit["hits"] == []
    assert audit["files"] == len(list(Path("report").iterdir()))


@pytest.mark.usefixtures("stored")
@pytest.mark.parametrize("names", ["report.private", "report.private/names.json"])
def test_a_report_is_translated_back(names):
    assert biopsy("unscramble", "--map", names, input="X__1 times X__2").stdout == "same times W"
    biopsy("unscramble", "report/model.onnx", "--map", names, "-o", "named.onnx")
    assert wiring("named.onnx") == [("Transpose", ["t"], ["same"]), ("Gemm", ["same", "W"], ["g"])]


@pytest.mark.usefixtures("stored")
def test_an_unfinished_search_resumes():
    biopsy("repro", "model.onnx", "-o", "unfinished", "--check", "! grep -q LeakyRelu {model}", "--resume")
    assert op_types("unfinished/model.onnx") == ["LeakyRelu"]


# ec31b88's journal does not say under which conditions it holds, and its best model is anonymous, so it saves nothing.
@pytest.mark.parametrize("release", ["d28903d"])
def test_resuming_it_saves_checks(stored, monkeypatch):
    # The command has to stay as it was stored, so a `grep` of our own counts its calls.
    calls, grep = stored / "calls", stored / "bin" / "grep"
    grep.parent.mkdir()
    grep.write_text(f'#!/bin/sh\nprintf . >> {calls}\nexec {shutil.which("grep")} "$@"\n')
    grep.chmod(0o755)
    monkeypatch.setenv("PATH", str(grep.parent), prepend=":")

    def calls_for(*flags):
        calls.write_text("")
        biopsy("repro", "model.onnx", "--check", "! grep -q LeakyRelu {model}", *flags)
        return len(calls.read_text())

    assert calls_for("-o", "unfinished", "--resume") < calls_for("-o", "afresh")
    assert op_types("unfinished/model.onnx") == ["LeakyRelu"]


@pytest.mark.usefixtures("stored")
def test_a_scrambled_model_is_translated_back():
    biopsy("unscramble", "anonymous.onnx", "--map", "anonymous.onnx.private.json", "-o", "named.onnx")
    assert wiring("named.onnx") == wiring("gemm.onnx")


def test_pieces_are_timed_on_their_recorded_inputs(stored):
    manifest = json.loads((stored / "pieces" / "manifest.json").read_text())
    timed = biopsy_json("bench", "pieces", "--seconds", "0.1")["pieces"]
    assert sorted(piece["op"] for piece in timed) == sorted(piece["op"] for piece in manifest["pieces"])
    for piece in timed:
        assert piece["recorded"]
        assert piece["median_seconds"] > 0
