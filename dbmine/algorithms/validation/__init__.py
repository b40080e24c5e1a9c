"""Honest estimates of how well any supervised trainer does."""

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from dbmine.algorithms.sampling import Apart, Method, NeighbourCount, Ratio
from dbmine.algorithms.sampling.query import with_fields
from dbmine.algorithms.validation.settings import Setting, settings_of
from dbmine.engine.ids import Domain
from dbmine.engine.plan import Given, Input, Pages, Plan
from dbmine.engine.source import Source
from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError
from dbmine.models.declare import ROWS, Learner, ReadsFeatures
from dbmine.spec import Name, Options, Param

if TYPE_CHECKING:
    from dbmine.engine.work import Work

GRID_LABELS = "class_weight"
"""The input with the labels that the class weights of any setting name."""
_PLANTS = (
    "WITH plants AS (SELECT range % 20 AS height, range * 7 % 11 AS width, height + width > 16 AS flowers "
    "FROM range(200))"
)


class Validation(Learner, Apart, shared=True):
    memory_factor = 6

    types: ClassVar[Sequence[str]]

    target: Annotated[str, Param("The column to predict. For a survival tree, the times.")]
    trainer: Annotated[Name, Param("The name of a classifier, a regression or a survival tree.")]
    folds: Annotated[int, Param("How many times rows are held out. Classes are spread evenly.", ge=2, le=10_000)] = 5
    params: Annotated[Options | None, Param("The trainer's own arguments, as in `{max_depth: 3}`.")] = None
    resample: Annotated[Method | None, Param("A method of `resample`, for the training rows of each fold.")] = None
    resample_ratio: Ratio = 1.0
    resample_k: NeighbourCount = 5

    @functools.cached_property
    def settings(self) -> list[Setting]:
        """The trainer's call for each point of the grid."""
        shared = {name: getattr(self, name) for name in ("features", "exclude", "categorical", "weight")}
        given: dict[str, Any] = {name: value for name, value in shared.items() if value is not None}
        fixed = {"source": self.source, "group_by": self.group_by, "on_group_error": self.on_group_error}
        for name in given.keys() & (self.params or {}).keys():
            raise DbmineError(f"{name} is given both in params and by itself. Give it once")
        options = {"seed": self.seed} | given | (self.params or {})
        apart = [name for name in (self.keep_together, self.time) if name is not None]
        return settings_of(self.trainer, self.target, fixed, options, getattr(self, "grid", None) or {}, apart)

    @functools.cached_property
    def grid_labels(self) -> list[str]:
        named = (setting.trainer.given_labels().get("class_weight", ()) for setting in self.settings)
        return list(dict.fromkeys(label for labels in named for label in labels))

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        source, reader = sources["source"], self.settings[0].reader
        apart = self.apart_fields(source)
        roles, *_ = (setting.trainer.roles(sources) for setting in self.settings)
        if self.resample is not None and roles.target is None:
            raise DbmineError(f"resample balances classes, but {literal(self.trainer)} is no classifier. Leave it out")
        classes = Domain(roles.target) if roles.target is not None else None
        # A trainer's own input may be counts, but folds need the rows.
        rows = ReadsFeatures.rows_input(reader, source, roles, classes)
        inputs: dict[str, Input | Given] = {ROWS: with_fields(rows, apart)}
        if classes is not None:
            labels = reader.given_labels() | {GRID_LABELS: self.grid_labels}
            inputs |= {name: Given(classes, texts) for name, texts in labels.items() if texts}
        return Plan(inputs, dict(zip(self.columns, self.types, strict=True)))


class CrossValidate(Validation, name="cross_validate"):
    """Trains on all folds but one and evaluates on that one, in turn, for each combination of some settings."""

    example = (
        f"{_PLANTS} FROM cross_validate(plants, 'flowers', 'knn', grid := {{k: [1, 5, 25]}}) "
        "WHERE metric = 'accuracy' ORDER BY mean DESC"
    )
    columns: ClassVar = {
        "parameters": "The values from `grid`, as a JSON object.",
        "metric": "As in `evaluate`.",
        "mean": "Its mean over the folds.",
        "std": "Its standard deviation over them.",
        "folds": "The folds in which it is defined. Only those count.",
    }
    types = ("VARCHAR", "VARCHAR", "DOUBLE", "DOUBLE", "BIGINT")

    grid: Annotated[Options | None, Param("Values to try in every combination, as in `{k: [1, 5]}`.")] = None

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.validation import trials

        return trials.cross_validate(self, work)


class LearningCurve(Validation, name="learning_curve"):
    """How well a trainer does on its training rows and on held-out ones, as it is given more rows."""

    example = f"{_PLANTS} FROM learning_curve(plants, 'flowers', 'cart', sizes := [10, 40, 160]) ORDER BY count"
    columns: ClassVar = {
        "count": "The training rows, before any resampling.",
        "train": "The metric on those rows, as a mean over the folds.",
        "test": "The same on the held-out rows.",
        "test_std": "Its standard deviation over the folds.",
    }
    types = ("BIGINT", "DOUBLE", "DOUBLE", "DOUBLE")

    sizes: Annotated[
        list[float] | None,
        Param("Numbers of rows; or if none is above 1, shares of the most. By default 0.1, 0.25, 0.5, 0.75 and 1."),
    ] = None
    metric: Annotated[Name | None, Param("One of `evaluate`'s. By default accuracy, r2 or concordance.")] = None

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        if self.sizes is not None:
            are_counts = max(self.sizes, default=0) > 1
            if min(self.sizes, default=0) <= 0 or (are_counts and any(size % 1 for size in self.sizes)):
                raise DbmineError(
                    f"sizes must be whole numbers of rows, or shares up to 1, all above 0, not {literal(self.sizes)}"
                )
        return super().plan(sources)

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.validation import trials

        return trials.learning_curve(self, work)
