"""Two models with one architecture, and other data, names and inputs, give anonymous results of the same bytes.

The audit looks for what it knows to be secret. This needs no such knowledge: whatever of the original shows in a
result, in whatever form, makes the two differ.
"""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from support import every_operator, forests, mindir_models, pt2_models, twins
from support.cli import EXECUTABLE, biopsy, biopsy_json
from support.onnx_models import parse, save
from support.private_data import PrivateData
from support.runtimes import run

SEEDS = (1, 2, 3)


def each_twin(tmp_path):
    for seed in SEEDS:
        (tmp_path / str(seed)).mkdir()
        yield PrivateData(seed), tmp_path / str(seed)


def scrambled(model, *flags):
    path = model.with_stem("anonymous")
    biopsy("scramble", model, "-o", path, *flags)
    return path


def assert_all_alike(paths):
    """Of files, or of folders."""

    def content(path):
        files = sorted(path.rglob("*.*")) if path.is_dir() else [path]
        return {file.name: file.read_bytes() for file in files}

    first, *others = paths
    for other in others:
        if first.suffix in (".onnx", ".tflite", ".mindir", ".pt2"):
            # This names the node or the constant, which the bytes do not.
            assert (
                biopsy("inspect", other, "--nodes").stdout.splitlines()[1:]
                == (biopsy("inspect", first, "--nodes").stdout.splitlines()[1:])
            )
        assert content(other) == content(first)


def run_on_ones(path):
    ports = biopsy_json("inspect", path)["inputs"]
    types = {port["name"]: port["type"].rstrip("]").split("[") for port in ports}
    inputs = {name: np.ones([int(n) for n in sizes.split(",") if n], dtype) for name, (dtype, sizes) in types.items()}
    return list(run(path, inputs).values())


def rejecting(op):
    return ["--check", f"! {EXECUTABLE} inspect {{model}} | grep -qwF {op}"]


def shipped(model, *flags):
    folder = model.with_name("out")
    biopsy("repro", model, "-o", folder, *flags)
    return folder


def test_every_operator_of_onnx(tmp_path):
    models = [save(every_operator.onnx_model(data), folder / "model.onnx") for data, folder in each_twin(tmp_path)]
    assert len({node.op_type for node in onnx.load(models[0]).graph.node}) > 300
    assert_all_alike([scrambled(model, "--opaque", "drop") for model in models])


def test_every_operator_of_tflite(tmp_path):
    assert len(every_operator.tflite_tables()) > 130
    models = [every_operator.tflite_model(data).save(folder / "model.tflite") for data, folder in each_twin(tmp_path)]
    assert_all_alike([scrambled(model, "--opaque", "drop") for model in models])


def onnx_twin(case, data):
    inputs, body, _ = twins.ONNX[case]
    model = parse(f"{data.name()} ({inputs}) => (y) {{ {body} }}")
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    for name, array in twins.onnx_constants(case, data).items():
        if name in body:
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    for node in model.graph.node:
        node.name = data.name()
    return model


@pytest.mark.parametrize("case", twins.ONNX)
def test_onnx_data_wherever_it_stands(tmp_path, case):
    models = [save(onnx_twin(case, data), folder / "model.onnx") for data, folder in each_twin(tmp_path)]
    results = [scrambled(model) for model in models]
    assert_all_alike(results)
    before, after = run_on_ones(models[0])[0], run_on_ones(results[0])[0]
    assert after.shape == before.shape or case in ("ids that select", "starts of sets", "threshold of a score")
    assert np.isfinite(after).all()


@pytest.mark.parametrize("kind", ["int64s", "strings"])
def test_which_keys_share_a_value(tmp_path, kind):
    models = []
    for data, folder in each_twin(tmp_path):
        labels = data.ids(3).tolist() if kind == "int64s" else [data.name() for _ in range(3)]
        table = {"keys_int64s": data.ids(30).tolist(), f"values_{kind}": data.rng.permutation(labels * 10).tolist()}
        model = parse("g (int64[4] x) => (y) { y = ai.onnx.ml.LabelEncoder(x) }")
        model.opset_import.add(domain="ai.onnx.ml", version=2)
        model.graph.node[0].attribute.extend(onnx.helper.make_attribute(*pair) for pair in table.items())
        models.append(save(model, folder / "model.onnx"))
    results = [scrambled(model) for model in models]
    assert_all_alike(results)
    assert run_on_ones(results[0])[0].shape == (4,)


