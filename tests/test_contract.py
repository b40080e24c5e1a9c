"""The rules that hold for every function, checked on each one in the catalogue."""

import functools
import inspect
import typing

import duckdb
import polars as pl
import pytest
from helpers import close, eventually, refused, rows, value
from samples import SAMPLES

import dbmine
from dbmine.algorithms.rulebooks import UsesRules
from dbmine.engine import execution, registry
from dbmine.engine.sqltext import identifier, literal
from dbmine.models.declare import ReadsFeatures
from dbmine.spec import CATALOGUE, Id, Miner, RowFunction

ID_TYPES = {
    "text": "'item ' || $",
    "long text": "repeat('é''\"x', 9) || $",
    "tinyint": "($ - 5)::TINYINT",
    "uinteger": "(4294967295 - $)::UINTEGER",
    "sparse bigint": "(hash($) >> 1)::BIGINT * (1 - 2 * ($ % 2))",
    "ubigint": "hash($)",
    "hugeint": "($ - 5)::HUGEINT * 10000000000000000000000000000000000001",
    "uuid": "md5($::VARCHAR)::UUID",
    "enum": "$::VARCHAR::ENUM('9', '8', '7', '6', '5', '4', '3', '2', '1', '0')",
    "date": "DATE '0999-12-29' + $::INTEGER",
    "timestamptz": "TIMESTAMPTZ '2020-01-01 00:00:00.000001+02' + to_hours($)",
    "double": "($ - 5) / 3",
    "decimal": "($ * 2.5 - 5)::DECIMAL(4, 1)",
    "blob": "from_hex('00ff' || $ || $)",
    "struct": "{n: 10 - $, s: 'a, ''b'}",
    "nocase": "(CASE WHEN $ % 2 = 0 THEN chr(97 + $::INTEGER) ELSE chr(65 + $::INTEGER) END) COLLATE NOCASE",
}


class Subject:
    """One function, with its sample in the table `sample`."""

    def __init__(self, con, name):
        self.con, self.name, self.function, self.sample = con, name, CATALOGUE[name], SAMPLES[name]
        con.execute(f"CREATE TABLE sample AS {self.sample.rows}")
        self.models = ["model"] * bool(self.sample.model)
        self.reads_model = "source" not in {parameter.name for parameter in self.function.parameters()}
        if self.models:
            con.execute(f"CREATE TABLE model AS FROM {self.sample.model}")

    def call(self, source="sample", **changes):
        arguments = {**{key: literal(column) for key, column in self.sample.columns.items()}, **changes}
        options = [option for option in self.sample.options.split("; ") if option and option.split()[0] not in changes]
        tables = [arguments.pop(self.function.parameters()[0].name, "model")] if self.models else []
        tables.append(arguments.pop("model" if self.reads_model else "source", source))
        named = [f"{identifier(key)} := {text}" for key, text in arguments.items()]
        return f"{self.name}({', '.join([*tables, *options, *named])})"

    def python_call(self, data, **more):
        models = [self.con.table(name) for name in self.models]
        models = models if issubclass(self.function, UsesRules) else map(dbmine.Model, models)
        result = getattr(dbmine, self.name)(*models, data, **self.python_arguments(), **more)
        return (result.relation() if isinstance(result, dbmine.Model) else result).order("ALL").fetchall()

    def rows(self, source="sample", **changes):
        return rows(self.con, f"FROM {self.call(source, **changes)} ORDER BY ALL")

    def columns(self, *groups):
        """The output's, after these group columns."""
        kept = [name for name in self.con.table("sample").columns if name != "store" or not groups]
        return [*groups, *kept * self.function.keeps_source, *self.function.columns]

    @functools.cached_property
    def expected(self):
        """The rows of the plain call, on the sample as it is when they are first wanted."""
        return self.rows()

    def assert_same(self, found):
        assert self.expected
        assert close(found, self.expected)

    def python_arguments(self):
        options = (option.split(" := ") for option in self.sample.options.split("; ") if option)
        return {**self.sample.columns, **{key: value(self.con, f"SELECT {text}") for key, text in options}}


def subjects(condition):
    names = [name for name, function in sorted(CATALOGUE.items()) if condition(name, function)]
    return pytest.mark.parametrize("subject", names, indirect=True)


every = subjects(lambda name, function: True)
grouping = subjects(lambda name, function: issubclass(function, Miner))
# Each of these reads its rows and returns its result by the same code as some other function.
TWINS = {
    *(f"{name}_regression" for name in ["ridge", "lasso", "bayesian", "logistic", "random_forest", "svm", "knn"]),
    *["adaboost", "random_forest", "c45", "svm", "one_class_svm", "cluster_anomaly", "gaussian_mixture", "apriori"],
}
distinct = subjects(lambda name, function: name not in TWINS)
distinct_grouping = subjects(lambda name, function: name not in TWINS and issubclass(function, Miner))
reading_all = subjects(lambda name, function: not issubclass(function, RowFunction))


