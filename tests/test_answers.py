"""A pass was checked, and a folder holds the failure of the model and not of the machine."""

import json
import sys

import numpy as np
import onnx
import pytest

from support.cli import biopsy, biopsy_json, run_script
from support.onnx_models import normal, op_types, parse, save

# onnxruntime 1.26.0 takes any Transpose before a Gemm for one that swaps the axes.
WRONG_PRODUCT = "kept = Transpose<perm = [0, 1]>(h)  p = Gemm(kept, w)"
CULPRITS = ["Transpose", "Gemm"]
HEALTHY = "g (float[4,64] x) => (float[4,64] y) { m = MatMul(x, w)  e = Elu(m)  c = Cos(e)  y = Neg(c) }"
RUNNER = """
import os, signal, sys, time
import onnxruntime
{start}

def load(path):
    content = open(path, "rb").read()
    {before}
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: {result}
"""
RESULT = "dict(zip(names, session.run(None, inputs)))"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(text, inputs, **weights):
    save(parse(text, opset=18, ir=9, **weights), "model.onnx")
    np.savez("inputs.npz", **inputs)


def write_product(ending="y = Sin(p)", output="float[8,8] y", **weights):
    text = f"g (float[8,8] x) => ({output}) {{ h = Sin(x)  {WRONG_PRODUCT}  {ending} }}"
    write(text, {"x": normal(8, 8)}, w=normal(8, 8, seed=1), **weights)


def write_healthy():
    write(HEALTHY, {"x": normal(4, 64)}, w=normal(64, 64))


def runner(before="", start="FORK_SAFE = True", result=RESULT):
    with open("runner.py", "w") as file:
        file.write(RUNNER.format(start=start, before=before, result=result))
    return "runner.py"


def repro(*flags, inputs="inputs.npz", **options):
    return biopsy_json("repro", "model.onnx", "-o", "out", "--inputs", inputs, *flags, **options)


def refusal(tmp_path, *flags, command="repro", **options):
    output = ["-o", "out"] if command == "repro" else []
    result = biopsy(command, "model.onnx", *output, "--inputs", "inputs.npz", *flags, status=2, **options)
    assert not (tmp_path / "out").exists()
    return result.stderr


# A shortcut never clears a model


@pytest.mark.parametrize("ending", ["y = Where(last, fill, p)", "y = Mul(p, faint)"])
def test_a_large_model_hides_no_bug_behind_a_mask_or_a_small_scale(ending):
    text = f"g (int64[8] ids) => (float[8,8] y) {{ h = Gather(table, ids)  {WRONG_PRODUCT}  {ending} }}"
    table = np.resize(normal(64, 8), (8_500_000, 8))
    extras = {"last": np.arange(8) == 7, "fill": np.float32(-1e9), "faint": np.float32(1e-6)}
    write(text, {"ids": np.arange(8)}, table=table, w=normal(8, 8), **extras)
    repro()
    assert op_types("out/model.onnx") == CULPRITS


def test_a_quantised_node_elsewhere_hides_no_bug():
    rounding = "q = QuantizeLinear(x, step)  h = DequantizeLinear(q, step)"
    text = f"g (float[8,8] x) => (float[8,8] y) {{ {rounding}  {WRONG_PRODUCT}  y = Where(last, fill, p) }}"
    extras = {"last": np.arange(8) == 7, "fill": np.float32(-1e9), "step": np.float32(0.02)}
    write(text, {"x": np.abs(normal(8, 8))}, w=normal(8, 8), **extras)
    repro()
    assert op_types("out/model.onnx") == CULPRITS


def write_clip(before="a = Identity(x)", ports="", **inputs):
    """onnxruntime's Clip is wrong for 64-bit integers above 2^31, at every level."""
    text = f"g (int64[32] x{ports}) => (int64[32] y) {{ {before}  y = Clip(a, low, high) }}"
    write(text, {"x": np.arange(32) + 3_000_000_000} | inputs, low=np.int64(0), high=np.int64(1 << 40))


def test_any_sample_may_show_it(tmp_path):
    write_clip()
    (tmp_path / "samples").mkdir()
    for number in range(11):
        np.savez(f"samples/{number}.npz", x=np.arange(32) + (3_000_000_000 if number == 9 else number))
    repro(inputs="samples")
    assert op_types("out/model.onnx") == ["Clip"]
    located = biopsy_json("compare", "model.onnx", "--inputs", "samples", "--locate", status=1)
    assert (located["first"]["op"], located["located_sample"]) == ("Clip", 9)


