"""The bases of functions that take a model."""

import abc
import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
import pyarrow as pa

from dbmine.engine.ids import Domain
from dbmine.engine.plan import GROUP, PAGE_ROWS, Input, Page, Pages, Plan
from dbmine.engine.source import Column, Source
from dbmine.errors import DbmineError
from dbmine.models.signature import MODEL_COLUMN, Signature
from dbmine.spec import Function, Param, Table, TableFunction

if TYPE_CHECKING:
    from dbmine.engine.work import Work
    from dbmine.models.stored import StoredModel

MODELS = "models"
"""The input that holds the models."""
type Columns = Sequence[Any]
"""One group's rows: an array or a list for each output column. NaN stands for NULL."""
STORED_FIELDS = {
    "algorithm": "VARCHAR",
    "format": "INTEGER",
    "header": "VARCHAR",
    "arrays": "BLOB",
    "checksum": "UINTEGER",
    "classes": "INTEGER",
}
_ARROW_TYPES = {"BIGINT": pa.int64(), "DOUBLE": pa.float64(), "BOOLEAN": pa.bool_()}


class UsesModel(Function):
    tasks: ClassVar[Sequence[str] | None] = None
    """The kinds of model that it takes, if not all."""

    model: Annotated[Table, Param("A trainer's result: a table, view, CTE or Parquet file.")]

    def signature(self, sources: Mapping[str, Source]) -> Signature:
        signature = Signature.of(sources["model"])
        if self.tasks is not None and signature.task not in self.tasks:
            raise DbmineError(f"model: this one is for {signature.task}. Give one for {' or '.join(self.tasks)}")
        return signature


class Report(UsesModel, TableFunction):
    """Rows that describe each model."""

    types: ClassVar[Sequence[str]]

    def group_columns(self, sources: Mapping[str, Source]) -> Sequence[Column]:
        return self.signature(sources).groups

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        return Plan({MODELS: models_input(self.signature(sources))}, dict(zip(self.columns, self.types, strict=True)))

    def run(self, work: Work) -> Pages:
        from dbmine.models.stored import take_models

        return report_pages(work, {group: self.report(model) for group, model in take_models(work)[0].items()})

    @abc.abstractmethod
    def report(self, model: StoredModel) -> Columns: ...


def models_input(
    signature: Signature, keys: Sequence[str] = (), classes: Domain | None = None, labels: str = ""
) -> Input:
    """The models; and their labels, if there is a Domain for them and SQL for the list."""
    fields: dict[str, Domain | str] = {**STORED_FIELDS, "position": "BIGINT"}
    fragments = {"column": MODEL_COLUMN, "labels": labels or signature.labels[1]}
    return Input(
        "models/stored", signature.table, fragments, fields | ({"label": classes} if classes else {}), keys=keys
    )


def report_pages(work: Work, reports: Mapping[int, Columns]) -> Pages:
    if not reports:
        return []
    page: dict[str, Any] = {GROUP: np.repeat(list(reports), [len(columns[0]) for columns in reports.values()])}
    for (name, kind), pieces in zip(work.output.items(), zip(*reports.values(), strict=True), strict=True):
        if kind == "VARCHAR":
            page[name] = pa.array([text for piece in pieces for text in piece], pa.large_string())
        else:
            whole = np.concatenate(pieces)
            page[name] = pa.array(whole, _ARROW_TYPES[kind], from_pandas=True) if isinstance(kind, str) else whole

    def some(start: int) -> Page:
        return {name: column[start : start + PAGE_ROWS] for name, column in page.items()}

    return [functools.partial(some, start) for start in range(0, len(page[GROUP]), PAGE_ROWS)]
