"""The solver for a linear kernel. A sample's plane shows which rows are near the margin, and only those are solved for.

A pass over all rows then checks that the others are on the side that was assumed, so the result is exact.
"""

import math
from typing import Protocol

import numpy as np

from dbmine.algorithms.svm.problems import Problem
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels import hinge
from dbmine.kernels.duals import SOLVED, intercept
from dbmine.kernels.jit import Floats, Int64s

_BLOCK = 1 << 19
_THINNING = 8
_SAMPLE_TOLERANCE = 1e-2
# A sample's plane is off by about sqrt(columns / rows), so that share of the rows, times this, may change sides.
_NEAR = 6
_FEW_ROWS = 2048


class Columns(Protocol):
    """A matrix, which need not be in memory."""

    width: int
    max_rows: float
    """The most rows to hold as a matrix. If more are near the margin, a sample's plane has to do."""

    def matrix(self, rows: Int64s | None) -> Floats: ...

    def part(self, rows: Int64s) -> Columns: ...

    def heights(self, plane: Floats) -> Floats: ...

    def pull(self, duals: Floats) -> Floats:
        """The rows, each with a 1 after it, times their duals and summed."""


class Matrix:
    max_rows = math.inf

    def __init__(self, points: Floats, threads: Threads) -> None:
        self._points, self._threads, self.width = points, threads, points.shape[1]
        step = max(_BLOCK // self.width, 1)
        self._blocks = [slice(first, first + step) for first in range(0, len(points), step)]

    def matrix(self, rows: Int64s | None) -> Floats:
        return self._points if rows is None else self._points.take(rows, axis=0)

    def part(self, rows: Int64s) -> Matrix:
        return Matrix(self.matrix(rows), self._threads)

    def heights(self, plane: Floats) -> Floats:
        found = np.empty(len(self._points))
        self._threads.map(lambda rows: hinge.heights(self._points[rows], plane, found[rows]), self._blocks)
        return found

    def pull(self, duals: Floats) -> Floats:
        def add(rows: slice) -> Floats:
            sums = np.zeros(self.width + 1)
            hinge.add_rows(self._points[rows], duals[rows], sums)
            return sums

        return np.sum(self._threads.map(add, self._blocks), axis=0)


def solve(columns: Columns, problem: Problem, tolerance: float, threads: Threads) -> Floats:
    """The slopes, and then the intercept."""
    rows = len(problem.targets)
    size = max(int(_NEAR * math.sqrt(rows * (columns.width + 1))), _FEW_ROWS)
    plane = np.zeros(columns.width + 1)
    if rows > min(2 * size, columns.max_rows):
        sample, thinned = problem.sample(rows // _THINNING, 1)
        plane = solve(columns.part(sample), thinned, max(tolerance, _SAMPLE_TOLERANCE), threads)
        residuals = columns.heights(-plane)
        residuals += problem.targets
        while 2 * size < rows and size <= columns.max_rows:
            if (found := _solve_near(columns, problem, plane, residuals, size, tolerance, threads)) is not None:
                return found
            size *= 3
        if rows > columns.max_rows:
            return plane
    return _improve(columns.matrix(None), problem, np.zeros(rows), np.zeros_like(plane), plane, 2.0, tolerance, threads)


def _solve_near(
    columns: Columns, problem: Problem, plane: Floats, residuals: Floats, size: int, tolerance: float, threads: Threads
) -> Floats | None:
    """With only about `size` rows free to change sides. None if that is too few."""
    every = max(len(residuals) // 8192, 1)
    distances = np.abs(np.abs(residuals[::every]) - problem.epsilon)
    corner = max(float(np.partition(distances, size // every)[size // every]), _SAMPLE_TOLERANCE / 10)
    is_near, fixed = problem.rarer_side, np.empty(len(residuals))
    is_near &= np.count_nonzero(is_near) <= size
    hinge.hold(residuals, problem.lows, problem.highs, problem.epsilon, corner, is_near, fixed)
    if len(rows := np.flatnonzero(is_near)) > columns.max_rows:
        return plane
    # A row at the margin starts halfway between the duals of its two sides.
    lows, highs = problem.lows[rows], problem.highs[rows]
    duals = (np.where(residuals[rows] > 0, highs, lows) if problem.epsilon else lows + highs) / 2
    points, pull, first_corner = columns.matrix(rows), columns.pull(fixed), corner
    is_wrong = np.empty_like(is_near)
    while True:
        near = Problem(problem.targets[rows], problem.lows[rows], problem.highs[rows], problem.epsilon, problem.total)
        if not near.lows.sum() < problem.total - pull[-1] < near.highs.sum():
            return None
        plane = _improve(points, near, duals, pull, plane, corner, tolerance, threads)
        hinge.misplaced(columns.heights(plane), *problem[:4], fixed, tolerance, is_wrong)
        wrong = np.flatnonzero(is_wrong & ~is_near)
        if not len(wrong):
            return plane
        if len(wrong) > len(rows) // 2:
            return None
        more = columns.matrix(wrong)
        hinge.add_rows(more, -fixed[wrong], pull)
        is_near[wrong], corner = True, max(first_corner * len(wrong) / len(rows), tolerance)
        rows, duals, points = np.append(rows, wrong), np.append(duals, fixed[wrong]), np.concatenate([points, more])


def _improve(
    points: Floats,
    problem: Problem,
    duals: Floats,
    pull: Floats,
    plane: Floats,
    corner: float,
    tolerance: float,
    threads: Threads,
) -> Floats:
    """A better plane. The duals are changed to suit it."""
    figures, plane, pull = np.empty((hinge.FIGURES, len(points))), plane.copy(), pull.copy()
    figures[: hinge.RESIDUALS + 1] = duals, problem.lows, problem.highs, problem.targets
    pull[-1] -= problem.total
    outcome = hinge.solve(points, figures, problem.epsilon, pull, plane, corner, tolerance, threads.stop)
    threads.check()
    if outcome != SOLVED or not np.isfinite(plane).all():
        raise DbmineError("it did not converge. Pass standardize := true, lower c, or raise tolerance")
    duals[:] = figures[hinge.DUALS]
    plane[-1] += intercept(figures[hinge.RESIDUALS], duals, problem.lows, problem.highs, problem.epsilon)
    return plane
