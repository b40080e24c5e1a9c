"""C4.5 and CART, against published trees, scikit-learn and brute force."""

import itertools

import numpy as np
import pytest
from helpers import facts, metrics, refused, rows, store, store_points, value
from scipy.special import xlogy
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


def train(con, call):
    con.execute(f"CREATE OR REPLACE TABLE model AS FROM {call}")


def lines(con):
    return value(con, "SELECT text FROM tree_text(model)").splitlines()


def leaves(con):
    return value(con, "SELECT count(*) FROM tree_rules(model)")


def predictions(con, source="data"):
    return con.sql(f"SELECT prediction FROM predict(model, {source})").fetchnumpy()["prediction"]


class TestC45:
    def test_weather(self, con, public):
        train(con, f"c45({public('tables/weather')}, 'play')")
        assert [line.lower() for line in lines(con)] == [
            "outlook = overcast: yes (4)",
            "outlook = rainy",
            "|   windy = false: yes (3)",
            "|   windy = true: no (2)",
            "outlook = sunny",
            "|   humidity <= 75: yes (2)",
            "|   humidity > 75: no (3)",
        ]

    def test_iris(self, con, public):
        train(con, f"c45({public('tables/iris_uci')}, 'species')")
        assert [line.replace("Iris-", "") for line in lines(con)] == [
            "petal_width <= 0.6: setosa (50)",
            "petal_width > 0.6",
            "|   petal_width <= 1.7",
            "|   |   petal_length <= 4.9: versicolor (48/1)",
            "|   |   petal_length > 4.9",
            "|   |   |   petal_width <= 1.5: virginica (3)",
            "|   |   |   petal_width > 1.5: versicolor (3/1)",
            "|   petal_width > 1.7: virginica (46/1)",
        ]

    def test_adult(self, con, public):
        for part in ["train", "test"]:
            con.execute(f"CREATE TABLE {part} AS FROM {public(f'tables/adult_{part}')} WHERE COLUMNS(*) IS NOT NULL")
        train(con, "c45(train, 'income')")
        assert 1 - metrics(con, "test")["accuracy"] < 0.1554

    def test_a_missing_value_is_shared_among_branches(self, con):
        store(con, c=["a"] * 6 + ["b"] * 3 + [None], y=[0] * 6 + [1] * 4)
        train(con, "c45(data, 'y')")
        assert lines(con) == ["c = a: 0 (6.67/0.67)", "c = b: 1 (3.33)"]
        store(con, c=[None, "new", "a"])
        assert rows(con, "SELECT probability FROM predict(model, data)") == [
            pytest.approx((p,)) for p in (0.4, 0.4, 0.1)
        ]

    def test_a_level_that_a_node_lacks_gets_its_parents_answer(self, con):
        store(con, x=[0] * 20 + [1] * 9, c=[*"abcc"] * 5 + [*"aaaaabbbb"], y=[0] * 20 + [1] * 5 + [2] * 4)
        train(con, "c45(data, 'y')")
        assert lines(con)[-1] == "|   c NOT IN (a, b): 1 (0)"
        store(con, x=[1], c=["c"])
        assert value(con, "SELECT probabilities FROM predict(model, data)") == pytest.approx({0: 0, 1: 5 / 9, 2: 4 / 9})

    @pytest.mark.parametrize("options", ["", ", min_leaf := 1", ", weight := 'w'"])
    def test_an_id_never_wins(self, con, options):
        con.execute("""CREATE TABLE data AS
            SELECT 'n' || range AS id, range % 2 AS y, y = 1 OR range % 8 < 6 AS hint, 5 AS w FROM range(64)""")
        train(con, f"c45(data, 'y', prune := 'none', features := ['id', 'hint']{options})")
        assert rows(con, "SELECT feature FROM tree_nodes(model) WHERE NOT is_leaf") == [("hint",)]

    def test_gain_and_gain_ratio_differ(self, con):
        con.execute("""CREATE TABLE data AS SELECT 'l' || range // 10 AS many, range >= 100 AS y,
            y <> (range % 40 = 0) AS few, hash(range) % 2 = 0 AS noise FROM range(200)""")
        for criterion, root in [("gain", "many"), ("gain_ratio", "few")]:
            train(con, f"c45(data, 'y', criterion := '{criterion}')")
            assert value(con, "SELECT feature FROM tree_nodes(model) WHERE node = 0") == root

    def test_less_confidence_prunes_more_and_no_row_is_lost(self, con):
        con.execute("""CREATE TABLE data AS SELECT nullif(hash(range) % 9, 0) AS x, nullif('c' || hash(-range) % 5,
            'c0') AS c,
            hash(range * 3) % 1000 AS z, hash(range * 7) % 14 < hash(range) % 9 + hash(-range) % 5 AS y
            FROM range(3000)""")
        sizes = []
        for options in ["prune := 'none'", "prune_confidence := 0.5", "prune_confidence := 0.01"]:
            train(con, f"c45(data, 'y', {options})")
            assert value(con, "SELECT sum(count) FROM tree_rules(model)") == pytest.approx(3000)
            sizes.append(leaves(con))
        assert sizes[0] > sizes[1] > sizes[2] > 1

    def test_boosting_helps(self, con, public):
        con.execute(f"""CREATE TABLE data AS FROM {public("tables/letter")}; CREATE VIEW early AS FROM data
            WHERE rowid < 6000;
            CREATE VIEW late AS FROM data WHERE rowid >= 15000""")
        scores = [
            train(con, f"c45(early, 'letter', trees := {n})") or metrics(con, "late")["accuracy"] for n in (1, 10)
        ]
        assert scores[1] > scores[0] + 0.07

    def test_boosting_does_not_learn_noise_by_heart(self, con):
        con.execute("""CREATE TABLE data AS SELECT hash(n) % 20 AS a, 'b' || hash(-n) % 8 AS b, hash(n + 0.5) % 9 AS c,
            'd' || hash(n + 0.25) % 8 AS d, (a > 9) <> (hash(n + 0.75) % 7 = 0) AS y FROM range(1, 3001) t(n)""")
        train(con, "c45(data, 'y', trees := 10)")
        assert rows(con, "SELECT count(*) FROM predict(model, data) WHERE prediction <> (a > 9)") == [(0,)]

    def test_feature_scores(self, con, public):
        found = {row[0]: row[1:] for row in rows(con, f"FROM feature_scores({public('tables/weather')}, 'play')")}
        assert found["outlook"] == pytest.approx((0.2467, 0.1564, 0.1163), abs=1e-4)
        assert found["windy"] == pytest.approx((0.0481, 0.0488, 0.0306), abs=1e-4)
        assert found["humidity"][0] == pytest.approx(0.1518, abs=1e-4)

    def test_feature_scores_count_missing_values_against_a_feature(self, con):
        store(con, x=[0, 0, 1, 1, *[None] * 4], same=[1] * 8, y=[0, 0, 1, 1, 0, 1, 0, 1])
        found = rows(con, "FROM feature_scores(data, 'y') ORDER BY ALL")
        assert found == [("same", 0, 0, 0), ("x", pytest.approx(0.5), pytest.approx(1 / 3), pytest.approx(0.25))]


