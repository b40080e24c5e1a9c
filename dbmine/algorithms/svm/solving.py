"""Chooses the kernel and the solver for a table, and joins its problems' solutions into machines."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dbmine.algorithms.svm import OneClassSvm, SupportVectors, approximate, exact, linear
from dbmine.algorithms.svm.problems import LINEAR, Kernel, Machines, Problem, Solution, scale_for
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels.expansions import RADIAL
from dbmine.kernels.jit import Floats, Int64s
from dbmine.kernels.smo import KERNEL_WORK
from dbmine.models import distinct
from dbmine.models.dataset import Dataset
from dbmine.models.design import by_column, make_design
from dbmine.models.stored import Fit

Posing = Callable[[], tuple[Int64s | None, Problem]]
"""Makes a problem, and says which rows it is about, if not all."""

_MAX_NEWTON_WIDTH, _WIDE = 4096, 128
# The last digits cost Newton's method little.
_LINEAR_TIGHTENING, _TIGHTEST = 1e-3, 1e-10
_LARGEST_KERNEL = 1e100
_FORECAST_ROWS, _LEAST_FORECAST_ROWS, _FORECASTS = 4096, 1024, 8
_GRACE = 3
_LEAST_SAMPLE = 2048


class Space:
    """A group's rows as its kernel takes them."""

    def __init__(self, function: SupportVectors, data: Dataset, threads: Threads) -> None:
        self._function, self._threads, self.is_linear = function, threads, function.kernel == "linear"
        self.is_approximate = function.solver == "approximate" and not self.is_linear
        # The solvers for large tables gain too little from merging to pay for its sort.
        merged = (
            distinct.SMALL if self.is_linear else (2 * approximate.SAMPLE_ROWS if self.is_approximate else math.inf)
        )
        if len(data.values) <= merged:
            distinct.merge_equal_rows(data, function.seed)
        self._design = design = make_design(data, function.standardize, threads)
        self.points, width = design.points, design.points.shape[1]
        self.weights = data.weights if len(data.weights) else np.ones(len(self.points))
        degree = RADIAL if function.kernel == "rbf" else function.degree
        self.kernel = LINEAR if self.is_linear else Kernel(degree, 0.0 if degree == RADIAL else function.coef0)
        origin = by_column(data.features, design.columns, design.means / design.scales, 0, width)
        # The design is centred. A polynomial depends on the origin, and so does a plane that parts rows from it.
        is_from_origin = isinstance(function, OneClassSvm) or not (self.is_linear or function.standardize)
        self._shifts = origin * (is_from_origin and degree != RADIAL)
        self._gamma = 1.0
        if not self.is_linear:
            self._gamma = function.gamma or self._default_gamma(self._shifts if function.standardize else origin)
        self._scale = scale_for(self.kernel.degree, self._gamma)
        if self._shifts.any():
            self.points += self._shifts
        if not self.is_linear:
            self.points *= self._scale
            if degree != RADIAL and not self.kernel.diagonal(self.points).max() <= _LARGEST_KERNEL:
                raise DbmineError("the polynomial overflows. Pass standardize := true, or lower gamma or degree")

    def _default_gamma(self, origin: Floats) -> float:
        """scikit-learn's: the variance is that of all cells together."""
        shares = self.weights / self.weights.sum()
        means = np.einsum("i,ij->j", shares, self.points)
        variances = np.einsum("i,ij,ij->j", shares, self.points, self.points) - np.square(means)
        # Once the others are standardised, a constant column should have no say.
        levels = (means + origin)[variances > 1e-12 if self._function.standardize else slice(None)]
        spread = variances.sum() + len(levels) * levels.var() if len(levels) else 0
        return float(1 / spread) if spread > 1e-250 else 1.0

    def solve(self, posings: Sequence[Posing], tolerance: float) -> Machines:
        allowance = self._function.max_minutes * exact.WORK_PER_MINUTE
        if not self.is_approximate:
            self._check_forecast(posings, tolerance, allowance)

        def solve(posing: Posing) -> Solution:
            rows, problem = posing()
            points = self.points if rows is None else self.points.take(rows, axis=0)
            found = self._solve(points, problem, tolerance, _GRACE * allowance)
            return found if rows is None else found._replace(rows=rows[found.rows])

        try:
            solutions = self._threads.map(solve, posings)
        except exact.Spent:
            raise DbmineError(
                f"it did not converge in {_GRACE} times max_minutes. Lower c, pass standardize := true, "
                + "or solver := 'approximate', " * (self._function.solver == "exact" and not self.is_linear)
                + "or raise max_minutes"
            ) from None
        intercepts = np.array([found.intercept for found in solutions])
        if self.is_linear:
            return Machines.each(np.array([found.duals for found in solutions]), intercepts)
        rows = np.concatenate([found.rows for found in solutions])
        machines = np.repeat(np.arange(len(solutions), dtype=np.int32), [len(found.rows) for found in solutions])
        order, (kept, counts) = np.argsort(rows, kind="stable"), np.unique(rows, return_counts=True)
        duals = np.concatenate([found.duals for found in solutions])
        return Machines(self.points[kept], counts.astype(np.int32), machines[order], duals[order], intercepts)

    def _suits_newton(self, rows: int) -> bool:
        width = self.points.shape[1]
        return self.is_linear and (width <= _WIDE or width <= min(rows // 4, _MAX_NEWTON_WIDTH))

    def _solve(self, points: Floats, problem: Problem, tolerance: float, allowance: float) -> Solution:
        threads, none = self._threads, np.zeros(0, np.int64)
        if self._suits_newton(len(points)):
            tolerance = max(tolerance * _LINEAR_TIGHTENING, _TIGHTEST)
            plane = linear.solve(linear.Matrix(points, threads), problem, tolerance, threads)
            return Solution(none, plane[:-1], plane[-1])
        size = max(approximate.SAMPLE_ROWS * len(points) // len(self.points), _LEAST_SAMPLE)
        if self.is_approximate and len(points) > 2 * size:
            return approximate.solve(points, problem, self.kernel, size, tolerance, allowance, threads)
        found = exact.solve(points, problem, self.kernel, tolerance, allowance, threads)
        if self.is_linear:
            return Solution(none, linear.Matrix(points[found.rows], threads).pull(found.duals)[:-1], found.intercept)
        return found

    def _check_forecast(self, posings: Sequence[Posing], tolerance: float, allowance: float) -> None:
        """Solve samples of some problems, and take the work to grow with the square of the rows."""
        some, width = posings[:: -(-len(posings) // _FORECASTS)], self.points.shape[1]
        left = allowance * len(some) / len(posings)
        size = max(_FORECAST_ROWS * 8 // max(int(width**0.5), 8), _LEAST_FORECAST_ROWS)
        for posing in some if not self._suits_newton(len(self.points)) else ():
            rows, problem = posing()
            length, load = len(problem.targets), max(problem.highs.max(), -problem.lows.min(), 1)
            at_worst = 10 * length**2 * (width + KERNEL_WORK) * load * len(posings)
            if length <= 2 * size or at_worst < allowance:
                continue
            sample, sampled = problem.sample(size, 1 if problem.total else size / length)
            points, growth = self.points[sample if rows is None else rows[sample]], (length / len(sample)) ** 2
            try:
                left -= growth * exact.solve(points, sampled, self.kernel, tolerance, left / growth, self._threads).work
            except exact.Spent:
                fix = "Use fewer columns" if self.is_linear else "Pass solver := 'approximate' or kernel := 'linear'"
                raise DbmineError(
                    f"an exact fit on {len(self.points):_} different rows would take one core over "
                    f"{self._function.max_minutes:g} minutes, and perhaps hours. {fix}, or raise max_minutes"
                ) from None

    def fit(self, machines: Machines, factor: float, level: float, arrays: dict[str, Any], **settings: Any) -> Fit:
        """The model that gives the machines' values times `factor`, plus `level`."""
        function, intercepts, info = self._function, machines.intercepts * factor + level, {}
        settings |= {"kernel": function.kernel, "width": self.points.shape[1], "nulls": function.nulls}
        if self.is_linear:
            slopes = machines.vectors * factor
            arrays |= {"slopes": slopes, "intercepts": intercepts + (slopes * self._shifts).sum(axis=1)}
        else:
            stored = machines._replace(vectors=machines.vectors / self._scale, duals=machines.duals * factor)
            arrays |= stored._asdict() | {"intercepts": intercepts, "gamma": np.array([self._gamma])}
            info = {"gamma": self._gamma, "support_vectors": len(machines.vectors)}
        if function.kernel == "poly":
            arrays |= {"coef0": np.array([function.coef0]), "shifts": self._shifts}
            settings["degree"] = function.degree
        return Fit(self._design.arrays() | arrays, settings, info)
