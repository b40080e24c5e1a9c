"""Names for connections. DuckDB tells neither a UDF nor a relation which is theirs, so macros carry the name."""

import secrets
import weakref
from typing import Any

import duckdb

from dbmine.engine.sqltext import identifier, render

_names: weakref.WeakKeyDictionary[duckdb.DuckDBPyConnection, str] = weakref.WeakKeyDictionary()
_connections: weakref.WeakValueDictionary[str, duckdb.DuckDBPyConnection] = weakref.WeakValueDictionary()
CLIENTS: dict[str, Any] = {}
"""The Dask client of each connection that has one, by that name."""


def name_for(con: duckdb.DuckDBPyConnection, client: Any) -> str:
    """Connection numbers repeat among databases, so they cannot serve. With no client, one given before stays."""
    name = _names.setdefault(con, secrets.token_hex(8))
    if client is not None:
        if not all(hasattr(client, method) for method in ("submit", "nthreads")):
            raise TypeError(f"cluster must be a dask.distributed.Client, not a {type(client).__name__}")
        CLIENTS[name] = client
        weakref.finalize(con, CLIENTS.pop, name, None)
    return name


def mark(con: duckdb.DuckDBPyConnection, name: str) -> None:
    """Let the connection's relations read its name."""
    _connections[name] = con
    con.execute(render("engine/connection", name=identifier(name)))


def connection_of(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyConnection | None:
    """None if that lacks the functions. No query runs."""
    try:
        [(name, _)] = relation.select("dbmine_connection()").types[0].children
    except duckdb.CatalogException as error:
        if "dbmine_connection does not exist" not in str(error):
            raise
        return None
    return _connections.get(name)
