"""Rules and baskets, ready to be matched.

A book is the rules that apply to a group: those with its values in the group columns that the rules have.
"""

import dataclasses
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dbmine.algorithms.patterns import HAS_CATEGORY
from dbmine.algorithms.patterns.rows import Rows, gather, numbers_of
from dbmine.algorithms.patterns.taxonomy import read_taxonomy
from dbmine.algorithms.rulebooks import UsesRules
from dbmine.engine.encoder import recode
from dbmine.engine.plan import GROUP
from dbmine.engine.work import Work, joined
from dbmine.errors import DbmineError
from dbmine.kernels import matching
from dbmine.kernels.jit import Int32s, Int64s

_ITEM_BITS = 30


@dataclasses.dataclass(frozen=True)
class Books:
    """Rules are in the order of their numbers. The items of rules are numbered by value, and others are -1."""

    rows: Rows
    item_codes: Int32s
    sides: matching.Sets
    """Rule r has the sorted sides 2 r and 2 r + 1."""
    rule_groups: Int32s
    measures: dict[str, NDArray[np.float64]]
    group_books: Int64s
    index: Callable[[], matching.Index]
    """The calling thread's own."""

    @property
    def baskets(self) -> matching.Sets:
        return self.rows.starts, self.rows.items

    @property
    def rule_books(self) -> Int64s:
        return self.group_books[self.rule_groups]

    def side(self, which: int, rules: Int64s) -> matching.Sets:
        return take_sets(self.sides, 2 * rules + which)

    def ranges(self, sorted_books: Int64s) -> tuple[Int64s, Int64s]:
        """Where each group's book starts and ends among rules that are sorted by book."""
        starts, ends = (np.searchsorted(sorted_books, self.group_books + step) for step in (0, 1))
        return starts, ends


def read_books(options: UsesRules, work: Work, *measures: str) -> Books:
    taxonomy, rows = read_taxonomy(work), gather(work)
    starts, items = taxonomy.extend(rows.starts, rows.items) if taxonomy else (rows.starts, rows.items)
    rules = joined(work.take("rules", "rule"), np.int64)

    def by_rule(field: str, dtype: Any) -> NDArray[Any]:
        values = np.empty(rules.max(initial=-1) + 1, dtype)
        values[rules] = joined(work.take("rules", field), dtype)
        return values

    if work.has("rules", HAS_CATEGORY) and (by_rule(HAS_CATEGORY, np.float64) == 1).any():
        raise DbmineError(
            "the rules hold categories, which baskets meet only through the taxonomy that they were mined with. "
            f"Pass it as taxonomy := ..., or keep the rules WHERE NOT {HAS_CATEGORY}"
        )
    sizes = by_rule("size", np.int64)
    sides, item_codes, numbers = _read_sides(work, rules, sizes)
    recode([items], numbers, work.threads)
    groups = by_rule(GROUP, np.int32) if work.group_keys else np.zeros(len(sizes), np.int32)
    shared = [work.sources["rules"].find(column.name) for column in options.group_columns(work.sources)]
    keys = [codes for codes, column in zip(work.group_keys.values(), shared, strict=True) if column]
    books = np.unique(keys, axis=1, return_inverse=True)[1].ravel() if keys and len(keys[0]) else 0 * rows.totals
    index_of = cache(lambda _thread: matching.new_index(len(item_codes)))
    return Books(
        rows._replace(starts=starts, items=items),
        item_codes,
        sides,
        groups,
        {name: by_rule(name, np.float64) for name in measures},
        books,
        lambda: index_of(threading.get_ident()),
    )


def _read_sides(work: Work, rules: Int64s, sizes: Int64s) -> tuple[matching.Sets, Int32s, Int32s]:
    """The sides, each item's code, and each code's item; from each row's rule and each rule's number of items."""
    domain = work.domain("baskets", "item")
    codes = joined(work.take("rules", "antecedent") + work.take("rules", "consequent"), np.int32)
    owners, codes = np.append(2 * rules, 2 * rules + 1)[codes >= 0], codes[codes >= 0]
    if (np.bincount(owners >> 1, minlength=len(sizes)) != sizes).any():
        raise DbmineError("rules: a side of a rule is NULL or holds NULL, or a consequent is empty. Filter those out")
    used = np.flatnonzero(np.bincount(codes)).astype(np.int32)
    used = used[np.argsort(work.sort_keys(domain, used))]
    numbers = numbers_of(used, len(work.values[domain]))
    members = np.sort(owners << _ITEM_BITS | numbers[codes])
    members = members[np.diff(members, prepend=-1) > 0]
    offsets = np.append(0, np.cumsum(np.bincount(members >> _ITEM_BITS, minlength=2 * len(sizes))))
    return (offsets, (members & (1 << _ITEM_BITS) - 1).astype(np.int32)), used, numbers


def take_sets(sets: matching.Sets, chosen: NDArray[Any]) -> matching.Sets:
    taken = pa.LargeListArray.from_arrays(*sets).take(chosen)
    return np.array(taken.offsets), np.array(taken.values)


def cut_blocks(firsts: Int64s, lasts: Int64s, *others: Int64s) -> Int64s:
    """Runs of baskets cut into blocks, each a row of its first and last basket and its run's other numbers."""
    runs, places = spread((lasts - firsts + matching.BLOCK - 1) // matching.BLOCK)
    starts = firsts[runs] + matching.BLOCK * places
    return np.stack([starts, np.minimum(starts + matching.BLOCK, lasts[runs]), *(one[runs] for one in others)], axis=1)


def spread(lengths: Int64s) -> tuple[Int64s, Int64s]:
    """For each element of runs of these lengths, its run and its place in that."""
    runs = np.repeat(np.arange(len(lengths)), lengths)
    return runs, np.arange(len(runs)) - (np.cumsum(lengths) - lengths)[runs]