def risk(kind, y, weights):
    """What a node's rows lose, less any part that no split changes."""
    if kind == "squared_error":
        return np.sum(weights * (y - np.average(y, weights=weights)) ** 2)
    if kind == "poisson":
        events = np.sum(weights * (y > 0))
        return -xlogy(events, events / np.sum(weights * np.abs(y)))
    masses = np.bincount(y, weights)
    return (
        masses.sum() - masses @ masses / masses.sum() if kind == "gini" else -xlogy(masses, masses / masses.sum()).sum()
    )


def stump(con, kind, y, weights, **columns):
    """The risk after the best split. A time is negative if it ends with no event."""
    outcome = {"t": np.abs(y), "y": y > 0} if kind == "poisson" else {"y": y}
    store(con, **columns, **outcome, w=weights)
    call = {"squared_error": "cart_regression(data, 'y'", "poisson": "cart_survival(data, 't', 'y'"}.get(kind)
    options = f"criterion := '{kind}', max_depth := 1, min_leaf := 1, prune := 'none', weight := 'w'"
    train(con, f"""{call or "cart(data, 'y'"}, {options})""")
    condition = value(con, "SELECT condition FROM tree_rules(model)")
    side = con.sql(f"SELECT coalesce({condition}, false) AS side FROM data").fetchnumpy()["side"]
    return risk(kind, y[side], weights[side]) + risk(kind, y[~side], weights[~side])


