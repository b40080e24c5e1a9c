"""The driver of `recommend`: go through the rules from the strongest down, for a block of baskets at a time."""

import functools
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbmine.algorithms.patterns.limits import TooMany, within_limit
from dbmine.algorithms.rulebooks import Recommend
from dbmine.algorithms.rulebooks.books import Books, cut_blocks, read_books, spread, take_sets
from dbmine.engine.encoder import inverse
from dbmine.engine.plan import GROUP, PAGE_ROWS, Lists, Page, Pages
from dbmine.engine.sqltext import literal
from dbmine.engine.work import Work
from dbmine.errors import DbmineError
from dbmine.kernels import matching
from dbmine.kernels.jit import Floats, Int32s, Int64s

_ADVICE = "Lower top, give fewer baskets"
_BASKETS_PER_TASK = 2 * matching.BLOCK


class _Offers(NamedTuple):
    """Each item of each consequent with its rule: by book, and then the strongest first."""

    rules: Int64s
    items: Int32s
    antecedents: matching.Sets


def run(options: Recommend, work: Work) -> Pages:
    unshared = options.unshared(work.sources)
    books = read_books(options, work, "confidence", "lift", *unshared)
    for field, column in unshared.items():
        _refuse_pooling(options, books.rule_books, column.name, books.measures.pop(field), work)
    offers = _offers(books, options.rank_by)
    firsts, lasts = books.ranges(books.rule_books[offers.rules])
    top, limit = min(options.top or len(books.item_codes), len(books.item_codes)), options.max_results

    def mine(groups: range) -> tuple[list[Int32s], int]:
        # Neighbours with the same book share blocks.
        runs = groups.start + np.flatnonzero(np.diff(books.group_books[groups.start : groups.stop], prepend=-1))
        bounds = books.rows.group_starts[np.append(runs, groups.stop)]
        blocks, sizes = cut_blocks(bounds[:-1], bounds[1:], firsts[runs], lasts[runs]), [0]

        def offer(some: Int64s) -> Int32s:
            baskets = (some[:, matching.LAST_BASKET] - some[:, matching.FIRST_BASKET]).sum()
            made = np.empty((max(min(baskets * top, limit + 1 - sum(sizes)), 0), 3), np.int32)
            size = matching.make_offers(
                books.baskets, some, offers.antecedents, offers.items, top, books.index(), work.threads.stop, made
            )
            sizes.append(size)
            if sum(sizes) > limit:
                raise TooMany("recommendations", limit, advice=_ADVICE)
            return _by_basket(made[:size])

        tasks = np.split(blocks, 1 + np.flatnonzero(np.diff(blocks[:, matching.FIRST_BASKET] // _BASKETS_PER_TASK)))
        return work.threads.map(offer, tasks), sum(sizes)

    return [
        functools.partial(_page, made[start : start + 2 * PAGE_ROWS], offers, books)
        for made in within_limit(work, limit, mine, _ADVICE)
        for start in range(0, len(made), 2 * PAGE_ROWS)
    ]


def _refuse_pooling(options: Recommend, rule_books: Int64s, name: str, hashes: Floats, work: Work) -> None:
    """A column that differs among the rules of a book tells groups apart, unless it names each rule."""
    count = len(np.unique(rule_books + 1j * hashes))
    if count > len(np.unique(rule_books)) and not (name.lower() in ("id", "name") and count == len(hashes)):
        shared = [column.name for column in options.group_columns(work.sources)]
        fix = (
            f"To give each basket only its own, pass group_by := {literal([*shared, name])}"
            if work.sources["source"].find(name)
            else "Add that column to the baskets, or keep one group's rules"
        )
        raise DbmineError(
            f"the rules differ in {literal(name)}, by which the baskets are not grouped. {fix}. "
            f"To pool them, pass group_by := {literal(shared)}"
        )


def _offers(books: Books, rank_by: str) -> _Offers:
    strength = books.measures[rank_by]
    if np.isnan(strength).any():
        raise DbmineError(f"rules: a rule's {rank_by} is NULL or NaN. Filter those rules out")
    [other] = (measure for name, measure in books.measures.items() if name != rank_by)
    offsets, items = books.side(1, np.arange(len(strength)))
    rules, _ = spread(np.diff(offsets))
    simplest_first = _ranks(books.side(0, np.arange(len(strength))))
    order = np.lexsort((simplest_first[rules], items, -other[rules], -strength[rules], books.rule_books[rules]))
    return _Offers(rules[order], items[order], books.side(0, rules[order]))


def _ranks(sets: matching.Sets) -> Int32s:
    """Each set's place, with the shortest first, and then the least."""
    offsets, items = sets
    lengths = np.diff(offsets)
    order = np.argsort(lengths)
    for alike in np.split(order, 1 + np.flatnonzero(np.diff(lengths[order]))):
        if len(alike) > 1 and (length := lengths[alike[0]]):
            alike[:] = alike[np.lexsort(items[offsets[alike] + np.arange(length)[::-1, None]])]
    return inverse(order)


def _by_basket(made: Int32s) -> Int32s:
    """Rows of basket, offer and place, sorted by basket and place."""
    baskets = made[:, 0] - made[:, 0].min(initial=np.iinfo(np.int32).max)
    counts, order = np.bincount(baskets), np.empty(len(made), np.int64)
    order[(np.cumsum(counts) - counts)[baskets] + made[:, 2]] = np.arange(len(made))
    return made.take(order, axis=0)


def _page(made: Int32s, offers: _Offers, books: Books) -> Page:
    baskets, chosen, places = made.T.astype(np.int64, order="C")
    offsets, items = take_sets(offers.antecedents, chosen)
    rules = offers.rules.take(chosen)
    return {
        GROUP: np.searchsorted(books.rows.group_starts, baskets, "right") - 1,
        "basket": books.rows.codes.take(baskets),
        "item": books.item_codes.take(offers.items.take(chosen)),
        **{name: pa.array(measure.take(rules), from_pandas=True) for name, measure in books.measures.items()},
        "antecedent": Lists(offsets, books.item_codes.take(items)),
        "rank": places + 1,
    }
