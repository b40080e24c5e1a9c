"""Models that follow from the singular values of the design matrix: principal components and Bayesian regression."""

from typing import NamedTuple

import numpy as np

from dbmine.algorithms.linear import BayesianRegression, Pca, squares
from dbmine.algorithms.linear.summary import Summary
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels.exact import HIGH
from dbmine.kernels.jit import Floats
from dbmine.models.stored import Fit

_VAGUE = 2e-6
"""The weight of each precision's own prior, in rows."""
_ROUNDING = 1e-28
_MAX_STEPS = 100_000


class _Spectrum(NamedTuple):
    values: Floats
    """Those that are not 0, descending."""
    directions: Floats
    """A row for each value, and then for the directions along which the rows do not vary."""
    target: Floats
    """Its part along each value's left singular vector."""
    residual: float


def _spectrum(summary: Summary, threads: Threads) -> _Spectrum:
    solution = squares.solve(summary.gram.copy(), summary.sizes, threads)
    factor = solution.factor[1:, 1:]
    left, values, directions = np.linalg.svd(factor[:, :-1] / summary.scales[1:-1])
    return _Spectrum(values, directions, factor[:, -1] @ left, solution.residual)


def pca(function: Pca, summary: Summary, threads: Threads) -> Fit:
    values, directions, *_ = _spectrum(summary, threads)
    count, rank = function.components or max(len(values), 1), len(values)
    if count > len(directions):
        raise DbmineError(f"components is {count}, but the features make only {len(directions)} columns. Lower it")
    loadings, variances = directions[:count].copy(), np.append(values**2, np.zeros(count))
    loadings[rank:] = 0
    sizes = abs(loadings)
    leaders = np.argmax(sizes >= sizes.max(axis=1, keepdims=True) * (1 - 1e-9), axis=1)
    loadings *= np.sign(loadings[np.arange(count), leaders])[:, None]
    info = {
        "components": count,
        "explained_variance": (variances[:count] / summary.weight * summary.rows / max(summary.rows - 1, 1)).tolist(),
        "explained_variance_ratio": (variances[:count] / (variances.sum() or 1)).tolist(),
    }
    return summary.as_fit(-loadings @ summary.centres, loadings, info)


def bayesian(function: BayesianRegression, summary: Summary, threads: Threads) -> Fit:
    """The precisions that are not given maximise the evidence, by MacKay's updates (1992)."""
    values, directions, target, residual = _spectrum(summary, threads)
    # The precisions' priors follow the target's scale, so that its unit does not matter.
    variance = float(summary.gram[HIGH, -1, -1] / summary.weight) or 1.0
    spread = float(np.square(values).mean() / summary.weight) if len(values) else 1.0
    rows, weight = summary.rows, summary.weight / summary.rows
    squared, target = np.square(values) / (weight * spread), target / np.sqrt(weight * variance)
    prior = function.prior_precision * (variance / spread) if function.prior_precision else 1.0
    noise = function.noise_precision * variance * weight if function.noise_precision else 1.0
    residual /= weight * variance
    least = _VAGUE if len(values) + 1 >= rows or not summary.gram[HIGH, -1, -1] else _ROUNDING
    if function.prior_precision is None and len(values):
        prior, noise = _start(squared, target, residual + least, rows, noise if function.noise_precision else None)
    for _ in range(_MAX_STEPS):
        threads.check()
        shrunk = 1 / (1 + squared * (noise / prior))
        used, before = float((1 - shrunk).sum()), (prior, noise)
        if function.prior_precision is None:
            prior = (used + _VAGUE) / (float((np.square(target * (1 - shrunk)) / squared).sum()) + _VAGUE)
        if function.noise_precision is None:
            errors = residual + float(np.square(target * shrunk).sum())
            noise = (max(rows - used, 0) + _VAGUE) / (errors + least)
        if max(abs(prior / before[0] - 1), abs(noise / before[1] - 1)) < 1e-11:
            break
    else:
        raise DbmineError("the evidence has no clear maximum. Give prior_precision or noise_precision")
    unit = np.sqrt(variance / spread)
    slopes = (target * np.sqrt(squared) / (squared + prior / noise) * unit) @ directions[: len(values)]
    deviations = unit / np.sqrt(prior + noise * np.append(squared, np.zeros(len(directions) - len(values))))
    info = {"prior_precision": prior * spread / variance, "noise_precision": noise / (variance * weight)}
    # The root of the posterior covariance that is symmetric, since the directions' signs are arbitrary.
    root, deviation = directions.T * deviations @ directions, np.sqrt([variance / noise])
    return summary.as_fit(summary.intercept(slopes), slopes, info, root=root, noise=deviation)


def _start(squared: Floats, target: Floats, residual: float, rows: float, noise: float | None) -> tuple[float, float]:
    """The likeliest precisions on a grid of their ratio. Columns of unlike scale give the evidence several peaks."""
    ratios = np.geomspace(squared[-1] * 1e-8, squared[0], 64)
    shrunk = ratios[:, None] / (ratios[:, None] + squared)
    errors = residual + shrunk @ np.square(target)
    noises = rows / errors if noise is None else np.full(len(ratios), noise)
    best = np.argmax(np.log(shrunk).sum(axis=1) + rows * np.log(noises) - noises * errors)
    return float(ratios[best] * noises[best]), float(noises[best])
