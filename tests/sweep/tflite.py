"""TFLite's builtin operators: those that work on each number, and those that move numbers. Then all the families."""

from dataclasses import replace
from itertools import product

import ml_dtypes
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from sweep.settings import families, floats, grid, ints, real, truth, whole
from sweep.tflite_layers import control, convolutions, normalizations, pools, products, recurrences, resizes
from sweep.tflite_settings import ALL_KERNELS, Tensor, i32, node, quantized, stored

BYTES = (np.int8, np.uint8)
STEPS = (*BYTES, np.int16)
LONG_SHIFT = "a dividend near zero is shifted by more than 31 bits, and the result saturates"


def int32(*shape, **limits):
    return whole(*shape, dtype=np.int32, **limits)


def curves():
    for op in [
        "ABS",
        "CEIL",
        "COS",
        "ELU",
        "EXP",
        "FLOOR",
        "GELU",
        "HARD_SWISH",
        "LOGISTIC",
        "NEG",
        "ROUND",
        "SIGN",
        "SIN",
        "SQUARE",
        "TANH",
    ]:
        yield node(op, np.append(real(40) * 3, floats(0, 0.5, 1.5, -2.5)))
    for op in ["RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1"]:
        yield node(op, real(3, 9) * 5)
        yield node(op, floats(1, np.nan)).open()
        for dtype in BYTES if "1" in op else STEPS:
            yield node(op, quantized(dtype, 300, span=16), to=quantized(dtype, span=9, zero=0.2))
    for op in ["LOG", "RSQRT", "SQRT"]:
        yield node(op, real(40, low=0.01, high=50))
        yield node(op, floats(-1, 1)).open()
        for span in [0.1, 8, 900]:
            x = quantized(np.int8, 300, span=span, zero=0)
            x = replace(x, array=np.maximum(x.array, -127))
            to = {"LOG": quantized(np.int8, span=14), "SQRT": quantized(np.int8, span=span**0.5, zero=0)}
            yield node(op, x, to=to.get(op, quantized(np.int8, span=16 / span**0.5, zero=0)))
    yield node("EXP", floats(-np.inf, -200, 100))
    yield node("GELU", real(40) * 3, approximate=True)
    for op in ["ABS", "NEG", "SIGN"]:
        yield node(op, int32(20))
    yield node("NEG", np.int32([-(2**31)])).open()
    for op in ["REAL", "IMAG", "COMPLEX_ABS"]:
        yield node(op, real(9) + 1j * real(9), to=np.float32)
    yield node("LOGICAL_NOT", truth(9))
    for alpha in [0.2, -0.5, 1.5]:
        yield node("LEAKY_RELU", real(20), alpha=alpha)
        for dtype in STEPS:
            yield node("LEAKY_RELU", quantized(dtype, 300), to=quantized(dtype, span=7), alpha=alpha)
    for dtype, span in product(STEPS, [0.5, 8, 60]):
        x, is_fine = quantized(dtype, 500, span=span), dtype == np.int16
        yield node("LOGISTIC", x, to=quantized(dtype, span=1, zero=0)).open(is_fine)
        yield node("TANH", x, to=quantized(dtype, span=2, zero=0.5)).open(is_fine)
        for op in ["HARD_SWISH", "GELU"] + ["ELU", "EXP"] * (dtype != np.uint8 and span < 60):
            yield node(op, x, to=quantized(dtype, span=span, zero=0.1)).open(is_fine)
        if dtype != np.uint8:
            yield node("ABS", x, to=quantized(dtype, span=span * 0.7, zero=0))
    for ratio in [20, 100]:
        yield node("HARD_SWISH", quantized(np.int8, 900), to=quantized(np.int8, span=8 / ratio)).open(ratio > 32)
    yield node("LOGISTIC", quantized(np.uint8, 9), to=quantized(np.uint8, span=2, zero=0)).open()


