"""Installs the functions on a DuckDB connection."""

import functools
import threading
from typing import Any

import duckdb
from duckdb.func import FunctionNullHandling, PythonUDFType

from dbmine.engine.connections import mark, name_for
from dbmine.engine.sqltext import identifier, literal, render
from dbmine.engine.udfs import UDFS
from dbmine.spec import CATALOGUE, Id, Parameter

# Two threads that create one catalog entry at once would conflict.
_lock = threading.Lock()


def connect(*args: Any, cluster: Any = None, **kwargs: Any) -> duckdb.DuckDBPyConnection:
    """Open a connection as `duckdb.connect` does, with dbmine's functions installed.

    `cluster` is a `dask.distributed.Client`, on whose workers a source of Parquet files is mined.
    """
    return register(duckdb.connect(*args, **kwargs), cluster)


def register(con: duckdb.DuckDBPyConnection, cluster: Any = None) -> duckdb.DuckDBPyConnection:
    """Install dbmine's functions on a connection or cursor, and return it.

    They work by bare name on `con`, and as `dbmine.name(...)` on every cursor of its database. Nothing is written
    to the database's file. `cluster` is as in `connect`.
    """
    database = name_for(con, cluster)
    # A cursor has a transaction of its own, so the user's is neither aborted nor able to roll this back.
    with _lock, con.cursor() as cursor:
        if not _has_udfs(cursor):
            _install(cursor, database)
    con.execute(_macros("TEMP MACRO", "", database))
    mark(con, database)
    return con


def _has_udfs(cursor: duckdb.DuckDBPyConnection) -> bool:
    try:
        cursor.execute("DESCRIBE SELECT dbmine_wait(range) FROM range(0)").fetchall()
    except duckdb.CatalogException:
        return False
    return True


def _install(cursor: duckdb.DuckDBPyConnection, database: str) -> None:
    for udf in UDFS:
        cursor.create_function(
            udf.name,
            udf.function,
            None,
            duckdb.sqltypes.DuckDBPyType(udf.returns),
            type=PythonUDFType.ARROW if udf.arrow else PythonUDFType.NATIVE,
            null_handling=FunctionNullHandling.SPECIAL,
        )
    # A user's database called dbmine keeps its name, and gets no macros: only the bare names work then.
    if not cursor.execute("FROM duckdb_databases() WHERE lower(database_name) = 'dbmine'").fetchall():
        cursor.execute("ATTACH ':memory:' AS dbmine (READ_WRITE, HIDDEN)")
        cursor.execute(_macros("MACRO", "dbmine.main.", database))


def _macros(kind: str, prefix: str, database: str) -> str:
    macros = [
        render(
            "engine/macro",
            kind=kind,
            name=prefix + name,
            function=literal(name),
            database=literal(database),
            parameters=", ".join(f'"{p.name}" := {literal(p.default)}' for p in function.parameters()),
            arguments=", ".join(f'"{p.name}": {_argument(p)}' for p in function.parameters()),
        )
        for name, function in CATALOGUE.items()
    ]
    return ";\n".join([*macros, render("engine/functions", kind=kind, prefix=prefix, rows=_catalogue_rows())])


def _argument(parameter: Parameter) -> str:
    name = identifier(parameter.name)
    if Id in parameter.kinds:
        return f"{name}::VARCHAR"
    return render("engine/ids_as_text", argument=name) if list[Id] in parameter.kinds else name


@functools.cache
def _catalogue_rows() -> str:
    rows = [
        (name, [parameter.signature for parameter in function.parameters()], function.description(), function.example)
        for name, function in sorted(CATALOGUE.items())
    ]
    return ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
