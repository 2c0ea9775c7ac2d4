"""Which constants and attributes `scramble` replaces, and whether the model still runs."""

import random

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from flatbuffers import flexbuffers
from onnx import helper, numpy_helper

from support import corpus, glow_models, tflite_models
from support.cli import EXECUTABLE, biopsy, biopsy_json
from support.onnx_models import all_nodes, normal, parse, save
from support.runtimes import run

BITS = np.random.default_rng(1).integers(0, 2, (16, 16))
TABLE = normal(4100, 2)
PROMPT = np.array([3137, 2024, 3906, 1917, 4012, 777])


def build(inputs, body, opset=21, **constants):
    """The output is `y`, of any type."""
    model = parse(f"g ({inputs}) => (y) {{ {body} }}" if "=>" not in inputs else f"g {inputs} {{ {body} }}", opset)
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(a), name) for name, a in constants.items())
    for domain in ("com.microsoft", "ai.onnx.ml"):
        model.opset_import.add(domain=domain, version=1)
    return model


class Scrambled:
    def __init__(self, model, folder, *flags):
        self.path = folder / "out.onnx"
        original = save(model, folder / "model.onnx")
        self.disclosure = biopsy_json("scramble", original, "-o", self.path, "--force", *flags)["disclosure"]
        self.model = onnx.load(self.path)
        # Those that were there before come first, in their order.
        pairs = zip(model.graph.initializer, self.model.graph.initializer, strict=False)
        self.constants = {old.name: numpy_helper.to_array(new) for old, new in pairs}

    def run(self):
        """On ones."""
        ports = [(port.name, port.type.tensor_type) for port in self.model.graph.input]
        inputs = {
            name: np.ones([d.dim_value for d in kind.shape.dim], helper.tensor_dtype_to_np_dtype(kind.elem_type))
            for name, kind in ports
        }
        outputs = list(run(self.path, inputs).values())
        assert all(np.isfinite(output).all() for output in outputs)
        return outputs

    def lacks(self, secret):
        return np.asarray(secret).tobytes() not in self.path.read_bytes()


