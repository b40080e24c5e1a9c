"""Fits a mixture or k-means to the rows, and finds the score above which they are anomalies."""

import math

import numpy as np

from dbmine.algorithms.anomalies import ClusterAnomaly, GaussianAnomaly
from dbmine.algorithms.clusters import kmeans, mixture
from dbmine.algorithms.clusters.coreset import LABELS
from dbmine.engine.threads import Threads
from dbmine.kernels import em, gaussians
from dbmine.kernels.jit import Bools, Floats
from dbmine.kernels.stopping import Rule
from dbmine.kernels.table import distinct_rows
from dbmine.models import distinct
from dbmine.models.dataset import Dataset
from dbmine.models.design import Design, by_column, make_design
from dbmine.models.stored import Fit

_CLUSTERS, _ROWS_PER_CLUSTER = 8, 5
# Scores need the centres only roughly.
_RESTARTS, _ROUGH = 2, Rule(1000, 1e-4, 1e-6)
# A row that ties with the threshold must not pass it by rounding.
_SLACK = 1e-9
# With this much added, a rare or unseen level is about as strange as a number three deviations out.
_LEVEL_VARIANCE = 0.1
_ONLY_OWNER = np.zeros(1, np.int64)


def fit_gaussians(function: GaussianAnomaly, data: Dataset, threads: Threads) -> Fit:
    design, k = _design(data, True, function.seed, threads), function.k
    problem, points = mixture.pose(data, design, "full"), design.points
    is_level = by_column(data.features, design.columns, np.zeros(len(design.means)), 1, points.shape[1]) > 0
    problem.ridges[is_level] = _LEVEL_VARIANCE
    if k > 1:
        spread = problem.held(points, data.weights, k, threads)
        kmeans.check_size(spread, k, mixture.state_size("full", k, spread.width))
        rule = mixture.default_rule(problem, len(points), k)
        state, converged = mixture.fit_mixture(problem, spread, k, None, function.seed, rule, threads)
    else:
        state, converged = _one(problem, points, data.weights, threads), True
    kept = _sizeable(state.tallies[em.MASS], data, function.contamination)
    shares, centres, covariances = (
        state.shares[kept] / state.shares[kept].sum(),
        state.means[kept],
        state.covariances[kept],
    )
    prepared = gaussians.Mixture(*(array[None] for array in gaussians.prepare(shares, centres, covariances)))
    numbers, densities = np.arange(len(shares), dtype=np.int32)[None], np.empty(len(points))

    def score(rows: slice) -> None:
        cuts, unused = np.array([0, rows.stop - rows.start]), np.empty((rows.stop - rows.start, len(shares)))
        gaussians.posteriors(points[rows], cuts, _ONLY_OWNER, prepared, numbers, unused, densities[rows])

    threads.map(score, threads.slices(len(points), 8) if len(points) > distinct.SMALL else [slice(0, len(points))])
    arrays = {"shares": shares, "centres": centres, "covariances": covariances}
    fit = _fit(function, data, design, arrays, problem.log_scale - densities, 1)
    fit.info.update(converged=converged)
    return fit


def _one(problem: mixture.Problem, points: Floats, weights: Floats, threads: Threads) -> em.State:
    """A single Gaussian needs no search, and one pass."""
    rows, width = points.shape
    spread = problem.held(points, weights, 1, threads, **{LABELS: np.zeros(rows, np.int32)})
    kmeans.check_size(spread, 1, mixture.state_size("full", 1, width))
    return mixture.first_step(problem, spread, np.zeros((1, width)), np.eye(width)[None], threads)


def fit_clusters(function: ClusterAnomaly, data: Dataset, threads: Threads) -> Fit:
    design = _design(data, function.standardize, function.seed, threads)
    points, weights = design.points, data.weights
    k = function.k or max(len(distinct_rows(points, _CLUSTERS * _ROWS_PER_CLUSTER)) // _ROWS_PER_CLUSTER, 1)
    spread = kmeans.held(points, weights, k, threads)
    kmeans.check_size(spread, k, k * spread.width)
    found = kmeans.iterate(spread, kmeans.find_centres(spread, k, _RESTARTS, function.seed, threads), _ROUGH, threads)
    centres = found.centres[_sizeable(found.summary[:, -1], data, function.contamination)]
    fit = _fit(function, data, design, {"centres": centres}, np.sqrt(kmeans.label_rows(points, centres, threads)[1]), 0)
    fit.info.update(k=k, converged=found.converged)
    return fit


def _design(data: Dataset, standardize: bool, seed: int, threads: Threads) -> Design:
    if len(data.values) <= distinct.SMALL:
        distinct.merge_equal_rows(data, seed)
    return make_design(data, standardize, threads)


def _allowed(data: Dataset, contamination: float) -> float:
    """The weight of the anomalies, rounded up to whole rows."""
    whole, unit = (data.weights.sum(), min(data.weights.min(), 1)) if len(data.weights) else (len(data.values), 1)
    return float(unit * math.ceil(contamination * whole / unit * (1 - 1e-12)))


def _sizeable(masses: Floats, data: Dataset, contamination: float) -> Bools:
    """Far rows draw a cluster of their own, in which they would look usual."""
    return (masses > 2 * _allowed(data, contamination)) | (2 * masses >= masses.mean())


def _fit(
    function: GaussianAnomaly | ClusterAnomaly,
    data: Dataset,
    design: Design,
    arrays: dict[str, Floats],
    scores: Floats,
    unit: float,
) -> Fit:
    """The threshold is the highest score of a row that is no anomaly. `unit` is the least size that scores are of."""
    allowed, last = _allowed(data, function.contamination), len(scores) - 1
    if len(data.weights):
        order = np.argsort(-scores)
        place = int(np.searchsorted(np.cumsum(data.weights[order]), allowed * (1 + 1e-12), "right"))
        highest = float(scores[order[min(place, last)]])
    else:
        scores.partition(place := max(last - int(allowed), 0))
        highest = float(scores[place])
    threshold, kept = highest + _SLACK * max(abs(highest), unit), len(arrays["centres"])
    return Fit(
        design.arrays() | arrays | {"threshold": np.array([threshold])},
        {"k": kept, "width": design.points.shape[1], "nulls": function.nulls},
        {"clusters_kept": kept, "threshold": threshold},
    )
