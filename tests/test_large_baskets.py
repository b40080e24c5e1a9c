"""The basket miners through the spool and on a cluster, against themselves in memory."""

import os
import signal
from unittest import mock

import pytest
from helpers import refused, rows
from places import in_memory, limited, on_cluster, spooled, write_files

import dbmine
from dbmine.algorithms.patterns import BasketMiner, shards
from dbmine.algorithms.patterns.spread import SpreadBaskets
from dbmine.engine.cluster import ClusterParts
from dbmine.engine.parts import LocalParts

# Baskets of eight, some items of which follow a theme. Each basket's rows are far apart.
SALES = """SELECT b AS basket, CASE WHEN b % 11 > 0 THEN b % 3 END AS store, b % 2 AS till,
        CASE WHEN hash(n) % 50 = 0 THEN NULL WHEN n // {baskets} < 4 THEN (hash(b) % 40 * 3 + hash(-n) % 5)::BIGINT
            ELSE floor(300 * pow(hash(-n) / 2 ** 64, 3))::BIGINT END AS item
    FROM (SELECT n, n % {baskets} AS b FROM range(8 * {baskets}) t(n))"""
FEW = SALES.format(baskets=3000)
DENSE = "SELECT n // 12 AS basket, (hash(n) % 14)::BIGINT * (n // 12 % 5 // 4 + 1) AS item FROM range(60000) t(n)"
AISLES = """WITH aisles AS (SELECT n AS item, 1000 + n // 7 AS parent FROM range(100) t(n)
    UNION ALL SELECT 1000 + n, 2000 + n % 2 FROM range(9) t(n)) """
KINDS = {
    f"{kind}{size}": f"kind := '{kind}'{size}"
    for kind in ("all", "closed", "maximal")
    for size in ("", ", max_size := 3")
}


def retyped(basket, item):
    return f"SELECT {basket} AS basket, {item} AS item FROM ({FEW})", "FROM association_rules(source)"


CASES = {
    **{name: (FEW, f"FROM fpgrowth(source, min_count := 2, {kind})") for name, kind in KINDS.items()},
    **{f"dense {name}": (DENSE, f"FROM fpgrowth(source, min_count := 90, {kind})") for name, kind in KINDS.items()},
    "every pair": (FEW, "FROM apriori(source, min_count := 1, max_size := 2)"),
    "groups": (FEW, "FROM apriori(source, min_support := 0.01, kind := 'closed', group_by := ['store', 'till'])"),
    "rules": (FEW, "FROM association_rules(source, min_count := 9, max_consequent := 2, non_redundant := true)"),
    "taxonomy": (FEW, AISLES + "FROM association_rules(source, taxonomy := aisles, consequent_in := [1000, 3])"),
    "dense taxonomy": (DENSE, AISLES + "FROM fpgrowth(source, min_count := 300, taxonomy := aisles, kind := 'closed')"),
    "text": retyped("'no. ' || basket", "'é' || item"),
    "sparse": retyped("hash(basket)", "hash(item)"),
    "dates": retyped("DATE '2000-01-01' + basket::INT", "DATE '1990-01-01' + item::INT"),
    "doubles": retyped("basket // 2 * (basket % 2 - 0.5)::DOUBLE", "item"),
    "lists": (f"SELECT list('i' || item) item FROM ({FEW}) GROUP BY basket", "FROM fpgrowth(source, basket := NULL)"),
    "singles": ("SELECT n AS basket, n % 7 AS item FROM range(9000) t(n)", "FROM fpgrowth(source, kind := 'maximal')"),
}


@pytest.fixture
def small_blocks():
    """Spools all rows, and makes even a few of them into many blocks, shards and rounds."""
    start = LocalParts.__init__

    def begin(self, *arguments):
        start(self, *arguments)
        self.capacity = 1 << 14

    with (
        mock.patch.object(BasketMiner, "most_resident", 0),
        mock.patch.object(LocalParts, "__init__", begin),
    ):
        yield


@pytest.fixture
def planned():
    """Every shard that is planned."""
    found, plan = [], shards._plan
    with mock.patch.object(shards, "_plan", lambda *given: (found.append(one) or one for one in plan(*given))):
        yield found


def ordered(query, source):
    return query.replace("source", source) + " ORDER BY ALL"


@pytest.mark.parametrize("name", CASES)
def test_the_spool_gives_the_same_rows(con, name, request, planned):
    source, query = CASES[name]
    con.execute(f"SET threads = 2; CREATE TABLE sales AS {source}")
    expected = rows(con, ordered(query, "sales"))
    assert expected
    assert not planned
    request.getfixturevalue("small_blocks")
    assert rows(con, ordered(query, "sales")) == expected
    assert any(shard.rows for shard in planned) if source is DENSE else planned


@pytest.mark.parametrize("name", ["text", "dates", "doubles", "lists", "taxonomy", "closed"])
def test_a_cluster_gives_the_same_rows(name, cluster, tmp_path):
    source, query = CASES[name]
    query = ordered(query, write_files(tmp_path, source))
    assert on_cluster(query, cluster) == in_memory(query)