@pytest.fixture
def subject(request, con):
    yield Subject(con, request.param)
    # A query that stopped while it was feeding leaves its job until the connection starts another.
    if registry._entries:
        rows(con, CATALOGUE["fpgrowth"].example)
    if registry._entries and issubclass(CATALOGUE[request.param], RowFunction):
        dbmine.fpgrowth(pl.DataFrame({"basket": [1], "item": [1]})).fetchall()
    assert eventually(lambda: not registry._entries, 5)


def test_every_function_has_a_sample():
    assert set(SAMPLES) == set(CATALOGUE)


class TestSource:
    @distinct
    def test_names_views_and_ctes(self, subject):
        subject.con.execute("""CREATE VIEW "a view" AS FROM sample; CREATE TEMP TABLE "it's" AS FROM sample;
            CREATE SCHEMA other; CREATE TABLE other."a.b" AS FROM sample; CREATE TABLE "a""b" AS FROM sample""")
        for source in ["'sample'", "SAMPLE", '"a view"', "'it''s'", "'other.\"a.b\"'", "memory.main.sample", '"a""b"']:
            subject.assert_same(subject.rows(source))
        for name in ["result", "source", "job", "rows", "given"]:
            found = rows(subject.con, f'WITH "{name}" AS (FROM sample) FROM {subject.call(literal(name))} ORDER BY ALL')
            subject.assert_same(found)

    @distinct
    def test_frames_in_scope(self, subject):
        frame = subject.con.table("sample").df()
        stream = subject.con.table("sample").to_arrow_table().to_reader()
        subject.assert_same(subject.con.execute(f"FROM {subject.call('frame')} ORDER BY ALL").fetchall())
        subject.assert_same(subject.con.execute(f"FROM {subject.call('stream')} ORDER BY ALL").fetchall())
        del frame, stream

    @pytest.mark.parametrize("name", ["v1.2/it's.parquet", "rows.csv"])
    @distinct
    def test_files(self, subject, tmp_path, name):
        name = name.replace(".csv", ".parquet") if subject.reads_model else name
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        subject.con.execute(f"COPY sample TO {literal(path)}")
        subject.assert_same(subject.rows(literal(path)))

    @distinct
    def test_uncommitted_rows_count(self, subject):
        subject.con.execute("CREATE TABLE pending AS FROM sample LIMIT 0; BEGIN; INSERT INTO pending FROM sample")
        subject.assert_same(subject.rows("pending"))

    @pytest.mark.parametrize("text", ["SELECT * FROM sample", "(FROM sample)", "sample'); DROP TABLE sample; --"])
    @distinct
    def test_a_name_is_never_sql(self, subject, text):
        with pytest.raises(duckdb.CatalogException, match="does not exist"):
            subject.rows(literal(text))
        assert subject.rows()

    @pytest.mark.parametrize("pattern", ["select {}", "a \"{}\" 'b'); --", "Größe 商品 {}", "${}", "{}.x"])
    @distinct_grouping
    def test_any_column_name_in_any_case(self, subject, pattern):
        names = {column: pattern.format(column) for column in [*subject.sample.columns.values(), "store"]}
        renames = ", ".join(f"{old} AS {identifier(new)}" for old, new in names.items())
        subject.con.execute(f"CREATE TABLE odd AS SELECT * RENAME ({renames}) FROM sample")
        shout = {old: literal(new.encode().upper().decode()) for old, new in names.items()}
        arguments = {key: shout[column] for key, column in subject.sample.columns.items()}
        call = subject.call("odd", **arguments, group_by=f"[{shout['store']}]")
        assert subject.con.sql(f"FROM {call}").columns[0] == names["store"]
        olds = {new: old for old, new in names.items()}
        found = [
            [olds.get(cell, cell) if isinstance(cell, str) else cell for cell in row]
            for row in rows(subject.con, f"FROM {call} ORDER BY ALL")
        ]
        assert close(found, subject.rows(group_by="['store']"))

    @grouping
    def test_empty_input_gives_no_rows_or_nothing_to_learn_from(self, subject):
        subject.con.execute("CREATE TABLE empty AS FROM sample LIMIT 0")
        nothing = pl.DataFrame({column: [] for column in subject.sample.columns.values()})
        calls = [lambda: subject.rows("empty"), lambda: subject.rows("empty", group_by="['store']")]
        for call in [*calls, lambda: subject.python_call(nothing)]:
            if issubclass(subject.function, ReadsFeatures):
                with refused(f"{subject.name}: the source has no rows"):
                    call()
            elif subject.name == "evaluate_rules":
                assert [row[-5] for row in call()] == [0] * len(subject.rows())
            else:
                assert call() == []

    @grouping
    def test_columns_of_the_null_type(self, subject):
        subject.con.execute("CREATE VIEW blank AS SELECT NULL AS note, * FROM sample")
        subject.assert_same([row[subject.function.keeps_source :] for row in subject.rows("blank")])
        subject.assert_same([row[1:] for row in subject.rows("blank", group_by="'note'")])

    @subjects(lambda name, function: SAMPLES[name].columns or name == "evaluate")
    def test_a_source_that_varies_within_the_query_is_refused(self, subject):
        with refused("group_by"):
            rows(
                subject.con,
                f"""SELECT (WITH part AS (FROM sample WHERE store = s) SELECT count(*) FROM {subject.call("part")})
                FROM range(3) AS stores(s)""",
            )


