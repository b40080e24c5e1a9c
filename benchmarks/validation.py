"""Resampling against imbalanced-learn, and splits and grid searches against scikit-learn."""

import functools
import importlib

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import EditedNearestNeighbours, RandomUnderSampler
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.bayes import numbers
from benchmarks.limits import Subject
from benchmarks.race import Race, write_back, write_predictions
from benchmarks.tables import blobs, matrix, size


def uneven(rows, width=9, rarity=20, extra=""):
    clusters = blobs(rows, width, 4, 0.7, f"(blob = 0 AND hash(n) % 1000 < {2900 // rarity})::INTEGER AS label{extra}")
    return f"FROM ({clusters})"


def arrays(con):
    table = con.table("source").to_arrow_table()
    return table.drop_columns("label").column_names, matrix(table.drop_columns("label")), table["label"].to_numpy()


def balance(method, con):
    names, points, labels = arrays(con)
    sampler = {
        "smote": SMOTE(k_neighbors=NearestNeighbors(n_neighbors=6, n_jobs=-1)),
        "over": RandomOverSampler(),
        "under": RandomUnderSampler(),
        "edit": EditedNearestNeighbours(n_neighbors=5, kind_sel="mode", n_jobs=-1),
    }[method]
    points, balanced = sampler.fit_resample(points, labels)
    added = np.arange(len(points)) >= len(labels)
    write_back(con, dict(zip(names, points.T, strict=True)) | {"label": balanced, "synthetic": added})


def spread(con):
    """The rows of each class, and the mean and spread of one column there."""
    return np.array(
        con.execute("SELECT count(*), avg(x0), stddev(x0) FROM result GROUP BY label ORDER BY label").fetchall()
    )


def alike(ours, theirs):
    return (ours[:, 0] == theirs[:, 0]).all() and np.allclose(ours[:, 1:], theirs[:, 1:], rtol=0, atol=0.05)


def split(con):
    table = con.table("source").to_arrow_table()
    is_test = np.zeros(len(table), np.bool_)
    is_test[train_test_split(np.arange(len(table)), test_size=0.2, stratify=table["label"].to_numpy())[1]] = True
    write_predictions(con, table, {"is_test": is_test})


def held_out(con):
    return con.execute("SELECT count(*) FROM result WHERE is_test").fetchall()


GRIDS = {
    "cart": (
        "params := {prune: 'none'}, grid := {max_depth: [4, 6, 8, 12], min_leaf: [1, 10, 50]}",
        lambda _: DecisionTreeClassifier(),
        {"max_depth": [4, 6, 8, 12], "min_samples_leaf": [1, 10, 50]},
    ),
    "knn": (
        "grid := {k: [1, 3, 5, 9, 15, 25], weights: ['uniform', 'distance']}",
        lambda package: Pipeline([("scale", StandardScaler()), ("knn", _neighbours(package))]),
        {"knn__n_neighbors": [1, 3, 5, 9, 15, 25], "knn__weights": ["uniform", "distance"]},
    ),
    "naive_bayes": (
        f"grid := {{smoothing: {list(range(1, 13))}}}",
        lambda _: GaussianNB(),
        {"var_smoothing": [1e-9 * n for n in range(1, 13)]},
    ),
}


def _neighbours(package):
    return importlib.import_module(f"{package}.neighbors").KNeighborsClassifier()


def search(trainer, package, con):
    _, points, labels = arrays(con)
    _, estimator, grid = GRIDS[trainer]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    found = GridSearchCV(estimator(package), grid, cv=folds, n_jobs=-1, refit=False).fit(points, labels).cv_results_
    write_back(con, {"metric": ["accuracy"] * len(found["params"]), "mean": found["mean_test_score"]})


def accuracies(con):
    return np.sort(con.execute("SELECT mean FROM result WHERE metric = 'accuracy'").fetchnumpy()["mean"])


def _parted(rows):
    return uneven(rows, rarity=5, extra=", n % 1000 AS part")


_SEARCH = "'label', 'naive_bayes'"
SUBJECTS = [
    Subject("resample", uneven, "'label'", _parted, "'label'", rows=300_000),
    Subject("train_test_split", uneven, "stratify := 'label'", _parted, "stratify := 'label'"),
    Subject("cross_validate", uneven, _SEARCH, _parted, _SEARCH, rows=300_000),
]


def races():
    for method, rows, width, rarity in [
        ("smote", 600_000, 9, 20),
        ("smote", 100_000, 40, 10),
        ("edit", 100_000, 6, 10),
        ("over", 1_000_000, 9, 20),
        ("under", 2_000_000, 9, 20),
    ]:
        yield Race(
            "resample",
            f"{method}, {size(rows)} x {width}, 1 in {rarity} rare",
            uneven(rows, width, rarity),
            f"resample(source, 'label', '{method}', standardize := false)",
            {"imbalanced-learn": functools.partial(balance, method)},
            spread,
            alike,
            target=3 if method == "smote" else 2,
        )
    call = "train_test_split(source, stratify := 'label')"
    yield Race("train_test_split", "2M x 9, stratified", uneven(2_000_000), call, {"scikit-learn": split}, held_out)
    for trainer, rows, width in [("cart", 30_000, 12), ("knn", 20_000, 8), ("naive_bayes", 300_000, 12)]:
        packages = ({"GridSearchCV, intelex": "sklearnex"} if trainer == "knn" else {}) | {"GridSearchCV": "sklearn"}
        yield Race(
            "cross_validate",
            f"{trainer}, 12 settings, {size(rows)} x {width}",
            numbers(rows, width),
            f"cross_validate(source, 'label', '{trainer}', {GRIDS[trainer][0]})",
            {name: functools.partial(search, trainer, package) for name, package in packages.items()},
            accuracies,
            lambda ours, theirs: np.allclose(ours, theirs, rtol=0, atol=0.01),
            target=3,
        )
