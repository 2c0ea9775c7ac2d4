"""What the audit looks for beyond the model, and what it lets pass."""

import json
import os
import socket

import numpy as np
import onnx
import pytest

from support.cli import ROOT, biopsy, biopsy_json
from support.onnx_models import normal, parse, save


@pytest.fixture
def model():
    return parse("g (float[4,8] x) => (float[4,8] y) { y = MatMul(x, w) }", w=normal(8, 8))


def audit_note(model, folder, note, name="notes.txt", **options):
    """What the audit finds in a folder that holds only this note."""
    (folder / "sent").mkdir(exist_ok=True)
    (folder / "sent" / name).write_text(note)
    original = save(model, folder / "model.onnx")
    report = biopsy_json("audit", folder / "sent", "--against", original, status=None, **options)
    return [hit["secret"] for hit in report["hits"]]


@pytest.mark.parametrize(
    ("note", "what"),
    [
        ("written by zofia.", "this machine's user"),
        ("see /srv/people/zn/x", "the home folder"),
        ("see {cwd}/model.onnx", "the working folder"),
        ("on {host}", "this machine's name"),
    ],
)
def test_it_finds_this_machine(model, tmp_path, note, what):
    host = socket.gethostname()
    if "{host}" in note and (host == "localhost" or len(host) < 3):
        pytest.skip("this machine's name could be anyone's")
    options = {"env": os.environ | {"USER": "zofia", "HOME": "/srv/people/zn"}, "cwd": tmp_path}
    found = audit_note(model, tmp_path, note.format(cwd=tmp_path, host=host), **options)
    assert any(what in secret for secret in found)


def test_a_user_with_an_ordinary_name_or_inside_a_word_is_no_hit(model, tmp_path):
    env = os.environ | {"USER": "runner", "LOGNAME": "ann", "HOME": "/root"}
    assert audit_note(model, tmp_path, "the runner cannot open /root/x", env=env) == []


def test_it_finds_the_settings_that_a_map_withholds(model, tmp_path):
    (tmp_path / "sent.private.json").write_text(json.dumps({"version": 1, "names": [], "withheld": ["K9Z2"]}))
    assert audit_note(model, tmp_path, "key=K9Z2") == ["'K9Z2' (a private setting)"]


def test_versions_in_metadata_are_no_secret_but_other_entries_are(model, tmp_path):
    entries = {"runtime": "onnxruntime 1.26.0", "python": "3.11.17", "nightly": "2.4.0.dev20250101"}
    onnx.helper.set_model_props(model, entries | {"address": "10.12.0.17", "build": "falcon 1.26.0"})
    assert audit_note(model, tmp_path, " and ".join(entries.values())) == []
    assert len(audit_note(model, tmp_path, "10.12.0.17 and falcon 1.26.0")) == 2


def test_our_own_script_is_no_hit_but_a_line_added_to_it_is(model, tmp_path):
    model.graph.name = "graph_optimization_level"
    script = (ROOT / "python" / "biopsy" / "workers" / "onnxruntime_driver.py").read_text()
    assert model.graph.name in script
    assert audit_note(model, tmp_path, script, "run.py") == []
    assert len(audit_note(model, tmp_path, f"{script}# {model.graph.name}\n", "run.py")) == 1


@pytest.mark.parametrize("method", ["tag", "pad"])
def test_a_model_that_was_scrambled_before_raises_no_alarm(tmp_path, method):
    text = """g (float[4,8] x) => (float[4,8] y) {
        w = DequantizeLinear(q, scales)  a = MatMul(x, w)  y = Add(a, bias)
    }"""
    weights = {"q": (normal(8, 8) * 40).astype(np.int8), "scales": abs(normal(8)), "bias": normal(8, seed=1)}
    before = save(parse(text, **weights), tmp_path / "0.onnx")
    for generation in (1, 2, 3):
        after = tmp_path / f"{generation}.onnx"
        biopsy("scramble", before, "-o", after, "--method", method)
        biopsy("audit", after, "--against", before)
        before = after
