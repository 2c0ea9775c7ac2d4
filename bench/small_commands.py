"""The rows of `capture` and of the commands that only rename, each beside its floor."""

import json
import shlex
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import subjects
from large_models import make

from measure import Row, aim, run_in_turn

ROUNDS = 5
HERE = Path(__file__).parent


def beside(folder: Path, ours: str, floor: str, name_of_floor: str) -> str:
    mine, least = run_in_turn([ours, floor], folder, ROUNDS)
    ratio = mine.seconds / least.seconds
    against = f"{ratio:.1f} times {name_of_floor}'s {least.seconds:.3g} s {aim(ratio, 3)}"
    return f"{mine.seconds:.3g} s | {against} | {mine.megabytes:.0f} MB"


def capture_of_many_runs(folder: Path) -> str:
    subject = subjects.SAMPLES[1000]
    program = shlex.join([sys.executable, str(HERE / "plain_loop.py"), str(subject.model(folder)), subject.inputs])
    return beside(folder, f"biopsy capture -o out/c -- {program}", program, "the program")


def capture_of_large_model(folder: Path) -> str:
    load = f"import onnxruntime; onnxruntime.InferenceSession({str(make(folder, 'enc_1g.onnx'))!r})"
    program = shlex.join([sys.executable, "-c", load])
    floor = f"cp enc_1g.onnx out/ && {program}"
    return beside(folder, f"biopsy capture -o out/c -- {program}", floor, "a copy and the program")


def scrambled(folder: Path, name: str) -> Path:
    """Its map is `scrambled.onnx.private.json`."""
    result = folder / "scrambled.onnx"
    subprocess.run(["biopsy", "scramble", make(folder, name), "-o", result, "--force"], check=True, capture_output=True)
    return result


def unscramble_model(folder: Path) -> str:
    model = scrambled(folder, "enc_1g.onnx")
    try:
        ours = f"biopsy unscramble {model.name} --map {model.name}.private.json -o out/x.onnx"
        return beside(folder, ours, f"cp {model.name} out/", "`cp`")
    finally:
        model.unlink()


def unscramble_log(folder: Path) -> str:
    """A copy replaces nothing, so the floor is `sed` with a single pattern for all names."""
    model = scrambled(folder, "enc_10k.onnx")
    lines = (f"[W:runtime] node X__{number % 9000} falls back to the CPU in run {number}\n" for number in range(10**6))
    (folder / "log.txt").write_text("".join(lines))
    ours = f"biopsy unscramble log.txt --map {model.name}.private.json -o out/x.txt"
    return beside(folder, ours, "sed 's/X__[0-9]*/name/' log.txt > out/x.txt", "`sed`")


def glow_scramble(folder: Path) -> str:
    archive = make(folder, "glow_1g.zip").name
    ours = f"biopsy glow-scramble -input_model {archive} -output_model out/x.zip"
    return beside(folder, ours, f"cp {archive} out/", "`cp`")


def shader(folder: Path, command: str) -> str:
    """Each line has a parameter of its own."""
    names = [f"gain{number}" for number in range(2000)]
    source = "".join(f"value_0 += $weights[gid.z + {number}]$ * ${name}.x$;\n" for number, name in enumerate(names))
    (folder / "shader.json").write_text(json.dumps({"source": source, "parameters": names, "objects": ["weights"]}))
    return beside(folder, f"biopsy shader {command} -o out/x.json", "biopsy --version", "`--version`")


def rows(folder: Path) -> Iterator[Row]:
    yield "`capture` of 2,000 runs", partial(capture_of_many_runs, folder)
    yield "`capture` of a load, 1 GB", partial(capture_of_large_model, folder)
    yield "`unscramble` of a model, 1 GB", partial(unscramble_model, folder)
    yield "`unscramble` of a log, 1,000,000 lines", partial(unscramble_log, folder)
    yield "`glow-scramble`, 1 GB", partial(glow_scramble, folder)
    yield "`shader rename`, 2,000 lines", partial(shader, folder, "rename shader.json --scramble")
    yield "`shader merge`, 2,000 lines each", partial(shader, folder, "merge shader.json shader.json")
