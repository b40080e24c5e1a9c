"""Scoring with, and describing, stored clusterings."""

import functools
import math
import typing
from collections.abc import Sequence

import numpy as np

from dbmine.algorithms.clusters import MAX_K, Form
from dbmine.algorithms.clusters.mixture import covariance_shape, parameter_count
from dbmine.kernels import gaussians, shortcuts
from dbmine.kernels.jit import Floats, Int64s
from dbmine.kernels.nearest import nearest_in_runs
from dbmine.models.design import Designer
from dbmine.models.reports import Columns
from dbmine.models.scoring import Rows, Scorer, Scores, Shortcut
from dbmine.models.stored import StoredModel, damaged, stacked


class _Clustering(Scorer):
    def __init__(self, models: Sequence[StoredModel]) -> None:
        self.designer, self.k = Designer(models), models[0].setting("k", int, range(1, MAX_K + 1))
        self.centres = stacked(models, "centres", self.k, self.designer.width)
        # Clusters stay in the order in which they were fitted, so that ties fall as they did then.
        self.numbers = np.array([model.shaped("numbers", "i", (self.k,)) for model in models])
        if (np.sort(self.numbers) != np.arange(self.k)).any():
            raise damaged("its clusters are not numbered from 0")


class KMeansScorer(_Clustering):
    def __call__(self, rows: Rows) -> Scores:
        points, skipped = self.designer.points(rows)
        labels, distances = np.empty(len(points), np.int32), np.empty(len(points))
        nearest_in_runs(points, rows.cuts, rows.owners, self.centres, self.numbers, labels, distances)
        if skipped is not None:
            labels[skipped] = -1
        return {"code": labels, "value": distances}

    def shortcut(self, positives: Int64s, threshold: float) -> Shortcut | None:
        return functools.partial(
            shortcuts.by_distance, self.designer.means, self.designer.scales, self.centres, self.numbers, math.nan
        )

    def metrics(self, model: int, measures: Floats) -> dict[str, float]:
        return {"inertia": float(np.square(measures).sum())}


class MixtureScorer(_Clustering):
    def __init__(self, models: Sequence[StoredModel]) -> None:
        super().__init__(models)
        self.choices = self.k
        self._form = typing.cast(Form, models[0].setting("covariance", str, typing.get_args(Form)))
        self.covariances = stacked(models, "covariances", *covariance_shape(self._form, self.k, self.designer.width))
        shares = stacked(models, "shares", self.k, above=0)
        prepared = map(gaussians.prepare, shares, self.centres, self.covariances, strict=True)
        self._mixtures = gaussians.Mixture(*map(np.array, zip(*prepared, strict=True)))
        if not all(np.isfinite(array).all() for array in self._mixtures):
            raise damaged("a covariance is not positive definite")

    def __call__(self, rows: Rows) -> Scores:
        points, skipped = self.designer.points(rows)
        shares, densities = np.empty((len(points), self.k)), np.empty(len(points))
        gaussians.posteriors(points, rows.cuts, rows.owners, self._mixtures, self.numbers, shares, densities)
        if skipped is not None:
            shares[skipped] = np.nan
        return {"shares": shares, "density": densities}

    def measures(self, scores: Scores) -> Floats:
        return scores.get("density", scores["value"])

    def metrics(self, model: int, measures: Floats) -> dict[str, float]:
        rows = len(measures)
        likelihood = float(measures.sum() - rows * np.log(self.designer.units(model)[1]).sum())
        return {"log_likelihood": likelihood, "bic": bic(likelihood, rows, self._form, self.k, self.designer.width)}


def bic(log_likelihood: float, rows: int, form: Form, k: int, width: int) -> float:
    return parameter_count(form, k, width) * math.log(rows) - 2 * log_likelihood


@np.errstate(over="ignore", invalid="ignore")
def describe_clusters(model: StoredModel) -> Columns:
    scorer = model.trainer.scorer([model])
    if not isinstance(scorer, _Clustering):
        raise damaged("it is not a clustering")
    k, width, order = scorer.k, scorer.designer.width, np.argsort(scorer.numbers[0])
    if isinstance(scorer, MixtureScorer):
        matrices = scorer.covariances[0]
        variances = np.broadcast_to(
            matrices[:, 0] if matrices.shape[1] == 1 else matrices.diagonal(0, 1, 2), (k, width)
        )
    else:
        variances = model.floats("variances", k, width)
    means, scales = scorer.designer.units(0)
    centres, variances = scorer.centres[0] * scales + means, variances * scales**2
    if not (np.isfinite(centres).all() and np.isfinite(variances).all()):
        raise damaged("its clusters hold a value out of range")
    return (
        np.repeat(np.arange(k), width),
        np.repeat(model.integers("counts", k, within=range(2**31))[order], width),
        scorer.designer.names(0) * k,
        centres[order].ravel(),
        variances[order].ravel(),
        np.repeat(model.floats("shares", k)[order], width),
    )
