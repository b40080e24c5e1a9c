"""A trained model in Python."""

from __future__ import annotations  # So that `inspect.signature` works without Matplotlib.

import os
from typing import TYPE_CHECKING, Any

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from dbmine.engine.source import Column, Source
from dbmine.frames import Held
from dbmine.models.signature import MODEL_COLUMN, Signature
from dbmine.summary import as_html

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from dbmine.api import Methods
else:
    Methods = object


class Model(Held, Methods):
    """A trainer's result, held in memory. Each function that takes a model is a method, with the same parameters.

    SQL can read it by its variable's name, as it does a data frame.
    """

    def __init__(self, stored: DuckDBPyRelation, con: DuckDBPyConnection | None = None) -> None:
        """Read a model, such as `con.table("churn_model")`. Methods look names up on `con`, or else on its own."""
        columns = tuple(Column(name, str(kind)) for name, kind in zip(stored.columns, stored.types, strict=True))
        self._groups = [column.name for column in Signature.of(Source("model", columns)).groups]
        super().__init__(stored, con)

    @classmethod
    def load(cls, path: str | os.PathLike[str], con: DuckDBPyConnection | None = None) -> Model:
        """Read a Parquet file that `save` or SQL's COPY wrote."""
        con = con or duckdb.default_connection()
        return cls(con.read_parquet(os.fspath(path)), con)

    def save(self, path: str | os.PathLike[str]) -> None:
        with duckdb.connect() as con:
            self.relation(con).write_parquet(os.fspath(path))

    def plot(self, data: Any = None, ax: Axes | None = None) -> Axes:
        """Draw the tree, clusters, coefficients or components; or given some rows, each feature's importance there."""
        from dbmine.plots import models

        if len(self._rows) > 1:
            raise ValueError("there is a model for each group. Pick one: dbmine.Model(model.relation().filter(...))")
        with duckdb.connect() as con:
            return models.draw(self if data is not None else Model(self.relation(con), con), data, ax)

    def __repr__(self) -> str:
        return f"<dbmine.Model: {self._title()}>"

    def _repr_html_(self) -> str:
        with duckdb.connect() as con:
            title = self._title() + "; the first is shown" * (len(self._rows) > 1)
            return as_html(title, Model(self.relation(con).limit(1), con))

    def _title(self) -> str:
        names = set(self._rows[MODEL_COLUMN].combine_chunks().field("algorithm").to_pylist())
        groups = f", {len(self._rows)} groups by {', '.join(self._groups)}" * bool(self._groups)
        return ", ".join(sorted(map(str, names))) + groups
