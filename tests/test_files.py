"""CSV and JSON as people save them: each gives the clean file's result, or a message that names the cause."""

import contextlib
import json
import re
import unicodedata

import pytest
from helpers import refused, rows

import dbmine
from dbmine import cli

ITEMS = ["bread", "café", "green tea"]
SALES = "basket,item,code,price\n" + "".join(
    f"{basket},{item},00{place},{basket * 7 % 10}.5\n"
    for basket in range(1, 13)
    for place, item in enumerate(ITEMS)
    if basket % (place + 2)
)
CUSTOMERS = "age,city,joined,spend,plan\n" + "".join(
    f"{20 + n * 7 % 40},{['Oslo', 'Zürich', 'Rio'][n % 3]},2024-03-{n % 28 + 1:02},{n * 13 % 50}.5,{'ab'[n % 5 // 3]}\n"
    for n in range(40)
)
MINE = "FROM fpgrowth('{}') ORDER BY ALL"
PREDICT = "SELECT probability FROM predict(model, '{}')"
TRAINERS = [
    "SELECT count(*) FROM cart('{}', 'plan')",
    "SELECT count(*) FROM naive_bayes('{}', 'plan')",
    "SELECT count(*) FROM linear_regression('{}', 'spend')",
]
AS_BASKETS = "FROM to_baskets('{}') ORDER BY ALL"


def decomposed(text):
    return unicodedata.normalize("NFD", text)


