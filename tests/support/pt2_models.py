"""torch.export archives, made and run by the PyTorch in the interpreter that BIOPSY_TORCH_PYTHON names."""

import atexit
import json
import os
import shutil
import subprocess
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

PYTHON = os.environ.get("BIOPSY_TORCH_PYTHON", "")
PROGRAM = "models/model.json"


def runner(backend):
    return f"torch:backend={backend},python={PYTHON}"


@cache
def scratch():
    folder = tempfile.mkdtemp(prefix="pt2-")
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


@cache
def server():
    if not PYTHON:
        pytest.fail("BIOPSY_TORCH_PYTHON is not set. `make test` installs PyTorch and sets it.")
    with open(scratch() / "log", "a") as log:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        command = [PYTHON, "-B", "-E", Path(__file__).with_name("torch_server.py")]
        return subprocess.Popen(command, text=True, cwd=scratch(), **pipes)


def ask(*request):
    print(json.dumps([str(word) for word in request]), file=server().stdin, flush=True)
    answer = server().stdout.readline()
    assert answer == '""\n', json.loads(answer or '""')[-3000:] + (scratch() / "log").read_text()[-3000:]


@cache
def saved_tensors():
    """The folder of what torch_saves.py saves."""
    folder = scratch() / "saved"
    folder.mkdir()
    ask("save_all", folder)
    return folder


@cache
def exports():
    ask("export_all", scratch())
    return scratch()


def exported(name):
    return exports() / f"{name}.pt2"


def inputs_of(name):
    return dict(np.load(exports() / f"{name}.npz"))


def run(path, inputs):
    """The outputs, in order."""
    np.savez(scratch() / "given.npz", **inputs)
    ask("run", Path(path).absolute(), scratch() / "given.npz", scratch() / "got.npz")
    with np.load(scratch() / "got.npz") as file:
        return list(file.values())


def entries(path):
    """By their names inside the top folder."""
    with zipfile.ZipFile(path) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def save(content, path, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in content.items():
            archive.writestr(f"archive/{name}", data)
    return path


def program(path):
    return json.loads(entries(path)[PROGRAM])


def edited(name, path, edit, entry=PROGRAM):
    """A copy of an export, with `edit` applied to the JSON of one entry."""
    content = entries(exported(name))
    document = json.loads(content[entry])
    edit(document)
    return save(content | {entry: json.dumps(document)}, path)


def all_nodes(graph):
    for node in graph["nodes"]:
        yield node
        for argument in node["inputs"]:
            if "as_graph" in argument["arg"]:
                yield from all_nodes(argument["arg"]["as_graph"]["graph"])


def op_types(path):
    return [node["target"].removeprefix("torch.ops.") for node in all_nodes(program(path)["graph_module"]["graph"])]


# The fields of the contract suite's adapter.
CONTRACT = {
    "name": "pt2",
    "make": lambda folder: Path(shutil.copy(exported("plain"), folder / "model.pt2")),
    "culprit": "aten.elu.default",
    "secrets": (b"secret_", np.random.default_rng(0).normal(size=4).astype("f4").tobytes()),
    "op_types": op_types,
    "content": entries,
    "run": lambda path, inputs: dict(enumerate(run(path, inputs))),
    "inputs": lambda: inputs_of("plain"),
    "runner_flags": ("--runner", runner("eager")),
}
