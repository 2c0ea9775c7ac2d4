"""What `repro` calls verified is the user's own bug, with no flags; and where it cannot tell, it says so."""

import json
import sys

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx.reference import ReferenceEvaluator

from support import tflite_models
from support.cli import EXECUTABLE, ROOT, biopsy, biopsy_json, run_script
from support.onnx_models import normal, op_types, parse, save
from support.runtimes import load_values

FAULTY = ROOT / "tests/support/faulty_onnx.py"
GEMM_BUG = "t = Tanh(x)  same = Transpose<perm=[0,1]>(t)  g = Gemm(same, w)"
SQUARE = {"x": normal(8, 8)}
W = normal(8, 8, seed=1)


def build(folder, text, inputs, **weights):
    """The model and the flag for its inputs."""
    np.savez(folder / "inputs.npz", **inputs)
    return save(parse(text, **weights), folder / "model.onnx"), "--inputs", folder / "inputs.npz"


def repro(model, *flags, status=0):
    report = biopsy_json("repro", model, "-o", model.parent / "out", *flags, status=status)
    assert (model.parent / "out").exists() == (status == 0)
    return report


def shipped_ops(folder):
    assert run_script(folder / "out").returncode == 1
    return op_types(folder / "out" / "model.onnx")


def shipped_arrays(folder):
    model = onnx.load(folder / "out" / "model.onnx")
    weights = map(onnx.numpy_helper.to_array, model.graph.initializer)
    return [*load_values(folder / "out" / "inputs.npz").values(), *weights]


@pytest.mark.parametrize(
    ("tail", "shape", "weights"),
    [
        ("y = Where(ban, fill, g)", "8,8", {"ban": np.tri(8, k=4) > 0, "fill": np.float32(-1e9)}),
        ("s = Sigmoid(g) b = Mul(t, px) y = Concat<axis=1>(b, s)", "8,16", {"px": np.float32(64000)}),
        ("y = Mul(g, tiny)", "8,8", {"tiny": np.float32(1e-7)}),
    ],
    ids=["mask", "coordinates", "tiny"],
)
def test_the_scale_of_an_output_hides_no_error(tmp_path, tail, shape, weights):
    case = build(tmp_path, f"g (float[8,8] x) => (float[{shape}] y) {{ {GEMM_BUG} {tail} }}", SQUARE, w=W, **weights)
    assert biopsy_json("compare", *case, status=1)["verdict"] == "differ"
    repro(*case)
    assert shipped_ops(tmp_path) == ["Transpose", "Gemm"]


@pytest.mark.parametrize(
    "body",
    [
        "a = Add(x, big) b = Sub(a, big) y = MatMul(b, w)",
        "a = MatMul(x, w) b = Mul(a, big) y = Sin(b)",
        "a = MatMul(x, w) b = Mul(a, big) y = Floor(b)",
    ],
    ids=["cancellation", "steep", "flips"],
)
def test_rounding_is_never_a_bug(tmp_path, body):
    case = build(tmp_path, f"g (float[8,8] x) => (float[8,8] y) {{ {body} }}", SQUARE, w=W, big=np.float32(1e5))
    assert repro(*case, "--reference", "onnx-reference", status=1)["outcome"] == "does_not_fail"


def test_a_sum_of_denormal_products_may_be_flushed_to_zero(tmp_path):
    b = tflite_models.Builder()
    operands = [b.input("x", [1, 512]), b.constant("w", np.full((4, 512), 0.1, np.float32)), -1]
    b.graph.outputs = [b.op("FULLY_CONNECTED", operands, [b.tensor("y", [1, 4])], schema.FullyConnectedOptionsT())]
    np.savez(tmp_path / "inputs.npz", x=np.full((1, 512), 4e-38, np.float32))
    case = b.save(tmp_path / "model.tflite"), "--inputs", tmp_path / "inputs.npz"
    report = biopsy_json("compare", *case, "--reference", "tflite-spec")
    assert report["outputs"][0]["max_absolute"] == pytest.approx(512 * 4e-39, rel=0.01, abs=0)
    assert repro(*case, status=1)["outcome"] == "does_not_fail"


