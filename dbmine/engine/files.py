"""A table parameter that is a file's path. DuckDB reads it; these are the checks that it does not make."""

import re
from collections.abc import Sequence

from dbmine.engine.sqltext import identifier, literal, render
from dbmine.errors import DbmineError

CHECK_THE_FILE = "If it is a file, check its header and separators, or read it in a CTE with read_csv(...)"
_CSV_FILE = re.compile(r"(?is).+\.[ct]sv(\.gz|\.zst)?")
_JSON_FILE = re.compile(r"(?is).+\.(json|jsonl|ndjson)(\.gz|\.zst)?")
# Folders such as year=2026 add columns that are not in the file.
_MAY_BE_PARTITIONED = re.compile(r"(?s).*[=*?\[].*[/\\].*|.*\*\*.*")
_WHOLE_LINE = re.compile(r"[,;|\t]|^```")
_NAME_PART = r'(?:"(?:[^"]|"")+"|[^".]+)'
_QUALIFIED_NAME = re.compile(rf"{_NAME_PART}(?:\.{_NAME_PART})*")


def is_csv(name: str) -> bool:
    return _CSV_FILE.fullmatch(name) is not None


def is_text_file(name: str) -> bool:
    return is_csv(name) or _JSON_FILE.fullmatch(name) is not None


def is_path(name: str) -> bool:
    return is_text_file(name) or name.lower().endswith(".parquet")


def as_table_name(name: str) -> str | None:
    """The SQL of a name that could be either a Parquet file's or a table's."""
    if not re.fullmatch(rf"(?i)(?:{_NAME_PART}\.){{1,2}}parquet", name):
        return None
    return ".".join(part if part.startswith('"') else identifier(part) for part in re.findall(_NAME_PART, name))


def is_unnamed(column: str) -> bool:
    return re.fullmatch(r"column\d+", column) is not None


def table_sql(name: str) -> str:
    """A FROM item for a table's name or a file's path. Neither is ever read as SQL."""
    if is_csv(name):
        return _read_csv(name)
    if _JSON_FILE.fullmatch(name):
        # From the first rows alone, DuckDB may take a column for integers, and then read 1.5 as 2.
        return f"read_json({literal(name)}, sample_size = -1)"
    return f"query_table({literal(name if _QUALIFIED_NAME.fullmatch(name) else identifier(name))})"


def check_header(path: str, names: Sequence[str]) -> None:
    first, *others = names
    if not others and _WHOLE_LINE.search(first):
        raise DbmineError(
            f"{literal(path)} was read as one column, {literal(first)}. Take out any line that has fewer "
            "separators than the header, such as one of spaces; or read it in a CTE with read_csv(..., delim = ...)"
        )
    if len(others) > 1 and all(map(is_unnamed, others)) and not is_unnamed(first):
        raise DbmineError(
            f"{literal(path)} begins with {literal(first)}, which looks like a title and not a header. Take "
            "out the lines above the header, or read the file in a CTE with read_csv(..., skip = ...)"
        )


def csv_sql(path: str, integers: Sequence[str], fractional_ids: Sequence[str]) -> str:
    """A FROM item that fails where DuckDB would change a value of those columns in silence."""
    rows, checks = _read_csv(path), [_ids_stay_apart(identifier(name)) for name in fractional_ids]
    whole = {column: _whole_number(column) for column in map(identifier, integers)}
    if whole and _MAY_BE_PARTITIONED.fullmatch(path):
        # `types` may not name a column that a folder adds, and the schema does not tell which those are.
        texts = ", ".join(f"{column}::VARCHAR AS {column}" for column in whole)
        counts = " + ".join(f"count({sql})" for sql in whole.values())
        checks.append(f"SELECT {counts} FROM (SELECT {texts} FROM texts)")
    elif whole:
        as_text = _read_csv(path, f", types = {literal(dict.fromkeys(integers, 'VARCHAR'))}")
        rows = f"(SELECT * REPLACE ({', '.join(f'{sql} AS {column}' for column, sql in whole.items())}) FROM {as_text})"
    for check in checks:
        rows = render("engine/csv_checked", rows=rows, texts=_read_csv(path, ", all_varchar = true"), check=check)
    return rows


def _read_csv(path: str, options: str = "") -> str:
    # DuckDB would drop a row that starts with #, as #N/A and the order #1001 do, for a comment.
    return f"read_csv({literal(path)}, comment = ''{options})"


def _whole_number(column: str) -> str:
    return render(
        "engine/csv_integer",
        column=column,
        before=literal(f"dbmine: column {column} begins with whole numbers, but later holds '"),
        after=literal("'. Read the file in a CTE with read_csv(..., sample_size = -1)"),
    )


def _ids_stay_apart(column: str) -> str:
    return render(
        "engine/csv_ids",
        column=column,
        before=literal(f"dbmine: column {column} holds '"),
        shortened=literal("', a long id that a spreadsheet has rounded. Save the file again with that column as text"),
        merged=literal(
            "', which DuckDB reads as one number. If they are codes, read the file in a CTE with "
            "read_csv(..., all_varchar = true); if they are equal, in a CTE as it is"
        ),
    )
