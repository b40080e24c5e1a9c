"""The stored format: models last, travel, and are checked before they are used."""

import contextlib
import json
import random
import subprocess
import sys
import zlib

import duckdb
import numpy as np
import pytest
from helpers import arrays_of, close, refused, rows, value
from make_fixtures import CALLS, FOLDER

from dbmine.engine.sqltext import literal
from dbmine.models.declare import Trainer
from dbmine.models.signature import FORMAT
from dbmine.spec import CATALOGUE

FIXTURES = sorted(FOLDER.glob("*.model.parquet"))
every = pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.name)
REPORTS = [
    name for name, kind in CATALOGUE.items() if {p.name for p in kind.parameters()} & {"model", "source"} == {"model"}
]
SCORES = "SELECT COLUMNS('^p_') FROM predict({}, data, prefix := 'p_')"


@pytest.fixture(autouse=True)
def data(con):
    con.execute(f"CREATE TABLE data AS FROM {literal(FOLDER / 'rows.parquet')}")


def test_every_trainer_has_a_fixture_in_this_format(con):
    current = {
        value(con, f"SELECT dbmine_model.algorithm FROM {literal(path)}")
        for path in FIXTURES
        if f".{FORMAT}." in path.name
    }
    assert current == {name for name, function in CATALOGUE.items() if issubclass(function, Trainer)}


@every
def test_a_stored_model_scores_as_it_did(con, path):
    expected = rows(con, f"FROM {literal(str(path).replace('.model.', '.scores.'))}")
    assert close(rows(con, SCORES.format(literal(path))), expected)
    assert rows(con, f"FROM evaluate({literal(path)}, data)")


def test_models_predict_the_same_in_another_process(tmp_path):
    tables = "; ".join(
        f"CREATE TABLE {name} AS FROM {call}; COPY {name} TO '{name}.parquet'" for name, call in CALLS.items()
    )

    def run(sql):
        command = [sys.executable, "-m", "dbmine", "models.duckdb", "--format", "csv", "-c", sql]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout

    source = f"CREATE TEMP TABLE data AS FROM {literal(FOLDER / 'rows.parquet')}"
    scores = "; ".join(SCORES.format(f"'{name}'") for name in CALLS)
    expected = run(f"{source}; {tables}; {scores}")
    assert expected.count(b"p_prediction") + expected.count(b"p_components") == len(CALLS)
    assert (
        run(f"{source}; {scores}")
        == run(f"{source}; " + "; ".join(SCORES.format(f"'{name}.parquet'") for name in CALLS))
        == expected
    )


def test_labels_that_parquet_cannot_hold(con, tmp_path):
    con.execute("""CREATE TABLE typed AS SELECT x,
        100000000000000000000000000000000000001 + flag::HUGEINT AS huge, label::ENUM('c', 'b', 'a') AS enum
        FROM data""")
    for target in ["huge", "enum"]:
        con.execute(f"""CREATE OR REPLACE TABLE model AS FROM naive_bayes(typed, '{target}', features := 'x');
            COPY model TO '{tmp_path}/m.parquet'""")
        for function in ["predict", "evaluate", "confusion_matrix"]:
            assert rows(con, f"FROM {function}('{tmp_path}/m.parquet', typed)") == rows(
                con, f"FROM {function}(model, typed)"
            )


def test_a_model_is_rolled_back_with_its_transaction(con):
    con.execute(f"CREATE TABLE model AS FROM {CALLS['naive_bayes']}")
    expected = rows(con, SCORES.format("model"))
    con.execute("BEGIN; CREATE OR REPLACE TABLE model AS FROM naive_bayes(data, 'flag')")
    assert rows(con, SCORES.format("model")) != expected
    assert rows(con.execute("ROLLBACK"), SCORES.format("model")) == expected


