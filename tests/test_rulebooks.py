import itertools
import random

import brute_patterns as brute
import pytest
from helpers import close, refused, rows, store, value

import dbmine


def random_case(con, rng, count=None):
    """Hand-made rules: unsorted, with repeats, ties, empty antecedents, and items that no basket holds."""
    items = rng.choice([4, 12, 60])
    baskets = [rng.choices(range(items), k=rng.randint(0, 7)) for _ in range(count or rng.choice([1, 70, 200]))] + [[0]]
    rules = [
        (
            rng.choices(range(items + 1), k=rng.choice([0, 1, 1, 1, 2, 2, 2, 3])),
            rng.choices(range(items + 2), k=rng.choice([1, 1, 2])),
            rng.randint(1, 4) / 4,
            rng.randint(1, 3) / 2,
        )
        for _ in range(rng.choice([8, 60]))
    ]
    brute.load(con, baskets)
    columns = map(list, zip(*rules, strict=True))
    store(con, "rules", **dict(zip(["antecedent", "consequent", "confidence", "lift"], columns, strict=True)))
    return [set(basket) for basket in baskets], rules


def recommendations(baskets, rules, top, by_lift=False):
    offers = sorted(
        ((-lift, -confidence) if by_lift else (-confidence, -lift), item, len(set(x)), sorted(set(x)), confidence, lift)
        for x, y, confidence, lift in rules
        for item in y
    )
    for number, basket in enumerate(baskets):
        best = {}
        for _, item, _, antecedent, confidence, lift in offers:
            if item not in basket and basket.issuperset(antecedent):
                best.setdefault(item, (number, item, confidence, lift, antecedent, len(best) + 1))
        yield from itertools.islice(best.values(), top)


def evaluation(baskets, rules):
    for rule in rules:
        x, y, n = set(rule[0]), set(rule[1]), len(baskets)
        both, left, right = (sum(items <= basket for basket in baskets) for items in (x | y, x, y))
        yield *rule, both, both / left if left else None, both * n / (left * right) if left * right else None, both / n


def test_recommend_agrees_with_brute_force(con):
    for seed in range(25):
        rng = random.Random(seed)
        baskets, rules = random_case(con, rng, count=9000 * (seed == 0))
        top, by = rng.choice([1, 2, 5, None]), rng.choice(["confidence", "lift"])
        found = rows(con, f"FROM recommend(rules, sales, top := {top or 'NULL'}, rank_by := '{by}') ORDER BY 1, rank")
        assert found == list(recommendations(baskets, rules, top, by == "lift")), seed


@pytest.mark.filterwarnings("ignore:.*in no basket")
def test_evaluate_rules_agrees_with_brute_force(con):
    for seed in range(20):
        baskets, rules = random_case(con, random.Random(seed), count=9000 * (seed == 0))
        found = rows(con, "SELECT * EXCLUDE (new_p_value) FROM evaluate_rules(rules, sales)")
        assert sorted(found, key=str) == sorted(evaluation(baskets, rules), key=str), seed


@pytest.fixture
def shop(con):
    return con.execute("""CREATE TABLE sales AS SELECT ['north', 'south', NULL][basket % 3 + 1] AS store,
            basket % 2 AS month, basket, item FROM range(150) b(basket), range(7) i(item)
        WHERE hash(basket * 7 + item) % 10 < 3 + (item + basket) % 3;
        CREATE TABLE local AS FROM association_rules(sales, group_by := 'store', min_count := 4, max_consequent := 2);
        CREATE TABLE overall AS FROM association_rules(sales, min_count := 9, min_confidence := 0.3);
        CREATE TABLE tree AS SELECT range AS item, 10 + range // 2 AS parent FROM range(7)""")


