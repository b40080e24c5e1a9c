import numpy as np
import pytest
from helpers import close, facts, metrics, refused, rows, store_points, value
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture

from dbmine.engine.sqltext import literal

FORMS = ["full", "tied", "diag", "spherical"]


def train(con, call):
    con.execute(f"CREATE OR REPLACE TABLE model AS FROM {call}")


def per_cluster(con, column="center"):
    query = f"SELECT list({column} ORDER BY feature) FROM clusters(model) GROUP BY cluster ORDER BY cluster"
    return np.array([row for (row,) in rows(con, query)])


def predicted(con, column="prediction"):
    return np.array([found for (found,) in rows(con, f"SELECT {column} FROM predict(model, data)")])


def history(con):
    return np.array([objective for _, objective in rows(con, "FROM training_history(model) ORDER BY iteration")])


def blobs(seed, size, width, k, spread):
    random = np.random.default_rng(seed)
    return random.normal(0, spread, (k, width))[random.integers(0, k, size)] + random.normal(size=(size, width))


def apart(seed, size, width, k):
    """Clusters that are each at least ten standard deviations from the others."""
    random = np.random.default_rng(seed)
    while np.sort(cdist(centres := random.uniform(0, 12 * k, (k, width)), centres), axis=None)[k:].min(initial=99) < 10:
        pass
    return centres[np.arange(size) % k] + random.normal(size=(size, width))


def in_order(centres):
    return centres[np.argsort(centres[:, 0])]


