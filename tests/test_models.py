"""What every trainer shares: features, missing values, weights, targets, groups, and scoring."""

import warnings

import duckdb
import numpy as np
import pandas as pd
import pytest
from helpers import close, facts, metrics, refused, rows, store, value
from test_contract import ID_TYPES

import dbmine
from dbmine.engine import mapping, registry
from dbmine.models.declare import Classifier, Imputes, Trainer
from dbmine.spec import CATALOGUE

# cart_survival differs from cart_regression only in what it predicts, and needs other columns.
TRAINERS = sorted(name for name, kind in CATALOGUE.items() if issubclass(kind, Trainer) and name != "cart_survival")
every = pytest.mark.parametrize("trainer", TRAINERS)
classifiers = pytest.mark.parametrize("trainer", [n for n in TRAINERS if issubclass(CATALOGUE[n], Classifier)])
imputing = pytest.mark.parametrize("trainer", [n for n in TRAINERS if issubclass(CATALOGUE[n], Imputes)])
# A forest's draws follow the rows' hashes, which other columns and weights change.
STEADY = [name for name in TRAINERS if "forest" not in name]
PEOPLE = """SELECT (range % 2)::INTEGER AS label, (label * 9 + hash(range) % 1000 / 250)::DOUBLE AS x,
    (label * 5 + hash(-range) % 7)::BIGINT AS n,
    ['red', 'green', 'blue'][(hash(range * 3) % 2)::INT + label + 1] AS colour
    FROM range({})"""


@pytest.fixture(autouse=True)
def people(con):
    con.execute(f"CREATE TABLE data AS {PEOPLE.format(240)}")


def call(trainer, source="data", options=""):
    task = CATALOGUE[trainer].task
    own = "'label'" if task in ("classification", "regression") else "k := 2" * (task == "clustering")
    # Cross-validation would draw other folds once a test changes a column.
    fixed = "trees := 5" * ("forest" in trainer) + "alpha := 0.01" * ("alpha" in parameters(trainer))
    return f"{trainer}({', '.join(filter(None, [source, own, fixed, options]))})"


def parameters(trainer):
    return {parameter.name for parameter in CATALOGUE[trainer].parameters()}


def train(con, trainer, source="data", options=""):
    con.execute(f"CREATE OR REPLACE TABLE model AS FROM {call(trainer, source, options)}")


def view(con, select, name="changed"):
    con.execute(f"CREATE OR REPLACE TABLE {name} AS SELECT {select} FROM data")
    return name


def scored(con, source="data", model="model"):
    return rows(con, f"SELECT COLUMNS('^p_') FROM predict({model}, {source}, prefix := 'p_')")


def alike(found, expected):
    """Equal predictions, or the same two clusters by other numbers."""
    return close(found, expected, 1e-6) or len(set(zip(found, expected, strict=True))) == 2