class TestComposition:
    @distinct
    def test_tables_views_joins_and_subqueries(self, subject):
        con, call, count = subject.con, subject.call(), len(subject.expected)
        con.execute(f"CREATE TABLE stored AS FROM {call}; CREATE VIEW live AS FROM {call}")
        subject.assert_same(rows(con, "FROM stored ORDER BY ALL"))
        subject.assert_same(rows(con, "FROM live ORDER BY ALL"))
        assert value(con, f"SELECT count(*) FROM {call} a, {call} b, live") == count**3
        assert value(con, f"SELECT count(*) FROM (FROM {call} UNION ALL FROM live)") == 2 * count
        assert value(con, f"WITH r AS (FROM {call}) SELECT count(*) FROM r a, r b") == count**2
        assert rows(con, f"SELECT (SELECT count(*) + n FROM {call}) FROM range(2) t(n) ORDER BY 1") == [
            (count,),
            (count + 1,),
        ]
        assert len(rows(con, f"FROM {call} LIMIT 1")) == 1

    @distinct
    def test_a_call_reads_a_cte_or_view_that_calls_it_too(self, subject):
        inner = f"FROM sample WHERE (SELECT count(*) FROM {subject.call(literal('sample'))}) > 0"
        subject.assert_same(rows(subject.con, f"WITH nested AS ({inner}) FROM {subject.call('nested')} ORDER BY ALL"))
        subject.con.execute(f"CREATE VIEW nested AS {inner}")
        # DuckDB takes a macro that is met again through a view for a recursion; the qualified one is another macro.
        subject.assert_same(rows(subject.con, f"FROM dbmine.{subject.call('nested')} ORDER BY ALL"))

    @reading_all
    def test_a_correlated_subquery_mines_once(self, subject, monkeypatch):
        count, started, job = len(subject.rows()), [], execution.Job
        monkeypatch.setattr(execution, "Job", lambda *arguments: started.append(1) or job(*arguments))
        query = f"SELECT sum((SELECT count(*) FROM {subject.call()} c WHERE hash(c) > n)) FROM range(50) t(n)"
        assert value(subject.con, query) == 50 * count
        assert len(started) == 1

    @distinct
    def test_within_a_recursive_cte(self, subject):
        step = f"SELECT n + 1, (SELECT count(*) FROM {subject.call()}) FROM steps WHERE n < 3"
        query = f"WITH RECURSIVE steps(n, size) AS (SELECT 0, 0::BIGINT UNION ALL {step}) SELECT sum(size) FROM steps"
        assert value(subject.con, query) == 3 * len(subject.rows())

    @grouping
    def test_prepared_statements_follow_their_parameters_and_the_table(self, subject):
        key, column = next(iter(subject.sample.columns.items()))
        subject.assert_same(
            rows(subject.con, f"FROM {subject.call('?', **{key: '?'})} ORDER BY ALL", ["sample", column])
        )
        subject.con.execute(f"PREPARE mine AS FROM {subject.call()} ORDER BY ALL")
        subject.assert_same(rows(subject.con, "EXECUTE mine"))
        subject.con.execute("DELETE FROM sample WHERE store = 1")
        del subject.expected
        subject.assert_same(rows(subject.con, "EXECUTE mine"))

    @reading_all
    def test_describe_and_explain_mine_nothing(self, subject, monkeypatch):
        with monkeypatch.context() as patch:
            patch.setattr(execution, "Job", None)
            described = rows(subject.con, f"DESCRIBE FROM {subject.call()}")
            assert [column[0] for column in described] == subject.columns()
            assert rows(subject.con, f"EXPLAIN FROM {subject.call()}")
            with refused("NoneType"):
                subject.rows()


