"""AdaBoost, random forests and permutation importance."""

import numpy as np
import pandas as pd
import pytest
from helpers import facts, metrics, rows, store, store_points, value
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.tree import DecisionTreeClassifier
from test_trees import predictions, train

PUBLIC = {"adult_train": "income", "letter": "letter", "spambase": "label", "california_housing": "median_house_value"}


def split(con, public, name):
    """Makes the tables `early` and `late`, and returns their features and targets for a peer."""
    con.execute(f"""CREATE TABLE data AS FROM {public(f"tables/{name}")}; CREATE TABLE late AS FROM data
        WHERE hash(rowid) % 2 = 0;
        CREATE TABLE early AS FROM data WHERE hash(rowid) % 2 = 1""")
    frame = con.sql("FROM early UNION ALL FROM late").df()
    target, count = frame.pop(PUBLIC[name]).to_numpy(), value(con, "SELECT count(*) FROM early")
    points = pd.get_dummies(frame).fillna(0).to_numpy(float)
    return (points[:count], target[:count]), (points[count:], target[count:])


class TestAdaBoost:
    @pytest.mark.parametrize(("classes", "depth", "rate"), [(2, 1, 1), (4, 2, 0.5)])
    def test_each_round_is_scikit_learns(self, con, classes, depth, rate):
        random = np.random.default_rng(0)
        points, weights = random.integers(0, 1 << 20, (3000, 4)) / 2**20, 1 + random.random(3000)
        y = (np.square(points).sum(axis=1) * classes / 3 + random.random(3000)).astype(int) % classes
        store_points(con, points, y=y, w=weights)
        train(con, f"adaboost(data, 'y', trees := 30, learning_rate := {rate}, weight := 'w')")
        peer = AdaBoostClassifier(DecisionTreeClassifier(max_depth=depth), n_estimators=30, learning_rate=rate)
        peer.fit(points, y, weights)
        errors = rows(con, "SELECT objective FROM training_history(model) ORDER BY iteration")
        assert np.allclose(np.ravel(errors), peer.estimator_errors_)
        assert (predictions(con) == peer.predict(points)).all()

    @pytest.mark.parametrize("name", list(PUBLIC)[:3])
    def test_it_is_as_good_as_scikit_learns(self, con, public, name):
        early, late = split(con, public, name)
        train(con, f"adaboost(early, '{PUBLIC[name]}', max_depth := 1)")
        assert metrics(con, "late")["accuracy"] > AdaBoostClassifier(random_state=0).fit(*early).score(*late) - 0.01

    def test_a_perfect_tree_is_the_last(self, con):
        store(con, x=[1, 2, 3, 4], y=[0, 0, 1, 1])
        train(con, "adaboost(data, 'y')")
        assert (facts(con)["trees"], facts(con)["stopped"]) == ("1", "a tree made no error")
        assert rows(con, "SELECT round(probability, 9) FROM predict(model, data)") == [(0,), (0,), (1,), (1,)]

    def test_a_useless_tree_is_the_last(self, con):
        store(con, a=[0, 0, 1, 1], b=[0, 1, 0, 1], y=[0, 1, 1, 0])
        train(con, "adaboost(data, 'y')")
        assert facts(con)["stopped"] == "a tree was no better than chance"
        assert rows(con, "SELECT DISTINCT probability FROM predict(model, data)") == [(0.5,)]
        store(con, a=[1] * 4, y=[0, 1, 1, 1])
        train(con, "adaboost(data, 'y')")
        assert rows(con, "SELECT DISTINCT probability FROM predict(model, data)") == [(pytest.approx(0.75),)]

    def test_weights_stay_finite(self, con):
        con.execute("CREATE TABLE data AS SELECT range AS x, range // 20 % 2 AS y FROM range(100)")
        for rate, least in [(1, 1), (10, 0.3)]:
            train(con, f"adaboost(data, 'y', trees := 2000, learning_rate := {rate})")
            assert metrics(con, "data")["accuracy"] >= least
            assert np.isfinite(metrics(con, "data")["log_loss"])


