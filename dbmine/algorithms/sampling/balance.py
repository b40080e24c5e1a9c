"""The ways to balance classes. Each chooses among a dataset's rows, for `resample` or for the rows of a fold."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dbmine.algorithms.neighbours.search import Distinct, Search, distinct
from dbmine.algorithms.sampling import AT_RANDOM, GROWING, Method, thinning
from dbmine.algorithms.sampling.folds import some_of_each, sorting
from dbmine.engine.sqltext import literal
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels import votes
from dbmine.kernels.jit import Bools, Floats, Int32s, Int64s
from dbmine.kernels.votes import Ballots
from dbmine.models.dataset import NO_WEIGHTS, Dataset
from dbmine.models.design import make_design

MAX_NEW_ROWS = 200_000_000
_NO_ROWS = np.zeros(0, np.int64)
_ROUNDING = 1e-9


class Request(NamedTuple):
    method: Method
    ratio: float
    k: int
    seed: int
    standardize: bool = True


class Drawn(NamedTuple):
    """A new row lies a step, of at most a half, from its base towards its partner."""

    kept: Bools | None = None
    bases: Int64s = _NO_ROWS
    partners: Int64s = _NO_ROWS
    steps: Floats = np.zeros(0)


def draw(request: Request, targets: Int32s, labels: Sequence[str], data: Dataset | None, threads: Threads) -> Drawn:
    """`targets` are positions in `labels`, and all occur. Methods that draw at random need no data."""
    if len(labels) == 1:
        return Drawn()
    if request.method not in AT_RANDOM and (data is None or not data.values.size):
        raise DbmineError(f"{literal(request.method)} measures distances, and words have none. Use 'over' or 'under'")
    balancer = _Balancer(request, targets, labels, data, threads)
    return balancer.grow() if request.method in GROWING else Drawn(balancer.thin())


class _Balancer:
    def __init__(
        self, request: Request, targets: Int32s, labels: Sequence[str], data: Dataset | None, threads: Threads
    ) -> None:
        self._request, self._targets, self._labels, self._data, self._threads = request, targets, labels, data, threads
        self._sizes, self._ratio = np.bincount(targets), Fraction(str(request.ratio))
        self._random: Generator = np.random.default_rng([request.seed, 1])

    def grow(self) -> Drawn:
        lacking = np.maximum(math.floor(self._ratio * int(self._sizes.max())) - self._sizes, 0)
        if lacking.sum() > MAX_NEW_ROWS:
            raise DbmineError(f"this would add {lacking.sum():_} rows, but may add {MAX_NEW_ROWS:_}. Lower the ratio")
        small, method, k = np.flatnonzero(lacking), self._request.method, self._request.k
        for label in small[self._sizes[small] <= k] if method != "over" else ():
            raise DbmineError(
                f"k is {k}, but the number of rows of class {literal(self._labels[label])} is {self._sizes[label]}, "
                "and each needs k others. Lower k, or use 'over'"
            )
        pieces = [Drawn()[1:]]
        for label in small:
            rows, count = self._members[label], int(lacking[label])
            if method == "over":
                bases = rows[self._bases(np.arange(len(rows)), count)]
                pieces.append((bases, bases, np.zeros(count)))
            else:
                pieces.append(self._between(int(label), count))
        return Drawn(None, *map(np.concatenate, zip(*pieces, strict=True)))

    def thin(self) -> Bools:
        """The smallest class keeps all its rows."""
        method, rarest = self._request.method, int(self._sizes.argmin())
        if method == "condense":
            return thinning.condense(self._points(), self._targets, rarest, self._random, self._threads)
        if method == "edit":
            own, rival = self._agreement(np.arange(len(self._targets))).T
            return (own > rival - _ROUNDING) | (self._targets == rarest)  # type: ignore[no-any-return]
        most = min(math.floor(int(self._sizes[rarest]) / self._ratio), len(self._targets))
        if method == "under":
            return some_of_each(self._targets, self._sizes, np.minimum(self._sizes, most), self._random)
        kept = np.zeros(len(self._targets), np.bool_)
        for rows in self._members:
            if len(rows) > most:
                rows = rows[thinning.representatives(self._points(rows), most, self._random, self._threads)]
            kept[rows] = True
        return kept

    def _bases(self, usable: Int64s, count: int) -> Int64s:
        """In order. Each serves equally often, but for a random rest, which spreads new rows more evenly than draws."""
        uses = np.full(len(usable), count // len(usable))
        uses[self._random.choice(len(usable), count % len(usable), replace=False)] += 1
        return np.repeat(usable, uses)

    def _between(self, label: int, count: int) -> tuple[Int64s, Int64s, Floats]:
        """SMOTE (Chawla and others, 2002), or M-SMOTE (Hu and others, 2009)."""
        rows, k = self._members[label], self._request.k
        reaches = np.full(len(rows), k)
        if self._request.method == "msmote":
            own = self._agreement(rows)[:, 0]
            reaches = np.where(own > 1 - _ROUNDING, k, own > _ROUNDING)
            if not reaches.any():
                raise DbmineError(
                    f"every row of class {literal(self._labels[label])} is noise: none has one of its own among its "
                    f"{k} neighbours. Raise k, or use 'smote'"
                )
        merged, bases = distinct(self._points(rows), self._threads), self._bases(np.flatnonzero(reaches), count)
        search, picked = Search(merged.points, merged.masses()), np.empty(count, np.int32)
        for reach in {k, 1} & set(reaches.tolist()):
            own = reaches[bases] == reach
            picked[own] = self._neighbours(search, merged.points, merged.codes, bases[own], reach)
        # Rows at one point may differ in other columns, so any of them may be the partner.
        sizes = np.bincount(merged.codes)
        partners = sorting(merged.codes)[(np.cumsum(sizes) - sizes)[picked] + self._random.integers(sizes[picked])]
        steps = self._random.random(count)
        is_far = steps > 0.5
        near, far = np.where(is_far, partners, bases), np.where(is_far, bases, partners)
        return rows[near], rows[far], np.minimum(steps, 1 - steps)

    def _neighbours(self, search: Search, points: Floats, codes: Int32s, bases: Int64s, k: int) -> Int32s:
        """For each base, the point of one of its k nearest other rows."""
        starts = np.flatnonzero(np.diff(bases, prepend=-1, append=-1))
        selves, draws, picked = (
            codes[bases[starts[:-1]]],
            self._random.random(len(bases)),
            np.empty(len(bases), np.int32),
        )
        search.each(
            points.take(selves, axis=0),
            k + 1,
            lambda found, some: votes.pick(found, some, search.masses, selves, starts, draws, picked),
            self._threads,
        )
        return picked

    def _agreement(self, rows: Int64s) -> Floats:
        """For some rows, the share of their k neighbours in their own class, and in the commonest other."""
        if len(self._targets) <= (k := self._request.k):
            raise DbmineError(f"k is {k}, but the number of rows is {len(self._targets)}. Lower k")
        merged, search, ballots = self._everything
        # In the order of their cells, queries meet the same leaves.
        order = np.argsort(merged.codes[rows])
        targets, margins = self._targets[rows[order]], np.empty((len(rows), 2))
        search.each(
            merged.points.take(merged.codes[rows[order]], axis=0),
            k + 1,
            lambda found, some: votes.agreement(
                found, some, search.masses, ballots, targets, len(self._labels), margins
            ),
            self._threads,
        )
        margins[order] = margins.copy()
        return margins

    @functools.cached_property
    def _members(self) -> list[Int64s]:
        return np.split(sorting(self._targets), np.cumsum(self._sizes)[:-1])

    @functools.cached_property
    def _everything(self) -> tuple[Distinct, Search, Ballots]:
        merged = distinct(self._points(), self._threads)
        return merged, Search(merged.points, merged.masses()), merged.ballots(self._targets)

    def _points(self, rows: Int64s | None = None) -> Floats:
        """Scaled and imputed by the figures of all rows."""
        assert self._data is not None
        values = self._data.values.copy() if rows is None else self._data.values.take(rows, axis=0)
        features = tuple(feature for feature in self._data.features if feature.slots)
        data = dataclasses.replace(self._data, features=features, values=values, weights=NO_WEIGHTS, info={})
        return make_design(data, self._request.standardize, self._threads).points