def test_a_cluster_shards_bit_rows(cluster, tmp_path, planned):
    query = ordered(CASES["dense closed"][1], write_files(tmp_path, DENSE))
    with mock.patch.object(ClusterParts, "capacity", 1 << 16):
        assert on_cluster(query, cluster) == in_memory(query)
    assert any(shard.rows for shard in planned)


def test_shards_outlast_a_killed_worker(own_cluster, tmp_path, planned):
    query, deal, killed = ordered(CASES["groups"][1], write_files(tmp_path, FEW)), ClusterParts.deal, []

    def deal_and_kill(parts, split, count):
        dealt = deal(parts, split, count)
        if planned and not killed:
            dealt.measure()
            killed.append(min(own_cluster.run(os.getpid).values()))
            os.kill(killed[0], signal.SIGKILL)
        return dealt

    with mock.patch.multiple(ClusterParts, capacity=1 << 16, deal=deal_and_kill):
        assert on_cluster(query, own_cluster) == in_memory(query)
    assert killed


@pytest.mark.parametrize(("basket", "expected"), [("''", [(["x"], 1, 1.0)]), ("NULL::TEXT", [])])
def test_a_cluster_takes_fewer_baskets_than_workers(basket, expected, cluster, tmp_path):
    files = write_files(tmp_path, f"SELECT {basket} AS basket, 'x' AS item")
    assert on_cluster(f"FROM fpgrowth({files}, min_count := 1)", cluster) == expected


def test_rows_past_the_memory_limit_are_spooled(tmp_path):
    files = write_files(tmp_path, f"SELECT 'no. ' || basket AS basket, item FROM ({SALES.format(baskets=150_000)})")
    query = f"FROM association_rules({files}, min_support := 0.001) ORDER BY ALL"
    assert spooled(query, tmp_path) == in_memory(query) != []


def test_nothing_frequent_gives_no_rows(con, small_blocks):
    con.execute(f"CREATE TABLE sales AS {FEW}; CREATE TABLE blank AS SELECT basket, NULL::INT AS item FROM sales")
    for call in ("fpgrowth(sales, min_support := 1, kind := 'closed')", "association_rules(blank)"):
        assert rows(con, f"FROM {call}") == []


def test_a_group_past_max_results_is_skipped(con, small_blocks):
    con.execute(f"CREATE TABLE sales AS {FEW} UNION ALL SELECT n % 2, 7, 0, n // 2 FROM range(80) t(n)")
    call = "FROM fpgrowth({}, min_count := 2, max_results := 100_000, group_by := ['store']{}) ORDER BY ALL"
    with refused("in the group store = 7.*past the limit of 100,000"):
        rows(con, call.format("sales", ""))
    with pytest.warns(dbmine.DbmineWarning, match="left out the groups store = 7"):
        found = rows(con, call.format("sales", ", on_group_error := 'skip'"))
    assert found == in_memory(f"WITH others AS ({FEW}) " + call.format("others", ""))


def test_max_results_holds_for_all_workers_together(cluster, tmp_path):
    call = f"SELECT count(*) FROM fpgrowth({write_files(tmp_path, FEW)}, min_count := 2, max_results := {{}})"
    [(count,)] = in_memory(call.format(10**6))
    assert on_cluster(call.format(count), cluster) == [(count,)]
    with refused(f"past the limit of {count - 1:,}"):
        on_cluster(call.format(count - 1), cluster)


@pytest.mark.parametrize(
    ("items", "call", "what"),
    [
        (23, "fpgrowth(sales, min_count := 1)", "the itemsets would take over"),
        (23, "apriori(sales, min_count := 1)", r"the table of [\d,]+ frequent itemsets would take about"),
        (19, "association_rules(sales)", "the table of 524,267 frequent itemsets would take about 38 MB"),
        (14, "association_rules(sales, min_confidence := 0, max_consequent := NULL)", "the 4,619,160 rules would take"),
    ],
)
def test_results_past_the_memory_limit_are_refused_with_their_size(items, call, what, tmp_path):
    with limited(tmp_path) as con:
        # Each basket lacks one item, so that no two sets have the same baskets.
        con.execute(f"CREATE TABLE sales AS FROM range({items}) a(basket), range({items}) b(item) WHERE basket <> item")
        with refused(what + ".*memory_limit is 32 MB"):
            rows(con, f"FROM {call}")


@pytest.mark.parametrize(("kind", "count"), [("closed", 155_381), ("maximal", 48_620)])
def test_shards_sets_need_not_fit_in_memory_to_be_compared(kind, count, tmp_path, planned):
    """Each basket lacks one of 18 items, so every set of up to 9 is frequent and closed."""
    with limited(tmp_path, "16MB") as con, mock.patch.object(BasketMiner, "most_resident", 0):
        con.execute("CREATE TABLE sales AS FROM range(18) a(basket), range(18) b(item) WHERE basket <> item")
        with mock.patch.object(SpreadBaskets, "is_whole", False):
            assert rows(con, f"SELECT count(*) FROM fpgrowth(sales, min_count := 9, kind := '{kind}')") == [(count,)]
    assert planned


def test_a_basket_past_the_memory_limit_is_refused(tmp_path):
    with limited(tmp_path) as con, refused("the largest baskets would take about 64 MB"):
        rows(con, "WITH sales AS (SELECT 1 AS basket, n % 9 AS item FROM range(2000000) t(n)) FROM fpgrowth(sales)")
