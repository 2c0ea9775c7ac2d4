"""Cuts a failing neural network down to a small anonymous model that still fails."""

from biopsy import results, testing
from biopsy._executable import BiopsyError
from biopsy.commands import (
    audit,
    bench,
    blame,
    capture,
    check,
    compare,
    explode,
    extract,
    glow_scramble,
    inspect,
    mend,
    merge_shaders,
    reduce,
    rename_shader,
    repro,
    run,
    scramble,
    unscramble,
)

__all__ = [
    "BiopsyError",
    "audit",
    "bench",
    "blame",
    "capture",
    "check",
    "compare",
    "explode",
    "extract",
    "glow_scramble",
    "inspect",
    "mend",
    "merge_shaders",
    "reduce",
    "rename_shader",
    "repro",
    "results",
    "run",
    "scramble",
    "testing",
    "unscramble",
]
