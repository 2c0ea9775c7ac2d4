"""The plain operators of `ai.onnx`."""

from itertools import product

import numpy as np
from onnx import TensorProto, helper, numpy_helper, parser

from sweep.settings import Stored, always_wrong, families, floats, grid, ints, node, real, truth, whole

EDGES = np.array([0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 20, -20, 90, -90, 1e4, -1e4, np.inf, -np.inf], np.float32)


def unary():
    unbounded = "Abs Asinh Atan Ceil Celu Elu Erf Floor Gelu HardSigmoid IsInf IsNaN LeakyRelu Neg Reciprocal Relu "
    unbounded += "Round Selu Shrink Sigmoid Sign Tanh ThresholdedRelu Identity"
    for op in unbounded.split():
        yield node(op, np.concatenate([3 * real(40), EDGES[: -2 if op == "Gelu" else None]]))
    for op in ["Cos", "Cosh", "Exp", "HardSwish", "Mish", "Sin", "Sinh", "Softsign", "Tan"]:
        yield node(op, np.concatenate([3 * real(40), EDGES[:11]]))
    for op in ["Abs", "Erf", "Exp", "Neg", "Relu", "Sigmoid", "Tanh"]:
        yield node(op, real(40, dtype=np.float16))
    for op, low, high in [("Acos", -1, 1), ("Asin", -1, 1), ("Atanh", -1, 1), ("Acosh", 1, 9), ("Log", 0, 9)]:
        yield node(op, real(40, low=low, high=high))
    yield node("Sqrt", real(40))
    for op, dtype in product(["Abs", "Neg", "Sign"], [np.int32, np.int64]):
        yield node(op, whole(20, dtype=dtype))
    for op in ["Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu", "ThresholdedRelu"]:
        yield node(op, real(20), alpha=0.3)
    yield node("Gelu", real(20), approximate="tanh")
    yield node("Shrink", real(20), bias=0.2, lambd=0.7)
    yield node("IsInf", EDGES, detect_negative=0)
    yield node("Not", truth(9))
    yield node("BitwiseNot", whole(9, dtype=np.int32))
    yield node("Clip", real(20), np.float32(-0.3), np.float32(0.4))
    yield node("Clip", real(20), None, np.float32(0.4))
    yield node("Clip", whole(20), np.int64(-2), np.int64(4))
    sources = [9 * real(20), real(20, dtype=np.float16), whole(20, low=-300, high=300), truth(20)]
    types = [TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.INT32, TensorProto.BOOL]
    for source, to in product(sources, types):
        yield node("Cast", source, to=to)
    yield node("Cast", whole(20, low=-300, high=300), to=TensorProto.UINT8)


def binary():
    shapes = [((3, 4), (3, 4)), ((2, 3, 4), (4,)), ((3, 1), (1, 4)), ((3,), ())]
    arithmetic = "Add Sub Mul Div Max Min Equal Less LessOrEqual Greater GreaterOrEqual"
    for op, (left, right) in product(arithmetic.split(), shapes):
        yield node(op, real(*left), real(*right))
        yield node(op, whole(*left), whole(*right, low=1) * -1)
    for op, (left, right) in product(["And", "Or", "Xor"], shapes[:3]):
        yield node(op, truth(*left), truth(*right))
    for op in ["BitwiseAnd", "BitwiseOr", "BitwiseXor"]:
        yield node(op, whole(9, dtype=np.int32), whole(9, dtype=np.int32))
    for direction in ["LEFT", "RIGHT"]:
        yield node(
            "BitShift", whole(9, low=0, dtype=np.uint8), whole(9, low=0, high=5, dtype=np.uint8), direction=direction
        )
    for fmod, sign in product([0, 1], [1, -1]):
        yield node("Mod", whole(20), sign * whole(20, low=1), fmod=fmod)
    yield node("Mod", 9 * real(20), real(20, low=1, high=3), fmod=1)
    yield node("Pow", real(20, low=0, high=3), real(20))
    yield node("Pow", real(20), np.float32(3))
    yield node("Pow", whole(20), whole(20, low=0, high=4))
    yield node("PRelu", real(2, 3, 4), real(3, 1))
    yield node("Where", truth(3, 1), real(3, 4), real(4))
    for op in ["Sum", "Mean", "Max", "Min"]:
        yield node(op, real(3, 4), real(3, 4), real(4))


