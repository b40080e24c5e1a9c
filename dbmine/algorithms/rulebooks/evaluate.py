"""The driver of `evaluate_rules`: count each rule's sides in each group that it applies to."""

import functools

import numpy as np

from dbmine.algorithms.patterns import HAS_CATEGORY
from dbmine.algorithms.patterns.limits import allowed_groups
from dbmine.algorithms.patterns.rules import p_values
from dbmine.algorithms.rulebooks import EvaluateRules
from dbmine.algorithms.rulebooks.books import Books, cut_blocks, read_books, spread
from dbmine.engine.encoder import present
from dbmine.engine.plan import GROUP, PAGE_ROWS, Page, Pages
from dbmine.engine.work import Work
from dbmine.kernels import matching

_MANY_BASKETS = 20


def run(options: EvaluateRules, work: Work) -> Pages:
    may_need_taxonomy = options.taxonomy is None and not work.has("rules", HAS_CATEGORY)
    books = read_books(options, work)
    if may_need_taxonomy and books.rows.totals.sum() >= _MANY_BASKETS:
        _warn_of_absent_items(books, work)
    order, totals = np.argsort(books.rule_books, kind="stable"), books.rows.totals
    firsts, lasts = books.ranges(books.rule_books[order])
    # A group with no baskets has only rules. They are listed there unless they apply to other groups that have some.
    sizes = np.where((totals > 0) | ~np.isin(books.group_books, books.group_books[totals > 0]), lasts - firsts, 0)
    sizes *= allowed_groups(work, sizes, options.max_results, "rules", "Filter the rules")

    starts = books.rows.group_starts
    blocks = cut_blocks(starts[:-1], np.where(sizes, starts[1:], starts[:-1]), firsts, lasts, np.cumsum(sizes) - sizes)
    sides, counts = (books.side(0, order), books.side(1, order)), np.zeros((sizes.sum(), 3), np.int64)

    def count(some: slice) -> None:
        matching.count_rules(books.baskets, blocks[some], *sides, books.index(), work.threads.stop, counts.ravel())

    work.threads.map(count, work.threads.slices(len(blocks)))
    groups, places = spread(sizes)

    def page(some: slice) -> Page:
        own, (body, both, head) = groups[some], counts[some].T.copy()
        columns = {"count": both, "antecedent_count": body, "consequent_count": head, "baskets": totals[own]}
        return {
            GROUP: own,
            "rule": order[firsts[own] + places[some]],
            **columns,
            "p_value": p_values(*columns.values()),
        }

    return [functools.partial(page, slice(start, start + PAGE_ROWS)) for start in range(0, len(groups), PAGE_ROWS)]


def _warn_of_absent_items(books: Books, work: Work) -> None:
    """Without HAS_CATEGORY, a category looks like an item that is no longer sold. But few rules lose one that way."""
    offsets, items = books.sides
    if not len(items):
        return
    is_absent = ~present([books.rows.items], len(books.item_codes), work.threads)[items]
    unmet = np.logical_or.reduceat(is_absent, offsets[:-1:2])
    if 2 * unmet.sum() >= len(unmet):
        commonest = books.item_codes[np.bincount(items[is_absent]).argmax()]
        work.warn(
            f"{unmet.sum():_} of {len(unmet):_} rules have an item that is in no basket, such as "
            f"{work.spell(work.domain('baskets', 'item'), commonest)}. If they were mined with a taxonomy, pass it too"
        )
