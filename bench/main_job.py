"""The rows of the commands that run a model, against their aims. A plain run is the fastest of three `biopsy run`s."""

import json
import os
import resource
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import subjects
from buried import TOKENS
from large_models import make
from subjects import Subject, with_bug

from measure import Figure, Row, Watched, aim, fastest, run_once, watch

HERE = Path(__file__).parent


def in_plain_runs(ours: Figure, plain: Figure, most: float | None = None) -> str:
    ratio = ours.seconds / plain.seconds
    verdict = f" {aim(ratio, most)}" if most else ""
    return f"{ours.seconds:.3g} s | {ratio:.1f} plain runs of {plain.seconds:.3g} s{verdict}"


def plain_run(folder: Path, subject: Subject) -> Figure:
    return fastest(shlex.join(["biopsy", "run", *subject.words(folder)]), folder)


def short_job(folder: Path, command: str, subject: Subject, most: float) -> str:
    plain = plain_run(folder, subject)
    ours = fastest(f"biopsy {command} {shlex.join(subject.words(folder))}", folder)
    return f"{in_plain_runs(ours, plain, most)} | {ours.megabytes:.0f} MB"


def watch_repro(folder: Path, subject: Subject, fails: bool) -> Watched:
    return watch(["biopsy", "repro", *subject.words(folder), "-o", "out/r", "-q"], folder, 0 if fails else 1)


def long_repro(
    folder: Path, subject: Subject, most: float | None, fails: bool = True, host: Subject | None = None
) -> str:
    """A model that does not load has only its host's plain run."""
    subject.model(folder)
    plain = plain_run(folder, host or subject)
    ours = watch_repro(folder, subject, fails)
    against = f"{in_plain_runs(ours, plain, most)}, {ours.scratch_gigabytes:.1f} GB of scratch"
    return f"{against} | {ours.all_megabytes:.0f} MB in all processes, and {plain.megabytes:.0f} MB for a plain run"


def repro_beside_polygraphy(folder: Path, polygraphy: Path) -> str:
    tokens = 2 * TOKENS  # The bug needs a square matrix.
    subject = with_bug("enc_1g", "wrong_product", tokens)
    plain_run(folder, subject)  # Warms the page cache.
    ours = run_once(f"biopsy repro {shlex.join(subject.words(folder))} -o out/r -q", folder)
    shapes = f"--model-input-shapes input_ids:[1,{tokens}] attention_mask:[1,{tokens}]"
    check = shlex.join([sys.executable, str(HERE / "optimizers_agree.py"), "polygraphy_debug.onnx"])
    theirs = shlex.join([str(polygraphy), "debug", "reduce", str(subject.model(folder))])
    peer = run_once(f"cd out && {theirs} -o r.onnx {shapes} --check {check}", folder)
    ratio = peer.seconds / ours.seconds
    against = f"{ratio:.1f} times faster than Polygraphy's {peer.seconds:.3g} s {aim(ratio, least=20)}"
    return f"{ours.seconds:.3g} s | {against} | {ours.megabytes:.0f} MB"


def mend(folder: Path, name: str, most_seconds: float) -> str:
    python = Path(os.environ["BIOPSY_PYTHON"]).parents[1] / "converters/bin/python"
    words = [python, "-m", "conversions.published", shutil.which("biopsy"), name, "--folder", folder / "published"]
    table = subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True).stdout
    seconds = float(table.split("|")[-2])
    return f"{seconds:.3g} s | {aim(seconds, most_seconds)} | "


def beside_plain_loop(folder: Path, command: str) -> str:
    subject = subjects.SAMPLES[1000]
    loop = fastest(
        shlex.join([sys.executable, str(HERE / "plain_loop.py"), str(subject.model(folder)), subject.inputs]), folder
    )
    line = f"biopsy {command} {shlex.join(subject.words(folder))}"
    ours = fastest(line, folder) if command == "compare" else run_once(line, folder, is_finding_fine=True)
    ratio = ours.seconds / loop.seconds
    against = f"{ratio:.1f} times a Python loop's {loop.seconds:.3g} s {aim(ratio, 3)}"
    return f"{ours.seconds:.3g} s | {against} | {ours.megabytes:.0f} MB"


def growth(measure: Callable[[int], Watched], most_memory: float = 10) -> str:
    """From `measure(1)` to `measure(10)`."""
    small, large = measure(1), measure(10)
    time, memory = large.seconds / small.seconds, large.all_megabytes / small.all_megabytes
    against = f"{time:.1f} times the time {aim(time, 10)}, {memory:.1f} times the memory {aim(memory, most_memory)}"
    return f"{large.seconds:.3g} s | {against} | {large.all_megabytes:.0f} MB in all processes"