class TestFeatures:
    @every
    def test_they_match_by_name_in_any_width_of_type(self, con, trainer):
        train(con, trainer)
        changed = view(con, "colour::ENUM('blue', 'green', 'red') AS COLOUR, [1] AS more, n::FLOAT AS N, label, x")
        assert scored(con, changed) == scored(con)

    @every
    def test_a_missing_one_is_named(self, con, trainer):
        train(con, trainer)
        for function in ["predict", "evaluate"]:
            with refused(f"{function}: the model reads 'x', but the source has no such column"):
                rows(con, f"FROM {function}(model, {view(con, '* EXCLUDE (x)')})")
        with refused("the model reads 'x'"):
            scored(con, view(con, "label"))

    @every
    @pytest.mark.parametrize("change", ["x::VARCHAR AS x", "now() AS x", "[x] AS x", "length(colour) AS colour"])
    def test_another_kind_of_value_is_refused(self, con, trainer, change):
        train(con, trainer)
        with refused(f"column '{change.split()[-1]}' is .*, but the model was trained on (number|text) values"):
            scored(con, view(con, f"* REPLACE ({change})"))

    @every
    def test_a_column_of_nulls_may_have_any_type(self, con, trainer):
        train(con, trainer)
        expected = scored(con, view(con, "* REPLACE (NULL::DOUBLE AS x, NULL::VARCHAR AS colour)"))
        assert scored(con, view(con, "* REPLACE (NULL::VARCHAR AS x, NULL::INTEGER AS colour)")) == expected
        assert scored(con, view(con, "* REPLACE ('NaN'::DOUBLE AS x, 'unseen' AS colour)")) == expected

    @every
    def test_keys_and_bookkeeping_are_left_out(self, con, trainer):
        train(con, trainer)
        expected = scored(con)
        keys = "rowid AS customer_ID, md5(rowid::VARCHAR)::UUID AS u, 'n' || rowid AS name, NULL::INT AS blank"
        train(con, trainer, view(con, f"{keys}, *, false AS is_test, false AS synthetic"))
        assert facts(con)["left_out"] == "customer_ID (a key), u (a key), name (a key), blank (no values)"
        assert close(scored(con), expected)
        train(con, trainer, "changed", "features := ['x', 'customer_id']")
        assert facts(con)["features"] == "x, customer_ID"

    @every
    @pytest.mark.parametrize(("key", "left"), [("n", True), ("n // 2", False), ("if(n % 2 = 0, 0, n)", False)])
    def test_a_key_is_nearly_all_distinct(self, con, trainer, key, left):
        con.execute(f"CREATE TABLE large AS SELECT {key} AS id, n % 2 AS label, n % 7 AS x FROM range(30000) t(n)")
        train(con, trainer, "large")
        assert ("left_out" in facts(con)) == left

    @every
    def test_a_key_within_each_group(self, con, trainer):
        train(con, trainer, view(con, "*, rowid // 120 AS g, rowid % 120 AS id, 'n' || id AS name"), "group_by := 'g'")
        assert (
            rows(con, "SELECT value FROM model_info(model) WHERE key = 'left_out'")
            == [("id (a key), name (a key)",)] * 2
        )

    @every
    def test_nothing_left(self, con, trainer):
        with refused(r"after leaving out name \(a key\).*features.*text"):
            train(con, trainer, view(con, "label, 'n' || rowid AS name"), "exclude := 'label'")

    @every
    @pytest.mark.parametrize(
        "text",
        ["replace(x::VARCHAR, '.', ',')", "if(rowid % 3 = 0, 'NA', x::VARCHAR)", "'$1,00' || n % 10", "rowid::VARCHAR"],
    )
    def test_numbers_as_text_are_ambiguous(self, con, trainer, text):
        with refused("column 'code' is text, but nearly all its values spell numbers.*Cast.*categorical"):
            train(con, trainer, view(con, f"*, {text} AS code"))
        train(con, trainer, "changed", "categorical := ['code']")
        assert "code" in facts(con)["features"]

    @every
    @pytest.mark.parametrize(
        ("kind", "same"),
        [
            ("n", "n::DOUBLE"),
            ("(n / 10)::FLOAT", "(n / 10)::DECIMAL(4, 2)"),
            ("DATE '2020-01-01' + n::INT", "TIMESTAMP '2020-01-01' + to_days(n)"),
            ("n > 5", "n > 5"),
        ],
    )
    def test_a_level_is_the_same_in_another_type(self, con, trainer, kind, same):
        train(con, trainer, view(con, f"* REPLACE ({kind} AS n)"), "categorical := 'n', features := 'n'")
        expected = scored(con, "changed")
        assert scored(con, view(con, f"* REPLACE ({same} AS n)")) == expected
        assert scored(con, view(con, "* REPLACE (NULL AS n)")) != expected

    @every
    def test_dates_and_vectors_are_numbers(self, con, trainer):
        train(con, trainer, view(con, "label, x, n * 86400 AS n"))
        expected = scored(con, "changed")
        for select in [
            "x, DATE '1970-01-01' + n::INT AS d",
            "x, to_timestamp(n * 86400) AS t",
            "[x, n * 86400] AS v",
            "[x, n * 86400]::DOUBLE[2] AS v",
        ]:
            train(con, trainer, view(con, f"label, {select}"))
            assert close(scored(con, "changed"), expected)

    @every
    def test_vectors_have_one_length(self, con, trainer):
        with refused("column 'v' holds a list of 1 numbers where 2 are expected"):
            train(con, trainer, view(con, "label, if(rowid = 7, [x], [x, n]) AS v"))
        train(con, trainer, view(con, "label, if(rowid = 7, NULL, [x, nullif(n, 3)]) AS v"))
        assert len(scored(con, "changed")) == 240
        with refused("a list of 3 numbers where 2"):
            scored(con, view(con, "label, [x, x, x] AS v"))

    @every
    @pytest.mark.parametrize("bad", ["'infinity'", "'-infinity'", "1e200"])
    def test_infinity_is_an_error(self, con, trainer, bad):
        changed = view(con, f"* REPLACE (if(rowid = 9, {bad}::DOUBLE, x) AS x)")
        with refused(f"{trainer}: column 'x' holds infinity"):
            train(con, trainer, changed)
        train(con, trainer)
        with refused("predict: column 'x' holds infinity"):
            scored(con, changed)

    @every
    @pytest.mark.parametrize(
        ("select", "options", "message"),
        [
            ("*, 'infinity'::DATE AS d", "", "column 'd' holds infinity"),
            ("* REPLACE (x * 1e-200 AS x)", "", "column 'x' differ by less than"),
            ("*, {a: 1} AS s", "", r"column 's' is STRUCT.*exclude := \['s'\]"),
            ("*", "weight := 'n', features := ['n']", "features: column 'n' also serves as weight"),
            ("*", "weight := 'colour'", "weight: column 'colour' is VARCHAR"),
            ("*", "features := []", "no column is left"),
            ("*, nullif(n, 3) AS w", "weight := 'w'", "weight: column 'w' holds NULL"),
            ("*, n - 3 AS w", "weight := 'w'", "weight: column 'w' holds NULL"),
            ("*, 0 AS w", "weight := 'w'", "no row is left to learn from, after skipping 240 with no weight"),
        ],
    )
    def test_refusals(self, con, trainer, select, options, message):
        with refused(f"{trainer}: .*{message}"):
            train(con, trainer, view(con, select), options)

    @every
    def test_a_constant_changes_no_prediction(self, con, trainer):
        train(con, trainer)
        expected = [row[0] for row in scored(con)]
        train(con, trainer, view(con, "*, 0.1::DOUBLE AS same, 'a' AS alike"))
        found = [row[0] for row in scored(con, "changed")]
        assert alike(found, expected)

    @every
    def test_odd_names_and_levels(self, con, trainer):
        train(con, trainer)
        expected = scored(con)
        select = """label, x AS "it's ""x"", $y)", n AS weight, colour || chr(0) || '"\\é' AS "select" """
        train(con, trainer, view(con, select))
        assert alike([row[0] for row in scored(con, "changed")], [row[0] for row in expected])


