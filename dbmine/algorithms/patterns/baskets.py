"""The rows of a call as one database of frequent items."""

import dataclasses
import itertools
from collections.abc import Callable

import numpy as np

from dbmine.algorithms.patterns import BasketMiner
from dbmine.algorithms.patterns.labels import Labels, label_items, least_counts
from dbmine.algorithms.patterns.limits import within_limit
from dbmine.algorithms.patterns.rows import Rows, gather
from dbmine.algorithms.patterns.taxonomy import Taxonomy, read_taxonomy
from dbmine.engine.encoder import inverse
from dbmine.engine.work import Work
from dbmine.kernels import baskets as kernels
from dbmine.kernels.jit import Bools, Int32s, Int64s
from dbmine.kernels.kin import NO_KIN, Kin

_TASKS_PER_THREAD = 24
_ITEMS_PER_TASK = 500


@dataclasses.dataclass(frozen=True)
class Baskets(Labels):
    """Frequent items are numbered by group and then rarest first."""

    supports: Int32s
    min_counts: Int32s
    kin: Kin
    is_category: Bools | None
    """For each label, if there is a taxonomy."""

    @property
    def has_taxonomy(self) -> bool:
        return self.kin is not NO_KIN

    @property
    def is_whole(self) -> bool:
        """Whether a search sees each basket with all of its items."""
        return True

    def within_limit[Found](
        self, work: Work, limit: int, mine: Callable[[range], tuple[list[Found], int]]
    ) -> list[Found]:
        """`mine` takes the items of some groups."""

        def context(group: int) -> str:
            least = self.min_counts[self.items_of(range(group, group + 1)).start]
            return f"for sets in at least {least:,} of {self.totals[group]:,} baskets, "

        return within_limit(work, limit, lambda groups: mine(self.items_of(groups)), context=context)


@dataclasses.dataclass(frozen=True)
class HeldBaskets(Baskets):
    """Baskets that are all in memory."""

    database: kernels.Database

    def tasks(self, items: range, threads: int) -> list[range]:
        """The items cut into runs that are in about equally many baskets."""
        bounds = self.database[3][items.start : items.stop + 1]
        count = min(_TASKS_PER_THREAD * threads, (bounds[-1] - bounds[0]) // _ITEMS_PER_TASK) if threads > 1 else 1
        cuts = items.start + np.searchsorted(bounds, np.linspace(bounds[0], bounds[-1], max(count, 1) + 1)[1:-1])
        return list(itertools.starmap(range, itertools.pairwise(sorted({items.start, *cuts.tolist(), items.stop}))))


def hold_baskets(options: BasketMiner, work: Work) -> HeldBaskets:
    taxonomy, rows = read_taxonomy(work), gather(work)
    min_counts = least_counts(options.min_support, options.min_count, rows.totals)
    code_count = len(work.values[work.domain("baskets", "item")])
    starts, items, frequent = find_frequent(rows, taxonomy, min_counts, code_count)
    baskets, numbers = number_items(work, frequent, rows.totals, min_counts, taxonomy)
    work.threads.check()
    database = new_database(starts, items, numbers, len(numbers))
    baskets = dataclasses.replace(baskets, longest=int(np.diff(database[0]).max(initial=1)))
    return HeldBaskets(**vars(baskets), database=database)


def find_frequent(
    rows: Rows, taxonomy: Taxonomy | None, min_counts: Int64s, code_count: int
) -> tuple[Int64s, Int32s, Int32s]:
    """Starts, items, and the frequent items' groups, codes and supports. An item is now its place there, from 1."""
    starts, items = taxonomy.extend(rows.starts, rows.items) if taxonomy else (rows.starts, rows.items)
    frequent = np.empty((min(len(items) // int(min_counts.min()), code_count * len(min_counts)), 3), np.int32)
    scratch = np.zeros((3, code_count + 1), np.int32)
    found = kernels.find_frequent(starts, items, rows.group_starts, min_counts, scratch, frequent)
    return starts, items[: starts[-1]], frequent[:found].T.copy()


def number_items(
    work: Work, frequent: Int32s, totals: Int64s, min_counts: Int64s, taxonomy: Taxonomy | None
) -> tuple[Baskets, Int32s]:
    """What is known of these frequent items, and each one's number."""
    groups, codes, supports = frequent
    labels, order = label_items(work, groups, codes, supports, totals)
    baskets = Baskets(
        **vars(labels),
        supports=supports[order],
        min_counts=min_counts[groups[order]].astype(np.int32),
        kin=taxonomy.kin(groups[order], codes[order]) if taxonomy else NO_KIN,
        is_category=np.isin(labels.label_codes, taxonomy.parents) if taxonomy else None,
    )
    return baskets, inverse(order)


def new_database(starts: Int64s, items: Int32s, numbers: Int32s, item_count: int) -> kernels.Database:
    """In place, make item i into numbers[i - 1], drop it for 0 or a number of -1, and merge identical baskets."""
    everyone, numbers = np.arange(len(starts) - 1, dtype=np.int32), np.append(np.int32(0), numbers + np.int32(1))
    starts, weights = kernels.narrow(starts, items, np.ones_like(everyone), everyone, -1, numbers, item_count, 1, items)
    items = items[: starts[-1]]
    holders = np.empty_like(items)
    return starts, items, weights, kernels.find_holders(starts, items, item_count, holders), holders


def new_scratch(item_count: int) -> Int32s:
    """Zeros for one kernel call to count in."""
    return np.zeros(4 * (item_count + 1), np.int32)
