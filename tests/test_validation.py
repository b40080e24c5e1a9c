"""cross_validate and learning_curve, for every supervised trainer."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import close, metrics, refused, rows, store, store_points, value
from sklearn.model_selection import GridSearchCV, LeaveOneOut, StratifiedKFold, TimeSeriesSplit, learning_curve
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dbmine
from dbmine.algorithms.validation.trials import Trials
from dbmine.engine.sqltext import literal
from dbmine.models.declare import Trainer
from dbmine.spec import CATALOGUE

TARGETS = {"classification": "label", "regression": "amount", "survival": "amount"}
SUPERVISED = sorted(name for name, kind in CATALOGUE.items() if issubclass(kind, Trainer) and kind.task in TARGETS)
# Later rows have other means, levels, words and shares of the classes, so anything learned from them would show.
DRIFTING = """SELECT range AS t, (hash(range) % 100 < 25 + range // 8)::INT AS label,
    (label + hash(-range) % 1000 / 400 + range / 100)::DOUBLE AS x,
    if(range % 9 = 0, NULL, hash(range * 3) % 50 * range) AS n,
    nullif('c' || (hash(range * 5) % 3 + label + range // 70), 'c1') AS colour,
    if(range > 170, range % 2, NULL) AS late,
    'w' || hash(range * 7) % (4 + label) || ' v' || range // 30 AS said, 1 + 3 * x + hash(range * 11) % 9 AS amount,
    1 + range % 3 AS w FROM range(240)"""


def figures(con, arguments):
    return {metric: (mean, std) for _, metric, mean, std, _ in rows(con, f"FROM cross_validate({arguments})")}


def check_against_training_by_hand(con, trainer, params):
    """With `time`, the folds are known: each model must be the one that the earlier rows alone give."""
    con.execute(f"CREATE TABLE data AS {DRIFTING}")
    target, by_hand = TARGETS[CATALOGUE[trainer].task], []
    options = ", ".join(f"{name} := {literal(given)}" for name, given in params.items())
    for start in (80, 160):
        con.execute(f"""CREATE OR REPLACE VIEW earlier AS FROM data WHERE t < {start};
            CREATE OR REPLACE VIEW later AS FROM data WHERE t >= {start} AND t < {start + 80};
            CREATE OR REPLACE TABLE model AS FROM {trainer}(earlier, '{target}', {options})""")
        by_hand.append(metrics(con, "later"))
    expected = {name: (np.mean(both), np.std(both)) for name in by_hand[0] for both in [[own[name] for own in by_hand]]}
    found = figures(con, f"data, '{target}', '{trainer}', folds := 2, time := 't', params := {literal(params)}")
    assert close(found, expected, 1e-6)


@pytest.mark.parametrize("trainer", SUPERVISED)
def test_nothing_of_a_held_out_fold_reaches_its_model(con, trainer):
    own = {parameter.name for parameter in CATALOGUE[trainer].parameters()}
    params = {"class_weight": "balanced", "event": "label", "trees": 5, "weight": "w", "features": ["x", "n", "colour"]}
    check_against_training_by_hand(con, trainer, {name: given for name, given in params.items() if name in own})


@pytest.mark.parametrize(
    ("trainer", "params"),
    [
        ("naive_bayes", {"text": ["said"], "exclude": ["t", "amount"]}),
        ("naive_bayes", {"text": ["said"], "features": ["said"], "smoothing": 0.1, "weight": "w"}),
        ("naive_bayes", {"bins": 4, "exclude": ["t"], "positive": 0, "class_weight": {1: 3}}),
        ("knn", {"features": ["x", "late", "n"], "categorical": ["late"], "metric": "manhattan"}),
        ("knn", {"features": ["x", "n"], "nulls": "impute", "k": 3}),
    ],
)
def test_words_bins_and_columns_that_a_fold_lacks(con, trainer, params):
    check_against_training_by_hand(con, trainer, params)


@pytest.mark.parametrize("method", ["over", "smote", "msmote", "under", "cluster", "condense", "edit"])
def test_noise_scores_as_noise_when_resampled(con, method):
    random = np.random.default_rng(0)
    store_points(con, random.normal(size=(3000, 5)), y=random.random(3000) < 0.12)
    found = figures(con, f"data, 'y', 'knn', resample := '{method}'")
    assert found["roc_auc"][0] == pytest.approx(0.5, abs=0.04)
    assert found["baseline_accuracy"][0] == pytest.approx(0.88, abs=0.01)
    assert (found["recall"][0] > 0.08) == (method != "edit")


def test_resampling_first_would_have_leaked(con):
    random = np.random.default_rng(0)
    store_points(con, random.normal(size=(1000, 5)), y=random.random(1000) < 0.1)
    con.execute("CREATE VIEW grown AS FROM resample(data, 'y')")
    with refused("holds synthetic rows.*resample := "):
        figures(con, "grown, 'y', 'knn'")
    con.execute("CREATE VIEW unmarked AS SELECT * EXCLUDE (synthetic) FROM grown")
    assert figures(con, "unmarked, 'y', 'knn'")["roc_auc"][0] > 0.8


def test_a_grid_agrees_with_scikit_learn_when_each_row_is_a_fold(con):
    random = np.random.default_rng(1)
    points = random.normal(0, [1, 30], (25, 2))
    store_points(con, points, y=(targets := points[:, 0] + random.normal(size=25)))
    grid = {"kneighborsregressor__n_neighbors": [1, 4], "kneighborsregressor__weights": ["uniform", "distance"]}
    pipeline = make_pipeline(StandardScaler(), KNeighborsRegressor())
    peer = (
        GridSearchCV(pipeline, grid, cv=LeaveOneOut(), scoring="neg_mean_absolute_error")
        .fit(points, targets)
        .cv_results_
    )
    call = """cross_validate(data, 'y', 'knn_regression', folds := 25,
        grid := {K: [1, 4], weights: ['uniform', 'distance']})"""
    found = rows(con, f"SELECT parameters, -mean, std FROM {call} WHERE metric = 'mae'")
    assert [list(json.loads(row[0]).values()) for row in found] == [list(point.values()) for point in peer["params"]]
    assert np.allclose([row[1:] for row in found], np.transpose([peer["mean_test_score"], peer["std_test_score"]]))
    assert rows(con, f"SELECT DISTINCT mean, folds FROM {call} WHERE metric = 'r2'") == [(None, 0)]


def test_each_setting_of_a_grid_scores_as_it_does_alone(con):
    con.execute(f"CREATE TABLE data AS {DRIFTING}")
    weightings = ["MAP {1: 9}", "NULL", "MAP {0: 2, 1: 0.5}"]
    call = "SELECT mean FROM cross_validate(data, 'label', 'naive_bayes', {})"
    together = rows(con, call.format(f"grid := {{class_weight: [{', '.join(weightings)}]}}"))
    assert together == [
        row for one in weightings for row in rows(con, call.format(f"params := {{class_weight: {one}}}"))
    ]
    assert len({together[start] for start in (4, 13, 22)}) == 3


def test_spam_is_told_by_its_words(con, public):
    found = figures(con, f"{public('tables/sms_spam')}, 'label', 'naive_bayes', params := {{text: 'text'}}")
    assert found["accuracy"][0] == pytest.approx(0.986, abs=0.004)


@pytest.fixture
def folds(con, monkeypatch):
    """The values of x that each fold learns from and holds out."""
    seen, split = {}, Trials.rows

    def note(trials, fold):
        seen[fold] = [trials._whole.values[own, 0].astype(int) for own in split(trials, fold)]
        return split(trials, fold)

    def run(options):
        seen.clear()
        rows(con, f"FROM cross_validate(data, 'y', 'naive_bayes', {options})")
        return [seen[fold] for fold in sorted(seen)]

    monkeypatch.setattr(Trials, "rows", note)
    con.execute(
        "CREATE TABLE data AS SELECT range AS x, x % 10 = 0 AS y, floor(sqrt(x)) AS who, -x AS t FROM range(1003)"
    )
    return run


def test_folds_hold_each_row_once_and_the_classes_evenly(folds):
    found = folds("folds := 4")
    assert sorted(np.concatenate([held for _, held in found])) == list(range(1003))
    assert all(sorted([*learned, *held]) == list(range(1003)) for learned, held in found)
    assert sorted((len(held), (held % 10 == 0).sum()) for _, held in found)[0] >= (250, 25)
    assert {(held % 10 == 0).sum() for _, held in found} == {25, 26}
    assert set(folds("folds := 4, seed := 1")[0][1]) != set(found[0][1])


def test_units_are_never_on_both_sides(folds):
    for learned, held in folds("keep_together := 'who'"):
        assert not set(np.sqrt(learned).astype(int)) & set(np.sqrt(held).astype(int))
        assert len(held) == pytest.approx(200, abs=20)


def test_folds_in_time_are_those_of_scikit_learn(folds):
    expected = [[set(1002 - own) for own in pair] for pair in TimeSeriesSplit(5).split(range(1003))]
    assert [list(map(set, pair)) for pair in folds("time := 't'")] == expected


def test_the_column_that_keeps_rows_together_is_no_feature(con):
    con.execute("CREATE TABLE data AS SELECT range // 10 AS who, who < 20 AS y, hash(range) % 99 AS x FROM range(400)")
    assert figures(con, "data, 'y', 'knn', keep_together := 'who'")["accuracy"][0] < 0.6
    assert figures(con, "data, 'y', 'knn', keep_together := 'who', features := 'who'")["accuracy"][0] > 0.9


def test_a_class_that_a_fold_never_learned_counts_as_missed(con):
    store(con, t=range(12), x=[0, 9] * 4 + [0, 9, 5, 5], y=list("ac" * 4 + "acbb"))
    found = figures(con, "data, 'y', 'knn', folds := 2, time := 't', params := {k: 1}")
    assert found["accuracy"] == (0.75, 0.25)


class TestLearningCurve:
    def test_it_agrees_with_scikit_learn(self, con):
        random = np.random.default_rng(2)
        labels = random.integers(0, 2, 3000)
        store_points(con, points := random.normal(size=(3000, 30)) + labels[:, None] * 0.3, y=labels)
        found = np.array(
            rows(con, "FROM learning_curve(data, 'y', 'naive_bayes', sizes := [2700, 40, 300], folds := 10)")
        )
        counts, train, test = learning_curve(
            GaussianNB(),
            points,
            labels,
            train_sizes=[40, 300, 2700],
            cv=StratifiedKFold(10),
            shuffle=True,
            random_state=0,
        )
        assert (found[:, 0] == counts).all()
        assert np.allclose(found[:, 1:3].T, [train.mean(axis=1), test.mean(axis=1)], atol=0.04)

    @pytest.mark.parametrize("trainer", SUPERVISED)
    def test_it_ends_at_the_cross_validated_score(self, con, trainer):
        con.execute(f"CREATE TABLE data AS SELECT label, n, colour, t + 1 AS amount FROM ({DRIFTING})")
        task = CATALOGUE[trainer].task
        params = (
            {"event": "label"} if task == "survival" else {"trees": 3} if hasattr(CATALOGUE[trainer], "trees") else None
        )
        arguments = f"data, '{TARGETS[task]}', '{trainer}', folds := 2, params := {literal(params)}"
        metric = {"classification": "accuracy", "regression": "r2", "survival": "concordance"}[task]
        found = rows(con, f"SELECT count, test, test_std FROM learning_curve({arguments}, sizes := [0.5, 1])")
        assert found[0][0] == 60
        assert close(found[1], (120, *figures(con, arguments)[metric]))

    def test_one_neighbour_knows_its_own_rows_only(self, con):
        con.execute("CREATE TABLE data AS SELECT range AS x, hash(range) % 100 AS y FROM range(500)")
        call = "learning_curve(data, 'y', 'knn_regression', params := {k: 1}, metric := 'RMSE')"
        assert rows(con, f"SELECT count, train, test > 30 FROM {call}") == [
            (n, 0, True) for n in (40, 100, 200, 300, 400)
        ]

    def test_the_smallest_sample_has_every_class(self, con):
        con.execute("CREATE TABLE data AS SELECT range < 10 AS y, y::INT AS x FROM range(1000)")
        assert value(con, "SELECT test FROM learning_curve(data, 'y', 'knn', params := {k: 1}, sizes := [2])") == 1


def test_python_takes_dictionaries():
    frame = pd.DataFrame({"x": range(40), "y": [False] * 20 + [True] * 20})
    grid = {"k": np.array([1, 3]), "class_weight": [{True: 2}]}
    found = dbmine.cross_validate(frame, "y", "knn", params={"positive": False}, grid=grid).df()
    assert list(found["parameters"].unique()) == [f'{{"k": {k}, "class_weight": {{"True": 2.0}}}}' for k in (1, 3)]
    assert len(dbmine.cross_validate(frame, "y", "knn", params={}, grid={}).fetchall()) == 9


def test_a_python_grid_may_mix_types():
    frame = pd.DataFrame({"x": range(40), "y": [0] * 20 + [1] * 20})
    found = dbmine.cross_validate(frame, "y", "naive_bayes", grid={"class_weight": [None, "balanced", {0: 2}, {1: 3}]})
    weights = ["null", '"balanced"', '{"0": 2.0}', '{"1": 3.0}']
    assert set(found.df()["parameters"]) == {f'{{"class_weight": {weight}}}' for weight in weights}
    with refused("grid: k must be a whole number.*not 'many'"):
        dbmine.cross_validate(frame, "y", "knn", grid={"k": [1, "many"]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("cross_validate(data, 'y')", "trainer is required"),
        ("cross_validate(data, 'y', 'kmeans')", "no supervised trainer 'kmeans'. There are .*cart"),
        ("cross_validate(data, 'y', 'naive_bays')", "Did you mean 'naive_bayes'"),
        ("cross_validate(data, 'y', 'cart', params := {depth: 1})", "params: cart has no option 'depth'.*'max_depth'"),
        ("cross_validate(data, 'y', 'knn', grid := {kk: [1]})", "grid: knn has no option 'kk'"),
        ("cross_validate(data, 'y', 'knn', params := {target: 'x'})", "no option 'target'"),
        ("cross_validate(data, 'y', 'knn', grid := {k: [1, 0]})", "grid: k must be a whole number, at least 1"),
        ("cross_validate(data, 'y', 'knn', grid := {k: []})", "the list for k is empty"),
        ("cross_validate(data, 'y', 'knn', grid := {k: [1]}, params := {k: 2})", "k is in both"),
        ("cross_validate(data, 'y', 'knn', grid := {features: [['x']]})", "features changes how the rows are read"),
        ("cross_validate(data, 'y', 'knn', grid := {k: range(1, 200), seed: range(99)})", "19_701 combinations"),
        ("cross_validate(data, 'y', 'knn', grid := {k: [1, 50]})", 'in fold 1, with {"k": 50}: k is 50'),
        ("cross_validate(data, 'y', 'knn', params := {class_weight: MAP {7: 1}})", "class_weight: .* no class '7'"),
        ("cross_validate(data, 'y', 'knn', folds := 7)", "folds is 7, but the number of rows of class '1' is 6"),
        ("cross_validate(data, 'x', 'knn_regression', folds := 31)", "folds is 31, but the number of rows is 30"),
        ("cross_validate(data, 'y', 'knn', resample := 'smote')", "in fold .: resample: k is 5, but .* class '1'"),
        ("cross_validate(data, 'y', 'knn_regression', resample := 'over')", "is no classifier"),
        ("cross_validate(data, 'y', 'knn', keep_together := 'y')", "needs 5 different values here, but has 2"),
        ("cross_validate(data, 'x', 'cart_survival')", "params: event is required"),
        ("learning_curve(data, 'y', 'knn', sizes := [25])", "sizes holds 25, but a fold has only 24 rows"),
        ("learning_curve(data, 'y', 'knn', sizes := [0.5, 10])", "sizes must be whole numbers"),
        ("learning_curve(data, 'y', 'knn', sizes := [20], metric := 'r2')", "metric: this trainer has no 'r2'"),
    ],
)
def test_refusals(con, call, message):
    con.execute("CREATE TABLE data AS SELECT range AS x, (x < 6)::INT AS y FROM range(30)")
    with refused(f"{call.partition('(')[0]}: .*{message}"):
        rows(con, f"FROM {call}")