@pytest.mark.parametrize(
    ("mining", "using"), [("", ""), (", group_by := ['store', 'month']", ""), (", taxonomy := tree",) * 2]
)
def test_rules_keep_their_measures_on_the_baskets_that_they_came_from(shop, mining, using):
    shop.execute(f"CREATE VIEW mined AS FROM association_rules(sales, min_count := 3 {mining})")
    measures = "(count, confidence, lift, support, p_value)"
    same = f"{measures} = {measures.replace('(', '(new_').replace(' ', ' new_')}"
    found = rows(shop, f"SELECT count(*), bool_and({same}) FROM evaluate_rules(mined, sales {using})")
    assert found == [(value(shop, "SELECT count(*) FROM mined"), True)]


@pytest.mark.parametrize("function", ["recommend", "evaluate_rules"])
@pytest.mark.parametrize(("rules", "groups"), [("local", None), ("local", ["month", "store"]), ("overall", ["store"])])
def test_each_group_meets_the_rules_that_apply_to_it(shop, function, rules, groups):
    shop.execute(f"CREATE TABLE found AS FROM {function}({rules}, sales, group_by := {groups or 'NULL'})")
    keys, seen = ", ".join(groups or ["store"]), 0
    for key in rows(shop, f"SELECT DISTINCT {keys} FROM sales"):
        own = dict(zip(groups or ["store"], key, strict=True))
        where = " AND ".join(f"{name} IS NOT DISTINCT FROM ${name}" for name in own)
        book = "SELECT * EXCLUDE (store) FROM local WHERE store IS NOT DISTINCT FROM $store"
        alone = f"WITH r AS ({book if rules == 'local' else 'FROM overall'}), s AS (FROM sales WHERE {where})"
        expected = rows(shop, f"{alone} FROM {function}(r, s) ORDER BY ALL", own)
        assert close(rows(shop, f"SELECT * EXCLUDE ({keys}) FROM found WHERE {where} ORDER BY ALL", own), expected)
        seen += len(expected)
    assert 0 < seen == value(shop, "SELECT count(*) FROM found")


def test_a_group_without_baskets_keeps_its_rules_and_one_without_rules_gets_nothing(shop):
    shop.execute("CREATE TABLE later AS SELECT * REPLACE (if(store = 'north', 'east', store) AS store) FROM sales")
    query = "SELECT count(*), sum(new_count), count(new_lift) FROM evaluate_rules(local, later) WHERE store = 'north'"
    assert rows(shop, query) == [(value(shop, "SELECT count(*) FROM local WHERE store = 'north'"), 0, 0)]
    assert rows(shop, "SELECT DISTINCT store FROM recommend(local, later) ORDER BY 1") == [("south",), (None,)]


def test_the_rules_of_several_groups_are_pooled_only_if_asked(shop):
    shop.execute("CREATE TABLE anywhere AS SELECT basket, item FROM sales WHERE store = 'north'")
    with refused("recommend: the rules differ in 'store'.*Add that column.*group_by := \\[\\]"):
        rows(shop, "FROM recommend(local, anywhere)")
    northern = "WITH r AS (SELECT row_number() OVER () AS rule_id, * FROM local WHERE store = 'north')"
    expected = rows(shop, "SELECT * EXCLUDE (store) FROM recommend(local, sales) WHERE store = 'north' ORDER BY ALL")
    assert rows(shop, f"{northern} FROM recommend(r, anywhere) ORDER BY ALL") == expected != []
    assert value(shop, "SELECT count(*) FROM recommend(local, anywhere, group_by := [])") >= len(expected)


@pytest.mark.parametrize("name", ["id", "name"])
def test_an_id_or_a_name_is_a_group_unless_each_rule_has_its_own(shop, name):
    with refused(f"the rules differ in '{name}'"):
        rows(shop, f"WITH r AS (SELECT * RENAME (store AS {name}) FROM local) FROM recommend(r, sales)")
    named = f"WITH r AS (SELECT row_number() OVER () AS {name}, * FROM overall) FROM recommend(r, sales) ORDER BY ALL"
    assert rows(shop, named) == rows(shop, "FROM recommend(overall, sales) ORDER BY ALL") != []


