"""What the commands return. Each field is the one of the same name in the command's JSON."""

from __future__ import annotations

import dataclasses
import functools
import io
import types
import typing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from biopsy._display import Displayed

T = TypeVar("T")


def from_json(kind: type[T], data: Any) -> T:
    """Leaves out the fields that a dataclass lacks, so a newer executable may add some."""
    if data is None or typing.get_origin(kind) is dict:
        return typing.cast(T, data)
    if typing.get_origin(kind) is types.UnionType:
        return typing.cast(T, from_json(typing.get_args(kind)[0], data))
    if typing.get_origin(kind) is list:
        return typing.cast(T, [from_json(typing.get_args(kind)[0], item) for item in data])
    if dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        return kind(**{name: from_json(hints[name], data[name]) for name in hints if name in data})
    return typing.cast(T, (Path(data) if data else None) if kind is Path else data)


@dataclass(frozen=True)
class Value:
    name: str
    type: str
    constant: bool
    quantization: dict[str, list[float]] | None = None


@dataclass(frozen=True)
class Node:
    region: int
    index: int
    op: str
    name: str
    inputs: list[Value | None]
    outputs: list[Value | None]
    attributes: dict[str, str]
    derived: dict[str, str]


@dataclass(frozen=True)
class Region:
    name: str
    role: str
    nodes: int


@dataclass(frozen=True)
class Weights:
    type: str
    tensors: int
    parameters: int
    bytes: int


@dataclass(frozen=True)
class TensorSummary:
    name: str
    type: str
    preview: str
    count: int
    min: float
    max: float
    mean: float
    deviation: float
    zeros: int
    nans: int
    infinities: int


@dataclass(frozen=True)
class Inspection(Displayed):
    format: str
    file_bytes: int
    properties: dict[str, str]
    inputs: list[Value]
    outputs: list[Value]
    signatures: list[str]
    node_count: int
    operators: dict[str, int]
    regions: list[Region]
    weights: list[Weights]
    nodes: list[Node] = field(default_factory=list)
    tensor: TensorSummary | None = None


@dataclass(frozen=True)
class Extraction(Displayed):
    files: list[Path]
    nodes: int
    weight_bytes: int
    inputs: list[str]
    outputs: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Origin:
    model: str
    op: str
    node: str
    region: int
    index: int


@dataclass(frozen=True)
class Piece(Origin):
    """Its paths are relative to the output folder."""

    file: Path
    count: int
    inputs: Path | None = None
    outputs: Path | None = None
    origins: list[Origin] = field(default_factory=list)


@dataclass(frozen=True)
class Skipped(Origin):
    reason: str


@dataclass(frozen=True)
class Explosion(Displayed):
    recorded_with: str | None
    pieces: list[Piece]
    skipped: list[Skipped]
    warnings: list[str]


@dataclass(frozen=True)
class Disclosure(Displayed):
    replaced: list[str]
    visible: list[str]
    warnings: list[str]
    original_bytes: int = 0


@dataclass(frozen=True)
class Scrambling(Displayed):
    model: Path
    map: Path
    data: list[Path]
    disclosure: Disclosure


@dataclass(frozen=True)
class GlowScrambling(Displayed):
    files: list[Path]
    map: Path
    disclosure: Disclosure


@dataclass(frozen=True)
class Shader(Displayed):
    source: str
    parameters: list[str]
    objects: list[str]
    shared: list[str]


@dataclass(frozen=True)
class Unscrambling(Displayed):
    text: str
    replaced: int
    output: Path | None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Hit:
    file: str
    place: str
    secret: str


@dataclass(frozen=True)
class Audit(Displayed):
    hits: list[Hit]
    disclosed: list[str]
    files: int
    bytes: int


@dataclass(frozen=True)
class Failure:
    kind: str
    phase: str
    signal: int
    exit_status: int
    message: str


@dataclass(frozen=True)
class Sample:
    load_seconds: float
    run_seconds: float
    outputs: list[TensorSummary]


