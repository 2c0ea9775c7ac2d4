"""Runs `biopsy repro` on models that work, and prints a table. Exits with 1 unless it finds nothing in any."""

import argparse
import sys
import time
from pathlib import Path
from typing import TypeVar

from models import Encoder

from bugs import lite_hosts, onnx_hosts, pytorch
from bugs.workspace import INPUTS, REPORT, Workspace, gist, stored

Value = TypeVar("Value")


def no_bug(_: object, value: Value) -> Value:
    return value


HOSTS = {
    "encoder": onnx_hosts.encoder(no_bug, 0, "attn/q"),
    "half_encoder": onnx_hosts.half_encoder(Encoder, opset=17),
    "resnet": onnx_hosts.resnet(no_bug, "/stem/Relu"),
    "quantized": onnx_hosts.quantized(no_bug, 0),
    "gated_mlp": lite_hosts.gated_mlp(no_bug, 0),
}


def finds_nothing(name: str, biopsy: Path, folder: Path, model: Path, inputs: Path | None, runner: str = "") -> bool:
    """Prints the model's row. An error does not count, since it says nothing about the model."""
    workspace = Workspace(folder)
    workspace.clear()
    flags = ["--inputs", str(inputs.absolute())] if inputs else []
    flags += ["--runner", runner] if runner else []
    start = time.perf_counter()
    repro = workspace.call(biopsy, "repro", model.absolute(), "-o", REPORT, *flags)
    seconds = time.perf_counter() - start

    if workspace.report.exists():
        verdict = "WRONG: a folder"
    elif repro.returncode != 1:
        verdict = f"WRONG: exit status {repro.returncode}"
    elif "there is a hint" in repro.stdout:
        verdict = "right, with a hint"
    else:
        verdict = "right"
    print(f"| `{name}` | {seconds:.1f} | {verdict} | {gist(repro)} |", flush=True)
    return verdict.startswith("right")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bugs.healthy", description=__doc__)
    parser.add_argument("biopsy", type=Path, help="the executable")
    parser.add_argument("models", nargs="*", metavar="MODEL[=INPUTS]", help="tried after the hosts without their bugs")
    parser.add_argument("--folder", type=Path, default=Path("build/healthy"), help="gets each model's log.txt")
    options = parser.parse_args()
    biopsy = options.biopsy.absolute()

    print("| Model | Seconds | Result | biopsy says |\n|---|---|---|---|", flush=True)
    right = []
    for name, build in HOSTS.items():
        folder = options.folder / name
        right.append(finds_nothing(name, biopsy, folder, stored(build, folder), folder / INPUTS))
    for name, (build, runner) in pytorch.HEALTHY.items():
        folder = options.folder / name
        right.append(finds_nothing(name, biopsy, folder, stored(build, folder), folder / INPUTS, runner))
    for number, argument in enumerate(options.models):
        model, _, inputs = argument.partition("=")
        name = Path(model).name
        folder = options.folder / f"{number}.{name}"  # Many models are called model.onnx.
        right.append(finds_nothing(name, biopsy, folder, Path(model), Path(inputs) if inputs else None))
    print(f"\n{sum(right)} of {len(right)} right.")
    return 0 if all(right) else 1


if __name__ == "__main__":
    sys.exit(main())
