"""Some rows of a dataset as a dataset of their own, which knows nothing of the others."""

import contextlib
from collections.abc import Iterator

import numpy as np

from dbmine.engine.threads import Threads
from dbmine.kernels.jit import Bools, Floats, Int32s, Int64s
from dbmine.kernels.table import MASS, MISSING
from dbmine.models import features as rules
from dbmine.models.classes import Classes, weighed
from dbmine.models.counting import levels_met, renumber_levels, renumbered
from dbmine.models.dataset import Dataset, describe
from dbmine.models.scoring import Rows, Words
from dbmine.models.words import words_of


class Part:
    """Its levels, words, classes and figures are those of its own rows, as if they had been the source."""

    def __init__(self, whole: Dataset, rows: Int64s, threads: Threads, values: Floats | None = None) -> None:
        """`values` stand in for those of the rows."""
        self._whole, self._threads = whole, threads
        values = whole.values.take(rows, axis=0) if values is None else values
        weights = whole.weights[rows] if len(whole.weights) else whole.weights
        summary = describe(values, weights, np.array([0, len(rows)]), threads)[0]
        outcomes, has_missing = {role: own[rows] for role, own in whole.outcomes.items()}, whole.has_missing
        data = Dataset(whole.features, summary, has_missing, {}, whole.types, None, outcomes, values, weights, None)
        if whole.classes is not None and whole.targets is not None:
            self.classes, data.targets = renumbered(whole.targets[rows])
            """The positions of its classes among those of the whole."""
            data.classes = whole.classes[self.classes]
        self._slots: Bools | None = None
        """Those that it keeps, if not all."""
        self._levels: dict[int, Floats] = {}
        self._words: dict[int, Int32s] = {}
        if has_missing or any(feature.levels for feature in data.features):
            self._localise(data, rows)
        self.data = data
        self._spares: list[Floats] = []

    @contextlib.contextmanager
    def fresh(self, classes: Classes | None) -> Iterator[Dataset]:
        """A copy that a trainer may change, weighed by its classes. Its memory serves again, as new memory is slow."""
        data = self.data
        try:
            values = self._spares.pop()
        except IndexError:
            values = np.empty_like(data.values)
        values[:] = data.values
        copy = Dataset(*data.facts(), {}, values, data.weights.copy(), None, data.words)
        copy.outcomes = {role: own.copy() for role, own in data.outcomes.items()}
        copy.summary, copy.info = data.summary.copy(), {}
        if classes is not None and data.classes is not None and data.targets is not None:
            copy.targets = data.targets.copy()
            if classes.are_weighted:
                masses = np.bincount(data.targets, data.weights if len(data.weights) else None).astype(np.float64)
                copy.weights = weighed(data.weights, classes.own_factors(data.classes, masses), data.targets)
                copy.summary = describe(copy.values, copy.weights, np.array([0, len(copy.values)]), self._threads)[0]
        yield copy
        self._spares.append(values)

    def encode(self, rows: Int64s, model: int) -> Rows:
        """Any rows of the whole, as a model of this part reads them. A level that it lacks is missing."""
        values = self._whole.values.take(rows, axis=0)
        for slot, codes in self._levels.items():
            values[:, slot] = codes[np.fmin(values[:, slot], len(codes) - 1).astype(np.int64)]
        taken = {position: words_of(self._whole.words[position], rows) for position in self._words}
        words = [Words(own.offsets, self._words[position][own.codes]) for position, own in taken.items()]
        values = values if self._slots is None else values.compress(self._slots, axis=1)
        return Rows(values, words, np.array([0, len(rows)]), np.array([model]), self._threads)

    def _localise(self, data: Dataset, rows: Int64s) -> None:
        features, slot, worded = [], 0, iter(enumerate(self._whole.words))
        masses, missing = data.summary[MASS].tolist(), data.summary[MISSING].tolist()
        kept = np.ones(len(masses), np.bool_)
        for feature in data.features:
            levels, is_kept = np.zeros(0, np.int64), any(masses[slot : slot + feature.slots])
            if feature.kind == "words":
                position, words = next(worded)
                offsets, codes = words_of(words, rows)
                if is_kept := len(codes) > 0:
                    levels, codes = renumbered(codes)
                    data.words.append(Words(offsets, codes))
                    self._words[position] = np.full(len(feature.levels), -1, np.int32)
                    self._words[position][levels] = np.arange(len(levels))
            elif feature.kind == "category" and is_kept:
                levels = levels_met(data.values[:, slot], bool(missing[slot]))
                if len(levels) < len(feature.levels):
                    renumber_levels(data.values[:, slot], levels)
                    self._levels[slot] = np.full(len(feature.levels) + 1, np.nan)
                    self._levels[slot][levels] = np.arange(len(levels))
            if is_kept:
                features.append(feature._replace(levels=tuple([feature.levels[level] for level in levels.tolist()])))
            kept[slot : slot + feature.slots], slot = is_kept, slot + feature.slots
        if not features:
            raise rules.nothing_left({feature.name: rules.EMPTY for feature in data.features})
        data.features = tuple(features)
        if not kept.all():
            self._slots = kept
            data.values, data.summary = (own.compress(kept, axis=1) for own in (data.values, data.summary))
        data.has_missing = bool(data.summary[MISSING].any())
