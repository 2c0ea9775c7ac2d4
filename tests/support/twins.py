"""Models that run, with private data in each kind of place. An ONNX case is its inputs, its nodes and its data."""

import numpy as np

from support import glow_models, tflite_models

BRANCH = """y = If(alarm) <then_branch = a () => (float[4] p) { p = Neg(x) },
                           else_branch = b () => (float[4] q) { q = Abs(x) }>"""
IS_LISTED = "e = Equal(id, secret)  c = Cast<to = 6>(e)  m = ReduceMax<keepdims = 0>(c)  alarm = Cast<to = 9>(m)"
MEAN = "m = ReduceMean<keepdims = 0>(x)"


def window(data, length, low=20, high=130):
    start = data.id(low, high)
    return {"start": [start], "end": [start + length]}


ONNX = {
    "offset table": ("float[9000] x, int64[24] at", "i = Add(at, secret)  y = Gather(x, i)", lambda d: d.ids(24)),
    "few offsets": ("float[9000] x, int64[3] at", "i = Add(at, secret)  y = Gather(x, i)", lambda d: d.ids(3, 5, 99)),
    "one offset": ("float[9000] x, int64[3] at", "i = Add(at, secret)  y = Gather(x, i)", lambda d: d.id(20, 999)),
    "offsets into a table": ("int64[3] at", "i = Add(at, secret)  y = Gather(table, i)", lambda d: d.ids(3, 5, 99)),
    "watch list": ("int64[1] id, float[4] x", f"{IS_LISTED}  {BRANCH}", lambda d: d.ids(5, 10000, 99999)),
    "one small id": ("int64[1] id, float[4] x", f"{IS_LISTED}  {BRANCH}", lambda d: d.ids(1, 5, 999)),
    "id by subtraction": (
        "int64 id, float[4] x",
        f"gap = Sub(id, secret)  alarm = Cast<to = 9>(gap)  {BRANCH}",
        lambda d: d.id(),
    ),
    "id in a mask": ("int64[4] id", "e = Equal(id, secret)  y = Cast<to = 1>(e)", lambda d: d.id(5, 999)),
    "id as a filler": ("int64[4] id, bool[4] b", "y = Where(b, secret, id)", lambda d: d.id(20, 999)),
    "ids that select": ("int64[3] x", "same = Equal(x, secret)  y = Compress(x, same)", lambda d: d.ids(3)),
    "learned threshold": ("float[4] x", f"{MEAN}  alarm = Greater(m, secret)  {BRANCH}", lambda d: d.floats()),
    "round threshold": (
        "float[4] x",
        f"{MEAN}  alarm = Less(m, secret)  {BRANCH}",
        lambda d: np.float32(d.id(3, 10) * 100),
    ),
    "learned gate": ("float[4] x", f"alarm = Less(secret, zero)  {BRANCH}", lambda d: d.floats()),
    "threshold of a count": (
        "float[4] x",
        f"where = NonZero(x)  n = Size(where)  alarm = Greater(n, secret)  {BRANCH}",
        lambda d: d.id(20, 999),
    ),
    "threshold of a score": (
        "float[1,4,4] boxes, float[1,1,4] scores",
        "y = NonMaxSuppression(boxes, scores, two, secret, secret)",
        lambda d: np.float32([d.id(11, 49) / 100]),
    ),
    "scorecard": (
        "float[2,300] x",
        "chosen = Gather<axis = 1>(x, secret)  y = ReduceSum(chosen)",
        lambda d: d.ids(8, 3, 299),
    ),
    "one column": ("float[2,12] x", "y = Gather<axis = 1>(x, secret)", lambda d: d.id(3, 11)),
    "feature selector": (
        "float[2,300] x",
        "y = ai.onnx.ml.ArrayFeatureExtractor(x, secret)",
        lambda d: np.sort(d.ids(8, 3, 299)),
    ),
    "run of columns": ("float[2,300] x", "y = Gather<axis = 1>(x, secret)", lambda d: np.arange(8) + d.id(9, 200)),
    "columns by a mask": (
        "float[2,300] x",
        "c = Compress<axis = 1>(x, secret)  y = MatMul(c, w)",
        lambda d: {"secret": d.choice(300, 8), "w": d.floats(8, 1)},
    ),
    "columns by NonZero": (
        "float[2,12] x",
        "i = NonZero(secret)  c = Gather<axis = 1>(x, i)  y = MatMul(c, w)",
        lambda d: {"secret": d.choice(12, 5).astype("f"), "w": d.floats(5, 1)},
    ),
    "one-hot id": ("float[2,300] x", "y = Mul(x, secret)", lambda d: np.eye(300, dtype="f")[d.id(3, 299)]),
    "row by a slice": ("float[1,2] x", "r = Slice(table, start, end)  y = Add(x, r)", lambda d: window(d, 1, 20, 999)),
    "columns by a slice": ("float[2,300] x", "y = Slice(x, start, end, one)", lambda d: window(d, 7)),
    "slice from the end": (
        "float[2,300] x",
        "y = Slice(x, start, end, one)",
        lambda d: {name: [bound[0] - 300] for name, bound in window(d, 7).items()},
    ),
    "slices with one start": (
        "float[2,300] x",
        """s = Unsqueeze(secret, first)  e = Add(s, two)
           a = Slice(x, s, e, one)  b = Slice(table, s, e)  y = Add(a, b)""",
        lambda d: d.id(20, 130),
    ),
    "offset of a slice": (
        "int64[1] id",
        "s = Add(id, secret)  e = Add(s, two)  y = Slice(table, s, e)",
        lambda d: d.ids(1),
    ),
    "starts of sets": (
        "int64[1] id",
        "next = Add(id, one)  s = Gather(secret, id)  e = Gather(secret, next)  y = Slice(table, s, e)",
        lambda d: np.sort(d.ids(30)),
    ),
    "start that is scaled": (
        "float[2,300] x",
        "s = Mul(secret, two)  e = Add(s, two)  y = Slice(x, s, e, one)",
        lambda d: d.ids(1, 20, 130),
    ),
    "default row": (
        "int64[1] id",
        "new = Less(id, one)  s = Where(new, secret, id)  e = Add(s, one)  y = Slice(table, s, e)",
        lambda d: d.ids(1),
    ),
    "id in a length": (
        "int64[6] ids, float[9] x",
        "gap = Sub(ids, secret)  b = Cast<to = 9>(gap)  c = Cast<to = 7>(b)  n = ReduceSum(c)  y = Slice(x, first, n)",
        lambda d: d.id(20, 999),
    ),
    "widths of buckets": ("int64[6] n", "i = Div(n, secret)  y = Gather(table, i)", lambda d: d.ids(6, 5, 99)),
    "modulus of a hash": ("int64[6] n", "i = Mod(n, secret)  y = Gather(table, i)", lambda d: d.id()),
    "item of a sequence": (
        "float[2,300] x",
        "items = SplitToSequence<axis = 1>(x)  y = SequenceAt(items, secret)",
        lambda d: d.id(3, 299),
    ),
    "coordinates": (
        "float[2,300] x",
        "y = GatherND(x, secret)",
        lambda d: np.stack([d.choice(9, 4), d.ids(9, 3, 299)], 1),
    ),
    "box to crop": (
        "float[1,1,30,30] x",
        'y = Resize<coordinate_transformation_mode = "tf_crop_and_resize">(x, secret, , size)',
        lambda d: {
            "secret": np.float32([0, 0, d.number(0.1, 0.3), d.number(0.1, 0.3), 1, 1, 1, d.number(0.6, 0.9)]),
            "size": [1, 1, 8, 8],
        },
    ),
    "range of ids": (
        "float[1] x",
        "i = Range(start, end, step)  y = Gather(table, i)",
        lambda d: {"step": 1} | {name: bound[0] for name, bound in window(d, 3).items()},
    ),
    "calibrated grid": (
        "float[1] x",
        "grid = Range(start, end, step)  y = Add(x, grid)",
        lambda d: dict(
            zip(["start", "end", "step"], np.float32([2, 7.5, 1]) * np.float32(d.number(1, 2)), strict=True)
        ),
    ),
    "lengths of sequences": (
        "float[30,5] x",
        "y = ReverseSequence(x, secret)",
        lambda d: d.ids(5, 3, 30),
    ),
    "shifts": (
        "uint8[6] x",
        'y = BitShift<direction = "RIGHT">(x, secret)',
        lambda d: d.rng.permutation(np.uint8([3, 1, 4, 5, 2, 6])),
    ),
    "scale that is a power of two": (
        "float[6] x",
        "q = QuantizeLinear(x, secret)  y = DequantizeLinear(q, secret)",
        lambda d: np.float32(2.0 ** -d.id(3, 14)),
    ),
}