def test_the_second_of_two_like_nodes_is_asked_about_too():
    body = "a = LayerNormalization(x, gain)  b = Add(a, far)  y = LayerNormalization(b, other)"
    gains = {"gain": 1 + normal(65536) / 10, "other": 1 + normal(65536, seed=1) / 10}
    text = f"g (float[1,65536] x) => (float[1,65536] y) {{ {body} }}"
    write(text, {"x": normal(1, 65536)}, far=np.float32(3000), **gains)
    repro()
    assert op_types("out/model.onnx") == ["LayerNormalization"]


# Outputs that cannot be compared as they are

NOISE = "s = Cos(p)  r = RandomNormalLike<scale = 0.01>(s)  y = Add(s, r)"


def on_the_threshold():
    """A limit that one of the right products meets, so that rounding changes how many lie above it."""
    return np.float32((np.sin(normal(8, 8)) @ normal(8, 8, seed=1))[3, 4])


UNSTEADY = {
    "random": (NOISE, "float[8,8] y"),
    "nonzero": ("above = Greater(p, limit)  y = NonZero(above)", "int64[2,n] y"),
    "suppression": (
        "d = Sub(p, limit)  s = Reshape(d, row)  y = NonMaxSuppression(boxes, s, most, overlap, least)",
        "int64[n,3] y",
    ),
}


@pytest.mark.parametrize("kind", UNSTEADY)
def test_a_bug_before_an_unsteady_node_is_found(kind):
    boxes = (3 * np.arange(64).reshape(1, 64, 1) + [0, 0, 1, 1]).astype(np.float32)
    settings = {"row": np.array([1, 1, 64]), "most": np.array([64]), "overlap": np.float32([0.5])}
    write_product(*UNSTEADY[kind], limit=on_the_threshold(), boxes=boxes, least=np.float32([0]), **settings)
    repro()
    assert op_types("out/model.onnx") == CULPRITS


def test_a_random_model_is_judged_by_its_parts_or_not_at_all():
    write(f"g (float[8] x) => (float[8] y) {{ p = Sin(x)  {NOISE} }}", {"x": normal(8)})
    # Another seed, as on another device.
    flags = ["--runner", runner(before="onnxruntime.set_seed(5)")]
    report = repro(*flags, status=1)
    coverage = report["coverage"]
    assert (report["outcome"], coverage["nodes"], coverage["nodes_judged"]) == ("does_not_fail", 4, 3)
    assert [gap["count"] for gap in coverage["unjudged"]] == [1]

    compared = biopsy_json("compare", "model.onnx", *flags, status=1)
    assert (compared["verdict"], compared["coverage"]["outputs_judged"]) == ("undecided", 0)
    assert biopsy_json("compare", "model.onnx", *flags, "--locate")["verdict"] == "agree"


def test_coverage_is_told_in_one_line_and_stays_out_of_the_folder(tmp_path):
    write_healthy()
    assert "Judged 4 of 4 nodes" in biopsy("repro", "model.onnx", "-o", "out", status=1).stdout
    write_product()
    assert repro()["coverage"]["nodes"] == 4
    assert "coverage" not in json.loads((tmp_path / "out" / "report.json").read_text())


def test_a_reference_that_fails_clears_nothing():
    write_healthy()
    assert repro("--reference", runner(before="raise ValueError"), status=1)["outcome"] == "undecided"


# The model's own doing


@pytest.mark.parametrize(
    ("body", "x"),
    [
        ("a = Neg(x)  y = Softmax(a)", [1, np.nan, 2, 3]),
        ("a = Neg(x)  y = Abs(a)", [1, np.inf, 2, 3]),
        ("a = Sin(x)  y = Where(last, fill, a)", [0, 1, 2, 3]),
        ("s = Shape(x)  m = ConstantOfShape<value = float[1] {-inf}>(s)  y = Where(last, m, x)", [0, 1, 2, 3]),
    ],
)
def test_what_was_fed_or_is_a_mask_gets_no_folder(body, x):
    mask = {"last": np.arange(4) == 3, "fill": np.float32(-np.inf)}
    write(f"g (float[4] x) => (float[4] y) {{ {body} }}", {"x": np.float32(x)}, **mask)
    assert repro(status=1)["outcome"] == "does_not_fail"


def test_a_new_nan_beside_a_missing_value_does():
    write("g (float[4] x) => (float[4] y) { a = Neg(x)  y = Sqrt(a) }", {"x": np.float32([-1, np.nan, 2, -3])})
    assert repro()["failure"]["kind"] == "nonfinite"
    assert op_types("out/model.onnx") == ["Sqrt"]


