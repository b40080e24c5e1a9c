"""A relation on standard output: as a table, as CSV or as JSON."""

import itertools
import re
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Iterator

import duckdb
from duckdb import DuckDBPyRelation

from dbmine.engine.source import FLOATS, NULL_TYPE, Column
from dbmine.engine.sqltext import literal, render

_TERMINAL_ROWS = 40
_BATCH_ROWS = 1 << 16
_STRING_OR_NON_FINITE = re.compile(r'("(?:[^"\\]|\\.)*")|-?Infinity|NaN')
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def print_csv(relation: DuckDBPyRelation) -> None:
    """NULL is an empty field, and empty text is quoted, as in DuckDB's own CSV files."""

    def line(values: list[str], types: list[str]) -> str:
        fields = [
            f"coalesce({value}::VARCHAR, '')" if _is_number(kind) else render("shell/csv_field", value=value)
            for value, kind in zip(values, types, strict=True)
        ]
        return f"concat_ws(',', {', '.join(fields)})"

    names = list(map(literal, relation.columns))
    header = duckdb.execute(f"SELECT {line(names, ['VARCHAR'] * len(names))}").fetchall()[0][0] + "\n"
    # The header waits for the first rows, so that a query which fails prints nothing.
    for lines in _texts(relation, line(_positions(relation), _types(relation))):
        sys.stdout.write(header + "\n".join(lines) + "\n")
        header = ""
    sys.stdout.write(header)


def print_json(relation: DuckDBPyRelation) -> None:
    """An array of objects. JSON has no infinity or NaN, so they become null."""
    values = [
        f"CASE WHEN isfinite({column}) THEN {column} END" if kind in FLOATS else column
        for column, kind in zip(_positions(relation), _types(relation), strict=True)
    ]
    members = ", ".join(f"{literal(name)}, {v}" for name, v in zip(_unique(relation.columns), values, strict=True))
    opening = "[\n"
    for objects in _texts(relation, f"json_object({members})::VARCHAR"):
        text = ",\n".join(objects)
        # Those within lists and structs are still there.
        if "Infinity" in text or "NaN" in text:
            text = _STRING_OR_NON_FINITE.sub(lambda match: match[1] or "null", text)
        sys.stdout.write(opening + text)
        opening = ",\n"
    print("[]" if opening == "[\n" else "\n]")


def print_table(relation: DuckDBPyRelation, max_rows: int | None) -> None:
    """Doubles are rounded to six digits. A terminal gets as many columns as fit, with long text cut."""
    on_terminal = sys.stdout.isatty()
    max_rows = max_rows or (_TERMINAL_ROWS if on_terminal else sys.maxsize)
    types = _types(relation)
    cells = ", ".join(f"coalesce({_cell(*column)}, 'NULL')" for column in zip(_positions(relation), types, strict=True))
    rows: list[list[str]] = [relation.columns]
    total = 0
    for batch in relation.project(f"[{cells}]").to_arrow_reader(_BATCH_ROWS):
        rows += batch.column(0).slice(0, max(min(max_rows - total, len(batch)), 0)).to_pylist()
        total += len(batch)
    rows = [_escaped(rows[0]), *(line for row in rows[1:] for line in _lines(row))]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    if on_terminal:
        widths = _fitting(widths, shutil.get_terminal_size().columns)
    numeric = list(map(_is_number, types))
    rows.insert(1, ["-" * width for width in widths])
    for row in rows:
        print("  ".join(map(_fit, row, widths, numeric, strict=False)).rstrip())
    notes = [f"{total:,} row{'s' * (total != 1)}"]
    if total > max_rows:
        notes.append(f"{max_rows:,} shown, see --max-rows")
    if len(widths) < len(types):
        notes.append(f"no room for {', '.join(rows[0][len(widths) :])}")
    print(f"({'; '.join(notes)})\n")


def _lines(row: list[str]) -> list[list[str]]:
    """Text of several lines, such as a tree, goes on below its row."""
    if "".join(row).isprintable():
        return [row]
    return list(map(_escaped, itertools.zip_longest(*(cell.split("\n") for cell in row), fillvalue="")))


def _escaped(cells: Iterable[str]) -> list[str]:
    return [_CONTROL.sub(_escape, cell) for cell in cells]


def _positions(relation: DuckDBPyRelation) -> list[str]:
    """The columns by position, since names can repeat."""
    return [f"#{position + 1}" for position in range(len(relation.columns))]


def _types(relation: DuckDBPyRelation) -> list[str]:
    return list(map(str, relation.types))


def _is_number(kind: str) -> bool:
    return Column("", kind).is_number and kind != NULL_TYPE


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


def _cell(column: str, kind: str) -> str:
    if kind in FLOATS:
        return f"printf(CASE WHEN abs({column}) BETWEEN 1e5 AND 1e15 THEN '%.1f' ELSE '%.6g' END, {column})"
    if kind == "VARCHAR[]":
        # A cast would quote and escape the texts.
        return f"'[' || array_to_string([coalesce(text, 'NULL') FOR text IN {column}], ', ') || ']'"
    return f"{column}::VARCHAR"


def _fitting(widths: list[int], available: int) -> list[int]:
    """The widths of the leading columns that fit, once the widest are cut, though to no less than a third."""
    for most in range(available, available // 3 - 1, -1):
        cut = [min(width, most) for width in widths]
        if sum(cut) + 2 * (len(cut) - 1) <= available:
            break
    ends = itertools.accumulate(width + 2 for width in cut)
    return [width for width, end in zip(cut, ends, strict=True) if end - 2 <= available]


def _escape(match: re.Match[str]) -> str:
    return repr(match[0])[1:-1]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _fit(text: str, width: int, right: bool) -> str:
    if text.isascii() and len(text) <= width:
        return text.rjust(width) if right else text.ljust(width)
    if _width(text) > width:
        text = text[:width]
        while _width(text) > width - 1:
            text = text[:-1]
        text += "…"
    padding = " " * (width - _width(text))
    return padding + text if right else text + padding
