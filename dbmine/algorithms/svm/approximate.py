"""The approximate solver: an exact fit on a sample, corrected on every row by Nyström's method.

The result is the best function in the span of the sample's machine and of the kernels at some of its vectors. So on the
whole table it costs no more than that machine does, and it has the same vectors.
"""

import numpy as np

from dbmine.algorithms.svm import exact, linear
from dbmine.algorithms.svm.problems import LINEAR, Kernel, Machines, Problem, Solution
from dbmine.engine.threads import Threads
from dbmine.kernels.jit import Floats, Int64s

SAMPLE_ROWS = 1 << 14
_ROWS_PER_LANDMARK = 64
_LOOSENING = 10
_NEGLIGIBLE = 1e-8
_BLOCK = 1024
_MAX_CELLS = 1 << 26


def solve(
    points: Floats, problem: Problem, kernel: Kernel, size: int, tolerance: float, allowance: float, threads: Threads
) -> Solution:
    rows, sampled = problem.sample(size, 1 if problem.total else size / len(points))
    pilot = exact.solve(points.take(rows, axis=0), sampled, kernel, tolerance, allowance, threads)
    rows, duals, count = rows[pilot.rows], pilot.duals.copy(), size // _ROWS_PER_LANDMARK
    if not len(rows):
        rows, duals = np.arange(count), np.zeros(count)
    marks = np.unique(np.arange(count) * len(rows) // count)
    heights = Machines.one(points[rows], duals).values(points, kernel, threads)[0]
    landmarks = points[rows[marks]]
    gram = np.empty((len(marks) + 1, len(marks) + 1))
    gram[:-1, :-1] = Machines.each(landmarks).values(landmarks, kernel, threads)
    gram[-1] = gram[:, -1] = np.append(heights[rows[marks]], (heights[rows] * duals).sum())
    basis = _orthonormal(gram)
    columns = _Span(points, heights, landmarks, basis, kernel, threads)
    plane = linear.solve(columns, problem, _LOOSENING * tolerance, threads)
    weights = plane[:-1] @ basis
    duals *= weights[-1]
    duals[marks] += weights[:-1]
    return Solution(rows, duals, plane[-1], pilot.work)


def _orthonormal(gram: Floats) -> Floats:
    """Combinations of some functions, one to a row, given the functions' products."""
    norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    values, vectors = np.linalg.eigh(gram / norms / norms[:, None])
    kept = values >= _NEGLIGIBLE * values[-1]
    return np.ascontiguousarray((vectors[:, kept] / np.sqrt(np.maximum(values[kept], _NEGLIGIBLE))).T / norms)


class _Span:
    """Each row's coordinates in the basis. They are worked out only for rows near the margin."""

    def __init__(
        self, points: Floats, pilot: Floats, landmarks: Floats, basis: Floats, kernel: Kernel, threads: Threads
    ) -> None:
        self._points, self._pilot, self._landmarks, self._basis = points, pilot, landmarks, basis
        self._kernel, self._threads, self.width = kernel, threads, len(basis)
        self.max_rows = _MAX_CELLS / self.width

    def matrix(self, rows: Int64s | None) -> Floats:
        points, pilot = (self._points, self._pilot) if rows is None else (self._points[rows], self._pilot[rows])
        matrix, marks, basis = np.empty((len(points), self.width)), *map(Machines.each, (self._landmarks, self._basis))

        def write(first: int) -> None:
            some = slice(first, first + _BLOCK)
            functions = np.empty((len(points[some]), self._basis.shape[1]))
            functions[:, :-1], functions[:, -1] = marks.values(points[some], self._kernel, self._threads).T, pilot[some]
            matrix[some] = basis.values(functions, LINEAR, self._threads).T

        self._threads.map(write, range(0, len(points), _BLOCK))
        return matrix

    def part(self, rows: Int64s) -> _Span:
        return _Span(self._points[rows], self._pilot[rows], self._landmarks, self._basis, self._kernel, self._threads)

    def heights(self, plane: Floats) -> Floats:
        weights = plane[:-1] @ self._basis
        marked = Machines.one(self._landmarks, weights[:-1], plane[-1])
        return marked.values(self._points, self._kernel, self._threads)[0] + weights[-1] * self._pilot  # type: ignore[no-any-return]

    def pull(self, duals: Floats) -> Floats:
        rows = np.flatnonzero(duals)
        sums = Machines.one(self._points[rows], duals[rows]).values(self._landmarks, self._kernel, self._threads)[0]
        return np.append(self._basis @ np.append(sums, (duals * self._pilot).sum()), duals.sum())