def reductions():
    names = "L1 L2 LogSum Max Mean Min Prod Sum SumSquare"
    for name, axes, keepdims in product(names.split(), [None, ints(1), ints(-1, 0)], [0, 1]):
        yield node("Reduce" + name, real(3, 4, 5, low=0.5, high=2), axes, keepdims=keepdims)
    for name in ["Max", "Mean", "Min", "Sum"]:
        yield node("Reduce" + name, whole(3, 5), ints(1))
    for op, settings in product(["ArgMax", "ArgMin"], grid(axis=[0, -1], keepdims=[0, 1], select_last_index=[0, 1])):
        yield node(op, whole(4, 6, low=0, high=3, dtype=np.float32), **settings)
    for settings in grid(axis=[0, -1], largest=[0, 1]):
        yield node("TopK", whole(6, 6, low=0, high=4, dtype=np.float32), ints(3), results=2, **settings)
    for settings in grid(exclusive=[0, 1], reverse=[0, 1]):
        yield node("CumSum", real(3, 5), np.int64(1), **settings)
    for op, axis in product(["Softmax", "LogSoftmax"], [0, 1, -1]):
        yield node(op, 3 * real(3, 4, 5), axis=axis)
    yield node("Softmax", np.where(np.tri(5) > 0, real(5, 5), -np.inf).astype(np.float32))
    yield node("LogSoftmax", 100 * real(5, 5))
    for axis in [1, -1]:
        yield node("LayerNormalization", real(2, 3, 8), *[real(*(2, 3, 8)[axis:])] * 2, axis=axis, epsilon=1e-3)
    yield node("InstanceNormalization", real(2, 3, 4, 4), real(3), real(3))
    yield node("BatchNormalization", real(2, 3, 4), real(3), real(3), real(3), real(3, low=0.1, high=2), epsilon=1e-3)


def products():
    for left, right in [((3, 4), (4, 5)), ((4,), (4, 5)), ((3, 4), (4,)), ((2, 1, 3, 4), (5, 4, 2))]:
        yield node("MatMul", real(*left), real(*right))
    yield node("MatMul", real(3, 40, dtype=np.float16), real(40, 5, dtype=np.float16))
    for settings, bias in product(grid(transA=[0, 1], transB=[0, 1], alpha=[0.5], beta=[2.0]), [None, real(4)]):
        yield node("Gemm", real(4, 4), real(4, 4), bias, **settings)
    for equation in ["ij,jk->ik", "ij,ij->", "...i,...i->...", "ii,jk->kij"]:
        yield node("Einsum", real(4, 4), real(4, 4), equation=equation)
    small = {"low": 0, "high": 60, "dtype": np.uint8}
    yield node("MatMulInteger", whole(3, 8, **small), whole(8, 4, **small), np.uint8(7), np.uint8(30))
    yield node("ConvInteger", whole(1, 2, 5, 5, **small), whole(3, 2, 3, 3, **small), np.uint8(7), pads=[1, 0, 1, 0])
    yield node("DequantizeLinear", whole(3, 4, dtype=np.int8), np.float32(0.1), np.int8(3))
    yield node(
        "DequantizeLinear", whole(3, 4, dtype=np.int8), real(3, low=0.1, high=1), whole(3, dtype=np.int8), axis=0
    )


