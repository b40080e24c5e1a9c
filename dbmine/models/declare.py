"""The bases from which trainers are declared."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, NamedTuple

from dbmine.engine.ids import Domain
from dbmine.engine.plan import Given, Input, ListOf, Pages, Plan
from dbmine.engine.source import Column, Source
from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError
from dbmine.models.columns import (
    OUTCOMES,
    Choice,
    FeatureColumn,
    choose_features,
    feature_fields,
    field_name,
    held_out_marks,
    label_sql,
    outcome_sql,
    weight_sql,
)
from dbmine.models.signature import FORMAT, MODEL_COLUMN, signature_sql
from dbmine.spec import Id, Miner, Param

if TYPE_CHECKING:
    from dbmine.engine.threads import Threads
    from dbmine.engine.work import Work
    from dbmine.models.dataset import Dataset, Spread
    from dbmine.models.scoring import Scorer
    from dbmine.models.stored import Fit, StoredModel

ROWS = "rows"
"""The input that holds the training rows."""
ROW_HASH = "row_hash"
"""A field there that orders rows which differ only in columns that are not read."""
IS_ORIGINAL = "is_original"
"""A field there that is 0 for a synthetic row, if keys must be found in a resampled source."""
Nulls = Literal["impute", "skip", "error"]
Task = Literal["classification", "regression", "survival", "clustering", "anomaly", "projection"]
Target = Annotated[str, Param("The column to predict.")]
Seed = Annotated[int, Param("Another seed gives other random draws.", ge=0, le=2**63 - 1)]
Standardize = Annotated[bool, Param("Scale each number to unit variance first, so that none swamps the others.")]


class Roles(NamedTuple):
    """The part that each column plays."""

    features: list[FeatureColumn]
    target: Column | None
    """The column of labels."""
    outcomes: dict[str, Column]
    """The columns of numbers to predict, by their parameters, which also name their fields."""
    weight: Column | None
    groups: Sequence[Column]
    truth: Column | None = None
    """A detector's target, which training does not read."""
    held_out: Column | None = None
    """The marks of `train_test_split`. Rows that have them are not read."""

    @property
    def filter_sql(self) -> str:
        return "" if self.held_out is None else f"WHERE {self.held_out.sql}::BOOLEAN IS NOT TRUE"

    @property
    def notes(self) -> dict[str, str]:
        """For `model_info`."""
        return {} if self.held_out is None else {"learned_from": f"rows whose {self.held_out.name} is not true"}


class ReadsFeatures(Miner, shared=True):
    task: ClassVar[Task] = "classification"

    features: Annotated[
        list[str] | None, Param("The columns to learn from. By default all that have no other role.", holds_ids=False)
    ] = None
    exclude: Annotated[list[str] | None, Param("Columns to leave out.", holds_ids=False)] = None
    categorical: Annotated[
        list[str] | None, Param("Columns that are categories, though they hold or spell numbers.", holds_ids=False)
    ] = None

    @property
    def hashes_keys(self) -> bool:
        """Whether rows need a hash of the columns that are left out as keys."""
        return False

    def roles(self, sources: Mapping[str, Source]) -> Roles:
        source, groups = sources["source"], self.group_columns(sources)
        claimed, named = dict.fromkeys(groups, "group_by"), {}
        for role in ("target", "time", "event", "weight"):
            if (name := getattr(self, role, None)) is not None:
                column = named[role] = source.column(role, name)
                if claimed.setdefault(column, role) != role:
                    raise DbmineError(f"{role}: column {literal(name)} also serves as {claimed[column]}. Give another")
        weight, outcomes = named.get("weight"), {role: named.pop(role) for role in OUTCOMES.get(self.task, ())}
        if weight is not None and not weight.is_number:
            raise DbmineError(f"weight: column {literal(weight.name)} is {weight.type}, and not a number. Cast it")
        choice = Choice(self.features, self.exclude, self.categorical, getattr(self, "text", None))
        truth = named.pop("target", None) if self.task == "anomaly" else None
        features, held_out = choose_features(source, choice, claimed), held_out_marks(source)
        if held_out in claimed or any(feature.column == held_out for feature in features):
            held_out = None
        return Roles(features, named.get("target"), outcomes, weight, groups, truth, held_out)

    def rows_input(self, source: Source, roles: Roles, classes: Domain | None) -> Input:
        """Every row's features, target and weight."""
        fields: dict[str, tuple[str, Domain | str]] = dict(feature_fields(roles.features))
        for position, feature in enumerate(roles.features):
            if feature.kind == "category":
                name = field_name(position)
                fields[name] = (
                    fields[name][0],
                    Domain(Column(name, "VARCHAR"), "loose", feature.name, feature.may_be_key),
                )
        if roles.target is not None and classes is not None:
            fields["target"] = label_sql(roles.target), classes
        fields |= {role: (outcome_sql(role, column), "DOUBLE") for role, column in roles.outcomes.items()}
        if roles.weight is not None:
            fields["weight"] = weight_sql(roles.weight), "DOUBLE"
        if any(feature.is_resampled and feature.may_be_key for feature in roles.features):
            fields[IS_ORIGINAL] = "synthetic IS NOT TRUE", "BIGINT"
        return fields_input(source, fields, width=len(roles.features), filter_sql=roles.filter_sql)


