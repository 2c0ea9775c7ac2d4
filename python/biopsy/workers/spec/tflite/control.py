"""Branches, loops, resource variables and hash tables. A handle is an array that holds the resource's key."""

from typing import Any

import numpy as np

from ..common import Array, require
from .operators import STORED, Node, operator


@operator("IF", STORED)
def branch(condition: Array, *operands: Array, node: Node, then_subgraph_index: int, else_subgraph_index: int) -> Any:
    return node.interpreter.call(then_subgraph_index if condition.item() else else_subgraph_index, *operands)


@operator("WHILE", STORED)
def loop(*state: Array, node: Node, cond_subgraph_index: int, body_subgraph_index: int) -> Any:
    while node.interpreter.call(cond_subgraph_index, *state)[0].item():
        state = node.interpreter.call(body_subgraph_index, *state)
    return state


@operator("STABLEHLO_COMPOSITE", STORED)
def composite(*operands: Array, node: Node, decomposition_subgraph_index: int, **options: Any) -> Any:
    """Its name and attributes only help a delegate to recognise it."""
    return node.interpreter.call(decomposition_subgraph_index, *operands)


@operator("CALL_ONCE", STORED)
def call_once(*, node: Node, init_subgraph_index: int) -> Any:
    if init_subgraph_index not in node.interpreter.initialized:
        node.interpreter.initialized.add(init_subgraph_index)
        node.interpreter.call(init_subgraph_index)
    return ()


@operator("VAR_HANDLE HASHTABLE", STORED)
def handle_of(*, node: Node, container: Any = None, shared_name: Any = None, table_id: int = 0) -> Array:
    return np.array(repr((node.op, container or b"", shared_name or b"", table_id)), object)


@operator("READ_VARIABLE", STORED)
def content_of(handle: Array, *, node: Node) -> Any:
    require(handle.item() in node.interpreter.resources, "resources whose content is known")
    return node.interpreter.resources[handle.item()]


@operator("ASSIGN_VARIABLE", STORED)
def assign(handle: Array, content: Any, *, node: Node) -> Any:
    node.interpreter.resources[handle.item()] = content
    return ()


@operator("HASHTABLE_IMPORT", STORED)
def import_table(handle: Array, keys: Array, values: Array, *, node: Node) -> Any:
    table = dict(zip(keys.ravel().tolist(), values.ravel().tolist(), strict=True))
    require(len(table) == keys.size, "keys that differ")
    require(node.interpreter.resources.get(handle.item(), table) == table, "a table that is filled once")
    return assign(handle, table, node=node)


@operator("HASHTABLE_FIND", STORED)
def look_up(handle: Array, keys: Array, default: Array, *, node: Node) -> Array:
    table = content_of(handle, node=node)
    found = [table.get(key, default.item()) for key in keys.ravel().tolist()]
    return np.array(found, node.outputs[0].dtype).reshape(keys.shape)


@operator("HASHTABLE_SIZE", STORED)
def table_size(handle: Array, *, node: Node) -> Array:
    return np.array([len(content_of(handle, node=node))])