def outcomes(kind, signal, random, classes):
    noisy = signal + random.normal(size=len(signal))
    if kind == "poisson":
        return np.exp(noisy) * random.choice([-1, 1], len(signal))
    return noisy if kind == "squared_error" else np.floor(noisy).astype(int) % classes


KINDS = ["gini", "entropy", "squared_error", "poisson"]


class TestCart:
    def test_kyphosis(self, con, public):
        train(con, f"cart({public('tables/kyphosis')}, 'kyphosis', min_split := 20, min_leaf := 7, cp := 0.01)")
        assert sorted(rows(con, "SELECT condition, prediction, count, errors FROM tree_rules(model)")) == [
            ('"start" <= 8.5', "present", 19, 8),
            ('"start" > 14.5', "absent", 29, 0),
            ('"start" > 8.5 AND "start" <= 14.5 AND "age" <= 55', "absent", 12, 0),
            ('"start" > 8.5 AND "start" <= 14.5 AND "age" > 111', "absent", 14, 2),
            ('"start" > 8.5 AND "start" <= 14.5 AND "age" > 55 AND "age" <= 111', "present", 7, 3),
        ]
        for cp, size in [(0.0195, 5), (0.0197, 2), (0.176, 2), (0.177, 1)]:
            train(con, f"cart({public('tables/kyphosis')}, 'kyphosis', min_split := 20, min_leaf := 7, cp := {cp})")
            assert leaves(con) == size

    def test_stagec(self, con, public):
        train(con, f"cart_survival({public('tables/stagec')}, 'pgtime', 'pgstat', min_split := 20, cp := 0.01)")
        root, *children = rows(
            con, "SELECT condition, count, prediction, errors FROM tree_nodes(model) WHERE depth < 2 ORDER BY node"
        )
        assert root[1:] == (146, pytest.approx(0.05849, abs=1e-5), pytest.approx(193.4, abs=0.05))
        assert [child[:2] for child in children] == [('"grade" <= 2.5', 61), ('"grade" > 2.5', 85)]

    @pytest.mark.parametrize("kind", KINDS)
    @pytest.mark.parametrize("seed", range(8))
    def test_a_threshold_is_the_best_of_all(self, con, kind, seed):
        random = np.random.default_rng(seed)
        size = [30, 700, 2500, 1200][seed % 4]
        x = [random.normal(size=size), random.pareto(0.5, size), random.integers(0, 400, size) * 1.0][seed % 3]
        y = outcomes(kind, (x > np.quantile(x, random.random())) * random.choice([0, 0.5]), random, 2 + seed % 3)
        weights, x[random.random(size) < 0.2 * (seed > 3)] = 1 + random.exponential(size=size) * (seed % 2), np.nan
        sides = [side for cut in np.unique(x[x == x]) for side in (x <= cut, x > cut) if 0 < side.sum() < size]
        least = min(risk(kind, y[side], weights[side]) + risk(kind, y[~side], weights[~side]) for side in sides)
        assert stump(con, kind, y, weights, x=np.ma.masked_invalid(x)) == pytest.approx(least, rel=1e-11)

    @pytest.mark.parametrize("kind", KINDS)
    @pytest.mark.parametrize("classes", [2, 4])
    def test_a_subset_is_the_best_of_all(self, con, kind, classes):
        random = np.random.default_rng(classes)
        codes, weights = random.integers(0, 8, 400), 1 + random.random(400)
        y = outcomes(kind, random.normal(size=8)[codes], random, classes)
        sides = [np.isin(codes, some) for size in range(1, 5) for some in itertools.combinations(range(8), size)]
        least = min(risk(kind, y[side], weights[side]) + risk(kind, y[~side], weights[~side]) for side in sides)
        assert stump(con, kind, y, weights, c=[f"l{code}" if code else None for code in codes]) == pytest.approx(least)

    @pytest.mark.parametrize("classes", [2, 5])
    def test_many_levels_need_no_more_splits_than_classes(self, con, classes):
        con.execute(f"CREATE TABLE data AS SELECT 'l' || range % 3000 AS c, hash(c) % {classes} AS y FROM range(30000)")
        train(con, "cart(data, 'y')")
        assert (leaves(con), metrics(con, "data")["accuracy"]) == (classes, 1)

    @pytest.mark.parametrize("kind", KINDS[:3])
    @pytest.mark.parametrize("threads", [1, 3])
    def test_the_tree_is_scikit_learns(self, con, kind, threads):
        random = np.random.default_rng(1)
        points = random.integers(0, 1 << 20, (70_000, 8)) / 2**18
        y = outcomes(kind, np.sin(points[:, 0] * 2) + points[:, 1] * points[:, 2] / 4, random, 3)
        weights = 1 + random.random(len(y)) / 100
        store_points(con.execute(f"SET threads = {threads}"), points, y=y, w=weights)
        name, peer = (
            ("cart_regression", DecisionTreeRegressor) if y.dtype == float else ("cart", DecisionTreeClassifier)
        )
        train(con, f"{name}(data, 'y', criterion := '{kind}', max_depth := 6, prune := 'none', weight := 'w')")
        expected = peer(criterion=kind, max_depth=6, random_state=0).fit(points, y, weights).predict(points)
        assert np.mean(np.isclose(predictions(con), expected)) > 0.9999

    def test_cp_prunes_as_scikit_learn_does(self, con):
        random = np.random.default_rng(2)
        points = random.integers(0, 1 << 20, (500, 3)) / 2**20
        store_points(con, points, y=(y := outcomes("squared_error", 3 * points[:, 0], random, 0)))
        for cp in [0.1, 0.01, 0.004, 0.002, 0.0003]:
            train(con, f"cart_regression(data, 'y', cp := {cp})")
            assert np.allclose(
                predictions(con), DecisionTreeRegressor(ccp_alpha=cp * y.var()).fit(points, y).predict(points)
            )

    @pytest.mark.parametrize("size", [600, 60_000])
    @pytest.mark.parametrize("call", ["cart(data, 'y'", "cart_regression(data, 'y'", "cart_survival(data, 't', 'e'"])
    def test_cross_validation_finds_the_true_size(self, con, call, size):
        random = np.random.default_rng(3)
        points = random.random((size, 3))
        for is_high, expected in [((points[:, 0] > 0.4) & (points[:, 1] > 0.4), 3), (random.random(size) < 0.3, 1)]:
            times, y = random.exponential(1 + 9 * is_high), (is_high ^ (random.random(size) < 0.1)) * 1
            store_points(con, points, y=y, t=np.minimum(times, 8), e=times < 8)
            train(con, f"{call}, features := ['x000', 'x001', 'x002'])")
            assert leaves(con) == expected

    def test_missing_is_a_value_of_its_own(self, con):
        store(con, x=[1, 2, 3, 4, None, None], y=[0, 0, 0, 0, 1, 1])
        train(con, "cart(data, 'y', prune := 'none')")
        assert lines(con) == ["x IS NOT NULL: 0 (4)", "x IS NULL: 1 (2)"]
        store(con, x=[1, 2, 3, 4, 5, None], y=[0, 1, 1, 1, 1, 0])
        train(con, "cart(data, 'y', prune := 'none')")
        assert lines(con) == ["x <= 1.5 OR x IS NULL: 0 (2)", "x > 1.5: 1 (4)"]

    def test_a_missing_value_that_training_never_met_takes_the_heavier_branch(self, con):
        for column in ([1, 2, 2], [2, 1, 1], ["a", "b", "b"], ["b", "a", "a"]):
            store(con, x=column, y=[0, 1, 1])
            train(con, "cart(data, 'y', prune := 'none')")
            store(con, x=[None])
            assert predictions(con) == [1]

    def test_a_split_that_gains_nothing_may_lead_to_some_that_do(self, con):
        con.execute("CREATE TABLE data AS SELECT range % 2 AS a, range // 2 % 2 AS b, a <> b AS y FROM range(80)")
        train(con, "cart(data, 'y')")
        assert metrics(con, "data")["accuracy"] == 1

    def test_a_large_offset_in_the_target_loses_nothing(self, con):
        con.execute("CREATE TABLE data AS SELECT range AS x, 1e14 + (range >= 613)::INT AS y FROM range(2000)")
        train(con, "cart_regression(data, 'y')")
        assert rows(con, "SELECT condition, prediction - 1e14 FROM tree_rules(model) ORDER BY 2") == [
            ('"x" <= 612.5', 0),
            ('"x" > 612.5', 1),
        ]

    @pytest.mark.parametrize(
        ("call", "message"),
        [
            ("cart(data, 'e', cp := 0.1, prune := 'none')", "Give one of the two"),
            ("cart(data, 'real')", "continuous.*cart_regression"),
            ("cart_regression(data, 'name')", "target: column 'name' is VARCHAR, and not a number.*classifier"),
            ("cart_regression(data, 'huge')", "column 'huge' holds infinity"),
            ("cart_survival(data, 'n', 'e', exclude := 'huge')", "time: column 'n' holds 0, but times must be above 0"),
            ("cart_survival(data, 'real', 'n', exclude := 'huge')", "event: column 'n' must hold 1 or true"),
            ("cart_survival(data, 'real', 'never', exclude := 'huge')", "event: no row has one"),
            ("tree_text(bayes)", "naive_bayes makes no trees"),
        ],
    )
    def test_refusals(self, con, call, message):
        con.execute("""CREATE TABLE data AS SELECT range AS n, range % 2 AS e, range + 0.5 AS real, 'a' AS name,
            false AS never FROM range(30); CREATE TABLE bayes AS FROM naive_bayes(data, 'e');
            ALTER TABLE data ADD huge DOUBLE DEFAULT 'infinity'""")
        with refused(message):
            rows(con, f"FROM {call}")