def recording(folder: Path, factor: int) -> Watched:
    words = subjects.DEEP["300m" if factor == 1 else "3g"].words(folder)
    return watch(["biopsy", "extract", *words, "--to", "y", "--record", "-o", "out/y.onnx", "-q"], folder)


def repro_of_weights(folder: Path, factor: int) -> Watched:
    subject = subjects.ENCODER_300M if factor == 1 else subjects.ENCODER_3G
    plain_run(folder, subject)
    return watch_repro(folder, subject, fails=False)


def repro_of_samples(folder: Path, factor: int) -> Watched:
    return watch_repro(folder, subjects.SAMPLES[100 * factor], fails=False)


def check_of_models(folder: Path, factor: int) -> Watched:
    return watch(["biopsy", "check", str(make(folder, f"models_{10 * factor}")), "-o", "out/c", "-q"], folder)


def locate_in_many_nodes(folder: Path, name: str, is_pair: bool = False) -> str:
    """onnxruntime's planning of memory grows with the square of the nodes, and would hide how the rest grows."""
    arguments = f"{make(folder, name).name} --dim seq=8 --runner onnxruntime:mem_reuse=0"
    plain = run_once(f"biopsy run {arguments}", folder)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    ours = run_once(f"biopsy compare {name if is_pair else ''} {arguments} --locate", folder)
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
    ratio = one.seconds / four.seconds
    return f"{four.seconds:.3g} s | {ratio:.1f} times faster than one job {aim(ratio, least=2.5)}, with {result} | "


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


def sum_of_pieces(folder: Path, subject: Subject) -> str:
    command = f"biopsy bench {shlex.join(subject.words(folder))} --per-op --json"
    report = json.loads(subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True).stdout)
    return f"{1e3 * report['sum_less_calls_seconds']:.3g} ms | {report['sum_over_whole']:.2f} times the whole model | "


def rows(folder: Path, polygraphy: Path) -> Iterator[Row]:
    long, repro = partial(long_repro, folder), partial(short_job, folder, "repro -o out/r")
    locate = partial(short_job, folder, "compare --locate")
    yield "`repro` of wrong numbers, 3 GB", partial(long, with_bug("enc_3g", "wrong_product"), 3)
    yield (
        "`repro` of an error at load, 3 GB",
        partial(long, with_bug("enc_3g", "error_at_load"), 4, host=subjects.ENCODER_3G),
    )
    yield "`repro` of a healthy model, 3 GB", partial(long, subjects.ENCODER_3G, 4, fails=False)
    yield "`repro` with a real check, 1 GB", partial(repro_beside_polygraphy, folder, polygraphy)
    healthy = {"MiniLM": subjects.MINILM, "MiniLM in int8": subjects.MINILM_INT8, "detector": subjects.DETECTOR}
    for name, subject in (healthy | {"TFLite model in int8": subjects.TFLITE_INT8}).items():
        yield f"`repro` of a healthy {name}", partial(repro, subject, 8)
    yield "`repro` of InstanceNormalization at 720x720", partial(long, subjects.STYLE, 60)
    yield "`repro` with 30 GB of activations", partial(long, subjects.DEEP["30g"], None)
    yield "`compare --locate`, MiniLM", partial(locate, subjects.MINILM, 4)
    for name, subject in subjects.DECODERS.items():
        yield f"`compare --locate`, {name} with a cache", partial(locate, subject, 8)
    yield "`mend`, MiniLM", partial(mend, folder, "minilm", 18)
    yield "`mend`, distilgpt2", partial(mend, folder, "distilgpt2_int8", 28)
    yield "`compare` of 1,000 samples", partial(beside_plain_loop, folder, "compare")
    yield "`repro` of 1,000 healthy samples", partial(beside_plain_loop, folder, "repro -o out/r")
    yield "`reduce --jobs 4` with a check of 1 s", partial(with_four_jobs, folder)
    yield "Growth of a recording, at ten times the nodes", partial(growth, partial(recording, folder), 2)
    yield "Growth of `repro`, at ten times the weights", partial(growth, partial(repro_of_weights, folder))
    yield "Growth of `repro`, at ten times the samples", partial(growth, partial(repro_of_samples, folder))
    yield "Growth of `check`, at ten times the models", partial(growth, partial(check_of_models, folder))
    for size, name in ("5,000", "enc_5k.onnx"), ("50,000", "enc_50k.onnx"):
        yield f"Growth of `compare --locate`, {size} nodes", partial(locate_in_many_nodes, folder, name)
        yield f"Growth of `compare --locate`, two models of {size}", partial(locate_in_many_nodes, folder, name, True)
    yield "A custom runner with a slow import", partial(imports_of_custom_runner, folder)
    yield "`bench --per-op`, MiniLM", partial(sum_of_pieces, folder, subjects.MINILM)
    yield "`bench --per-op`, ResNet-34", partial(sum_of_pieces, folder, Subject(subjects.made("resnet.onnx")))
