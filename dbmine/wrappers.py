"""Each SQL function as a Python function that returns a lazy DuckDB relation."""

import contextlib
import datetime
import inspect
import os
import uuid
import weakref
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from dbmine.engine.register import register
from dbmine.engine.source import table_sql
from dbmine.engine.sqltext import identifier, literal
from dbmine.frames import relation_on
from dbmine.spec import Function

_ANCHOR = "__dbmine_relation"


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
        for parameter in declared:
            if str in parameter.kinds and not isinstance(arguments.get(parameter.name), str | bool | None):
                raise TypeError(f"{function.name}(): {parameter.name} must be the name of one column of the data")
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


def dbmine_functions(con: DuckDBPyConnection | None = None) -> DuckDBPyRelation | None:
    """Each function's name, parameters, description and example."""
    return register(con or duckdb.default_connection()).sql("FROM dbmine_functions()")


def _relation(
    name: str, tables: dict[str, Any], arguments: dict[str, Any], con: DuckDBPyConnection | None
) -> DuckDBPyRelation:
    arguments = {key: _plain(name, key, value) for key, value in arguments.items()}
    tables = {key: os.fspath(table) if isinstance(table, os.PathLike) else table for key, table in tables.items()}
    kinds = {DuckDBPyRelation if isinstance(table, DuckDBPyRelation) else type(table) for table in tables.values()}
    if con is None and kinds - {str} == {DuckDBPyRelation}:
        # A relation does not tell its connection, but can run a query there, if that has the functions.
        with contextlib.suppress(duckdb.CatalogException):
            return _bind(name, tables, arguments, None)
    con = con or duckdb.default_connection()
    tables = {
        key: table if isinstance(table, str) else relation_on(con, table, name, key) for key, table in tables.items()
    }
    try:
        return _bind(name, tables, arguments, con)
    except duckdb.CatalogException as error:
        if f"name {name} does not exist" not in str(error):
            raise
    return _bind(name, tables, arguments, register(con))


def _bind(
    name: str, tables: dict[str, str | DuckDBPyRelation], arguments: dict[str, Any], con: DuckDBPyConnection | None
) -> DuckDBPyRelation:
    relations = [table for table in tables.values() if isinstance(table, DuckDBPyRelation)]

    def query(table: str | DuckDBPyRelation) -> str:
        if isinstance(table, str):
            return f"FROM {table_sql(table)}"
        return f"FROM {_ANCHOR}" if table is relations[0] else table.sql_query()

    # Without a CTE between them, DuckDB takes a call that reads another call of its function for a recursion.
    ctes = ", ".join(f"__dbmine_{key} AS NOT MATERIALIZED ({query(table)})" for key, table in tables.items())
    values = arguments | {key: f"__dbmine_{key}" for key in tables}
    sql = f"WITH {ctes} FROM {name}({', '.join(f'{identifier(k)} := {literal(v)}' for k, v in values.items())})"
    result = relations[0].query(_ANCHOR, sql) if relations else (con or duckdb.default_connection()).sql(sql)
    assert result is not None
    # The text of the other relations names data that lives only as long as they do.
    weakref.finalize(result, relations.clear)
    return result


def _plain(name: str, key: str, value: Any) -> Any:
    """A NumPy, pandas or other Python value as the built-in one that `literal` can spell."""
    if value is None or isinstance(value, str | bytes | bool | int | float | Decimal):
        return value
    if isinstance(value, Mapping):
        return {field: _plain(name, key, element) for field, element in value.items()}
    if isinstance(value, Iterable):
        return [_plain(name, key, element) for element in value]
    if isinstance(value, datetime.timedelta):
        return f"{value.days} days {value.seconds * 1_000_000 + value.microseconds} microseconds"
    if isinstance(value, datetime.date | datetime.time | uuid.UUID | np.datetime64):
        return str(value)
    if isinstance(value, np.generic | pa.Scalar):
        return _plain(name, key, value.item() if isinstance(value, np.generic) else value.as_py())
    raise TypeError(f"{name}(): {key} cannot be a {type(value).__name__}")
