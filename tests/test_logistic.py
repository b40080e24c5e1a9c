import numpy as np
import pytest
import statsmodels.api as sm
from helpers import metrics, refused, rows, store, store_points
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from test_linear import predicted, standardised, train


def generated(classes, count=400, width=5, seed=0):
    random = np.random.default_rng(seed)
    points = random.normal(size=(count, width)) + random.normal(size=(count, 1)) / 2
    scores = points @ (random.normal(size=(width, classes)) * (np.arange(width) < 3)[:, None])
    return points * np.geomspace(0.3, 5, width) + 2, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def exact(c=1.0, **options):
    return LogisticRegression(C=c, **{"solver": "newton-cholesky", "tol": 1e-12, "max_iter": 10**5} | options)


def shares(con):
    return predicted(con, "map_values(probabilities)")


@pytest.mark.parametrize(
    ("classes", "count", "width"),
    [(2, 400, 5), (4, 400, 5), (2, 30, 60), (12, 900, 30), (2, 140_000, 3), (3, 140_000, 3)],
)
@pytest.mark.parametrize(("c", "standardize"), [(1, True), (0.03, False)])
def test_it_matches_scikit_learn(con, classes, count, width, c, standardize):
    points, y = generated(classes, count, width)
    store_points(con, points, y=y)
    found = train(con, f"logistic_regression(data, 'y', c := {c}, standardize := {standardize})")
    design = standardised(points) if standardize else points
    peer = exact(c).fit(design, y)
    slopes = found["estimate"].to_numpy().reshape(-1, width + 1)[:, 1:]
    assert slopes * (points.std(axis=0) if standardize else 1) == pytest.approx(peer.coef_, abs=2e-5)
    assert found["class"].unique().tolist() == ([1] if classes == 2 else peer.classes_.tolist())
    assert abs(shares(con) - peer.predict_proba(design)).max() < 2e-5
    history = [objective for (objective,) in rows(con, "SELECT objective FROM training_history(model)")]
    loss = -np.log(peer.predict_proba(design)[np.arange(count), np.searchsorted(peer.classes_, y)]).sum()
    assert history[-1] == pytest.approx(c * loss + np.square(peer.coef_).sum() / 2)


@pytest.mark.parametrize(("classes", "l1_ratio"), [(2, 1), (2, 0.4), (3, 1), (4, 0.5)])
def test_l1_gives_the_same_zeros(con, classes, l1_ratio):
    points, y = generated(classes, width=8)
    store_points(con, points := standardised(points), y=y)
    found = train(con, f"logistic_regression(data, 'y', c := 0.05, l1_ratio := {l1_ratio})")
    slopes = found["estimate"].to_numpy().reshape(-1, 9)[:, 1:]
    expected = exact(0.05, solver="saga", l1_ratio=l1_ratio, random_state=0).fit(points, y).coef_
    assert slopes == pytest.approx(expected, abs=1e-6)
    assert ((slopes == 0) == (expected == 0)).all()
    assert (slopes == 0).any()


def test_one_against_the_rest_and_weights(con):
    points, y = generated(3)
    store_points(con, points, y=y, w=(w := np.linspace(0.1, 3, 400)))
    train(con, "logistic_regression(data, 'y', multiclass := 'ovr', exclude := 'w', standardize := false)")
    assert shares(con) == pytest.approx(OneVsRestClassifier(exact()).fit(points, y).predict_proba(points), abs=1e-7)
    train(con, "logistic_regression(data, 'y', weight := 'w', standardize := false)")
    assert shares(con) == pytest.approx(exact().fit(points, y, w).predict_proba(points), abs=1e-7)


def test_errors_are_given_only_where_the_penalty_is_negligible(con):
    points, y = generated(2)
    store_points(con, points, y=y)
    peer = sm.Logit(y, sm.add_constant(points)).fit(disp=0)
    found = train(con, "logistic_regression(data, 'y', c := 1e12)")[["estimate", "std_error", "p_value"]]
    assert pytest.approx(np.array([peer.params, peer.bse, peer.pvalues]), rel=1e-6) == found.to_numpy().T
    flipped = train(con, "logistic_regression(data, 'y', c := 1e12, positive := 0)")
    assert (flipped["estimate"].tolist(), set(flipped["class"])) == ((-found["estimate"]).tolist(), {0})
    for options in ["c := 1", "c := 1e12, class_weight := 'balanced'", "c := 1e12, l1_ratio := 1"]:
        assert train(con, f"logistic_regression(data, 'y', {options})")["std_error"].isna().all()


@pytest.mark.parametrize("options", ["c := 1", "c := 1e15", "c := 1e9, l1_ratio := 1"])
@pytest.mark.parametrize(("classes", "count"), [(2, 6), (3, 60), (2, 140_000)])
def test_separable_classes_give_a_finite_answer(con, options, classes, count):
    con.execute(
        f"CREATE TABLE data AS SELECT range AS x, range * {classes} // {count} AS y, 'c' || y AS c FROM range({count})"
    )
    assert np.isfinite(train(con, f"logistic_regression(data, 'y', {options})")["estimate"]).all()
    assert metrics(con, "data")["accuracy"] == 1


def test_a_rare_level_and_a_rare_class_in_a_large_table(con):
    points, y = generated(2, 200_000, 2)
    y[:3], rare = 2, np.arange(len(y)) % 50_000 == 7
    store_points(con, points := np.column_stack([points, rare]), y=y)
    train(con, "logistic_regression(data, 'y')")
    assert abs(shares(con) - exact().fit(standardised(points), y).predict_proba(standardised(points))).max() < 1e-5


def test_it_does_not_stop_short_in_silence(con):
    store(con, x=[1, 2, 3, 4], y=[0, 1, 0, 1])
    with refused("did not converge in 1 steps"):
        train(con, "logistic_regression(data, 'y', max_iterations := 1)")


def test_with_no_penalty_levels_are_measured_from_the_first(con):
    points, y = generated(2, width=1)
    store(con, c=np.array(["b", "a", "c"])[level := (np.arange(400) + y) % 7 % 3], x=points[:, 0], y=y)
    found = train(con, "logistic_regression(data, 'y', c := 1e12)")
    peer = sm.Logit(y, np.column_stack([np.ones(400), level == 0, level == 2, points])).fit(disp=0)
    assert found["term"].tolist() == ["(intercept)", "c=b", "c=c", "x"]
    assert pytest.approx(np.array([peer.params, peer.bse]), rel=1e-6) == found[["estimate", "std_error"]].to_numpy().T
    assert predicted(con, "probability") == pytest.approx(peer.predict())
