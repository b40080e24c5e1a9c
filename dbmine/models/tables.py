"""The rows of some groups, in order and in memory."""

from collections.abc import Sequence

import numpy as np

from dbmine.engine.parts import Block, LocalParts, arrays_of
from dbmine.engine.threads import Threads
from dbmine.engine.work import Work
from dbmine.models.dataset import VALUES, Dataset, Spread, describe, held, part_count, weights_of
from dbmine.models.declare import ROWS, ReadsFeatures
from dbmine.models.layout import ARRIVAL
from dbmine.models.ordering import in_order
from dbmine.models.reading import CARRIED, Reading
from dbmine.models.words import words_of


class Table:
    def __init__(self, reading: Reading, block: Block, groups: range, threads: Threads, spreads: bool = False) -> None:
        """If it `spreads`, a large group is cut into the parts that it would have in the spool."""
        self._reading, self._arrays, self._first, self._threads = reading, arrays_of(block), groups.start, threads
        self.classes = reading.classes
        self.size = block[VALUES].size + sum(len(read.words.codes) for read in reading.layout.reads if read.words)
        """Its numbers and words."""
        self.bounds = reading.bounds[groups.start : groups.stop + 1] - reading.bounds[groups.start]
        self._width = block[VALUES].shape[1] * spreads
        # Small groups are described at once, which is much quicker, unless classes will change their weights.
        is_small = part_count(int(np.diff(self.bounds).max(initial=0)), self._width) == 1
        is_final = is_small and not (self.classes is not None and self.classes.are_weighted)
        self._summaries = describe(block[VALUES], weights_of(block), self.bounds, threads) if is_final else None

    def spread(self, group: int) -> Spread:
        """Take each group once: it is a view, and is changed."""
        start, end = self.bounds[group - self._first : group - self._first + 2].tolist()
        arrays = {name: array[start:end] for name, array in self._arrays.items()}
        parts = held(arrays, part_count(end - start, self._width), self._threads)
        summary = None if self._summaries is None else self._summaries[group - self._first]
        return self._reading.spread(group, parts, self._threads, summary)

    def dataset(self, group: int) -> Dataset:
        spread = self.spread(group)
        [block] = spread.parts.map(dict)
        data = spread.whole(block)
        data.words = [words_of(read.words, block[ARRIVAL]) for read in self._reading.layout.reads if read.words]
        return data


class FeatureTable(Table):
    """All the rows of a function that needs them at once."""

    def __init__(self, function: ReadsFeatures, work: Work, carried: Sequence[str] = ()) -> None:
        """`carried` names further fields that are to follow their rows, where the input has them."""
        reading = Reading(function, work, carried)
        block = sorted_block(work)
        self.carried = {field: block.pop(CARRIED + field) for field in carried if CARRIED + field in block}
        """Cut by `bounds`. The rows that are skipped come last."""
        super().__init__(reading, block, range(work.group_count), work.threads)


def sorted_block(work: Work) -> Block:
    """The rows that a Reading has left in memory."""
    parts = work.parts(ROWS)
    assert isinstance(parts, LocalParts)
    return in_order({name: parts.take(name) for name in list(parts.blocks[0])}, work.group_count, work.threads)