class TestMissingValues:
    HOLES = "* REPLACE (if(rowid % 10 = 0, NULL, x) AS x, if(rowid % 16 = 1, NULL, colour) AS colour)"

    def test_imputing_is_the_mean_and_a_level_of_its_own(self, con):
        train(con, "kmeans", view(con, self.HOLES), "exclude := 'label'")
        assert facts(con)["imputed"] == "x (24), colour (15)"
        frame = con.table("changed").df()
        numbers = frame[["x", "n"]].fillna(frame["x"].mean())
        design = pd.concat([numbers, pd.get_dummies(frame["colour"].fillna("(missing)"), "colour", "=")], axis=1)
        centres = con.sql("FROM clusters(model)").df().pivot(index="cluster", columns="feature", values="center")
        labels, distances = np.array(scored(con, "changed")).T
        assert np.allclose(centres[design.columns], design.groupby(labels).mean())
        offsets = (design.to_numpy(float) - centres[design.columns].to_numpy()[labels.astype(int)]) / [
            *numbers.std(ddof=0),
            1,
            1,
            1,
            1,
        ]
        assert np.allclose(distances, np.linalg.norm(offsets, axis=1))

    @imputing
    def test_skip(self, con, trainer):
        con.execute(f"CREATE VIEW complete AS FROM {view(con, self.HOLES)} WHERE COLUMNS(*) IS NOT NULL")
        train(con, trainer, "complete")
        expected, figures = scored(con, "complete"), metrics(con, "complete")
        train(con, trainer, "changed", "nulls := 'skip'")
        assert (facts(con)["rows"], facts(con)["skipped"]) == ("201", "39 with a missing value")
        assert close([row for row in scored(con, "changed") if any(cell is not None for cell in row)], expected)
        assert close(metrics(con, "changed"), figures)

    @imputing
    def test_error(self, con, trainer):
        with refused("column 'x' has missing values"):
            train(con, trainer, view(con, self.HOLES), "nulls := 'error'")
        train(con, trainer, options="nulls := 'error'")
        with refused("column 'colour' has a missing value or an unseen category"):
            scored(con, view(con, "* REPLACE ('pink' AS colour)"))

    def test_rare_levels_are_pooled(self, con):
        con.execute("CREATE TABLE many AS SELECT 'l' || if(range < 1024, range % 256, range) AS c FROM range(1068)")
        con.execute("CREATE TABLE model AS FROM kmeans(many, k := 1)")
        assert facts(con)["pooled"] == "c (44 levels)"
        centres = dict(rows(con, "SELECT feature, center FROM clusters(model)"))
        assert (len(centres), centres["c=(other)"], centres["c=l7"]) == (
            257,
            pytest.approx(44 / 1068),
            pytest.approx(4 / 1068),
        )


