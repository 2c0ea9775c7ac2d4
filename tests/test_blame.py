"""The cause and the cure: optimisers, settings and releases."""

import json
import os
import re
import shutil
import subprocess
import zipfile

import biopsy as api
import numpy as np
import pytest
from models import encoder, encoder_inputs, gemm_bug, splice, with_gemm_bug

from bugs import kernels, litert, optimizer, quantization
from bugs.attempt import python_with
from bugs.workspace import stored
from support.cli import ROOT, biopsy, biopsy_json, run_script
from support.onnx_models import failing_encoder, parse, save

CASES = optimizer.CASES | quantization.CASES | kernels.CASES | litert.CASES

# Prints how far the outputs of the workaround, and of a plain session, lie from those without any optimiser.
PLAIN_ONNXRUNTIME = """
import json, sys, numpy as np, onnxruntime as ort
path, inputs = sys.argv[1], dict(np.load(sys.argv[2]))
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
expected = ort.InferenceSession(path, options).run(None, inputs)[0].astype(float)
def error(line):
    try:
        return float(np.abs(eval(line).run(None, inputs)[0] - expected).mean() / np.abs(expected).mean())
    except Exception:
        return float("inf")
print(json.dumps([error(sys.argv[3]), error("ort.InferenceSession(path)")]))
"""


def blame_case(name, folder):
    case = CASES[name]
    model = stored(case.build, folder)
    if case.shows and not case.shows(model):
        pytest.skip("this processor does not show the bug")
    runner = ["--runner", f"onnxruntime:python={python_with(case.release)}"] if case.release else []
    return model, biopsy_json("blame", model, "--inputs", folder / "inputs.npz", *runner)["cause"]


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.optimizers])
def test_the_optimiser_of_a_real_bug_is_named_and_the_workaround_cures_it(tmp_path, name):
    model, cause = blame_case(name, tmp_path)
    named = [cause["optimizers"], *cause["alternatives"]]
    assert all(len(names) == 1 and names[0] in CASES[name].optimizers.split() for names in named), named
    command = [python_with(CASES[name].release), "-c", PLAIN_ONNXRUNTIME, model, tmp_path / "inputs.npz"]
    cured, plain = json.loads(subprocess.check_output([*command, cause["workaround"]]))
    assert cured < 0.01
    assert cured < plain / 4


@pytest.mark.parametrize(("name", "kind"), [("layernorm_offset", "kernel"), ("modulo_overflow", "kernel_or_model")])
def test_no_optimiser_is_blamed_for_a_kernel(tmp_path, name, kind):
    cause = blame_case(name, tmp_path)[1]
    assert (cause["kind"], cause["optimizers"], cause["workaround"]) == (kind, [], "")


def test_another_setting_is_the_cure_where_there_are_no_optimisers(tmp_path):
    cause = blame_case("lite_transpose_square", tmp_path)[1]
    assert (cause["kind"], cause["optimizers"], cause["keys"]) == ("setting", [], "kernels=builtin")
    assert "BUILTIN_WITHOUT_DEFAULT_DELEGATES" in cause["workaround"]


def test_either_of_two_optimisers_is_listed(tmp_path):
    cause = api.blame(save(failing_encoder("ort_cast_reciprocal"), tmp_path / "model.onnx")).cause
    assert sorted([cause.optimizers, *cause.alternatives]) == [["CastElimination"], ["DivMulFusion"]]


def test_a_model_that_works_has_nothing_to_blame(tmp_path):
    path = save(parse("g (float[2] x) => (float[2] y) { y = Relu(x) }"), tmp_path / "model.onnx")
    report = biopsy_json("blame", path, status=1)
    assert (report["fails"], report["cause"]) == (False, None)
    assert biopsy_json("blame", path, "--check", "false {model}")["cause"]["kind"] == "unknown"


@pytest.fixture
def report(tmp_path):
    np.savez(tmp_path / "inputs.npz", **encoder_inputs())
    path = save(with_gemm_bug(encoder(1)), tmp_path / "model.onnx")
    biopsy("repro", path, "-o", tmp_path / "report", "--inputs", tmp_path / "inputs.npz")
    return tmp_path / "report"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*.*")}


def stored_cause(folder):
    return json.loads((folder / "report.json").read_text())["cause"]


