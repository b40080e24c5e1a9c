"""Each SQL function as a Python function that returns a lazy DuckDB relation, or a Model."""

import datetime
import inspect
import os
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

from dbmine.engine.register import register
from dbmine.engine.source import table_sql
from dbmine.engine.sqltext import identifier, literal
from dbmine.frames import Held, are_together, relation_on
from dbmine.model import Model
from dbmine.models.declare import Trainer
from dbmine.spec import Function, Id, Parameter, Text

_HOST = "__dbmine_relation"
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
        relation, con = _relation(function.name, tables, arguments, con)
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
    name: str, tables: dict[str, Any], arguments: dict[str, Any], con: DuckDBPyConnection | None
) -> tuple[DuckDBPyRelation, DuckDBPyConnection | None]:
    """The call, and its connection if that is known."""
    arguments = {key: _plain(name, key, value) for key, value in arguments.items()}
    tables = {key: os.fspath(table) if isinstance(table, os.PathLike) else table for key, table in tables.items()}
    given = sorted(
        (key for key in tables if isinstance(tables[key], DuckDBPyRelation)), key=lambda key: key != "source"
    )
    held = [key for key, table in tables.items() if isinstance(table, Held)]
    names = [table for table in tables.values() if isinstance(table, str)]
    if con is None and held and not given:
        con, given = _at_home(tables, held[0], needed=bool(names))
    if con is None and given and all(isinstance(table, str | DuckDBPyRelation | Held) for table in tables.values()):
        host = tables[given[0]]
        # A relation does not tell its connection, but can run a query there, if that has the functions.
        try:
            if all(are_together(host, tables[key]) for key in given[1:]):
                beside = {key: table.relation(host) for key, table in tables.items() if isinstance(table, Held)}
                return _bind(name, tables | beside, arguments, given[0]), None
        except duckdb.CatalogException as error:
            # A name that this connection lacks must not be looked up on another.
            if names and not _lacks(name, error):
                raise
    con = con or duckdb.default_connection()
    tables = {key: t if isinstance(t, str) else relation_on(con, t, name, key) for key, t in tables.items()}
    try:
        return _bind(name, tables, arguments, given[0] if given else con), con
    except duckdb.CatalogException as error:
        if not _lacks(name, error):
            raise
    register(con)
    return _bind(name, tables, arguments, given[0] if given else con), con


def _at_home(tables: dict[str, Any], key: str, needed: bool) -> tuple[DuckDBPyConnection | None, list[str]]:
    """A model's own connection, or else the model as a relation there. Only names need that to be still open."""
    home = tables[key].home
    try:
        if isinstance(home, DuckDBPyConnection):
            home.values([1])
            return home, []
        tables[key] = tables[key].relation() if needed else tables[key]
    except duckdb.ConnectionException:
        if needed:
            raise
    return None, [key] * needed


def _lacks(function: str, error: duckdb.CatalogException) -> bool:
    return f"Function with name {function} does not exist" in str(error)


def _bind(
    name: str, tables: dict[str, Any], arguments: dict[str, Any], host: str | DuckDBPyConnection
) -> DuckDBPyRelation:
    """`host` runs the query: a connection, which is quicker, or the key of a relation, which may hold parameters."""

    def query(key: str) -> str:
        if isinstance(tables[key], str):
            return f"FROM {table_sql(tables[key])}"
        return f"FROM {_HOST}" if key == host else tables[key].sql_query()

    # Without a CTE between them, DuckDB takes a call that reads another call of its function for a recursion.
    ctes = ", ".join(f"__dbmine_{key} AS NOT MATERIALIZED ({query(key)})" for key in tables)
    values = arguments | {key: f"__dbmine_{key}" for key in tables}
    sql = f"WITH {ctes} FROM {name}({', '.join(f'{identifier(k)} := {literal(v)}' for k, v in values.items())})"
    result = tables[host].query(_HOST, sql) if isinstance(host, str) else host.sql(sql)
    assert isinstance(result, DuckDBPyRelation)
    # A relation's text names data that lives only as long as the relation does.
    weakref.finalize(result, tables.copy().clear)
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
