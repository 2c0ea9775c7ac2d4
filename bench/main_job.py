"""The rows of `repro`, `compare --locate` and `bench`. A plain run is `biopsy run` of the same model and inputs."""

import json
import resource
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from buried import TOKENS, bury
from huggingface_hub import hf_hub_download
from large_models import make
from models import PRESETS, Encoder

from measure import Figure, run_in_turn, run_once, watch

LAYER = 9
LONGEST = 336  # Seconds: the aim for 50,000 nodes.
MINILM_TOKENS = "--dim sequence_length=128"


def minilm() -> str:
    return shlex.quote(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def with_bug(folder: Path, preset_name: str, bug: str, tokens: int) -> Path:
    host, preset = make(folder, f"{preset_name}.onnx"), PRESETS[preset_name]
    assert isinstance(preset, Encoder)
    model = folder / f"{preset_name}_{bug}.onnx"
    bury(host, bug, LAYER, preset.width, model, tokens)
    return model


def in_plain_runs(ours: Figure, plain: Figure) -> str:
    return f"{ours.seconds:.3g} s | {ours.seconds / plain.seconds:.1f} plain runs of {plain.seconds:.3g} s"


def large_repro(folder: Path, bug: str) -> str:
    host = make(folder, "enc_3g.onnx")
    model = with_bug(folder, "enc_3g", bug, TOKENS) if bug else host
    tokens = ["--dim", f"seq={TOKENS}"]
    # A model that does not load has no plain run of its own. The first one warms the page cache.
    plain = [watch(["biopsy", "run", host.name, *tokens], folder) for _ in range(2)][1]
    ours = watch(["biopsy", "repro", model.name, "-o", "out/r", "-q", *tokens], folder, 0 if bug else 1)
    memory = f"{ours.all_megabytes:.0f} MB in all processes, and {plain.all_megabytes:.0f} MB for a plain run"
    return f"{in_plain_runs(ours, plain)}, {ours.scratch_gigabytes:.1f} GB of scratch | {memory}"


def repro_beside_polygraphy(folder: Path, polygraphy: Path) -> str:
    tokens = 2 * TOKENS  # The bug needs a square matrix.
    model = with_bug(folder, "enc_1g", "wrong_product", tokens).name
    ours = run_once(f"biopsy repro {model} -o out/r -q --dim seq={tokens}", folder)
    shapes = f"--model-input-shapes input_ids:[1,{tokens}] attention_mask:[1,{tokens}]"
    check = shlex.join([sys.executable, str(Path(__file__).with_name("optimizers_agree.py")), "polygraphy_debug.onnx"])
    theirs = f"cd out && {shlex.quote(str(polygraphy))} debug reduce ../{model} -o r.onnx {shapes} --check {check}"
    peer = run_once(theirs, folder)
    against = f"{peer.seconds / ours.seconds:.1f} times faster than Polygraphy ({peer.seconds:.3g} s)"
    return f"{ours.seconds:.3g} s | {against} | {ours.megabytes:.0f} MB"


def locate_in_minilm(folder: Path) -> str:
    arguments = f"{minilm()} {MINILM_TOKENS}"
    plain, ours = run_in_turn([f"biopsy run {arguments}", f"biopsy compare {arguments} --locate"], folder, rounds=3)
    return f"{in_plain_runs(ours, plain)} | {ours.megabytes:.0f} MB"


def locate_in_many_nodes(folder: Path, name: str, flags: str = "") -> str:
    arguments = f"{make(folder, name).name} --dim seq=8 {flags}"
    plain = run_once(f"biopsy run {arguments} --timeout {LONGEST} --json > out/r || true", folder)
    if json.loads((folder / "out/r").read_text())["failure"]:
        return f"not measured | a plain run takes over {LONGEST} s | "
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    ours = run_once(f"biopsy compare {arguments} --locate --timeout {2 * LONGEST}", folder)
    processor_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return f"{in_plain_runs(ours, plain)}, {processor_seconds:.3g} s of CPU | {ours.megabytes:.0f} MB"


def with_four_jobs(folder: Path) -> str:
    check = "sleep 1; ! { biopsy inspect {model} | grep -qw LeakyRelu && biopsy inspect {model} | grep -qw Elu; }"
    command = f"biopsy reduce {make(folder, 'planted_far.onnx').name} -o out/r -q --check {shlex.quote(check)}"
    figures, results = [], []
    for jobs in (1, 4):
        figures.append(run_once(f"{command} --jobs {jobs}", folder))
        results.append((folder / "out/r/model.onnx").read_bytes())
    one, four = figures
    result = "the same result" if results[0] == results[1] else "another result"
    return f"{four.seconds:.3g} s | {one.seconds / four.seconds:.1f} times faster than one job, with {result} | "


SLOW_IMPORT = """import time, onnxruntime
time.sleep(1)
open("imports", "a").write(".")
FORK_SAFE = True
def load(path):
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs)))
"""


def imports_of_custom_runner(folder: Path) -> str:
    (folder / "slow_import.py").write_text(SLOW_IMPORT.replace('"imports"', repr(str(folder / "out/imports"))))
    ours = run_once(f"biopsy run {make(folder, 'tiny.onnx').name} --inputs samples --runner slow_import.py", folder)
    return f"{ours.seconds:.3g} s | {len((folder / 'out/imports').read_text())} imports of 1 s for 100 runs | "


def sum_of_pieces(folder: Path, arguments: Callable[[], str]) -> str:
    command = f"biopsy bench {arguments()} --per-op --json"
    report = json.loads(subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True).stdout)
    return f"{1e3 * report['sum_less_calls_seconds']:.3g} ms | {report['sum_over_whole']:.2f} times the whole model | "


def rows(folder: Path, polygraphy: Path) -> Iterator[tuple[str, Callable[[], str]]]:
    yield "`repro` of wrong numbers, 3 GB", partial(large_repro, folder, "wrong_product")
    yield "`repro` of an error at load, 3 GB", partial(large_repro, folder, "error_at_load")
    yield "`repro` of a model that does not fail, 3 GB", partial(large_repro, folder, "")
    yield "`repro` with a real check, 1 GB", partial(repro_beside_polygraphy, folder, polygraphy)
    yield "`compare --locate`, MiniLM", partial(locate_in_minilm, folder)
    for size, name in ("5,000", "enc_5k.onnx"), ("50,000", "enc_50k.onnx"):
        locate = partial(locate_in_many_nodes, folder, name)
        yield f"`compare --locate`, {size} nodes", locate
        # onnxruntime's planning of memory grows with the square of the nodes, and hides how the rest grows.
        yield f"`compare --locate`, {size} nodes, `mem_reuse=0`", partial(locate, "--runner onnxruntime:mem_reuse=0")
    yield "`reduce --jobs 4` with a check of 1 s", partial(with_four_jobs, folder)
    yield "A custom runner with a slow import", partial(imports_of_custom_runner, folder)
    yield "`bench --per-op`, MiniLM", partial(sum_of_pieces, folder, lambda: f"{minilm()} {MINILM_TOKENS}")
    yield "`bench --per-op`, ResNet-34", partial(sum_of_pieces, folder, lambda: make(folder, "resnet.onnx").name)