def quantised_conv(folder, bias_steps):
    text = """g (uint8[1,4,8,8] x) => (uint8[1,4,6,6] y) {
        d = DequantizeLinear(x, s, z)  k = DequantizeLinear(w, ws)  c = DequantizeLinear(b, bs)
        r = Conv(d, k, c)  y = QuantizeLinear(r, s, z)
    }"""
    rng = np.random.default_rng(0)
    return build(
        folder,
        text,
        {"x": rng.integers(96, 160, (1, 4, 8, 8), np.uint8)},
        w=rng.integers(-63, 64, (4, 4, 3, 3), np.int8),
        b=np.array([311, -207, 143, -95], np.int32),
        s=np.float32(0.041),
        ws=np.float32(0.0043),
        bs=np.float32(0.041) * np.float32(0.0043) * np.float32(bias_steps),
        z=np.uint8(128),
    )


def test_a_wrong_quantised_group_is_shipped_with_its_own_cause(tmp_path):
    repro(*quantised_conv(tmp_path, bias_steps=20))
    assert shipped_ops(tmp_path) == ["DequantizeLinear"] * 3 + ["Conv", "QuantizeLinear"]
    # Weights of 8 bits would saturate on some processors, which is another bug.
    assert all(abs(array).max() <= 64 for array in shipped_arrays(tmp_path) if array.dtype == np.int8)


def test_a_right_quantised_group_is_left_alone(tmp_path):
    assert "1 quantised group is right" in " ".join(repro(*quantised_conv(tmp_path, 1), status=1)["details"])


def test_a_group_that_is_one_step_low_is_found_although_the_outputs_agree(tmp_path):
    text = """g (uint8[1,2,8,8] x) => (uint8[1,2,16,16] y) {
        d = DequantizeLinear(x, s, z)  r = Resize<mode="linear">(d, , , size)  y = QuantizeLinear(r, s, z)
    }"""
    inputs = {"x": np.random.default_rng(0).integers(0, 256, (1, 2, 8, 8), np.uint8)}
    case = build(tmp_path, text, inputs, s=np.float32(0.04), z=np.uint8(128), size=np.array([1, 2, 16, 16]))
    biopsy("compare", *case)
    assert biopsy_json("compare", *case, "--locate", status=1)["first"]["op"] == "Resize"
    repro(*case)
    assert shipped_ops(tmp_path) == ["DequantizeLinear", "Resize", "QuantizeLinear"]


def test_one_step_in_a_tflite_operator_is_found(tmp_path):
    model = tflite_models.quantised_cnn(tmp_path / "cnn.tflite", layers=5)
    runner = f"{ROOT}/tests/support/faulty_tflite.py:shift=secret_map_3,steps=1"
    assert biopsy_json("compare", model, "--locate", "--runner", runner, status=1)["first"]["index"] == 3


def with_nan(array, *index):
    array[index] = np.nan
    return array


KERNEL_BUGS = {
    "large_mean": (
        "g (float[16,8] x) => (float[16,8] y) { a = Neg(x)  y = LayerNormalization(a, gain) }",
        {"x": 31234 + normal(16, 8)},
        {"gain": 1 + normal(8) / 10},
        ["LayerNormalization"],
    ),
    "nan_position": (
        "g (float[2,4] x) => (float[2,1] y) { a = Neg(x)  y = ReduceMax(a, axes) }",
        {"x": with_nan(normal(2, 4), 0, 1)},
        {"axes": np.array([1])},
        ["ReduceMax"],
    ),
    "negative_zero": (
        "g (bool[2] c, float[2] x, float[2] z) => (float[2] y) { w = Where(c, x, z) r = Reciprocal(w) y = Tanh(r) }",
        {"c": np.array([True, True]), "x": np.array([-0.0, 0.731], np.float32), "z": normal(2)},
        {},
        ["Where", "Reciprocal"],
    ),
    "least_integer": (
        "g (int32[64] x, int32[64] m) => (int32[64] y) { y = Mod(x, m) }",
        {"x": np.r_[1000:1063, -(2**31)].astype(np.int32), "m": np.r_[11:74, -1].astype(np.int32)},
        {},
        ["Mod"],
    ),
}


