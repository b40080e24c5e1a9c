"""The part of a model that its column's type spells out, because queries must be written before any row is read."""

import dataclasses
import functools
import typing
from collections.abc import Mapping, Sequence

from dbmine.engine.files import is_text_file
from dbmine.engine.source import INTEGER_BITS, Column, Source
from dbmine.engine.sqltext import identifier, literal
from dbmine.errors import DbmineError
from dbmine.models.columns import OUTCOMES, FeatureColumn, Kind, cast_sql, comparable

FORMAT = 1
MODEL_COLUMN = "dbmine_model"
_PAYLOAD = ("algorithm", "format", "header", "arrays", "checksum")
# Parquet turns these into DOUBLE, so a model holds them as text.
_HUGE = [name for name, bits in INTEGER_BITS.items() if bits > 64]


def signature_sql(
    task: str,
    outputs: Sequence[str],
    features: Sequence[FeatureColumn],
    target: Column | None,
    outcomes: Mapping[str, Column],
    groups: Sequence[Column],
) -> str:
    """The fields of a model's STRUCT that follow its payload."""
    fields = {"task": _marks([task]), "outputs": _marks(outputs)}
    for kind in typing.get_args(Kind):
        if names := [feature.name for feature in features if feature.kind == kind]:
            fields[kind] = _marks(names)
    if groups:
        keys = (f"{literal(column.name)}: coalesce(group_{n}::VARCHAR, '')" for n, column in enumerate(groups))
        fields["groups"] = "{" + ", ".join(keys) + "}"
    fields |= {role: _marks([column.name]) for role, column in outcomes.items()}
    if target is not None:
        fields["target"] = _marks([target.name])
        fields["classes"] = "classes"
        if target.type in _HUGE:
            fields |= {"classes": "classes::VARCHAR[]", "class_type": _marks([target.type])}
    return ", ".join(f"{literal(name)}: {sql}" for name, sql in fields.items())


def _marks(names: Sequence[str]) -> str:
    return literal(dict.fromkeys(names, True))


class Key(typing.NamedTuple):
    """A value that a model and a source share: a column of the type in which they meet, and each side's SQL."""

    common: Column
    stored: str
    given: str


@dataclasses.dataclass(frozen=True)
class Signature:
    table: Source
    fields: dict[str, Column]

    @classmethod
    def of(cls, table: Source) -> Signature:
        column = table.find(MODEL_COLUMN)
        if column is None:
            raise DbmineError(
                f"model: the table has no column {MODEL_COLUMN}, so it is not a model. "
                "The model comes first: store a trainer's result, and pass that table's name"
            )
        signature = cls(table, column.fields)
        if not signature.fields.keys() >= set(_PAYLOAD) or len(signature.marked("task")) != 1:
            raise DbmineError(
                f"model: the column {MODEL_COLUMN} is not of a model's type. It mixes kinds of model, is from a newer "
                "dbmine, or lost its type on the way, as it does in a CSV file. Keep models in DuckDB or Parquet"
            )
        return signature

    def marked(self, field: str) -> list[str]:
        return list(self.fields[field].fields) if field in self.fields else []

    def outcome(self, role: str, target: str | None) -> str:
        """The column to compare with: the caller's target, or the one that had this role in training."""
        return target if target and role != "event" else next(iter(self.marked(role)), role)

    def outcome_roles(self, target: str | None) -> Sequence[str]:
        """The roles of the numbers that predictions are compared with."""
        if self.task == "anomaly":
            return ["target"] * bool(target or self.marked("target"))
        return OUTCOMES.get(self.task, ())

    @functools.cached_property
    def task(self) -> str:
        return self.marked("task")[0]

    @functools.cached_property
    def outputs(self) -> list[str]:
        return self.marked("outputs")

    @property
    def groups(self) -> list[Column]:
        columns = {name: self.table.find(name) for name in self.marked("groups")}
        for name in (name for name, column in columns.items() if column is None):
            raise DbmineError(f"model: the table has lost its group column {literal(name)}. Keep it beside the model")
        return [column for column in columns.values() if column is not None]

    @property
    def labels(self) -> tuple[Column, str]:
        """A column like the target, and the SQL for the list of a model's classes."""
        if "classes" not in self.fields or not self.fields["classes"].is_list:
            return Column("", "INTEGER"), "NULL::INTEGER[]"
        for name in set(self.marked("class_type")) & set(_HUGE):
            return Column("", name), f"{MODEL_COLUMN}.classes::{name}[]"
        return self.fields["classes"].element, f"{MODEL_COLUMN}.classes"

    def features(self, source: Source) -> list[FeatureColumn]:
        """The source's columns that a model may read. Only the model's row tells which it needs."""
        found = [(source.find(name), kind) for kind in typing.get_args(Kind) for name in self.marked(kind)]
        is_from_file = is_text_file(source.name)
        return [FeatureColumn(column, kind, is_from_file=is_from_file) for column, kind in found if column is not None]

    def keys(self, source: Source) -> list[Key]:
        keys = []
        for stored in self.groups:
            given = source.find(stored.name)
            if given is None:
                raise DbmineError(
                    f"there is a model for each {literal(stored.name)}, but the source has no such column. Add it"
                )
            stored_sql = stored.sql
            if stored.type == "DOUBLE" and given.type in _HUGE:
                stored_sql = f"TRY_CAST({MODEL_COLUMN}.groups.{identifier(stored.name)} AS {given.type})"
                stored = given
            common = comparable("group column", stored, given)
            keys.append(Key(common, cast_sql(stored_sql, stored, common), cast_sql(given.sql, given, common)))
        return keys
