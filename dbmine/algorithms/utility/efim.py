"""The driver of `utility_itemsets`: keep the items whose baskets are worth enough, and grow sets from each."""

import dataclasses
import functools

import numpy as np

from dbmine.algorithms.patterns.itemsets import Cut, cut_records
from dbmine.algorithms.patterns.labels import Labels, label_items
from dbmine.algorithms.patterns.limits import TooMany, within_limit
from dbmine.algorithms.patterns.rows import Rows, count_holders, gather_apart, numbers_of, sorted_by
from dbmine.algorithms.patterns.search import Part, Roots, Step, search
from dbmine.algorithms.utility import UtilityItemsets
from dbmine.algorithms.utility.units import Units, to_units
from dbmine.engine.plan import GROUP, Lists, Page, Pages
from dbmine.engine.threads import Threads
from dbmine.engine.work import Work
from dbmine.kernels import efim as kernels
from dbmine.kernels import utilities
from dbmine.kernels.jit import Floats, Int32s, Int64s

_ADVICE = "Raise min_utility or min_count, set max_size"


def run(options: UtilityItemsets, work: Work) -> Pages:
    rows, items = gather_apart(work, "utility")
    if not len(rows.items):
        return []
    units, worths = to_units(options, rows, work)
    # No set is worth more than the whole of the baskets that hold one of its items.
    counts, reach = count_holders(rows, len(items.codes), np.add.reduceat(worths, rows.starts[:-1]))
    kept = np.flatnonzero((counts >= options.min_count) & (reach >= units.thresholds[items.groups]))
    labels, order = label_items(work, items.groups[kept], items.codes[kept], reach[kept], rows.totals)
    kept = kept[order]
    thresholds = units.thresholds[items.groups[kept]]

    numbers, limits = numbers_of(kept, len(items.codes)), (thresholds, min(options.max_size or len(kept), len(kept)))
    root, starts, holders, longest, certain = _lay_out(rows, numbers, worths, limits, work.threads)
    del rows, worths
    labels = dataclasses.replace(labels, longest=longest)
    roots = Roots(starts, holders, labels.size_limit(options.max_size), len(kept), has_values=True)

    def new_step() -> Step:
        tallies, met = np.zeros((len(kept), kernels.TALLIES), np.int64), np.empty(len(kept) + 1, np.int32)
        scratch = tallies, met, np.empty(kernels.SLOTS, np.int64)
        return functools.partial(kernels.grow, root, thresholds, options.min_count, longest, scratch)

    def mine(groups: range) -> tuple[list[Part], int]:
        own = labels.items_of(groups)
        if options.min_count > 1 or certain[own.start : own.stop].max(initial=0) <= options.max_results:
            parts, count = search(roots, np.arange(own.start, own.stop), options.max_results, new_step, work.threads)
            if count <= options.max_results:
                return parts, count
        raise TooMany("itemsets", options.max_results, advice=_ADVICE)

    def pages(part: Part) -> Pages:
        cuts = cut_records(part.records, longest, longest)
        values = np.split(part.values, np.cumsum([cut.sets for cut in cuts[:-1]], dtype=np.int64))
        return [functools.partial(_page, *page, labels, units) for page in zip(cuts, values, strict=True)]

    parts = within_limit(work, options.max_results, mine, _ADVICE)
    return [page for some in work.threads.map(pages, parts) for page in some]


def _lay_out(
    rows: Rows, numbers: Int32s, worths: Int64s, limits: tuple[Int64s, int], threads: Threads
) -> tuple[Int64s, Int64s, Int64s, int, Floats]:
    """The first database, each item's starts and list, the most items in a basket, and their certain sets."""
    root = np.empty(utilities.HEAD * len(rows.starts) + 2 * len(worths), np.int64)
    # Threads may overwrite each other's bounds here, but any of them is true.
    certain = np.zeros(len(limits[0]))

    def lay_out(task: slice) -> tuple[Int32s, Int64s, int]:
        starts = rows.starts[task.start : task.stop + 1]
        items, owners = np.empty(starts[-1] - starts[0], np.int32), np.empty(starts[-1] - starts[0], np.int64)
        place = utilities.HEAD * task.start + 2 * starts[0]
        size, longest = utilities.lay_out(
            starts, rows.items, numbers, worths, place, root, items, owners, limits, certain
        )
        return items[:size], owners[:size], longest

    items, owners, longest = map(list, zip(*threads.map(lay_out, rows.tasks(threads)), strict=True))
    starts, [holders] = sorted_by(items, int(numbers.max()) + 1, [owners], threads)
    return root, starts, holders, max(1, *longest), certain


def _page(cut: Cut, worths: Int64s, labels: Labels, units: Units) -> Page:
    sets = cut.expand(labels, labels.longest)
    groups = sets.groups(labels)
    return {
        GROUP: groups,
        "items": Lists(sets.offsets, labels.codes(sets.labels)),
        "utility": units.values(worths, groups),
        "count": sets.counts.astype(np.int64),
    }
