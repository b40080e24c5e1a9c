"""Extreme values, odd types, arguments at their bounds and forged models give a sound answer or a clear error.

DBMINE_SEEDS=100:200 runs those seeds instead. With NUMBA_BOUNDSCHECK=1, a kernel that leaves an array fails here.
"""

import os
import random
import re

import duckdb
import numpy as np
import pytest
from extremes import TRAINERS, draw_arguments, draw_options, draw_table, forge, ordinary_rows
from helpers import close, facts, refused, rows, value
from make_fixtures import FOLDER
from samples import SAMPLES
from samples.models import PEOPLE

from dbmine.algorithms.rulebooks import UsesRules
from dbmine.engine.sqltext import identifier, literal
from dbmine.spec import CATALOGUE

SEEDS = range(*map(int, os.environ.get("DBMINE_SEEDS", "0:1").split(":")))
USES = sorted(name for name, function in CATALOGUE.items() if function.parameters()[0].name == "model")
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::dbmine.DbmineWarning")
_SHARES = ["probability", "support", "jaccard", "p_value", "precision", "recall", "share"]
_NEVER_NEGATIVE = ["count", "distance", "variance", "std", "std_error", "inertia", "rank"]
_MAY_BE_INFINITE = ["conviction", "gap"]
_FROM_THE_SOURCE = ["time", "node", "item", "basket", "class", "actual", "versus"]
_QUICKLY_BOUND = 50_000


def declared(name):
    return {parameter.name for parameter in CATALOGUE[name].parameters()}


def faults(column, kind):
    """Conditions that no value of this output column may meet."""
    sql = identifier(column)
    if kind == "DOUBLE":
        yield f"isnan({sql})" if column in _MAY_BE_INFINITE else f"NOT isfinite({sql})"
        yield from [f"{sql} NOT BETWEEN 0 AND 1 + 1e-9"] * (column in _SHARES)
        yield from [f"{sql} < 0"] * (column in _NEVER_NEGATIVE)
    elif column == "probabilities":
        yield f"abs(list_sum(map_values({sql})) - 1) > 1e-6"
    elif column == "components":
        yield f"NOT list_bool_and([isfinite(x) FOR x IN {sql}])"


class Trial:
    """The calls of one seed. A failure shows the SQL that led to it."""

    def __init__(self, con, subject, seed):
        self.con, self.choose, self.log = con, random.Random(f"{subject} {seed}"), [f"-- {subject}, seed {seed}"]

    def require(self, condition, fault):
        assert condition, "\n".join([str(fault), *self.log])

    def require_no_rows(self, query):
        self.require(not (found := rows(self.con, f"{query} LIMIT 1")), found)

    def store(self, table, query):
        self.log.append(f"CREATE OR REPLACE TABLE {table} AS {query}")
        self.con.execute(self.log[-1])

    def spoil(self, table, source, columns):
        self.store(table, draw_table(self.choose, self.con.table(source), columns))

    def call(self, name, tables, arguments, into="result"):
        """Returns the error's text if the call is refused."""
        named = [f"{identifier(key)} := {text}" for key, text in arguments.items()]
        try:
            self.store(into, f"FROM {name}({', '.join([*tables, *named])})")
        except duckdb.Error as error:
            is_ours = re.search(rf"DbmineError: {name}: |^Invalid Input Error: ({name}|dbmine): ", str(error))
            self.require(is_ours, error)
            return str(error)
        result = self.con.table(into)
        cases = [
            f"WHEN {fault} THEN {literal(fault)}"
            for column, kind in zip(result.columns, result.types, strict=True)
            if column in CATALOGUE[name].columns and column not in _FROM_THE_SOURCE
            for fault in faults(column, str(kind))
        ]
        if cases:
            self.require_no_rows(
                f"SELECT CASE {' '.join(cases)} END AS fault, t::TEXT FROM {into} t WHERE fault NOT NULL"
            )
        return None

    def run(self, name, into):
        """Call a function on a spoiled copy of its sample. Returns the columns that it read, unless it refused."""
        self.store("sample", ordinary_rows(self.choose, name))
        arguments, columns = draw_arguments(self.choose, name)
        self.spoil("data", "sample", columns)
        if has_rules := issubclass(CATALOGUE[name], UsesRules):
            self.store("mined", f"FROM {SAMPLES[name].model}")
            self.spoil("rules", "mined", self.con.table("mined").columns[:6])
        return None if self.call(name, [*["rules"] * has_rules, "data"], arguments, into) else columns

    def use(self, name, source):
        options = draw_options(self.choose, name) if self.choose.random() < 0.3 else {}
        return self.call(name, ["model", *[source] * ("source" in declared(name))], options), options

    def use_sound_model(self, name, source):
        """Returns whether it answered."""
        refusal, options = self.use(name, source)
        self.require("damaged" not in (refusal or ""), refusal)
        if name == "to_sql" and not refusal and len(sql := value(self.con, "FROM result")) < _QUICKLY_BOUND:
            if not self.call("predict", ["model", source], options):
                self.require_no_rows(f"SELECT t::TEXT FROM result t WHERE prediction IS DISTINCT FROM ({sql})")
        elif name == "model_info" and not refusal:
            self.require_no_rows("FROM result WHERE value IN ('NaN', 'Infinity', '-Infinity')")
        return not refusal


