"""Trees and ensembles against scikit-learn, its Intel extension and LightGBM.

dbmine's accuracy or R² on other rows must be within 0.01 of each peer's, or better. LightGBM bins its numbers, so its
single tree races apart from scikit-learn's exact one.
"""

import functools
import math
import warnings

import lightgbm
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sklearn.ensemble
import sklearn.tree
import sklearnex.ensemble

from benchmarks.files import PUBLIC_DATA, table_of
from benchmarks.limits import Subject
from benchmarks.race import Race, write_back, write_predictions
from benchmarks.tables import matrix, normal, size, uniform

HELD_OUT = 30_000
warnings.filterwarnings("ignore", "X does not have valid feature names")


def signal(rows, width, classes, first=0, extra=""):
    """Smooth terms, an interaction and noise, as a number, or cut into classes. Most columns tell nothing."""
    columns = ", ".join(f"{(normal if c % 2 else uniform)(f'n * 1009 + {c}')} AS x{c}" for c in range(width))
    score = f"sin(6 * x0) + x1 * x2 + abs(x3) / 2 + x4 + 0.4 * {normal('n + 5000000000')}"
    y = f"floor({classes} / (1 + exp(1.6 - 1.7 * ({score}))))::INTEGER" if classes else score
    return f"SELECT {columns}, {y} AS y{extra} FROM range({first}, {first + rows}) t(n)"


