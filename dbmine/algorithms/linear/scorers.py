"""Scoring with, and describing, stored linear models."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from dbmine.algorithms.linear import MAX_TERMS
from dbmine.algorithms.linear.squares import COLLINEAR, UNLISTED
from dbmine.kernels import shortcuts
from dbmine.kernels.jit import Floats, Int64s
from dbmine.kernels.shares import soften
from dbmine.models.classes import MAX_CLASSES
from dbmine.models.design import Designer
from dbmine.models.equations import Equations, in_data_units
from dbmine.models.planes import Planes
from dbmine.models.scoring import Rows, Scorer, Scores, Shortcut
from dbmine.models.stored import StoredModel, damaged, stacked
from dbmine.models.verdicts import by_row, coded

_quietly = np.errstate(all="ignore")


class LinearScorer(Scorer):
    by_column = True

    def __init__(self, models: Sequence[StoredModel], count: int) -> None:
        self.models, self.designer = models, Designer(models)
        self.intercepts, self.centres = stacked(models, "intercepts", count), stacked(models, "centres", self.width)
        self.slopes = stacked(models, "slopes", count, self.width)
        with np.errstate(all="ignore"):
            self.planes = Planes(self.designer, *self.scored(), self.centres)

    @property
    def width(self) -> int:
        return self.designer.width

    def scored(self) -> tuple[Floats, Floats]:
        """The intercepts and slopes that scoring needs."""
        return self.intercepts, self.slopes

    def totals(self, rows: Rows) -> Floats:
        return self.planes.totals(rows.columns, rows.cuts, rows.owners)

    def valued(self, rows: Rows, values: Floats) -> Scores:
        return coded(np.zeros(len(values), np.int32), values, self.designer.skipped(rows))

    @_quietly
    def linear(self, model: int) -> Equations:
        found, stored = (
            in_data_units(self.designer, model, self.intercepts[model], self.slopes[model]),
            self.models[model],
        )
        if stored.has("errors"):
            from scipy import special

            errors = stored.floats("errors", *found.estimates.shape)
            errors = np.where(errors < 0, np.nan, errors)
            ratios = -abs(found.estimates / errors)
            tails = (
                special.stdtr(stored.floats("freedom", 1), ratios) if stored.has("freedom") else special.ndtr(ratios)
            )
            found = found._replace(std_errors=errors, p_values=2 * tails)
        if stored.has("kinds"):
            kinds = stored.integers("kinds", len(found.terms), within=range(UNLISTED + 1))
            found.estimates[:, kinds == COLLINEAR] = np.nan
            found = found.only(kinds != UNLISTED)
        return found


class RegressionScorer(LinearScorer):
    def __init__(self, models: Sequence[StoredModel]) -> None:
        super().__init__(models, 1)

    def __call__(self, rows: Rows) -> Scores:
        return self.valued(rows, self.totals(rows)[0])

    def shortcut(self, positives: Int64s, threshold: float) -> Shortcut | None:
        return functools.partial(shortcuts.regress, self.planes.arrays)


class BayesianScorer(LinearScorer):
    choices = 1

    def __init__(self, models: Sequence[StoredModel]) -> None:
        self._noise = stacked(models, "noise", 1)[:, 0]
        super().__init__(models, 1)

    def scored(self) -> tuple[Floats, Floats]:
        self._roots = stacked(self.models, "root", self.width, self.width)
        offsets = -(self._roots @ self.centres[:, :, None])[:, :, 0]
        return np.hstack([self.intercepts, offsets]), np.hstack([self.slopes, self._roots])

    @_quietly
    def __call__(self, rows: Rows) -> Scores:
        totals = self.totals(rows)
        variances = by_row(self._noise, rows) ** 2 + np.einsum("ij,ij->j", totals[1:], totals[1:])
        return self.valued(rows, totals[0]) | {"shares": np.sqrt(variances)[:, None]}

    @_quietly
    def linear(self, model: int) -> Equations:
        """A slope's error is its posterior standard deviation."""
        errors = np.linalg.norm(self._roots[model], axis=0) / self.designer.units(model)[1]
        return super().linear(model)._replace(std_errors=np.append(np.nan, errors)[None])


class PcaScorer(LinearScorer):
    def __init__(self, models: Sequence[StoredModel]) -> None:
        self.choices = models[0].setting("equations", int, range(1, MAX_TERMS + 1))
        super().__init__(models, self.choices)

    def __call__(self, rows: Rows) -> Scores:
        return self.valued(rows, np.zeros(len(rows.values))) | {"shares": self.totals(rows).T.copy()}

    @_quietly
    def measures(self, scores: Scores) -> Floats:
        return np.square(scores["shares"]).sum(axis=1) if "shares" in scores else scores["value"]

    def metrics(self, model: int, measures: Floats) -> dict[str, float]:
        return {"variance": float(measures.mean())}

    def linear(self, model: int) -> Equations:
        return super().linear(model)._replace(classes=range(1, self.choices + 1))


class LogisticScorer(LinearScorer):
    def __init__(self, models: Sequence[StoredModel]) -> None:
        self.choices = len(models[0].labels)
        self._are_odds = models[0].setting("multiclass", str, ("multinomial", "ovr")) == "ovr" and self.choices > 2
        self._factors = np.ones(len(models))
        if self.choices > MAX_CLASSES:
            raise damaged("it has too many classes")
        super().__init__(models, self.choices - (self.choices <= 2))

    def scored(self) -> tuple[Floats, Floats]:
        if self.choices > 1:
            return self.intercepts, self.slopes
        return np.zeros((len(self.models), 1)), np.zeros((len(self.models), 1, self.width))

    def __call__(self, rows: Rows) -> Scores:
        shares = np.empty((len(rows.values), self.choices))
        soften(self.totals(rows), rows.cuts, rows.owners, self._factors, self._are_odds, shares)
        if (skipped := self.designer.skipped(rows)) is not None:
            shares[skipped] = np.nan
        return {"shares": shares}

    def shortcut(self, positives: Int64s, threshold: float) -> Shortcut | None:
        given = self.planes.arrays, self._factors, self._are_odds, positives, threshold
        return functools.partial(shortcuts.classify, *given) if self.choices > 1 else None

    def linear(self, model: int) -> Equations:
        found, positive = super().linear(model), self.models[model].positive
        if self.choices != 2:
            return found._replace(classes=range(len(found.estimates)))
        return (
            found._replace(estimates=0 - found.estimates, classes=[0]) if positive == 0 else found._replace(classes=[1])
        )


SCORERS: dict[str, Callable[[Sequence[StoredModel]], Scorer]] = {
    **dict.fromkeys(["linear_regression", "ridge_regression", "lasso_regression"], RegressionScorer),
    "bayesian_regression": BayesianScorer,
    "pca": PcaScorer,
    "logistic_regression": LogisticScorer,
}
