"""`compare CONVERTED ORIGINAL` with its figures and `--locate`, the float16 mark, and `mend`."""

import ast

import biopsy as package
import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from support import runtimes, tflite_models
from support.cli import ROOT, biopsy, biopsy_json
from support.converted import (
    WIDTH,
    block_text,
    block_weights,
    calibrated,
    dynamic,
    half,
    lite_mlp,
    mlp,
    qdq,
    real_sqnr_db,
    sample,
    shuffled_names,
    sqnr_db,
    write_pair,
    write_samples,
)
from support.onnx_models import normal, op_types, parse, save

PORTS = f"g (float[n,t,{WIDTH}] x) => (float[n,t,{WIDTH}] y)"
NORM = """[square] p = Pow(x, two)  [mean] m = ReduceMean(p, last)  [root] r = Sqrt(m)  [divide] OUT = Div(x, r)"""
NORM_WEIGHTS = {"two": np.array(2, np.float32), "last": np.array([-1])}


def nodes_of(segments):
    return {node for segment in segments for node in segment["nodes"]}


def locate(*arguments):
    return biopsy_json("compare", *arguments, "--locate", status=None)


def mend(pair, target, *flags, status=0):
    path = pair[0].with_stem("mended")
    report = biopsy_json("mend", *pair, "-o", path, "--sqnr", target, *flags, status=status)
    assert path.exists() == (status == 0)
    if path.exists() and path.suffix == ".onnx":
        onnx.checker.check_model(path, full_check=True)
    return report, path


def loud(seed=0):
    """One number's square is past float16's range, and no mean of squares is."""
    inputs = sample(seed)
    inputs["x"][:, :, 3] = 400
    return inputs


@pytest.fixture
def pair(tmp_path):
    return write_pair(tmp_path, dynamic(mlp()), mlp(), sample())


# Figures


def test_the_figures_cover_all_samples_and_only_the_chosen_positions(tmp_path):
    text = "g (float[n,t,8] x, int64[n,t] mask) => (float[n,t,8] y, float[n,t,8] z) { y = Add(x, shift) z = Neg(x) }"
    shift = normal(8) / 2
    samples = [{"x": normal(3, 6, 8, seed=i), "mask": np.tril(np.ones((3, 6), np.int64), i + 1)} for i in range(2)]
    pair = write_pair(tmp_path, parse(text, shift=shift), parse(text, shift=shift * 0), *samples)
    x, mask = (np.concatenate([inputs[name] for inputs in samples]).astype(np.float64) for name in ("x", "mask"))

    def expected(wanted):
        got = wanted + shift
        cosines = (got * wanted).sum(-1) / np.linalg.norm(got, axis=-1) / np.linalg.norm(wanted, axis=-1)
        p, q = (np.exp(logits) / np.exp(logits).sum(-1, keepdims=True) for logits in (wanted, got))
        return {
            "name": "y",
            "rows": len(wanted),
            "sqnr_db": sqnr_db(got, wanted),
            "cosine": cosines.mean(),
            "least_cosine": cosines.min(),
            "top1_agreement": (got.argmax(-1) == wanted.argmax(-1)).mean(),
            "top5_agreement": (np.argsort(-got)[:, :5] == wanted.argmax(-1)[:, None]).any(-1).mean(),
            "kl_divergence": (p * np.log(p / q)).sum(-1).mean(),
        }

    choices = {
        (): x.reshape(-1, 8),
        ("--mask", "mask"): x[mask != 0],
        ("--positions", "1:-1"): x[:, 1:-1].reshape(-1, 8),
        ("--mask", "mask", "--positions", "-1"): x[np.arange(6), mask.sum(-1).astype(int) - 1],
    }
    for flags, rows in choices.items():
        (figures,) = biopsy_json("compare", *pair, "--outputs", "y", *flags, status=1)["figures"]
        assert figures == pytest.approx(expected(rows), rel=1e-4)
    assert [figures["name"] for figures in biopsy_json("compare", *pair, status=1)["figures"]] == ["y", "z"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--outputs", "z"], "--outputs 'z' is not an output. There are y."),
        (["--mask", "y"], "--mask 'y' is not an input. There are x."),
        (["--positions", "last"], "neither a number nor a slice"),
        (["--positions", "99", "--locate"], "no number of the first sample's outputs counts"),
    ],
)
def test_a_wrong_choice_is_explained(pair, flags, message):
    assert message in biopsy("compare", *pair, *flags, status=2).stderr


