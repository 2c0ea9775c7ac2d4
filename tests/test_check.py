"""Many models against many runners."""

import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import biopsy as package
import numpy as np
import onnx
import onnxruntime
import pytest
from models import encoder, encoder_inputs, with_gemm_bug

from support import slurm
from support.browser import in_browser
from support.cli import EXECUTABLE, ROOT, biopsy, biopsy_json, run_script
from support.onnx_models import parse, save

FAULTY = f"{ROOT}/tests/support/faulty_onnx.py:scale=Exp"
CRASHING = """
import os, onnxruntime
FORK_SAFE = True
def load(path):
    if b"Elu" in open(path, "rb").read():
        os.abort()
    session = onnxruntime.InferenceSession(path)
    return lambda inputs: dict(zip([port.name for port in session.get_outputs()], session.run(None, inputs)))
"""


def write_model(path, *ops):
    path.parent.mkdir(parents=True, exist_ok=True)
    body = " ".join(f"v{place + 1} = {op}(v{place})" for place, op in enumerate(ops))
    return save(parse(f"g (float[8] v0) => (float[8] v{len(ops)}) {{ {body} }}"), path)


@pytest.fixture
def zoo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, ops in {"a": "Sin Exp", "b": "Exp Neg Abs", "deep/c": "Elu Tanh", "d": "Tanh"}.items():
        write_model(tmp_path / "zoo" / f"{name}.onnx", *ops.split())
    (tmp_path / "crashing.py").write_text(CRASHING)
    return ["zoo", "--runner", FAULTY, "--runner", "crashing.py"]


def statuses(report):
    return [(cell["model"], cell["runner"], cell["status"], cell["bug"]) for cell in report["cells"]]


def test_each_pair_has_a_cell_and_each_bug_one_folder(tmp_path, zoo):
    (tmp_path / "zoo" / "broken.onnx").write_bytes(b"\x08\x07 and no more")
    report = biopsy_json("check", *zoo, "-o", "out", "--repro", "--junit", "tests.xml", status=1)
    by_model = {cell["model"]: [] for cell in report["cells"]}
    for cell in report["cells"]:
        by_model[cell["model"]].append(cell["status"])
    assert by_model == {
        "zoo/a.onnx": ["fail", "pass"],
        "zoo/b.onnx": ["fail", "pass"],
        "zoo/broken.onnx": ["unknown", "unknown"],
        "zoo/d.onnx": ["pass", "pass"],
        "zoo/deep/c.onnx": ["pass", "fail"],
    }
    wrong, crash = report["failures"]
    assert [cell["ops"] for cell in wrong["cells"] + crash["cells"]] == [["Exp"], ["Exp"], ["Elu"]]
    assert run_script(tmp_path / crash["repro"], tmp_path / "crashing.py").returncode == 1
    assert json.loads((tmp_path / wrong["repro"] / "report.json").read_text())["anonymous"]
    suite = ElementTree.parse("tests.xml").find("testsuite")
    assert [len(suite.findall(path)) for path in ("testcase", "*/failure", "*/error")] == [10, 3, 2]


def test_a_second_run_does_what_changed_and_only_what_is_new_fails(tmp_path, zoo):
    biopsy("check", *zoo, "-o", "out", "--junit", "tests.xml", status=1)
    shutil.copy("out/results.json", "baseline.json")
    again = ["check", *zoo, "-o", "out", "--junit", "tests.xml", "--baseline", "baseline.json"]
    assert all(cell["cached"] for cell in biopsy_json(*again)["cells"])

    write_model(tmp_path / "zoo" / "a.onnx", "Sin")
    np.savez("zoo/b.npz", v0=np.ones(8, np.float32))
    report = biopsy_json(*again)
    assert {cell["model"] for cell in report["cells"] if not cell["cached"]} == {"zoo/a.onnx", "zoo/b.onnx"}
    assert [cell["model"] for cell in report["fixed"]] == ["zoo/a.onnx"]

    (tmp_path / "crashing.py").write_text(CRASHING.replace("Elu", "Sin"))
    report = biopsy_json(*again, status=1)
    assert [(cell["model"], cell["runner"]) for cell in report["cells"] if cell["new"]] == [
        ("zoo/a.onnx", "crashing.py")
    ]
    assert sorted(path.name for path in tmp_path.glob("out/*")) == ["cache.jsonl", "index.html", "results.json"]


def test_a_run_that_ran_out_of_time_goes_on(zoo):
    stopped = biopsy_json("check", *zoo, "-o", "out", "--max-time", 0, status=1)
    assert {cell["status"] for cell in stopped["cells"]} == {"unknown"}
    assert "unknown" not in {cell["status"] for cell in biopsy_json("check", *zoo, "-o", "out", status=1)["cells"]}


def test_nothing_of_the_users_is_lost(tmp_path, zoo):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "index.html").write_text("mine")
    biopsy("check", "zoo/d.onnx", "-o", "mine", status=2)
    biopsy("check", "zoo/d.onnx", "-o", "out", "--junit", "mine/index.html", status=2)
    biopsy("check", "zoo/d.onnx", "-o", "out", "--junit", "zoo/d.onnx", "--force", status=2)
    biopsy("check", "zoo", "-o", "out", "--junit", "zoo/d.onnx", "--force", status=2)
    biopsy("check", "zoo/d.onnx", "-o", "mine", "--force")
    (tmp_path / "mine" / "results.json").write_text("edited")
    biopsy("check", "zoo/d.onnx", "-o", "mine")
    assert {b"mine", b"edited"} <= {path.read_bytes() for path in (tmp_path / "mine").iterdir()}


