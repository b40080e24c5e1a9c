"""Gaussian mixtures: EM from several k-means starts on a sample, then from the best of them on every row."""

from typing import NamedTuple

import numpy as np

from dbmine.algorithms.clusters import Form, GaussianMixture
from dbmine.algorithms.clusters.kmeans import (
    check_converged,
    check_size,
    coreset,
    label_rows,
    stopping_rule,
)
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels import em, seeding, table
from dbmine.kernels.jit import Floats, Int32s, random_streams
from dbmine.kernels.stopping import CONVERGED, GOING, Rule
from dbmine.models.dataset import NO_WEIGHTS, Dataset
from dbmine.models.design import Design, by_column, make_design
from dbmine.models.stored import Fit

RIDGE = 1e-6
_NO_LABELS = np.zeros(0, np.int32)
_PART_WORK = 1 << 20
_MAX_PARTS = 64
_SAMPLE_ROWS = 4096
_TRIAL = Rule(20, 1e-3)
_TRIAL_WORK = 1 << 18


class Problem(NamedTuple):
    points: Floats
    weights: Floats
    variances: Floats
    """Each column's, or 1 for a constant or a level."""
    ridges: Floats
    form: Form
    log_scale: float
    """What each row's log density loses on the way back to the data's units."""


class Fitted(NamedTuple):
    state: em.State
    converged: bool

    @property
    def history(self) -> Floats:
        """The log-likelihood at the start and after each step."""
        return self.state.history[: self.state.steps[0] + 1]


def pose(data: Dataset, design: Design, form: Form) -> Problem:
    own = data.summary[table.SCATTER] / data.summary[table.WHOLE] / design.scales**2
    variances = by_column(data.features, design.columns, np.where(own > 0, own, 1), 1, design.points.shape[1])
    # Never more than a fixed amount, which far-apart clusters would inflate, nor large beside a tiny column.
    ridges = RIDGE * np.minimum(variances, 1)
    return Problem(design.points, data.weights, variances, ridges, form, float(np.log(design.scales).sum()))


def fit(function: GaussianMixture, data: Dataset, threads: Threads) -> Fit:
    design, k = make_design(data, function.standardize, threads), function.k
    problem = pose(data, design, function.covariance)
    check_size(problem.points, k, state_size(problem, k))
    rule = stopping_rule(function, default_rule(problem, k))
    fitted = fit_mixture(problem, k, function.restarts, function.seed, rule, threads)
    check_converged(function, fitted.converged)
    state = fitted.state
    counts, masses = state.tallies[0, em.ROWS], state.tallies[0, em.MASS]
    history = fitted.history - problem.log_scale * data.summary[table.WHOLE, 0]
    arrays = {
        "centres": state.means,
        "covariances": state.covariances,
        "numbers": np.argsort(np.argsort(-masses, kind="stable")).astype(np.int32),
        "counts": counts.astype(np.int32),
        "shares": state.shares,
        "history": history[1:],
    }
    return Fit(
        design.arrays() | arrays,
        {"k": k, "width": problem.points.shape[1], "nulls": function.nulls, "covariance": function.covariance},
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


def state_size(problem: Problem, k: int) -> int:
    width: int = problem.points.shape[1]
    return k * (width + 4) * (covariance_shape(problem.form, k, width)[1] + 3)


def default_rule(problem: Problem, k: int) -> Rule:
    """As tight as is cheap, and never looser at first than a thousandth."""
    tolerance = min(max(_step_work(problem, k) * 1e-12, 1e-8), 1e-3)
    return Rule(1000, tolerance, 1e-8)


def fit_mixture(problem: Problem, k: int, restarts: int | None, seed: int, rule: Rule, threads: Threads) -> Fitted:
    size = max(_SAMPLE_ROWS, k * (32 + 4 * covariance_shape(problem.form, k, problem.points.shape[1])[1]))
    points, weights = coreset(problem.points, problem.weights, k, size, seed, threads)
    sample, deviations = problem._replace(points=points, weights=weights), np.sqrt(problem.variances)
    # k-means depends on the columns' scales, and either way of taking them can mislead it.
    scalings: list[Floats | float] = [deviations, 1.0] if deviations.max() > 2 * deviations.min() else [1.0]
    starts = 1 if k == 1 else restarts or min(max(_TRIAL_WORK // _step_work(sample, k), len(scalings)), 8)

    def begin(start: int) -> Fitted:
        scaling, patience = scalings[start % len(scalings)], 2 * (start < len(scalings))
        scaled = points / scaling
        centres = seeding.search(scaled, weights, k, patience, random_streams(seed, start), threads.stop)[0]
        covariances = np.zeros(covariance_shape(problem.form, k, points.shape[1]))
        covariances += (
            np.diag(problem.variances) if covariances.shape[1] > 1 else problem.variances[: covariances.shape[2]]
        )
        own_rule = rule if starts == 1 and points is problem.points else _TRIAL
        labels = label_rows(scaled, centres, threads)[0]
        return _iterate(sample, NO_WEIGHTS, centres * scaling, covariances, labels, own_rule, threads)

    best = max(threads.map(begin, range(starts)), key=_merit)
    if starts == 1 and points is problem.points:
        return best
    if len(points) < len(problem.points) // 8:
        best = _resume(
            sample, best, default_rule(sample, k)._replace(max_steps=len(problem.points) // len(points)), threads
        )
    return _resume(problem, best, rule, threads)


def _merit(fitted: Fitted) -> tuple[bool, float]:
    """A component with too few rows for its covariance is a spike, whose likelihood means nothing."""
    count, height, _ = fitted.state.covariances.shape
    return count == 1 or fitted.state.tallies[0, em.ROWS].min() > height, fitted.history[-1]


def _resume(problem: Problem, fitted: Fitted, rule: Rule, threads: Threads) -> Fitted:
    state = fitted.state
    return _iterate(problem, state.shares, state.means, state.covariances, _NO_LABELS, rule, threads)


def _iterate(
    problem: Problem, shares: Floats, means: Floats, covariances: Floats, labels: Int32s, rule: Rule, threads: Threads
) -> Fitted:
    points, weights = problem.points, problem.weights
    # Each part has its own moments, which together must stay small beside the rows.
    room = max(points.size // (4 * state_size(problem, len(means))), 2)
    parts = max(min(_step_work(problem, len(means)) // _PART_WORK, len(points) // 256, room, _MAX_PARTS), 1)
    parts -= parts % 2 * (parts > 1)
    state, outcome = em.start(shares, means, covariances, problem.ridges, parts, rule.max_steps), GOING
    if parts == 1:
        outcome = em.run(points, weights, labels, state, rule, threads.stop)
        threads.check()
    threads.progress.expect("steps")
    while outcome == GOING:
        threads.progress.advance("steps")
        threads.map(lambda part: em.accumulate(points, weights, labels, state, part, threads.stop), range(parts))
        outcome = em.advance(state, rule)
    if not np.isfinite(state.mixture.constants).all():
        raise DbmineError("a covariance lost all precision. Pass standardize := true, or drop extreme rows")
    return Fitted(state, outcome == CONVERGED)


def _step_work(problem: Problem, k: int) -> int:
    rows, width = problem.points.shape
    return rows * (k * (width * (covariance_shape(problem.form, k, width)[1] + 4) + 32) + 64)  # type: ignore[no-any-return]
