"""Gaussian mixtures: EM from several k-means starts on a sample, then from the best of them on every row."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dbmine.algorithms.clusters import Form, GaussianMixture
from dbmine.algorithms.clusters.coreset import LABELS, coreset
from dbmine.algorithms.clusters.kmeans import check_converged, check_size, heaviest_first, stopping_rule
from dbmine.engine.parts import Block
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels import em, seeding, table
from dbmine.kernels.jit import Floats, Int32s, random_streams
from dbmine.kernels.stopping import ADVANCE, BEGIN, CONVERGED, GOING, READ, Rule
from dbmine.models.dataset import NO_WEIGHTS, VALUES, Dataset, Spread, weights_of
from dbmine.models.design import Cost, Design, Points, by_column, spread_design
from dbmine.models.stored import Fit

RIDGE = 1e-6
_NO_LABELS = np.zeros(0, np.int32)
_SAMPLE_ROWS = 4096
_TRIAL = Rule(20, 1e-3)
_TRIAL_WORK = 1 << 18


class Problem(NamedTuple):
    variances: Floats
    """Each column's, or 1 for a constant or a level."""
    ridges: Floats
    form: Form
    log_scale: float
    """What each row's log density loses on the way back to the data's units."""

    def held(self, points: Floats, weights: Floats, k: int, threads: Threads, **more: Int32s) -> Points:
        return Points.held(points, weights, _cost(self.form, k, points.shape[1]), threads, **more)


class Fitted(NamedTuple):
    state: em.State
    converged: bool

    @property
    def history(self) -> Floats:
        """The log-likelihood at the start and after each step."""
        return self.state.history[: self.state.steps[0] + 1]


def pose(data: Dataset | Spread, design: Design, form: Form) -> Problem:
    own = data.summary[table.SCATTER] / data.summary[table.WHOLE] / design.scales**2
    variances = by_column(data.features, design.columns, np.where(own > 0, own, 1), 1, design.width)
    # Never more than a fixed amount, which far-apart clusters would inflate, nor large beside a tiny column.
    ridges = RIDGE * np.minimum(variances, 1)
    return Problem(variances, ridges, form, float(np.log(design.scales).sum()))


def fit(function: GaussianMixture, data: Spread, threads: Threads) -> Fit:
    k, form = function.k, function.covariance
    design, points = spread_design(data, function.standardize, functools.partial(_cost, form, k), threads)
    problem = pose(data, design, form)
    check_size(points, k, state_size(form, k, points.width))
    rule = stopping_rule(function, default_rule(problem, points.rows, k))
    fitted = fit_mixture(problem, points, k, function.restarts, function.seed, rule, threads)
    check_converged(function, fitted.converged)
    state = fitted.state
    counts, masses = state.tallies[em.ROWS], state.tallies[em.MASS]
    history = fitted.history - problem.log_scale * data.summary[table.WHOLE, 0]
    arrays = {
        "centres": state.means,
        "covariances": state.covariances,
        "numbers": heaviest_first(masses),
        "counts": counts.astype(np.int32),
        "shares": state.shares,
        "history": history[1:],
    }
    return Fit(
        design.arrays() | arrays,
        {"k": k, "width": points.width, "nulls": function.nulls, "covariance": function.covariance},
        {"converged": fitted.converged, "iterations": len(history) - 1, "log_likelihood": float(history[-1])},
    )


def covariance_shape(form: Form, k: int, width: int) -> tuple[int, int, int]:
    return (
        (1 if form == "tied" else k),
        (width if form in ("full", "tied") else 1),
        (1 if form == "spherical" else width),
    )


def parameter_count(form: Form, k: int, width: int) -> int:
    count, height, columns = covariance_shape(form, k, width)
    return k - 1 + k * width + count * (height + 1) * columns // 2


def state_size(form: Form, k: int, width: int) -> int:
    return k * (width + 4) * (covariance_shape(form, k, width)[1] + 3)


def default_rule(problem: Problem, rows: int, k: int) -> Rule:
    """As tight as is cheap, and never looser at first than a thousandth."""
    tolerance = min(max(rows * _row_work(problem.form, k, len(problem.variances)) * 1e-12, 1e-8), 1e-3)
    return Rule(1000, tolerance, 1e-8)


def fit_mixture(
    problem: Problem, points: Points, k: int, restarts: int | None, seed: int, rule: Rule, threads: Threads
) -> Fitted:
    size = max(_SAMPLE_ROWS, k * (32 + 4 * covariance_shape(problem.form, k, points.width)[1]))
    search = functools.partial(_search, problem, points.rows, k, restarts, seed, rule, threads)
    [(best, is_final)] = coreset(points, k, size, seed, threads).map(search)
    return best if is_final else _resume(problem, points, best, rule, threads)


