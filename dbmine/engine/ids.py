"""Ids of any type (items, nodes, group keys): how they cross between SQL and Arrow."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Literal

from dbmine.engine.source import FLOATS, INTEGER_BITS, NULL_TYPE, Column
from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError

# Types whose values Arrow holds exactly and orders as DuckDB does, with the type that carries each back.
_CARRIERS = {
    **{name: "INTEGER" if bits < 32 else "BIGINT" for name, bits in INTEGER_BITS.items() if bits < 64},
    "BOOLEAN": "INTEGER",
    NULL_TYPE: "INTEGER",
    "UBIGINT": "UBIGINT",
    "FLOAT": "DOUBLE",
    "DOUBLE": "DOUBLE",
    "VARCHAR": "VARCHAR",
    "UUID": "VARCHAR",
}
CARRIERS = sorted(set(_CARRIERS.values()))
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_LOSSY_AS_TEXT = re.compile(r"\bUNION\(|\b(?:VARIANT|GEOMETRY)\b(?! )")


@dataclasses.dataclass(frozen=True, eq=False)
class Domain:
    """One space of ids. Every field that shares a Domain shares its integer codes.

    `numbering` says what the driver needs of the codes, from the dearest to the cheapest:

    - "sorted": they follow the values' order in SQL.
    - "stable": their order depends on the values alone, and not on the rows' order.
    - "loose": any order, and some may be of ids that never occur. Small integers are then their own codes.
    - "apart": as "loose", but the ids are never returned, and only one field of one input has them. If that is not
      resident, the domain has no `values`, and the field holds ids or codes that are equal just where the ids are.
    """

    column: Column
    numbering: Literal["sorted", "stable", "loose", "apart"] = "sorted"
    name: str = ""
    """What the user calls the column, if not that."""
    may_overflow: bool = False
    """Whether ids that outgrow the memory go back to their rows, in parts. The domain then has no `values`."""

    def __post_init__(self) -> None:
        if _LOSSY_AS_TEXT.search(_QUOTED.sub("", self.column.type)):
            raise DbmineError(
                f"column {literal(self.column.name)} is of type {self.column.type}, which cannot serve as an id. "
                "Cast it to VARCHAR"
            )

    @property
    def compared_by_sql(self) -> bool:
        """Whether values travel as text, and DuckDB must say which are equal and how they sort."""
        return self.column.collated or self.column.type not in _CARRIERS

    @property
    def title(self) -> str:
        return self.name or self.column.name

    @property
    def may_stay(self) -> bool:
        """Whether rows may keep their ids in place of codes."""
        return self.numbering == "apart" and not self.compared_by_sql

    @property
    def carrier(self) -> str:
        return _CARRIERS.get(self.column.type, "VARCHAR")

    def check_given(self, parameter: str, texts: list[str]) -> None:
        """Refuse ids that a cast would round into other ids, as it turns 1.6 into 2."""
        kind = self.column.type
        if self.column.is_number and kind not in (*FLOATS, NULL_TYPE):
            places = 0 if kind in INTEGER_BITS else int(kind[kind.index(",") + 1 : -1])
            exact = rf"[+-]?\d+(\.\d{{0,{places}}}0*)?"
        else:
            exact = r"[^:]*(00:00(:00(\.0*)?)?)?" if kind == "DATE" else r"(?s).*"
        for text in texts:
            if not re.fullmatch(exact, text):
                raise DbmineError(
                    f"{parameter} holds {literal(text)}, but column {literal(self.column.name)} is {kind}. "
                    "Give values of that column"
                )


def common_column(columns: Mapping[str, Column]) -> Column:
    """One of some parameters' columns, a collated one if there is any, with a type that holds the ids of them all."""
    types = {column.type for column in columns.values()} - {NULL_TYPE} or {"INTEGER"}
    if types & INTEGER_BITS.keys():
        types = {"BIGINT" if name in FLOATS else name for name in types}
    if len(types) == 1:
        [common] = types
    elif types <= INTEGER_BITS.keys():
        signed = any(not name.startswith("U") for name in types)
        wide_enough = (name for name, bits in INTEGER_BITS.items() if bits >= max(map(INTEGER_BITS.__getitem__, types)))
        common = next((name for name in wide_enough if not (signed and name.startswith("U"))), "HUGEINT")
    elif all(name == "VARCHAR" or name.startswith("ENUM(") for name in types):
        common = "VARCHAR"
    else:
        found = ", ".join(f"{name} is {column.type}" for name, column in columns.items())
        raise DbmineError(f"the ids must be of one type, but {found}. Cast them to the same type")
    return dataclasses.replace(max(columns.values(), key=lambda column: column.collated), type=common)
