"""Functions that take any model."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np

from dbmine.algorithms.using import query
from dbmine.engine.ids import Domain
from dbmine.engine.plan import Pages, Plan, RowMap, RowPlan
from dbmine.engine.source import Column, Source
from dbmine.models.declare import Seed
from dbmine.models.reports import MODELS, Columns, Report, UsesModel, models_input
from dbmine.spec import Param, RowFunction, Table, TableFunction, Text

if TYPE_CHECKING:
    import pyarrow as pa

    from dbmine.engine.threads import Threads
    from dbmine.engine.work import Work
    from dbmine.models.signature import Signature
    from dbmine.models.stored import StoredModel

Scored = Annotated[Table, Param("The rows to score. Features are matched by name.")]
Threshold = Annotated[
    float, Param("Of two classes, predict the positive one if its probability is at least this.", ge=0, le=1)
]
_LOANS = (
    "WITH loans(income, owner, repaid) AS (VALUES (20, false, false), (25, true, false), (45, false, false), "
    "(30, true, true), (55, true, true), (70, false, true)), model AS (FROM naive_bayes(loans, 'repaid'))"
)


class Predict(UsesModel, RowFunction, name="predict"):
    """The source's rows in their order, each with what its model says of it."""

    example = f"{_LOANS} FROM predict(model, loans)"
    columns: ClassVar = {
        "prediction": "After the source's columns: the label, number, event rate or cluster, or true for an anomaly. "
        "NULL if there is none.",
        "probability": "Classifiers and mixtures: that of the positive class of two, or else of the prediction.",
        "probabilities": "Classifiers and mixtures: a MAP with that of each class or cluster.",
        "distance": "k-means: how far the row is from its centre, after any standardising.",
        "score": "Anomaly detectors: higher for a stranger row.",
        "std": "Bayesian regression: the standard deviation of the true number about the prediction.",
        "components": "PCA, in place of a prediction: the row's coordinates along the components.",
    }

    source: Scored
    threshold: Threshold = 0.5
    prefix: Annotated[Text, Param("Put before the name of each new column.")] = Text("")

    def plan(self, sources: Mapping[str, Source]) -> RowPlan:
        return query.predict_plan(self.signature(sources), sources["source"], self.prefix)

    def load(self, sources: Mapping[str, Source], threads: Threads, *lists: pa.Array) -> RowMap:
        from dbmine.algorithms.using.predict import Predictor

        return Predictor(lists, self.signature(sources), sources["source"], self.threshold, threads)


class Assessment(UsesModel, TableFunction, shared=True):
    """Compares a model's predictions with the truth."""

    source: Scored
    target: Annotated[
        str | None, Param("The column of true labels, numbers or times. By default the one trained on.")
    ] = None

    def group_columns(self, sources: Mapping[str, Source]) -> Sequence[Column]:
        return [key.common for key in self.signature(sources).keys(sources["source"])]

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        signature = self.signature(sources)
        needs_shares = self._needs_shares(signature)
        inputs, ctes, classes = query.assessment_inputs(signature, sources["source"], self.target, needs_shares)
        return Plan(inputs, dict(zip(self.columns, self.types(classes), strict=True)), ctes=[ctes])

    def load(self, sources: Mapping[str, Source], threads: Threads, *lists: pa.Array) -> RowMap:
        from dbmine.algorithms.using.predict import Measurer

        signature, threshold = self.signature(sources), getattr(self, "threshold", 0.5)
        return Measurer(lists, signature, sources["source"], threshold, threads, self._needs_shares(signature))

    def _needs_shares(self, signature: Signature) -> bool:
        return isinstance(self, Evaluate) and signature.task == "classification"

    def types(self, classes: Domain | None) -> Sequence[Domain | str]:
        return "VARCHAR", "DOUBLE"

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.using import assess

        return assess.run(self, work)


class Evaluate(Assessment, name="evaluate"):
    """How well a model fits some rows, by each metric that suits it."""

    example = f"{_LOANS} FROM evaluate(model, loans)"
    columns: ClassVar = {"metric": "Its name.", "value": "NULL where it is not defined."}

    threshold: Threshold = 0.5


class ConfusionMatrix(Assessment, name="confusion_matrix"):
    """How often a classifier or detector gives each prediction to rows of each class."""

    example = f"{_LOANS} FROM confusion_matrix(model, loans) ORDER BY ALL"
    columns: ClassVar = {
        "actual": "The true label.",
        "prediction": "The predicted one.",
        "count": "The rows. Pairs that never occur are left out.",
    }
    tasks = ("classification", "anomaly")

    threshold: Threshold = 0.5

    def types(self, classes: Domain | None) -> Sequence[Domain | str]:
        return classes or "BOOLEAN", classes or "BOOLEAN", "BIGINT"


