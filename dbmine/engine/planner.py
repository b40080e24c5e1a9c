"""The UDFs that DuckDB calls while it binds a function's macro.

`plan` checks the arguments and asks for each table's schema. DuckDB answers by calling `see`, and then `write`
returns the query. That rests on DuckDB binding a FROM clause from left to right, which `write` verifies.
"""

import collections
import itertools
import json
import threading
from typing import Any

from dbmine.engine import interrupts
from dbmine.engine.call import parse_call, parse_row_call
from dbmine.engine.connections import CLIENTS
from dbmine.engine.files import as_table_name, table_sql
from dbmine.engine.query import query_sql, row_query_sql
from dbmine.engine.sqltext import literal, render
from dbmine.errors import DbmineError
from dbmine.spec import CATALOGUE, RowFunction


class _Schemas(threading.local):
    """The schemas that this thread's binder has shown. A bind that fails leaves some, so the oldest fall out."""

    def __init__(self) -> None:
        self.seen: collections.deque[tuple[int, dict[str, Any]]] = collections.deque(maxlen=256)


_FIRST = "__dbmine_first"
_schemas = _Schemas()
_binds = itertools.count()


def plan(name: str, database: str, threads: int, given: dict[str, Any]) -> str:
    parameters = CATALOGUE[name].parameters()
    try:
        arguments = {parameter.name: parameter.check(given[parameter.name]) for parameter in parameters}
    except DbmineError as error:
        return _refusal(name, error)
    bind = next(_binds)
    tables = [parameter.name for parameter in parameters if parameter.is_table and arguments[parameter.name]]
    names = [_FIRST, *(name for parameter in parameters for name in parameter.id_columns(arguments[parameter.name]))]
    folded = ", ".join(f"lower({literal(name)})" for name in names)
    collated = render("engine/collated", column=f"COLUMNS(lambda name: lower(name) IN ({folded}))")
    probes = [
        render("engine/probe", bind=bind, source=table_sql(arguments[t]), first=_FIRST, collated=collated)
        for t in tables
    ]
    if database in CLIENTS and "source" in tables and (either := as_table_name(arguments["source"])):
        probes.append(render("engine/is_file", bind=bind, name=either))
    request = json.dumps([name, database, threads, arguments, tables])
    return render("engine/plan", probes=", ".join(probes), bind=bind, request=literal(request))


def see(bind: int, facts: dict[str, Any]) -> str:
    """Called twice for each table: with its columns' types, and then with whether some have a collation."""
    _schemas.seen.append((bind, facts))
    return "ok"


def write(bind: int, request: str) -> str:
    name, database, threads, arguments, tables = json.loads(request)
    shown = [facts for owner, facts in _schemas.seen if owner == bind]
    for facts in shown:
        _schemas.seen.remove((bind, facts))
    may_be_file = len(shown) != 2 * len(tables) + 1 or shown.pop()["is_file"]
    try:
        if len(shown) != 2 * len(tables):
            raise DbmineError("this version of DuckDB did not show the source's columns. Install DuckDB 2.0")
        schemas = dict(zip(tables, map(_columns, shown[::2], shown[1::2], strict=True), strict=True))
        call_text = json.dumps([name, arguments, schemas, may_be_file and database in CLIENTS])
        interrupts.watch()
        if issubclass(CATALOGUE[name], RowFunction):
            return row_query_sql(parse_row_call(call_text), call_text, database, threading.get_ident())
        return query_sql(parse_call(call_text), call_text, database, threads, threading.get_ident())
    except DbmineError as error:
        return _refusal(name, error)


def _columns(types: dict[str, str], collated: dict[str, bool]) -> list[tuple[str, str, bool]]:
    collated = collated | {next(iter(types)): collated[_FIRST]}
    return [
        (name, kind.removesuffix("[]"), kind == "VARCHAR[]" and collated.get(name, False))
        for name, kind in types.items()
    ]


def _refusal(name: str, error: DbmineError) -> str:
    return render("engine/refuse", message=literal(f"{name}: {error}"))
