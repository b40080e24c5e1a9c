"""Scoring with stored support vector machines."""

import functools
import itertools
import typing
from collections.abc import Sequence

import numpy as np

from dbmine.algorithms.svm import MAX_DEGREE, KernelName, Multiclass, calibration
from dbmine.algorithms.svm.problems import Machines, joined, scale_for, values_of
from dbmine.kernels import shortcuts
from dbmine.kernels.expansions import RADIAL
from dbmine.kernels.jit import Bools, Floats, Int64s
from dbmine.kernels.shares import soften
from dbmine.models.design import Designer
from dbmine.models.equations import Equations, in_data_units
from dbmine.models.planes import Planes
from dbmine.models.scoring import Rows, Scorer, Scores, Shortcut, overflow
from dbmine.models.stored import StoredModel, stacked
from dbmine.models.verdicts import coded, verdicts

_VALUES_AT_ONCE = 1 << 17


class _Machines(Scorer):
    def __init__(self, models: Sequence[StoredModel], count: int = 1) -> None:
        self.designer, self._count = Designer(models), count
        kernel, width = models[0].setting("kernel", str, typing.get_args(KernelName)), self.designer.width
        self._intercepts, self._slopes = stacked(models, "intercepts", count), None
        self.planes: Planes | None = None
        if kernel == "linear":
            self._slopes, self.by_column = stacked(models, "slopes", count, width), True
            self.planes = Planes(self.designer, self._intercepts, self._slopes, np.zeros((len(models), width)))
            return
        degree, shifts, offsets = RADIAL, np.zeros((len(models), width)), np.zeros(len(models))
        if kernel == "poly":
            degree = models[0].setting("degree", int, range(1, MAX_DEGREE + 1))
            shifts, offsets = stacked(models, "shifts", width), stacked(models, "coef0", 1).ravel()
        factors = np.array([scale_for(degree, gamma) for gamma in stacked(models, "gamma", 1, above=0)[:, 0].tolist()])
        machines = list(map(self._read, models, factors, self._intercepts, strict=True))
        self._expansions = joined(machines, factors, shifts, offsets, degree)

    @np.errstate(over="ignore", invalid="ignore")
    def _read(self, model: StoredModel, factor: float, intercepts: Floats) -> Machines:
        vectors = model.floats("vectors", None, self.designer.width)
        counts = model.integers("term_counts", len(vectors), within=range(self._count + 1))
        machines = model.integers("machines", int(counts.sum()), within=range(self._count))
        return Machines(vectors * factor, counts, machines, model.floats("duals", len(machines)), intercepts)

    def _points(self, rows: Rows) -> tuple[Floats, Bools | None]:
        """The design matrix, or for planes the rows' columns; and the rows that are to be skipped."""
        return self.designer.points(rows) if self.planes is None else (rows.columns, self.designer.skipped(rows))

    def _values(self, points: Floats, rows: Rows, some: range | None = None) -> Floats:
        """By machine, for all rows or some."""
        cuts = rows.cuts if some is None else rows.cuts.clip(some.start, some.stop)
        if self.planes is not None:
            return self.planes.totals(points, cuts, rows.owners)
        values = values_of(self._expansions, points[cuts[0] : cuts[-1]], cuts - cuts[0], rows.owners, rows.threads)
        if not np.isfinite(values).all():
            raise overflow()
        return values

    def linear(self, model: int) -> Equations | None:
        if self._slopes is None:
            return None
        return in_data_units(self.designer, model, self._intercepts[model], self._slopes[model])


class NumberScorer(_Machines):
    def __call__(self, rows: Rows) -> Scores:
        points, skipped = self._points(rows)
        return coded(np.zeros(len(rows.values), np.int32), self._values(points, rows)[0], skipped)

    def shortcut(self, positives: Int64s, threshold: float) -> Shortcut | None:
        return None if self.planes is None else functools.partial(shortcuts.regress, self.planes.arrays)


class BoundaryScorer(_Machines):
    def __init__(self, models: Sequence[StoredModel]) -> None:
        super().__init__(models)
        self._thresholds = stacked(models, "threshold", 1)[:, 0]

    def __call__(self, rows: Rows) -> Scores:
        points, skipped = self._points(rows)
        return verdicts(self._values(points, rows)[0], self._thresholds, rows, skipped)


class ClassScorer(_Machines):
    def __init__(self, models: Sequence[StoredModel]) -> None:
        self._multiclass = typing.cast(Multiclass, models[0].setting("multiclass", str, typing.get_args(Multiclass)))
        self.choices = count = len(models[0].labels)
        self.is_paired = count <= 2 or self._multiclass == "ovo"
        super().__init__(models, count * (count - 1) // 2 if self.is_paired else count)
        self.sharpness = stacked(models, "sharpness", 1, above=0)[:, 0]
        self._positives = [model.positive for model in models]

    def __call__(self, rows: Rows) -> Scores:
        points, skipped = self._points(rows)
        shares = np.empty((len(rows.values), self.choices))
        scores = self._values(points, rows) if self.choices == 2 else self._trails(points, rows)
        soften(scores, rows.cuts, rows.owners, self.sharpness, False, shares)
        if skipped is not None:
            shares[skipped] = np.nan
        return {"shares": shares}

    def shortcut(self, positives: Int64s, threshold: float) -> Shortcut | None:
        if self.planes is None or self.choices < 2 or not self.is_paired:
            return None
        if self.choices > 2:
            return functools.partial(shortcuts.duel, self.planes.arrays, self.sharpness, positives)
        return functools.partial(shortcuts.classify, self.planes.arrays, self.sharpness, False, positives, threshold)

    @np.errstate(over="ignore")
    def _trails(self, points: Floats, rows: Rows) -> Floats:
        step = max(_VALUES_AT_ONCE // (64 * self._count + 1), 1) * 64
        parts = (
            self._values(points, rows, range(first, first + step)) for first in range(0, len(rows.values) or 1, step)
        )
        return np.hstack([calibration.trails(values, self.choices, self._multiclass) for values in parts])

    def linear(self, model: int) -> Equations | None:
        found = super().linear(model)
        if found is None or not self.is_paired:
            return found and found._replace(classes=range(self.choices))
        if self.choices == 2:
            own = self._positives[model] != 0
            return found._replace(estimates=found.estimates * (1 if own else -1), classes=[int(own)])
        pairs = list(itertools.combinations(range(self.choices), 2))
        return found._replace(classes=[own for _, own in pairs], versus=[other for other, _ in pairs])