def below_header(text, line):
    return text.replace("\n", f"\n{line}\n", 1)


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs a query over a file with this text, through the command, on one connection that has a model."""
    folder = tmp_path_factory.mktemp("files")
    (folder / "clean.csv").write_text(CUSTOMERS, encoding="utf-8")
    with dbmine.connect() as con:
        con.execute(f"CREATE TABLE model AS FROM naive_bayes('{folder / 'clean.csv'}', 'plan')")
        yield con, folder


@pytest.fixture
def run(shell, capsys, monkeypatch):
    con, folder = shell
    monkeypatch.setattr(cli, "connect", lambda *_, **__: contextlib.nullcontext(con))
    monkeypatch.setattr("warnings.showwarning", None)

    def run(sql, text, name="data.csv"):
        (folder / name).write_bytes(text.encode())
        status = cli.main(["--format", "csv", "-c", sql.replace("{}", str(folder / name))])
        out, err = capsys.readouterr()
        return out + err if status == 0 else f"failed: {err}"

    return run


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: "Exported on Monday\n" + below_header(text, "") + "\n\n",
        lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
        lambda text: re.sub(r"^.*", lambda header: header[0].upper().replace(",", " ,"), text),
    ],
    ids=["windows", "semicolons", "title and blank rows", "quotes", "header"],
)
def test_what_gives_the_clean_result(run, change):
    for sql, text in [(MINE, SALES), (PREDICT, CUSTOMERS)]:
        assert run(sql, change(text)) == run(sql, text)
        assert len(run(sql, text).splitlines()) > 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SALES.replace("bread", " bread ", 1), "has ' bread ' and 'bread', which look the same"),
        (SALES.replace("café", decomposed("café"), 1), r"has 'cafe\u0301' and 'caf\xe9', which look the same"),
        (SALES.replace(",", ", "), "every value of column 'item' begins with a space"),
        ("Sales,,,\n,,,\n" + SALES, "begins with 'Sales', which looks like a title"),
        (below_header(SALES, "-,,,EUR"), "column 'basket' holds numbers, and '-'"),
        (SALES + "Total,,,99\n", "column 'basket' holds numbers, and 'Total'"),
        (SALES + SALES, "column 'basket' holds numbers, and 'basket'"),
        (below_header(SALES, "  "), "was read as one column"),
        (SALES.replace("\n", "\r\n", 3), "two kinds of line end"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_what_a_miner_refuses(run, text, message):
    assert re.match(f"failed: .*{re.escape(message)}", run(MINE, text))


def test_the_ways_round(run):
    clean, twins = run(MINE, SALES), SALES.replace("café", decomposed(" café"), 1)
    for reading, text in [
        ("FROM read_csv('{}', delim = ', ')", SALES.replace(",", ", ")),
        ("FROM read_csv('{}', skip = 2)", "Sales,,,\n,,,\n" + SALES),
        ("FROM read_csv('{}', nullstr = '-')", below_header(SALES, "-,,,EUR")),
        ("SELECT basket, trim(nfc_normalize(item)) AS item FROM '{}'", twins),
    ]:
        assert run(f"WITH sales AS ({reading}) FROM fpgrowth(sales) ORDER BY ALL", text) == clean
    assert "[café],7," in run("WITH sales AS (FROM '{}') FROM fpgrowth(sales)", twins)


def test_words_that_differ_in_case_stay_apart_with_a_warning_and_codes_with_none(run):
    found = run(MINE, SALES.replace("bread", "Bread", 2))
    assert "[Bread],2," in found
    assert "warning: column 'item' has 'Bread' and 'bread'" in found
    assert "warning" not in run(MINE, SALES.replace("bread", "85123A", 2).replace("bread", "85123a"))


def test_codes_keep_their_leading_zeros(run):
    assert "[001],8," in run("FROM fpgrowth('{}', item := 'code')", SALES)
    assert "code=001" in run(AS_BASKETS, SALES)


def test_what_only_a_late_row_shows_is_not_rounded_away(run):
    early, total = (
        "basket,item\n" + "1,7\n2,-7\n3,0\n4,\n" * 6000,
        "SELECT sum(count) FROM fpgrowth('{}', min_count := 1)",
    )
    for late in ["007", "1.5", "1e-05", "A7"]:
        assert f"later holds '{late}'. Read the file in a CTE" in run(total, f"{early}5,{late}\n")
    assert run(total, f"{early}5,7.0\n").split()[-1] == "4"
    lines = '{"basket": 1, "item": 2}\n' * 24000 + '{"basket": 2, "item": 1.5}\n'
    assert "[1.5]" in run("FROM fpgrowth('{}', min_count := 1)", lines, "late.json")


def test_folders_that_add_a_column(con, tmp_path):
    con.execute(f"COPY (SELECT range AS basket, 7 AS item FROM range(2)) TO '{tmp_path}/s' (PARTITION_BY basket)")
    assert rows(con, f"FROM fpgrowth('{tmp_path}/s/*/*.csv')") == [([7], 2, 1.0)]
    (tmp_path / "s" / "basket=1" / "late.csv").write_text("item\n" + "7\n" * 24000 + "7.4\n")
    with refused("later holds '7.4'"):
        rows(con, f"FROM fpgrowth('{tmp_path}/s/*/*.csv')")


@pytest.mark.parametrize(
    ("items", "outcome"),
    [
        ("1.1 1.10", "holds '1.1' and '1.10', which DuckDB reads as one number"),
        ("1 1.000", "holds '1' and '1.000', which DuckDB reads as one number"),
        ("5.01235E+12 17", "holds '5.01235E+12', a long id that a spreadsheet has rounded"),
        ("17850.0 17850", "[17850.0],2,"),
        ("1.50 1e+05", "[1.5],1,"),
    ],
)
def test_ids_that_are_read_as_fractions_stay_apart(run, items, outcome):
    text = "basket,item\n" + "".join(f"{basket},{item}\n" for basket, item in enumerate(items.split()))
    assert outcome in run("FROM fpgrowth('{}', min_count := 1)", text)


@pytest.mark.parametrize("sql", [*TRAINERS, AS_BASKETS])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CUSTOMERS.replace("Oslo", "Oslo ", 1), "has 'Oslo' and 'Oslo '"),
        (
            re.sub(r"2024-03-(\d+)", r"\1 Mar 2024", CUSTOMERS),
            "'joined' is text, but nearly all its values spell dates",
        ),
        (below_header(CUSTOMERS, "years,,,,a"), "spell numbers, as in '20' beside 'years'.*a row of units"),
    ],
    ids=["spaces", "month names", "units"],
)
def test_what_a_trainer_refuses(run, sql, text, message):
    assert re.match(f"failed: .*{message}", run(sql, text))


@pytest.mark.parametrize(
    ("values", "message"),
    [([1.5] * 19 + ["n/a"], "spell numbers"), (["1/31/2024", "2/1/2024"] * 10, "spell dates")],
)
def test_json_that_hides_numbers_or_dates(run, values, message):
    text = json.dumps([{"x": x, "plan": place % 2} for place, x in enumerate(values)])
    assert message in run(TRAINERS[0], text, "data.json")
    assert "failed" not in run("FROM cart('{}', 'plan', categorical := 'x') SELECT 1", text, "data.json")


@pytest.mark.parametrize("spelling", [" Zürich", "ZÜRICH", decomposed("Zürich"), "\uff3aürich"])
def test_predict_does_not_take_another_spelling_for_an_unseen_level(run, spelling):
    assert "spell one level in two ways" in run(PREDICT, CUSTOMERS.replace("Zürich", spelling, 1))


def test_a_new_level_is_missing_and_case_counts_where_training_shows_that_it_does(con, tmp_path):
    con.execute("""CREATE TABLE seen AS SELECT ['aB', 'Ab', 'x'][range % 3 + 1] AS mixed,
            ['007', 'A1'][range % 2 + 1] AS code, range % 6 AS y FROM range(12);
        CREATE TABLE model AS FROM linear_regression(seen, 'y', categorical := 'code')""")
    new = "WITH new(mixed, code) AS (VALUES (?::VARCHAR, ?::VARCHAR)) SELECT prediction FROM predict(model, new)"

    def from_file(mixed, code):
        (path := tmp_path / "new.json").write_text(json.dumps([{"mixed": mixed, "code": code}]))
        return rows(con, f"SELECT prediction FROM predict(model, '{path}')")

    assert from_file("AB", "8") == rows(con, new, [None, None])
    for row, unseen in [(("aB ", "007"), (None, "007")), (("aB", "7"), ("aB", None))]:
        assert rows(con, new, row) == rows(con, new, unseen)
        with refused("spell one level in two ways"):
            from_file(*row)


def test_both_ends_of_an_edge_stay_apart(run):
    assert "column \"dst\" holds '1.1' and '1.10'" in run("FROM pagerank('{}')", "src,dst\n2.5,1.1\n2.5,1.10\n")
