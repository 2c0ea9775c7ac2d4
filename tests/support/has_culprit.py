"""Stands in for a compiler that rejects some operators.

Usage: has_culprit.py MODEL OP[,OP...] [linked]

Exits 1 if the ONNX model has all the operators (with `linked`, each feeding the next), 3 if it is invalid, else 0.
"""

import sys
from itertools import pairwise

import onnx


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g)


def main(path, ops, linked=None):
    try:
        onnx.checker.check_model(path)
    except onnx.checker.ValidationError:
        return 3
    by_type = {node.op_type: node for node in all_nodes(onnx.load(path).graph)}
    nodes = [by_type.get(op) for op in ops.split(",")]
    return int(None not in nodes and (not linked or all(a.output[0] == b.input[0] for a, b in pairwise(nodes))))


sys.exit(main(*sys.argv[1:]))