@every
def test_weights_count_as_repeated_rows(con, trainer):
    con.execute("CREATE TABLE repeated AS SELECT data.* FROM data, range(4) WHERE range < data.rowid % 4")
    train(con, trainer, "repeated")
    expected = scored(con)
    train(con, trainer, view(con, "*, rowid % 4 AS w"), "weight := 'w'")
    assert facts(con)["skipped"] == "60 with no weight"
    assert close(scored(con), expected, 1e-6)


class TestTargets:
    @classifiers
    @pytest.mark.parametrize("kind", [*ID_TYPES.values(), "$ = 1"], ids=[*ID_TYPES, "boolean"])
    def test_labels_come_back_in_their_type(self, con, trainer, kind):
        train(con, trainer, view(con, f"* REPLACE ({kind.replace('$', 'label')} AS label)"))
        checks = "typeof(prediction) = typeof(label), prediction = label, probabilities[label] > 0.5"
        greater = "(probability > 0.5) = (label = (SELECT max(label) FROM changed))"
        assert rows(con, f"SELECT DISTINCT {checks}, {greater} FROM predict(model, changed)") == [(True,) * 4]
        expected = rows(con, "SELECT label, label, count(*) FROM changed GROUP BY label ORDER BY ALL")
        assert rows(con, "FROM confusion_matrix(model, changed) ORDER BY ALL") == expected

    @classifiers
    def test_rows_with_no_target_are_skipped(self, con, trainer):
        train(con, trainer)
        expected = scored(con)
        con.execute(
            """CREATE TABLE more AS FROM data UNION ALL SELECT unnest([NULL, 'NaN'::DOUBLE]), 'infinity'::DOUBLE, 1,
                'pink'"""
        )
        train(con, trainer, "more")
        assert facts(con)["skipped"] == "2 with no target"
        assert [row[:2] for row in scored(con)] == [pytest.approx(row[:2]) for row in expected]

    @pytest.mark.parametrize("trainer", [name for name in STEADY if issubclass(CATALOGUE[name], Classifier)])
    def test_class_weights_are_row_weights(self, con, trainer):
        con.execute("CREATE TABLE rare AS SELECT label, x % 5 AS x FROM data WHERE label = 0 OR rowid < 60")
        for argument, weight in [
            ("'balanced'", "if(label = 1, 75 / 30, 75 / 120)"),
            ("MAP {1: 2.5}", "if(label = 1, 2.5, 1)"),
        ]:
            con.execute(f"CREATE OR REPLACE TABLE weighted AS SELECT *, {weight} AS w FROM rare")
            train(con, trainer, "weighted", "weight := 'w'")
            expected = scored(con, "rare")
            train(con, trainer, "rare", f"class_weight := {argument}")
            assert close(scored(con, "rare"), expected, 1e-6)

    @classifiers
    def test_positive_and_threshold(self, con, trainer):
        train(con, trainer, view(con, "label, x % 5 AS x"), "positive := 0")
        query = "SELECT bool_and(probability = probabilities[0] AND prediction = (probability < {0})::INT)"
        for threshold in [0, 0.3, 0.5, 1]:
            assert value(con, f"{query.format(threshold)} FROM predict(model, changed, threshold := {threshold})")

    @classifiers
    @pytest.mark.parametrize(
        ("label", "options", "message"),
        [
            ("'a'", "", "has one class only, 'a'"),
            ("NULL::INT", "", "after skipping 240 with no target"),
            ("x", "", "is continuous.*regression"),
            ("rowid * 1000", "", "is continuous"),
            ("label", "positive := 2", "positive: column 'label' has no class '2'. Its classes are '0', '1'"),
            ("label", "positive := 0.6", "positive holds '0.6'"),
            ("colour", "positive := 'red'", "positive needs two classes"),
            ("colour", "class_weight := MAP {'pink': 2}", "class_weight: column 'label' has no class 'pink'"),
            ("colour", "class_weight := MAP {'red': 0}", "class_weight gives 'red' the weight 0"),
        ],
    )
    def test_refusals(self, con, trainer, label, options, message):
        with refused(f"{trainer}: .*{message}"):
            train(con, trainer, view(con, f"{label} AS label, n"), options)