class TestTypes:
    @pytest.mark.parametrize("kind", ID_TYPES)
    @subjects(lambda name, function: SAMPLES[name].ids)
    def test_ids_come_back_in_their_type_and_order(self, subject, kind):
        con, sample = subject.con, subject.sample
        con.execute(f"""CREATE TABLE ids AS SELECT n, {ID_TYPES[kind].replace("$", "n")} AS id FROM range(10) t(n);
            CREATE TABLE typed AS
            SELECT * REPLACE ({", ".join(f"(SELECT id FROM ids WHERE n = {c}) AS {c}" for c in sample.ids)})
            FROM sample""")
        typed = subject.call("typed")
        if issubclass(subject.function, UsesRules):
            con.execute(f"CREATE TABLE typed_rules AS FROM {sample.model.replace('sample', 'typed')}")
            typed = subject.call("typed", rules="typed_rules")
        listed = f"SELECT {sample.output_ids} AS listed FROM {typed}"
        if issubclass(subject.function, ReadsFeatures) and kind in ("double", "decimal"):
            with refused("is continuous"):
                rows(con, listed)
            return
        if "dbmine_model" in sample.output_ids and kind == "hugeint":
            pytest.skip("a model holds these as text, and test_models.py checks what predict returns")
        assert value(con, f"SELECT typeof(listed[1]) FROM ({listed})") == value(con, "SELECT typeof(id) FROM ids")
        assert value(con, f"SELECT bool_and(listed = list_sort(listed)) FROM ({listed})")
        tally = "SELECT n, count(*) FROM (SELECT unnest({}) AS out FROM {}) JOIN ids ON out = {} GROUP BY n ORDER BY n"
        expected = rows(con, tally.format(sample.output_ids, subject.call(), "n"))
        assert rows(con, tally.format(sample.output_ids, typed, "id")) == expected

    @pytest.mark.parametrize("key", [*ID_TYPES.values(), "$ = 1", "[$, NULL]"], ids=[*ID_TYPES, "boolean", "list"])
    @distinct_grouping
    def test_group_keys_come_back_in_their_type(self, subject, key):
        con = subject.con
        con.execute(f"""CREATE TABLE keyed AS
            SELECT * REPLACE (CASE WHEN store < 2 THEN {key.replace("$", "store")} END AS store) FROM sample""")
        keys = "SELECT DISTINCT typeof(store), store::VARCHAR FROM {} ORDER BY ALL"
        call = subject.call("keyed", group_by="['store']")
        assert rows(con, keys.format(call)) == rows(con, keys.format("keyed"))
        sizes = "SELECT count(*) FROM {} GROUP BY store ORDER BY 1"
        assert rows(con, sizes.format(call)) == rows(con, sizes.format(subject.call(group_by="['store']")))


class TestGroups:
    @grouping
    def test_each_group_gets_what_it_would_get_alone(self, subject):
        con = subject.con
        con.execute("CREATE TABLE keyed AS SELECT * EXCLUDE (store), nullif(store, 2) AS a, store = 1 AS b FROM sample")
        call = subject.call("keyed", group_by="['b', 'a']")
        assert con.sql(f"FROM {call}").columns == subject.columns("b", "a")
        con.execute(f"CREATE TABLE together AS FROM {call}")
        for key in ["0", "1", "NULL"]:
            con.execute(
                f"CREATE OR REPLACE TABLE part AS SELECT * EXCLUDE (a, b) FROM keyed WHERE a IS NOT DISTINCT FROM {key}"
            )
            own = rows(con, f"SELECT * EXCLUDE (a, b) FROM together WHERE a IS NOT DISTINCT FROM {key} ORDER BY ALL")
            assert own
            assert close(own, subject.rows("part"))

    @grouping
    def test_a_group_column_cannot_hide_an_output_column(self, subject):
        name = list(subject.function.columns)[-1]
        subject.con.execute(f"CREATE TABLE clash AS SELECT *, 1 AS {name} FROM sample")
        with refused(f"{subject.name}: group_by: column '{name}'"):
            subject.rows("clash", group_by=literal([name]))


@pytest.mark.parametrize("threads", [1, 2, 7])
@grouping
def test_row_order_and_threads_do_not_matter(subject, threads):
    expected = subject.rows(), subject.rows(group_by="['store']")
    subject.con.execute(
        f"""CREATE TABLE shuffled AS FROM sample ORDER BY hash(rowid + {threads}); SET threads = {threads}"""
    )
    assert close((subject.rows("shuffled"), subject.rows("shuffled", group_by="['store']")), expected)