class TestKMeans:
    @pytest.mark.parametrize("seed", range(8))
    def test_iris(self, con, public, seed):
        con.execute(f"CREATE TABLE data AS SELECT * EXCLUDE (species) FROM {public('tables/iris')}")
        train(con, f"kmeans(data, k := 3, standardize := false, seed := {seed})")
        assert metrics(con, "data") == {"inertia": pytest.approx(78.85144, abs=1e-5)}
        query = """SELECT count, round(count * sum(variance), 5)
            FROM clusters(model) GROUP BY cluster, count ORDER BY cluster"""
        assert rows(con, query) == [(62, 39.82097), (50, 15.151), (38, 23.87947)]

    @pytest.mark.parametrize(("size", "width", "k"), [(300, 2, 3), (5000, 7, 21), (60_000, 3, 70), (9000, 70, 9)])
    def test_each_step_is_scikit_learns(self, con, size, width, k):
        points, weights = blobs(k, size, width, k, 1), np.random.default_rng(k).uniform(0.5, 2, size)
        store_points(con, points, w=weights)
        options, inertias = f"init := {literal(points[:k].tolist())}, standardize := false, weight := 'w'", {}
        for steps in (1, 2, 5, 25):
            train(con, f"kmeans(data, {options}, iterations := {steps})")
            peer = KMeans(k, init=points[:k], n_init=1, max_iter=steps, tol=0).fit(points, sample_weight=weights)
            assert np.allclose(per_cluster(con)[predicted(con)], peer.cluster_centers_[peer.labels_], rtol=0, atol=1e-9)
            inertias[steps] = peer.inertia_
        found = history(con)
        assert close([found[min(steps, len(found)) - 1] for steps in inertias], list(inertias.values()))
        assert (np.diff(found) <= 0).all()

    @pytest.mark.parametrize("k", [2, 5, 12, 40])
    @pytest.mark.parametrize("name", ["titanic", "letter", "spambase", "mammography", "skewed", "uneven"])
    def test_defaults_are_near_the_best_of_ten(self, con, public, name, k):
        if name == "skewed":
            points = np.exp(2 * blobs(1, 20_000, 3, 1, 0))
        elif name == "uneven":
            points = np.concatenate([blobs(2, 20_000, 4, 3, 3), blobs(3, 30, 4, 6, 300)])
        else:
            points = con.sql(f"FROM {public(f'tables/{name}')}").df().select_dtypes("number").dropna().to_numpy(float)
        store_points(con, points)
        train(con, f"kmeans(data, k := {k})")
        best = KMeans(k, n_init=10, random_state=0).fit((points - points.mean(axis=0)) / points.std(axis=0)).inertia_
        assert metrics(con, "data")["inertia"] <= 1.02 * best

    @pytest.mark.parametrize("seed", range(12))
    def test_rows_go_to_the_nearest_centre_at_any_scale(self, con, seed):
        random = np.random.default_rng(seed)
        size, width, k = int(random.integers(50, 3000)), int(random.integers(1, 20)), int(random.integers(1, 30))
        points = random.normal(size=(size, width)) if seed % 2 else random.integers(0, 40, (size, width)).astype(float)
        # Far-apart groups with fine detail, which float32 cannot tell apart.
        points = (points + 10.0**seed * random.integers(0, 2, (size, 1))) * 10.0 ** random.integers(-60, 60)
        store_points(con, points)
        train(con, f"kmeans(data, k := {k}, standardize := false, tolerance := 0)")
        centres, labels, distances = per_cluster(con), predicted(con), predicted(con, "distance")
        slack = 1e-14 * np.abs(points).max()
        assert np.allclose(distances, cdist(points, centres).min(axis=1), rtol=1e-9, atol=slack)
        assert np.allclose(
            centres, [points[labels == cluster].mean(axis=0) for cluster in range(k)], rtol=0, atol=slack
        )
        assert (
            per_cluster(con, "count")[:, 0].tolist()
            == np.bincount(labels).tolist()
            == sorted(np.bincount(labels))[::-1]
        )
        assert history(con)[-1] == pytest.approx(np.square(distances).sum(), rel=1e-9)

    def test_distances_do_not_cancel(self, con):
        con.execute("CREATE TABLE data AS SELECT 1e9 + unnest([0, 1, 10, 11]) AS x")
        train(con, "kmeans(data, k := 2, standardize := false)")
        assert metrics(con, "data") == {"inertia": 1}

    def test_an_empty_cluster_takes_the_furthest_row(self, con):
        points, start = blobs(0, 200, 2, 3, 4), [[0, 0], [1, 1], [900, 0], [0, 900]]
        store_points(con, points)
        train(con, f"kmeans(data, init := {start}, standardize := false, tolerance := 0)")
        peer = KMeans(4, init=np.array(start), n_init=1, tol=0).fit(points)
        assert np.allclose(in_order(per_cluster(con)), in_order(peer.cluster_centers_))

    @pytest.mark.parametrize("options", ["k := 4", "init := [[0], [0], [0], [0]]"])
    def test_rare_points_among_repeats_get_clusters(self, con, options):
        con.execute("CREATE TABLE data AS SELECT if(range < 3, range + 1, 0) AS x FROM range(50000)")
        train(con, f"kmeans(data, {options})")
        assert np.allclose(in_order(per_cluster(con)).ravel(), [0, 1, 2, 3])

    def test_very_uneven_weights(self, con):
        con.execute("CREATE TABLE data(x, w) AS VALUES (0, 1e-9), (1, 1e-9), (6, 1e18), (7, 1e18)")
        train(con, "kmeans(data, init := [[0.6], [12]], weight := 'w', tolerance := 0)")
        assert np.allclose(in_order(per_cluster(con)).ravel(), [6, 7])

    def test_init_is_in_the_datas_units(self, con):
        con.execute("CREATE TABLE data AS SELECT range * 100 + 5 AS a, -range AS b FROM range(10)")
        train(con, "kmeans(data, features := ['b', 'a'], init := [[0, 5], [-8, 805]], iterations := 0)")
        assert np.allclose(in_order(per_cluster(con)), [[5, 0], [805, -8]])

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ("seed := 1", "k is required"),
            ("k := 3, init := [[1], [2]]", "init lists 2 centres"),
            ("init := [[1, 2]]", "a centre has 2 numbers, but needs 1, for x"),
            ("init := [[1]], restarts := 3", "restarts"),
            ("init := [[1e300]]", "too far"),
            ("init := [[0], [1]], max_iterations := 2", "did not converge in 2 steps"),
        ],
    )
    def test_refusals(self, con, options, message):
        con.execute("CREATE TABLE data AS SELECT range AS x FROM range(100)")
        with refused(f"kmeans: .*{message}"):
            train(con, f"kmeans(data, {options})")

    def test_stopping_early_is_told(self, con):
        con.execute("CREATE TABLE data AS SELECT range AS x FROM range(100)")
        train(con, "kmeans(data, init := [[0], [1]], iterations := 2)")
        assert (facts(con)["converged"], len(history(con))) == ("false", 2)


@pytest.mark.parametrize("trainer", ["kmeans", "gaussian_mixture"])
def test_more_clusters_than_distinct_points(con, trainer):
    con.execute("CREATE TABLE data AS SELECT unnest([0, 0, 5, 5]) AS x")
    with refused("k is 3, but the number of distinct rows is 2"):
        train(con, f"{trainer}(data, k := 3)")
    train(con, f"{trainer}(data, k := 2)")
    assert np.allclose(in_order(per_cluster(con)), [[0], [5]])


