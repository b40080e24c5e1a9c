"""The driver of `utility_itemsets`: keep the items whose baskets are worth enough, and grow sets from each."""

import dataclasses
import functools
from typing import Any

import numpy as np

from dbmine.algorithms.patterns.itemsets import Cut, cut_records
from dbmine.algorithms.patterns.labels import Labels, label_items
from dbmine.algorithms.patterns.limits import TooMany, within_limit
from dbmine.algorithms.patterns.rows import Rows, count_holders, gather_apart, numbers_of, sorted_by
from dbmine.algorithms.patterns.search import Part, Roots, search
from dbmine.algorithms.utility import UtilityItemsets
from dbmine.algorithms.utility.units import Units, to_units
from dbmine.engine.plan import GROUP, Lists, Page, Pages
from dbmine.engine.threads import Threads
from dbmine.engine.work import Work
from dbmine.kernels import efim as kernels
from dbmine.kernels.jit import Int32s, Int64s

_ADVICE = "Raise min_utility or min_count, set max_size"


def run(options: UtilityItemsets, work: Work) -> Pages:
    rows, items = gather_apart(work, "utility")
    if not len(rows.items):
        return []
    units, utilities = to_units(options, rows, work)
    # No set is worth more than the whole of the baskets that hold one of its items.
    counts, reach = count_holders(rows, len(items.codes), np.add.reduceat(utilities, rows.starts[:-1]))
    kept = np.flatnonzero((counts >= options.min_count) & (reach >= units.thresholds[items.groups]))
    labels, order = label_items(work, items.groups[kept], items.codes[kept], reach[kept], rows.totals)
    kept = kept[order]
    thresholds = units.thresholds[items.groups[kept]]

    root, starts, holders, longest = _lay_out(rows, numbers_of(kept, len(items.codes)), utilities, work.threads)
    del rows, utilities
    labels = dataclasses.replace(labels, longest=longest)
    roots = Roots(starts, holders, labels.size_limit(options.max_size), len(kept), has_values=True)

    def new_step() -> Any:
        tallies, met = np.zeros((len(kept), kernels.TALLIES), np.int64), np.empty(len(kept) + 1, np.int32)
        scratch = tallies, met, np.empty(kernels.SLOTS, np.int64)
        return functools.partial(kernels.grow, root, thresholds, options.min_count, longest, scratch)

    def mine(groups: range) -> tuple[list[Part], int]:
        own = labels.items_of(groups)
        parts, count = search(roots, np.arange(own.start, own.stop), options.max_results, new_step, work.threads)
        if count > options.max_results:
            raise TooMany("itemsets", options.max_results, advice=_ADVICE)
        return parts, count

    def pages(part: Part) -> Pages:
        cuts = cut_records(part.records, longest, longest)
        values = np.split(part.values, np.cumsum([cut.sets for cut in cuts[:-1]], dtype=np.int64))
        return [functools.partial(_page, *page, labels, units) for page in zip(cuts, values, strict=True)]

    parts = within_limit(work, options.max_results, mine, _ADVICE)
    return [page for some in work.threads.map(pages, parts) for page in some]


def _lay_out(rows: Rows, numbers: Int32s, utilities: Int64s, threads: Threads) -> tuple[Int64s, Int64s, Int64s, int]:
    """The first database, each item's starts and list, and the most items in a basket."""
    root = np.empty(kernels.HEAD * len(rows.starts) + 2 * len(utilities), np.int64)

    def lay_out(task: slice) -> tuple[Int32s, Int64s, int]:
        starts = rows.starts[task.start : task.stop + 1]
        items, owners = np.empty(starts[-1] - starts[0], np.int32), np.empty(starts[-1] - starts[0], np.int64)
        place = kernels.HEAD * task.start + 2 * starts[0]
        size, longest = kernels.lay_out(starts, rows.items, numbers, utilities, place, root, items, owners)
        return items[:size], owners[:size], longest

    items, owners, longest = map(list, zip(*threads.map(lay_out, rows.tasks(threads)), strict=True))
    starts, [holders] = sorted_by(items, numbers.max() + 1, [owners], threads)
    return root, starts, holders, max(1, *longest)


def _page(cut: Cut, utilities: Int64s, labels: Labels, units: Units) -> Page:
    sets = cut.expand(labels, labels.longest)
    groups = sets.groups(labels)
    return {
        GROUP: groups,
        "items": Lists(sets.offsets, labels.codes(sets.labels)),
        "utility": units.values(utilities, groups),
        "count": sets.counts.astype(np.int64),
    }