def _search(
    problem: Problem, rows: int, k: int, restarts: int | None, seed: int, rule: Rule, threads: Threads, sample: Block
) -> tuple[Fitted, bool]:
    """The best of several starts on a sample of so many rows, and whether it needs no more steps."""
    points, weights, deviations = sample[VALUES], weights_of(sample), np.sqrt(problem.variances)
    # k-means depends on the columns' scales, and either way of taking them can mislead it.
    scalings: list[Floats | float] = [deviations, 1.0] if deviations.max() > 2 * deviations.min() else [1.0]
    work = len(points) * _row_work(problem.form, k, points.shape[1])
    starts = 1 if k == 1 else restarts or min(max(_TRIAL_WORK // work, len(scalings)), 8)
    is_final = starts == 1 and len(points) == rows

    def begin(start: int) -> Fitted:
        scaling, patience = scalings[start % len(scalings)], 2 * (start < len(scalings))
        centres, _, labels = seeding.search(
            points / scaling, weights, k, patience, random_streams(seed, start), threads.stop
        )
        covariances = np.zeros(covariance_shape(problem.form, k, points.shape[1]))
        covariances += (
            np.diag(problem.variances) if covariances.shape[1] > 1 else problem.variances[: covariances.shape[2]]
        )
        labelled = problem.held(points, weights, k, threads, **{LABELS: labels})
        own_rule = rule if is_final else _TRIAL
        return iterate(problem, labelled, NO_WEIGHTS, centres * scaling, covariances, own_rule, threads)

    best = max(threads.map(begin, range(starts)), key=_merit)
    if len(points) < rows // 8:
        own_rule = default_rule(problem, len(points), k)._replace(max_steps=rows // len(points))
        best = _resume(problem, problem.held(points, weights, k, threads), best, own_rule, threads)
    return best, is_final


def _merit(fitted: Fitted) -> tuple[bool, float]:
    """A component with too few rows for its covariance is a spike, whose likelihood means nothing."""
    count, height, _ = fitted.state.covariances.shape
    return count == 1 or fitted.state.tallies[em.ROWS].min() > height, fitted.history[-1]


def _resume(problem: Problem, points: Points, fitted: Fitted, rule: Rule, threads: Threads) -> Fitted:
    return iterate(problem, points, fitted.state.shares, fitted.state.means, fitted.state.covariances, rule, threads)


def iterate(
    problem: Problem, points: Points, shares: Floats, means: Floats, covariances: Floats, rule: Rule, threads: Threads
) -> Fitted:
    """With no shares, the first pass goes by the rows' LABELS."""
    start = functools.partial(em.new_state, shares, means, covariances, problem.ridges, rule.max_steps)
    if len(points.parts) == 1:
        [(state, outcome)] = points.parts.map(functools.partial(_run, start, rule, threads))
    else:
        state = start()
        outcome = _without_rows(BEGIN, state, rule, threads)
    threads.progress.expect("steps")
    while outcome == GOING:
        threads.progress.advance("steps")
        outcome = _step(points, state, rule, threads)
    if not np.isfinite(state.mixture.constants).all():
        raise DbmineError("a covariance lost all precision. Pass standardize := true, or drop extreme rows")
    return Fitted(state, outcome == CONVERGED)


def first_step(problem: Problem, points: Points, means: Floats, covariances: Floats, threads: Threads) -> em.State:
    """The components that the rows' LABELS give, and no more."""
    state = em.new_state(NO_WEIGHTS, means, covariances, problem.ridges, 0)
    _step(points, state, Rule(0, 0.0), threads)
    return state


def _step(points: Points, state: em.State, rule: Rule, threads: Threads) -> int:
    # The parts have no use for the sums so far, or for the history.
    bare = state._replace(moments=state.moments[:0], history=NO_WEIGHTS)
    state.moments[:], state.tallies[:] = points.parts.reduce(functools.partial(_accumulate, bare, threads))
    return _without_rows(ADVANCE, state, rule, threads)


def _without_rows(task: int, state: em.State, rule: Rule, threads: Threads) -> int:
    return em.work(task, state.means[:0], NO_WEIGHTS, _NO_LABELS, state, rule, threads.stop)


def _on_rows(tasks: int, state: em.State, rule: Rule, threads: Threads, block: Block) -> int:
    return em.work(tasks, block[VALUES], weights_of(block), block.get(LABELS, _NO_LABELS), state, rule, threads.stop)


def _run(start: Callable[[], em.State], rule: Rule, threads: Threads, block: Block) -> tuple[em.State, int]:
    state = start()
    return state, _on_rows(BEGIN | READ | ADVANCE, state, rule, threads, block)


def _accumulate(state: em.State, threads: Threads, block: Block) -> tuple[Floats, Floats]:
    moments, tallies = np.empty((len(state.means), *state.moments.shape[1:])), np.empty_like(state.tallies)
    own = state._replace(moments=moments, tallies=tallies)
    _on_rows(READ, own, _TRIAL, threads, block)
    return moments, tallies


def _row_work(form: Form, k: int, width: int) -> int:
    return k * (width * (covariance_shape(form, k, width)[1] + 4) + 32) + 64


def _cost(form: Form, k: int, width: int) -> Cost:
    """Each part has its own moments, which must stay small beside its rows."""
    return Cost(2 * _row_work(form, k, width), max(4 * state_size(form, k, width) // width, 256))
