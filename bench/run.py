"""Measures biopsy against `cp` and Polygraphy, and prints the figures of docs/performance.md.

Usage: run.py FOLDER POLYGRAPHY [WORD...]

`biopsy` and `library_call` have to be on the path. FOLDER gets 13 GB of models. With WORDs, only the rows that hold
one are measured.

A first round warms the page cache, and no time includes flushing. A slow large write spends nearly all its time in the
kernel, clearing pages for the page cache and waiting for the file's lock. Polygraphy's `surgeon extract` is given the
types at the cut, which spares it a run; biopsy infers them. Both reducers get a check that only looks for a Softmax.
"""

import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import every_command
import main_job
import small_commands
from large_models import make_all

from measure import Figure, NotMeasuredError, Row, aim, run_in_turn, run_once, watch

ROUNDS = 3
COPY_ROUNDS = 9  # The time of a write varies much more than that of a computation.
LARGE = {
    "1 GB ONNX": "enc_1g.onnx",
    "3 GB ONNX": "enc_3g.onnx",
    "100 MB TFLite": "fc_100m.tflite",
    "2.3 GB TFLite": "fc_2g.tflite",
    "1 GB MindIR": "matmul_1g.mindir",
}
NODE = "/encoder/layer.7/mlp/fc1/MatMul"
NODE_INPUT = "/encoder/layer.7/norm1/LayerNormalization_output_0"
SHAPES = "--model-input-shapes input_ids:[1,1] attention_mask:[1,1]"
# Fails while the model has a Softmax. It reads the graph only, so that the reducers' own work is what is measured.
CHECK = "! biopsy inspect {model} | grep -qw Softmax"


def cells(ours: Figure, comparison: str) -> str:
    return f"{ours.seconds:.3g} s | {comparison} | {ours.megabytes:.0f} MB"


def beside_peer(ours: Figure, peer: Figure) -> str:
    ratio = peer.seconds / ours.seconds
    return cells(ours, f"{ratio:.1f} times faster than Polygraphy ({peer.seconds:.3g} s, {peer.megabytes:.0f} MB)")


