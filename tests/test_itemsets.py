import itertools
import random

import brute_patterns as brute
import pytest
from helpers import refused, rows, value

import dbmine

miners = pytest.mark.parametrize("miner", ["fpgrowth", "apriori"])
kinds = pytest.mark.parametrize("kind", ["all", "closed", "maximal"])


def mine(con, miner, options, source="sales"):
    found = rows(con, f"SELECT items, count FROM {miner}({source}, {options})")
    counts = {tuple(items): count for items, count in found}
    assert len(counts) == len(found)
    return counts


def random_baskets(rng):
    """Few or many items, sparse or dense, with repeated baskets and items that always go together."""
    items = rng.choice([3, 8, 11, 90, 400])
    longest = rng.choice([3, 6, 9])
    popularity = [1 / (item + 1) ** rng.choice([0, 1]) for item in range(items)]
    pool = [
        rng.choices(range(items), popularity, k=rng.randint(0, longest)) for _ in range(rng.choice([1, 9, 150, 900]))
    ]
    baskets = [basket for basket in pool for _ in range(rng.choice([1, 1, 1, 2, 7]))]
    return [[*basket, -1] if 1 in basket else basket for basket in baskets] + [[0]]


@miners
@kinds
def test_agrees_with_brute_force(con, miner, kind):
    for seed in range(40):
        rng = random.Random(seed)
        baskets = random_baskets(rng)
        min_count, max_size = rng.choice([1, 2, 3, 8]), rng.choice([None, None, 1, 2, 3, 5])
        brute.load(con, baskets)
        options = f"min_count := {min_count}, kind := '{kind}', max_size := {max_size or 'NULL'}"
        assert mine(con, miner, options) == brute.itemsets(baskets, min_count, kind, max_size), seed


@miners
@kinds
def test_sparse_baskets_with_a_common_core_agree_with_brute_force(con, miner, kind):
    """Conditional databases here stay sparse for several levels, so they are kept as baskets and not as bits."""
    rng = random.Random(1)
    common = range(1000, 1005)
    baskets = [rng.sample(common, rng.randint(1, 4)) + rng.sample(range(900), 2) for _ in range(9000)]
    brute.load(con, baskets)
    assert mine(con, miner, f"min_count := 2, kind := '{kind}'") == brute.itemsets(baskets, 2, kind)


@miners
@pytest.mark.parametrize("max_size", [None, 3, 14])
def test_more_items_that_always_go_together_than_a_record_holds(con, miner, max_size):
    baskets = [list(range(15))] * 2 + [[0, 1, 20]]
    brute.load(con, baskets)
    found = mine(con, miner, f"min_count := 1, max_size := {max_size or 'NULL'}")
    assert found == brute.itemsets(baskets, 1, max_size=max_size)


@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_closed_and_maximal_sets_are_found_without_listing_their_subsets(con, kind):
    brute.load(con, [list(range(3000))] * 2 + [[1]])
    expected = {tuple(range(3000)): 2} | ({(1,): 3} if kind == "closed" else {})
    assert mine(con, "fpgrowth", f"kind := '{kind}'") == expected


def test_very_long_baskets_are_mined_or_refused_without_quadratic_work(con):
    con.execute("CREATE TABLE sales AS FROM range(2) b(basket), range(300000) i(item)")
    assert rows(con, "SELECT len(items) FROM fpgrowth(sales, kind := 'closed')") == [(300_000,)]
    for function in ("fpgrowth", "association_rules"):
        with refused("max_results"):
            rows(con, f"FROM {function}(sales)")


def test_one_failing_group_among_thousands(con):
    con.execute("""CREATE TABLE sales AS SELECT store, 1 AS basket, unnest(range(if(store = 2345, 20, 1))) AS item
        FROM range(5000) s(store)""")
    call = "fpgrowth(sales, group_by := 'store', min_count := 1, max_results := 5000, on_group_error := 'skip')"
    with pytest.warns(dbmine.DbmineWarning, match="store = 2345"):
        assert value(con, f"SELECT count(DISTINCT store) FROM {call}") == 4999


def test_a_long_maximal_set_is_found_without_listing_the_closed_sets_within_it(con):
    everything = list(range(60))
    brute.load(con, [everything] * 5 + [[item for item in everything if item != gap] for gap in everything])
    assert mine(con, "fpgrowth", "min_count := 5, kind := 'maximal'") == {tuple(everything): 5}


