"""What every format has to do."""

import json

import numpy as np
import pytest

from support.adapters import ADAPTERS
from support.cli import EXECUTABLE, biopsy, biopsy_json
from support.runtimes import assert_identical, leaves, load_values


@pytest.fixture(params=ADAPTERS, ids=lambda adapter: adapter.name)
def adapter(request):
    return request.param


@pytest.fixture
def model(adapter, tmp_path):
    return adapter.make(tmp_path)


def test_the_format_is_known_from_the_content(adapter, model):
    report = biopsy_json("inspect", model.rename(model.with_name("wei ß.bin")), "--nodes")
    assert (report["version"], report["format"]) == (1, adapter.name)
    assert report["operators"][adapter.culprit] == 1


def test_writing_it_unedited_loses_nothing(adapter, model):
    copy = model.with_stem("copy")
    biopsy("extract", model, "-o", copy)
    assert adapter.content(copy) == adapter.content(model)


def test_one_node_can_be_extracted(adapter, model):
    node = next(node for node in biopsy_json("inspect", model, "--nodes")["nodes"] if node["op"] == adapter.culprit)
    biopsy("extract", model, "-o", model.with_stem("part"), "--nodes", node["index"])
    assert adapter.op_types(model.with_stem("part")) == [adapter.culprit]
    assert adapter.secrets[-1] not in model.with_stem("part").read_bytes()


def test_every_node_becomes_a_piece_that_gives_the_recorded_values(adapter, model, tmp_path):
    flags = ["--record", *adapter.runner_flags] if adapter.run else []
    biopsy("explode", model, tmp_path / "pieces", *flags)
    pieces = json.loads((tmp_path / "pieces" / "manifest.json").read_text())["pieces"]
    assert [piece["op"] for piece in pieces] == adapter.op_types(model)
    for piece in pieces:
        path = tmp_path / "pieces" / piece["file"]
        assert adapter.op_types(path) == [piece["op"]]
        if adapter.run:
            outputs = adapter.run(path, load_values(path.with_name(piece["inputs"])))
            assert_identical(list(outputs.values()), list(load_values(path.with_name(piece["outputs"])).values()))


def test_scrambling_leaks_nothing_and_still_runs(adapter, model):
    scrambled = model.with_stem("scrambled")
    biopsy("scramble", model, "-o", scrambled)
    for secret in adapter.secrets:
        assert secret in model.read_bytes()
        assert secret not in scrambled.read_bytes()
    assert adapter.op_types(scrambled) == adapter.op_types(model)
    biopsy("audit", scrambled, "--against", model)
    biopsy("audit", model, "--against", model, status=1)
    if adapter.run:
        names = [port["name"] for port in biopsy_json("inspect", scrambled)["inputs"]]
        outputs = adapter.run(scrambled, dict(zip(names, adapter.inputs().values(), strict=True)))
        assert all(np.isfinite(array).all() and array.std() > 0 for array in leaves(list(outputs.values())))


def test_scrambling_is_repeatable_and_follows_the_seed(model):
    def scrambled(name, seed):
        biopsy("scramble", model, "-o", model.with_stem(name), "--seed", seed)
        return model.with_stem(name).read_bytes()

    assert scrambled("a", 1) == scrambled("b", 1) != scrambled("c", 2)


def test_names_come_back(adapter, model):
    scrambled, restored = model.with_stem("scrambled"), model.with_stem("restored")
    biopsy("scramble", model, "-o", scrambled, "--weights", "keep")
    biopsy("unscramble", scrambled, "--map", f"{scrambled}.private.json", "-o", restored)
    before, after = biopsy_json("inspect", model, "--nodes"), biopsy_json("inspect", restored, "--nodes")
    assert [node["outputs"] for node in after["nodes"]] == [node["outputs"] for node in before["nodes"]]
    if adapter.run:
        assert_identical(*(list(adapter.run(path, adapter.inputs()).values()) for path in (restored, model)))


def test_a_culprit_reduces_to_one_operator(adapter, model, tmp_path):
    check = f"! {EXECUTABLE} inspect {{model}} | grep -qw {adapter.culprit}"
    biopsy("repro", model, "-o", tmp_path / "out", "--check", check)
    result = tmp_path / "out" / f"model{model.suffix}"
    assert adapter.op_types(result) == [adapter.culprit]
    if adapter.run:
        assert adapter.run(result, load_values(tmp_path / "out" / "inputs.npz"))


@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
@pytest.mark.parametrize("command", ["extract", "explode", "scramble", "repro"])
def test_a_truncated_file_is_refused_and_leaves_nothing(model, tmp_path, command, share):
    data = model.read_bytes()
    model.write_bytes(data[: int(len(data) * share)])
    before = set(tmp_path.iterdir())
    message = biopsy(command, model, "-o", tmp_path / "out", status=2).stderr
    assert str(model) in message
    assert "truncated" in message
    assert set(tmp_path.iterdir()) == before


def test_damage_anywhere_gives_a_result_or_a_clear_error(model, tmp_path):
    data, rng = model.read_bytes(), np.random.default_rng(0)
    for _ in range(25):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[rng.integers(0, len(data), 4)] = rng.integers(0, 256, 4)
        model.write_bytes(damaged)
        result = biopsy("scramble", model, "-o", tmp_path / "out", "--force", status=None, errors="replace")
        assert result.returncode in (0, 2), result.stderr
        assert "internal error" not in result.stderr


def test_the_input_is_never_replaced(model):
    before = model.read_bytes()
    assert "would destroy the input" in biopsy("scramble", model, "-o", model, "--force", status=2).stderr
    assert model.read_bytes() == before