@pytest.mark.parametrize(
    "setting",
    [
        "arrow_large_buffer_size = true; SET arrow_lossless_conversion = true; SET default_collation = 'nocase'",
        "arrow_output_version = '1.4'; SET produce_arrow_string_view = true; SET integer_division = true; "
        "SET default_order = 'DESC'; SET preserve_insertion_order = false; SET enable_external_access = false",
        "enable_optimizer = false",
    ],
)
@distinct
def test_settings_do_not_matter(subject, setting):
    if not issubclass(subject.function, Miner):
        expected = subject.rows()
        subject.con.execute(f"SET {setting}")
        assert close(rows(subject.con, f"FROM {subject.call()} ORDER BY ALL ASC"), expected)
        return
    subject.con.execute(
        "CREATE TABLE keyed AS SELECT * REPLACE ((DATE '2020-01-01' + store::INT) AS store), 'x' AS tag FROM sample"
    )
    query = f"FROM {subject.call('keyed', group_by=literal(['store', 'tag']))} ORDER BY ALL ASC"
    expected = rows(subject.con, query)
    subject.con.execute(f"SET {setting}")
    assert close(rows(subject.con, query), expected)


def invalid_values(parameter):
    if Id not in parameter.kinds:
        yield "[NULL]"
    if not parameter.nullable:
        yield "NULL"
    if parameter.kinds[0] in (int, float):
        yield from ["'many'", "true", "'nan'::DOUBLE"]
    if parameter.kinds == (int,):
        yield "1.5"
    if typing.get_origin(parameter.kinds[0]) is typing.Literal:
        yield "'no such choice'"
    for bound, limit in parameter.param.bounds.items():
        yield str(limit + {"gt": 0, "lt": 0, "ge": -1, "le": 1 + limit // 10**9}[bound])


class TestErrors:
    @every
    def test_bad_values_name_the_function_and_parameter(self, subject):
        for parameter in subject.function.parameters():
            for bad in invalid_values(parameter):
                with refused(f"Error: {subject.name}: {parameter.name} (must be|is required)"):
                    rows(subject.con, f"FROM {subject.call(**{parameter.name: bad})}")
        assert subject.rows()

    @grouping
    def test_a_missing_column_is_named_with_the_ones_there_are(self, subject):
        for parameter in [*subject.sample.columns, "group_by"]:
            with refused(f"{subject.name}: {parameter}: .*no column 'stoer'.*Did you mean 'store'"):
                subject.rows(**{parameter: "'stoer'"})

    @every
    def test_an_unknown_parameter_shows_the_known_ones(self, subject):
        with refused(f"(?s){subject.name}.*{subject.function.parameters()[-1].name}"):
            subject.rows(no_such_option=1)

    @distinct
    def test_an_error_in_the_source_leaves_the_connection_usable(self, subject):
        subject.con.execute(
            "CREATE VIEW broken AS FROM sample WHERE CASE WHEN hash(sample) >= 0 THEN error('bad row') ELSE true END"
        )
        with refused("bad row"):
            subject.rows("broken")
        assert subject.rows()


class TestDeclaration:
    @every
    def test_it_is_listed_with_an_example_that_runs(self, subject):
        listed = rows(
            subject.con,
            "SELECT parameters, description, example FROM dbmine_functions() WHERE name = ?",
            [subject.name],
        )
        [(parameters, description, example)] = listed
        assert [text.split()[0] for text in parameters] == [
            parameter.name for parameter in subject.function.parameters()
        ]
        assert description.endswith(".")
        assert f"{subject.name}(" in example
        assert rows(subject.con, example)

    @every
    def test_the_wrapper_has_the_same_parameters(self, subject):
        names = [parameter.name.replace("source", "data") for parameter in subject.function.parameters()]
        assert list(inspect.signature(getattr(dbmine, subject.name)).parameters) == [*names, "con"]

    @distinct
    def test_the_wrapper_takes_every_kind_of_data(self, subject, tmp_path):
        con = subject.con
        table = con.table("sample")
        table.write_parquet(str(tmp_path / "sample.parquet"))
        arrow = table.to_arrow_table()
        frames = [table.df(), pl.from_arrow(arrow), pl.from_arrow(arrow).lazy()]
        for data in [table, tmp_path / "sample.parquet", arrow, *frames]:
            subject.assert_same(subject.python_call(data))
        for data in ["sample", table, arrow]:
            subject.assert_same(subject.python_call(data, con=con))