def examples(table, dtype):
    """Categories become their codes, and a missing value the least."""
    columns = {
        name: pc.dictionary_encode(column).combine_chunks().indices if column.type == pa.string() else column
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    table = pa.table({name: column.fill_null(-1) if column.null_count else column for name, column in columns.items()})
    return matrix(table.drop_columns("y"), dtype), table["y"].to_numpy()


def train(make, con):
    model = make()
    takes_doubles = isinstance(model, lightgbm.LGBMModel)
    train.model = model.fit(
        *examples(con.table("source").to_arrow_table(), np.float64 if takes_doubles else np.float32)
    )
    write_back(con, {"features": [model.n_features_in_]})


def score(test, con):
    con.execute(f"CREATE TABLE IF NOT EXISTS test AS {test}")
    if "dbmine_model" in con.table("result").columns:
        return con.execute("SELECT value FROM evaluate(result, test) WHERE metric IN ('accuracy', 'r2')").fetchall()[0][
            0
        ]
    count = con.execute("SELECT count(*) FROM test").fetchall()[0][0]
    points, truths = examples(con.sql("FROM source UNION ALL FROM test").to_arrow_table(), np.float64)
    return train.model.score(points[-count:], truths[-count:])


def _lightgbm(depth):
    options = {"max_depth": depth, "num_leaves": 2**depth, "min_child_samples": 1}
    return lightgbm.LGBMRegressor(n_estimators=1, learning_rate=1, verbose=-1, force_col_wise=True, **options)


def forests(classes, width, trees):
    """With dbmine's defaults. Intel's bins its numbers, as dbmine does."""
    name = "RandomForestClassifier" if classes else "RandomForestRegressor"
    options = {
        "max_features": math.isqrt(width) if classes else (width + 1) // 2,
        "min_samples_split": 2 if classes else 5,
    }
    return {
        library: functools.partial(getattr(module, name), trees, n_jobs=-1, random_state=0, **options)
        for library, module in [("intelex", sklearnex.ensemble), ("scikit-learn", sklearn.ensemble)]
    }


def race(job, name, data, options, peers, target=2):
    source, test = data
    trainers = {library: functools.partial(train, make) for library, make in peers.items()}
    call, answer = f"{job}(source, 'y'{options})", functools.partial(score, test)
    return Race(job, name, source, call, trainers, answer, lambda ours, theirs: ours >= theirs - 0.01, target=target)


def generated(rows, width, classes):
    name = f"{size(rows)} x {width}" + f", {classes} classes" * bool(classes)
    return name, (signal(rows, width, classes), signal(HELD_OUT, width, classes, first=rows))


def public(name, target):
    file = f"read_parquet('{{data}}/tables/{name}.parquet', file_row_number = true)"
    rows = f"SELECT * EXCLUDE ({target}, file_row_number), {target} AS y FROM {file} WHERE file_row_number % 4"
    return name.removesuffix("_train"), (f"{rows} > 0", f"{rows} = 0".replace("{data}", str(PUBLIC_DATA)))


@functools.cache
def fitted(make, source):
    return make().fit(*examples(table_of(source), np.float32))


def predict(make, learned_from, con):
    model, table = fitted(make, learned_from), con.table("source").to_arrow_table()
    shares = model.predict_proba(matrix(table.drop_columns("y"), np.float32))
    write_predictions(
        con, table, {"prediction": model.classes_[shares.argmax(axis=1)], "probability": shares[:, 1].copy()}
    )


def accuracy(con):
    return con.execute("SELECT avg((prediction = y)::INT) FROM result").fetchall()[0][0]


def _wide(rows, extra=""):
    return signal(rows, 20, 2, extra=extra)


SUBJECTS = [
    Subject(
        name,
        _wide,
        f"'y'{options}",
        lambda rows: _wide(rows, ", n % 1000 AS part"),
        f"'y'{options}",
        rows=100_000,
        memory=lambda rows, size, _: 3 * rows * 20 * 8,
    )
    for name, options in [("c45", ""), ("cart", ""), ("adaboost", ""), ("random_forest", ", trees := 20")]
]


def races():
    tree, regression_tree = sklearn.tree.DecisionTreeClassifier, sklearn.tree.DecisionTreeRegressor
    for rows, width, classes, depth in [
        (400_000, 14, 2, 10),
        (200_000, 14, 10, None),
        (30_000, 100, 3, None),
        (300_000, 8, 0, None),
    ]:
        (name, data), job = generated(rows, width, classes), "cart" if classes else "cart_regression"
        name, options = f"{name}, depth {depth}" if depth else name, f", max_depth := {depth or 'NULL'}"
        peers = {
            "scikit-learn": functools.partial(tree if classes else regression_tree, max_depth=depth, random_state=0)
        }
        yield race(job, f"{name}, not pruned", data, f"{options}, prune := 'none'", peers, 5)
        if depth:
            peers = {"LightGBM": functools.partial(_lightgbm, depth)}
            yield race(job + "_regression", f"{name}, not pruned", data, f"{options}, prune := 'none'", peers)
    name, data = generated(300_000, 14, 2)
    yield race("cart", f"{name}, defaults", data, "", {"scikit-learn, not pruned": tree}, 5)
    entropy = {"scikit-learn, by entropy": functools.partial(tree, criterion="entropy", min_samples_leaf=2)}
    for name, data in [generated(300_000, 14, 2), public("adult_train", "income"), public("letter", "letter")]:
        yield race("c45", name, data, "", entropy, 5)
    for name, data in [generated(80_000, 14, 2), public("adult_train", "income"), public("spambase", "label")]:
        yield race(
            "adaboost", f"{name}, 50 stumps", data, "", {"scikit-learn": sklearn.ensemble.AdaBoostClassifier}, 10
        )
    for (name, data), classes, width, trees in [
        (generated(150_000, 14, 2), 2, 14, 40),
        (generated(40_000, 100, 10), 10, 100, 40),
        (generated(100_000, 10, 0), 0, 10, 40),
        (public("adult_train", "income"), 2, 14, 100),
        (public("letter", "letter"), 26, 16, 100),
        (public("california_housing", "median_house_value"), 0, 9, 100),
    ]:
        job = "random_forest" if classes else "random_forest_regression"
        yield race(job, f"{name}, {trees} trees", data, f", trees := {trees}", forests(classes, width, trees))
    head = signal(50_000, 14, 2, first=10**7)
    for name, rows, call, peers in [
        (
            "cart, depth 10",
            3_000_000,
            "cart(head, 'y', max_depth := 10, prune := 'none')",
            {"scikit-learn": functools.partial(tree, max_depth=10)},
        ),
        ("adaboost, 50 stumps", 500_000, "adaboost(head, 'y')", {"scikit-learn": sklearn.ensemble.AdaBoostClassifier}),
        ("random_forest, 40 trees", 500_000, "random_forest(head, 'y', trees := 40)", forests(2, 14, 40)),
    ]:
        yield Race(
            "predict",
            f"{name}, {size(rows)} x 14, without the MAP",
            signal(rows, 14, 2),
            "predict(model, source)",
            {library: functools.partial(predict, make, head) for library, make in peers.items()},
            accuracy,
            lambda ours, theirs: ours >= theirs - 0.01,
            setup=f"CREATE TABLE model AS WITH head AS ({head}) FROM {call}",
            select="* EXCLUDE (probabilities)",
        )
