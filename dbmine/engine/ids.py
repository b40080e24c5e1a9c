"""Ids of any type (items, nodes, group keys): how they cross between SQL and Arrow."""

import dataclasses
import re
from collections.abc import Mapping

from dbmine.engine.source import INTEGER_BITS, Column
from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError

# Types whose values Arrow holds exactly and orders as DuckDB does, with the type that carries each back.
_CARRIERS = {
    **{name: "INTEGER" if bits < 32 else "BIGINT" for name, bits in INTEGER_BITS.items() if bits < 64},
    "BOOLEAN": "INTEGER",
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

    Codes follow the values' order in SQL when `ordered`. Otherwise they follow some order that depends on the
    values alone, which is quicker to find. With `gaps`, small integers are their own codes, and some codes are
    then of ids that never occur.
    """

    column: Column
    ordered: bool = True
    gaps: bool = False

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
    def carrier(self) -> str:
        return _CARRIERS.get(self.column.type, "VARCHAR")

    def check_given(self, parameter: str, texts: list[str]) -> None:
        """Refuse ids that a cast would round into other ids, as it turns 1.6 into 2."""
        if self.column.type in INTEGER_BITS:
            for text in texts:
                if not re.fullmatch(r"[+-]?\d+(\.0*)?", text):
                    raise DbmineError(
                        f"{parameter} holds {literal(text)}, but column {literal(self.column.name)} holds whole "
                        "numbers. Give values of that column"
                    )


def common_column(columns: Mapping[str, Column]) -> Column:
    """The first of some parameters' columns, with a type that holds the ids of them all."""
    types = {column.type for column in columns.values()} - {'"NULL"'} or {"INTEGER"}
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
    collated = any(column.collated for column in columns.values())
    return dataclasses.replace(next(iter(columns.values())), type=common, collated=collated)
