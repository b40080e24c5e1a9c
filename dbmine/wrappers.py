"""Each SQL function as a Python function that returns a lazy DuckDB relation."""

import inspect
import os
import weakref
from collections.abc import Callable
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from dbmine.engine.register import register
from dbmine.engine.sqltext import identifier, literal
from dbmine.spec import Function


def wrapper(function: type[Function]) -> Callable[..., DuckDBPyRelation]:
    declared = function.parameters()
    positional, keyword = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    names = {("data" if parameter.name == "source" else parameter.name): parameter for parameter in declared}
    signature = inspect.Signature(
        [
            inspect.Parameter(name, positional, default=inspect.Parameter.empty if p.required else p.default)
            for name, p in names.items()
        ]
        + [inspect.Parameter("con", keyword, default=None)]
    )

    def call(*args: Any, **kwargs: Any) -> DuckDBPyRelation:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{function.name}() {error}") from None
        con = given.pop("con", None)
        arguments = {names[name].name: value for name, value in given.items()}
        tables = {p.name: arguments.pop(p.name) for p in declared if p.is_table and arguments.get(p.name) is not None}
        return _relation(function.name, tables, arguments, con)

    call.__name__ = call.__qualname__ = function.name
    call.__module__ = "dbmine"
    call.__signature__ = signature  # type: ignore[attr-defined]
    call.__doc__ = "\n".join(
        [
            function.description(),
            "",
            *(f"{name}: {parameter.param.doc}" for name, parameter in names.items()),
            "con: The connection to run on. By default a relation's own, or else DuckDB's default connection.",
        ]
    )
    return call


def _relation(
    name: str, tables: dict[str, Any], arguments: dict[str, Any], con: DuckDBPyConnection | None
) -> DuckDBPyRelation:
    if con is None and any(isinstance(table, DuckDBPyRelation) for table in tables.values()):
        try:
            return _bind(name, tables, arguments, None)
        except (duckdb.CatalogException, _NeedsConnection):
            # A relation does not tell its connection, so one that lacks the functions is streamed to ours.
            con = duckdb.default_connection()
            tables = {key: _streamed(t, con) if isinstance(t, DuckDBPyRelation) else t for key, t in tables.items()}
    con = con or duckdb.default_connection()
    try:
        return _bind(name, tables, arguments, con)
    except duckdb.CatalogException as error:
        if f"name {name} does not exist" not in str(error):
            raise
    return _bind(name, tables, arguments, register(con))


class _NeedsConnection(Exception):
    """A data frame can only be read through a connection, and none is known."""


def _bind(
    name: str, tables: dict[str, Any], arguments: dict[str, Any], con: DuckDBPyConnection | None
) -> DuckDBPyRelation:
    values = {key: _plain(value) for key, value in arguments.items()}
    relations = {}
    for key, table in tables.items():
        if isinstance(table, str | os.PathLike):
            values[key] = os.fspath(table)
        else:
            values[key] = f"__dbmine_{key}"
            relations[values[key]] = _as_relation(name, key, table, con)
    sql = f"FROM {name}({', '.join(f'{identifier(key)} := {literal(value)}' for key, value in values.items())})"
    if not relations:
        assert con is not None
        return con.sql(sql)
    (first_name, first), *others = relations.items()
    if others:
        sql = "WITH " + ", ".join(f"{alias} AS ({other.sql_query()})" for alias, other in others) + sql
    result = first.query(first_name, sql)
    assert result is not None
    # The text of the other relations names data that lives only as long as they do.
    weakref.finalize(result, others.clear)
    return result


def _as_relation(name: str, key: str, table: Any, con: DuckDBPyConnection | None) -> DuckDBPyRelation:
    if isinstance(table, DuckDBPyRelation):
        return table
    if con is None:
        raise _NeedsConnection
    package = {kind.__module__.partition(".")[0] for kind in type(table).__mro__}
    if "pandas" in package and hasattr(table, "columns"):
        return con.from_df(table)
    if package & {"polars", "pyarrow"} or hasattr(table, "__arrow_c_stream__"):
        return con.from_arrow(table)
    raise TypeError(
        f"{name}(): {key} must be a name, a path, a relation, or a pandas, Polars or Arrow table, "
        f"not {type(table).__name__}"
    )


class _Stream:
    """A relation as a plain Arrow source, which any connection can read."""

    def __init__(self, relation: DuckDBPyRelation) -> None:
        self._relation = relation

    def __arrow_c_schema__(self) -> Any:
        return self._relation.limit(0).to_arrow_table().schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        return self._relation.__arrow_c_stream__(requested_schema)


def _streamed(relation: DuckDBPyRelation, con: DuckDBPyConnection) -> DuckDBPyRelation:
    # Arrow has no UUID, ENUM or HUGEINT of DuckDB's kind, so each column is cast back.
    columns = zip(relation.columns, relation.types, strict=True)
    casts = [duckdb.SQLExpression(identifier(name)).cast(kind).alias(name) for name, kind in columns]
    return con.from_arrow(_Stream(relation)).select(*casts)


def _plain(value: Any) -> Any:
    """NumPy and pandas values, and sets, as the built-in values that `literal` can spell."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return [_plain(element) for element in value] if isinstance(value, list | tuple | set | frozenset) else value
