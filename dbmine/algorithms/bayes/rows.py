"""The counts of rows that are in memory already, as those of a fold are."""

import dataclasses
from typing import Any

import numpy as np

from dbmine.algorithms.bayes.counts import Entries, Tallies
from dbmine.engine.threads import Threads
from dbmine.kernels.jit import Floats, Int32s
from dbmine.kernels.table import MASS, MEAN, SCATTER
from dbmine.models.dataset import Dataset, describe

_BLANKS = {"text": -1, "number": np.nan, "mean": np.nan, "variance": np.nan}


class RowTallies(Tallies):
    def __init__(self, data: Dataset, is_binned: bool, threads: Threads) -> None:
        assert data.targets is not None
        targets, weights = data.targets, data.weights if len(data.weights) else np.ones(len(data.targets))
        classes = np.arange(targets.max() + 1)
        self.features, self.bounds = list(data.features), np.array([0, len(classes)])
        self.totals = _entries(classes, np.bincount(targets, weights))
        pieces, slot, words, gaussians = [], 0, iter(data.words), []
        for position, feature in enumerate(data.features):
            if feature.kind == "words":
                offsets, codes = next(words)
                owners = np.repeat(np.arange(len(targets)), np.diff(offsets))
                pieces.append(_counted(position, codes, targets[owners], weights[owners]))
            elif feature.kind == "category" or (is_binned and feature.kind == "number"):
                there = ~np.isnan(data.values[:, slot]) if data.has_missing else slice(None)
                values, own, masses = data.values[there, slot], targets[there], weights[there]
                if feature.kind == "category":
                    pieces.append(_counted(position, values.astype(np.int32), own, masses))
                else:
                    pieces.append(_entries(own, masses, feature=position, number=values))
            else:
                gaussians += [(slot + part, position, part) for part in range(feature.slots)]
            slot += feature.slots
        if gaussians:
            pieces.append(_moments(data, targets, np.array(gaussians), threads))
        names = [field.name for field in dataclasses.fields(Entries)]
        self.entries = Entries(*(np.concatenate([getattr(piece, name) for piece in pieces]) for name in names))


def _entries(targets: Any, masses: Any, **given: Any) -> Entries:
    fields = {field.name: 0 for field in dataclasses.fields(Entries)} | _BLANKS | given
    fields |= {"target": targets.astype(np.int64), "mass": masses}
    return Entries(**{name: np.broadcast_to(value, len(masses)) for name, value in fields.items()})


def _counted(feature: int, codes: Int32s, targets: Int32s, weights: Floats) -> Entries:
    classes = np.int64(targets.max() + 1)
    pairs = codes * classes + targets
    if pairs.max() > 8 * len(pairs):
        return _entries(targets, weights, feature=feature, text=codes)
    masses = np.bincount(pairs, weights).astype(np.float64, copy=False)
    met = np.flatnonzero(masses)
    return _entries(met % classes, masses[met], feature=feature, text=met // classes)


def _moments(data: Dataset, targets: Int32s, gaussians: Any, threads: Threads) -> Entries:
    """`gaussians` has a row for each slot that is wanted: the slot, its feature, and its position in that."""
    order, bounds = np.argsort(targets.astype(np.int16), kind="stable"), np.cumsum(np.bincount(targets + 1))
    weights = data.weights[order] if len(data.weights) else data.weights
    summaries = describe(data.values.take(order, axis=0), weights, bounds, threads)[:, :, gaussians[:, 0]]
    classes, slots = np.nonzero(summaries[:, MASS])
    masses, means, scatters = (summaries[classes, figure, slots] for figure in (MASS, MEAN, SCATTER))
    features, positions = gaussians[slots, 1:].T
    return _entries(classes, masses, feature=features, position=positions, mean=means, variance=scatters / masses)
