"""Support vector machines, against scikit-learn and the conditions for an optimum."""

import numpy as np
import pytest
from helpers import arrays_of, close, facts, metrics, refused, rows, store, store_points, value
from scipy.optimize import lsq_linear
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, SVR, OneClassSVM

from dbmine.algorithms.svm import approximate, exact

kernels = pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
TIGHT = "tolerance := 1e-8"


def curved(count, width=4, seed=0):
    random = np.random.default_rng(seed)
    points = scale(random.normal(size=(count, width)))
    return points, points[:, 0] * points[:, 1] + points[:, -1] + random.normal(size=count) / 2


def train(con, call):
    con.execute(f"CREATE OR REPLACE TABLE model AS FROM {call}")


def predicted(con, column="prediction", source="data"):
    return con.sql(f"SELECT {column} AS found FROM predict(model, {source})").fetchnumpy()["found"]


def margins(con, source="data"):
    """The value of a machine for two classes, from the odds."""
    [sharpness] = arrays_of(value(con, "FROM model"))["sharpness"]
    return predicted(con, "ln(probabilities[true] / probabilities[false])", source) / sharpness


def plane(con):
    terms = dict(rows(con, "SELECT term, estimate FROM coefficients(model)"))
    return terms.pop("(intercept)"), np.array([terms[name] for name in sorted(terms)])


