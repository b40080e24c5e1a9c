"""k-means: a search for centres on a sample, then Lloyd's iteration on every row."""

import functools
from typing import Any, NamedTuple

import numpy as np

from dbmine.algorithms.clusters import GaussianMixture, KMeans
from dbmine.algorithms.clusters.coreset import DISTANCES, LABELS, coreset, label
from dbmine.engine.parts import Block
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels import lloyd, seeding
from dbmine.kernels.jit import Floats, Int32s, random_streams
from dbmine.kernels.stopping import ADVANCE, BEGIN, CONVERGED, GOING, READ, Rule
from dbmine.kernels.table import distinct_rows
from dbmine.models.columns import LARGEST
from dbmine.models.dataset import NO_WEIGHTS, VALUES, WEIGHT, Spread, weights_of
from dbmine.models.design import Cost, Design, Points, by_column, spread_design
from dbmine.models.stored import Fit

DEFAULT_RULE = Rule(300, 0.0, 1e-6)
MAX_STATE = 1 << 27
_EXPIRY = "expiry"
# Work is counted in products of two numbers.
_ROW_WORK, _SHARED_WORK, _SEARCH_WORK = 16, 1 << 19, 1 << 23
_SAMPLE_ROWS, _ROWS_PER_CLUSTER = 4096, 48
_PATIENCE = 2


class Clustering(NamedTuple):
    centres: Floats
    history: Floats
    converged: bool
    summary: Floats
    """As `lloyd.summarise` gives it."""


def fit(function: KMeans, data: Spread, threads: Threads) -> Fit:
    k = function.k or len(function.init or ())
    design, points = spread_design(data, function.standardize, functools.partial(cost, k), threads)
    check_size(points, k, k * points.width)
    if function.init is None:
        centres = find_centres(points, k, function.restarts, function.seed, threads)
    else:
        centres = _given_centres(function.init, data, design)
    found = iterate(points, centres, stopping_rule(function, DEFAULT_RULE), threads)
    check_converged(function, found.converged)
    squares, counts, masses = found.summary[:, :-2], found.summary[:, -2].astype(np.int32), found.summary[:, -1]
    found.history[-1:] = inertia = float(squares.sum())
    variances, numbers = squares / np.maximum(masses, 1e-300)[:, None], heaviest_first(masses)
    arrays = design.arrays() | {"centres": found.centres, "variances": variances, "shares": masses / masses.sum()}
    return Fit(
        arrays | {"numbers": numbers, "counts": counts, "history": found.history},
        {"k": k, "width": points.width, "nulls": function.nulls},
        {"k": k, "converged": found.converged, "iterations": len(found.history), "inertia": inertia},
    )


def heaviest_first(masses: Floats) -> Int32s:
    """Each cluster's number."""
    return (-masses).argsort(kind="stable").argsort().astype(np.int32)


def cost(k: int, width: int) -> Cost:
    return Cost(width * (k + 8) + 2 * k + _ROW_WORK, 16 * k)


def held(points: Floats, weights: Floats, k: int, threads: Threads) -> Points:
    return Points.held(points, weights, cost(k, points.shape[1]), threads)


def check_size(points: Points, k: int, state: int) -> None:
    if state > MAX_STATE:
        raise DbmineError(f"the model would hold over {MAX_STATE:_} numbers. Lower k, or use fewer features")
    count = functools.partial(_count_distinct, k)
    # The first part has enough, as a rule.
    if points.parts.only([0]).map(count)[0] < k:
        [distinct] = points.parts.collect(functools.partial(_distinct, k)).map(count)
        if distinct < k:
            raise DbmineError(f"k is {k}, but the number of distinct rows is {distinct}. Lower k")


def _count_distinct(enough: int, block: Block) -> int:
    return len(distinct_rows(block[VALUES], enough))


def _distinct(enough: int, block: Block) -> Block:
    return {VALUES: block[VALUES][distinct_rows(block[VALUES], enough)]}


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


def _given_centres(init: list[list[float]], data: Spread, design: Design) -> Floats:
    width = design.width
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


def find_centres(points: Points, k: int, restarts: int | None, seed: int, threads: Threads) -> Floats:
    sample = coreset(points, k, max(_SAMPLE_ROWS, _ROWS_PER_CLUSTER * k), seed, threads)
    return sample.map(functools.partial(_search, k, restarts, seed, threads))[0]


