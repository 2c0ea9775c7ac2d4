"""What a model says of a tensor: its type, its quantisation and its constant."""

import contextlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from ..common import Array, along, is_float, require

with contextlib.suppress(ImportError):
    import ml_dtypes  # noqa: F401  # It teaches NumPy the name bfloat16.


def names_of(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if name.isupper()}


TYPES = {code: name.lower() for code, name in names_of(schema.TensorType).items()}
PACKED_BITS = {"int4": 4, "int2": 2}
HELD_AS = dict.fromkeys(PACKED_BITS, "int8") | {"string": "S", "resource": "O"}


def listed(vector: Any) -> list[Any]:
    """A vector of the FlatBuffer, which may be absent."""
    return [] if vector is None else vector.tolist() if isinstance(vector, np.ndarray) else list(vector)


def fits(x: Array, dtype: np.dtype) -> bool:
    """For whole numbers of any type."""
    return not x.size or bool(np.iinfo(dtype).min <= x.min().item() and x.max().item() <= np.iinfo(dtype).max)


def unpacked(data: Array, bits: int) -> Array:
    """Signed numbers, the first in the low bits of a byte."""
    shifts = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    return np.ravel((data[:, None] << shifts).view(np.int8) >> 8 - bits)


def strings_in(data: Array) -> Array:
    count = data[:4].view(np.int32).item()
    offsets = data[4 : 4 * count + 8].view(np.int32)
    return np.array([data[offsets[i] : offsets[i + 1]].tobytes() for i in range(count)], bytes)


def densified(values: Array, shape: list[int], sparsity: Any) -> Array:
    """The levels are the axes counted in blocks, then the axes of a block. Each is dense or compressed."""
    places: dict[int, Array] = {}
    sizes, count = {}, 1
    for level, layout in zip(listed(sparsity.traversalOrder), sparsity.dimMetadata, strict=True):
        if layout.format == schema.DimensionType.DENSE:
            children, own = np.full(count, layout.denseSize), np.tile(np.arange(layout.denseSize), count)
        else:
            children, own = np.diff(layout.arraySegments.values.astype(int)), layout.arrayIndices.values.astype(int)
        places = {outer: np.repeat(place, children) for outer, place in places.items()} | {level: own}
        sizes[level], count = layout.denseSize, len(own)
    for level, axis in enumerate(listed(sparsity.blockMap), len(shape)):
        places[axis] = places[axis] * sizes[level] + places[level]
    result = np.zeros(shape, values.dtype)
    result[tuple(places[axis] for axis in range(len(shape)))] = values[:count]
    return result


@dataclass
class Tensor:
    table: Any
    data: Array | None  # The bytes of a constant, in the file.

    @property
    def name(self) -> str:
        return str((self.table.name or b"").decode(errors="replace"))

    @property
    def shape(self) -> list[int]:
        return listed(self.table.shape)

    @cached_property
    def dtype(self) -> np.dtype:
        name = TYPES[self.table.type]
        require(name != "uint4", "packed integers that have a sign")
        return np.dtype(HELD_AS.get(name, name))

    @property
    def packed_bits(self) -> int:
        return PACKED_BITS.get(TYPES[self.table.type], 0)

    @cached_property
    def constant(self) -> Array:
        """A view of the file, unless it is packed or sparse."""
        assert self.data is not None
        if self.packed_bits:
            values = unpacked(self.data, self.packed_bits)
        elif self.dtype.kind == "S":
            values = strings_in(self.data)
        else:
            values = np.frombuffer(self.data, self.dtype, len(self.data) // self.dtype.itemsize)
        if self.table.sparsity:
            return densified(values, self.shape, self.table.sparsity)
        return values[: math.prod(self.shape)].reshape(self.shape)

    @cached_property
    def is_quantized(self) -> bool:
        parameters = self.table.quantization
        if parameters is None:
            return False
        require(not parameters.detailsType, "one scale for a tensor or for each channel")
        has_scale = bool(listed(parameters.scale))
        require(not has_scale or "float8" not in self.dtype.name, "scales of integers")
        return has_scale and self.dtype.kind in "iu"

    def parameter(self, vector: Array) -> Array:
        """In a shape that broadcasts to the tensor's. Old files name an axis that a bias does not have."""
        rank, axis = len(self.shape), self.table.quantization.quantizedDimension
        if len(vector) == 1:
            return vector.reshape(())
        require(rank == 1 or axis < rank, "channels along an axis of the tensor")
        return along(vector, axis, rank)

    @cached_property
    def scale(self) -> Array:
        require(self.is_quantized and np.all(self.table.quantization.scale > 0), "scales above zero")
        return self.parameter(self.table.quantization.scale.astype(float))

    @cached_property
    def zero_point(self) -> Array:
        zero_point = self.parameter(self.table.quantization.zeroPoint)
        require(fits(zero_point, self.dtype), "zero points that the type holds")
        return zero_point

    def real(self, stored: Array) -> Array:
        """Floats and quantised numbers in float64, and all else as it is."""
        if self.is_quantized:
            return np.asarray((stored.astype(float) - self.zero_point) * self.scale)
        return stored.astype(float) if is_float(self.dtype) else stored

    def stored(self, real: Array) -> Array:
        """The opposite of `real`."""
        if not self.is_quantized:
            return self.typed(real)
        require(real.dtype == float and not np.isnan(real).any(), "real numbers")
        steps = np.trunc(real / self.scale + np.copysign(0.5, real)) + self.zero_point
        return np.asarray(np.clip(steps, np.iinfo(self.dtype).min, np.iinfo(self.dtype).max), self.dtype)

    def typed(self, x: Array) -> Array:
        """In the declared type, which may differ from NumPy's choice in its width."""
        require(not self.packed_bits, "results of whole bytes")
        if x.dtype == self.dtype or x.dtype.kind == self.dtype.kind == "S":
            return x
        are_integers = x.dtype.kind in "iu" and self.dtype.kind in "iu"
        are_floats = (is_float(x.dtype) and is_float(self.dtype)) or x.dtype.kind == self.dtype.kind == "c"
        require(are_floats or (are_integers and fits(x, self.dtype)), "results that their type holds")
        return x.astype(self.dtype)