def windows():
    geometry = grid(strides=[[1, 1], [2, 1]], dilations=[[1, 1], [1, 2]], pads=[[0] * 4, [1, 0, 2, 1]])
    for settings, group in product(geometry, [1, 2]):
        yield node("Conv", real(2, 4, 7, 7), real(6, 4 // group, 3, 3), real(6), group=group, **settings)
    yield node("Conv", real(1, 2, 9), real(3, 2, 3))
    yield node("Conv", real(1, 2, 4, 4, 4), real(3, 2, 2, 2, 2), strides=[2, 1, 1])
    yield node("Conv", real(1, 2, 6, 6), real(3, 2, 1, 1), strides=[2, 2])
    for settings in geometry:
        yield node("ConvTranspose", real(1, 2, 4, 4), real(2, 3, 3, 3), real(3), **settings)
        even = {"pads": settings["pads"][:1] * 4}
        yield node("MaxPool", real(1, 2, 7, 7), kernel_shape=[3, 3], **settings | even)
        for count in [0, 1]:
            yield node("AveragePool", real(1, 2, 7, 7), kernel_shape=[3, 3], count_include_pad=count, **settings)
    yield node("ConvTranspose", real(1, 2, 4, 4), real(2, 3, 3, 3), strides=[2, 2], output_padding=[1, 1])
    yield from (node("GlobalAveragePool", real(*shape)) for shape in [(2, 3, 5), (2, 3, 4, 5)])
    yield node("GlobalMaxPool", real(2, 3, 4, 5))


def movements():
    x = real(2, 4, 6, 6)
    yield from (node("Concat", x, x + 1, axis=axis) for axis in [0, -1])
    yield from (node("Flatten", x, axis=axis) for axis in [0, 2, -1])
    yield from (node("Gather", x, ints(1, -1, 0), axis=axis) for axis in [0, -1])
    yield from (node("GatherElements", real(3, 4), whole(3, 4, low=-3, high=3), axis=axis) for axis in [0, 1])
    yield from (node("GatherND", x, whole(2, 3, 1, low=0, high=2), batch_dims=count) for count in [0, 1])
    yield from (node("DepthToSpace", x, blocksize=2, mode=mode) for mode in ["DCR", "CRD"])
    yield from (node("Trilu", x, np.int64(k), upper=upper) for k, upper in product([-1, 2], [0, 1]))
    yield from (node("Compress", real(3, 3), truth(3), **axis) for axis in [{}, {"axis": 1}])
    yield from (node("OneHot", ints(0, 3, -1), np.int64(4), real(2), axis=axis) for axis in [0, -1])
    for mode in ["constant", "reflect", "edge", "wrap"]:
        yield node("Pad", x, ints(0, 0, 1, 2, 0, 0, 2, 0), mode=mode)
    yield node("Pad", x, ints(1, 2), np.float32(3), ints(-1))
    for starts, ends, steps in [((1, 0), (3, 99), (1, 2)), ((-1, 4), (-99, 0), (-1, -2))]:
        yield node("Slice", x, ints(*starts), ints(*ends), ints(1, -1), ints(*steps))
    for reduction in ["add", "mul", "max", "min"]:
        yield node("ScatterND", real(4, 3), ints(1, 3, 1).reshape(3, 1), real(3, 3), reduction=reduction)
        yield node("ScatterElements", real(4, 3), whole(2, 3, low=0, high=4), real(2, 3), reduction=reduction)
    yield node("ScatterND", real(4, 3), ints(1, 3).reshape(2, 1), real(2, 3))
    yield node("ScatterElements", real(3, 3), ints(2, 0, -2).reshape(3, 1), real(3, 1), axis=1)
    yield node("Split", x, ints(1, 3), axis=1, results=2)
    yield node("Split", real(7), num_outputs=3, results=3)
    yield node("Reshape", x, ints(0, -1, 4))
    yield node("Expand", real(3, 1), ints(2, 1, 4))
    yield node("Squeeze", real(1, 3, 1), ints(-1))
    yield node("Unsqueeze", x, ints(-1, 1))
    yield node("Transpose", x, perm=[2, 0, 3, 1])
    yield node("Tile", x, ints(1, 2, 1, 2))
    yield node("SpaceToDepth", x, blocksize=2)
    yield node("ReverseSequence", real(4, 3), ints(1, 4, 2))
    yield node("NonZero", whole(3, 4, low=0, high=2))
    yield node("Shape", x, start=1, end=-1)
    yield node("Size", x)
    yield node("ConstantOfShape", ints(2, 3), value=numpy_helper.from_array(ints(7)))
    yield node("Range", np.float32(0.5), np.float32(4.1), np.float32(0.7))
    yield node("Range", np.float32(0.5), np.float32(4), np.float32(0.7)).open()
    yield node("Range", np.int64(9), np.int64(-2), np.int64(-3))


def edges():
    """Of the operators above, and the rest of their kinds."""
    large = ints(2**53 + 1, -(2**53) - 3, 2**40 + 7)
    for op in ["Add", "Sub", "Div", "Mod", "Max", "Min", "Less", "Equal"]:
        yield node(op, large, ints(3, -7, 2**40 + 7))
    for name in ["Sum", "Max", "Min", "L1", "Mean"]:
        yield node("Reduce" + name, large[::2].reshape(1, 2), ints(1))
    rounds = "it goes through float64"
    yield node("ReduceProd", ints(2**31 + 1, 2**30 + 1)).wrong_in("newest", rounds)
    yield node("ReduceSumSquare", ints(2**30 + 1, 2)).wrong_in("newest", rounds)
    yield node("ReduceL2", whole(3, 4, dtype=np.int32), ints(1))
    yield node("CumSum", large, np.int64(0))
    yield always_wrong(node("Pow", ints(3, -7), ints(39, 21)), rounds)
    yield node("MatMul", large.reshape(1, 3), ints(1, 2, 3).reshape(3, 1))
    yield node("Cast", large, to=TensorProto.INT32)
    yield node("ArgMax", ints(2**53, 2**53 + 1))
    yield node("TopK", ints(2**53, -(2**63), 2**53 + 1), ints(2), results=2)
    yield node("Range", np.int64(2**53 + 1), np.int64(2**53 + 6), np.int64(2))
    for name in ["Sum", "Max", "Min", "Prod", "L2", "LogSum", "LogSumExp"]:
        yield node("Reduce" + name, real(2, 0), ints(1))
        yield node("Reduce" + name, real(2, 3, low=0.5, high=2), noop_with_empty_axes=1)
    yield node("ReduceMax", truth(3, 2), ints(1))
    yield from (node("ReduceLogSumExp", 60 * real(3, 4), axes, keepdims=0) for axes in [None, ints(1)])
    yield from (
        node("CumProd", real(3, 4), np.int64(1), opset=26, **how) for how in grid(exclusive=[0, 1], reverse=[0, 1])
    )
    yield from (node("Hardmax", whole(3, 4, 2, dtype=np.float32), axis=axis) for axis in [0, -1])
    yield from (node("Det", real(*shape)) for shape in [(3, 3), (2, 4, 4)])
    yield node("Softplus", np.concatenate([3 * real(20), EDGES]))
    yield node("Swish", real(9), alpha=0.7, opset=24)
    yield from (node(op, real(9), alpha=0.7, beta=0.3, opset=9) for op in ["Affine", "ScaledTanh"])
    yield node("Einsum", real(2, 3), real(3, 2), real(2), equation="ib, bA, i")
    yield node("CastLike", real(5), ints(1))
    yield node("BitCast", real(5), to=TensorProto.INT32, opset=26)
    yield node("Cast", np.array(["1.5", "-2e3", "INF"], object), to=TensorProto.FLOAT)
    for to, saturate in product([TensorProto.FLOAT8E4M3FN, TensorProto.FLOAT8E5M2], [0, 1]):
        yield node("Cast", 40 * real(20), to=to, saturate=saturate)
    yield node("Cast", real(20), to=TensorProto.BFLOAT16)
    yield node("Dropout", real(5), np.float32(0.4), np.False_, results=2)
    yield from (node("EyeLike", real(3, 4), k=k, dtype=to) for k, to in product([0, 1, -2], [None, TensorProto.INT64]))
    yield from (node("CenterCropPad", real(5, 6, 3), ints(8, 3), axes=axes) for axes in [[0, 1], [-2, 0]])
    yield node("Pad", real(4, 5), ints(-1, 2, 1, -2))
    yield node("Slice", real(5), ints(-99), ints(-99), ints(0), ints(-1))
    yield node("Reshape", real(0, 3), ints(3, 0), allowzero=1)
    for settings in grid(axis=[None, 0, -1], sorted=[0, 1]):
        yield node("Unique", whole(7, 2, low=0, high=2, dtype=np.float32), results=4, **settings)
    for attribute in [{"value_floats": [1.5]}, {"value_int": 3}, {"value_strings": ["a", "b"]}]:
        yield node("Constant", **attribute)


def quantization():
    for dtype, zero in [(np.uint8, 120), (np.int8, -3), (np.int16, 7), (np.uint16, 900)]:
        yield node("QuantizeLinear", np.arange(-9, 9, dtype=np.float32) / 8, np.float32(0.25), dtype(zero))
        yield node(
            "QuantizeLinear", 9 * real(3, 4), real(4, low=0.01, high=0.1), np.full(4, zero, dtype), axis=-1
        ).allowing(1)
        blocks = real(3, 3, low=0.01, high=0.1), np.full((3, 3), zero, dtype)
        yield node("QuantizeLinear", real(3, 10), *blocks, block_size=4).allowing(1)
        yield node("DequantizeLinear", whole(3, 10, low=0, dtype=dtype), *blocks, block_size=4)
    for to in [None, TensorProto.INT8, TensorProto.INT4, TensorProto.UINT4]:
        yield node("QuantizeLinear", 6 * real(10), np.float32(0.5), output_dtype=to)
    for to in [TensorProto.INT4, TensorProto.FLOAT8E4M3FN]:
        narrow = helper.tensor_dtype_to_np_dtype(to)
        yield node("DequantizeLinear", whole(2, 4, low=-8, high=8).astype(narrow), np.float32(0.3))
        yield node("QuantizeLinear", 6 * real(10), np.float32(0.5), Stored(np.zeros((), narrow)))
    yield node("DequantizeLinear", whole(5, dtype=np.int32), np.float16(0.5))
    for low, high in [(-2, 3), (1, 2), (-3, -1)]:
        yield node("DynamicQuantizeLinear", real(20, low=low, high=high), results=3).allowing(1)


def older_opsets():
    x = real(2, 3, 4)
    for op, axis in product(["Softmax", "LogSoftmax", "Hardmax"], [None, 0, 2]):
        yield node(op, x, axis=axis, opset=11)
    for name in ["L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]:
        yield node("Reduce" + name, x, axes=[0, 2], opset=11)
    yield node("Squeeze", real(1, 3, 1), axes=[0], opset=11)
    yield node("Unsqueeze", x, axes=[3, 0], opset=11)
    yield node("Split", x, split=[1, 3], axis=2, results=2, opset=11)
    yield node("Split", x, axis=2, results=2, opset=7)
    yield node("Slice", x, starts=[1, -3], ends=[9, -1], axes=[1, 2], opset=9)
    yield from (node("Pad", x, pads=[0, 1, 0, 0, 0, 2], value=2.0, mode=mode, opset=9) for mode in [None, "edge"])
    yield node("Clip", x, min=-0.3, opset=9)
    yield node("TopK", x, k=2, results=2, opset=9)
    yield node("Scatter", real(3, 3), ints(2, 0, 1).reshape(1, 3), real(1, 3), opset=9)
    yield node("Dropout", x, ratio=0.3, opset=9)
    yield node("Gemm", real(2, 3), real(3, 4), real(4), opset=7)
    yield node("OneHot", ints(0, 5), np.float32(3), real(2), opset=9)
    yield node("DepthToSpace", real(1, 8, 2, 2), blocksize=2, opset=9)
    yield node("Flatten", x, axis=3, opset=9)
    yield node("PRelu", x, real(4), opset=7)


def control():
    def graph(text):
        return parser.parse_graph(text)

    branches = {
        f"{name}_branch": graph(f"g () => (float r) {{ r = Constant<value = float {{{n}}}>() }}")
        for n, name in enumerate(["then", "else"])
    }
    yield from (node("If", np.array(condition), **branches) for condition in [False, True])
    body = graph("""g (int64 i, bool go, float[2] sum) => (bool more, float[2] next, float[2] seen) {
        step = Cast<to = 1>(i)
        next = Add(sum, step)
        seen = Neg(next)
        two = Constant<value = int64 {2}>()
        more = Less(i, two) }""")
    yield from (
        node("Loop", most, np.True_, real(2), body=body, results=2) for most in [None, np.int64(2), np.int64(9)]
    )
    body = graph(
        "g (float[2] sum, float[2] x) => (float[2] next, float[2] seen) { next = Add(sum, x) seen = Neg(next) }"
    )
    lists = ["scan_input_axes", "scan_input_directions", "scan_output_axes", "scan_output_directions"]
    for settings in grid(**{name: [[0], [1]] for name in lists}):
        yield node("Scan", real(2), real(2, 2), body=body, num_scan_inputs=1, results=2, **settings)
    items = [real(2), real(2), real(2)]
    yield node("SequenceMap", items, real(2), body=body, results=2)
    for position in [None, np.int64(0), np.int64(-2)]:
        yield node("SequenceInsert", items, real(2), position)
        yield node("SequenceErase", items, position)
    yield node("SequenceAt", items, np.int64(-1))
    yield node("SequenceLength", items)
    yield node("SequenceConstruct", *items)
    yield node("SequenceEmpty", dtype=TensorProto.INT64)
    yield from (node("ConcatFromSequence", items, axis=-1, new_axis=new) for new in [0, 1])
    for split, keepdims in product([None, np.int64(2), ints(1, 4)], [0, 1]):
        yield node("SplitToSequence", real(2, 5), split, axis=1, keepdims=keepdims)
    yield node("Optional", real(2))
    yield node("OptionalGetElement", real(2))
    yield from (node("OptionalHasElement", *given) for given in [[], [real(2)]])


def left_open():
    """What the standard does not define gets no verdict."""
    yield node("Cast", floats(300, -1), to=TensorProto.UINT8).open()
    yield node("Cast", floats(1.5), to=TensorProto.STRING).open()
    yield node("Div", ints(1), ints(0)).open()
    yield node("Pow", ints(2), ints(-1)).open()
    yield node("ReduceSum", np.full(3, 2**30, np.int32)).open()
    yield node("BitShift", np.uint8(1), np.uint8(9), direction="LEFT").open()
    yield node("ArgMax", floats(1, np.nan)).open()
    yield node("TopK", real(5), ints(3), sorted=0, results=2).open()
    yield node("ScatterND", real(3), ints(1, 1).reshape(2, 1), real(2)).open()
    yield node("Gather", real(3), ints(3)).open()
    yield node("Dropout", real(5), np.float32(0.4), np.True_).open()
    yield node("Relu", real(3), unheard_of=1).open()
    yield node("Relu", real(3), opset=99).open()


FAMILIES = families(
    unary, binary, reductions, products, windows, movements, edges, quantization, older_opsets, control, left_open
)
