"""A table parameter as the planner sees it: a name and typed columns, and no rows."""

import dataclasses
import difflib
import functools
import re
from collections.abc import Iterable

from dbmine.engine import files
from dbmine.engine.sqltext import identifier, literal, render
from dbmine.errors import DbmineError

INTEGER_BITS = {
    "TINYINT": 7,
    "UTINYINT": 8,
    "SMALLINT": 15,
    "USMALLINT": 16,
    "INTEGER": 31,
    "UINTEGER": 32,
    "BIGINT": 63,
    "UBIGINT": 64,
    "HUGEINT": 127,
    "UHUGEINT": 128,
}
NULL_TYPE = '"NULL"'
FLOATS = ("FLOAT", "DOUBLE")
_LIST_SUFFIX = re.compile(r"\[\d*\]$")
_TYPE_TOKEN = re.compile(r""""(?:[^"]|"")*"|'(?:[^']|'')*'|[(),]""")
_FIELD = re.compile(r'(?:"((?:[^"]|"")*)"|(\S+)) (.*)', re.DOTALL)
_COLUMNS_LISTED = 20


@dataclasses.dataclass(frozen=True)
class Column:
    name: str
    type: str
    collated: bool = False

    @property
    def sql(self) -> str:
        return identifier(self.name)

    def sql_as(self, common: Column) -> str:
        """The column, cast if need be to a type that `common_column` chose for it."""
        if self.type in FLOATS and common.type in INTEGER_BITS:
            message = literal(f"dbmine: the other ids are whole numbers, but column {self.sql} holds ")
            return render("engine/whole_number", column=self.sql, type=common.type, message=message)
        return self.sql if self.type == common.type else f"{self.sql}::{common.type}"

    @property
    def is_list(self) -> bool:
        return _LIST_SUFFIX.search(self.type) is not None

    @property
    def is_number(self) -> bool:
        is_decimal = self.type.startswith("DECIMAL(") and not self.is_list
        return is_decimal or self.type in (*INTEGER_BITS, *FLOATS, NULL_TYPE)

    @property
    def element(self) -> Column:
        """A list column's elements. The schema does not show their collation, so text is taken to have one."""
        element_type = _LIST_SUFFIX.sub("", self.type)
        return Column(self.name, element_type, collated=element_type == "VARCHAR")

    @property
    def fields(self) -> dict[str, Column]:
        """A STRUCT column's fields by name. Any other column has none."""
        if not self.type.startswith("STRUCT(") or self.is_list:
            return {}
        depth, start, fields = 0, len("STRUCT("), {}
        for token in _TYPE_TOKEN.finditer(self.type):
            depth += (token[0] == "(") - (token[0] == ")")
            if (depth, token[0]) in ((1, ","), (0, ")")):
                if field := _FIELD.fullmatch(self.type[start : token.start()].strip()):
                    name = field[2] or field[1].replace('""', '"')
                    fields[name] = Column(name, field[3])
                start = token.end()
        return fields


@dataclasses.dataclass(frozen=True)
class Source:
    name: str
    columns: tuple[Column, ...]
    is_remote: bool = False
    """Whether it is Parquet files that a cluster can read."""

    def __post_init__(self) -> None:
        if files.is_csv(self.name):
            files.check_header(self.name, [column.name for column in self.columns])

    @property
    def sql(self) -> str:
        return self.sql_with_ids(())

    def sql_with_ids(self, ids: Iterable[Column]) -> str:
        """A FROM item, for a reader that takes those columns for ids."""
        if not files.is_csv(self.name):
            return files.table_sql(self.name)
        integers = [column.name for column in self.columns if column.type == "BIGINT"]
        return files.csv_sql(self.name, integers, [column.name for column in ids if column.type == "DOUBLE"])

    def find(self, name: str) -> Column | None:
        return self._by_name.get(folded(name))

    @functools.cached_property
    def _by_name(self) -> dict[bytes, Column]:
        return {folded(column.name): column for column in self.columns}

    def column(self, parameter: str, name: str, hint: str = "") -> Column:
        """The column that a parameter names, or an error that shows what there is."""
        column = self.find(name)
        if column is not None:
            return column
        names = [column.name for column in self.columns]
        listed = ", ".join(map(literal, names[:_COLUMNS_LISTED])) + ", ..." * (len(names) > _COLUMNS_LISTED)
        close = difflib.get_close_matches(name, names, n=1)
        fix = f"Did you mean {literal(close[0])}?" if close else f"Name one of them with {parameter} := ..."
        if not hint and (len(names) == 1 or (not close and any(map(files.is_unnamed, names[1:])))):
            fix = f"{files.CHECK_THE_FILE}."
        raise DbmineError(
            f"{parameter}: the table has no column {literal(name)}. Its columns are {listed}. {fix} {hint}".rstrip()
        )


def folded(name: str) -> bytes:
    """A name as DuckDB compares it, which ignores the case of ASCII letters only."""
    return name.encode().lower()