class ThresholdCurve(Assessment, name="threshold_curve"):
    """What a detector or a classifier of two classes gets right at each threshold, for ROC and precision curves."""

    example = f"{_LOANS} FROM threshold_curve(model, loans) ORDER BY threshold"
    columns: ClassVar = {
        "threshold": "Each distinct probability or score. Rows with at least this are taken as positive.",
        "tp": "Positive rows taken as positive.",
        "fp": "Other rows taken as positive.",
        "fn": "Positive rows missed.",
        "tn": "Other rows left.",
        "precision": "tp / (tp + fp).",
        "recall": "tp / (tp + fn).",
    }
    tasks = ("classification", "anomaly")

    def types(self, classes: Domain | None) -> Sequence[Domain | str]:
        return "DOUBLE", *["BIGINT"] * 4, "DOUBLE", "DOUBLE"


class FeatureImportance(Assessment, name="feature_importance"):
    """How much worse any model does on some rows when each column in turn is shuffled among them."""

    memory_factor = 4
    example = f"{_LOANS} FROM feature_importance(model, loans) ORDER BY importance DESC"
    columns: ClassVar = {
        "feature": "The column.",
        "importance": "The mean fall in accuracy, R², concordance or a detector's ROC area. With no target, the share "
        "of rows whose prediction changes.",
        "std": "Its standard deviation over the repeats.",
    }
    tasks = ("classification", "regression", "survival", "clustering", "anomaly")

    repeats: Annotated[int, Param("How many times to shuffle each column.", ge=1, le=1000)] = 5
    seed: Seed = 0

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        inputs = query.importance_inputs(self.signature(sources), sources["source"], self.target)
        return Plan(inputs, dict(zip(self.columns, ["VARCHAR", "DOUBLE", "DOUBLE"], strict=True)))

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.using import importance

        return importance.run(self, work)


class Coefficients(UsesModel, TableFunction, name="coefficients"):
    """A linear model's equations, in the data's own units."""

    example = (
        "WITH flats(area, rent) AS (VALUES (30, 520), (45, 700), (60, 820), (80, 1110)), "
        "model AS (FROM linear_regression(flats, 'rent')) FROM coefficients(model)"
    )
    columns: ClassVar = {
        "term": "`(intercept)`, a number such as `age`, or a category's level, such as `sex=male`.",
        "class": "The class that the equation speaks for, or PCA's component, from 1. NULL for a regression.",
        "estimate": "The change for one unit of the term. NULL if the other terms determine this one.",
        "std_error": "Its standard error, where one is valid.",
        "p_value": "The chance of an estimate this far from 0 if the true one were 0, where that is valid.",
        "versus": "The class that it speaks against, if classes are told apart in pairs.",
    }
    tasks = ("classification", "regression", "anomaly", "projection")

    def group_columns(self, sources: Mapping[str, Source]) -> Sequence[Column]:
        return self.signature(sources).groups

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        signature = self.signature(sources)
        classes = Domain(signature.labels[0]) if signature.task == "classification" else None
        types: list[Domain | str] = ["VARCHAR", classes or "BIGINT", *["DOUBLE"] * 3, classes or "BIGINT"]
        return Plan({MODELS: models_input(signature, classes=classes)}, dict(zip(self.columns, types, strict=True)))

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.using import coefficients

        return coefficients.run(work)


class ModelInfo(Report, name="model_info"):
    """A model's settings, and what training used, left out, skipped, imputed or pooled."""

    example = f"{_LOANS} FROM model_info(model)"
    columns: ClassVar = {"key": "What is told.", "value": "As text."}
    types = ("VARCHAR", "VARCHAR")

    def report(self, model: StoredModel) -> Columns:
        facts = model.facts()
        return list(facts), list(facts.values())


class TrainingHistory(Report, name="training_history"):
    """The objective after each step of training on all rows. A model that takes no steps has none."""

    example = (
        "WITH points AS (SELECT range AS x FROM range(20)), model AS (FROM kmeans(points, init := [[0], [1]])) "
        "FROM training_history(model) ORDER BY iteration"
    )
    columns: ClassVar = {
        "iteration": "The step, from 1.",
        "objective": "The inertia of k-means, the log-likelihood of a mixture, or a boosted tree's weighted error.",
    }
    types = ("BIGINT", "DOUBLE")

    def report(self, model: StoredModel) -> Columns:
        history = model.history()
        return np.arange(1, len(history) + 1), history
