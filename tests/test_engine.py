"""Connections, threads, interrupts and the life of jobs."""

import gc
import hashlib
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pandas as pd
import psutil
import pytest
from helpers import eventually, refused, rows, value

import dbmine
from dbmine.engine import planner, registry

SALES = "CREATE TABLE sales AS SELECT range // 3 AS basket, range % 3 AS item FROM range(30)"
COUNT = "SELECT count(*) FROM fpgrowth(sales)"
# 2 ** 18 - 1 itemsets, which is several pages.
MANY_PAGES = "WITH one AS (SELECT 1 AS basket, range AS item FROM range(18)) FROM fpgrowth(one, min_count := 1)"
# Nearly every subset of the 90 items is closed, and no small one is maximal: a long search with no output.
ENDLESS = """WITH dense AS (FROM range(2000) b(basket), range(90) i(item) WHERE hash(basket * 90 + item) % 100 < 97)
    FROM fpgrowth(dense, min_support := 0.5, kind := 'maximal', max_size := 12)"""


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)


def no_work_is_left():
    return not registry._entries and not any(thread.name.startswith("dbmine") for thread in threading.enumerate())


class TestRegistering:
    def test_connect_takes_duckdbs_arguments_and_gives_a_plain_connection(self):
        con = dbmine.connect(
            ":memory:", config={"threads": 3, "enable_external_access": False, "lock_configuration": True}
        )
        assert type(con) is duckdb.DuckDBPyConnection
        assert value(con, "SELECT current_setting('threads')") == 3
        assert value(con.execute(SALES), COUNT) == 7

    def test_twice_and_from_cursors(self, con):
        dbmine.register(con).execute(SALES)
        assert value(con, COUNT) == value(dbmine.register(con.cursor()), COUNT) == 7
        assert value(con.cursor(), "SELECT count(*) FROM dbmine.fpgrowth(sales)") == 7
        assert value(con.cursor(), "SELECT count(*) FROM dbmine.dbmine_functions()") >= 3

    @pytest.mark.parametrize("name", ["shop.db", "dbmine.db"])
    @pytest.mark.parametrize("read_only", [True, False])
    def test_the_file_is_not_written(self, tmp_path, name, read_only):
        path = tmp_path / name
        with duckdb.connect(path) as con:
            con.execute(SALES)
        before = hashlib.sha256(path.read_bytes()).digest()
        with dbmine.connect(path, read_only=read_only) as con:
            assert value(con, COUNT) == 7
        assert hashlib.sha256(path.read_bytes()).digest() == before
        assert [file.name for file in tmp_path.iterdir()] == [name]

    def test_a_stored_view_works_in_a_later_connection(self, tmp_path):
        with dbmine.connect(tmp_path / "shop.db") as con:
            con.execute(f"{SALES}; CREATE VIEW counted AS {COUNT}")
        with dbmine.connect(tmp_path / "shop.db") as con:
            assert value(con, "FROM counted") == 7

    @pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
    def test_an_open_transaction_keeps_its_work(self, ending):
        con = duckdb.connect()
        con.execute(f"{SALES}; BEGIN; INSERT INTO sales VALUES (0, 3), (1, 3)")
        dbmine.register(con)
        assert value(con, COUNT) == 15
        con.execute(ending)
        assert value(con, "SELECT count(*) FROM dbmine.fpgrowth(sales)") == (15 if ending == "COMMIT" else 7)

    def test_a_dropped_cursor(self):
        result = run_python(f"""
import gc, duckdb, dbmine
con = duckdb.connect().execute("SET enable_progress_bar = false; {SALES}")
cursor = dbmine.register(con.cursor())
cursor.close(); del cursor; gc.collect()
print(con.execute("SELECT count(*) FROM dbmine.fpgrowth(sales)").fetchall())""")
        assert result.stdout == "[(7,)]\n", result.stderr

    def test_connecting_loads_no_kernel(self):
        result = run_python(
            "import sys, dbmine; dbmine.connect(); print({'numba', 'scipy', 'pandas'} & set(sys.modules))"
        )
        assert result.stdout == "set()\n", result.stderr

    def test_many_threads_register_and_query_at_once(self):
        con = duckdb.connect()

        def session(size):
            cursor = dbmine.register(con.cursor())
            cursor.execute(f"CREATE TEMP TABLE sales AS FROM range(2) b(basket), range({size}) i(item)")
            return {value(cursor, COUNT) for _ in range(10)}

        sizes = list(range(1, 17))
        with ThreadPoolExecutor(len(sizes)) as pool:
            assert list(pool.map(session, sizes)) == [{2**size - 1} for size in sizes]