def test_rules_of_each_basket_are_not_pooled(con):
    store(con, "rules", shopper=[1, 2], antecedent=[["tea"]] * 2, consequent=[["jam"], ["ham"]], confidence=[1, 1])
    store(con, "sales", shopper=[1, 2], item=["tea"] * 2)
    call = "SELECT basket, item FROM recommend(rules, sales, basket := 'shopper' {}) ORDER BY ALL"
    with refused("the rules differ in 'shopper'.*only its own, pass group_by := \\['shopper'\\]"):
        rows(con, call.format(""))
    assert rows(con, call.format(", group_by := ['shopper']")) == [(1, "jam"), (2, "ham")]


@pytest.fixture
def dairy(con):
    brute.load(con, [["milk", "bread"], ["cheese", "bread"], ["tea"]] * 10)
    store(con, "tree", item=["milk", "cheese"], parent=["dairy", "dairy"])
    return con.execute("CREATE TABLE rules AS FROM association_rules(sales, taxonomy := tree, min_confidence := 0.9)")


@pytest.mark.parametrize("function", ["recommend", "evaluate_rules"])
def test_a_forgotten_taxonomy_is_refused(dairy, function, tmp_path):
    dairy.execute(f"COPY rules TO '{tmp_path}/rules.csv'")
    for rules in ["rules", f"'{tmp_path}/rules.csv'"]:
        with refused(f"{function}: the rules hold categories.*taxonomy := "):
            rows(dairy, f"FROM {function}({rules}, sales)")


def test_only_rules_with_a_category_need_the_taxonomy(dairy):
    flags = rows(dairy, "SELECT DISTINCT has_category, 'dairy' IN antecedent || consequent FROM rules ORDER BY ALL")
    assert flags == [(False, False), (True, True)]
    later = "WITH plain AS (FROM rules WHERE NOT has_category), later AS (FROM sales WHERE item <> 'milk')"
    assert rows(dairy, f"{later} SELECT new_count FROM evaluate_rules(plain, later) ORDER BY 1") == [(0,), (10,)]


def test_rules_that_do_not_show_their_categories_get_a_warning(dairy):
    with pytest.warns(dbmine.DbmineWarning, match="2 of 4 rules .* such as 'dairy'.*taxonomy"):
        rows(dairy, "WITH bare AS (SELECT antecedent, consequent FROM rules) FROM evaluate_rules(bare, sales)")


def test_a_shared_column_after_the_antecedent_is_ambiguous(shop):
    shop.execute("CREATE TABLE moved AS SELECT * EXCLUDE (store), store FROM local")
    with refused("both have the column 'store'.*group_by := \\['store'\\].*group_by := \\[\\]"):
        rows(shop, "FROM recommend(moved, sales)")
    expected = rows(shop, "FROM recommend(local, sales) ORDER BY ALL")
    assert rows(shop, "FROM recommend(moved, sales, group_by := 'store') ORDER BY ALL") == expected
    assert shop.sql("FROM recommend(moved, sales, group_by := [])").columns[0] == "basket"


@pytest.mark.parametrize("file", ["rules.parquet", "rules.csv", "rules.json"])
@pytest.mark.parametrize(
    "item", ["item", "'it''s, [' || item", "item::VARCHAR::ENUM('0', '1', '2', '3', '4', '5', '6')"]
)
def test_rules_from_a_file(shop, tmp_path, file, item):
    shop.execute(f"""CREATE TABLE typed AS
        SELECT store::ENUM('north', 'south') AS store, basket, {item} AS item FROM sales;
        CREATE TABLE rules AS FROM association_rules(typed, group_by := 'store', min_count := 4);
        COPY rules TO '{tmp_path / file}'""")
    expected = rows(shop, "FROM recommend(rules, typed) ORDER BY basket, rank")
    assert expected
    assert rows(shop, f"FROM recommend('{tmp_path / file}', typed) ORDER BY basket, rank") == expected


def test_rules_are_read_once_and_keep_any_columns(shop):
    stream = shop.sql('SELECT 1 AS "rule", {a: [1]} AS "kept ""1", * FROM overall').to_arrow_table().to_reader()
    found = shop.sql("FROM evaluate_rules(stream, sales, prefix := 'next ')").to_arrow_table()
    assert found.column_names[:-4] == [*stream.schema.names, "next count"]
    assert found["next count"].to_pylist() == found["count"].to_pylist() != []