class Table:
    def __init__(self, folder: Path, polygraphy: str) -> None:
        self.folder, self.polygraphy = folder, polygraphy

    def against_polygraphy(self, ours: str, theirs: str) -> str:
        try:
            mine, peer = run_in_turn([f"biopsy {ours}", f"{self.polygraphy} {theirs}"], self.folder, ROUNDS)
        except RuntimeError:  # If the fault is ours, this raises it again.
            return cells(run_in_turn([f"biopsy {ours}"], self.folder, ROUNDS)[0], "Polygraphy fails")
        return beside_peer(mine, peer)

    def against_copy(self, ours: str, files: str, most: float, preparation: str = "") -> str:
        if preparation:
            subprocess.run(
                ["biopsy", *preparation.split(), "--force"], cwd=self.folder, check=True, capture_output=True
            )
        mine, copy = run_in_turn([f"biopsy {ours}", f"cp -r {files} out/"], self.folder, COPY_ROUNDS)
        shutil.rmtree(self.folder / "prepared", ignore_errors=True)
        ratio = mine.seconds / copy.seconds
        return cells(mine, f"{ratio:.2f} times `cp`'s {copy.seconds:.3g} s {aim(ratio, most)}")

    def scaling(self, words: str) -> str:
        """`words` may name the `{model}`, and a scrambled `{copy}` of it."""
        commands = []
        for size in "10k", "100k":
            model, copy = f"enc_{size}.onnx", f"copy_{size}.onnx"
            run_once(f"biopsy scramble {model} -o {copy} --force", self.folder)
            commands.append("biopsy " + words.format(model=model, copy=copy))
        small, large = run_in_turn(commands, self.folder, ROUNDS)
        time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
        return cells(large, f"{time:.1f} times the time and {memory:.1f} times the memory of 10,000 nodes")

    def reduction(self) -> str:
        mine = watch(["biopsy", "reduce", "enc_1g.onnx", "-o", "out/r", "-q", "--check", CHECK], self.folder)
        check = shlex.quote(CHECK.format(model="polygraphy_debug.onnx"))
        theirs = f"cd out && {self.polygraphy} debug reduce ../enc_1g.onnx -o r.onnx {SHAPES} --check sh -c {check}"
        peer = run_once(theirs, self.folder)
        return beside_peer(mine, peer)

    def large_repro(self) -> str:
        mine = watch(["biopsy", "repro", "enc_3g.onnx", "-o", "out/r", "-q", "--check", CHECK], self.folder)
        return cells(mine, f"{mine.scratch_gigabytes:.1f} GB of scratch space")

    def job_overhead(self) -> str:
        """What each further run of a tiny model costs, less the runtime's own loading and running."""
        command = "biopsy run tiny.onnx --json --inputs samples"
        one, many = run_in_turn([f"{command}/test_data_set_0", f"{command} > runs.json"], self.folder, ROUNDS)
        runs = json.loads((self.folder / "runs.json").read_text())["samples"]
        loads = {run["load_seconds"] for run in runs}  # Samples that share a load have the same time for it.
        own = (sum(loads) + sum(run["run_seconds"] for run in runs)) / len(runs)
        overhead = (many.seconds - one.seconds) / (len(runs) - 1) - own
        return f"{1e3 * overhead:.1f} ms | beyond the runtime's own {1e3 * own:.1f} ms | "

    def rows(self) -> Iterator[Row]:
        for size, model in [*list(LARGE.items())[:2], ("100,000 nodes", "enc_100k.onnx")]:
            yield f"`inspect`, {size}", partial(self.against_polygraphy, f"inspect {model}", f"inspect model {model}")
        for (size, model), width in zip(LARGE.items(), (1024, 2048), strict=False):
            ours = f"extract {model} -o out/x.onnx --from {NODE_INPUT} --to {NODE}_output_0"
            # Given no types, Polygraphy runs the whole model to learn them, and fails above 2 GB.
            ports = f"--inputs {NODE_INPUT}:[1,1,{width}]:float32 --outputs {NODE}_output_0:float32"
            theirs = f"surgeon extract {model} -o out/x.onnx {ports}"
            yield f"`extract` of one node, {size}", partial(self.against_polygraphy, ours, theirs)
        for size in ("1 GB ONNX", "100 MB TFLite"):
            command = f"explode {LARGE[size]} -o"
            yield (
                f"`explode`, {size}",
                partial(self.against_copy, f"{command} out/x", "prepared", 1.5, f"{command} prepared"),
            )
        for weights, most in ("keep", 1.2), ("random", 1.5):
            for size, model in LARGE.items():
                ours = f"scramble {model} -o out/x --weights {weights}"
                yield f"`scramble --weights {weights}`, {size}", partial(self.against_copy, ours, f"{model}*", most)
        audit = "audit prepared/x --against enc_1g.onnx"
        yield (
            "`audit`, 1 GB ONNX",
            partial(self.against_copy, audit, "enc_1g.onnx", 2, "scramble enc_1g.onnx -o prepared/x"),
        )
        for command in ("explode", "scramble"):
            yield f"`{command}`, 100,000 nodes", partial(self.scaling, command + " {model} -o out/x")
        for words in "unscramble {copy} --map {copy}.private.json -o out/x", "audit {copy} --against {model}":
            yield f"`{words.split()[0]}`, 100,000 nodes", partial(self.scaling, words)
        yield "`reduce --check` to one node, 1 GB ONNX", self.reduction
        yield "`repro --check`, 3 GB ONNX", self.large_repro
        yield "One more sample of a tiny model in a built-in runner", self.job_overhead


def main(folder: Path, polygraphy: Path, words: list[str]) -> None:
    def chosen(rows: Iterator[Row]) -> list[Row]:
        return [(title, measure) for title, measure in rows if not words or any(word in title for word in words)]

    folder.mkdir(parents=True, exist_ok=True)
    of_files = chosen(Table(folder, shlex.quote(str(polygraphy))).rows())
    if of_files:
        make_all(folder)
    print("| Work | Time | Against | Peak memory |\n|---|---|---|---|")
    of_runs = chosen(chain(main_job.rows(folder, polygraphy), every_command.rows(folder)))
    for title, measure in of_runs + of_files + chosen(small_commands.rows(folder)):
        try:
            print(f"| {title} | {measure()} |", flush=True)
        except NotMeasuredError as reason:
            print(f"| {title} | not measured | {reason} | |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).absolute(), sys.argv[3:])