@every
def test_shuffled_rows_and_other_threads_give_the_same_model(con, trainer):
    con.execute(f"""CREATE TABLE large AS SELECT label, hash(n, x) % 3 AS a, round(x) % 4 AS b, nullif(colour,
        'red') AS c,
        if(n < 2, NULL, x % 1) AS d, 1 + n % 2 AS w FROM ({PEOPLE.format(150_000)})""")
    models, options = [], "weight := 'w'" + ", max_depth := 9" * ("max_depth" in parameters(trainer))
    for threads in [1, 5]:
        con.execute(
            f"CREATE OR REPLACE TABLE mixed AS FROM large ORDER BY hash(rowid, {threads}); SET threads = {threads}"
        )
        models.append(value(con, f"FROM {call(trainer, 'mixed', options)}"))
    assert close(*models)


@pytest.mark.parametrize("setting", ["produce_arrow_string_view", "arrow_output_list_view", "arrow_large_buffer_size"])
@every
def test_arrow_settings_do_not_matter(con, trainer, setting):
    source = view(con, "*, [x, n] AS v, 'said ' || colour AS said, label * 0 AS g")
    options = "group_by := 'g'" + ", text := 'said'" * ("text" in parameters(trainer))

    def outcome():
        train(con, trainer, source, options)
        return scored(con, source), rows(con, f"FROM evaluate(model, {source})")

    expected = outcome()
    con.execute(f"SET arrow_output_version = '1.4'; SET {setting} = true")
    assert close(outcome(), expected)


