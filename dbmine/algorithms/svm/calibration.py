"""Probabilities for a classifier: a softmax of how far each class trails the winner, times one fitted number."""

import math

import numpy as np

from dbmine.algorithms.svm import Multiclass
from dbmine.kernels.duels import trail_in_duels
from dbmine.kernels.jit import Floats, Int32s, Int64s
from dbmine.kernels.lanes import DOUBLES

_TRIED, _LEAST_TRIED = 1024, 32
_TAUGHT, _LEAST_TAUGHT = 2048, 1024
# With this many rows for each number that it learns, a machine does no better on its own rows than on new ones.
_PLENTY = 25
# The prior for the sharpness is log-normal about this. It decides only where no tried row is wrong.
_USUAL = 2.0
_MAX_STEPS = 50


def trails(values: Floats, count: int, multiclass: Multiclass) -> Floats:
    """By class and row: 0 for the winner, and less for the others."""
    if count > 2 and multiclass == "ovr":
        return (values - values.max(axis=0)) / 2
    rows = values.shape[1]
    found = np.empty((count, max(rows, DOUBLES)))
    trail_in_duels(values if rows >= DOUBLES else np.pad(values, [(0, 0), (0, DOUBLES - rows)]), found)
    return np.ascontiguousarray(found[:, :rows])


def split(targets: Int32s, weights: Floats, count: int, freedom: float) -> tuple[Int64s | None, Int64s, Floats]:
    """Rows for a second fit, if one is needed; and other rows to try it on, with weights that stand for all."""
    length, masses = len(targets), np.bincount(targets, weights)
    is_plenty = length >= _PLENTY * count * (freedom + 1)
    size = 0 if is_plenty else min(max(length // 6, _LEAST_TAUGHT), _TAUGHT * count, 2 * length // 3)
    taught, tried, shares = [], [], []
    for own in range(count):
        rows = np.flatnonzero(targets == own)
        cut = 0 if is_plenty else max(len(rows) * size // length, min(2 * len(rows) // 3, _LEAST_TRIED), 1)
        rest, wanted = rows[cut:], max(len(rows) * _TRIED // length, _LEAST_TRIED)
        rest = rest[:: max(len(rest) // wanted, 1)]
        taught.append(rows[:cut])
        tried.append(rest)
        shares.append(weights[rest] * (masses[own] / masses.sum() / (weights[rest].sum() or 1)))
    rows = np.concatenate(tried)
    return None if is_plenty else np.sort(np.concatenate(taught)), rows, np.concatenate(shares) * len(rows)


def sharpness(trails: Floats, targets: Int32s, weights: Floats) -> float:
    """The likeliest, by Newton's method on its logarithm."""
    own, level = trails[targets, np.arange(len(targets))], math.log(_USUAL)
    for _ in range(_MAX_STEPS):
        factor = math.exp(level)
        odds = np.exp(factor * trails)
        terms = odds / odds.sum(axis=0) * trails
        means, squares = terms.sum(axis=0), np.einsum("ij,ij->j", terms, trails)
        slope = factor * (weights * (means - own)).sum()
        bend = factor**2 * (weights * (squares - means**2)).sum() + max(slope, 0) + 1
        step = min(max((slope + level - math.log(_USUAL)) / bend, -2), 1)
        level -= step
        if abs(step) < 1e-3:
            break
    return math.exp(level)
