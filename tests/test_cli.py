import csv
import io
import json
import subprocess
import sys

import pytest

from dbmine.cli import main

SALES = "CREATE TABLE sales AS SELECT range // 2 AS basket, ['tea', 'a \"b\", c'][range % 2 + 1] AS item FROM range(4)"
PAIR = "FROM fpgrowth(sales) WHERE len(items) = 2"


@pytest.fixture
def shell(capsys, monkeypatch):
    monkeypatch.setattr("warnings.showwarning", None)

    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        out, err = capsys.readouterr()
        assert not (out if status else err)
        return err if status else out

    return run


def test_a_table_shows_every_column_and_row_when_piped(shell):
    assert shell("-c", "SELECT e'x\\t\\ny' AS a, 1 / 3 AS share, 1234567.25::DOUBLE AS big, NULL AS a") == (
        "a       share        big  a\n---  --------  ---------  ----\nx\\t  0.333333  1234567.2  NULL\ny\n(1 row)\n\n"
    )
    assert len(shell("-c", "FROM range(20000)").splitlines()) == 20_004
    assert shell("-c", "FROM range(20000)", "--max-rows", 2).splitlines()[2:5] == [
        "    0",
        "    1",
        "(20,000 rows; 2 shown, see --max-rows)",
    ]


def test_a_table_fits_a_terminal(shell, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "30")
    lines = shell("-c", "SELECT repeat('商', 50) AS text, range AS n FROM range(100)").splitlines()
    assert lines[2] == "商" * 12 + "…    0"
    assert lines[-2] == "(100 rows; 40 shown, see --max-rows)"
    lines = shell("-c", "SELECT ['it''s', NULL] AS a, 123456789 AS b, 123456789 AS c, 1 AS d").splitlines()
    assert lines[2:4] == ["[it's, NU…  123456789", "(1 row; no room for c, d)"]


def test_csv(shell):
    text = shell(
        "--format",
        "csv",
        "-c",
        SALES,
        "-c",
        "SELECT item AS \"the, item\", NULL AS none, '' AS empty FROM sales LIMIT 2",
    )
    assert text.splitlines()[1] == 'tea,,""'
    assert list(csv.reader(io.StringIO(text))) == [
        ["the, item", "none", "empty"],
        ["tea", "", ""],
        ['a "b", c', "", ""],
    ]
    assert shell("--format", "csv", "-c", "FROM range(0)") == "range\n"


def test_json_is_strict(shell):
    def parse(sql):
        return json.loads(shell("--format", "json", "-c", SALES, "-c", sql), parse_constant=pytest.fail)

    assert parse(PAIR) == [{"items": ['a "b", c', "tea"], "count": 2, "support": 1.0}]
    assert parse("SELECT 'inf'::DOUBLE AS a, 'NaN Infinity' AS a") == [{"a": None, "a_1": "NaN Infinity"}]
    assert parse("SELECT ['-inf'::DOUBLE, 1] AS a") == [{"a": [None, 1]}]
    assert parse("FROM range(0)") == []


def test_a_database_and_scripts(shell, tmp_path):
    script = tmp_path / "load.SQL"
    script.write_bytes(f"\ufeff-- Größe; a comment\r\n{SALES};\r\n".encode())
    assert shell(tmp_path / "shop.db", script) == ""
    assert "tea]" in shell(tmp_path / "shop.db", "-c", PAIR, "--read-only")
    assert "read-only" in shell(tmp_path / "shop.db", "-c", "DROP TABLE sales", "--read-only", status=1)


def test_commands_are_silent_but_rows_called_count_are_not(shell):
    script = """CREATE TABLE t(x INT); INSERT INTO t VALUES (1); INSERT INTO t VALUES (2) RETURNING x AS "Count";
        PREPARE p AS SELECT 5 AS "Count"; EXECUTE p"""
    assert shell("--format", "csv", "-c", script) == "Count\n2\nCount\n5\n"


def test_an_error_in_a_script_says_where(shell, tmp_path):
    (tmp_path / "job.sql").write_text("SET threads = 1;\n\nFROM nowhere;")
    assert shell(tmp_path / "job.sql", status=1).startswith(f"dbmine: {tmp_path / 'job.sql'}, line 3: Catalog Error")


def test_a_repeated_statement_that_fails_gets_its_own_line(shell, tmp_path):
    (tmp_path / "job.sql").write_text("CREATE TABLE t(x INT);\n" * 2 + "SELECT 1;")
    assert "job.sql, line 2: Catalog Error" in shell(tmp_path / "job.sql", status=1)


def test_a_query_is_not_taken_for_a_database(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        main(["FROM range(3)"])
    assert "put -c before it" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_comments_anywhere(shell):
    script = "-- first\nSELECT 'é;' AS a; -- one;\n/* two */ SELECT 2 AS b -- three\n; -- last"
    assert (
        shell("--format", "csv", "-c", script, "-c", "SELECT 3 AS c -- open", "-c", "-- only") == "a\né;\nb\n2\nc\n3\n"
    )


def test_a_missing_script_stops_everything_before_it_starts(shell, tmp_path):
    assert "absent.sql" in shell(tmp_path / "shop.db", "-c", SALES, tmp_path / "absent.sql", status=1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("form", ["table", "csv", "json"])
@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("min_support := 7", "dbmine: fpgrowth: min_support must be a number"),
        ("max_results := 1", "dbmine: fpgrowth: for sets in at least 2 of 2 baskets, the number of itemsets"),
    ],
)
def test_an_error_is_one_line(shell, form, call, message):
    error = shell("--format", form, "-c", f"{SALES}; FROM fpgrowth(sales, {call}); SELECT 'not reached'", status=1)
    assert error.startswith(message)
    assert error.count("\n") == 1


def test_standard_input_and_a_reader_that_stops():
    command = [sys.executable, "-m", "dbmine", "--format", "csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"FROM range(1000000)")
        process.stdin.close()
        assert process.stdout.readline().strip() == b"range"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_the_prompt_goes_on_after_an_error(capsys, monkeypatch):
    typed = io.StringIO("FROM nowhere;\nSELECT 6 *\n7 AS answer; -- note\nexit\nFROM never;\n")
    typed.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", typed)
    assert main(["--format", "json"]) == 0
    out, err = capsys.readouterr()
    assert '{"answer":42}' in out
    assert "nowhere" in err
    assert "never" not in err


def test_a_csv_row_that_starts_with_a_hash_is_a_row(shell, tmp_path):
    (path := tmp_path / "sales.csv").write_text("basket,item\n#1,tea\n" + "".join(f"{n},tea\n" for n in range(40)))
    assert shell("-c", f"SELECT count FROM fpgrowth('{path}')", "--format", "csv") == "count\n41\n"