@pytest.mark.parametrize("name", KERNEL_BUGS)
def test_a_kernel_that_is_wrong_for_particular_numbers_is_shared_with_few_of_them(tmp_path, name):
    text, inputs, weights, ops = KERNEL_BUGS[name]
    case = build(tmp_path, text, inputs, **weights)
    report = repro(*case)
    assert (shipped_ops(tmp_path), report["includes_original_data"]) == (ops, False)
    original = np.concatenate([array.ravel() for array in (*inputs.values(), *weights.values())]).astype(float)
    ordinary = original[np.isfinite(original) & (abs(original) > 1) & (original != -(2**31))]
    assert not any(np.isin(array, ordinary).any() for array in shipped_arrays(tmp_path) if array.dtype.kind == "f")
    assert biopsy_json("compare", *case, "--locate", status=1)["first"]["op"] == ops[0]


def test_integers_that_one_processor_clips_wrongly_are_found_where_it_does(tmp_path):
    inputs = {"x": np.arange(32) * 134_217_689}
    text = "g (int64[32] x) => (int64[32] y) { y = Clip(x, low, high) }"
    case = build(tmp_path, text, inputs, low=np.int64(0), high=np.int64(1000))
    biopsy("run", *case, "-o", tmp_path / "y.npz")
    is_wrong = not np.array_equal(np.load(tmp_path / "y.npz")["y"], inputs["x"].clip(0, 1000))
    assert repro(*case, status=0 if is_wrong else 1)["includes_original_data"] is False


def test_the_report_says_when_a_wrong_node_does_not_reach_the_outputs(tmp_path):
    text = (
        "g (float[2,4] x) => (float[2,1] y) { m = ReduceMax(x, axes)  never = Greater(m, big)  y = Cast<to=1>(never) }"
    )
    report = repro(*build(tmp_path, text, KERNEL_BUGS["nan_position"][1], axes=np.array([1]), big=np.float32(99)))
    assert report["changes_outputs"] is False
    assert "does not change the outputs" in (tmp_path / "out" / "REPORT.md").read_text()


def test_a_deliberate_infinity_is_not_blamed_for_the_nan(tmp_path):
    keep = np.tri(8, k=-1) > 0
    text = "g (float[8,8] x, bool[8,8] m) => (float[8,8] y) { a = Where(m, x, never)  y = Softmax(a) }"
    report = repro(*build(tmp_path, text, SQUARE | {"m": keep}, never=np.float32(-np.inf)))
    assert shipped_ops(tmp_path) == ["Softmax"]
    assert not any(np.isposinf(array).any() for array in shipped_arrays(tmp_path))
    assert any("fault is the model's" in line for line in report["details"])


def test_a_nan_that_a_witness_does_not_give_is_the_runtimes_fault(tmp_path):
    text = "g (float[4] x) => (float[1] y) { y = ReduceLogSumExp(x) }"
    report = repro(*build(tmp_path, text, {"x": np.full(4, -np.inf, np.float32)}))
    assert report["failure"]["kind"] == "mismatch"
    assert [array.item() for array in np.load(tmp_path / "out/expected.npz").values()] == [-np.inf]
    assert not any("fault is the model's" in line for line in report["details"])