# Locating


def test_the_harm_of_a_segment_is_that_of_a_model_in_which_it_alone_is_converted(tmp_path):
    alone = mlp()
    kept = [tensor for tensor in alone.graph.initializer if tensor.name != "v2"]
    for tensor in kept:
        alone.graph.initializer.remove(tensor)
    alone = dynamic(alone)
    alone.graph.initializer.extend(kept)
    samples = [sample(0), sample(1, length=7)]
    pair = write_pair(tmp_path, dynamic(mlp()), mlp(), *samples)

    report = locate(*pair)
    worst = report["worst"][0]
    assert (worst["nodes"], worst["cause"]) == (["down2"], "outlier_channel")
    assert "channel 5 on axis 2 of 'h2'" in worst["note"]
    assert "down2_quant" in worst["converted_nodes"]
    measured = real_sqnr_db(save(alone, tmp_path / "alone.onnx"), pair[1], *samples)
    assert worst["output_sqnr_db"] == pytest.approx(measured, abs=0.01)
    assert [segment["nodes"] for segment in report["segments"]] == [
        [f"{layer}{block}"] for block in range(4) for layer in ("up", "down")
    ]
    assert report["worst"] == sorted(report["segments"], key=lambda segment: segment["output_sqnr_db"])
    assert (report["matching"]["by_name"], report["matching"]["unmatched"]) == (20, 0)


def test_names_that_mislead_give_way_to_the_data(tmp_path, pair):
    named = locate(*pair)
    save(shuffled_names(dynamic(mlp())), pair[0])
    shuffled = locate(*pair)
    assert [segment["nodes"] for segment in shuffled["worst"]] == [segment["nodes"] for segment in named["worst"]]
    assert (shuffled["matching"]["by_data"], shuffled["matching"]["unmatched"]) == (19, 0)


def test_a_clipped_range_is_named_and_dropped_relus_are_counted(tmp_path):
    original = mlp(fragile=None)
    ranges = calibrated(original, tmp_path, sample())
    ranges["d1"] = ranges["d1"] / 8
    report = locate(*write_pair(tmp_path, qdq(original, ranges), original, sample()))
    assert nodes_of(report["worst"][:2]) == {"down1", "skip1"}
    assert report["worst"][0]["cause"] == "clipped_range"
    assert report["matching"]["unmatched"] == 4
    assert "The other 4 could not be matched" in " ".join(report["findings"])


def test_a_spent_budget_is_a_result(pair):
    report = locate(*pair, "--max-time", "0")
    assert (report["verdict"], report["out_of_budget"]) == ("out_of_budget", True)


# float16


@pytest.mark.parametrize("convert", [lambda model: model, half], ids=["float32", "float16"])
def test_one_model_shows_where_float16_overflows_and_keeps_its_verdict(tmp_path, convert):
    model = save(convert(parse(f"{PORTS} {{ {NORM.replace('OUT', 'y')} }}", **NORM_WEIGHTS)), tmp_path / "model.onnx")
    quiet = biopsy_json("compare", model, "--locate", "--inputs", write_samples(tmp_path / "quiet", [sample()]))
    assert {node["float16_overflow"] for node in quiet["nodes"]} == {False}
    report = biopsy_json("compare", model, "--locate", "--inputs", write_samples(tmp_path / "loud", [sample(), loud()]))
    assert [node["node"] for node in report["nodes"] if node["float16_overflow"]] == ["square"]
    assert report["verdict"] == "agree"