def arithmetic():
    for op in ["ADD", "SUB", "MUL", "DIV"]:
        for activation, shape in [(0, (2, 3, 4)), (1, (3, 1)), (2, ()), (3, (2, 1, 1, 1, 4))]:
            options = {"fused_activation_function": activation}
            yield node(op, real(2, 3, 4) * 4, real(*shape), **options)
            yield node(op, int32(2, 3, 4), int32(*shape) * 2 + 1, **options)
            for dtype in BYTES if op == "DIV" else STEPS:
                y = quantized(dtype, *shape, span=5)
                y = replace(y, array=np.where(y.array == y.zero_point, y.array + 1, y.array))
                rescaled = node(op, quantized(dtype, 2, 3, 4), y, to=quantized(dtype, span=13), **options)
                yield rescaled.wrong_in(ALL_KERNELS, LONG_SHIFT, op == "DIV")
        yield node(op, real(3), real(3), fused_activation_function=4).open()
        yield node(op, floats(np.inf), floats(1), fused_activation_function=0).open()
    for op in ["ADD", "SUB", "MUL"]:
        yield node(op, whole(9) << 40, whole(9), fused_activation_function=0)
        yield node(op, real(9, dtype=np.float16), real(9, dtype=np.float16), fused_activation_function=0)
    yield node("ADD", np.int32([2**31 - 1]), np.int32([1])).open()
    yield node("MUL", quantized(np.uint8, 9), quantized(np.uint8, 9), to=quantized(np.uint8, span=1e-30)).open()
    steep = node("ADD", quantized(np.uint8, 64), quantized(np.uint8, 64), to=quantized(np.uint8, span=0.01))
    yield steep.wrong_in("builtin xnnpack", "a sum wraps around in 16 bits before it saturates")
    yield node("DIV", int32(3), np.int32([1, 0, 1])).open()
    for op in ["FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"]:
        yield node(op, real(3, 9) * 5, real(9))
        yield node(op, int32(3, 9), int32(3, 1) * 2 + 1)
    yield node("FLOOR_DIV", floats(1), floats(0.1)).open()
    for op, dtype in product(["MAXIMUM", "MINIMUM"], STEPS):
        yield node(op, quantized(dtype, 3, 9), quantized(dtype, 9))
        yield node(op, quantized(dtype, 9), quantized(dtype, 9, span=3)).open()
    for span in [0.01, 1, 90]:
        x, y = quantized(np.int8, 40, 40), quantized(np.int8, 40, span=5)
        yield node("SQUARED_DIFFERENCE", x, y, to=quantized(np.int8, span=span, zero=0)).open(span < 1)
    yield node("PRELU", real(1, 3, 3, 4), stored(real(1, 1, 4)))
    for dtype in BYTES:
        slope = stored(quantized(dtype, 4, span=2))
        yield node("PRELU", quantized(dtype, 1, 9, 9, 4), slope, to=quantized(dtype, span=7))
    yield node("POW", real(3, 9, low=0.1, high=4), real(9))
    yield node("POW", real(9), stored(floats(3)))
    yield node("POW", int32(9), int32(9, low=1, high=5))
    yield node("ATAN2", real(20), real(20))
    yield node("ADD_N", real(2, 3), real(2, 3), real(2, 3))
    yield node("ADD_N", int32(5), int32(5))
    yield node("BITWISE_XOR", int32(3, 4), int32(4))
    yield node("RIGHT_SHIFT", int32(3, 4) * 99, int32(4, low=0))
    yield node("RIGHT_SHIFT", int32(2), np.int32([1, 32])).open()


def decisions():
    for op in ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]:
        yield node(op, whole(9, 9, dtype=np.float32), whole(9, dtype=np.float32), to=bool)
        yield node(op, whole(9, 1), whole(9), to=bool)
        for span in [0.1, 1, 8, 300]:
            x, y = quantized(np.int8, 60, 1, span=span), quantized(np.int8, 60, span=span)
            compared = node(op, x, y, to=bool).open(span < 1)
            yield compared.wrong_in(ALL_KERNELS, "it takes every scale to be below 1", span > 256)
    yield node("EQUAL", np.array([b"a", b"bc", b""]), np.array([b"a", b"b", b""]), to=bool)
    for op in ["LOGICAL_AND", "LOGICAL_OR"]:
        yield node(op, truth(4, 5), truth(5))
    for x, y in [(real(4, 4), real(4, 4)), (quantized(np.int8, 4, 4), quantized(np.int8, 4, 4))]:
        for op, shape in product(["SELECT", "SELECT_V2"], [(), (4,), (4, 4)]):
            yield node(op, np.asarray(truth(*shape)), x, y, to=x)
    yield node("SELECT_V2", truth(3, 1), real(4), real(), to=np.float32)
    for op, axis in product(["ARG_MAX", "ARG_MIN"], [0, -1]):
        yield node(op, whole(5, 40, dtype=np.float32), i32([axis]), to=np.int32, output_type=2)
        for dtype in BYTES:
            yield node(op, quantized(dtype, 5, 300), i32(axis), to=np.int64, output_type=4)
    for x in [whole(3, 30, dtype=np.float32), int32(30), quantized(np.uint8, 2, 90)]:
        yield node("TOPK_V2", x, i32(7), to=[x, np.int32])
    for x in [whole(30, dtype=np.float32), int32(30)]:
        yield node("UNIQUE", x, to=[x, np.int32], idx_out_type=2)
        yield node("BUCKETIZE", x, to=np.int32, boundaries=[-3, 0, 2.5])
    for x in [truth(3, 4), whole(9, low=0, high=2, dtype=np.float32)]:
        yield node("WHERE", x, to=np.int64)