SIN_RUNNER = '''
import numpy as np
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

class Sin(OpRun):
    """Wrong at exactly zero, and imprecise for huge numbers as fast kernels are."""
    def _run(self, x):
        turn = np.float32(2 * np.pi)
        return (np.where(x == 0, 1, np.sin(x - turn * np.round(x / turn))).astype(x.dtype),)

def load(path):
    model = ReferenceEvaluator(path, new_ops=[Sin])
    return lambda inputs: dict(zip(model.output_names, model.run(None, inputs)))
'''


def test_no_extreme_is_invented(tmp_path):
    (tmp_path / "runner.py").write_text(SIN_RUNNER)
    case = build(tmp_path, "g (float[8,8] x) => (float[8,8] y) { a = Relu(x) b = Sin(a) y = Abs(b) }", SQUARE)
    repro(*case, "--runner", tmp_path / "runner.py")
    (x,) = shipped_arrays(tmp_path)
    assert (op_types(tmp_path / "out" / "model.onnx"), (x == 0).any(), abs(x).max() < 10) == (["Sin"], True, True)


def test_a_rewrite_that_happens_at_every_level_is_found_inside_a_branch(tmp_path):
    (tmp_path / "runner.py").write_text(f"""
import runpy
faulty = runpy.run_path({str(FAULTY)!r})
def load(path):
    import onnx
    graphs = list(faulty["graphs"](onnx.load(path).graph))
    exposed = any(node.op_type == "Sin" and node.output[0] in [port.name for port in graph.output]
                  for graph in graphs for node in graph.node)
    return faulty["load"](path) if exposed else faulty["load"](path, scale="Exp", after="Sin")
""")
    text = """g (float[8,8] x, bool c) => (float[8,8] y) { y = If(c) <
        then_branch = t () => (float[8,8] d) { a = Sin(x) b = Exp(a) d = Neg(b) },
        else_branch = e () => (float[8,8] f) { f = Abs(x) }> }"""
    case = build(tmp_path, text, SQUARE | {"c": np.array(True)})
    sides = ["--runner", tmp_path / "runner.py", "--reference", tmp_path / "runner.py"]
    biopsy("compare", *case, *sides)
    repro(*case, *sides)
    assert op_types(tmp_path / "out" / "model.onnx") == ["Sin", "Exp"]


def resize_tie(folder):
    text = """g (float[1,1,20,20] x) => (float[1,1,6,6] y) {
        [before] a = Tanh(x)  [shrink] y = Resize<mode="nearest", nearest_mode="round_prefer_ceil">(a, , , size)
    }"""
    return build(folder, text, {"x": normal(1, 1, 20, 20)}, size=np.array([1, 1, 6, 6]))


def evaluated(model):
    return ReferenceEvaluator(str(model)).run(None, dict(np.load(model.with_name("inputs.npz"))))[0]


@pytest.mark.parametrize("form", ["npz", "float64.npy", "folder"])
def test_expected_outputs_choose_the_reference_and_are_not_shipped(tmp_path, form):
    model, *flags = resize_tie(tmp_path)
    right, expected = evaluated(model), tmp_path / f"right.{form}"
    if form == "npz":
        np.savez(expected, y=right)
    elif form == "folder":
        expected.mkdir()
        onnx.save_tensor(onnx.numpy_helper.from_array(right), expected / "output_0.pb")
    else:
        np.save(expected, right.astype(np.float64))
    assert biopsy_json("compare", model, *flags, "--expected", expected, status=1)["reference"] == "onnx-spec"
    repro(model, *flags, "--expected", expected)
    assert shipped_ops(tmp_path) == ["Resize"]
    assert not np.isin(right, *load_values(tmp_path / "out" / "expected.npz").values()).any()
    assert "either side" not in (tmp_path / "out" / "REPORT.md").read_text()


