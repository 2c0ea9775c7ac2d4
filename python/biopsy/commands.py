"""A function per command. Each keyword is the flag of the same name; docs/commands.md describes them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from biopsy import results
from biopsy._callback import COMMAND, CheckFunction, serving
from biopsy._executable import call, flags
from biopsy._janitor import scratch_folder
from biopsy.results import from_json

PathLike = str | os.PathLike[str]
Inputs = PathLike | Mapping[str, Any] | None
"""A path, or NumPy arrays by input name."""


@contextlib.contextmanager
def _input_flags(
    inputs: Inputs, shape: Mapping[str, Sequence[int]] | None = None, **others: Any
) -> Iterator[list[str]]:
    """Turns the keywords that all running commands share into flags, and arrays into a file."""
    others["shape"] = [f"{name}={'x'.join(map(str, sizes))}" for name, sizes in (shape or {}).items()]
    others["dim"] = [f"{name}={size}" for name, size in others.get("dim", {}).items()]
    others["range"] = [f"{name}={low},{high}" for name, (low, high) in others.get("range", {}).items()]
    if not isinstance(inputs, Mapping):
        yield flags(inputs=inputs, **others)
        return
    from biopsy.workers.npz_files import save_values  # Only arrays need NumPy.

    with scratch_folder() as folder:
        save_values(f"{folder}/inputs.npz", dict(inputs))
        yield flags(inputs=f"{folder}/inputs.npz", **others)


def inspect(model: PathLike, *, nodes: bool = False, tensor: str | None = None, **options: Any) -> results.Inspection:
    """Describes a model without reading its weights."""
    return from_json(results.Inspection, call("inspect", [model], flags(nodes=nodes, tensor=tensor, **options)))


def extract(
    model: PathLike,
    output: PathLike,
    *,
    from_: Sequence[str] = (),
    to: Sequence[str] = (),
    nodes: str | None = None,
    around: str | int | None = None,
    record: bool = False,
    inputs: Inputs = None,
    **options: Any,
) -> results.Extraction:
    """Writes part of a model as a model of its own."""
    with _input_flags(
        inputs, output=output, from_=from_, to=to, nodes=nodes, around=around, record=record, **options
    ) as words:
        return from_json(results.Extraction, call("extract", [model], words))


def explode(
    models: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    op: Sequence[str] = (),
    unique: bool = False,
    weights: Literal["keep", "random", "strip"] = "keep",
    record: bool = False,
    inputs: Inputs = None,
    **options: Any,
) -> results.Explosion:
    """Writes each node as a model of its own."""
    paths = [models] if isinstance(models, str | os.PathLike) else models
    with _input_flags(inputs, output=output, op=op, unique=unique, weights=weights, record=record, **options) as words:
        return from_json(results.Explosion, call("explode", paths, words))


def scramble(
    model: PathLike,
    output: PathLike,
    *,
    method: Literal["tag", "pad", "letters"] = "tag",
    weights: Literal["random", "keep"] = "random",
    **options: Any,
) -> results.Scrambling:
    """Replaces a model's names and weights, and drops all other text."""
    words = flags(output=output, method=method, weights=weights, **options)
    return from_json(results.Scrambling, call("scramble", [model], words))


def unscramble(file: PathLike | None = None, *, map: PathLike, text: str = "", **options: Any) -> results.Unscrambling:
    """Puts the original names back into a file, or into `text`."""
    return from_json(results.Unscrambling, call("unscramble", [file] if file else [], flags(map=map, **options), text))


def glow_scramble(input_model: PathLike, output_model: PathLike, **options: Any) -> results.GlowScrambling:
    """Changes the names, and only the names, in a Glow bug report."""
    words = flags(input_model=input_model, output_model=output_model, **options)
    # Glow spells its flags with underscores.
    words = [
        "--" + name[2:].replace("-", "_") + "".join(rest) for name, *rest in (word.partition("=") for word in words)
    ]
    return from_json(results.GlowScrambling, call("glow-scramble", [], words))


def rename_shader(file: PathLike, *, to: Mapping[str, str] | None = None, **options: Any) -> results.Shader:
    """Renames a shader template's parameters and objects."""
    pairs = [f"{old}={new}" for old, new in (to or {}).items()]
    return from_json(results.Shader, call("shader rename", [file], flags(to=pairs, **options)))


def merge_shaders(target: PathLike, incoming: PathLike, **options: Any) -> results.Shader:
    """Joins two templates under the names that the delegate gives when it fuses them."""
    return from_json(results.Shader, call("shader merge", [target, incoming], flags(**options)))


def audit(path: PathLike, *, against: PathLike, map: PathLike | None = None) -> results.Audit:
    """Searches a file or folder for a private model's names, text and weights."""
    return from_json(results.Audit, call("audit", [path], flags(against=against, map=map)))


def run(model: PathLike, *, runner: str | None = None, inputs: Inputs = None, **options: Any) -> results.Run:
    """Runs a model in another process. A crash, error or hang of the runtime is in the result's `failure`."""
    with _input_flags(inputs, runner=runner, **options) as words:
        return from_json(results.Run, call("run", [model], words))


def compare(
    model: PathLike, other: PathLike | None = None, *, locate: bool = False, inputs: Inputs = None, **options: Any
) -> results.Comparison:
    """Compares one model on two runners, or two models on one."""
    with _input_flags(inputs, locate=locate, **options) as words:
        return from_json(results.Comparison, call("compare", [model, other] if other else [model], words))


def mend(
    converted: PathLike,
    original: PathLike,
    output: PathLike,
    *,
    sqnr: float,
    inputs: Inputs = None,
    **options: Any,
) -> results.Mending:
    """Writes the converted model with as few bytes' worth of the original's layers as reach `sqnr` decibels."""
    with _input_flags(inputs, output=output, sqnr=sqnr, **options) as words:
        return from_json(results.Mending, call("mend", [converted, original], words))


def bench(model: PathLike, *, per_op: bool = False, inputs: Inputs = None, **options: Any) -> results.Benchmark:
    """Times a model, or a folder of pieces."""
    with _input_flags(inputs, per_op=per_op, **options) as words:
        return from_json(results.Benchmark, call("bench", [model], words))


def _search(command: str, model: PathLike, check: str | CheckFunction | None, **options: Any) -> results.Reduction:
    with (
        serving(check) if callable(check) else contextlib.nullcontext() as variables,
        _input_flags(check=COMMAND if callable(check) else check, **options) as words,
    ):
        return from_json(results.Reduction, call(command, [model], words, variables=variables))


def reduce(
    model: PathLike,
    output: PathLike,
    *,
    inputs: Inputs = None,
    check: str | CheckFunction | None = None,
    **options: Any,
) -> results.Reduction:
    """Cuts a failing model down, keeping its names and weights."""
    return _search("reduce", model, check, output=output, inputs=inputs, **options)


def repro(
    model: PathLike,
    output: PathLike,
    *,
    inputs: Inputs = None,
    check: str | CheckFunction | None = None,
    **options: Any,
) -> results.Reduction:
    """Turns a failing model into a tiny anonymous bug report."""
    return _search("repro", model, check, output=output, inputs=inputs, **options)


def blame(model: PathLike, *, inputs: Inputs = None, versions: bool | str = False, **options: Any) -> results.Blame:
    """Names the optimiser behind the failure of a model or a repro folder. `versions` may be a range, "1.20..1.26"."""
    with _input_flags(inputs, versions=versions, **options) as words:
        return from_json(results.Blame, call("blame", [model], words))