class TestForests:
    @pytest.mark.parametrize("name", PUBLIC)
    def test_they_are_as_good_as_scikit_learns_and_know_it(self, con, public, name):
        (early, late), is_regression = split(con, public, name), name == "california_housing"
        train(con, f"random_forest{'_regression' * is_regression}(early, '{PUBLIC[name]}')")
        score = metrics(con, "late")["r2" if is_regression else "accuracy"]
        peer = (RandomForestRegressor if is_regression else RandomForestClassifier)(random_state=0, n_jobs=-1)
        assert score > peer.fit(*early).score(*late) - 0.01
        assert float(facts(con)["oob_score"]) == pytest.approx(score, abs=0.02)

    def test_out_of_bag_rows_are_unseen(self, con):
        con.execute(
            "CREATE TABLE data AS SELECT hash(n) % 200 AS a, hash(-n) % 200 AS b, n % 2 AS y FROM range(2000) t(n)"
        )
        train(con, "random_forest(data, 'y')")
        assert metrics(con, "data")["accuracy"] > 0.95
        assert float(facts(con)["oob_score"]) == pytest.approx(0.5, abs=0.04)

    def test_a_weighted_row_is_out_of_the_bag_whole(self, con):
        con.execute("""CREATE TABLE data AS SELECT hash(range) % 99991 AS x, hash(-range) % 2 AS y, 2 + range % 3 AS w
            FROM range(1, 1001); CREATE TABLE model AS FROM random_forest(data, 'y', weight := 'w', trees := 20)""")
        assert float(facts(con)["oob_score"]) == pytest.approx(0.5, abs=0.06)

    def test_the_prediction_is_the_mean_of_the_trees_rules(self, con):
        con.execute("""CREATE TABLE data AS SELECT nullif(hash(range) % 900, 0) AS x, nullif('c' || hash(-range) % 7,
            'c0') AS c,
            hash(c) % 5 + range % 3 AS y FROM range(700)""")
        train(con, "random_forest_regression(data, 'y', trees := 3, max_depth := 3, min_leaf := 9)")
        rules = rows(con, "SELECT condition, prediction, count FROM tree_rules(model)")
        total = " + ".join(f"if({condition}, {prediction}::DOUBLE, 0)" for condition, prediction, _ in rules)
        assert value(con, f"SELECT max(abs(({total}) / 3 - prediction)) FROM predict(model, data)") < 1e-12
        assert min(count for *_, count in rules) >= 9
        assert value(con, "SELECT max(depth) FROM tree_nodes(model)") == 3

    def test_small_nodes_are_cut_inside_bins(self, con):
        con.execute("CREATE TABLE data AS SELECT range AS x, range // 8 % 2 AS y FROM range(8000)")
        train(con, "random_forest(data, 'y', trees := 15)")
        assert metrics(con, "data")["accuracy"] > 0.99

    def test_seeds_and_features(self, con):
        con.execute(
            "CREATE TABLE data AS SELECT hash(range) % 9 AS a, hash(-range) % 9 AS b, a > 3 AS y FROM range(300)"
        )
        roots = "SELECT list(feature ORDER BY tree) FROM tree_nodes(model) WHERE node = 0"
        found = [
            train(con, f"random_forest(data, 'y', {options})") or value(con, roots)
            for options in ["max_features := 2", "seed := 0", "seed := 1"]
        ]
        assert set(found[0]) == {"a"}
        assert 30 < found[1].count("a") < 70
        assert found[1] != found[2]


class TestImportance:
    @pytest.mark.parametrize("trainer", ["cart", "cart_regression"])
    def test_it_is_scikit_learns(self, con, trainer):
        points = np.random.default_rng(0).random((4000, 3))
        store_points(con, points, y=(y := (points[:, 0] > 0.5) & (points[:, 1] > 0.2)))
        train(con, f"{trainer}(data, 'y')")
        peer = DecisionTreeClassifier() if trainer == "cart" else RandomForestRegressor(1, bootstrap=False)
        expected = permutation_importance(peer.fit(points, y), points, y * 1, n_repeats=20, random_state=0)
        found = rows(con, "SELECT importance FROM feature_importance(model, data, repeats := 20) ORDER BY feature")
        assert np.ravel(found) == pytest.approx(expected.importances_mean, rel=0.03)

    @pytest.mark.parametrize(
        "call", ["naive_bayes(data, 'y', text := 'said'", "kmeans(data, k := 2, exclude := ['y', 'said']"]
    )
    def test_any_model_and_each_original_column_in_any_order_of_rows(self, con, call):
        con.execute("""CREATE TABLE data AS SELECT range % 2 AS y, range // 2 % 2 AS g, [y * 4 + hash(range) % 3,
            y] AS v,
            'c' || hash(-range) % 3 AS c, 'w' || hash(range * 3) % 5 AS said FROM range(5000);
            CREATE TABLE mixed AS FROM data ORDER BY hash(rowid)""")
        train(con, f"{call}, group_by := 'g')")
        found = rows(con, "FROM feature_importance(model, data) ORDER BY ALL")
        assert found == rows(con, "FROM feature_importance(model, mixed) ORDER BY ALL")
        for _, feature, importance, _ in found:
            assert importance == pytest.approx(0.5 * (feature == "v"), abs=0.03)
        assert {row[:2] for row in found} >= {(0, "v"), (1, "v"), (0, "c"), (1, "c")}