class TestMixtures:
    @pytest.mark.parametrize("seed", range(5))
    def test_faithful(self, con, public, seed):
        con.execute(f"CREATE TABLE data AS FROM {public('tables/faithful')}")
        train(con, f"gaussian_mixture(data, k := 3, covariance := 'tied', seed := {seed})")
        # The published fit stopped a little short of the top.
        assert -1126.326 <= metrics(con, "data")["log_likelihood"] <= -1126.31
        assert metrics(con, "data")["bic"] == pytest.approx(2314.316, abs=0.03)
        assert np.allclose(per_cluster(con), [[4.463, 80.83], [2.038, 54.49], [3.793, 77.52]], rtol=0.003)
        train(con, f"gaussian_mixture(data, k := 2, covariance := 'tied', features := ['waiting'], seed := {seed})")
        assert metrics(con, "data")["log_likelihood"] == pytest.approx(-1034.002, abs=0.001)
        assert np.allclose(per_cluster(con, "share").ravel(), [0.6390539, 0.3609461], atol=2e-4)
        assert np.allclose(per_cluster(con, "variance"), 34.44093, rtol=1e-3)

    @pytest.mark.parametrize("form", FORMS)
    @pytest.mark.parametrize(("size", "width", "k"), [(500, 1, 2), (700, 3, 4), (30_000, 5, 3), (3000, 23, 6)])
    def test_it_reaches_scikit_learns_optimum(self, con, form, size, width, k):
        points = apart(width, size, width, k) / 2 if width < 5 else blobs(width, size, width, k, 2)
        store_points(con, points := 3 * points)
        train(con, f"gaussian_mixture(data, k := {k}, covariance := '{form}', tolerance := 1e-13)")
        peer = GaussianMixture(
            k, covariance_type=form, means_init=per_cluster(con), tol=1e-13, max_iter=9999, random_state=0
        ).fit(points)
        assert np.allclose(per_cluster(con), peer.means_, atol=1e-4)
        assert np.allclose(predicted(con, "map_values(probabilities)"), peer.predict_proba(points), atol=1e-5)
        assert close(
            metrics(con, "data"), {"log_likelihood": float(peer.score(points) * size), "bic": float(peer.bic(points))}
        )
        assert history(con)[-1] == pytest.approx(metrics(con, "data")["log_likelihood"], rel=1e-12)
        assert (
            peer.score(points)
            >= GaussianMixture(k, covariance_type=form, random_state=0).fit(points).score(points) - 1e-6
        )
        assert per_cluster(con, "count")[:, 0].tolist() == np.bincount(predicted(con)).tolist()

    @pytest.mark.parametrize("form", FORMS)
    def test_each_step_raises_the_likelihood(self, con, form):
        store_points(con, blobs(0, 20_000, 3, 5, 1))
        train(con, f"gaussian_mixture(data, k := 5, covariance := '{form}', iterations := 30)")
        assert len(history(con)) == 30
        assert (np.diff(history(con)) > 0).all()

    def test_the_likelihood_is_in_the_datas_units(self, con):
        store_points(con, points := blobs(0, 400, 2, 2, 3) * [1e-5, 1e7])
        train(con, "gaussian_mixture(data, k := 2, covariance := 'spherical', standardize := true)")
        parts = zip(per_cluster(con), per_cluster(con, "variance"), per_cluster(con, "share"), strict=True)
        densities = [
            np.log(share[0])
            + multivariate_normal([0, 0]).logpdf((points - mean) / variance**0.5)
            - np.log(variance).sum() / 2
            for mean, variance, share in parts
        ]
        assert metrics(con, "data")["log_likelihood"] == pytest.approx(logsumexp(densities, axis=0).sum())

    @pytest.mark.parametrize("form", FORMS)
    @pytest.mark.parametrize("values", ["1e9 + x", "x + far * 1e9", "x * 1e-30"])
    def test_variance_does_not_cancel(self, con, form, values):
        con.execute(f"CREATE TABLE data AS SELECT {values} AS x FROM range(3) a(x), range(2) b(far)")
        train(con, f"gaussian_mixture(data, k := {1 + ('far' in values)}, covariance := '{form}')")
        assert np.allclose(per_cluster(con, "variance") * (1e60 if "e-30" in values else 1), 2 / 3, rtol=2e-6)

    @pytest.mark.parametrize("form", FORMS)
    def test_collinear_and_constant_columns(self, con, form):
        x = apart(0, 300, 1, 2) * 1e8
        store_points(con, np.hstack([x, 3 * x, 0 * x + 7]))
        train(con, f"gaussian_mixture(data, k := 2, covariance := '{form}')")
        assert per_cluster(con, "count")[:, 0].tolist() == [150, 150]

    def test_clusters_along_one_axis_among_noise(self, con):
        noise = np.random.default_rng(0).normal(size=(1000, 4))
        store_points(con, noise + np.outer(np.arange(1000) % 5 * 20, [1, 0, 0, 0]))
        train(con, "gaussian_mixture(data, k := 5)")
        assert per_cluster(con, "count")[:, 0].tolist() == [200] * 5

    def test_a_far_row_still_gets_probabilities(self, con):
        store_points(con, apart(0, 100, 1, 2) * 1e-90)
        train(con, "gaussian_mixture(data, k := 2)")
        con.execute("INSERT INTO data VALUES (1e100)")
        assert np.allclose(predicted(con, "map_values(probabilities)").sum(axis=1), 1)

    def test_no_convergence_is_an_error(self, con):
        store_points(con, blobs(0, 500, 2, 1, 0))
        with refused("did not converge in 2 steps"):
            train(con, "gaussian_mixture(data, k := 3, max_iterations := 2)")


