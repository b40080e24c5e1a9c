"""Least squares, solved from a summary at twice a double's precision."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dbmine.algorithms.linear import LinearRegression
from dbmine.algorithms.linear.summary import Summary
from dbmine.engine.threads import Threads
from dbmine.kernels import exact, terms
from dbmine.kernels.exact import HIGH
from dbmine.kernels.jit import Bools, Floats, Int32s, Int64s
from dbmine.models.design import Design, column_names, slot_starts
from dbmine.models.features import Feature
from dbmine.models.stored import Fit

ESTIMATED, COLLINEAR, UNLISTED = range(3)
"""What became of a term. A category's reference level is not listed, and nor is an intercept that was not wanted."""
NO_ERROR = -1.0


class Solution(NamedTuple):
    coefficients: Floats
    is_collinear: Bools
    eliminated: Floats

    @property
    def residual(self) -> float:
        """The sum of squared errors, and of the penalties."""
        return max(float(self.eliminated[-1, -1]), 0)

    @property
    def factor(self) -> Floats:
        """R, with R'R the Gram matrix: a row for each column that is not collinear, and the target's column last."""
        rows = np.triu(self.eliminated[:-1])[~self.is_collinear]
        return rows / np.sqrt(self.eliminated.diagonal()[:-1][~self.is_collinear, None])


def solve(gram: Floats, sizes: Floats, threads: Threads, penalties: Floats | None = None) -> Solution:
    """It takes over the Gram matrix."""
    is_collinear = np.zeros(len(sizes) - 1, np.bool_)
    penalties = np.zeros(len(is_collinear)) if penalties is None else penalties
    coefficients = exact.solve(gram, penalties, sizes, is_collinear, threads.stop)
    threads.check()
    return Solution(coefficients, is_collinear, gram[HIGH])


def reference_columns(features: Sequence[Feature], layout: Design) -> dict[int, Int32s]:
    """All of each category's columns, by that of its first level."""
    if not layout.is_category.any():
        return {}
    pieces = itertools.compress(np.split(layout.columns, slot_starts(features)[1:-1]), layout.is_category)
    return {int(own[1]): np.unique(own[own >= 0]) for own in pieces}


def ordinary(function: LinearRegression | None, summary: Summary, threads: Threads) -> Fit:
    size, has_intercept = len(summary.means), function is None or function.intercept
    references = [first + 1 for first in reference_columns(summary.features, summary.design)]
    gram, order = _arranged(summary, references, has_intercept)
    squares = gram[HIGH].diagonal().copy()
    solution, order = solve(gram, summary.sizes[order], threads), order[:-1]
    coefficients, errors, kinds = np.zeros(size - 1), np.full((1, size - 1), NO_ERROR), np.zeros(size - 1, np.int32)
    coefficients[order], kinds[0] = solution.coefficients, ESTIMATED if has_intercept else UNLISTED
    kept = len(order) - np.count_nonzero(solution.is_collinear)
    freedom, info = summary.rows - kept, {"r2": 1 - solution.residual / squares[-1]} if squares[-1] else {}
    if freedom > 0 and kept:
        found = solution.eliminated, solution.coefficients, solution.is_collinear
        info["residual_sd"] = terms.find_errors(*found, squares, summary.means, order, freedom, errors[0])
    if kept < len(order):
        dropped = order[solution.is_collinear]
        kinds[dropped] = np.where(np.isin(dropped, references), UNLISTED, COLLINEAR)
        names = np.array(column_names(summary.features, summary.design.columns, size - 2), object)
        listed = {"collinear": names[kinds[1:] == COLLINEAR], "reference_levels": names[kinds[1:] == UNLISTED]}
        info |= {key: ", ".join(own) for key, own in listed.items() if len(own)}
    intercept = coefficients[0] + summary.means[-1] if has_intercept else summary.means[:-1] @ coefficients
    slopes = coefficients[1:] * summary.scales[1:-1]
    return summary.as_fit(intercept, slopes, info, errors=errors, kinds=kinds, freedom=np.array([freedom]))


def _arranged(summary: Summary, references: list[int], has_intercept: bool) -> tuple[Floats, Int64s]:
    """A Gram matrix to solve, and its columns. Of collinear ones the last is left out, so the references go last."""
    size = len(summary.means)
    if has_intercept and not references:
        return summary.gram.copy(), np.arange(size)
    order = np.append(np.argsort(np.isin(np.arange(size - 1), references), kind="stable"), size - 1)[
        1 - has_intercept :
    ]
    gram, moved = np.zeros((2, len(order), len(order))), np.arange(1, 1 if has_intercept else size)
    moves = np.column_stack([moved, np.zeros_like(moved)])
    exact.rearrange(summary.gram[None].copy(), size, moves, summary.means[moved], order, gram[:0], gram)
    return gram, order