@pytest.mark.parametrize("trainer", ["c45", "cart", "adaboost", "random_forest"])
class TestAllClassifiers:
    def test_float32_would_merge_these_values(self, con, trainer):
        con.execute("CREATE TABLE data AS SELECT 1700000000 + range % 2 AS x, range % 2 AS y FROM range(40)")
        train(con, f"{trainer}(data, 'y')")
        assert (leaves(con), metrics(con, "data")["accuracy"]) == (2 * int(facts(con)["trees"]), 1)

    def test_titanic_as_it_is(self, con, public, trainer):
        con.execute(f"""CREATE TABLE data AS FROM {public("tables/titanic")};
            CREATE VIEW early AS FROM data WHERE rowid < 650; CREATE VIEW late AS FROM data WHERE rowid >= 650""")
        train(con, f"{trainer}(early, 'survived')")
        assert metrics(con, "late")["accuracy"] > 0.77

    def test_too_many_levels_are_refused(self, con, trainer):
        con.execute("CREATE TABLE data AS SELECT 'l' || range // 2 AS c, range % 2 AS y FROM range(200000)")
        with refused(r"column 'c' has 100_000 levels, but a tree takes at most 65_534.*exclude := \['c'\]"):
            train(con, f"{trainer}(data, 'y')")

    def test_a_thousand_classes(self, con, trainer):
        con.execute(
            "CREATE TABLE data AS SELECT range % 1000 AS n, 'c' || n AS y, n // 32 AS a, n % 32 AS b FROM range(5000)"
        )
        options = {"adaboost": ", trees := 2, max_depth := 70", "random_forest": ", trees := 5"}.get(trainer, "")
        train(con, f"{trainer}(data, 'y', exclude := 'n'{options})")
        assert value(con, "SELECT avg((prediction = y)::INT) FROM predict(model, data)") > 0.95