@miners
class TestHardCases:
    def test_a_threshold_is_not_lost_to_rounding(self, con, miner):
        brute.load(con, ["ab"] * 7 + ["c"] * 18)
        assert mine(con, miner, "min_support := 0.28") == {("a",): 7, ("b",): 7, ("a", "b"): 7, ("c",): 18}

    def test_every_share_meets_itself_and_no_more(self, con, miner):
        brute.load(con, [[item for item in range(1, 50) if basket < item] for basket in range(49)])
        for count in range(1, 50):
            found = rows(con, f"SELECT min(count) FROM {miner}(sales, min_support := ?, max_size := 1)", [count / 49])
            assert found == [(count,)]

    def test_counts_are_not_rebuilt_from_floats(self, con, miner):
        brute.load(con, ["ab"] * 15 + ["c"] * 7)
        assert mine(con, miner, "kind := 'closed'") == {("a", "b"): 15, ("c",): 7}

    def test_repeated_and_null_items(self, con, miner):
        con.execute("""CREATE TABLE sales(basket, item) AS
            VALUES (1, 'a'), (1, 'a'), (1, 'b'), (2, 'b'), (2, NULL), (3, NULL), (NULL, 'a')""")
        found = rows(con, f"SELECT items, support FROM {miner}(sales, min_count := 1) ORDER BY items")
        assert found == [(["a"], 1 / 3), (["a", "b"], 1 / 3), (["b"], 2 / 3)]

    def test_an_item_in_every_basket(self, con, miner):
        brute.load(con, ["ab", "a"])
        assert rows(con, f"FROM {miner}(sales)") == [(["a"], 2, 1.0)]

    def test_an_explosion_is_refused(self, con, miner):
        brute.load(con, [range(28)])
        with refused(f"{miner}: .*at least 1 of 1 baskets.*Raise min_support.*max_results"):
            mine(con, miner, "min_count := 1")
        assert len(mine(con, miner, "min_count := 1, max_size := 2")) == 406


@miners
@kinds
def test_max_results_is_inclusive(con, miner, kind):
    baskets = ["abc", "abd", "bcd", "ae"]
    brute.load(con, baskets)
    size = len(brute.itemsets(baskets, 1, kind))
    assert len(mine(con, miner, f"min_count := 1, kind := '{kind}', max_results := {size}")) == size
    with refused("max_results"):
        mine(con, miner, f"min_count := 1, kind := '{kind}', max_results := {size - 1}")


@miners
def test_both_limits_must_hold_and_neither_means_one_percent_and_two(con, miner):
    brute.load(con, [[item for item in (1, 2, 3, 4, 30) if basket < item] for basket in range(300)])
    for options, least in [
        ("", 3),
        (", min_count := 1", 1),
        (", min_support := 0.001", 1),
        (", min_support := 0.1, min_count := 2", 30),
        (", min_support := 0, min_count := 4", 4),
    ]:
        assert value(con, f"SELECT min(count) FROM {miner}(sales{options})") == least
    con.execute("DELETE FROM sales WHERE basket >= 50")
    assert value(con, f"SELECT min(count) FROM {miner}(sales)") == 2


@miners
@pytest.mark.parametrize("kind", ["VARCHAR[]", "INTEGER[]", "DECIMAL(4,1)[]"])
def test_baskets_as_lists(con, miner, kind):
    con.execute(f"CREATE TABLE carts(id INTEGER, goods {kind})")
    con.execute("INSERT INTO carts VALUES (1, [2, 1, 1]), (1, [1, NULL]), (2, []), (3, NULL), (NULL, [1])")
    query = f"""SELECT items::INTEGER[], support
        FROM {miner}(carts, item := 'goods', min_count := 1, basket := %s) ORDER BY 1"""
    assert rows(con, query % "NULL") == [([1], 3 / 5), ([1, 2], 1 / 5), ([2], 1 / 5)]
    assert rows(con, query % "'id'") == [([1], 1 / 3), ([1, 2], 1 / 3), ([2], 1 / 3)]
    assert con.sql(f"FROM {miner}(carts, basket := NULL, item := 'goods')").types[0] == kind


def test_baskets_as_fixed_arrays(con):
    con.execute("CREATE TABLE carts AS SELECT [range % 2, 5]::INTEGER[2] AS item FROM range(4)")
    assert mine(con, "fpgrowth", "basket := NULL", "carts") == {(0,): 2, (1,): 2, (5,): 4, (0, 5): 2, (1, 5): 2}


