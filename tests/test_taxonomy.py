import random

import brute_patterns as brute
import pytest
from helpers import close, refused, rows, store, value

import dbmine

miners = pytest.mark.parametrize("miner", ["fpgrowth", "apriori"])


def store_links(con, links):
    store(con, "tree", item=[item for item, _ in links], parent=[parent for _, parent in links])


def random_case(con, rng):
    """Items may have several parents or none, links may repeat, and baskets may hold categories themselves."""
    names = rng.sample(range(40), rng.choice([4, 9, 11]))
    links = [
        (name, rng.choice(names[at + 1 :])) for at, name in enumerate(names[:-1]) for _ in range(rng.randint(0, 2))
    ]
    links = links or [(names[0], names[1])]
    baskets = [rng.choices(names[: rng.choice([3, 7, 11])], k=rng.randint(0, 4)) for _ in range(rng.choice([3, 60]))]
    baskets.append(names[:1])
    brute.load(con, baskets)
    store_links(con, [*links, (names[-1], None), (None, names[0])])
    return baskets, links


def mine(con, call):
    return sorted((tuple(items), count) for items, count in rows(con, f"SELECT items, count FROM {call}"))


@miners
@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
def test_itemsets_agree_with_brute_force(con, miner, kind):
    for seed in range(12):
        rng = random.Random(f"{miner} {kind} {seed}")
        baskets, links = random_case(con, rng)
        min_count, max_size = rng.choice([1, 2, 5]), rng.choice([None, None, 1, 2, 3])
        options = f"min_count := {min_count}, kind := '{kind}', max_size := {max_size or 'NULL'}"
        expected = brute.itemsets(baskets, min_count, kind, max_size, links)
        assert mine(con, f"{miner}(sales, taxonomy := tree, {options})") == sorted(expected.items()), seed


def test_rules_agree_with_brute_force(con):
    for seed in range(12):
        rng = random.Random(seed)
        baskets, links = random_case(con, rng)
        options = {"min_confidence": rng.choice([0, 0.6]), "max_consequent": 2, "non_redundant": seed % 2 == 0}
        found = dbmine.association_rules("sales", taxonomy="tree", min_count=2, con=con, **options).fetchall()
        expected = brute.rules(baskets, 2, taxonomy=links, **options)
        assert close(sorted(((tuple(x), tuple(y)), rest) for x, y, *rest, _ in found), sorted(expected.items())), seed
        parents = {parent for item, parent in links if item is not None}
        assert all(has_category == bool(parents & {*x, *y}) for x, y, *_, has_category in found), seed


def test_the_example_of_srikant_and_agrawal(con):
    baskets = [["shirt"], ["jacket", "boots"], ["ski pants", "boots"], ["shoes"], ["shoes"], ["jacket"]]
    brute.load(con, baskets)
    groups = {"outerwear": ["jacket", "ski pants"], "clothes": ["outerwear", "shirt"], "footwear": ["shoes", "boots"]}
    store_links(con, [(item, parent) for parent, items in groups.items() for item in items])
    call = "association_rules(sales, taxonomy := tree, min_support := 0.3, min_confidence := 0.6)"
    assert rows(con, f"SELECT antecedent[1], consequent[1], confidence FROM {call} ORDER BY ALL") == [
        ("boots", "clothes", 1),
        ("boots", "outerwear", 1),
        ("outerwear", "boots", 2 / 3),
        ("outerwear", "footwear", 2 / 3),
    ]


@miners
def test_each_group_gets_what_it_would_get_alone(con, miner):
    baskets, links = random_case(con, random.Random(5))
    con.execute("CREATE TABLE stores AS SELECT basket % 2 AS store, * FROM sales")
    con.execute(f"CREATE TABLE found AS FROM {miner}(stores, taxonomy := tree, min_count := 1, group_by := 'store')")
    for part in range(2):
        expected = brute.itemsets(baskets[part::2], 1, taxonomy=links)
        assert mine(con, f"found WHERE store = {part}") == sorted(expected.items())


@miners
def test_a_deep_chain(con, miner):
    brute.load(con, [[0, -1], [0], [700]])
    store_links(con, [(level, level + 1) for level in range(1500)])
    found = dict(mine(con, f"{miner}(sales, taxonomy := tree, min_count := 1)"))
    singles = {(level,): 2 + (level >= 700) for level in range(1501)}
    assert found == singles | {(-1, level): 1 for level in range(1501)} | {(-1,): 1}


