"""One group's rows, as a trainer gets them."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from dbmine.engine.parts import START, Block, LocalParts, Parts, added, even_bounds
from dbmine.engine.threads import Threads
from dbmine.kernels import table
from dbmine.kernels.jit import Floats, Int32s, Int64s
from dbmine.models.features import Feature
from dbmine.models.scoring import Words

NO_WEIGHTS = np.zeros(0)
VALUES, WEIGHT, TARGET = "values", "weight", "target"
"""The fields of a block of rows. It may lack the last two, and outcomes go by their parameters."""
KEY_HASH = "key_hash"
"""A field for a function that `hashes_keys`."""
# These count numbers. Parts grow with the root of the whole, so that neither they nor their count gets out of hand.
_WHOLE, _LEAST_PART, _PART_SCALE = 1 << 20, 1 << 18, 1 << 14
_CACHED_NUMBERS = 1 << 12
_LEAST_ROWS = 1 << 8


@dataclasses.dataclass(slots=True)
class Described:
    """What is known of a group's rows, wherever they lie."""

    features: tuple[Feature, ...]
    summary: Floats
    """What `describe` says of the values."""
    has_missing: bool
    info: dict[str, Any]
    types: Mapping[str, str]
    """The SQL type of each feature's column."""
    classes: Int64s | None
    """The codes of this group's labels."""
    outcomes: dict[str, Floats]
    """The numbers to predict, by their parameters. A Spread has only some, among them the least and the greatest."""

    def facts(self) -> tuple[tuple[Feature, ...], Floats, bool, dict[str, Any], Mapping[str, str], Int64s | None]:
        """The fields before the outcomes."""
        return self.features, self.summary, self.has_missing, self.info, self.types, self.classes


@dataclasses.dataclass(slots=True)
class Dataset(Described):
    values: Floats
    """Rows by slots, with NaN where a value is missing. Equal rows are neighbours, in an otherwise random order."""
    weights: Floats
    """All above 0, or empty if every row counts once."""
    targets: Int32s | None
    """Positions in `classes`."""
    words: list[Words] = dataclasses.field(default_factory=list)
    """For each feature of words, in order."""


@dataclasses.dataclass(slots=True)
class Spread(Described):
    """Rows in parts, none of them empty, which need not be in memory."""

    parts: Parts
    rows: int

    @classmethod
    def of(cls, data: Dataset, threads: Threads) -> Spread:
        arrays = {VALUES: data.values, WEIGHT: data.weights} | ({} if data.targets is None else {TARGET: data.targets})
        parts = held(arrays | data.outcomes, part_count(*data.values.shape), threads)
        return cls(*data.facts(), data.outcomes, parts, len(data.values))

    def whole(self, block: Block) -> Dataset:
        """Given its only block."""
        targets, outcomes = None if self.classes is None else block[TARGET], {n: block[n] for n in self.outcomes}
        return Dataset(*self.facts(), outcomes, block[VALUES], weights_of(block), targets)

    def masses(self, slot: int, levels: int) -> Floats:
        return self.parts.reduce(functools.partial(_level_masses, slot, levels))


def weights_of(block: Block) -> Floats:
    return block.get(WEIGHT, NO_WEIGHTS)  # type: ignore[no-any-return]


def part_count(rows: int, width: int) -> int:
    """It follows the data's size and never the threads or the memory, since sums go part by part."""
    if rows * width <= _WHOLE:
        return 1
    count = rows * width / max(_LEAST_PART, math.sqrt(rows * width * _PART_SCALE))
    return min(math.ceil(count / 4) * 4, rows)


class _OnePart(LocalParts):
    """A block of arrays in memory. With many small groups, the handing out of tasks would cost more than the work."""

    def reduce[Result](
        self,
        function: Callable[[Block], Result],
        merge: Callable[[Sequence[Result]], Result] = added,
        writes: Collection[str] | None = None,
    ) -> Result:
        if writes is not None or self._threads.memory.has_spooled:
            return super().reduce(function, merge, writes)
        result = function(self.blocks[0])
        self._threads.check()
        return result


def held(arrays: Mapping[str, Any], count: int, threads: Threads) -> Parts:
    """Views of some arrays, less the weights if there are none."""
    arrays = {name: array for name, array in arrays.items() if name != WEIGHT or len(array)}
    if count == 1:
        return _OnePart([{**arrays, START: 0}], threads)
    spans = itertools.pairwise(even_bounds(len(arrays[VALUES]), count))
    return LocalParts([{name: own[a:b] for name, own in arrays.items()} | {START: a} for a, b in spans], threads)


def level_masses(values: Floats, weights: Floats, levels: int) -> Floats:
    codes = np.fmax(values, -1).astype(np.int64) + 1
    return np.bincount(codes, weights if len(weights) else None, levels + 1)[1:].astype(np.float64)


def _level_masses(slot: int, levels: int, block: Block) -> Floats:
    return level_masses(block[VALUES][:, slot], weights_of(block), levels)


def describe_parts(parts: Parts, threads: Threads) -> Floats:
    return parts.reduce(functools.partial(_describe_block, threads), _merged)


def _describe_block(threads: Threads, block: Block) -> Floats:
    return describe(block[VALUES], weights_of(block), np.array([0, len(block[VALUES])]), threads)[0]  # type: ignore[no-any-return]


def _merged(summaries: Sequence[Floats]) -> Floats:
    return _merged_by(np.array(summaries), np.zeros(len(summaries), np.int64), 1)[0]  # type: ignore[no-any-return]


def describe(values: Floats, weights: Floats, bounds: Int64s, threads: Threads) -> Floats:
    """The figures that kernels.table names, for each slot of the rows between each two bounds."""
    step = max(_CACHED_NUMBERS // max(values.shape[1], 1), _LEAST_ROWS)
    if len(bounds) == 2 and 0 < bounds[1] - bounds[0] <= step:
        table.describe(values, weights, bounds, step, whole := np.empty((1, table.FIGURES, values.shape[1])))
        return whole
    counts = -(-np.diff(bounds) // step)
    owners = np.repeat(np.arange(len(counts)), counts)
    within = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    cuts = np.append(bounds[owners] + step * within, bounds[-1])
    parts = np.empty((len(owners), table.FIGURES, values.shape[1]))
    threads.map(
        lambda some: table.describe(values, weights, cuts[some.start : some.stop + 1], step, parts[some]),
        threads.slices(len(owners), 2),
    )
    return _merged_by(parts, owners, len(counts))


def _merged_by(parts: Floats, owners: Int64s, count: int) -> Floats:
    wholes = np.zeros((count, *parts.shape[1:]))
    wholes[:, table.LOW], wholes[:, table.HIGH] = np.inf, -np.inf
    table.merge_summaries(parts, owners, wholes)
    return wholes