@pytest.mark.parametrize("call", ["cart({}, 'y'", "cart_regression({}, 'tenths'"])
def test_weights_and_repeated_rows_break_ties_alike(con, call):
    for seed, levels in enumerate([12, 12, 40, 40]):
        con.execute(f"""CREATE OR REPLACE TABLE data AS SELECT hash(range, {seed}, 1) % 7 AS a,
                'c' || hash(range, {seed}, 3) % {levels} AS c, (hash(range, {seed}, 4) % 3 + (a > 3)::INT)::INT AS y,
                y / 10 AS tenths, 1 + hash(range, {seed}, 5) % 4 AS w FROM range(150);
            CREATE OR REPLACE TABLE repeated AS SELECT data.* FROM data, range(4) WHERE range < w""")
        found = []
        for rest in [call.format("data") + ", weight := 'w'", call.format("repeated")]:
            train(con, f"{rest}, features := ['a', 'c'], prune := 'none')")
            found.append(rows(con, "SELECT condition, count FROM tree_nodes(model) ORDER BY node"))
        assert found[0] == found[1]


@pytest.mark.parametrize("options", ["weight := 'n'", "exclude := ['n'], class_weight := MAP {true: 4}"])
def test_weights_do_not_copy_rows_into_other_folds(con, options):
    con.execute("""CREATE TABLE data AS SELECT hash(range) % 9973 AS x, hash(-range) % 5 = 0 AS y,
        if(y, 8, 2) AS n FROM range(1, 1001)""")
    train(con, f"cart(data, 'y', {options})")
    assert float(facts(con)["cv_error"]) > 0.4


