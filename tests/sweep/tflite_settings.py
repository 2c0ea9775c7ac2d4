"""One TFLite node with its operands, and the means to write many."""

from dataclasses import dataclass, field, replace

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from spec.tflite.graphs import Interpreter
from support.tflite_models import Builder
from sweep.settings import RNG, Setting

# XNNPACK leaves what it does not take to the builtin kernels, many of which are the reference ones.
ALL_KERNELS = "reference builtin xnnpack"
# The table of an operator's options, where it does not go by the operator's name.
TABLES = {
    "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D": "Pool2D",
    "CONV_3D_TRANSPOSE": "Conv3D",
    "L2_NORMALIZATION": "L2Norm",
    "MEAN SUM REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD": "Reducer",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
}
OPTIONS = {name.lower(): table for name, table in vars(schema).items() if name.endswith("OptionsT")}


@dataclass(frozen=True)
class Tensor:
    """An operand that needs more than an array to describe it, or a result."""

    array: np.ndarray
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    is_constant: bool = False
    fields: dict = field(default_factory=dict)  # Of its table in the schema.
    data: bytes = b""  # What a constant holds, if not the array's own bytes.

    def __repr__(self):
        scale = "" if self.scale is None else f" {np.ravel(self.scale)[0]:.3g}@{self.zero_point}"
        return f"{self.array.dtype}{list(self.array.shape)}{scale}{'*' * np.ndim(self.scale)}"

    @property
    def is_input(self):
        return not self.is_constant and "isVariable" not in self.fields


def tensor(x):
    return x if isinstance(x, Tensor) else Tensor(np.asarray(x))


def stored(x, **changes):
    return replace(tensor(x), is_constant=True, **changes)


def state(x):
    return replace(tensor(x), fields={"isVariable": True})


def i32(values):
    """A constant that gives a shape, an axis or the like."""
    return stored(np.array(values, np.int32))


def quantized(dtype, *shape, span=8.0, zero=0.4):
    """Numbers from all over a range of that width, which has the given share below zero. In 16 bits that is half."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    zero_point = 0 if dtype == np.int16 else min(low + round(256 * zero), high)
    return Tensor(np.asarray(RNG.integers(low, high + 1, shape), dtype), span / (high + 1 - low), zero_point)


def add_tensor(builder, x):
    x, tensors = tensor(x), builder.graph.tensors
    name = {"S": "string", "O": "resource"}.get(x.array.dtype.kind, x.array.dtype.name)
    fields = {"shape": list(x.array.shape), "type": getattr(schema.TensorType, name.upper())} | x.fields
    table = schema.TensorT(name=f"t{len(tensors)}", **fields)
    if x.scale is not None:
        scales = np.ravel(x.scale).astype(np.float32)
        table.quantization = schema.QuantizationParametersT(
            scale=scales, zeroPoint=np.full(len(scales), x.zero_point), quantizedDimension=x.axis
        )
    if x.is_constant:
        table.buffer = len(builder.model.buffers)
        builder.model.buffers.append(schema.BufferT(data=np.frombuffer(x.data or x.array.tobytes(), np.uint8)))
    tensors.append(table)
    return len(tensors) - 1


def add_node(builder, op, inputs, results, **options):
    """The options are in the schema's spelling. Returns the indices of the results."""
    outputs = [add_tensor(builder, result) for result in results]
    builder.op(op, inputs, outputs or [-1])
    added = builder.graph.operators[-1]
    added.outputs = list(outputs)
    builder.model.operatorCodes[-1].version = 2 if op == "BROADCAST_TO" else 1  # Its first was withdrawn.
    if options:
        name = next((table for ops, table in TABLES.items() if op in ops.split()), op.replace("_", ""))
        table = OPTIONS[f"{name}OptionsT".lower()]()
        fields = {key.lower(): key for key in vars(table)}
        vars(table).update({fields[key.replace("_", "")]: value for key, value in options.items()})
        union = "Options" if hasattr(schema.BuiltinOptions, type(table).__name__[:-1]) else "Options2"
        setattr(added, f"builtin{union}", table)
        setattr(added, f"builtin{union}Type", getattr(getattr(schema, f"Builtin{union}"), type(table).__name__[:-1]))
    return outputs


@dataclass(frozen=True)
class TfliteSetting(Setting):
    outputs: tuple = ()  # Tensors, whose shapes do not matter.
    wiring: object = None  # Adds the nodes to a builder, from the operands' indices, and gives those of the results.

    extension = ".tflite"

    def wrong_in(self, implementations, why, when=True):
        """For several names at once."""
        return replace(self, faults=self.faults | dict.fromkeys(implementations.split(), why)) if when else self

    def __str__(self):
        operands = [repr(None if x is None else tensor(x)) for x in self.operands]
        options = [f"{key}={value}" for key, value in self.attributes.items()]
        return f"{self.op}({', '.join(operands + options)}) -> {', '.join(map(repr, self.outputs))}"

    def built(self):
        builder = Builder()
        main = builder.graph
        indices = [-1 if x is None else add_tensor(builder, x) for x in self.operands]
        fed = {i: tensor(x).array for i, x in zip(indices, self.operands, strict=True) if i >= 0 and tensor(x).is_input}
        main.inputs = list(fed)
        if self.wiring:
            main.outputs = self.wiring(builder, *indices)
        else:
            main.outputs = add_node(builder, self.op, indices, self.outputs, **self.attributes)
        # XNNPACK needs the shapes of the results. The other kernels work them out, so a wrong one still shows.
        with np.errstate(all="ignore"):
            for index, result in Interpreter(builder.model).invoke(fed).items():
                main.tensors[index].shape = list(result.shape)
        packer = flatbuffers.Builder()
        packer.Finish(builder.model.Pack(packer), b"TFL3")
        return bytes(packer.Output()), {main.tensors[index].name: array for index, array in fed.items()}


def node(op, *operands, to=None, results=1, **options):
    """`to` is the result's tensor or type, or a list of them; by default it is like the first operand.

    A result that is rescaled may be off by a step.
    """
    wanted = to if isinstance(to, list) else [operands[0] if to is None else to] * results
    likes = [tensor(np.zeros((), y) if isinstance(y, type) else y) for y in wanted]
    outputs = tuple(Tensor(y.array, y.scale, y.zero_point, y.axis) for y in likes)
    is_rescaled = outputs[0].scale is not None and to is not None and not any(to is x for x in operands)
    return TfliteSetting(op, operands, options, steps=int(is_rescaled), outputs=outputs)


def wired(op, wiring, *operands):
    """Several nodes around one of `op`."""
    return TfliteSetting(op, operands, {}, wiring=wiring)