@pytest.mark.parametrize(("declared", "outcome"), [("a,b", "does_not_fail"), ("2,3", "written")])
def test_a_shape_that_is_fed_is_no_failure_by_itself(declared, outcome):
    """Where the result's shape is declared, onnxruntime 1.26.0 really fuses the two, and then cannot load them."""
    body = "s = Reshape(sizes, flat)  y = Reshape(x, s)"
    inputs = {"x": normal(6), "sizes": np.array([[2, 3]])}
    write(f"g (float[6] x, int64[1,2] sizes) => (float[{declared}] y) {{ {body} }}", inputs, flat=np.array([2]))
    assert repro(status=None)["outcome"] == outcome


@pytest.mark.parametrize("says", ["echo no $mode;", ""])
def test_all_keeps_apart_what_differs_in_an_attribute(tmp_path, says):
    body = 'a = Pad<mode = "edge">(x, pads)  b = Cos(a)  c = Pad<mode = "reflect">(b, pads)  y = Cos(c)'
    write(f"g (float[4] x) => (float[8] y) {{ {body} }}", {"x": normal(4)}, pads=np.array([1, 1]))
    repro("--all", "--check", f"mode=$(grep -aoE -m1 'edge|reflect' {{model}}) || exit 0; {says} exit 1")
    modes = {onnx.load(model).graph.node[0].attribute[0].s for model in tmp_path.glob("out/*/model.onnx")}
    assert modes == {b"edge", b"reflect"}


# Faults of the machine, and of the user's runner

FAULTS = {
    "device": ({"before": 'if b"MatMul" in content or b"Conv" in content: raise OSError("no GPU")'}, "no GPU"),
    "disk": ({"before": "raise OSError(28, os.strerror(28))"}, "No space left"),
    "memory": ({"before": "if len(content) > 9000: os.kill(os.getpid(), signal.SIGKILL)"}, "memory"),
    "typo": ({"result": RESULT.replace("inputs", "feeds")}, "feeds"),
    "installation": ({"before": "onnxruntime.renamed_long_ago"}, "renamed_long_ago"),
    "import": ({"start": "os.abort()"}, "before it has seen the model"),
}


