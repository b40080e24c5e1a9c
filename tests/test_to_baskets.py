import functools
import itertools
import random
import re
from collections import Counter

import pytest
from helpers import refused, rows, store, value

import dbmine

DRAWS = [
    lambda rng: rng.random(),
    lambda rng: rng.randint(2, 5),
    lambda rng: int(rng.paretovariate(1)) - 9,
    lambda rng: rng.gauss(0, 1e9),
]


def items(con, column, options="bins := 4"):
    query = f"WITH t AS ({column}) SELECT item FROM to_baskets(t, {options}) ORDER BY basket, item"
    return [item for (item,) in rows(con, query)]


def expected_cuts(numbers, bins):
    ordered, distinct = sorted(numbers), sorted(set(numbers))
    if len(distinct) <= bins:
        return distinct
    quantiles = Counter(ordered[len(ordered) * step // bins] for step in range(bins))
    after = [number for before, number in itertools.pairwise(distinct) if quantiles[before] > 1]
    return sorted({*quantiles, *after})


def test_agrees_with_brute_force(con):
    for seed in range(30):
        rng = random.Random(seed)
        size, bins = rng.choice([8, 40, 300]), rng.choice([1, 2, 4, 7])
        draw = functools.partial(rng.choice(DRAWS), rng)
        table = {
            "id": rng.sample(range(1000), size),
            "colour": rng.choices(["red", "a=b", "", None], k=size),
            "member": rng.choices([True, False, None], k=size),
            "hot": rng.choices([0, 1, None], k=size),
            "x": [draw() if row < 4 or rng.random() < 0.8 else None for row in range(size)],
        }
        store(con, **table)
        found = dict(rows(con, f"SELECT basket, list(item) FROM to_baskets(data, bins := {bins}) GROUP BY basket"))
        cuts, ranges = expected_cuts([x for x in table["x"] if x is not None], bins), set()
        for key, colour, member, hot, x in zip(*table.values(), strict=True):
            own = found.pop(key)
            if x is not None:
                low, high, end = re.fullmatch(r"x=\[(.*),(.*)([)\]])", name := own.pop()).groups()
                assert float(low) <= x < float(high) or (x == float(high) and end == "]"), seed
                ranges.add((sum(cut <= x for cut in cuts), name))
            expected = [f"colour={colour}"] * (colour is not None) + ["member"] * bool(member) + ["hot"] * bool(hot)
            assert own == (expected or [None] * (x is None)), seed
        assert not found
        assert len(ranges) == len({name for _, name in ranges}) == len(cuts) <= bins, seed


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("[30, 44, 45, 70]", ["[30,45)", "[45,70]"]),
        ("[-0.0, 0.5, 12345.67, 'inf'::DOUBLE]", ["[0,12345.67)", "[12345.67,inf]"]),
        ("[0.1, 0.2, 0.7, 0.9]::FLOAT[]", ["[0.1,0.7)", "[0.7,0.9]"]),
        ("[1 / 3, 1 / 2, 2 / 3, 8 / 9]", ["[0.3333,0.6666)", "[0.6666,0.8889]"]),
        ("[2 ** 0, 1 + 1e-12, 1 + 2e-12, 2]", ["[1,1.000000000002)", "[1.000000000002,2]"]),
        ("[1, 2, 9007199254740993, 9007199254740995]", ["[1,9007199254740993)", "[9007199254740993,9007199254740995]"]),
        ("[DATE '2024-01-01' + n FOR n IN [0, 1, 2, 3]]", ["[2024-01-01,2024-01-03)", "[2024-01-03,2024-01-04]"]),
        ("[0, 0, 7, 7]", ["[0,7)", "[7,7]"]),
    ],
)
def test_ranges_are_spelled_short_and_true(con, values, expected):
    assert items(con, f"SELECT unnest({values}) AS x", "bins := 2") == [f"x={name}" for name in expected for _ in "ab"]


def test_a_value_that_fills_several_quantiles_gets_its_own_range(con):
    found = Counter(items(con, "SELECT greatest(range - 89, 0) AS spent FROM range(100)"))
    assert found == {"spent=[0,1)": 90, "spent=[1,10]": 10}


def test_flags_categories_and_missing_values(con):
    table = "FROM (VALUES (1.0, 3, false, 'nan'::DOUBLE), (0.0, 5, true, NULL), (0, NULL, NULL, NULL)) v(hot, n, b, x)"
    assert items(con, table, "categorical := 'n'") == ["hot", "n=3", "b", "n=5", None]
    assert items(con, table, "categorical := ['hot', 'b'], exclude := 'n'") == [
        *("b=false", "hot=1", "b=true", "hot=0", "hot=0")
    ]


def test_a_row_without_items_still_counts_and_one_without_an_id_does_not(con):
    store(con, key=["a", "b", None], id=[1, 1, 1], member=[True, False, True])
    mined = "WITH b AS (FROM to_baskets(data, id := 'key', exclude := 'id')) FROM fpgrowth(b, min_count := 1)"
    assert rows(con, mined) == [(["member"], 1, 0.5)]
    assert rows(con, "FROM to_baskets(data, features := 'id') ORDER BY 1") == [(1, "id"), (2, "id"), (3, "id")]


def test_each_group_has_its_own_ranges(con):
    store(con, shop=[1, 2, 1, 2], x=[10, 0, 20, 1])
    found = rows(con, "FROM to_baskets(data, group_by := 'shop') ORDER BY basket")
    assert found == [(1, 1, "x=[10,20)"), (2, 2, None), (1, 3, "x=[20,20]"), (2, 4, "x")]


def test_many_pages_of_a_wide_table(con):
    flags = ", ".join(f"range % {step} = 0 AS every_{step}" for step in range(2, 150))
    con.execute(f"CREATE TABLE wide AS SELECT 'n' || range AS name, {flags} FROM range(20000)")
    con.execute("CREATE TABLE found AS FROM to_baskets(wide)")
    assert value(con, "SELECT count(*) FROM found WHERE item = 'name=n' || (basket - 1)") == 20000
    flagged = "SELECT count(*), max((basket - 1) % item[7:]::INT) FROM found WHERE item LIKE 'every%'"
    assert rows(con, flagged) == [(sum(len(range(0, 20000, step)) for step in range(2, 150)), 0)]


@pytest.mark.parametrize("column", ["[1]", "['a']", "{a: 1}"])
def test_a_nested_column_is_refused(con, column):
    with refused("to_baskets: column 'x' is .*exclude := \\['x'\\]"):
        items(con, f"SELECT {column} AS x")


def test_max_results(con):
    store(con, shop=[1, 1, 2], x=["a", "b", "c"])
    assert len(rows(con, "FROM to_baskets(data, max_results := 6, categorical := 'shop')")) == 6
    with refused("to_baskets: .*max_results"):
        rows(con, "FROM to_baskets(data, max_results := 5, categorical := 'shop')")
    with pytest.warns(dbmine.DbmineWarning, match="shop = 1"):
        found = rows(con, "FROM to_baskets(data, max_results := 1, group_by := 'shop', on_group_error := 'skip')")
    assert found == [(2, 3, "x=c")]


def test_rules_about_the_titanic(con, public):
    people = public("tables/titanic")
    rules = f"""WITH baskets AS (FROM to_baskets({people}, features := ['sex', 'pclass', 'age', 'survived'],
        categorical := 'pclass')) FROM association_rules(baskets, consequent_in := ['survived'])"""
    found = value(con, f"SELECT (support, confidence) FROM ({rules}) WHERE antecedent = ['pclass=1', 'sex=female']")
    assert found == (91 / 891, 91 / 94)