class TestAgainstScikitLearn:
    @kernels
    @pytest.mark.parametrize(("options", "slack"), [(TIGHT, 1e-4), ("seed := 1", 2e-2)])
    def test_margins_with_row_and_class_weights(self, con, kernel, options, slack):
        points, signal = curved(1200)
        weights = np.random.default_rng(1).uniform(0.2, 2, len(points))
        store_points(con, points, y=signal > 0.5, w=weights)
        options += ", c := 0.7, gamma := 0.2, coef0 := 1, weight := 'w', class_weight := MAP {true: 2}"
        train(con, f"svm(data, 'y', kernel := '{kernel}', standardize := false, {options})")
        peer = SVC(C=0.7, kernel=kernel, gamma=0.2, coef0=1, class_weight={1: 2}, tol=1e-8)
        assert margins(con) == pytest.approx(
            peer.fit(points, signal > 0.5, weights).decision_function(points), abs=slack
        )

    @pytest.mark.parametrize("kernel", ["rbf", "poly"])
    def test_raw_units_keep_their_origin_and_default_gamma(self, con, kernel):
        points, signal = curved(300)
        points = points * [1, 2, 3, 4] + [5, 0, -3, 1]
        store_points(con, points, y=signal > 0)
        train(con, f"svm(data, 'y', kernel := '{kernel}', degree := 2, standardize := false, {TIGHT})")
        peer = SVC(kernel=kernel, degree=2, tol=1e-8).fit(points, signal > 0)
        assert float(facts(con)["gamma"]) == pytest.approx(1 / (4 * points.var()))
        assert margins(con) == pytest.approx(peer.decision_function(points), abs=1e-4)

    @kernels
    @pytest.mark.parametrize("epsilon", [0, 1.5])
    def test_regression(self, con, kernel, epsilon):
        points, signal = curved(700)
        store_points(con, points, y=(targets := 100 + 5 * signal))
        train(con, f"svm_regression(data, 'y', kernel := '{kernel}', c := 2, epsilon := {epsilon}, {TIGHT})")
        peer = SVR(kernel=kernel, C=2, epsilon=epsilon, tol=1e-8).fit(points, targets)
        assert predicted(con) == pytest.approx(peer.predict(points), abs=1e-3)

    @kernels
    @pytest.mark.parametrize("nu", [0.02, 0.5])
    def test_one_class(self, con, kernel, nu):
        points = curved(900)[0] + 3
        store_points(con, points)
        train(con, f"one_class_svm(data, kernel := '{kernel}', nu := {nu}, tolerance := 1e-6)")
        expected = -OneClassSVM(kernel=kernel, nu=nu, tol=1e-7).fit(points).decision_function(points)
        assert predicted(con, "score") == pytest.approx(expected, abs=1e-4 * np.abs(expected).max())

    @pytest.mark.parametrize("kernel", ["rbf", "linear"])
    def test_many_classes(self, con, kernel):
        points, signal = curved(900)
        store_points(con, points, y=(labels := (points + signal[:, None] * [1, 0, -1, 0] / 2).argmax(axis=1)))
        peer = SVC(kernel=kernel, tol=1e-6, decision_function_shape="ovo")
        train(con, f"svm(data, 'y', kernel := '{kernel}', multiclass := 'ovr', {TIGHT})")
        values = OneVsRestClassifier(peer).fit(points, labels).decision_function(points)
        assert (values[np.arange(len(points)), predicted(con)] > values.max(axis=1) - 1e-4).all()
        train(con, f"svm(data, 'y', kernel := '{kernel}', {TIGHT})")
        values, wins = peer.fit(points, labels).decision_function(points), np.zeros((len(points), 4))
        for pair, (first, second) in enumerate(zip(*np.triu_indices(4, 1), strict=True)):
            wins[np.arange(len(points)), np.where(values[:, pair] > 0, first, second)] += 1
        assert (wins[np.arange(len(points)), predicted(con)] == wins.max(axis=1)).all()

    @pytest.mark.parametrize(
        ("name", "target", "kernel"),
        [("spambase", "label", "rbf"), ("spambase", "label", "linear"), ("letter", "letter", "rbf")],
    )
    def test_public_data(self, con, public, name, target, kernel):
        con.execute(f"""CREATE TABLE whole AS FROM {public(f"tables/{name}")};
            CREATE TABLE data AS FROM whole WHERE rowid % 2 = 0;
            CREATE TABLE test AS FROM whole WHERE rowid % 2 = 1 LIMIT 2500""")
        train(con, f"svm(data, '{target}', kernel := '{kernel}')")
        taught, tested = con.table("data").df(), con.table("test").df().drop(columns=target)
        scaler = StandardScaler().fit(taught.drop(columns=target))
        peer = SVC(kernel=kernel).fit(scaler.transform(taught.drop(columns=target)), taught[target])
        assert (predicted(con, source="test") == peer.predict(scaler.transform(tested))).mean() >= 0.99

    @pytest.mark.parametrize(("kernel", "cache"), [("rbf", 1 << 29), ("rbf", 1 << 19), ("linear", 1 << 29)])
    def test_wide_rows_with_a_whole_or_a_full_cache(self, con, monkeypatch, kernel, cache):
        monkeypatch.setattr(exact, "CACHE_BYTES", cache)
        points, signal = curved(700, 1000 if kernel == "linear" else 100)
        store(con, v=list(points), y=signal > 0)
        train(con, f"svm(data, 'y', kernel := '{kernel}')")
        peer = SVC(kernel=kernel, tol=1e-6).fit(points, signal > 0)
        assert margins(con) == pytest.approx(peer.decision_function(points), abs=5e-3)

    def test_far_rows_and_a_large_offset_lose_no_digits(self, con):
        points, signal = curved(400)
        points[::2, 0] += 1e7
        store_points(con, points + 1e9, y=signal > 0)
        train(con, "svm(data, 'y', standardize := false, gamma := 0.5)")
        points[::2, 0] -= 1e7 - 100
        assert margins(con) == pytest.approx(SVC(gamma=0.5).fit(points, signal > 0).decision_function(points), abs=5e-3)


