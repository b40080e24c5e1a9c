"""Python's tables as relations of a given connection."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from dbmine.engine.connections import connection_of
from dbmine.engine.sqltext import identifier, render

_LOSSY_IN_ARROW = ("BIT", "TIME WITH TIME ZONE", "UHUGEINT")


class Held:
    """A relation's rows in memory, which any connection can read with their types."""

    def __init__(self, relation: DuckDBPyRelation, con: DuckDBPyConnection | None) -> None:
        self._rows = _with_texts(relation, _LOSSY_IN_ARROW).to_arrow_table()
        self._casts = _casts(relation)
        self.home = con or connection_of(relation) or relation
        """Where the rows came from. A relation stands for a connection that lacks the functions."""

    def relation(self, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
        """The rows on a connection, by default where they came from."""
        place = self.home if con is None else con
        if isinstance(place, DuckDBPyConnection):
            return place.from_arrow(self._rows).select(*self._casts)
        _dbmine_held = self._rows
        found = place.query("__dbmine_place", "FROM _dbmine_held")
        assert found is not None
        return found.select(*self._casts)

    def __arrow_c_schema__(self) -> Any:
        return self._rows.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        return self._rows.__arrow_c_stream__(requested_schema)


def relation_on(con: DuckDBPyConnection, table: Any, function: str, parameter: str) -> DuckDBPyRelation:
    if isinstance(table, Held):
        return table.relation(con)
    if isinstance(table, DuckDBPyRelation):
        return (
            table
            if _are_together(table, con.values([1]))
            else _copied(table, con, function, streamed=parameter == "source")
        )
    packages = {kind.__module__.partition(".")[0] for kind in type(table).__mro__}
    if "pandas" in packages and hasattr(table, "columns"):
        return con.from_df(_with_lists(table))
    if packages & {"polars", "pyarrow"} or hasattr(table, "__arrow_c_stream__"):
        return con.from_arrow(table)
    raise TypeError(
        f"{function}(): {parameter} must be a name, a path, a relation, or a pandas, Polars or Arrow table, "
        f"not {type(table).__name__}"
    )


def _with_lists(frame: Any) -> Any:
    """The frame with sets and pandas arrays as lists. DuckDB would read each as its printed text."""

    def as_list(cell: Any) -> Any:
        return list(cell) if isinstance(cell, set | frozenset) or hasattr(cell, "isna") else cell

    for position, kind in enumerate(frame.dtypes):
        if kind.name == "object" and any(
            as_list(cell) is not cell for cell in frame.iloc[:, position].dropna().head(1)
        ):
            frame = frame.copy(deep=False)
            frame.isetitem(position, frame.iloc[:, position].map(as_list))
    return frame


def _are_together(relation: DuckDBPyRelation, other: DuckDBPyRelation) -> bool:
    """Whether they belong to one connection."""
    try:
        other.set_alias("__dbmine_other").cross(relation)
    except duckdb.InvalidInputException:
        return False
    return True


class _Stream:
    """A relation as a plain Arrow source, which any connection can read."""

    def __init__(self, relation: DuckDBPyRelation) -> None:
        self._relation = relation
        self._schema = relation.limit(0).to_arrow_table().schema

    def __arrow_c_schema__(self) -> Any:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        return self._relation.__arrow_c_stream__(requested_schema)


def _copied(relation: DuckDBPyRelation, con: DuckDBPyConnection, function: str, streamed: bool) -> DuckDBPyRelation:
    """A connection has one stream open at a time, so only one of its relations can be `streamed`."""
    tests = relation.limit(0).aggregate(render("engine/collated", column="first(COLUMNS(*))"))
    if any(tests.fetchall()[0]):
        raise TypeError(
            f"{function}(): a collation cannot be read from another connection. Pass the relation's as con="
        )
    # Arrow counts nanoseconds, which overflow at 292 years.
    sent = _with_texts(relation, [*_LOSSY_IN_ARROW, "INTERVAL"])
    return con.from_arrow(_Stream(sent) if streamed else sent.to_arrow_table()).select(*_casts(relation))


def _with_texts(relation: DuckDBPyRelation, kinds: Sequence[str]) -> DuckDBPyRelation:
    """With text in place of these types, however deep they lie."""
    pattern = rf"""("[^"]*"|'[^']*')|\b(?:{"|".join(kinds)})(?=[,)\[]|$)"""
    own = list(map(str, relation.types))
    sent = [re.sub(pattern, lambda match: match[1] or "VARCHAR", kind) for kind in own]
    return relation if sent == own else relation.select(*_casts(relation, map(duckdb.sqltype, sent)))


def _casts(relation: DuckDBPyRelation, kinds: Iterable[Any] | None = None) -> list[duckdb.Expression]:
    """By default back to its own types, since Arrow has no UUID, ENUM or HUGEINT of DuckDB's kind."""
    columns = zip(relation.columns, kinds or relation.types, strict=True)
    return [duckdb.SQLExpression(identifier(name)).cast(kind).alias(name) for name, kind in columns]
