"""The scalar functions that dbmine adds to a database.

DuckDB frees a UDF's Python object with the connection that registered it, while other connections may still call
it; so this module keeps them all alive. Each imports its module on first use, so connecting loads no kernel.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

from dbmine.engine.ids import CARRIERS
from dbmine.engine.plan import MAPPED, VALUE_TYPES
from dbmine.engine.query import column_function


class Udf(NamedTuple):
    name: str
    function: Callable[..., Any]
    returns: str
    arrow: bool = False


def _deferred(module: str, name: str) -> Callable[..., Any]:
    load = functools.cache(lambda: getattr(importlib.import_module(f"dbmine.engine.{module}"), name))
    return lambda *arguments: load()(*arguments)


_MAPPED_TYPE = "STRUCT(" + ", ".join(f'"{name}" {kind}' for name, kind in MAPPED.items()) + ")"
_COLUMN_TYPES = sorted({*VALUE_TYPES, *(carrier + "[]" * depth for carrier in CARRIERS for depth in range(3))})

UDFS = (
    Udf("dbmine_plan", _deferred("planner", "plan"), "VARCHAR"),
    Udf("dbmine_see", _deferred("planner", "see"), "VARCHAR"),
    Udf("dbmine_write", _deferred("planner", "write"), "VARCHAR"),
    Udf("dbmine_start", _deferred("execution", "start"), "BIGINT"),
    Udf("dbmine_feed", _deferred("execution", "feed"), "TINYINT", arrow=True),
    Udf("dbmine_read", _deferred("execution", "read"), "BOOLEAN"),
    Udf("dbmine_distinct", _deferred("execution", "distinct"), "VARCHAR[]", arrow=True),
    Udf("dbmine_fed", _deferred("execution", "fed"), "BIGINT"),
    Udf("dbmine_wait", _deferred("execution", "wait"), "BIGINT"),
    Udf("dbmine_hold", _deferred("execution", "hold"), "BIGINT", arrow=True),
    Udf("dbmine_load", _deferred("mapping", "load"), "BIGINT", arrow=True),
    Udf("dbmine_load_for_job", _deferred("mapping", "load_for_job"), "BIGINT", arrow=True),
    Udf("dbmine_map", _deferred("mapping", "map_rows"), _MAPPED_TYPE, arrow=True),
    *(Udf(column_function(name), _deferred("execution", "column"), f"{name}[]", arrow=True) for name in _COLUMN_TYPES),
)
