"""Least squares and its kin, against NIST's certified values, statsmodels and scikit-learn."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import close, facts, metrics, refused, rows, store, store_points, value
from sklearn import decomposition, linear_model

from dbmine.engine import job
from dbmine.kernels import moments

ONE_PASS = ["linear_regression", "ridge_regression", "lasso_regression", "bayesian_regression"]


def generated(seed=0, count=300, width=6):
    random = np.random.default_rng(seed)
    points = random.normal(size=(count, width)) @ (np.eye(width) + random.normal(size=(width, width)) / 3)
    slopes = random.normal(size=width) * (np.arange(width) % 2 == 0)
    return points * np.geomspace(0.1, 30, width) + 5, 3 + points @ slopes + random.normal(size=count)


def train(con, call):
    con.execute(f"CREATE OR REPLACE TABLE model AS FROM {call}")
    return con.sql("FROM coefficients(model)").df()


def estimates(con, call):
    return train(con, call)["estimate"].to_numpy()


def predicted(con, column="prediction"):
    return np.array([cell for (cell,) in rows(con, f"SELECT {column} FROM predict(model, data)")])


def of_peer(peer, points=None):
    """Its intercept and slopes, in the units of any points that were standardised for it."""
    if points is None:
        return np.append(peer.intercept_, peer.coef_)
    slopes = peer.coef_ / points.std(axis=0)
    return np.append(peer.intercept_ - slopes @ points.mean(axis=0), slopes)


def standardised(points):
    return (points - points.mean(axis=0)) / points.std(axis=0)


class TestLeastSquares:
    @pytest.mark.parametrize(
        ("name", "degree", "digits"),
        [("norris", 0, 11), ("noint1", 0, 13), ("longley", 0, 11), ("filip", 10, 7)]
        + [(f"wampler{number}", 5, 9) for number in (1, 2, 3)],
    )
    @pytest.mark.parametrize("groups", ["", ", group_by := 'g'"])
    def test_nist(self, con, public, name, degree, digits, groups):
        powers = "".join(f", x::DOUBLE ** {power} AS x{power}" for power in range(2, degree + 1))
        con.execute(
            f"CREATE TABLE data AS SELECT * {powers} {', 1 AS g' * bool(groups)} FROM {public('tables/nist_' + name)}"
        )
        found = train(con, f"linear_regression(data, 'y', intercept := {name != 'noint1'} {groups})")
        certified = con.sql(f"FROM {public('tables/nist_certified')} WHERE lower(dataset) LIKE '%{name}'").df()
        assert found["estimate"].to_numpy() == pytest.approx(certified["estimate"], rel=10.0**-digits, abs=0)
        assert found["std_error"].to_numpy() == pytest.approx(certified["std_error"], rel=1e-6, abs=1e-8)

    @pytest.mark.parametrize("intercept", [True, False])
    @pytest.mark.parametrize("weights", ["none", "whole", "fractions"])
    def test_errors_and_p_values_match_statsmodels(self, con, intercept, weights):
        points, y = generated()
        w = {"none": np.ones(300), "whole": 1.0 + np.arange(300) % 3, "fractions": np.linspace(0.1, 2, 300)}[weights]
        store_points(con, points, y=y, w=w)
        found = train(con, f"linear_regression(data, 'y', intercept := {intercept}, weight := 'w')")
        design = sm.add_constant(points) if intercept else points
        if weights == "whole":
            design, y, w = np.repeat(design, w.astype(int), axis=0), np.repeat(y, w.astype(int)), 1
        peer = sm.WLS(y, design, w).fit()
        expected = np.column_stack([peer.params, peer.bse, peer.pvalues])
        assert found[["estimate", "std_error", "p_value"]].to_numpy() == pytest.approx(expected, rel=1e-8)
        assert float(facts(con)["r2"]) == pytest.approx(peer.rsquared)
        assert found["class"].isna().all()

    def test_a_category_is_measured_from_its_first_level(self, con):
        points, y = generated(width=1)
        colours = np.array(["red", "blue", "green"])[np.arange(300) % 7 % 3]
        store(con, colour=colours, x=points[:, 0], y=y + 2 * (colours == "red"))
        found = train(con, "linear_regression(data, 'y')").set_index("term")
        frame = con.table("data").df()
        design = pd.get_dummies(frame[["x", "colour"]], prefix_sep="=", drop_first=True).assign(**{"(intercept)": 1})
        peer = sm.OLS(frame["y"], design.astype(float)).fit()
        assert list(found.index) == ["(intercept)", "colour=green", "colour=red", "x"]
        assert np.allclose(found.loc[design.columns, ["estimate", "std_error"]].T, [peer.params, peer.bse])
        assert facts(con)["reference_levels"] == "colour=blue"
        con.execute("UPDATE data SET colour = 'pink'")
        assert predicted(con).mean() == pytest.approx(frame["y"].mean())

    def test_a_large_offset_drops_no_term(self, con):
        store(con, x=1e14 + np.arange(4), y=[1, 3, 5, 7])
        assert estimates(con, "linear_regression(data, 'y')")[1] == 2
        assert predicted(con).tolist() == [1, 3, 5, 7]

    @pytest.mark.parametrize("extra", ["x000 + 0.1 * x001", "x000 + 1e9", "0.1::DOUBLE", "x001", "-x000 * 1e-30"])
    @pytest.mark.parametrize("is_first", [False, True])
    def test_collinear_columns_are_reported(self, con, extra, is_first):
        points, y = generated(width=2)
        store_points(con, points, y=y)
        train(con, "linear_regression(data, 'y')")
        expected = predicted(con)
        con.execute(
            f"CREATE OR REPLACE TABLE data AS SELECT {f'{extra} AS z, *' if is_first else f'*, {extra} AS z'} FROM data"
        )
        found = train(con, "linear_regression(data, 'y')")
        assert found["term"][found["estimate"].isna()].tolist() == [facts(con)["collinear"]]
        assert predicted(con) == pytest.approx(expected, abs=1e-4)

    def test_single_precision_rounds_more(self, con):
        points, y = generated(width=2)
        points = points.astype(np.float32)
        store_points(con, points, z=points.sum(axis=1), y=y)
        assert train(con, "linear_regression(data, 'y')")["estimate"].isna().tolist() == [False, False, False, True]

    def test_the_residual_is_true_at_the_edge_of_precision(self, con):
        years = 2000 + np.arange(200) / 10
        store_points(con, years[:, None] ** np.arange(1, 7), y=np.sin(np.arange(200) / 30))
        kept = train(con, "linear_regression(data, 'y')")["estimate"].count()
        expected = metrics(con, "data")["rmse"] * (200 / (200 - kept)) ** 0.5
        assert float(facts(con)["residual_sd"]) == pytest.approx(expected, rel=1e-3)

    def test_an_exact_fit_finds_no_other_term_significant(self, con):
        store(con, x=(x := np.arange(100)), g=x % 3, y=0.1 * x + 0.3)
        assert (train(con, "linear_regression(data, 'y')")["p_value"] < 0.01).tolist() == [True, True, False]

    def test_more_features_than_rows(self, con):
        points, y = generated(count=5, width=9)
        store_points(con, points, y=y)
        found = train(con, "linear_regression(data, 'y')")
        assert (found["estimate"].count(), found["std_error"].count()) == (5, 0)
        assert predicted(con) == pytest.approx(y)

    def test_too_many_terms(self, con):
        with refused("there are 5_000 terms, but a linear model takes at most 4_096"):
            rows(con, "WITH t AS (SELECT range(5000) AS v, 1 AS y) FROM ridge_regression(t, 'y')")


class TestPenalties:
    @pytest.mark.parametrize("shape", [(300, 6), (20, 50)])
    @pytest.mark.parametrize("standardize", [True, False])
    @pytest.mark.parametrize(
        ("call", "peer"),
        [
            ("ridge_regression(data, 'y', alpha := 7", linear_model.Ridge(7)),
            ("lasso_regression(data, 'y', alpha := 0.2", linear_model.Lasso(0.2, tol=1e-14, max_iter=10**6)),
            (
                "lasso_regression(data, 'y', alpha := 0.1, l1_ratio := 0.3",
                linear_model.ElasticNet(0.1, l1_ratio=0.3, tol=1e-14, max_iter=10**6),
            ),
        ],
    )
    def test_they_match_scikit_learn(self, con, call, peer, standardize, shape):
        points, y = generated(1, *shape)
        store_points(con, points, y=y)
        peer.fit(standardised(points) if standardize else points, y)
        found = train(con, f"{call}, standardize := {standardize})")
        expected = of_peer(peer, points if standardize else None)
        assert found["estimate"].to_numpy() == pytest.approx(expected, rel=1e-6, abs=1e-8)
        assert ((found["estimate"] == 0) == (expected == 0)).all()
        assert found["std_error"].isna().all()

    def test_weights_are_scikit_learns(self, con):
        points, y = generated(2)
        store_points(con, points, y=y, w=(w := np.linspace(0, 3, 300)))
        for name, peer in [("ridge", linear_model.Ridge(0.3)), ("lasso", linear_model.Lasso(0.3, tol=1e-14))]:
            found = estimates(con, f"{name}_regression(data, 'y', alpha := 0.3, weight := 'w', standardize := false)")
            assert found == pytest.approx(of_peer(peer.fit(points, y, w)), rel=1e-7)

    @pytest.mark.parametrize("seed", range(8))
    def test_the_lasso_is_optimal_on_correlated_and_repeated_columns(self, con, seed):
        random = np.random.default_rng(seed)
        points = random.normal(size=(60, 1)) + random.normal(size=(60, 12)) * 10.0 ** -(seed % 4 + 1)
        points = standardised(np.column_stack([points, -points[:, 0], points[:, 1] + points[:, 2]]))
        store_points(con, points, y=(y := points @ random.normal(size=14) + random.normal(size=60)))
        slopes = estimates(con, "lasso_regression(data, 'y', alpha := 1e-4)")[1:]
        pulls = points.T @ (y - predicted(con)) / 60 / 1e-4
        assert pulls[slopes != 0] == pytest.approx(np.sign(slopes[slopes != 0]), abs=1e-6)
        assert abs(pulls).max() < 1 + 1e-6
        assert slopes[0] == 0 or slopes[12] == 0

    @pytest.mark.parametrize("shape", [(80, 40), (60, 150), (2000, 10)])
    @pytest.mark.parametrize("name", ["ridge", "lasso"])
    def test_the_chosen_penalty_predicts_as_well_as_scikit_learns(self, con, name, shape):
        gaps = []
        for seed in range(4):
            points, y = generated(seed, shape[0] + 500, shape[1])
            y += np.random.default_rng(0).normal(size=len(y)) * 2
            seen, points = slice(shape[0]), standardised(points)
            store(con, x=points[seen].tolist(), y=y[seen])
            chosen = estimates(con, f"{name}_regression(data, 'y')")
            given = estimates(con, f"{name}_regression(data, 'y', alpha := {facts(con)['alpha']})")
            assert given == pytest.approx(chosen)
            peer = linear_model.RidgeCV(np.logspace(-3, 4, 29)) if name == "ridge" else linear_model.LassoCV(tol=1e-2)
            store(con, x=points[seen.stop :].tolist(), y=y[seen.stop :])
            expected = peer.fit(points[seen], y[seen]).score(points[seen.stop :], y[seen.stop :])
            gaps.append(metrics(con, "data")["r2"] - expected)
        assert np.mean(gaps) > -0.03

    @pytest.mark.parametrize("name", ["ridge", "lasso"])
    def test_few_distinct_rows_do_not_mislead_the_choice(self, con, name):
        con.execute("""CREATE TABLE data AS SELECT range % 2 AS x, (hash(range) % 10 < 2 + 5 * x)::INT AS y
            FROM range(20000)""")
        assert estimates(con, f"{name}_regression(data, 'y')") == pytest.approx([0.2, 0.5], abs=0.02)

    @pytest.mark.parametrize("name", ["ridge", "lasso"])
    def test_no_penalty_is_least_squares(self, con, name):
        points, y = generated()
        store_points(con, points, y=y)
        expected = estimates(con, "linear_regression(data, 'y')")
        assert estimates(con, f"{name}_regression(data, 'y', alpha := 0)") == pytest.approx(expected)


class TestBayesian:
    @pytest.mark.parametrize("shape", [(300, 6), (30, 20)])
    def test_it_matches_scikit_learn(self, con, shape):
        points, y = generated(4, *shape)
        store_points(con, points, y=y)
        peer = linear_model.BayesianRidge(tol=1e-12, max_iter=10**4).fit(standardised(points), y)
        found = train(con, "bayesian_regression(data, 'y')")
        assert found["estimate"].to_numpy() == pytest.approx(of_peer(peer, points), rel=1e-4)
        assert found["std_error"][1:].to_numpy() == pytest.approx(
            peer.sigma_.diagonal() ** 0.5 / points.std(0), rel=1e-4
        )
        assert predicted(con, "std") == pytest.approx(peer.predict(standardised(points), return_std=True)[1], rel=1e-4)
        assert float(facts(con)["noise_precision"]) == pytest.approx(peer.alpha_, rel=1e-4)

    def test_given_precisions_make_it_ridge(self, con):
        points, y = generated()
        store_points(con, points, y=y)
        found = estimates(con, "bayesian_regression(data, 'y', prior_precision := 60, noise_precision := 2)")
        assert predicted(con, "std").min() == pytest.approx(0.5**0.5, rel=0.01)
        assert found == pytest.approx(estimates(con, "ridge_regression(data, 'y', alpha := 30)"))

    def test_a_close_fit_has_a_small_std(self, con):
        store(con, x=np.arange(200), y=1e6 * np.arange(200) + np.random.default_rng(0).normal(size=200))
        train(con, "bayesian_regression(data, 'y')")
        assert predicted(con, "std") == pytest.approx(1, rel=0.1)

    def test_the_targets_unit_does_not_matter(self, con):
        points, y = generated()
        store_points(con, points, y=y, z=y * 1e-12)
        expected = estimates(con, "bayesian_regression(data, 'y', exclude := 'z')")
        assert estimates(con, "bayesian_regression(data, 'z', exclude := 'y')") * 1e12 == pytest.approx(expected)


@pytest.mark.parametrize("trainer", ONE_PASS)
@pytest.mark.parametrize("x", [[1, 2, 3], [4, 4, 4], [7]])
def test_a_constant_target(con, trainer, x):
    store(con, x=x, y=[5] * len(x))
    train(con, f"{trainer}(data, 'y')")
    assert predicted(con).tolist() == [5] * len(x)
    assert "bayes" not in trainer or (predicted(con, "std") < 10).all()


@pytest.mark.parametrize("trainer", [*ONE_PASS, "logistic_regression", "kmeans"])
def test_a_constant_with_rounding_is_a_constant(con, trainer):
    x = np.arange(100)
    store(con, x=x, k=np.where(x % 2, 0.3, 0.1 + 0.2), y=(x + x * 7 % 11 > 60) * 1)
    con.execute(f"CREATE TABLE model AS FROM {trainer}(data, {'k := 2' if trainer == 'kmeans' else repr('y')})")
    expected = predicted(con)
    con.execute("UPDATE data SET k = 0.31")
    assert predicted(con) == pytest.approx(expected)


@pytest.mark.parametrize("trainer", ONE_PASS)
def test_a_wide_column_does_not_drown_a_narrow_one(con, trainer):
    random = np.random.default_rng(0)
    store(con, t=random.random(2000) * 3e8, rate=(rate := random.random(2000)), y=10 * rate + random.random(2000) / 10)
    train(con, f"{trainer}(data, 'y' {', standardize := false' * (trainer != 'linear_regression')})")
    assert metrics(con, "data")["r2"] > 0.999


class TestPca:
    @pytest.mark.parametrize("standardize", [True, False])
    @pytest.mark.parametrize("shape", [(300, 6), (10, 30)])
    def test_it_matches_scikit_learn(self, con, standardize, shape):
        points, _ = generated(5, *shape)
        store_points(con, points)
        found = train(con, f"pca(data, components := 3, standardize := {standardize})")
        peer = decomposition.PCA(3, svd_solver="full")
        expected = peer.fit_transform(standardised(points) if standardize else points)
        assert predicted(con, "components") == pytest.approx(expected, abs=1e-9)
        assert json.loads(facts(con)["explained_variance"]) == pytest.approx(peer.explained_variance_)
        assert json.loads(facts(con)["explained_variance_ratio"]) == pytest.approx(peer.explained_variance_ratio_)
        equations = found.pivot(index="term", columns="class", values="estimate")
        assert sm.add_constant(points) @ equations[[1, 2, 3]].to_numpy() == pytest.approx(expected, abs=1e-9)
        assert metrics(con, "data") == {"variance": pytest.approx(expected.var(axis=0).sum())}

    def test_a_tiny_component_keeps_its_digits(self, con):
        a, b = np.tile([1.0, -1, 1, -1], 50), np.tile([1.0, 1, -1, -1], 50) * 2.0**-30
        store(con, x=a + b, y=a - b)
        train(con, "pca(data, standardize := false)")
        assert json.loads(facts(con)["explained_variance_ratio"]) == pytest.approx([1, 2.0**-60], rel=1e-6, abs=0)

    def test_how_many_components(self, con):
        store(con, x=[1, 2, 3], twice=[2, 4, 6])
        train(con, "pca(data)")
        assert predicted(con, "components").shape == (3, 1)
        train(con, "pca(data, components := 2)")
        assert predicted(con, "components")[:, 1].tolist() == [0, 0, 0]
        with refused("components is 3, but the features make only 2"):
            train(con, "pca(data, components := 3)")


class TestOnePass:
    MESSY = """SELECT range AS row_id, 'n' || range AS name, NULL::INT AS blank, 0 AS g, hash(range * 3) % 4 AS w,
        if(range < 7000, NULL, 1e9 + hash(range) % 100) AS late, nullif(hash(-range) % 9, 0) AS x,
        if(range < 5000 OR range % 13 = 0, NULL, [hash(range * 7) % 5, range % 11]) AS v,
        nullif('c' || hash(range * 5) % (2 + range // 3000), 'c1') AS few,
        'm' || hash(range * 9) % (5 + range // 30) AS many,
        nullif(coalesce(x, 0) + length(many) + hash(range * 11) % 5, 9) AS y FROM range(24000)"""

    @pytest.mark.parametrize("nulls", ["impute", "skip"])
    @pytest.mark.parametrize("call", ["linear_regression(data, 'y'", "pca(data, components := 2"])
    def test_folding_blocks_gives_what_holding_them_does(self, con, monkeypatch, call, nulls):
        monkeypatch.setattr(job, "_BLOCK_NUMBERS", 1)
        con.execute(f"CREATE TABLE data AS {self.MESSY}")

        def outcome(options):
            train(con, f"{call}, weight := 'w', nulls := '{nulls}', {options})")
            told = dict(
                rows(con, "SELECT key, value FROM model_info(model) WHERE value NOT SIMILAR TO '.?[0-9]+[.].*'")
            )
            return told | {"left_out": sorted(told["left_out"].split(", "))}, rows(
                con, "SELECT term, estimate, std_error FROM coefficients(model)"
            )

        (told, found), (expected_told, expected) = outcome("exclude := 'g'"), outcome("group_by := 'g'")
        assert told == expected_told
        assert "many" in told["pooled"]
        assert close(found, expected, 1e-7)

    def test_imputing_and_pooling_match_the_explicit_matrix(self, con, monkeypatch):
        monkeypatch.setattr(job, "_BLOCK_NUMBERS", 1)
        con.execute(f"CREATE TABLE data AS SELECT late, x, few, many, y FROM ({self.MESSY}) WHERE y NOT NULL")
        found = train(con, "ridge_regression(data, 'y', alpha := 3, standardize := false)").set_index("term")
        frame = con.table("data").df().astype({"late": float, "x": float})
        common = frame["many"].value_counts().sort_index().sort_values(ascending=False, kind="stable").index[:256]
        frame["many"], frame["few"] = (
            frame["many"].where(frame["many"].isin(common), "(other)"),
            frame["few"].fillna("(missing)"),
        )
        design = pd.get_dummies(frame.drop(columns="y"), prefix_sep="=").astype(float)
        peer = linear_model.Ridge(3).fit(design := design.fillna(design.mean()), frame["y"])
        assert found["estimate"][design.columns].to_numpy() == pytest.approx(peer.coef_, abs=1e-7)
        assert predicted(con) == pytest.approx(peer.predict(design), abs=1e-6)

    @pytest.mark.parametrize("name", ["ridge", "lasso"])
    def test_the_folds_do_not_depend_on_the_rows_order(self, con, name):
        con.execute(f"CREATE TABLE data AS SELECT late, x, few, v, y FROM ({self.MESSY})")
        con.execute("CREATE TABLE mixed AS FROM data ORDER BY hash(rowid)")
        models = [value(con, f"FROM {name}_regression({source}, 'y')") for source in ("data", "mixed")]
        assert close(*models)
        assert close(*(json.loads(model["header"])["info"] for model in models))

    def test_memory_does_not_grow_with_rows(self, con):
        def peak(count):
            tracemalloc.start()
            source = f"SELECT range AS id, range % 7 AS x, 'c' || range % 5 AS c, range % 3 AS y FROM range({count})"
            rows(con, f"WITH data AS ({source}) FROM ridge_regression(data, 'y')")
            _, size = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            return size

        peak(10)
        assert peak(3_000_000) < 1.5 * peak(400_000)


def test_only_linear_models_have_coefficients(con):
    store(con, x=[1, 2, 3, 4], y=[0, 0, 1, 1])
    with refused("this naive_bayes model is not linear"):
        train(con, "naive_bayes(data, 'y')")


class TestPlainSums:
    """A large block is summed in plain doubles only if that costs no accuracy."""

    @pytest.mark.parametrize(("gap", "noise", "is_plain"), [(1, 1, True), (1e-7, 1, False), (1, 1e-9, False)])
    def test_they_give_what_the_precise_ones_do(self, con, monkeypatch, gap, noise, is_plain):
        random, fold, answers = np.random.default_rng(0), moments.fold_plainly, []
        points = random.normal(size=(5000, 3))
        points[:, 2] = points[:, 0] + gap * points[:, 2]
        store_points(con, points, y=points @ [1, 2, 3] + noise * random.normal(size=5000))
        monkeypatch.setattr(moments, "fold_plainly", lambda *given: answers.append(fold(*given)) or answers[-1])
        found = train(con, "linear_regression(data, 'y')")
        assert answers == [is_plain]
        monkeypatch.setattr(moments, "fold_plainly", lambda *_: False)
        expected = train(con, "linear_regression(data, 'y')")
        for column in ("estimate", "std_error"):
            assert found[column].to_numpy() == pytest.approx(expected[column], rel=1e-11, abs=0)


@pytest.mark.parametrize("options", ["exclude := ['c', 'w']", "weight := 'w'"])
def test_mostly_missing_numbers_are_filled_with_their_means(con, options):
    gappy = ", ".join(
        f"if(hash(range, {n}) % 10 < {2 + 2 * n}, 1e6 * {n} + hash({n}, range) % 99, NULL) AS x{n}" for n in range(4)
    )
    means = ", ".join(f"coalesce(x{n}, sum(w * x{n}) OVER () / sum(w + 0 * x{n}) OVER ()) AS x{n}" for n in range(4))
    con.execute(f"""CREATE TABLE gappy AS SELECT {gappy}, 'v' || range % 3 AS c,
            hash(range) % 50 + coalesce(x0, 0) AS y, 1 + range % {4 if "weight" in options else 1} AS w
            FROM range(6000);
        CREATE VIEW filled AS SELECT * REPLACE ({means}) FROM gappy""")
    query = "WITH m AS (FROM linear_regression({}, 'y', {})) SELECT term, estimate, std_error FROM coefficients(m)"
    found, expected = (rows(con, query.format(source, options) + " ORDER BY term") for source in ("gappy", "filled"))
    assert close(found, expected, 1e-7)
