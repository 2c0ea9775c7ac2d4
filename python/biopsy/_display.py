"""Shows a result in a notebook, as tables."""

from __future__ import annotations

import dataclasses
import html
from typing import Any

MOST_ROWS = 20
DEEPEST = 4


class Displayed:
    def _repr_html_(self) -> str:
        return f"<div><b>{type(self).__name__}</b>{_render(self, 0)}</div>"


def _fields(value: Any) -> dict[str, Any] | None:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.repr}
    return value if isinstance(value, dict) else None


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


def _text(value: Any) -> str:
    text = html.escape(f"{value:.6g}" if isinstance(value, float) else str(value))
    text = text.encode(errors="backslashreplace").decode()  # A path need not be UTF-8, but a notebook has to be.
    # A notebook would take text between dollar signs for a formula, but leaves code alone.
    return f"<pre>{text}</pre>" if "\n" in text else f"<code>{text}</code>"


def _table(head: list[str], rows: list[list[str]], total: int) -> str:
    def row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{cell}</{tag}>' for cell in cells) + "</tr>"

    rest = f"<div>and {total - len(rows)} more</div>" if total > len(rows) else ""
    return f"<table>{row('th', head) if head else ''}{''.join(row('td', cells) for cells in rows)}</table>{rest}"


def _render(value: Any, depth: int) -> str:
    fields = _fields(value)
    if _is_empty(value):
        return ""
    if fields is None and not isinstance(value, list):
        return _text(value)
    if depth > DEEPEST:
        return "..."
    if fields is not None:
        filled = [(name, item) for name, item in fields.items() if not _is_empty(item)]
        shown = filled[:MOST_ROWS] if isinstance(value, dict) else filled
        return _table([], [[_text(name), _render(item, depth + 1)] for name, item in shown], len(filled))
    records = [_fields(item) or {"": item} for item in value[:MOST_ROWS]]
    columns = list(dict.fromkeys(name for record in records for name, item in record.items() if not _is_empty(item)))
    rows = [[_render(record.get(name), depth + 1) for name in columns] for record in records]
    return _table([html.escape(name) for name in columns if columns != [""]], rows, len(value))
