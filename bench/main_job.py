"""The rows that are measured in plain runs: `biopsy run` of the same model on the same inputs."""

import resource
import shlex
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from buried import TOKENS, bury
from huggingface_hub import hf_hub_download
from large_models import make
from models import PRESETS, Encoder

from measure import run_in_turn, run_once, watch

LAYER = 9


def large_repro(folder: Path, bug: str) -> str:
    host = make(folder, "enc_3g.onnx")
    model = host.with_name(f"{bug}.onnx") if bug else host
    preset = PRESETS["enc_3g"]
    assert isinstance(preset, Encoder)
    if bug:
        bury(host, bug, LAYER, preset.width, model)
    tokens = ["--dim", f"seq={TOKENS}"]
    # A model that does not load has no plain run of its own.
    (plain,) = run_in_turn([shlex.join(["biopsy", "run", host.name, *tokens])], folder, rounds=1)
    ours, gigabytes = watch(["biopsy", "repro", model.name, "-o", "out/r", "-q", *tokens], folder, 0 if bug else 1)
    against = f"{ours.seconds / plain.seconds:.1f} plain runs of {plain.seconds:.2g} s, {gigabytes:.1f} GB of scratch"
    return f"{ours.seconds:.3g} s | {against} | {ours.megabytes:.0f} MB"


def locate_in_minilm(folder: Path) -> str:
    model = shlex.quote(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    arguments = f"{model} --dim sequence_length=128"
    plain, ours = run_in_turn([f"biopsy run {arguments}", f"biopsy compare {arguments} --locate"], folder, rounds=1)
    against = f"{ours.seconds / plain.seconds:.1f} plain runs of {plain.seconds:.2g} s"
    return f"{ours.seconds:.3g} s | {against} | {ours.megabytes:.0f} MB"


def locate_in_many_nodes(folder: Path) -> str:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    ours = run_once(f"biopsy compare {make(folder, 'enc_5k.onnx').name} --locate --dim seq=8", folder)
    processor_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return f"{ours.seconds:.3g} s | {processor_seconds:.3g} s of CPU | {ours.megabytes:.0f} MB"


def rows(folder: Path) -> Iterator[tuple[str, Callable[[], str]]]:
    yield "`repro` of wrong numbers, 3 GB", partial(large_repro, folder, "wrong_product")
    yield "`repro` of an error at load, 3 GB", partial(large_repro, folder, "error_at_load")
    yield "`repro` of a model that does not fail, 3 GB", partial(large_repro, folder, "")
    yield "`compare --locate`, MiniLM", partial(locate_in_minilm, folder)
    yield "`compare --locate`, 5,000 nodes", partial(locate_in_many_nodes, folder)
