"""knn and knn_regression, against brute force and scikit-learn."""

import numpy as np
import pytest
from helpers import facts, refused, rows, store, store_points, value
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

METRICS = {"euclidean": "euclidean", "manhattan": "cityblock", "chebyshev": "chebyshev", "cosine": "cosine"}


def predicted(con, trainer, points, targets, queries, options, select="prediction", **others):
    store_points(con, queries)
    con.execute("CREATE OR REPLACE TABLE queries AS FROM data")
    store_points(con, points, y=targets, **others)
    con.execute(f"CREATE OR REPLACE TABLE model AS FROM {trainer}(data, 'y', {options})")
    return np.array([row[0] for row in rows(con, f"SELECT {select} FROM predict(model, queries)")])


def brute(points, targets, queries, k, masses=None, metric="euclidean"):
    """The mean over the nearest mass k, of which the rows that tie for the end take equal parts."""
    masses, means = np.ones(len(points)) if masses is None else masses, []
    for distances in cdist(queries, points, METRICS[metric]):
        order = np.argsort(distances)
        radius = distances[order][np.searchsorted(np.cumsum(masses[order]), k - 1e-9)]
        nearer, tied = masses * (distances < radius), masses * (distances == radius)
        means.append((nearer + tied * (k - nearer.sum()) / tied.sum()) @ targets / k)
    return means


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize(
    ("count", "width", "k"),
    [(1, 1, 1), (64, 2, 64), (65, 3, 1), (4097, 1, 7), (9000, 4, 13), (700, 70, 3), (5000, 2, 300)],
)
def test_it_finds_what_brute_force_does(con, count, width, k, metric):
    random = np.random.default_rng(count)
    points, queries, targets = (
        random.normal(size=(count, width)),
        random.normal(size=(150, width)),
        random.random(count),
    )
    found = predicted(
        con, "knn_regression", points, targets, queries, f"k := {k}, metric := '{metric}', standardize := false"
    )
    assert np.allclose(found, brute(points, targets, queries, k, metric=metric), rtol=1e-9)


def test_more_points_than_one_vector_of_branches_holds(con):
    random = np.random.default_rng(0)
    points, queries, targets = random.random((270_000, 2)), random.random((2500, 2)), random.random(270_000)
    found = predicted(con, "knn_regression", points, targets, queries, "standardize := false")
    assert np.allclose(found, KNeighborsRegressor().fit(points, targets).predict(queries), rtol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_ties_and_weights_share_the_last_places(con, seed):
    random = np.random.default_rng(seed)
    count, width, k = random.integers(300, 3000), random.integers(1, 12), random.integers(1, 30)
    points, queries = (random.integers(0, 2 + seed % 3, (size, width)) * 1.0 for size in (count, 80))
    points[:2], targets = [[0], [1]], random.random(count)
    masses = [np.ones(count), random.integers(1, 5, count) * 1.0, np.where(random.random(count) < 0.02, 99, 1 / 64)][
        seed // 4
    ]
    masses[0] = count
    found = predicted(
        con, "knn_regression", points, targets, queries, f"k := {k}, weight := 'w', standardize := false", w=masses
    )
    assert np.allclose(found, brute(points, targets, queries, k, masses), rtol=1e-9)


def test_thousands_of_rows_tie(con):
    points = np.unpackbits(np.arange(4096, dtype=">u2").view(np.uint8)).reshape(-1, 16)[:, 4:] * 1.0
    found = predicted(con, "knn_regression", points, np.arange(4096.0), np.full((3, 12), 0.5), "k := 2")
    assert np.allclose(found, 4095 / 2)


def test_ties_survive_standardising(con):
    x = np.arange(0.0, 600, 2)[:, None]
    assert np.allclose(predicted(con, "knn_regression", x, x[:, 0], x[:-1] + 1, "k := 1"), x[:-1, 0] + 1)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda p: p + 1e9,
        lambda p: p * 1e-60,
        lambda p: p * 1e60,
        lambda p: p * np.resize([1e7, 1, 1e-7], p.shape[1]),
        lambda p: p * 1e-3 + 1e4 * (np.arange(len(p)) % 3)[:, None],
        lambda p: np.where(np.arange(len(p))[:, None] == 5, 1e10, p),
    ],
    ids=["offset", "tiny", "huge", "uneven", "tight clusters", "outlier"],
)
@pytest.mark.parametrize("width", [3, 21])
def test_screening_loses_no_neighbour(con, spoil, width):
    random = np.random.default_rng(1)
    points, queries, targets = (
        spoil(random.normal(size=(3000, width))),
        spoil(random.normal(size=(5, width))),
        random.random(3000),
    )
    found = predicted(con, "knn_regression", points, targets, queries, "standardize := false")
    assert np.allclose(found, brute(points, targets, queries, 5), rtol=1e-9)


