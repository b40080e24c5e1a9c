"""What the solvers are given, and what they return."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dbmine.engine.threads import Threads
from dbmine.kernels.expansions import RADIAL, Expansions, expand
from dbmine.kernels.jit import Bools, Floats, Int32s, Int64s

_TASK_WORK, _TILE = 1 << 24, 32
_ONLY_OWNER = np.zeros(1, np.int64)


class Kernel(NamedTuple):
    """As kernels.expansions takes it, for rows that are already scaled."""

    degree: int
    offset: float = 0.0

    def diagonal(self, points: Floats) -> Floats:
        if self.degree == RADIAL:
            return np.ones(len(points))
        with np.errstate(over="ignore"):
            return (np.einsum("ij,ij->i", points, points) + self.offset) ** self.degree  # type: ignore[no-any-return]


LINEAR = Kernel(1)


def scale_for(degree: int, gamma: float) -> float:
    """What rows are multiplied by, in place of gamma."""
    return math.sqrt(gamma / math.log(2) if degree == RADIAL else gamma)


class Problem(NamedTuple):
    """The one that kernels.duals states, with a target and bounds for each row."""

    targets: Floats
    lows: Floats
    highs: Floats
    epsilon: float = 0.0
    total: float = 0.0

    @property
    def rarer_side(self) -> Bools:
        """A classifier's rows of the smaller class. Other problems have none."""
        is_negative = self.lows < 0
        return is_negative if 2 * np.count_nonzero(is_negative) < len(is_negative) else ~is_negative

    def sample(self, size: int, share: float) -> tuple[Int64s, Problem]:
        """About `size` rows, which stand for this share of all. A rare class gets more than its part."""
        is_rare, length = self.rarer_side, len(self.targets)
        sides = [rows for rows in (np.flatnonzero(is_rare), np.flatnonzero(~is_rare)) if len(rows)]
        counts = [min(max(len(rows) * size // length, size // 8, 1), len(rows)) for rows in sides]
        pairs = list(zip(sides, counts, strict=True))
        rows = np.concatenate([rows[np.arange(count) * len(rows) // count] for rows, count in pairs])
        factors = np.repeat([share * len(rows) / count for rows, count in pairs], counts)
        order = np.argsort(rows, kind="stable")
        rows, factors = rows[order], factors[order]
        lows, highs = self.lows[rows] * factors, self.highs[rows] * factors
        total = self.total and self.total * highs.sum() / self.highs.sum()
        return rows, Problem(self.targets[rows], lows, highs, self.epsilon, total)


class Machines(NamedTuple):
    """Sums of kernels over shared vectors. Each vector has some terms, and each term a machine and a dual."""

    vectors: Floats
    term_counts: Int32s
    machines: Int32s
    duals: Floats
    intercepts: Floats

    @classmethod
    def one(cls, vectors: Floats, duals: Floats, intercept: float = 0.0) -> Machines:
        count = len(vectors)
        return cls(vectors, np.ones(count, np.int32), np.zeros(count, np.int32), duals, np.array([intercept]))

    @classmethod
    def each(cls, vectors: Floats, intercepts: Floats | None = None) -> Machines:
        """A machine for each vector. With the linear kernel, these are planes."""
        count = len(vectors)
        intercepts = np.zeros(count) if intercepts is None else intercepts
        return cls(vectors, np.ones(count, np.int32), np.arange(count, dtype=np.int32), np.ones(count), intercepts)

    def values(self, points: Floats, kernel: Kernel, threads: Threads) -> Floats:
        """By machine and row."""
        width = points.shape[1]
        models = joined([self], np.ones(1), np.zeros((1, width)), np.array([kernel.offset]), kernel.degree)
        return values_of(models, points, np.array([0, len(points)]), _ONLY_OWNER, threads)


def values_of(models: Expansions, points: Floats, cuts: Int64s, owners: Int64s, threads: Threads) -> Floats:
    """By machine and row, for each run of rows by its owner's machines."""
    values = np.empty((models.intercepts.shape[1], len(points)))
    row_work = (points.shape[1] + 20) * (len(models.vectors) // len(models.factors) + 1)
    step = _TILE * max(_TASK_WORK // (_TILE * row_work), 1)
    if step >= len(points):
        expand(points, cuts, owners, models, values)
    else:
        firsts = range(0, len(points), step)
        threads.map(lambda first: expand(points, cuts.clip(first, first + step), owners, models, values), firsts)
    return values


def joined(models: Sequence[Machines], factors: Floats, shifts: Floats, offsets: Floats, degree: int) -> Expansions:
    vectors, term_counts, machines, duals, intercepts = map(np.concatenate, zip(*models, strict=True))
    firsts = np.cumsum([0, *(len(model.vectors) for model in models)])
    starts, intercepts = np.append(0, np.cumsum(term_counts)), intercepts.reshape(len(models), -1)
    return Expansions(vectors, firsts, starts, machines, duals, intercepts, factors, shifts, offsets, degree)


class Solution(NamedTuple):
    rows: Int64s
    duals: Floats
    """For the linear kernel there are no rows, and these are the slopes."""
    intercept: float
    work: float = 0.0
