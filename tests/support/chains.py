"""A chain of nodes with culprits in it, and a search in that."""

from itertools import pairwise

from support.cli import biopsy_json
from support.onnx_models import op_types, parse, save


def chain_model(folder, **culprits):
    """Forty nodes in a row, all Tanh but for the culprits at their positions."""
    ops = {position: op for op, position in culprits.items()}
    values = ["x", *(f"hidden_{i}" for i in range(39)), "y"]
    body = "\n".join(f"{b} = {ops.get(i, 'Tanh')}({a})" for i, (a, b) in enumerate(pairwise(values)))
    return save(parse(f"g (float[4] x) => (float[4] y) {{ {body} }}"), folder / "model.onnx")


def search(model, *flags, command="repro", status=0):
    return biopsy_json(command, model, "-o", model.parent / "out", *flags, status=status)


def result_of(model):
    return op_types(model.parent / "out" / "model.onnx")