class TestWrappers:
    def test_the_relation_is_lazy_and_goes_on_to_pandas(self, con):
        relation = dbmine.fpgrowth(con.execute(SALES).table("sales"), max_size=1)
        con.execute("DELETE FROM sales WHERE basket > 3")
        assert relation.order("items").df()["count"].tolist() == [4, 4, 4]

    def test_a_relation_of_a_connection_without_the_functions(self):
        plain = duckdb.connect()
        relation = plain.sql(
            "SELECT range AS basket, 'a'::ENUM('a', 'b') AS item, md5('')::UUID AS store FROM range(2)"
        )
        found = dbmine.fpgrowth(relation, group_by="store")
        assert [str(kind) for kind in found.types[:2]] == ["UUID", "ENUM('a', 'b')[]"]
        assert [row[1:] for row in found.fetchall()] == [(["a"], 2, 1.0)]

    def test_a_plain_connection_is_given_the_functions(self):
        assert len(dbmine.fpgrowth("sales", con=duckdb.connect().execute(SALES)).fetchall()) == 7

    def test_pandas_categories_missing_values_and_numpy_arguments(self):
        frame = pd.DataFrame({"basket": [1.0, 1.0, 2.0, 2.0, None], "item": pd.Categorical(["x", "y", "x", "y", "x"])})
        found = dbmine.association_rules(
            frame, min_count=frame["basket"].count() // 2, antecedent_has=frame["item"][:1]
        )
        assert [row[:4] for row in found.fetchall()] == [(["x"], ["y"], 2, 1.0)]

    @pytest.mark.parametrize("gather", [list, set, frozenset, pd.Series.unique])
    def test_pandas_baskets_in_any_container(self, gather):
        carts = pd.DataFrame({"item": [gather(pd.Series(["b", "a"])), None, gather(pd.Series(["a", "b", "c"]))]})
        assert dbmine.fpgrowth(carts, basket=None, kind="closed").fetchall() == [(["a", "b"], 2, 2 / 3)]
        assert type(carts["item"][0]) is type(gather(pd.Series(["a"])))

    def test_integer_ids_that_pandas_made_floats(self):
        found = dbmine.pagerank(pd.DataFrame({"src": [1, 2, 3], "dst": [2, 1, None]})).order("node")
        assert (found.types[0], found.fetchall()) == ("BIGINT", [(1, 0.5), (2, 0.5)])
        with refused('whole numbers, but column "dst" holds 1.5'):
            dbmine.pagerank(pd.DataFrame({"src": [1], "dst": [1.5]})).fetchall()

    def test_a_frame_lives_as_long_as_what_is_derived_from_the_result(self):
        derived = dbmine.pagerank(pd.DataFrame({"src": [1], "dst": [2]})).filter("node = 2")
        gc.collect()
        assert len(derived.fetchall()) == 1

    def test_a_relation_with_parameters(self, con):
        assert len(dbmine.pagerank(con.sql("SELECT ? AS src, 2 AS dst", params=[1]), con=con).fetchall()) == 2

    def test_a_relation_runs_on_its_own_connection_and_is_planned_as_often_as_sql(self, con, monkeypatch):
        plans, write = [], planner.query_sql
        monkeypatch.setattr(planner, "query_sql", lambda *given: plans.append(given) or write(*given))
        cursor = dbmine.register(con.cursor()).execute("CREATE TEMP TABLE links AS SELECT 1 AS src, 2 AS dst")
        ranks = dbmine.pagerank(cursor.table("links"), nodes=pd.DataFrame({"id": [3]}))
        assert len(plans) == 1
        assert len(ranks.join(cursor.table("links"), "node = src").fetchall()) == 1

    def test_a_path_reaches_the_function_as_it_is(self, con, tmp_path):
        con.execute(SALES).table("sales").write_parquet(str(tmp_path / "it's.parquet"))
        found = dbmine.fpgrowth(tmp_path / "*'s.parquet", con=con)
        assert found.sql_query() == f"""FROM fpgrowth("source" := '{tmp_path}/*''s.parquet')"""
        assert len(found.fetchall()) == 7

    def test_a_missing_name_is_not_looked_up_on_the_default_connection(self, con):
        duckdb.execute("CREATE TEMP TABLE elsewhere AS SELECT 3")
        try:
            with refused("elsewhere does not exist"):
                dbmine.pagerank(con.sql("SELECT 1 AS src, 2 AS dst"), nodes="elsewhere")
        finally:
            duckdb.execute("DROP TABLE elsewhere")

    def test_calls_nest(self, con):
        inner = dbmine.pagerank(pd.DataFrame({"src": [1], "dst": [2]}), con=con)
        assert len(dbmine.pagerank(inner.select("node AS src, node + 1 AS dst")).fetchall()) == 3

    def test_tables_of_several_connections_and_kinds(self, con):
        other = duckdb.connect()
        for links in (con.sql("SELECT 1 AS src, 2 AS dst"), other.sql("SELECT 1 AS src, 2 AS dst")):
            for nodes in (con.sql("SELECT 3"), other.sql("SELECT 3"), pd.DataFrame({"id": [3]})):
                for chosen in (None, con):
                    assert len(dbmine.pagerank(links, nodes=nodes, con=chosen).fetchall()) == 3

    def test_a_collation_is_not_lost_between_connections(self):
        other = duckdb.connect()
        links = other.sql("SELECT 'a' COLLATE NOCASE AS src, 'A' AS dst")
        with pytest.raises(TypeError, match=r"collation.*con="):
            dbmine.pagerank(links)
        assert dbmine.pagerank(links, con=other).fetchall() == [("A", 1.0)]

    @pytest.mark.parametrize(
        ("nodes", "given"),
        [
            ([1, 2], {2: "x"}.keys()),
            ([1, 2], range(2, 3)),
            (pd.to_datetime(["2020-01-01", "2020-01-02"]), pd.to_datetime(["2020-01-02"]).as_unit("ns").to_numpy()),
            (pd.to_timedelta(["1h", "49h"]), pd.to_timedelta(["49h"])),
        ],
    )
    def test_ids_come_from_any_iterable(self, nodes, given):
        links = pd.DataFrame({"src": nodes[:1], "dst": nodes[1:]})
        assert dbmine.pagerank(links, personalize=given).order("node").select("rank").fetchall() == [(0.0,), (1.0,)]

    def test_mistakes(self):
        with pytest.raises(TypeError, match=r"fpgrowth\(\) .*'min_suport'"):
            dbmine.fpgrowth("sales", min_suport=0.1)
        with pytest.raises(TypeError, match="must be a name, a path, a relation"):
            dbmine.fpgrowth(17)
        with refused("fpgrowth: min_support must be a number, at least 0 and at most 1, not 5. For 5%, write 0.05"):
            dbmine.fpgrowth("sales", min_support=5)