class TestChooseK:
    @pytest.mark.parametrize("method", ["kmeans", "gaussian_mixture"])
    @pytest.mark.parametrize(("size", "width", "k"), [(200, 2, 1), (300, 1, 2), (300, 2, 3), (600, 5, 4), (900, 2, 7)])
    def test_it_finds_the_true_k(self, con, method, size, width, k):
        store_points(con, apart(k, size, width, k))
        assert rows(con, f"SELECT k FROM choose_k(data, method := '{method}', max_k := {k + 3}) WHERE best") == [(k,)]

    def test_a_grid_on_which_the_gap_first_falls(self, con):
        grid = np.stack(np.divmod(np.arange(20_000) % 9, 3), axis=1)
        store_points(con, 15 * grid + np.random.default_rng(0).normal(size=grid.shape))
        assert value(con, "SELECT k FROM choose_k(data, max_k := 12, sample := 1000) WHERE best") == 9

    def test_the_figures_are_those_of_the_trainers(self, con):
        store_points(con, points := blobs(0, 333, 3, 4, 3))
        found = rows(
            con, "SELECT silhouette, inertia, bic, p_value FROM choose_k(data, standardize := false) WHERE k = 4"
        )
        train(con, "kmeans(data, k := 4, standardize := false)")
        assert close(found, [(silhouette_score(points, predicted(con)), metrics(con, "data")["inertia"], None, None)])
        found = rows(con, "SELECT bic, gap FROM choose_k(data, method := 'gaussian_mixture', max_k := 2) WHERE k = 2")
        train(con, "gaussian_mixture(data, k := 2)")
        assert close(found, [(metrics(con, "data")["bic"], None)])

    def test_uniform_data_has_no_gap(self, con):
        store_points(con, np.random.default_rng(0).random((2000, 2)) * [5, 1])
        assert value(con, "SELECT max(abs(gap)) FROM choose_k(data, standardize := false, max_k := 5)") < 0.08

    def test_the_bootstrap_tells_real_components_from_chance(self, con):
        con.execute("""CREATE TABLE data AS SELECT n % 20 AS trial, 8 * (n // 20 % 2)
            + sqrt(-2 * ln((hash(n) + 1) / 2 ** 64)) * cos(hash(-n - 1) % 1000003) AS x FROM range(2000) t(n)""")
        call = "choose_k(data, method := 'gaussian_mixture', max_k := 3, group_by := 'trial')"
        first, real, chance = rows(con, f"SELECT count(p_value), avg(p_value) FROM {call} GROUP BY k ORDER BY k")
        assert (first, real) == ((0, None), (20, pytest.approx(0.01)))
        assert 0.3 < chance[1] < 0.7

    @pytest.mark.parametrize("method", ["kmeans", "gaussian_mixture"])
    @pytest.mark.parametrize("distinct", [1, 3])
    def test_it_stops_at_the_distinct_rows(self, con, method, distinct):
        con.execute(f"CREATE TABLE data AS SELECT range % {distinct} AS x FROM range(60)")
        assert rows(con, f"SELECT max(k), max(k) FILTER (best) FROM choose_k(data, method := '{method}')") == [
            (distinct,) * 2
        ]
