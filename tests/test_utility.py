import random
from collections import Counter, defaultdict
from fractions import Fraction

import brute_patterns as brute
import pytest
from helpers import refused, rows, store, value

import dbmine


def brute_force(lines, min_utility, min_count=1, max_size=None):
    baskets, utilities, counts = defaultdict(Counter), Counter(), Counter()
    for basket, item, utility in lines:
        if None not in (basket, item):
            baskets[basket][item] += round(100 * utility)
    for basket in baskets.values():
        for items in brute.subsets(sorted(basket)):
            utilities[items] += sum(map(basket.get, items))
            counts[items] += 1
    return sorted(
        (items, cents / 100, counts[items])
        for items, cents in utilities.items()
        if cents >= 100 * Fraction(str(min_utility)) and counts[items] >= min_count and len(items) <= (max_size or 99)
    )


def random_lines(rng):
    """Prices in cents, which doubles do not hold, with repeated rows, repeated baskets and gifts."""
    prices = [rng.choice([0, 1, 10, 255, 333, 9999]) / 100 for _ in range(rng.choice([3, 9, 12, 70]))]
    pool = [rng.choices(range(len(prices)), k=rng.randint(1, 9)) for _ in range(rng.choice([1, 6, 40]))]
    baskets = [items for items in pool for _ in range(rng.choice([1, 1, 3]))]
    lines = [(n, item, rng.randint(1, 7) * prices[item]) for n, items in enumerate(baskets) for item in items]
    return rng.sample([*lines, (None, 1, 500.0), (0, None, -3.0), (99, None, None)], len(lines) + 3)


def load(con, lines):
    store(con, "sales", **dict(zip(["basket", "item", "utility"], map(list, zip(*lines, strict=True)), strict=True)))


def mine(con, options, source="sales", where="true"):
    found = rows(con, f"SELECT items, utility, count FROM utility_itemsets({source}, {options}) WHERE {where}")
    return sorted((tuple(items), *rest) for items, *rest in found)


def test_agrees_with_brute_force_at_thresholds_that_sets_just_meet(con):
    for seed in range(60):
        rng = random.Random(seed)
        load(con, lines := random_lines(rng))
        count, size = rng.choice([1, 1, 2, 4]), rng.choice([None, None, 1, 2, 3, 5])
        utilities = sorted(utility for _, utility, _ in brute_force(lines, 0, count, size)) or [0]
        least = utilities[int(rng.choice([0, 0.5, 0.9, 0.99]) * len(utilities))]
        options = f"min_utility := {least}, min_count := {count}, max_size := {size or 'NULL'}"
        assert mine(con, options) == brute_force(lines, least, count, size), seed


def test_groups_shares_and_lists_agree_with_brute_force(con):
    for seed in range(6):
        load(con, lines := random_lines(random.Random(seed)))
        con.execute("""CREATE OR REPLACE TABLE carts AS SELECT basket % 2 AS part,
            list(item ORDER BY rowid) AS item, list(utility ORDER BY rowid) AS utility FROM sales GROUP BY basket""")
        for part in range(2):
            own = [line for line in lines if None not in line and line[0] % 2 == part]
            least = Fraction(sum(round(100 * utility) for *_, utility in own), 100) / 10
            found = mine(con, "basket := NULL, min_share := 0.1, group_by := 'part'", "carts", f"part = {part}")
            assert found == brute_force(own, least), seed


def test_more_sets_than_a_page(con):
    load(con, lines := [(basket, item, 1 + (item + basket) % 3) for basket in range(2) for item in range(16 - basket)])
    assert mine(con, "min_utility := 9") == brute_force(lines, 9)


@pytest.mark.parametrize("kind", ["DOUBLE", "FLOAT", "DECIMAL(3, 1)", "DECIMAL(38, 20)"])
def test_tenths_add_up_exactly(con, kind):
    con.execute(f"""CREATE TABLE sales AS SELECT basket, item, utility::{kind} AS utility
        FROM (SELECT range, 'a', 0.1 FROM range(10) UNION ALL VALUES (0, 'b', 0.7)) t(basket, item, utility)""")
    assert mine(con, "min_utility := 0.8") == [(("a",), 1.0, 10), (("a", "b"), 0.8, 1)]
    assert mine(con, "min_utility := 1") == [(("a",), 1.0, 10)]
    assert mine(con, "min_utility := 1.0000000001") == []


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1e14, 1e200])
def test_any_scale(con, scale):
    load(con, [(1, "a", 3 * scale), (1, "b", scale), (2, "b", scale)])
    found = mine(con, f"min_utility := {2.5 * scale!r}::DOUBLE")
    assert [(items, utility / scale) for items, utility, _ in found] == [
        (("a",), pytest.approx(3, rel=1e-14)),
        (("a", "b"), pytest.approx(4, rel=1e-14)),
    ]


def test_a_returned_utility_meets_itself_as_a_threshold(con):
    con.execute(
        "CREATE TABLE sales AS SELECT range // 3 AS basket, range % 4 AS item, sqrt(range) AS utility FROM range(99)"
    )
    for items, utility, count in mine(con, "min_utility := 0"):
        assert (items, utility, count) in mine(con, f"min_utility := '{utility!r}'::DOUBLE")


@pytest.mark.parametrize(
    ("utility", "message"),
    [
        ("-2.5", 'negative values, down to -2.5. Filter out returns.*WHERE "utility" >= 0'),
        ("NULL", "NULL or NaN"),
        ("'inf'::DOUBLE", "too large"),
        ("1e30", "spans too many digits"),
    ],
)
def test_a_bad_utility_fails_its_group(con, utility, message):
    con.execute(f"""CREATE TABLE sales(store, basket, item, utility) AS
        VALUES (1, 1, 'a', 5::DOUBLE), (2, 2, 'a', 5), (2, 2, 'a', {utility})""")
    with refused(f"utility_itemsets: utility: column 'utility' .*{message}"):
        mine(con, "min_utility := 1")
    with pytest.warns(dbmine.DbmineWarning, match=f"store = 2.*{message}"):
        assert mine(con, "min_utility := 1, group_by := 'store', on_group_error := 'skip'") == [(("a",), 5, 1)]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ("1 AS item, 1 AS utility", "max_size := 2", "min_utility is required"),
        ("1 AS item, '1,5' AS utility", "min_utility := 1", "utility: column 'utility' is VARCHAR"),
        ("[1] AS item, 1 AS utility", "min_utility := 1", "item is .* one utility for each item"),
        ("[1] AS item, [1, 2] AS utility", "min_utility := 1", "the lists .* differ in length"),
        ("1 AS item", "min_utility := 1, utility := 'item'", "item and utility both name"),
    ],
)
def test_mistaken_shapes(con, columns, options, message):
    with refused(f"utility_itemsets: {message}"):
        mine(con.execute(f"CREATE TABLE sales AS SELECT 1 AS basket, {columns}"), options)


def test_max_results_is_inclusive_and_refuses_an_explosion(con):
    con.execute("CREATE TABLE sales AS SELECT 1 AS basket, range AS item, 1 AS utility FROM range(300)")
    query = "SELECT count(*) FROM utility_itemsets(sales, min_utility := {})"
    assert value(con, query.format("1, max_size := 2, max_results := 45150")) == 45150
    assert value(con, query.format("299, max_results := 301")) == 301
    assert value(con, query.format("298, max_results := 45151")) == 45151
    for options in ["1, max_size := 2, max_results := 45149", "100, max_results := 1_000_000_000", "290"]:
        with refused("Raise min_utility.*max_results"):
            rows(con, query.format(options))