def test_expected_outputs_that_no_reference_gives_are_said_to_be_such(tmp_path):
    model, *flags = resize_tie(tmp_path)
    np.savez(tmp_path / "right.npz", y=evaluated(model) + 1)
    report = repro(model, *flags, "--expected", tmp_path / "right.npz", status=1)
    assert (report["outcome"], report["statement"].startswith("No reference gives")) == ("undecided", True)
    np.savez(tmp_path / "right.npz", z=evaluated(model))
    assert "outputs are y" in biopsy("compare", model, "--expected", tmp_path / "right.npz", status=2).stderr


CHECK_WITH_OWN_DATA = """
import sys, numpy as np, onnxruntime as ort
def run(level):
    options = ort.SessionOptions()
    options.graph_optimization_level = level
    session = ort.InferenceSession(sys.argv[1], options)
    return session.run(None, {NAME: np.load(sys.argv[2])["first"]})
levels = ort.GraphOptimizationLevel
np.testing.assert_allclose(run(levels.ORT_ENABLE_ALL), run(levels.ORT_DISABLE_ALL), atol=1e-3)
"""


@pytest.mark.parametrize(
    ("name", "complaint"), [("'first'", "other names"), ("session.get_inputs()[0].name", "no nodes")]
)
def test_a_check_that_breaks_on_cuts_is_refused_with_the_reason(tmp_path, name, complaint):
    head = "f = Reshape(first, flat) a = Sin(f) b = Cos(a) c = Abs(b) x = Reshape(c, square)"
    text = f"g (float[8,8] first) => (float[8,8] g) {{ {head} {GEMM_BUG} }}"
    model, *flags = build(tmp_path, text, {"first": normal(8, 8)}, w=W, flat=np.array([64]), square=np.array([8, 8]))
    (tmp_path / "check.py").write_text(CHECK_WITH_OWN_DATA.replace("NAME", name))
    check = f"{sys.executable} {tmp_path}/check.py {{model}} {tmp_path}/inputs.npz"
    assert complaint in biopsy("repro", model, *flags, "-o", tmp_path / "out", "--check", check, status=2).stderr


@pytest.mark.parametrize("strays", ["4", "5", "6 7", "8", "5 11 12"])
def test_stray_failures_of_a_noisy_check_ship_no_innocent_node(tmp_path, strays):
    body = " ".join(f"v{i + 1} = {'LeakyRelu' if i == 30 else 'Tanh'}(v{i})" for i in range(32))
    model, calls = save(parse(f"g (float[4] v0) => (float[4] v32) {{ {body} }}"), tmp_path / "m.onnx"), tmp_path / "n"
    noise = f"printf . >> {calls}; for n in {strays}; do [ $(wc -c < {calls}) = $n ] && exit 1; done"
    report = repro(model, "--check", f"{noise}; ! grep -q LeakyRelu {{model}}")
    assert (op_types(tmp_path / "out" / "model.onnx"), report["failure_rate"]) == (["LeakyRelu"], 1)


def test_a_failure_that_shows_only_once_is_not_denied(tmp_path):
    case = build(tmp_path, "g (float[8,8] x) => (float[8,8] y) { y = Elu(x) }", SQUARE)
    report = repro(*case, "--check", f"! mkdir {tmp_path / 'failed'} 2> /dev/null && test -e {{model}}", status=1)
    assert (report["outcome"], "failed once" in report["statement"]) == ("undecided", True)


def test_a_limit_of_our_driver_is_not_the_runtimes_failure(tmp_path):
    text = "g (bfloat16[2] x) => (seq(float[]) y) { t = Cast<to=1>(x)  y = SplitToSequence(t) }"
    assert repro(save(parse(text), tmp_path / "runs.onnx"), status=1)["outcome"] == "does_not_fail"
    text = "g (float[2] x) => (bfloat16[2] h, seq(float[]) y) { h = Cast<to=16>(x)  y = SplitToSequence(x) }"
    refusal = biopsy("repro", save(parse(text), tmp_path / "cannot.onnx"), "-o", tmp_path / "out", status=2)
    assert "limit of biopsy" in refusal.stderr


