"""Ids are equal, and sort, exactly as DuckDB says, however many blocks they arrive in."""

import pytest
from helpers import refused, rows

from dbmine.engine.job import BLOCK_ROWS
from dbmine.kernels import ids

SINGLES = "SELECT items[1], count FROM fpgrowth(sales, min_count := 1, max_size := 1) ORDER BY 1"
GROUPED = "SELECT item, count(DISTINCT basket) FROM sales WHERE item IS NOT NULL GROUP BY 1 ORDER BY 1"


@pytest.mark.parametrize(
    "item",
    [
        "hash(n) % 1000",
        "(hash(n) % 1000)::INTEGER * 1000003",
        f"CASE WHEN n < {2 * BLOCK_ROWS} THEN n % 999 ELSE -(n % 999) END",
        "CASE WHEN n % 3 > 0 THEN (hash(n % 70000) >> 1)::BIGINT END",
        "CASE WHEN n % 3 > 0 THEN repeat('ab', n % 13) || n % 7000 END",
        "DATE '2000-01-01' + (n % 500)::INTEGER",
        "n % 3 = 0",
        "1",
    ],
)
def test_many_blocks(con, item):
    con.execute(
        f"CREATE TABLE sales AS SELECT hash(n % 50000) AS basket, {item} AS item FROM range({3 * BLOCK_ROWS}) t(n)"
    )
    assert rows(con, SINGLES) == rows(con, GROUPED)


def test_ids_that_only_begin_and_end_as_their_codes_do(con):
    con.execute("CREATE TABLE sales AS SELECT 1 AS basket, unnest([0, -7, 2]) AS item")
    assert rows(con, "SELECT items FROM fpgrowth(sales, min_count := 1, kind := 'closed')") == [([-7, 0, 2],)]


def test_rows_that_are_all_alike(con):
    con.execute("CREATE VIEW sales AS SELECT 1 AS basket, 2 AS item FROM range(10000)")
    assert rows(con, SINGLES) == [(2, 1)]


@pytest.mark.parametrize(
    ("kind", "values", "counts"),
    [
        ("DOUBLE", "['0.0', '-0.0', 'nan', '-nan', 'inf', '-inf', '-1']", [1, 1, 2, 1, 2]),
        ("BIGINT", "[-9223372036854775808, 9223372036854775807, 0, -1]", [1, 1, 1, 1]),
        ("INTERVAL", "['1 month', '30 days', '1 day']", [1, 2]),
        ("VARCHAR", "['', '', chr(0), 'a' || chr(0), 'a', 'A']", [2, 1, 1, 1, 1]),
        ("VARCHAR", "['']", [1]),
        ("VARCHAR", "[NULL]", []),
        ("DATE", "[NULL]", []),
        ("VARCHAR COLLATE NOCASE", "['b', 'a', 'B', 'A', 'a']", [3, 2]),
        ("VARCHAR COLLATE NOACCENT", "['é', 'e', 'f']", [2, 1]),
        ("VARCHAR COLLATE NFC", "['é', 'e' || chr(769), 'f']", [1, 2]),
    ],
)
def test_equality_is_duckdbs(con, kind, values, counts):
    con.execute(
        f"CREATE TABLE sales(item {kind}, basket BIGINT); INSERT INTO sales FROM unnest({values}) WITH ORDINALITY"
    )
    assert [count for _, count in rows(con, SINGLES)] == counts == [count for _, count in rows(con, GROUPED)]


def test_a_collation_holds_for_groups_baskets_lists_and_arguments(con):
    con.execute("""CREATE TABLE sales(store VARCHAR COLLATE NOCASE, basket VARCHAR COLLATE NOCASE,
            item VARCHAR COLLATE NOCASE);
        INSERT INTO sales VALUES ('n', 'x', 'Tea'), ('N', 'X', 'jam'), ('n', 'y', 'tea'), ('n', 'Y', 'jam');
        CREATE VIEW carts AS SELECT list(item) AS item FROM sales GROUP BY basket""")
    found = rows(con, "FROM association_rules(sales, group_by := ['store'], antecedent_has := ['tea'])")
    assert [row[:4] for row in found] == [("N", ["Tea"], ["jam"], 2)]
    assert (["jam", "Tea"], 2, 1.0) in rows(con, "FROM fpgrowth(carts, basket := NULL)")


def test_texts_that_share_a_hash_stay_apart(con, monkeypatch):
    hash_texts = ids.hash_texts

    def weak_hash(offsets, data, hashes):
        hash_texts(offsets, data, hashes)
        hashes &= 3

    monkeypatch.setattr(ids, "hash_texts", weak_hash)
    con.execute(
        "CREATE TABLE sales AS SELECT range AS basket, repeat('x', range % 19) || range % 2 AS item FROM range(500)"
    )
    assert rows(con, SINGLES) == rows(con, GROUPED)


def test_a_type_that_text_cannot_carry_is_refused(con):
    con.execute("CREATE TABLE sales AS SELECT 1 AS basket, 1::UNION(n INTEGER, s VARCHAR) AS item")
    with refused("fpgrowth: column 'item' is of type UNION.*Cast it"):
        rows(con, SINGLES)


@pytest.mark.parametrize(
    ("wanted", "other"),
    [
        ("INTERVAL 1 DAY", "INTERVAL 2 DAY"),
        ("'2020-01-01 00:00:00.000000001'::TIMESTAMP_NS", "'2020-01-01'::TIMESTAMP_NS"),
        ("TIMESTAMPTZ '2020-01-01 00:00:00+05'", "TIMESTAMPTZ '2020-01-01 00:00:00+00'"),
        ("{a: 'x, y'}", "{a: 'x'}"),
        ("from_hex('00ff')", "from_hex('00')"),
        ("0.1::FLOAT", "0.2::FLOAT"),
        ("1.30", "1.20"),
        ("'[a]'", "'a'"),
    ],
)
def test_an_id_given_as_an_argument_finds_itself(con, wanted, other):
    con.execute(f"CREATE TABLE links AS SELECT {other} AS src, {wanted} AS dst")
    for argument in (wanted, f"[{wanted}]"):
        assert rows(con, f"SELECT node = {wanted} FROM pagerank(links, personalize := {argument}) WHERE rank = 1") == [
            (True,)
        ]


@pytest.mark.parametrize(("held", "given"), [("1.3", "1.26"), ("DATE '2020-01-01'", "TIMESTAMP '2020-01-01 10:00'")])
def test_an_argument_is_not_rounded_into_another_id(con, held, given):
    con.execute(f"CREATE TABLE links AS SELECT {held} AS src, {held} AS dst")
    with refused("pagerank: personalize holds .* Give values of that column"):
        rows(con, f"FROM pagerank(links, personalize := [{given}])")


@pytest.mark.parametrize("columns", ["src TEXT COLLATE NOCASE, dst TEXT", "src TEXT, dst TEXT COLLATE NOCASE"])
def test_a_collation_on_either_end_holds_and_spellings_come_from_the_data(con, columns):
    con.execute(f"CREATE TABLE links({columns}); INSERT INTO links VALUES ('a', 'b'), ('B', 'c')")
    assert rows(con, "SELECT node FROM pagerank(links, personalize := 'A') ORDER BY 1") == [("a",), ("B",), ("c",)]


def test_lists_ascend_whatever_the_default_order(con):
    con.execute("SET default_order = 'DESC'; CREATE TABLE carts AS SELECT ['b', 'c', 'a'] AS item FROM range(2)")
    assert rows(con, "SELECT items FROM fpgrowth(carts, basket := NULL, kind := 'closed')") == [(["a", "b", "c"],)]
