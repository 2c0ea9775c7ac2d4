"""One ONNX node with its operands, and the means to write many."""

from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
import onnx
from onnx import helper, numpy_helper

RNG = np.random.default_rng(11)


def real(*shape, low=None, high=None, dtype=np.float32):
    return np.asarray(RNG.normal(size=shape) if low is None else RNG.uniform(low, high, shape)).astype(dtype)


def whole(*shape, low=-9, high=10, dtype=np.int64):
    return np.asarray(RNG.integers(low, high, shape)).astype(dtype)


def truth(*shape):
    return RNG.random(shape) < 0.5


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def grid(**choices):
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def families(*functions):
    """Each draws the same numbers, whichever others there are."""
    result = {}
    for function in functions:
        RNG.bit_generator.state = np.random.default_rng(list(function.__name__.encode())).bit_generator.state
        result[function.__name__] = list(function())
    return result


@dataclass(frozen=True)
class Stored:
    """An operand that is a constant of the model."""

    array: np.ndarray


def type_of(value):
    if isinstance(value, list):
        return helper.make_sequence_type_proto(
            helper.make_tensor_type_proto(type_of(value[0]).tensor_type.elem_type, None)
        )
    if isinstance(value, dict):
        keys = onnx.TensorProto.STRING if isinstance(next(iter(value)), str) else onnx.TensorProto.INT64
        return helper.make_map_type_proto(keys, helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, []))
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


@dataclass(frozen=True)
class Setting:
    op: str
    operands: tuple
    attributes: dict
    results: int = 1
    domain: str = ""
    opset: int = 21  # Of that domain.
    steps: int = 0  # By which a quantised result may be off.
    peak: float = 0  # The share of the largest result that a kernel's own approximation may amount to.
    faults: dict = field(default_factory=dict)  # What an implementation does wrong here, by its name.
    is_open: bool = False  # The witness has to abstain.

    extension = ".onnx"

    def wrong_in(self, implementation, why, when=True):
        return replace(self, faults=self.faults | {implementation: why}) if when else self

    def allowing(self, steps=0, peak=0):
        return replace(self, steps=steps, peak=peak)

    def open(self, when=True):
        return replace(self, is_open=bool(when))

    def __str__(self):
        def brief(value):
            value = value.array if isinstance(value, Stored) else value
            return f"{value.dtype}{list(value.shape)}" if isinstance(value, np.ndarray | np.generic) else repr(value)

        words = [*map(brief, self.operands), *(f"{key}={value!r}"[:50] for key, value in self.attributes.items())]
        return " ".join(f"{self.op}-{self.opset}({', '.join(word[:50] for word in words)})".split())

    def built(self):
        """The model's bytes, and its inputs."""
        names = ["" if operand is None else f"x{i}" for i, operand in enumerate(self.operands)]
        given = {name: operand for name, operand in zip(names, self.operands, strict=True) if name}
        stored = [
            numpy_helper.from_array(np.asarray(x.array), name) for name, x in given.items() if isinstance(x, Stored)
        ]
        inputs = {
            name: x if isinstance(x, list | dict) else np.asarray(x)
            for name, x in given.items()
            if not isinstance(x, Stored)
        }
        made = [f"y{i}" for i in range(self.results)]
        graph = helper.make_graph(
            [helper.make_node(self.op, names, made, domain=self.domain, **self.attributes)],
            "sweep",
            [helper.make_value_info(name, type_of(value)) for name, value in inputs.items()],
            [onnx.ValueInfoProto(name=name) for name in made],
            stored,
        )
        imports = [helper.make_opsetid(*entry) for entry in ({"": 21} | {self.domain: self.opset}).items()]
        return helper.make_model(graph, opset_imports=imports, ir_version=10).SerializeToString(), inputs


def node(op, *operands, results=1, domain="", opset=None, **attributes):
    """An attribute that is None is left out."""
    attributes = {key: value for key, value in attributes.items() if value is not None}
    return Setting(op, operands, attributes, results, domain, opset or (1 if domain else 21))


def always_wrong(setting, why, when=True):
    """In onnxruntime 1.26, and in its newest release too."""
    return setting.wrong_in("onnxruntime", why, when).wrong_in("newest", why, when)