def try_extremes(con, name, seed):
    trial, sample = Trial(con, name, seed), SAMPLES[name]
    if name not in USES and name not in TRAINERS:
        trial.run(name, "result")
        return
    trainer = name if name in TRAINERS else re.search(rf"\b({'|'.join(TRAINERS)})\(", sample.model + sample.rows)[1]
    # Many spoiled tables are refused, and it takes a model to reach the functions that use one.
    if columns := trial.run(trainer, "model") or trial.run(trainer, "model") or trial.run(trainer, "model"):
        trial.spoil("others", "sample", columns)
        trial.use_sound_model(name if name in USES else "predict", "data")
        answers = 0
        for use in [name] if name in USES else trial.choose.sample(USES, 6):
            if (answers := answers + trial.use_sound_model(use, trial.choose.choice(["data", "others"]))) == 2:
                break


def try_forgery(con, path, seed):
    trial = Trial(con, path.name, seed)
    trial.store("data", f"FROM {literal(FOLDER / 'rows.parquet')}")
    trial.store("model", f"FROM {literal(path)}")
    fields, part = forge(trial.choose, value(con, "SELECT dbmine_model FROM model WHERE rowid = 0"))
    trial.log.append(f"-- forged: {part}")
    # Any other group keeps its sound model, which may then be scored in one batch with this.
    update = "struct_update(dbmine_model, algorithm := ?, header := ?, arrays := ?, checksum := ?)"
    con.execute(f"UPDATE model SET dbmine_model = {update} WHERE rowid = 0", fields)
    for use in ["predict", *trial.choose.sample(USES, 3)]:
        trial.use(use, "data")


@pytest.mark.parametrize("name", sorted(CATALOGUE))
def test_extreme_rows_and_arguments(con, name):
    for seed in SEEDS:
        try_extremes(con, name, seed)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.model.parquet")), ids=lambda path: path.name)
def test_forged_models(con, path):
    for seed in SEEDS:
        try_forgery(con, path, seed)


@pytest.mark.parametrize("name", TRAINERS)
def test_numbers_near_the_limits_give_the_same_predictions(con, name):
    """Powers of two change no digit. They do change the rows' hashes, and so folds and draws: hence the margin."""
    sample, found = SAMPLES[name], []
    options = [f"{key} := {literal(column)}" for key, column in sample.columns.items()]
    options += [*filter(None, sample.options.split("; ")), *["standardize := true"] * ("standardize" in declared(name))]
    for factor in ["1", "pow(2, 320)", "pow(2, -320)"]:
        unit = factor if CATALOGUE[name].task == "regression" else "1"
        con.execute(f"""CREATE OR REPLACE TABLE data AS
            SELECT * REPLACE (age * {factor} AS age, label // 4 * {unit} AS label) FROM ({sample.rows})""")
        output = "components[1]" if name == "pca" else f"prediction::DOUBLE / {unit}"
        query = f"WITH model AS (FROM {name}(data, {', '.join(options)})) SELECT {output} FROM predict(model, data)"
        found.append(np.array(rows(con, query)))
    assert np.ptp(found[0]) > 0
    assert np.abs(found[1:] - found[0]).mean(axis=1).max() < 0.01


