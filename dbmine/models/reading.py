"""From the blocks that SQL sent to rows of features, and from a group's rows to what a trainer gets."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from dbmine.engine.parts import Block, Parts, keep_rows
from dbmine.engine.plan import GROUP
from dbmine.engine.threads import Threads
from dbmine.engine.work import Work
from dbmine.kernels.jit import Bools, Floats, Int64s
from dbmine.kernels.table import HIGH, LOW, MASS, MISSING
from dbmine.models import features as rules
from dbmine.models.classes import Classes, weighed
from dbmine.models.counting import Distinct, Tally, levels_met, occurring, positions_among, renumber_levels
from dbmine.models.dataset import KEY_HASH, TARGET, VALUES, WEIGHT, Spread, describe_parts, weights_of
from dbmine.models.declare import ROW_HASH, ROWS, ReadsFeatures
from dbmine.models.features import EMPTY, KEY, SKIPS
from dbmine.models.layout import Layout, Read, originals
from dbmine.models.ordering import HASH, salts, text_hashes

CARRIED = "carried "
"""Starts the name of a field that only follows its rows."""


class Reading:
    """What holds for the whole source. It leaves the input's blocks with VALUES and a HASH, and no skipped rows."""

    def __init__(self, function: ReadsFeatures, work: Work, carried: Sequence[str] = ()) -> None:
        """`carried` names further fields, where the input has them. Skipped rows then stay, in a group of their own."""
        parts, self._roles = work.parts(ROWS), function.roles(work.sources)
        self._nulls, self.group_count = getattr(function, "nulls", None), work.group_count
        self.layout = Layout(self._roles, work, parts)
        self._carried = [field for field in carried if work.has(ROWS, field)]
        self._hashes_keys = function.hashes_keys and bool(self.layout.keys)
        self._label_hashes = None
        if self._roles.target is not None:
            self._label_hashes = text_hashes(work.values[work.domain(ROWS, TARGET)]) * self.layout.salts[-1]
        fates, labels = parts.reduce(self._assemble, writes=())
        fates = fates.counts().reshape(self.group_count, -1) if isinstance(fates, Tally) else fates[None]
        self._skipped = fates[:, 1:]
        self.bounds: Int64s = np.cumsum(np.append(0, fates[:, 0]))
        """Where each group's rows start, once they are in order."""
        if self.bounds[-1] == 0 and self.group_count == 1:
            raise rules.no_rows(self._skipped[0].tolist())
        self.classes = None if self._label_hashes is None else Classes(function, work, labels.counts())

    def spread(self, group: int, parts: Parts, threads: Threads, summary: Floats | None = None) -> Spread:
        """A group's rows, with its own levels and classes. `summary` describes them, unless classes are weighted."""
        rows = int(self.bounds[group + 1] - self.bounds[group])
        info = rules.row_facts(rows, self._skipped[group].tolist()) | self._roles.notes
        codes = None if self.classes is None else _number_classes(self.classes, parts)
        summary = describe_parts(parts, threads) if summary is None else summary
        layout = self.layout
        data = Spread(
            layout.features, summary, bool(summary[MISSING].any()), info, layout.types, codes, {}, parts, rows
        )
        for role, column in self._roles.outcomes.items():
            data.outcomes[role] = parts.reduce(functools.partial(_extremes, role), np.concatenate)
            rules.check_outcomes(role, column.name, data.outcomes[role])
        rules.check_ranges(layout.features, summary[LOW], summary[HIGH])
        left_out = (
            layout.left_out if layout.is_plain and not data.has_missing else layout.left_out | self._localise(data)
        )
        info |= rules.column_facts(len(data.features), left_out)
        return data

    def _assemble(self, block: Block) -> tuple[Any, Any]:
        """Returns how many rows of each group are used or skipped for each reason, and how many have each label."""
        rows = len(block[next(iter(block))])
        hashes, plain = np.zeros(rows, np.int64), [f for f in (WEIGHT, *self._roles.outcomes, ROW_HASH) if f in block]
        if self._label_hashes is not None:
            hashes += self._label_hashes[block[TARGET]]
        for field, salt in zip(plain, salts(len(plain)), strict=True):
            hashes += block[field].view(np.int64) * salt
        if self._hashes_keys:
            block[KEY_HASH] = self.layout.key_hashes(block, rows)
        block[VALUES], block[HASH] = self.layout.assemble(block, hashes), hashes
        groups = block.get(GROUP)
        block.update({CARRIED + field: block.pop(field) for field in self._carried})
        block.pop(ROW_HASH, None)

        reasons, width = np.zeros(rows, np.int8), len(SKIPS) + 1
        for reason, skip in reversed(self._skips(block).items()):
            reasons[skip] = SKIPS.index(reason) + 1
        usable = np.flatnonzero(reasons == 0) if reasons.any() else None
        if groups is not None:
            fates: Any = Tally(self.group_count * width, groups * np.int64(width) + reasons)
        else:
            fates = np.array([rows] + [0] * len(SKIPS)) if usable is None else np.bincount(reasons, minlength=width)
        labels: Any = 0
        if self._label_hashes is not None:
            labels = Tally(len(self._label_hashes) - 1, block[TARGET] if usable is None else block[TARGET][usable])
        if self._carried:
            block[GROUP] = np.where(reasons, self.group_count, 0 if groups is None else groups).astype(np.int32)
        elif usable is not None:
            keep_rows(block, usable)
        return fates, labels

    def _skips(self, block: Block) -> dict[str, Bools]:
        skips = {"no target": block[TARGET] < 0} if self._roles.target is not None else {}
        for role in self._roles.outcomes:
            skips["no target"] = np.isnan(block[role]) | skips.get("no target", False)
        if self._roles.weight is not None:
            skips["no weight"] = rules.weightless(self._roles.weight.name, block[WEIGHT], skips.get("no target", False))
        if self._nulls == "skip":
            skips["a missing value"] = np.isnan(block[VALUES]).any(axis=1)
        return skips

    def _localise(self, data: Spread) -> dict[str, str]:
        """Give the categories this group's own levels, and drop what it cannot use. Returns the reasons."""
        features, kept, left_out = [], np.ones(self.layout.slots[-1], np.bool_), {}
        renumbering: dict[int, Int64s] = {}
        missing, masses = data.summary[MISSING].tolist(), data.summary[MASS].tolist()
        for read, slot in zip(self.layout.reads, self.layout.slots, strict=False):
            feature, slots = read.feature, slice(slot, slot + read.feature.slots)
            if self._nulls == "error" and any(missing[slots]):
                raise rules.has_missing(feature.name)
            if feature.slots and not any(masses[slots]):
                left_out[feature.name] = EMPTY
            elif read.texts is not None:
                levels = data.parts.reduce(functools.partial(_levels_met, slot, bool(missing[slot])), _union)
                if self._is_key(read, slot, data, len(levels)):
                    left_out[feature.name] = KEY
                else:
                    feature = feature._replace(levels=tuple(read.texts.take(levels).to_pylist()))
                    renumbering |= {slot: levels} if levels[-1] >= len(levels) else {}
            elif self.group_count > 1 and self._is_key(read, slot, data):
                left_out[feature.name] = KEY
            kept[slots] = feature.name not in left_out
            features += [feature] * (feature.name not in left_out)
        data.features = tuple(features)
        if left_out or renumbering:
            data.parts.map(functools.partial(_narrow, renumbering, kept), writes=[VALUES])
            data.summary = data.summary.compress(kept, axis=1)
            data.has_missing = bool(data.summary[MISSING].any())
        return left_out

    def _is_key(self, read: Read, slot: int, data: Spread, levels: int | None = None) -> bool:
        column = read.column
        if not column.may_be_key:
            return False
        if levels is not None and not column.is_resampled:
            return bool(column.is_key(data.rows - data.summary[MISSING, slot], levels))
        distinct = data.parts.reduce(functools.partial(_distinct, slot))
        return bool(column.is_key(distinct.values, distinct.estimate))


