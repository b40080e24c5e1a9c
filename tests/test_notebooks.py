"""What a notebook or an editor shows, and the tools that hold a connection."""

import html.parser
import io
import re
import runpy
import subprocess
import sys
from pathlib import Path

import duckdb
import jedi
import nbclient
import nbformat
import pytest
from helpers import refused, rows
from test_docs import ROOT, blocks

import dbmine
from dbmine import progress

PAGE = ROOT / "docs" / "notebooks.md"


def executed(notebook, folder):
    nbclient.execute(notebook, cwd=str(folder), timeout=600)
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.ipynb")), ids=lambda path: path.name)
def test_the_example_notebooks(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, 4)
    pictures = sum("image/png" in output.get("data", {}) for output in executed(notebook, tmp_path))
    assert pictures == sum(len(re.findall(r"\.plots?[.(]", cell.source)) for cell in notebook.cells)


def test_jupysql_and_progress_in_a_cell(tmp_path):
    slow = """dbmine.progress._QUIET_SECONDS = 0
found = dbmine.pagerank(con.sql("SELECT range AS src, 0 AS dst FROM range(200000)")).fetchall()"""
    cells = map(nbformat.v4.new_code_cell, [*blocks(PAGE, "ipython"), slow])
    outputs = executed(nbformat.v4.new_notebook(cells=list(cells)), tmp_path)
    assert any(re.search(r"<td>0</td>\s*<td>0\.\d+", output.get("data", {}).get("text/html", "")) for output in outputs)
    assert any("pagerank: reading" in output.get("text", "") for output in outputs)


def test_marimo(tmp_path):
    (tmp_path / "app.py").write_text("""import marimo
app = marimo.App()

@app.cell
def _():
    import dbmine, duckdb, marimo as mo
    default, own = dbmine.register(duckdb.default_connection()), dbmine.connect()
    return default, mo, own

@app.cell
def _(default, mo):
    links = mo.sql("SELECT range AS src, range // 2 AS dst FROM range(8)", engine=default)
    return links,

@app.cell
def _(links, mo, own):
    print(len(mo.sql("FROM pagerank(links)")), len(mo.sql("FROM pagerank(links)", engine=own)))

app.run()
""")
    assert subprocess.run([sys.executable, "app.py"], cwd=tmp_path, capture_output=True, text=True).stdout == "8 8\n"


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="dbt does not install on this Python")
def test_dbt(tmp_path, monkeypatch):
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    files = {
        "profiles.yml": blocks(PAGE, "yaml")[0],
        "dbt_project.yml": "name: shop\nprofile: shop\nmodels: {+materialized: table}",
        "models/sales.sql": "FROM range(9) a(basket), range(2) b(item)",
        "models/rules.sql": blocks(PAGE, "jinja")[0],
        "models/segments.sql": "FROM kmeans({{ ref('sales') }}, k := 2)",
        "models/placed.sql": "FROM predict({{ ref('segments') }}, {{ ref('sales') }})",
    }
    (tmp_path / "models").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    command = [Path(sys.executable).with_name("dbt"), "run", "--threads", "2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    with duckdb.connect(tmp_path / "shop.duckdb") as con:
        assert rows(con, "SELECT count(*), (SELECT count(prediction) FROM placed) FROM rules") == [(2, 18)]


class TestEditors:
    def test_the_stubs_are_up_to_date(self):
        maker = runpy.run_path(str(ROOT / "docs" / "make_stubs.py"))
        assert maker["PATH"].read_text(encoding="utf-8") == maker["stubs"](), "run python docs/make_stubs.py"

    @pytest.mark.parametrize(
        ("code", "completion"),
        [
            ("dbmine.associ", "association_rules"),
            ("dbmine.kmeans('t', max_it", "max_iterations="),
            ("dbmine.cart('t', 'y').tree_ru", "tree_rules"),
            ("dbmine.cart('t', 'y').predict('t', thres", "threshold="),
        ],
    )
    def test_they_complete(self, code, completion):
        script = jedi.Script(
            f"import dbmine\n{code}", project=jedi.Project(ROOT), environment=jedi.InterpreterEnvironment()
        )
        assert completion in [found.name for found in script.complete()]


class TestSummary:
    @pytest.mark.parametrize(
        ("trainer", "shown"), [("cart", "<pre>"), ("logistic_regression", "estimate"), ("naive_bayes", "classes")]
    )
    def test_users_text_stays_text(self, con, trainer, shown):
        con.execute("""CREATE TABLE data AS SELECT '<img src=x>' || range % 2 AS "<script>", range // 20 AS "<i>",
            '</pre><u>' || range % 2 AS y FROM range(40)""")
        page, tags = getattr(dbmine, trainer)("data", "y", group_by="<i>", con=con)._repr_html_(), set()
        parser = html.parser.HTMLParser()
        parser.handle_starttag = lambda tag, _: tags.add(tag)
        parser.feed(page)
        assert tags <= {"div", "b", "table", "tr", "th", "td", "pre"}
        assert shown in page
        assert "&lt;script&gt;" in page

    def test_it_leaves_an_open_transaction_alone(self, con):
        con.execute("BEGIN; CREATE TABLE data AS SELECT range AS x FROM range(9)")
        assert "center" in dbmine.kmeans("data", 2, con=con)._repr_html_()
        assert rows(con, "SELECT count(*) FROM data") == [(9,)]


class TestProgress:
    CALL = "WITH t AS (SELECT range AS x, hash(range) % 2 AS y FROM range(200000)) FROM adaboost(t, 'y', trees := 30)"

    def shown(self, con, monkeypatch, is_terminal, sql=CALL):
        stream = io.StringIO()
        stream.isatty = lambda: is_terminal
        monkeypatch.setattr(sys, "stderr", stream)
        monkeypatch.setattr("dbmine.kernels.compiling._Compiling.told", True)
        rows(con, sql)
        return stream.getvalue()

    def test_a_terminal_gets_one_line_which_is_then_cleared(self, con, monkeypatch):
        monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
        monkeypatch.setattr(progress, "_PAUSE_SECONDS", 0)
        monkeypatch.setattr("dbmine.engine.job._POLL_SECONDS", 0.001)
        monkeypatch.setattr("dbmine.engine.job._BLOCK_NUMBERS", 1 << 16)
        text = self.shown(con, monkeypatch, True)
        assert re.fullmatch(r"\radaboost: reading, .*\radaboost: 200,000 rows, \d+ of 30 trees, \d+ s *\r +\r", text)
        assert self.shown(con, monkeypatch, False) == ""
        with refused("one class only"):
            self.shown(con, monkeypatch, True, self.CALL.replace("% 2", "% 1"))
        assert sys.stderr.getvalue().endswith(" \r")

    def test_quick_work_is_silent(self, con, monkeypatch):
        monkeypatch.setattr(progress, "_QUIET_SECONDS", 1e9)
        assert self.shown(con, monkeypatch, True) == ""