X = "float[4,16] x"
LOOKUP = "rows = Gather(table, q)  y = Add(rows, x)"
LEAKS = {
    "binary kernel": (X, 'y = Einsum<equation = "bi,ij->bj">(x, secret)', {"secret": BITS.astype("f")}),
    "binary embedding": ("int64[4] x", "y = Gather(secret, x)", {"secret": BITS.astype("f")}),
    "binary bytes": (X, "c = Cast<to = 1>(secret)  w = Mul(c, a)  y = MatMul(x, w)", {"secret": BITS.astype("u1")}),
    "signs as truth values": (X, "b = Neg(a)  w = Where(secret, a, b)  y = MatMul(x, w)", {"secret": BITS > 0}),
    "learned attention pattern": (
        "float[16,16] x",
        "s = Add(x, secret)  y = Softmax(s)",
        {"secret": BITS.astype("f") * -1e9},
    ),
    "kernel into TopK": (
        X,
        "n = ReduceL1(secret, axes)  v, i = TopK(n, k)  z = MatMul(x, secret)  y = Gather<axis = 1>(z, i)",
        {"secret": normal(16, 16), "axes": [0], "k": [4]},
    ),
    "kernel only into ArgMax": (X, "i = ArgMax(secret)  y = Gather<axis = 1>(x, i)", {"secret": normal(16, 16)}),
    "palette": (
        X,
        "i = Cast<to = 7>(secret)  w = Gather(a, i)  y = MatMul(x, w)",
        {"secret": np.random.default_rng(0).integers(0, 16, (16, 16), np.uint8)},
    ),
    "palette of an activation": (
        "float[16] x",
        "scaled = Mul(a, x)  y = Gather(scaled, secret)",
        {"secret": np.random.default_rng(0).integers(0, 16, (16, 16))},
    ),
    "prompt behind Add": ("float[1] x", f"q = Add(secret, two)  {LOOKUP}", {"secret": PROMPT, "two": 2}),
    "prompt behind Sub and Mul": (
        "float[1] x",
        f"p = Mul(secret, two)  q = Sub(p, base)  {LOOKUP}",
        {"secret": PROMPT // 2 + 4096, "two": 2, "base": 8192},
    ),
    "prompt before the input": (
        "int64[3] x",
        "q = Concat<axis = 0>(secret, x)  y = Gather(table, q)",
        {"secret": PROMPT},
    ),
    "prompt that is also compared": (
        "int64[6] x",
        "same = Equal(x, secret)  rows = Gather(table, secret)  y = Compress<axis = 0>(rows, same)",
        {"secret": PROMPT},
    ),
    "speaker": ("float[1] x", f"q = Identity(secret)  {LOOKUP}", {"secret": 3137}),
    "speaker with a small number": ("float[1] x", f"q = Identity(secret)  {LOOKUP}", {"secret": 731}),
}


@pytest.mark.parametrize("case", LEAKS)
def test_a_constant_that_is_read_as_data_is_gone(tmp_path, case):
    inputs, body, constants = LEAKS[case]
    result = Scrambled(build(inputs, body, a=normal(16), table=TABLE, **constants), tmp_path)
    assert result.lacks(constants["secret"])
    assert result.disclosure["original_bytes"] <= 16
    assert result.disclosure["warnings"] == []
    result.run()


def test_an_index_into_a_table_that_a_function_was_given_is_gone(tmp_path):
    text = """g () => (float[2,2] y) { y = local.Embed(table, secret) }
    <domain: "local", opset_import: ["": 21]> Embed (rows, ids) => (out) { out = Gather(rows, ids) }"""
    result = Scrambled(parse(text, table=TABLE, secret=np.array([731, 402])), tmp_path)
    assert result.lacks([731, 402])
    result.run()


@pytest.mark.parametrize("constant", ["", "start = Constant<value = int64[1] {3137}>()"])
def test_unusual_bounds_of_a_slice_are_listed_and_sizes_are_not(tmp_path, constant):
    body = f"{constant}  rows = Slice(table, start, end)  y = Add(rows, x)"
    bounds = {"end": [len(TABLE)]} | ({} if constant else {"start": [3137]})
    visible = Scrambled(build("float[2] x", body, table=TABLE, **bounds), tmp_path).disclosure["visible"]
    assert "in shapes, bounds and settings, the numbers 3137" in visible


def test_an_index_past_its_table_stays_past_it(tmp_path):
    result = Scrambled(build("float[1] x", LOOKUP, table=TABLE, q=[17, 31337]), tmp_path)
    assert 31337 not in result.constants["q"]
    with pytest.raises(Exception, match="out of data bounds"):
        result.run()


def chain_step(rng, source, result, size):
    """One node that passes on `size` integers, and its constants."""
    k = f"{result}_k"
    return rng.choice(
        [
            (f"{result} = Identity({source})", {}),
            (f"{k} = Cast<to = {rng.choice([1, 6, 11])}>({source})  {result} = Cast<to = 7>({k})", {}),
            (f"{k}2 = Reshape({source}, {k})  {result} = Squeeze({k}2)", {k: [1, size]}),
            (f"{result} = Gather({source}, {k})", {k: np.arange(size)[::-1]}),
            (f"{result} = Gather({k}, {source})", {k: np.random.default_rng(size).permutation(4100) // 2}),
            (f"{result} = Add({source}, {k})", {k: rng.choice([1, 2, 7])}),
            (f"{result} = Add({k}, {source})", {k: np.arange(size) % 3}),
            (f"{k}2 = Mul({source}, {k})  {result} = Div({k}2, {k})", {k: 2}),
            (f"{result} = Max({source}, {k})", {k: 0}),
            (f"{result} = Abs({source})", {}),
        ]
    )


@pytest.mark.parametrize("seed", range(40))
def test_a_secret_is_gone_however_it_reaches_data(tmp_path, seed):
    rng = random.Random(seed)
    size = rng.choice([2, 6, 16, 40])
    secret = np.array(rng.sample(range(1100, 2040), size))
    body, constants, last = [], {"secret": secret}, "secret"
    for step in range(rng.randint(1, 6)):
        node, more = chain_step(rng, last, f"v{step}", size)
        body.append(node)
        constants |= more
        last = f"v{step}"
    body.append(
        rng.choice(
            [
                f"rows = Gather(table, {last})  y = Mul(rows, x)",
                f"w = Cast<to = 1>({last})  y = Mul(w, x)",
                f"w = Cast<to = 1>({last})  i = ArgMax(w)  picked = Gather(w, i)  y = Add(picked, x)",
            ]
        )
    )
    result = Scrambled(build("float[1] x", "\n".join(body), table=TABLE, **constants), tmp_path)
    assert (result.constants["secret"] == secret).sum() <= size // 16, body
    result.run()


@pytest.mark.parametrize("secret", [np.array([3137, 1]), np.array([3137])])
def test_a_short_list_that_is_also_a_shape_is_split(tmp_path, secret):
    ports = "(int64[1] x) => (y, z)"
    result = Scrambled(build(ports, "y = Expand(x, secret)  z = Add(x, secret)", secret=secret), tmp_path)
    expanded, added = result.run()
    assert expanded.shape == tuple(secret)
    assert added.max() < 100


def test_a_weight_that_decides_a_shape_needs_the_users_word(tmp_path):
    body = """n = ReduceMax<keepdims = 0>(secret, axes)  keep = Greater(n, limit)
        z = MatMul(x, secret)  y = Compress<axis = 1>(z, keep)"""
    model = build(X, body, secret=normal(16, 16), axes=[0], limit=np.float32(2))
    refusal = biopsy("scramble", save(model, tmp_path / "m.onnx"), "-o", tmp_path / "o.onnx", status=2).stderr
    assert "secret float32[16,16]" in refusal
    assert "could break the model" in refusal
    dropped = Scrambled(model, tmp_path, "--opaque", "drop")
    assert dropped.lacks(normal(16, 16))
    assert "may no longer run" in dropped.disclosure["warnings"][0]
    kept = Scrambled(model, tmp_path, "--opaque", "keep")
    assert not kept.lacks(normal(16, 16))
    assert kept.disclosure["original_bytes"] == 16 * 16 * 4 + 8 + 4


ROWS, COLUMNS = np.indices((16, 16))


@pytest.mark.parametrize("mask", [ROWS >= COLUMNS, abs(ROWS - COLUMNS) < 3, ROWS >= 0], ids=["causal", "band", "full"])
def test_a_mask_with_a_short_rule_stays(tmp_path, mask):
    model = build("float[16,16] x", "s = Where(mask, x, low)  y = Softmax(s)", mask=mask, low=np.float32(-np.inf))
    assert (Scrambled(model, tmp_path).constants["mask"] == mask).all()


def test_a_redrawn_mask_shuts_no_row(tmp_path):
    mask = np.eye(2, dtype=bool)[BITS.ravel()]
    result = Scrambled(
        build("float[256,2] x", "s = Where(m, x, low)  y = Softmax(s)", m=mask, low=np.float32(-np.inf)), tmp_path
    )
    assert result.lacks(mask)
    result.run()


def test_position_ids_and_picks_of_a_few_parts_stay(tmp_path):
    body = "a = Gather(table, positions)  b = Gather<axis = 1>(x, picks)  y = Add(a, b)"
    result = Scrambled(build("float[32,4] x", body, table=TABLE, positions=np.arange(32), picks=[3, 1]), tmp_path)
    assert result.constants["positions"].tolist() == list(range(32))
    assert result.constants["picks"].tolist() == [3, 1]


LEARNED = (-0.731234, 5.318764)
ATTRIBUTES = {
    "polynomial kernel": (
        'y = ai.onnx.ml.SVMRegressor<kernel_type = "POLY", kernel_params = [5.318764, -0.731234, 3.0], n_supports = 1, '
        "coefficients = [0.5], support_vectors = [1.0, 2.0], rho = [1.0]>(x)"
    ),
    "fused clip": (
        "i = Unsqueeze(x, axes)  "
        'y = com.microsoft.FusedConv<activation = "Clip", activation_params = [-0.731234, 5.318764]>(i, w)'
    ),
    "slopes": "a = LeakyRelu<alpha = -0.731234>(x)  y = HardSigmoid<alpha = 0.2, beta = 5.318764>(a)",
}


@pytest.mark.parametrize("case", ATTRIBUTES)
def test_learned_numbers_in_attributes_are_gone(tmp_path, case):
    model = build("float[1,2] x", ATTRIBUTES[case], axes=[0, 1], w=normal(1, 1, 1, 1))
    result = Scrambled(model, tmp_path)
    assert all(result.lacks(np.float32(number)) for number in LEARNED)
    result.run()
    of_a_formula = {"polynomial kernel": 3.0, "slopes": 0.2}
    assert case not in of_a_formula or not result.lacks(np.float32(of_a_formula[case]))


def test_learned_numbers_in_a_custom_operator_are_gone(tmp_path):
    text = "g (float[2] x) => (float[2] y) { y = vendor.Act<activation_params = [-0.731234], top = 5.318764>(x) }"
    result = Scrambled(parse(text), tmp_path)
    assert all(result.lacks(np.float32(number)) for number in LEARNED)


def test_learned_numbers_in_tflite_options_are_gone(tmp_path):
    b = tflite_models.Builder()
    options = tflite_models.schema.LeakyReluOptionsT(LEARNED[0])
    b.graph.outputs = [b.op("LEAKY_RELU", [b.input("x", [2])], [b.tensor("y", [2])], options)]
    biopsy("scramble", b.save(tmp_path / "model.tflite"), "-o", tmp_path / "out.tflite")
    assert np.float32(LEARNED[0]).tobytes() not in (tmp_path / "out.tflite").read_bytes()


def scramble_glow(folder, nodes, x, y, weights=()):
    model = glow_models.make_model(nodes, [x.port()], [y.port()])
    biopsy("scramble", glow_models.save(folder / "model.zip", model, weights), "-o", folder / "out.zip")
    return (folder / "out.zip").read_bytes()


def test_learned_numbers_in_glow_members_are_gone(tmp_path):
    x, clipped, y = (glow_models.Edge(name, "float", (2, 24)) for name in ("x", "clipped", "y"))
    nodes = [
        glow_models.node("Glow_Clip", [x], [clipped], Min=LEARNED[0], Max=LEARNED[1]),
        glow_models.node("Glow_MulConst", [clipped], [y], LHS=1.234567),
    ]
    shipped = scramble_glow(tmp_path, nodes, x, y)
    assert not any(np.float32(number).tobytes() in shipped for number in (*LEARNED, 1.234567))


def test_glows_offsets_and_permutations_still_fit(tmp_path):
    x, y = (glow_models.Edge(name, "float", (2, 24)) for name in "xy")
    lists = {"offsets": [0, 9, 13, 24], "order": [2, 0, 1], "inverse_offsets": [0, 11, 20, 24], "inverse": [1, 2, 0]}
    edges = [glow_models.Edge(name, "index32", (len(numbers),)) for name, numbers in lists.items()]
    weights = [edge.tensor(np.int32(lists[edge.name])) for edge in edges]
    shipped = scramble_glow(
        tmp_path, [glow_models.node("Glow_PermutePooledEmbeddings", [x, *edges], [y])], x, y, weights
    )
    assert all(np.int32(numbers).tobytes() in shipped for numbers in lists.values())


def quantised(*shape):
    return np.random.default_rng(0).integers(-127, 128, shape, np.int8)


CONTRIB = {
    "CDist": ("float[2,4] x", 'CDist<metric = "sqeuclidean">(x, centres)', {"centres": normal(5, 4)}, (2, 5)),
    "CropAndResize": (
        "float[1,1,8,8] x",
        "CropAndResize(x, boxes, images, size)",
        {"boxes": np.float32([[0, 0, 0.53, 0.61]]), "images": np.int32([0]), "size": np.int32([14, 12])},
        (1, 1, 14, 12),
    ),
    "DynamicQuantizeLSTM": (
        "float[5,1,8] x",
        "DynamicQuantizeLSTM<hidden_size = 16>(x, w, r, b, , , , , w_scale, w_zero, r_scale, r_zero)",
        {"w": quantised(1, 8, 64), "r": quantised(1, 16, 64), "b": normal(1, 128)}
        | {
            "w_scale": np.float32([0.0092]),
            "w_zero": np.int8([0]),
            "r_scale": np.float32([0.0075]),
            "r_zero": np.int8([0]),
        },
        (5, 1, 1, 16),
    ),
    "ConvTransposeWithDynamicPads": (
        "float[1,1,3,3] x",
        "ConvTransposeWithDynamicPads(x, w, pads)",
        {"w": normal(1, 1, 3, 3), "pads": [1, 0, 1, 1]},
        (1, 1, 3, 4),
    ),
}


@pytest.mark.parametrize("case", CONTRIB)
def test_onnxruntimes_own_operators_get_values_that_they_can_use(tmp_path, case):
    inputs, call, constants, shape = CONTRIB[case]
    result = Scrambled(build(inputs, f"y = com.microsoft.{call}", **constants), tmp_path)
    assert result.run()[0].shape == shape
    assert all(0 < new < 0.1 for name, new in result.constants.items() if name.endswith("_scale"))
    assert all(new == 0 for name, new in result.constants.items() if name.endswith("_zero"))


@pytest.mark.parametrize(("bits", "middle"), [(2, 0xAA), (4, 0x88), (8, 0x80)])
def test_packed_zero_points_each_lie_in_the_middle(tmp_path, bits, middle):
    call = f"y = com.microsoft.MatMulNBits<K = 128, N = 8, bits = {bits}, block_size = 32>(x, w, scales, zeros)"
    weights = quantised(8, 4, 4 * bits).view("u1")
    model = build("float[1,128] x", call, w=weights, scales=abs(normal(32)), zeros=quantised(4 * bits).view("u1"))
    result = Scrambled(model, tmp_path)
    assert set(result.constants["zeros"]) == {middle}
    result.run()


def test_every_operator_of_onnxruntime_with_several_operands_has_roles(tmp_path):
    schemas = ort.capi.onnxruntime_pybind11_state.get_all_operator_schema()
    operators = {(s.domain, s.name): len(s.inputs) for s in schemas if len(s.inputs) > 1}
    assert len(operators) > 150
    operators["vendor", "Unheard"] = 2
    model = parse("g () => () {}")
    for index, ((domain, name), count) in enumerate(operators.items()):
        operands = [f"c{index}_{i}" for i in range(count)]
        model.graph.initializer.extend(numpy_helper.from_array(normal(2, seed=index), name) for name in operands)
        model.graph.node.append(helper.make_node(name, operands, [f"y{index}"], domain=domain))
    warnings = Scrambled(model, tmp_path, "--opaque", "keep").disclosure["warnings"]
    assert [warning.split(" got ")[0] for warning in warnings] == ["the constants of Unheard"]


def test_a_long_list_in_tflite_options_is_opaque(tmp_path):
    b, options = tflite_models.Builder(), tflite_models.schema.ReshapeOptionsT()
    options.newShape = list(range(40000, 40017))
    b.graph.outputs = [b.op("RELU", [b.input("x", [2])], [b.tensor("y", [2])], options)]
    model = b.save(tmp_path / "model.tflite")
    assert "new_shape" in biopsy("scramble", model, "-o", tmp_path / "out.tflite", status=2).stderr
    biopsy("scramble", model, "-o", tmp_path / "out.tflite", "--opaque", "drop")
    assert np.int32(options.newShape[:2]).tobytes() not in (tmp_path / "out.tflite").read_bytes()


@pytest.mark.parametrize(
    ("name", "settings", "status"),
    [
        ("odml.rms_norm", {"epsilon": 1e-6, "axes": [1, 2]}, 0),
        ("odml.rms_norm", {"owner": "zofia"}, 2),
        ("falcon.norm", {"epsilon": 1e-6}, 2),
    ],
)
def test_only_the_numbers_of_a_public_composite_are_not_opaque(tmp_path, name, settings, status):
    schema, b, attributes = tflite_models.schema, tflite_models.Builder(), bytes(flexbuffers.Dumps(settings))
    b.graph.outputs = [b.op("STABLEHLO_COMPOSITE", [b.input("x", [2])], [b.tensor("y", [2])])]
    b.graph.operators[0].builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    b.graph.operators[0].builtinOptions2 = schema.StableHLOCompositeOptionsT(name, 1, list(attributes))
    b.subgraph("body")
    b.graph.outputs = [b.op("TANH", [b.input("i", [2])], [b.tensor("o", [2])])]
    biopsy("scramble", b.save(tmp_path / "model.tflite"), "-o", tmp_path / "out.tflite", status=status)
    assert status != 0 or attributes in (tmp_path / "out.tflite").read_bytes()


# In bytes. Any other corpus model keeps at most 2 KB.
MOST_ORIGINAL_BYTES = {
    "basic_pitch_tf2onnx.onnx": 2400,  # Many shapes and paddings.
    "gpt2_unfused_3k_nodes.onnx": 10_800,  # The same, and a causal mask in each layer.
    "bert_toy.onnx": 12_500,  # It is untrained, so its gains are ones and its biases zeros.
    "qoperator_attention.onnx": 1024 * 1024 + 512,  # A causal mask.
}


def constants_of(path):
    if path.suffix == ".tflite":
        return [bytes(buffer.data) for buffer in tflite_models.unpack(path).buffers if buffer.data is not None]
    graph = onnx.load(path).graph
    tensors = [*graph.initializer, *(a.t for node in all_nodes(graph) for a in node.attribute if a.HasField("t"))]
    return [numpy_helper.to_array(t).tobytes() for t in tensors if t.data_type != onnx.TensorProto.STRING]


@corpus.each_model("onnx", "tflite")
def test_few_original_bytes_remain_and_the_report_counts_them(model, tmp_path):
    out = tmp_path / f"out{model.path.suffix}"
    reported = biopsy_json("scramble", model.path, "-o", out, "--opaque", "drop")["disclosure"]["original_bytes"]
    assert reported <= MOST_ORIGINAL_BYTES.get(model.path.name, 2048)
    # Zero points and dropped content are uniform before and after, and tiny constants are equal by chance.
    telling = {data for data in constants_of(model.path) if len(data) >= 8 and len(set(data)) > 1}
    assert sum(map(len, telling & set(constants_of(out)))) <= reported


IDS = np.array([713, 22, 981, 405], np.int32)


def lite_lookup(b, op, ids):
    """The operator with `ids` where its indices or keys go."""
    values, size = b.constant("values", normal(4)), b.constant("size", np.array([1000], np.int32))
    if op == "HASHTABLE_LOOKUP":
        keys = b.constant("keys", np.sort(IDS) * 1_000_003)
        return b.op(op, [ids, keys, values], [b.tensor("y", (4,)), b.tensor("hits", (4,), "uint8")])
    operands = {
        "SPARSE_TO_DENSE": [ids, size, values, b.constant("fill", np.float32(0))],
        "SCATTER_ND": [ids, values, size],
        "UNSORTED_SEGMENT_SUM": [values, ids, size],
    }
    return b.op(op, operands[op], [b.tensor("y", (1000,))])


@pytest.mark.parametrize("op", ["HASHTABLE_LOOKUP", "SPARSE_TO_DENSE", "SCATTER_ND", "UNSORTED_SEGMENT_SUM"])
@pytest.mark.parametrize("is_input", [False, True])
def test_tflite_ids_and_keys_are_no_structure(tmp_path, op, is_input):
    ids = IDS.reshape(4, 1) if op == "SCATTER_ND" else IDS
    b = tflite_models.Builder()
    b.graph.outputs = [lite_lookup(b, op, b.input("ids", ids.shape, "int32") if is_input else b.constant("ids", ids))]
    model, out = b.save(tmp_path / "model.tflite"), tmp_path / "out"
    np.savez(tmp_path / "inputs.npz", **({"ids": ids} if is_input else {}))
    check = f"{EXECUTABLE} inspect {{model}} | grep -q {op} && exit 3; exit 0"
    biopsy("repro", model, "-o", out, "--check", check, *(["--inputs", tmp_path / "inputs.npz"] if is_input else []))
    shipped = b"".join(path.read_bytes() for path in out.rglob("*.*"))
    assert IDS.tobytes() not in shipped
    assert (np.sort(IDS) * 1_000_003).tobytes() not in shipped
    assert np.isfinite(next(iter(run(out / "model.tflite", dict(np.load(out / "inputs.npz"))).values()))).all()


def test_one_hot_ids_and_values_are_data(tmp_path):
    values = np.array([0.0123457, 0.8888887], "f")
    body = "h = OneHot(ids, depth, values)  rows = MatMul(h, table)  y = Add(rows, x)"
    model = build("float[4,2] x", body, ids=IDS.astype("i8"), depth=np.int64(4100), values=values, table=TABLE)
    result = Scrambled(model, tmp_path)
    assert result.lacks(values)
    assert result.lacks(IDS.astype("i8"))
    result.run()


@pytest.mark.parametrize(
    "node",
    [
        "Relu<zofia_layer = [48213, 9921]>(x)",
        'Pad<mode = "/home/zofia/falcon">(x, x)',
        'StringNormalizer<locale = "/home/zofia/locales">(x)',
        'Einsum<equation = "i->i # zofia">(x)',
    ],
)
def test_a_standard_operator_with_foreign_text_is_opaque(tmp_path, node):
    model = save(build("float[4] x", f"y = {node}"), tmp_path / "model.onnx")
    assert "--opaque" in biopsy("scramble", model, "-o", tmp_path / "out.onnx", status=2).stderr
    biopsy("scramble", model, "-o", tmp_path / "out.onnx", "--opaque", "drop")
    assert b"zofia" not in (tmp_path / "out.onnx").read_bytes()


def test_text_in_the_padding_of_a_composites_settings_is_opaque(tmp_path):
    schema, b = tflite_models.schema, tflite_models.Builder()
    attributes = b"zofia@falcon.example\0\0\0\0" + bytes(flexbuffers.Dumps({"epsilon": 0.5}))
    b.graph.outputs = [b.op("STABLEHLO_COMPOSITE", [b.input("x", [2])], [b.tensor("y", [2])])]
    b.graph.operators[0].builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    b.graph.operators[0].builtinOptions2 = schema.StableHLOCompositeOptionsT("odml.rms_norm", 1, list(attributes))
    b.subgraph("body")
    b.graph.outputs = [b.op("TANH", [b.input("i", [2])], [b.tensor("o", [2])])]
    assert "--opaque" in biopsy("scramble", b.save(tmp_path / "m.tflite"), "-o", tmp_path / "o.tflite", status=2).stderr
