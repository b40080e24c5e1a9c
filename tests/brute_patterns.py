"""Itemsets and rules straight from their definitions, in exact arithmetic."""

import itertools
import math
from collections import Counter
from fractions import Fraction

import pyarrow as pa


def load(con, baskets, name="sales"):
    """A table of (basket, item) rows. An empty basket is one row with a NULL item."""
    pairs = [(number, item) for number, basket in enumerate(baskets) for item in list(basket) or [None]]
    table = pa.table({"basket": [pair[0] for pair in pairs], "item": [pair[1] for pair in pairs]})
    con.execute(f"DROP TABLE IF EXISTS {name}")
    con.from_arrow(table).create(name)


def subsets(items, proper=False):
    sizes = range(1, len(items) + (not proper))
    return itertools.chain.from_iterable(itertools.combinations(items, size) for size in sizes)


def ancestors(item, links):
    parents = {parent for child, parent in links if child == item}
    return parents.union(*(ancestors(parent, links) for parent in parents))


def frequent(baskets, min_count, taxonomy=()):
    above = {item: ancestors(item, taxonomy) for item, _ in taxonomy}
    baskets = [set(basket).union(*(above.get(item, ()) for item in basket)) for basket in baskets]
    counts = Counter()
    for basket, weight in Counter(tuple(sorted(set(basket))) for basket in baskets).items():
        counts.update(dict.fromkeys(subsets(basket), weight))
    return {
        items: count
        for items, count in counts.items()
        if count >= min_count and not (above and any(above.get(item, set()).intersection(items) for item in items))
    }


def itemsets(baskets, min_count, kind="all", max_size=None, taxonomy=()):
    counts = frequent(baskets, min_count, taxonomy)
    absorbed = {
        smaller
        for items, count in counts.items()
        for smaller in itertools.combinations(items, len(items) - 1)
        if smaller and (kind == "maximal" or (kind == "closed" and counts[smaller] == count))
    }
    return {items: n for items, n in counts.items() if items not in absorbed and len(items) <= (max_size or math.inf)}


def rules(
    baskets,
    min_count,
    min_confidence,
    max_size=None,
    min_lift=0,
    max_consequent=1,
    antecedent_has=(),
    consequent_in=None,
    non_redundant=False,
    taxonomy=(),
):
    counts = itemsets(baskets, min_count, max_size=max_size, taxonomy=taxonomy)

    def confidence(antecedent, consequent):
        return Fraction(counts[tuple(sorted(antecedent + consequent))], counts[antecedent])

    found = {}
    for items, count in counts.items():
        for consequent in subsets(items, proper=True):
            antecedent = tuple(item for item in items if item not in consequent)
            own = confidence(antecedent, consequent)
            if (
                len(consequent) <= (max_consequent or math.inf)
                and own >= Fraction(str(min_confidence))
                and own * len(baskets) / counts[consequent] >= Fraction(str(min_lift))
                and set(antecedent_has) <= set(antecedent)
                and (consequent_in is None or set(consequent) <= set(consequent_in))
                and not (non_redundant and any(confidence(x, consequent) >= own for x in subsets(antecedent, True)))
            ):
                found[antecedent, consequent] = measures(count, counts[antecedent], counts[consequent], len(baskets))
    return found


def measures(count, left, right, n):
    both, x, y = Fraction(count, n), Fraction(left, n), Fraction(right, n)
    conviction = (1 - y) / (1 - both / x) if both < x else math.inf
    ways = sum(math.comb(left, k) * math.comb(n - left, right - k) for k in range(count, min(left, right) + 1))
    ratios = (both, both / x, both / (x * y), both - x * y, conviction, both / (x + y - both))
    return (count, *map(float, ratios), ways / math.comb(n, right))