class TestGroups:
    GROUPED = "*, nullif(rowid // 2 % 4, 3) AS g"

    @pytest.mark.parametrize("trainer", STEADY)
    def test_each_row_gets_its_own_groups_model_in_order(self, con, trainer):
        con.execute("""CREATE TABLE wide AS SELECT nullif(range // 2 % 5, 3) AS g,
            (range % 7 < 2)::INT + 2 * (range % 3 = 0 AND range % 7 > 1 AND g IS NOT DISTINCT FROM 1)::INT AS label,
            label * 5 + hash(range) % 900000 / 1e5 AS x, if(g = 2, NULL, hash(-range) % 5) AS y,
            'c' || hash(range * 7) % 3 + coalesce(g, 0) % 2 * 2 AS c
            FROM range(9000); CREATE TABLE known AS FROM wide WHERE g IS DISTINCT FROM 4""")
        train(con, trainer, "known", "group_by := ['g']")
        assert rows(
            con, "SELECT COLUMNS(lambda c: c IN ('g', 'label', 'x', 'y', 'c')) FROM predict(model, wide)"
        ) == rows(con, "FROM wide")
        together = rows(con, "SELECT g, COLUMNS('^p_') FROM predict(model, wide, prefix := 'p_')")
        assert {cell for row in together if row[0] == 4 for cell in row[1:]} == {None}
        with pytest.warns(dbmine.DbmineWarning, match="no model, in the group g = 4"):
            figures = rows(con, "FROM evaluate(model, wide)")
        for key in [0, 1, 2, None]:
            con.execute(
                "CREATE OR REPLACE TABLE part AS SELECT * EXCLUDE (g) FROM wide WHERE g IS NOT DISTINCT FROM ?", [key]
            )
            con.execute(f"CREATE OR REPLACE TABLE alone AS FROM {call(trainer, 'part')}")
            found, expected = [row[1:] for row in together if row[0] == key], scored(con, "part", "alone")
            # Alone, a group with two of the three classes has a positive one.
            assert close([row[:1] + row[2:] for row in found], [row[:1] + row[2:] for row in expected], 1e-6)
            assert close(
                next(row[1:] for row in figures if row[0] == key), rows(con, "FROM evaluate(alone, part)")[0], 1e-6
            )

    @pytest.mark.parametrize("key", [*ID_TYPES.values(), "$ = 1", "[$, NULL]"], ids=[*ID_TYPES, "boolean", "list"])
    def test_keys_of_any_type_also_through_parquet(self, con, key, tmp_path):
        changed = view(
            con, f"rowid // 2 % 3 AS part, CASE WHEN part < 2 THEN {key.replace('$', 'part')} END AS g, 'a, b' AS h"
        )
        con.execute(f"""CREATE TABLE model AS FROM kmeans(changed, k := 1, features := 'part', group_by := ['g', 'h']);
            COPY model TO '{tmp_path}/m.parquet'""")
        for model in ["model", f"'{tmp_path}/m.parquet'"]:
            assert set(scored(con, changed, model)) == {(0, 0)}
            assert rows(con, f"SELECT value FROM evaluate({model}, changed)") == [(0,)] * 3

    def test_keys_follow_the_collation_and_ignore_the_width(self, con):
        con.execute("""CREATE TABLE keyed(g VARCHAR COLLATE NOCASE, n TINYINT, x INT);
            INSERT INTO keyed VALUES ('a', 0, 1), ('A', 0, 3), ('b', 2, 9);
            CREATE TABLE model AS FROM kmeans(keyed, k := 1, group_by := ['g', 'n'], standardize := false);
            CREATE TABLE new AS SELECT upper(g) AS g, if(n = 0, -0.0::DOUBLE, 1.6) AS n, x FROM keyed""")
        assert scored(con, "keyed") == [(0, 1), (0, 1), (0, 0)]
        assert scored(con, "new") == [(0, 1), (0, 1), (None, None)]
        assert rows(con, "SELECT value FROM evaluate(model, keyed) ORDER BY g") == [(2,), (0,)]

    def test_the_group_column_must_be_in_both(self, con):
        train(con, "kmeans", view(con, self.GROUPED), "group_by := 'g'")
        with refused("a model for each 'g', but the source has no such column"):
            scored(con)
        with refused("the group column 'g' is VARCHAR in the source, but BIGINT in the model"):
            scored(con, view(con, "*, 'a' AS g", "other"))
        con.execute("CREATE VIEW bare AS SELECT dbmine_model FROM model")
        with refused("lost its group column 'g'"):
            scored(con, "changed", "bare")

    @classifiers
    @pytest.mark.parametrize("label", [0, 1])
    def test_a_group_with_one_of_two_classes(self, con, trainer, label):
        train(con, trainer, view(con, f"*, label = {label} AND rowid < 40 AS g"), "group_by := 'g'")
        assert rows(con, "SELECT DISTINCT prediction, probability FROM predict(model, changed) WHERE g") == [
            (label, label)
        ]
        found = dict(rows(con, "SELECT metric, value FROM evaluate(model, changed) WHERE g"))
        assert (found["accuracy"], found["recall"], found["roc_auc"]) == (1, label, None)

    @every
    def test_a_failing_group_is_named_or_skipped(self, con, trainer):
        changed = view(con, "label, rowid // 2 % 3 AS g, if(g > 0 AND rowid > 230, 'infinity'::DOUBLE, x) AS x")
        with refused("in the group g = 1: column 'x' holds infinity.*on_group_error"):
            train(con, trainer, changed, "group_by := 'g'")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            train(con, trainer, changed, "group_by := 'g', on_group_error := 'skip'")
        assert "g = 1; g = 2" in str(caught[0].message)
        assert rows(con, "SELECT g FROM model") == [(0,)]

    def test_models_trained_apart_can_share_a_table(self, con):
        con.execute(f"""CREATE TABLE keyed AS SELECT {self.GROUPED} FROM data;
            CREATE TABLE few AS FROM kmeans(keyed, k := 2, features := 'x', group_by := 'g') WHERE g = 0;
            CREATE TABLE many AS FROM kmeans(keyed, k := 5, group_by := 'g') WHERE g = 1;
            CREATE TABLE model AS SELECT *, now() AS trained FROM (FROM few UNION ALL FROM many)""")
        pairs = zip(scored(con, "keyed", "few"), scored(con, "keyed", "many"), strict=True)
        assert scored(con, "keyed") == [first if first[0] is not None else second for first, second in pairs]


