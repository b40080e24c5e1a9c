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
from dbmine.engine.call import parse_call
from dbmine.engine.query import query_sql
from dbmine.engine.source import table_sql
from dbmine.engine.sqltext import literal, render
from dbmine.errors import DbmineError
from dbmine.spec import CATALOGUE


class _Schemas(threading.local):
    """The schemas that this thread's binder has shown. A bind that fails leaves some, so the oldest fall out."""

    def __init__(self) -> None:
        self.seen: collections.deque[tuple[int, str, list[tuple[str, str, bool]]]] = collections.deque(maxlen=256)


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
    probes = [render("engine/probe", bind=bind, parameter=literal(t), source=table_sql(arguments[t])) for t in tables]
    request = json.dumps([name, database, threads, arguments, tables])
    return render("engine/plan", probes=", ".join(probes), bind=bind, request=literal(request))


def see(bind: int, parameter: str, types: dict[str, str], collated: list[bool]) -> str:
    columns = [(*column, flag and column[1] == "VARCHAR") for column, flag in zip(types.items(), collated, strict=True)]
    _schemas.seen.append((bind, parameter, columns))
    return "ok"


def write(bind: int, request: str) -> str:
    name, database, threads, arguments, tables = json.loads(request)
    shown = [entry for entry in _schemas.seen if entry[0] == bind]
    for entry in shown:
        _schemas.seen.remove(entry)
    schemas = {parameter: columns for _, parameter, columns in shown}
    try:
        if list(schemas) != tables:
            raise DbmineError("this version of DuckDB did not show the source's columns. Install DuckDB 2.0")
        call_text = json.dumps([name, arguments, schemas])
        return query_sql(parse_call(call_text), call_text, database, threads, on_main_thread=interrupts.watch())
    except DbmineError as error:
        return _refusal(name, error)


def _refusal(name: str, error: DbmineError) -> str:
    return render("engine/refuse", message=literal(f"{name}: {error}"))