def test_a_mask_of_infinities_is_no_overflow(tmp_path):
    text = "g (float16[2] x) => (float16[2] y) { masked = Add(x, mask) y = Softmax(masked) }"
    model = save(parse(text, mask=np.array([0, -np.inf], np.float16)), tmp_path / "model.onnx")
    assert [node["float16_overflow"] for node in biopsy_json("compare", model, "--locate")["nodes"]] == [False, False]


@pytest.mark.parametrize("samples", [[loud()], [sample(), loud()]], ids=["searched", "held_out"])
def test_an_overflow_that_the_cpu_hides_is_mended_all_the_same(tmp_path, samples):
    original = parse(f"{PORTS} {{ {NORM.replace('OUT', 'n')}  y = Tanh(n) }}", **NORM_WEIGHTS)
    pair = write_pair(tmp_path, half(original), original, *samples)
    assert real_sqnr_db(*pair[:2], loud()) > 50
    report, mended = mend(pair, 50)
    assert nodes_of(report["restored"]) == {"square", "mean"}
    assert report["exclude_option"] == "node_block_list"
    # ONNX's evaluator rounds each value to float16.
    (got,) = ReferenceEvaluator(str(mended)).run(None, loud())
    assert sqnr_db(got, runtimes.run(pair[1], loud())["y"]) > 50


def test_an_overflow_inside_a_branch_is_mended_too(tmp_path):
    body = f"""[branch] n = If(yes) <
        then_branch = t () => (float[n,t,{WIDTH}] normed) {{ {NORM.replace("OUT", "normed")} }},
        else_branch = e () => (float[n,t,{WIDTH}] negated) {{ [negate] negated = Neg(x) }}>  y = Tanh(n)"""
    original = parse(f"{PORTS} {{ {body} }}", yes=np.array(True), **NORM_WEIGHTS)
    report, _ = mend(write_pair(tmp_path, half(original), original, loud()), 50)
    assert [(segment["nodes"], segment["cause"]) for segment in report["restored"]] == [
        (["branch"], "float16_overflow")
    ]


# Mending


@pytest.mark.parametrize("fragile", [0, 3])
@pytest.mark.parametrize("form", ["dynamic", "qdq", "shuffled_qdq"])
def test_only_the_fragile_layers_are_restored(tmp_path, form, fragile):
    original = mlp(fragile)
    static = qdq(original, calibrated(original, tmp_path, sample()))
    converted = {"dynamic": dynamic(original), "qdq": static, "shuffled_qdq": shuffled_names(static)}[form]
    pair = write_pair(tmp_path, converted, original, sample())
    report, mended = mend(pair, 26)

    layers = ["down"] if form == "dynamic" else ["bias", "relu", "down"]
    assert report["exclude"] == [f"{layer}{fragile}" for layer in layers]
    before, after = (real_sqnr_db(path, pair[1], sample()) for path in (pair[0], mended))
    assert before < 26 <= after
    assert report["sqnr_db"] == pytest.approx({"before": before, "after": after}, abs=0.01)
    assert report["bytes"] == {"before": pair[0].stat().st_size, "after": mended.stat().st_size}
    assert [point["bytes"] for point in report["curve"] if point["chosen"]] == [report["bytes"]["after"]]
    assert onnx.load(mended).graph.output == converted.graph.output


def test_the_runtime_does_not_quantise_a_restored_layer_again(tmp_path):
    weights = normal(WIDTH, WIDTH) / 6
    weights[0, 0] = 90  # It sets the range, and meets only zeros.
    text = f"g (float[24,{WIDTH}] x) => (float[24,{WIDTH}] y) {{ [layer] a = Gemm(x, w)  y = Tanh(a) }}"
    original = parse(text, w=weights)
    inputs = {"x": normal(24, WIDTH) * (np.arange(WIDTH) > 0)}
    converted = qdq(original, calibrated(original, tmp_path, inputs))
    report, mended = mend(write_pair(tmp_path, converted, original, inputs), 26)
    assert report["exclude"] == ["layer"]
    assert np.allclose(*(runtimes.run(mended, inputs, opt=level)["y"] for level in ("all", "none")), atol=0.02)


