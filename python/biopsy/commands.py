"""A function per command. Each keyword is the flag of the same name; docs/commands.md describes them."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from biopsy import results
from biopsy._arguments import Inputs, Invocation, Model, PathLike, invoke
from biopsy._callback import CheckFunction
from biopsy._executable import call, flags
from biopsy._function_runner import RunnerFunction
from biopsy._result import from_json
from biopsy._torch import is_torch_model
from biopsy.capturing import capturing


def inspect(
    model: Model, *, nodes: bool | str = False, tensor: str | None = None, **options: Any
) -> results.Inspection:
    """Describes a model without reading its weights."""
    return from_json(results.Inspection, invoke("inspect", [model], nodes=nodes, tensor=tensor, **options))


def extract(
    model: Model,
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
    options.update(from_=from_, to=to, nodes=nodes, around=around, record=record)
    return from_json(results.Extraction, invoke("extract", [model], output=output, inputs=inputs, **options))


def explode(
    models: Model | Sequence[Model],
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
    is_one = isinstance(models, str | bytes | bytearray | memoryview) or not isinstance(models, Iterable)
    listed: Any = [models] if is_one or is_torch_model(models) else list(typing.cast(Sequence[Model], models))
    options.update(op=op, unique=unique, weights=weights, record=record)
    return from_json(results.Explosion, invoke("explode", listed, output=output, inputs=inputs, **options))


def scramble(
    model: Model,
    output: PathLike,
    *,
    method: Literal["tag", "pad", "letters"] = "tag",
    weights: Literal["random", "keep", "zeros"] = "random",
    **options: Any,
) -> results.Scrambling:
    """Replaces a model's names and weights, and drops all other text."""
    options.update(method=method, weights=weights)
    return from_json(results.Scrambling, invoke("scramble", [model], output=output, **options))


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


def audit(path: Model, *, against: Model, map: PathLike | None = None) -> results.Audit:
    """Searches a file or folder for a private model's names, text and weights."""
    return from_json(results.Audit, invoke("audit", [path], against=against, map=map))


def run(
    model: Model, *, runner: str | RunnerFunction | None = None, inputs: Inputs = None, **options: Any
) -> results.Run:
    """Runs a model in another process. A crash, error or hang of the runtime is in the result's `failure`."""
    with Invocation() as invocation:
        asked = options.pop("output", None)
        output = asked or invocation.folder() / "outputs.npz"
        document = invocation.run("run", [model], runner=runner, inputs=inputs, output=output, **options)
        result = from_json(results.Run, document)
        saved = [Path(file).read_bytes() for file in result.files]
    return dataclasses.replace(result, files=result.files if asked else [], _saved=saved)


def compare(
    model: Model, other: Model | None = None, *, locate: bool = False, inputs: Inputs = None, **options: Any
) -> results.Comparison:
    """Compares one model on two runners, or a converted model with its original, which may be a PyTorch module."""
    models = [model] if other is None else [model, other]
    return from_json(results.Comparison, invoke("compare", models, locate=locate, inputs=inputs, **options))


def mend(
    converted: Model,
    original: Model,
    output: PathLike,
    *,
    sqnr: float | None = None,
    inputs: Inputs = None,
    **options: Any,
) -> results.Mending:
    """Writes the converted model with as few of the original's layers as reach `sqnr`, `cosine` or `top1`."""
    document = invoke("mend", [converted, original], output=output, sqnr=sqnr, inputs=inputs, **options)
    return from_json(results.Mending, document)


def bench(model: Model, *, per_op: bool = False, inputs: Inputs = None, **options: Any) -> results.Benchmark:
    """Times a model, or a folder of pieces."""
    return from_json(results.Benchmark, invoke("bench", [model], per_op=per_op, inputs=inputs, **options))


def reduce(
    model: Model, output: PathLike, *, inputs: Inputs = None, check: str | CheckFunction | None = None, **options: Any
) -> results.Reduction:
    """Cuts a failing model down, keeping its names and weights."""
    return from_json(results.Reduction, invoke("reduce", [model], output=output, inputs=inputs, check=check, **options))


def repro(
    model: Model, output: PathLike, *, inputs: Inputs = None, check: str | CheckFunction | None = None, **options: Any
) -> results.Reduction:
    """Turns a failing model into a tiny anonymous bug report."""
    return from_json(results.Reduction, invoke("repro", [model], output=output, inputs=inputs, check=check, **options))


def blame(model: Model, *, inputs: Inputs = None, versions: bool | str = False, **options: Any) -> results.Blame:
    """Names the optimiser behind the failure of a model or a repro folder. `versions` may be a range, "1.20..1.26"."""
    return from_json(results.Blame, invoke("blame", [model], inputs=inputs, versions=versions, **options))


def check(paths: PathLike | Iterable[PathLike], output: PathLike, **options: Any) -> results.Check:
    """Runs every model on every `runner` and through every `convert`, each of which may be a list."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    return from_json(results.Check, call("check", listed, flags(output=output, **options)))


@contextlib.contextmanager
def capture(output: PathLike, *, samples: int = 8, force: bool = False) -> Iterator[list[results.CapturedModel]]:
    """Saves what this process runs meanwhile. Once the block has ended, the list has the models and their commands."""
    call("capture", [], [*flags(output=output, force=force), "true"])  # Makes the folder.
    folder, models = os.path.abspath(output), list[results.CapturedModel]()
    try:
        with capturing(folder, samples):
            yield models
    finally:
        models += from_json(results.Capture, call("capture", [], flags(output=folder))).models
