"""A relation on standard output: as a table, as CSV or as JSON."""

import re
import shutil
import sys
import unicodedata
from collections.abc import Iterator

import duckdb
from duckdb import DuckDBPyRelation

from dbmine.engine.sqltext import literal, render

_TERMINAL_ROWS = 40
_BATCH_ROWS = 1 << 16
_STRING_OR_NON_FINITE = re.compile(r'("(?:[^"\\]|\\.)*")|-?Infinity|NaN')
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_RIGHT_ALIGNED = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\)")
_NARROWEST = 12


def print_csv(relation: DuckDBPyRelation) -> None:
    """NULL is an empty field, and empty text is quoted, as in DuckDB's own CSV files."""

    def line(values: list[str]) -> str:
        return "concat_ws(',', " + ", ".join(render("shell/csv_field", value=value) for value in values) + ")"

    header = duckdb.execute(f"SELECT {line(list(map(literal, relation.columns)))}").fetchall()[0][0] + "\n"
    # The header waits for the first rows, so that a query which fails prints nothing.
    for lines in _texts(relation, line(_positions(relation))):
        sys.stdout.write(header + "\n".join(lines) + "\n")
        header = ""
    sys.stdout.write(header)


def print_json(relation: DuckDBPyRelation) -> None:
    """An array of objects. JSON has no infinity or NaN, so they become null."""
    members = ", ".join(
        f"{literal(name)}, {column}"
        for name, column in zip(_unique(relation.columns), _positions(relation), strict=True)
    )
    opening = "[\n"
    for objects in _texts(relation, f"json_object({members})::VARCHAR"):
        text = ",\n".join(objects)
        if "Infinity" in text or "NaN" in text:
            text = _STRING_OR_NON_FINITE.sub(lambda match: match[1] or "null", text)
        sys.stdout.write(opening + text)
        opening = ",\n"
    print("[]" if opening == "[\n" else "\n]")


def print_table(relation: DuckDBPyRelation, max_rows: int | None) -> None:
    """Every column, with doubles rounded to six digits. On a terminal, long text is cut to fit."""
    on_terminal = sys.stdout.isatty()
    max_rows = max_rows or (_TERMINAL_ROWS if on_terminal else sys.maxsize)
    types = [str(kind) for kind in relation.types]
    cells = [
        f"coalesce({_rounded(column) if kind in ('FLOAT', 'DOUBLE') else f'{column}::VARCHAR'}, 'NULL')"
        for column, kind in zip(_positions(relation), types, strict=True)
    ]
    rows: list[list[str]] = [relation.columns]
    total = 0
    for batch in relation.project(f"[{', '.join(cells)}]").to_arrow_reader(_BATCH_ROWS):
        rows += batch.column(0).slice(0, max(min(max_rows - total, len(batch)), 0)).to_pylist()
        total += len(batch)
    rows = [[_CONTROL.sub(lambda match: repr(match[0])[1:-1], cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    numeric = [_RIGHT_ALIGNED.fullmatch(kind) is not None for kind in types]
    if on_terminal:
        _narrow(widths, numeric, shutil.get_terminal_size().columns)
    rows.insert(1, ["-" * width for width in widths])
    for row in rows:
        print("  ".join(map(_fit, row, widths, numeric)).rstrip())
    shown = f", {max_rows:,} shown; see --max-rows" if total > max_rows else ""
    print(f"({total:,} row{'s' * (total != 1)}{shown})\n")


def _positions(relation: DuckDBPyRelation) -> list[str]:
    """The columns by position, since names can repeat."""
    return [f"#{position + 1}" for position in range(len(relation.columns))]


def _unique(names: list[str]) -> list[str]:
    unique: list[str] = []
    for name in names:
        while name in unique:
            name += "_1"
        unique.append(name)
    return unique


def _texts(relation: DuckDBPyRelation, expression: str) -> Iterator[list[str]]:
    for batch in relation.project(expression).to_arrow_reader(_BATCH_ROWS):
        if len(batch):
            yield batch.column(0).to_pylist()


def _rounded(column: str) -> str:
    return (
        f"CASE WHEN abs({column}) BETWEEN 1e5 AND 1e15 THEN printf('%.1f', {column}) ELSE printf('%.6g', {column}) END"
    )


def _narrow(widths: list[int], numeric: list[bool], available: int) -> None:
    """Shrink the widest text columns until the table fits, or they are all narrow."""
    texts = [position for position, is_number in enumerate(numeric) if not is_number]
    for position in texts:
        widths[position] = min(widths[position], available)
    while texts and sum(widths) + 2 * (len(widths) - 1) > available:
        widest = max(texts, key=widths.__getitem__)
        if widths[widest] <= _NARROWEST:
            return
        widths[widest] -= 1


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _fit(text: str, width: int, right: bool) -> str:
    if _width(text) > width:
        text = text[:width]
        while _width(text) > width - 1:
            text = text[:-1]
        text += "…"
    padding = " " * (width - _width(text))
    return padding + text if right else text + padding
