"""From counts to each group's naive Bayes model."""

from typing import Any, NamedTuple

import numpy as np

from dbmine.algorithms.bayes import NaiveBayes
from dbmine.algorithms.bayes.counts import Counts, Tallies
from dbmine.algorithms.bayes.rows import RowTallies
from dbmine.engine.plan import Pages
from dbmine.engine.work import Work
from dbmine.errors import DbmineError
from dbmine.kernels.bins import choose_ends
from dbmine.kernels.jit import Bools, Floats, Int64s
from dbmine.models import features as rules
from dbmine.models.columns import LARGEST
from dbmine.models.counting import renumbered
from dbmine.models.dataset import Dataset
from dbmine.models.stored import Fit
from dbmine.models.training import Packed, Packer, for_each_group, model_pages

MAX_CELLS = 200_000_000
# A class's variance is at least this share of the feature's own, and not of the widest feature's.
_VARIANCE_FLOOR = 1e-9
_ROUNDING = 1e-15
_NO_EDGES = np.zeros(0)


class Levels(NamedTuple):
    log_likelihoods: Floats
    """A row for each level of each feature of each group, and a column for each of the group's classes."""
    starts: list[int]
    """By group, and within that by feature, the first row."""
    codes: Int64s
    """Each row's text or bin."""
    edges: dict[int, Floats]


class Estimates:
    def __init__(self, function: NaiveBayes, counts: Tallies, factors: Floats) -> None:
        """`factors` weigh the classes in `counts.totals`."""
        self._features, self._bounds, self._is_binned = (
            counts.features,
            counts.bounds.tolist(),
            function.bins is not None,
        )
        masses = counts.totals.mass * factors
        self._log_priors = np.log(masses / np.bincount(counts.totals.group, masses)[counts.totals.group])
        self._slots = np.array([0, *(feature.slots for feature in counts.features)]).cumsum()
        self._means, self._variances, self._too_narrow = _gaussians(counts, factors, self._slots)
        self.levels = _levels(counts, factors, function)

    def starts(self, group: int) -> list[int]:
        """Where each feature's levels start, and where the last one's end."""
        return self.levels.starts[group * len(self._features) : (group + 1) * len(self._features) + 1]

    def fit(self, group: int, info: dict[str, Any], kept: Bools | None = None) -> Fit:
        """`kept` marks the features that the group has, if not all."""
        if group in self._too_narrow:
            raise rules.too_narrow(rules.slot_names(tuple(self._features))[self._too_narrow[group]])
        classes, starts, width = slice(*self._bounds[group : group + 2]), self.starts(group), len(self._features)
        slots = slice(None) if kept is None else np.repeat(kept, np.diff(self._slots))
        arrays: dict[str, Any] = {
            "log_priors": self._log_priors[classes],
            "means": self._means[classes, slots],
            "variances": self._variances[classes, slots],
            "log_likelihoods": self.levels.log_likelihoods[starts[0] : starts[-1], : classes.stop - classes.start],
        }
        if self._is_binned:
            edges = [self.levels.edges.get(group * width + position, _NO_EDGES) for position in range(width)]
            lengths = np.array(list(map(len, edges)), np.int32)
            arrays |= {"edges": np.concatenate(edges), "edge_counts": lengths if kept is None else lengths[kept]}
        return Fit(arrays, {"binned": self._is_binned}, info)


def fit(function: NaiveBayes, data: Dataset) -> Fit:
    counts = RowTallies(data, function.bins is not None)
    return Estimates(function, counts, np.ones(len(counts.totals.mass))).fit(0, {})


def run(function: NaiveBayes, work: Work) -> Pages:
    counts = Counts(function, work)
    totals, bounds = counts.totals, counts.bounds.tolist()
    mean_masses = np.bincount(totals.group, totals.mass)[totals.group] / np.diff(bounds)[totals.group]
    estimates = Estimates(function, counts, counts.classes.factors(totals.target, totals.mass, mean_masses))
    packer, codes = Packer(function, counts.classes), totals.target.tolist()
    has_levels = any(feature.kind in ("category", "words") for feature in counts.features)
    # A bin's code has no text.
    known = np.append(counts.texts.to_numpy(zero_copy_only=False), None)  # type: ignore[call-overload]
    texts = known[np.minimum(estimates.levels.codes, len(known) - 1)].tolist()

    def model(group: int) -> Packed:
        info, features, starts = counts.check(group), counts.features, estimates.starts(group)
        if has_levels:
            features = [
                feature._replace(levels=texts[start:end]) if feature.kind != "number" else feature
                for feature, start, end in zip(features, starts, starts[1:], strict=False)
            ]
        kept = counts.reasons[group] == 0 if "left_out" in info else None
        if kept is not None:
            features = [features[position] for position in np.flatnonzero(kept)]
        return packer(features, codes[bounds[group] : bounds[group + 1]], estimates.fit(group, info, kept))

    return model_pages(for_each_group(work, model, parallel=False))