def sparse(dense, block):
    """Compressed rows of blocks of that many columns."""
    blocks = dense.reshape(len(dense), -1, block)
    is_kept = blocks.any(-1)
    compressed = schema.DimensionMetadataT(schema.DimensionType.SPARSE_CSR)
    compressed.arraySegmentsType = compressed.arrayIndicesType = schema.SparseIndexVector.Int32Vector
    compressed.arraySegments = schema.Int32VectorT(np.cumsum([0, *is_kept.sum(1)], dtype=np.int32))
    compressed.arrayIndices = schema.Int32VectorT(np.nonzero(is_kept)[1].astype(np.int32))
    levels = [schema.DimensionMetadataT(denseSize=len(dense)), compressed, schema.DimensionMetadataT(denseSize=block)]
    layout = ([0, 1, 2], [1], levels) if block > 1 else ([0, 1], None, levels[:2])
    return stored(dense, fields={"sparsity": schema.SparsityParametersT(*layout)}, data=blocks[is_kept].tobytes())


def conversions():
    kinds = [np.float32, np.float16, np.int64, np.int32, np.int16, np.uint8, bool]
    for source, target in product(kinds, kinds):
        yield node("CAST", real(20, low=0, high=3 if target is bool else 99, dtype=source), to=target)
    yield node("CAST", real(20) * 9, to=np.int32)
    yield node("CAST", real(20, dtype=ml_dtypes.bfloat16), to=np.float32)
    yield node("CAST", floats(3e9), to=np.int32).open()
    for x, target in [(real(3), np.int32), (int32(3), np.uint8), (whole(3, 2, dtype=np.int16), np.uint32)]:
        yield node("BITCAST", x, to=target)
    for dtype in STEPS:
        yield node("QUANTIZE", real(200) * 3, to=quantized(dtype))
        yield node("DEQUANTIZE", quantized(dtype, 200), to=np.float32)
        for target, span in product([np.int8, np.int16] if dtype == np.int16 else BYTES, [3, 8, 50]):
            yield node("QUANTIZE", quantized(dtype, 200), to=quantized(target, span=span, zero=0.3))
    huge = node("QUANTIZE", floats(1e12, -1e12), to=quantized(np.int8))
    yield huge.wrong_in("reference builtin", "it overflows int32 before it saturates")
    yield node("QUANTIZE", floats(np.nan), to=quantized(np.int8)).open()
    channels = Tensor(whole(2, 3, 4, dtype=np.int8), [0.1, 0.02, 0.3], 2, axis=1)
    yield node("QUANTIZE", real(2, 3, 4), to=channels)
    yield node("DEQUANTIZE", channels, to=np.float32)
    yield node("DEQUANTIZE", stored(real(9, dtype=np.float16)), to=np.float32)
    for name, count in [("INT4", 7), ("INT2", 15)]:
        packed = Tensor(np.zeros(count, np.int8), 0.5, fields={"type": getattr(schema.TensorType, name)})
        yield node("DEQUANTIZE", stored(packed, data=b"\x9f\x27\x80\x1c"), to=np.float32)
    for block in [1, 4]:
        yield node("DENSIFY", sparse(real(5, 12) * np.repeat(truth(5, 3), 4, 1), block))


