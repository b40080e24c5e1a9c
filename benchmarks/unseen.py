"""Races on shapes that the code is not tuned on. Replace any that you do tune on."""

import dataclasses
import functools

import sklearn.ensemble
import sklearn.tree

from benchmarks import bayes, clusters, graphs, linear, neighbours, patterns, svm, trees
from benchmarks.tables import blobs


def _in_parquet(race):
    return dataclasses.replace(race, data=f"{race.data}, from Parquet", in_parquet=True)


def _mostly_null(name, data):
    """Four values in five are missing, in all but the first five columns."""
    gaps = ", ".join(f"CASE WHEN hash(x{c}) % 5 = 0 THEN x{c} END AS x{c}" for c in range(5, 25))
    return f"{name}, mostly NULL", [f"SELECT * REPLACE ({gaps}) FROM ({rows})" for rows in data]


def races():
    text = patterns.generated(1_300_000, "md5(b::VARCHAR)", "'sku/' || i % 9000")
    yield _in_parquet(patterns.itemset_race("1.3M rows, text", text, 60))
    yield patterns.rule_race("4M rows in any order", patterns.generated(4_000_000, step=1_299_709), 150, 0.4)
    hub = "floor(400000 * (hash(-n) / 2 ** 64) ** 8)::UBIGINT"
    hubs = f"SELECT hash(hash(n) % 400000) >> 1 AS src, hash({hub}) >> 1 AS dst"
    yield graphs.race(
        "4M edges, skewed, sparse ids", f"SELECT COLUMNS(*)::BIGINT FROM ({hubs} FROM range(4000000) t(n))"
    )
    yield _in_parquet(graphs.race("2M edges, text", graphs.generated(2_000_000, graphs.TEXT, 6)))
    yield bayes.race(
        "700k x 5 numbers and 20 categories, 40 classes", bayes.numbers(700_000, 5, 40, bayes.categories(20))
    )
    yield _in_parquet(clusters.kmeans_race("600k x 27", blobs(600_000, 27, 12, 1), 12, fixed=False))
    tree = {"scikit-learn": functools.partial(sklearn.tree.DecisionTreeClassifier, max_depth=12)}
    for name, data in [trees.generated(90_000, 11, 60), _mostly_null(*trees.generated(120_000, 25, 2))]:
        yield trees.race("cart", f"{name}, depth 12", data, ", max_depth := 12, prune := 'none'", tree, 5)
    name, data = trees.generated(8000, 150, 2)
    yield trees.race("adaboost", name, data, "", {"scikit-learn": sklearn.ensemble.AdaBoostClassifier}, 10)
    name, data = trees.generated(60_000, 31, 4)
    yield trees.race("random_forest", f"{name}, 30 trees", data, ", trees := 30", trees.forests(4, 31, 30))
    squares, logistic = linear.estimators("LinearRegression"), linear.estimators("LogisticRegression", max_iter=1000)
    yield _in_parquet(linear.race("linear_regression", *linear.generated(900_000, 37), "", squares))
    yield linear.race("logistic_regression", *linear.generated(80_000, 17, 30), "", logistic)
    name, data = _mostly_null(*linear.generated(400_000, 25, 2))
    yield linear.race("logistic_regression", name, data, "", logistic, linear.train_on_frame, linear.score_on_frame)
    tables = svm.generated(14_000, 33, "svm"), svm.generated(10_000, 33, "svm", first=14_000)
    yield svm.training("svm", "14k x 33, rbf", *tables, svm.exact_peers("svm"))
    yield neighbours.race("knn", 9, "k = 9, 30k rows among 150k x 6", neighbours.generated(150_000, 6, 30_000), 6)