def onnx_constants(case, data):
    """The private ones, and those that any case may use."""
    private = ONNX[case][2](data)
    common = {"table": data.floats(4100, 2), "zero": np.float32(0), "first": [0], "one": [1], "two": [2]}
    return common | (private if isinstance(private, dict) else {"secret": private})


def tflite_model(data):
    schema, b = tflite_models.schema, tflite_models.Builder()

    def integers(*numbers):
        return b.constant(data.name(), np.array(numbers, np.int32))

    def output(op, operands, shape, dtype="float32", options=None):
        b.graph.outputs.append(b.op(op, operands, [b.tensor(data.name(), shape, dtype)], options))

    x, ids = b.input(data.name(), [2, 300]), b.input(data.name(), [3], "int32")
    first, second = data.id(20, 130), data.id(20, 130)
    output("GATHER", [x, integers(*data.ids(8, 3, 299))], [2, 8], options=schema.GatherOptionsT(axis=1))
    output("SLICE", [x, integers(0, first), integers(2, 5)], [2, 5])
    bounds = [integers(0, first + second + 1), integers(2, first + second + 4), integers(1, 1)]
    output("STRIDED_SLICE", [x, *bounds], [2, 3], options=schema.StridedSliceOptionsT())
    output("EQUAL", [ids, integers(data.id(5, 999))], [3], "bool")
    output("GREATER", [x, b.constant(data.name(), np.float32(data.id(3, 10) / 10 + 1))], [2, 300], "bool")
    shifted = b.op("ADD", [ids, integers(*data.ids(3, 5, 99))], [b.tensor(data.name(), [3], "int32")])
    output("GATHER", [x, shifted], [2, 3], options=schema.GatherOptionsT(axis=1))
    segments = np.repeat(np.arange(4), data.lengths(4, 20))
    output("SEGMENT_SUM", [b.input(data.name(), [20]), integers(*segments)], [4])
    output("LEAKY_RELU", [x], [2, 300], options=schema.LeakyReluOptionsT(data.number()))
    return b


def glow_model(data, path):
    def edge(kind, *shape, **quantisation):
        return glow_models.Edge(data.name(), kind, shape, **quantisation)

    x, table, rows, lengths = edge("float", 2, 300), edge("float", 2000, 4), edge("index64", 30), edge("index32", 5)
    columns, clipped, bags = edge("float", 2, 7), edge("float", 2, 7), edge("float", 5, 4)
    small = edge("i8", 2, 7, scale=data.number(0.01, 0.2), offset=data.id(3, 90))
    nodes = [
        glow_models.node("Glow_Slice", [x], [columns], Start=[0, data.id(20, 130)]),
        glow_models.node("Glow_Clip", [columns], [clipped], Min=data.number(-9, 2), Max=data.number(3, 9)),
        glow_models.node("Glow_Quantize", [clipped], [small]),
        glow_models.node("Glow_SparseLengthsSum", [table, rows, lengths], [bags], AvgLength=data.number(3, 9)),
    ]
    weights = [
        table.tensor(data.floats(2000, 4)),
        rows.tensor(data.ids(30)),
        lengths.tensor(data.lengths(5, 30).astype(np.int32)),
    ]
    return glow_models.save(path, glow_models.make_model(nodes, [x.port()], [small.port(), bags.port()]), weights)