@dataclass(frozen=True)
class Run(Displayed):
    runner: str
    runtime: str
    samples: list[Sample]
    failure: Failure | None
    files: list[Path]
    warnings: list[str] = field(default_factory=list)
    placement: dict[str, int] = field(default_factory=dict)
    _saved: list[bytes] = field(default_factory=list, repr=False, compare=False)

    @functools.cached_property
    def arrays(self) -> Any:
        """The outputs by name, or a list of those if there were several samples. Empty after a failure."""
        from biopsy.workers.npz_files import load_values  # Only arrays need NumPy.

        samples = [load_values(io.BytesIO(content)) for content in self._saved] or [{}]
        return samples[0] if len(samples) == 1 else samples


@dataclass(frozen=True)
class Change:
    before: int
    after: int


@dataclass(frozen=True)
class Cause(Displayed):
    """`first_bad`, `first_fixed` and `releases` are set only by `blame` with `versions`."""

    kind: str
    statement: str
    optimizers: list[str]
    alternatives: list[list[str]]
    keys: str
    workaround: str
    cures_original: bool | None
    first_bad: str | None = None
    first_fixed: str | None = None
    releases: list[dict[str, str]] = field(default_factory=list)
    stage: str | None = None
    passing_stages: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Blame(Displayed):
    fails: bool
    statement: str
    failure: Failure | None
    details: list[str]
    cause: Cause | None
    checks: int
    updated: Path | None


@dataclass(frozen=True)
class Reduction(Displayed):
    """`output` is None unless `outcome` is "written"; `statement` then says why."""

    outcome: str
    statement: str
    failure: Failure | None
    failure_rate: float
    details: list[str]
    checks: int
    out_of_budget: bool
    nodes: Change
    weight_bytes: Change
    graph: str
    disclosure: Disclosure
    original_data: list[str]
    other_failures: list[str]
    output: Path | None
    private_folder: Path | None
    hint: dict[str, str] | None = None
    """A `node` on which a second opinion disagrees, and the `command` that reduces the disagreement."""
    changes_outputs: bool | None = None
    title: str = ""
    cause: Cause | None = None
    findings: list[Reduction] = field(default_factory=list)
    """With `all`, one for each distinct failure. Its `count` says in how many places of the model it occurs."""
    count: int = 1
    runs: int = 1
    placement: dict[str, int] = field(default_factory=dict)
    has_generated_inputs: bool = False
    warnings: list[str] = field(default_factory=list)


Row = dict[str, Any]
"""A row of a table, with the columns of `--csv`."""


@dataclass(frozen=True)
class Comparison(Displayed):
    verdict: str
    findings: list[str]
    runner: str
    reference: str
    tolerance: dict[str, float]
    warnings: list[str]
    first: Row | None
    group: list[Row] = field(default_factory=list)
    outputs: list[Row] = field(default_factory=list)
    nodes: list[Row] = field(default_factory=list)
    figures: list[Row] = field(default_factory=list)
    segments: list[Row] = field(default_factory=list)
    worst: list[Row] = field(default_factory=list)
    matching: dict[str, int] | None = None
    placement: dict[str, int] = field(default_factory=dict)
    later_run: Row | None = None


@dataclass(frozen=True)
class Decibels:
    """None stands for an infinite figure."""

    before: float | None
    after: float | None


@dataclass(frozen=True)
class HeldOut:
    samples: int
    sqnr_db: Decibels
    figures: dict[str, list[Row]]


@dataclass(frozen=True)
class Mending(Displayed):
    """Unless the target is `reached`, `output` is None and each `after` is that of the best model found."""

    reached: bool
    output: Path | None
    findings: list[str]
    restored: list[Row]
    exclude: list[str]
    exclude_option: str
    bytes: Change
    original_bytes: int
    samples: int
    sqnr_db: Decibels
    figures: dict[str, list[Row]]
    held_out: HeldOut | None
    curve: list[Row]
    matching: dict[str, int]
    warnings: list[str]


@dataclass(frozen=True)
class Benchmark(Displayed):
    findings: list[str]
    runner: str
    reference: str
    warnings: list[str]
    model: list[Row] = field(default_factory=list)
    pieces: list[Row] = field(default_factory=list)
