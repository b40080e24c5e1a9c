"""Linear and logistic regression, and principal components."""

import abc
import dataclasses
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from dbmine.engine.ids import Domain
from dbmine.engine.plan import Fold, Input, Pages
from dbmine.engine.source import Source
from dbmine.models.declare import Classifier, Imputes, Regressor, Roles, SpreadTrainer, Standardize
from dbmine.spec import Param

if TYPE_CHECKING:
    from dbmine.algorithms.linear.summary import Summary
    from dbmine.engine.threads import Threads
    from dbmine.engine.work import Work
    from dbmine.models.dataset import Spread
    from dbmine.models.scoring import Scorer
    from dbmine.models.stored import Fit, StoredModel

MAX_TERMS = 4096
FOLDS = 5
Alpha = Annotated[float | None, Param("The strength of the penalty. By default it is cross-validated.", ge=0, le=1e100)]
L1Ratio = Annotated[float, Param("The penalty's share that is on absolute values, and not on squares.", ge=0, le=1)]
_FLATS = (
    "WITH flats AS (SELECT 30 + range * 7 % 60 AS area, ['north', 'south'][range % 2 + 1] AS side, "
    "200 + 10 * area + 50 * (range % 2) + range * 11 % 40 AS rent FROM range(50))"
)


def _example(call: str, use: str = "coefficients(model)") -> str:
    return f"{_FLATS}, model AS (FROM {call}) FROM {use}"


class LinearTrainer(SpreadTrainer, Imputes):
    least_shared = 1 << 15

    @classmethod
    def scorer(cls, models: Sequence[StoredModel]) -> Scorer:
        from dbmine.algorithms.linear.scorers import SCORERS

        return SCORERS[cls.name](models)


class OnePass(LinearTrainer):
    """Learns from sums of products. With no groups, the rows are folded into those as they arrive."""

    needs_order = False
    most_resident = 1 << 28

    @property
    def hashes_keys(self) -> bool:
        """Rows that are folded as they arrive are dealt before it is known which columns are keys."""
        return self.folds > 1 and not self.group_by

    @property
    def folds(self) -> int:
        return FOLDS if getattr(self, "alpha", 0) is None else 1

    def rows_input(self, source: Source, roles: Roles, classes: Domain | None) -> Input:
        rows = super().rows_input(source, roles, classes)
        if roles.groups or source.is_remote:
            return rows
        fields = {name: "VARCHAR" if isinstance(kind, Domain) else kind for name, kind in rows.fields.items()}
        return dataclasses.replace(rows, fields=fields, in_parts=False, fold=functools.partial(self._stream, roles))

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.linear import stream

        return stream.run(self, work) if work.folds else super().run(work)

    def fit_spread(self, data: Spread, threads: Threads) -> Fit:
        from dbmine.algorithms.linear.rows import summarise

        return self.finish(summarise(self, data, threads), threads)

    @abc.abstractmethod
    def finish(self, summary: Summary, threads: Threads) -> Fit: ...

    def _stream(self, roles: Roles, threads: Threads) -> Fold:
        from dbmine.algorithms.linear.stream import Stream

        return Stream(self, roles, threads)


class LinearRegression(OnePass, Regressor, name="linear_regression"):
    """Ordinary least squares, with standard errors and p-values."""

    example = _example("linear_regression(flats, 'rent')")

    intercept: Annotated[bool, Param("Whether the equation has a constant term.")] = True

    def finish(self, summary: Summary, threads: Threads) -> Fit:
        from dbmine.algorithms.linear import squares

        return squares.ordinary(self, summary, threads)


class RidgeRegression(OnePass, Regressor, name="ridge_regression"):
    """Least squares plus alpha times the squared coefficients, which steadies those of correlated features."""

    example = _example("ridge_regression(flats, 'rent', alpha := 1)")

    alpha: Alpha = None
    standardize: Standardize = True

    def finish(self, summary: Summary, threads: Threads) -> Fit:
        from dbmine.algorithms.linear import penalties

        return penalties.ridge(summary, self.alpha, threads)


class LassoRegression(OnePass, Regressor, name="lasso_regression"):
    """Half the mean squared error plus alpha times the absolute coefficients, which sets some to exactly 0."""

    example = _example("lasso_regression(flats, 'rent', alpha := 5)")

    alpha: Alpha = None
    l1_ratio: L1Ratio = 1.0
    standardize: Standardize = True

    def finish(self, summary: Summary, threads: Threads) -> Fit:
        from dbmine.algorithms.linear import penalties

        return penalties.lasso(summary, self.alpha, self.l1_ratio, threads)


class BayesianRegression(OnePass, Regressor, name="bayesian_regression"):
    """Regression with a Gaussian prior on the coefficients, which gives each prediction a standard deviation."""

    example = _example("bayesian_regression(flats, 'rent')", "predict(model, flats)")
    outputs: ClassVar[Sequence[str]] = ("prediction", "std")

    prior_precision: Annotated[
        float | None, Param("1 over the prior's variance. By default the likeliest.", ge=1e-100, le=1e100)
    ] = None
    noise_precision: Annotated[
        float | None, Param("1 over the noise's variance. By default the likeliest.", ge=1e-100, le=1e100)
    ] = None
    standardize: Standardize = True

    def finish(self, summary: Summary, threads: Threads) -> Fit:
        from dbmine.algorithms.linear import spectra

        return spectra.bayesian(self, summary, threads)


class Pca(OnePass, name="pca"):
    """Principal components: the directions along which the rows vary most."""

    example = _example("pca(flats, components := 2)", "predict(model, flats)")
    task = "projection"
    outputs = ("components",)

    components: Annotated[
        int | None, Param("How many to keep. By default all along which the rows vary.", ge=1, le=MAX_TERMS)
    ] = None
    standardize: Standardize = True

    def finish(self, summary: Summary, threads: Threads) -> Fit:
        from dbmine.algorithms.linear import spectra

        return spectra.pca(self, summary, threads)


class LogisticRegression(LinearTrainer, Classifier, name="logistic_regression"):
    """A classifier whose log odds are linear in the features."""

    example = _example("logistic_regression(flats, 'side')")
    regression_twin = "linear_regression"

    c: Annotated[float, Param("The weight of the loss against the penalty. Less shrinks more.", ge=1e-15, le=1e15)] = (
        1.0
    )
    l1_ratio: L1Ratio = 0.0
    multiclass: Annotated[
        Literal["multinomial", "ovr"], Param("Fit all classes at once, or each against the rest.")
    ] = "multinomial"
    standardize: Standardize = True
    max_iterations: Annotated[int, Param("Fail if converging takes more steps than this.", ge=1, le=10**6)] = 2000

    def fit_spread(self, data: Spread, threads: Threads) -> Fit:
        from dbmine.algorithms.linear import logistic

        return logistic.fit(self, data, threads)