def test_a_folder_names_no_code_to_run(tmp_path, zoo):
    write_model(tmp_path / "theirs" / "model.onnx", "Tanh")
    (tmp_path / "theirs" / "runner.txt").write_text("onnxruntime:opt=basic,python=/no/such/python\n")
    assert biopsy_json("check", "theirs", "-o", "out")["cells"][0]["runner"] == "onnxruntime:opt=basic"
    (tmp_path / "theirs" / "runner.txt").write_text("crashing.py\n")
    assert "--runner" in biopsy_json("check", "theirs", "-o", "out", status=1)["cells"][0]["statement"]


def test_a_mistyped_runner_is_wrong_usage(zoo):
    assert "no runner" in biopsy("check", "zoo", "-o", "out", "--runner", "onnxruntim", status=2).stderr


def test_shards_merge_to_the_whole(zoo):
    whole = biopsy_json("check", *zoo, "-o", "whole", status=1)
    for number in 1, 2:
        biopsy("check", *zoo, "-o", f"part{number}", "--shard", f"{number}/2", status=1)
    assert "2/2 is missing" in biopsy("check", "part1", "-o", "all", "--merge", status=2).stderr
    assert statuses(biopsy_json("check", "part2", "part1", "-o", "all", "--merge", status=1)) == statuses(whole)


@pytest.mark.slow
def test_a_job_array_of_slurm_merges_to_the_whole(zoo):
    whole = biopsy_json("check", *zoo, "-o", "whole", status=1)
    line = f"{EXECUTABLE} check {' '.join(zoo)} -o part$SLURM_ARRAY_TASK_ID --shard $SLURM_ARRAY_TASK_ID/3"
    with slurm.cluster() as (variables, _):
        subprocess.run(["sbatch", "--wait", "--array=1-3", "--wrap", line], env=variables, timeout=600)
    merged = biopsy_json("check", "part1", "part2", "part3", "-o", "all", "--merge", status=1)
    assert statuses(merged) == statuses(whole)
    assert [bug["id"] for bug in merged["failures"]] == [bug["id"] for bug in whole["failures"]]


def test_a_repro_folder_is_a_regression_test(tmp_path):
    model = save(with_gemm_bug(encoder()), tmp_path / "model.onnx")
    np.savez(tmp_path / "inputs.npz", **encoder_inputs())
    biopsy("repro", model, "-o", tmp_path / "heap" / "gemm", "--inputs", tmp_path / "inputs.npz")
    cured = "onnxruntime:disable=GemmTransposeFusion"
    report = package.check(tmp_path / "heap", tmp_path / "out", runner=["onnxruntime", cured])
    assert [(cell.status, cell.ops) for cell in report.cells] == [("fail", ["Gemm", "Transpose"]), ("pass", [])]

    # As a vendor's own suite reads it.
    def tensors(kind):
        files = sorted(tmp_path.glob(f"heap/gemm/test_data_set_0/{kind}_*.pb"))
        return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in map(onnx.load_tensor, files)}

    session = onnxruntime.InferenceSession(
        tmp_path / "heap/gemm/model.onnx", disabled_optimizers=["GemmTransposeFusion"]
    )
    ((name, expected),) = tensors("output").items()
    np.testing.assert_allclose(session.run([name], tensors("input"))[0], expected, rtol=1e-4)


def test_the_page_shows_a_thousand_models_and_keeps_names_as_text(tmp_path, zoo):
    hostile = ["<script>document.title='broken'<\\script>", '"><img src=x>&amp;\x1b[2J']
    for name in hostile:
        shutil.copy("zoo/a.onnx", f"zoo/{name}.onnx")
    stored = biopsy_json("check", "zoo", "--runner", FAULTY, "-o", "one", status=1)
    passing = next(cell for cell in stored["cells"] if cell["status"] == "pass")
    stored["cells"] += [passing | {"model": f"zoo/more/{number}.onnx"} for number in range(994)]
    (tmp_path / "one" / "results.json").write_text(json.dumps(stored))
    biopsy("check", "one", "-o", "out", "--merge", "--junit", "tests.xml", status=1)
    script = """
        seen.models = column("matrix", "model");
        type("matrix", "fail");
        seen.failing = all("#matrix [data-status]").map((cell) => cell.dataset.status);
    """
    seen = in_browser(tmp_path / "out" / "index.html", script)
    assert (seen["title"], seen["elements"], len(seen["models"])) == ("biopsy check", 3, 1000)
    assert {f"zoo/{name}.onnx" for name in hostile} <= set(seen["models"])
    assert seen["failing"] == ["fail"] * 4
    assert len(ElementTree.parse("tests.xml").findall("*/testcase")) == 1000


def test_an_assertion_names_the_guilty_node(tmp_path):
    model, inputs = write_model(tmp_path / "model.onnx", "Sin", "Exp", "Neg"), {"v0": np.ones(8, np.float32)}
    assert package.testing.assert_agrees(model, inputs).verdict == "agree"
    with pytest.raises(AssertionError, match="first node that goes wrong is Exp"):
        package.testing.assert_agrees(model, inputs, runner=f"{FAULTY},python={sys.executable}")
