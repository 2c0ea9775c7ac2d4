"""Builds and reads Glow archives without biopsy. Glow itself is not at hand, so `load` applies its loader's rules."""

import re
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support import glow_zip

DTYPES = {"float": np.float32, "bool": np.bool_, "index32": np.int32, "index64": np.int64}
DTYPES |= {"i8": np.int8, "i32": np.int32, "ui8fused": np.uint8}


@dataclass(frozen=True)
class Edge:
    name: str
    kind: str
    shape: tuple
    scale: float | None = None
    offset: int = 0

    def doc(self):
        quantisation = "" if self.scale is None else f"$qScale:{np.float32(self.scale):.14f}$qOffset:{self.offset}"
        return f"$elemKind:{self.kind}{quantisation}"

    def attributes(self, prefix):
        fields = {"elemKind": self.kind, "shape": list(self.shape)}
        if self.scale is not None:
            fields |= {"qScale": self.scale, "qOffset": self.offset}
        return [helper.make_attribute(f"{prefix}_{key}", value) for key, value in fields.items()]

    def port(self, offline=0, more=""):
        dtype = helper.np_dtype_to_tensor_dtype(np.dtype(DTYPES[self.kind]))
        doc = f"$offline:{offline}$trainable:0$layout:*{self.doc()}{more}"
        return helper.make_tensor_value_info(self.name, dtype, self.shape, doc)

    def data(self):
        rng = np.random.default_rng(list(self.name.encode()))
        numbers = rng.standard_normal(self.shape) if self.kind == "float" else rng.integers(0, 100, self.shape)
        return numbers.astype(DTYPES[self.kind])

    def tensor(self, data=None):
        tensor = numpy_helper.from_array(self.data() if data is None else data, self.name)
        tensor.doc_string = f"{self.doc()}$layout:*"
        return tensor


def node(op, inputs, outputs, name=None, **members):
    name = f"{outputs[0].name}_node" if name is None else name
    result = helper.make_node(op, [edge.name for edge in inputs], [edge.name for edge in outputs], name)
    for letter, edges in (("i", inputs), ("o", outputs)):
        for index, edge in enumerate(edges):
            result.attribute.extend(edge.attributes(f"{letter}{index}"))
    for key, value in members.items():
        operands = value if isinstance(value, list) and isinstance(value[0], Edge) else []
        result.attribute.append(helper.make_attribute(key, [edge.name for edge in operands] or value))
        for index, edge in enumerate(operands):
            result.attribute.extend(edge.attributes(f"{key}_i{index}"))
    return result


def make_model(nodes, inputs, outputs, producer="GlowONNXModelWriter", **graph):
    graph = helper.make_graph(nodes, "secret_graph", inputs, outputs, **graph)
    return helper.make_model(graph, producer_name=producer, ir_version=7, opset_imports=[helper.make_opsetid("", 9)])


def records(model, weights, prefix="secret_function"):
    entries = {"weights": b"%d\n" % len(weights)}
    entries |= {f"weight_{index}": weight.SerializeToString() for index, weight in enumerate(weights)}
    if model is not None:
        entries["model"] = model.SerializeToString()
    return {f"{prefix}/{name}": data for name, data in entries.items()}


def save(path, model, weights=(), style="glow"):
    return glow_zip.write(path, records(model, weights), style)


def save_sample(path, *tensors):
    path.write_bytes(onnx.GraphProto(initializer=tensors).SerializeToString())
    return path


MATRIX = Edge("secret_matrix", "float", (24, 24))


def chain(folder):
    x, hidden, bent, summed, y, out = (Edge(f"secret_{name}", "float", (2, 24)) for name in "abcdef")
    nodes = [
        node("Glow_MatMul", [x, MATRIX], [hidden]),
        node("Glow_Swish", [hidden], [bent]),
        node("Glow_Add", [bent, x], [summed]),
        node("Glow_Tanh", [summed], [y]),
        node("Identity", [y], [out], "secret_save"),
    ]
    model = make_model(nodes, [x.port()], [out.port(more="$saveName:secret_save")])
    return save(folder / "model.zip", model, [MATRIX.tensor()])