class TestKnownExtremes:
    @pytest.fixture(autouse=True)
    def people(self, con):
        con.execute(f"CREATE TABLE people AS {PEOPLE}")

    def predicted(self, con, call):
        return rows(con, f"WITH model AS (FROM {call}) SELECT prediction FROM predict(model, people)")

    @pytest.mark.parametrize("scale", [1e90, 1e-90])
    def test_cart_prunes_noise_at_any_scale(self, con, scale):
        con.execute(f"""CREATE TABLE data AS SELECT age, young::INT + hash(rowid) % 100 / 100 AS y FROM people;
            UPDATE data SET y = y * {scale}; CREATE TABLE model AS FROM cart_regression(data, 'y')""")
        assert facts(con)["leaves"] == "2"
        assert float(facts(con)["cv_error"]) / scale**2 == pytest.approx(1 / 12, rel=0.2)

    @pytest.mark.parametrize(
        "call", ["naive_bayes(data, 'young'", "linear_regression(data, 'label'", "cluster_anomaly(data"]
    )
    def test_a_negligible_weight_is_0(self, con, call):
        con.execute("CREATE TABLE data AS SELECT *, [1, 5e-324, 1e-100][store + 1]::DOUBLE AS w FROM people")
        found = self.predicted(con, f"{call}, features := 'age', weight := 'w')")
        con.execute("DELETE FROM data WHERE w < 1")
        assert close(found, self.predicted(con, f"{call}, features := 'age')"))

    @pytest.mark.parametrize("ratio", [5e-324, 1e-12])
    def test_a_lasso_that_is_nearly_a_ridge_fits_like_one(self, con, ratio):
        lasso = self.predicted(con, f"lasso_regression(people, 'label', features := 'age', l1_ratio := {ratio})")
        assert np.allclose(lasso, self.predicted(con, "ridge_regression(people, 'label', features := 'age')"), atol=0.1)

    def test_a_logistic_regression_that_rounding_stalls_gives_up(self, con):
        con.execute("""CREATE TABLE data AS SELECT label, age * 1e15 + 1e15 AS age, hash(age) % 999 AS size,
            'c' || label AS colour FROM (FROM people LIMIT 3), range(30)""")
        with refused("did not converge. Pass standardize := true"):
            rows(con, "FROM logistic_regression(data, 'label', standardize := false, l1_ratio := 0.5)")

    def test_metrics_of_far_predictions(self, con):
        con.execute("""CREATE TABLE model AS FROM linear_regression(people, 'label', features := 'age');
            CREATE TABLE far AS SELECT label, age * 1e90 AS age FROM people;
            CREATE TABLE flat AS SELECT label * 1e-90 AS label, age FROM far""")
        assert 1e150 < value(con, "SELECT std FROM feature_importance(model, far)") < 1e200
        with refused("the metrics overflow"):
            rows(con, "FROM evaluate(model, flat)")

    @pytest.mark.parametrize("level", ["[DATE '5881580-07-10', DATE '2020-01-01']", "[1::UNION(n INT), 2]"])
    def test_odd_levels(self, con, level):
        con.execute(f"ALTER TABLE people ADD kind {value(con, f'SELECT typeof({level}[1])')}")
        con.execute(f"UPDATE people SET kind = {level}[1 + young::INT]")
        found = self.predicted(con, "linear_regression(people, 'young', features := 'kind', categorical := 'kind')")
        assert close(found, rows(con, "SELECT young::DOUBLE FROM people"))

    @pytest.mark.parametrize("item", ["1.6", "1e100", "'nan'"])
    def test_a_float_is_never_rounded_to_an_id(self, con, item):
        con.execute(f"""CREATE TABLE rules AS SELECT [{item}::DOUBLE] AS antecedent, [3] AS consequent;
            CREATE TABLE sales AS SELECT 1 AS basket, 2 AS item""")
        with refused("the other ids are whole numbers, but"):
            rows(con, "FROM evaluate_rules(rules, sales)")
