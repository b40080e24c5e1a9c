"""The driver of `sequential_patterns`: sort the events of frequent items, and grow patterns from each."""

import dataclasses
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbmine.algorithms.patterns.itemsets import Cut, cut_records
from dbmine.algorithms.patterns.labels import Labels, label_items, least_counts
from dbmine.algorithms.patterns.limits import TooMany, within_limit
from dbmine.algorithms.patterns.rows import Rows, count_holders, gather_apart, numbers_of, sorted_by
from dbmine.algorithms.patterns.search import Roots, Step, search
from dbmine.algorithms.sequences import SequentialPatterns
from dbmine.engine.encoder import sortable
from dbmine.engine.plan import GROUP, Lists, Page, Pages
from dbmine.engine.threads import Threads
from dbmine.engine.work import Work
from dbmine.errors import DbmineError
from dbmine.kernels import events
from dbmine.kernels import prefixspan as kernels
from dbmine.kernels.jit import Int32s, Int64s


def run(options: SequentialPatterns, work: Work) -> Pages:
    has_gaps = options.max_gap is not None
    rows, items = gather_apart(work, *("time", "deadline")[: 1 + has_gaps])
    if len(rows.items) > events.MAX_EVENTS:
        raise DbmineError(f"the source has more than {events.MAX_EVENTS:_} events. Filter or sample the sequences")
    counts, _ = count_holders(rows, len(items.codes))
    least = least_counts(options.min_support, options.min_count, rows.totals)
    frequent = np.flatnonzero(counts >= least[items.groups])
    # Numbered by value, the items of a step come out sorted.
    labels, order = label_items(work, items.groups[frequent], items.codes[frequent], 0 * frequent, rows.totals)
    frequent = frequent[order]
    supports, min_counts = counts[frequent].astype(np.int32), least[items.groups[frequent]].astype(np.int32)

    links, lasts, starts, holders, longest = _lay_out(rows, numbers_of(frequent, len(items.codes)), work.threads)
    labels = dataclasses.replace(labels, longest=longest)
    roots = Roots(starts, holders, labels.size_limit(options.max_size), 2 * len(frequent))
    sequences = kernels.Sequences(rows.items, links, lasts, supports, min_counts, longest, has_gaps)

    def new_step() -> Step:
        tallies = np.zeros((roots.most_children, kernels.TALLIES), np.int32)
        return functools.partial(kernels.grow, sequences, tallies, np.empty(len(tallies) + 1, np.int32))

    def mine(groups: range) -> tuple[list[Int32s], int]:
        own = labels.items_of(groups)
        commonest_first = own.start + np.argsort(-supports[own.start : own.stop])
        parts, count = search(roots, commonest_first, options.max_results, new_step, work.threads)
        if count > options.max_results:
            raise TooMany("patterns", options.max_results, "set max_gap")
        return [part.records for part in parts], count

    def context(group: int) -> str:
        return f"for patterns in at least {least[group]:,} of {rows.totals[group]:,} sequences, "

    parts = within_limit(work, options.max_results, mine, context=context)
    cuts = work.threads.map(lambda part: cut_records(part, longest, longest), parts)
    return [functools.partial(_page, cut, labels) for some in cuts for cut in some]


def _lay_out(rows: Rows, numbers: Int32s, threads: Threads) -> tuple[Int32s, Int32s, Int64s, Int32s, int]:
    """Turn the rows' items into events. Returns links, lasts, each item's starts and list, and the longest sequence."""
    times, tasks, item_count = _whole(rows.more.pop(0)), rows.tasks(threads), int(numbers.max()) + 1
    deadlines = _whole(rows.more.pop()) if rows.more else times[:0]
    links = np.empty((len(times), events.LINKS), np.int32)

    def lay_out(task: slice) -> tuple[Int32s, Int32s, tuple[int, int], int, bool]:
        start = rows.starts[task.start]
        lists = np.empty((2, rows.starts[task.stop] - start), np.int32)
        listed, end, longest, is_plain = events.lay_out(
            rows.starts, task.start, task.stop, rows.items, numbers, times, deadlines, links, *lists
        )
        return lists[0, :listed], lists[1, :listed], (start, end), longest, is_plain

    firsts, positions, spans, longest, are_plain = map(list, zip(*threads.map(lay_out, tasks), strict=True))
    lasts = np.empty(len(times) * all(are_plain), np.int32)
    if all(are_plain):
        threads.map(lambda span: events.list_lasts(rows.items, links, span[0], span[1], item_count, lasts), spans)
    starts, [holders] = sorted_by(firsts, item_count, [positions], threads)
    return links, lasts, starts, holders, max(1, *longest)


def _whole(times: NDArray[Any]) -> Int64s:
    return sortable(times) if times.dtype == np.float64 else times.astype(np.int64, copy=False)


def _page(cut: Cut, labels: Labels) -> Page:
    patterns, steps = np.empty(cut.sets + 1, np.int64), np.empty(cut.items + 1, np.int64)
    items, counts = np.empty(cut.items, np.int32), np.empty(cut.sets, np.int64)
    kernels.spell(cut.records, cut.path(labels.longest), labels.labels, patterns, steps, items, counts)
    groups = labels.label_groups[items[steps[patterns[:-1]]]] if len(labels.totals) > 1 else np.zeros(1, np.int32)
    return {
        GROUP: np.broadcast_to(groups, cut.sets),
        "pattern": Lists(patterns, Lists(steps[: patterns[-1] + 1], labels.codes(items))),
        "count": counts,
        "support": counts / labels.totals[groups],
    }