def test_an_int8_tflite_model_keeps_its_interface_and_takes_the_inputs_of_the_original(tmp_path):
    inputs = {"x": sample()["x"].reshape(-1, WIDTH)}
    np.savez(tmp_path / "inputs.npz", **inputs)
    original = lite_mlp(tmp_path / "original.tflite")
    ranges = runtimes.all_values(original, inputs) | inputs
    pair = [lite_mlp(tmp_path / "converted.tflite", ranges), original, "--inputs", tmp_path / "inputs.npz"]
    assert nodes_of(locate(*pair)["worst"][:2]) == {"up2", "down2"}

    report, mended = mend(pair, 24)
    assert report["exclude"] == ["up2", "down2"]
    assert tflite_models.op_types(mended)[6:10] == ["DEQUANTIZE", "FULLY_CONNECTED", "FULLY_CONNECTED", "QUANTIZE"]
    step_in, step_out = (np.abs(ranges[name]).max() / 127 for name in ("x", "skip3"))
    got = runtimes.run(mended, {"x": np.rint(inputs["x"] / step_in).astype(np.int8)}, kernels="xnnpack")["skip3"]
    assert sqnr_db(got * step_out, ranges["skip3"]) >= 24

    mended.unlink()
    report, _ = mend(pair, 60, status=1)  # The output is int8.
    assert 24 < report["sqnr_db"]["after"] < 60
    assert (report["reached"], report["output"]) == (False, None)
    assert f"The most is {report['sqnr_db']['after']:.1f} dB" in report["findings"][0]


def test_every_third_sample_is_kept_back(tmp_path):
    samples = [sample(seed, length=4 + seed) for seed in range(6)]
    pair = write_pair(tmp_path, dynamic(mlp()), mlp(), *samples)
    report, mended = mend(pair, 26)
    assert (report["samples"], report["held_out"]["samples"]) == (4, 2)
    assert report["held_out"]["sqnr_db"]["after"] == pytest.approx(real_sqnr_db(mended, pair[1], *samples[2::3]))


def test_more_samples_than_one_load_takes(tmp_path):
    samples = [sample(seed, length=1) for seed in range(51)]
    pair = write_pair(tmp_path, dynamic(mlp()), mlp(), *samples)
    report, mended = mend(pair, 26)
    searched = [inputs for number, inputs in enumerate(samples) if number % 3 != 2]
    assert report["sqnr_db"]["after"] == pytest.approx(real_sqnr_db(mended, pair[1], *searched))


def test_two_cheap_layers_are_preferred_to_a_dear_one_that_does_more_harm(tmp_path):
    text = f"""{PORTS} {{ [dear] a = MatMul(x, wide)  b = Slice(a, start, stop, last)
        [cheap] c = MatMul(x, one)  [cheaper] d = MatMul(x, two)  y = Sum(b, c, d) }}"""
    signs = {name: np.sign(normal(WIDTH, WIDTH, seed=seed)) for seed, name in enumerate(["wide", "one", "two"])}
    weights = {name: array * np.abs(normal(WIDTH, WIDTH, seed=9)) for name, array in signs.items()}
    weights["wide"] = np.tile(weights["wide"], 40) * np.float32(1.2)
    original = parse(text, start=np.array([0]), stop=np.array([WIDTH]), last=np.array([-1]), **weights)
    pair = write_pair(tmp_path, dynamic(original), original, sample())
    assert locate(*pair)["worst"][0]["nodes"] == ["dear"]
    report, _ = mend(pair, real_sqnr_db(*pair[:2], sample()) + 2.2)
    assert nodes_of(report["restored"]) == {"cheap", "cheaper"}


def test_a_model_that_is_good_enough_is_written_as_it_is(pair):
    report, mended = mend(pair, 1)
    assert report["restored"] == []
    assert onnx.load(mended) == onnx.load(pair[0])


