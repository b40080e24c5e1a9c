"""k-means: a search for centres on a sample, then Lloyd's iteration on every row."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from dbmine.algorithms.clusters import GaussianMixture, KMeans
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels import lloyd, seeding
from dbmine.kernels.jit import Floats, Int32s, random_streams
from dbmine.kernels.nearest import nearest
from dbmine.kernels.stopping import CONVERGED, GOING, Rule
from dbmine.kernels.table import count_distinct
from dbmine.models.columns import LARGEST
from dbmine.models.dataset import Dataset
from dbmine.models.design import Design, by_column, make_design
from dbmine.models.stored import Fit

Result = TypeVar("Result")
DEFAULT_RULE = Rule(300, 0.0, 1e-6)
MAX_STATE = 1 << 27
# Work is counted in products of two numbers. A part must be worth handing to a thread at each step.
_PART_WORK = 1 << 21
_ROW_WORK = 16
_MAX_PARTS = 64
_SAMPLE_ROWS, _ROWS_PER_CLUSTER = 4096, 48
_SEARCH_WORK = 1 << 23
_PATIENCE = 2


class Clustering(NamedTuple):
    centres: Floats
    labels: Int32s
    history: Floats
    converged: bool


def fit(function: KMeans, data: Dataset, threads: Threads) -> Fit:
    design = make_design(data, function.standardize, threads)
    points, weights, k = design.points, data.weights, function.k or len(function.init or ())
    check_size(points, k, k * points.shape[1])
    if function.init is None:
        centres = find_centres(points, weights, k, function.restarts, function.seed, threads)
    else:
        centres = _given_centres(function.init, data, design)
    found = iterate(points, weights, centres, stopping_rule(function, DEFAULT_RULE), threads)
    check_converged(function, found.converged)
    summary = summarise(points, weights, found, threads)
    (numbers, counts), variances, shares = np.empty((2, k), np.int32), np.empty_like(centres), np.empty(k)
    inertia = lloyd.conclude(summary, found.history, numbers, variances, counts, shares)
    arrays = design.arrays() | {"centres": found.centres, "variances": variances, "shares": shares}
    return Fit(
        arrays | {"numbers": numbers, "counts": counts, "history": found.history},
        {"k": k, "width": points.shape[1], "nulls": function.nulls},
        {"k": k, "converged": found.converged, "iterations": len(found.history), "inertia": inertia},
    )


def check_size(points: Floats, k: int, state: int) -> None:
    if state > MAX_STATE:
        raise DbmineError(f"the model would hold over {MAX_STATE:_} numbers. Lower k, or use fewer features")
    if (distinct := count_distinct(points, k)) < k:
        raise DbmineError(f"k is {k}, but the number of distinct rows is {distinct}. Lower k")


def stopping_rule(function: KMeans | GaussianMixture, default: Rule) -> Rule:
    if function.iterations is not None:
        return Rule(function.iterations, function.tolerance or 0.0)
    if function.tolerance is not None:
        return Rule(function.max_iterations, function.tolerance)
    return Rule(function.max_iterations, default.tolerance, default.easing)


def check_converged(function: KMeans | GaussianMixture, converged: bool) -> None:
    if not converged and function.iterations is None:
        raise DbmineError(
            f"it did not converge in {function.max_iterations} steps. Raise max_iterations or tolerance, "
            f"or accept the result so far with iterations := {function.max_iterations}"
        )


def _given_centres(init: list[list[float]], data: Dataset, design: Design) -> Floats:
    width = design.points.shape[1]
    for centre in init:
        if len(centre) != width:
            names = ", ".join(
                feature.name + " (a number for each level)" * bool(feature.levels) for feature in data.features
            )
            raise DbmineError(f"init: a centre has {len(centre)} numbers, but needs {width}, for {names}")
    means = by_column(data.features, design.columns, design.means, 0, width)
    with np.errstate(over="ignore"):
        centres: Floats = (np.array(init) - means) / by_column(data.features, design.columns, design.scales, 1, width)
    if np.abs(centres).max() > 2 * LARGEST:
        raise DbmineError("init: a centre is too far from the data. Give centres in the features' own units")
    return centres


def find_centres(points: Floats, weights: Floats, k: int, restarts: int | None, seed: int, threads: Threads) -> Floats:
    points, weights = coreset(points, weights, k, max(_SAMPLE_ROWS, _ROWS_PER_CLUSTER * k), seed, threads)
    work = _step_work(points, k)
    # A small table has more ways to go wrong, and each start costs little.
    streams = random_streams(seed, *range(restarts or min(max(_SEARCH_WORK // work, 2), max(2 * k - 2, 1), 8)))

    def search(some: slice) -> tuple[Floats, float]:
        return seeding.search(points, weights, k, _PATIENCE, streams[some], threads.stop)

    shared = threads.slices(len(streams), 1) if work * len(streams) > _PART_WORK // 4 else [slice(None)]
    return min(threads.map(search, shared), key=lambda found: found[1])[0]


def coreset(points: Floats, weights: Floats, k: int, size: int, seed: int, threads: Threads) -> tuple[Floats, Floats]:
    """The rows and their weights, or about `size` that stand for them."""
    if len(points) <= 2 * size:
        return points, weights
    stream, every = random_streams(seed, -1), max(len(points) // (8 * k + 256), 1)
    rough = seeding.search(points[::every].copy(), weights[::every].copy(), k, 0, stream, threads.stop)[0]
    labels, distances = label_rows(points, rough, threads)
    rows, kept = seeding.draw_coreset(weights, labels, distances, k, size, stream)
    return (points[rows], kept) if len(rows) >= k else (points, weights)


def label_rows(points: Floats, centres: Floats, threads: Threads) -> tuple[Int32s, Floats]:
    labels, distances = np.empty(len(points), np.int32), np.empty(len(points))
    _each_part(
        points, len(centres), threads, lambda rows: nearest(points[rows], centres, labels[rows], distances[rows])
    )
    return labels, distances


def iterate(points: Floats, weights: Floats, centres: Floats, rule: Rule, threads: Threads) -> Clustering:
    parts = _parts(points, len(centres))
    state, outcome = lloyd.start(len(points), centres, parts, rule.max_steps), GOING
    if parts == 1:
        outcome = lloyd.run(points, weights, state, rule, threads.stop)
        threads.check()
    threads.progress.expect("steps")
    while outcome == GOING:
        threads.progress.advance("steps")
        threads.map(
            lambda some: lloyd.assign(points, weights, state, some.start, some.stop, threads.stop),
            threads.slices(parts, 2),
        )
        outcome = lloyd.advance(points, weights, state, rule)
    return Clustering(state.centres, state.labels, lloyd.history(state), outcome == CONVERGED)


def summarise(points: Floats, weights: Floats, found: Clustering, threads: Threads) -> Floats:
    def summary(rows: slice) -> Floats:
        return lloyd.summarise(points[rows], weights[rows], found.labels[rows], found.centres)

    first, *others = _each_part(points, len(found.centres), threads, summary)
    return sum(others, first)


def _step_work(points: Floats, k: int) -> int:
    return len(points) * (points.shape[1] * (k + 8) + 2 * k + _ROW_WORK)  # type: ignore[no-any-return]


def _parts(points: Floats, k: int) -> int:
    """It follows the data's size and never the threads, since sums go part by part."""
    return max(min(_step_work(points, k) // _PART_WORK, len(points) // (16 * k), _MAX_PARTS), 1)


def _each_part(points: Floats, k: int, threads: Threads, job: Callable[[slice], Result]) -> list[Result]:
    parts = _parts(points, k)
    return threads.map(job, [slice(len(points) * n // parts, len(points) * (n + 1) // parts) for n in range(parts)])
