"""torch.export archives, judged by PyTorch."""

import json
import os
import re
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

from bugs import pytorch
from bugs.attempt import attempt
from bugs.healthy import finds_nothing
from bugs.workspace import INPUTS, stored
from support import pt2_models
from support.cli import EXECUTABLE, ROOT, biopsy, biopsy_json
from support.pt2_models import PROGRAM, PYTHON, edited, entries, exported, inputs_of, op_types, program, run, runner
from support.runtimes import assert_identical, load_values

NETWORKS = ["writes", "functional", "layouts", "sizes", "bodies", "secrets"]
WEIGHTS = "data/weights/model_weights_config.json"


def recording(name, keys=""):
    return ["--record", "--runner", runner("eager") + keys, "--inputs", exported(name).with_suffix(".npz")]


def input_names(path):
    return [port["name"] for port in biopsy_json("inspect", path)["inputs"]]


def graph_of(document):
    return document["graph_module"]["graph"]


def assert_pieces_give_their_recordings(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    for piece in manifest["pieces"]:
        got = run(folder / piece["file"], load_values(folder / piece["inputs"]))
        assert_identical(got, list(load_values(folder / piece["outputs"]).values()), piece["file"])
    return manifest


def scramble_and_run(model, inputs, scrambled):
    biopsy("scramble", model, "-o", scrambled)
    biopsy("audit", scrambled, "--against", model)
    outputs = run(scrambled, dict(zip(input_names(scrambled), inputs.values(), strict=True)))
    assert op_types(scrambled) == op_types(model)
    assert all(np.isfinite(output).all() for output in outputs)
    assert outputs[0].std() > 0
    return outputs


@pytest.mark.parametrize("name", NETWORKS)
def test_a_renamed_model_gives_the_same_bits(name, tmp_path):
    renamed = tmp_path / "renamed.pt2"
    biopsy("scramble", exported(name), "-o", renamed, "--weights", "keep")
    inputs = inputs_of(name)
    assert_identical(
        run(renamed, dict(zip(input_names(renamed), inputs.values(), strict=True))), run(exported(name), inputs)
    )


@pytest.mark.parametrize("name", [*NETWORKS, "formulas", "decomposed"])
def test_a_scrambled_model_runs_and_passes_the_audit(name, tmp_path):
    scramble_and_run(exported(name), inputs_of(name), tmp_path / "scrambled.pt2")


@pytest.mark.parametrize("name", ["writes", "layouts", "sizes", "bodies"])
def test_pieces_give_their_recordings(name, tmp_path):
    biopsy("explode", exported(name), tmp_path / "pieces", *recording(name))
    manifest = assert_pieces_give_their_recordings(tmp_path / "pieces")
    skipped = {entry["op"] for entry in manifest["skipped"]}
    assert {piece["op"] for piece in manifest["pieces"]} | skipped == set(op_types(exported(name)))
    assert [op for op in skipped if not re.search("assert|_operator.[gl]e|item|predispatch|dot", op)] == []


def test_each_half_of_a_model_that_writes_in_place_leads_to_its_outputs(tmp_path):
    """The second half is fed what the first gives in PyTorch, so a write that either lost would show."""
    model, part = exported("writes"), tmp_path / "part.pt2"
    nodes = len(graph_of(program(model))["nodes"])
    expected = dict(zip(["cos", "add_1", "sin"], run(model, inputs_of("writes")), strict=True))

    def results(known, *selection):
        biopsy("extract", model, "-o", part, *selection, "--force")
        ports = biopsy_json("inspect", part)
        # To keep a view, a cut may repeat an earlier write, and then needs the value from before it.
        names = [port["name"] for port in ports["inputs"]]
        if lacking := [name for name in names if name not in known]:
            return results(known | results(inputs_of("writes"), *(f"--to={name}" for name in lacking)), *selection)
        outputs = run(part, {name: known[name] for name in names})
        return dict(zip([port["name"] for port in ports["outputs"]], outputs, strict=True))

    for split in range(1, nodes):
        known = inputs_of("writes") | results(inputs_of("writes"), "--nodes", f"0-{split - 1}")
        known |= results(known, "--nodes", f"{split}-{nodes - 1}")
        assert_identical([known["cos"], known["add_1"]], [expected["cos"], expected["add_1"]], split)


def test_a_cut_to_a_value_keeps_the_writes_that_it_sees(tmp_path):
    biopsy("extract", exported("writes"), "-o", tmp_path / "cut.pt2", "--to", "add_1")
    assert "aten.cos.default" not in op_types(tmp_path / "cut.pt2")
    assert_identical(run(tmp_path / "cut.pt2", inputs_of("writes")), run(exported("writes"), inputs_of("writes"))[1:2])


def test_every_operator_that_declares_a_view_carries_a_write(tmp_path):
    pt2_models.ask("list_views", tmp_path / "views")
    views = (tmp_path / "views").read_text().split()
    assert len(views) > 70
    for view in views:

        def through_view(document, view=view):
            graph_of(document)["nodes"][1]["target"] = f"torch.ops.aten.{view}.default"

        report = biopsy_json("inspect", edited("custom", tmp_path / "model.pt2", through_view), "--nodes")
        assert len(report["nodes"][2]["outputs"]) == 1, view


def test_a_cut_keeps_its_symbolic_sizes(tmp_path):
    biopsy("extract", exported("sizes"), "-o", tmp_path / "cut.pt2", "--to", "reshape_1")
    (output,) = run(tmp_path / "cut.pt2", {"secret_tokens": np.ones((7, 2, 12), "f4")})
    assert output.shape == (7, 2, 12)
    assert set(program(tmp_path / "cut.pt2")["range_constraints"]) == {"s0", "s1"}


@pytest.mark.parametrize(("name", "culprit"), [("bodies", "erf"), ("bodies", "atan"), ("sizes", "softmax")])
def test_a_culprit_comes_out_of_its_body_or_its_sizes(name, culprit, tmp_path):
    check = f"! {EXECUTABLE} inspect {{model}} | grep -q aten.{culprit}"
    biopsy("repro", exported(name), "-o", tmp_path / "out", "--check", check)
    assert [op.split(".")[1] for op in op_types(tmp_path / "out" / "model.pt2")] == [culprit]
    assert np.isfinite(run(tmp_path / "out" / "model.pt2", load_values(tmp_path / "out" / "inputs.npz"))[0]).all()


def test_nothing_of_the_user_is_left(tmp_path):
    model, scrambled = exported("secrets"), tmp_path / "scrambled.pt2"
    biopsy("scramble", model, "-o", scrambled)
    content = entries(model)
    storage = next(data for data in content.values() if len(data) == 4 * 4000)
    gain = inputs_of("secrets")["secret_options_secret_gain"].tobytes()
    for secret in (
        b"secret",
        b"31337",
        b"0.7654",
        b"torch_networks",
        b"forward\\n",
        storage[:16],
        storage[8000:8016],
        gain,
    ):
        assert secret in model.read_bytes()
        assert secret not in scrambled.read_bytes()
    assert max(map(len, entries(scrambled).values())) < 4 * 4000


def test_indices_and_bounds_that_are_written_as_numbers_are_gone(tmp_path):
    scrambled = tmp_path / "scrambled.pt2"
    biopsy("scramble", exported("rows"), "-o", scrambled)
    ids = {b"48213", b"27751", b"613", b"39177", b"41999", b"42001", b"1357913"}
    assert ids <= set(re.findall(rb"\d+", entries(exported("rows"))[PROGRAM]))
    assert not ids & set(re.findall(rb"\d+", entries(scrambled)[PROGRAM]))
    assert run(scrambled, dict(zip(input_names(scrambled), inputs_of("rows").values(), strict=True)))


def test_a_weight_that_becomes_a_python_number_stays_only_as_a_size(tmp_path):
    scrambled = tmp_path / "scrambled.pt2"
    biopsy("scramble", exported("items"), "-o", scrambled)
    for secret in (np.float32(0.918273), np.float32(0.364554), np.int64(43219), np.int64(38291)):
        assert secret.tobytes() in exported("items").read_bytes()
        assert secret.tobytes() not in scrambled.read_bytes()
    outputs = run(scrambled, dict(zip(input_names(scrambled), inputs_of("items").values(), strict=True)))
    assert [output.shape for output in outputs] == [(2, 5), (6,)]


def test_a_cut_holds_only_the_part_of_a_storage_that_it_reads(tmp_path):
    biopsy("extract", exported("secrets"), "-o", tmp_path / "cut.pt2", "--nodes", "1")
    storage = next(data for data in entries(exported("secrets")).values() if len(data) == 4 * 4000)
    assert [data for name, data in entries(tmp_path / "cut.pt2").items() if "weight_" in name] == [storage[8000:8096]]


def test_the_audit_finds_each_thing_that_is_put_back(tmp_path):
    model, scrambled = exported("secrets"), tmp_path / "scrambled.pt2"
    biopsy("scramble", model, "-o", scrambled)
    content = entries(model)
    trace = graph_of(program(model))["nodes"][0]["metadata"]["stack_trace"]
    leaks = [
        content["data/sample_inputs/model.pt"],
        next(data for data in content.values() if len(data) == 4 * 4000)[:4000],
        next(data for data in content.values() if len(data) == 4 * 40),
        trace.splitlines()[1],
        *("secret_remark", "secret_key", "secret_word", "secret_message", "secret_table.weight", "secret_left"),
    ]
    for leak in leaks:
        pt2_models.save(entries(scrambled) | {"extra/x": leak}, tmp_path / "leaky.pt2", zipfile.ZIP_DEFLATED)
        assert biopsy("audit", tmp_path / "leaky.pt2", "--against", model, status=None).returncode == 1, leak[:40]


def test_what_biopsy_does_not_know_is_not_written(tmp_path):
    def plant(document):
        graph = graph_of(document)
        for part in document, document["graph_module"], graph, *graph["nodes"], *graph["tensor_values"].values():
            part["secret_field"] = "secret_text"
        document["torch_version"] += "+secret"
        document["guards_code"] = ["secret_guard"]
        graph["tensor_values"]["linear"]["sizes"][0]["as_expr"]["expr_str"] = "print('secret')"
        graph["tensor_values"]["softmax"]["device"]["type"] = "secret_chip"

    biopsy("scramble", edited("sizes", tmp_path / "model.pt2", plant), "-o", tmp_path / "scrambled.pt2")
    assert b"secret" not in (tmp_path / "scrambled.pt2").read_bytes()


def test_a_custom_operator_is_disclosed_and_its_strings_need_a_decision(tmp_path):
    scrambled = tmp_path / "scrambled.pt2"
    assert "--opaque" in biopsy("scramble", exported("custom"), "-o", scrambled, status=2).stderr
    assert "vendor.shift" in biopsy("scramble", exported("custom"), "-o", scrambled, "--opaque", "drop").stdout
    assert b"secret" not in scrambled.read_bytes()
    x = inputs_of("custom")["x"]
    np.testing.assert_allclose(run(scrambled, {"X__0": x})[0][0], np.log(np.exp(x[0]) + 1), rtol=1e-5)


def test_the_runner_imports_custom_operators(tmp_path):
    keys = f",import={ROOT / 'tests/support/torch_networks.py'}"
    biopsy("explode", exported("custom"), tmp_path / "pieces", *recording("custom", keys))
    assert len(assert_pieces_give_their_recordings(tmp_path / "pieces")["pieces"]) == 4


def first_weight(config):
    return config["config"]["secret_matrix"]


@pytest.mark.parametrize(
    ("edit", "entry", "message"),
    [
        (lambda config: first_weight(config).update(use_pickle=True), WEIGHTS, "is pickled"),
        (lambda config: first_weight(config).update(path_name="gone"), WEIGHTS, "no entry"),
        (lambda config: first_weight(config)["tensor_meta"].update(storage_offset={"as_int": 1}), WEIGHTS, "past the"),
        (lambda config: config["config"].clear(), WEIGHTS, "lacks the weight"),
        (lambda document: document["schema_version"].update(major=9), PROGRAM, "Update biopsy"),
        (lambda document: graph_of(document)["nodes"].reverse(), PROGRAM, "read before"),
        (lambda document: graph_of(document)["tensor_values"].pop("elu"), PROGRAM, "has no type"),
        (lambda document: graph_of(document).update(nodes=3), PROGRAM, "is damaged"),
        (lambda document: graph_of(document)["tensor_values"]["elu"].update(dtype=1e99), PROGRAM, "is damaged"),
    ],
)
def test_a_damaged_archive_ends_in_a_message(edit, entry, message, tmp_path):
    model = edited("plain", tmp_path / "model.pt2", edit, entry)
    error = biopsy("inspect", model, status=2).stderr
    assert str(model) in error
    assert message in error


def test_other_archives_are_refused_with_what_to_do(tmp_path):
    def refusal(content):
        return biopsy("inspect", pt2_models.save(content, tmp_path / "model.pt2"), status=2).stderr

    plain = entries(exported("plain"))
    assert "torch.export.save(torch.export.load(OLD), NEW)" in refusal(plain | {"data/weights/model.pt": b""})
    assert "AOTInductor" in refusal({"archive_format": "pt2", "data/aotinductor/model/a.so": b""})
    assert "nested more than" in refusal(plain | {PROGRAM: "[" * 100000})
    with zipfile.ZipFile(tmp_path / "old.pt2", "w") as archive:
        archive.writestr("serialized_exported_program.json", "{}")
    assert "torch 2.7 or older" in biopsy("inspect", tmp_path / "old.pt2", status=2).stderr


def test_a_gigabyte_is_inspected_without_reading_it(tmp_path):
    def enlarge(config):
        first_weight(config)["tensor_meta"].update(
            sizes=[{"as_int": 1 << 14}] * 2, strides=[{"as_int": 1 << 14}, {"as_int": 1}]
        )

    model = edited("plain", tmp_path / "model.pt2", enlarge, WEIGHTS)
    pt2_models.save(entries(model) | {"data/weights/weight_0": bytes(1 << 30)}, model)
    result = subprocess.run(["time", "-f", "%M", EXECUTABLE, "inspect", model], capture_output=True, text=True)
    model.unlink()
    assert "268,435,456 parameters" in result.stdout.replace("268435456", "268,435,456")
    assert int(result.stderr) < 64 * 1024


@pytest.mark.slow
@pytest.mark.parametrize("name", pytorch.CASES)
def test_a_real_bug_gives_a_small_folder_and_a_script_that_fails(name, tmp_path):
    assert attempt(pytorch.CASES[name], tmp_path / name, Path(EXECUTABLE)).faults == []
    report = json.loads((tmp_path / name / "report" / "report.json").read_text())
    assert report["cause"]["stage"] == name.partition("_")[0]
    assert report["script"] == {"file": "repro.py", "fails": True}


@pytest.mark.slow
@pytest.mark.parametrize("name", pytorch.HEALTHY)
def test_a_host_without_a_bug_gets_no_folder(name, tmp_path):
    build, spec = pytorch.HEALTHY[name]
    assert finds_nothing(name, Path(EXECUTABLE), tmp_path, stored(build, tmp_path), tmp_path / INPUTS, spec)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet", "bert", "gpt2"])
def test_a_published_network_explodes_and_scrambles(name, tmp_path):
    python = Path(PYTHON).parents[1] / "transformers" / "bin" / "python"
    subprocess.run([python, "-I", ROOT / "tests/support/torch_published.py", name, tmp_path], check=True)
    model, inputs = tmp_path / "model.pt2", tmp_path / "inputs.npz"
    biopsy("explode", model, tmp_path / "pieces", "--record", "--runner", runner("eager"), "--inputs", inputs)
    manifest = assert_pieces_give_their_recordings(tmp_path / "pieces")
    assert len(manifest["pieces"]) == sum("assert" not in op for op in op_types(model))
    scramble_and_run(model, dict(np.load(inputs)), tmp_path / "scrambled.pt2")


FROM_PYTHON = """
import biopsy, torch

class Pool(torch.nn.Module):
    def forward(self, x, *, shift):
        return torch.nn.functional.avg_pool2d(x.sin() + shift, 3, stride=1, padding=1, divisor_override=4).cos()

x, shift = torch.randn(1, 2, 6, 6), torch.randn(6)
program = torch.export.export(Pool(), (x,), {"shift": shift})
(got,) = biopsy.run(program, runner="torch:backend=eager").arrays.values()
assert (got == Pool()(x, shift=shift).numpy()).all()
print(biopsy.repro(Pool(), "out", inputs={"x": x, "shift": shift}, runner="torch:backend=onnx").outcome)
"""


@pytest.mark.slow
def test_python_takes_a_program_or_a_module(tmp_path):
    variables = os.environ | {"PYTHONPATH": str(ROOT / "python"), "BIOPSY": EXECUTABLE, "BIOPSY_PYTHON": PYTHON}
    subprocess.run([PYTHON, "-c", FROM_PYTHON], cwd=tmp_path, env=variables, check=True)
    assert op_types(tmp_path / "out" / "model.pt2") == ["aten.avg_pool2d.default"]


def test_a_broken_exporter_is_no_bug_of_the_model(tmp_path, monkeypatch):
    (tmp_path / "onnxscript.py").write_text("raise AttributeError(\"module 'onnx_ir' has no attribute 'schemas'\")")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = biopsy("repro", exported("writes"), "-o", tmp_path / "out", "--runner", runner("onnx"), status=2)
    assert "onnx_ir" in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_program_that_was_saved_on_a_gpu_runs_with_device_cpu(tmp_path):
    with zipfile.ZipFile(exported("functional")) as original, zipfile.ZipFile(tmp_path / "gpu.pt2", "w") as moved:
        for name in original.namelist():
            content = original.read(name)
            on_gpu = content.replace(b'"type": "cpu", "index": null', b'"type": "cuda", "index": 0')
            moved.writestr(name, on_gpu if name.endswith(".json") else content)
    arguments = ["run", tmp_path / "gpu.pt2", "--inputs", exported("functional").with_suffix(".npz"), "--runner"]
    biopsy(*arguments, runner("eager"), status=1)
    biopsy(*arguments, runner("eager") + ",device=cpu")


def test_a_build_for_a_gpu_checks_for_a_compiler_where_there_is_no_gpu(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import torch\ntorch.accelerator.current_accelerator = lambda *_, **__: torch.device('cuda')"
    )
    variables = os.environ | {"PYTHONPATH": str(tmp_path), "CXX": "/nowhere/g++"}
    result = biopsy("run", exported("functional"), "--runner", runner("inductor"), env=variables, status=2)
    assert "no C++ compiler" in result.stderr