def test_a_tree_thousands_of_levels_deep(con):
    con.execute("CREATE TABLE data AS SELECT range AS x, range % 2 AS y FROM range(4000)")
    train(con, "cart(data, 'y', prune := 'none')")
    assert value(con, "SELECT max(depth) FROM tree_nodes(model)") == 3999
    assert metrics(con, "data")["accuracy"] == 1
    assert value(con, "SELECT max(length(condition)) FROM tree_rules(model)") < 40
    assert max(map(len, lines(con))) < 200


def test_a_deep_tree_with_very_many_rows_is_refused(con):
    con.execute("CREATE TABLE data AS SELECT range AS x, range % 2 AS y FROM range(60000)")
    with refused("over 2_000 levels deep.*max_depth"):
        train(con, "cart(data, 'y', prune := 'none')")


COLUMNS = {
    "double": "n / 7",
    "tiny": "n * 1e-40",
    "float": "(1 + n / 2 ** 23)::FLOAT",
    "decimal": "(n / 1000)::DECIMAL(30, 20)",
    "bigint": "(1::BIGINT << 55) + n * 3",
    "date": "DATE '1969-12-01' + n::INT",
    "timestamp": "TIMESTAMP '2020-01-01' + to_microseconds(n)",
    "timestamptz": "TIMESTAMPTZ '2020-01-01' + to_minutes(n)",
    "ancient": "TIMESTAMP '1000-01-01' + to_seconds(n)",
    "time": "TIME '01:00' + to_seconds(n)",
    "vector": "[n % 7, n // 7]::FLOAT[]",
    "text": """['it''s', 'a"b', '', 'x); --', 'NULL', '\\', 'é' || chr(0), chr(10)][n % 8 + 1]""",
    "nocase": "['a', 'A', 'b', 'B'][n % 4 + 1] COLLATE NOCASE",
    "enum": "['a', 'b', 'c'][n % 3 + 1]::ENUM('c', 'b', 'a')",
    "boolean": "n % 2 = 0",
    "levels: integer": "n % 5 - 2",
    "levels: float": "(n % 5 / 10)::FLOAT",
    "levels: timestamptz": "TIMESTAMPTZ '2020-01-01' + to_hours(n % 5)",
}


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("trainer", ["c45", "cart"])
def test_each_rule_selects_its_leafs_rows(con, trainer, kind):
    name = '"it\'s ""x"" (1)"'
    con.execute(f"""SET TimeZone = 'Asia/Tokyo'; CREATE TABLE data AS
        SELECT {COLUMNS[kind]} AS {name}, 'l' || hash(range) % 3 AS "select", hash({name}::VARCHAR,
        "select" = 'l0') % 3 AS y
        FROM (SELECT range, range % 40 AS n FROM range(4000))""")
    categorical = """, categorical := ['it''s "x" (1)']""" * kind.startswith("levels")
    train(con, f"{trainer}(data, 'y', prune := 'none'{categorical})")
    rules = rows(con, "SELECT condition, prediction, count FROM tree_rules(model)")
    assert any(name in condition for condition, *_ in rules)
    con.execute("CREATE TABLE scored AS FROM predict(model, data)")
    counts = ", ".join(
        f"count(*) FILTER ({condition}), count(*) FILTER (({condition}) AND prediction = {label})"
        for condition, label, _ in rules
    )
    assert list(rows(con, f"SELECT {counts} FROM scored")[0]) == [count for *_, count in rules for _ in range(2)]