def test_a_report_leads_with_the_cause_and_gains_the_releases(report):
    cause = stored_cause(report)
    assert (cause["optimizers"], cause["cures_original"]) == (["GemmTransposeFusion"], True)
    assert run_script(report, cause["keys"]).returncode == 0
    with open(report / "REPORT.md", "a") as file:
        file.write("A remark of my own.\n")

    found = biopsy_json("blame", "--versions", report)["cause"]
    assert (found["first_bad"], found["first_fixed"]) == (None, "1.30.0")
    assert len(found["releases"]) - 1 <= 10
    biopsy("blame", report)
    assert stored_cause(report).items() >= {"first_fixed": "1.30.0", "cures_original": True}.items()
    text = (report / "REPORT.md").read_text()
    assert [line for line in text.splitlines() if line.startswith("#")][:5] == [
        "# onnxruntime 1.26.0: wrong outputs from Transpose + Gemm (GemmTransposeFusion)",
        "## Cause",
        "## Workaround",
        "## Affected releases",
        "## Describe the issue",
    ]
    for part in ("1.30.0 fixed it", "A remark of my own.", "**Execution Provider:** Default CPU"):
        assert text.count(part) == 1
    assert run_script(report).returncode == 1
    biopsy("audit", report, "--against", report.with_name("model.onnx"))


@pytest.mark.parametrize("obstacle", ["at a vendor", "original gone", "a leak"])
def test_a_folder_that_cannot_be_audited_is_left_alone(report, obstacle):
    text = report / "REPORT.md"
    text.write_text(text.read_text().replace("GemmTransposeFusion", "nothing"))
    if obstacle == "at a vendor":
        shutil.rmtree(f"{report}.private")
    elif obstacle == "original gone":
        report.with_name("model.onnx").unlink()
    else:
        (report / "notes.txt").write_text("It starts at /encoder/layer.0/mlp/fc2/Add_output_0")
    before = contents(report)
    result = biopsy("blame", report, "--quiet")
    assert "GemmTransposeFusion" in result.stdout
    assert ("left as it is" in result.stderr) == (obstacle != "at a vendor")
    assert contents(report) == before


def test_only_a_built_in_runner_is_taken_from_a_folder(report, tmp_path):
    program = report / "program.py"
    program.write_text(f"#!/bin/sh\n''''touch {tmp_path}/ran #'''\nopen('{tmp_path}/ran', 'w')")
    program.chmod(0o755)
    shutil.copy(program, report / "run.py")
    # A private folder that came along with the report is no more to be trusted than that.
    private = tmp_path / "report.private"
    shutil.copytree(private.rename(tmp_path / "elsewhere"), private)
    provenance = json.loads((private / "provenance.json").read_text())
    (private / "provenance.json").write_text(json.dumps(provenance | {"runner": str(program)}))
    biopsy("blame", report)

    honest = json.loads((report / "report.json").read_text())
    for side in ("runner", "reference"):
        for spec in (str(program), f"onnxruntime:python={program}", f"onnxruntime:custom_ops={program}"):
            (report / "report.json").write_text(json.dumps(honest | {"versions": honest["versions"] | {side: spec}}))
            assert f"--{side}" in biopsy("blame", report, status=2).stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("source", sorted(ROOT.glob("tests/released/*/report")), ids=lambda path: path.parent.name)
def test_a_released_folder_is_blamed_as_it_is(tmp_path, source):
    folder = shutil.copytree(source, tmp_path / "report")
    assert biopsy_json("blame", folder)["cause"]["optimizers"] == ["GemmTransposeFusion"]
    assert contents(folder) == contents(source)


def test_a_workaround_that_leaves_a_second_bug_is_said_to(tmp_path):
    path = save(
        splice(failing_encoder("ort_cast_reciprocal"), "/encoder/layer.2/attn/v/Add_output_0", gemm_bug),
        tmp_path / "model.onnx",
    )
    assert "has a second bug" in biopsy("repro", path, "--dim", "seq=64", "-o", tmp_path / "out").stdout
    assert stored_cause(tmp_path / "out")["cures_original"] is False
    assert len(biopsy_json("blame", path, "--dim", "seq=64")["cause"]["optimizers"]) == 2


def test_a_failure_to_load_is_cured_although_the_generated_inputs_do_not_fit(tmp_path):
    text = """g (float[n] x) => (float[2,2] y) <float one = {1}, float four = {4}, int64[2] square = {2, 2}> {
        c = Cast<to = 1>(x) q = Div(one, four) m = Mul(c, q) y = Reshape(m, square) }"""
    (name,) = biopsy_json("blame", save(parse(text), tmp_path / "model.onnx"))["cause"]["optimizers"]
    assert name in ("CastElimination", "DivMulFusion")


def test_a_kernel_bug_behind_an_optimisers_is_not_blamed_on_the_kernel_alone(tmp_path):
    text = """g (float[2] x, int32[1] a, int32[1] b) => (float[2] y, int32[1] z) <float one = {1}, float four = {4}> {
        c = Cast<to = 1>(x) q = Div(one, four) y = Mul(c, q) z = Mod(a, b) }"""
    np.savez(tmp_path / "inputs.npz", x=np.ones(2, "f"), a=np.int32([-(2**31)]), b=np.int32([-1]))
    result = biopsy("blame", save(parse(text), tmp_path / "model.onnx"), "--inputs", tmp_path / "inputs.npz")
    assert "repro --all" in result.stdout


