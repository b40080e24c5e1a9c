"""Naive Bayes against scikit-learn. Both models must be right on the same share of the rows, to 0.01."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB

import dbmine
from benchmarks.limits import Subject
from benchmarks.race import Race, write_back, write_predictions
from benchmarks.tables import blobs, matrix, size


def codes(column):
    return pc.dictionary_encode(column).combine_chunks().indices.to_numpy()


def features(table):
    """Each kind of feature that the table has, with the estimator for it."""
    texts = [name for name in table.column_names if table[name].type == pa.string() and name != "label"]
    numbers = table.drop_columns([*texts, "label"])
    kinds = [(GaussianNB(), matrix(numbers))] if numbers.num_columns else []
    if texts == ["text"]:
        return [(MultinomialNB(), CountVectorizer(token_pattern=r"[^\W_]+").fit_transform(table["text"].to_pylist()))]
    return kinds + [(CategoricalNB(), np.stack([codes(table[name]) for name in texts]).T) for _ in texts[:1]]


def train(con):
    table = con.table("source").to_arrow_table()
    train.labels = codes(table["label"])
    train.models = [(model.fit(rows, train.labels), rows) for model, rows in features(table)]
    write_back(con, {"count": train.models[0][0].class_count_})


def accuracy(con):
    if "dbmine_model" in con.table("result").columns:
        return con.execute("SELECT avg((prediction = label)::INT) FROM predict(result, source)").fetchall()[0][0]
    priors = np.log(train.models[0][0].class_count_ / len(train.labels))
    scores = priors + sum(model.predict_joint_log_proba(rows) - priors for model, rows in train.models)
    return np.mean(scores.argmax(axis=1) == train.labels)


def each_group(con):
    table = con.sql("FROM source ORDER BY part").to_arrow_table()
    cuts = np.flatnonzero(np.diff(table["part"].to_numpy())) + 1
    parts = np.split(matrix(table.drop_columns(["part", "label"])), cuts), np.split(table["label"].to_numpy(), cuts)
    each_group.models = [(GaussianNB().fit(*part), *part) for part in zip(*parts, strict=True)]
    write_back(con, {"mean": np.concatenate([model.theta_.ravel() for model, *_ in each_group.models])})


def group_accuracy(con):
    if "dbmine_model" in con.table("result").columns:
        return accuracy(con)
    return np.mean([model.score(*part) for model, *part in each_group.models])


@functools.cache
def fitted(source):
    table = dbmine.connect().sql(f"{source} LIMIT 20000").to_arrow_table()
    return GaussianNB().fit(matrix(table.drop_columns("label")), table["label"].to_numpy())


def predict(source, with_map, con):
    model, table = fitted(source), con.table("source").to_arrow_table()
    shares = model.predict_proba(matrix(table.drop_columns("label")))
    columns = {
        "prediction": model.classes_[shares.argmax(axis=1)],
        "probability": shares[:, 1] if shares.shape[1] == 2 else shares.max(axis=1),
    }
    if with_map:
        offsets = np.arange(0, shares.size + 1, shares.shape[1], dtype=np.int32)
        columns["probabilities"] = pa.MapArray.from_arrays(
            offsets, np.tile(model.classes_, len(shares)), shares.ravel()
        )
    write_predictions(con, table, columns)


def predicted(con):
    return con.execute("SELECT avg(probability) + avg((prediction = label)::INT) FROM result").fetchall()[0][0]


def numbers(rows, width=12, classes=3, extra=""):
    return blobs(rows, width, classes, 1 / width**0.5, "blob AS label" + extra)


def categories(count):
    return "".join(f", 'level ' || (hash(n * 31 + {c}) % 12 + blob * {c % 3}) AS c{c}" for c in range(count))


SHAPES = [(4_000_000, 2, 2), (4_000_000, 12, 3), (500_000, 100, 10), (1_000_000, 12, 256)]
WORKLOADS = {
    **{f"{size(rows)} x {width}, {classes} classes": numbers(rows, width, classes) for rows, width, classes in SHAPES},
    "2M x 4 numbers and 8 categories": numbers(2_000_000, 4, 3, categories(8)),
    "sms_spam, 40 copies": "SELECT label, text FROM '{data}/tables/sms_spam.parquet', range(40)",
}
SUBJECTS = [
    Subject(
        "naive_bayes",
        numbers,
        "'label'",
        lambda rows: numbers(rows, extra=", n % 1000 AS part"),
        "'label'",
        memory=lambda *_: 50e6,
    )
]


def _near(ours, theirs):
    return abs(ours - theirs) <= 0.01


def race(name, source, options=""):
    call = f"naive_bayes(source, 'label'{options})"
    return Race("naive_bayes", name, source, call, {"scikit-learn": train}, accuracy, _near)


def races():
    for name, source in WORKLOADS.items():
        yield race(name, source, ", text := ['text']" * name.startswith("sms"))
    yield Race(
        "naive_bayes",
        "1,000 groups of 200 x 4",
        numbers(200_000, 4, 3, ", n % 1000 AS part"),
        "naive_bayes(source, 'label', group_by := ['part'])",
        {"a loop over scikit-learn": each_group},
        group_accuracy,
        _near,
        target=10,
    )
    for rows, width, classes, with_map in [
        (3_000_000, 12, 2, True),
        (3_000_000, 12, 2, False),
        (500_000, 100, 10, False),
    ]:
        source = numbers(rows, width, classes)
        yield Race(
            "predict",
            f"naive_bayes, {size(rows)} x {width}, {classes} classes" + ", without the MAP" * (not with_map),
            source,
            "predict(model, source)",
            {"scikit-learn": functools.partial(predict, source, with_map)},
            predicted,
            _near,
            setup="CREATE TABLE model AS WITH head AS (FROM source LIMIT 20000) FROM naive_bayes(head, 'label')",
            select="*" if with_map else "* EXCLUDE (probabilities)",
        )