class TestPredict:
    def test_it_loads_once_and_keeps_the_order_of_many_rows(self, con, monkeypatch):
        train(con, "naive_bayes")
        loads, loaded = [], mapping.Loaded.__init__
        monkeypatch.setattr(mapping.Loaded, "__init__", lambda *arguments: loads.append(1) or loaded(*arguments))
        con.execute(f"""CREATE TABLE large AS SELECT row_number() OVER () - 1 AS place, *
            FROM ({PEOPLE.format(400_000)});
            SET threads = 4; CREATE TABLE result AS SELECT place, label, prediction FROM predict(model, large)""")
        assert rows(con, "SELECT bool_and(place = rowid), bool_and(prediction = label) FROM result") == [(True, True)]
        assert len(loads) == 1

    def test_it_streams(self, con):
        train(con, "kmeans", options="features := 'x'")
        con.execute("CREATE VIEW endless AS SELECT range AS x FROM range(1000000000000)")
        assert len(rows(con, "FROM predict(model, endless) LIMIT 5")) == 5

    def test_equal_rows_and_no_rows(self, con):
        train(con, "naive_bayes")
        con.execute(
            """CREATE VIEW same AS SELECT 1 AS x, 1 AS n, 'red' AS colour FROM range(5000);
                CREATE VIEW none AS FROM data LIMIT 0"""
        )
        assert rows(con, "SELECT prediction, count(probabilities) FROM predict(model, same) GROUP BY ALL") == [
            (0, 5000)
        ]
        assert scored(con, "none") == rows(con, "FROM evaluate(model, none)") == []

    def test_a_name_that_is_taken(self, con):
        train(con, "kmeans")
        with refused("already has a column 'Distance'.*prefix := 'p_'"):
            rows(con, f"FROM predict(model, {view(con, '*, 1 AS Distance')})")
        assert con.sql("""FROM predict(model, changed, prefix := 'a "b')""").columns[-2:] == [
            'a "bprediction',
            'a "bdistance',
        ]

    def test_predictions_can_be_trained_on_and_scored_in_one_query(self, con):
        query = """WITH segments AS (FROM kmeans(data, k := 2)), placed AS (FROM predict(segments, data,
            prefix := 's_')),
            model AS (FROM naive_bayes(placed, 'label', features := 's_prediction'))
            SELECT bool_and(prediction = label) FROM predict(model, placed)"""
        assert value(con, query)

    def test_a_model_that_varies_within_the_query_is_refused(self, con):
        train(con, "kmeans", view(con, "*, rowid % 3 AS g"), "group_by := 'g'")
        inner = "WITH one AS (FROM model WHERE g = s) SELECT count(prediction) FROM predict(one, changed)"
        with refused("group_by"):
            rows(con, f"SELECT ({inner}) FROM range(3) t(s)")

    def test_a_loaded_model_goes_with_the_next_call(self, con):
        train(con, "kmeans")
        scored(con)
        before = set(registry._entries)
        scored(con)
        assert len(registry._entries) == len(before)
        assert set(registry._entries) != before

    @pytest.mark.parametrize(
        ("query", "message"),
        [
            ("predict(data, model)", "predict: model: the table has no column dbmine_model"),
            ("predict(model, data, threshold := 0.2)", "threshold applies only to a classifier of two classes"),
            ("confusion_matrix(model, data)", "this one is for clustering"),
            ("predict(twice, data)", "several models"),
            ("model_info(twice)", "several models"),
            ("predict(never, data)", "the table has no rows"),
            ("evaluate(never, data)", "the table has no rows"),
            ("predict(mixed, data)", "mixes kinds of model"),
        ],
    )
    def test_refusals(self, con, query, message):
        train(con, "kmeans")
        con.execute("""CREATE VIEW twice AS FROM model UNION ALL FROM model; CREATE VIEW never AS FROM model LIMIT 0;
            CREATE VIEW mixed AS FROM model UNION ALL FROM naive_bayes(data, 'label')""")
        with refused(message):
            rows(con, f"FROM {query}")