def changed(con, path, fields, parameters=None):
    query = f"SELECT * REPLACE (struct_update(dbmine_model, {fields}) AS dbmine_model) FROM {literal(path)} LIMIT 1"
    con.execute(f"CREATE OR REPLACE TABLE model AS {query}", parameters)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (f"format := {FORMAT + 1}", f"has format {FORMAT + 1}, but this dbmine reads up to {FORMAT}. Upgrade"),
        ("format := NULL::INTEGER", "damaged"),
        ("header := NULL::VARCHAR", "damaged"),
        ("header := replace(dbmine_model.header, 'x', 'y')", "damaged: its checksum"),
        ("arrays := dbmine_model.arrays[9:]", "damaged: its checksum"),
        ("algorithm := 'kmeans'", "damaged: its checksum"),
        ("checksum := -1", "damaged: its checksum"),
        ("classes := ['a', 'b']", "damaged: its list of classes"),
        ("classes := ['a', 'b', NULL]", "damaged: its list of classes"),
        ("task := 1", "not of a model's type"),
    ],
)
@pytest.mark.parametrize("use", ["predict(model, data)", "evaluate(model, data)", "model_info(model)"])
def test_a_newer_or_damaged_model_is_refused(con, fields, message, use):
    changed(con, FOLDER / "naive_bayes.1.model.parquet", fields)
    with refused(message):
        rows(con, f"FROM {use}")


def test_a_model_that_went_through_csv_is_refused(con, tmp_path):
    con.execute(f"COPY (FROM {literal(FIXTURES[0])}) TO '{tmp_path}/m.csv'")
    with refused("CSV"):
        rows(con, f"FROM predict('{tmp_path}/m.csv', data)")


def spoil(node, choose):
    """Replace or drop one part of a JSON value."""
    keys = list(node) if isinstance(node, dict) else range(len(node))
    key = choose.choice(keys)
    if isinstance(node[key], dict | list) and node[key] and choose.random() < 0.8:
        spoil(node[key], choose)
    elif choose.random() < 0.2:
        del node[key]
    else:
        node[key] = choose.choice(
            [None, -1, 0, 1, 2, 7, 10**12, 1.5, True, "words", "number", "category", "tied", "\ud800", [], ["a"], {}]
        )


@every
def test_a_forged_model_gives_an_answer_or_a_clear_error(con, path):
    """Each has a valid checksum. With NUMBA_BOUNDSCHECK=1, a kernel that reads out of bounds fails this too."""
    model, choose, refusals = value(con, f"SELECT dbmine_model FROM {literal(path)}"), random.Random(path.name), []
    changed(con, path, "format := dbmine_model.format")
    uses = ["predict(model, own)", "evaluate(model, own)"]
    for name in REPORTS:
        with contextlib.suppress(duckdb.InvalidInputException):
            rows(con, f"FROM {name}(model)")
            uses.append(f"{name}(model)")
    for trial in range(24):
        header, arrays = json.loads(model["header"]), arrays_of(model)
        array = arrays[name := choose.choice([name for name, array in arrays.items() if array.size])]
        if trial % 4 == 0:
            odd = [-2, -1, 0, 2**31 - 1, 300] if array.dtype.kind == "i" else [np.nan, np.inf, -1, 0, 1e308, 1e-320]
            array.flat[choose.randrange(array.size)] = choose.choice(odd)
        elif trial % 4 == 1:
            arrays[name] = choose.choice([array[1:], array[..., 1:], np.concatenate([array, array]), array[None]])
        header["arrays"] = [[name, array.dtype.char, *array.shape] for name, array in arrays.items()]
        if trial % 4 > 1:
            spoil(header, choose)
        text, blob = json.dumps(header), b"".join(array.tobytes() for array in arrays.values())
        checksum = zlib.crc32((model["algorithm"] + text).encode() + blob)
        changed(con, path, "header := ?, arrays := ?, checksum := ?", [text, blob, checksum])
        con.execute("CREATE OR REPLACE VIEW own AS FROM data WHERE store = 0")
        for use in uses:
            try:
                rows(con, f"FROM {use}")
            except duckdb.InvalidInputException as error:
                refusals.append(str(error))
    assert [text for text in refusals if "Python exception" in text and "DbmineError" not in text] == []
    assert sum("damaged" in text for text in refusals) > 12
