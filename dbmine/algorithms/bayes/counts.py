"""The rows of sql/bayes/counts.sql, checked and numbered. All groups are handled at once, since many are small."""

import dataclasses
import functools
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbmine.algorithms.bayes.query import HASHES_KEPT, has_sketch
from dbmine.engine.encoder import inverse
from dbmine.engine.plan import GROUP, PAGE_ROWS, Page, Pages
from dbmine.engine.work import Work, joined
from dbmine.kernels.jit import Bools, Floats, Int64s
from dbmine.models import features as rules
from dbmine.models.classes import Classes
from dbmine.models.columns import LARGEST, FeatureColumn
from dbmine.models.counting import occurring, renumbered
from dbmine.models.declare import ROWS, ReadsFeatures
from dbmine.models.features import EMPTY, KEY, Feature
from dbmine.models.training import for_each_group

_TOTAL = _HASH = -1
_REASONS = ("", KEY, EMPTY)


@dataclasses.dataclass
class Entries:
    group: Int64s
    target: Int64s
    status: Int64s
    feature: Int64s
    position: Int64s
    text: Int64s
    rows: Int64s
    number: Floats
    mass: Floats
    mean: Floats
    variance: Floats

    def __getitem__(self, which: NDArray[Any]) -> Entries:
        rows = which.nonzero()[0] if which.dtype == np.bool_ else which
        return Entries(*[array.take(rows) for array in vars(self).values()])


class Tallies:
    """What the estimates need, whether SQL counted it or NumPy."""

    features: list[Feature]
    entries: Entries
    totals: Entries
    """An entry for each class of each group, in order."""
    bounds: Int64s
    """Where each group's classes start among those."""

    def class_of(self, entries: Entries) -> Int64s:
        """Each entry's place in `totals`."""
        codes = int(self.totals.target.max()) + 1
        return np.searchsorted(self.totals.group * codes + self.totals.target, entries.group * codes + entries.target)