X = Edge("secret_x", "float", (4, 32))
FLAG = Edge("secret_flag", "bool", (1,))
INDICES = Edge("secret_indices", "index64", (6,))
TABLE = Edge("secret_table", "ui8fused", (100, 24), 1.0)
QUANTISED = Edge("secret_q", "i8", (4, 32), 0.0123, -7)
KERNEL = Edge("secret_kernel", "i8", (32, 16), 0.00456, 3)
BIAS = Edge("secret_bias", "i32", (16,), 0.0123 * 0.00456)
PRODUCT = Edge("secret_fc", "i8", (4, 16), 0.0789, 11)
RAW = Edge("secret_raw", "float", (4, 16))
FOLDED = Edge("secret_folded", "float", (4, 16))
FOLDED_TOO = Edge("secret_folded_too", "float", (4, 16))
LENGTHS = Edge("secret_lengths", "index32", (4,))
OUT = Edge("secret_out", "float", (4, 48))


def recommender():
    """A model with every kind of hidden reference, and its weights. TABLE is deferred."""
    real, bags, gated, total, first, second, saved = (
        Edge(f"secret_{name}", "float", (4, 16)) for name in ["real", "bags", "gated", "total", "t", "t:1", "saved"]
    )
    joined = Edge("secret_joined", "float", (4, 48))
    body = [node("Glow_Split", [RAW], [first, second]), node("Identity", [first], [saved], "secret_fold_save")]
    body = helper.make_graph(body, "secret_body", [], [saved.port(more="$saveName:secret_fold_save")])
    dummy = helper.make_node("Glow__StaticPHDummyNode", [], [], TABLE.name)
    dummy.attribute.extend(TABLE.attributes("o0"))
    left, right = {"partitionName": "secret_left"}, {"partitionName": "secret_right"}
    nodes = [
        node("Glow__ConstFoldSubgraph", [], [FOLDED], "secret_fold", ConstFoldSubgraph=body),
        node("Glow_Quantize", [X], [QUANTISED], **left),
        dummy,
        node("Glow_FullyConnected", [QUANTISED, KERNEL, BIAS], [PRODUCT], **left),
        node("Glow_Dequantize", [PRODUCT], [real], NodeOpt_NNPI_hint=[X.name], **left),
        node("Glow_FusedRowwiseQuantizedSparseLengthsSum", [TABLE, INDICES, LENGTHS], [bags], **right),
        node("Glow_Mul", [real, FOLDED], [gated], Predicate=FLAG.name, **right),
        node("Glow_Add", [gated, FOLDED_TOO], [total], **right),
        node("Glow_Concat", [], [joined], Inputs=[total, bags, real], Dim=1, **right),
        node("Identity", [joined], [OUT], "secret_save", isIntermediateOutputForDAG=0, **right),
    ]
    nodes[1].doc_string = "secret_node_doc"
    inputs = [edge.port(more=f"$loaderName:{edge.name}/loader") for edge in (X, FLAG, INDICES)] + [TABLE.port(1)]
    output = OUT.port(more="$loaderName:secret_result$saveName:secret_save$owner:secret_owner")
    lengths = LENGTHS.tensor(np.array([1, 2, 0, 3], np.int32))
    model = make_model(nodes, inputs, [output], initializer=[lengths], value_info=[real.port()])
    model.doc_string = "secret_model_doc"
    metadata = {"numPartitions": "2", "originNameToUniqueOffsetMapping": "secret_origin@0@@"}
    for index, name in enumerate(["secret_left", "secret_right"]):
        settings = {"name": name, "backendName": "Interpreter", "numLogicalDevices": "1", "logicalDevice_0": str(index)}
        settings |= {"numBackendSpecificOpts": "1", "backendSpecificOpts_key_0": "secret_key"}
        settings |= {"backendSpecificOpts_val_0": "secret_value"}
        metadata |= {f"partition_{index}_{key}": value for key, value in settings.items()}
    helper.set_model_props(model, metadata)
    weights = [edge.tensor() for edge in (RAW, FOLDED, BIAS, KERNEL, FOLDED_TOO)]
    for number, weight in enumerate([weights[1], weights[4]]):
        weight.external_data.add(key="ConstFoldNodeName", value="secret_fold")
        weight.external_data.add(key="ConstFoldResNo", value=str(number))
    return model, weights


def save_recommender(folder, style="glow"):
    bare = TABLE.tensor()
    bare.ClearField("raw_data")
    deferred = {"secret_function/data_0": TABLE.data().tobytes()} | records(None, [bare])
    glow_zip.write(folder / "model.deferred.zip", deferred, style)
    return save(folder / "model.zip", *recommender(), style)


