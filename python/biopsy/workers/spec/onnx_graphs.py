"""Runs an ONNX graph node by node. Where an operator abstains, so does all that depends on it."""

import functools
from collections import ChainMap
from collections.abc import Callable, Iterable, MutableMapping
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper

from .common import Array, NotSpecifiedError, abstention, require
from .onnx_operators import ML, OPEN, OPERATORS

# An operator that has changed since may mean something else.
NEWEST_VETTED = {"": 27, ML: 5}

Values = MutableMapping[str, Any]
Body = Callable[..., list[Any]]


def versions_of(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {"" if entry.domain == "ai.onnx" else entry.domain: entry.version for entry in imports}


def dense(tensor: onnx.SparseTensorProto) -> Array:
    values, places = numpy_helper.to_array(tensor.values), numpy_helper.to_array(tensor.indices)
    result = np.zeros(tuple(tensor.dims), values.dtype)
    result[np.unravel_index(places, result.shape) if places.ndim == 1 else tuple(places.T)] = values
    return result


def type_of(value: Any) -> onnx.TypeProto:
    if value is None:
        return onnx.TypeProto()
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


@functools.cache
def schema_of(op: str, opset: int, domain: str) -> Any:
    """None for a vendor's operator, also where that has since become the standard's."""
    if domain not in NEWEST_VETTED:
        return None
    require(domain or opset <= onnx.defs.onnx_opset_version(), "the opsets that this release of onnx knows")
    try:
        schema = onnx.defs.get_schema(op, opset, domain)
    except onnx.defs.SchemaError:
        return None
    require(schema.since_version <= NEWEST_VETTED[domain], f"opsets up to {NEWEST_VETTED[domain]}")
    return schema


@dataclass
class Interpreter:
    """For a model's graph, or for one call of a function."""

    versions: dict[str, int]
    functions: dict[tuple[str, str, str], onnx.FunctionProto]
    expands: bool = False  # Each operator is replaced by its function body in the standard.
    arguments: dict[str, AttributeProto] = field(default_factory=dict)
    reasons: list[NotSpecifiedError] = field(default_factory=list)  # Why it has abstained.

    def constants_of(self, graph: onnx.GraphProto) -> dict[str, Any]:
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        return constants | {tensor.values.name: dense(tensor) for tensor in graph.sparse_initializer}

    def run(self, nodes: Iterable[onnx.NodeProto], values: Values) -> None:
        """Adds the results that it can vouch for. A file need not list its nodes in order."""
        waiting = list(nodes)
        while waiting:
            blocked = []
            for node in waiting:
                if all(name in values for name in node.input if name):
                    self.run_node(node, values)
                else:
                    blocked.append(node)
            waiting = blocked if len(blocked) < len(waiting) else []

    def run_node(self, node: onnx.NodeProto, values: Values) -> None:
        try:
            results = self.results_of(node, [values[name] if name else None for name in node.input], values)
        except MemoryError:
            raise
        except Exception as error:
            self.reasons.append(abstention(node.op_type, error))
            return
        values.update((name, y) for name, y in zip(node.output, results, strict=False) if name and y is not OPEN)

    def results_of(self, node: onnx.NodeProto, operands: list[Any], values: Values) -> list[Any]:
        domain = "" if node.domain == "ai.onnx" else node.domain
        attributes = {
            one.name: self.arguments.get(one.ref_attr_name) if one.ref_attr_name else one for one in node.attribute
        }
        given = {name: one for name, one in attributes.items() if one is not None}
        if function := self.functions.get((node.domain, node.op_type, getattr(node, "overload", ""))):
            return self.call(function, operands, given, self.expands)
        opset = self.versions[domain]
        schema = schema_of(node.op_type, opset, domain)
        if schema is not None:
            defaults = {name: one.default_value for name, one in schema.attributes.items() if one.default_value.type}
            given = defaults | given
        if self.expands and node.op_type != "Constant":
            return self.call(self.body_of(schema, node, given, operands), operands, given, expands=False)
        if (domain, node.op_type) not in OPERATORS:
            raise NotSpecifiedError("biopsy has no specification of it")
        while operands and operands[-1] is None and not node.input[len(operands) - 1]:
            operands = operands[:-1]
        plain = {name: self.plain(one, values) for name, one in given.items()}
        return OPERATORS[domain, node.op_type](operands, plain, opset, len(node.output))

    def plain(self, attribute: AttributeProto, values: Values) -> Any:
        value = helper.get_attribute_value(attribute)
        match attribute.type:
            case AttributeProto.STRING:
                return value.decode()
            case AttributeProto.STRINGS:
                return [item.decode() for item in value]
            case AttributeProto.TENSOR:
                return numpy_helper.to_array(value)
            case AttributeProto.SPARSE_TENSOR:
                return dense(value)
            case AttributeProto.GRAPH:
                return self.as_function(value, values)
        return value

    def as_function(self, graph: onnx.GraphProto, outer: Values) -> Body:
        def body(*inputs: Any) -> list[Any]:
            fed = dict(zip((port.name for port in graph.input), inputs, strict=False))
            values = ChainMap(fed, self.constants_of(graph), outer)
            self.run(graph.node, values)
            require(all(port.name in values for port in graph.output), "a body whose results are")
            return [values[port.name] for port in graph.output]

        return body

    def call(
        self, function: onnx.FunctionProto, operands: list[Any], given: dict[str, AttributeProto], expands: bool
    ) -> list[Any]:
        arguments = {default.name: default for default in function.attribute_proto} | given
        versions = self.versions | versions_of(function.opset_import)
        values = dict.fromkeys(function.input) | dict(zip(function.input, operands, strict=False))
        Interpreter(versions, self.functions, expands, arguments, self.reasons).run(function.node, values)
        return [values.get(name, OPEN) for name in function.output]

    def body_of(
        self, schema: Any, node: onnx.NodeProto, given: dict[str, AttributeProto], operands: list[Any]
    ) -> onnx.FunctionProto:
        if schema is not None and schema.has_context_dependent_function:
            resolved = helper.make_node(node.op_type, node.input, node.output)
            for name, attribute in given.items():
                resolved.attribute.append(attribute)
                resolved.attribute[-1].name = name
            types = [type_of(operand).SerializeToString() for operand in operands]
            body = onnx.FunctionProto()
            body.ParseFromString(schema.get_context_dependent_function(resolved.SerializeToString(), types))
            return body
        if schema is None or not schema.has_function:
            raise NotSpecifiedError("it has no function body")
        return cast(onnx.FunctionProto, schema.function_body)
