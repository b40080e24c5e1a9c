"""Nearest neighbours, training and predicting in one go. All must be right on the same share of the rows, to 0.002."""

import functools
import importlib

import numpy as np

from benchmarks.bayes import numbers
from benchmarks.limits import Subject
from benchmarks.race import Race, write_predictions
from benchmarks.tables import matrix, size

_SETUP = """CREATE VIEW known AS SELECT * EXCLUDE (is_test) FROM source WHERE NOT is_test;
    CREATE VIEW unknown AS SELECT * EXCLUDE (is_test) FROM source WHERE is_test;
    CREATE VIEW model AS FROM {}(known, 'label', k := {})"""


def classify(package, algorithm, dtype, trainer, k, con):
    known, unknown = (
        con.sql(f"SELECT * EXCLUDE (is_test) FROM source WHERE is_test = {side}").to_arrow_table()
        for side in ("false", "true")
    )
    points, queries = (matrix(table.drop_columns("label"), dtype) for table in (known, unknown))
    mean = points.mean(axis=0)
    points -= mean
    scale = np.sqrt(np.einsum("ij,ij->j", points, points) / len(points))
    points /= scale
    kind = "KNeighborsClassifier" if trainer == "knn" else "KNeighborsRegressor"
    model = getattr(importlib.import_module(f"{package}.neighbors"), kind)(k, algorithm=algorithm, n_jobs=-1)
    model.fit(points, known["label"].to_numpy(zero_copy_only=False))
    write_predictions(con, unknown, {"prediction": model.predict((queries - mean) / scale)})


def error(con):
    return con.execute("SELECT avg(least(abs(prediction - label), 1)) FROM result").fetchall()[0][0]


def generated(rows, width, queries):
    return numbers(rows + queries, width, 3, f", n >= {rows} AS is_test")


def public(name, target):
    rows = f"FROM '{{data}}/tables/{name}.parquet'"
    label = f"dense_rank() OVER (ORDER BY {target}) AS label"
    return f"SELECT COLUMNS(* EXCLUDE ({target}))::DOUBLE, {label}, row_number() OVER () % 5 = 0 AS is_test {rows}"


SHAPES = [(200_000, 9, 20_000), (1_000_000, 3, 200_000), (100_000, 30, 20_000), (20_000, 300, 5_000)]
WORKLOADS = [
    *(
        ("knn", 5, f"{size(queries)} rows among {size(rows)} x {width}", generated(rows, width, queries), width)
        for rows, width, queries in SHAPES
    ),
    ("knn_regression", 50, "k = 50, 50k rows among 300k x 5", generated(300_000, 5, 50_000), 5),
    ("knn", 5, "letter, a fifth among the rest", public("letter", "letter"), 16),
]
SUBJECTS = [
    Subject("knn", numbers, "'label'", lambda rows: numbers(rows, extra=", n % 1000 AS part"), "'label'", rows=300_000)
]


def race(trainer, k, name, source, width):
    # A tree is hopeless in many dimensions, and a scan in few.
    ways = ["kd_tree"] * (width <= 16) + ["brute"] * (width >= 9)
    peers = {
        f"{title}, {way}": functools.partial(classify, package, way, dtype, trainer, k)
        for title, package, dtype in [("intelex", "sklearnex", np.float32), ("scikit-learn", "sklearn", np.float64)]
        for way in ways
    }
    return Race(
        trainer,
        name,
        source,
        "predict(model, unknown)",
        peers,
        error,
        lambda ours, theirs: abs(ours - theirs) <= 0.002,
        setup=_SETUP.format(trainer, k),
        select="* EXCLUDE (probability, probabilities)" if trainer == "knn" else "*",
    )


def races():
    return [race(*workload) for workload in WORKLOADS]
