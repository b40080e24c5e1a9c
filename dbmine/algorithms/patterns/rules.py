"""The driver of `association_rules`: grow the frequent sets, then split each into rules."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dbmine.algorithms.patterns import DEFAULT_MAX_RESULTS, HAS_CATEGORY, AssociationRules
from dbmine.algorithms.patterns.baskets import Baskets
from dbmine.algorithms.patterns.fpgrowth import grow_itemsets, read_baskets
from dbmine.algorithms.patterns.itemsets import TABLE_BYTES, SetPage, Sets, set_table
from dbmine.algorithms.patterns.limits import SMALLER_SEARCH, TooMany
from dbmine.engine.plan import GROUP, PAGE_ROWS, Lists, Page, Pages
from dbmine.engine.sqltext import literal
from dbmine.engine.work import Work
from dbmine.kernels import rules as kernels
from dbmine.kernels.fisher import fisher
from dbmine.kernels.jit import Bools, Floats, Int32s, Int64s
from dbmine.kernels.records import HEADER


class _Roles(NamedTuple):
    """Which labels an antecedent must hold, how many items that is, and which labels a consequent may hold."""

    required: Bools
    required_count: int
    allowed: Bools


class _Rules(NamedTuple):
    sets: Sets
    fields: Int32s


def run(options: AssociationRules, work: Work) -> Pages:
    baskets = read_baskets(options, work)
    roles = _roles(options, baskets, work)
    found = baskets.within_limit(work, options.max_results, lambda items: _mine(options, baskets, items, roles, work))
    return [functools.partial(_page, rules, baskets) for rules in found]


def _roles(options: AssociationRules, baskets: Baskets, work: Work) -> _Roles:
    def codes(name: str, texts: Sequence[str] | None) -> Int32s:
        given = work.given(name) if texts is not None else np.zeros(0, np.int32)
        for position in np.flatnonzero(~np.isin(given, baskets.label_codes[baskets.labels]))[:1]:
            work.warn(f"{name} lists {literal((texts or ())[position])}, which is in no basket, or in too few")
        return np.unique(given)

    needed = codes("antecedent_has", options.antecedent_has)
    required = np.isin(baskets.label_codes, needed)
    allowed = ~required
    if options.consequent_in is not None:
        allowed &= np.isin(baskets.label_codes, codes("consequent_in", options.consequent_in))
    return _Roles(required, len(needed), allowed)


def _mine(
    options: AssociationRules, baskets: Baskets, items: range, roles: _Roles, work: Work
) -> tuple[list[_Rules], int]:
    # A few rules can come from many sets, so a low max_results does not limit the sets.
    most_sets = max(options.max_results, DEFAULT_MAX_RESULTS)
    itemsets = grow_itemsets(baskets, items, "all", options.max_size, most_sets, work)
    if itemsets.count > most_sets:
        raise TooMany("itemsets to draw rules from", most_sets)
    if roles.allowed.all() and not (roles.required_count or options.non_redundant or (options.min_lift or 0) > 1):
        # Nothing filters out a rule of confidence 1, and each set with an optional item gives one.
        most_records = sum(map(len, itemsets.parts)) // (HEADER + 1)
        if itemsets.count - most_records > options.max_results:
            raise _too_many(options)
    set_pages = itemsets.pages(work)
    table = set_table(set_pages, itemsets.count, baskets, work)
    filters = (
        *roles,
        options.min_confidence,
        options.min_lift or 0.0,
        baskets.size_limit(options.max_consequent),
        options.non_redundant,
    )
    counts: list[int] = []
    # Once these pass the memory limit, rules are only counted, so that the error can give the size.
    sizes, memory = [TABLE_BYTES * itemsets.count], work.threads.memory

    def find(page: SetPage) -> list[_Rules]:
        sets = page()
        totals = baskets.totals.take(sets.groups(baskets))
        # One rule for each item is enough room unless consequents may be longer.
        room, limit = len(sets.labels), options.max_results - sum(counts)
        given = *sets, totals, table, *filters, limit, work.threads.stop
        count = kernels.find_rules(*given, fields := np.empty(room * kernels.FIELDS, np.int32))
        if count > limit:
            raise _too_many(options)
        counts.append(count)
        sizes.append(count and count * kernels.FIELDS * fields.itemsize + sum(array.nbytes for array in sets))
        if sum(sizes) > memory.limit:
            return []
        if count > room:
            kernels.find_rules(*given, fields := np.empty(count * kernels.FIELDS, np.int32))
        else:
            fields = fields[: count * kernels.FIELDS].copy()
        step = PAGE_ROWS * kernels.FIELDS
        return [_Rules(sets, fields[start : start + step]) for start in range(0, len(fields), step)]

    pages = [rules for found in work.threads.map(find, set_pages) for rules in found]
    if sum(counts) > options.max_results:
        raise _too_many(options)
    memory.require(sum(sizes), f"the {sum(counts):,} rules", f"raise min_confidence, or {SMALLER_SEARCH}")
    return pages, sum(counts)


def _too_many(options: AssociationRules) -> TooMany:
    return TooMany("rules", options.max_results, "raise min_confidence")


def _page(rules: _Rules, baskets: Baskets) -> Page:
    sets, fields = rules.sets, rules.fields.reshape(-1, kernels.FIELDS).T.astype(np.int64, order="C")
    rows = fields[kernels.SET]
    room = np.diff(sets.offsets).take(rows).sum()
    sides = [(np.empty(len(rows) + 1, np.int64), np.empty(room, np.int32)) for _ in range(2)]
    kernels.split_sets(sets.offsets, sets.labels, rules.fields, *sides[0], *sides[1])
    antecedent, consequent = (Lists(offsets, baskets.codes(labels[: offsets[-1]])) for offsets, labels in sides)
    groups = sets.groups(baskets).take(rows)
    counts = {
        "count": sets.counts.take(rows).astype(np.int64),
        "antecedent_count": fields[kernels.ANTECEDENT_COUNT],
        "consequent_count": fields[kernels.CONSEQUENT_COUNT],
        "baskets": baskets.totals.take(groups),
    }
    page: dict[str, Any] = {
        GROUP: groups,
        "antecedent": antecedent,
        "consequent": consequent,
        **counts,
        "p_value": p_values(*counts.values()),
    }
    if baskets.is_category is not None:
        page[HAS_CATEGORY] = np.logical_or.reduceat(baskets.is_category.take(sets.labels), sets.offsets[:-1]).take(rows)
    return page


def p_values(*counts: Int64s) -> Floats:
    """From the baskets with both sides, with the antecedent, with the consequent, and in all."""
    both, first, second, totals = (column.astype(np.float64) for column in counts)
    found = np.empty(len(both))
    fisher(both, first, second, totals, found)
    return found