@pytest.mark.parametrize("width", [20, 21, 200])
def test_wide_queries_at_every_distance_from_the_rows(con, width):
    random = np.random.default_rng(width)
    points, targets = random.standard_t(3, (4500, width)), random.random(4500)
    queries = random.normal(size=(300, width)) * np.geomspace(0.01, 300, 300)[:, None]
    queries[::7] = points[np.argsort(-np.abs(points).max(axis=1))[:43]] * np.linspace(-2.2, 2.2, 43)[:, None]
    found = predicted(con, "knn_regression", points, targets, queries, "standardize := false")
    assert np.allclose(found, brute(points, targets, queries, 5), rtol=1e-9)


def test_far_queries(con):
    x = np.arange(500.0)[:, None]
    found = predicted(con, "knn_regression", x, x[:, 0], np.array([[1e6], [-1e11], [1e99]]), "k := 1")
    # From far enough, all rows are equally near.
    assert np.allclose(found, [499, 0, 249.5])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("standardize", [True, False])
def test_probabilities_are_those_of_scikit_learn(con, metric, weights, standardize):
    random = np.random.default_rng(2)
    points, queries = (random.normal(2, [1, 5, 0.2, 1], (size, 4)) for size in (400, 100))
    labels, options = (
        random.integers(0, 3, 400),
        f"metric := '{metric}', weights := '{weights}', standardize := {standardize}",
    )
    peer = make_pipeline(*[StandardScaler()] * standardize, KNeighborsClassifier(weights=weights, metric=metric))
    found = predicted(con, "knn", points, labels, queries, options, "[prediction] || map_values(probabilities)")
    assert np.allclose(found[:, 1:], peer.fit(points, labels).predict_proba(queries), atol=1e-8)
    assert (found[:, 0] == peer.predict(queries)).all()


@pytest.mark.parametrize(("name", "target"), [("spambase", "label"), ("letter", "letter")])
def test_public_data_agree_with_scikit_learn(con, public, name, target):
    frame = con.sql(f"FROM {public('tables/' + name)}").df()
    labels, points = frame.pop(target).to_numpy(str), frame.to_numpy(float)
    is_test = np.arange(len(labels)) % 5 == 0
    found = predicted(con, "knn", points[~is_test], labels[~is_test], points[is_test], "categorical := []")
    peer = make_pipeline(StandardScaler(), KNeighborsClassifier()).fit(points[~is_test], labels[~is_test])
    distances = peer[1].kneighbors(peer[0].transform(points[is_test]), 6)[0]
    agrees = found == peer.predict(points[is_test])
    assert agrees.mean() >= 0.99
    assert agrees[distances[:, 5] - distances[:, 4] > 1e-6].all()


def test_a_zero_distance_takes_all_the_weight(con):
    x = np.array([[1.0], [2], [3]])
    assert predicted(con, "knn_regression", x, x[:, 0], x[:1], "k := 3, weights := 'distance'") == [1]


def test_equal_rows_vote_in_proportion(con):
    con.execute("""CREATE TABLE data AS SELECT range % 2 AS x, range % 20 < 2 + 12 * x AS y FROM range(20000);
        CREATE TABLE model AS FROM knn(data, 'y', k := 1)""")
    assert rows(con, "SELECT DISTINCT x, probability FROM predict(model, data) ORDER BY x") == [(0, 0.1), (1, 0.7)]
    assert facts(con)["distinct_rows"] == "2"


def test_a_column_that_was_constant_is_ignored(con):
    points = np.stack([np.arange(50.0), np.full(50, 1.7e9)], axis=1)
    found = predicted(con, "knn_regression", points, points[:, 0], points + np.array([0.1, 3e7]), "k := 1")
    assert (found == points[:, 0]).all()


def test_a_row_of_zeros_has_no_direction(con):
    points, queries = np.array([[0.0, 0], [1, 0], [-1, 1]]), np.array([[5.0, 1], [0, 0], [0, 1]])
    options = "k := 1, metric := 'cosine', standardize := false"
    assert predicted(con, "knn_regression", points, [0, 1, 2], queries, options).tolist() == [1, 0, 2]


def test_weights_that_sum_to_one_are_scaled_up(con):
    x = np.arange(10.0)[:, None] ** 2
    found = predicted(con, "knn_regression", x, x[:, 0], x[:1], "k := 3, weight := 'w'", w=np.full(10, 0.1))
    assert np.allclose(found, 5 / 3)


def test_groups_with_and_without_repeated_rows_share_a_search(con):
    con.execute("""CREATE TABLE data AS
        SELECT range % 3 AS g, if(g = 1, range // 6, range) AS x, x % 2 AS y FROM range(600);
        CREATE TABLE model AS FROM knn(data, 'y', k := 1, group_by := 'g')""")
    assert value(con, "SELECT bool_and(probability = y) FROM predict(model, data)")


def test_more_neighbours_than_rows(con):
    store(con, x=[1, 2, 3], y=[1, 2, 1])
    with refused("knn: k is 5, but the number of rows to learn from is 3. Lower k"):
        rows(con, "FROM knn(data, 'y')")