def test_carts_rules_cover_rows_with_nulls_too(con):
    con.execute("""CREATE TABLE data AS SELECT nullif(hash(range) % 9, 0) AS x, nullif('c' || hash(-range) % 5,
        'c0') AS c,
        hash(x, c) % 3 AS y FROM range(900)""")
    train(con, "cart(data, 'y', prune := 'none')")
    for condition, count in rows(con, "SELECT condition, count FROM tree_rules(model)"):
        assert value(con, f"SELECT count(*) FROM data WHERE {condition}") == count


def test_raising_branches_ends_in_a_deep_tree_with_missing_values(con):
    """Each raised branch is pruned again. Without a budget, this does not end in minutes."""
    con.execute("""CREATE TABLE data AS SELECT label, hash(n, x) % 3 AS a, round(x) % 4 AS b, 1 + n % 2 AS w,
            ['', 'green', 'blue'][(hash(range * 3) % 2)::INT + label + 1] AS c, if(n < 2, NULL, x % 1) AS d
        FROM (SELECT range, (range % 2)::INT AS label, label * 9 + hash(range) % 1000 / 250 AS x,
            (label * 5 + hash(-range) % 7)::BIGINT AS n FROM range(80000));
        CREATE TABLE model AS FROM c45(data, 'label', weight := 'w')""")
    assert value(con, "SELECT max(depth) FROM tree_nodes(model)") > 100
    assert metrics(con, "data")["accuracy"] > 0.9
    assert facts(con)["raising"].startswith("stopped at its limit")


def test_a_deep_tree_is_pruned_to_the_end(con):
    con.execute("""CREATE TABLE data AS SELECT hash(range) % 1000003 AS a, hash(-range) % 1000003 AS b,
        (a // 5000 + hash(range + 0.5) % 3) % 5 AS y FROM range(60000)""")
    train(con, "c45(data, 'y')")
    assert value(con, "SELECT max(depth) FROM tree_nodes(model)") > 50
    assert "raising" not in facts(con)


@pytest.mark.parametrize("call", ["cart(data, 'y', prune := 'none'", "c45(data, 'y', prune := 'none'"])
@pytest.mark.parametrize("positive", [0, 1])
def test_a_tied_leaf_is_reported_as_it_predicts(con, call, positive):
    con.execute(f"""CREATE TABLE data AS SELECT range // 20 AS x, if(x = 0, range % 2, {1 - positive}) AS y
        FROM range(40);
        CREATE TABLE model AS FROM {call}, positive := {positive})""")
    assert rows(con, "SELECT prediction FROM tree_rules(model) WHERE errors > 0") == [(positive,)]
    assert value(con, "SELECT prediction FROM predict(model, data) WHERE x = 0") == positive