def _number_classes(classes: Classes, parts: Parts) -> Int64s:
    """Turn the targets into positions among the codes that this returns, and weigh the rows by them."""
    masses = parts.reduce(functools.partial(_class_masses, len(classes.texts), classes.are_weighted))
    codes: Int64s = masses.nonzero()[0]
    factors = classes.own_factors(codes, masses[codes]) if classes.are_weighted else None
    if codes[-1] >= len(codes) or factors is not None:
        parts.map(functools.partial(_relabel, codes, factors), writes=())
    return codes


def _class_masses(size: int, are_weighted: bool, block: Block) -> Floats:
    return np.bincount(block[TARGET], block.get(WEIGHT) if are_weighted else None, size).astype(np.float64)


def _relabel(codes: Int64s, factors: Floats | None, block: Block) -> None:
    block[TARGET] = positions_among(codes, block[TARGET])
    if factors is not None:
        block[WEIGHT] = weighed(weights_of(block), factors, block[TARGET])


def _extremes(role: str, block: Block) -> Floats:
    """The least and the greatest, and for events also any that is neither 0 nor 1."""
    values = block[role]
    odd = values[(values != 0) & (values != 1)][:1] if role == "event" else ()
    return np.array([values.min(), values.max(), *odd])


def _levels_met(slot: int, has_missing: bool, block: Block) -> Int64s:
    return levels_met(block[VALUES][:, slot], has_missing)


def _union(sets: Sequence[Int64s]) -> Int64s:
    return occurring(np.concatenate(sets))


def _distinct(slot: int, block: Block) -> Distinct:
    return Distinct.of(originals(block[VALUES][:, slot], block))


def _narrow(renumbering: dict[int, Int64s], kept: Bools, block: Block) -> None:
    values = block[VALUES]
    for slot, levels in renumbering.items():
        renumber_levels(values[:, slot], levels)
    if not kept.all():
        block[VALUES] = values.compress(kept, axis=1)