def reductions():
    for axes, keep_dims in [([1, 2], True), ([-1], False), ([0, 2, 0], False), ([], False), ([0, 1, 2, 3], True)]:
        shape, rest = (2, 3, 5, 4), {"keep_dims": keep_dims}
        for op in ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"]:
            yield node(op, real(*shape, low=-1.5, high=2), i32(axes), **rest)
        for op in ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"]:
            yield node(op, int32(*shape), i32(axes), **rest).open(op == "MEAN")
        yield node("REDUCE_ALL", real(*shape) > -1.5, i32(axes), **rest)
        yield node("REDUCE_ANY", real(*shape) > 1.5, i32(axes), **rest)
        for dtype in STEPS:
            x = quantized(dtype, *shape)
            for op in ["MEAN", "SUM"]:
                yield node(op, x, i32(axes), **rest).allowing(1)
                yield node(op, x, i32(axes), to=quantized(dtype, span=3 if op == "MEAN" else 50), **rest)
            yield node("REDUCE_MAX", x, i32(axes), **rest)
    for dtype in STEPS:
        x = quantized(dtype, 1, 150, 150, 2)
        yield node("MEAN", replace(x, array=x.array | 64), i32([1, 2]), to=quantized(dtype, span=3), keep_dims=True)
    yield node("REDUCE_PROD", int32(2, 3), i32([1]))
    yield node("REDUCE_PROD", quantized(np.int8, 2, 3), i32([1])).open()
    for options in grid(exclusive=[False, True], reverse=[False, True]):
        yield node("CUMSUM", real(3, 4, 2), i32(-2), **options)
        yield node("CUMSUM", int32(5), i32(0), **options)


def shapes():
    for x in [real(2, 1, 4, 6), int32(2, 1, 4, 6), quantized(np.int8, 2, 1, 4, 6), quantized(np.uint8, 2, 1, 4, 6)]:
        yield node("RESHAPE", x, i32([3, -1]))
        yield node("RESHAPE", x, new_shape=[8, 6])
        yield node("SQUEEZE", x, squeeze_dims=[-3])
        yield node("SQUEEZE", x)
        yield node("EXPAND_DIMS", x, i32(-2))
        yield node("TRANSPOSE", x, i32([3, 0, 2, 1]))
        yield node("TILE", x, i32([1, 3, 2, 1]))
        yield node("BROADCAST_TO", x, i32([2, 2, 3, 4, 6]))
        yield node("REVERSE_V2", x, i32([2]))
        yield node("SHAPE", x, to=np.int32, out_type=2)
        yield node("RANK", x, to=np.int32)
        yield node("SLICE", x, i32([1, 0, 1, 2]), i32([1, -1, 2, -1]))
        yield node("SPLIT", i32(-1), x, to=x, results=3, num_splits=3)
        yield node("SPLIT_V", x, i32([1, -1, 2]), i32(3), results=3, num_splits=3)
        yield node("MATRIX_SET_DIAG", x, x[..., 0] if isinstance(x, np.ndarray) else replace(x, array=x.array[..., 0]))
        for axis in [0, -2]:
            yield node("PACK", x, x, axis=axis, values_count=2)
            yield node("UNPACK", x, results=4 if axis else 2, axis=axis, num=4 if axis else 2)
            yield node("CONCATENATION", x, x, x, axis=axis)
        widths = i32([[0, 0], [0, 0], [1, 3], [2, 0]])
        yield node("PAD", x, widths)
        yield node("PADV2", x, widths, stored(x, array=np.full((), 7, stored(x).array.dtype)))
        for mode in [0, 1]:
            yield node("MIRROR_PAD", x, widths, mode=mode)
    yield node("RESHAPE", real(1, 1), new_shape=[0])
    yield node("RESHAPE", quantized(np.int8, 4), i32([2, 2]), to=quantized(np.int8, span=3)).open()
    yield node("SLICE", real(4), i32([2]), i32([3])).open()
    yield node("MIRROR_PAD", real(3), i32([[3, 0]]), mode=0).open()
    for dtype in BYTES:
        parts = quantized(dtype, 2, 30), quantized(dtype, 2, 9, span=3)
        yield node("CONCATENATION", *parts, to=quantized(dtype, span=6), axis=1).open(dtype == np.int8)
    for x in [real(4, 4, 6, 8), quantized(np.int8, 4, 4, 6, 8)]:
        yield node("DEPTH_TO_SPACE", x, block_size=2)
        yield node("SPACE_TO_DEPTH", x, block_size=2)
        yield node("SPACE_TO_BATCH_ND", x, i32([2, 3]), i32([[0, 2], [2, 1]]))
        for block in [[2, 2], [1, 4]]:
            yield node("BATCH_TO_SPACE_ND", x, i32(block), i32([[0, 1], [2, 1]]))
    yield node("SPACE_TO_BATCH_ND", real(2, 5, 3), i32([2]), i32([[1, 0]]))
    yield node("BATCH_TO_SPACE_ND", real(4, 5, 3), i32([2]), i32([[1, 0]]))
    yield node("BROADCAST_ARGS", np.int32([3, 1]), np.int32([2, 1, 4]))
    yield node("FILL", i32([2, 3]), real(), to=np.float32)
    yield node("ZEROS_LIKE", real(2, 3))
    yield node("MATRIX_DIAG", real(2, 3))
    for limits in [(0, 9, 2), (5, -4, -3), (2, 2, 1)]:
        yield node("RANGE", *np.int32(limits))
    yield node("RANGE", *floats(0.5, 3, 0.3))
    yield node("RANGE", *floats(0, 300, 0.7)).open()
    for axes in [{"seq_dim": 1, "batch_dim": 0}, {"seq_dim": 0, "batch_dim": 2}]:
        yield node("REVERSE_SEQUENCE", real(3, 4, 3), np.int32([3, 1, 2]), **axes)
    for starts in [[1, 2], [-1, 9]]:
        yield node("DYNAMIC_UPDATE_SLICE", real(4, 5), real(2, 2), np.int32(starts))