def test_mistaken_shapes_say_what_to_pass(con):
    con.execute("CREATE TABLE carts AS SELECT ['a'] AS item, 'a' AS product")
    with refused("no column 'basket'.*basket := NULL"):
        rows(con, "FROM fpgrowth(carts)")
    with refused("item must be a LIST"):
        rows(con, "FROM fpgrowth(carts, basket := NULL, item := 'product')")
    with refused("both name the column 'product'"):
        rows(con, "FROM fpgrowth(carts, basket := 'product', item := 'product')")
    with refused("min_support must be above 0"):
        rows(con, "FROM fpgrowth(carts, basket := NULL, min_support := 0)")


@pytest.mark.parametrize("function", ["fpgrowth", "apriori", "association_rules"])
class TestGroupsPastTheLimit:
    @pytest.fixture(autouse=True)
    def stores(self, con):
        con.execute("""CREATE TABLE sales AS
            SELECT store, 1 AS basket, unnest(range(size)) AS item
            FROM (VALUES ('east', 2), ('huge', 9), (NULL, 2)) AS stores(store, size)""")

    def test_the_group_is_named(self, con, function):
        with refused(f"{function}: in the group store = 'huge'.*max_results.*on_group_error"):
            rows(con, f"FROM {function}(sales, group_by := ['store'], min_count := 1, max_results := 50)")

    def test_it_can_be_skipped_with_a_warning_each_time(self, con, function):
        call = f"{function}(sales, group_by := ['store'], min_count := 1, max_results := 50, on_group_error := 'skip')"
        for _ in range(2):
            with pytest.warns(dbmine.DbmineWarning, match="store = 'huge'"):
                assert rows(con, f"SELECT DISTINCT store FROM {call} ORDER BY 1") == [("east",), (None,)]

    def test_the_total_is_limited_too(self, con, function):
        con.execute("DELETE FROM sales WHERE store = 'huge'")
        with refused("all groups together.*max_results"):
            rows(
                con,
                f"""FROM {function}(sales, group_by := 'store', min_count := 1, max_results := 3,
                    on_group_error := 'skip')""",
            )


def test_long_sets_come_back_sorted(con):
    con.execute("CREATE TABLE sales AS SELECT 1 AS basket, range * 7 % 19 AS item FROM range(19)")
    long = rows(con, "SELECT items FROM fpgrowth(sales, min_count := 1) WHERE len(items) >= 16")
    expected = [list(items) for size in range(16, 20) for items in itertools.combinations(range(19), size)]
    assert sorted(items for (items,) in long) == sorted(expected)


@miners
def test_published_counts(con, public, miner):
    published = rows(con, f"FROM {public('baskets/fimi_published_counts')}")
    assert len(published) == 32
    for dataset, min_count, itemsets in published:
        source = public(f"baskets/{dataset}")
        assert value(con, f"SELECT count(*) FROM {miner}({source}, min_count := {min_count})") == itemsets, dataset


@miners
def test_published_closed_sets_of_chess(con, public, miner):
    assert len(mine(con, miner, "min_count := 2000, kind := 'closed'", public("baskets/chess"))) == 68_967


@kinds
@pytest.mark.parametrize(("dataset", "min_count"), [("retail", 15), ("bms_webview_1", 40), ("mushroom", 1200)])
def test_the_two_miners_agree_on_real_data(con, public, dataset, min_count, kind):
    options, source = f"min_count := {min_count}, kind := '{kind}'", public(f"baskets/{dataset}")
    assert mine(con, "fpgrowth", options, source) == mine(con, "apriori", options, source)


def test_uncleaned_invoice_lines_by_description_and_country(con, public):
    con.execute(f"CREATE TABLE lines AS FROM {public('baskets/online_retail')}")
    found = rows(
        con,
        """SELECT country, items, count, support
        FROM fpgrowth(lines, basket := 'invoice_no', item := 'description', group_by := ['country'],
                      min_support := 0.02, min_count := 5, max_size := 2) ORDER BY ALL""",
    )
    expected = rows(
        con,
        """
        WITH held AS (SELECT DISTINCT country, invoice_no, description FROM lines),
        totals AS (SELECT country, count(DISTINCT invoice_no) AS total FROM lines GROUP BY ALL),
        common AS (FROM held JOIN totals USING (country)
            QUALIFY count(*) OVER (PARTITION BY country, description) * 50 >= total)
        SELECT a.country, list_sort(list_distinct([a.description, b.description])), count(*) AS n, n / a.total
        FROM common a JOIN common b USING (country, invoice_no) WHERE a.description <= b.description
        GROUP BY a.country, a.description, b.description, a.total HAVING n >= 5 AND n * 50 >= a.total ORDER BY ALL""",
    )
    assert len(expected) > 1000
    assert found == expected
