"""The exact solver for any kernel: rounds of SMO, on fewer rows whenever most of them are settled."""

import math

import numpy as np

from dbmine.algorithms.svm.problems import Kernel, Problem, Solution
from dbmine.engine.threads import Threads
from dbmine.kernels import smo
from dbmine.kernels.duals import GOING, SPENT, intercept
from dbmine.kernels.expansions import RADIAL, Reals
from dbmine.kernels.jit import Floats
from dbmine.kernels.lanes import DOUBLES

WORK_PER_MINUTE = 6e12
"""What one core gets through, in the units of kernels.smo."""
CACHE_BYTES = 1 << 29
# With fewer columns, a kernel is computed about as fast as it is read from memory.
_CACHED_WIDTH = 96
_ROUND = 256
_SHARED_WORK = 2e7
# A shrunk problem narrows the gap this many times, before all rows are checked again.
_NARROWING = 30
# The most that one row may add to a residual in float32, in tolerances, and the furthest that it may lie.
_SINGLE_LOAD, _SINGLE_REACH = 1e6, 1e3
_LEAST_SINGLE_TOLERANCE = 1e-6


class Spent(Exception):
    """The solver has used up its allowance of work."""


def solve(
    points: Floats, problem: Problem, kernel: Kernel, tolerance: float, allowance: float, threads: Threads
) -> Solution:
    largest = kernel.diagonal(points).max()
    load = largest * min(max(problem.highs.max(), -problem.lows.min()), problem.total or math.inf)
    is_single = (
        load <= _SINGLE_LOAD * tolerance
        and tolerance >= _LEAST_SINGLE_TOLERANCE
        and max(points.max(), -points.min()) <= _SINGLE_REACH
        and 1e-6 <= largest <= 1e6
    )
    points = points.astype(np.float32) if is_single else points
    figures = np.array([np.zeros(len(points)), problem.lows, problem.highs, problem.targets])
    solver = _Solver(kernel, problem.epsilon, allowance, threads)
    state = solver.start(points, figures)
    if problem.total:
        solver.move(state, _first_duals(points, problem, kernel))
    solver.finish(state, tolerance)
    duals, residuals = (state.figures[figure, : len(points)] for figure in (smo.DUALS, smo.RESIDUALS))
    rows = np.flatnonzero(duals)
    return Solution(
        rows, duals[rows], intercept(residuals, duals, problem.lows, problem.highs, problem.epsilon), solver.work
    )


def _first_duals(points: Reals, problem: Problem, kernel: Kernel) -> Floats:
    """The total, given to the rows that are likeliest to be outside."""
    norms = np.einsum("ij,ij->i", points, points)
    order = np.argsort(-norms if kernel.degree == RADIAL else norms, kind="stable")
    highs, duals = problem.highs[order], np.empty(len(points))
    duals[order] = np.clip(problem.total - (np.cumsum(highs) - highs), 0, highs)
    return duals


class _Solver:
    def __init__(self, kernel: Kernel, epsilon: float, allowance: float, threads: Threads) -> None:
        self._kernel, self._epsilon, self._allowance, self._threads = kernel, epsilon, allowance, threads
        self._cache = np.zeros(0, np.uint8)
        self.work = 0.0

    def start(self, points: Reals, figures: Floats) -> smo.State:
        (rows, width), lanes = points.shape, DOUBLES * 8 // points.itemsize
        length = -(-rows // smo.ALIGNMENT) * smo.ALIGNMENT
        padded = np.zeros((smo.PLACES + 1, length))
        padded[: len(figures), :rows] = figures
        size = min(length, _ROUND if rows < 8 * _ROUND or width >= _CACHED_WIDTH else 2 * _ROUND)
        slots = min(CACHE_BYTES // (length * points.itemsize), rows) if width >= _CACHED_WIDTH and rows > size else 0
        # A shrunk problem takes over the memory of the one that waits for it.
        if len(self._cache) < (room := slots * length * points.itemsize):
            self._cache = np.empty(room, np.uint8)
        state = smo.State(
            points,
            np.zeros((length // lanes, width, lanes), points.dtype),
            padded,
            np.empty(size, np.int64),
            np.empty(length, np.int64),
            np.empty(length),
            self._cache[:room].view(points.dtype).reshape(slots, length),
            np.empty(rows, np.int64),
            np.empty(slots, np.int64),
            np.zeros(smo.GAP + 1),
            self._kernel.degree,
            self._kernel.offset,
            self._epsilon,
        )
        smo.prepare(state)
        return state

    def finish(self, state: smo.State, tolerance: float) -> None:
        shared = _SHARED_WORK if self._threads.count > 1 else math.inf
        while True:
            state.counts[smo.WORK] = self.work
            outcome = smo.advance(state, tolerance, self._allowance, shared, self._threads.stop)
            self.work = state.counts[smo.WORK]
            self._threads.check()
            if outcome == SPENT:
                raise Spent
            if outcome == GOING:
                self._update(state, self._threads.slices(len(state.tiles), 1))
            elif outcome == smo.SHRINK:
                self._shrink(state, max(tolerance, state.counts[smo.GAP] / _NARROWING))
            else:
                return

    def move(self, state: smo.State, duals: Floats) -> None:
        """Give the rows other duals."""
        own = state.figures[smo.DUALS, : len(duals)]
        changed = np.flatnonzero(duals != own)
        state.changed[: len(changed)], state.deltas[: len(changed)] = changed, (duals - own)[changed]
        state.counts[smo.CHANGED], state.counts[smo.CACHED], own[:] = len(changed), 0, duals
        work = len(duals) * len(changed) * (state.points.shape[1] + smo.KERNEL_WORK)
        self.work += work
        if self.work > self._allowance:
            raise Spent
        smo.prepare(state)
        self._update(state, self._threads.slices(len(state.tiles), 1 + work // 10**9) if work > _SHARED_WORK else [])

    def _shrink(self, state: smo.State, tolerance: float) -> None:
        figures = state.figures[:, : len(state.points)]
        gains, losses = figures[smo.RESIDUALS] + figures[smo.RISING : smo.FALLING + 1]
        rows = np.flatnonzero((gains >= losses.min()) | (losses <= gains.max()))
        shrunk = self.start(state.points.take(rows, axis=0), figures.take(rows, axis=1))
        self.finish(shrunk, tolerance)
        duals = figures[smo.DUALS].copy()
        duals[rows] = shrunk.figures[smo.DUALS, : len(rows)]
        self.move(state, duals)

    def _update(self, state: smo.State, parts: list[slice]) -> None:
        self._threads.map(lambda some: smo.update(state, some.start, some.stop), parts or [slice(0, len(state.tiles))])