@pytest.mark.parametrize("form", forests.FORMS)
def test_forests(tmp_path, form):
    models = [save(forests.model_of(forests.FORMS[form](data)), f / "model.onnx") for data, f in each_twin(tmp_path)]
    results = [scrambled(model) for model in models]
    assert_all_alike(results)

    def lengths(path):
        return {attribute.name: len(attribute.ints) for attribute in onnx.load(path).graph.node[0].attribute}

    assert lengths(results[0]).items() <= lengths(models[0]).items()
    (scores,) = run(results[0], {onnx.load(results[0]).graph.input[0].name: PrivateData(0).floats(64, 40)}).values()
    assert len(np.unique(scores, axis=0)) > 32
    assert_all_alike([shipped(model, *rejecting(form)) for model in models])


def test_tflite(tmp_path):
    models = [twins.tflite_model(data).save(folder / "model.tflite") for data, folder in each_twin(tmp_path)]
    results = [scrambled(model) for model in models]
    assert_all_alike(results)
    assert [y.shape for y in run_on_ones(results[0])] == [y.shape for y in run_on_ones(models[0])]
    assert_all_alike([shipped(model, *rejecting("STRIDED_SLICE")) for model in models])


def test_glow(tmp_path):
    models = [twins.glow_model(data, folder / "model.zip") for data, folder in each_twin(tmp_path)]
    assert_all_alike([scrambled(model) for model in models])
    assert_all_alike([shipped(model, *rejecting("Glow_SparseLengthsSum")) for model in models])


def test_pt2(tmp_path):
    models = [folder / "model.pt2" for _, folder in each_twin(tmp_path)]
    for seed, model in zip(SEEDS, models, strict=True):
        pt2_models.ask("export_twin", seed, model.parent)
    results = [scrambled(model) for model in models]
    assert_all_alike(results)
    inputs = dict(np.load(tmp_path / "1" / "inputs.npz"))
    names = [port["name"] for port in biopsy_json("inspect", results[0])["inputs"]]
    outputs = pt2_models.run(results[0], dict(zip(names, inputs.values(), strict=True)))
    assert [y.shape for y in outputs] == [y.shape for y in pt2_models.run(models[0], inputs)]
    flags = rejecting("aten.narrow.default")
    assert_all_alike([shipped(model, *flags, "--inputs", model.with_name("inputs.npz")) for model in models])


def test_mindir(tmp_path):
    models = [folder / "model.mindir" for _, folder in each_twin(tmp_path)]
    for seed, model in zip(SEEDS, models, strict=True):
        mindir_models.ask("export_twin", seed, model.parent)
    results = [scrambled(model) for model in models]
    assert_all_alike(results)
    inputs, expected = (mindir_models.arrays(tmp_path / "1" / f"model.{part}.npz") for part in ("inputs", "outputs"))
    assert [y.shape for y in mindir_models.run(results[0], inputs)] == [y.shape for y in expected]
    assert_all_alike([shipped(model, *rejecting("Equal")) for model in models])