class TestLinear:
    @pytest.mark.parametrize("shape", ["plain", "rare", "separable", "unscaled", "sparse"])
    def test_a_large_table_is_solved_exactly(self, con, shape):
        """There are duals for the rows on the margin that make the gradient vanish."""
        points, noise = curved(60_000, 5)
        signal = points @ [1, -1, 2, 0, 1] + (shape != "separable") * noise
        points *= [1e4, 1, 1e-2, 1, 30] if shape == "unscaled" else 1
        points[:, 2] *= np.arange(len(points)) % 3000 == 0 if shape == "sparse" else 1
        signs = np.where(signal > (10 if shape == "rare" else 0), 1, -1)
        store_points(con, points, y=signs > 0)
        train(con, "svm(data, 'y', kernel := 'linear', standardize := false, tolerance := 1e-5)")
        intercept, slopes = plane(con)
        signed = np.column_stack([points, np.ones(len(points))]) * signs[:, None]
        slack = 1 - signed @ np.append(slopes, intercept)
        wanted, sizes = np.append(slopes, 0) - signed[slack > 1e-6].sum(axis=0), np.abs(signed).max(axis=0)
        assert slopes.any()
        assert lsq_linear((signed[np.abs(slack) <= 1e-6] / sizes).T, wanted / sizes, (0, 1), "bvls").cost < 1e-10

    def test_a_large_regression_finds_the_median_line(self, con):
        random = np.random.default_rng(0)
        points = random.normal(size=(100_000, 2))
        store_points(con, points, y=3 + points @ [2, -1] + random.standard_cauchy(len(points)))
        train(con, "svm_regression(data, 'y', kernel := 'linear', epsilon := 0)")
        assert np.append(*plane(con)) == pytest.approx([3, 2, -1], abs=0.02)
        assert predicted(con, "prediction < y").mean() == pytest.approx(0.5, abs=1e-4)

    def test_noise_gives_the_base_rate(self, con):
        store_points(con, curved(30_000)[0], y=np.arange(30_000) % 10 == 0)
        train(con, "svm(data, 'y', kernel := 'linear')")
        assert predicted(con, "probability") == pytest.approx(0.1, abs=0.005)

    @pytest.mark.parametrize("positive", ["'b'", "'a'"])
    def test_the_widest_margin_in_the_datas_units(self, con, positive):
        store(con, x=[1e14, 1e14 + 2, 1e14 + 6, 1e14 + 9], y=["a", "a", "b", "b"])
        train(con, f"svm(data, 'y', kernel := 'linear', c := 100, positive := {positive})")
        [(label, slope)] = rows(con, "SELECT class, estimate FROM coefficients(model) WHERE term = 'x'")
        assert (repr(label), slope) == (positive, pytest.approx(0.5 if label == "b" else -0.5))

    def test_coefficients_of_many_classes(self, con):
        store(con, x=[0, 2, 6], y=["a", "b", "c"])
        train(con, "svm(data, 'y', kernel := 'linear', c := 100)")
        found = rows(con, "SELECT class, versus, estimate FROM coefficients(model) WHERE term = 'x' ORDER BY ALL")
        assert close(found, [("b", "a", 1.0), ("c", "a", 1 / 3), ("c", "b", 0.5)], 1e-5)
        train(con, "svm(data, 'y')")
        with refused("not linear"):
            rows(con, "FROM coefficients(model)")


class TestProbabilities:
    @pytest.mark.parametrize("options", ["c := 1", "c := 100, gamma := 2", "kernel := 'linear'", "multiclass := 'ovr'"])
    @pytest.mark.parametrize("edges", [[0], [-1, 0, 1]])
    def test_they_agree_with_the_prediction_and_hold_on_new_rows(self, con, options, edges):
        points, signal = curved(6000)
        store_points(con, points, y=np.digitize(signal, edges))
        con.execute("CREATE TABLE taught AS FROM data LIMIT 2000; CREATE TABLE new AS FROM data OFFSET 2000")
        train(con, f"svm(taught, 'y', {options})")
        [(is_likeliest, worst, claimed, accuracy)] = rows(
            con,
            """SELECT bool_and(probabilities[prediction] = list_max(map_values(probabilities))),
                max(abs(list_sum(map_values(probabilities)) - 1)), avg(probabilities[prediction]),
                avg((prediction = y)::INTEGER) FROM predict(model, new)""",
        )
        assert is_likeliest
        assert worst < 1e-12
        assert claimed == pytest.approx(accuracy, abs=0.08)

    @kernels
    def test_classes_of_one_row(self, con, kernel):
        store(con, a=[0, 5, 0], b=[0, 0, 5], y=["a", "b", "c"])
        train(con, f"svm(data, 'y', kernel := '{kernel}', c := 100)")
        assert predicted(con).tolist() == ["a", "b", "c"]
        assert (predicted(con, "probability") < 0.99).all()


