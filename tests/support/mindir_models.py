"""MindIR models, exported and run by the MindSpore in the interpreter that BIOPSY_MINDSPORE_PYTHON names."""

import atexit
import json
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

PYTHON = os.environ.get("BIOPSY_MINDSPORE_PYTHON", "")
RUNNER = f"mindspore:python={PYTHON}"
GLUE = {"Constant", "Load", "UpdateState", "Depend", "MakeTuple", "TupleGetItem", "Partial", "Switch"}


@cache
def scratch():
    folder = tempfile.mkdtemp(prefix="mindir-")
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


@cache
def server():
    if not PYTHON:
        pytest.fail("BIOPSY_MINDSPORE_PYTHON is not set. `make test` installs MindSpore and sets it.")
    command = [PYTHON, "-I", Path(__file__).with_name("mindspore_server.py")]
    with open(scratch() / "log", "a") as log:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        return subprocess.Popen(command, text=True, cwd=scratch(), **pipes)


def ask(*request):
    print(json.dumps([str(word) for word in request]), file=server().stdin, flush=True)
    assert server().stdout.readline() == "0\n", (scratch() / "log").read_text()[-3000:]


@cache
def exports():
    ask("export_all", scratch())
    return scratch()


def exported(name):
    return exports() / ("split_graph.mindir" if name == "split" else f"{name}.mindir")


def arrays(path):
    with np.load(path) as file:
        return list(file.values())


def run(path, inputs):
    """Inputs and outputs go by position."""
    np.savez(scratch() / "given.npz", *inputs)
    ask("run", Path(path).absolute(), scratch() / "given.npz", scratch() / "got.npz")
    return arrays(scratch() / "got.npz")


@cache
def schema():
    """That of the mindspore package."""
    return descriptor_pb2.FileDescriptorProto.FromString((exports() / "schema.pb").read_bytes())


@cache
def model_class():
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("mind_ir.ModelProto"))


def load(path):
    return model_class().FromString(Path(path).read_bytes())


def save(model, path):
    path.write_bytes(model.SerializeToString())
    return path


def op_types(path):
    """Without glue and calls."""
    model = load(path)
    primitives = {f"REF::{primitive.name}": primitive.op_type for primitive in model.primitives}
    ops = [primitives.get(n.op_type, n.op_type) for graph in (model.graph, *model.functions) for n in graph.node]
    return [op for op in ops if op not in GLUE and not op.startswith("REF::")]


# The fields of the contract suite's adapter.
CONTRACT = {
    "name": "mindir",
    "make": lambda folder: save(load(exported("plain")), folder / "model.mindir"),
    "culprit": "Elu",
    "secrets": (b"secret_", np.random.default_rng(0).normal(size=4).astype("f4").tobytes()),
    "op_types": op_types,
    "content": load,
    "run": lambda path, inputs: dict(enumerate(run(path, inputs.values()))),
    "inputs": lambda: {"secret_input": arrays(exports() / "plain.inputs.npz")[0]},
    "runner_flags": ("--runner", RUNNER),
}