class Counts(Tallies):
    def __init__(self, function: ReadsFeatures, work: Work) -> None:
        self._work, self._roles = work, function.roles(work.sources)
        self.columns = self._roles.features
        entries = self._read()
        self._skipped = self._count_skipped(entries[entries.feature == _TOTAL])
        usable = (entries.target >= 0) & (entries.status == 0)
        totals = entries[usable & (entries.feature == _TOTAL)]
        if not len(totals.rows):
            raise rules.no_rows(self._skipped.sum(axis=0).tolist())
        self.totals = totals[np.lexsort((totals.target, totals.group))]
        self.bounds = np.searchsorted(self.totals.group, np.arange(work.group_count + 1))
        codes = len(work.values[work.domain(ROWS, "target")])
        self.classes = Classes(function, work, np.bincount(totals.target, totals.rows, codes).astype(np.int64))
        self._rows = np.bincount(totals.group, totals.rows, work.group_count).astype(np.int64).tolist()
        sketches = entries[usable & (entries.position < 0)]
        entries = entries[usable & (entries.feature != _TOTAL) & (entries.position >= 0)]
        self.features = self._features(entries)
        self.reasons = self._screen(entries, sketches)
        """For each group and feature, why it is left out, or 0."""
        self.entries = entries[(entries.rows > 0) & (self.reasons[entries.group, entries.feature] == 0)]
        self._sort_texts()
        size = np.fmax(
            np.fmax(np.abs(self.entries.mean), np.abs(self.entries.number)), np.sqrt(np.abs(self.entries.variance))
        )
        faulty = self.entries[size > LARGEST]
        self._out_of_range = dict(zip(faulty.group.tolist(), faulty.feature.tolist(), strict=True))
        self._has_left_out: Any = self.reasons.any(axis=1).tolist()

    def check(self, group: int) -> dict[str, Any]:
        """What `model_info` says of a group's rows, if they can be learned from."""
        info = rules.row_facts(self._rows[group], self._skipped[group].tolist()) | self._roles.notes
        if group in self._out_of_range:
            raise rules.out_of_range(self.columns[self._out_of_range[group]].name)
        if self._has_left_out[group]:
            reasons = zip(self.columns, self.reasons[group].tolist(), strict=True)
            left_out = {column.name: _REASONS[reason] for column, reason in reasons if reason}
            info |= rules.column_facts(len(self.columns) - len(left_out), left_out)
        return info

    def _read(self) -> Entries:
        arrays: dict[str, Any] = {
            field.name: joined(self._work.take(ROWS, field.name), np.float64 if field.type == Floats else np.int64)
            for field in dataclasses.fields(Entries)
            if self._work.has(ROWS, field.name)
        }
        if not len(arrays["rows"]):
            raise rules.no_source_rows(self._roles.held_out)
        self.texts: pa.Array = self._work.values[self._work.domain(ROWS, "text")]
        arrays.setdefault(GROUP, np.zeros(len(arrays["rows"]), np.int64))
        return Entries(**arrays)

    def _count_skipped(self, totals: Entries) -> Int64s:
        if self._roles.weight is not None and (totals.status[totals.target >= 0] == 2).any():
            raise rules.bad_weight(self._roles.weight.name)
        skips = [totals.target < 0, (totals.target >= 0) & (totals.status == 1)]
        counts = [np.bincount(totals.group, totals.rows * skip, self._work.group_count) for skip in skips]
        return np.stack(counts, axis=1).astype(np.int64)

    def _features(self, entries: Entries) -> list[Feature]:
        features = []
        for position, column in enumerate(self.columns):
            length = 1
            if column.kind == "vector" and len(lengths := entries.number[entries.feature == position]):
                length = int(lengths.max())
                rules.check_vector_length(column.name, length)
                if lengths.min() < length:
                    raise rules.uneven_vectors(column.name, int(lengths.min()), length)
            features.append(Feature.of(column, length))
        return features

    def _screen(self, entries: Entries, sketches: Entries) -> Int64s:
        count, width = self._work.group_count, len(self.columns)
        rows = np.bincount(entries.group * width + entries.feature, entries.rows, count * width).reshape(count, width)
        reasons = np.where(rows == 0, _REASONS.index(EMPTY), 0)
        for position, column in enumerate(self.columns):
            is_key = np.zeros(count, np.bool_)
            if column.kind == "category" and (column.may_hide_numbers or column.may_be_key):
                own = entries.feature == position
                levels, codes = renumbered(entries.text[own])
                if column.may_hide_numbers:
                    rules.check_levels(column, self.texts.take(levels), np.bincount(codes, entries.rows[own]))
                pairs = occurring(entries.group[own] * len(levels) + codes)
                distinct = np.bincount(pairs // max(len(levels), 1), minlength=count)
                is_key = column.is_key(rows[:, position].sum(), len(levels)) | column.is_key(
                    rows[:, position], distinct
                )
            if has_sketch(column):
                is_key = _are_keys(column, sketches[sketches.feature == position], count)
            reasons[is_key, position] = _REASONS.index(KEY)
        return reasons

    def _sort_texts(self) -> None:
        """Renumber the texts that are left, in order."""
        is_text = self.entries.text >= 0
        used, codes = renumbered(self.entries.text[is_text])
        texts = self.texts.take(used)
        order = np.asarray(pc.sort_indices(texts))
        self.texts, self.entries.text[is_text] = texts.take(order), inverse(order)[codes]


def _are_keys(column: FeatureColumn, sketch: Entries, groups: int) -> Bools:
    hashes, rows = sketch[sketch.position == _HASH], np.bincount(sketch.group, sketch.rows, groups)

    def is_key(own: Floats, count: float) -> bool:
        own = np.sort(own)[:HASHES_KEPT]
        distinct = len(np.unique(own))
        # Repeats show among the least hashes, and a few very common values in how far those reach.
        estimate = (
            distinct if len(own) < HASHES_KEPT else min(distinct / len(own) * count, distinct / max(own[-1], 1e-30))
        )
        return bool(column.is_key(count, estimate))

    if is_key(hashes.number, rows.sum()):
        return np.ones(len(rows), np.bool_)
    order = np.argsort(hashes.group)
    by_group = np.split(hashes.number[order], np.searchsorted(hashes.group[order], np.arange(1, len(rows))))
    return np.array(list(map(is_key, by_group, rows, strict=True)))


def count_pages(function: ReadsFeatures, work: Work) -> Pages:
    counts = Counts(function, work)
    groups = list(for_each_group(work, counts.check, parallel=False))
    slots = np.cumsum([0, *(max(feature.slots, 1) for feature in counts.features)])
    names = pa.array([name for feature in counts.features for name in feature.slot_names or [feature.name]])

    def page(entries: Entries, rows: Int64s) -> Page:
        own = entries[rows]
        is_total = own.feature == _TOTAL
        is_counted = is_total | (own.text >= 0)
        return {
            GROUP: own.group,
            "class": own.target,
            "feature": names.take(pa.array(slots[own.feature] + own.position, mask=is_total)),
            "value": counts.texts.take(pa.array(own.text, mask=own.text < 0)),
            "count": own.rows,
            "mean": pa.array(own.mean, mask=is_counted),
            "variance": pa.array(own.variance, mask=is_counted),
        }

    return [
        functools.partial(page, entries, rows[start : start + PAGE_ROWS])
        for entries in (counts.totals, counts.entries)
        for rows in [np.flatnonzero(np.isin(entries.group, groups))]
        for start in range(0, len(rows), PAGE_ROWS)
    ]
