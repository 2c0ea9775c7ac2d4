"""Models with a key-value cache work without input files."""

import numpy as np
import pytest

from support import decoders
from support.cli import ROOT, biopsy, biopsy_json
from support.onnx_models import op_types, save


@pytest.mark.parametrize(
    "build", [decoders.like_gpt2, decoders.like_llama, decoders.like_whisper, decoders.bare_attention]
)
def test_every_command_works_with_no_input_flags(tmp_path, build):
    model = save(build(), tmp_path / "model.onnx")
    assert biopsy_json("compare", model, "--locate")["verdict"] == "agree"
    pieces = biopsy_json("bench", model, "--per-op", "--seconds", "0.01")["pieces"]
    assert pieces and [piece["note"] for piece in pieces if piece["note"]] == []
    assert biopsy_json("explode", model, "--record", "-o", tmp_path / "pieces")["warnings"] == []
    biopsy("scramble", model, "-o", tmp_path / "scrambled.onnx")
    for path in (model, tmp_path / "scrambled.onnx"):
        outputs = biopsy_json("run", path)["samples"][0]["outputs"]
        assert [output["nans"] + output["infinities"] for output in outputs] == [0] * len(outputs)


def outputs_of(tmp_path, model, *flags):
    biopsy("run", save(model, tmp_path / "model.onnx"), "-o", tmp_path / "out.npz", *flags)
    return np.load(tmp_path / "out.npz")


@pytest.mark.parametrize("mask_length", ["past + seq", "past + 1", "total"])
def test_the_mask_and_the_positions_follow_the_lengths(tmp_path, mask_length):
    outputs = outputs_of(tmp_path, decoders.like_gpt2(mask_length), "--dim", "past=4", "seq=3", "batch=2")
    assert outputs["present.0.key"].shape == (2, 2, 7, 8)
    assert outputs["seen"].tolist() == [[4, 5, 6]] * 2


@pytest.mark.parametrize("build", [decoders.like_gpt2, decoders.like_llama])
def test_a_prompt_gets_an_empty_cache(tmp_path, build):
    np.savez(tmp_path / "prompt.npz", input_ids=np.arange(5)[None], attention_mask=np.ones((1, 5), np.int64))
    assert outputs_of(tmp_path, build(), "--inputs", tmp_path / "prompt.npz")["present.0.key"].shape == (1, 2, 5, 8)


@pytest.mark.parametrize("past", [0, 3])
def test_the_switch_says_whether_the_cache_is_filled(tmp_path, past):
    outputs = outputs_of(tmp_path, decoders.like_whisper(), "--dim", f"past={past}", "frames=10")
    assert outputs["seen"].tolist() == [past > 0]


def test_a_fused_operator_gets_lengths_that_agree(tmp_path):
    assert outputs_of(tmp_path, decoders.bare_attention(), "--dim", "p=5", "s=3")["nk"].shape == (1, 1, 8, 16)


def test_repro_finds_a_bug_in_a_decoder(tmp_path):
    model, runner = (
        save(decoders.like_gpt2(), tmp_path / "model.onnx"),
        f"{ROOT}/tests/support/faulty_onnx.py:scale=Softmax",
    )
    biopsy("repro", model, "--runner", runner, "-o", tmp_path / "out")
    assert op_types(tmp_path / "out" / "model.onnx") == ["Softmax"]


def test_cache_ports_are_one_line(tmp_path):
    model = save(decoders.like_llama(), tmp_path / "model.onnx")
    described = biopsy("inspect", model).stdout
    assert "past_key_values.{0..2}.{key,value}: 6 x float32[batch,2,past,8]" in described
    for text in (described, biopsy("run", model).stdout):
        assert text.count("present.") == 1
    assert len(biopsy_json("inspect", model)["inputs"]) == 8
