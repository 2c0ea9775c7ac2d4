"""Runs a TFLite model node by node. Where an operator abstains, so does all that depends on it."""

import contextlib
import re
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from ..common import Array, NotSpecifiedError, require
from .operators import OPERATORS, Node
from .tensors import Tensor, listed, names_of

BUILTINS = names_of(schema.BuiltinOperator)
# These repeat what the tensors say, or choose among kernels.
REDUNDANT_OPTIONS = {
    *("asymmetric_quantize_inputs", "pot_scale_int16", "quantized_bias_type", "depth_multiplier", "validate_indices"),
    *("in_data_type", "out_data_type", "out_type", "output_type", "idx_out_type", "key_dtype", "value_dtype"),
    *("num", "values_count"),
}

Values = dict[int, Array]


def options_in(table: Any) -> dict[str, Any]:
    fields = {re.sub("(?=[A-Z])", "_", name).lower(): value for name, value in (vars(table) if table else {}).items()}
    plain = {name: listed(value) if isinstance(value, np.ndarray) else value for name, value in fields.items()}
    return {name: value for name, value in plain.items() if name not in REDUNDANT_OPTIONS}


def bytes_of(buffer: Any, content: Any) -> Array | None:
    """Large ones lie outside the FlatBuffer."""
    if buffer.data is None and buffer.offset > 1:
        return np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
    return buffer.data  # type: ignore[no-any-return]


def received(value: Array, tensor: Tensor) -> Array:
    """A type that NumPy lacks arrives as unsigned bits."""
    if value.dtype.kind == "U":
        return np.char.encode(value)
    return tensor.typed(value.view(tensor.dtype) if value.dtype.kind == "u" else value)


class Graph:
    def __init__(self, table: Any, buffers: list[Array | None]) -> None:
        self.tensors = [Tensor(tensor, buffers[tensor.buffer]) for tensor in listed(table.tensors)]
        self.inputs, self.outputs = listed(table.inputs), listed(table.outputs)
        self.operators = listed(table.operators)
        self.variables: Values = {}  # Only those whose value is known.

    def reset_variables(self) -> None:
        for index, tensor in enumerate(self.tensors):
            if tensor.table.isVariable:
                with contextlib.suppress(NotSpecifiedError):
                    self.variables[index] = tensor.stored(np.zeros(tensor.shape))

    def value_of(self, index: int, values: Values) -> Array:
        tensor = self.tensors[index]
        known = self.variables if tensor.table.isVariable else values
        if index in known:
            return known[index]
        if tensor.data is None:
            raise NotSpecifiedError("an operand is left open")
        return tensor.constant


class Interpreter:
    def __init__(self, model: Any, content: Any = b"") -> None:
        """`model` is unpacked from the file's `content`."""
        buffers = [bytes_of(buffer, content) for buffer in model.buffers]
        self.graphs = [Graph(table, buffers) for table in model.subgraphs]
        self.codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in listed(model.operatorCodes)]
        self.resources: dict[Any, Any] = {}  # The variables and hash tables whose content is known, by their handle.
        self.initialized: set[int] = set()  # The subgraphs of CALL_ONCE that have run.
        self.input_shapes: list[tuple[int, ...]] | None = None
        self.reasons: list[str] = []  # Why it has abstained.

    def invoke(self, inputs: Values) -> Values:
        """The outputs of the first subgraph that it can vouch for."""
        main, shapes = self.graphs[0], [value.shape for value in inputs.values()]
        if shapes != self.input_shapes:  # LiteRT starts afresh whenever it allocates.
            self.input_shapes = shapes
            for graph in self.graphs:
                graph.reset_variables()
        self.reasons.clear()
        values = {index: received(value, main.tensors[index]) for index, value in inputs.items()}
        main.variables.update((index, x) for index, x in values.items() if main.tensors[index].table.isVariable)
        self.run(main, values)
        known = [index for index in main.outputs if index in values or main.tensors[index].data is not None]
        tensors = [index for index in known if main.tensors[index].dtype != object]
        return {index: main.value_of(index, values) for index in tensors}

    def call(self, subgraph: int, *operands: Array) -> tuple[Array, ...]:
        graph = self.graphs[subgraph]
        values = dict(zip(graph.inputs, operands, strict=True))
        self.run(graph, values)
        return tuple(graph.value_of(index, values) for index in graph.outputs)

    def run(self, graph: Graph, values: Values) -> None:
        """Adds the results that it can vouch for."""
        for table in graph.operators:
            node = self.node_of(table, graph)
            try:
                self.run_node(node, listed(table.inputs), listed(table.outputs), graph, values)
            except MemoryError:
                raise
            except Exception as error:  # NumPy rejects what the specification forbids, in many ways.
                self.reasons.append(f"{node.op}: {error}")
                if may_change_state(node):
                    self.forget_state()

    def node_of(self, table: Any, graph: Graph) -> Node:
        given = table.builtinOptions or getattr(table, "builtinOptions2", None)
        options, defaults = options_in(given), options_in(given and type(given)())
        return Node(
            op=BUILTINS.get(self.codes[table.opcodeIndex], "a newer operator"),
            inputs=[None if index < 0 else graph.tensors[index] for index in listed(table.inputs)],
            outputs=[graph.tensors[index] for index in listed(table.outputs)],
            options=options,
            changed_options={name for name, value in options.items() if value != defaults[name]},
            interpreter=self,
        )

    def run_node(self, node: Node, inputs: list[int], outputs: list[int], graph: Graph, values: Values) -> None:
        if node.op not in OPERATORS:
            raise NotSpecifiedError("biopsy has no specification of it")
        operands = [None if index < 0 else graph.value_of(index, values) for index in inputs]
        variables = [index for index in inputs if index >= 0 and graph.tensors[index].table.isVariable]
        require(not any(tensor.table.isVariable for tensor in node.outputs), "results that are not variables")
        results = OPERATORS[node.op](node, operands, [graph.tensors[index] for index in outputs + variables])
        values.update(zip(outputs, results, strict=False))
        graph.variables.update(zip(variables, results[len(outputs) :], strict=True))

    def forget_state(self) -> None:
        self.resources.clear()
        for graph in self.graphs:
            graph.variables.clear()


def may_change_state(node: Node) -> bool:
    has_state = any(
        tensor.table.isVariable or tensor.table.type == schema.TensorType.RESOURCE for tensor in node.tensors
    )
    return has_state or any("subgraph" in name for name in node.options)