@pytest.mark.parametrize("kind", ["branch", "loop"])
def test_a_branch_or_loop_is_restored_whole(tmp_path, kind):
    port = f"float[n,t,{WIDTH}]"
    flows = {
        "branch": f"""If(yes) <then_branch = t () => ({port} out) {{ {block_text(1, "x1", "out")} }},
                               else_branch = e () => ({port} same) {{ [other] same = Identity(x1) }}>""",
        "loop": f"""Loop(trips, yes, x1) <body = b (int64 i, bool go, {port} state) => (bool on, {port} out) {{
                        on = Identity(go) {block_text(1, "state", "out")} }}>""",
    }
    weights = block_weights(0, False) | block_weights(1, True) | block_weights(2, False)
    body = f"{block_text(0, 'x', 'x1')} [flow] x2 = {flows[kind]} {block_text(2, 'x2', 'y')}"
    original = parse(f"{PORTS} {{ {body} }}", yes=np.array(True), trips=np.array(2), **weights)
    pair = write_pair(tmp_path, dynamic(original), original, sample())
    report, mended = mend(pair, 28)
    assert nodes_of(report["restored"]) == {"flow"}
    assert {"flow", "down1"} <= set(report["exclude"])
    assert real_sqnr_db(mended, pair[1], sample()) >= 28


def test_tied_weights_are_stored_once(tmp_path):
    text = """g (int64[n] ids) => (float[n,300] y) {
        [embed] e = Gather(table, ids)  h = Tanh(e)  turned = Transpose(table)  [head] y = MatMul(h, turned) }"""
    original = parse(text, table=normal(300, WIDTH))
    inputs = {"ids": np.arange(0, 300, 7)}
    pair = write_pair(tmp_path, dynamic(original), original, inputs)
    report, mended = mend(pair, 70)
    assert report["exclude"] == ["embed", "head"]
    assert [tensor.name for tensor in onnx.load(mended).graph.initializer] == ["table"]
    assert np.array_equal(runtimes.run(mended, inputs)["y"], runtimes.run(pair[1], inputs)["y"])


def test_differing_opsets_do_not_matter_to_operators_that_mean_the_same(tmp_path):
    pair = write_pair(tmp_path, dynamic(mlp(opset=21)), mlp(opset=11), sample())
    report, mended = mend(pair, 26)
    assert report["exclude"] == ["down2"]
    assert real_sqnr_db(mended, pair[1], sample()) >= 26


def test_an_operator_that_has_changed_between_the_opsets_is_not_restored(tmp_path):
    old = NORM.replace("ReduceMean(p, last)", "ReduceMean<axes = [-1]>(p)")
    original = parse(f"{PORTS} {{ {old.replace('OUT', 'y')} }}", opset=13, two=NORM_WEIGHTS["two"])
    converted = half(parse(f"{PORTS} {{ {NORM.replace('OUT', 'y')} }}", **NORM_WEIGHTS))
    report, _ = mend(write_pair(tmp_path, converted, original, loud()), 50, status=1)
    assert "'ReduceMean' is not the same in opset 13 of the original and opset 21" in report["warnings"][0]
    assert report["sqnr_db"]["after"] < 10
    assert report["sqnr_db"]["before"] is None  # Infinite, since the CPU hides the overflow.
    assert "float16 still overflows" in " ".join(report["findings"])


def test_the_exclusion_list_has_the_name_that_dynamic_quantisation_gives_a_gemm(tmp_path):
    text = f"g (float[8,{WIDTH}] x) => (float[8,{WIDTH}] y) {{{{ {{}} }}}}"
    weight = normal(WIDTH, WIDTH)
    original = parse(text.format("[head] y = Gemm(x, w)"), w=weight)
    converted = dynamic(parse(text.format("[head_MatMul] y = MatMul(x, w)"), w=weight))
    report, _ = mend(write_pair(tmp_path, converted, original, {"x": normal(8, WIDTH)}), 80)
    assert report["exclude"] == ["head_MatMul"]


