"""Least squares, solved from a summary at twice a double's precision."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dbmine.algorithms.linear import LinearRegression
from dbmine.algorithms.linear.summary import Summary
from dbmine.engine.threads import Threads
from dbmine.kernels import exact
from dbmine.kernels.exact import HIGH
from dbmine.kernels.jit import Bools, Floats, Int32s
from dbmine.models.design import Design, column_names, slot_starts
from dbmine.models.features import Feature
from dbmine.models.stored import Fit

ESTIMATED, COLLINEAR, UNLISTED = range(3)
"""What became of a term. A category's reference level is not listed, and nor is an intercept that was not wanted."""
NO_ERROR = -1.0
_LEAST_RESIDUAL = 1e-31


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
    # Of collinear columns, the last is left out. So each category's first level goes last, to be its reference.
    is_first = np.zeros(size, np.bool_)
    is_first[1:][list(reference_columns(summary.features, summary.design))] = True
    order = np.append(np.argsort(is_first[:-1], kind="stable"), size - 1)[1 - has_intercept :]
    gram, moved = np.zeros((2, len(order), len(order))), np.arange(1, 1 if has_intercept else size)
    moves = np.column_stack([moved, np.zeros_like(moved)])
    exact.rearrange(summary.gram[None].copy(), size, moves, summary.means[moved], order, gram[:0], gram)
    squares = gram[HIGH].diagonal().copy()
    solution, order = solve(gram, summary.sizes[order], threads), order[:-1]
    coefficients, errors, kinds = np.zeros(size - 1), np.full(size - 1, NO_ERROR), np.full(size - 1, UNLISTED, np.int32)
    coefficients[order] = solution.coefficients
    kinds[order] = np.where(solution.is_collinear, np.where(is_first[order], UNLISTED, COLLINEAR), ESTIMATED)
    kept = order[~solution.is_collinear]
    freedom, info = summary.rows - len(kept), {"r2": 1 - solution.residual / squares[-1]} if squares[-1] else {}
    if freedom > 0 and len(kept):
        inverse = _inverse(solution.factor[:, :-1][:, ~solution.is_collinear])
        if has_intercept:
            inverse[0] -= summary.means[kept] @ inverse
        # Below this the residual is rounding, and would make terms that do nothing look certain.
        least = _LEAST_RESIDUAL * (squares @ np.append(solution.coefficients**2, 1))
        info["residual_sd"] = float(max(solution.residual, least) / freedom) ** 0.5
        errors[kept] = np.sqrt(np.square(inverse).sum(axis=1)) * info["residual_sd"]
    if solution.is_collinear.any():
        names = np.array(column_names(summary.features, summary.design.columns, size - 2), object)
        listed = {"collinear": names[kinds[1:] == COLLINEAR], "reference_levels": names[kinds[1:] == UNLISTED]}
        info |= {key: ", ".join(own) for key, own in listed.items() if len(own)}
    intercept = coefficients[0] + summary.means[-1] if has_intercept else summary.means[:-1] @ coefficients
    slopes = coefficients[1:] * summary.scales[1:-1]
    return summary.as_fit(intercept, slopes, info, errors=errors[None], kinds=kinds, freedom=np.array([freedom]))


def _inverse(upper: Floats) -> Floats:
    lengths = np.sqrt(np.square(upper).sum(axis=0))
    return np.linalg.inv(upper / lengths) / lengths[:, None]  # type: ignore[no-any-return]
