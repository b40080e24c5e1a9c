"""The counts of rows that are in memory already, as those of a fold are."""

from typing import Any

import numpy as np

from dbmine.algorithms.bayes.counts import Entries, Tallies
from dbmine.kernels.classwise import add_moments
from dbmine.kernels.jit import Floats, Int32s
from dbmine.kernels.table import MEAN
from dbmine.models.dataset import Dataset

_CANCELLING = 0.99


class RowTallies(Tallies):
    def __init__(self, data: Dataset, is_binned: bool) -> None:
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
            pieces.append(_moments(data, targets, len(classes), np.array(gaussians)))
        columns = zip(*(vars(piece).values() for piece in pieces), strict=True)
        self.entries = pieces[0] if len(pieces) == 1 else Entries(*map(np.concatenate, columns))


def _entries(targets: Any, masses: Any, **given: Any) -> Entries:
    """A field that is given may be one integer for all."""
    zeros, blanks = np.zeros(len(masses), np.int64), np.full(len(masses), np.nan)
    fields: dict[str, Any] = dict.fromkeys(("group", "status", "feature", "position", "rows"), zeros)
    fields |= dict.fromkeys(("number", "mean", "variance"), blanks) | {"text": zeros - 1}
    fields |= {name: zeros + value if isinstance(value, int) else value for name, value in given.items()}
    return Entries(target=targets.astype(np.int64), mass=masses, **fields)


def _counted(feature: int, codes: Int32s, targets: Int32s, weights: Floats) -> Entries:
    classes = np.int64(targets.max() + 1)
    pairs = codes * classes + targets
    if pairs.max() > 8 * len(pairs):
        return _entries(targets, weights, feature=feature, text=codes)
    masses = np.bincount(pairs, weights).astype(np.float64, copy=False)
    met = np.flatnonzero(masses)
    return _entries(met % classes, masses[met], feature=feature, text=met // classes)


def _moments(data: Dataset, targets: Int32s, classes: int, gaussians: Any) -> Entries:
    """`gaussians` has a row for each slot that is wanted: the slot, its feature, and its position in that."""
    centres, sums = data.summary[MEAN : MEAN + 1].repeat(classes, axis=0), np.empty((classes, 3, data.values.shape[1]))
    for _ in range(2):
        sums[:] = 0
        add_moments(data.values, targets, data.weights, centres, sums)
        shifts, squares = (sums[:, 1:] / np.maximum(sums[:, :1], 1e-300)).transpose(1, 0, 2)
        centres += shifts
        # Variances are taken again, about each class's own mean, if one has lost digits to cancellation.
        if (shifts**2 <= _CANCELLING * squares).all():
            break
    owners, wanted = np.nonzero(sums[:, 0, gaussians[:, 0]])
    slots, features, positions = gaussians[wanted].T
    masses, means, variances = (figure[owners, slots] for figure in (sums[:, 0], centres, squares - shifts**2))
    return _entries(owners, masses, feature=features, position=positions, mean=means, variance=variances)
