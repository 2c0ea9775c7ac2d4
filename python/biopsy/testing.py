"""For the user's own tests."""

from __future__ import annotations

from typing import Any

from biopsy import results
from biopsy._arguments import Inputs, Model
from biopsy.commands import compare


def assert_agrees(
    model: Model, inputs: Inputs = None, *, original: Model | None = None, **options: Any
) -> results.Comparison:
    """Raises an AssertionError that names the guilty node, unless the model is right on `runner`.

    It takes the keywords of `compare`. With `original`, the model is held against that.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    result = compare(model, original, inputs=inputs, locate=True, **options)
    if result.verdict != "agree":
        raise AssertionError("\n".join([f"{result.runner} against {result.reference}:", *result.findings]))
    return result