class TestStopping:
    def test_a_time_limit_ends_the_query_and_its_work(self, con):
        con.execute("SET max_execution_time = 500")
        with pytest.raises(duckdb.InterruptException, match="execution time"):
            rows(con, ENDLESS)
        assert eventually(no_work_is_left)

    def test_interrupt_ends_the_query_and_its_work(self, con):
        threading.Timer(0.5, con.interrupt).start()
        with pytest.raises(duckdb.InterruptException):
            rows(con, ENDLESS)
        assert value(con.execute(SALES), COUNT) == 7
        assert eventually(no_work_is_left)

    @pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
    def test_ctrl_c_ends_the_query_whichever_thread_runs_it(self):
        result = run_python(f"""
import os, signal, threading, dbmine
con = dbmine.connect(config={{"threads": 3}}).execute("SET enable_progress_bar = false; {SALES}")
for _ in range(6):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print(con.execute("{COUNT}").fetchall()[0][0], end="")
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        con.execute({ENDLESS!r}).fetchall()
    except BaseException as error:
        print("interrupt" in repr(error).lower())""")
        assert result.stdout == "7True\n" * 6, result.stderr

    @pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
    @pytest.mark.parametrize("threads", [1, 2])
    def test_ctrl_c_ends_the_shell_command(self, threads):
        script = f"SET threads = {threads}; {SALES}; {COUNT}; {ENDLESS}"
        command = [sys.executable, "-u", "-m", "dbmine", "--format", "csv", "-c", script]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                process.stdout.readline()
                time.sleep(0.5)
                process.send_signal(signal.SIGINT)
                assert process.communicate(timeout=20)[1] == "dbmine: interrupted\n"
                assert process.returncode == 130
            finally:
                process.kill()


class TestJobsEnd:
    def test_after_a_limit(self, con):
        with con.cursor() as cursor:
            assert len(rows(dbmine.register(cursor), MANY_PAGES + " LIMIT 3")) == 3
        assert eventually(no_work_is_left)

    def test_but_not_while_a_reader_pauses(self, con):
        con.execute(MANY_PAGES).fetchone()
        for _ in range(50):
            registry._tick()
        assert len(con.fetchall()) == 2**18 - 2
        assert eventually(no_work_is_left)

    def test_after_an_error_in_the_source(self, con):
        con.execute("""CREATE VIEW broken AS
            SELECT range AS basket, (CASE WHEN range < 900000 THEN '1' ELSE 'x' END)::INT AS item
            FROM range(1000000)""")
        for _ in range(3):
            with refused("Could not convert"):
                rows(con, "FROM fpgrowth(broken)")
        assert len(registry._entries) <= 1
        assert value(con.execute(SALES), COUNT) == 7
        assert eventually(no_work_is_left)

    def test_after_an_error_in_the_source_of_a_cursor_that_is_closed(self, con):
        with con.cursor() as cursor, refused("Could not convert"):
            rows(
                cursor,
                """WITH broken AS (SELECT range AS basket, (CASE WHEN range < 9000 THEN '1' ELSE 'x' END)::INT AS item
                FROM range(10000)) FROM dbmine.fpgrowth(broken)""",
            )
        assert value(con.execute(SALES), COUNT) == 7
        for _ in range(registry._TICKS_AFTER_CALLER + 1):
            registry._tick()
        assert not registry._entries

    def test_a_thousand_calls_leak_nothing(self, con):
        con.execute(
            "CREATE TABLE sales AS SELECT range // 4 AS basket, 'item ' || hash(range) % 20 AS item FROM range(5000)"
        )

        def usage(calls):
            for _ in range(calls):
                assert value(con, COUNT) > 20
            assert eventually(no_work_is_left)
            gc.collect()
            return len(gc.get_objects()), psutil.Process().memory_info().rss

        objects, memory = usage(200)
        later_objects, later_memory = usage(1000)
        assert later_objects - objects < 500
        assert later_memory - memory < 20 << 20