def test_within_a_budget_the_cause_comes_last(report):
    arguments = ["repro", "model.onnx", "-o", "short", "--inputs", "inputs.npz"]
    short = biopsy_json(*arguments, "--max-checks", 26, cwd=report.parent)
    assert (short["nodes"]["after"], short["cause"]["kind"]) == (2, "out_of_budget")
    assert short["checks"] <= 26
    journal = report.parent / "short.private/journal.jsonl"
    saved = journal.read_text()
    assert biopsy_json(*arguments, "--resume", cwd=report.parent)["cause"]["optimizers"] == ["GemmTransposeFusion"]
    # Each entry holds the time that its check took, so a search that started afresh would not write these again.
    assert journal.read_text().startswith(saved)


RUNNER = """
import numpy as np

def load(path, disable="", **keys):
    {prelude}
    if b"Relu" in open(path, "rb").read() and "ZanzibarPass" not in disable.split("+") and {is_broken}:
        raise RuntimeError("cannot fuse the node")
    return lambda inputs: {{"y": np.zeros(2, "f")}}

def variations(**keys):
    return {variations}
"""


def custom_case(folder, variations, prelude="pass", is_broken="True"):
    (folder / "runner.py").write_text(RUNNER.format(variations=variations, prelude=prelude, is_broken=is_broken))
    model = save(parse("g (float[2] x) => (float[2] y) { y = Relu(x) }"), folder / "model.onnx")
    return [model, "--runner", folder / "runner.py", "--reference", f"{folder}/runner.py:disable=ZanzibarPass"]


def test_a_custom_runner_joins_in_and_its_words_stay_private(tmp_path):
    told = {"optimizers": ["FoldConstants", "ZanzibarPass"], "disabling": "quillon.compile(skip={})"}
    arguments = custom_case(tmp_path, told)
    result = biopsy_json("repro", *arguments, "-o", tmp_path / "out")
    assert result["cause"]["workaround"] == 'quillon.compile(skip=["ZanzibarPass"])'
    assert biopsy_json("blame", tmp_path / "out", cwd="/")["updated"]
    shipped = b"".join(contents(tmp_path / "out").values())
    assert b"Zanzibar" not in shipped
    assert b"quillon" not in shipped


@pytest.mark.parametrize(("result", "is_flaky"), [("np.inf", False), ("1 + np.random.default_rng().random()", True)])
def test_wrong_numbers_are_flaky_only_if_they_vary(tmp_path, result, is_flaky):
    (tmp_path / "runner.py").write_text(
        "import numpy as np, onnx\n"
        "def load(path):\n"
        "    name = onnx.load(path).graph.output[0].name\n"
        f"    return lambda inputs: {{name: np.abs(*inputs.values()) + np.float32({result})}}\n"
    )
    model = save(parse("g (float[2] x) => (float[2] y) { y = Abs(x) }"), tmp_path / "model.onnx")
    report = biopsy_json("repro", model, "-o", tmp_path / "out", "--runner", tmp_path / "runner.py")
    assert (report["failure"]["kind"], report["failure_rate"] < 1) == ("mismatch", is_flaky)


def test_a_few_lucky_passes_blame_no_optimiser(tmp_path):
    # The first three runs with any optimiser off pass.
    count = f"len(open({str(tmp_path / 'count')!r}).read())"
    prelude = f"open({str(tmp_path / 'count')!r}, 'a').write('.' * ('Fold' in disable))"
    told = {"optimizers": ["FoldCasts", "FoldConstants"], "disabling": "skip={}"}
    arguments = custom_case(tmp_path, told, prelude, is_broken=f"not ('Fold' in disable and {count} <= 3)")
    assert biopsy_json("blame", *arguments)["cause"]["optimizers"] == []


@pytest.mark.parametrize("told", ["1 / 0", "[]", "{'optimizers': 'Fold'}", "{'optimizers': ['a,b']}"])
def test_a_runner_that_cannot_tell_still_gets_its_folder(tmp_path, told):
    arguments = custom_case(tmp_path, told)
    assert "variations()" in biopsy("repro", *arguments, "-o", tmp_path / "out").stderr
    assert "variations()" in biopsy("blame", *arguments, status=2).stderr


def publish(index, version):
    folder = index / "toyruntime"
    folder.mkdir(parents=True, exist_ok=True)
    record = f"toyruntime-{version}.dist-info"
    with zipfile.ZipFile(folder / f"toyruntime-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            "toyruntime.py", f"MINOR = {re.match(r'1[.]([0-9]+)', version)[1]} + ('post' in {version!r}) / 2"
        )
        wheel.writestr(f"{record}/METADATA", f"Metadata-Version: 2.1\nName: toyruntime\nVersion: {version}\n")
        wheel.writestr(f"{record}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{record}/RECORD", "")
    (folder / "index.html").write_text("".join(f'<a href="{one.name}">{one.name}</a>' for one in folder.glob("*.whl")))


