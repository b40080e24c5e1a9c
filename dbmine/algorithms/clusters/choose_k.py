"""How many clusters: the gap statistic and silhouette for k-means, BIC and a bootstrap test for mixtures."""

from collections.abc import Sequence

import numpy as np

from dbmine.algorithms.clusters import ChooseK, GaussianMixture, KMeans, kmeans, mixture
from dbmine.algorithms.clusters.coreset import LABELS
from dbmine.algorithms.clusters.mixture import Fitted, Problem
from dbmine.algorithms.clusters.scorers import bic
from dbmine.engine.plan import Pages
from dbmine.engine.threads import Threads
from dbmine.engine.work import Work
from dbmine.kernels import seeding
from dbmine.kernels.distances import silhouette
from dbmine.kernels.jit import Floats, random_streams
from dbmine.kernels.stopping import Rule
from dbmine.kernels.table import distinct_rows
from dbmine.models.dataset import NO_WEIGHTS, Dataset
from dbmine.models.design import Points, make_design
from dbmine.models.reports import Columns, report_pages
from dbmine.models.tables import FeatureTable
from dbmine.models.training import for_each_dataset

REFERENCES = 20
REPLICATES = 99
# Once this many replicates beat the data, the p-value is clearly large (Besag and Clifford, 1991).
_ENOUGH = 10
_BOOTSTRAP_RULE = Rule(100, 1e-4)
_NEARLY_BEST = 0.8


def run(function: ChooseK, work: Work) -> Pages:
    def choose(data: Dataset, threads: Threads) -> Columns:
        trainer = KMeans if function.method == "kmeans" else GaussianMixture
        design = make_design(
            data, trainer.standardize if function.standardize is None else function.standardize, threads
        )
        rows = min(max(function.sample, 10 * function.max_k), len(design.points))
        # The rows' order is random, and even spacing treats repeated ones fairly.
        sample = design.points[np.arange(rows) * len(design.points) // rows]
        # With a cluster for each row, no figure means anything.
        ks = range(1, min(len(distinct_rows(sample, function.max_k)), max(rows - 1, 1)) + 1)
        spread = kmeans.held(sample, NO_WEIGHTS, 1, threads)
        if trainer is KMeans:
            kmeans.check_size(spread, ks[-1], ks[-1] * sample.shape[1])
            found = _for_kmeans(design.points, sample, ks, function.seed, threads)
        else:
            problem = mixture.pose(data, design, function.covariance)
            kmeans.check_size(spread, ks[-1], mixture.state_size(problem.form, ks[-1], spread.width))
            found = _for_mixtures(problem, design.points, sample, ks, function.seed, threads)
        found["k"] = np.array(ks)
        return [found.get(name, np.full(len(ks), np.nan)) for name in function.columns]

    return report_pages(work, for_each_dataset(FeatureTable(function, work), work, choose))


def _for_kmeans(points: Floats, sample: Floats, ks: Sequence[int], seed: int, threads: Threads) -> dict[str, Floats]:
    def cluster(rows: Floats, k: int) -> tuple[Points, float]:
        spread = kmeans.held(rows, NO_WEIGHTS, k, threads)
        found = kmeans.iterate(
            spread, kmeans.find_centres(spread, k, None, seed, threads), kmeans.DEFAULT_RULE, threads
        )
        return spread, found.summary[:, :-2].sum()

    def score(k: int) -> tuple[float, float, float]:
        spread, inertia = cluster(sample, k)
        width = silhouette(sample, kmeans.field_of(spread, LABELS), k, threads.stop) if k > 1 else np.nan
        return inertia, width, inertia if len(sample) == len(points) else cluster(points, k)[1]

    def reference(draw: int) -> list[float]:
        """Uniform in the box along the principal axes (Tibshirani, Walther and Hastie, 2001)."""
        rows = np.random.default_rng([seed, draw]).random((len(sample), len(sides))) * sides
        return [seeding.search(rows, NO_WEIGHTS, k, 1, random_streams(seed, draw), threads.stop).inertia for k in ks]

    sample_inertias, widths, inertias = np.array(threads.map(score, ks)).T
    left, lengths, _ = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)
    sides = np.ptp(left, axis=0) * lengths
    with np.errstate(divide="ignore", invalid="ignore"):
        expected = np.log(threads.map(reference, range(REFERENCES)))
        gaps = expected.mean(axis=0) - np.log(sample_inertias)
        errors = expected.std(axis=0) * np.sqrt(1 + 1 / REFERENCES)
    best = np.arange(len(ks)) == _best_clustering(gaps, errors, widths)
    return {"gap": gaps, "gap_error": errors, "silhouette": widths, "inertia": inertias, "best": best}


