"""`--all`: a folder for each distinct failure."""

import json
import shlex

import biopsy as api
import numpy as np
import pytest
from models import PRESETS

from bugs import kernels, optimizer
from bugs.onnx_hosts import Host, tokens
from support.cli import EXECUTABLE, ROOT, biopsy, biopsy_json, run_script
from support.onnx_models import normal, op_types, parse, save

UNSUPPORTED = ("Elu", "Selu", "Softsign")
REJECTS = f"! {shlex.quote(EXECUTABLE)} inspect {{model}} | grep -qwE '{'|'.join(UNSUPPORTED)}'"


def chain(folder, ops):
    nodes = " ".join(f"v{i + 1} = {op}(v{i})" for i, op in enumerate(ops))
    return save(parse(f"g (float[4] v0) => (float[4] v{len(ops)}) {{ {nodes} }}"), folder / "model.onnx")


def counts_by_operators(report):
    return {" ".join(op_types(f"{one['output']}/model.onnx")): one["count"] for one in report["findings"]}


class BuggyHost(Host):
    def __init__(self, bugs):
        super().__init__()
        self.bugs = {f"/encoder/layer.{site}/Add_output_0": bug for site, bug in bugs.items()}

    def op(self, scope, op_type, *inputs, **attributes):
        result = super().op(scope, op_type, *inputs, **attributes)
        return self.bugs[result](self, result) if result in self.bugs else result


def test_three_real_bugs_give_three_right_folders(tmp_path):
    host = BuggyHost(
        {
            "1/attn/k": kernels.logsumexp_masked,
            "4/attn/out": optimizer.reshape_allowzero,
            "7/mlp/fc1": kernels.modulo_overflow,
        }
    )
    PRESETS["enc_small"].build(host)
    built = host.built(**tokens())
    path, out = tmp_path / "model.onnx", tmp_path / "out"
    path.write_bytes(built.model)
    np.savez(tmp_path / "inputs.npz", **built.inputs)
    report = biopsy_json("repro", path, "-o", out, "--all", "--inputs", tmp_path / "inputs.npz")

    assert counts_by_operators(report) == {"ReduceLogSumExp": 1, "Reshape Reshape": 1, "Mod": 1}
    assert sorted(one["cause"]["optimizers"] for one in report["findings"]) == [[], [], ["ReshapeFusion"]]
    assert "The rest of the model passes" in report["statement"]
    assert {entry.name for entry in out.iterdir()} == {"01", "02", "03", "REPORT.md", "report.json"}
    for name in ("01", "02", "03"):
        assert run_script(out / name).returncode == 1
        assert (tmp_path / "out.private" / name / "names.json").is_file()
        assert f"({name}/REPORT.md)" in (out / "REPORT.md").read_text()
        assert biopsy_json("blame", out / name)["updated"]
    assert not list(out.rglob("names.json"))
    biopsy("audit", out, "--against", path)
    biopsy("audit", out / "02", "--against", path)
    assert "01" in biopsy("blame", out, status=2).stderr


def test_the_cure_of_a_later_failure_is_not_said_to_cure_the_original(tmp_path):
    text = """g (float[4,4] x) => (double[4,4] y) <double low = {0.5}, double high = {6}> {
        t = Transpose<perm = [0, 1]>(x)  g = Gemm(t, w)  d = Cast<to = 11>(g)  r = Relu(d)  y = Clip(r, low, high) }"""
    path = save(parse(text, w=normal(4, 4)), tmp_path / "model.onnx")
    causes = [one["cause"] for one in biopsy_json("repro", path, "-o", tmp_path / "out", "--all")["findings"]]
    assert [(cause["optimizers"], cause["cures_original"]) for cause in causes] == [
        (["FuseReluClip"], False),
        (["GemmTransposeFusion"], None),
    ]


def test_every_unsupported_operator_is_listed(tmp_path):
    path = chain(tmp_path, ["Relu", "Elu", "Selu", "Tanh", "Elu", "Softsign"])
    result = api.reduce(path, tmp_path / "out", check=REJECTS, all=True)
    assert {op_types(one.output / "model.onnx")[0]: one.count for one in result.findings} == {
        "Elu": 2,
        "Selu": 1,
        "Softsign": 1,
    }