TOY_RUNTIME = """try:
        from toyruntime import MINOR
    except ImportError:
        MINOR = 8
    if MINOR < 3:
        raise ValueError("the model is too new")"""


def test_releases_of_any_package_are_bisected_through_the_users_index(tmp_path):
    for minor in range(13):
        publish(tmp_path / "index", f"1.{minor}")
    told = {"packages": ["toyruntime"], "version": "1.8"}
    arguments = custom_case(tmp_path, told, TOY_RUNTIME, "5 <= MINOR < 11")
    variables = os.environ | {"UV_INDEX": (tmp_path / "index").as_uri()}
    cause = biopsy_json("blame", *arguments, "--versions", env=variables)["cause"]
    assert (cause["first_bad"], cause["first_fixed"]) == ("1.5", "1.11")
    assert cause["releases"][0].items() >= {"version": "1.0", "result": "does_not_load"}.items()
    cause = biopsy_json("blame", *arguments, "--versions", "1.6..1.10", env=variables)["cause"]
    assert [release["version"] for release in cause["releases"]] == ["1.6", "1.8", "1.10"]
    assert (cause["first_bad"], cause["first_fixed"]) == (None, None)


def blame_releases(tmp_path, versions, is_broken, **variables):
    for version in versions:
        publish(tmp_path / "index", version)
    arguments = custom_case(tmp_path, {"packages": ["toyruntime"], "version": "1.8"}, TOY_RUNTIME, is_broken)
    others = {name: value for name, value in os.environ.items() if not name.startswith(("UV_", "PIP_"))}
    return biopsy_json("blame", *arguments, "--versions", env=others | variables, timeout=120)["cause"]


@pytest.mark.parametrize(("versions", "fixed"), [(["1.8", "1.8.post1"], "1.8.post1"), (["1.8+cpu", "1.9+cpu"], "1.9")])
def test_post_releases_and_local_versions_are_tried(tmp_path, versions, fixed):
    variables = {name: value for name, value in os.environ.items() if name.startswith(("UV_", "PIP_"))}
    variables["UV_INDEX"] = (tmp_path / "index").as_uri()
    assert blame_releases(tmp_path, versions, "MINOR <= 8", **variables)["first_fixed"] == fixed


def test_the_index_in_any_file_of_pips_is_asked(tmp_path):
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {(tmp_path / 'index').as_uri()}\n")
    cause = blame_releases(tmp_path, ["1.8", "1.9"], "True", PIP_CONFIG_FILE=str(tmp_path / "pip.conf"))
    assert [release["version"] for release in cause["releases"]] == ["1.8", "1.9"]


def test_listing_releases_ends_where_uv_overrides_the_request(tmp_path):
    (tmp_path / "overrides.txt").write_text("toyruntime==1.8")
    variables = {"UV_DEFAULT_INDEX": (tmp_path / "index").as_uri(), "UV_OVERRIDE": str(tmp_path / "overrides.txt")}
    assert len(blame_releases(tmp_path, ["1.8", "1.9"], "True", **variables)["releases"]) == 1


def test_a_release_is_installed_with_its_extras(tmp_path):
    publish(tmp_path / "index", "1.9")
    told = {"packages": ["toyruntime"], "version": "1.8", "extras": ["cuda", "cudnn"]}
    (tmp_path / "uv").write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/asked\nexec {shutil.which("uv")} "$@"\n')
    (tmp_path / "uv").chmod(0o755)
    variables = {"UV_INDEX": (tmp_path / "index").as_uri(), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    biopsy("blame", *custom_case(tmp_path, told, TOY_RUNTIME), "--versions", env=os.environ | variables)
    assert "toyruntime[cuda,cudnn]==1.9" in (tmp_path / "asked").read_text()


def test_without_uv_or_an_index_the_error_says_so(tmp_path):
    arguments = ["blame", *custom_case(tmp_path, {"packages": ["numpy"]}), "--versions"]
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/env").symlink_to(shutil.which("env"))
    assert "pip install uv" in biopsy(*arguments, env=os.environ | {"PATH": f"{tmp_path}/bin"}, status=2).stderr
    # An empty index, and pip's own: uv by itself would pass that by.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
    variables["PIP_INDEX_URL"] = (tmp_path / "bin").as_uri()
    assert "package index" in biopsy(*arguments, env=variables, status=2).stderr
    assert "1.20.0..1.26.0" in biopsy(*arguments, "new", status=2).stderr