class TestPython:
    def test_a_model_is_trained_once_and_its_methods_are_the_functions(self, con):
        model = dbmine.naive_bayes("data", "label", class_weight={1: 2}, positive=np.int32(0), con=con)
        train(con, "naive_bayes", options="class_weight := MAP {1: 2}, positive := 0")
        con.execute("CREATE TABLE kept AS FROM data; DROP TABLE data")
        for name in ["predict", "evaluate", "confusion_matrix"]:
            assert close(
                getattr(model, name)("kept", threshold=0.3).fetchall(),
                rows(con, f"FROM {name}(model, kept, threshold := 0.3)"),
            )
        assert dict(model.model_info().fetchall()) == facts(con)
        assert repr(model) == "<dbmine.Model: naive_bayes>"

    def test_a_relation_keeps_its_connection_and_types(self, con):
        changed = con.table(
            view(con, "* REPLACE (label::VARCHAR::ENUM('1', '0') AS label), md5((rowid // 120)::VARCHAR)::UUID AS g")
        )
        model = dbmine.naive_bayes(changed, "label", group_by="g")
        model.predict(changed.filter("x > 5")).create("result")
        assert rows(con, "SELECT DISTINCT prediction, typeof(prediction) FROM result") == [("1", "ENUM('1', '0')")]
        assert model.evaluate("changed").fetchall() == model.evaluate(changed.df()).fetchall()
        model.relation().create("stored")
        assert len(scored(con, "changed", "stored")) == 240

    def test_frames_sql_and_files(self, con, tmp_path):
        frame = con.table("data").df()
        segments = dbmine.kmeans(frame, 2, init=np.array([[0.0], [9.0]]), features=["x"])
        expected = segments.predict(frame).fetchall()
        assert [row[0] for row in expected] == [row[-2] for row in expected]
        assert con.execute("FROM predict(segments, data)").fetchall() == expected
        segments.save(tmp_path / "m.parquet")
        assert dbmine.Model.load(tmp_path / "m.parquet").predict(frame).fetchall() == expected
        assert dbmine.predict(tmp_path / "m.parquet", frame).fetchall() == expected

    def test_a_model_outlives_its_connection(self, con):
        frame = con.table("data").df()
        with dbmine.connect() as other:
            models = [dbmine.kmeans(frame, 2, con=other), dbmine.kmeans(other.from_df(frame), 2)]
        for model in models:
            assert len(model.predict(frame).fetchall()) == len(model.predict("data", con=con).fetchall()) == 240
            assert len(model.clusters().fetchall()) == 12

    def test_relations_of_two_connections_are_each_read_on_their_own(self, con):
        train(con, "kmeans")
        with dbmine.connect() as other:
            store(other, "data", label=[0], x=[1.0], n=[1], colour=["red"])
            store(other, "model", unrelated=[1])
            assert len(dbmine.predict(con.table("model"), other.table("data")).fetchall()) == 1

    def test_a_table_that_is_no_model(self, con):
        with pytest.raises(ValueError, match="not a model"):
            dbmine.Model(con.table("data"))
        with pytest.raises(duckdb.InvalidInputException, match="k is required"):
            dbmine.kmeans("data", con=con)