@pytest.mark.parametrize("check", [REJECTS, REJECTS + " # {inputs}"], ids=["alike", "each by itself"])
def test_sixty_nodes_of_one_operator_are_one_finding(tmp_path, check):
    path = chain(tmp_path, ["Tanh", "Elu", "Abs"] * 60)
    report = biopsy_json("repro", path, "-o", tmp_path / "out", "--all", "--check", check)
    assert counts_by_operators(report) == {"Elu": 60}
    assert report["checks"] < 100


def test_branches_and_what_follows_them_are_examined(tmp_path):
    text = """g (float[4] x, bool c) => (float[4] y) {
        a = If(c) <then_branch = t () => (float[4] p) { o = Elu(x) p = Selu(o) },
                   else_branch = e () => (float[4] q) { q = Elu(x) }>
        y = Softsign(a) }"""
    report = biopsy_json(
        "repro", save(parse(text), tmp_path / "m.onnx"), "-o", tmp_path / "out", "--all", "--check", REJECTS
    )
    assert counts_by_operators(report) == {"Elu": 2, "Selu": 1, "Softsign": 1}


def test_a_nan_is_not_found_again_in_the_nodes_after_it(tmp_path):
    np.savez(tmp_path / "inputs.npz", v0=np.float32([-1, -2, 3, 4]))
    path = chain(tmp_path, ["Tanh", "Sqrt", "Sigmoid", "Neg", "Abs"])
    report = biopsy_json("reduce", path, "-o", tmp_path / "out", "--all", "--inputs", tmp_path / "inputs.npz")
    assert counts_by_operators(report) == {"Sqrt": 1}


def test_wrong_numbers_are_counted_in_each_place(tmp_path):
    path = chain(tmp_path, ["Softmax", "Tanh", "Neg"] * 3)
    runner = f"{ROOT}/tests/support/faulty_onnx.py:scale=Softmax"
    report = biopsy_json("repro", path, "-o", tmp_path / "out", "--all", "--runner", runner)
    assert counts_by_operators(report) == {"Softmax": 3}


def test_a_spent_budget_keeps_what_was_found_and_resuming_goes_on(tmp_path):
    out, calls = tmp_path / "out", tmp_path / "calls"
    path = chain(tmp_path, ["Relu", "Elu", "Tanh", "Selu", "Abs", "Softsign"])
    arguments = ["repro", path, "-o", out, "--all", "--check", f"printf . >> {calls}; {REJECTS}"]
    short = biopsy_json(*arguments, "--max-checks", 20)
    assert short["out_of_budget"]
    assert 1 <= len(list(out.glob("0*"))) < 3
    assert "there may be more" in (out / "REPORT.md").read_text()

    (out / "01/notes.txt").write_text("mine")
    calls.write_text("")
    whole = biopsy_json(*arguments, "--resume")
    assert set(counts_by_operators(whole)) == set(UNSUPPORTED)
    assert len(calls.read_text()) < whole["checks"]
    assert [path.name for path in (tmp_path / "out.saved.1").rglob("*.*")] == ["notes.txt"]

    biopsy(*[word for word in arguments if word != "--all"], "--force")
    assert not (out / "01").exists()
    assert not (tmp_path / "out.saved.2").exists()
    assert (tmp_path / "out.private/03/names.json").exists()


def test_a_failure_that_cannot_be_shared_does_not_hold_up_the_others(tmp_path):
    text = 'g (float[4] x) => (float[4] y) { a = Elu(x) b = Tanh(a) y = vendor.Selu <recipe = "kingfisher blend"> (b) }'
    out = tmp_path / "out"
    report = biopsy_json("repro", save(parse(text), tmp_path / "m.onnx"), "-o", out, "--all", "--check", REJECTS)
    assert sorted(one["outcome"] for one in report["findings"]) == ["cannot_be_shared", "written"]
    assert len(json.loads((out / "report.json").read_text())["findings"]) == 1
    assert not any(b"kingfisher" in path.read_bytes() for path in out.rglob("*.*"))
    assert len(list((tmp_path / "out.private").glob("0*/best/model.onnx"))) == 1


def test_a_model_that_works_gets_no_folder(tmp_path):
    path = chain(tmp_path, ["Relu"])
    assert biopsy_json("repro", path, "-o", tmp_path / "out", "--all", status=1)["findings"] == []
    assert list(tmp_path.iterdir()) == [path]