# The operator that is rejected, the graph, and its inputs.
FED = {
    "id as a bound": (
        "Slice",
        "(int64[1] id) => (float[1,2] y) { end = Add(id, one)  y = Slice(table, id, end) }",
        lambda data: {"id": data.ids(1)},
    ),
    "id as a length": (
        "Slice",
        "(int64[1] id) => (float[n,2] y) { y = Slice(table, one, id) }",
        lambda data: {"id": data.ids(1)},
    ),
    "id as a range": (
        "Range",
        "(int64 id) => (int64[n] y) { step = Squeeze(one)  end = Add(id, step)  y = Range(id, end, step) }",
        lambda data: {"id": np.array(data.id())},
    ),
    "step of a range": (
        "Range",
        "(int64 start, int64 end, int64 step) => (int64[n] y) { y = Range(start, end, step) }",
        lambda data: dict(zip(["start", "end", "step"], data.id() * np.array([7, 11, 1]), strict=True)),
    ),
    "id as a count": (
        "Tile",
        "(float[2] x, int64[1] id) => (float[n] y) { y = Tile(x, id) }",
        lambda data: {"x": data.floats(2), "id": data.ids(1)},
    ),
    "lengths": (
        "ReverseSequence",
        "(float[30,5] x, int64[5] lengths) => (float[30,5] y) { y = ReverseSequence(x, lengths) }",
        lambda data: {"x": data.floats(30, 5), "lengths": data.ids(5, 3, 30)},
    ),
    "count of data": (
        "NonZero",
        "(bool[200] x) => (int64[1,n] y) { n = Not(x)  y = NonZero(n) }",
        lambda data: {"x": data.choice(200, data.id(20, 180))},
    ),
}


@pytest.mark.parametrize("case", FED)
def test_what_was_fed_in(tmp_path, case):
    op, text, inputs = FED[case]
    folders = []
    for data, folder in each_twin(tmp_path):
        model = save(parse(f"g {text}", table=data.floats(4100, 2), one=np.array([1])), folder / "model.onnx")
        np.savez(folder / "inputs.npz", **inputs(data))
        folders.append(shipped(model, *rejecting(op), "--inputs", folder / "inputs.npz"))
    assert_all_alike(folders)
    (result,) = run(folders[0] / "model.onnx", dict(np.load(folders[0] / "inputs.npz"))).values()
    assert result.size > 0 or case == "id as a length"


def test_the_sizes_before_shrinking(tmp_path):
    folders = []
    for data, folder in each_twin(tmp_path):
        model = parse("g (float[2,8] x) => (float[2,n] y) { y = MatMul(x, w) }", w=data.floats(8, data.id(100, 900)))
        folders.append(shipped(save(model, folder / "model.onnx"), *rejecting("MatMul")))
    assert_all_alike(folders)


def test_bounds_that_a_function_is_given(tmp_path):
    results = []
    for data, folder in each_twin(tmp_path):
        start, other = data.id(20, 130), twins.window(data, 3)
        text = f"""g (float[300] x) => (float[3] y) {{
            a = local.Part(x, start, end)  b = local.Fixed<from = [{start}], to = [{start + 3}]>(x)  y = Add(a, b) }}
        <domain: "local", opset_import: ["": 21]> Part (i, s, e) => (o) {{ o = Slice(i, s, e) }}
        <domain: "local", opset_import: ["": 21]> Fixed <from, to> (i) => (o) {{
            s = Constant<value_ints: ints = @from>()  e = Constant<value_ints: ints = @to>()  o = Slice(i, s, e) }}"""
        model = parse(text, **{name: np.array(bound) for name, bound in other.items()})
        results.append(scrambled(save(model, folder / "model.onnx")))
    assert_all_alike(results)
    assert run_on_ones(results[0])[0].shape == (3,)


# onnxruntime 1.26.0 takes any Transpose before a Gemm for a real one.
@pytest.mark.parametrize("bug", ["t = Transpose<perm = [0, 1]>(last)  y = Gemm(t, w)", "y = Sqrt(last)"])
def test_the_size_of_the_original(tmp_path, bug):
    folders = []
    for data, folder in each_twin(tmp_path):
        depth = data.id(5, 60)
        chain = " ".join(f"h{i + 1} = Neg(h{i})" for i in range(depth)) + f"  last = Neg(h{depth})"
        text = f"g (int64[8] ids) => (float[8,8] y) {{ h0 = Gather(table, ids)  {chain}  {bug} }}"
        table = np.resize(data.floats(8, 8), (data.id(30_000, 90_000), 8))
        np.savez(folder / "inputs.npz", ids=np.arange(8))
        model = save(parse(text, table=table, w=data.floats(8, 8)), folder / "model.onnx")
        folders.append(shipped(model, "--inputs", folder / "inputs.npz"))
    assert_all_alike(folders)