def _gaussians(counts: Tallies, factors: Floats, slots: Int64s) -> tuple[Floats, Floats, dict[int, int]]:
    """Means and variances by class and slot, and the groups with a slot too narrow to use.

    A variance of 0 says that the slot is ignored, as a constant is. A class with no value takes those of all classes.
    """
    entries, groups = counts.entries[~np.isnan(counts.entries.mean)], counts.totals.group
    _check_size(len(groups) * slots[-1])
    masses, means, variances = np.zeros((3, len(groups), slots[-1]))
    classes = counts.class_of(entries)
    place = classes, slots[entries.feature] + entries.position
    masses[place], means[place] = entries.mass * factors[classes], entries.mean
    variances[place] = np.maximum(entries.variance, 0)
    sizes = counts.bounds[1:] - counts.bounds[:-1]
    firsts = counts.bounds[:-1][sizes > 0]
    owners = np.arange(len(firsts)).repeat(sizes[sizes > 0])
    shares = masses / np.maximum(np.add.reduceat(masses, firsts), 1e-300)[owners]
    centres = np.add.reduceat(shares * means, firsts)[owners]
    deviations = np.where(masses > 0, means - centres, 0)
    spreads = np.add.reduceat(shares * (variances + deviations**2), firsts)[owners]
    varies = np.sqrt(spreads) > _ROUNDING * np.abs(centres)
    is_narrow = (spreads < LARGEST**-2) & (varies | (np.abs(deviations) > _ROUNDING * np.abs(centres)))
    variances = np.where(masses > 0, np.maximum(variances, _VARIANCE_FLOOR * spreads), spreads)
    narrow_classes, narrow_slots = np.nonzero(is_narrow)
    too_narrow = dict(zip(groups[narrow_classes].tolist(), narrow_slots.tolist(), strict=True))
    return np.where(masses > 0, means, centres), np.where(varies, variances, 0), too_narrow


def _levels(counts: Tallies, factors: Floats, function: NaiveBayes) -> Levels:
    is_counted, width = np.isnan(counts.entries.mean), len(counts.features)
    if not is_counted.any():
        starts = [0] * ((len(counts.bounds) - 1) * width + 1)
        return Levels(np.zeros((0, len(counts.totals.group))), starts, np.zeros(0, np.int64), {})
    entries = counts.entries[is_counted]
    classes = counts.class_of(entries)
    tables, masses, codes = (
        entries.group * width + entries.feature,
        entries.mass * factors[classes],
        entries.text.copy(),
    )
    edges, numbers = {}, np.flatnonzero(codes < 0)
    if function.bins is not None and len(numbers):
        numbers = numbers[np.lexsort((entries.number[numbers], tables[numbers]))]
        for own in np.split(numbers, np.flatnonzero(np.diff(tables[numbers])) + 1):
            if len(cuts := bin_edges(entries.number[own], masses[own], function.bins)):
                edges[int(tables[own[0]])], codes[own] = cuts, np.searchsorted(cuts, entries.number[own])
    kept, stride = codes >= 0, np.int64(codes.max(initial=0) + 1)
    used, tables = renumbered(tables[kept])
    keys, rows = renumbered(tables * stride + codes[kept])
    _check_size(len(keys) * (most := int(np.diff(counts.bounds).max())))
    cells = np.bincount(
        rows * np.int64(most) + (classes - counts.bounds[entries.group])[kept], masses[kept], len(keys) * most
    )
    table, owners = cells.reshape(-1, most) + function.smoothing, keys // stride
    sums = np.add.reduceat(table, np.searchsorted(owners, np.arange(len(used))))[owners]
    # With no smoothing, a class that lacks a level is very unlikely, and one that lacks the feature has no preference.
    table = np.divide(table, sums, out=np.tile(1 / np.bincount(owners)[owners, None], most), where=sums > 0)
    return Levels(
        np.log(np.maximum(table, 1e-300)),
        np.searchsorted(used[owners], np.arange((len(counts.bounds) - 1) * width + 1)).tolist(),
        keys % stride,
        edges,
    )


def bin_edges(values: Floats, masses: Floats, bins: int) -> Floats:
    """Edges between ascending values."""
    lasts, ends = np.append(np.flatnonzero(np.diff(values)), len(values) - 1), np.empty(bins, np.int64)
    ends = ends[: choose_ends(np.cumsum(masses)[lasts], bins, ends)]
    below, above = values[lasts[ends]], values[lasts[ends + 1]]
    return np.where((middle := (below + above) / 2) < above, middle, below)  # type: ignore[no-any-return]


def _check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise DbmineError(
            f"classes times levels, words and numbers come to over {MAX_CELLS:_}. Exclude a column with many values"
        )
