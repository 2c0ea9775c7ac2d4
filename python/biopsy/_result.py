"""What the classes in results.py have in common, and how they are made from JSON."""

from __future__ import annotations

import dataclasses
import functools
import io
import types
import typing
from pathlib import Path
from typing import Any, TypeVar

from biopsy._display import Displayed

T = TypeVar("T")


class Result(Displayed):
    """A command's result, or a part of one."""


class Row(Result, dict[str, Any]):
    """Besides having fields, it is its own JSON object, which is what a table library takes."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class WithArrays(Result):
    _saved: list[bytes] = dataclasses.field(default_factory=list, repr=False, compare=False)

    @functools.cached_property
    def arrays(self) -> Any:
        """The outputs by name, or a list of those if there were several samples. Empty after a failure."""
        from biopsy.workers.npz_files import load_values  # Only arrays need NumPy.

        samples = [load_values(io.BytesIO(content)) for content in self._saved] or [{}]
        return samples[0] if len(samples) == 1 else samples


_field_types = functools.cache(typing.get_type_hints)


def from_json(kind: type[T], data: Any) -> T:
    """Leaves out the fields that a dataclass lacks, so a newer executable may add some."""
    if data is None or typing.get_origin(kind) is dict:
        return typing.cast(T, data)
    if typing.get_origin(kind) is types.UnionType:
        return typing.cast(T, from_json(typing.get_args(kind)[0], data))
    if typing.get_origin(kind) is list:
        return typing.cast(T, [from_json(typing.get_args(kind)[0], item) for item in data])
    if not dataclasses.is_dataclass(kind):
        return typing.cast(T, (Path(data) if data else None) if kind is Path else data)
    result = kind(**{name: from_json(hint, data[name]) for name, hint in _field_types(kind).items() if name in data})
    if isinstance(result, Row):
        result.update(data)
    return result
