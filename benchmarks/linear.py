"""Linear models and PCA against scikit-learn and its Intel extension.

dbmine's accuracy or R² on other rows must be within 0.01 of each peer's, or better; and PCA must explain as much. Peers
do not standardise, which saves them a pass. The lasso's peers get a precomputed Gram matrix.
"""

import functools
import json

import numpy as np
import pandas as pd
import sklearn.decomposition
import sklearn.linear_model
import sklearnex.decomposition
import sklearnex.linear_model
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import trees
from benchmarks.files import table_of
from benchmarks.limits import Subject
from benchmarks.race import Race, write_back, write_predictions
from benchmarks.tables import matrix, normal, read, size
from benchmarks.trees import HELD_OUT, examples, public, score

_SKLEARN = sklearn.linear_model
_BOTH = {"intelex": sklearnex.linear_model, "scikit-learn": sklearn.linear_model}


def plane(rows, width, classes=0, first=0, extra=""):
    """Correlated columns, of which every third moves the target."""
    columns = ", ".join(f"{normal(f'n * 1009 + {c}')} + common AS x{c}" for c in range(width))
    terms = " + ".join(f"{(-1) ** c / (1 + c % 7):.3f} * x{c}" for c in range(0, width, 3))
    score = f"{terms} + {normal('n + 5000000000')}"
    y = f"floor({classes} / (1 + exp(-({score}))))::INTEGER" if classes else score
    common = f"{normal('n + 8000000000')} / 2 AS common"
    return f"SELECT {columns}, {y} AS y{extra} FROM (SELECT n, {common} FROM range({first}, {first + rows}) t(n))"


def train(make, con):
    trees.train.model = make().fit(*examples(con.table("source").to_arrow_table(), np.float64))
    write_back(con, {"features": [trees.train.model.n_features_in_]})


def train_on_frame(make, con):
    frame = con.table("source").df()
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    train_on_frame.model = make_pipeline(encoder, make()).fit(frame.drop(columns="y"), frame["y"])
    write_back(con, {"features": [frame.shape[1]]})


def score_on_frame(test, con):
    if "dbmine_model" in con.table("result").columns:
        return score(test, con)
    frame = con.sql(test).df()
    return train_on_frame.model.score(frame.drop(columns="y"), frame["y"])


def decompose(library, con):
    module = sklearnex.decomposition if library == "intelex" else sklearn.decomposition
    model = module.PCA(3, svd_solver="covariance_eigh").fit(read(con))
    write_back(con, {"share": model.explained_variance_ratio_})


def explained(con):
    if "share" in con.table("result").columns:
        return con.execute("SELECT sum(share) FROM result").fetchall()[0][0]
    return sum(json.loads(dict(con.execute("FROM model_info(result)").fetchall())["explained_variance_ratio"]))


@functools.cache
def fitted(make, source):
    return make().fit(*examples(table_of(source), np.float64))


def predict(make, learned_from, con):
    model, table = fitted(make, learned_from), con.table("source").to_arrow_table()
    points = matrix(table.drop_columns("y"))
    if hasattr(model, "predict_proba"):
        shares = model.predict_proba(points)[:, 1].copy()
        write_predictions(con, table, {"prediction": (shares >= 0.5).astype(np.int32), "probability": shares})
    else:
        write_predictions(con, table, {"prediction": model.predict(points)})


def predict_alone(make, learned_from, con):
    model, table = fitted(make, learned_from), con.table("source").to_arrow_table()
    write_back(con, {"y": table["y"], "prediction": model.predict(matrix(table.drop_columns("y")))})


def _pipeline():
    """As dbmine's model does, it fills in missing values."""
    return make_pipeline(SimpleImputer(copy=False), StandardScaler(copy=False), _SKLEARN.Ridge(copy_X=False))


def each_group(con):
    frame = con.table("source").df()
    models = {
        part: _SKLEARN.LinearRegression().fit(own.iloc[:, :-2].to_numpy(), own["y"].to_numpy())
        for part, own in frame.groupby("part")
    }
    write_back(con, pd.DataFrame({"estimate": [model.intercept_ for model in models.values()]}))


def mean_intercept(con):
    table = "result" if "estimate" in con.table("result").columns else "coefficients(result) WHERE term = '(intercept)'"
    return con.execute(f"SELECT avg(estimate) FROM {table}").fetchall()[0][0]


def mean_error(con):
    return con.execute("SELECT avg(abs(prediction - y)) FROM result").fetchall()[0][0]


def _within(tolerance):
    return lambda ours, theirs: abs(ours - theirs) <= tolerance


def estimators(name, libraries=_BOTH, **options):
    return {library: functools.partial(getattr(module, name), **options) for library, module in libraries.items()}