def fields_input(
    source: Source,
    fields: Mapping[str, tuple[str, Domain | str]],
    width: int,
    keys: Sequence[str] = (),
    filter_sql: str = "",
) -> Input:
    listed = ", ".join(f"{sql} AS {name}" for name, (sql, _) in fields.items())
    kinds = {name: kind for name, (_, kind) in fields.items()}
    return Input("models/rows", source, {"fields": listed, "filter": filter_sql}, kinds, keys=keys, width=width)


class Learner(ReadsFeatures, shared=True):
    weight: Annotated[str | None, Param("A column that says how many rows each row counts as.")] = None
    seed: Seed = 0


class Imputes(ReadsFeatures, shared=True):
    """For algorithms that need a number in every cell."""

    nulls: Annotated[
        Nulls, Param("Fill a missing value with the mean or a level of its own, skip its row, or fail.")
    ] = "impute"


class Trainer(Learner):
    """Returns a model for each group."""

    columns: ClassVar[Mapping[str, str]] = {MODEL_COLUMN: "The model, as plain data. Store it, and pass the table on."}
    outputs: ClassVar[Sequence[str]]
    """The columns that `predict` adds."""

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        roles = self.roles(sources)
        classes = Domain(roles.target) if roles.target is not None else None
        output: dict[str, ListOf | str] = {"header": "VARCHAR", "arrays": "BLOB", "checksum": "BIGINT"}
        inputs: dict[str, Input | Given] = {ROWS: self.rows_input(sources["source"], roles, classes)}
        if classes is not None:
            output["classes"] = ListOf(classes)
            inputs |= {name: Given(classes, texts) for name, texts in self.given_labels().items() if texts}
        marked = roles.outcomes | ({"target": roles.truth} if roles.truth is not None else {})
        fragments = {
            "algorithm": literal(self.name),
            "format": literal(FORMAT),
            "column": MODEL_COLUMN,
            "signature": signature_sql(self.task, self.outputs, roles.features, roles.target, marked, roles.groups),
        }
        return Plan(inputs, output, "models/model", fragments)

    def given_labels(self) -> dict[str, list[str]]:
        """The labels that each argument names."""
        return {}

    @classmethod
    @abc.abstractmethod
    def scorer(cls, models: Sequence[StoredModel]) -> Scorer:
        """Check some models that differ only in their levels and arrays, and prepare to score with them."""


class RowTrainer(Trainer):
    """A trainer that works on a group's rows in memory."""

    least_shared: ClassVar[int] = 0
    """Groups of fewer numbers are mostly Python's work, at which threads would only wait for each other."""

    def rows_input(self, source: Source, roles: Roles, classes: Domain | None) -> Input:
        in_parts = bool(roles.groups) or isinstance(self, SpreadTrainer)
        return dataclasses.replace(super().rows_input(source, roles, classes), in_parts=in_parts)

    def run(self, work: Work) -> Pages:
        from dbmine.models import training

        return training.run(self, work)

    @abc.abstractmethod
    def fit(self, data: Dataset, threads: Threads) -> Fit:
        """Learn from one group. The data may be changed."""


class SpreadTrainer(RowTrainer):
    """A trainer that passes over a group's rows part by part, and so can do with rows that are not in memory."""

    needs_order: ClassVar[bool] = True
    """Whether the result depends on the rows' order by more than rounding."""

    def fit(self, data: Dataset, threads: Threads) -> Fit:
        from dbmine.models.dataset import Spread

        return self.fit_spread(Spread.of(data, threads), threads)

    @abc.abstractmethod
    def fit_spread(self, data: Spread, threads: Threads) -> Fit:
        """Learn from one group. The data may be changed."""


class Classifier(Trainer, shared=True):
    task = "classification"
    outputs: ClassVar[Sequence[str]] = ("prediction", "probability", "probabilities")
    regression_twin: ClassVar[str]

    target: Target
    class_weight: Annotated[
        Literal["balanced"] | dict[Id, float] | None,
        Param("A factor for the weight of each class's rows. 'balanced' gives the classes equal weight."),
    ] = None
    positive: Annotated[
        Id | None, Param("Of two classes, the one whose probability is reported. By default the greater label.")
    ] = None

    def given_labels(self) -> dict[str, list[str]]:
        factors = self.class_weight if isinstance(self.class_weight, dict) else {}
        for label, factor in factors.items():
            if not 1e-18 <= factor <= 1e18:
                raise DbmineError(
                    f"class_weight gives {literal(label)} the weight {factor}, but must give one from 1e-18 to 1e18. "
                    "To drop a class, filter its rows out"
                )
        return {"positive": [] if self.positive is None else [self.positive], "class_weight": list(factors)}


class Regressor(Trainer, shared=True):
    task = "regression"
    outputs: ClassVar[Sequence[str]] = ("prediction",)

    target: Target


class Detector(Trainer, shared=True):
    task = "anomaly"
    outputs: ClassVar[Sequence[str]] = ("prediction", "score")

    target: Annotated[
        str | None, Param("A column with true or 1 for each known anomaly. It is no feature: only `evaluate` reads it.")
    ] = None
