"""A nearest-neighbour model is its distinct training rows, each with what is known there."""

import typing
from collections.abc import Sequence
from typing import Any

import numpy as np

from dbmine.algorithms.neighbours import MAX_K, Metric, Neighbours, Weights
from dbmine.algorithms.neighbours.search import Search, distinct
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels import votes
from dbmine.kernels.found import CHEBYSHEV, MANHATTAN, NEARLY, SQUARED
from dbmine.kernels.jit import Floats
from dbmine.kernels.table import HIGH, LOW
from dbmine.kernels.votes import NO_STARTS, Ballots
from dbmine.models.dataset import Dataset
from dbmine.models.design import Designer, by_column, make_design
from dbmine.models.scoring import Rows, Scorer, Scores
from dbmine.models.stored import MAX_BYTES, Fit, StoredModel, damaged, stacked, too_large

_SEARCHED = {"manhattan": MANHATTAN, "chebyshev": CHEBYSHEV}
_LARGEST, _IGNORED = 1e150, 1e300
# Votes that are equal but for rounding must tie.
_DECIMALS = 13


def fit(function: Neighbours, data: Dataset, threads: Threads) -> Fit:
    design = make_design(data, function.standardize, threads)
    points, arrays, width = design.points, design.arrays(), design.points.shape[1]
    # k is in rows, so weights that average less than one row are scaled up to that.
    weights = data.weights / min(data.weights.mean(), 1) if len(data.weights) else None
    if (rows := len(points) if weights is None else weights.sum()) < function.k * NEARLY:
        raise DbmineError(f"k is {function.k}, but the number of rows to learn from is {rows:g}. Lower k")
    if function.metric == "cosine":
        arrays["offsets"] = by_column(
            data.features, design.columns, design.means * (not function.standardize), 0, width
        )
        points = _directions(points + arrays["offsets"])
    else:
        # A constant says nothing of which rows are near, and a query far from it would drown what does.
        design.scales[(data.summary[LOW] == data.summary[HIGH]) & ~design.is_category] = _IGNORED
    merged = distinct(points, threads)
    if merged.points.nbytes > MAX_BYTES:
        raise too_large("This model holds its training rows: sample them, or use fewer features")
    if data.targets is not None:
        starts, arrays["labels"], masses = merged.ballots(data.targets, weights)
        arrays |= {"lengths": np.diff(starts).astype(np.int32)} if len(starts) else {}
    elif len(masses := merged.masses(weights)):
        parts = (1 if weights is None else weights) / masses[merged.codes]
        arrays["outcomes"] = merged.masses(parts * data.outcomes["target"])
    else:
        arrays["outcomes"] = data.outcomes["target"][merged.rows]
    arrays |= {"masses": masses} if len(masses) else {}
    settings = {name: getattr(function, name) for name in ("k", "weights", "metric", "nulls")}
    return Fit(arrays | {"points": merged.points}, settings | {"width": width}, {"distinct_rows": len(merged.points)})


def _directions(points: Floats) -> Floats:
    """Rows of length 1, whose squared distance is twice the cosine one. A row of zeros gets an axis of its own."""
    directions = np.empty((len(points), points.shape[1] + 1))
    with np.errstate(over="ignore", invalid="ignore"):
        largest = np.abs(points).max(axis=1)
        directions[:, -1] = is_zero = largest == 0
        np.divide(points, (largest + is_zero)[:, None], out=directions[:, :-1])
        directions /= np.sqrt(np.einsum("ij,ij->i", directions, directions))[:, None]
    return np.nan_to_num(directions, copy=False) if np.isinf(largest).any() else directions


class NeighbourScorer(Scorer):
    def __init__(self, models: Sequence[StoredModel]) -> None:
        first, self._designer = models[0], Designer(models)
        self.choices, self._k = len(first.labels), first.setting("k", int, range(1, MAX_K + 1))
        metric, width = first.setting("metric", str, typing.get_args(Metric)), self._designer.width
        self._offsets = stacked(models, "offsets", width) if metric == "cosine" else None
        self._weighting = votes.UNIFORM
        if first.setting("weights", str, typing.get_args(Weights)) == "distance":
            self._weighting = votes.BY_ROOT if metric == "euclidean" else votes.BY_DISTANCE
        points = [model.shaped("points", "d", (None, width + (metric == "cosine"))) for model in models]
        if not all(sizes := [len(own) for own in points]):
            raise damaged("it has no rows")
        masses, self._ballots = self._read_ballots(models, sizes)
        whole = _within(points[0] if len(points) == 1 else np.concatenate(points), "points", -_LARGEST)
        self._search = Search(whole, masses, sizes, _SEARCHED.get(metric, SQUARED))

    def _read_ballots(self, models: Sequence[StoredModel], sizes: list[int]) -> tuple[Floats, Ballots]:
        starts, entries = NO_STARTS, sizes
        if self.choices and len(lengths := _optional(models, "lengths", "i", sizes)):
            starts = np.append(0, np.cumsum(lengths, dtype=np.int64))
            entries = np.diff(starts[np.cumsum([0, *sizes])]).tolist()
        if not self.choices:
            outcomes = _within(_joined(models, "outcomes", "d", sizes), "outcomes", -_LARGEST)
            masses = _optional(models, "masses", "d", sizes)
            return masses, Ballots(starts, np.zeros(0, np.int32), outcomes * masses if len(masses) else outcomes)
        labels = _within(_joined(models, "labels", "i", entries), "labels", -1, self.choices)
        masses = amounts = _optional(models, "masses", "d", entries)
        if len(starts):
            masses = np.add.reduceat(amounts, starts[:-1]) if len(amounts) else lengths.astype(np.float64)
        return masses, Ballots(starts, labels, amounts)

    def __call__(self, rows: Rows) -> Scores:
        points, skipped = self._designer.points(rows)
        if self._offsets is not None:
            points = _directions(points + np.repeat(self._offsets[rows.owners], np.diff(rows.cuts), axis=0))
        runs, choices = (rows.cuts, rows.owners), max(self.choices, 1)
        totals = self._search.tally(points, self._k, self._ballots, choices, rows.threads, self._weighting, runs)
        if skipped is not None:
            totals[skipped] = np.nan
        if self.choices:
            return {"shares": totals.round(_DECIMALS, out=totals)}
        return {"code": -np.isnan(totals[:, 0]).astype(np.int32), "value": totals[:, 0]}


def _joined(models: Sequence[StoredModel], name: str, kind: str, sizes: list[int]) -> Any:
    return np.concatenate([model.shaped(name, kind, (size,)) for model, size in zip(models, sizes, strict=True)])


def _optional(models: Sequence[StoredModel], name: str, kind: str, sizes: list[int]) -> Any:
    """An array that a model leaves out if it is all ones. It is empty if all models do."""
    if not any(model.has(name) for model in models):
        return np.zeros(0, kind)
    pairs = zip(models, sizes, strict=True)
    own = [model.shaped(name, kind, (size,)) if model.has(name) else np.ones(size, kind) for model, size in pairs]
    return _within(np.concatenate(own), name, 0)


def _within(array: Any, name: str, above: float, below: float = _LARGEST) -> Any:
    if not above < array.min() <= array.max() < below:
        raise damaged(f"its array {name} holds a value out of range")
    return array