class TestApproximate:
    @pytest.fixture(autouse=True)
    def small_sample(self, con, monkeypatch):
        monkeypatch.setattr(approximate, "SAMPLE_ROWS", 2048)
        points, signal = curved(50_000)
        store_points(con, points, y=signal > 0, z=signal)
        con.execute("CREATE TABLE few AS FROM data LIMIT 2048; CREATE TABLE new AS FROM data OFFSET 40000")
        con.execute("CREATE TABLE many AS FROM data LIMIT 40000")

    @pytest.mark.parametrize(
        ("call", "metric"),
        [
            ("svm({}, 'y', exclude := 'z'", "accuracy"),
            ("svm({}, 'y', exclude := 'z', kernel := 'poly', degree := 2, coef0 := 1", "accuracy"),
            ("svm_regression({}, 'z', exclude := 'y'", "r2"),
        ],
    )
    def test_it_is_as_good_as_the_exact_fit_on_a_sample(self, con, call, metric):
        train(con, call.format("few") + ")")
        expected = metrics(con, "new")[metric]
        train(con, call.format("many") + ", solver := 'approximate')")
        assert metrics(con, "new")[metric] > expected - 0.005
        assert int(facts(con)["support_vectors"]) <= 2048

    def test_every_row_counts(self, con):
        """Only a fit to all rows leaves the share nu of them outside."""
        train(con, "one_class_svm(many, exclude := ['y', 'z'], nu := 0.2, solver := 'approximate')")
        assert predicted(con, source="many").mean() == pytest.approx(0.2, abs=0.001)

    def test_past_its_memory_a_sample_does(self, con, monkeypatch):
        monkeypatch.setattr(approximate, "_MAX_CELLS", 1 << 17)
        train(con, "svm(many, 'y', exclude := 'z', solver := 'approximate')")
        assert metrics(con, "new")["accuracy"] > 0.86

    def test_threads_do_not_matter(self, con):
        call = "FROM svm(many, 'y', exclude := 'z', solver := 'approximate')"
        assert value(con.execute("SET threads = 1"), call) == value(con.execute("SET threads = 3"), call)


class TestLimits:
    def test_a_long_exact_fit_is_refused(self, con):
        points, signal = curved(100_000)
        store_points(con, points, y=signal > 0)
        with refused("svm: an exact fit on 100_000 different rows .*solver := 'approximate'"):
            train(con, "svm(data, 'y', c := 1e5)")

    def test_a_fit_that_outruns_its_forecast_is_an_error(self, con):
        points, signal = curved(2000)
        store_points(con, points, y=signal > 0)
        with refused("did not converge.*Lower c"):
            train(con, "svm(data, 'y', c := 1e6, max_minutes := 1e-4)")

    def test_repeated_rows_cost_nothing(self, con):
        con.execute("CREATE TABLE data AS SELECT range % 7 AS x, x IN (2, 3) AS y FROM range(300000)")
        train(con, "svm(data, 'y', max_minutes := 1e-4)")
        assert metrics(con, "data")["accuracy"] == 1

    def test_too_many_pairs(self, con):
        con.execute("CREATE TABLE data AS SELECT range // 2 AS x, 'c' || x AS y FROM range(600)")
        with refused("300 classes .*multiclass := 'ovr'"):
            train(con, "svm(data, 'y')")

    def test_a_polynomial_that_overflows(self, con):
        store(con, x=[1e60, 2e60, 3e60], y=[1, 2, 3])
        with refused("overflows. Pass standardize"):
            train(con, "svm_regression(data, 'y', kernel := 'poly', gamma := 1, standardize := false)")
        train(con, "svm_regression(data, 'y', kernel := 'poly', degree := 10)")
        store(con, x=[1e99])
        with refused("overflows"):
            predicted(con)


@kernels
def test_constant_features_and_targets(con, kernel):
    store(con, x=[1, 2, 3, 4], same=[7] * 4, y=[5] * 4, label=[0, 1, 1, 1])
    train(con, f"svm_regression(data, 'y', kernel := '{kernel}')")
    assert predicted(con) == pytest.approx(5)
    train(con, f"svm(data, 'label', features := 'same', kernel := '{kernel}')")
    assert predicted(con).tolist() == [1] * 4
    train(con, f"one_class_svm(data, features := 'same', kernel := '{kernel}')")
    assert not predicted(con).any()


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_by_default_the_targets_unit_does_not_matter(con, unit):
    points, signal = curved(500)
    store_points(con, points, y=unit * signal)
    train(con, "svm_regression(data, 'y')")
    expected = SVR().fit(points, signal / signal.std()).predict(points) * signal.std()
    assert predicted(con) / unit == pytest.approx(expected, abs=0.01)
    assert float(facts(con)["epsilon"]) == pytest.approx(0.1 * unit * signal.std())


@pytest.mark.parametrize("nu", [0.01, 0.1, 0.6])
def test_at_most_nu_of_the_rows_are_anomalies(con, nu):
    store_points(con, curved(5000, 2)[0])
    train(con, f"one_class_svm(data, nu := {nu})")
    assert nu - 0.02 <= predicted(con).mean() <= nu