def test_a_node_without_a_name_is_said_to_need_one(tmp_path):
    original = parse(f"{PORTS} {{ y = MatMul(x, w) }}", w=normal(WIDTH, WIDTH))
    report, _ = mend(write_pair(tmp_path, dynamic(original), original, sample()), 80)
    assert report["exclude"] == ["y"]
    assert "1 node without a name" in " ".join(report["findings"])


def test_the_printed_exclusion_list_is_python_whatever_the_names(tmp_path):
    name = "a\"]); import os  # \\ '\x1b[2J\n"
    original = mlp()
    next(node for node in original.graph.node if node.name == "down2").name = name
    pair = write_pair(tmp_path, dynamic(original), original, sample())
    text = biopsy("mend", *pair, "-o", tmp_path / "mended.onnx", "--sqnr", "26").stdout
    assert "\x1b" not in text
    assert ast.literal_eval(text.split("nodes_to_exclude=")[1].splitlines()[0]) == [name]
    assert "Size against quality" in text


def test_from_python_with_a_runner_of_ones_own(tmp_path, pair):
    runner = f"{ROOT}/tests/support/faulty_onnx.py"
    assert package.compare(*pair[:2], locate=True, inputs=sample(), outputs=["y"]).worst[0]["nodes"] == ["down2"]
    result = package.mend(*pair[:2], tmp_path / "mended.onnx", sqnr=26, inputs=sample(), runner=runner)
    assert (result.reached, result.exclude, result.held_out) == (True, ["down2"], None)
    assert result.sqnr_db.before < 26 <= result.sqnr_db.after
    assert op_types(result.output).count("MatMul") == 1


# Refusals


def retrained():
    model = mlp(fragile=None)
    for seed, tensor in enumerate(model.graph.initializer):
        tensor.raw_data = (normal(*tensor.dims, seed=100 + seed) / 6).tobytes()
    return dynamic(model)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (retrained, "look unrelated: on equal operands"),
        (lambda: parse(f"{PORTS} {{ a = Sin(x) y = Exp(a) }}"), "look unrelated: on equal operands"),
        (lambda: parse(f"g (float[n,t,{WIDTH}] x) => (float y) {{ y = ReduceSum<keepdims = 0>(x) }}"), "output 'y' is"),
        (lambda: parse(f"{PORTS} {{ y = RandomNormalLike(x) }}"), "draws random numbers"),
    ],
    ids=["weights", "graph", "shape", "random"],
)
def test_models_that_cannot_be_compared_are_refused(tmp_path, other, message):
    pair = write_pair(tmp_path, other(), mlp(), sample())
    for command in ["compare", *pair, "--locate"], ["mend", *pair, "-o", tmp_path / "mended.onnx", "--sqnr", "20"]:
        errors = biopsy(*command, status=2).stderr
        assert message in errors
        assert "converted.onnx" in errors
    assert not (tmp_path / "mended.onnx").exists()


def test_two_formats_are_compared_but_not_mended(tmp_path, pair):
    models = [lite_mlp(tmp_path / "converted.tflite"), pair[1]]
    assert locate(*models)["matching"]["by_data"] > 10
    assert "within one format" in biopsy("mend", *models, "-o", tmp_path / "out", "--sqnr", "20", status=2).stderr


def test_no_input_is_overwritten_and_no_output_without_force(tmp_path, pair):
    before = [path.read_bytes() for path in pair[:2]]
    for path in pair[:2]:
        biopsy("mend", *pair, "-o", path, "--sqnr", "26", "--force", status=2)
    assert [path.read_bytes() for path in pair[:2]] == before
    (tmp_path / "taken.onnx").write_text("mine")
    assert "--force" in biopsy("mend", *pair, "-o", tmp_path / "taken.onnx", "--sqnr", "26", status=2).stderr
    assert "decibels" in biopsy("mend", *pair, "-o", tmp_path / "new.onnx", "--sqnr", "nan", status=2).stderr
    assert (tmp_path / "taken.onnx").read_text() == "mine"
