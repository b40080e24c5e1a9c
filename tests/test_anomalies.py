"""The Gaussian and cluster detectors."""

import numpy as np
import pytest
from helpers import facts, metrics, refused, rows, store, store_points
from scipy.stats import multivariate_normal
from sklearn.cluster import KMeans
from sklearn.covariance import EmpiricalCovariance
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

both = pytest.mark.parametrize("trainer", ["gaussian_anomaly", "cluster_anomaly"])


def detect(con, call, source="data"):
    con.execute(f"CREATE OR REPLACE TABLE model AS FROM {call}")
    return con.sql(f"SELECT prediction, score FROM predict(model, {source})").fetchnumpy().values()


def three_blobs(count=900):
    return np.random.default_rng(0).normal(size=(count, 2)) + np.tile([[0, 0], [20, 0], [0, 20]], (count // 3, 1))


@pytest.mark.parametrize("count", [300, 30_000])
def test_the_gaussian_score_is_the_negative_log_density(con, count):
    points = np.random.default_rng(0).normal(size=(count, 3)) @ [[1, 2, 0], [0, 1, 50], [3, 0, 1]]
    store_points(con, points + 1e9)
    flags, scores = detect(con, "gaussian_anomaly(data, contamination := 0.05)")
    peer = EmpiricalCovariance().fit(points)
    assert scores == pytest.approx(-multivariate_normal(peer.location_, peer.covariance_).logpdf(points), rel=1e-4)
    assert (flags == (peer.mahalanobis(points) > np.quantile(peer.mahalanobis(points), 0.95))).all()


def test_several_gaussians(con):
    store_points(con, points := three_blobs())
    expected = -GaussianMixture(3, random_state=0).fit(points).score_samples(points)
    assert list(detect(con, "gaussian_anomaly(data, k := 3)"))[1] == pytest.approx(expected, rel=1e-3)


def test_the_cluster_score_is_the_distance_to_the_nearest_centre(con):
    store_points(con, points := three_blobs())
    for options, scaled in [("", scale(points)), (", standardize := false", points)]:
        expected = KMeans(3, n_init=3, random_state=0).fit_transform(scaled).min(axis=1)
        assert list(detect(con, f"cluster_anomaly(data, k := 3{options})"))[1] == pytest.approx(expected)


@pytest.mark.parametrize("call", ["cluster_anomaly(data)", "gaussian_anomaly(data, k := 4)"])
def test_far_rows_cannot_hide_in_a_cluster_of_their_own(con, call):
    points = three_blobs()
    points[:5] = 500 + points[:5] / 100
    store_points(con, points)
    flags, scores = detect(con, call)
    assert flags[:5].all()
    assert scores[:5].min() > 10 * scores[5:].max()


@both
@pytest.mark.parametrize(
    ("count", "share", "expected"), [(300, 0.07, 21), (51, 0.01, 1), (300, 0, 0), (9000, 0.5, 4500)]
)
def test_contamination_is_the_share_of_training_rows(con, trainer, count, share, expected):
    store_points(con, three_blobs(count))
    flags, scores = detect(con, f"{trainer}(data, contamination := {share})")
    assert flags.sum() == expected
    assert (flags == (scores > float(facts(con)["threshold"]))).all()


@both
@pytest.mark.parametrize("unit", [1e-6, 1])
def test_with_weights_it_is_a_share_of_the_weight(con, trainer, unit):
    weights = np.random.default_rng(1).integers(1, 9, 9000) * unit
    store_points(con, three_blobs(9000), w=weights)
    flags, _ = detect(con, f"{trainer}(data, weight := 'w', contamination := 0.1)")
    assert np.average(flags, weights=weights) == pytest.approx(0.1, abs=3e-4)


@both
@pytest.mark.parametrize("count", [1, 50])
def test_among_equal_rows_only_another_value_is_odd(con, trainer, count):
    store(con, x=[3.0] * count, kind=["a"] * count)
    store(con, "new", x=[3.0, 3.1, 3.0], kind=["a", "a", "b"])
    assert next(iter(detect(con, f"{trainer}(data)", "new"))).tolist() == [False, True, True]


def test_a_broken_relation_between_collinear_columns(con):
    con.execute("CREATE TABLE data AS SELECT range AS a, 2 * a AS b FROM range(200)")
    store(con, "new", a=[100, 100], b=[200, 203])
    assert next(iter(detect(con, "gaussian_anomaly(data)", "new"))).tolist() == [False, True]


def test_more_features_than_rows(con):
    points = np.random.default_rng(0).normal(size=(11, 30))
    store_points(con, points)
    con.execute("CREATE TABLE few AS FROM data LIMIT 10")
    flags, scores = detect(con, "gaussian_anomaly(few, contamination := 0)")
    assert np.isfinite(scores).all()
    assert flags.tolist() == [False] * 10 + [True]


@both
def test_k_above_the_distinct_rows(con, trainer):
    store(con, x=[0, 0, 5, 5])
    with refused("k is 3, but the number of distinct rows is 2"):
        detect(con, f"{trainer}(data, k := 3)")


@pytest.mark.parametrize("trainer", ["gaussian_anomaly", "cluster_anomaly", "one_class_svm"])
def test_mammography_is_evaluated_against_a_target_that_is_no_feature(con, public, trainer):
    con.execute(f"CREATE TABLE data AS FROM {public('tables/mammography')}")
    _, scores = detect(con, f"{trainer}(data, target := 'calcification')")
    assert "calcification" not in facts(con)["features"]
    expected = roc_auc_score([label for (label,) in rows(con, "SELECT calcification FROM data")], scores)
    assert metrics(con, "data")["roc_auc"] == pytest.approx(expected)
    assert expected > 0.6


def test_rare_levels_do_not_drown_the_numbers(con):
    con.execute("""CREATE TABLE people AS SELECT range AS n, hash(range) % 60 AS age,
            'c' || hash(-range) % 300 AS cabin, 'f' || range % 3 AS fare FROM range(900);
        CREATE TABLE model AS WITH seen AS (FROM people WHERE n < 600) FROM gaussian_anomaly(seen, exclude := 'n');
        UPDATE people SET age = 200 WHERE n = 700""")
    flagged = rows(con, "SELECT n FROM predict(model, people) WHERE n >= 600 AND prediction ORDER BY score DESC")
    assert flagged[0] == (700,)
    assert len(flagged) < 15