@pytest.mark.parametrize("command", ["repro", "blame", "compare"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_that_is_not_the_models_is_named(tmp_path, fault, command):
    write_healthy()
    parts, cause = FAULTS[fault]
    assert cause in refusal(tmp_path, "--runner", runner(**parts), command=command)


def test_a_missing_device_is_told_also_where_the_model_has_both_common_operators(tmp_path):
    text = "g (float[1,1,4,4] x) => (float[1,1,4,4] y) { c = Conv(x, k)  e = Elu(c)  y = MatMul(e, w) }"
    write(text, {"x": normal(1, 1, 4, 4)}, k=normal(1, 1, 1, 1), w=normal(4, 4))
    assert "no GPU" in refusal(tmp_path, "--runner", runner(**FAULTS["device"][0]))


def test_a_runtime_that_lacks_the_common_operators_too_still_gets_its_folder():
    write("g (float[4] x) => (float[4] y) { a = Sin(x)  b = Elu(a)  y = Neg(b) }", {"x": normal(4)})
    lacks = 'for op in "Elu", "Conv", "MatMul":\n        if op.encode() in content: raise ValueError("no " + op)'
    repro("--runner", runner(before=lacks))
    assert op_types("out/model.onnx") == ["Elu"]


def test_a_runtime_that_exits_on_an_operator_gets_its_folder(tmp_path):
    write_healthy()
    repro("--runner", runner(before='if b"Elu" in content: sys.exit("cannot do Elu")'))
    assert op_types("out/model.onnx") == ["Elu"]
    assert run_script(tmp_path / "out", tmp_path / "runner.py").returncode == 1


def test_a_reference_that_is_killed_is_no_pass(tmp_path):
    write_product()
    assert "SIGKILL" in refusal(tmp_path, "--reference", runner(before="os.kill(os.getpid(), signal.SIGKILL)"))


def test_a_recording_that_is_killed_is_no_pass(tmp_path, monkeypatch):
    chain = " ".join(f"n{i + 1} = Neg(n{i})" for i in range(30))
    ending = "top = ReduceMax<keepdims = 0>(n30)  whole = Cast<to = 7>(top)  a = Add(x, whole)"
    write_clip(f"{chain}  {ending}", ", float[100000] n0", n0=normal(100_000))
    limit = "r.setrlimit(r.RLIMIT_FSIZE, (4 << 20, 4 << 20)); s.signal(s.SIGXFSZ, s.SIG_DFL)"
    (tmp_path / "sitecustomize.py").write_text(f"import resource as r, signal as s; {limit}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "ulimit -f" in refusal(tmp_path)


@pytest.mark.parametrize("whom", ["os.getpid()", "os.getppid()"], ids=["job", "worker"])
def test_one_kill_hides_no_bug(whom):
    write_product()
    once = f'if not os.path.exists("killed"): open("killed", "w"); os.kill({whom}, signal.SIGKILL)'
    assert repro("--runner", runner(before=once))["failure"]["kind"] == "mismatch"
    assert op_types("out/model.onnx") == CULPRITS


def test_a_slow_import_is_no_hang():
    write_healthy()
    biopsy("compare", "model.onnx", "--runner", runner(start="time.sleep(3)"), "--timeout", 2)


@pytest.mark.parametrize("status", [3, 0, 1], ids=["another_status", "passes_all", "fails_all"])
def test_an_outage_does_not_poison_the_journal(tmp_path, status):
    chain = " ".join(f"x{i + 1} = {'Elu' if i == 19 else 'Cos'}(x{i})" for i in range(32))
    write(f"g (float[4] x0) => (float[4] x32) {{ {chain} }}", {"x0": normal(4)})
    calls = tmp_path / "calls"
    down = f"echo >> {calls}; [ -e {tmp_path}/down ] && [ $(wc -l < {calls}) -gt 6 ] && exit {status}"
    check = ["--check", f"{down}; ! grep -q Elu {{model}}"]
    (tmp_path / "down").touch()
    assert "--resume" in refusal(tmp_path, *check)
    (tmp_path / "down").unlink()
    repro(*check, "--resume")
    assert op_types("out/model.onnx") == ["Elu"]


def test_a_check_that_is_killed_is_the_failure_only_if_the_user_says_so(tmp_path):
    write_healthy()
    check = ["--check", "! grep -q Elu {model} || kill -9 $$"]
    assert "--fail-code" in refusal(tmp_path, *check)
    repro(*check, "--fail-code", 137)
    assert op_types("out/model.onnx") == ["Elu"]


# One answer


def test_figures_are_against_the_expected_outputs():
    write_product()
    biopsy("run", "model.onnx", "--inputs", "inputs.npz", "-o", "own.npz")
    compare = ["compare", "model.onnx", "--inputs", "inputs.npz", "--expected"]
    same = biopsy_json(*compare, "own.npz")
    assert (same["verdict"], same["outputs"][0]["max_absolute"]) == ("agree", 0)

    np.savez("moved.npz", y=np.load("own.npz")["y"] + 0.25)
    moved = biopsy_json(*compare, "moved.npz", status=1)
    assert (moved["verdict"], moved["outputs"][0]["max_absolute"]) == ("undecided", pytest.approx(0.25))


def test_a_load_error_is_shown_beside_expected_outputs():
    write("g (float[4] x) => (float[4] y) { y = vendor.Missing(x) }", {"x": normal(4)})
    np.savez("expected.npz", y=normal(4))
    result = biopsy("compare", "model.onnx", "--inputs", "inputs.npz", "--expected", "expected.npz", status=1)
    assert result.stdout.count("is not a registered") == 1


def test_a_reference_that_ignores_the_model_has_a_stand_in_or_leaves_it_undecided(tmp_path):
    write_product()
    source = "import numpy as np\nload = lambda path: lambda x: {{'y': {} * np.sin(np.sin(x['x']) @ np.load('w.npy'))}}"
    np.save("w.npy", normal(8, 8, seed=1))
    (tmp_path / "other.py").write_text(source.format(2))
    assert repro("--reference", "other.py", status=1)["outcome"] == "undecided"
    (tmp_path / "right.py").write_text(source.format(1))
    repro("--reference", "right.py")
    assert op_types("out/model.onnx") == CULPRITS


def test_two_releases_get_one_answer_and_labels_that_differ():
    write_healthy()
    older = f"onnxruntime:python={sys.prefix}/onnxruntime-1.24.2/bin/python"
    for command in ["repro", "model.onnx", "-o", "out"], ["blame", "model.onnx"]:
        statement = biopsy_json(*command, "--reference", older, status=1)["statement"]
        assert "(onnxruntime 1.26.0) gives outputs that agree with onnxruntime (onnxruntime 1.24.2)" in statement


def test_blame_and_mend_keep_to_their_time(tmp_path):
    write_product()
    slow = ["--runner", runner(before="time.sleep(30)"), "--max-time", 2]
    assert biopsy_json("blame", "model.onnx", *slow, status=1, timeout=20)["outcome"] == "out_of_budget"
    mend = ["mend", "model.onnx", "model.onnx", "-o", "mended.onnx", "--sqnr", 30]
    assert biopsy_json(*mend, *slow, status=1, timeout=20)["out_of_budget"]
    assert not (tmp_path / "mended.onnx").exists()
