"""Scoring with stored detectors."""

import functools
from collections.abc import Sequence

import numpy as np

from dbmine.algorithms.clusters import MAX_K
from dbmine.kernels import gaussians, shortcuts
from dbmine.kernels.jit import Int64s
from dbmine.kernels.nearest import nearest_in_runs
from dbmine.models.design import Designer
from dbmine.models.scoring import Rows, Scorer, Scores, Shortcut
from dbmine.models.stored import StoredModel, damaged, stacked
from dbmine.models.verdicts import by_row, verdicts


class _Detector(Scorer):
    def __init__(self, models: Sequence[StoredModel]) -> None:
        self._designer, self._k = Designer(models), models[0].setting("k", int, range(1, MAX_K + 1))
        self._centres = stacked(models, "centres", self._k, self._designer.width)
        self._thresholds = stacked(models, "threshold", 1)[:, 0]
        self._numbers = np.tile(np.arange(self._k, dtype=np.int32), (len(models), 1))


class DistanceScorer(_Detector):
    def __call__(self, rows: Rows) -> Scores:
        points, skipped = self._designer.points(rows)
        labels, distances = np.empty(len(points), np.int32), np.empty(len(points))
        nearest_in_runs(points, rows.cuts, rows.owners, self._centres, self._numbers, labels, distances)
        return verdicts(distances, self._thresholds, rows, skipped)

    def shortcut(self, positives: Int64s, threshold: float) -> Shortcut | None:
        given = self._centres, self._numbers, float(self._thresholds[0])
        return functools.partial(shortcuts.by_distance, self._designer.means, self._designer.scales, *given)


class DensityScorer(_Detector):
    def __init__(self, models: Sequence[StoredModel]) -> None:
        super().__init__(models)
        shares, width = stacked(models, "shares", self._k, above=0), self._designer.width
        covariances = stacked(models, "covariances", self._k, width, width)
        prepared = map(gaussians.prepare, shares, self._centres, covariances, strict=True)
        self._mixtures = gaussians.Mixture(*map(np.array, zip(*prepared, strict=True)))
        if not all(np.isfinite(array).all() for array in self._mixtures):
            raise damaged("a covariance is not positive definite")
        self._log_scales = np.array([np.log(self._designer.units(n)[1]).sum() for n in range(len(models))])

    def __call__(self, rows: Rows) -> Scores:
        points, skipped = self._designer.points(rows)
        unused, densities = np.empty((len(points), self._k)), np.empty(len(points))
        gaussians.posteriors(points, rows.cuts, rows.owners, self._mixtures, self._numbers, unused, densities)
        return verdicts(by_row(self._log_scales, rows) - densities, self._thresholds, rows, skipped)

    def shortcut(self, positives: Int64s, threshold: float) -> Shortcut | None:
        given = self._mixtures, self._numbers, float(self._log_scales[0]), float(self._thresholds[0])
        return functools.partial(shortcuts.by_density, self._designer.means, self._designer.scales, *given)