def _best_clustering(gaps: Floats, errors: Floats, widths: Floats) -> int:
    """The gap goes on rising as long clusters are cut up, and the silhouette favours merging near ones. So take 1 and
    the silhouette's high peaks, and of those the least whose gap is within a standard error of the greatest."""
    padded = np.concatenate([[-np.inf] * 2, widths[1:], [-np.inf]])
    is_peak = (widths >= padded[:-2]) & (widths >= padded[2:]) & (widths >= _NEARLY_BEST * padded.max())
    candidates = np.append(0, np.flatnonzero(is_peak))
    top = candidates[gaps[candidates].argmax()]
    return int(next((k for k in candidates if gaps[k] >= gaps[top] - errors[top]), top))


def _for_mixtures(
    problem: Problem, points: Floats, sample: Floats, ks: Sequence[int], seed: int, threads: Threads
) -> dict[str, Floats]:
    rows, width = points.shape

    def criterion(k: int) -> float:
        fitted = _fit(problem, points, k, seed, mixture.default_rule(problem, rows, k), threads)
        return bic(fitted.history[-1] - rows * problem.log_scale, rows, problem.form, k, width)

    criteria = np.array(threads.map(criterion, ks))
    p_values = np.array([np.nan, *(_p_value(problem, sample, k, seed, threads) for k in ks[1:])])
    return {"bic": criteria, "p_value": p_values, "best": np.arange(len(ks)) == criteria.argmin()}


def _fit(problem: Problem, points: Floats, k: int, seed: int, rule: Rule, threads: Threads) -> Fitted:
    return mixture.fit_mixture(problem, problem.held(points, NO_WEIGHTS, k, threads), k, None, seed, rule, threads)


def _p_value(problem: Problem, sample: Floats, k: int, seed: int, threads: Threads) -> float:
    """How often k components gain as much over k - 1 on data drawn from those k - 1 (McLachlan, 1987)."""

    def gain(points: Floats) -> tuple[Fitted, float]:
        fewer, more = (_fit(problem, points, count, seed, _BOOTSTRAP_RULE, threads) for count in (k - 1, k))
        return fewer, more.history[-1] - fewer.history[-1]

    def replicate(draw: int) -> bool:
        return gain(_draw(null, len(sample), np.random.default_rng([seed, k, draw])))[1] >= observed

    (null, observed), beaten = gain(sample), 0
    for first in range(0, REPLICATES, _ENOUGH):
        for draws, beats in enumerate(threads.map(replicate, range(REPLICATES)[first : first + _ENOUGH]), first + 1):
            if (beaten := beaten + beats) == _ENOUGH:
                return beaten / draws
    return (beaten + 1) / (REPLICATES + 1)


def _draw(fitted: Fitted, rows: int, random: np.random.Generator) -> Floats:
    state, pieces = fitted.state, []
    for component, count in enumerate(random.multinomial(rows, state.shares / state.shares.sum())):
        covariance = state.covariances[min(component, len(state.covariances) - 1)]
        noise = random.standard_normal((count, state.means.shape[1]))
        noise = noise * np.sqrt(covariance) if len(covariance) == 1 else noise @ np.linalg.cholesky(covariance).T
        pieces.append(state.means[component] + noise)
    return np.concatenate(pieces)