def race(job, name, data, options, peers, trainer=train, scorer=score):
    trainers = {library: functools.partial(trainer, make) for library, make in peers.items()}
    call, answer = f"{job}(source, 'y'{options})", functools.partial(scorer, data[1])
    return Race(job, name, data[0], call, trainers, answer, lambda ours, theirs: ours >= theirs - 0.01)


def generated(rows, width, classes=0):
    name = f"{size(rows)} x {width}" + f", {classes} classes" * bool(classes)
    return name, (plane(rows, width, classes), plane(HELD_OUT, width, classes, first=rows))


SUBJECTS = [
    Subject(
        name,
        functools.partial(plane, width=10, classes=classes),
        "'y'",
        functools.partial(plane, width=10, classes=classes, extra=", n % 1000 AS part"),
        "'y'",
        memory=lambda rows, size, _, classes=classes: 2.5 * rows * 10 * 8 if classes else 50e6,
    )
    for name, classes in [("linear_regression", 0), ("logistic_regression", 2)]
]


def races():
    plain = {"scikit-learn": _SKLEARN}
    for shape in [(3_000_000, 18), (8_000_000, 3), (150_000, 200)]:
        yield race("linear_regression", *generated(*shape), "", estimators("LinearRegression"))
    name, data = generated(1_000_000, 45)
    yield race("ridge_regression", f"{name}, alpha 1", data, ", alpha := 1", estimators("Ridge"))
    yield race("ridge_regression", f"{name}, alpha chosen", data, "", estimators("RidgeCV", plain))
    lasso = estimators("Lasso", plain, alpha=0.01, precompute=True, copy_X=False)
    yield race("lasso_regression", f"{name}, alpha 0.01", data, ", alpha := 0.01", lasso)
    yield race("lasso_regression", f"{name}, alpha chosen", data, "", estimators("LassoCV", plain, n_jobs=-1))
    yield race("bayesian_regression", name, data, "", estimators("BayesianRidge", plain, copy_X=False))
    for rows, width in [(1_000_000, 45), (150_000, 200)]:
        peers = {library: functools.partial(decompose, library) for library in _BOTH}
        call = "pca(source, components := 3, standardize := false)"
        yield Race("pca", f"{size(rows)} x {width + 1}", plane(rows, width), call, peers, explained, _within(1e-9))
    logistic = estimators("LogisticRegression", max_iter=1000)
    for shape in [(2_000_000, 18, 2), (500_000, 20, 5), (150_000, 200, 2), (50_000, 100, 10)]:
        yield race("logistic_regression", *generated(*shape), "", logistic)
    sparse = {
        f"scikit-learn, {solver}": functools.partial(_SKLEARN.LogisticRegression, l1_ratio=1, solver=solver)
        for solver in ["liblinear", "saga"]
    }
    name, data = generated(500_000, 30, 2)
    yield race("logistic_regression", f"{name}, L1", data, ", l1_ratio := 1", sparse)
    for job, table, target, peers in [
        ("logistic_regression", "adult_train", "income", logistic),
        ("logistic_regression", "letter", "letter", logistic),
        ("linear_regression", "california_housing", "median_house_value", estimators("LinearRegression")),
    ]:
        yield race(job, *public(table, target), "", peers, train_on_frame, score_on_frame)
    yield Race(
        "linear_regression",
        "1,000 groups of 200 x 5",
        plane(200_000, 5, extra=", n % 1000 AS part"),
        "linear_regression(source, 'y', group_by := ['part'])",
        {"scikit-learn, in a loop": each_group},
        mean_intercept,
        _within(1e-9),
    )
    for job, classes, peers in [
        ("linear_regression", 0, estimators("LinearRegression")),
        ("logistic_regression", 2, logistic),
    ]:
        head = plane(50_000, 18, classes, first=10**7)
        yield Race(
            "predict",
            f"{job}, 3M x 18" + ", without the MAP" * bool(classes),
            plane(3_000_000, 18, classes),
            "predict(model, source)",
            {library: functools.partial(predict, make, head) for library, make in peers.items()},
            mean_error,
            _within(1e-3),
            setup=f"CREATE TABLE model AS WITH head AS ({head}) FROM {job}(head, 'y')",
            select="* EXCLUDE (probabilities)" if classes else "*",
        )
    head = plane(50_000, 18, first=10**7)
    for name, make in [("scikit-learn's pipeline", _pipeline), ("scikit-learn's bare model", _SKLEARN.Ridge)]:
        yield Race(
            "to_sql",
            f"ridge_regression, 3M x 18, against {name}",
            plane(3_000_000, 18),
            "to_sql(model)",
            {"scikit-learn": functools.partial(predict_alone, make, head)},
            mean_error,
            _within(1e-3),
            setup=f"CREATE TABLE model AS WITH head AS ({head}) FROM ridge_regression(head, 'y', alpha := 1)",
            select="y",
            target=5 if make is _pipeline else 2,
        )