def test_generated_inputs_that_the_model_rejects_are_no_bug(tmp_path):
    text = "g (float[N] x) => (float[?,512] y) { a = Relu(x)  y = Reshape(a, frames) }"
    report = repro(save(parse(text, frames=np.array([-1, 512])), tmp_path / "model.onnx"), status=1)
    assert (report["outcome"], "--inputs" in report["statement"]) == ("undecided", True)


def test_a_culprit_in_nested_branches_is_left_alone(tmp_path):
    text = """g (float[4] x, bool c) => (float[4] y) { y = If(c) <
        then_branch = t () => (float[4] a) { s = Sin(x)  a = If(c) <
            then_branch = u () => (float[4] b) { p = Cos(s) q = Elu(p) b = Abs(q) },
            else_branch = v () => (float[4] d) { d = Neg(s) }> },
        else_branch = e () => (float[4] f) { f = Tanh(x) }> }"""
    repro(save(parse(text), tmp_path / "model.onnx"), "--check", "! grep -q Elu {model}")
    assert op_types(tmp_path / "out" / "model.onnx") == ["Elu"]


def test_a_node_is_named_when_both_sides_fail(tmp_path):
    text = "g (float[4] x, int64[1] i) => (float[1] y) { a = Sin(x)  [pick] b = Gather(a, i)  y = Cos(b) }"
    report = biopsy_json("compare", *build(tmp_path, text, {"x": normal(4), "i": [9]}), "--locate", status=1)
    assert (report["verdict"], report["first"]["node"]) == ("both_fail", "pick")


def test_the_report_convinces_without_running_anything(tmp_path):
    text, inputs, weights, _ = KERNEL_BUGS["nan_position"]
    repro(*build(tmp_path, text, inputs, **weights))
    report = (tmp_path / "out" / "REPORT.md").read_text()
    (name,) = load_values(tmp_path / "out" / "inputs.npz")
    versions = json.loads((tmp_path / "out" / "report.json").read_text())["versions"]
    pins = f"pip install numpy=={np.__version__} {versions['runtime'].replace(' ', '==')}"
    for part in (f"{name}: float32[1,2] = [", "At [0,0]: expected nan, got ", "float32[1,1] on both sides", pins):
        assert part in report


def test_a_scale_that_a_bug_needs_is_rounded_and_listed(tmp_path):
    b = tflite_models.Builder()
    operands = [b.input(name, [4], "int8", 0.0417) for name in ("left", "right")]
    b.graph.outputs = [b.op("ADD", operands, [b.tensor("sum", [4], "int8", 8.3171e-9)], schema.AddOptionsT())]
    report = repro(b.save(tmp_path / "model.tflite"))
    assert (report["failure"]["kind"], report["includes_original_data"]) == ("crash", False)
    assert any("the scale 8e-09" in line for line in report["disclosure"]["visible"])
    assert np.float32(8.3171e-9).tobytes() not in (tmp_path / "out" / "model.tflite").read_bytes()


def test_a_failure_that_needs_two_entry_points_is_reduced_in_both(tmp_path):
    b = tflite_models.Builder()
    for number, culprit in enumerate(["ELU", "COS", "ABS"]):
        if number > 0:
            b.subgraph(f"entry_{number}")
        x = b.input(f"x_{number}", [4])
        for i, op in enumerate(["TANH", "SIN", culprit, "SIN", "TANH"]):
            x = b.op(op, [x], [b.tensor(f"v_{number}_{i}", [4])])
        b.graph.outputs = [x]
    has = [f"{EXECUTABLE} inspect {{model}} | grep -qw {op}" for op in ("ELU", "COS")]
    repro(b.save(tmp_path / "model.tflite"), "--check", f"! ( {has[0]} && {has[1]} )")
    assert tflite_models.op_types(tmp_path / "out" / "model.tflite") == ["ELU", "COS"]