def test_python_takes_a_relation_of_rules_and_lists_of_items(shop):
    carts = shop.sql("SELECT list(item) AS item FROM sales GROUP BY basket ORDER BY basket").to_arrow_table()
    rules = dbmine.association_rules(carts, basket=None, min_count=9, min_confidence=0.3)
    found = dbmine.recommend(rules.select("antecedent, consequent, confidence"), carts, basket=None, top=None)
    numbered = "WITH n AS (SELECT dense_rank() OVER (ORDER BY basket) AS basket, item FROM sales)"
    expected = rows(shop, f"{numbered} SELECT basket, item, confidence, NULL FROM recommend(overall, n, top := 9)")
    assert sorted(row[:4] for row in found.fetchall()) == sorted(expected) != []


def test_a_taxonomy_lets_a_category_lead_to_an_item_and_never_offers_the_baskets_own(con):
    brute.load(con, [["milk"]])
    store(con, "tree", item=["milk"], parent=["dairy"])
    store(con, "rules", antecedent=[["dairy"], ["milk"]], consequent=[["bread"], ["dairy"]], confidence=[0.5, 1.0])
    assert rows(con, "SELECT item, antecedent FROM recommend(rules, sales, taxonomy := tree)") == [("bread", ["dairy"])]


@pytest.mark.parametrize(
    ("call", "rules", "message"),
    [
        ("recommend", "SELECT antecedent, consequent FROM overall", "rules: the table has no column 'confidence'"),
        ("evaluate_rules", "FROM sales", "rules: the table has no column 'antecedent'.*first"),
        ("recommend", "SELECT * REPLACE (NULL AS confidence) FROM overall", "rules: a rule's confidence is NULL"),
        ("recommend", "SELECT * REPLACE ([1, NULL] AS antecedent) FROM overall", "rules: a side .* holds NULL"),
        ("evaluate_rules", "SELECT * REPLACE (NULL AS antecedent) FROM overall", "rules: a side of a rule is NULL"),
        ("evaluate_rules", "SELECT * REPLACE ([] AS consequent) FROM overall", "rules: .* consequent is empty"),
        ("recommend", "SELECT * REPLACE (1 AS consequent) FROM overall", "rules: column 'consequent' is INTEGER"),
        ("recommend", "SELECT * REPLACE ('[''1'' ''2'']' AS antecedent) FROM overall", "rules: .* is text"),
        ("recommend", "SELECT * REPLACE (['a'] AS antecedent) FROM overall", "the ids must be of one type"),
        ("evaluate_rules", "SELECT *, 1 AS new_lift FROM overall", "rules: there is a column 'new_lift'.*prefix"),
    ],
)
def test_bad_rules(shop, call, rules, message):
    with refused(f"{call}: {message}"):
        rows(shop, f"WITH bad AS ({rules}) FROM {call}(bad, sales)")


@pytest.mark.parametrize("function", ["recommend", "evaluate_rules"])
def test_max_results_and_no_rules(shop, function):
    count = f"SELECT count(*) FROM {function}"
    for rules in ["overall", "local"]:
        total = value(shop, f"{count}({rules}, sales)")
        assert value(shop, f"{count}({rules}, sales, max_results := {total})") == total
        with refused(f"{function}: .*max_results"):
            rows(shop, f"{count}({rules}, sales, max_results := {total - 1})")
        assert value(shop, f"WITH none AS (FROM {rules} LIMIT 0) {count}(none, sales)") == 0
    shop.execute(
        "DELETE FROM local WHERE store IS NULL OR store = 'north' AND (len(antecedent) > 1 OR 1 IN consequent)"
    )
    small = value(shop, f"{count}(local, sales) WHERE store = 'north'")
    with pytest.warns(dbmine.DbmineWarning, match="store = 'south'"):
        assert value(shop, f"{count}(local, sales, max_results := {small}, on_group_error := 'skip')") == small > 0
