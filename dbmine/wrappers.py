"""Each SQL function as a Python function that returns a lazy DuckDB relation, or a Model."""

import datetime
import inspect
import os
import re
import typing
import uuid
import weakref
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any, Literal

import duckdb
import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from dbmine.engine.connections import connection_of
from dbmine.engine.files import is_path, table_sql
from dbmine.engine.register import register
from dbmine.engine.sqltext import identifier, literal
from dbmine.frames import Held, relation_on
from dbmine.model import Model
from dbmine.models.declare import Trainer
from dbmine.spec import Function, Id, Options, Parameter, Text

_HOST = "__dbmine_relation"
_MARKER = re.compile(r"[?$]")
_TYPES: dict[object, str] = {
    **{kind: kind.__name__ for kind in (bool, int, float, str)},
    Text: "str",
    list[str]: "str | Sequence[str]",
    dict[Id, float]: "Mapping[Any, float]",
}
"""Tables, ids and lists of numbers come in too many types to name."""


def wrapper(function: type[Function]) -> Callable[..., DuckDBPyRelation | Model]:
    declared = function.parameters()
    positional, keyword = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    names = {("data" if parameter.name == "source" else parameter.name): parameter for parameter in declared}
    empty = inspect.Parameter.empty
    signature = inspect.Signature(
        [
            inspect.Parameter(name, positional, default=empty if p.required else p.default, annotation=_annotation(p))
            for name, p in names.items()
        ]
        + [inspect.Parameter("con", keyword, default=None, annotation=_Spelled("DuckDBPyConnection | None"))],
        return_annotation=_Spelled("Model" if issubclass(function, Trainer) else "DuckDBPyRelation"),
    )

    def call(*args: Any, **kwargs: Any) -> DuckDBPyRelation | Model:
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
        values = {
            p.name: _spelled(p, _plain(function.name, p.name, arguments[p.name]))
            for p in declared
            if p.name in arguments
        }
        relation, con = _relation(function.name, tables, values, con)
        return Model(relation, con) if issubclass(function, Trainer) else relation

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


class _Spelled(str):
    """A type that help() shows with no quotes."""

    __repr__ = str.__str__


def _annotation(parameter: Parameter) -> _Spelled:
    names = [
        f"Literal{list(typing.get_args(kind))}" if typing.get_origin(kind) is Literal else _TYPES.get(kind, "Any")
        for kind in parameter.kinds
    ]
    return _Spelled("Any" if "Any" in names else " | ".join(names + ["None"] * parameter.nullable))


def dbmine_functions(con: DuckDBPyConnection | None = None) -> DuckDBPyRelation | None:
    """Each function's name, parameters, description and example."""
    return register(con or duckdb.default_connection()).sql("FROM dbmine_functions()")


def _relation(
    name: str, tables: dict[str, Any], values: dict[str, str], con: DuckDBPyConnection | None
) -> tuple[DuckDBPyRelation, DuckDBPyConnection]:
    """The call, and its connection. `values` has the SQL of the arguments that are not tables."""
    tables = {key: os.fspath(table) if isinstance(table, os.PathLike) else table for key, table in tables.items()}
    con = con or _own_connection(tables) or duckdb.default_connection()
    tables = {key: t if isinstance(t, str) else relation_on(con, t, name, key) for key, t in tables.items()}
    try:
        return _bind(name, tables, values, con), con
    except duckdb.CatalogException as error:
        if f"Function with name {name} does not exist" not in str(error):
            raise
    return _bind(name, tables, values, register(con)), con


def _own_connection(tables: dict[str, Any]) -> DuckDBPyConnection | None:
    """That of a relation, the source's first; or else a model's, which only names need to be still open."""
    for key in sorted(tables, key=lambda key: key != "source"):
        if isinstance(tables[key], DuckDBPyRelation):
            return connection_of(tables[key])
    for table in tables.values():
        if isinstance(table, Held) and isinstance(table.home, DuckDBPyConnection):
            try:
                table.home.values([1])
            except duckdb.ConnectionException:
                if any(isinstance(other, str) and not is_path(other) for other in tables.values()):
                    raise
            else:
                return table.home
    return None


def _bind(name: str, tables: dict[str, Any], values: dict[str, str], con: DuckDBPyConnection) -> DuckDBPyRelation:
    paths = {key: table for key, table in tables.items() if isinstance(table, str) and is_path(table)}
    queries = {
        key: f"FROM {table_sql(table)}" if isinstance(table, str) else table.sql_query()
        for key, table in tables.items()
        if key not in paths
    }
    # Only a relation knows its parameters' values. It binds a query twice, so it runs none that can do without it.
    host = next((key for key in queries if not isinstance(tables[key], str) and _MARKER.search(queries[key])), None)
    queries |= {host: f"FROM {_HOST}"} if host else {}
    # Without a CTE between them, DuckDB takes a call that reads another call of its function for a recursion.
    ctes = ", ".join(f"__dbmine_{key} AS NOT MATERIALIZED ({query})" for key, query in queries.items())
    values = values | {key: literal(paths.get(key, f"__dbmine_{key}")) for key in tables}
    sql = (
        f"WITH {ctes} " * bool(ctes) + f"FROM {name}({', '.join(f'{identifier(k)} := {v}' for k, v in values.items())})"
    )
    result = tables[host].query(_HOST, sql) if host else con.sql(sql)
    assert isinstance(result, DuckDBPyRelation)
    # A relation's text names data that lives only as long as the relation does.
    weakref.finalize(result, tables.copy().clear)
    return result


def _spelled(parameter: Parameter, value: Any) -> str:
    """A LIST has one type, so options list their values in a row, where 'balanced' may stand beside a dictionary."""
    if Options not in parameter.kinds or not isinstance(value, dict) or not value:
        return literal(value)
    fields = {
        key: f"row({', '.join(map(literal, field))})" if isinstance(field, list) and field else literal(field)
        for key, field in value.items()
    }
    return "{" + ", ".join(f"{literal(str(key))}: {field}" for key, field in fields.items()) + "}"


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
