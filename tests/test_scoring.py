"""The ways by which rows reach a scorer, and scores come back."""

import zlib

import numpy as np
import pytest
from helpers import arrays_of, close, metrics, refused, rows, value

ROWS = """CREATE TABLE data AS SELECT range AS place, hash(range) % 1000 / 100 AS x,
    if(range % 7 = 3 AND range // 3000 % 2 = 0, NULL, hash(-range) % 1000 / 100) AS z, x + place % 3 AS y,
    y > 6 AS flag, (y // 4)::INTEGER AS grade FROM range({})"""
TRAINERS = [
    "linear_regression(known, 'y'",
    "logistic_regression(known, 'flag'",
    "logistic_regression(known, 'grade', multiclass := 'ovr'",
    "svm(known, 'flag', kernel := 'linear'",
    "kmeans(known, k := 3",
    "cluster_anomaly(known",
    "gaussian_anomaly(known",
    "svm(known, 'grade', kernel := 'linear'",
]


def train(con, trainer, name="model", nulls="impute"):
    known = "WITH known AS (FROM data WHERE place < 200 AND z NOT NULL)"
    con.execute(f"CREATE TABLE {name} AS {known} FROM {trainer}, features := ['x', 'z'], nulls := '{nulls}')")


@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_model_that_skips_scores_complete_rows_as_one_that_imputes(con, trainer):
    """Only the second takes a shortcut. Some vectors have NULL predictions, and others none."""
    con.execute(ROWS.format(20_001))
    train(con, trainer)
    train(con, trainer, "skipping", "skip")
    con.execute("CREATE TABLE skipped AS FROM predict(skipping, data)")
    assert not rows(con, "FROM skipped WHERE (z IS NULL) <> (prediction IS NULL) OR place <> rowid")
    assert not rows(con, "FROM skipped WHERE z NOT NULL EXCEPT FROM predict(model, data)")


def test_groups_keep_their_own_classes_over_many_vectors(con):
    con.execute(ROWS.format(20_001) + "; ALTER TABLE data ADD part INTEGER; UPDATE data SET part = place % 3")
    con.execute("""CREATE TABLE model AS WITH known AS (FROM data WHERE part < 2 AND grade <= part + 1)
        FROM logistic_regression(known, 'grade', features := ['x', 'z'], group_by := ['part'])""")
    con.execute("CREATE TABLE result AS FROM predict(model, data)")
    found = rows(con, "SELECT DISTINCT part, map_keys(probabilities) FROM result ORDER BY ALL")
    assert found == [(0, [0, 1]), (1, [0, 1, 2]), (2, None)]
    assert not rows(con, "FROM result WHERE probabilities[prediction] <> list_max(map_values(probabilities))")
    assert not rows(con, "FROM result WHERE abs(list_sum(map_values(probabilities)) - 1) > 1e-12")


def test_evaluate_holds_no_features(con):
    """They take 80 MB."""
    numbers = ", ".join(f"(range * {n + 2} % 101)::DOUBLE AS x{n}" for n in range(50))
    con.execute(f"CREATE VIEW data AS SELECT {numbers}, x0 + range % 2 AS y FROM range(200_000)")
    con.execute(
        "CREATE TABLE model AS WITH known AS (FROM data LIMIT 2000) FROM ridge_regression(known, 'y', alpha := 1)"
    )
    expected = value(con, "SELECT avg(abs(prediction - y)) FROM predict(model, data)")
    assert close(metrics(con.execute("SET memory_limit = '40MB'"), "data")["mae"], expected)


@pytest.mark.parametrize("nulls", ["impute", "skip"])
@pytest.mark.parametrize(
    ("trainer", "array"), [(TRAINERS[0], "slopes"), (TRAINERS[1], "slopes"), (TRAINERS[4], "centres")]
)
def test_a_forged_model_that_overflows_is_an_error(con, trainer, array, nulls):
    con.execute(ROWS.format(200))
    train(con, trainer, nulls=nulls)
    model = value(con, "SELECT dbmine_model FROM model")
    arrays = arrays_of(model)
    blob = b"".join(own.tobytes() for own in (arrays | {array: np.full_like(arrays[array], 1e308)}).values())
    checksum = zlib.crc32((model["algorithm"] + model["header"]).encode() + blob)
    con.execute(
        "UPDATE model SET dbmine_model = struct_update(dbmine_model, arrays := ?, checksum := ?)", [blob, checksum]
    )
    for function in ("predict", "evaluate"):
        with refused(f"{function}: .* the model overflows"):
            rows(con, f"FROM {function}(model, data)")


@pytest.mark.parametrize("count", [1, 2, 9, 2049])
@pytest.mark.parametrize("gaps", ["true", "false", "range = count - 1"])
def test_a_skipped_row_has_no_prediction_however_few_rows_come_with_it(con, count, gaps):
    con.execute("""CREATE TABLE model AS WITH known AS (SELECT range AS x, 2 * range AS y FROM range(9))
        FROM linear_regression(known, 'y', nulls := 'skip')""")
    con.execute(f"CREATE TABLE new AS SELECT if({gaps}, NULL, range) AS x FROM range({count}), (SELECT {count} count)")
    agreeing = "SELECT count(*) FROM predict(model, new) WHERE round(prediction) IS NOT DISTINCT FROM 2 * x"
    assert con.sql(agreeing).fetchall() == [(count,)]
