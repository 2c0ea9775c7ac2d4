"""The quantised operators of `com.microsoft`."""

from dataclasses import replace
from itertools import product

import numpy as np
from onnx import TensorProto, helper

from sweep.microsoft_settings import HALF, codes, contrib, ids, recent
from sweep.settings import Stored, always_wrong, families, floats, grid, ints, real, truth, whole

BYTES = [np.uint8, np.int8]
NIBBLES = [helper.tensor_dtype_to_np_dtype(kind) for kind in (TensorProto.UINT4, TensorProto.INT4)]


def scaling(dtype, scale):
    """A scale, and a zero point near the middle."""
    return np.float32(scale), whole(dtype=dtype, low=-9, high=10) + dtype(128 if dtype is np.uint8 else 0)


def tensor(dtype, *shape, scale=0.03):
    return codes(*shape, dtype=dtype), *scaling(dtype, scale)


def matrix(dtype, columns, *shape):
    """Of 7 bits, since processors without VNNI saturate sums of pairs."""
    zero = codes(*columns, dtype=dtype) // 4
    return Stored(codes(*shape, dtype=dtype) // 2), real(*columns, low=0.01, high=0.02), zero


def rounded(*arguments, **attributes):
    return contrib(*arguments, **attributes).allowing(1)


def softmax(version, *operands, **attributes):
    setting = rounded("QLinearSoftmax", *operands, **attributes)
    return replace(setting, attributes=setting.attributes | {"opset": version})


def requantized():
    for dtype in BYTES:
        x, result = tensor(dtype, 2, 3, 6, 5), scaling(dtype, 0.05)
        for op, shape in product(["QLinearAdd", "QLinearMul"], [(2, 3, 6, 5), (3, 1, 1), (5,), ()]):
            yield rounded(op, *x, *tensor(dtype, *shape, scale=0.02), *result)
            yield rounded(op, *tensor(dtype, *shape, scale=0.02), *x, *result)
        yield rounded("QLinearAdd", *x, *x, result[0])
        yield always_wrong(rounded("QLinearAdd", *x[:2], None, *x, *result), "it requires an optional zero point")
        yield from (rounded("QLinearLeakyRelu", *x, *result, alpha=alpha) for alpha in [None, 0.3])
        yield rounded("QLinearSigmoid", *x, *scaling(dtype, 0.008))
        for op in ["QLinearSigmoid", "QLinearLeakyRelu"]:
            yield rounded(op, *x[:2], None, np.float32(0.008), None)
            yield always_wrong(rounded(op, *x, np.float32(0.008)), "it crashes without the last zero point")
        for opset, axis in product([11, 13], [None, 1, -2]):
            yield softmax(opset, *x, np.float32(1 / 256), dtype(np.iinfo(dtype).min), axis=axis)
        for count, scale in [(1, 1 / 256), (4, 0.0123), (4, 0.3)]:
            setting = softmax(13, *tensor(dtype, 9, count), *scaling(dtype, scale))
            yield setting.wrong_in("onnxruntime", "a row of one number gives 0 for 1", count == 1)
        for other in [x[1:], scaling(dtype, 0.02)]:
            yield rounded("QLinearWhere", truth(6, 1), *x, codes(5, dtype=dtype), *other, *x[1:])
            yield rounded("QLinearWhere", truth(2, 3, 6, 5), *x, codes(2, 3, 6, 5, dtype=dtype), *other, *result)
            yield from (rounded("QLinearConcat", *other, *x, *tensor(dtype, 2, 3, 6, 5), axis=axis) for axis in [1, -1])
        geometry = grid(strides=[[1, 1], [2, 2]], pads=[None, [1, 0, 1, 1]], ceil_mode=[0, 1])
        geometry += grid(strides=[[2, 1]], auto_pad=["SAME_UPPER", "SAME_LOWER", "VALID"])
        image = tensor(dtype, 2, 6, 6, 5)
        for settings in geometry:
            yield contrib("NhwcMaxPool", image[0], kernel_shape=[3, 2], **settings)
            for more in grid(channels_last=[0, 1], count_include_pad=[0, 1]):
                setting = rounded(
                    "QLinearAveragePool", *image, *scaling(dtype, 0.02), kernel_shape=[3, 2], **settings, **more
                )
                overhangs = settings.get("ceil_mode") and settings["strides"] == [2, 2] and more["count_include_pad"]
                yield always_wrong(setting, "it counts what lies past the padding", overhangs)
        yield contrib("NhwcMaxPool", image[0], kernel_shape=[2, 2], dilations=[2, 1])
        for last in [0, 1]:
            yield rounded("QLinearGlobalAveragePool", *x, *scaling(dtype, 0.01), channels_last=last)
            for shape in [(2, 5, 3), (1, 3, 4, 4, 3)]:
                yield rounded(
                    "QLinearAveragePool",
                    *tensor(dtype, *shape),
                    *result,
                    kernel_shape=[2] * (len(shape) - 2),
                    channels_last=last,
                )
            for group, columns in product([1, 4], [(), (4,)]):
                kernel, scale, _ = matrix(np.int8, columns, 4, 4 // group, 3, 3)
                operands = *tensor(dtype, 1, 4, 4, 4), kernel, scale, np.zeros(columns, np.int8), *scaling(dtype, 0.1)
                yield rounded(
                    "QLinearConv",
                    *operands,
                    whole(4, dtype=np.int32) * 99,
                    group=group,
                    pads=[1, 0, 1, 1],
                    channels_last=last,
                )
    for dtype, shape in product([*BYTES, np.uint16, np.int16], [(), (3,)]):
        parameters, axis = (real(*shape, low=0.01, high=0.02), whole(*shape, low=0, dtype=dtype)), -2 if shape else None
        yield rounded("QuantizeLinear", real(2, 3, 4), *parameters, axis=axis)
        yield contrib("DequantizeLinear", codes(2, 3, 4, dtype=dtype), *parameters, axis=axis)
    yield contrib("QuantizeLinear", floats(0.5, 1.5, 2.5, -1, 300), np.float32(1))
    yield contrib("DequantizeLinear", whole(4, dtype=np.int32), np.float32(0.1))


def integer_products():
    for (left, right), columns in product([(np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8)], [(), (5,)]):
        for transA, transB, is_quantized in product([0, 1], [0, 1], [False, True]):
            a, b = (
                tensor(left, *(3, 8)[:: -1 if transA else 1]),
                matrix(right, columns, *(8, 5)[:: -1 if transB else 1]),
            )
            addend = whole(*[(5,), (3, 1)][transA], dtype=np.int32) * 99 if transB else None
            result = scaling(left, 0.1) if is_quantized else ()
            yield rounded("QGemm", *a, *b, addend, *result, alpha=0.5, transA=transA, transB=transB)
        (a, a_scale, a_zero), (b, b_scale, b_zero) = tensor(left, 2, 3, 8), matrix(right, columns, 8, 5)
        yield contrib("MatMulIntegerToFloat", a, b, a_scale, b_scale)
        yield contrib("MatMulIntegerToFloat", a, b, a_scale, b_scale, a_zero, b_zero, real(5))
        yield contrib("DynamicQuantizeMatMul", real(2, 3, 8), b, b_scale)
        yield contrib("DynamicQuantizeMatMul", real(3, 8, low=1, high=2), b, b_scale, b_zero, real(5))
    yield contrib("MatMulIntegerToFloat", a, b, real(8), b_scale).open()
    yield contrib("DynamicQuantizeMatMul", floats(-1, 1, 0, 0, 0, 0, 0, 0)[None], b, b_scale).allowing(peak=0.01)
    for dtype, ways, columns in product(BYTES, [1, 2], [(), (16,)]):
        zero = np.full((ways, *columns), 64 * (dtype == np.uint8), dtype)
        w, r = (Stored((whole(ways, rows, 16, low=-60, high=60) + zero.flat[0]).astype(dtype)) for rows in (3, 4))
        scales = [part for _ in "wr" for part in (real(ways, *columns, low=0.005, high=0.01), zero)]
        operands = real(5, 2, 3), w, r, real(ways, 32), None, real(ways, 2, 4), real(ways, 2, 4), None, *scales
        direction = "bidirectional" if ways == 2 else "forward"
        yield contrib("DynamicQuantizeLSTM", *operands, hidden_size=4, direction=direction, results=3).allowing(
            peak=0.02
        )
    yield contrib("MatMulInteger16", whole(2, 3, 4, dtype=np.int16) * 999, whole(4, 5, dtype=np.int16) * 999)
    for dtype, has_segments in product(BYTES, [False, True]):
        tables = [tensor(dtype, *shape, scale=0.01) for shape in [(10, 8), (6, 8), (2, 8), (8,), (8,)]]
        segment_ids, tables[2] = (ids([0, 1, 1]), tables[2]) if has_segments else (None, [None] * 3)
        values, scales, zeros = zip(*tables, strict=True)
        yield contrib(
            "QEmbedLayerNormalization", ids([3, 9, 0]), segment_ids, *values, ids([1, 1, 0]), *scales, *zeros, results=2
        )


def n_bits(depth, bits, block, zeros=None, groups=None, has_bias=False, rows=3, dtype=np.float32, **attributes):
    count = -(-depth // block)
    points = {"packed": codes(6, -(-count * bits // 8)), "float": real(6, count, low=0, high=2**bits, dtype=dtype)}
    weights = Stored(codes(6, count, block * bits // 8)), Stored(real(6, count, low=0.01, high=0.03, dtype=dtype))
    optional = zeros and Stored(points[zeros]), groups, real(6, dtype=dtype) if has_bias else None
    x = real(1, rows, depth, dtype=dtype)
    return contrib("MatMulNBits", x, *weights, *optional, K=depth, N=6, bits=bits, block_size=block, **attributes)


def blocks():
    for bits, zeros in product([2, 4, 8], [None, "packed", "float"]):
        if (bits, zeros) == (8, "float"):  # No kernel takes them.
            continue
        for depth, block in [(48, 16), (70, 32), (20, 64), (256, 128), (512, 256)]:
            setting = n_bits(depth, bits, block, zeros, has_bias=block == 32, rows=1 if block == 128 else 3)
            yield recent(setting, (bits, zeros) == (2, "float"))
        yield recent(n_bits(64, bits, 32, zeros, dtype=HALF), bits == 2)
    groups = Stored(whole(48, low=0, high=3, dtype=np.int32))
    for zeros in [None, "packed", "float"]:
        yield always_wrong(
            n_bits(48, 4, 16, zeros, groups), "with g_idx it ignores packed zero points", zeros == "packed"
        )
    yield recent(n_bits(48, 2, 16, None, groups)).wrong_in("newest", "with g_idx it reads codes of 4 bits")
    yield n_bits(512, 4, 512).wrong_in("onnxruntime", "blocks of 512 are never unpacked")
    for level, dtype in product([1, 2, 3, 4], [np.float32, HALF]):
        yield n_bits(64, 4, 32, accuracy_level=level, dtype=dtype).allowing(peak=0.02 * (level > 1))
    for settings in grid(quant_type=[0, 1], block_size=[16, 64], transB=[None, 0]):
        x, peaks = (
            real(2, 3, 5 if settings["transB"] == 0 else 21),
            real(-(-105 // settings["block_size"]), low=1, high=2),
        )
        setting = contrib("MatMulBnb4", x, Stored(codes(53)), Stored(peaks), K=21, N=5, **settings)
        yield always_wrong(setting, "it transposes despite transB", settings["transB"] == 0)
    places = ints([2, 0], [-1, 1])
    for bits, width, has_zeros, dtype in product([2, 4, 8], [48, 64], [False, True], [np.float32, HALF]):
        zeros = Stored(codes(5, -(-width // 16 * bits // 8))) if has_zeros else None
        operands = Stored(codes(5, width * bits // 8)), places, Stored(real(5, width // 16, dtype=dtype)), zeros
        setting = recent(contrib("GatherBlockQuantized", *operands, bits=bits, block_size=16), bits == 2)
        is_padded = has_zeros and (bits, width) == (4, 48)
        yield setting.wrong_in("onnxruntime", "it misses the padding after a row of zero points", is_padded)
    for dtype, axis, block_axis, has_zeros in product(NIBBLES, [0, 1], [0, -1], [False, True]):
        shape = (2, 35) if block_axis == 0 else (20, 3)
        zeros = Stored(codes(*shape).astype(dtype)) if has_zeros else None
        operands = Stored(codes(20, 35).astype(dtype)), places, Stored(real(*shape)), zeros
        yield contrib("GatherBlockQuantized", *operands, block_size=16, gather_axis=axis, quantize_axis=block_axis)


FAMILIES = families(requantized, integer_products, blocks)
