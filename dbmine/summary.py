"""What a notebook shows of a model."""

import html
from collections.abc import Sequence
from typing import Any

import duckdb

_ROWS, _CHARACTERS, _LINES = 24, 200, 30
_REPORTS = ("coefficients", "clusters", "tree_text")


def first_report(model: Any, names: Sequence[str] = _REPORTS) -> tuple[str, list[dict[str, Any]]]:
    """The name and rows of the first of these reports that suits the model, or nothing."""
    for name in names:
        try:
            return name, getattr(model, name)().to_arrow_table().to_pylist()
        except duckdb.InvalidInputException:
            continue
    return "", []


def as_html(title: str, model: Any) -> str:
    facts = model.model_info().project("key, value").fetchall()
    name, rows = first_report(model, _REPORTS if dict(facts).get("trees", "1") == "1" else ())
    parts = [f"<b>{html.escape(title)}</b>", _table(["key", "value"], facts)]
    if name == "tree_text":
        lines = rows[0]["text"].split("\n")
        shown = [_cut(line) for line in lines[:_LINES]] + [f"... {len(lines) - _LINES:,} more"] * (len(lines) > _LINES)
        parts.append("<pre>" + html.escape("\n".join(shown)) + "</pre>")
    elif rows:
        columns = [column for column in rows[0] if any(row[column] is not None for row in rows)]
        parts.append(_table(columns, [[row[column] for column in columns] for row in rows]))
    # These classes keep MathJax from reading dollar signs in users' text.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    def line(tag: str, cells: Sequence[Any]) -> str:
        texts = ("" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in cells)
        return (
            "<tr>" + "".join(f'<{tag} style="text-align:left">{html.escape(_cut(t))}</{tag}>' for t in texts) + "</tr>"
        )

    lines = [line("td", row) for row in rows[:_ROWS]] + [line("td", [f"... {len(rows) - _ROWS:,} more"])] * (
        len(rows) > _ROWS
    )
    return f"<table>{line('th', columns)}{''.join(lines)}</table>"


def _cut(text: str) -> str:
    return text if len(text) <= _CHARACTERS else text[: _CHARACTERS - 3] + "..."
