"""Models as plain SQL."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from dbmine.algorithms.using import Threshold
from dbmine.engine.plan import Input, Pages, Plan
from dbmine.engine.source import Source
from dbmine.engine.sqltext import identifier
from dbmine.models.reports import MODELS, STORED_FIELDS, UsesModel
from dbmine.models.signature import MODEL_COLUMN
from dbmine.spec import TableFunction

if TYPE_CHECKING:
    from dbmine.engine.work import Work


class ToSql(UsesModel, TableFunction, name="to_sql"):
    """A model as one SQL expression, which gives `predict`'s prediction in any DuckDB, with no dbmine."""

    example = (
        "WITH flats(area, rent) AS (VALUES (30, 500), (50, 700), (70, 900)), "
        "model AS (FROM linear_regression(flats, 'rent')) FROM to_sql(model)"
    )
    columns: ClassVar = {"expression": "It reads the features and any group columns by name."}
    tasks = ("classification", "regression", "survival", "clustering")

    threshold: Threshold = 0.5

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        signature = self.signature(sources)
        keys = [
            f"if({column.sql} IS NULL, NULL, {MODEL_COLUMN}.groups.{identifier(column.name)})"
            for column in signature.groups
        ]
        fragments = {"column": MODEL_COLUMN, "labels": signature.labels[1], "keys": ", ".join(keys)}
        fields = {**STORED_FIELDS, "labels": "VARCHAR[]", "keys": "VARCHAR[]"}
        return Plan({MODELS: Input("models/spelled", signature.table, fragments, fields)}, {"expression": "VARCHAR"})

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.compiled import compiler

        return compiler.run(self, work)
