"""A plugin for dbt-duckdb. In a profile, list `module: dbmine.dbt` under `plugins`."""

from dbt.adapters.duckdb.plugins import BasePlugin
from duckdb import DuckDBPyConnection

from dbmine.engine.register import register


class Plugin(BasePlugin):  # type: ignore[misc]
    def configure_cursor(self, cursor: DuckDBPyConnection) -> None:
        register(cursor)