def content(path):
    """Each record, parsed where it is a message."""

    def parse(name, data):
        if re.search(r"/weight_\d+$", name):
            return onnx.TensorProto.FromString(data)
        return onnx.ModelProto.FromString(data) if name.endswith("/model") else data

    return {name: parse(name, data) for name, data in glow_zip.read(path).items()}


def weights_in(path):
    found = {name.partition("/")[2]: record for name, record in content(path).items()}
    weights = [found[f"weight_{index}"] for index in range(int(found["weights"]))]
    for index, weight in enumerate(weights):
        if f"data_{index}" in found:
            weight.raw_data = found[f"data_{index}"]
    return weights


def fields(proto):
    return dict(field.split(":", 1) for field in proto.doc_string.split("$")[1:])


def attributes(node):
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _type(said, shape):
    scale = said.get("qScale")
    kind = said["elemKind"]
    assert (scale is not None) == (kind in ("i8", "i32", "ui8fused")), said
    return kind, tuple(shape), scale and np.float32(scale), scale and int(said["qOffset"])


def _stated_type(members, prefix):
    said = {name.removeprefix(prefix): value for name, value in members.items() if name.startswith(prefix)}
    return _type(said | {"elemKind": said["elemKind"].decode()}, said["shape"])


def _port_type(port):
    assert {"layout", "trainable"} <= fields(port).keys()
    return _type(fields(port), [dim.dim_value for dim in port.type.tensor_type.shape.dim])


def _check_graph(graph, types, partitions):
    for node in graph.node:
        members = attributes(node)
        if node.op_type == "Glow__StaticPHDummyNode":
            assert types[node.name] == _stated_type(members, "o0_")
        elif partitions and "ConstFoldSubgraph" not in members:
            assert members["partitionName"].decode() in partitions
        for index, name in enumerate(node.input):
            assert types[name] == _stated_type(members, f"i{index}_")
        for index, name in enumerate(members.get("Inputs", [])):
            assert types[name.decode()] == _stated_type(members, f"Inputs_i{index}_")
        assert "Predicate" not in members or types[members["Predicate"].decode()][0] == "bool"
        types |= {name: _stated_type(members, f"o{index}_") for index, name in enumerate(node.output)}
    for port in graph.output:
        assert types[port.name] == _port_type(port)


def load(path, deferred=None):
    """The model with its weights. Asserts that every reference resolves, and that all statements of a type agree."""
    model = next(record for name, record in content(path).items() if name.endswith("/model"))
    graph = model.graph
    graph.initializer.extend(weights_in(path))
    assert model.producer_name == "GlowONNXModelWriter"
    types = {port.name: _port_type(port) for port in graph.input}
    folds = {node.name: attributes(node).get("ConstFoldSubgraph") for node in graph.node}
    for weight in graph.initializer:
        assert "layout" in fields(weight)
        types[weight.name] = _type(fields(weight), weight.dims)
        link = {entry.key: entry.value for entry in weight.external_data}
        assert "ConstFoldResNo" in link if link else weight.raw_data
        if link:  # The body is replayed here, with the weights that have been met so far.
            _check_graph(folds[link["ConstFoldNodeName"]], dict(types), set())
    static = {port.name for port in graph.input if fields(port)["offline"] == "1"}
    assert static == {node.name for node in graph.node if node.op_type == "Glow__StaticPHDummyNode"}
    filled = weights_in(deferred or path.with_suffix(".deferred.zip")) if static else []
    assert {weight.name: _type(fields(weight), weight.dims) for weight in filled} == {key: types[key] for key in static}

    metadata = {entry.key: entry.value for entry in model.metadata_props}
    count = int(metadata.get("numPartitions", 0))
    for index in range(count):
        assert metadata[f"partition_{index}_backendName"]
        for option in range(int(metadata[f"partition_{index}_numBackendSpecificOpts"])):
            assert metadata[f"partition_{index}_backendSpecificOpts_key_{option}"]
    _check_graph(graph, types, {metadata[f"partition_{index}_name"] for index in range(count)})
    return model


def op_types(path):
    return [node.op_type for node in load(path).graph.node if node.op_type != "Identity"]


# The fields of the contract suite's `Adapter`.
ADAPTER = {
    "name": "glow",
    "make": chain,
    "culprit": "Glow_Swish",
    "secrets": (b"secret_", MATRIX.data().tobytes()[:16]),
    "op_types": op_types,
    "content": content,
}