@pytest.mark.parametrize(
    ("links", "cycle"),
    [
        ("('a', 'a')", "'a' -> 'a'"),
        ("('a', 'b'), ('b', 'c'), ('c', 'd'), ('d', 'b'), ('d', 'e')", "'b' -> 'c' -> 'd' -> 'b'"),
        ("('y', 'x'), ('x', 'y')", "'x' -> 'y' -> 'x'"),
    ],
)
@pytest.mark.parametrize("function", ["fpgrowth", "apriori", "association_rules"])
def test_a_cycle_is_named(con, function, links, cycle):
    brute.load(con, [["a"]])
    with refused(f"{function}: taxonomy: .* the cycle {cycle}\\."):
        rows(con, f"WITH tree(item, parent) AS (VALUES {links}) FROM {function}(sales, taxonomy := tree)")


def test_types_and_shapes(con):
    con.execute("""CREATE TABLE carts AS SELECT ['Milk', 'tea']::ENUM('tea', 'Milk')[] AS item FROM range(2);
        CREATE TABLE tree AS SELECT 'Milk' AS Item, 'dairy' AS PARENT; CREATE TABLE bare AS FROM tree LIMIT 0;
        CREATE TABLE shouted AS SELECT range AS basket, 'MILK' COLLATE NOCASE AS item FROM range(2);
        CREATE TABLE numbered AS SELECT 1 AS basket, 2 AS item""")
    maximal = "fpgrowth(carts, basket := NULL, kind := 'maximal', taxonomy := {})"
    assert mine(con, maximal.format("tree")) == [(("Milk", "tea"), 2), (("dairy", "tea"), 2)]
    assert mine(con, maximal.format("bare")) == [(("Milk", "tea"), 2)]
    assert mine(con, "fpgrowth(shouted, taxonomy := tree)") == [(("MILK",), 2), (("dairy",), 2)]
    with refused("item is INTEGER, the taxonomy's item is VARCHAR.* Cast"):
        rows(con, "FROM fpgrowth(numbered, taxonomy := tree)")
    with refused("taxonomy: the table has no column 'parent'"):
        rows(con, "FROM fpgrowth(numbered, taxonomy := numbered)")


@miners
def test_max_results_counts_only_the_sets_that_are_allowed(con, miner):
    brute.load(con, [list(range(6))])
    store_links(con, [(item, item + 10) for item in range(6)])
    query = f"SELECT count(*) FROM {miner}(sales, taxonomy := tree, min_count := 1, max_results := {{}})"
    assert value(con, query.format(3**6 - 1)) == 3**6 - 1
    with refused("max_results"):
        rows(con, query.format(3**6 - 2))
    brute.load(con, [list(range(40))])
    store_links(con, [(item, item + 100) for item in range(40)])
    with refused("max_results"):
        rows(con, query.format(10**9))


def test_groceries(con, public):
    """The same as mining baskets that hold the categories too, and dropping the sets with an item's own."""
    con.execute(f"""CREATE TABLE sales AS FROM {public("baskets/groceries")};
        CREATE TABLE levels AS SELECT item, 'group ' || level2 AS middle, 'aisle ' || level1 AS top, level2
        FROM {public("baskets/groceries_taxonomy")};
        CREATE TABLE tree AS SELECT item, middle AS parent FROM levels UNION SELECT middle, top FROM levels;
        CREATE TABLE lines AS SELECT [item, parent] AS line FROM tree UNION SELECT [item, top] FROM levels;
        CREATE TABLE extended AS SELECT basket, unnest([item, middle, top]) AS item FROM sales JOIN levels USING (item)
        """)
    plain = "fpgrowth(extended, min_support := 0.06) ANTI JOIN lines ON list_has_all(items, line)"
    expected = mine(con, plain)
    assert any(len(items) > 3 for items, _ in expected)
    assert mine(con, "fpgrowth(sales, taxonomy := tree, min_support := 0.06)") == expected
    assert mine(con, "apriori(sales, taxonomy := tree, min_support := 0.06)") == expected
    sets = "SELECT DISTINCT list_sort(antecedent || consequent) AS items, count FROM association_rules"
    rules = f"({sets}(sales, taxonomy := tree, min_support := 0.06, min_confidence := 0))"
    assert mine(con, rules) == [row for row in expected if len(row[0]) > 1]
    with refused("the cycle '(.*)' -> '\\1'.*rename"):
        rows(con, "WITH t AS (SELECT item, level2 AS parent FROM levels) FROM fpgrowth(sales, taxonomy := t)")