def _search(k: int, restarts: int | None, seed: int, threads: Threads, block: Block) -> Floats:
    points, weights = block[VALUES], weights_of(block)
    work = len(points) * cost(k, points.shape[1]).row_work
    # A small table has more ways to go wrong, and each start costs little.
    streams = random_streams(seed, *range(restarts or min(max(_SEARCH_WORK // work, 2), max(2 * k - 2, 1), 8)))

    def search(some: slice) -> seeding.Found:
        return seeding.search(points, weights, k, _PATIENCE, streams[some], threads.stop)

    shared = threads.slices(len(streams), 1) if work * len(streams) > _SHARED_WORK else [slice(None)]
    return min(threads.map(search, shared), key=lambda found: found.inertia).centres


def label_rows(points: Floats, centres: Floats, threads: Threads) -> tuple[Int32s, Floats]:
    """Each row's nearest centre, and the squared distance."""
    spread = held(points, NO_WEIGHTS, len(centres), threads)
    spread.parts.map(functools.partial(label, centres), writes=())
    return field_of(spread, LABELS), field_of(spread, DISTANCES)


def field_of(points: Points, name: str) -> Any:
    """One that is given to rows in memory, such as the LABELS that `iterate` leaves."""
    return np.concatenate(points.parts.map(lambda block: block[name]))


def iterate(points: Points, centres: Floats, rule: Rule, threads: Threads) -> Clustering:
    if len(points.parts) == 1:
        [(state, outcome)] = points.parts.map(functools.partial(_run, centres, rule, threads), writes=())
    else:
        state = lloyd.new_state(0, centres.copy(), rule.max_steps)
        outcome = lloyd.work(BEGIN, centres[:0], NO_WEIGHTS, state, rule, threads.stop)
        threads.progress.expect("steps")
    while outcome == GOING:
        threads.progress.advance("steps")
        # The history grows, and the parts have no use for it.
        assign = functools.partial(_assign, state._replace(history=NO_WEIGHTS), threads)
        state.changes[:] = points.parts.reduce(assign, writes=[LABELS, _EXPIRY])
        outcome = _advance(points, state, rule, threads)
    summary = points.parts.reduce(functools.partial(_summarise, state.centres))
    return Clustering(state.centres, lloyd.history(state), outcome == CONVERGED, summary)


def _run(centres: Floats, rule: Rule, threads: Threads, block: Block) -> tuple[lloyd.State, int]:
    state = lloyd.new_state(len(block[VALUES]), centres.copy(), rule.max_steps)
    block[LABELS] = state.labels
    outcome = lloyd.work(BEGIN | READ | ADVANCE, block[VALUES], weights_of(block), state, rule, threads.stop)
    return state._replace(labels=state.labels[:0], expiry=state.expiry[:0]), outcome


def _assign(state: lloyd.State, threads: Threads, block: Block) -> Floats:
    if lloyd.is_fresh(state):
        rows = len(block[VALUES])
        block[LABELS], block[_EXPIRY] = np.full(rows, len(state.centres), np.int32), np.full(rows, -np.inf, np.float32)
    own = state._replace(labels=block[LABELS], expiry=block[_EXPIRY], changes=np.zeros_like(state.changes))
    lloyd.work(READ, block[VALUES], weights_of(block), own, DEFAULT_RULE, threads.stop)
    return own.changes


def _advance(points: Points, state: lloyd.State, rule: Rule, threads: Threads) -> int:
    if not lloyd.lacks_rows(state):
        return lloyd.work(ADVANCE, state.centres[:0], NO_WEIGHTS, state, rule, threads.stop)
    furthest = functools.partial(_furthest, state.centres)
    [block] = points.parts.collect(furthest).map(furthest)
    own = state._replace(labels=block[LABELS], expiry=np.empty(len(block[LABELS]), np.float32))
    return lloyd.work(ADVANCE, block[VALUES], weights_of(block), own, rule, threads.stop)


def _furthest(centres: Floats, block: Block) -> Block:
    """As many rows as there are centres, in order: some that are furthest from theirs may have to stay."""
    distances = np.square(block[VALUES] - centres[block[LABELS]]).sum(axis=1)
    rows = np.sort(np.argsort(-distances, kind="stable")[: len(centres)])
    return {name: block[name][rows] for name in (VALUES, WEIGHT, LABELS) if name in block}


def _summarise(centres: Floats, block: Block) -> Floats:
    return lloyd.summarise(block[VALUES], weights_of(block), block[LABELS], centres)