def slices():
    masks = [{}, {"begin_mask": 5}, {"end_mask": 6}, {"ellipsis_mask": 2}, {"new_axis_mask": 1}]
    masks += [{"shrink_axis_mask": 1}, {"shrink_axis_mask": 1, "new_axis_mask": 4, "ellipsis_mask": 2}]
    boxes = [
        ([1, 0, 1], [3, 4, 9], [1, 1, 1]),
        ([-2, -9, 0], [4, -1, 5], [1, 2, 3]),
        ([0, 9, -1], [2, 0, -9], [2, -2, -1]),
        ([2, 3, 1], [3, 1, 4], [1, 1, 1]),
    ]
    for options, box in product(masks, boxes):
        yield node("STRIDED_SLICE", real(4, 5, 6, 2), *map(i32, box), **options)
    yield node("STRIDED_SLICE", quantized(np.int8, 4, 5, 6), *map(i32, boxes[1]), end_mask=1)
    yield node("STRIDED_SLICE", real(4, 5), i32([1, 2]), i32([2, 2]), i32([1, 1]), offset=True)
    yield node("STRIDED_SLICE", int32(4), i32([-1]), i32([0]), i32([1]), shrink_axis_mask=1)


def indexing():
    for x in [real(3, 4, 5), quantized(np.int8, 3, 4, 5)]:
        for axis, batch_dims, shape in [(0, 0, ()), (-1, 0, (2, 2)), (1, 1, (3, 2)), (2, 1, (3,)), (2, -1, (3, 4, 2))]:
            yield node("GATHER", x, int32(*shape, low=0, high=3), axis=axis, batch_dims=batch_dims)
        for depth in [1, 3]:
            yield node("GATHER_ND", x, whole(2, 4, depth, low=0, high=3))
    yield node("GATHER", np.array([b"a", b"bc", b"def"]), ints(2, 0))
    yield node("GATHER", real(3), ints(-1)).open()
    ids, table = np.int32([2, 0, 2]), whole(3, 4, dtype=np.int8)
    for rows in [real(3, 4), Tensor(table, 0.1), Tensor(table, [0.1, 0.2, 0.3])]:
        yield node("EMBEDDING_LOOKUP", ids, stored(rows), to=np.float32)
    yield node("EMBEDDING_LOOKUP", ids, stored(Tensor(table, 0.1)), to=Tensor(table, 0.1)).allowing(0)
    for x in [real(3, 2), int32(3, 2)]:
        yield node("SCATTER_ND", ids[:, None], x, i32([4, 2]), to=x)
        yield node("SEGMENT_SUM", x, np.int32([0, 0, 1]))
        for name, segments in product(["MAX", "MIN", "PROD", "SUM"], [ids, np.int32([1, -1, 0])]):
            yield node(f"UNSORTED_SEGMENT_{name}", x, segments, i32(4))
    yield node("SPARSE_TO_DENSE", np.int32([[0, 1], [2, 0]]), i32([3, 2]), real(2), real(), to=np.float32)
    yield node("SPARSE_TO_DENSE", np.int32([1, 3]), i32([5]), int32(), int32())
    for axis in [-1, 0, 1]:
        yield node("ONE_HOT", int32(2, 5, low=-1, high=5), i32(4), real(), real(), to=np.float32, axis=axis)


FAMILIES = families(
    *(curves, arithmetic, decisions, conversions, reductions, shapes, slices, indexing),
    *(convolutions, products, pools, normalizations, resizes, recurrences, control),
)
